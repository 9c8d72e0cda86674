//! Selects instructions for arithmetic on scalars.

use regalloc2::{Operand, RegClass};
use smallvec::smallvec;

use super::allocate::{RAX, RDX};
use super::code::{AddressBase, FlagCondition, Prefix, X86Address, X86Operand};
use super::form::{InstructionForm, form};
use super::function::{X86Emitter, X86Parts, is_double, is_long};
use crate::back::cpu::lane::LaneType;
use crate::ir::{Binary, Compare, Conversion, Op, Type, Unary};

/// Whether an instruction on this type can hold the value as an immediate.
fn is_immediate(value: X86Operand, ty: Type) -> bool {
    matches!(value, X86Operand::Int(int) if !is_long(ty) || i32::try_from(int).is_ok())
}

impl X86Emitter<'_> {
    pub fn scalar_arithmetic(
        &mut self,
        op: &Op,
        values: &[X86Operand],
        from: Type,
        to: Type,
    ) -> X86Operand {
        match (op, values) {
            (Op::Convert(Conversion::Bits), &[a]) if from.is_float() => self.first_lane(a, to),
            (Op::Convert(Conversion::Bits), &[a]) if to.is_float() => self.splat(a, from),
            (Op::Convert(Conversion::FloatToSigned), &[a]) if is_long(to) && !self.is_avx512() => {
                self.float_to_long(a, from)
            }
            (Op::Convert(Conversion::SignedToFloat), &[a])
                if is_long(from) && !self.is_avx512() =>
            {
                let form =
                    form!(is_double(to) => VEX_Vcvtsi2sd_xmm_xmm_rm64, VEX_Vcvtsi2ss_xmm_xmm_rm64);
                let zero = self.filled(to, 0);
                let low = self.out.op(form, &[zero, a]);
                self.broadcast(low, to)
            }
            _ if from.is_float() || to.is_float() => self.in_first_lane(op, values, from, to),
            (&Op::Convert(conversion), &[a]) => {
                self.resize(a, from, to, conversion == Conversion::SignExtend)
            }
            (&Op::Unary(op), &[a]) => self.unary(op, to, a),
            (&Op::Binary { op, .. }, &[a, b]) => self.binary(op, to, a, b),
            _ => unreachable!("{op:?} is no arithmetic on integers"),
        }
    }

    /// Applies an operation to scalars with the instructions for vectors.
    fn in_first_lane(
        &mut self,
        op: &Op,
        values: &[X86Operand],
        from: Type,
        to: Type,
    ) -> X86Operand {
        let first = self.splat(values[0], from);
        let operands: Vec<_> = [&first]
            .into_iter()
            .chain(&values[1..])
            .map(|&value| X86Parts::from_elem(value, 1))
            .collect();
        let result = self.in_vectors(op, &operands, from, to)[0];
        self.first_lane(result, to)
    }

    /// Converts a float to a signed long. The instruction gives the lowest value for NaN and for
    /// all that is out of range, and only those take the long way.
    fn float_to_long(&mut self, a: X86Operand, from: Type) -> X86Operand {
        let form = form!(is_double(from) => VEX_Vcvttsd2si_r64_xmmm64, VEX_Vcvttss2si_r64_xmmm32);
        let quick = self.out.op(form, &[a]);
        let is_in_range = self.compare(Compare::Ne, Type::I64, quick, X86Operand::Int(i64::MIN));
        let saturating = |this: &mut Self| {
            let op = Op::Convert(Conversion::FloatToSigned);
            smallvec![this.in_first_lane(&op, &[a], from, Type::I64)]
        };
        let kind = Some(LaneType::scalar(Type::I64));
        self.branch_likely(is_in_range, kind, |_| smallvec![quick], saturating)[0]
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, a: X86Operand, from: Type, to: Type, signed: bool) -> X86Operand {
        if let X86Operand::Int(int) = a {
            return X86Operand::Int(
                if signed { from.signed(int as u64) } else { int } & to.mask() as i64,
            );
        }
        if to.bits() < from.bits() {
            return self.load_integer(a, to);
        }
        if !signed || from == to {
            return a;
        }
        let extended = match from {
            Type::Bool => self.binary(
                Binary::Sub,
                if is_long(to) { to } else { Type::I32 },
                X86Operand::Int(0),
                a,
            ),
            Type::I8 => self.out.op(form!(is_long(to) => Movsx_r64_rm8, Movsx_r32_rm8), &[a]),
            Type::I16 => self.out.op(form!(is_long(to) => Movsx_r64_rm16, Movsx_r32_rm16), &[a]),
            _ => self.out.op(form!(Movsxd_r64_rm32), &[a]),
        };
        self.cut(extended, to)
    }

    /// Loads an integer from memory, or from the low bits of a register, and extends it with zeros.
    pub fn load_integer(&mut self, source: X86Operand, ty: Type) -> X86Operand {
        let form = match ty.bytes() {
            1 => form!(Movzx_r32_rm8),
            2 => form!(Movzx_r32_rm16),
            _ => form!(is_long(ty) => Mov_r64_rm64, Mov_r32_rm32),
        };
        let loaded = self.out.op(form, &[source]);
        if ty == Type::Bool { self.binary_imm(Binary::And, Type::I32, loaded, 1) } else { loaded }
    }

    /// Clears the bits that a 32-bit instruction has left above a narrow integer.
    fn cut(&mut self, a: X86Operand, ty: Type) -> X86Operand {
        if ty.bytes() < 4 { self.load_integer(a, ty) } else { a }
    }

    /// Extends a narrow integer to 32 bits.
    fn widened(&mut self, a: X86Operand, ty: Type, signed: bool) -> X86Operand {
        if ty.bytes() < 4 { self.resize(a, ty, Type::I32, signed) } else { a }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, a: X86Operand) -> X86Operand {
        let long = is_long(ty);
        let spare_bits = 32_i64.saturating_sub(ty.bits().into()).max(0);
        match op {
            Unary::Not => self.binary_imm(Binary::Xor, ty, a, ty.mask() as i64),
            Unary::CountOnes => self.out.op(form!(long => Popcnt_r64_rm64, Popcnt_r32_rm32), &[a]),
            Unary::LeadingZeros => {
                let count = self.out.op(form!(long => Lzcnt_r64_rm64, Lzcnt_r32_rm32), &[a]);
                if spare_bits == 0 {
                    count
                } else {
                    self.binary_imm(Binary::Sub, Type::I32, count, spare_bits)
                }
            }
            Unary::TrailingZeros => {
                let a = if spare_bits == 0 {
                    a
                } else {
                    self.binary_imm(Binary::Or, Type::I32, a, 1 << ty.bits())
                };
                self.out.op(form!(long => Tzcnt_r64_rm64, Tzcnt_r32_rm32), &[a])
            }
            _ => unreachable!("{op:?} takes no integer"),
        }
    }

    pub fn binary_imm(&mut self, op: Binary, ty: Type, a: X86Operand, b: i64) -> X86Operand {
        self.binary(op, ty, a, X86Operand::Int(b & ty.mask() as i64))
    }

    pub fn binary(&mut self, op: Binary, ty: Type, a: X86Operand, b: X86Operand) -> X86Operand {
        use Binary::*;
        let long = is_long(ty);
        let is_immediate = is_immediate(b, ty);
        let form = match (op, is_immediate) {
            (Add, _) => return self.add(ty, a, b),
            (Sub, true) => form!(long => Sub_rm64_imm32, Sub_rm32_imm32),
            (Sub, false) => form!(long => Sub_r64_rm64, Sub_r32_rm32),
            (And, true) => form!(long => And_rm64_imm32, And_rm32_imm32),
            (And, false) => form!(long => And_r64_rm64, And_r32_rm32),
            (Or, true) => form!(long => Or_rm64_imm32, Or_rm32_imm32),
            (Or, false) => form!(long => Or_r64_rm64, Or_r32_rm32),
            (Xor, true) => form!(long => Xor_rm64_imm32, Xor_rm32_imm32),
            (Xor, false) => form!(long => Xor_r64_rm64, Xor_r32_rm32),
            (Mul, true) => {
                let product =
                    self.out.op(form!(long => Imul_r64_rm64_imm32, Imul_r32_rm32_imm32), &[a, b]);
                return self.cut(product, ty);
            }
            (Mul, false) => form!(long => Imul_r64_rm64, Imul_r32_rm32),
            (Shl | UShr | SShr, _) => return self.shift(op, ty, a, b),
            (UMulHigh | SMulHigh, _) => return self.multiply_high(ty, a, b, op == SMulHigh),
            (UDiv | SDiv | URem | SRem, _) => return self.divide(op, ty, a, b),
            (UMin | UMax | SMin | SMax, _) => {
                let is_less = self.compare(
                    if matches!(op, SMin | SMax) { Compare::SLt } else { Compare::ULt },
                    ty,
                    a,
                    b,
                );
                return if matches!(op, UMin | SMin) {
                    self.select(is_less, a, b)
                } else {
                    self.select(is_less, b, a)
                };
            }
            _ => unreachable!("{op:?} takes no integers"),
        };
        let result = self.out.update(form, a, &[b]);
        if matches!(op, And | Or | Xor) { result } else { self.cut(result, ty) }
    }

    /// Adds with `lea`, which overwrites neither operand.
    fn add(&mut self, ty: Type, a: X86Operand, b: X86Operand) -> X86Operand {
        let mut sum = X86Address::of(AddressBase::Reg(self.out.in_register(a)), 0);
        match b {
            X86Operand::Int(int) if is_immediate(b, ty) => sum.offset = int as i32,
            _ => sum.index = Some((self.out.in_register(b), 1)),
        }
        let sum = self.out.op(form!(is_long(ty) => Lea_r64_m, Lea_r32_m), &[X86Operand::At(sum)]);
        self.cut(sum, ty)
    }

    fn shift(&mut self, op: Binary, ty: Type, a: X86Operand, count: X86Operand) -> X86Operand {
        let long = is_long(ty);
        let last_bit = i64::from(ty.bits() - 1);
        let a = self.widened(a, ty, op == Binary::SShr);
        let (by_constant, by_register) = match op {
            Binary::Shl => (
                form!(long => Shl_rm64_imm8, Shl_rm32_imm8),
                form!(long => VEX_Shlx_r64_rm64_r64, VEX_Shlx_r32_rm32_r32),
            ),
            Binary::UShr => (
                form!(long => Shr_rm64_imm8, Shr_rm32_imm8),
                form!(long => VEX_Shrx_r64_rm64_r64, VEX_Shrx_r32_rm32_r32),
            ),
            _ => (
                form!(long => Sar_rm64_imm8, Sar_rm32_imm8),
                form!(long => VEX_Sarx_r64_rm64_r64, VEX_Sarx_r32_rm32_r32),
            ),
        };
        let shifted = if let X86Operand::Int(count) = count {
            self.out.update(by_constant, a, &[X86Operand::Int(count & last_bit)])
        } else {
            let count = if ty.bytes() < 4 {
                self.binary_imm(Binary::And, Type::I32, count, last_bit)
            } else {
                count
            };
            self.out.op(by_register, &[a, count])
        };
        self.cut(shifted, ty)
    }

    /// Writes an instruction that reads `rax` and perhaps `rdx`, and writes both. Returns them in
    /// that order.
    fn on_pair(
        &mut self,
        form: &'static InstructionForm,
        low: X86Operand,
        high: Option<X86Operand>,
        operand: X86Operand,
    ) -> [X86Operand; 2] {
        let results = [(); 2].map(|()| self.out.fresh(RegClass::Int));
        let mut unnamed =
            vec![Operand::reg_fixed_def(results[0], RAX), Operand::reg_fixed_def(results[1], RDX)];
        unnamed.push(Operand::reg_fixed_use(self.out.in_register(low), RAX));
        unnamed.extend(high.map(|high| Operand::reg_fixed_use(self.out.in_register(high), RDX)));
        self.out.push(form, None, &[operand], &unnamed, Prefix::None);
        results.map(X86Operand::Reg)
    }

    fn multiply_high(
        &mut self,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
        signed: bool,
    ) -> X86Operand {
        if is_long(ty) {
            return self.on_pair(form!(signed => Imul_rm64, Mul_rm64), a, None, b)[1];
        }
        let [a, b] = [a, b].map(|value| self.resize(value, ty, Type::I64, signed));
        let product = self.binary(Binary::Mul, Type::I64, a, b);
        let high = self.binary_imm(Binary::UShr, Type::I64, product, ty.bits().into());
        self.cut(high, ty)
    }

    /// Divides without trapping. The processor would trap on a divisor of zero, and on the lowest
    /// value divided by -1.
    fn divide(&mut self, op: Binary, ty: Type, a: X86Operand, b: X86Operand) -> X86Operand {
        let long = is_long(ty);
        let wanted = usize::from(matches!(op, Binary::URem | Binary::SRem));
        if let Binary::UDiv | Binary::URem = op {
            let divisor = self.binary_imm(Binary::UMax, ty, b, 1);
            return self.on_pair(
                form!(long => Div_rm64, Div_rm32),
                a,
                Some(X86Operand::Int(0)),
                divisor,
            )[wanted];
        }
        let held = if long { ty } else { Type::I32 };
        let [a, b] = [a, b].map(|value| self.widened(value, ty, true));
        let product = self.binary(Binary::Mul, held, a, b);
        let next = self.binary_imm(Binary::Add, held, b, 1);
        let is_risky = self.compare(Compare::ULe, held, next, X86Operand::Int(1));
        let dividend = self.select(is_risky, product, a);
        let divisor = self.select(is_risky, X86Operand::Int(1), b);
        let sign = self.binary_imm(Binary::SShr, held, dividend, (held.bits() - 1).into());
        let result =
            self.on_pair(form!(long => Idiv_rm64, Idiv_rm32), dividend, Some(sign), divisor)
                [wanted];
        self.cut(result, ty)
    }

    /// Sets the flags, and returns the condition that they show if the comparison holds.
    pub fn compare(
        &mut self,
        op: Compare,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
    ) -> FlagCondition {
        let [a, b] =
            [a, b].map(|value| self.widened(value, ty, matches!(op, Compare::SLt | Compare::SLe)));
        let form = if is_immediate(b, ty) {
            form!(is_long(ty) => Cmp_rm64_imm32, Cmp_rm32_imm32)
        } else {
            form!(is_long(ty) => Cmp_r64_rm64, Cmp_r32_rm32)
        };
        self.out.effect(form, &[a, b]);
        match op {
            Compare::Eq => FlagCondition::Equal,
            Compare::Ne => FlagCondition::NotEqual,
            Compare::ULt => FlagCondition::Below,
            Compare::ULe => FlagCondition::BelowOrEqual,
            Compare::SLt => FlagCondition::Less,
            Compare::SLe => FlagCondition::LessOrEqual,
            _ => unreachable!("{op:?} takes no integers"),
        }
    }

    /// Selects `a` if the condition holds, and otherwise `b`. The flags are preserved.
    pub fn select(&mut self, condition: FlagCondition, a: X86Operand, b: X86Operand) -> X86Operand {
        let form = match condition {
            FlagCondition::Equal => form!(Cmove_r64_rm64),
            FlagCondition::NotEqual => form!(Cmovne_r64_rm64),
            FlagCondition::Below => form!(Cmovb_r64_rm64),
            FlagCondition::BelowOrEqual => form!(Cmovbe_r64_rm64),
            FlagCondition::Above => form!(Cmova_r64_rm64),
            FlagCondition::AboveOrEqual => form!(Cmovae_r64_rm64),
            FlagCondition::Less => form!(Cmovl_r64_rm64),
            FlagCondition::LessOrEqual => form!(Cmovle_r64_rm64),
        };
        self.out.update(form, b, &[a])
    }

    /// Returns the condition as a bool.
    pub fn flag(&mut self, condition: FlagCondition) -> X86Operand {
        self.select(condition, X86Operand::Int(1), X86Operand::Int(0))
    }
}
