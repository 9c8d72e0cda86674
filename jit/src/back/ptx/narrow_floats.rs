//! Writes the arithmetic and the conversions of f16 and bf16, which need 16-bit registers and take
//! no literals.

use super::function::PtxWriter;
use super::registers::{PtxRegister, RegisterClass, VectorOperand, float_name};
use crate::ir::{Binary, Compare, Conversion, Inst, Op, Unary, arithmetic_ops};

impl PtxWriter<'_> {
    /// Returns whether an instruction computes with a 16-bit float.
    pub fn is_narrow_float_arithmetic(&self, inst: &Inst) -> bool {
        let mut values = inst.args.iter().chain(&inst.results);
        matches!(inst.op, arithmetic_ops!())
            && inst.op != Op::Select
            && values.any(|&value| self.ty(value).is_narrow_float())
    }

    pub fn narrow_float_arithmetic(&mut self, inst: &Inst) {
        let from = self.ty(inst.args[0]);
        let to = self.ty(inst.result());
        let with_type = |name: &str| format!("{name}.{}", float_name(from.expect_float()));
        // `neg` and `abs` are free on the operands of arithmetic, but may change a NaN's bits.
        let shows_bits = self.shows_bits[inst.result().index()];
        let (name, mask) = match inst.op {
            Op::Convert(Conversion::Bits) if to.is_float() => ("cvt.u16.u32".into(), ""),
            Op::Convert(Conversion::Bits) => ("cvt.u32.u16".into(), ""),
            Op::Convert(Conversion::FloatResize) => {
                let rounding = if to.is_narrow_float() { ".rn" } else { "" };
                (with_type(&format!("cvt{rounding}.{}", float_name(to.expect_float()))), "")
            }
            Op::Unary(Unary::FNeg) if shows_bits => ("xor.b16".into(), ", 0x8000"),
            Op::Unary(Unary::FAbs) if shows_bits => ("and.b16".into(), ", 0x7fff"),
            ref op => (with_type(instruction_name(op)), ""),
        };
        let values = inst.results.iter().chain(&inst.args);
        let registers: Vec<_> = values.map(|&value| self.register(value).to_string()).collect();
        emit!(self, "{name} {}{mask}", registers.join(", "));
    }

    /// Writes an access to eight 16-bit floats as one to four words, since no vector is longer.
    /// `access` writes that, given the words.
    pub fn in_pairs(
        &mut self,
        halves: &[PtxRegister],
        is_load: bool,
        access: impl FnOnce(&mut Self, &[PtxRegister]),
    ) {
        let words = [(); 4].map(|()| self.temporary(RegisterClass::Bits32));
        let pairs = words.iter().zip(halves.chunks(2).map(VectorOperand));
        if is_load {
            access(self, &words);
            for (word, pair) in pairs {
                emit!(self, "mov.b32 {pair}, {word}");
            }
        } else {
            for (word, pair) in pairs {
                emit!(self, "mov.b32 {word}, {pair}");
            }
            access(self, &words);
        }
    }
}

fn instruction_name(op: &Op) -> &'static str {
    match op {
        Op::Unary(Unary::FNeg) => "neg",
        Op::Unary(Unary::FAbs) => "abs",
        Op::Binary { op: Binary::FAdd, .. } => "add.rn",
        Op::Binary { op: Binary::FSub, .. } => "sub.rn",
        Op::Binary { op: Binary::FMul, .. } => "mul.rn",
        Op::Binary { op: Binary::FMin, .. } => "min",
        Op::Binary { op: Binary::FMax, .. } => "max",
        Op::Compare(Compare::FEq) => "setp.eq",
        Op::Compare(Compare::FNe) => "setp.neu",
        Op::Compare(Compare::FLt) => "setp.lt",
        Op::Compare(Compare::FLe) => "setp.le",
        Op::Fma => "fma.rn",
        _ => unreachable!("`{}` of 16-bit floats has been widened", op.name()),
    }
}
