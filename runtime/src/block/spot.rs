//! Raw places: loads, stores, borrows, projections and their bounds checks.

use petrary_jit::ir::{
    Binary, Compare, Conversion, FaultKind, Op, Pos, Space, Type, Value, Values,
};

use super::context::Context;
use super::item::{IntoValues, Item, all, zeros};
use super::shape::{Kind, Leaf, Shape};
use super::types::Staged;

/// A place whose Rust type has been replaced by its layout.
#[derive(Clone)]
pub struct Spot {
    pub(super) shape: Shape,
    at: At,
    /// Whether the place is a constant or a captured copy. Rust would allow writes to some of
    /// these.
    is_fixed: bool,
}

#[derive(Clone)]
enum At {
    /// SSA values, which contain no large array.
    Values(Values),
    /// A pointer, which is valid only if all the checks hold.
    Memory(Value, Vec<Check>),
    /// A start and a length. The length is zero if the start is invalid.
    Slice(Value, Value),
}

/// A condition under which a place's pointer is valid.
#[derive(Clone, Copy)]
struct Check {
    holds: Value,
    /// The index, the length and the source position of a fault that is not yet reported. The
    /// access reports it, so that one branch both guards the access and reports.
    fault: Option<([Value; 2], Pos)>,
}

impl Check {
    fn report_unless_it_holds(self, cx: &Context) {
        if self.fault.is_some() {
            cx.when(cx.not(self.holds), || self.report(cx));
        }
    }

    fn report(self, cx: &Context) {
        if let Some((operands, pos)) = self.fault {
            let here = std::mem::replace(&mut cx.ir().pos, pos);
            cx.fault(FaultKind::IndexOutOfRange, operands);
            cx.ir().pos = here;
        }
    }
}

impl Spot {
    pub(super) fn in_memory(shape: Shape, pointer: Value) -> Self {
        Self { shape, at: At::Memory(pointer, Vec::new()), is_fixed: false }
    }

    pub(super) fn of_slice(shape: Shape, start: Value, len: Value) -> Self {
        Self { shape, at: At::Slice(start, len), is_fixed: false }
    }

    /// Makes the place of a `let mut`. It is a stack slot, which the passes promote to SSA values
    /// if they can.
    pub(super) fn variable(cx: &Context, item: Item) -> Self {
        Self::stored(cx, item, |shape| cx.ir().slot(shape.size.max(1), shape.align))
    }

    /// Makes the place of a temporary.
    pub(super) fn temporary(cx: &Context, item: Item) -> Self {
        if item.shape.holds_array() {
            return Self::spilled(cx, item);
        }
        Self { shape: item.shape, at: At::Values(item.values), is_fixed: false }
    }

    /// Makes the place of a `let` without `mut`.
    pub(super) fn immutable(cx: &Context, item: Item) -> Self {
        if item.values.iter().all(|&value| cx.known(value).is_some()) {
            return Self { shape: item.shape, at: At::Values(item.values), is_fixed: true };
        }
        if item.shape.holds_array() { Self::variable(cx, item) } else { Self::temporary(cx, item) }
    }

    /// Makes a read-only place from the bits of a value's scalars.
    pub(super) fn constant(cx: &Context, shape: Shape, atoms: &[u64]) -> Self {
        if shape.holds_bulk() {
            let pointer = cx.data(Space::Global, shape.bytes(atoms), shape.align);
            return Self::in_memory(shape, pointer).fixed();
        }
        let values = shape
            .leaves()
            .iter()
            .zip(atoms)
            .map(|((_, leaf), &bits)| cx.ir().constant(leaf.ty(), bits))
            .collect();
        Self { shape, at: At::Values(values), is_fixed: true }
    }

    /// Makes a place from the values that [`RawPlace::scalars`] returns.
    pub(super) fn of_atoms(cx: &Context, shape: Shape, atoms: &[Value]) -> Self {
        if !shape.holds_bulk() {
            return Self::temporary(cx, Item { shape, values: atoms.into() });
        }
        let slot = cx.temporary(shape.size, shape.align);
        write(cx, slot, shape.atoms(), atoms);
        Self::in_memory(shape, slot)
    }

    pub(super) fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    /// Stores a value in a slot that lives as long as the function, since Rust may extend a
    /// temporary's lifetime beyond the current region.
    fn spilled(cx: &Context, item: Item) -> Self {
        Self::stored(cx, item, |shape| cx.temporary(shape.size, shape.align))
    }

