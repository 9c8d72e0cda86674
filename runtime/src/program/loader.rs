//! Hands code to a driver, through the cache's second tier, and keeps what one device has loaded.

use std::any::TypeId;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use petrary_drivers::{Foreign, GroupShape, Kernel};

use super::Built;
use super::unit::Code;
use crate::block::Atoms;
use crate::cache::{Cache, Key};
use crate::error::Result;
use crate::scheduler::Engine;

const CAPACITY: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

type Lru<K, V> = Mutex<LruCache<K, Arc<V>, rustc_hash::FxBuildHasher>>;

pub struct Loader {
    kernels: Lru<(Key, Option<usize>, Option<GroupShape>), dyn Kernel>,
}

pub struct Blocks {
    blocks: Lru<(TypeId, Atoms), Built>,
}

impl Default for Blocks {
    fn default() -> Self {
        Self { blocks: lru() }
    }
}

impl Default for Loader {
    fn default() -> Self {
        Self { kernels: lru() }
    }
}

/// It takes memory only as it fills.
fn lru<K: std::hash::Hash + Eq, V: ?Sized>() -> Lru<K, V> {
    let mut cache = LruCache::unbounded_with_hasher(Default::default());
    cache.resize(CAPACITY);
    Mutex::new(cache)
}

impl Loader {
    /// `shape` is given exactly on devices that load for each shape.
    pub fn load(
        engine: &Engine,
        code: &Code,
        child: Option<usize>,
        bindings: usize,
        shape: Option<GroupShape>,
        foreign: impl FnOnce() -> Option<Foreign>,
    ) -> Result<Arc<dyn Kernel>> {
        if let Some(kernel) = engine.loader.kernels.lock().get(&(code.key, child, shape)) {
            return Ok(kernel.clone());
        }
        let (cache, info, layout, foreign) = (Cache::get()?, &engine.info, code.layout_of(child), foreign());
        let sizes = shape.map(|shape| (shape.size, shape.dynamic_local_bytes));
        let key = Key::of_entry("binary", &(code.key, child, &info.name, &info.driver_version, sizes));
        let binary = cache.read(key);
        let code_for_driver = petrary_drivers::Code {
            bytes: &code.bytes,
            entry: &layout.entry,
            argument_bytes: layout.argument_bytes,
            bindings: bindings as u32,
            shape,
            binary: binary.as_deref(),
            wants_binary: cache.writes(),
            foreign: foreign.as_ref(),
        };
        // SAFETY: the code was compiled for this device's target, and the binary's key holds the code and the device.
        // Another compiler's PTX is checked by the driver, and its SPIR-V is loaded only by a launch, which is unsafe.
        let loaded = unsafe { engine.driver.load(&code_for_driver) }.map_err(|error| engine.error(error))?;
        loaded.binary.iter().for_each(|binary| cache.write(key, binary));
        engine.loader.kernels.lock().put((code.key, child, shape), loaded.kernel.clone());
        Ok(loaded.kernel)
    }
}

impl Blocks {
    /// The kernel of the block that has this type, and these values compiled in.
    pub fn block(&self, id: (TypeId, Atoms), build: impl FnOnce() -> Result<Arc<Built>>) -> Result<Arc<Built>> {
        if let Some(built) = self.blocks.lock().get(&id) {
            return Ok(built.clone());
        }
        let built = build()?;
        self.blocks.lock().put(id, built.clone());
        Ok(built)
    }
}
