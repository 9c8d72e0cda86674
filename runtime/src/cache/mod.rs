//! The cache of compiled kernels: in memory, then on disk. `docs/cache.md` is its manual.
//!
//! It needs no setting up: [`Settings`] come from the environment at the first build. Anything
//! wrong with a cache folder costs a compilation, never a result. A [`Warmup`] fills the cache
//! ahead of need, a [`Folder`] is looked after as `petrary cache` does it, and [`statistics`] tell
//! what the cache has spared.

mod bundle;
mod claim;
mod folder;
mod key;
mod manifest;
mod miss;
mod recent;
mod recipe;
mod recording;
mod settings;
mod statistics;
mod trust;
mod upkeep;
mod warm;

use std::any::Any;
use std::io::Write;
use std::sync::{Arc, Once, OnceLock};

pub use bundle::Imported;
use claim::{Claim, Turns};
pub use folder::Folder;
pub(crate) use key::{Id, Key, Kind};
pub(crate) use miss::Miss;
use petrary_drivers::fork::PerProcess;
pub(crate) use recent::Recent;
pub(crate) use recipe::Recipe;
pub(crate) use recording::{Recorded, Recorder};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use settings::{Mode, Settings};
pub(crate) use statistics::{Count, count};
pub use statistics::{Statistics, statistics};
pub use upkeep::{Amount, Usage, Verdict};
pub use warm::{Outcome, Status, Warming, Warmup};

use crate::error::Result;

static CACHE: PerProcess<Result<Cache>> = PerProcess::new();
/// What the program chose in place of the environment's settings, for the cache of a forked child.
static APPLIED: OnceLock<Settings> = OnceLock::new();

/// Where an entry was had from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Made,
    Memory,
    Folder,
    Layer,
}

pub(crate) struct Cache {
    mode: Mode,
    memory: Recent<Id, dyn Any + Send + Sync>,
    /// The bound of each store in memory: this one, and a device's loaded kernels and its blocks.
    pub store_bytes: u64,
    folder: Option<Folder>,
    layers: Vec<Folder>,
    turns: Turns,
    pub recorder: Option<Recorder>,
    warning: Once,
}

impl Cache {
    pub fn get() -> Result<&'static Self> {
        let open =
            || Self::new(&APPLIED.get().cloned().map_or_else(Settings::from_environment, Ok)?);
        CACHE.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn new(settings: &Settings) -> Result<Self> {
        let reads = settings.mode != Mode::Off;
        let cache = Self {
            mode: settings.mode,
            memory: Recent::default(),
            store_bytes: settings.memory_bytes / 3,
            folder: settings.folder.iter().find(|_| reads).map(|path| Folder::new(path, settings)),
            layers: settings
                .layers
                .iter()
                .filter(|_| reads)
                .map(|path| Folder::new(path, settings))
                .collect(),
            turns: Turns::default(),
            recorder: settings.recording.as_deref().map(Recorder::open).transpose()?,
            warning: Once::new(),
        };
        if let Some(layer) = cache.layers.iter().find(|layer| !layer.path().is_dir()) {
            cache.warn(format_args!("the cache layer {} is no folder", layer.path().display()));
        }
        Ok(cache)
    }

    /// Whether compiling is forbidden.
    pub fn is_required(&self) -> bool {
        self.mode == Mode::Required
    }

    pub fn writes(&self) -> bool {
        self.writable().is_some()
    }

    fn writable(&self) -> Option<&Folder> {
        self.folder.as_ref().filter(|_| self.mode != Mode::ReadOnly)
    }

