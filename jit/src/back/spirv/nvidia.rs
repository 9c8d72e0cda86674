//! Other forms for the instructions that NVIDIA's driver gets wrong, as of version 580.

use spirv::{GlslStd450Op as Glsl, Op as S};

use super::assembler::{Section, SpirVId};
use super::function::SpirVWriter;
use crate::ir::{Binary, Conversion, Inst, Op, Type, Unary, Value};

impl SpirVWriter<'_> {
    /// Writes an arithmetic instruction with these operands, if it needs another form.
    pub fn nvidia_workaround(&mut self, inst: &Inst, args: &[SpirVId]) -> Option<SpirVId> {
        if !self.shared.target.nvidia {
            return None;
        }
        let function = self.function;
        let ty = function.ty(inst.result());
        let constant = |index: usize| function.as_constant(inst.args[index]);
        match inst.op {
            Op::Unary(op @ (Unary::FNeg | Unary::FAbs))
                if self.shows_bits[inst.result().index()] =>
            {
                self.change_sign_bit(op, ty, args[0])
            }
            Op::Binary { op: Binary::Shl, .. } if ty == Type::I64 && constant(1) == Some(31) => {
                Some(self.shift_halves_by_31(args[0]))
            }
            Op::Binary { op: Binary::FMin, .. } => {
                let bound = (0..2).find(|&index| constant(index).is_some())?;
                Some(self.minimum_with_bound(ty, args[1 - bound], args[bound]))
            }
            Op::Convert(Conversion::UnsignedToFloat) if self.may_extend_sign(inst.args[0]) => {
                Some(self.convert_as_signed(args[0], function.ty(inst.args[0]), ty))
            }
            _ => None,
        }
    }

    /// Whether the driver could see a word or an i64 as the sign extension of a narrower integer.
    fn may_extend_sign(&self, value: Value) -> bool {
        let extends = |op: &Op| {
            matches!(op, Op::Convert(Conversion::SignExtend) | Op::Binary { op: Binary::SShr, .. })
        };
        matches!(self.function.ty(value), Type::I32 | Type::I64)
            && self.definitions.get(value).is_some_and(|definition| extends(&definition.op))
    }

    /// Converts an unsigned integer to a float with signed conversions alone. The driver merges a
    /// sign extension into an unsigned conversion, which then gives a negative number.
    fn convert_as_signed(&mut self, a: SpirVId, from: Type, to: Type) -> SpirVId {
        let half = self.op_imm(S::ShiftRightLogical, from, a, 1);
        let odd = self.op_imm(S::BitwiseAnd, from, a, 1);
        if to.bits() > from.bits() {
            // Nothing rounds, so the parts can be added as floats.
            let [half, odd] = [half, odd].map(|part| self.rounding(S::ConvertSToF, to, part));
            let even = self.op(S::FAdd, to, &[half, half]);
            return self.op(S::FAdd, to, &[even, odd]);
        }
        // Half of a large number rounds alike if it keeps the lowest bit.
        let half = self.op(S::BitwiseOr, from, &[half, odd]);
        let half = self.rounding(S::ConvertSToF, to, half);
        let large = self.op(S::FAdd, to, &[half, half]);
        let small = self.rounding(S::ConvertSToF, to, a);
        let zero = self.out.constant(from, 0);
        let is_large = self.op(S::SLessThan, Type::Bool, &[a, zero]);
        self.op(S::Select, to, &[is_large, large, small])
    }

    /// Negates a float or takes its absolute value in integers. The driver's own instructions
    /// replace a NaN with another, whose sign is always clear.
    fn change_sign_bit(&mut self, op: Unary, ty: Type, a: SpirVId) -> Option<SpirVId> {
        let integer = Type::int_of_bytes(ty.bytes()).expect("a float's width");
        let sign = 1 << (ty.bits() - 1);
        let bits = self.convert(Conversion::Bits, ty, integer, a)?;
        let changed = match op {
            Unary::FNeg => self.op_imm(S::BitwiseXor, integer, bits, sign),
            _ => self.op_imm(S::BitwiseAnd, integer, bits, sign - 1),
        };
        self.convert(Conversion::Bits, integer, ty, changed)
    }

    /// Shifts an i64 left by 31, word by word. The driver multiplies a sign-extended operand by
    /// 2^31 as an i32, which is negative.
    fn shift_halves_by_31(&mut self, a: SpirVId) -> SpirVId {
        let low = self.resize(a, Type::I64, Type::I32);
        let low = self.op_imm(S::ShiftLeftLogical, Type::I32, low, 31);
        let high = self.op_imm(S::ShiftRightLogical, Type::I64, a, 1);
        let high = self.resize(high, Type::I64, Type::I32);
        let word = self.out.scalar(Type::I32);
        let pair = self.out.declare_type(S::TypeVector, &[word, 2]);
        let both = self.out.define(Section::Body, S::CompositeConstruct, pair, &[low, high]);
        self.op(S::Bitcast, Type::I64, &[both])
    }

    /// Writes a minimum that tests for NaN itself. The driver turns `max(min(a, 1), 0)` into a
    /// saturation, which gives 0 for NaN, and not 1.
    fn minimum_with_bound(&mut self, ty: Type, a: SpirVId, bound: SpirVId) -> SpirVId {
        let minimum = self.extended(Glsl::NMin, ty, &[a, bound]);
        let is_nan = self.op(S::IsNan, Type::Bool, &[a]);
        self.op(S::Select, ty, &[is_nan, bound, minimum])
    }
}
