//! Lowers variables and other lvalues, with their loads and stores.

use smallvec::{SmallVec, smallvec};

use super::Writer;
use crate::front::opencl::ast::{ExprId, ExprKind, Initializer, VariableId};
use crate::front::opencl::types::{Qualified, Ty};
use crate::front::stack::with_stack;
use crate::ir::{Access, Compare, Op, ParamKind, Space, Type, Value, Values};

/// A private array with more constant entries than this is initialised from constant memory.
const LONG_TABLE: usize = 16;
const MAX_TABLE_BYTES: u64 = 1 << 24;

/// The address of an lvalue or of an aggregate value.
#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Value,
    pub align: u32,
    is_volatile: bool,
}

impl Place {
    pub fn new(pointer: Value, align: u32) -> Self {
        Self { pointer, align, is_volatile: false }
    }
}

/// How a private variable is represented in the IR.
#[derive(Clone)]
pub enum Storage {
    /// The lanes of a scalar or vector that never changes.
    Values(Values),
    Memory(Place),
}

/// A scalar, pointer or vector in memory, and the lanes of it to access.
pub struct Lanes {
    place: Place,
    ty: Ty,
    picks: SmallVec<[u8; 16]>,
}

impl Lanes {
    fn all(place: Place, ty: Ty) -> Self {
        Self { place, ty, picks: (0..ty.lanes() as u8).collect() }
    }
}

/// Returns the alignment to give an object, which may be more than `needed`. Kernels read byte
/// arrays as words and vectors, since other compilers happen to align them for that.
pub(super) fn object_align(space: Space, size: u64, needed: u32) -> u32 {
    // Local memory is too scarce to pad beyond a word.
    let most = if space == Space::Local { size.trailing_zeros().max(2) } else { u32::MAX };
    needed.max(1 << size.ilog2().min(most).min(4))
}

impl Writer<'_, '_> {
    pub(super) fn slot(&mut self, ty: impl Into<Qualified>) -> Place {
        let ty = ty.into();
        let types = &self.program.types;
        let align = types.align(ty).max(types.align(ty.ty));
        let size = types.size(ty.ty).unwrap_or(0).max(1);
        Place::new(
            self.builder.slot_in(self.scope, size, object_align(Space::Private, size, align)),
            align,
        )
    }

    /// Returns the memory of a private variable, and allocates it on first use.
    pub(super) fn allocate(&mut self, id: VariableId) -> Place {
        if let Some(&Storage::Memory(place)) = self.storage.get(&id) {
            return place;
        }
        let variable = &self.program[id];
        let pos = self.builder.pos;
        if variable.ty.ty.is_aggregate() {
            self.locate(variable.span);
            self.unit
                .module
                .slot_names
                .push((self.builder.pos, self.unit.cx.name(variable.name).into_owned()));
        }
        let place = self.slot(variable.ty);
        self.builder.pos = pos;
        self.storage.insert(id, Storage::Memory(place));
        place
    }

    /// Adds the IR parameters for a C parameter. `entry` is the parameter's kind if the function is
    /// a kernel's entry point.
    pub(super) fn receive(&mut self, id: VariableId, entry: Option<ParamKind>) {
        let ty = self.program[id].ty.ty;
        let types = &self.program.types;
        let values = match entry {
            _ if ty.is_aggregate() => {
                let pointer =
                    self.builder.add_param(entry.map_or(Type::Ptr(Space::Private), ParamKind::ty));
                let given = Place::new(pointer, types.align(ty));
                return self.bind_memory(id, given, entry.is_some());
            }
            Some(kind) if ty.is_vector() => {
                let pointer = self.builder.add_param(kind.ty());
                self.load(&Lanes::all(Place::new(pointer, types.align(ty)), ty))
            }
            _ => (0..ty.lanes()).map(|_| self.builder.add_param(types.lane_type(ty))).collect(),
        };
        self.bind_values(id, values);
    }

    fn bind_values(&mut self, id: VariableId, values: Values) {
        if self.program[id].is_mutable || self.storage.contains_key(&id) {
            let place = self.allocate(id);
            self.store(&Lanes::all(place, self.program[id].ty.ty), &values);
        } else {
            self.storage.insert(id, Storage::Values(values));
        }
    }

