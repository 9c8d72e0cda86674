//! A kernel that is loaded on a device, and the program instance that it belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_drivers::{DriverKernel, GroupShape};
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::foreign::Interface;
use petrary_jit::ir::Signature;
use petrary_target::TargetSpec;
use petrary_target::fault::Checks;
use petrary_target::forms::CpuForm;
use petrary_target::layout::Layout;

use super::data::{DeviceData, MovedData};
use super::decoder::ProgramDecoder;
use super::loader::{LoadRequest, Loader};
use super::outline::Outline;
use super::templates::TemplateInstances;
use super::tuning::Tuning;
use super::unit::{CompilationUnit, CompiledCode};
use super::variants::Variants;
use crate::cache_store::{KernelCache, RecordedSource};
use crate::error::{Error, Result};
use crate::scheduler::{Engine, KernelDecoder, RawBuffer};

/// A compilation unit with the state that its kernels share on one device. It does not hold the
/// device, because a device holds the instances of its blocks.
pub struct ProgramInstance {
    pub unit: CompilationUnit,
    /// The program's variables, once a launch has needed them.
    pub(super) data: Mutex<Option<DeviceData>>,
    /// Where the unit's own data lies, if it is a template's instance that shares a program's.
    pub(super) moved: Option<MovedData>,
    pub(super) templates: Mutex<TemplateInstances>,
    /// The kernels of another compiler's PTX, by index. They share one module, which holds the
    /// program's variables.
    module_kernels: Mutex<BTreeMap<usize, Arc<dyn DriverKernel>>>,
}

/// A kernel with its compiled code, ready to launch on one device.
pub struct LoadedKernel {
    pub(super) instance: Arc<ProgramInstance>,
    pub(super) index: usize,
    pub(super) code: Arc<CompiledCode>,
    /// The driver's kernel, and then those of its children. It is empty if the driver loads code
    /// for each group shape.
    pub(super) entry_points: Vec<Arc<dyn DriverKernel>>,
    pub(super) variants: Variants,
    pub(super) tuning: Tuning,
    decoder: Arc<ProgramDecoder>,
}

impl ProgramInstance {
    pub fn new(unit: CompilationUnit) -> Arc<Self> {
        Self::with_data(unit, None, None)
    }

    pub(super) fn with_data(
        unit: CompilationUnit,
        data: Option<DeviceData>,
        moved: Option<MovedData>,
    ) -> Arc<Self> {
        let templates = Mutex::default();
        Arc::new(Self {
            unit,
            data: Mutex::new(data),
            moved,
            templates,
            module_kernels: Mutex::default(),
        })
    }

    /// Loads a kernel of another compiler's code, from the module of any kernel loaded before.
    fn load_from_module(
        &self,
        engine: &Engine,
        index: usize,
        code: &CompiledCode,
    ) -> Result<Arc<dyn DriverKernel>> {
        let mut kernels = self.module_kernels.lock();
        if let Some(kernel) = kernels.get(&index) {
            return Ok(kernel.clone());
        }
        let interface = self.unit.interface(index);
        let sibling = kernels.values().next().map(|kernel| &**kernel);
        let request =
            LoadRequest { code, child: None, bindings: 0, shape: None, interface, sibling };
        let kernel = Loader::load_unshared(engine, &request)?;
        kernels.insert(index, kernel.clone());
        Ok(kernel)
    }
}

