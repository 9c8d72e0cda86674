//! A map in memory that is bounded in bytes, and evicts the least recently used values.

use std::hash::Hash;
use std::sync::Arc;

use lru::LruCache;
use petrary_drivers::sync::Mutex;
use rustc_hash::FxBuildHasher;

/// A bounded map. An evicted value lives on for as long as something else holds it.
pub struct BoundedLru<K, V: ?Sized>(Mutex<LruContents<K, V>>);

struct LruContents<K, V: ?Sized> {
    values: LruCache<K, (Arc<V>, u64), FxBuildHasher>,
    bytes: u64,
}

impl<K: Hash + Eq, V: ?Sized> Default for BoundedLru<K, V> {
    fn default() -> Self {
        Self(Mutex::new(LruContents {
            values: LruCache::unbounded_with_hasher(FxBuildHasher),
            bytes: 0,
        }))
    }
}

impl<K: Hash + Eq, V: ?Sized> BoundedLru<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().values.get(key).map(|(value, _)| value.clone())
    }

    /// Inserts a value, and evicts others to stay within `limit`. The new value stays even if it
    /// exceeds the limit alone, or else a large kernel would be rebuilt for each launch.
    pub fn put(&self, key: K, value: Arc<V>, bytes: u64, limit: u64) {
        // Unloading code can be slow, so evicted values are dropped after the lock is released.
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
