//! Arithmetic on vectors. What has no vector form is done lane by lane.

use super::code::Value;
use super::form::{Form, form};
use super::function::{Emitter, Parts, is_long};
use crate::back::cpu::lane::{Kind, Reg, is_shift};
use crate::ir::{Binary, Compare, Conversion, Op, Type, Unary, eval};

/// The predicates of `vcmpps`.
pub mod predicate {
    pub const EQUAL: i64 = 0;
    pub const LESS: i64 = 1;
    pub const LESS_OR_EQUAL: i64 = 2;
    pub const UNORDERED: i64 = 3;
    pub const NOT_EQUAL: i64 = 4;
    pub const ORDERED: i64 = 7;
}

fn has_vector_form(op: &Op, from: Type, to: Type) -> bool {
    use Binary::*;
    match *op {
        Op::Unary(op) => op.is_float() || op == Unary::Not,
        Op::Binary { op: UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem, .. } => to != Type::I64,
        Op::Convert(Conversion::SignedToFloat | Conversion::UnsignedToFloat) => from != Type::I64,
        Op::Convert(Conversion::FloatToSigned | Conversion::FloatToUnsigned) => to != Type::I64,
        _ => true,
    }
}

/// Only an instruction's last operand may lie in memory.
fn constant_last(a: Value, b: Value) -> [Value; 2] {
    if let Value::At(_) = a { [b, a] } else { [a, b] }
}

