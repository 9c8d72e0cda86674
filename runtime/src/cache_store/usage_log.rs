//! Logs the entries of the cache folder that a thread uses, so that a warm-up can check that they
//! are still there at its end.

use std::cell::RefCell;

use super::key::EntryId;

thread_local! {
    /// The entries used so far, or `None` if the thread is not within [`log_entries_used`].
    static USED: RefCell<Option<Vec<EntryId>>> = const { RefCell::new(None) };
}

/// Logs an entry that is written to the cache folder, or read from it.
pub fn note_use(id: EntryId) {
    USED.with_borrow_mut(|used| {
        if let Some(used) = used {
            used.push(id);
        }
    });
}

/// Runs `work`, and adds the entries that it uses to `entries`.
pub fn log_entries_used<T>(entries: &mut Vec<EntryId>, work: impl FnOnce() -> T) -> T {
    USED.set(Some(Vec::new()));
    let result = work();
    entries.extend(USED.take().unwrap_or_default());
    result
}
