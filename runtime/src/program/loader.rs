//! Hands code to a driver, through the cache's second tier, and keeps what one device has loaded.

use std::any::TypeId;
use std::sync::Arc;

use petrary_drivers::{Descriptor, DriverKernel, ForeignInterface, GroupShape, LoadOutput};
use petrary_jit::front::foreign::Interface;
use petrary_rust_front::ScalarBits;

use super::Built;
use super::unit::Code;
use crate::cache::{self, Cache, Count, Id, Key, Kind, Miss, Recent};
use crate::error::Result;
use crate::scheduler::Engine;
use crate::trace;

/// A guess at what a driver keeps for a kernel besides its code.
const DRIVERS_BYTES: u64 = 32 << 10;

#[derive(Default)]
pub struct Loader {
    kernels: Recent<(Key, Option<usize>, Option<GroupShape>), dyn DriverKernel>,
}

#[derive(Default)]
pub struct Blocks {
    blocks: Recent<(TypeId, ScalarBits), Built>,
}

/// One kernel of some code, as a driver is to load it.
pub struct Request<'a> {
    pub code: &'a Code,
    pub child: Option<usize>,
    pub bindings: usize,
    /// As in [`petrary_drivers::Code`].
    pub shape: Option<GroupShape>,
    /// For another compiler's code.
    pub interface: Option<&'a Interface>,
    /// A kernel that was loaded from the same bytes.
    pub sibling: Option<&'a dyn DriverKernel>,
}

impl Request<'_> {
    /// `binary` is what the driver made of the same request before.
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
            binary,
            wants_binary,
            sibling: self.sibling,
            foreign: foreign.as_ref(),
        };
        // SAFETY: the code was compiled for this device's target, and the binary's key holds the
        // code and the device. Another compiler's PTX is checked by the driver, and its SPIR-V is
        // loaded only for a launch, which is unsafe, or for the recording of one.
        unsafe { engine.driver.load(&code) }.map_err(|error| engine.error(error))
    }
}

impl Loader {
    /// A kernel that no other program gets, for code that has its variables within itself.
    pub fn load_unshared(engine: &Engine, request: &Request<'_>) -> Result<Arc<dyn DriverKernel>> {
        engine.check_process()?;
        engine.note_use();
        let _span = trace::step!("load", &request.code.layout.entry);
        let loaded = request.send(engine, None, false)?;
        cache::count(Count::DriverCompiled);
        Ok(loaded.kernel)
    }

    pub fn load(engine: &Engine, request: &Request<'_>) -> Result<Arc<dyn DriverKernel>> {
        let &Request { code, child, shape, .. } = request;
        engine.check_process()?;
        let kernels = &engine.loader.kernels;
        let key = (code.key, child, shape);
        if let Some(kernel) = kernels.get(&key) {
            return Ok(kernel);
        }
        let cache = Cache::get()?;
        let info = &engine.info;
        let layout = code.layout_of(child);
        // A driver that loads once for all shapes makes one binary of all the kernels in the code.
        let part = shape.map(|shape| (code.key, child, shape.size, shape.dynamic_local_bytes));
        let id = Id::new(
            Kind::Binary,
            &(Key::of_bytes(&code.bytes), &info.name, &info.driver_version, part),
        );
        let has_binaries = info.capabilities.has_binaries;
        let read = || if has_binaries { cache.read(id) } else { Err(Miss::Absent) };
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
                cache::count(Count::DriverFromDisk);
            }
            _ => {
                id.report_miss(&layout.entry, binary.as_ref().err().unwrap_or(&Miss::Refused));
                cache::count(Count::DriverCompiled);
            }
        }
        loaded.binary.iter().for_each(|binary| cache.write(id, binary));
        let bytes = code.bytes.len().max(loaded.binary.as_deref().or(bytes).map_or(0, <[u8]>::len));
        kernels.put(key, loaded.kernel.clone(), bytes as u64 + DRIVERS_BYTES, cache.store_bytes);
        Ok(loaded.kernel)
    }
}

impl Blocks {
    /// The kernel of the block that has this type, and these values compiled in.
    pub fn block(
        &self,
        id: (TypeId, ScalarBits),
        build: impl FnOnce() -> Result<Arc<Built>>,
    ) -> Result<Arc<Built>> {
        if let Some(built) = self.blocks.get(&id) {
            return Ok(built);
        }
        let built = build()?;
        let code = built.code.bytes.len() as u64;
        let loads = built.loaded.len() as u64;
        let bytes = built.outline().module_bytes + code + loads * (code + DRIVERS_BYTES);
        self.blocks.put(id, built.clone(), bytes, Cache::get()?.store_bytes);
        Ok(built)
    }
}
