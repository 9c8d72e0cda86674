//! Device-side enqueue: a kernel appends records to [`crate::layout::Memory::Queue`], and the host
//! drains them.
//!
//! A kernel that the host launches, with all the children that it may lead to, is a *family*. All
//! of it has that kernel's arguments and bindings. A child starts after the dispatch that enqueued
//! it has ended.
//!
//! The queue's memory holds a [`Header`], [`MAX_NOTES`] notes, a table of times and the records.
//! Beyond those the host puts the records of the children that it dispatches, and for each dispatch
//! a table that has a [`table_entry`] for each group.

mod order;

pub use order::{Order, Stuck};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;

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

/// The 32-bit words at the start of the queue's memory.
#[derive(Clone, Copy)]
pub enum Header {
    /// The [`UNIT`]s that records have claimed. It passes the limit when one does not fit.
    Claimed,
    /// Where the first record that did not fit would have started.
    End,
    /// The units that records may take.
    Limit,
    /// How many events have been made. They count from 1.
    Events,
    /// It passes [`MAX_NOTES`] when one does not fit.
    Notes,
    /// The most work-items in a group of any child.
    GroupItems,
    /// How many entries the table of times has.
    Times,
}

pub const HEADER_WORDS: usize = 7;
/// The bytes that records are counted in.
pub const UNIT: u32 = 8;
/// A note is an event and a status of 32 bits each, and a pointer. With the status [`PROFILE`], it
/// asks for the event's times at that pointer; any other completes the event.
pub const NOTE_BYTES: u32 = 16;
pub const PROFILE: i32 = 1;
pub const MAX_NOTES: u32 = 1 << 16;
pub const NOTES_START: u32 = 128;
/// The table has what [`PROFILE`] asks for, for each of the first events, or zeros until that has
/// completed.
pub const TIMES_START: u32 = NOTES_START + MAX_NOTES * NOTE_BYTES;
pub const TIMES_BYTES: u32 = 16;
pub const MAX_TIMES: u32 = 1 << 16;
pub const RECORDS_START: u32 = TIMES_START + MAX_TIMES * TIMES_BYTES;
/// A record starts with two 16-bit numbers: its child's, and that of the 64-bit events which follow
/// its fixed part.
pub const MAX_WAITS: u64 = u16::MAX as u64;
pub const MAX_CHILDREN: usize = u16::MAX as usize;
/// The bits of each of a group's three ids in a table's entry.
pub const GROUP_BITS: u32 = 10;

/// For the record at this unit of the queue's memory, and a group of its range.
pub fn table_entry(record: u32, [x, y, z]: [u32; 3]) -> u64 {
    u64::from(record) | u64::from(x | y << GROUP_BITS | z << (2 * GROUP_BITS)) << 32
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Child {
    /// Its parameters are those of the family's kernel, and then its own local ones.
    pub layout: Layout,
    pub record: Record,
}

/// What the host needs of a child's records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Of the fixed part.
    pub units: u32,
    pub dimensions: Slot,
    pub offset: [Slot; 3],
    pub size: [Slot; 3],
    pub group: [Slot; 3],
    pub event: Slot,
    /// The event of the nearest ancestor that has one, or 0.
    pub scope: Slot,
    pub local_bytes: Vec<Slot>,
    pub non_uniform_groups: bool,
}

/// A 64-bit number of a record. What every `enqueue` of a child agrees on takes no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    Known(u64),
    /// At this unit.
    Stored(u32),
}

impl Default for Slot {
    fn default() -> Self {
        Self::Known(0)
    }
}

impl Slot {
    #[inline]
    pub fn read(self, record: &[u64]) -> u64 {
        match self {
            Self::Known(number) => number,
            Self::Stored(unit) => record[unit as usize],
        }
    }
}
