//! Lays out a program's constant and global variables in one image, which all its kernels share.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Space, Variable};

/// The limit for the image. It is more than any device holds, and less than the range of an offset
/// within a binding.
const MAX_BYTES: u64 = 1 << 40;

/// The initial contents of a program's constant and global variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramData {
    pub size: u64,
    pub align: u32,
    /// The initial bytes, each run with its offset. All other bytes are zero.
    pub pieces: Vec<(u64, Vec<u8>)>,
    pub pointers: Vec<DataPointer>,
}

/// The initial value at `offset` is the address of the variable at the offset `target`, plus
/// `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataPointer {
    pub offset: u64,
    pub target: u64,
    pub addend: i64,
}

impl ProgramData {
    pub fn of(module: &Module) -> Result<Self, Diagnostic> {
        let offsets = Self::offsets(module)?;
        let mut data = Self { align: 1, ..Self::default() };
        for (variable, &offset) in
            module.variables.iter().zip(&offsets).filter(|(variable, _)| is_data(variable))
        {
            data.size = offset + bytes(variable);
            data.align = data.align.max(variable.align);
            if !variable.bytes.is_empty() {
                data.pieces.push((offset, variable.bytes.clone()));
            }
            for pointer in &variable.pointers {
                data.pointers.push(DataPointer {
                    offset: offset + pointer.offset,
                    target: offsets[pointer.target.index()],
                    addend: pointer.addend,
                });
            }
        }
        Ok(data)
    }

    /// Returns the offset of each variable in the image, or zero for a local one.
    pub fn offsets(module: &Module) -> Result<Vec<u64>, Diagnostic> {
        let mut end = 0u64;
        let place = |variable: &Variable| {
            if !is_data(variable) {
                return Ok(0);
            }
            let offset = end.next_multiple_of(variable.align.into());
            end = offset.saturating_add(bytes(variable));
            if end > MAX_BYTES {
                let message = format!(
                    "the program's variables need {end} bytes, and the limit is {MAX_BYTES}"
                );
                return Err(Diagnostic::error(message).at(module.location(variable.pos)));
            }
            Ok(offset)
        };
        module.variables.iter().map(place).collect()
    }

    /// Returns the data with everything from the offset `first` on moved up by `distance`.
    #[must_use]
    pub fn moved(&self, first: u64, distance: u64) -> Self {
        let moved = |offset: u64| if offset >= first { offset + distance } else { offset };
        let pieces = self.pieces.iter().map(|(offset, bytes)| (moved(*offset), bytes.clone()));
        let pointers = self.pointers.iter().map(|pointer| DataPointer {
            offset: moved(pointer.offset),
            target: moved(pointer.target),
            ..*pointer
        });
        Self {
            size: self.size + distance,
            align: self.align,
            pieces: pieces.collect(),
            pointers: pointers.collect(),
        }
    }

    /// Returns the bytes of a variable from `offset` on, without any trailing zeros. Returns `None`
    /// beyond the image.
    pub fn bytes_at(&self, offset: u64) -> Option<&[u8]> {
        let piece = self.pieces[..self.pieces.partition_point(|piece| piece.0 <= offset)].last();
        let bytes = piece.and_then(|(start, bytes)| bytes.get((offset - start) as usize..));
        (offset < self.size).then(|| bytes.unwrap_or_default())
    }

    /// Returns the image, for the case that its first byte has the address `base`.
    pub fn image(&self, base: u64) -> Vec<u8> {
        let mut image = vec![0; self.size as usize];
        let mut put = |offset: u64, bytes: &[u8]| {
            image[offset as usize..][..bytes.len()].copy_from_slice(bytes)
        };
        for (offset, bytes) in &self.pieces {
            put(*offset, bytes);
        }
        for &DataPointer { offset, target, addend } in &self.pointers {
            put(offset, &base.wrapping_add(target).wrapping_add_signed(addend).to_le_bytes());
        }
        image
    }
}

pub(crate) fn is_data(variable: &Variable) -> bool {
    variable.space != Space::Local
}

/// Returns a variable's size in whole words, so that a store never touches a word of another
/// variable.
pub(crate) fn bytes(variable: &Variable) -> u64 {
    variable.size.unwrap_or(0).clamp(1, MAX_BYTES + 1).next_multiple_of(4)
}
