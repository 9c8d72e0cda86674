//! A store in memory that is bounded in bytes, and drops what was used longest ago.

use std::hash::Hash;
use std::sync::Arc;

use lru::LruCache;
use petrary_drivers::sync::Mutex;
use rustc_hash::FxBuildHasher;

/// What it drops lives on for as long as something else holds it.
pub struct Recent<K, V: ?Sized>(Mutex<Contents<K, V>>);

struct Contents<K, V: ?Sized> {
    values: LruCache<K, (Arc<V>, u64), FxBuildHasher>,
    bytes: u64,
}

impl<K: Hash + Eq, V: ?Sized> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Contents {
            values: LruCache::unbounded_with_hasher(FxBuildHasher),
            bytes: 0,
        }))
    }
}

impl<K: Hash + Eq, V: ?Sized> Recent<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().values.get(key).map(|(value, _)| value.clone())
    }

    /// The newest value stays even if it exceeds the limit alone, or a large kernel would be made
    /// anew for each launch.
    pub fn put(&self, key: K, value: Arc<V>, bytes: u64, limit: u64) {
        // Unloading code can be slow, so this outlives the lock.
        let mut dropped = Vec::new();
        let contents = &mut *self.0.lock();
        contents.bytes += bytes;
        let mut old = contents.values.put(key, (value, bytes));
        loop {
            if let Some((value, bytes)) = old {
                contents.bytes -= bytes;
                dropped.push(value);
            }
            if contents.bytes <= limit || contents.values.len() == 1 {
                break;
            }
            old = contents.values.pop_lru().map(|(_, old)| old);
        }
    }
}
