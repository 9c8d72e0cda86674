//! The table in [`crate::layout::MemoryRole::SvmTable`], which tells a kernel's code for shared
//! virtual memory (SVM) where the launch's allocations lie.
//!
//! A pointer into SVM has the value of the host's address everywhere. An allocation's *shift* is
//! what a device adds to such a pointer to find its own copy. All entries have 64 bits.

/// The offset of the number of rows, which is at least one.
pub const ROW_COUNT: u64 = 0;
/// The offset of the entry that holds the offset of the first row.
pub const ROWS_START: u64 = 8;

/// Returns the offset of a parameter's two entries. The kernel is passed the start of an
/// allocation, and the first entry is the argument's distance from there. The second is the
/// allocation's shift. Both are zero unless the argument is in SVM.
pub const fn param_entries(param: u32) -> u64 {
    16 + 16 * param as u64
}

/// The size of a row, which holds an allocation's address on the host, its size, and its shift. The
/// rows are sorted by address.
pub const ROW_BYTES: u64 = 24;
