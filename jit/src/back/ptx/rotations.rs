//! Writes a 64-bit rotation by a constant as two funnel shifts. `ptxas` finds only the 32-bit
//! ones, and otherwise takes twice as many instructions.

use super::function::PtxWriter;
use super::registers::RegisterClass;
use crate::ir::{Binary, Inst, Op, Type, Value};

impl PtxWriter<'_> {
    /// Writes `inst` if it joins the two shifts of such a rotation, and returns whether it did.
    pub(super) fn rotation(&mut self, op: Binary, inst: &Inst) -> bool {
        let joins = matches!(op, Binary::Or | Binary::Xor | Binary::Add);
        if !joins || self.ty(inst.result()) != Type::I64 {
            return false;
        }
        let shift = |op| inst.args.iter().find_map(|&arg| self.constant_shift(arg, op));
        let (Some((value, left)), Some((same, right))) = (shift(Binary::Shl), shift(Binary::UShr))
        else {
            return false;
        };
        if value != same || left + right != 64 {
            return false;
        }
        let [low, high, new_low, new_high] =
            [(); 4].map(|()| self.temporary(RegisterClass::Bits32));
        let from = self.register(value);
        let to = self.register(inst.result());
        // A rotation by 32 swaps the words.
        let [first, second] = if left < 32 { [low, high] } else { [high, low] };
        emit!(self, "mov.b64 {{{first}, {second}}}, {from}");
        emit!(self, "shf.l.wrap.b32 {new_low}, {high}, {low}, {}", left % 32);
        emit!(self, "shf.l.wrap.b32 {new_high}, {low}, {high}, {}", left % 32);
        emit!(self, "mov.b64 {to}, {{{new_low}, {new_high}}}");
        true
    }

    /// Returns the operand and the count of a value that is this shift by a constant.
    fn constant_shift(&self, value: Value, shift: Binary) -> Option<(Value, u64)> {
        let definition = self.definitions.get(value)?;
        let Op::Binary { op, .. } = definition.op else { return None };
        let count = self.function.as_constant(definition.args[1])?;
        (op == shift).then_some((definition.args[0], count % 64))
    }
}
