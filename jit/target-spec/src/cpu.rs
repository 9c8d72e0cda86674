//! The ABI between the CPU back end and the `cpu` driver: how a kernel is called, what its code
//! relies on, and the image that holds the code.

/// The smallest page size of any system. In global memory, inactive lanes are loaded only from the
/// page of an active one.
pub const PAGE_BYTES: u64 = 4096;

/// The largest buffer. With it, a 32-bit index of words cannot wrap between two lanes that are both
/// in range.
pub const MAX_BUFFER_BYTES: u64 = 15 << 30;

/// A kernel is a C function that runs one group.
pub type KernelFunction = unsafe extern "C" fn(*const GroupCall);

/// The argument of a [`KernelFunction`]. The back end reads it at the offsets of its fields.
#[repr(C)]
pub struct GroupCall {
    /// The launch's argument block.
    pub arguments: *const u8,
    /// The group's local memory.
    pub local: *mut u8,
    /// The first frame of private memory, aligned to 64 bytes.
    pub frames: *mut u8,
    /// The distance between frames.
    pub frame_bytes: u64,
    pub group_size: [u32; 3],
    pub group_id: [u32; 3],
}

/// The memory that a kernel needs in order to run one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScratchNeeds {
    /// The local memory of fixed size. The dynamic local memory is added to it.
    pub local_bytes: u32,
    /// The size of one frame of private memory.
    pub frame_bytes: u32,
    /// The group needs a frame for every so many work-items in each dimension. If they are zero,
    /// one frame serves the whole group.
    pub items_per_frame: [u32; 3],
}

/// Machine code and its symbols. It holds no host address, so it can be cached.
#[derive(Debug, PartialEq, Eq)]
pub struct CodeImage<'a> {
    pub kernels: Vec<KernelSymbol<'a>>,
    pub imports: Vec<ImportSymbol<'a>>,
    /// The code, which must be placed at the start of a page.
    pub code: &'a [u8],
}

/// A kernel in a [`CodeImage`].
#[derive(Debug, PartialEq, Eq)]
pub struct KernelSymbol<'a> {
    pub name: &'a str,
    /// Where the kernel's function starts in the code.
    pub offset: u32,
    /// The stack that the function takes, with its callees.
    pub stack_bytes: u32,
    pub scratch: ScratchNeeds,
    /// Whether the groups must start in the order of their ids.
    pub starts_in_order: bool,
}

/// A C maths function that the code calls.
#[derive(Debug, PartialEq, Eq)]
pub struct ImportSymbol<'a> {
    pub name: &'a str,
    /// The place in the code where the driver writes the function's 64-bit address.
    pub offset: u32,
}

impl<'a> CodeImage<'a> {
    /// Encodes the kernels, the imports and then the code. Numbers are 32 bits and little-endian,
    /// and each list and name starts with its length.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.extend((self.kernels.len() as u32).to_le_bytes());
        for kernel in &self.kernels {
            let ScratchNeeds { local_bytes, frame_bytes, items_per_frame } = kernel.scratch;
            write_name(&mut out, kernel.name);
            for number in [kernel.offset, kernel.stack_bytes, local_bytes, frame_bytes]
                .into_iter()
                .chain(items_per_frame)
                .chain([kernel.starts_in_order.into()])
            {
                out.extend(number.to_le_bytes());
            }
        }
        out.extend((self.imports.len() as u32).to_le_bytes());
        for import in &self.imports {
            write_name(&mut out, import.name);
            out.extend(import.offset.to_le_bytes());
        }
        out.extend(self.code);
        out
    }

    /// Decodes the result of [`CodeImage::to_bytes`]. Returns `None` if the bytes are malformed.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let input = &mut bytes;
        let mut kernels = Vec::new();
        for _ in 0..read_number(input)? {
            kernels.push(KernelSymbol {
                name: read_name(input)?,
                offset: read_number(input)?,
                stack_bytes: read_number(input)?,
                scratch: ScratchNeeds {
                    local_bytes: read_number(input)?,
                    frame_bytes: read_number(input)?,
                    items_per_frame: [
                        read_number(input)?,
                        read_number(input)?,
                        read_number(input)?,
                    ],
                },
                starts_in_order: read_number(input)? != 0,
            });
        }
        let mut imports = Vec::new();
        for _ in 0..read_number(input)? {
            imports.push(ImportSymbol { name: read_name(input)?, offset: read_number(input)? });
        }
        Some(Self { kernels, imports, code: bytes })
    }
}

fn write_name(out: &mut Vec<u8>, name: &str) {
    out.extend((name.len() as u32).to_le_bytes());
    out.extend(name.as_bytes());
}

fn read_number(input: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(input.split_off(..4)?.try_into().ok()?))
}

fn read_name<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let length = read_number(input)? as usize;
    str::from_utf8(input.split_off(..length)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_read_as_it_was_written_and_cut_symbols_are_refused() {
        let scratch = ScratchNeeds { local_bytes: 3, frame_bytes: 4, items_per_frame: [5, 1, 1] };
        let image = CodeImage {
            kernels: vec![KernelSymbol {
                name: "k",
                offset: 1,
                stack_bytes: 2,
                scratch,
                starts_in_order: true,
            }],
            imports: vec![ImportSymbol { name: "fma", offset: 6 }],
            code: &[7, 8],
        };
        let bytes = image.to_bytes();
        assert_eq!(CodeImage::parse(&bytes).as_ref(), Some(&image));
        for length in 0..bytes.len() - image.code.len() {
            assert_eq!(CodeImage::parse(&bytes[..length]), None);
        }
    }
}