    /// What `accept` makes of the first entry that it does not refuse.
    pub fn find<T: DeserializeOwned + Send + Sync + 'static, R>(
        &self,
        id: Id,
        mut accept: impl FnMut(&Arc<T>) -> Result<R, Miss>,
    ) -> Result<(R, Origin), Miss> {
        let remembered = self.memory.get(&id).and_then(|entry| entry.downcast().ok());
        let miss = match remembered.as_ref().map(&mut accept) {
            Some(Ok(found)) => return Ok((found, Origin::Memory)),
            Some(Err(miss)) => Some(miss),
            None => None,
        };
        let found = self.search(id, |bytes| {
            let entry =
                Arc::new(postcard::from_bytes::<T>(&bytes).map_err(|_| Miss::OtherVersion)?);
            accept(&entry).inspect(|_| self.remember(id, entry, bytes.len()))
        });
        found.map_err(|on_disk| miss.unwrap_or(on_disk))
    }

    /// From the disk alone.
    pub fn read(&self, id: Id) -> Result<(Vec<u8>, Origin), Miss> {
        self.search(id, Ok)
    }

    fn search<R>(
        &self,
        id: Id,
        mut accept: impl FnMut(Vec<u8>) -> Result<R, Miss>,
    ) -> Result<(R, Origin), Miss> {
        let own = self.folder.iter().map(|folder| (folder, Origin::Folder));
        let mut first = None;
        for (folder, origin) in own.chain(self.layers.iter().map(|layer| (layer, Origin::Layer))) {
            match folder.read(id).and_then(|entry| accept(entry.contents)) {
                Ok(found) => {
                    if origin == Origin::Folder && self.writes() {
                        folder.touch(id);
                        warm::kept::note_use(id);
                    }
                    return Ok((found, origin));
                }
                Err(Miss::Absent) => {}
                Err(miss) => {
                    if let Miss::Untrusted(_) | Miss::Unreadable(..) = miss {
                        self.warn(format_args!("the cache is not used: {miss}"));
                    }
                    first.get_or_insert(miss);
                }
            }
        }
        Err(first.unwrap_or(if self.mode == Mode::Off { Miss::Off } else { Miss::Absent }))
    }

    /// Waits for any thread or process that is making this entry. Whoever gets a claim looks again
    /// before making it.
    pub fn claim(&self, id: Id) -> Claim<'_> {
        Claim::take(&self.turns, id, self.writable())
    }

    /// As [`Self::claim`], for what never goes to disk.
    pub fn claim_among_threads(&self, id: Id) -> Claim<'_> {
        Claim::take(&self.turns, id, None)
    }

    pub fn insert<T: Serialize + Send + Sync + 'static>(&self, id: Id, entry: T) -> Arc<T> {
        let bytes = postcard::to_stdvec(&entry).expect("entries are plain data");
        let entry = Arc::new(entry);
        self.write(id, &bytes);
        self.remember(id, entry.clone(), bytes.len());
        entry
    }

    fn remember(&self, id: Id, entry: Arc<dyn Any + Send + Sync>, packed_bytes: usize) {
        // Numbers and names take more room in memory than packed.
        self.memory.put(id, entry, 512 + 2 * packed_bytes as u64, self.store_bytes);
    }

    /// To the disk alone.
    pub fn write(&self, id: Id, contents: &[u8]) {
        let Some(folder) = self.writable() else { return };
        if let Err(error) = folder.write(id, *key::BUILD, contents) {
            if matches!(id.kind, Kind::Code | Kind::Binary) {
                count(Count::NotStored);
            }
            self.warn(format_args!("cannot write the cache {}: {error}", folder.path().display()));
        } else {
            warm::kept::note_use(id);
        }
    }

    /// Keeps what code was compiled from for as long as the code, since a bundle must hold it.
    pub fn keep_recipe(&self, id: Id, recipe: impl FnOnce() -> Recipe) {
        if self.writable().is_some_and(|folder| !folder.touch(id)) {
            self.write(id, &recipe().to_json());
        }
    }

    /// A process gives one warning, however much is wrong with its folders.
    fn warn(&self, message: std::fmt::Arguments<'_>) {
        self.warning.call_once(|| _ = writeln!(std::io::stderr(), "warning: {message}"));
    }
}
