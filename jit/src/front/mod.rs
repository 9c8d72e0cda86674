//! Front ends, which translate source code to IR, and the parts that they share.

pub mod c;
mod enqueue;
pub mod foreign;
pub mod spirv;
mod stack;
pub mod structurize;

use crate::ir::Space;

/// Returns the alignment to give an object, which may be more than `needed`. Kernels read byte
/// arrays as words and vectors, since other compilers happen to align them for that.
fn object_align(space: Space, size: u64, needed: u32) -> u32 {
    // Local memory is too scarce to pad beyond a word.
    let most = if space == Space::Local { size.trailing_zeros().max(2) } else { u32::MAX };
    needed.max(1 << size.ilog2().min(most).min(4))
}
