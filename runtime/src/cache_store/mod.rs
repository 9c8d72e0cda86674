//! The kernel cache's store: entries in memory, then in a folder, then in read-only layers. It
//! also writes and reads recordings and bundles. It knows nothing of what entries contain.

pub(crate) mod bundle;
mod claim;
mod folder;
mod key;
mod lru;
mod miss;
mod recipe;
mod recorded_launch;
pub(crate) mod recording;
mod settings;
mod statistics;
mod trust;
mod upkeep;
mod usage_log;

use std::any::Any;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Once, OnceLock};

pub use bundle::Imported;
use claim::{ActiveClaims, Claim};
pub use folder::Folder;
pub(crate) use key::{EntryId, EntryKind, Key};
pub(crate) use lru::BoundedLru;
pub(crate) use miss::CacheMiss;
use petrary_drivers::fork::PerProcess;
pub(crate) use recipe::Recipe;
pub(crate) use recorded_launch::{
    RecordedChild, RecordedLaunch, RecordedLaunches, RecordedProofs, VariantBlockers,
};
pub(crate) use recording::RecordedSource;
use recording::Recorder;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use settings::{Mode, Settings};
pub(crate) use statistics::{CacheCounter, count, take_thread_statistics};
pub use statistics::{Statistics, statistics};
pub use upkeep::{Amount, Usage, Verdict};
pub(crate) use usage_log::log_entries_used;

use crate::error::Result;

static CACHE: PerProcess<Result<KernelCache>> = PerProcess::new();
/// The settings that the program applied in place of the environment's, for a forked child's cache.
static APPLIED: OnceLock<Settings> = OnceLock::new();

/// Where an entry came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryOrigin {
    Made,
    Memory,
    Folder,
    Layer,
}

/// The process's kernel cache.
pub(crate) struct KernelCache {
    mode: Mode,
    memory: BoundedLru<EntryId, dyn Any + Send + Sync>,
    /// The size limit of each store in memory: `memory`, a device's loaded kernels, and its blocks.
    pub store_bytes: u64,
    folder: Option<Folder>,
    layers: Vec<Folder>,
    claims: ActiveClaims,
    pub recorder: Option<Recorder>,
    warning: Once,
}

impl KernelCache {
    pub fn get() -> Result<&'static Self> {
        let open =
            || Self::new(&APPLIED.get().cloned().map_or_else(Settings::from_environment, Ok)?);
        CACHE.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn new(settings: &Settings) -> Result<Self> {
        let open = |path: &Path| (settings.mode != Mode::Off).then(|| Folder::new(path, settings));
        let cache = Self {
            mode: settings.mode,
            memory: BoundedLru::default(),
            store_bytes: settings.memory_bytes / 3,
            folder: settings.folder.as_deref().and_then(open),
            layers: settings.layers.iter().filter_map(|path| open(path)).collect(),
            claims: ActiveClaims::default(),
            recorder: settings.recording.as_deref().map(Recorder::open).transpose()?,
            warning: Once::new(),
        };
        if let Some(layer) = cache.layers.iter().find(|layer| !layer.path().is_dir()) {
            cache.warn(format_args!("the cache layer {} is not a folder", layer.path().display()));
        }
        Ok(cache)
    }

    /// Returns whether compiling is forbidden.
    pub fn is_required(&self) -> bool {
        self.mode == Mode::Required
    }

    pub fn writes(&self) -> bool {
        self.writable().is_some()
    }

    /// Returns the folder that entries are written to, if there is one.
    pub fn writable(&self) -> Option<&Folder> {
        if self.mode == Mode::ReadOnly { None } else { self.folder.as_ref() }
    }

