//! Prefetches the memory that later work-items will want.
//!
//! The processor predicts one long row well enough, but neither the short rows of a tile nor the
//! next page.

use super::LaneLowering;
use super::memory::PointerLanes;
use crate::back::cpu::lane::LaneOp;

/// The size of a cache line.
const LINE: i32 = 64;

/// How many bytes ahead of an access the prefetch is.
const DISTANCE: i32 = 512;
/// The same in a kernel whose group meets to combine its values. All its loads come in one burst,
/// so the prefetch must reach a later group's.
const DISTANCE_WITH_COLLECTIVES: i32 = 2048;

impl LaneLowering<'_> {
    /// Prefetches the bytes after an access, if that is to a row of a buffer. Nothing is prefetched
    /// in a loop that all lanes leave together, which mostly goes over cached data. A loop that
    /// lanes leave one by one mostly strides through a buffer.
    pub(super) fn prefetch(&mut self, located: PointerLanes) {
        if located.is_scratch || self.is_in_shared_loop() {
            return;
        }
        let Some((first, stride @ 1..=LINE)) = self.certain_row(located) else { return };
        let (base, offset) = self.split_offset(first);
        let combines = self.has_barriers() && self.plan.module.required_sub_group_size().is_some();
        let distance = if combines { DISTANCE_WITH_COLLECTIVES } else { DISTANCE };
        for ahead in (offset + distance..)
            .take(stride as usize * self.plan.lanes as usize)
            .step_by(LINE as usize)
        {
            let is_new = self.prefetched.insert((base, (ahead + LINE / 2).div_euclid(LINE)));
            if is_new {
                self.out.effect(LaneOp::Prefetch { address: base, offset: ahead });
            }
        }
    }
}
