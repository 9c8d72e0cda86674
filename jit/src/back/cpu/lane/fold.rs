//! Rewrites integer arithmetic that has a constant operand into its cheapest form.

use super::{LaneBuilder, LaneReg};
use crate::ir::Binary::{self, *};
use crate::ir::{Op, Type};

impl LaneBuilder {
    /// Applies a binary operation, folded and strength-reduced where an operand is constant.
    pub fn binary(&mut self, op: Binary, a: LaneReg, b: LaneReg) -> LaneReg {
        let ty = self.kind(a).ty;
        let is_reversed = crate::ir::Op::binary(op).properties().is_commutative
            && !op.is_float()
            && self.function.as_constant(a).is_some();
        let (a, b) = if is_reversed { (b, a) } else { (a, b) };
        let a = if self.kind(b).wide { self.splat(a) } else { a };
        let folded =
            self.function.as_constant(b).and_then(|bits| self.with_constant(op, a, bits, ty));
        if let Some(folded) = folded {
            return folded;
        }
        // Constant terms move to the outside of a sum, where an access can take them as its offset.
        let (a_rest, a_term) = self.split_constant(a);
        let (b_rest, b_term) = self.split_constant(b);
        let term = match (op, self.function.as_constant(b)) {
            (Add, Some(bits)) if a_term != 0 => {
                return self.binary_imm(Add, a_rest, a_term.wrapping_add(bits as i64));
            }
            (Add, None) => a_term.wrapping_add(b_term),
            (Sub, None) => a_term.wrapping_sub(b_term),
            (Mul, Some(bits)) => a_term.wrapping_mul(bits as i64),
            (Shl, Some(bits)) => a_term << (bits % u64::from(ty.bits())),
            _ => 0,
        };
        if term == 0 {
            return self.arithmetic(Op::binary(op), &[a, b], ty);
        }
        let rest = self.binary(op, a_rest, b_rest);
        self.binary_imm(Add, rest, term)
    }

    pub fn binary_imm(&mut self, op: Binary, a: LaneReg, b: i64) -> LaneReg {
        let b = self.int(self.kind(a).ty, b);
        self.binary(op, a, b)
    }

    /// Returns `a op bits` in a cheaper form, or `None` if there is none.
    fn with_constant(&mut self, op: Binary, a: LaneReg, bits: u64, ty: Type) -> Option<LaneReg> {
        Some(match op {
            Add | Sub | Or | Xor | Shl | UShr | SShr if bits == 0 => a,
            And if bits == ty.mask() => a,
            Sub => self.binary_imm(Add, a, (bits as i64).wrapping_neg()),
            Mul if bits.is_power_of_two() => self.binary_imm(Shl, a, bits.ilog2().into()),
            // A product of vectors takes up to ten cycles, and these two steps take one each.
            Mul if self.kind(a).wide && bits > 2 && (bits - 1).is_power_of_two() => {
                let most = self.binary_imm(Shl, a, bits.ilog2().into());
                self.binary(Add, most, a)
            }
            URem if bits.is_power_of_two() => self.binary_imm(And, a, (bits - 1) as i64),
            UDiv if bits != 0 => self.unsigned_quotient(a, bits, ty.bits()),
            SDiv if bits != 0 => self.signed_quotient(a, ty.signed(bits), ty.bits()),
            URem | SRem if bits != 0 => {
                let quotient =
                    self.binary_imm(if op == URem { UDiv } else { SDiv }, a, bits as i64);
                let multiple = self.binary_imm(Mul, quotient, bits as i64);
                self.binary(Sub, a, multiple)
            }
            _ => return None,
        })
    }

    /// Divides by a constant, as in Granlund and Montgomery, "Division by invariant integers using
    /// multiplication".
    fn unsigned_quotient(&mut self, a: LaneReg, divisor: u64, width: u32) -> LaneReg {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.binary_imm(UShr, a, log.into());
        }
        let factor = (((2 << log) - u128::from(divisor)) << width) / u128::from(divisor) + 1;
        let high = self.binary_imm(UMulHigh, a, factor as i64);
        let rest = self.binary(Sub, a, high);
        let half = self.binary_imm(UShr, rest, 1);
        let sum = self.binary(Add, half, high);
        self.binary_imm(UShr, sum, log.into())
    }

    /// Divides a signed integer by a constant, by the same method.
    fn signed_quotient(&mut self, a: LaneReg, divisor: i64, width: u32) -> LaneReg {
        let size = divisor.unsigned_abs();
        let sign = self.binary_imm(SShr, a, (width - 1).into());
        let quotient = if size.is_power_of_two() {
            let bias = self.binary_imm(And, sign, (size - 1) as i64);
            let biased = self.binary(Add, a, bias);
            self.binary_imm(SShr, biased, size.ilog2().into())
        } else {
            let factor = (1 << (width + size.ilog2())) / u128::from(size) + 1;
            let high = self.binary_imm(SMulHigh, a, factor as i64);
            let sum = self.binary(Add, a, high);
            let floor = self.binary_imm(SShr, sum, size.ilog2().into());
            self.binary(Sub, floor, sign)
        };
        self.binary_imm(Mul, quotient, divisor.signum())
    }
}
