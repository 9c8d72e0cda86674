//! Operations on 64-bit lanes that take more than one instruction, at least with AVX2.

use super::code::X86Operand;
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_double};
use crate::back::cpu::lane::{LaneReg, LaneType};
use crate::ir::Type::{F64, I32, I64};
use crate::ir::{Binary, Compare, Conversion, Type, Unary};

const TWO_TO_32: f64 = (1_u64 << 32) as f64;

impl X86Emitter<'_> {
    /// Applies a binary operation to 64-bit lanes. Returns `None` if it takes one instruction like
    /// that for 32-bit lanes.
    pub fn on_longs(&mut self, op: Binary, a: X86Operand, b: X86Operand) -> Option<X86Operand> {
        use Binary::*;
        let form = match (op, self.is_avx512()) {
            (Mul, true) => form!(EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64),
            (UMin, true) => form!(EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64),
            (UMax, true) => form!(EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64),
            (SMin, true) => form!(EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64),
            (SMax, true) => form!(EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64),
            (SShr, true) => {
                form!(matches!(b, X86Operand::Int(_)) =>
                    EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64)
            }
            (Mul, _) => return Some(self.low_product(a, b)),
            (UMulHigh | SMulHigh, _) => return Some(self.high_product(a, b, op == SMulHigh)),
            (UMin | UMax | SMin | SMax, _) => {
                let is_less = self.lanewise_compare(
                    if matches!(op, SMin | SMax) { Compare::SLt } else { Compare::ULt },
                    I64,
                    a,
                    b,
                );
                let [yes, no] = if matches!(op, UMin | SMin) { [a, b] } else { [b, a] };
                return Some(self.blend(I64, is_less, yes, no));
            }
            (SShr, _) => {
                let sign = self.signs(a);
                let positive = self.lanewise(Xor, I64, a, sign);
                let shifted = self.lanewise(UShr, I64, positive, b);
                return Some(self.lanewise(Xor, I64, shifted, sign));
            }
            _ => return None,
        };
        Some(self.out.op(form, &[a, b]))
    }

    /// Returns all ones in the negative lanes.
    fn signs(&mut self, a: X86Operand) -> X86Operand {
        let zero = self.filled(I64, 0);
        let is_negative = self.lanewise_compare(Compare::SLt, I64, a, zero);
        self.mask_as_vector(I64, is_negative)
    }

    /// Returns the high word of each lane.
    fn upper(&mut self, a: X86Operand) -> X86Operand {
        self.lanewise_imm(Binary::UShr, I64, a, 32)
    }

    /// Returns the 64-bit products of the lanes' low words.
    fn product(&mut self, factors: [X86Operand; 2]) -> X86Operand {
        self.out.op(form!(VEX_Vpmuludq_ymm_ymm_ymmm256), &factors)
    }

    fn low_product(&mut self, a: X86Operand, b: X86Operand) -> X86Operand {
        let a_high = self.upper(a);
        let b_high = self.upper(b);
        let [low, one, other] = [[a, b], [a_high, b], [b_high, a]].map(|pair| self.product(pair));
        let middle = self.lanewise(Binary::Add, I64, one, other);
        let high = self.lanewise_imm(Binary::Shl, I64, middle, 32);
        self.lanewise(Binary::Add, I64, low, high)
    }

    fn high_product(&mut self, a: X86Operand, b: X86Operand, signed: bool) -> X86Operand {
        let a_high = self.upper(a);
        let b_high = self.upper(b);
        let [low, one, other, mut high] =
            [[a, b], [a_high, b], [b_high, a], [a_high, b_high]].map(|pair| self.product(pair));
        // Neither of these sums can overflow.
        let carried = self.upper(low);
        let one = self.lanewise(Binary::Add, I64, one, carried);
        let carried = self.lanewise_imm(Binary::And, I64, one, u32::MAX.into());
        for middle in [one, self.lanewise(Binary::Add, I64, other, carried)] {
            let carried = self.upper(middle);
            high = self.lanewise(Binary::Add, I64, high, carried);
        }
        if signed {
            for [factor, other] in [[a, b], [b, a]] {
                let sign = self.signs(factor);
                let excess = self.lanewise(Binary::And, I64, sign, other);
                high = self.lanewise(Binary::Sub, I64, high, excess);
            }
        }
        high
    }

    /// Divides 64-bit lanes: as 32-bit vectors if all operands fit those, as sizes and ids mostly
    /// do, and otherwise lane by lane.
    pub fn divide_longs(&mut self, op: Binary, args: &[LaneReg]) -> X86Parts {
        let a = self.parts(args[0]);
        let b = self.parts(args[1]);
        let any = a
            .iter()
            .chain(&b)
            .copied()
            .reduce(|any, part| self.lanewise(Binary::Or, I64, any, part));
        let upper = self.upper(any.expect("a wide value has parts"));
        let zero = self.filled(I32, 0);
        let misfits = self.lanewise_compare(Compare::Ne, I32, upper, zero);
        let misfits = self.mask_bits(misfits);
        let all_fit = self.compare(Compare::Eq, I32, misfits, X86Operand::Int(0));
        let in_words = |this: &mut Self| {
            let unsigned =
                if matches!(op, Binary::UDiv | Binary::SDiv) { Binary::UDiv } else { Binary::URem };
            let a = this.low_words(&a);
            let b = this.low_words(&b);
            let words: X86Parts =
                a.iter().zip(&b).map(|(&a, &b)| this.lanewise(unsigned, I32, a, b)).collect();
            this.words_to_longs(&words, false)
        };
        self.branch_likely(all_fit, Some(LaneType::wide(I64)), in_words, |this| {
            let all = X86Operand::Int((1 << this.lanes) - 1);
            this.each_lane(all, args, Some(I64), &|this, _, values| {
                Some(this.binary(op, I64, values[0], values[1]))
            })
        })
    }

    pub fn longs_to_floats(&mut self, a: &[X86Operand], to: Type, signed: bool) -> X86Parts {
        if self.is_avx512() {
            let form = if is_double(to) {
                form!(signed =>
                    EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er, EVEX_Vcvtuqq2pd_zmm_k1z_zmmm512b64_er)
            } else {
                form!(signed =>
                    EVEX_Vcvtqq2ps_ymm_k1z_zmmm512b64_er, EVEX_Vcvtuqq2ps_ymm_k1z_zmmm512b64_er)
            };
            let parts: X86Parts = a.iter().map(|&a| self.out.op(form, &[a])).collect();
            return if is_double(to) {
                parts
            } else {
                parts.chunks(2).map(|pair| self.join(pair)).collect()
            };
        }
        let part = |&a: &X86Operand| {
            let a = if is_double(to) { a } else { self.fit_to_double(a, signed) };
            self.longs_to_doubles(a, signed)
        };
        let doubles: X86Parts = a.iter().map(part).collect();
        if is_double(to) {
            doubles
        } else {
            self.convert(Conversion::FloatResize, &doubles, F64, to)
        }
    }

    /// Converts 64-bit integers to f64. Each word becomes the fraction of a double with a fixed
    /// exponent, and only their sum is rounded.
    fn longs_to_doubles(&mut self, a: X86Operand, signed: bool) -> X86Operand {
        let low_base = 2f64.powi(52).to_bits();
        let high_base = 2f64.powi(84).to_bits() | u64::from(signed) << 31;
        let exponent = self.filled(I64, low_base);
        let upper = self.upper(a);
        let low = self.alternate(a, exponent);
        let high = self.lanewise_imm(Binary::Xor, I64, upper, high_base as i64);
        let high = self.with_number(
            Binary::FSub,
            F64,
            high,
            f64::from_bits(high_base) + f64::from_bits(low_base),
        );
        self.lanewise(Binary::FAdd, F64, high, low)
    }

    /// Folds the bits that a double would lose into one sticky bit, so that the value is rounded
    /// only once on its way to f32.
    fn fit_to_double(&mut self, a: X86Operand, signed: bool) -> X86Operand {
        const LOST: i64 = 0x7ff;
        let lost = self.lanewise_imm(Binary::And, I64, a, LOST);
        let carry = self.lanewise_imm(Binary::Add, I64, lost, LOST);
        let marked = self.lanewise(Binary::Or, I64, a, carry);
        let fitted = self.lanewise_imm(Binary::And, I64, marked, !LOST);
        let (size, bound) =
            if signed { (self.lanewise_imm(Binary::Add, I64, a, 1 << 53), 54) } else { (a, 53) };
        let excess = self.lanewise_imm(Binary::UShr, I64, size, bound);
        let zero = self.filled(I64, 0);
        let fits = self.lanewise_compare(Compare::Eq, I64, excess, zero);
        self.blend(I64, fits, a, fitted)
    }

    /// Converts f64 to 64-bit integers, word by word. Where the high word saturates, the remainder
    /// makes the low one saturate too.
    pub fn doubles_to_longs(&mut self, a: &[X86Operand], signed: bool) -> X86Parts {
        let words = |pair: &[X86Operand]| {
            let mut highs = X86Parts::new();
            let mut lows = X86Parts::new();
            for &a in pair {
                let whole = self.lanewise_unary(Unary::RoundToZero, F64, a);
                let scaled = self.with_number(Binary::FMul, F64, whole, TWO_TO_32.recip());
                let high = self.lanewise_unary(Unary::Floor, F64, scaled);
                let high = self.clamp(high, F64, I32, signed);
                let weight = self.number(F64, -TWO_TO_32);
                let low = self.multiply_add(F64, high, weight, whole);
                highs.push(high);
                lows.push(self.clamp(low, F64, I32, false));
            }
            let low = self.doubles_to_words(&lows, false);
            let high = self.doubles_to_words(&highs, signed);
            self.zip(I32, low, high)
        };
        a.chunks(2).flat_map(words).collect()
    }
}