    /// Looks for an entry in memory and then on disk. Returns the result of `accept` for the first
    /// one that it does not refuse.
    pub fn find<T: DeserializeOwned + Send + Sync + 'static, R>(
        &self,
        id: EntryId,
        mut accept: impl FnMut(&Arc<T>) -> Result<R, CacheMiss>,
    ) -> Result<(R, EntryOrigin), CacheMiss> {
        let remembered = self.memory.get(&id).and_then(|entry| entry.downcast().ok());
        let miss = match remembered.as_ref().map(&mut accept) {
            Some(Ok(found)) => return Ok((found, EntryOrigin::Memory)),
            Some(Err(miss)) => Some(miss),
            None => None,
        };
        let found = self.search(id, |bytes| {
            let entry =
                Arc::new(postcard::from_bytes::<T>(&bytes).map_err(|_| CacheMiss::OtherVersion)?);
            let found = accept(&entry)?;
            self.remember(id, entry, bytes.len());
            Ok(found)
        });
        found.map_err(|on_disk| miss.unwrap_or(on_disk))
    }

    /// Reads an entry from the disk, bypassing memory.
    pub fn read(&self, id: EntryId) -> Result<(Vec<u8>, EntryOrigin), CacheMiss> {
        self.search(id, Ok)
    }

    fn search<R>(
        &self,
        id: EntryId,
        mut accept: impl FnMut(Vec<u8>) -> Result<R, CacheMiss>,
    ) -> Result<(R, EntryOrigin), CacheMiss> {
        let own = self.folder.iter().map(|folder| (folder, EntryOrigin::Folder));
        let mut first = None;
        for (folder, origin) in
            own.chain(self.layers.iter().map(|layer| (layer, EntryOrigin::Layer)))
        {
            match folder.read(id).and_then(|entry| accept(entry.contents)) {
                Ok(found) => {
                    if origin == EntryOrigin::Folder && self.writes() {
                        folder.touch(id);
                        usage_log::note_use(id);
                    }
                    return Ok((found, origin));
                }
                Err(CacheMiss::Absent) => {}
                Err(miss) => {
                    if let CacheMiss::Untrusted(_) | CacheMiss::Unreadable(..) = miss {
                        self.warn(format_args!("the cache is not used: {miss}"));
                    }
                    first.get_or_insert(miss);
                }
            }
        }
        Err(first.unwrap_or(if self.mode == Mode::Off {
            CacheMiss::Off
        } else {
            CacheMiss::Absent
        }))
    }

    /// Waits for any thread or process that is making this entry. The caller must look for the
    /// entry again before making it.
    pub fn claim(&self, id: EntryId) -> Claim<'_> {
        Claim::take(&self.claims, id, self.writable())
    }

    /// Like [`Self::claim`], for an entry that never goes to disk.
    pub fn claim_among_threads(&self, id: EntryId) -> Claim<'_> {
        Claim::take(&self.claims, id, None)
    }

    pub fn insert<T: Serialize + Send + Sync + 'static>(&self, id: EntryId, entry: T) -> Arc<T> {
        let bytes = postcard::to_stdvec(&entry).expect("entries are plain data");
        let entry = Arc::new(entry);
        self.write(id, &bytes);
        self.remember(id, entry.clone(), bytes.len());
        entry
    }

    fn remember(&self, id: EntryId, entry: Arc<dyn Any + Send + Sync>, packed_bytes: usize) {
        // Numbers and names take more room in memory than when they are serialised.
        self.memory.put(id, entry, 512 + 2 * packed_bytes as u64, self.store_bytes);
    }

    /// Writes an entry to the disk, bypassing memory.
    pub fn write(&self, id: EntryId, contents: &[u8]) {
        let Some(folder) = self.writable() else { return };
        if let Err(error) = folder.write(id, *key::BUILD, contents) {
            if matches!(id.kind, EntryKind::Code | EntryKind::Binary) {
                count(CacheCounter::NotStored);
            }
            self.warn(format_args!("cannot write the cache {}: {error}", folder.path().display()));
        } else {
            usage_log::note_use(id);
        }
    }

    /// Stores a source's recipe, or marks it as used. It must last as long as the code, since a
    /// bundle holds both.
    pub fn keep_recipe(&self, id: EntryId, recipe: impl FnOnce() -> Recipe) {
        let Some(folder) = self.writable() else { return };
        let exists = folder.touch(id);
        if !exists {
            self.write(id, &recipe().to_json());
        }
    }

    /// Prints a warning. A process prints only one, however much is wrong with its folders.
    fn warn(&self, message: std::fmt::Arguments<'_>) {
        self.warning.call_once(|| {
            _ = writeln!(std::io::stderr(), "warning: {message}");
        });
    }
}