impl LoadedKernel {
    /// Loads a kernel's code, unless the driver loads code only for a known group shape.
    pub fn new(
        loader: &Loader,
        instance: &Arc<ProgramInstance>,
        index: usize,
        code: Arc<CompiledCode>,
    ) -> Result<Arc<Self>> {
        let engine = &loader.engine;
        let outline = instance.unit.outline.clone();
        let check_table = code.check_table.clone();
        let moved_data = instance.moved.as_ref().map(|moved| moved.data.clone());
        let decoder = Arc::new(ProgramDecoder { outline, moved_data, kernel: index, check_table });
        let mut kernel = Self {
            instance: instance.clone(),
            index,
            code,
            entry_points: Vec::new(),
            variants: Variants::default(),
            tuning: Tuning::default(),
            decoder,
        };
        kernel.check_private_memory(engine)?;
        if engine.info.capabilities.loads_per_shape {
            return Ok(Arc::new(kernel));
        }
        if kernel.foreign().is_some() {
            kernel.entry_points.push(instance.load_from_module(engine, index, &kernel.code)?);
            return Ok(Arc::new(kernel));
        }
        for child in kernel.entries() {
            let entry_point =
                kernel.load(loader, &kernel.code, child, kernel.layout().bindings.len(), None)?;
            kernel.entry_points.push(entry_point);
        }
        Ok(Arc::new(kernel))
    }

    /// Returns `None` for the kernel itself, and then the index of each child.
    fn entries(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        std::iter::once(None).chain((0..self.layout().children.len()).map(Some))
    }

    /// Checks the kernel's private memory. A GPU may have less than its target, whose code serves
    /// GPUs of every size.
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

    /// Returns the name to show for the kernel. A block goes by its position in the source.
    pub fn title(&self) -> &str {
        let unit = &self.instance.unit;
        if unit.is_block() { &unit.name } else { &self.signature().name }
    }

    pub fn decoder(&self) -> Arc<dyn KernelDecoder> {
        self.decoder.clone()
    }

    /// Returns the source's entry in the recording, if `PETRARY_RECORD` is set.
    pub fn recording(&self) -> Option<&RecordedSource> {
        self.instance.unit.recorded.as_ref()
    }

    pub fn target(&self) -> &TargetSpec {
        &self.instance.unit.target
    }

    pub fn layout(&self) -> &Layout {
        &self.code.layout
    }

    pub fn layout_of(&self, child: Option<usize>) -> &Layout {
        self.code.layout_of(child)
    }

    /// Returns the form, if the code is a variant for `cpu` that has one.
    pub fn form(&self) -> Option<CpuForm> {
        self.code.variant.form
    }

    pub fn checks(&self) -> Checks {
        self.layout().checks
    }

    pub fn check_table(&self) -> Option<&petrary_jit::checks::CheckTable> {
        self.code.check_table.as_deref()
    }

    /// Returns the kernel's interface, if it is another compiler's code.
    pub fn foreign(&self) -> Option<&Interface> {
        self.instance.unit.interface(self.index)
    }

    /// Returns the group size that a shader declares, as [`Interface::group_size`] has it.
    pub fn declared_group(&self) -> Option<[(u32, Option<u32>); 3]> {
        self.instance.unit.declared_group(self.index)
    }

    pub fn has_signless_integers(&self) -> bool {
        self.instance.unit.has_signless_integers()
    }

    fn loaded_once(&self, child: Option<usize>) -> Option<&Arc<dyn DriverKernel>> {
        self.entry_points.get(child.map_or(0, |child| child + 1))
    }

    pub fn max_group_items(&self, engine: &Engine, child: Option<usize>) -> u32 {
        let limit = engine.info.limits.group_items;
        self.loaded_once(child).map_or(limit, |kernel| kernel.max_group_items().min(limit))
    }

    /// Returns the shape of a group of this size, of the kernel or a child, as the driver needs it.
    pub fn shape(
        &self,
        engine: &Engine,
        child: Option<usize>,
        size: [u32; 3],
        dynamic_local_bytes: u32,
    ) -> GroupShape {
        let size = self.layout_of(child).dispatched_size(size);
        // A driver that loads for each shape compiles the size into the code. An array there cannot
        // be empty, even if only another kernel of that code uses it.
        let has_array = || {
            self.layout().dynamic_local
                || self.layout().children.iter().any(|child| child.layout.dynamic_local)
        };
        let least = if engine.info.capabilities.loads_per_shape && has_array() { 4 } else { 0 };
        GroupShape { size, dynamic_local_bytes: dynamic_local_bytes.max(least) }
    }

