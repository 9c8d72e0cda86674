//! Keeps batches of work short enough for a GPU's watchdog, which times all that a driver is handed
//! at once and may allow it two seconds. The dispatches of one submission, such as a sequence's,
//! are handed over in batches that are short or hold a single dispatch.

use crate::Dispatch;

/// A slow GPU gets through this many work-items without loops in a fraction of a second.
const MAX_BATCH_ITEMS: u64 = 1 << 26;

/// The work in the batch that is being filled.
#[derive(Default)]
pub struct WatchdogBatch {
    items: u64,
}

impl WatchdogBatch {
    /// Adds some dispatches. Returns `true` if they start a new batch, so that the previous batch
    /// must be handed over first.
    pub fn add(&mut self, dispatches: &[Dispatch]) -> bool {
        let items = dispatches.iter().map(items).fold(0, u64::saturating_add);
        let sum = self.items.saturating_add(items);
        let is_full = self.items > 0 && sum > MAX_BATCH_ITEMS;
        self.items = if is_full { items } else { sum };
        is_full
    }
}

/// Returns the cost of a dispatch in work-items. A kernel with a loop counts as endless.
fn items(dispatch: &Dispatch) -> u64 {
    if dispatch.has_loop {
        return u64::MAX;
    }
    dispatch
        .groups
        .iter()
        .chain(&dispatch.shape.size)
        .fold(1, |items, &count| items.saturating_mul(count.into()))
}

/// Cuts dispatches into runs, each of which fits a batch.
#[cfg(feature = "vulkan")]
pub fn split_into_batches(dispatches: &[Dispatch]) -> impl Iterator<Item = &[Dispatch]> {
    let mut batch = WatchdogBatch::default();
    batch.add(dispatches.get(..1).unwrap_or_default());
    dispatches.chunk_by(move |_, next| !batch.add(std::slice::from_ref(next)))
}
