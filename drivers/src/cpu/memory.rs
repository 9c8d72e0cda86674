//! Buffers, and the scratch memory that holds what is local and private.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapOptions, MmapRaw};

use crate::{Error, Memory, Result};

/// Unused bytes at both ends of a buffer, so that a kernel which strays a little does not harm the heap.
const MARGIN: usize = 512;

/// Compiled code relies on no buffer being larger.
pub const MAX_BUFFER_BYTES: u64 = 15 << 30;

const ALIGN: usize = 128;
const PAGE: usize = 4096;

/// From this size on, a buffer is worth huge pages.
const MAPPED_BYTES: usize = 4 << 20;

pub struct Buffer {
    start: NonNull<u8>,
    backing: Backing,
}

enum Backing {
    Heap(Layout),
    Mapped { _pages: MmapRaw },
}

// SAFETY: a buffer owns its bytes, and the callers of its unsafe methods order all accesses.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

fn map(bytes: usize) -> Option<MmapRaw> {
    MmapOptions::new().len(bytes).map_anon().ok().map(MmapRaw::from)
}

impl Buffer {
    pub fn new(bytes: u64) -> Result<Self> {
        let size = usize::try_from(bytes).ok().filter(|_| bytes <= MAX_BUFFER_BYTES);
        let buffer = size.and_then(|size| if size < MAPPED_BYTES { Self::on_heap(size) } else { Self::mapped(size) });
        buffer.ok_or_else(|| Error::OutOfMemory(format!("the host cannot spare a buffer of {bytes} bytes")))
    }

    fn on_heap(size: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size + 2 * MARGIN, ALIGN).ok()?;
        // SAFETY: the layout is not empty, and holds the margin.
        let start = unsafe { NonNull::new(alloc::alloc(layout))?.add(MARGIN) };
        Some(Self { start, backing: Backing::Heap(layout) })
    }

    fn mapped(size: usize) -> Option<Self> {
        // Buffers that start at the same place in a page would compete for the same lines of the cache.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let skipped = MARGIN + MADE.fetch_add(1, Ordering::Relaxed).wrapping_mul(5 * ALIGN) % PAGE;
        let pages = map(size.checked_add(skipped + MARGIN)?)?;
        // Only a hint: small pages serve as well.
        #[cfg(target_os = "linux")]
        pages.advise(memmap2::Advice::HugePage).ok();
        let start = NonNull::new(pages.as_mut_ptr().wrapping_add(skipped))?;
        Some(Self { start, backing: Backing::Mapped { _pages: pages } })
    }

    fn at(&self, offset: u64) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset as usize)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: this is what `on_heap` allocated.
            unsafe { alloc::dealloc(self.start.as_ptr().sub(MARGIN), layout) };
        }
    }
}

impl Memory for Buffer {
    fn address(&self) -> Option<u64> {
        Some(self.at(0).expose_provenance() as u64)
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unwritten.
        unsafe { ptr::copy_nonoverlapping(self.at(offset), to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unused.
        unsafe { ptr::copy_nonoverlapping(from.as_ptr(), self.at(offset), from.len()) };
        Ok(())
    }
}

/// Pages of its own for each seat in the pool.
pub struct Scratch(Vec<MmapRaw>);

impl Scratch {
    pub fn new(bytes_per_seat: usize, seats: usize) -> Result<Self> {
        let all: Option<_> = (0..seats).map(|_| map(bytes_per_seat.next_multiple_of(16 * PAGE))).collect();
        all.map(Self).ok_or_else(|| {
            Error::OutOfMemory(format!(
                "the local and private memory of a group take {bytes_per_seat} bytes on each of {seats} cores"
            ))
        })
    }

    pub fn bytes_per_seat(&self) -> usize {
        self.0[0].len()
    }

    pub fn of_seat(&self, seat: usize) -> *mut u8 {
        self.0[seat].as_mut_ptr()
    }
}