    /// Compiles the code in which memories share bindings as `binding_map` says.
    pub fn compile_for_binding_map(&self, binding_map: &[u32]) -> Result<()> {
        if !binding_map.is_empty() {
            self.instance.unit.code_for_binding_map(self.index, binding_map)?;
        }
        Ok(())
    }

    /// Returns whether the code for `binding_map` is not cached, and may not be compiled.
    pub fn lacks_code_for_binding_map(&self, binding_map: &[u32]) -> bool {
        if binding_map.is_empty() || !KernelCache::get().is_ok_and(KernelCache::is_required) {
            return false;
        }
        matches!(self.compile_for_binding_map(binding_map), Err(Error::NotCached { .. }))
    }

    /// Returns the driver's kernel for a dispatch of this kernel or of a child, compiling and
    /// loading it if necessary. `binding_map` says which memories share a binding, and is empty if
    /// none do.
    pub fn entry_point(
        &self,
        loader: &Loader,
        child: Option<usize>,
        shape: GroupShape,
        binding_map: &[u32],
    ) -> Result<Arc<dyn DriverKernel>> {
        // OpenCL enforces a kernel's required size, so the smaller groups that end a range need a
        // build of their own.
        let is_smaller =
            self.layout_of(child).required_dispatched_size().is_some_and(|size| size != shape.size);
        let bindings = self.layout().bindings.len();
        if is_smaller && loader.engine.info.capabilities.enforces_group_size {
            let any = GroupShape { size: [1; 3], dynamic_local_bytes: 0 };
            return self.load(loader, &self.code, child, bindings, Some(any));
        }
        if let Some(loaded) = self.loaded_once(child) {
            return Ok(loaded.clone());
        }
        let Some(&last_binding) = binding_map.iter().max() else {
            return self.load(loader, &self.code, child, bindings, Some(shape));
        };
        let code = self.instance.unit.code_for_binding_map(self.index, binding_map)?;
        self.load(loader, &code, child, last_binding as usize + 1, Some(shape))
    }

    /// Loads code. If the driver refuses cached code, compiles it again and retries.
    fn load(
        &self,
        loader: &Loader,
        code: &CompiledCode,
        child: Option<usize>,
        bindings: usize,
        shape: Option<GroupShape>,
    ) -> Result<Arc<dyn DriverKernel>> {
        let load = |code: &CompiledCode| {
            if !std::ptr::eq(code, &*self.code) && code.layout != self.code.layout {
                let name = &self.signature().name;
                return Err(Error::invalid(format!(
                    "the cached code of `{name}` has a different layout; build the kernel again"
                )));
            }
            let sibling = self.entry_points.first().map(|kernel| &**kernel);
            loader.load(&LoadRequest {
                code,
                child,
                bindings,
                shape,
                interface: self.foreign(),
                sibling,
            })
        };
        load(code).or_else(|refusal| {
            load(&*self.instance.unit.recompile_refused(self.index, code, refusal)?)
        })
    }

    /// Returns the program's variables, which the first call allocates and initialises.
    pub fn data(&self, engine: &Arc<Engine>) -> Result<DeviceData> {
        self.instance.data(engine)
    }

    /// See [`FieldSource::DataShift`](petrary_target::layout::FieldSource::DataShift).
    pub fn data_shift(&self) -> u64 {
        self.instance.moved.as_ref().map_or(0, |moved| moved.distance)
    }

    pub fn has_exported_variables(&self) -> bool {
        self.outline().common_bytes > 0
    }

    /// Returns whether a buffer is one of the program's variables.
    pub fn is_in_data(&self, buffer: &RawBuffer) -> bool {
        let data = self.instance.data.lock();
        data.as_ref().is_some_and(|data| Arc::ptr_eq(&data.buffer.storage, &buffer.storage))
    }
}
