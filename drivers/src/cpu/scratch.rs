//! Keeps scratch memory from one dispatch to the next, and frees large amounts once they are idle.
//!
//! Dispatches can share scratch memory, since a slot of the thread pool runs one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::memory::SlotScratch;
use crate::Result;
use crate::sync::Mutex;

/// Scratch memory with up to this many bytes for each slot is kept for good.
const SMALL_BYTES: usize = 1 << 20;

/// How long larger scratch memory stays unused before it is freed. New pages are slow to touch, so
/// launches in a row must find the old ones.
pub const IDLE_TIME: Duration = Duration::from_millis(500);

/// Each launch locks this, so it must share no cache line with what the pool's threads spin on.
#[derive(Default)]
#[repr(align(128))]
pub struct ScratchCache {
    state: Mutex<ScratchState>,
    /// Whether `state.large` holds anything. It is read without the lock.
    has_large: AtomicBool,
}

#[derive(Default)]
struct ScratchState {
    small: Option<Arc<SlotScratch>>,
    /// The large memory in use, followed by any larger that has replaced it.
    large: Vec<LargeScratch>,
}

struct LargeScratch {
    memory: Arc<SlotScratch>,
    /// When the memory was last handed out, or last seen in a task.
    last_use: Instant,
}

impl LargeScratch {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.memory) > 1
    }
}

impl ScratchCache {
    /// Returns scratch memory with at least this many bytes for each slot.
    pub fn get(&self, bytes_per_slot: usize, slots: usize) -> Result<Arc<SlotScratch>> {
        let fits = |memory: &SlotScratch| memory.bytes_per_slot() >= bytes_per_slot;
        let allocate = || SlotScratch::new(bytes_per_slot, slots).map(Arc::new);
        let mut state = self.state.lock();
        if let Some(small) = &state.small
            && fits(small)
        {
            return Ok(small.clone());
        }
        if bytes_per_slot <= SMALL_BYTES {
            return Ok(state.small.insert(allocate()?).clone());
        }
        if let Some(large) = state.large.last_mut()
            && fits(&large.memory)
        {
            large.last_use = Instant::now();
            return Ok(large.memory.clone());
        }
        state.large.retain(LargeScratch::is_in_use);
        let memory = allocate()?;
        state.large.push(LargeScratch { memory: memory.clone(), last_use: Instant::now() });
        self.has_large.store(true, Ordering::Relaxed);
        Ok(memory)
    }

    /// Whether there is memory that [`Self::free_idle`] will free some day.
    pub fn has_large(&self) -> bool {
        self.has_large.load(Ordering::Relaxed)
    }

    /// Frees the large memory that no task has held for [`IDLE_TIME`].
    pub fn free_idle(&self, now: Instant) {
        let mut state = self.state.lock();
        for large in &mut state.large {
            if large.is_in_use() {
                large.last_use = now;
            }
        }
        let is_idle = |large: &mut LargeScratch| now - large.last_use >= IDLE_TIME;
        let idle = Vec::from_iter(state.large.extract_if(.., is_idle));
        self.has_large.store(!state.large.is_empty(), Ordering::Relaxed);
        // Unmapping is slow, so launches must not wait for it.
        drop(state);
        drop(idle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_memory_is_reused_until_it_has_been_idle_and_small_memory_stays() -> Result<()> {
        let cache = ScratchCache::default();
        let start = Instant::now();
        let small = Arc::downgrade(&cache.get(SMALL_BYTES, 2)?);
        let large = Arc::downgrade(&cache.get(3 * SMALL_BYTES, 2)?);
        cache.free_idle(start);
        let in_task = cache.get(2 * SMALL_BYTES, 2)?;
        assert_eq!(Arc::as_ptr(&in_task), large.as_ptr());

        let much_later = Instant::now() + 100 * IDLE_TIME;
        cache.free_idle(much_later);
        drop(in_task);
        cache.free_idle(much_later + IDLE_TIME / 2);
        assert!(large.upgrade().is_some() && cache.has_large());

        // Launches that need little do not keep the large memory alive.
        let in_task = cache.get(1, 2)?;
        cache.free_idle(much_later + IDLE_TIME);
        assert!(large.upgrade().is_none() && !cache.has_large());
        assert_eq!(Arc::as_ptr(&in_task), small.as_ptr());
        Ok(())
    }
}
