//! The launch ABI: what the host must put where to launch one compiled kernel.

use serde::{Deserialize, Serialize};

use crate::device_enqueue::ChildKernel;
use crate::fault::Checks;
use crate::forms::KernelProfile;
use crate::image::ImageField;

/// The alignment of dynamic local memory, whose size a launch chooses, and of each argument's part
/// of it.
pub const DYNAMIC_LOCAL_ALIGN: u32 = 128;

/// On targets that bind memory, the integer value of a global or constant pointer is its offset
/// within its binding, plus the binding's number plus one shifted left by this much.
/// [`MemoryRole::Data`] is binding 0 of every kernel that uses it.
pub const BINDING_SHIFT: u32 = 44;

/// The interface of one compiled kernel: its arguments, its memory, and how it may be dispatched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The kernel's name in the code. It is a plain identifier that no output language reserves.
    pub entry: String,
    /// The size of the argument block, a multiple of 8.
    pub argument_bytes: u32,
    /// The fields of the argument block.
    pub fields: Vec<ArgumentField>,
    /// The size of [`MemoryRole::Spill`].
    pub spilled_bytes: u32,
    /// The fields that did not fit the argument block, and are in [`MemoryRole::Spill`].
    pub spilled_fields: Vec<ArgumentField>,
    /// On targets that bind memory, the memory of each binding.
    pub bindings: Vec<MemoryRole>,
    /// Each memory that the kernel names, and whether the kernel reads and writes it.
    pub uses: Vec<(MemoryRole, MemoryUse)>,
    /// `None` unless the kernel takes global pointers from memory or from integers, or puts a
    /// buffer's there. It says how the kernel uses the memory behind the pointers that it takes.
    pub stored_pointers: Option<MemoryUse>,
    /// The size of the local variables of fixed size, with their padding.
    pub local_bytes: u64,
    /// The size of the private variables that stay in memory, along the deepest chain of calls.
    pub private_bytes: u64,
    /// Whether the code uses dynamic local memory.
    pub dynamic_local: bool,
    /// The group size that the source demands. The last group of a dimension may still be smaller.
    pub required_group_size: Option<[u32; 3]>,
    /// The most work-items in a group, if the source sets a limit.
    pub max_group_items: Option<u32>,
    /// Whether the kernel can tell how its work-items are grouped, or depends on that.
    pub observes_groups: bool,
    /// The size of the kernel's sub-groups. It is 0 in the layout of a child, and of another
    /// compiler's code.
    pub sub_group_size: u32,
    /// Whether each group is dispatched as one row of all its work-items, in the order of their
    /// linear ids. Drivers form sub-groups from such a row predictably, and from other shapes as
    /// they like.
    pub flat_groups: bool,
    /// Whether the kernel has no loop, so that its range bounds its time.
    pub is_loop_free: bool,
    /// Whether work-items beyond [`FieldSource::DispatchItems`] return at once, so that a dispatch
    /// may be rounded up to whole groups in dimension 0. In a child kernel, the work-items beyond
    /// the child's range return.
    pub guarded: bool,
    /// The child kernels in the same code, which the records in [`MemoryRole::Queue`] name by
    /// index. `uses` and `bindings` cover the children too.
    pub children: Vec<ChildKernel>,
    /// The checks that the kernel was built with.
    pub checks: Checks,
    /// What the choice of a form rests on, in the general code of a kernel that has forms.
    pub profile: Option<KernelProfile>,
}

impl Layout {
    /// Whether the kernel has checks that may fail.
    pub fn can_fault(&self) -> bool {
        self.uses_memory(MemoryRole::Faults)
    }

    /// Returns the size with which the driver dispatches a group of this size.
    pub fn dispatched_size(&self, size: [u32; 3]) -> [u32; 3] {
        if self.flat_groups { [size.into_iter().fold(1, u32::saturating_mul), 1, 1] } else { size }
    }

    /// Returns the size with which the driver dispatches the required group.
    pub fn required_dispatched_size(&self) -> Option<[u32; 3]> {
        self.required_group_size.map(|size| self.dispatched_size(size))
    }

    /// Whether the kernel, or one of its children, names this memory.
    pub fn uses_memory(&self, wanted: MemoryRole) -> bool {
        self.uses.iter().any(|&(memory, _)| memory == wanted)
    }
}

/// One field of a kernel's argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentField {
    pub offset: u32,
    pub source: FieldSource,
}

/// The value that the host writes into a field: a 64-bit number, unless noted. A `u8` is a
/// dimension, and a lone `u32` is a parameter's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FieldSource {
    /// Some bytes of an argument that is passed by value.
    Bytes {
        param: u32,
        offset: u32,
        size: u32,
    },
    /// The address of the memory; on targets that bind memory, its offset within the binding.
    Address(MemoryRole),
    /// How far the kernel's own constants and variables have been moved within
    /// [`MemoryRole::Data`], away from the variables that it shares with other code.
    DataShift,
    /// The size of the parameter's buffer, in bytes.
    BufferSize(u32),
    /// A 32-bit number that describes the parameter's image.
    Image(u32, ImageField),
    /// The offset of the parameter's part of the dynamic local memory.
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
    /// The size of the dispatch's groups, before they are [flattened](Layout::flat_groups).
    LocalSize(u8),
    Dimensions,
    /// For a child kernel: the offset of the dispatch's table in [`MemoryRole::Queue`].
    Table,
    /// For a child kernel: all ones if each group in dimension 0 has an entry in the table, and
    /// zero if the groups share one entry.
    TableMask,
}

/// The role that a piece of global memory has in a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum MemoryRole {
    /// The buffer that is passed for the parameter with this index.
    Param(u32),
    /// The program's constant and global variables.
    Data,
    /// The record in which the kernel reports a [fault](crate::fault).
    Faults,
    /// The records that `printf` appends.
    Output,
    /// The arguments that did not fit the argument block.
    Spill,
    /// The records of [device-side enqueue](crate::device_enqueue).
    Queue,
    /// The shadow memory of the race detector.
    Shadow,
    /// The [table](crate::svm) of the launch's shared virtual memory.
    SvmTable,
    /// The allocation of shared virtual memory at this address. No layout names one.
    SvmAllocation(u64),
}

/// Whether a kernel may read a memory, and whether it may write it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryUse {
    pub reads: bool,
    pub writes: bool,
}

impl std::ops::BitOrAssign for MemoryUse {
    fn bitor_assign(&mut self, other: Self) {
        self.reads |= other.reads;
        self.writes |= other.writes;
    }
}

/// PTX can declare at most 48 KiB of shared memory, so further variables move to dynamic shared
/// memory. The code tells the driver their size in a comment: this text, and then the number.
pub fn ptx_shared_bytes_comment(entry: &str) -> String {
    format!("// Dynamic shared bytes for the variables of {entry}: ")
}