    fn stored(
        cx: &Context,
        Item { shape, values }: Item,
        slot: impl FnOnce(&Shape) -> Value,
    ) -> Self {
        if shape.is_bulk() {
            return Self::in_memory(shape, values[0]);
        }
        let slot = slot(&shape);
        write(cx, slot, shape.leaves(), &values);
        Self::in_memory(shape, slot)
    }

    /// Returns the same place, moved to memory if it was in SSA values.
    fn addressable(self, cx: &Context) -> Self {
        let At::Values(values) = self.at else { return self };
        let known: Option<Vec<_>> = values.iter().map(|&value| cx.known(value)).collect();
        let spot = match known {
            Some(atoms) if self.is_fixed && self.shape.holds_array() => {
                let table = cx.data(Space::Global, self.shape.bytes(&atoms), self.shape.align);
                Self::in_memory(self.shape, table)
            }
            _ => Self::spilled(cx, Item { shape: self.shape, values }),
        };
        Self { is_fixed: self.is_fixed, ..spot }
    }

    /// Runs `work` on the place's address, under its bounds checks. If one fails, the result is
    /// zeros.
    pub(super) fn access(
        &self,
        cx: &Context,
        result: &Shape,
        work: impl FnOnce(Value) -> Values,
    ) -> Values {
        let At::Memory(pointer, checks) = self.clone().addressable(cx).at else {
            return zeros(cx, result);
        };
        if checks.is_empty() {
            return work(pointer);
        }
        let is_good = all(cx, checks.iter().map(|check| check.holds));
        cx.ir().begin_if(is_good);
        let values = work(pointer);
        cx.ir().begin_else(&values);
        match checks[..] {
            [only] => only.report(cx),
            _ => checks.iter().for_each(|check| check.report_unless_it_holds(cx)),
        }
        let zeros = zeros(cx, result);
        cx.ir().end(&zeros)
    }

    pub(super) fn load(&self, cx: &Context) -> Item {
        let values = match &self.at {
            At::Values(values) => values.clone(),
            _ => self.access(cx, &self.shape, |pointer| read(cx, pointer, self.shape.leaves())),
        };
        Item { shape: self.shape.clone(), values }
    }

    /// Loads every number and pointer in the place, including those in large arrays.
    pub(super) fn atoms(&self, cx: &Context) -> Values {
        if !self.shape.holds_bulk() {
            return self.load(cx).values;
        }
        let copy = Self::spilled(cx, self.load(cx));
        copy.access(cx, &self.shape, |pointer| read(cx, pointer, self.shape.atoms()))
    }

    pub(super) fn store(&self, cx: &Context, values: &[Value]) {
        self.change(cx, |pointer| write(cx, pointer, self.shape.leaves(), values));
    }

    /// Replaces the number in the place with `new(old)`, under one bounds check.
    pub(super) fn update(&self, cx: &Context, new: impl FnOnce(Value) -> Value) {
        self.change(cx, |pointer| {
            let new = new(read(cx, pointer, self.shape.leaves())[0]);
            write(cx, pointer, self.shape.leaves(), &[new]);
        });
    }

    fn change(&self, cx: &Context, work: impl FnOnce(Value)) {
        self.demand_changeable(cx);
        self.access(cx, &<()>::device_shape(), |pointer| {
            work(pointer);
            Values::new()
        });
    }

    fn demand_changeable(&self, cx: &Context) {
        if self.is_fixed {
            cx.refuse(
                "a constant or a captured value cannot be changed; copy it into a variable, or \
                 write to a buffer",
            );
        }
    }

    /// Reports any index out of range now, so that the place can be used any number of times.
    pub(super) fn settled(mut self, cx: &Context) -> Self {
        if let At::Memory(_, checks) = &mut self.at {
            for check in checks {
                check.report_unless_it_holds(cx);
                check.fault = None;
            }
        }
        self
    }

    /// Returns the IR values of a reference to the place.
    pub(super) fn borrow(self, cx: &Context, is_mutable: bool) -> Values {
        if is_mutable {
            self.demand_changeable(cx);
        }
        let [pointer, second] = self.address(cx);
        if cx.ir().ty(pointer) == Type::Ptr(Space::Constant) {
            return [cx.borrows_capture(), second].into_values();
        }
        [pointer, second].into_values()
    }

    /// Returns the place's pointer, followed by a slice's length or else by whether the pointer is
    /// valid.
    fn address(self, cx: &Context) -> [Value; 2] {
        match self.addressable(cx).settled(cx).at {
            At::Memory(pointer, checks) => {
                [pointer, all(cx, checks.iter().map(|check| check.holds))]
            }
            At::Slice(start, len) => [start, len],
            At::Values(_) => unreachable!("it was given an address"),
        }
    }

