//! Buffers, and the scratch memory that holds kernels' local and private variables.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use petrary_target::cpu::MAX_BUFFER_BYTES;

use super::copier::Copier;
use crate::{DeviceMemory, Error, Result};

/// Unused bytes at both ends of a buffer, so that a kernel which strays a little does not harm the
/// heap.
const MARGIN: usize = 512;

const ALIGN: usize = 128;
const PAGE: usize = 4096;

/// From this size on, a buffer is worth huge pages.
const MAPPED_BYTES: usize = 4 << 20;

/// The memory that all buffers may take together. The driver must count it, because beyond a
/// container's limit an allocation succeeds and the process is killed later.
pub struct MemoryBudget {
    limit: u64,
    used: AtomicU64,
}

/// Some bytes of a budget, which return to the budget when this is dropped.
struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: u64,
}

impl MemoryBudget {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit: limit.unwrap_or(u64::MAX), used: AtomicU64::new(0) }
    }

    fn reserve(self: &Arc<Self>, bytes: u64) -> Result<Reservation> {
        let limit = self.limit;
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= limit);
        match self.used.try_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(_) => Ok(Reservation { budget: self.clone(), bytes }),
            Err(used) => Err(Error::OutOfMemory(format!(
                "a buffer of {bytes} bytes does not fit: others take {used}, and this process is \
                 limited to {limit}"
            ))),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// A buffer in the process's own memory.
pub struct CpuBuffer {
    start: NonNull<u8>,
    backing: Backing,
    copier: Copier,
    _reservation: Reservation,
}

enum Backing {
    Heap(Layout),
    Mapped { _pages: MmapRaw },
}

// SAFETY: a buffer owns its bytes, and the callers of its unsafe methods order all accesses.
unsafe impl Send for CpuBuffer {}
// SAFETY: the callers of the unsafe methods order all accesses.
unsafe impl Sync for CpuBuffer {}

fn map(bytes: usize) -> Option<MmapRaw> {
    MmapOptions::new().len(bytes).map_anon().ok().map(MmapRaw::from)
}

impl CpuBuffer {
    pub fn new(bytes: u64, budget: &Arc<MemoryBudget>, copier: Copier) -> Result<Self> {
        let reservation = budget.reserve(bytes)?;
        let memory = match usize::try_from(bytes) {
            Ok(size) if size < MAPPED_BYTES => Self::on_heap(size),
            Ok(size) if bytes <= MAX_BUFFER_BYTES => Self::mapped(size),
            _ => None,
        };
        let (start, backing) = memory.ok_or_else(|| {
            Error::OutOfMemory(format!("the host has no memory for a buffer of {bytes} bytes"))
        })?;
        Ok(Self { start, backing, copier, _reservation: reservation })
    }

    fn on_heap(size: usize) -> Option<(NonNull<u8>, Backing)> {
        let layout = Layout::from_size_align(size + 2 * MARGIN, ALIGN).ok()?;
        // A program may read a buffer that nothing has written, so its bytes are initialised.
        // SAFETY: the layout is not empty, and holds the margin.
        let start = unsafe { NonNull::new(alloc::alloc_zeroed(layout))?.add(MARGIN) };
        Some((start, Backing::Heap(layout)))
    }

    fn mapped(size: usize) -> Option<(NonNull<u8>, Backing)> {
        // Each buffer starts at another offset in its page. Otherwise all would compete for the
        // same cache lines.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let index = COUNT.fetch_add(1, Ordering::Relaxed);
        let skipped = MARGIN + index.wrapping_mul(5 * ALIGN) % PAGE;
        let pages = map(size.checked_add(skipped + MARGIN)?)?;
        // Huge pages are only a hint, so a refusal does not matter.
        #[cfg(target_os = "linux")]
        pages.advise(memmap2::Advice::HugePage).ok();
        let start = NonNull::new(pages.as_mut_ptr().wrapping_add(skipped))?;
        Some((start, Backing::Mapped { _pages: pages }))
    }

    fn at(&self, offset: u64) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset as usize)
    }
}

impl Drop for CpuBuffer {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: this is what `on_heap` allocated.
            unsafe { alloc::dealloc(self.start.as_ptr().sub(MARGIN), layout) };
        }
    }
}

impl DeviceMemory for CpuBuffer {
    fn address(&self) -> Option<u64> {
        Some(self.at(0).expose_provenance() as u64)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.at(0))
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unwritten.
        unsafe { self.copier.copy(self.at(offset), to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unused.
        unsafe { self.copier.copy(from.as_ptr(), self.at(offset), from.len()) };
        Ok(())
    }
}

/// The local and private memory of running groups: separate pages for each slot of the thread pool.
pub struct SlotScratch(Vec<MmapRaw>);

impl SlotScratch {
    pub fn new(bytes_per_slot: usize, slots: usize) -> Result<Self> {
        let all: Option<_> =
            (0..slots).map(|_| map(bytes_per_slot.next_multiple_of(16 * PAGE))).collect();
        all.map(Self).ok_or_else(|| {
            Error::OutOfMemory(format!(
                "the local and private memory of a group take {bytes_per_slot} bytes for each of \
                 {slots} threads"
            ))
        })
    }

    pub fn bytes_per_slot(&self) -> usize {
        self.0[0].len()
    }

    pub fn of_slot(&self, slot: usize) -> *mut u8 {
        self.0[slot].as_mut_ptr()
    }
}
