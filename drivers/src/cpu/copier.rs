//! Spreads the host's large reads and writes of a buffer over all cores.

use std::sync::{Arc, Weak};

use super::pool::ThreadPool;
use crate::fork::Process;
use crate::host_memory;

/// Below this size, waking a worker costs about as much as its help gains.
const MIN_BYTES: usize = 4 << 20;

/// Copies with a device's threads, for as long as they exist. A buffer may outlive them.
pub struct Copier {
    pool: Weak<ThreadPool>,
    process: Process,
}

impl Copier {
    pub fn new(pool: &Arc<ThreadPool>) -> Self {
        Self { pool: Arc::downgrade(pool), process: Process::current() }
    }

    /// Copies bytes, and returns when that is done. The ranges may overlap.
    ///
    /// # Safety
    /// As for [`std::ptr::copy`].
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) {
        let is_apart = from.addr().abs_diff(to.addr()) >= bytes;
        if bytes >= MIN_BYTES
            && is_apart
            && !self.process.is_ancestor()
            && let Some(pool) = self.pool.upgrade()
        {
            // SAFETY: the caller vouches for the ranges, and they do not overlap.
            unsafe { pool.copy(from, to, bytes) }
        } else {
            // SAFETY: the caller vouches for the ranges.
            unsafe { host_memory::copy(from, to, bytes) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: usize = MIN_BYTES + 12_345;

    /// Copies within one vector, and compares it with the result of `copy_within`.
    fn check(copier: &Copier, from: usize, to: usize) {
        let mut bytes = Vec::from_iter((0..251).cycle().take(2 * BYTES + 100));
        let mut expected = bytes.clone();
        expected.copy_within(from..from + BYTES, to);
        let start: *mut u8 = bytes.as_mut_ptr();
        // SAFETY: `copy_within` has checked both ranges.
        unsafe { copier.copy(start.add(from), start.add(to), BYTES) };
        assert!(bytes == expected, "from {from} to {to}");
    }

    #[test]
    fn several_threads_copy_at_once_whether_or_not_the_ranges_overlap() {
        let pool = Arc::new(ThreadPool::new(3).unwrap());
        let copier = &Copier::new(&pool);
        std::thread::scope(|scope| {
            for (from, to) in [(3, BYTES + 10), (BYTES + 1, 1), (0, 1000), (1000, 0)] {
                scope.spawn(move || check(copier, from, to));
            }
        });
    }

    #[test]
    fn a_copier_outlives_its_threads() {
        let copier = Copier::new(&Arc::new(ThreadPool::new(2).unwrap()));
        check(&copier, 0, BYTES);
    }
}
