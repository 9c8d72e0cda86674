//! Pointers that may hold a number.
//!
//! LLVM moves the members of a union as whichever type comes first, so a number may travel as a
//! pointer. The IR's pointers do not keep every bit. So a pointer that was loaded, or made of an
//! integer, has a slot with its 64 bits beside it. Stores and conversions to integers use those.

use ::spirv::Op;
use rustc_hash::FxHashMap;

use super::FunctionTranslator;
use crate::front::spirv::Result;
use crate::front::spirv::binary::{Flavour, Id, Instruction};
use crate::ir::{Conversion, Space, Type, Value};

/// The slots for the bits of one pointer.
#[derive(Clone, Copy)]
pub struct PointerBits {
    current: Value,
    /// For an `OpPhi`, the bits that the last branch passed.
    incoming: Value,
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Returns the address space of an id, if it is a pointer.
    fn space_of(&self, id: Id) -> Option<Space> {
        let ty = self.shared.types.get(&self.shared.index.definition(id).ok()?.ty)?;
        if let [(_, Type::Ptr(space))] = ty.as_ref().ok()?.lanes[..] { Some(space) } else { None }
    }

    /// Returns whether an instruction makes a pointer of bits that may be a number's. A variable
    /// that is not cast holds only pointers, and the passes must be able to follow those.
    fn makes_pointer_of_bits(&self, inst: Instruction<'a>) -> bool {
        let Ok(operand) = inst.id_at(0) else { return false };
        let is_cast = || self.shared.index.definition(operand).is_ok_and(|it| it.op == Op::Bitcast);
        match (inst.op, self.space_of(operand)) {
            (Op::ConvertUToPtr, _) | (Op::Bitcast, None) => true,
            (Op::Load, Some(Space::Private)) => is_cast(),
            (Op::Load, space) => space != Some(Space::Generic),
            _ => false,
        }
    }

    /// Gives slots to the pointers that are made of bits, and to those that may be copies of them.
    pub(super) fn find_pointers_of_bits(&mut self, instructions: &[Instruction<'a>]) {
        if self.shared.index.flavour == Flavour::Shader {
            return;
        }
        let mut work = Vec::new();
        let mut copies = FxHashMap::<Id, Vec<Id>>::default();
        for &inst in instructions.iter().filter(|inst| self.space_of(inst.id).is_some()) {
            if self.makes_pointer_of_bits(inst) {
                work.push(inst.id);
            } else if matches!(inst.op, Op::Phi | Op::Select | Op::Bitcast | Op::CopyObject) {
                for source in inst.ids_from(0) {
                    copies.entry(source).or_default().push(inst.id);
                }
            }
        }
        while let Some(id) = work.pop() {
            if !self.pointer_bits.contains_key(&id) {
                let [current, incoming] = [(); 2].map(|()| self.builder.slot(8, 8));
                self.pointer_bits.insert(id, PointerBits { current, incoming });
                work.extend(copies.remove(&id).unwrap_or_default());
            }
        }
    }

    /// Returns the bits that lie beside a pointer, if any do.
    pub(super) fn kept_bits(&mut self, id: Id) -> Option<Value> {
        let slots = *self.pointer_bits.get(&id)?;
        Some(self.builder.load(slots.current, Type::I64))
    }

    /// Returns the 64 bits of a pointer, an integer or a vector.
    fn bits_of(&mut self, id: Id) -> Result<Value> {
        if let Some(bits) = self.kept_bits(id) {
            return Ok(bits);
        }
        let value = self.value(id)?;
        if value.ty.scalar()?.is_int() && value.values.len() == 1 {
            return Ok(self.builder.resize(value.values[0], Type::I64, false));
        }
        Ok(self.regroup_bits(&value.values, Type::I64, 1)?[0])
    }

    /// Passes the bits of `value` to an `OpPhi` that keeps them.
    pub(super) fn pass_bits(&mut self, phi: Id, value: Id) -> Result<()> {
        if let Some(&slots) = self.pointer_bits.get(&phi) {
            let bits = self.bits_of(value)?;
            self.builder.store(slots.incoming, bits);
        }
        Ok(())
    }

    /// Defines a pointer that is loaded as its bits.
    pub(super) fn define_from_bits(&mut self, inst: Instruction<'a>, bits: Value) -> Result<()> {
        self.builder.store(self.pointer_bits[&inst.id].current, bits);
        let pointer = self.builder.convert(Conversion::IntToPtr, bits, self.result_scalar(inst)?);
        self.define_one(inst, pointer)
    }

    /// Keeps the bits of the result of an instruction that has just been translated.
    pub(super) fn keep_bits(&mut self, inst: Instruction<'a>) -> Result<()> {
        let Some(&slots) = self.pointer_bits.get(&inst.id) else { return Ok(()) };
        let bits = match inst.op {
            Op::Load => return Ok(()),
            Op::Phi => self.builder.load(slots.incoming, Type::I64),
            Op::Select => {
                let test = self.scalar(inst, 0)?;
                let [a, b] = [self.bits_of(inst.id_at(1)?)?, self.bits_of(inst.id_at(2)?)?];
                self.builder.select(test, a, b)
            }
            _ => self.bits_of(inst.id_at(0)?)?,
        };
        self.builder.store(slots.current, bits);
        Ok(())
    }
}
