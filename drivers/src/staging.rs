//! Copies between a discrete GPU and the host's ordinary memory, through staging buffers.
//!
//! Only pinned memory crosses the bus, and one core fills it several times more slowly than the bus
//! empties it. So a large copy is shared among threads that each have a staging buffer.

use std::thread;

use crate::Result;
use crate::sync::Mutex;

/// The size of a staging buffer.
pub(crate) const PIECE_BYTES: usize = 2 << 20;
/// A copy gets one thread for every this many bytes.
const BYTES_PER_THREAD: usize = 8 << 20;
const MAX_THREADS: usize = 8;

/// A driver's staging buffers. They are kept for the next copy, since pinning memory is slow.
pub(crate) struct StagingPool<S> {
    cores: usize,
    spare: Mutex<Vec<S>>,
}

impl<S: Sync> StagingPool<S> {
    pub fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { cores, spare: Mutex::default() }
    }

    /// Returns the number of threads that share a copy of this size.
    pub fn threads_for(&self, bytes: usize) -> usize {
        (bytes / BYTES_PER_THREAD).clamp(1, self.cores.min(MAX_THREADS))
    }

    /// Returns a staging buffer for each thread. `make` is called for those that the pool lacks.
    pub fn take(&self, threads: usize, make: impl Fn() -> Result<S>) -> Result<Vec<S>> {
        let spare = || self.spare.lock().pop();
        (0..threads).map(|_| spare().map_or_else(&make, Ok)).collect()
    }

    /// Copies pieces of [`PIECE_BYTES`] on one thread for each staging buffer, and keeps those
    /// buffers. `copy` gets a piece with its place on the device, of which `start` is the first.
    pub fn copy_in_parallel<P>(
        &self,
        stages: Vec<S>,
        start: u64,
        pieces: impl Iterator<Item = P> + Send,
        copy: impl Fn(&S, u64, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces = Mutex::new((start..).step_by(PIECE_BYTES).zip(pieces));
        let work = |stage| {
            std::iter::from_fn(|| pieces.lock().next())
                .try_for_each(|(place, piece)| copy(stage, place, piece))
        };
        let outcome = thread::scope(|scope| {
            // If a thread cannot be started, the others copy its pieces.
            let start =
                |stage| thread::Builder::new().spawn_scoped(scope, move || work(stage)).ok();
            let helpers: Vec<_> = stages[1..].iter().filter_map(start).collect();
            let own = work(&stages[0]);
            helpers
                .into_iter()
                .map(|helper| helper.join().expect("a copy does not panic"))
                .fold(own, Result::and)
        });
        self.spare.lock().extend(stages);
        outcome
    }
}