    /// If the place holds a reference, returns its referent and whether that is mutable.
    pub(super) fn target(&self, cx: &Context) -> Option<(Self, bool)> {
        let Kind::Reference { target, is_mutable } = self.shape.kind else { return None };
        let shape = target();
        let values = self.load(cx).values;
        let spot = match shape.kind {
            Kind::Slice(_) => Self::of_slice(shape, values[0], values[1]),
            _ => Self::in_memory(shape, values[0]).checked(cx, values[1], None),
        };
        Some((spot, is_mutable))
    }

    /// Dereferences the place until it holds no reference.
    pub(super) fn peeled(self, cx: &Context) -> Self {
        self.target(cx).map_or(self, |(target, _)| target.peeled(cx))
    }

    fn checked(mut self, cx: &Context, holds: Value, fault: Option<([Value; 2], Pos)>) -> Self {
        if let At::Memory(_, checks) = &mut self.at
            && cx.known(holds) != Some(1)
        {
            checks.push(Check { holds, fault });
        }
        self
    }

    /// Projects to the part that starts at this byte offset, after this many leaves.
    fn part(&self, cx: &Context, shape: &Shape, offset: u64, leaves_before: usize) -> Self {
        let at = match &self.at {
            At::Values(values) => {
                At::Values(values[leaves_before..][..shape.leaves().len()].into())
            }
            At::Memory(pointer, checks) => {
                At::Memory(cx.ir().offset_imm(*pointer, offset as i64), checks.clone())
            }
            At::Slice(..) => unreachable!("a slice has no fixed parts"),
        };
        Self { shape: shape.clone(), at, is_fixed: self.is_fixed }
    }

    pub(super) fn field(&self, cx: &Context, name: &str) -> Option<Self> {
        let fields = self.shape.fields();
        let index = fields.iter().position(|field| field.name == name)?;
        let before = fields[..index].iter().map(|field| field.shape.leaves().len()).sum();
        Some(self.part(cx, &fields[index].shape, fields[index].offset, before))
    }

    /// Returns the length of an array or a slice.
    pub(super) fn len(&self, cx: &Context) -> Value {
        match (&self.at, &self.shape.kind) {
            (At::Slice(_, len), _) => *len,
            (_, Kind::Array(_, len)) => cx.size(*len),
            _ => cx.size(0),
        }
    }

    fn element_shape(&self) -> &Shape {
        self.shape.element().expect("it is an array or a slice")
    }

    /// Indexes an array or a slice. An index out of range skips each access, and is also a fault if
    /// `reports_fault` is set.
    pub(super) fn element(&self, cx: &Context, index: Value, is_reported: bool) -> Self {
        let shape = self.element_shape();
        let len = self.len(cx);
        if let (Kind::Array(_, len), Some(index)) = (&self.shape.kind, cx.known(index))
            && index < *len
        {
            return self.elements_from(cx, index, shape);
        }
        if cx.is_surely_less(index, len) {
            return self.element_within(cx, index);
        }
        let holds = cx.less(index, len);
        let pos = cx.ir().pos;
        self.element_within(cx, index).checked(
            cx,
            holds,
            is_reported.then_some(([index, len], pos)),
        )
    }

    /// Projects an array to the element or subarray with this layout, which starts at an index that
    /// is in range.
    pub(super) fn elements_from(&self, cx: &Context, index: u64, shape: &Shape) -> Self {
        let element = self.element_shape();
        self.part(cx, shape, index * element.size, index as usize * element.leaves().len())
    }

    /// Indexes an array or a slice without a bounds check. The index must be in range.
    pub(super) fn element_within(&self, cx: &Context, index: Value) -> Self {
        let (start, checks) = match self.clone().addressable(cx).at {
            At::Memory(start, checks) => (start, checks),
            At::Slice(start, _) => (start, Vec::new()),
            At::Values(_) => unreachable!("it was given an address"),
        };
        let at = At::Memory(self.advanced(cx, start, index), checks);
        Self { shape: self.element_shape().clone(), at, is_fixed: self.is_fixed }
    }

    fn advanced(&self, cx: &Context, start: Value, index: Value) -> Value {
        let bytes = cx.ir().binary_imm(Binary::Mul, index, self.element_shape().size);
        cx.ir().offset(start, bytes)
    }

