//! The operands and the results of [`super::Op::Enqueue`].

/// The results of `enqueue`, which have OpenCL's values.
pub mod status {
    pub const SUCCESS: i64 = 0;
    pub const INVALID_LOCAL_SIZE: i64 = -51;
    pub const INVALID_WAIT_LIST: i64 = -57;
    pub const FAILURE: i64 = -101;
    pub const INVALID_QUEUE: i64 = -102;
    pub const INVALID_RANGE: i64 = -160;
    pub const QUEUE_FULL: i64 = -161;
}

/// A wait list may be a single *stream* in place of events, if the child has an event of its own.
/// As in CUDA, a stream belongs to the launch that uses it, and each child in it waits for the one
/// before.
pub mod stream {
    /// The bit that marks a stream. Its other bits are any number.
    pub const MARK: u64 = 1 << 63;
    /// The stream whose children also wait for all other children of their parent.
    pub const TAIL: u64 = u64::MAX;
}

/// The positions of the operands, which are i64s unless noted.
pub mod operand {
    pub const DIMENSIONS: usize = 0;
    /// The offset, the size and the group size each take three operands. In the dimensions beyond
    /// the range's own, offsets are 0 and sizes are 1.
    pub const OFFSET: usize = 1;
    pub const SIZE: usize = 4;
    /// The group size. All zeros leave the choice to the runtime.
    pub const GROUP: usize = 7;
    /// The event that completes when the child and its descendants have, or 0 for none.
    pub const EVENT: usize = 10;
    /// An i32: how many events the child waits for.
    pub const WAIT_COUNT: usize = 11;
    /// A pointer to those events, in any space.
    pub const WAIT_LIST: usize = 12;
    /// From here on, an operand for each of the child's parameters: its value, or for local memory
    /// its size in bytes.
    pub const ARGUMENTS: usize = 13;
}
