//! Selects instructions for conversions. Those from floats to integers saturate and turn NaN into
//! zero, where x86 would give the lowest value.

use super::code::X86Operand;
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_double, is_long};
use super::mask::predicate;
use crate::ir::{Binary, Compare, Conversion, Type, Unary};

const TWO_TO_31: f64 = (1_u64 << 31) as f64;

impl X86Emitter<'_> {
    pub fn convert(
        &mut self,
        conversion: Conversion,
        a: &[X86Operand],
        from: Type,
        to: Type,
    ) -> X86Parts {
        use Conversion::*;
        let signed = matches!(conversion, SignExtend | SignedToFloat | FloatToSigned);
        let as_word = |&a: &X86Operand| match from {
            Type::Bool => {
                let filled = self.mask_as_vector(Type::I32, a);
                if signed { filled } else { self.lanewise_imm(Binary::UShr, Type::I32, filled, 31) }
            }
            _ => self.extend(a, from, signed),
        };
        let a: X86Parts = a.iter().map(as_word).collect();
        let has_64_bits = |ty: Type| if ty.is_float() { is_double(ty) } else { is_long(ty) };
        let parts = match (conversion, has_64_bits(from), has_64_bits(to)) {
            (SignedToFloat | UnsignedToFloat, true, _) => self.longs_to_floats(&a, to, signed),
            (FloatToSigned | FloatToUnsigned, _, true) => {
                let doubles = self.convert(FloatResize, &a, from, Type::F64);
                self.doubles_to_longs(&doubles, signed)
            }
            (SignedToFloat | UnsignedToFloat, _, true) => {
                a.iter().flat_map(|&a| self.words_to_doubles(a, signed)).collect()
            }
            (SignedToFloat | UnsignedToFloat, ..) => {
                a.iter().map(|&a| self.words_to_floats(a, signed || from != Type::I32)).collect()
            }
            (FloatToSigned | FloatToUnsigned, true, _) => {
                let clamped: X86Parts =
                    a.iter().map(|&a| self.clamp(a, from, to, signed)).collect();
                clamped.chunks(2).map(|pair| self.doubles_to_words(pair, signed)).collect()
            }
            (FloatToSigned | FloatToUnsigned, ..) => {
                a.iter().map(|&a| self.floats_to_words(a, to, signed)).collect()
            }
            (FromHalf, ..) => {
                let packed: X86Parts = a.iter().map(|&a| self.words_to_shorts(a)).collect();
                packed
                    .iter()
                    .map(|&packed| self.out.op(form!(VEX_Vcvtph2ps_ymm_xmmm128), &[packed]))
                    .collect()
            }
            (ToHalf, ..) => {
                let part = |&a: &X86Operand| {
                    let packed = self
                        .out
                        .op(form!(VEX_Vcvtps2ph_xmmm128_ymm_imm8), &[a, X86Operand::Int(0)]);
                    self.out.op(form!(VEX_Vpmovzxwd_ymm_xmmm128), &[packed])
                };
                return a.iter().map(part).collect();
            }
            (FloatResize, false, true) => {
                let halves: X86Parts = a.iter().flat_map(|&a| self.halves(a)).collect();
                halves
                    .iter()
                    .map(|&half| self.out.op(form!(VEX_Vcvtps2pd_ymm_xmmm128), &[half]))
                    .collect()
            }
            (FloatResize, true, false) => {
                let halves: X86Parts = a
                    .iter()
                    .map(|&a| self.out.op(form!(VEX_Vcvtpd2ps_xmm_ymmm256), &[a]))
                    .collect();
                halves.chunks(2).map(|pair| self.join(pair)).collect()
            }
            (_, true, false) => self.low_words(&a),
            (_, false, true) => self.words_to_longs(&a, signed),
            _ => a,
        };
        let in_word = |part| match to {
            Type::Bool => {
                let one = self.filled(Type::I32, 1);
                let lowest = self.lanewise(Binary::And, Type::I32, part, one);
                self.lanewise_compare(Compare::Eq, Type::I32, lowest, one)
            }
            _ => self.trim(part, to),
        };
        parts.into_iter().map(in_word).collect()
    }

    /// Returns a constant vector with this float in every lane.
    pub fn number(&mut self, ty: Type, number: f64) -> X86Operand {
        self.filled(ty, ty.expect_float().encode(number))
    }

    /// Applies a float operation whose second operand is a constant.
    pub fn with_number(&mut self, op: Binary, ty: Type, a: X86Operand, number: f64) -> X86Operand {
        let number = self.number(ty, number);
        self.lanewise(op, ty, a, number)
    }

    fn words_to_floats(&mut self, a: X86Operand, signed: bool) -> X86Operand {
        if signed {
            return self.out.op(form!(VEX_Vcvtdq2ps_ymm_ymmm256), &[a]);
        }
        if self.is_avx512() {
            return self.out.op(form!(EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er), &[a]);
        }
        // Both halves are exact, so their sum is rounded once.
        let halves = [self.lanewise_imm(Binary::UShr, Type::I32, a, 16), self.trim(a, Type::I16)];
        let [high, low] = halves.map(|half| self.words_to_floats(half, true));
        let weight = self.number(Type::F32, 65536.0);
        self.multiply_add(Type::F32, high, weight, low)
    }

    pub fn words_to_doubles(&mut self, a: X86Operand, signed: bool) -> [X86Operand; 2] {
        let a = if signed { a } else { self.flip_sign(Type::I32, a) };
        self.halves(a).map(|half| {
            let doubles = self.out.op(form!(VEX_Vcvtdq2pd_ymm_xmmm128), &[half]);
            if signed {
                doubles
            } else {
                self.with_number(Binary::FAdd, Type::F64, doubles, TWO_TO_31)
            }
        })
    }

    /// Converts two vectors of f64, which must be in range, to one of 32-bit integers.
    pub fn doubles_to_words(&mut self, pair: &[X86Operand], signed: bool) -> X86Operand {
        let half = |&(mut a): &X86Operand| {
            if !signed {
                let whole = self.lanewise_unary(Unary::RoundToZero, Type::F64, a);
                a = self.with_number(Binary::FSub, Type::F64, whole, TWO_TO_31);
            }
            self.out.op(form!(VEX_Vcvttpd2dq_xmm_ymmm256), &[a])
        };
        let halves: X86Parts = pair.iter().map(half).collect();
        let words = self.join(&halves);
        if signed { words } else { self.flip_sign(Type::I32, words) }
    }

    fn zero_if_nan(&mut self, a: X86Operand, ty: Type) -> X86Operand {
        let is_number = self.compare_floats(predicate::ORDERED, ty, a, a);
        let kept = self.mask_as_vector(ty, is_number);
        self.lanewise(Binary::And, ty, a, kept)
    }

    /// Clamps floats to the range of an integer type, whose bounds the float type must hold
    /// exactly.
    pub fn clamp(&mut self, a: X86Operand, from: Type, to: Type, signed: bool) -> X86Operand {
        let highest = (to.mask() >> u32::from(signed)) as f64;
        let a = if signed { self.zero_if_nan(a, from) } else { a };
        let raised =
            self.with_number(Binary::FMax, from, a, if signed { -highest - 1.0 } else { 0.0 });
        self.with_number(Binary::FMin, from, raised, highest)
    }

    /// Returns all ones in the lanes that are not less than the bound.
    fn reaches(&mut self, a: X86Operand, bound: f64) -> X86Operand {
        let bound = self.number(Type::F32, bound);
        let mask = self.compare_floats(predicate::LESS_OR_EQUAL, Type::F32, bound, a);
        self.mask_as_vector(Type::I32, mask)
    }

    fn floats_to_words(&mut self, a: X86Operand, to: Type, signed: bool) -> X86Operand {
        let truncate = |this: &mut Self, a| this.out.op(form!(VEX_Vcvttps2dq_ymm_ymmm256), &[a]);
        if to != Type::I32 {
            let clamped = self.clamp(a, Type::F32, to, signed);
            return truncate(self, clamped);
        }
        let a = if signed {
            self.zero_if_nan(a, Type::F32)
        } else {
            self.with_number(Binary::FMax, Type::F32, a, 0.0)
        };
        let low = truncate(self, a);
        let is_high = self.reaches(a, TWO_TO_31);
        if signed {
            return self.lanewise(Binary::Xor, to, low, is_high);
        }
        let rest = self.with_number(Binary::FSub, Type::F32, a, TWO_TO_31);
        let overflows = self.reaches(a, 2.0 * TWO_TO_31);
        let rest = truncate(self, rest);
        let rest = self.lanewise(Binary::And, to, rest, is_high);
        let in_range = self.lanewise(Binary::Or, to, low, rest);
        self.lanewise(Binary::Or, to, in_range, overflows)
    }
}
