//! The values of ids within a function.
//!
//! An IR value is visible only in its own region, so a value that another basic block uses also
//! goes to a slot. Later passes turn the slots back into values. Each aggregate has a slot of its
//! own, which only its definition writes.

use smallvec::smallvec;

use super::{FunctionTranslator, MemoryPlace};
use crate::front::spirv::binary::{Id, Instruction};
use crate::front::spirv::constants::{ConstantLane, ConstantValue, TypedConstant};
use crate::front::spirv::types::{SharedType, SpirvType};
use crate::front::spirv::{Result, fail, require};
use crate::front::stack::with_stack;
use crate::ir::{Conversion, Op, RangeQuery, Space, Type, Value, Values};

const MAX_DEFERRED_DEPTH: u32 = 64;

#[derive(Clone)]
pub struct SpirvValue {
    pub ty: SharedType,
    /// The lanes, or the pointer to an aggregate's bytes.
    pub values: Values,
    /// What a pointer points to, if more is known than its type says.
    pub target: Option<MemoryPlace>,
}

impl SpirvValue {
    pub fn new(ty: &SharedType, values: Values) -> Self {
        Self { ty: ty.clone(), values, target: None }
    }

    /// Returns the memory of an aggregate.
    pub fn memory(&self) -> MemoryPlace {
        MemoryPlace::new(self.values[0], &self.ty)
    }
}

pub struct LocalValue {
    pub value: SpirvValue,
    /// The run in which the IR values are visible.
    run: u32,
    /// The slot from which other runs load the value.
    spill: Option<MemoryPlace>,
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Gives an instruction's result its lanes, or the pointer to its own slot.
    pub(super) fn define(&mut self, inst: Instruction<'a>, values: Values) -> Result<()> {
        let value = SpirvValue::new(&self.shared.ty(inst.ty)?, values);
        self.define_value(inst, value)
    }

    pub(super) fn define_one(&mut self, inst: Instruction<'a>, value: Value) -> Result<()> {
        self.define(inst, smallvec![value])
    }

    pub(super) fn define_pointer(
        &mut self,
        inst: Instruction<'a>,
        place: MemoryPlace,
    ) -> Result<()> {
        let ty = self.shared.ty(inst.ty)?;
        let value = SpirvValue { ty, values: smallvec![place.pointer], target: Some(place) };
        self.define_value(inst, value)
    }

    fn define_value(&mut self, inst: Instruction<'a>, value: SpirvValue) -> Result<()> {
        self.shared.spend(1 + value.values.len() as u64)?;
        let types = value.values.iter().map(|&value| self.builder.ty(value));
        require!(types.eq(value.ty.value_types()), "its result cannot have the type {}", inst.ty);
        let is_in_root = value.ty.is_aggregate() || inst.op == ::spirv::Op::Variable;
        let run = if is_in_root { 0 } else { self.run };
        let mut spill = None;
        if run != 0 && self.crossing.contains(&inst.id) {
            let slot = self.allocate(&value.ty, value.ty.align);
            self.store(&slot, &value)?;
            spill = Some(slot);
        }
        self.locals.insert(inst.id, LocalValue { value, run, spill });
        Ok(())
    }

    /// Defines an id as a pointer that is visible everywhere, whatever its declared address space.
    pub(super) fn define_input(&mut self, inst: Instruction<'a>, place: MemoryPlace) -> Result<()> {
        let value = SpirvValue::new(&self.shared.ty(inst.ty)?, smallvec![place.pointer]);
        self.locals.insert(inst.id, LocalValue { value, run: 0, spill: None });
        Ok(())
    }

    pub(super) fn value(&mut self, id: Id) -> Result<SpirvValue> {
        match self.locals.get(&id) {
            Some(local) if local.run == 0 || local.run == self.run => Ok(local.value.clone()),
            Some(LocalValue { value, spill: Some(spill), .. }) => {
                let value = value.clone();
                let spill = spill.clone();
                Ok(SpirvValue { values: self.load(&spill, &value.ty)?, ..value })
            }
            _ => self.constant(id),
        }
    }

    pub(super) fn operand(&mut self, inst: Instruction<'a>, index: usize) -> Result<SpirvValue> {
        self.value(inst.id_at(index)?)
    }

    /// Returns the lanes of an operand, of which there is at least one.
    pub(super) fn lanes(&mut self, inst: Instruction<'a>, index: usize) -> Result<Values> {
        let operand = self.operand(inst, index)?;
        operand.ty.scalar()?;
        Ok(operand.values)
    }

    pub(super) fn scalar(&mut self, inst: Instruction<'a>, index: usize) -> Result<Value> {
        match self.lanes(inst, index)?[..] {
            [only] => Ok(only),
            _ => fail(format!("{} is not a scalar", inst.id_at(index)?)),
        }
    }

    /// Returns an integer operand, extended or truncated to `ty`.
    pub(super) fn integer(
        &mut self,
        inst: Instruction<'a>,
        index: usize,
        ty: Type,
    ) -> Result<Value> {
        let value = self.scalar(inst, index)?;
        require!(self.builder.ty(value).is_int(), "{} is not an integer", inst.id_at(index)?);
        Ok(self.builder.resize(value, ty, false))
    }

