//! Lowers variables and other lvalues, with their loads and stores.

use petrary_target::layout::DYNAMIC_LOCAL_ALIGN;
use smallvec::{SmallVec, smallvec};

use super::CFunctionLowering;
use super::cuda::DYNAMIC_SHARED;
use crate::builtins::image;
use crate::front::c::ast::{ExprId, ExprKind, Initializer, VariableId};
use crate::front::c::types::{CType, QualifiedType};
use crate::front::object_align;
use crate::front::stack::with_stack;
use crate::ir::{AccessFlags, Compare, KernelParamKind, Op, Space, Type, Value, Values};

/// A private array with more constant entries than this is initialised from constant memory.
const LONG_TABLE: usize = 16;
const MAX_TABLE_BYTES: u64 = 1 << 24;

/// The address of an lvalue or of an aggregate value.
#[derive(Clone, Copy)]
pub struct LvalueAddress {
    pub pointer: Value,
    pub align: u32,
    is_volatile: bool,
}

impl LvalueAddress {
    pub fn new(pointer: Value, align: u32) -> Self {
        Self { pointer, align, is_volatile: false }
    }
}

/// How a private variable is represented in the IR.
#[derive(Clone)]
pub enum VariableStorage {
    /// The lanes of a scalar or vector that never changes.
    Values(Values),
    Memory(LvalueAddress),
}

/// A scalar, pointer or vector in memory, and the lanes of it to access.
pub struct LaneSelection {
    lvalue: LvalueAddress,
    ty: CType,
    picks: SmallVec<[u8; 16]>,
}

impl LaneSelection {
    fn all(lvalue: LvalueAddress, ty: CType) -> Self {
        Self { lvalue, ty, picks: (0..ty.lanes() as u8).collect() }
    }
}

impl CFunctionLowering<'_, '_> {
    pub(super) fn slot(&mut self, ty: impl Into<QualifiedType>) -> LvalueAddress {
        let ty = ty.into();
        let types = &self.program.types;
        let align = types.align(ty).max(types.align(ty.ty));
        let size = types.size(ty.ty).unwrap_or(0).max(1);
        LvalueAddress::new(
            self.builder.slot_in(self.scope, size, object_align(Space::Private, size, align)),
            align,
        )
    }

    /// Returns the memory of a private variable, and allocates it on first use.
    pub(super) fn allocate(&mut self, id: VariableId) -> LvalueAddress {
        if let Some(&VariableStorage::Memory(lvalue)) = self.storage.get(&id) {
            return lvalue;
        }
        let variable = &self.program[id];
        let pos = self.builder.pos;
        if variable.ty.ty.is_aggregate() {
            self.set_position(variable.span);
            self.shared
                .module
                .slot_names
                .push((self.builder.pos, self.shared.cx.name(variable.name).into_owned()));
        }
        let lvalue = self.slot(variable.ty);
        self.builder.pos = pos;
        self.storage.insert(id, VariableStorage::Memory(lvalue));
        lvalue
    }

    /// Adds the IR parameters for a C parameter. `entry` is the parameter's kind if the function is
    /// a kernel's entry point.
    pub(super) fn add_parameter(&mut self, id: VariableId, entry: Option<KernelParamKind>) {
        let ty = self.program[id].ty.ty;
        let types = &self.program.types;
        let values = match entry {
            // A struct of one number, such as CUDA's `__half`, arrives as that number.
            Some(kind) if ty.is_aggregate() && !kind.ty().is_ptr() => {
                let number = self.builder.add_param(kind.ty());
                let lvalue = self.allocate(id);
                let access = AccessFlags::aligned(lvalue.align);
                return self.builder.effect(Op::Store(access), &[lvalue.pointer, number]);
            }
            _ if ty.is_aggregate() => {
                let pointer = self
                    .builder
                    .add_param(entry.map_or(Type::Ptr(Space::Private), KernelParamKind::ty));
                let given = LvalueAddress::new(pointer, types.align(ty));
                return self.bind_memory(id, given, entry.is_some());
            }
            Some(kind) if kind.image_type().is_some() => {
                // Each parameter of a kernel is one parameter of its function.
                let index = self.builder.param_count() as u32;
                let pointer = self.builder.add_param(kind.ty());
                image::param_values(&mut self.builder, index, pointer)
            }
            Some(kind) if ty.lanes() > 1 => {
                let pointer = self.builder.add_param(kind.ty());
                self.load(&LaneSelection::all(LvalueAddress::new(pointer, types.align(ty)), ty))
            }
            _ => {
                (0..ty.lanes()).map(|lane| self.builder.add_param(types.lane(ty, lane).0)).collect()
            }
        };
        self.bind_values(id, values);
    }

