//! Counts this process's compilations and cache hits.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts of this process's compilations and cache hits. Each variant of a kernel counts, and a
/// block counts once for each device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Sources that were parsed.
    pub parsed: u64,
    /// Kernels that were compiled.
    pub compiled: u64,
    /// Kernels that were found in memory.
    pub from_memory: u64,
    /// Kernels that were found on disk.
    pub from_disk: u64,
    /// Kernels that a vendor's driver was given to compile.
    pub driver_compiled: u64,
    /// Kernels that a vendor's driver loaded from a cached binary.
    pub driver_from_disk: u64,
    /// Code and binaries that could not be written to the cache folder.
    pub not_stored: u64,
    /// Entries that were evicted to keep the folder within its size limit, although they had been
    /// used since the cache was opened.
    pub displaced: u64,
}

/// One of the fields of [`Statistics`].
#[derive(Clone, Copy)]
pub enum CacheCounter {
    Parsed,
    Compiled,
    FromMemory,
    FromDisk,
    DriverCompiled,
    DriverFromDisk,
    NotStored,
    Displaced,
}

const COUNTS: usize = CacheCounter::Displaced as usize + 1;

static OF_PROCESS: [AtomicU64; COUNTS] = [const { AtomicU64::new(0) }; COUNTS];

thread_local! {
    static OF_THREAD: Cell<[u64; COUNTS]> = const { Cell::new([0; COUNTS]) };
}

pub fn count(what: CacheCounter) {
    OF_PROCESS[what as usize].fetch_add(1, Relaxed);
    OF_THREAD.with(|counts| counts.as_array_of_cells()[what as usize].update(|count| count + 1));
}

/// Returns this process's counts of compilations and cache hits so far.
pub fn statistics() -> Statistics {
    Statistics::of(OF_PROCESS.each_ref().map(|count| count.load(Relaxed)))
}

/// Returns this thread's counts since its last call, and resets them.
pub fn take_thread_statistics() -> Statistics {
    Statistics::of(OF_THREAD.take())
}

impl Statistics {
    fn of(counts: [u64; COUNTS]) -> Self {
        let get = |counter: CacheCounter| counts[counter as usize];
        Self {
            parsed: get(CacheCounter::Parsed),
            compiled: get(CacheCounter::Compiled),
            from_memory: get(CacheCounter::FromMemory),
            from_disk: get(CacheCounter::FromDisk),
            driver_compiled: get(CacheCounter::DriverCompiled),
            driver_from_disk: get(CacheCounter::DriverFromDisk),
            not_stored: get(CacheCounter::NotStored),
            displaced: get(CacheCounter::Displaced),
        }
    }
}
