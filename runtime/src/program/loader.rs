//! Loads code in a driver, caches the driver's binaries on disk, and keeps each device's loaded
//! kernels and blocks in memory.

use std::any::TypeId;
use std::sync::Arc;

use petrary_drivers::{Descriptor, DriverKernel, ForeignInterface, GroupShape, LoadOutput};
use petrary_jit::front::foreign::Interface;
use petrary_rust_front::ScalarBits;
use smallvec::SmallVec;

use super::loaded::LoadedKernel;
use super::unit::CompiledCode;
use crate::cache_store::{
    BoundedLru, CacheCounter, CacheMiss, EntryId, EntryKind, KernelCache, Key, count,
};
use crate::error::Result;
use crate::scheduler::Engine;
use crate::trace;

/// An estimate of the memory that a driver keeps for a kernel, besides its code.
const DRIVER_OVERHEAD_BYTES: u64 = 32 << 10;

/// Loads kernels on one open device.
pub struct Loader {
    /// The loaded kernels, by their code's key, their child index and their group shape.
    kernels: BoundedLru<(Key, Option<usize>, Option<GroupShape>), dyn DriverKernel>,
    /// Comes last, so that the kernels are dropped before the driver closes.
    pub engine: Arc<Engine>,
}

/// The kernels of the blocks that have run on one device.
#[derive(Default)]
pub struct BlockCache {
    blocks: BoundedLru<BlockKey, LoadedKernel>,
}

/// Everything that a block's code depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct BlockKey {
    /// The types of the builders of the block, and of the blocks that it captured. They differ for
    /// each instance of a generic function.
    pub builders: SmallVec<[TypeId; 2]>,
    /// The scalars of the captures that are compiled in.
    pub constants: ScalarBits,
}

/// A request for a driver to load one kernel of some code.
pub struct LoadRequest<'a> {
    pub code: &'a CompiledCode,
    pub child: Option<usize>,
    pub bindings: usize,
    /// The group shape, if the driver is to compile the kernel for just that one.
    pub shape: Option<GroupShape>,
    /// The kernel's interface, if it is another compiler's code.
    pub interface: Option<&'a Interface>,
    /// A kernel that was loaded from the same bytes.
    pub sibling: Option<&'a dyn DriverKernel>,
}

impl LoadRequest<'_> {
    /// Sends the request to the driver. `binary` is the driver's earlier output for the same
    /// request.
    fn send(
        &self,
        engine: &Engine,
        binary: Option<&[u8]>,
        wants_binary: bool,
    ) -> Result<LoadOutput> {
        let layout = self.code.layout_of(self.child);
        let foreign =
            self.interface.map(|Interface { layout, descriptors, group_size, .. }| {
                ForeignInterface {
                    parameter_offsets: layout.fields.iter().map(|field| field.offset).collect(),
                    descriptors: descriptors
                        .iter()
                        .map(|&(set, binding, is_uniform)| Descriptor { set, binding, is_uniform })
                        .collect(),
                    group_size_ids: group_size.unwrap_or_default().map(|(_, id)| id),
                }
            });
        let code = petrary_drivers::KernelCode {
            bytes: &self.code.bytes,
            entry: &layout.entry,
            argument_bytes: layout.argument_bytes,
            bindings: self.bindings as u32,
            shape: self.shape,
            uses_sub_groups: layout.flat_groups,
            binary,
            wants_binary,
            sibling: self.sibling,
            foreign: foreign.as_ref(),
        };
        // SAFETY: the code was compiled for this device's target, and the binary's key covers the
        // code and the device. The driver checks another compiler's PTX. Another compiler's SPIR-V
        // is loaded only for a launch, which is unsafe, or for the recording of one.
        unsafe { engine.driver.load(&code) }.map_err(|error| engine.error(error))
    }
}

impl Loader {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { kernels: BoundedLru::default(), engine }
    }

    /// Loads a kernel that no other program shares, for code that contains its own variables.
    pub fn load_unshared(
        engine: &Engine,
        request: &LoadRequest<'_>,
    ) -> Result<Arc<dyn DriverKernel>> {
        engine.check_process()?;
        engine.note_use();
        let _span = trace::step!("load", &request.code.layout.entry);
        let loaded = request.send(engine, None, false)?;
        count(CacheCounter::DriverCompiled);
        Ok(loaded.kernel)
    }

    /// Returns a loaded kernel from memory, or else loads it, from a cached binary if there is one.
    pub fn load(&self, request: &LoadRequest<'_>) -> Result<Arc<dyn DriverKernel>> {
        let &LoadRequest { code, child, shape, .. } = request;
        let Self { kernels, engine } = self;
        engine.check_process()?;
        let key = (code.key, child, shape);
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel);
        }
        let cache = KernelCache::get()?;
        let info = &engine.info;
        let layout = code.layout_of(child);
        // A driver that loads once for all shapes makes one binary of all the kernels in the code.
        let part = shape.map(|shape| (code.key, child, shape.size, shape.dynamic_local_bytes));
        let id = EntryId::new(
            EntryKind::Binary,
            &(Key::of_bytes(&code.bytes), &info.name, &info.driver_version, part),
        );
        let has_binaries = info.capabilities.has_binaries;
        let read = || if has_binaries { cache.read(id) } else { Err(CacheMiss::Absent) };
        let mut binary = read();
        let _claim = if has_binaries && binary.is_err() {
            cache.claim(id)
        } else {
            cache.claim_among_threads(id)
        };
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel);
        }
        binary = binary.or_else(|_| read());

        engine.note_use();
        let _span = trace::step!("load", &layout.entry);
        let load = |binary| request.send(engine, binary, cache.writes());
        let bytes = binary.as_ref().ok().map(|(bytes, _)| &bytes[..]);
        let (loaded, is_first_try) = match load(bytes) {
            Err(_) if bytes.is_some() => (load(None)?, false),
            loaded => (loaded?, true),
        };
        match &binary {
            _ if info.capabilities.is_in_process => {}
            Ok((_, origin)) if is_first_try && loaded.binary.is_none() => {
                id.report_hit(&layout.entry, *origin);
                count(CacheCounter::DriverFromDisk);
            }
            _ => {
                id.report_miss(&layout.entry, binary.as_ref().err().unwrap_or(&CacheMiss::Refused));
                count(CacheCounter::DriverCompiled);
            }
        }
        if let Some(binary) = &loaded.binary {
            cache.write(id, binary);
        }
        let bytes = code.bytes.len().max(loaded.binary.as_deref().or(bytes).map_or(0, <[u8]>::len));
        kernels.put(
            key,
            loaded.kernel.clone(),
            bytes as u64 + DRIVER_OVERHEAD_BYTES,
            cache.store_bytes,
        );
        Ok(loaded.kernel)
    }
}

impl BlockCache {
    /// Returns the kernel of the block with this key.
    pub fn get_or_build(
        &self,
        id: BlockKey,
        build: impl FnOnce() -> Result<Arc<LoadedKernel>>,
    ) -> Result<Arc<LoadedKernel>> {
        if let Some(kernel) = self.blocks.get(&id) {
            return Ok(kernel);
        }
        let kernel = build()?;
        let code = kernel.code.bytes.len() as u64;
        let loads = kernel.entry_points.len() as u64;
        let bytes = kernel.outline().module_bytes + code + loads * (code + DRIVER_OVERHEAD_BYTES);
        self.blocks.put(id, kernel.clone(), bytes, KernelCache::get()?.store_bytes);
        Ok(kernel)
    }
}
