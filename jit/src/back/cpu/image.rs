//! Packs an emitter's output into the image that the `cpu` driver loads.

use petrary_target::cpu::{CodeImage, ImportSymbol, KernelSymbol, ScratchNeeds};

use crate::ir::FuncId;

/// The bytes that local memory keeps free at both ends. With them, a row of nearby lanes can be
/// loaded whole if any one of them is in range.
pub const MARGIN: u64 = 512;

/// A kernel that has been lowered.
pub struct LoweredKernel {
    pub function: FuncId,
    /// The kernel's memory. Its local memory includes both margins.
    pub scratch: ScratchNeeds,
}

/// The machine code that an emitter makes of a module.
#[derive(Default)]
pub struct TextSection {
    pub code: Vec<u8>,
    /// For each function, where it starts.
    pub offsets: Vec<u32>,
    /// For each function, the stack that it takes with its callees.
    pub stack_bytes: Vec<u32>,
    pub imports: Vec<ImportSymbol<'static>>,
}

/// Returns the bytes of the image. Each entry comes with its name.
pub fn write(
    entries: &[(&str, LoweredKernel)],
    text: TextSection,
    starts_in_order: bool,
) -> Vec<u8> {
    let kernels = entries.iter().map(|(name, entry)| KernelSymbol {
        name,
        offset: text.offsets[entry.function.index()],
        stack_bytes: text.stack_bytes[entry.function.index()],
        scratch: entry.scratch,
        starts_in_order,
    });
    CodeImage { kernels: kernels.collect(), imports: text.imports, code: &text.code }.to_bytes()
}
