//! Selects instructions for arithmetic on vectors.

use super::code::X86Operand;
use super::form::{InstructionForm, form};
use super::function::{X86Emitter, X86Parts, is_double, is_long};
use super::mask::predicate;
use crate::back::cpu::lane::{LaneReg, LaneType, is_shift};
use crate::ir::{Binary, Conversion, Op, Quick, Type, Unary, eval};

/// Orders the operands of a commutative instruction, of which only the last may lie in memory.
fn constant_last(a: X86Operand, b: X86Operand) -> [X86Operand; 2] {
    if let X86Operand::At(_) = a { [b, a] } else { [a, b] }
}

impl X86Emitter<'_> {
    pub fn wide_arithmetic(&mut self, op: &Op, args: &[LaneReg], to: Type) -> X86Parts {
        let from = self.function.kind(args[0]).ty;
        if to == Type::I64
            && let Op::Binary { op, .. } = *op
            && matches!(op, Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem)
        {
            return self.divide_longs(op, args);
        }
        let mut operands: Vec<X86Parts> = args.iter().map(|&arg| self.parts(arg)).collect();
        if matches!(*op, Op::Binary { op, .. } if is_shift(op)) {
            operands[1] = self.shift_counts(&operands[1], self.function.kind(args[1]), to);
        }
        if let Op::Fma | Op::MulAdd = op {
            for (&factor, parts) in args.iter().zip(&mut operands).take(2) {
                self.load_if_much_used(factor, parts);
            }
        }
        if let (Op::Fma | Op::MulAdd, [a, b, c]) = (op, &operands[..])
            && (self.use_counts[args[2].0] > 1 || matches!(c[0], X86Operand::At(_)))
        {
            return (0..a.len())
                .map(|part| self.multiply_add_keeping_addend(to, a[part], b[part], c[part]))
                .collect();
        }
        self.in_vectors(op, &operands, from, to)
    }

    /// Keeps a much used constant in a register, of which AVX-512 has enough. Reading it from
    /// memory each time would hold back a run of products.
    fn load_if_much_used(&mut self, reg: LaneReg, parts: &mut [X86Operand]) {
        if self.is_avx512()
            && self.function.as_constant(reg).is_some()
            && self.use_counts[reg.0] >= 4
        {
            let loaded = *self
                .loaded
                .entry(reg)
                .or_insert_with(|| X86Operand::Reg(self.out.in_register(parts[0])));
            parts.fill(loaded);
        }
    }

    /// Returns the shift count for each part of a wide value: a constant or a vector, less than the
    /// type's bits.
    fn shift_counts(&mut self, count: &[X86Operand], kind: LaneType, ty: Type) -> X86Parts {
        let last_bit = i64::from(ty.bits() - 1);
        let count = match count[0] {
            X86Operand::Int(count) => X86Operand::Int(count & last_bit),
            _ if kind.wide => {
                let counts = self.convert(Conversion::ZeroExtend, count, kind.ty, ty);
                return counts
                    .into_iter()
                    .map(|count| self.lanewise_imm(Binary::And, ty, count, last_bit))
                    .collect();
            }
            count => {
                let count = self.binary_imm(Binary::And, Type::I32, count, last_bit);
                self.splat(count, ty)
            }
        };
        X86Parts::from_elem(count, self.part_count(LaneType::wide(ty)))
    }

    /// Applies an operation to operands that are in vectors.
    pub fn in_vectors(&mut self, op: &Op, operands: &[X86Parts], from: Type, to: Type) -> X86Parts {
        let parts = 0..operands[operands.len() - 1].len();
        match (op, operands) {
            (&Op::Unary(op), [a]) => a.iter().map(|&a| self.lanewise_unary(op, to, a)).collect(),
            (&Op::Binary { op, .. }, [a, b]) => {
                parts.map(|part| self.lanewise(op, to, a[part], b[part])).collect()
            }
            (Op::Quick(Quick::InverseSqrt | Quick::FullInverseSqrt), [a]) => {
                a.iter().map(|&a| self.inverse_sqrt(a)).collect()
            }
            (&Op::Compare(op), [a, b]) => {
                let masks: X86Parts =
                    parts.map(|part| self.lanewise_compare(op, from, a[part], b[part])).collect();
                self.masks_from(from, &masks)
            }
            (&Op::Convert(conversion), [a]) => self.convert(conversion, a, from, to),
            (Op::Select, [condition, a, b]) => {
                let masks = self.masks_for(to, condition);
                parts.map(|part| self.blend(to, masks[part], a[part], b[part])).collect()
            }
            (Op::Fma | Op::MulAdd, [a, b, c]) => {
                parts.map(|part| self.multiply_add(to, a[part], b[part], c[part])).collect()
            }
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    /// Returns one vector with the scalar in every lane.
    pub fn splat(&mut self, value: X86Operand, ty: Type) -> X86Operand {
        let value = if ty == Type::Bool { self.resize(value, ty, Type::I32, true) } else { value };
        match value {
            _ if ty.is_float() => value,
            X86Operand::Int(bits) if self.is_in_mask_registers(ty) => X86Operand::Mask(bits as u16),
            X86Operand::Int(bits) => self.filled(ty, bits as u64),
            _ if self.is_in_mask_registers(ty) => self.out.op(form!(VEX_Kmovw_kr_r32), &[value]),
            _ if self.is_avx512() => self.out.op(
                form!(is_long(ty) => EVEX_Vpbroadcastq_zmm_k1z_r64, EVEX_Vpbroadcastd_zmm_k1z_r32),
                &[value],
            ),
            _ => {
                let low = self.out.op(form!(VEX_Vmovq_xmm_rm64), &[value]);
                if self.lanes == 1 { low } else { self.broadcast(low, ty) }
            }
        }
    }

    /// Fills a vector with a value from memory, or from the first lane of a vector.
    pub fn broadcast(&mut self, source: X86Operand, ty: Type) -> X86Operand {
        self.out.op(
            form!(is_long(ty) => VEX_Vpbroadcastq_ymm_xmmm64, VEX_Vpbroadcastd_ymm_xmmm32),
            &[source],
        )
    }

    /// Returns a vector's first lane as a scalar. A float must fill the vector already.
    pub fn first_lane(&mut self, vector: X86Operand, ty: Type) -> X86Operand {
        match ty {
            _ if ty.is_float() => vector,
            Type::Bool => {
                let bits = self.mask_bits(vector);
                self.binary_imm(Binary::And, Type::I32, bits, 1)
            }
            _ => {
                self.out.op(form!(is_long(ty) => VEX_Vmovq_rm64_xmm, VEX_Vmovd_rm32_xmm), &[vector])
            }
        }
    }

    /// Clears the bits above a narrow integer.
    pub fn trim(&mut self, a: X86Operand, ty: Type) -> X86Operand {
        if let Type::I8 | Type::I16 = ty {
            self.lanewise_imm(Binary::And, Type::I32, a, ty.mask() as i64)
        } else {
            a
        }
    }

    /// Extends a narrow integer to 32 bits.
    pub fn extend(&mut self, a: X86Operand, ty: Type, signed: bool) -> X86Operand {
        if !signed || !matches!(ty, Type::I8 | Type::I16) {
            return a;
        }
        let at_top = self.lanewise_imm(Binary::Shl, Type::I32, a, (32 - ty.bits()).into());
        self.lanewise_imm(Binary::SShr, Type::I32, at_top, (32 - ty.bits()).into())
    }

    pub fn lanewise_unary(&mut self, op: Unary, ty: Type, a: X86Operand) -> X86Operand {
        let sign = 1 << (ty.bits() - 1);
        let rounding = match op {
            Unary::Not if ty == Type::Bool => return self.negate(a),
            Unary::Not => return self.lanewise_imm(Binary::Xor, ty, a, ty.mask() as i64),
            Unary::CountOnes => return self.count_ones(ty, a),
            Unary::LeadingZeros => return self.leading_zeros(ty, a),
            Unary::TrailingZeros => return self.trailing_zeros(ty, a),
            Unary::ReverseBits => unreachable!("`{op}` has been expanded"),
            Unary::FNeg => return self.lanewise_imm(Binary::Xor, ty, a, sign),
            Unary::FAbs => return self.lanewise_imm(Binary::And, ty, a, !sign),
            Unary::Sqrt => {
                return self.out.op(
                    form!(is_double(ty) => VEX_Vsqrtpd_ymm_ymmm256, VEX_Vsqrtps_ymm_ymmm256),
                    &[a],
                );
            }
            Unary::RoundToEven => 0,
            Unary::Floor => 1,
            Unary::Ceil => 2,
            Unary::RoundToZero => 3,
        };
        let form =
            form!(is_double(ty) => VEX_Vroundpd_ymm_ymmm256_imm8, VEX_Vroundps_ymm_ymmm256_imm8);
        self.out.op(form, &[a, X86Operand::Int(rounding)])
    }

    /// Computes `1 / sqrt(a)` with AVX-512, from an estimate of 14 bits and one step of Newton's
    /// method.
    fn inverse_sqrt(&mut self, a: X86Operand) -> X86Operand {
        let ty = Type::F32;
        let estimate = self.out.op(form!(EVEX_Vrsqrt14ps_zmm_k1z_zmmm512b32), &[a]);
        let root = self.lanewise(Binary::FMul, ty, estimate, a);
        let half = self.number(ty, 0.5);
        let slope = self.with_number(Binary::FMul, ty, estimate, -0.5);
        let error = self.multiply_add_keeping_addend(ty, root, slope, half);
        // For zero and infinity the error is NaN. Any positive number in its place keeps the
        // estimate.
        let error = self.with_number(Binary::FMin, ty, error, 0.5);
        self.multiply_add_keeping_addend(ty, error, estimate, estimate)
    }

    pub fn lanewise_imm(&mut self, op: Binary, ty: Type, a: X86Operand, b: i64) -> X86Operand {
        let b = if is_shift(op) { X86Operand::Int(b) } else { self.filled(ty, b as u64) };
        self.lanewise(op, ty, a, b)
    }

    /// Applies a binary operation to two vectors.
    pub fn lanewise(&mut self, op: Binary, ty: Type, a: X86Operand, b: X86Operand) -> X86Operand {
        use Binary::*;
        if let (Type::I8 | Type::I16, false) = (ty, matches!(op, And | Or | Xor | UMin | UMax)) {
            let signed = matches!(op, SMulHigh | SDiv | SRem | SMin | SMax | SShr);
            let a = self.extend(a, ty, signed);
            let b = self.extend(b, ty, signed && op != SShr);
            let result = if let UMulHigh | SMulHigh = op {
                let product = self.lanewise(Mul, Type::I32, a, b);
                self.lanewise_imm(UShr, Type::I32, product, ty.bits().into())
            } else {
                self.lanewise(op, Type::I32, a, b)
            };
            return self.trim(result, ty);
        }
        if ty == Type::Bool {
            return self.logic(op, a, b);
        }
        if ty == Type::I64
            && let Some(result) = self.on_longs(op, a, b)
        {
            return result;
        }
        let long = if op.is_float() { is_double(ty) } else { is_long(ty) };
        let by_constant = matches!(b, X86Operand::Int(_));
        let form = match op {
            Add => form!(long => VEX_Vpaddq_ymm_ymm_ymmm256, VEX_Vpaddd_ymm_ymm_ymmm256),
            Sub => form!(long => VEX_Vpsubq_ymm_ymm_ymmm256, VEX_Vpsubd_ymm_ymm_ymmm256),
            Mul => form!(VEX_Vpmulld_ymm_ymm_ymmm256),
            UMulHigh => {
                return self.high_words_of_products(form!(VEX_Vpmuludq_ymm_ymm_ymmm256), a, b);
            }
            SMulHigh => {
                return self.high_words_of_products(form!(VEX_Vpmuldq_ymm_ymm_ymmm256), a, b);
            }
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
            SShr => form!(by_constant => VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256),
            UMin => form!(VEX_Vpminud_ymm_ymm_ymmm256),
            UMax => form!(VEX_Vpmaxud_ymm_ymm_ymmm256),
            SMin => form!(VEX_Vpminsd_ymm_ymm_ymmm256),
            SMax => form!(VEX_Vpmaxsd_ymm_ymm_ymmm256),
            UDot | SDot | USDot => unreachable!("`{op}` has been expanded"),
            FAdd => form!(long => VEX_Vaddpd_ymm_ymm_ymmm256, VEX_Vaddps_ymm_ymm_ymmm256),
            FSub => form!(long => VEX_Vsubpd_ymm_ymm_ymmm256, VEX_Vsubps_ymm_ymm_ymmm256),
            FMul => form!(long => VEX_Vmulpd_ymm_ymm_ymmm256, VEX_Vmulps_ymm_ymm_ymmm256),
            FDiv => form!(long => VEX_Vdivpd_ymm_ymm_ymmm256, VEX_Vdivps_ymm_ymm_ymmm256),
            FMin => {
                return self.float_min_max(
                    form!(long => VEX_Vminpd_ymm_ymm_ymmm256, VEX_Vminps_ymm_ymm_ymmm256),
                    ty,
                    a,
                    b,
                );
            }
            FMax => {
                return self.float_min_max(
                    form!(long => VEX_Vmaxpd_ymm_ymm_ymmm256, VEX_Vmaxps_ymm_ymm_ymmm256),
                    ty,
                    a,
                    b,
                );
            }
        };
        self.out.op(form, &[a, b])
    }

    /// Returns the high words of the lanes' products. `form` multiplies the even lanes into 64
    /// bits.
    fn high_words_of_products(
        &mut self,
        form: &'static InstructionForm,
        a: X86Operand,
        b: X86Operand,
    ) -> X86Operand {
        let odd = [a, b].map(|value| self.lanewise_imm(Binary::UShr, Type::I64, value, 32));
        let [even, odd] = [[a, b], odd].map(|pair| self.out.op(form, &pair));
        let even = self.lanewise_imm(Binary::UShr, Type::I64, even, 32);
        self.alternate(even, odd)
    }

    /// Divides 32-bit integers as f64. Their quotient is never so near an integer that it would
    /// round to that. The lowest value divided by -1 is out of range, and so becomes the lowest
    /// value, as it must.
    fn quotient(&mut self, a: X86Operand, b: X86Operand, signed: bool) -> X86Operand {
        let [dividend, divisor] = [a, b].map(|value| self.words_to_doubles(value, signed));
        let exact = [0, 1]
            .map(|half| self.lanewise(Binary::FDiv, Type::F64, dividend[half], divisor[half]));
        self.doubles_to_words(&exact, signed)
    }

    /// Computes `fmin` or `fmax`. The instruction gives its second operand if either is NaN, which
    /// is right if that operand is known not to be NaN.
    fn float_min_max(
        &mut self,
        form: &'static InstructionForm,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
    ) -> X86Operand {
        let is_number = |value| {
            self.out.constant_bits(value).is_some_and(|bits| !eval::float(ty, bits).is_nan())
        };
        if let Some(args) = [[b, a], [a, b]].into_iter().find(|args| is_number(args[1])) {
            return self.out.op(form, &args);
        }
        let chosen = self.out.op(form, &[b, a]);
        let is_nan = self.compare_floats(predicate::UNORDERED, ty, a, a);
        self.blend(ty, is_nan, b, chosen)
    }

    /// Computes `a * b + c` in the addend's register, as suits a running sum.
    pub fn multiply_add(
        &mut self,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
        c: X86Operand,
    ) -> X86Operand {
        let form = form!(is_double(ty) =>
            VEX_Vfmadd231pd_ymm_ymm_ymmm256, VEX_Vfmadd231ps_ymm_ymm_ymmm256);
        self.out.update(form, c, &constant_last(a, b))
    }

    /// Computes `a * b + c` in a factor's register, so that the addend survives.
    fn multiply_add_keeping_addend(
        &mut self,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
        c: X86Operand,
    ) -> X86Operand {
        match constant_last(a, b) {
            [a, b @ X86Operand::At(_)] => {
                let form = form!(is_double(ty) =>
                    VEX_Vfmadd132pd_ymm_ymm_ymmm256, VEX_Vfmadd132ps_ymm_ymm_ymmm256);
                self.out.update(form, a, &[c, b])
            }
            [a, b] => {
                let form = form!(is_double(ty) =>
                    VEX_Vfmadd213pd_ymm_ymm_ymmm256, VEX_Vfmadd213ps_ymm_ymm_ymmm256);
                self.out.update(form, a, &[b, c])
            }
        }
    }
}
