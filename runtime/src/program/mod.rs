//! Programs and their kernels, on one device.

mod files;
mod loader;
mod params;
mod source;
mod unit;

use std::fmt;
use std::sync::Arc;

pub(crate) use loader::Loader;
pub use params::{NumberType, Param, ParamKind};
use parking_lot::Mutex;
use petrary_drivers::{GroupShape, Placement};
use petrary_jit::ir::{Module, Signature};
use petrary_jit::layout::Layout;
pub use source::{Compilation, Source};
pub(crate) use unit::Outline;
use unit::{Code, Unit};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch;
use crate::scheduler::Storage;

/// A source that has been checked for a device. Its kernels share its program-scope variables.
#[derive(Clone)]
pub struct Program {
    device: Device,
    instance: Arc<Instance>,
}

/// A kernel that is ready to launch on its device.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) device: Device,
    pub(crate) built: Arc<Built>,
}

/// It does not hold its device, because a device holds those of its blocks.
struct Instance {
    unit: Unit,
    /// The memory of the program's variables, and where in it they start, once a launch has needed them.
    data: Mutex<Option<(Arc<Storage>, u64)>>,
}

/// A kernel with its code.
pub(crate) struct Built {
    instance: Arc<Instance>,
    index: usize,
    code: Arc<Code>,
    /// On devices that load once for all shapes.
    loaded: Option<Arc<dyn petrary_drivers::Kernel>>,
}

impl Program {
    pub(crate) fn new(device: &Device, source: &Source) -> Result<Self> {
        Ok(Self { device: device.clone(), instance: Instance::new(Unit::of_source(source, device.target())?) })
    }

    /// The warnings, as a compiler prints them; empty if there are none.
    pub fn warnings(&self) -> &str {
        &self.instance.unit.outline.warnings
    }

    /// The names of its kernels, in the source's order.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.instance.unit.outline.signatures.iter().map(|signature| signature.name.as_str())
    }

    /// Compiles a kernel, or finds it in the cache.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let built = Built::new(&self.device, &self.instance, self.instance.unit.kernel_index(name)?)?;
        Ok(Kernel { device: self.device.clone(), built })
    }

    /// Puts every kernel into the cache, with what the vendor's driver makes of it.
    pub fn warm(&self) -> Result<()> {
        self.instance.unit.all_kernels()?.try_for_each(|index| {
            let built = Built::new(&self.device, &self.instance, index)?;
            launch::load_likely_form(&self.device, &built)
        })
    }
}

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.built.signature().name
    }

    /// Its parameters, in order.
    pub fn params(&self) -> Vec<Param> {
        self.built.signature().params.iter().map(Param::of).collect()
    }
}

impl Instance {
    fn new(unit: Unit) -> Arc<Self> {
        Arc::new(Self { unit, data: Mutex::default() })
    }
}

impl Built {
    /// For a module with one kernel.
    pub fn of_block(device: &Device, name: String, module: Module) -> Result<Arc<Self>> {
        Self::new(device, &Instance::new(Unit::of_block(name, module, device.target())?), 0)
    }

    fn new(device: &Device, instance: &Arc<Instance>, index: usize) -> Result<Arc<Self>> {
        let code = instance.unit.code(index)?;
        let loaded = (!device.info().loads_per_shape)
            .then(|| device.loader().load(device, &code, code.layout.bindings.len(), None))
            .transpose()?;
        Ok(Arc::new(Self { instance: instance.clone(), index, code, loaded }))
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.instance.unit.outline
    }

    pub fn signature(&self) -> &Signature {
        &self.outline().signatures[self.index]
    }

    pub fn layout(&self) -> &Layout {
        &self.code.layout
    }

    pub fn max_group_items(&self, device: &Device) -> u32 {
        let limit = device.info().limits.group_items;
        self.loaded.as_ref().map_or(limit, |kernel| kernel.max_group_items().min(limit))
    }

    /// `slots` is empty, or says which memories share a binding.
    pub fn loaded(
        &self,
        device: &Device,
        shape: GroupShape,
        slots: &[u32],
    ) -> Result<Arc<dyn petrary_drivers::Kernel>> {
        let load = |code: &Code, bindings| device.loader().load(device, code, bindings, Some(shape));
        match (&self.loaded, slots.iter().max()) {
            (Some(loaded), _) => Ok(loaded.clone()),
            (_, None) => load(&self.code, self.layout().bindings.len()),
            (_, Some(&last)) => load(&*self.instance.unit.code_sharing(self.index, slots)?, last as usize + 1),
        }
    }

    /// The memory of the program's variables, and where in it they start.
    pub fn data(&self, device: &Device) -> Result<(Arc<Storage>, u64)> {
        let mut placed = self.instance.data.lock();
        if let Some(placed) = &*placed {
            return Ok(placed.clone());
        }
        let (data, stream) = (&self.outline().data, device.stream()?);
        let (bytes, limit) = (data.size + u64::from(data.align.next_multiple_of(4)), device.limits().buffer_bytes);
        if bytes > limit {
            let message = format!("the program's variables need {bytes} bytes, and {} allows {limit}", device.id());
            return Err(Error::OutOfMemory { message });
        }
        let storage = Storage::new(stream.allocate(bytes, Placement::Device)?);
        let address = storage.data_integer();
        let start = address.next_multiple_of(data.align.into()) - address;
        let mut image = data.image(address + start);
        image.splice(..0, std::iter::repeat_n(0, start as usize));
        // SAFETY: the memory is new, and has room for the image after any start below its alignment.
        unsafe { stream.write(&storage, &image) }?;
        Ok(placed.insert((storage, start)).clone())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:?} on {})", self.kernel_names().collect::<Vec<_>>(), self.device.id())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device.id())
    }
}
