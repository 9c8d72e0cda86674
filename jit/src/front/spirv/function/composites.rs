//! Instructions that build, take apart, copy or choose vectors, matrices, arrays and structs.

use std::ops::Range;

use ::spirv::Op;

use super::values::SpirvValue;
use super::{FunctionTranslator, MemoryPlace};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::constants::ConstantValue;
use crate::front::spirv::types::SharedType;
use crate::front::spirv::{Result, fail, require};
use crate::ir::{Compare, Type, Value, Values};

/// The component of `OpVectorShuffle` that leaves a lane undefined.
const UNDEFINED_LANE: u32 = u32::MAX;

/// Returns the lanes that the indices of `path` lead to, in a vector or a matrix.
fn lanes_at(ty: &SharedType, path: &[u32]) -> Result<Range<usize>> {
    let mut ty = ty.clone();
    let mut first = 0;
    for &index in path {
        ty = ty.member(index.into())?.ty;
        first += index as usize * ty.lanes.len();
    }
    Ok(first..first + ty.lanes.len())
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_composite(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            Op::Undef => self.undefined(inst),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.copy_object(inst),
            // A composite of constants is here if it depends on the group size.
            Op::CompositeConstruct | Op::SpecConstantComposite => self.construct(inst),
            Op::CompositeExtract => self.extract(inst),
            Op::CompositeInsert => self.insert(inst),
            Op::VectorShuffle => self.shuffle(inst),
            Op::VectorExtractDynamic => {
                let lanes = self.lanes(inst, 0)?;
                let index = self.integer(inst, 1, Type::I32)?;
                let choose =
                    |chosen, (number, &lane)| self.if_index_is(index, number, lane, chosen);
                let result = lanes.iter().enumerate().skip(1).fold(lanes[0], choose);
                self.define_one(inst, result)
            }
            Op::VectorInsertDynamic => {
                let lanes = self.lanes(inst, 0)?.into_iter().enumerate();
                let new = self.scalar(inst, 1)?;
                let index = self.integer(inst, 2, Type::I32)?;
                let results = lanes.map(|(number, old)| self.if_index_is(index, number, new, old));
                let results = results.collect();
                self.define(inst, results)
            }
            Op::Select => self.select(inst),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn if_index_is(&mut self, index: Value, number: usize, then: Value, otherwise: Value) -> Value {
        let is_chosen = self.builder.compare_imm(Compare::Eq, index, number as u64);
        self.builder.select(is_chosen, then, otherwise)
    }

    fn undefined(&mut self, inst: Instruction<'a>) -> Result<()> {
        let ty = self.shared.ty(inst.ty)?;
        if ty.is_aggregate() {
            let slot = self.zeroed(&ty);
            return self.define_one(inst, slot);
        }
        let zeros = self.constant_lanes(&ty, &ConstantValue::Zero)?;
        self.define(inst, zeros)
    }

    fn copy_object(&mut self, inst: Instruction<'a>) -> Result<()> {
        let value = self.operand(inst, 0)?;
        match value.target {
            _ if value.ty.is_aggregate() => self.define_by_load(inst, &value.memory()),
            Some(target) => {
                self.define_pointer(inst, MemoryPlace { pointer: value.values[0], ..target })
            }
            None => self.define(inst, value.values),
        }
    }

    fn define_by_load(&mut self, inst: Instruction<'a>, place: &MemoryPlace) -> Result<()> {
        let values = self.load(place, &self.shared.ty(inst.ty)?)?;
        self.define(inst, values)
    }

    fn construct(&mut self, inst: Instruction<'a>) -> Result<()> {
        let ty = self.shared.ty(inst.ty)?;
        if !ty.is_aggregate() {
            let mut lanes = Values::new();
            for index in 0..inst.words.len() {
                lanes.extend(self.lanes(inst, index)?);
            }
            return self.define(inst, lanes);
        }
        require!(
            inst.words.len() as u64 == ty.member_count(),
            "it has the wrong number of members"
        );
        let slot = self.allocate(&ty, ty.align);
        for (index, id) in (0..).zip(inst.ids_from(0)) {
            let member = self.member(&slot, index)?;
            self.store_id(&member, id)?;
        }
        self.define_one(inst, slot.pointer)
    }

    /// Defines a struct of two members, from a pair of values for each of their lanes.
    pub(super) fn define_pair(
        &mut self,
        inst: Instruction<'a>,
        lanes: &[[Value; 2]],
    ) -> Result<()> {
        let ty = self.shared.ty(inst.ty)?;
        require!(ty.is_aggregate(), "its result must be a struct");
        let slot = self.allocate(&ty, ty.align);
        for index in 0..2 {
            let member = self.member(&slot, index as u64)?;
            member.ty.scalar()?;
            let values = lanes.iter().map(|pair| pair[index]).collect();
            self.store(&member, &SpirvValue::new(&member.ty, values))?;
        }
        self.define_one(inst, slot.pointer)
    }

    fn member_at(&mut self, whole: MemoryPlace, path: &[u32]) -> Result<MemoryPlace> {
        path.iter().try_fold(whole, |place, &index| self.member(&place, index.into()))
    }

    fn extract(&mut self, inst: Instruction<'a>) -> Result<()> {
        let whole = self.operand(inst, 0)?;
        let path = inst.words_from(1);
        if whole.ty.is_aggregate() {
            let part = self.member_at(whole.memory(), path)?;
            return self.define_by_load(inst, &part);
        }
        self.define(inst, Values::from_slice(&whole.values[lanes_at(&whole.ty, path)?]))
    }

    fn insert(&mut self, inst: Instruction<'a>) -> Result<()> {
        let mut whole = self.operand(inst, 1)?;
        let path = inst.words_from(2);
        if whole.ty.is_aggregate() {
            let slot = self.copy_to_slot(&whole.memory(), &self.shared.ty(inst.ty)?)?;
            let part = self.member_at(slot.clone(), path)?;
            self.store_id(&part, inst.id_at(0)?)?;
            return self.define_one(inst, slot.pointer);
        }
        let new = self.lanes(inst, 0)?;
        let old = &mut whole.values[lanes_at(&whole.ty, path)?];
        require!(old.len() == new.len(), "the member has another type");
        old.copy_from_slice(&new);
        self.define(inst, whole.values)
    }

    fn shuffle(&mut self, inst: Instruction<'a>) -> Result<()> {
        let mut lanes = self.lanes(inst, 0)?;
        lanes.extend(self.lanes(inst, 1)?);
        let pick = |&index: &u32| match lanes.get(index as usize) {
            Some(&lane) => Ok(lane),
            None if index == UNDEFINED_LANE => Ok(lanes[0]),
            None => fail(format!("the vectors have no component {index}")),
        };
        let results = inst.words_from(2).iter().map(pick).collect::<Result<_>>()?;
        self.define(inst, results)
    }

    fn select(&mut self, inst: Instruction<'a>) -> Result<()> {
        let ty = self.shared.ty(inst.ty)?;
        if !ty.is_aggregate() {
            return self.lanewise(inst, |this, [test, a, b]| Ok(this.builder.select(test, a, b)));
        }
        let test = self.scalar(inst, 0)?;
        let if_true = self.operand(inst, 1)?;
        let slot = self.allocate(&ty, ty.align);
        self.store_id(&slot, inst.id_at(2)?)?;
        self.builder.begin_if(test);
        let stored = self.store(&slot, &if_true);
        self.builder.end(&[]);
        stored?;
        self.define_one(inst, slot.pointer)
    }
}
