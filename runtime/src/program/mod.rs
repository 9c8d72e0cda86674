//! Programs and their kernels, on one device.

mod checks;
mod files;
mod loader;
mod object;
mod outline;
mod params;
mod proofs;
mod resources;
mod source;
mod unit;
mod variants;
mod warm;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use loader::Request;
pub(crate) use loader::{Blocks, Loader};
pub(crate) use outline::Outline;
pub use params::{KernelInfo, NumberType, Param, ParamKind};
use petrary_drivers::GroupShape;
use petrary_drivers::sync::Mutex;
use petrary_jit::checks::{CheckLevel, Checks};
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::foreign::Interface;
use petrary_jit::ir::{Module, Signature};
use petrary_jit::layout::Layout;
pub(crate) use proofs::RecordedProofs;
pub use source::{Compilation, Source};
use unit::{Code, Unit};
use variants::Variants;
pub(crate) use warm::Prepared;

use crate::buffer::RawBuffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{ChildForm, Forms};
use crate::scheduler::{Engine, Reporter, Storage};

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
    /// The program's variables, and the integer of a kernel's pointer to them, once a launch has
    /// needed them.
    data: Mutex<Option<(RawBuffer, u64)>>,
    /// The kernels of another compiler's PTX, by index. They share one module, which holds the
    /// program's variables.
    module_kernels: Mutex<BTreeMap<usize, Arc<dyn petrary_drivers::DriverKernel>>>,
}

/// A kernel with its code.
pub(crate) struct Built {
    instance: Arc<Instance>,
    index: usize,
    code: Arc<Code>,
    /// On devices that load once for all shapes: the kernel, and then its children.
    loaded: Vec<Arc<dyn petrary_drivers::DriverKernel>>,
    variants: Variants,
    pub reporter: Arc<Reporter>,
}

impl Program {
    pub(crate) fn new(device: &Device, source: &Source) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            instance: Instance::new(Unit::of_source(source, device.target())?),
        })
    }

    /// The warnings, as a compiler prints them; empty if there are none.
    pub fn warnings(&self) -> &str {
        &self.instance.unit.outline.warnings
    }

    /// The names of its kernels, in the source's order.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.instance.unit.outline.signatures.iter().map(|signature| signature.name.as_str())
    }

    /// The bytes that its constant and program-scope variables take.
    pub fn variable_bytes(&self) -> u64 {
        self.instance.unit.outline.data.size
    }

    /// For OpenCL C: as [`Source::object`], from the files as they were when it was built.
    pub fn object(&self) -> Vec<u8> {
        let (source, files) = self.instance.unit.source.as_ref().expect("only a block has none");
        object::of_built(source, files.found())
    }

    /// The files that its source included.
    #[doc(hidden)]
    pub fn included_files(&self) -> Vec<std::path::PathBuf> {
        self.instance
            .unit
            .source
            .iter()
            .flat_map(|(_, files)| files.found())
            .map(|(path, _)| path.into())
            .collect()
    }

    /// Compiles a kernel, or finds it in the cache.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let built =
            Built::new(&self.device, &self.instance, self.instance.unit.kernel_index(name)?)?;
        Ok(Kernel { device: self.device.clone(), built })
    }

    /// Puts every kernel into the cache, with what the vendor's driver makes of it. A kernel that
    /// fails does not keep the others out; the first failure is returned.
    pub fn warm(&self) -> Result<()> {
        let prepared =
            Prepared { device: Some(self.device.clone()), instance: self.instance.clone() };
        let outcomes: Vec<_> = prepared
            .kernel_names()?
            .iter()
            .map(|name| prepared.warm(name, &Forms::default()))
            .collect();
        outcomes.into_iter().collect()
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

    /// What its launches must keep to.
    pub fn info(&self) -> KernelInfo {
        let Signature { required_group_size, non_uniform_groups, hints, .. } =
            self.built.signature().clone();
        let group_items = match self.device.engine() {
            Ok(engine) => self.built.max_group_items(engine, None),
            // A forked child has lost the device, and no launch will succeed.
            Err(_) => self.device.limits().group_items,
        };
        let local_bytes = self.built.layout().local_bytes;
        let is_checked = self.built.checks().level != CheckLevel::Off;
        KernelInfo {
            group_items,
            required_group_size,
            non_uniform_groups,
            local_bytes,
            hints,
            is_checked,
        }
    }
}

