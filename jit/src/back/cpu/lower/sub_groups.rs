//! Lowers the operations on a sub-group, which is the lanes that run side by side.

use super::LaneLowering;
use crate::back::cpu::lane::{LaneOp, LaneReg, LaneType};
use crate::back::cpu::shapes::LaneShape;
use crate::ir::{Binary, Inst, ShuffleMode, SubGroupOp, Type, Value};

impl LaneLowering<'_> {
    pub(super) fn sub_group(&mut self, op: SubGroupOp, width: u32, inst: &Inst) {
        let reg = match op {
            // The lanes run in step.
            SubGroupOp::Barrier { .. } => return,
            // The shape adds each lane's index.
            SubGroupOp::Lane => self.out.int(Type::I32, 0),
            SubGroupOp::Ballot => {
                let votes = self.materialize(inst.args[0]);
                let bits = self.out.bits_of(votes);
                self.out.binary(Binary::And, bits, self.lane_group.mask)
            }
            SubGroupOp::Shuffle(mode) => self.shuffle(mode, width, inst),
            SubGroupOp::Reduce(combine) => {
                let totals = self.reduce(combine, width, inst.args[0]);
                let is_uniform = self.shapes.of(inst.result()) == LaneShape::Uniform;
                if is_uniform { self.first_lane(totals) } else { totals }
            }
            SubGroupOp::Scan(combine) => self.scan(combine, width, inst.args[0]),
            SubGroupOp::Size | SubGroupOp::DefaultSize | SubGroupOp::Index => {
                unreachable!("`{op}` has been lowered")
            }
        };
        self.define(inst.result(), reg);
    }

    fn shuffle(&mut self, mode: ShuffleMode, width: u32, inst: &Inst) -> LaneReg {
        let vector = self.materialize(inst.args[0]);
        let sources = self.materialize(inst.args[1]);
        if !self.out.kind(vector).wide {
            return vector;
        }
        match self.function.as_constant(inst.args[1]) {
            Some(operand) if self.shapes.of(inst.result()) != LaneShape::Uniform => {
                self.permute(vector, |lane| mode.source(lane, operand as u32, width))
            }
            _ => {
                let kind = LaneType { ty: Type::I32, wide: self.out.kind(sources).wide };
                self.out.pure(LaneOp::Shuffle { vector, sources }, kind)
            }
        }
    }

    /// Gives each lane the value of the lane that `source` names.
    pub(super) fn permute(&mut self, vector: LaneReg, source: impl Fn(u32) -> u32) -> LaneReg {
        let sources = (0..self.plan.lanes).map(|lane| source(lane) as u8).collect();
        self.out.pure(LaneOp::Permute { vector, sources }, self.out.kind(vector))
    }

    pub(super) fn first_lane(&mut self, vector: LaneReg) -> LaneReg {
        let ty = self.out.kind(vector).ty;
        let vector = self.out.bitcast(vector, ty.as_int());
        let bits = self.out.pure(LaneOp::FirstLane { vector }, LaneType::scalar(ty.as_int()));
        self.out.bitcast(bits, ty)
    }

    /// Returns the value in the active lanes, and one that `combine` ignores in the others.
    fn active_operands(&mut self, combine: Binary, value: Value) -> LaneReg {
        let ty = self.ty(value);
        let neutral = self.out.constant(LaneType::wide(ty), combine.neutral_operand(ty));
        let value = self.materialize(value);
        self.select_active_lanes(value, neutral)
    }

    /// Returns the total of each cluster in all its lanes.
    fn reduce(&mut self, combine: Binary, width: u32, value: Value) -> LaneReg {
        let mut totals = self.active_operands(combine, value);
        for block in (0..width.ilog2()).map(|level| 1 << level) {
            let neighbours = self.permute(totals, |lane| lane ^ block);
            totals = self.out.binary(combine, totals, neighbours);
        }
        totals
    }

    /// Scans each cluster. At each level, the upper of two blocks adds the total of the lower.
    fn scan(&mut self, combine: Binary, width: u32, value: Value) -> LaneReg {
        let mut sums = self.active_operands(combine, value);
        for block in (0..width.ilog2()).map(|level| 1u32 << level) {
            let lower_totals = self.permute(sums, |lane| (lane & !block) | (block - 1));
            let combined = self.out.binary(combine, sums, lower_totals);
            let upper_lanes = (0..self.plan.lanes).filter(|lane| lane & block != 0);
            let bits = self.out.int(Type::I32, upper_lanes.map(|lane| 1 << lane).sum());
            let is_upper = self.out.pure(LaneOp::FromBits { bits }, LaneType::wide(Type::Bool));
            sums = self.out.select(is_upper, combined, sums);
        }
        sums
    }
}
