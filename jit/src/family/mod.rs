//! Device-side enqueue: the operands and results of the operation, and the order of children.

mod order;

pub use order::{Order, Stuck};
pub use petrary_target::device_enqueue::*;

/// What `enqueue` gives, with OpenCL's numbers.
pub mod status {
    pub const SUCCESS: i64 = 0;
    pub const INVALID_LOCAL_SIZE: i64 = -51;
    pub const INVALID_WAIT_LIST: i64 = -57;
    pub const FAILURE: i64 = -101;
    pub const INVALID_QUEUE: i64 = -102;
    pub const INVALID_RANGE: i64 = -160;
    pub const QUEUE_FULL: i64 = -161;
}

/// Where the operands of [`crate::ir::Op::Enqueue`] stand. They are i64s, unless noted.
pub mod operand {
    pub const DIMENSIONS: usize = 0;
    /// One for each of three dimensions, here and in the next two. Beyond the range's own, offsets
    /// are 0 and sizes 1.
    pub const OFFSET: usize = 1;
    pub const SIZE: usize = 4;
    /// All zero, to leave the choice to the runtime.
    pub const GROUP: usize = 7;
    /// Completes when the child and its descendants have; 0 for none.
    pub const EVENT: usize = 10;
    /// An i32: how many events the child waits for.
    pub const WAIT_COUNT: usize = 11;
    /// A pointer to those events, in any space.
    pub const WAIT_LIST: usize = 12;
    /// Then one for each of the child's parameters: its value, or for a local one its size in
    /// bytes.
    pub const ARGUMENTS: usize = 13;
}
