//! The launch ABI: what the host must put where to launch one compiled kernel.

use serde::{Deserialize, Serialize};

/// The alignment of the local memory whose size a launch chooses, and of each argument's part of
/// it.
pub const DYNAMIC_LOCAL_ALIGN: u32 = 128;

/// The size of the record that [`Memory::Faults`] holds, which starts as zeros: the fault's site
/// plus one and the index of its kind, 32 bits each, its operands, and the word at
/// [`CLOCK_OFFSET`].
pub const FAULT_RECORD_BYTES: usize = 96;
/// See [`crate::checks::Clock`].
pub const CLOCK_OFFSET: usize = 88;

/// On targets that [relay faults](crate::target::Target::relays_faults), the 64 bits this far from
/// the start of the record are added to its address, to give the place that the first fault is
/// written to. The record that work-items compete for can thus lie in device memory, and the report
/// in the host's.
pub const FAULT_RELAY_OFFSET: usize = 120;

/// On targets that bind memory, the integer of a global or constant pointer is its offset within
/// its binding, plus the binding's number plus one shifted left by this much. [`Memory::Data`] is
/// binding 0 of every kernel that uses it.
pub const BINDING_SHIFT: u32 = 44;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The name in the code. It is a plain identifier that is reserved in no output language.
    pub entry: String,
    /// The size of the argument block, a multiple of 8.
    pub argument_bytes: u32,
    /// The argument block.
    pub fields: Vec<Field>,
    /// The size of [`Memory::Spill`].
    pub spilled_bytes: u32,
    /// What did not fit the argument block.
    pub spilled_fields: Vec<Field>,
    /// On targets that bind memory, what each binding holds.
    pub bindings: Vec<Memory>,
    /// What the kernel does with each memory that it names.
    pub uses: Vec<(Memory, Use)>,
    /// The local variables of fixed size, with their padding.
    pub local_bytes: u64,
    /// The private variables that stay in memory, along the deepest chain of calls.
    pub private_bytes: u64,
    /// Whether the code has the local variable of dynamic size.
    pub dynamic_local: bool,
    /// The group size that the source demands. The last group of a dimension may still be smaller.
    pub required_group_size: Option<[u32; 3]>,
    /// Whether the kernel can tell how its work-items are grouped.
    pub observes_groups: bool,
    /// Whether the kernel has no loop, so that its range bounds its time.
    pub is_loop_free: bool,
    /// Whether work-items beyond [`Source::DispatchItems`] return at once, so that a dispatch may
    /// be rounded up to whole groups in dimension 0. In a child, those beyond its range do.
    pub guarded: bool,
    /// The kernels of the same code that [`Memory::Queue`]'s records name. `uses` and `bindings`
    /// are the whole family's.
    pub children: Vec<crate::family::Child>,
    /// If it was built with checks.
    pub legend: Option<Box<crate::checks::Legend>>,
}

impl Layout {
    /// Whether the kernel has checks that may fail.
    pub fn can_fault(&self) -> bool {
        self.uses.iter().any(|&(memory, _)| memory == Memory::Faults)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub offset: u32,
    pub source: Source,
}

/// What goes into a field: a 64-bit number, unless noted. A `u8` is a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    /// Part of an argument that is passed by value.
    Bytes {
        param: u32,
        offset: u32,
        size: u32,
    },
    /// The address of the memory; on targets that bind memory, its offset within the binding.
    Address(Memory),
    BufferSize(u32),
    /// Where the parameter's part of the dynamic local memory starts.
    LocalOffset(u32),
    /// The global id of the dispatch's first work-item.
    FirstItem(u8),
    /// The id of the dispatch's first group.
    FirstGroup(u8),
    /// The work-items of the dispatch in dimension 0.
    DispatchItems,
    GlobalSize(u8),
    GlobalOffset(u8),
    GroupCount(u8),
    EnqueuedLocalSize(u8),
    Dimensions,
    /// For a child: the offset of the dispatch's table in the queue's memory.
    Table,
    /// For a child: all ones if each group in dimension 0 has an entry in the table, and zero if
    /// they share one.
    TableMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Memory {
    /// The buffer that is passed for a parameter.
    Param(u32),
    /// The program's constant and global variables.
    Data,
    Faults,
    /// What [`crate::print`] describes.
    Output,
    Spill,
    /// What [`crate::family`] describes.
    Queue,
    /// What [`crate::checks::races`] describes.
    Shadow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub reads: bool,
    pub writes: bool,
}