impl Emitter<'_> {
    pub fn wide_arithmetic(&mut self, op: &Op, args: &[Reg], to: Type) -> Parts {
        let from = self.function.kind(args[0]).ty;
        if !has_vector_form(op, from, to) {
            let all = Value::Int((1 << self.lanes) - 1);
            return self
                .each_lane(all, args, Some(to), &|this, _, values| Some(this.scalar_arithmetic(op, values, from, to)));
        }
        let mut operands: Vec<Parts> = args.iter().map(|&arg| self.parts(arg)).collect();
        if matches!(*op, Op::Binary { op, .. } if is_shift(op)) {
            operands[1] = self.shift_counts(&operands[1], self.function.kind(args[1]), to);
        }
        if let (Op::Fma | Op::MulAdd, [a, b, c]) = (op, &operands[..])
            && (self.use_counts[args[2].0] > 1 || matches!(c[0], Value::At(_)))
        {
            return (0..a.len()).map(|part| self.multiply_add_keeping_addend(to, a[part], b[part], c[part])).collect();
        }
        self.in_vectors(op, &operands, from, to)
    }

    /// For each part of a wide value, a constant or a vector, less than the type's bits.
    fn shift_counts(&mut self, count: &[Value], kind: Kind, ty: Type) -> Parts {
        let last_bit = i64::from(ty.bits() - 1);
        let count = match count[0] {
            Value::Int(count) => Value::Int(count & last_bit),
            _ if kind.wide => {
                let counts = self.convert(Conversion::ZeroExtend, count, kind.ty, ty);
                return counts.into_iter().map(|count| self.lanewise_imm(Binary::And, ty, count, last_bit)).collect();
            }
            count => {
                let count = self.binary_imm(Binary::And, Type::I32, count, last_bit);
                self.splat(count, ty)
            }
        };
        Parts::from_elem(count, self.part_count(Kind::wide(ty)))
    }

    pub fn in_vectors(&mut self, op: &Op, operands: &[Parts], from: Type, to: Type) -> Parts {
        let parts = 0..operands[operands.len() - 1].len();
        match (op, operands) {
            (&Op::Unary(op), [a]) => a.iter().map(|&a| self.lanewise_unary(op, to, a)).collect(),
            (&Op::Binary { op, .. }, [a, b]) => parts.map(|part| self.lanewise(op, to, a[part], b[part])).collect(),
            (&Op::Compare(op), [a, b]) => {
                let masks: Parts = parts.map(|part| self.lanewise_compare(op, from, a[part], b[part])).collect();
                if is_long(from) { self.low_words(&masks) } else { masks }
            }
            (&Op::Convert(conversion), [a]) => self.convert(conversion, a, from, to),
            (Op::Select, [condition, a, b]) => {
                let masks = if is_long(to) { self.words_to_longs(condition, true) } else { condition.clone() };
                parts.map(|part| self.blend(masks[part], a[part], b[part])).collect()
            }
            (Op::Fma | Op::MulAdd, [a, b, c]) => {
                parts.map(|part| self.multiply_add(to, a[part], b[part], c[part])).collect()
            }
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    /// One vector with the scalar in every lane.
    pub fn splat(&mut self, value: Value, ty: Type) -> Value {
        let value = if ty == Type::Bool { self.resize(value, ty, Type::I32, true) } else { value };
        match value {
            _ if ty.is_float() => value,
            Value::Int(bits) => self.filled(ty, bits as u64),
            _ => {
                let low = self.out.op(form!(VEX_Vmovq_xmm_rm64), &[value]);
                self.broadcast(low, ty)
            }
        }
    }

    /// From memory, or from the first lane of a vector.
    pub fn broadcast(&mut self, source: Value, ty: Type) -> Value {
        self.out.op(form!(is_long(ty) => VEX_Vpbroadcastq_ymm_xmmm64, VEX_Vpbroadcastd_ymm_xmmm32), &[source])
    }

    /// As a scalar. A float must fill the vector already.
    pub fn first_lane(&mut self, vector: Value, ty: Type) -> Value {
        if ty.is_float() {
            return vector;
        }
        let lane = self.out.op(form!(is_long(ty) => VEX_Vmovq_rm64_xmm, VEX_Vmovd_rm32_xmm), &[vector]);
        if ty == Type::Bool { self.binary_imm(Binary::And, Type::I32, lane, 1) } else { lane }
    }

    pub fn pack_mask(&mut self, condition: Reg) -> Value {
        let parts = self.parts(condition);
        let bits: Parts = parts.iter().map(|&part| self.out.op(form!(VEX_Vmovmskps_r32_ymm), &[part])).collect();
        bits.into_iter()
            .rev()
            .reduce(|upper, lower| {
                let upper = self.binary_imm(Binary::Shl, Type::I32, upper, 8);
                self.binary(Binary::Or, Type::I32, upper, lower)
            })
            .expect("a wide value has parts")
    }

    pub fn spread_mask(&mut self, mask: Reg) -> Parts {
        let (mask, parts) = (self.one(mask), 0..self.lanes / 8);
        if let Value::Int(bits) = mask {
            return parts.map(|part| self.out.constant(4, |lane| -(bits >> (8 * part + lane) & 1) as u64)).collect();
        }
        let everywhere = self.splat(mask, Type::I32);
        let part = |part: usize| {
            let own = self.out.constant(4, |lane| 1 << (8 * part + lane));
            let set = self.lanewise(Binary::And, Type::I32, everywhere, own);
            self.lanewise_compare(Compare::Eq, Type::I32, set, own)
        };
        parts.map(part).collect()
    }

    fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        self.out.op(form!(VEX_Vblendvps_ymm_ymm_ymmm256_ymm), &[b, a, mask])
    }

    /// Clears what lies above a narrow integer.
    pub fn trim(&mut self, a: Value, ty: Type) -> Value {
        if let Type::I8 | Type::I16 = ty { self.lanewise_imm(Binary::And, Type::I32, a, ty.mask() as i64) } else { a }
    }

    /// Fills the 32 bits of a narrow integer, with its sign if it has one.
    pub fn extend(&mut self, a: Value, ty: Type, signed: bool) -> Value {
        if !signed || !matches!(ty, Type::I8 | Type::I16) {
            return a;
        }
        let at_top = self.lanewise_imm(Binary::Shl, Type::I32, a, (32 - ty.bits()).into());
        self.lanewise_imm(Binary::SShr, Type::I32, at_top, (32 - ty.bits()).into())
    }

    pub fn lanewise_unary(&mut self, op: Unary, ty: Type, a: Value) -> Value {
        let sign = 1 << (ty.bits() - 1);
        let rounding = match op {
            Unary::Not => {
                return self.lanewise_imm(Binary::Xor, ty, a, if ty == Type::Bool { -1 } else { ty.mask() as i64 });
            }
            Unary::FNeg => return self.lanewise_imm(Binary::Xor, ty, a, sign),
            Unary::FAbs => return self.lanewise_imm(Binary::And, ty, a, !sign),
            Unary::Sqrt => {
                return self.out.op(form!(is_long(ty) => VEX_Vsqrtpd_ymm_ymmm256, VEX_Vsqrtps_ymm_ymmm256), &[a]);
            }
            Unary::RoundToEven => 0,
            Unary::Floor => 1,
            Unary::Ceil => 2,
            Unary::RoundToZero => 3,
            _ => unreachable!("{op:?} has no vector form"),
        };
        let form = form!(is_long(ty) => VEX_Vroundpd_ymm_ymmm256_imm8, VEX_Vroundps_ymm_ymmm256_imm8);
        self.out.op(form, &[a, Value::Int(rounding)])
    }

    pub fn lanewise_imm(&mut self, op: Binary, ty: Type, a: Value, b: i64) -> Value {
        let b = if is_shift(op) { Value::Int(b) } else { self.filled(ty, b as u64) };
        self.lanewise(op, ty, a, b)
    }

    pub fn lanewise(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Value {
        use Binary::*;
        if let (Type::I8 | Type::I16, false) = (ty, matches!(op, And | Or | Xor | UMin | UMax)) {
            let signed = matches!(op, SMulHigh | SDiv | SRem | SMin | SMax | SShr);
            let (a, b) = (self.extend(a, ty, signed), self.extend(b, ty, signed && op != SShr));
            let result = if let UMulHigh | SMulHigh = op {
                let product = self.lanewise(Mul, Type::I32, a, b);
                self.lanewise_imm(UShr, Type::I32, product, ty.bits().into())
            } else {
                self.lanewise(op, Type::I32, a, b)
            };
            return self.trim(result, ty);
        }
        let (long, by_constant) = (is_long(ty), matches!(b, Value::Int(_)));
        let form = match op {
            Add => form!(long => VEX_Vpaddq_ymm_ymm_ymmm256, VEX_Vpaddd_ymm_ymm_ymmm256),
            Sub => form!(long => VEX_Vpsubq_ymm_ymm_ymmm256, VEX_Vpsubd_ymm_ymm_ymmm256),
            Mul if long => return self.multiply_longs(a, b),
            Mul => form!(VEX_Vpmulld_ymm_ymm_ymmm256),
            UMulHigh => return self.high_words_of_products(form!(VEX_Vpmuludq_ymm_ymm_ymmm256), a, b),
            SMulHigh => return self.high_words_of_products(form!(VEX_Vpmuldq_ymm_ymm_ymmm256), a, b),
            UDiv | SDiv => return self.quotient(a, b, op == SDiv),
            URem | SRem => {
                let quotient = self.quotient(a, b, op == SRem);
                let multiple = self.lanewise(Mul, ty, quotient, b);
                return self.lanewise(Sub, ty, a, multiple);
            }
            And => form!(VEX_Vpand_ymm_ymm_ymmm256),
            Or => form!(VEX_Vpor_ymm_ymm_ymmm256),
            Xor => form!(VEX_Vpxor_ymm_ymm_ymmm256),
            Shl if by_constant => form!(long => VEX_Vpsllq_ymm_ymm_imm8, VEX_Vpslld_ymm_ymm_imm8),
            Shl => form!(long => VEX_Vpsllvq_ymm_ymm_ymmm256, VEX_Vpsllvd_ymm_ymm_ymmm256),
            UShr if by_constant => form!(long => VEX_Vpsrlq_ymm_ymm_imm8, VEX_Vpsrld_ymm_ymm_imm8),
            UShr => form!(long => VEX_Vpsrlvq_ymm_ymm_ymmm256, VEX_Vpsrlvd_ymm_ymm_ymmm256),
            SShr if long => {
                let zero = self.filled(ty, 0);
                let sign = self.lanewise_compare(Compare::SLt, ty, a, zero);
                let positive = self.lanewise(Xor, ty, a, sign);
                let shifted = self.lanewise(UShr, ty, positive, b);
                return self.lanewise(Xor, ty, shifted, sign);
            }
            SShr => form!(by_constant => VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256),
            UMin | UMax | SMin | SMax if long => {
                let is_less = self.lanewise_compare(
                    if matches!(op, SMin | SMax) { Compare::SLt } else { Compare::ULt },
                    ty,
                    a,
                    b,
                );
                return if matches!(op, UMin | SMin) { self.blend(is_less, a, b) } else { self.blend(is_less, b, a) };
            }
            UMin => form!(VEX_Vpminud_ymm_ymm_ymmm256),
            UMax => form!(VEX_Vpmaxud_ymm_ymm_ymmm256),
            SMin => form!(VEX_Vpminsd_ymm_ymm_ymmm256),
            SMax => form!(VEX_Vpmaxsd_ymm_ymm_ymmm256),
            FAdd => form!(long => VEX_Vaddpd_ymm_ymm_ymmm256, VEX_Vaddps_ymm_ymm_ymmm256),
            FSub => form!(long => VEX_Vsubpd_ymm_ymm_ymmm256, VEX_Vsubps_ymm_ymm_ymmm256),
            FMul => form!(long => VEX_Vmulpd_ymm_ymm_ymmm256, VEX_Vmulps_ymm_ymm_ymmm256),
            FDiv => form!(long => VEX_Vdivpd_ymm_ymm_ymmm256, VEX_Vdivps_ymm_ymm_ymmm256),
            FMin => {
                return self.extreme(form!(long => VEX_Vminpd_ymm_ymm_ymmm256, VEX_Vminps_ymm_ymm_ymmm256), ty, a, b);
            }
            FMax => {
                return self.extreme(form!(long => VEX_Vmaxpd_ymm_ymm_ymmm256, VEX_Vmaxps_ymm_ymm_ymmm256), ty, a, b);
            }
        };
        self.out.op(form, &[a, b])
    }

    fn multiply_longs(&mut self, a: Value, b: Value) -> Value {
        let [a_high, b_high] = [a, b].map(|value| self.lanewise_imm(Binary::UShr, Type::I64, value, 32));
        let [low, one, other] =
            [[a, b], [a_high, b], [b_high, a]].map(|pair| self.out.op(form!(VEX_Vpmuludq_ymm_ymm_ymmm256), &pair));
        let middle = self.lanewise(Binary::Add, Type::I64, one, other);
        let high = self.lanewise_imm(Binary::Shl, Type::I64, middle, 32);
        self.lanewise(Binary::Add, Type::I64, low, high)
    }

    /// The instruction multiplies the even lanes into 64 bits.
    fn high_words_of_products(&mut self, form: &'static Form, a: Value, b: Value) -> Value {
        let odd = [a, b].map(|value| self.lanewise_imm(Binary::UShr, Type::I64, value, 32));
        let [even, odd] = [[a, b], odd].map(|pair| self.out.op(form, &pair));
        let even = self.lanewise_imm(Binary::UShr, Type::I64, even, 32);
        self.out.op(form!(VEX_Vpblendd_ymm_ymm_ymmm256_imm8), &[even, odd, Value::Int(0b1010_1010)])
    }

    /// A quotient of 32-bit integers is never so near an integer that an f64 would round to it. The lowest value divided
    /// by -1 is out of range, and so becomes the lowest value, as it must.
    fn quotient(&mut self, a: Value, b: Value, signed: bool) -> Value {
        let [dividend, divisor] = [a, b].map(|value| self.words_to_doubles(value, signed));
        let exact = [0, 1].map(|half| self.lanewise(Binary::FDiv, Type::F64, dividend[half], divisor[half]));
        self.doubles_to_words(&exact, signed)
    }

    /// The instruction gives its second operand if either is NaN, which is enough if that one is known to be none.
    fn extreme(&mut self, form: &'static Form, ty: Type, a: Value, b: Value) -> Value {
        let is_number = |value| self.out.constant_bits(value).is_some_and(|bits| !eval::float(ty, bits).is_nan());
        if let Some(args) = [[b, a], [a, b]].into_iter().find(|args| is_number(args[1])) {
            return self.out.op(form, &args);
        }
        let (chosen, is_nan) = (self.out.op(form, &[b, a]), self.compare_floats(predicate::UNORDERED, ty, a, a));
        self.blend(is_nan, b, chosen)
    }

    /// The result takes the place of the addend, as suits a running sum.
    pub fn multiply_add(&mut self, ty: Type, a: Value, b: Value, c: Value) -> Value {
        let form = form!(is_long(ty) => VEX_Vfmadd231pd_ymm_ymm_ymmm256, VEX_Vfmadd231ps_ymm_ymm_ymmm256);
        self.out.update(form, c, &constant_last(a, b))
    }

    /// The result takes the place of a factor.
    fn multiply_add_keeping_addend(&mut self, ty: Type, a: Value, b: Value, c: Value) -> Value {
        match constant_last(a, b) {
            [a, b @ Value::At(_)] => {
                let form = form!(is_long(ty) => VEX_Vfmadd132pd_ymm_ymm_ymmm256, VEX_Vfmadd132ps_ymm_ymm_ymmm256);
                self.out.update(form, a, &[c, b])
            }
            [a, b] => {
                let form = form!(is_long(ty) => VEX_Vfmadd213pd_ymm_ymm_ymmm256, VEX_Vfmadd213ps_ymm_ymm_ymmm256);
                self.out.update(form, a, &[b, c])
            }
        }
    }

    pub fn compare_floats(&mut self, predicate: i64, ty: Type, a: Value, b: Value) -> Value {
        let form = form!(is_long(ty) => VEX_Vcmppd_ymm_ymm_ymmm256_imm8, VEX_Vcmpps_ymm_ymm_ymmm256_imm8);
        self.out.op(form, &[a, b, Value::Int(predicate)])
    }

    /// The mask's lanes are as large as the operands'.
    fn lanewise_compare(&mut self, op: Compare, ty: Type, a: Value, b: Value) -> Value {
        let (long, sign) = (is_long(ty), if is_long(ty) { i64::MIN } else { i32::MIN.into() });
        let opposite = match op {
            Compare::FEq => return self.compare_floats(predicate::EQUAL, ty, a, b),
            Compare::FNe => return self.compare_floats(predicate::NOT_EQUAL, ty, a, b),
            Compare::FLt => return self.compare_floats(predicate::LESS, ty, a, b),
            Compare::FLe => return self.compare_floats(predicate::LESS_OR_EQUAL, ty, a, b),
            Compare::Eq => {
                return self.out.op(form!(long => VEX_Vpcmpeqq_ymm_ymm_ymmm256, VEX_Vpcmpeqd_ymm_ymm_ymmm256), &[a, b]);
            }
            Compare::SLt | Compare::ULt => {
                let ordered = [b, a].map(|value| match op {
                    Compare::SLt => self.extend(value, ty, true),
                    _ => self.lanewise_imm(Binary::Xor, ty, value, sign),
                });
                return self
                    .out
                    .op(form!(long => VEX_Vpcmpgtq_ymm_ymm_ymmm256, VEX_Vpcmpgtd_ymm_ymm_ymmm256), &ordered);
            }
            Compare::Ne => Compare::Eq,
            Compare::SLe => Compare::SLt,
            Compare::ULe => Compare::ULt,
        };
        let fails = self.lanewise_compare(opposite, ty, b, a);
        self.lanewise_unary(Unary::Not, Type::Bool, fails)
    }
}
