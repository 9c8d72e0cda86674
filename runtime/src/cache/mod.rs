//! The cache of compiled kernels: in memory, then on disk.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PETRARY_CACHE_DIR` | The folder; by default `petrary` in the platform's cache folder |
//! | `PETRARY_CACHE` | `on`; `off`, to leave the disk alone; `read-only`; or `required`, which makes compiling an error |
//!
//! Both are read once, at the first look-up. Anything wrong with the folder costs a compilation, never a result.

mod disk;

use std::any::Any;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use disk::Disk;
use lru::LruCache;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MEMORY_ENTRIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// Where this process has had its kernels' code from. A block counts once for each device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Kernels that were compiled.
    pub compiled: u64,
    /// Kernels that were found in memory.
    pub from_memory: u64,
    /// Kernels that were found on disk.
    pub from_disk: u64,
}

/// Where this process has had its kernels' code from, so far.
pub fn statistics() -> Statistics {
    let [compiled, from_memory, from_disk] = COUNTS.each_ref().map(|count| count.load(Relaxed));
    Statistics { compiled, from_memory, from_disk }
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Compiled,
    Memory,
    Disk,
}

static COUNTS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

pub(crate) fn count(origin: Origin) {
    COUNTS[origin as usize].fetch_add(1, Relaxed);
}

/// A hash of content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The key of an entry of some kind, which depends on the compiler's build too.
    pub fn of_entry(kind: &str, parts: &impl Serialize) -> Self {
        let all = (kind, env!("CARGO_PKG_VERSION"), petrary_jit::BUILD, parts);
        Self::of_bytes(&postcard::to_stdvec(&all).expect("keys are made of plain data"))
    }
}

pub(crate) struct Cache {
    memory: Mutex<LruCache<Key, Arc<dyn Any + Send + Sync>>>,
    disk: Option<Disk>,
    /// Whether compiling is forbidden.
    pub is_required: bool,
}

impl Cache {
    pub fn get() -> Result<&'static Self> {
        static CACHE: LazyLock<Result<Cache>> = LazyLock::new(Cache::from_environment);
        CACHE.as_ref().map_err(Clone::clone)
    }

    fn from_environment() -> Result<Self> {
        let mode = std::env::var_os("PETRARY_CACHE").unwrap_or_default();
        let (reads, writes, is_required) = match mode.to_str() {
            Some("" | "on") => (true, true, false),
            Some("off") => (false, false, false),
            Some("read-only") => (true, false, false),
            Some("required") => (true, true, true),
            _ => {
                let choices = "`on`, `off`, `read-only` or `required`";
                return Err(Error::invalid(format!("PETRARY_CACHE is `{}`, and must be {choices}", mode.display())));
            }
        };
        let named = std::env::var_os("PETRARY_CACHE_DIR").filter(|folder| !folder.is_empty());
        let folder = named.map(Into::into).or_else(|| Some(dirs::cache_dir()?.join("petrary")));
        let disk = folder.filter(|_| reads).map(|folder| Disk::new(&folder, writes));
        Ok(Self { memory: Mutex::new(LruCache::new(MEMORY_ENTRIES)), disk, is_required })
    }

    pub fn find<T: DeserializeOwned + Send + Sync + 'static>(&self, key: Key) -> Option<(Arc<T>, Origin)> {
        if let Some(entry) = self.memory.lock().get(&key) {
            return Some((entry.clone().downcast().ok()?, Origin::Memory));
        }
        let entry = Arc::new(postcard::from_bytes::<T>(&self.read(key)?).ok()?);
        self.memory.lock().put(key, entry.clone());
        Some((entry, Origin::Disk))
    }

    pub fn insert<T: Serialize + Send + Sync + 'static>(&self, key: Key, entry: T) -> Arc<T> {
        if self.writes()
            && let Ok(bytes) = postcard::to_stdvec(&entry)
        {
            self.write(key, &bytes);
        }
        let entry = Arc::new(entry);
        self.memory.lock().put(key, entry.clone());
        entry
    }

    /// From the disk alone.
    pub fn read(&self, key: Key) -> Option<Vec<u8>> {
        self.disk.as_ref()?.read(key)
    }

    /// To the disk alone.
    pub fn write(&self, key: Key, bytes: &[u8]) {
        self.disk.iter().for_each(|disk| disk.write(key, bytes));
    }

    pub fn writes(&self) -> bool {
        self.disk.as_ref().is_some_and(Disk::writes)
    }
}
