//! The ABI of device-side enqueue: a kernel appends a record to
//! [`crate::layout::MemoryRole::Queue`] for each child that it enqueues, and the host reads the
//! records and dispatches the children.
//!
//! The kernel that the host launches is the *root*. All its descendants get the root's arguments
//! and bindings. A child starts after the dispatch that enqueued it has ended.
//!
//! The queue's memory holds the [`QueueHeader`], [`MAX_NOTES`] notes about events, a table of
//! profiling times and then the records. After those, the host puts the records of the children
//! that it dispatches, and for each dispatch a table with a [`table_entry`] for each group.

use serde::{Deserialize, Serialize};

use crate::layout::Layout;

/// The 32-bit words at the start of the queue's memory.
#[derive(Clone, Copy)]
pub enum QueueHeader {
    /// The [`UNIT`]s that records have claimed. It passes the limit when a record does not fit.
    Claimed,
    /// The unit at which the first record that did not fit would have started.
    End,
    /// The units that records may take.
    Limit,
    /// The number of events that kernels have created. Events count from 1.
    Events,
    /// The number of notes. It passes [`MAX_NOTES`] when a note does not fit.
    Notes,
    /// The most work-items in a group of any child.
    GroupItems,
    /// The number of entries in the table of times.
    Times,
}

pub const HEADER_WORDS: usize = 7;
/// Records are counted in units of this many bytes.
pub const UNIT: u32 = 8;
/// A note is an event and a status of 32 bits each, and a pointer. A note with the status
/// [`PROFILE`] asks for the event's times at that pointer; any other status completes the event.
pub const NOTE_BYTES: u32 = 16;
pub const PROFILE: i32 = 1;
pub const MAX_NOTES: u32 = 1 << 16;
pub const NOTES_START: u32 = 128;
/// The table of times has the profiling times of each of the first [`MAX_TIMES`] events. An entry
/// is zeros until its event has completed.
pub const TIMES_START: u32 = NOTES_START + MAX_NOTES * NOTE_BYTES;
pub const TIMES_BYTES: u32 = 16;
pub const MAX_TIMES: u32 = 1 << 16;
pub const RECORDS_START: u32 = TIMES_START + MAX_TIMES * TIMES_BYTES;
/// A record starts with two 16-bit numbers: the index of its child kernel, and the number of events
/// that the child waits for. Those follow the record's fixed part, 64 bits each.
pub const MAX_WAITS: u64 = u16::MAX as u64;
pub const MAX_CHILDREN: usize = u16::MAX as usize;
/// The bits of each of a group's three ids in a table's entry.
pub const GROUP_BITS: u32 = 10;

/// Returns the entry that tells a group the unit of its record, and its id within that child's
/// range.
pub fn table_entry(record: u32, [x, y, z]: [u32; 3]) -> u64 {
    u64::from(record) | u64::from(x | y << GROUP_BITS | z << (2 * GROUP_BITS)) << 32
}

/// A kernel that the root may enqueue, directly or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildKernel {
    /// The child's parameters are the root's, followed by its own local memory.
    pub layout: Layout,
    pub record: RecordLayout,
}

/// Where the host finds the range, the events and the local memory in a child's records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordLayout {
    /// The size of the record's fixed part, in [`UNIT`]s.
    pub units: u32,
    pub dimensions: ChildRecordField,
    pub offset: [ChildRecordField; 3],
    pub size: [ChildRecordField; 3],
    pub group: [ChildRecordField; 3],
    pub event: ChildRecordField,
    /// The event of the nearest ancestor that has one, or 0.
    pub scope: ChildRecordField,
    pub local_bytes: Vec<ChildRecordField>,
    pub non_uniform_groups: bool,
}

/// A 64-bit field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChildRecordField {
    /// Every `enqueue` of the child gives this value, so the field takes no room.
    Known(u64),
    /// The value is at this unit of the record.
    Stored(u32),
}

impl Default for ChildRecordField {
    fn default() -> Self {
        Self::Known(0)
    }
}

impl ChildRecordField {
    /// Returns the field's value in a record.
    #[inline]
    pub fn read(self, record: &[u64]) -> u64 {
        match self {
            Self::Known(number) => number,
            Self::Stored(unit) => record[unit as usize],
        }
    }
}
