//! Prints what a kernel's `printf`s left.

use petrary_jit::print::{self, CAPACITY, OUTPUT_BYTES};

use super::console;
use super::scratch::Piece;
use crate::plain::as_bytes_mut;
use crate::program::Outline;

/// Leaves the memory ready for another launch. The program's data is at the integer `base`.
///
/// # Safety
/// The piece is a launch's output, and that launch has completed.
pub unsafe fn flush(piece: &Piece, outline: &Outline, base: u64) -> petrary_drivers::Result<()> {
    let mut claimed = [0u64];
    // SAFETY: the caller's.
    unsafe { piece.memory.read(piece.offset, as_bytes_mut(&mut claimed)) }?;
    let mut words = vec![0u64; claimed[0].min(CAPACITY + 1) as usize];
    if words.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller's, and the words are within the capacity.
    unsafe {
        piece.memory.read(piece.offset + 8, as_bytes_mut(&mut words))?;
        piece.memory.write(piece.offset, &[0; 8])?;
    }
    console::STDOUT.write(print::decode(&words, &outline.data, base, crate::formatters::format));
    if claimed[0] > CAPACITY {
        let limit = OUTPUT_BYTES >> 20;
        let warning = format!(
            "warning: a launch's `printf` values passed {limit} MiB, and the rest were dropped\n"
        );
        console::STDERR.write(warning.into_bytes());
    }
    Ok(())
}