    fn bind_values(&mut self, id: VariableId, values: Values) {
        if self.program[id].is_mutable || self.storage.contains_key(&id) {
            let lvalue = self.allocate(id);
            self.store(&LaneSelection::all(lvalue, self.program[id].ty.ty), &values);
        } else {
            self.storage.insert(id, VariableStorage::Values(values));
        }
    }

    /// Binds a variable to the memory that holds its initial value, or to a copy if that memory
    /// cannot serve.
    fn bind_memory(&mut self, id: VariableId, given: LvalueAddress, is_constant: bool) {
        if is_constant && self.program[id].is_mutable || self.storage.contains_key(&id) {
            let lvalue = self.allocate(id);
            self.copy(lvalue, given, self.program[id].ty.ty);
        } else {
            self.storage.insert(id, VariableStorage::Memory(given));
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
                let table = self.constant_table(id, initializer);
                if let Some(table) = table {
                    return self.bind_memory(id, table, true);
                }
                let lvalue = self.allocate(id);
                if initializer.has_gaps {
                    self.zero(lvalue, variable.ty.ty);
                }
                for &(offset, part) in &initializer.parts {
                    let lvalue = self.offset_address(lvalue, offset);
                    self.evaluate_into(lvalue, part);
                }
            }
            None => {
                self.allocate(id);
            }
        }
    }

    /// Puts a long, constant initializer in constant memory, and returns its address.
    fn constant_table(
        &mut self,
        id: VariableId,
        initializer: &Initializer,
    ) -> Option<LvalueAddress> {
        let threshold = if self.program[id].is_mutable { 4 * LONG_TABLE } else { LONG_TABLE };
        if initializer.parts.len() <= threshold {
            return None;
        }
        let data = self.program.evaluate_initializer(initializer, MAX_TABLE_BYTES).ok()?;
        let variable = self.shared.new_variable(id, Space::Constant);
        self.shared.set_data(variable, data);
        Some(self.module_variable(variable))
    }

    fn module_variable(&mut self, id: crate::ir::VarId) -> LvalueAddress {
        let variable = &self.shared.module[id];
        LvalueAddress::new(
            self.builder.value(Op::Address(id), &[], Type::Ptr(variable.space)),
            variable.align,
        )
    }

    /// Evaluates an expression of any type into memory.
    pub(super) fn evaluate_into(&mut self, to: LvalueAddress, value: ExprId) {
        let ty = self.program.ty(value);
        if let ExprKind::Zeros = self.program[value].kind {
            self.zero(to, ty);
        } else if ty.is_aggregate() {
            let from = self.address(value);
            self.copy(to, from, ty);
        } else {
            let values = self.values(value);
            self.store(&LaneSelection::all(to, ty), &values);
        }
    }

    fn zero(&mut self, lvalue: LvalueAddress, ty: CType) {
        if let Some(size @ 1..) = self.program.types.size(ty) {
            self.builder.effect(Op::Zero { size, align: lvalue.align }, &[lvalue.pointer]);
        }
    }

    fn copy(&mut self, to: LvalueAddress, from: LvalueAddress, ty: CType) {
        if let Some(size @ 1..) = self.program.types.size(ty) {
            self.builder.effect(
                Op::Copy { size, align: to.align.min(from.align) },
                &[to.pointer, from.pointer],
            );
        }
    }

    fn offset_address(&mut self, lvalue: LvalueAddress, bytes: u64) -> LvalueAddress {
        let pointer = self.builder.offset_imm(lvalue.pointer, bytes as i64);
        LvalueAddress {
            pointer,
            align: lvalue.align.min(1 << bytes.trailing_zeros().min(30)),
            ..lvalue
        }
    }

    /// Returns the address of an lvalue or of an aggregate value.
    pub(super) fn address(&mut self, id: ExprId) -> LvalueAddress {
        let lvalue = with_stack(|| self.compute_address(id));
        LvalueAddress { is_volatile: self.program[id].ty.is_volatile, ..lvalue }
    }

    /// Returns whether a variable is an `extern __shared__` array of CUDA C.
    fn is_dynamic_shared(&self, id: VariableId) -> bool {
        let ty = self.program[id].ty;
        ty.space == Some(Space::Local) && matches!(self.program.types.array(ty.ty), Some((_, None)))
    }

    fn compute_address(&mut self, id: ExprId) -> LvalueAddress {
        let expr = &self.program[id];
        match expr.kind {
            ExprKind::Variable(variable) if self.is_dynamic_shared(variable) => {
                let pointer =
                    self.builder.value(Op::Address(DYNAMIC_SHARED), &[], Type::Ptr(Space::Local));
                LvalueAddress::new(pointer, DYNAMIC_LOCAL_ALIGN)
            }
            ExprKind::Variable(variable) if expr.ty.space != Some(Space::Private) => {
                let variable = self.shared.variable(variable);
                self.module_variable(variable)
            }
            ExprKind::Variable(variable) => self.allocate(variable),
            ExprKind::Temporary(variable) => {
                self.declare(variable);
                self.allocate(variable)
            }
            ExprKind::Deref(pointer) => {
                LvalueAddress::new(self.value(pointer), self.program.types.align(expr.ty))
            }
            ExprKind::Part { whole, bytes, align } => {
                let whole = self.address(whole);
                if let Some(bytes) = self.program.as_constant(bytes) {
                    return self.offset_address(whole, bytes);
                }
                let bytes = self.value(bytes);
                LvalueAddress::new(
                    self.builder.offset(whole.pointer, bytes),
                    whole.align.min(align),
                )
            }
            ExprKind::Captured(inner, _) | ExprKind::Read(inner) => self.address(inner),
            ExprKind::Assign { lvalue, value } => {
                let from = self.address(value);
                let to = self.address(lvalue);
                self.set_position(expr.span);
                self.copy(to, from, expr.ty.ty);
                to
            }
            ExprKind::Comma([first, second]) => {
                self.discard(first);
                self.address(second)
            }
            ExprKind::Statements { body, result } => {
                self.statement_expression(body, result, Self::address).expect("it has a result")
            }
            _ => {
                let lvalue = self.slot(expr.ty.ty);
                match expr.kind {
                    ExprKind::Call(callee, ref args) => {
                        self.call(callee, Some(lvalue), args, expr.span)
                    }
                    _ => self.conditional_chain(id, Some(lvalue)),
                };
                lvalue
            }
        }
    }

    pub(super) fn select_lanes(&mut self, id: ExprId) -> LaneSelection {
        let ty = self.program.ty(id);
        match self.program[id].kind {
            ExprKind::Swizzle(vector, picks) => {
                LaneSelection { picks: picks[..ty.lanes()].into(), ..self.select_lanes(vector) }
            }
            _ => LaneSelection::all(self.address(id), ty),
        }
    }

    /// Loads the value of an lvalue that is not an aggregate.
    pub(super) fn read(&mut self, id: ExprId) -> Values {
        let (whole, picks) = match &self.program[id].kind {
            ExprKind::Swizzle(vector, picks) => {
                (*vector, Some(&picks[..self.program.ty(id).lanes()]))
            }
            // In C++ this is an lvalue, but the variable after the comma may have no memory.
            &ExprKind::Comma([first, second]) => {
                self.discard(first);
                return with_stack(|| self.read(second));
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
                if let Some(VariableStorage::Values(values)) = self.storage.get(&variable).cloned()
                {
                    return picks.map_or_else(|| values.clone(), |picks| swizzle(&values, picks));
                }
                let all = LaneSelection::all(self.allocate(variable), self.program.ty(whole));
                LaneSelection { picks: picks.map_or(all.picks, Into::into), ..all }
            }
            _ => self.select_lanes(id),
        };
        self.set_position(self.program[id].span);
        self.load(&lanes)
    }

    /// Returns the address of a lane and how to access it, or `None` for the fourth lane of a
    /// vector of three.
    fn lane_address(&mut self, lanes: &LaneSelection, pick: u8) -> Option<(Value, AccessFlags)> {
        if usize::from(pick) >= lanes.ty.lanes() {
            return None;
        }
        let (_, offset) = self.program.types.lane(lanes.ty, pick.into());
        let lvalue = self.offset_address(lanes.lvalue, offset);
        Some((
            lvalue.pointer,
            AccessFlags { volatile: lvalue.is_volatile, ..AccessFlags::aligned(lvalue.align) },
        ))
    }

    pub(super) fn load(&mut self, lanes: &LaneSelection) -> Values {
        let mut values = smallvec![];
        for &pick in &lanes.picks {
            let (ty, _) = self.program.types.lane(lanes.ty, pick.into());
            values.push(match self.lane_address(lanes, pick) {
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

    pub(super) fn store(&mut self, lanes: &LaneSelection, values: &[Value]) {
        for (&pick, &value) in lanes.picks.iter().zip(values) {
            if let Some((pointer, access)) = self.lane_address(lanes, pick) {
                let value = if lanes.ty == CType::BOOL {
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
pub fn swizzle(values: &[Value], picks: &[u8]) -> Values {
    picks.iter().map(|&pick| values.get(usize::from(pick)).copied().unwrap_or(values[0])).collect()
}
