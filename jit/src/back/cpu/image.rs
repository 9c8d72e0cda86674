//! The bytes that the `cpu` driver loads. They hold no host address.
//!
//! Numbers are 32 bits and little-endian, and a name is its length and its bytes. In order:
//!
//! 1. The count of kernels, and for each its name, the offset of its code, the bytes of stack that
//!    it takes, and the three numbers of [`Entry`].
//! 2. The count of imports, and for each the name of a C maths function and the offset in the code
//!    that gets its address.
//! 3. The code, to be placed at the start of a page.
//!
//! A kernel is a C function that runs one group, and takes the address of the record in [`call`].
//! It relies on [`PAGE`] and [`MAX_BUFFER_BYTES`].

use crate::ir::FuncId;

/// The bytes that local memory keeps free at both ends. With them, a row of nearby lanes can be
/// loaded whole if any one of them is in range.
pub const MARGIN: u64 = 512;

/// No system's pages are smaller. In global memory, dead lanes are loaded only from the page of a
/// live one.
pub const PAGE: i64 = 4096;

/// No buffer is larger. So a 32-bit index of words cannot wrap between two lanes that are both in
/// range.
pub const MAX_BUFFER_BYTES: u64 = 15 << 30;

/// The offsets in the record that a kernel is called with.
pub mod call {
    /// The address of the argument block.
    pub const ARGUMENTS: i32 = 0;
    /// The address of the local memory.
    pub const LOCAL: i32 = 8;
    /// The address of the first frame, aligned to 64.
    pub const FRAMES: i32 = 16;
    /// 64 bits: the distance between frames.
    pub const FRAME_BYTES: i32 = 24;
    /// Three times 32 bits.
    pub const GROUP_SIZE: i32 = 32;
    /// Three times 32 bits.
    pub const GROUP_ID: i32 = 44;
}

pub struct Entry {
    pub function: FuncId,
    /// With both margins. The dynamic local memory is added to it.
    pub local_bytes: u32,
    pub frame_bytes: u32,
    /// Each row of the group needs a frame for every so many work-items; if zero, one frame serves
    /// the whole group.
    pub items_per_frame: u32,
}

/// What an emitter makes of a module.
#[derive(Default)]
pub struct Text {
    pub code: Vec<u8>,
    /// For each function, where it starts.
    pub offsets: Vec<u32>,
    /// For each function, the stack that it takes with its callees.
    pub stack_bytes: Vec<u32>,
    pub imports: Vec<(&'static str, u32)>,
}

pub fn write(entries: &[(&str, Entry)], text: &Text) -> Vec<u8> {
    let record = |out: &mut Vec<u8>, name: &str, numbers: &[u32]| {
        out.extend((name.len() as u32).to_le_bytes());
        out.extend(name.as_bytes());
        out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    };
    let mut out = (entries.len() as u32).to_le_bytes().to_vec();
    for &(name, Entry { function, local_bytes, frame_bytes, items_per_frame }) in entries {
        let offset = text.offsets[function.index()];
        let stack_bytes = text.stack_bytes[function.index()];
        record(&mut out, name, &[offset, stack_bytes, local_bytes, frame_bytes, items_per_frame]);
    }
    out.extend((text.imports.len() as u32).to_le_bytes());
    for &(name, offset) in &text.imports {
        record(&mut out, name, &[offset]);
    }
    out.extend(&text.code);
    out
}
