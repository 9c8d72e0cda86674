//! Conversions. From floats to integers they saturate, and NaN becomes zero, where x86 gives the lowest value.
//!
//! Where two vectors become one, a lone vector stands for both: it holds a scalar.

use super::code::Value;
use super::form::form;
use super::function::{Emitter, Parts, is_long};
use super::vector::predicate;
use crate::ir::{Binary, Compare, Conversion, Type, Unary};

const TWO_TO_31: f64 = (1_u64 << 31) as f64;

impl Emitter<'_> {
    /// Not between i64 and floats, for which there is no vector form.
    pub fn convert(&mut self, conversion: Conversion, a: &[Value], from: Type, to: Type) -> Parts {
        use Conversion::*;
        let signed = matches!(conversion, SignExtend | SignedToFloat | FloatToSigned);
        let as_word = |&a: &Value| match from {
            Type::Bool if !signed => self.lanewise_imm(Binary::UShr, Type::I32, a, 31),
            _ => self.extend(a, from, signed),
        };
        let a: Parts = a.iter().map(as_word).collect();
        let parts = match (conversion, is_long(from), is_long(to)) {
            (SignedToFloat | UnsignedToFloat, _, true) => {
                a.iter().flat_map(|&a| self.words_to_doubles(a, signed)).collect()
            }
            (SignedToFloat | UnsignedToFloat, ..) => {
                a.iter().map(|&a| self.words_to_floats(a, signed || from != Type::I32)).collect()
            }
            (FloatToSigned | FloatToUnsigned, true, _) => {
                let clamped: Parts = a.iter().map(|&a| self.clamp(a, from, to, signed)).collect();
                clamped.chunks(2).map(|pair| self.doubles_to_words(pair, signed)).collect()
            }
            (FloatToSigned | FloatToUnsigned, ..) => a.iter().map(|&a| self.floats_to_words(a, to, signed)).collect(),
            (FloatResize, false, true) => {
                let halves: Parts = a.iter().flat_map(|&a| self.halves(a)).collect();
                halves.iter().map(|&half| self.out.op(form!(VEX_Vcvtps2pd_ymm_xmmm128), &[half])).collect()
            }
            (FloatResize, true, false) => {
                let halves: Parts = a.iter().map(|&a| self.out.op(form!(VEX_Vcvtpd2ps_xmm_ymmm256), &[a])).collect();
                halves.chunks(2).map(|pair| self.join(pair)).collect()
            }
            (_, true, false) => self.low_words(&a),
            (_, false, true) => self.words_to_longs(&a, signed),
            _ => a,
        };
        let in_word = |part| match to {
            Type::Bool => {
                let at_top = self.lanewise_imm(Binary::Shl, Type::I32, part, 31);
                self.lanewise_imm(Binary::SShr, Type::I32, at_top, 31)
            }
            _ => self.trim(part, to),
        };
        parts.into_iter().map(in_word).collect()
    }

    /// Each in the low 128 bits of a vector.
    pub fn halves(&mut self, a: Value) -> [Value; 2] {
        [a, self.out.op(form!(VEX_Vextracti128_xmmm128_ymm_imm8), &[a, Value::Int(1)])]
    }

    pub fn join(&mut self, halves: &[Value]) -> Value {
        self.out.op(form!(VEX_Vinserti128_ymm_ymm_xmmm128_imm8), &[halves[0], halves[halves.len() - 1], Value::Int(1)])
    }

    /// Of 64-bit lanes.
    pub fn low_words(&mut self, parts: &[Value]) -> Parts {
        let words = |pair: &[Value]| {
            let even = [pair[0], pair[pair.len() - 1], Value::Int(0b10_00_10_00)];
            let mixed = self.out.op(form!(VEX_Vshufps_ymm_ymm_ymmm256_imm8), &even);
            self.out.op(form!(VEX_Vpermq_ymm_ymmm256_imm8), &[mixed, Value::Int(0b11_01_10_00)])
        };
        parts.chunks(2).map(words).collect()
    }

    pub fn words_to_longs(&mut self, parts: &[Value], signed: bool) -> Parts {
        let form = form!(signed => VEX_Vpmovsxdq_ymm_xmmm128, VEX_Vpmovzxdq_ymm_xmmm128);
        parts.iter().flat_map(|&a| self.halves(a).map(|half| self.out.op(form, &[half]))).collect()
    }

    fn number(&mut self, ty: Type, number: f64) -> Value {
        self.filled(ty, if is_long(ty) { number.to_bits() } else { (number as f32).to_bits().into() })
    }

    fn with_number(&mut self, op: Binary, ty: Type, a: Value, number: f64) -> Value {
        let number = self.number(ty, number);
        self.lanewise(op, ty, a, number)
    }

    fn flip_sign(&mut self, words: Value) -> Value {
        self.lanewise_imm(Binary::Xor, Type::I32, words, i32::MIN.into())
    }

    fn words_to_floats(&mut self, a: Value, signed: bool) -> Value {
        if signed {
            return self.out.op(form!(VEX_Vcvtdq2ps_ymm_ymmm256), &[a]);
        }
        // Both halves are exact, so their sum is rounded once.
        let halves = [self.lanewise_imm(Binary::UShr, Type::I32, a, 16), self.trim(a, Type::I16)];
        let ([high, low], weight) =
            (halves.map(|half| self.words_to_floats(half, true)), self.number(Type::F32, 65536.0));
        self.multiply_add(Type::F32, high, weight, low)
    }

    pub fn words_to_doubles(&mut self, a: Value, signed: bool) -> [Value; 2] {
        let a = if signed { a } else { self.flip_sign(a) };
        self.halves(a).map(|half| {
            let doubles = self.out.op(form!(VEX_Vcvtdq2pd_ymm_xmmm128), &[half]);
            if signed { doubles } else { self.with_number(Binary::FAdd, Type::F64, doubles, TWO_TO_31) }
        })
    }

    /// For values that are in range.
    pub fn doubles_to_words(&mut self, pair: &[Value], signed: bool) -> Value {
        let half = |&(mut a): &Value| {
            if !signed {
                let whole = self.lanewise_unary(Unary::RoundToZero, Type::F64, a);
                a = self.with_number(Binary::FSub, Type::F64, whole, TWO_TO_31);
            }
            self.out.op(form!(VEX_Vcvttpd2dq_xmm_ymmm256), &[a])
        };
        let halves: Parts = pair.iter().map(half).collect();
        let words = self.join(&halves);
        if signed { words } else { self.flip_sign(words) }
    }

    fn zero_if_nan(&mut self, a: Value, ty: Type) -> Value {
        let is_number = self.compare_floats(predicate::ORDERED, ty, a, a);
        self.lanewise(Binary::And, ty, a, is_number)
    }

    /// To the range of an integer type whose bounds the float type holds exactly.
    fn clamp(&mut self, a: Value, from: Type, to: Type, signed: bool) -> Value {
        let highest = (to.mask() >> u32::from(signed)) as f64;
        let a = if signed { self.zero_if_nan(a, from) } else { a };
        let raised = self.with_number(Binary::FMax, from, a, if signed { -highest - 1.0 } else { 0.0 });
        self.with_number(Binary::FMin, from, raised, highest)
    }

    /// A mask of the lanes that are not less than the bound.
    fn reaches(&mut self, a: Value, ty: Type, bound: f64) -> Value {
        let bound = self.number(ty, bound);
        self.compare_floats(predicate::LESS_OR_EQUAL, ty, bound, a)
    }

    fn floats_to_words(&mut self, a: Value, to: Type, signed: bool) -> Value {
        let truncate = |this: &mut Self, a| this.out.op(form!(VEX_Vcvttps2dq_ymm_ymmm256), &[a]);
        if to != Type::I32 {
            let clamped = self.clamp(a, Type::F32, to, signed);
            return truncate(self, clamped);
        }
        self.saturate(a, Type::F32, signed, truncate, Self::lanewise, |_, mask| mask)
    }

    pub fn float_to_long(&mut self, a: Value, from: Type, signed: bool) -> Value {
        let a = if is_long(from) { a } else { self.out.op(form!(VEX_Vcvtps2pd_ymm_xmmm128), &[a]) };
        let truncate = |this: &mut Self, a| this.out.op(form!(VEX_Vcvttsd2si_r64_xmmm64), &[a]);
        self.saturate(a, Type::F64, signed, truncate, Self::binary, |this, mask| this.first_lane(mask, Type::I64))
    }

    /// To the integer of the float's size, in vectors or in scalars: `binary` computes with what `truncate` gives, and
    /// `as_integer` brings a mask into that form.
    fn saturate(
        &mut self,
        a: Value,
        ty: Type,
        signed: bool,
        truncate: fn(&mut Self, Value) -> Value,
        binary: fn(&mut Self, Binary, Type, Value, Value) -> Value,
        as_integer: fn(&mut Self, Value) -> Value,
    ) -> Value {
        let (int, half_range) = (ty.as_int(), (1_u64 << (ty.bits() - 1)) as f64);
        let a = if signed { self.zero_if_nan(a, ty) } else { self.with_number(Binary::FMax, ty, a, 0.0) };
        let (low, is_high) = (truncate(self, a), self.reaches(a, ty, half_range));
        let is_high = as_integer(self, is_high);
        if signed {
            return binary(self, Binary::Xor, int, low, is_high);
        }
        let (rest, overflows) =
            (self.with_number(Binary::FSub, ty, a, half_range), self.reaches(a, ty, 2.0 * half_range));
        let (rest, overflows) = (truncate(self, rest), as_integer(self, overflows));
        let rest = binary(self, Binary::And, int, rest, is_high);
        let in_range = binary(self, Binary::Or, int, low, rest);
        binary(self, Binary::Or, int, in_range, overflows)
    }

    pub fn long_to_float(&mut self, a: Value, to: Type, signed: bool) -> Value {
        if signed {
            let (form, zero) =
                (form!(is_long(to) => VEX_Vcvtsi2sd_xmm_xmm_rm64, VEX_Vcvtsi2ss_xmm_xmm_rm64), self.filled(to, 0));
            let low = self.out.op(form, &[zero, a]);
            return self.broadcast(low, to);
        }
        // Half of a large value, with its last bit kept, is rounded as the whole would be.
        let (half, last_bit) =
            (self.binary_imm(Binary::UShr, Type::I64, a, 1), self.binary_imm(Binary::And, Type::I64, a, 1));
        let half = self.binary(Binary::Or, Type::I64, half, last_bit);
        let is_large = self.compare(Compare::SLt, Type::I64, a, Value::Int(0));
        let (fitting, factor) = (self.select(is_large, half, a), self.select(is_large, Value::Int(2), Value::Int(1)));
        let [fitting, factor] = [fitting, factor].map(|value| self.long_to_float(value, to, true));
        self.lanewise(Binary::FMul, to, fitting, factor)
    }
}