    /// Binds a variable to the memory that holds its initial value, or to a copy if that memory
    /// cannot serve.
    fn bind_memory(&mut self, id: VariableId, given: Place, is_constant: bool) {
        if is_constant && self.program[id].is_mutable || self.storage.contains_key(&id) {
            let place = self.allocate(id);
            self.copy(place, given, self.program[id].ty.ty);
        } else {
            self.storage.insert(id, Storage::Memory(given));
        }
    }

    /// Lowers a variable's declaration, with its initializer.
    pub(super) fn declare(&mut self, id: VariableId) {
        let variable = &self.program[id];
        match &variable.initializer {
            Some(Initializer { parts, .. })
                if !variable.ty.ty.is_aggregate() && !variable.is_mutable =>
            {
                let values = self.values(parts[0].1);
                self.bind_values(id, values);
            }
            Some(initializer) => {
                let table = self.table(id, initializer);
                if let Some(table) = table {
                    return self.bind_memory(id, table, true);
                }
                let place = self.allocate(id);
                if initializer.has_gaps {
                    self.zero(place, variable.ty.ty);
                }
                for &(offset, part) in &initializer.parts {
                    let place = self.moved(place, offset);
                    self.write(place, part);
                }
            }
            None => {
                self.allocate(id);
            }
        }
    }

    /// Puts a long, constant initializer in constant memory, and returns its address.
    fn table(&mut self, id: VariableId, initializer: &Initializer) -> Option<Place> {
        let threshold = if self.program[id].is_mutable { 4 * LONG_TABLE } else { LONG_TABLE };
        if initializer.parts.len() <= threshold {
            return None;
        }
        let data = self.program.data(initializer, MAX_TABLE_BYTES).ok()?;
        let variable = self.unit.new_variable(id, Space::Constant);
        self.unit.fill(variable, data);
        Some(self.module_variable(variable))
    }

    fn module_variable(&mut self, id: crate::ir::VarId) -> Place {
        let variable = &self.unit.module[id];
        Place::new(
            self.builder.value(Op::Address(id), &[], Type::Ptr(variable.space)),
            variable.align,
        )
    }

    /// Evaluates an expression of any type into memory.
    pub(super) fn write(&mut self, to: Place, value: ExprId) {
        let ty = self.program.ty(value);
        if let ExprKind::Zeros = self.program[value].kind {
            self.zero(to, ty);
        } else if ty.is_aggregate() {
            let from = self.place(value);
            self.copy(to, from, ty);
        } else {
            let values = self.values(value);
            self.store(&Lanes::all(to, ty), &values);
        }
    }

    fn zero(&mut self, place: Place, ty: Ty) {
        if let Some(size @ 1..) = self.program.types.size(ty) {
            self.builder.effect(Op::Zero { size, align: place.align }, &[place.pointer]);
        }
    }

    fn copy(&mut self, to: Place, from: Place, ty: Ty) {
        if let Some(size @ 1..) = self.program.types.size(ty) {
            self.builder.effect(
                Op::Copy { size, align: to.align.min(from.align) },
                &[to.pointer, from.pointer],
            );
        }
    }

    fn moved(&mut self, place: Place, bytes: u64) -> Place {
        let pointer = self.builder.offset_imm(place.pointer, bytes as i64);
        Place { pointer, align: place.align.min(1 << bytes.trailing_zeros().min(30)), ..place }
    }

    /// Returns the address of an lvalue or of an aggregate value.
    pub(super) fn place(&mut self, id: ExprId) -> Place {
        let place = with_stack(|| self.find_place(id));
        Place { is_volatile: self.program[id].ty.is_volatile, ..place }
    }