    /// Returns the value of an operand if it is a constant integer.
    pub(super) fn known_operand(&self, inst: Instruction<'a>, index: usize) -> Option<u64> {
        self.shared.known_integer(inst.id_at(index).ok()?)
    }

    /// Returns the type of the lanes of an instruction's result.
    pub(super) fn result_scalar(&self, inst: Instruction<'a>) -> Result<Type> {
        self.shared.ty(inst.ty)?.scalar()
    }

    /// Defines the result by applying `each` to each lane of the first `N` operands. A scalar
    /// operand serves all lanes.
    pub(super) fn lanewise<const N: usize>(
        &mut self,
        inst: Instruction<'a>,
        each: impl FnMut(&mut Self, [Value; N]) -> Result<Value>,
    ) -> Result<()> {
        let results = self.map_lanes(inst, each)?;
        self.define(inst, Values::from_vec(results))
    }

    pub(super) fn map_lanes<const N: usize, T>(
        &mut self,
        inst: Instruction<'a>,
        mut each: impl FnMut(&mut Self, [Value; N]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let operands = self.matching_lanes(inst, N)?;
        let count = operands.iter().map(Values::len).max().unwrap_or(0);
        let args = |lane: usize| std::array::from_fn(|at| operands[at][lane % operands[at].len()]);
        (0..count).map(|lane| each(self, args(lane))).collect()
    }

    /// Returns the lanes of the first `count` operands. Those that are vectors have equally many.
    fn matching_lanes(&mut self, inst: Instruction<'a>, count: usize) -> Result<Vec<Values>> {
        let operands = (0..count).map(|index| self.lanes(inst, index));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let most = operands.iter().map(Values::len).max().unwrap_or(0);
        let fit = operands.iter().all(|lanes| lanes.len() == 1 || lanes.len() == most);
        require!(fit, "its operands differ in their number of components");
        Ok(operands)
    }

    pub(super) fn is_zero_constant(&self, id: Id) -> bool {
        let constant = self.shared.constants.get(&id);
        matches!(constant, Some(Ok(TypedConstant { value: ConstantValue::Zero, .. })))
    }

    fn constant(&mut self, id: Id) -> Result<SpirvValue> {
        self.check_built_in(id)?;
        let TypedConstant { ty, value } = self.shared.constant(id)?;
        let values = match value {
            ConstantValue::Deferred => return self.deferred(id),
            ConstantValue::Zero if ty.is_aggregate() => smallvec![self.zeroed(&ty)],
            _ if ty.is_aggregate() => {
                let inst = self.shared.index.definition(id)?;
                let variable = self.shared.add_variable(inst, Space::Constant);
                let address = Op::Address(variable);
                smallvec![self.builder.value(address, &[], Type::Ptr(Space::Constant))]
            }
            _ => self.constant_lanes(&ty, &value)?,
        };
        Ok(SpirvValue::new(&ty, values))
    }

    pub(super) fn constant_lanes(
        &mut self,
        ty: &SpirvType,
        value: &ConstantValue,
    ) -> Result<Values> {
        let lanes = value.lanes(ty)?.into_iter().zip(ty.lane_types());
        Ok(lanes.map(|(lane, ty)| self.constant_lane(lane, ty)).collect())
    }

    fn constant_lane(&mut self, ConstantLane { bits, base }: ConstantLane, ty: Type) -> Value {
        let builder = &mut self.builder;
        let Some(variable) = base else {
            if !ty.is_ptr() || bits == 0 {
                return builder.constant(ty, bits);
            }
            let address = builder.constant(Type::I64, bits);
            return builder.convert(Conversion::IntToPtr, address, ty);
        };
        let own_type = Type::Ptr(self.shared.module[variable].space);
        let start = builder.value(Op::Address(variable), &[], own_type);
        let pointer = builder.offset_imm(start, bits as i64);
        let conversion = if ty.is_ptr() { Conversion::Space } else { Conversion::PtrToInt };
        builder.convert(conversion, pointer, ty)
    }

    /// Computes a constant that depends on the group size, for the current run.
    fn deferred(&mut self, id: Id) -> Result<SpirvValue> {
        let inst = self.shared.index.definition(id)?;
        require!(self.deferred_depth < MAX_DEFERRED_DEPTH, "constants nest too deeply");
        self.deferred_depth += 1;
        let written = with_stack(|| match self.shared.group_dimension(id) {
            Some(dimension) if inst.op == ::spirv::Op::SpecConstant => {
                let query = Op::Range(RangeQuery::EnqueuedLocalSize, dimension);
                let size = self.builder.value(query, &[], Type::I64);
                let size = self.builder.resize(size, self.result_scalar(inst)?, false);
                self.define_one(inst, size)
            }
            _ => self.instruction(inst),
        });
        self.deferred_depth -= 1;
        written?;
        let Some(local) = self.locals.get_mut(&id) else { return fail("it has no value") };
        local.run = self.run;
        Ok(local.value.clone())
    }
}
