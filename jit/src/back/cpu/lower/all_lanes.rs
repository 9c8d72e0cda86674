//! Lowers code twice: once for any mask, and once for when all lanes are active. The second copy
//! accesses whole rows with no test.

use super::LaneLowering;
use crate::back::cpu::lane::Terminator;
use crate::back::cpu::shapes::{JumpDestination, LaneShape};
use crate::back::vectors::MergedAccess;
use crate::ir::{Inst, Op, Space};

/// The most instructions that are lowered twice at one place, and in one function.
const MAX_COPIED: usize = 300;
pub const COPYING_BUDGET: usize = 1200;

/// The fewest accesses outside loops that are worth a copy.
const MIN_ACCESSES: usize = 2;

impl<'a> LaneLowering<'a> {
    /// Lowers the rest of a region twice, if that pays from its first instruction on. Returns
    /// whether it did.
    pub(super) fn lower_twice(&mut self, insts: &'a [Inst], steps: &[MergedAccess<'a>]) -> bool {
        let Some(size) = self.size_if_worth_copying(insts) else { return false };
        let budget = self.copying_budget - size;
        let [masked, whole] = [self.out.block(), self.out.block()];
        let condition = self.test_all_active();
        self.out.exit(Terminator::Branch { condition, targets: [whole, masked] });

        // The masked copy comes first, so that what only it reads is dead in the other.
        self.copying_budget = 0;
        let prefetched = std::mem::take(&mut self.prefetched);
        self.out.start(masked);
        self.instructions(insts, steps);

        self.copying_budget = budget;
        self.prefetched = prefetched;
        self.out.start(whole);
        self.lane_group.mask = self.out.int(crate::ir::Type::I32, self.all_lanes());
        self.instructions(insts, steps);
        true
    }

    fn size_if_worth_copying(&self, insts: &[Inst]) -> Option<usize> {
        let limit = self.copying_budget.min(MAX_COPIED);
        if limit == 0 || self.out.is_cold || self.are_all_active() || insts.len() > limit {
            return None;
        }
        // A mask costs nothing for a row if the emitter has masks, but does for scattered records.
        let gains = |inst: &Inst| {
            matches!(inst.op, Op::Load(_) | Op::Store(_))
                && self.space(inst.args[0]) != Space::Private
                && self.shapes.of(inst.args[0]) != LaneShape::Uniform
                && !(self.plan.has_masks && self.shapes.stride(inst.args[0]).is_some())
        };
        let keeps_mask = |inst: &Inst| matches!(inst.op, Op::Loop(label) if !self.shapes.divergence(JumpDestination::NextRound(label)).leaks);
        if !gains(&insts[0]) && !keeps_mask(&insts[0]) {
            return None;
        }
        let mut size = 0;
        let mut accesses = 0;
        for inst in insts {
            size += 1;
            accesses += usize::from(gains(inst));
            let worth = if keeps_mask(inst) { MIN_ACCESSES } else { 0 };
            let mut is_excluded = |inner: &Inst| {
                size += 1;
                accesses += if gains(inner) { worth } else { 0 };
                size > limit || self.pauses_at(inner)
            };
            if self.pauses_at(inst) || inst.regions.iter().any(|it| it.any(&mut is_excluded)) {
                return None;
            }
        }
        (size <= limit && accesses >= MIN_ACCESSES).then_some(size)
    }
}
