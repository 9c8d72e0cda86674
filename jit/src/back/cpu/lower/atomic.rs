//! Lowers atomics. They run lane after lane, but lanes that add to one counter share a single
//! atomic.

use super::LaneLowering;
use crate::back::cpu::lane::{LaneAddresses, LaneOp, LaneReg, LaneRegs, LaneType};
use crate::back::cpu::shapes::LaneShape;
use crate::ir::{self, AtomicOp, Binary, Inst, Space, Type, Unary};

impl LaneLowering<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, inst: &Inst) {
        let pointer = inst.args[0];
        let located = self.locate(pointer);
        let mut lanes = self.active_addresses(located);
        // An active lane's offset into scratch memory is never negative, which saves extending it.
        lanes.indexing.signed &= !located.is_scratch;
        let operands: LaneRegs =
            inst.args[1..].iter().map(|&operand| self.materialize(operand)).collect();
        let is_shared = self.space(pointer) != Space::Local;
        let kind = inst.results.first().map(|&result| self.kind(result));
        if self.plan.items() == 1 {
            lanes.mask = self.out.int(Type::I32, 1);
        }
        let adds_to_one_counter = op == AtomicOp::Add
            && self.plan.items() > 1
            && self.shapes.of(pointer) == LaneShape::Uniform;
        if adds_to_one_counter {
            let amount = operands[0];
            if self.out.kind(amount) == LaneType::scalar(Type::I32) {
                let before = self.add_once_for_all_lanes(lanes, is_shared, amount);
                return self.define(inst.result(), before);
            }
            // A step of zero tells the emitter to sum the amounts first.
            lanes.indexing.step = 0;
        }
        if op.binary().is_some_and(Binary::is_float)
            && self.shapes.of(pointer) == LaneShape::Uniform
        {
            // A step of zero lets the emitter apply all lanes in one compare-and-swap.
            lanes.indexing.step = 0;
        }
        let results = self.out.push(LaneOp::Atomic { op, lanes, operands, is_shared }, kind);
        if let [reg] = results[..] {
            self.define(inst.result(), reg);
        }
    }

    /// Has lane 0 add the same amount once for each active lane. Returns the value that each lane
    /// would have found.
    fn add_once_for_all_lanes(
        &mut self,
        lanes: LaneAddresses,
        is_shared: bool,
        amount: LaneReg,
    ) -> LaneReg {
        let count_ones = ir::Op::Unary(Unary::CountOnes);
        let [zero, one] = [0, 1].map(|number| self.out.int(Type::I32, number));
        let active = self.out.arithmetic(count_ones.clone(), &[self.lane_group.mask], Type::I32);
        let total = self.out.binary(Binary::Mul, active, amount);
        let add = LaneOp::Atomic {
            op: AtomicOp::Add,
            lanes: LaneAddresses { mask: one, ..lanes },
            operands: LaneRegs::from_slice(&[total]),
            is_shared,
        };
        let before = self.out.value(add, LaneType::wide(Type::I32));
        let before =
            self.out.pure(LaneOp::FirstLane { vector: before }, LaneType::scalar(Type::I32));
        let mut earlier = self.out.ramp(zero, 1);
        if !self.are_all_active() {
            let own_bit = self.out.binary(Binary::Shl, one, earlier);
            let lower_bits = self.out.binary(Binary::Sub, own_bit, one);
            let lower_live = self.out.binary(Binary::And, lower_bits, self.lane_group.mask);
            earlier = self.out.arithmetic(count_ones, &[lower_live], Type::I32);
        }
        let added = self.out.binary(Binary::Mul, earlier, amount);
        self.out.binary(Binary::Add, added, before)
    }
}