impl Instance {
    fn new(unit: Unit) -> Arc<Self> {
        Arc::new(Self { unit, data: Mutex::default(), module_kernels: Mutex::default() })
    }

    fn load_from_module(
        &self,
        engine: &Engine,
        index: usize,
        code: &Code,
    ) -> Result<Arc<dyn petrary_drivers::DriverKernel>> {
        let mut kernels = self.module_kernels.lock();
        if let Some(kernel) = kernels.get(&index) {
            return Ok(kernel.clone());
        }
        let interface = self.unit.interfaces.get(index);
        let sibling = kernels.values().next().map(|kernel| &**kernel);
        let request = Request { code, child: None, bindings: 0, shape: None, interface, sibling };
        let kernel = Loader::load_unshared(engine, &request)?;
        kernels.insert(index, kernel.clone());
        Ok(kernel)
    }
}

impl Built {
    /// For a module with one kernel.
    pub fn of_block(device: &Device, name: String, module: Module) -> Result<Arc<Self>> {
        Self::new(device, &Instance::new(Unit::of_block(name, module, device.target())?), 0)
    }

    fn new(device: &Device, instance: &Arc<Instance>, index: usize) -> Result<Arc<Self>> {
        let code = instance.unit.code(index)?;
        Self::of_code(device.engine()?, instance, index, code)
    }

    fn of_code(
        engine: &Engine,
        instance: &Arc<Instance>,
        index: usize,
        code: Arc<Code>,
    ) -> Result<Arc<Self>> {
        let outline = instance.unit.outline.clone();
        let legend = code.legend.clone();
        let reporter = Arc::new(Reporter { outline, kernel: index, legend });
        let mut built = Self {
            instance: instance.clone(),
            index,
            code,
            loaded: Vec::new(),
            variants: Variants::default(),
            reporter,
        };
        built.check_private_memory(engine)?;
        if engine.info.capabilities.loads_per_shape {
            return Ok(Arc::new(built));
        }
        if built.foreign().is_some() {
            built.loaded.push(instance.load_from_module(engine, index, &built.code)?);
            return Ok(Arc::new(built));
        }
        for child in built.entries() {
            let kernel =
                built.load(engine, &built.code, child, built.layout().bindings.len(), None)?;
            built.loaded.push(kernel);
        }
        Ok(Arc::new(built))
    }

    /// The kernel itself, and then its children.
    fn entries(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        std::iter::once(None).chain((0..self.layout().children.len()).map(Some))
    }

    /// A GPU may have less private memory than its target, whose code serves GPUs of every size.
    fn check_private_memory(&self, engine: &Engine) -> Result<()> {
        let need =
            self.entries().map(|child| self.layout_of(child).private_bytes).max().unwrap_or(0);
        let limit = engine.info.limits.private_bytes;
        if need <= limit {
            return Ok(());
        }
        let name = &self.signature().name;
        let message = format!(
            "kernel `{name}` needs {need} bytes of private memory, and the device has {limit}"
        );
        Err(Error::build(
            &[Diagnostic::error(message).with_help("use smaller arrays, or a buffer")],
        ))
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.instance.unit.outline
    }

    pub fn signature(&self) -> &Signature {
        &self.outline().signatures[self.index]
    }

    /// What tells it from others: a block is known by its place.
    pub fn title(&self) -> &str {
        let unit = &self.instance.unit;
        if unit.source.is_some() { &self.signature().name } else { &unit.name }
    }

    pub fn target(&self) -> &petrary_target::TargetSpec {
        &self.instance.unit.target
    }

    pub fn layout(&self) -> &Layout {
        &self.code.layout
    }

    pub fn layout_of(&self, child: Option<usize>) -> &Layout {
        self.code.layout_of(child)
    }

    pub fn checks(&self) -> Checks {
        self.layout().checks
    }

    pub fn legend(&self) -> Option<&petrary_jit::checks::Legend> {
        self.code.legend.as_deref()
    }

    pub fn foreign(&self) -> Option<&Interface> {
        self.instance.unit.interfaces.get(self.index)
    }

    fn loaded_once(&self, child: Option<usize>) -> Option<&Arc<dyn petrary_drivers::DriverKernel>> {
        self.loaded.get(child.map_or(0, |child| child + 1))
    }