    fn find_place(&mut self, id: ExprId) -> Place {
        let expr = &self.program[id];
        match expr.kind {
            ExprKind::Variable(variable) if expr.ty.space != Some(Space::Private) => {
                let variable = self.unit.variable(variable);
                self.module_variable(variable)
            }
            ExprKind::Variable(variable) => self.allocate(variable),
            ExprKind::Temporary(variable) => {
                self.declare(variable);
                self.allocate(variable)
            }
            ExprKind::Deref(pointer) => {
                Place::new(self.value(pointer), self.program.types.align(expr.ty))
            }
            ExprKind::Part { whole, bytes, align } => {
                let whole = self.place(whole);
                if let Some(bytes) = self.program.known(bytes) {
                    return self.moved(whole, bytes);
                }
                let bytes = self.value(bytes);
                Place::new(self.builder.offset(whole.pointer, bytes), whole.align.min(align))
            }
            ExprKind::Captured(inner, _) | ExprKind::Read(inner) => self.place(inner),
            ExprKind::Assign { place, value } => {
                let from = self.place(value);
                let to = self.place(place);
                self.locate(expr.span);
                self.copy(to, from, expr.ty.ty);
                to
            }
            ExprKind::Comma([first, second]) => {
                self.discard(first);
                self.place(second)
            }
            ExprKind::Statements { body, result } => {
                self.statements(body, result, Self::place).expect("it has a result")
            }
            _ => {
                let place = self.slot(expr.ty.ty);
                match expr.kind {
                    ExprKind::Call(callee, ref args) => {
                        self.call(callee, Some(place), args, expr.span)
                    }
                    _ => self.choose(id, Some(place)),
                };
                place
            }
        }
    }

    pub(super) fn lanes(&mut self, id: ExprId) -> Lanes {
        let ty = self.program.ty(id);
        match self.program[id].kind {
            ExprKind::Swizzle(vector, picks) => {
                Lanes { picks: picks[..ty.lanes()].into(), ..self.lanes(vector) }
            }
            _ => Lanes::all(self.place(id), ty),
        }
    }

    /// Loads the value of an lvalue that is not an aggregate.
    pub(super) fn read(&mut self, id: ExprId) -> Values {
        let (whole, picks) = match &self.program[id].kind {
            ExprKind::Swizzle(vector, picks) => {
                (*vector, Some(&picks[..self.program.ty(id).lanes()]))
            }
            _ => (id, None),
        };
        let lanes = match self.program[whole].kind {
            ExprKind::Variable(variable) | ExprKind::Temporary(variable)
                if self.program[variable].ty.space == Some(Space::Private) =>
            {
                if let ExprKind::Temporary(_) = self.program[whole].kind {
                    self.declare(variable);
                }
                if let Some(Storage::Values(values)) = self.storage.get(&variable).cloned() {
                    return picks.map_or_else(|| values.clone(), |picks| pick(&values, picks));
                }
                let all = Lanes::all(self.allocate(variable), self.program.ty(whole));
                Lanes { picks: picks.map_or(all.picks, Into::into), ..all }
            }
            _ => self.lanes(id),
        };
        self.locate(self.program[id].span);
        self.load(&lanes)
    }

    /// Returns the address of a lane and how to access it, or `None` for the fourth lane of a
    /// vector of three.
    fn lane(&mut self, lanes: &Lanes, pick: u8) -> Option<(Value, Access)> {
        let size = self.program.types.lane_type(lanes.ty).bytes();
        if usize::from(pick) >= lanes.ty.lanes() {
            return None;
        }
        let place = self.moved(lanes.place, u64::from(u32::from(pick) * size));
        Some((
            place.pointer,
            Access { volatile: place.is_volatile, ..Access::aligned(place.align) },
        ))
    }

    pub(super) fn load(&mut self, lanes: &Lanes) -> Values {
        let ty = self.program.types.lane_type(lanes.ty);
        let mut values = smallvec![];
        for &pick in &lanes.picks {
            values.push(match self.lane(lanes, pick) {
                None => self.builder.constant(ty, 0),
                Some((pointer, access)) if ty == Type::Bool => {
                    let byte = self.builder.value(Op::Load(access), &[pointer], Type::I8);
                    self.builder.compare_imm(Compare::Ne, byte, 0)
                }
                Some((pointer, access)) => self.builder.value(Op::Load(access), &[pointer], ty),
            });
        }
        values
    }

    pub(super) fn store(&mut self, lanes: &Lanes, values: &[Value]) {
        for (&pick, &value) in lanes.picks.iter().zip(values) {
            if let Some((pointer, access)) = self.lane(lanes, pick) {
                let value = if lanes.ty == Ty::BOOL {
                    self.builder.resize(value, Type::I8, false)
                } else {
                    value
                };
                self.builder.effect(Op::Store(access), &[pointer, value]);
            }
        }
    }
}

/// Selects lanes. The fourth lane of a vector of three reads as the first.
pub fn pick(values: &[Value], picks: &[u8]) -> Values {
    picks.iter().map(|&pick| values.get(usize::from(pick)).copied().unwrap_or(values[0])).collect()
}