    /// Converts an array or a slice to a slice with this layout.
    pub(super) fn unsized_to(self, cx: &Context, shape: Shape) -> Self {
        let len = self.len(cx);
        let is_fixed = self.is_fixed;
        if matches!(self.at, At::Slice(..)) {
            return self;
        }
        let [start, is_good] = self.address(cx);
        let zero = cx.size(0);
        let len =
            if cx.known(is_good) == Some(1) { len } else { cx.ir().select(is_good, len, zero) };
        Self { shape, at: At::Slice(start, len), is_fixed }
    }

    /// Returns the subslice `low..high`, and whether that range is in bounds. If it is not, the
    /// subslice is empty.
    pub(super) fn range(&self, cx: &Context, low: Value, high: Value) -> (Self, Value) {
        let [start, len] = self.clone().address(cx);
        let zero = cx.size(0);
        let ordered = [(low, high), (high, len)].map(|(a, b)| cx.ir().compare(Compare::ULe, a, b));
        let holds = all(cx, ordered);
        let count = cx.ir().binary(Binary::Sub, high, low);
        let count = cx.ir().select(holds, count, zero);
        (Self { at: At::Slice(self.advanced(cx, start, low), count), ..self.clone() }, holds)
    }

    /// Like [`RawPlace::range`], but a range out of bounds is a fault.
    pub(super) fn range_or_fault(&self, cx: &Context, low: Value, high: Value) -> Self {
        let (part, holds) = self.range(cx, low, high);
        let len = self.len(cx);
        let fails = cx.not(holds);
        cx.ir().begin_if(fails);
        let is_beyond = cx.less(len, high);
        cx.ir().begin_if(is_beyond);
        cx.fault(FaultKind::RangeTooLong, [high, len]);
        cx.ir().begin_else(&[]);
        cx.fault(FaultKind::RangeReversed, [low, high]);
        (0..2).for_each(|_| _ = cx.ir().end(&[]));
        part
    }

    /// Applies Rust's implicit adjustments to get a value of the type `to`: dereferencing,
    /// borrowing, and unsizing an array to a slice.
    pub(super) fn adjusted(self, cx: &Context, to: &Shape) -> Values {
        if self.shape.id == to.id {
            return self.load(cx).values;
        }
        if let Kind::Reference { target, is_mutable } = to.kind {
            let target = target();
            match (&self.shape.kind, &target.kind) {
                _ if self.shape.id == target.id => return self.borrow(cx, is_mutable),
                (Kind::Array(own, _), Kind::Slice(wanted)) if own.id == wanted.id => {
                    return self.unsized_to(cx, target).borrow(cx, is_mutable);
                }
                _ => {}
            }
        }
        match self.target(cx) {
            Some((target, _)) => target.adjusted(cx, to),
            None => Self::unreachable(cx, to.clone()).load(cx).values,
        }
    }

    /// Reports a place that only host code can reach, and returns a placeholder for it.
    pub(super) fn unreachable(cx: &Context, shape: Shape) -> Self {
        cx.refuse("this goes through an impl of `Deref` or `Index`, which a device cannot run");
        let zero = cx.size(0);
        let null = cx.ir().constant(Type::GENERIC, 0);
        if matches!(shape.kind, Kind::Slice(_)) {
            Self::of_slice(shape, null, zero)
        } else {
            Self::in_memory(shape, null)
        }
    }
}

fn read(cx: &Context, pointer: Value, leaves: Vec<(u64, Leaf)>) -> Values {
    let read = |(offset, leaf): (u64, Leaf)| {
        let from = cx.ir().offset_imm(pointer, offset as i64);
        match leaf {
            Leaf::Bulk { size, align } => {
                let copy = cx.temporary(size, align);
                cx.ir().effect(Op::Copy { size, align }, &[copy, from]);
                copy
            }
            Leaf::Number(Type::Bool) => {
                let byte = cx.ir().load(from, Type::I8);
                cx.ir().compare_imm(Compare::Ne, byte, 0)
            }
            _ => cx.ir().load(from, leaf.ty()),
        }
    };
    leaves.into_iter().map(read).collect()
}

fn write(cx: &Context, pointer: Value, leaves: Vec<(u64, Leaf)>, values: &[Value]) {
    let mut ir = cx.ir();
    for ((offset, leaf), &value) in leaves.into_iter().zip(values) {
        let to = ir.offset_imm(pointer, offset as i64);
        let stored = match leaf {
            Leaf::Bulk { size, align } => {
                ir.effect(Op::Copy { size, align }, &[to, value]);
                continue;
            }
            Leaf::Number(Type::Bool) => ir.resize(value, Type::I8, false),
            _ => ir.convert(Conversion::Space, value, leaf.ty()),
        };
        ir.store(to, stored);
    }
}
