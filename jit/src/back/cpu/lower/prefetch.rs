//! Asks for the memory that later work-items will want.
//!
//! The processor foresees one long row well enough, but neither the short rows of a tile nor the
//! next page.

use super::Lowering;
use super::memory::Located;
use crate::back::cpu::lane::Op;

const LINE: i32 = 64;

/// In bytes.
const DISTANCE: i32 = 512;

impl Lowering<'_> {
    /// If the access is to a row of a buffer, fetches what follows it. A loop that all lanes share
    /// mostly goes over what is at hand already, while one that they leave one by one mostly
    /// strides through a buffer.
    pub(super) fn prefetch(&mut self, located: Located) {
        if located.is_own || self.is_in_shared_loop() {
            return;
        }
        let Some((first, stride @ 1..=LINE)) = self.certain_row(located) else { return };
        let (base, offset) = self.displaced(first);
        for ahead in (offset + DISTANCE..)
            .take(stride as usize * self.plan.lanes as usize)
            .step_by(LINE as usize)
        {
            if self.prefetched.insert((base, (ahead + LINE / 2).div_euclid(LINE))) {
                self.out.effect(Op::Prefetch(ahead), &[base]);
            }
        }
    }
}
