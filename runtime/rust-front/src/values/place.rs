//! Raw places: loads, stores, borrows, projections and their bounds checks.

use std::rc::Rc;

use petrary_jit::ir::{Binary, Compare, FaultKind, Pos, Space, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::{LayoutKind, TypeLayout};
use crate::values::memory::{LargeArrays, load_leaves, store_value};
use crate::values::operand::Operand;
use crate::values::raw::{IntoValues, RawValue, all, zeros};

/// A place whose Rust type has been replaced by its layout.
#[derive(Clone)]
pub struct RawPlace {
    pub(crate) layout: TypeLayout,
    repr: PlaceRepr,
    /// Whether the place is a constant or a captured copy. Rust would allow writes to some of
    /// these.
    is_read_only: bool,
    /// Emits the place again for a write, if it was reached through a user's `Index` or `Deref`.
    /// Only the use of a place shows whether Rust calls those or their mutable counterparts.
    writable: Option<PlaceEmitter>,
}

type PlaceEmitter = Rc<dyn Fn(&StagingContext) -> RawPlace>;
type Projection = Rc<dyn Fn(&StagingContext, RawPlace) -> RawPlace>;

#[derive(Clone)]
enum PlaceRepr {
    /// SSA values, which contain no large array.
    Values(Values),
    /// A pointer, which is valid only if all the checks hold.
    Memory(Value, Vec<BoundsCheck>),
    /// A start and a length. The length is zero if the start is invalid.
    Slice(Value, Value),
}

/// A condition under which a place's pointer is valid.
#[derive(Clone, Copy)]
struct BoundsCheck {
    holds: Value,
    /// The index, the length and the source position of a fault that is not yet reported. The
    /// access reports it, so that one branch both guards the access and reports.
    fault: Option<([Value; 2], Pos)>,
}

impl BoundsCheck {
    fn report_if_failed(self, cx: &StagingContext) {
        if self.fault.is_some() {
            cx.if_then(cx.not(self.holds), || self.report(cx));
        }
    }

    fn report(self, cx: &StagingContext) {
        if let Some((operands, pos)) = self.fault {
            let saved_pos = std::mem::replace(&mut cx.ir().pos, pos);
            cx.fault(FaultKind::IndexOutOfRange, operands);
            cx.ir().pos = saved_pos;
        }
    }
}

impl RawPlace {
    pub(crate) fn in_memory(layout: TypeLayout, pointer: Value) -> Self {
        Self {
            layout,
            repr: PlaceRepr::Memory(pointer, Vec::new()),
            is_read_only: false,
            writable: None,
        }
    }

    pub(crate) fn from_slice(layout: TypeLayout, start: Value, len: Value) -> Self {
        Self { layout, repr: PlaceRepr::Slice(start, len), is_read_only: false, writable: None }
    }

    /// Makes the place of a `let mut`. It is a stack slot, which the passes promote to SSA values
    /// if they can.
    pub(crate) fn variable(cx: &StagingContext, raw: RawValue) -> Self {
        Self::store_in_slot(cx, raw, |layout| cx.ir().slot(layout.size.max(1), layout.align))
    }

    /// Makes the place of a temporary.
    pub(crate) fn temporary(cx: &StagingContext, raw: RawValue) -> Self {
        if raw.layout.contains_array() {
            return Self::spill(cx, raw);
        }
        Self::unspilled(cx, raw)
    }

    /// Like [`RawPlace::temporary`], but leaves small arrays in IR values, so that the parts beside
    /// them stay known.
    pub(crate) fn unspilled(cx: &StagingContext, raw: RawValue) -> Self {
        if raw.layout.contains_large_array() {
            return Self::spill(cx, raw);
        }
        Self {
            layout: raw.layout,
            repr: PlaceRepr::Values(raw.values),
            is_read_only: false,
            writable: None,
        }
    }

    /// Makes the place of a `let` without `mut`.
    pub(crate) fn immutable(cx: &StagingContext, raw: RawValue) -> Self {
        if raw.values.iter().all(|&value| cx.as_constant(value).is_some()) {
            return Self {
                layout: raw.layout,
                repr: PlaceRepr::Values(raw.values),
                is_read_only: true,
                writable: None,
            };
        }
        if raw.layout.contains_array() { Self::variable(cx, raw) } else { Self::temporary(cx, raw) }
    }

    /// Makes a read-only place from the bits of a value's scalars.
    pub(crate) fn constant(cx: &StagingContext, layout: TypeLayout, scalars: &[u64]) -> Self {
        if layout.contains_large_array() {
            let pointer = cx.constant_data(Space::Global, layout.bytes(scalars), layout.align);
            return Self::in_memory(layout, pointer).read_only();
        }
        let values = layout
            .leaves()
            .iter()
            .zip(scalars)
            .map(|((_, leaf), &bits)| cx.ir().constant(leaf.ty(), bits))
            .collect();
        Self { layout, repr: PlaceRepr::Values(values), is_read_only: true, writable: None }
    }

    /// Makes a place from the values that [`RawPlace::scalars`] returns.
    pub(crate) fn from_scalars(cx: &StagingContext, layout: TypeLayout, scalars: &[Value]) -> Self {
        if !layout.contains_large_array() {
            return Self::temporary(cx, RawValue { layout, values: scalars.into() });
        }
        let slot = cx.temporary_slot(layout.size, layout.align);
        store_value(cx, slot, &layout, LargeArrays::Split, scalars);
        Self::in_memory(layout, slot)
    }

    pub(crate) fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// Makes the place read-only, and gives it another to write to.
    pub(crate) fn with_writable(self, writable: PlaceEmitter) -> Self {
        Self { writable: Some(writable), ..self.read_only() }
    }

    /// Returns the place that a write goes to.
    pub(crate) fn for_writing(self, cx: &StagingContext) -> Self {
        match &self.writable {
            Some(writable) => writable(cx).for_writing(cx),
            None => self,
        }
    }

    /// Applies a projection now, and again to the place that a write goes to, if there is a write.
    pub(crate) fn project(self, cx: &StagingContext, step: Projection) -> Self {
        let Some(writable) = self.writable.clone() else { return step(cx, self) };
        let part = step(cx, self);
        part.with_writable(Rc::new(move |cx| step(cx, writable(cx).for_writing(cx))))
    }

    /// Like [`RawPlace::project`], for a projection that may not exist.
    pub(crate) fn try_project(
        self,
        cx: &StagingContext,
        step: impl Fn(&StagingContext, Self) -> Option<Self> + 'static,
    ) -> Option<Self> {
        let Some(writable) = self.writable.clone() else { return step(cx, self) };
        let part = step(cx, self)?;
        let layout = part.layout.clone();
        Some(part.with_writable(Rc::new(move |cx| {
            let again = step(cx, writable(cx).for_writing(cx));
            again.unwrap_or_else(|| Self::unsupported(cx, layout.clone()))
        })))
    }

    /// Returns `*place`, for a reference or for a type with the device's `Deref`.
    pub(crate) fn deref_target(&self, cx: &StagingContext) -> Option<Self> {
        match self.layout.deref {
            Some(overload) => Some(overload().place(cx, self.clone(), RawValue::unit())),
            None => Some(self.dereference(cx)?.0),
        }
    }

    /// Returns the same place as another type, which has the same numbers at the same offsets.
    #[cfg(feature = "glam")]
    pub(crate) fn with_layout(self, layout: TypeLayout) -> Self {
        Self { layout, ..self }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.repr, PlaceRepr::Memory(..))
    }

    /// Returns the place itself if writes to it last, and otherwise a copy in memory.
    pub(crate) fn into_writable(self, cx: &StagingContext) -> Self {
        if self.is_in_memory() && !self.is_read_only {
            self
        } else {
            Self::spill(cx, self.load(cx))
        }
    }

    /// Stores a value in a slot that lives as long as the function, since Rust may extend a
    /// temporary's lifetime beyond the current region.
    fn spill(cx: &StagingContext, raw: RawValue) -> Self {
        Self::store_in_slot(cx, raw, |layout| cx.temporary_slot(layout.size, layout.align))
    }

    fn store_in_slot(
        cx: &StagingContext,
        RawValue { layout, values }: RawValue,
        slot: impl FnOnce(&TypeLayout) -> Value,
    ) -> Self {
        if layout.is_large_array() {
            return Self::in_memory(layout, values[0]);
        }
        let slot = slot(&layout);
        store_value(cx, slot, &layout, LargeArrays::Whole, &values);
        Self::in_memory(layout, slot)
    }

    /// Returns the same place, moved to memory if it was in SSA values.
    fn make_addressable(self, cx: &StagingContext) -> Self {
        let PlaceRepr::Values(values) = self.repr else { return self };
        let known: Option<Vec<_>> = values.iter().map(|&value| cx.as_constant(value)).collect();
        let place = match known {
            Some(scalars) if self.is_read_only && self.layout.contains_array() => {
                let table =
                    cx.constant_data(Space::Global, self.layout.bytes(&scalars), self.layout.align);
                Self::in_memory(self.layout, table)
            }
            _ => Self::spill(cx, RawValue { layout: self.layout, values }),
        };
        Self { is_read_only: self.is_read_only, ..place }
    }

    /// Runs `work` on the place's address, under its bounds checks. If one fails, the result is
    /// zeros.
    pub(crate) fn access(
        &self,
        cx: &StagingContext,
        result: &TypeLayout,
        work: impl FnOnce(Value) -> Values,
    ) -> Values {
        let PlaceRepr::Memory(pointer, checks) = self.clone().make_addressable(cx).repr else {
            return zeros(cx, result);
        };
        if checks.is_empty() {
            return work(pointer);
        }
        let is_valid = all(cx, checks.iter().map(|check| check.holds));
        cx.ir().begin_if(is_valid);
        let values = work(pointer);
        cx.ir().begin_else(&values);
        match checks[..] {
            [only] => only.report(cx),
            _ => {
                for check in &checks {
                    check.report_if_failed(cx);
                }
            }
        }
        let zeros = zeros(cx, result);
        cx.ir().end(&zeros)
    }

    pub(crate) fn load(&self, cx: &StagingContext) -> RawValue {
        let values = match &self.repr {
            PlaceRepr::Values(values) => values.clone(),
            _ => self
                .access(cx, &self.layout, |pointer| load_leaves(cx, pointer, self.layout.leaves())),
        };
        RawValue { layout: self.layout.clone(), values }
    }

    /// Loads every number and pointer in the place, including those in large arrays.
    pub(crate) fn scalars(&self, cx: &StagingContext) -> Values {
        if !self.layout.contains_large_array() {
            return self.load(cx).values;
        }
        let copy = Self::spill(cx, self.load(cx));
        copy.access(cx, &self.layout, |pointer| load_leaves(cx, pointer, self.layout.scalars()))
    }

    pub(crate) fn store(&self, cx: &StagingContext, values: &[Value]) {
        self.write_through(cx, |pointer| {
            store_value(cx, pointer, &self.layout, LargeArrays::Whole, values)
        });
    }

    /// Replaces the number in the place with `new(old)`, under one bounds check.
    pub(crate) fn update(&self, cx: &StagingContext, new: impl FnOnce(Operand) -> Operand) {
        self.write_through(cx, |pointer| {
            let new = new(Operand::from_values(&load_leaves(cx, pointer, self.layout.leaves())));
            store_value(cx, pointer, &self.layout, LargeArrays::Whole, &new.into_values());
        });
    }

    fn write_through(&self, cx: &StagingContext, work: impl FnOnce(Value)) {
        self.check_writable(cx);
        self.access(cx, &<()>::device_layout(), |pointer| {
            work(pointer);
            Values::new()
        });
    }

    fn check_writable(&self, cx: &StagingContext) {
        if self.is_read_only {
            cx.report_error(
                "a constant or a captured value cannot be changed; copy it into a variable, or \
                 write to a buffer",
            );
        }
    }

    /// Reports any index out of range now, so that the place can be used any number of times.
    pub(crate) fn report_bounds_faults(mut self, cx: &StagingContext) -> Self {
        if let PlaceRepr::Memory(_, checks) = &mut self.repr {
            for check in checks {
                check.report_if_failed(cx);
                check.fault = None;
            }
        }
        self
    }

    /// Returns the IR values of a reference to the place.
    pub(crate) fn borrow(self, cx: &StagingContext, is_mutable: bool) -> Values {
        let place = if is_mutable { self.for_writing(cx) } else { self };
        if is_mutable {
            place.check_writable(cx);
        }
        let [pointer, second] = place.address(cx);
        if cx.ir().ty(pointer) == Type::Ptr(Space::Constant) {
            return [cx.request_capture_copies(), second].into_values();
        }
        [pointer, second].into_values()
    }

    /// Returns the place's pointer, followed by a slice's length or else by whether the pointer is
    /// valid.
    fn address(self, cx: &StagingContext) -> [Value; 2] {
        match self.make_addressable(cx).report_bounds_faults(cx).repr {
            PlaceRepr::Memory(pointer, checks) => {
                [pointer, all(cx, checks.iter().map(|check| check.holds))]
            }
            PlaceRepr::Slice(start, len) => [start, len],
            PlaceRepr::Values(_) => unreachable!("the place was made addressable"),
        }
    }

    /// If the place holds a reference, returns its referent and whether that is mutable.
    pub(crate) fn dereference(&self, cx: &StagingContext) -> Option<(Self, bool)> {
        let (layout, is_mutable) = self.layout.referent()?;
        let values = self.load(cx).values;
        let place = match layout.kind {
            LayoutKind::Slice(_) => Self::from_slice(layout, values[0], values[1]),
            _ => Self::in_memory(layout, values[0]).with_check(cx, values[1], None),
        };
        Some((place, is_mutable))
    }

    /// Dereferences the place until it holds no reference.
    pub(crate) fn autoderef(self, cx: &StagingContext) -> Self {
        self.dereference(cx).map_or(self, |(target, _)| target.autoderef(cx))
    }

    fn with_check(
        mut self,
        cx: &StagingContext,
        holds: Value,
        fault: Option<([Value; 2], Pos)>,
    ) -> Self {
        if let PlaceRepr::Memory(_, checks) = &mut self.repr
            && cx.as_constant(holds) != Some(1)
        {
            checks.push(BoundsCheck { holds, fault });
        }
        self
    }

    /// Projects to the part that starts at this byte offset, after this many leaves.
    fn part(
        &self,
        cx: &StagingContext,
        layout: &TypeLayout,
        offset: u64,
        leaves_before: usize,
    ) -> Self {
        let repr = match &self.repr {
            PlaceRepr::Values(values) => {
                PlaceRepr::Values(values[leaves_before..][..layout.leaves().len()].into())
            }
            PlaceRepr::Memory(pointer, checks) => {
                PlaceRepr::Memory(cx.ir().offset_imm(*pointer, offset as i64), checks.clone())
            }
            PlaceRepr::Slice(..) => unreachable!("a slice has no fixed parts"),
        };
        Self { layout: layout.clone(), repr, is_read_only: self.is_read_only, writable: None }
    }

    pub(crate) fn field(&self, cx: &StagingContext, name: &str) -> Option<Self> {
        let index = self.layout.fields().iter().position(|field| field.name == name)?;
        Some(self.field_at(cx, index))
    }

    pub(crate) fn field_at(&self, cx: &StagingContext, index: usize) -> Self {
        let fields = self.layout.fields();
        let before = fields[..index].iter().map(|field| field.layout.leaves().len()).sum();
        self.part(cx, &fields[index].layout, fields[index].offset, before)
    }

    /// Returns the length of an array or a slice.
    pub(crate) fn len(&self, cx: &StagingContext) -> Value {
        match (&self.repr, &self.layout.kind) {
            (PlaceRepr::Slice(_, len), _) => *len,
            (_, LayoutKind::Array(_, len)) => cx.usize(*len),
            _ => cx.usize(0),
        }
    }

    fn element_layout(&self) -> &TypeLayout {
        self.layout.element().expect("it is an array or a slice")
    }

    /// Indexes an array or a slice. An index out of range skips each access, and is also a fault if
    /// `reports_fault` is set.
    pub(crate) fn element(&self, cx: &StagingContext, index: Value, reports_fault: bool) -> Self {
        let layout = self.element_layout();
        let len = self.len(cx);
        if let (LayoutKind::Array(_, len), Some(index)) = (&self.layout.kind, cx.as_constant(index))
            && index < *len
        {
            return self.elements_from(cx, index, layout);
        }
        if cx.is_known_less(index, len) {
            return self.element_unchecked(cx, index);
        }
        let holds = cx.less(index, len);
        let pos = cx.ir().pos;
        let fault = if reports_fault { Some(([index, len], pos)) } else { None };
        self.element_unchecked(cx, index).with_check(cx, holds, fault)
    }

    /// Projects an array to the element or subarray with this layout, which starts at an index that
    /// is in range.
    pub(crate) fn elements_from(
        &self,
        cx: &StagingContext,
        index: u64,
        layout: &TypeLayout,
    ) -> Self {
        let element = self.element_layout();
        self.part(cx, layout, index * element.size, index as usize * element.leaves().len())
    }

    /// Indexes an array or a slice without a bounds check. The index must be in range.
    pub(crate) fn element_unchecked(&self, cx: &StagingContext, index: Value) -> Self {
        let (start, checks) = match self.clone().make_addressable(cx).repr {
            PlaceRepr::Memory(start, checks) => (start, checks),
            PlaceRepr::Slice(start, _) => (start, Vec::new()),
            PlaceRepr::Values(_) => unreachable!("the place was made addressable"),
        };
        let repr = PlaceRepr::Memory(self.element_address(cx, start, index), checks);
        Self {
            layout: self.element_layout().clone(),
            repr,
            is_read_only: self.is_read_only,
            writable: None,
        }
    }

    fn element_address(&self, cx: &StagingContext, start: Value, index: Value) -> Value {
        let bytes = cx.ir().binary_imm(Binary::Mul, index, self.element_layout().size);
        cx.ir().offset(start, bytes)
    }

    /// Converts an array or a slice to a slice with this layout.
    pub(crate) fn unsize(self, cx: &StagingContext, layout: TypeLayout) -> Self {
        let len = self.len(cx);
        let is_read_only = self.is_read_only;
        if matches!(self.repr, PlaceRepr::Slice(..)) {
            return self;
        }
        let [start, is_valid] = self.address(cx);
        let zero = cx.usize(0);
        let len = if cx.as_constant(is_valid) == Some(1) {
            len
        } else {
            cx.ir().select(is_valid, len, zero)
        };
        Self { layout, repr: PlaceRepr::Slice(start, len), is_read_only, writable: None }
    }

    /// Returns the subslice `low..high`, and whether that range is in bounds. If it is not, the
    /// subslice is empty.
    pub(crate) fn range(&self, cx: &StagingContext, low: Value, high: Value) -> (Self, Value) {
        let [start, len] = self.clone().address(cx);
        let zero = cx.usize(0);
        let ordered = [(low, high), (high, len)].map(|(a, b)| cx.ir().compare(Compare::ULe, a, b));
        let holds = all(cx, ordered);
        let count = cx.ir().binary(Binary::Sub, high, low);
        let count = cx.ir().select(holds, count, zero);
        (
            Self {
                repr: PlaceRepr::Slice(self.element_address(cx, start, low), count),
                ..self.clone()
            },
            holds,
        )
    }

    /// Like [`RawPlace::range`], but a range out of bounds is a fault.
    pub(crate) fn range_or_fault(&self, cx: &StagingContext, low: Value, high: Value) -> Self {
        let (part, holds) = self.range(cx, low, high);
        let len = self.len(cx);
        let fails = cx.not(holds);
        cx.ir().begin_if(fails);
        let is_beyond = cx.less(len, high);
        cx.ir().begin_if(is_beyond);
        cx.fault(FaultKind::RangeTooLong, [high, len]);
        cx.ir().begin_else(&[]);
        cx.fault(FaultKind::RangeReversed, [low, high]);
        cx.ir().end(&[]);
        cx.ir().end(&[]);
        part
    }

    /// Applies Rust's implicit adjustments to get a value of the type `to`: dereferencing,
    /// borrowing, and unsizing an array to a slice.
    pub(crate) fn adjust_to(self, cx: &StagingContext, to: &TypeLayout) -> Values {
        if self.layout.id == to.id {
            return self.load(cx).values;
        }
        if let Some((target, is_mutable)) = to.referent() {
            match (&self.layout.kind, &target.kind) {
                _ if self.layout.id == target.id => return self.borrow(cx, is_mutable),
                (LayoutKind::Array(own, _), LayoutKind::Slice(wanted)) if own.id == wanted.id => {
                    let array = if is_mutable { self.for_writing(cx) } else { self };
                    return array.unsize(cx, target).borrow(cx, is_mutable);
                }
                _ => {}
            }
        }
        match self.try_project(cx, |cx, place| place.deref_target(cx)) {
            Some(target) => target.adjust_to(cx, to),
            None => Self::unsupported(cx, to.clone()).load(cx).values,
        }
    }

    /// Reports a place that only host code can reach, and returns a placeholder for it.
    pub(crate) fn unsupported(cx: &StagingContext, layout: TypeLayout) -> Self {
        cx.report_error(
            "this goes through an impl of `Deref`, `DerefMut` or `IndexMut` that lacks `#[device]`, \
             or has bounds that its type or its counterpart lacks",
        );
        let zero = cx.usize(0);
        let null = cx.ir().constant(Type::GENERIC, 0);
        if matches!(layout.kind, LayoutKind::Slice(_)) {
            Self::from_slice(layout, null, zero)
        } else {
            Self::in_memory(layout, null)
        }
    }
}