    pub fn max_group_items(&self, engine: &Engine, child: Option<usize>) -> u32 {
        let limit = engine.info.limits.group_items;
        self.loaded_once(child).map_or(limit, |kernel| kernel.max_group_items().min(limit))
    }

    pub fn shape(&self, engine: &Engine, size: [u32; 3], dynamic_local_bytes: u32) -> GroupShape {
        // There the size goes into the code, where no array may be empty, though only another
        // kernel uses it.
        let has_array = || {
            self.layout().dynamic_local
                || self.layout().children.iter().any(|child| child.layout.dynamic_local)
        };
        let least = if engine.info.capabilities.loads_per_shape && has_array() { 4 } else { 0 };
        GroupShape { size, dynamic_local_bytes: dynamic_local_bytes.max(least) }
    }

    /// `slots` is empty, or says which memories share a binding.
    pub fn loaded(
        &self,
        engine: &Engine,
        child: Option<usize>,
        shape: GroupShape,
        slots: &[u32],
    ) -> Result<Arc<dyn petrary_drivers::DriverKernel>> {
        if let Some(index) = child {
            self.record_child(ChildForm {
                index,
                group: shape.size,
                local_bytes: shape.dynamic_local_bytes,
            })?;
        }
        // OpenCL holds a kernel to its required size, so the smaller groups that end a range need a
        // build of their own.
        let is_smaller =
            self.layout_of(child).required_group_size.is_some_and(|size| size != shape.size);
        if is_smaller && engine.info.capabilities.enforces_group_size {
            let any = GroupShape { size: [1; 3], dynamic_local_bytes: 0 };
            return self.load(engine, &self.code, child, self.layout().bindings.len(), Some(any));
        }
        match (self.loaded_once(child), slots.iter().max()) {
            (Some(loaded), _) => Ok(loaded.clone()),
            (_, None) => {
                self.load(engine, &self.code, child, self.layout().bindings.len(), Some(shape))
            }
            (_, Some(&last)) => self.load(
                engine,
                &*self.instance.unit.code_sharing(self.index, slots)?,
                child,
                last as usize + 1,
                Some(shape),
            ),
        }
    }

    fn load(
        &self,
        engine: &Engine,
        code: &Code,
        child: Option<usize>,
        bindings: usize,
        shape: Option<GroupShape>,
    ) -> Result<Arc<dyn petrary_drivers::DriverKernel>> {
        let load = |code: &Code| {
            if !std::ptr::eq(code, &*self.code) && code.layout != self.code.layout {
                let name = &self.signature().name;
                return Err(Error::invalid(format!(
                    "the cached code of `{name}` does not fit; build it again"
                )));
            }
            let sibling = self.loaded.first().map(|kernel| &**kernel);
            Loader::load(
                engine,
                &Request { code, child, bindings, shape, interface: self.foreign(), sibling },
            )
        };
        load(code).or_else(|refusal| load(&*self.instance.unit.renew(self.index, code, refusal)?))
    }

    /// The program's variables, and the integer of a kernel's pointer to them.
    pub fn data(&self, engine: &Arc<Engine>) -> Result<(RawBuffer, u64)> {
        let mut placed = self.instance.data.lock();
        if let Some(placed) = &*placed {
            return Ok(placed.clone());
        }
        let data = &self.outline().data;
        let bytes = data.size + u64::from(data.align.next_multiple_of(4));
        let limit = engine.info.limits.allocation_bytes;
        if bytes > limit {
            let message = format!(
                "the program's variables need {bytes} bytes, and {} allows {limit}",
                engine.id
            );
            return Err(Error::OutOfMemory { message });
        }
        let allocation = engine.allocate(bytes)?;
        let address =
            allocation.memory.address().unwrap_or(1 << petrary_jit::layout::BINDING_SHIFT);
        let start = address.next_multiple_of(data.align.into()) - address;
        let image = data.image(address + start);
        if !image.is_empty() {
            // SAFETY: the memory is new, and has room for the image after any start below its
            // alignment.
            unsafe { allocation.memory.write(start, &image) }
                .map_err(|error| engine.error(error))?;
        }
        let buffer =
            RawBuffer { storage: Storage::new(allocation, bytes, false), range: start..bytes };
        Ok(placed.insert((buffer, address + start)).clone())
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
