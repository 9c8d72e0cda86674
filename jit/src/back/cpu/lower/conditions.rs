//! Computes the mask of a divergent branch. Where ids are compared with a limit, as in most guards,
//! a few scalar instructions do that for all lanes.

use super::{LaneLowering, ShapedValue};
use crate::analysis::definitions::Definition;
use crate::back::cpu::lane::{LaneReg, LaneType, Terminator};
use crate::back::cpu::shapes::LaneShape;
use crate::ir::{Binary, Compare, Op, Type, Unary, Value};

/// The most levels of `and`, `or` and `not` that are taken apart.
const MAX_DEPTH: u32 = 4;

impl LaneLowering<'_> {
    /// Returns a scalar with a bit for each lane in which the condition holds. Bits beyond the
    /// lanes are unspecified.
    pub(super) fn condition_bits(&mut self, condition: Value) -> LaneReg {
        self.bits_within(condition, MAX_DEPTH)
    }

    fn bits_within(&mut self, condition: Value, depth: u32) -> LaneReg {
        if self.shapes.of(condition) == LaneShape::Uniform {
            let holds = self.materialize(condition);
            return self.all_or_none(holds);
        }
        match self.definitions.get(condition).cloned() {
            Some(Definition { op, args: [a, b, _] }) if self.has_scalar_part(condition, depth) => {
                match op {
                    Op::Compare(op) => self.compare_counting(op, a, b),
                    Op::Binary { op, .. } => {
                        let [a, b] = [a, b].map(|operand| self.bits_within(operand, depth - 1));
                        self.out.binary(op, a, b)
                    }
                    _ => {
                        let opposite = self.bits_within(a, depth - 1);
                        self.out.binary_imm(Binary::Xor, opposite, -1)
                    }
                }
            }
            _ => {
                let votes = self.materialize(condition);
                self.out.bits_of(votes)
            }
        }
    }

    /// Returns whether some of a varying condition is cheaper in scalars.
    fn has_scalar_part(&self, condition: Value, depth: u32) -> bool {
        let Some(&Definition { ref op, args: [a, b, _] }) = self.definitions.get(condition) else {
            return false;
        };
        let is_cheaper = |part| {
            self.shapes.of(part) == LaneShape::Uniform || self.has_scalar_part(part, depth - 1)
        };
        match op {
            Op::Binary { op: Binary::And | Binary::Or, .. } => {
                depth > 0 && (is_cheaper(a) || is_cheaper(b))
            }
            Op::Unary(Unary::Not) => depth > 0 && is_cheaper(a),
            Op::Compare(op) => self.counting_and_limit(*op, a, b).is_some_and(|(counting, _)| {
                let ty = self.function.ty(counting);
                // A value that may wrap between two lanes takes as many instructions as three
                // vectors do.
                let is_simple =
                    self.shapes.is_id(counting) || matches!(op, Compare::Eq | Compare::Ne);
                let bytes = ty.bytes() * self.plan.lanes;
                matches!(ty, Type::I32 | Type::I64)
                    && !self.plan.has_masks
                    && bytes >= if is_simple { 64 } else { 128 }
            }),
            _ => false,
        }
    }

    /// Returns the operand that counts up from lane to lane, and the one that gives a limit for it.
    fn counting_and_limit(&self, op: Compare, a: Value, b: Value) -> Option<(Value, Value)> {
        match [a, b].map(|operand| self.shapes.of(operand)) {
            [LaneShape::Strided(1), LaneShape::Strided(1)] if op == Compare::ULt => Some((a, b)),
            [LaneShape::Strided(1), LaneShape::Uniform] => Some((a, b)),
            [LaneShape::Uniform, LaneShape::Strided(1)] => Some((b, a)),
            _ => None,
        }
    }

    fn compare_counting(&mut self, op: Compare, a: Value, b: Value) -> LaneReg {
        let (counting, limit) =
            self.counting_and_limit(op, a, b).expect("the comparison was examined");
        let first = self.shaped(counting).reg;
        let limit = match self.shaped(limit) {
            ShapedValue { shape: LaneShape::Uniform, reg } => reg,
            // A test for overflow: `x < x + step` holds if `x < -step`.
            sum => self.out.binary(Binary::Sub, first, sum.reg),
        };
        // The number of the lane that equals the limit, if there were enough of them.
        let equal = self.out.binary(Binary::Sub, limit, first);
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let is_strict = matches!(op, Compare::SLt | Compare::ULt);
        // `limit < x` is the opposite of `x <= limit`, and `limit <= x` that of `x < limit`.
        let (bits, is_opposite) = match (op, counting == a) {
            (Compare::Eq | Compare::Ne, _) => (self.lane_bit(equal), op == Compare::Ne),
            (_, is_on_the_left) => {
                let mut bits =
                    self.lanes_below(first, limit, is_signed, self.shapes.is_id(counting));
                if is_strict != is_on_the_left {
                    let own = self.lane_bit(equal);
                    bits = self.out.binary(Binary::Or, bits, own);
                }
                (bits, !is_on_the_left)
            }
        };
        self.out.binary_imm(Binary::Xor, bits, -i64::from(is_opposite))
    }

    /// Returns the lanes whose value, which counts up from `first`, is less than the limit.
    fn lanes_below(
        &mut self,
        first: LaneReg,
        limit: LaneReg,
        is_signed: bool,
        never_wraps: bool,
    ) -> LaneReg {
        let ty = self.out.kind(first).ty;
        if never_wraps {
            let distance = self.out.binary(Binary::Sub, limit, first);
            let before_limit = self.lanes_before(distance);
            let starts_below =
                self.out.compare(if is_signed { Compare::SLt } else { Compare::ULt }, first, limit);
            let none = self.out.int(Type::I32, 0);
            return self.out.select(starts_below, before_limit, none);
        }
        if ty != Type::I32 || self.out.function.is_constant(limit) {
            return self.lanes_below_wrapping(first, limit, is_signed);
        }
        // Most guards let all lanes through, which is quick to test in 64 bits.
        let [wide_first, wide_limit] =
            [first, limit].map(|value| self.out.resize(value, Type::I64, is_signed));
        let last_start = self.out.binary_imm(Binary::Sub, wide_limit, self.plan.lanes.into());
        let reaches_limit = self.out.compare(Compare::SLt, last_start, wide_first);
        let bits = self.out.var(LaneType::scalar(Type::I32));
        let all = self.out.int(Type::I32, -1);
        self.out.set(bits, all);
        let done = self.out.block();
        self.out.unless_zero(reaches_limit, done);
        let some = self.lanes_below_wrapping(first, limit, is_signed);
        self.out.set(bits, some);
        self.out.exit(Terminator::Jump(done));
        self.out.start(done);
        self.out.get(bits)
    }

    /// The same for a value that may wrap around between two lanes.
    fn lanes_below_wrapping(&mut self, first: LaneReg, limit: LaneReg, is_signed: bool) -> LaneReg {
        let ty = self.out.kind(first).ty;
        let distance = self.out.binary(Binary::Sub, limit, first);
        let before_limit = self.lanes_before(distance);
        // The lanes below the limit run from the one with the lowest value to the one that equals
        // the limit, and that run may wrap around.
        let lowest = self.out.int(ty, i64::from(is_signed) << (ty.bits() - 1));
        let to_lowest = self.out.binary(Binary::Sub, lowest, first);
        let before_lowest = self.lanes_before(to_lowest);
        let between = self.out.binary(Binary::Xor, before_limit, before_lowest);
        let wraps = self.out.compare(Compare::ULt, distance, to_lowest);
        let inversion = self.all_or_none(wraps);
        self.out.binary(Binary::Xor, between, inversion)
    }

    /// Returns the bit of the lane with this number, or none if there is no such lane.
    fn lane_bit(&mut self, number: LaneReg) -> LaneReg {
        let number = self.out.binary_imm(Binary::UMin, number, 32);
        let number = self.out.resize(number, Type::I64, false);
        let one = self.out.int(Type::I64, 1);
        let bit = self.out.binary(Binary::Shl, one, number);
        self.out.resize(bit, Type::I32, false)
    }

    fn lanes_before(&mut self, number: LaneReg) -> LaneReg {
        let bit = self.lane_bit(number);
        self.out.binary_imm(Binary::Sub, bit, 1)
    }

    fn all_or_none(&mut self, holds: LaneReg) -> LaneReg {
        let [all, none] = [-1, 0].map(|bits| self.out.int(Type::I32, bits));
        self.out.select(holds, all, none)
    }
}
