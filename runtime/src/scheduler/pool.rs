//! Allocates the memory of buffers. Freed memory is pooled for the next buffer of about the same
//! size, because drivers are slow to allocate and to free.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use petrary_drivers::fork::Process;
use petrary_drivers::sync::Mutex;
use petrary_drivers::{DeviceMemory, HostMemory, Placement};
use rustc_hash::FxHashMap;

use super::engine::Engine;
use crate::error::{Error, Result};

/// The most that the pool keeps, unless a sixteenth of the device's memory is less.
const MAX_SPARE_BYTES: u64 = 1 << 30;
/// Beyond this many bytes of dropped buffers that commands still hold, an allocation waits for
/// those commands.
const MAX_DROPPED_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub(super) struct MemoryPool {
    spare: Mutex<FreeMemory>,
    /// The bytes of dropped buffers that commands still hold.
    dropped_bytes: AtomicU64,
}

#[derive(Default)]
struct FreeMemory {
    by_size: FxHashMap<u64, Vec<Arc<dyn DeviceMemory>>>,
    bytes: u64,
}

/// A block of device memory. It returns to the pool when no buffer and no command holds it.
pub(crate) struct DeviceAllocation {
    pub memory: Arc<dyn DeviceMemory>,
    engine: Weak<Engine>,
    made_in: Process,
    /// Whether the memory is the process's own, so that a forked child has a copy.
    is_on_cpu: bool,
    /// Whether kernels on any `cpu` device can use the memory in place.
    suits_cpu_kernels: bool,
    /// The size, or zero for memory that the program or another library owns.
    bytes: u64,
    /// The bytes that this allocation has added to the pool's `dropped_bytes`.
    dropped_bytes: AtomicU64,
}

impl Engine {
    /// Allocates at least `bytes`, from the pool if possible.
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<Arc<DeviceAllocation>> {
        self.check_process()?;
        // Sizes are rounded up so that they can be reused, which wastes at most an eighth.
        let step = (bytes.max(1).next_power_of_two() / 16).max(256);
        let rounded = bytes
            .max(1)
            .next_multiple_of(step)
            .min(self.info.limits.allocation_bytes / 4 * 4)
            .max(bytes);
        let mut memory = self.pool.take(rounded);
        // If memory is overcommitted, the process is killed before any allocation fails.
        if memory.is_none() && self.pool.dropped_bytes.load(Relaxed) > MAX_DROPPED_BYTES {
            self.drain();
            memory = self.pool.take(rounded);
        }
        let memory = match memory {
            Some(memory) => memory,
            None => self.allocate_from_driver(rounded, Placement::Device)?,
        };
        Ok(self.wrap_memory(memory, rounded))
    }

    /// Wraps a driver's memory as an allocation. `bytes` is zero for another library's memory.
    pub fn wrap_memory(
        self: &Arc<Self>,
        memory: Arc<dyn DeviceMemory>,
        bytes: u64,
    ) -> Arc<DeviceAllocation> {
        Arc::new(DeviceAllocation {
            memory,
            engine: Arc::downgrade(self),
            made_in: self.opened_in,
            is_on_cpu: self.info.capabilities.is_in_process,
            suits_cpu_kernels: self.info.capabilities.is_in_process,
            bytes,
            dropped_bytes: AtomicU64::new(0),
        })
    }

    /// Frees all memory that is kept for reuse, and returns its size in bytes.
    pub fn release_pools(&self) -> u64 {
        let buffers = std::mem::take(&mut *self.pool.spare.lock());
        buffers.bytes + self.scratch.release()
    }

    pub(super) fn allocate_from_driver(
        &self,
        bytes: u64,
        placement: Placement,
    ) -> Result<Arc<dyn DeviceMemory>> {
        let mut outcome = self.driver.allocate(bytes, placement);
        if let Err(petrary_drivers::Error::OutOfMemory(_)) = outcome {
            // Commands in flight may be all that holds some buffers.
            self.drain();
            drop(std::mem::take(&mut *self.pool.spare.lock()));
            outcome = self.driver.allocate(bytes, placement);
        }
        outcome.map_err(|error| self.error(error))
    }
}

impl MemoryPool {
    fn take(&self, bytes: u64) -> Option<Arc<dyn DeviceMemory>> {
        let mut spare = self.spare.lock();
        let memory = spare.by_size.get_mut(&bytes)?.pop()?;
        spare.bytes -= bytes;
        Some(memory)
    }
}

impl DeviceAllocation {
    /// Wraps memory of the host's, which belongs to no device.
    pub fn of_host(memory: HostMemory, suits_cpu_kernels: bool) -> Arc<Self> {
        Arc::new(Self {
            memory: Arc::new(memory),
            engine: Weak::new(),
            made_in: Process::current(),
            is_on_cpu: true,
            suits_cpu_kernels,
            bytes: 0,
            dropped_bytes: AtomicU64::new(0),
        })
    }

    /// Returns the id of the allocation's device, if it has one that is open.
    pub(super) fn device(&self) -> Option<String> {
        self.engine.upgrade().map(|engine| engine.id.clone())
    }

    pub fn is_on(&self, engine: &Arc<Engine>) -> bool {
        std::ptr::eq(self.engine.as_ptr(), Arc::as_ptr(engine))
            || self.suits_cpu_kernels && engine.info.capabilities.is_in_process
    }

    /// Returns an error in a forked child, unless the child has a copy of the memory.
    pub(super) fn check_process(&self) -> Result<()> {
        if self.made_in.is_ancestor() && !self.is_on_cpu {
            let message =
                "the buffer is on a device that does not survive fork(); make it in the child"
                    .into();
            return Err(Error::DeviceLost { message });
        }
        Ok(())
    }

    /// Returns whether the device treats a use of any part of the memory as a use of all of it.
    pub(super) fn is_bound_whole(&self) -> bool {
        self.memory.address().is_none()
    }

    pub fn is_borrowed(&self) -> bool {
        self.bytes == 0
    }

    pub fn error(&self, error: petrary_drivers::Error) -> Error {
        match self.engine.upgrade() {
            Some(engine) => engine.error(error),
            None => Error::from_driver("a device that has been closed", error),
        }
    }

    /// Records that the allocation's buffer was dropped, if commands still hold the memory.
    pub(super) fn note_dropped(self: Arc<Self>) {
        if let Some(engine) = self.engine.upgrade()
            && Arc::strong_count(&self) > 1
        {
            let counted = self.dropped_bytes.swap(self.bytes, Relaxed);
            engine.pool.dropped_bytes.fetch_add(self.bytes - counted, Relaxed);
        }
    }
}

impl Drop for DeviceAllocation {
    fn drop(&mut self) {
        if self.made_in.is_ancestor() {
            // Freeing a device's memory in a forked child could free the parent's.
            if !self.is_on_cpu {
                std::mem::forget(self.memory.clone());
            }
            return;
        }
        if self.is_borrowed() {
            return;
        }
        let Some(engine) = self.engine.upgrade() else { return };
        engine.pool.dropped_bytes.fetch_sub(*self.dropped_bytes.get_mut(), Relaxed);
        let limit = MAX_SPARE_BYTES.min(engine.info.limits.memory_bytes / 16);
        if self.bytes <= limit {
            let mut spare = engine.pool.spare.lock();
            // Empty a full pool, so that sizes which are no longer used cannot keep others out.
            if spare.bytes + self.bytes > limit {
                *spare = FreeMemory::default();
            }
            spare.bytes += self.bytes;
            spare.by_size.entry(self.bytes).or_default().push(self.memory.clone());
        }
    }
}
