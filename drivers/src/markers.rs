//! Fences for APIs that have only events: each submission leaves a marker in an ordered queue.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::sync::Mutex;
use crate::{Result, StreamFence};

/// An event that completes after all the work before it.
pub(crate) trait FenceMarker {
    fn is_reached(&self) -> Result<bool>;
    fn wait(&self) -> Result<()>;
}

/// A submission polls the markers only if this many are pending, since each poll is a call into the
/// driver.
const POLL_THRESHOLD: usize = 64;

/// The markers of one stream, which count as its fences.
pub(crate) struct FenceMarkers<M>(Mutex<MarkerQueue<M>>);

struct MarkerQueue<M> {
    completed: StreamFence,
    /// One marker for each fence after `completed`. Waiting threads hold clones.
    pending: VecDeque<Arc<M>>,
    /// Markers that have been reached, and can be used again because nobody else holds them.
    spare: Vec<Arc<M>>,
}

impl<M: FenceMarker> FenceMarkers<M> {
    pub fn new() -> Self {
        Self(Mutex::new(MarkerQueue { completed: 0, pending: VecDeque::new(), spare: Vec::new() }))
    }

    /// Makes a submission, and returns its fence. `enqueue` starts the work and returns the marker
    /// that follows it. It is offered an old marker to use again, and runs on one thread at a time.
    pub fn submit(
        &self,
        enqueue: impl FnOnce(Option<Arc<M>>) -> Result<Arc<M>>,
    ) -> Result<StreamFence> {
        let mut state = self.0.lock();
        if state.spare.is_empty() && state.pending.len() >= POLL_THRESHOLD {
            state.poll()?;
        }
        let marker = enqueue(state.spare.pop())?;
        state.pending.push_back(marker);
        Ok(state.completed + state.pending.len() as StreamFence)
    }

    pub fn completed(&self) -> Result<StreamFence> {
        let mut state = self.0.lock();
        state.poll()?;
        Ok(state.completed)
    }

    /// Returns the fence's marker, or `None` if the fence is known to have completed.
    pub fn pending(&self, fence: StreamFence) -> Option<Arc<M>> {
        let state = self.0.lock();
        Some(state.pending[fence.checked_sub(state.completed + 1)? as usize].clone())
    }

    pub fn wait(&self, fence: StreamFence) -> Result<()> {
        let Some(marker) = self.pending(fence) else { return Ok(()) };
        marker.wait()?;
        drop(marker);
        self.0.lock().retire(fence);
        Ok(())
    }
}

impl<M: FenceMarker> MarkerQueue<M> {
    /// Retires the markers that have been reached.
    fn poll(&mut self) -> Result<()> {
        while let Some(marker) = self.pending.front() {
            if !marker.is_reached()? {
                break;
            }
            self.retire(self.completed + 1);
        }
        Ok(())
    }

    /// Notes that all fences up to this one have completed.
    fn retire(&mut self, fence: StreamFence) {
        let count = fence.saturating_sub(self.completed);
        self.completed += count;
        self.spare.extend(
            self.pending.drain(..count as usize).filter(|marker| Arc::strong_count(marker) == 1),
        );
    }
}

/// Returns the markers of other streams that a submission has to wait for.
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) fn markers_to_wait_for<'a, M: FenceMarker + 'a>(
    streams: impl Iterator<Item = &'a FenceMarkers<M>>,
    submission: &crate::Submission<'_>,
) -> smallvec::SmallVec<[Arc<M>; crate::MAX_STREAMS]> {
    let others = streams
        .zip(submission.after)
        .enumerate()
        .filter(|&(index, (_, fence))| index != submission.stream && fence > 0);
    others.filter_map(|(_, (markers, fence))| markers.pending(fence)).collect()
}
