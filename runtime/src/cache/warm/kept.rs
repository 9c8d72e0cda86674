//! Sees that a warm-up leaves in the cache folder what it has put or found there.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use super::{Outcome, Status};
use crate::cache::{Cache, Id};
use crate::error::Error;

thread_local! {
    /// `None` unless the thread is within [`watch`].
    static USED: RefCell<Option<Vec<Id>>> = const { RefCell::new(None) };
}

/// Hears of each entry that is written to the cache folder, or read from it.
pub fn note_use(id: Id) {
    USED.with_borrow_mut(|used| {
        if let Some(used) = used {
            used.push(id);
        }
    });
}

/// Does some work, and adds the entries that it used to a list.
pub fn watch<T>(entries: &mut Vec<Id>, work: impl FnOnce() -> T) -> T {
    USED.set(Some(Vec::new()));
    let result = work();
    entries.extend(USED.take().unwrap_or_default());
    result
}

/// Makes a failure of an outcome whose entries had to go for the folder to keep to its size.
pub fn fail_if_evicted(outcome: &mut Outcome) {
    let Some(folder) = Cache::get().ok().and_then(Cache::writable) else { return };
    let is_warm = matches!(outcome.status, Status::Built | Status::Cached);
    if is_warm
        && folder.has_evicted.load(Relaxed)
        && outcome.entries.iter().any(|&id| !folder.has(id))
    {
        let path = folder.path().display();
        let limit = bytesize::ByteSize(folder.limit);
        let message = format!(
            "what was warmed has been evicted from {path}, which holds {limit}; raise \
             PETRARY_CACHE_SIZE"
        );
        outcome.status = Status::Failed(Error::File { message });
    }
}
