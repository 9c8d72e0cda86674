//! Devices: what they are, and what is made on them.

mod discovery;
pub(crate) mod fork;
mod processor;
mod target;
#[cfg(all(test, feature = "cpu"))]
mod tests;

use std::fmt;
use std::sync::Arc;

pub use discovery::DriverNote;
use discovery::Found;
use petrary_drivers::fork::PerProcess;
use petrary_target::DeviceInfo;
#[doc(inline)]
pub use petrary_target::DeviceKind;
pub use target::Target;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::exit;
use crate::plain::Plain;
use crate::program::{Blocks, Program, Source};
use crate::queue::Queue;
use crate::scheduler::{Engine, Scheduler};

/// A GPU or a processor that runs kernels. All handles with one id are the same device.
///
/// It is opened by the first thing that is made on it, and closed, after its work has ended, when
/// the last is dropped.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    found: Arc<Found>,
    scheduler: PerProcess<Result<Scheduler>>,
    blocks: PerProcess<Blocks>,
}

impl exit::Drain for Shared {
    fn drain(&self) {
        if let Some(Ok(scheduler)) = self.scheduler.get() {
            scheduler.drain();
        }
    }
}

/// What a device can hold.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// All its memory.
    pub memory_bytes: u64,
    /// The largest buffer.
    pub buffer_bytes: u64,
    /// The local memory of one group.
    pub local_bytes: u64,
    /// The work-items of one group.
    pub group_items: u32,
    /// The work-items of one group along each dimension.
    pub group_size: [u32; 3],
    /// The groups that it works on side by side, at the least.
    pub compute_units: u32,
    /// What a group's first dimension is best a multiple of: the most work-items that `cpu` runs
    /// side by side, and elsewhere a warp's 32.
    pub group_multiple: u32,
    /// The size of the vector registers that `cpu` uses. Elsewhere it is 4, since a work-item
    /// computes with scalars.
    pub vector_bytes: u32,
    /// Whether it computes with `f64` and `double`.
    pub f64: bool,
    /// Whether it has 64-bit atomics, on both global and local memory.
    pub atomics64: bool,
    /// Whether its atomics can be sequentially consistent.
    pub sequential_order: bool,
    /// Whether `f32` always keeps subnormal numbers, and OpenCL C needs no option for correctly
    /// rounded division and square roots. Blocks round those correctly on every device.
    pub exact_f32: bool,
}

impl Device {
    /// The device that `PETRARY_DEVICE` names. Without that: a discrete GPU, else an integrated
    /// one, else `cpu`; never a software GPU. On a Mac, the GPU is reached through Metal.
    pub fn best() -> Result<Self> {
        discovery::best()
    }

    /// The device `cpu`, `cuda:N`, `vulkan:N`, `opencl:N` or `wgpu:N`. A driver's name alone means
    /// its first device. Only that driver's library is loaded.
    pub fn open(id: &str) -> Result<Self> {
        let device = discovery::by_id(id)?;
        device.engine()?;
        Ok(device)
    }

    /// Every device of every driver that works.
    pub fn all() -> Vec<Self> {
        discovery::all()
    }

    /// Each piece of hardware once: a maker's devices through the best driver that shows any, and
    /// last `cpu`.
    pub fn distinct() -> Vec<Self> {
        discovery::distinct()
    }

    /// Why drivers show no device, or leave one out.
    pub fn driver_notes() -> Vec<DriverNote> {
        discovery::notes()
    }

    /// What [`Device::open`] takes.
    pub fn id(&self) -> &str {
        &self.0.found.id
    }

    /// The maker's name for it.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// The maker's number on the PCI bus, or with Khronos; 0 if it is not known.
    pub fn vendor_id(&self) -> u32 {
        self.info().vendor_id
    }

    /// What sort of hardware it is.
    pub fn kind(&self) -> DeviceKind {
        self.info().kind
    }

    /// The version of the vendor's driver, in the vendor's words.
    pub fn driver_version(&self) -> &str {
        &self.info().driver_version
    }

    /// Always `None`: a driver with a known fault that Petrary cannot avoid offers no device, and
    /// [`Device::driver_notes`] says why.
    pub fn warning(&self) -> Option<&str> {
        None
    }

    /// What it can hold.
    pub fn limits(&self) -> Limits {
        let DeviceInfo { limits, target, .. } = self.info();
        let vectors = processor::vector_width(target);
        Limits {
            vector_bytes: vectors.register_bytes,
            group_multiple: vectors.lanes,
            group_size: limits.group_size,
            sequential_order: target.has_sequential_order(),
            exact_f32: target.has_exact_f32(),
            memory_bytes: limits.memory_bytes,
            buffer_bytes: limits.allocation_bytes / 4 * 4,
            local_bytes: target.local_bytes,
            group_items: limits.group_items,
            compute_units: limits.compute_units,
            f64: target.f64,
            atomics64: target.atomics64.global && target.atomics64.local,
        }
    }

    /// Returns a separate device on the same hardware, with a description that promises less. Tests
    /// use it to stand in for weaker hardware. It is no part of the interface.
    #[doc(hidden)]
    #[must_use]
    pub fn restricted(&self, restrict: impl FnOnce(&mut DeviceInfo)) -> Self {
        self.0.found.restricted(restrict).device()
    }

    /// Waits for the device's commands, frees the memory that its pools keep for reuse, and returns
    /// that memory's size in bytes. Tests use it to measure live memory alone. It is no part of the
    /// interface.
    #[doc(hidden)]
    pub fn release_pools(&self) -> Result<u64> {
        let scheduler = self.scheduler()?;
        scheduler.drain();
        Ok(scheduler.engine.release_pools())
    }

    /// A new queue.
    pub fn queue(&self) -> Result<Queue> {
        Queue::new(self)
    }

    /// A buffer that holds a copy of the values.
    pub fn buffer<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::holding(self, values)
    }

    /// A buffer of `len` values whose bytes are zero.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(self, len)
    }

    /// Checks a source for this device, or finds it in the cache. Each kernel is compiled when it
    /// is asked for.
    pub fn build(&self, source: &Source) -> Result<Program> {
        Program::new(self, source)
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.0.found.info
    }

    pub(crate) fn target(&self) -> &petrary_jit::target::TargetSpec {
        &self.info().target
    }

    pub(crate) fn scheduler(&self) -> Result<&Scheduler> {
        let open = || {
            let engine = self.0.found.open()?;
            if engine.has_vendor_driver() {
                exit::add_device(Arc::<Shared>::downgrade(&self.0));
            }
            Ok(Scheduler::new(engine))
        };
        self.0.scheduler.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn engine(&self) -> Result<&Arc<Engine>> {
        Ok(&self.scheduler()?.engine)
    }

    pub(crate) fn blocks(&self) -> &Blocks {
        self.0.blocks.get_or_init(Blocks::default)
    }

    /// For a device that the program has opened through another library.
    #[cfg(feature = "wgpu-31")]
    pub(crate) fn borrowed(driver: &str, adapter: Box<dyn petrary_drivers::Adapter>) -> Self {
        Found::new(format!("{driver}:borrowed"), adapter, true).device()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// The id and the name.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} ({})", self.id(), self.name()))
    }
}
