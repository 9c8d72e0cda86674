//! The public [`Device`] handle, which opens a device on first use and owns its scheduler, its
//! loaded kernels and its blocks.

#[cfg(all(test, feature = "cpu"))]
mod tests;

use std::fmt;
use std::sync::{Arc, Weak};

use petrary_drivers::fork::{PerProcess, block_forks};
use petrary_target::{DeviceInfo, DeviceKind, TargetSpec};

use crate::device::{DiscoveredDevice, DriverNote, Limits, discovery};
use crate::error::{Error, Result};
use crate::exit;
use crate::program::{BlockCache, Loader};
use crate::scheduler::{Engine, Scheduler};
use crate::variables::variable;

/// A GPU or a processor that runs kernels. All handles with the same id refer to the same device.
///
/// The device opens when the first queue, buffer or kernel is created on it. It closes, after its
/// work has finished, when the last handle and the last of those are dropped.
#[derive(Clone)]
pub struct Device(Arc<DeviceState>);

/// The state that all handles of one device share. A forked child gets fresh state.
struct DeviceState {
    found: Arc<DiscoveredDevice>,
    open: PerProcess<Result<OpenDevice>>,
    blocks: PerProcess<BlockCache>,
}

struct OpenDevice {
    /// Dropped first, which waits for the work that uses the loaded kernels.
    scheduler: Scheduler,
    loader: Arc<Loader>,
}

impl exit::Drain for DeviceState {
    fn drain(&self) {
        if let Some(Ok(open)) = self.open.get() {
            open.scheduler.drain();
        }
    }
}

impl Device {
    /// Opens the device that `PETRARY_DEVICE` names. Without that variable, opens a discrete GPU,
    /// or else an integrated GPU, or else `cpu`, but never a software GPU. On a Mac, the GPU is
    /// reached through Metal.
    pub fn best() -> Result<Self> {
        if let Some(id) = variable("PETRARY_DEVICE") {
            return Self::open(&id.to_string_lossy()).map_err(|error| match error {
                Error::NoDevice { message } => {
                    Error::NoDevice { message: format!("PETRARY_DEVICE is set, and {message}") }
                }
                other => other,
            });
        }
        let mut reason = "this build has no `cpu` device that works here".to_owned();
        for found in discovery::ranked() {
            let device = Self::from_discovered(found);
            match device.engine() {
                Ok(_) => return Ok(device),
                // A forked child must not silently get a slower device than its parent would.
                Err(error) if found.found_in.is_ancestor() => return Err(error),
                Err(error) => reason = format!("`{}` cannot be opened: {error}", device.id()),
            }
        }
        Err(Error::NoDevice { message: format!("no usable GPU was found, and {reason}") })
    }

    /// Opens the device `cpu`, `cuda:N`, `vulkan:N`, `opencl:N` or `wgpu:N`. A driver's name alone
    /// means its first device. Only that driver's library is loaded.
    pub fn open(id: &str) -> Result<Self> {
        let device = Self::from_discovered(discovery::by_id(id)?);
        device.engine()?;
        Ok(device)
    }

    /// Returns every device of every working driver.
    pub fn all() -> Vec<Self> {
        discovery::all().map(Self::from_discovered).collect()
    }

    /// Returns each piece of hardware once. A vendor's devices come from the best driver that lists
    /// any, and `cpu` comes last.
    pub fn distinct() -> Vec<Self> {
        discovery::distinct().into_iter().map(Self::from_discovered).collect()
    }

    /// Returns the drivers' reasons for listing no device, or for leaving one out.
    pub fn driver_notes() -> Vec<DriverNote> {
        discovery::notes()
    }

    /// Returns the device's id, which [`Device::open`] takes.
    pub fn id(&self) -> &str {
        &self.0.found.id
    }

    /// Returns the vendor's name for the device.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Returns the vendor's PCI or Khronos id, or 0 if it is unknown.
    pub fn vendor_id(&self) -> u32 {
        self.info().vendor_id
    }

    /// Returns the hardware's universally unique id, by which other APIs know it too. `cpu`, `wgpu`
    /// and some OpenCL drivers have none.
    pub fn uuid(&self) -> Option<[u8; 16]> {
        self.info().uuid
    }

    /// Returns the kind of hardware.
    pub fn kind(&self) -> DeviceKind {
        self.info().kind
    }

    /// Returns the version string of the vendor's driver.
    pub fn driver_version(&self) -> &str {
        &self.info().driver_version
    }

    /// Always returns `None`. A driver with a known bug that Petrary cannot work around offers no
    /// device, and [`Device::driver_notes`] says why.
    pub fn warning(&self) -> Option<&str> {
        None
    }

    /// Returns the device's limits and optional features.
    pub fn limits(&self) -> Limits {
        Limits::of(self.info())
    }

    /// Returns a separate device on the same hardware, with a description that promises less. Tests
    /// use it to stand in for weaker hardware. It is no part of the interface.
    #[doc(hidden)]
    #[must_use]
    pub fn restricted(&self, restrict: impl FnOnce(&mut DeviceInfo)) -> Self {
        Self::from_discovered(&self.0.found.restricted(restrict))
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

    /// Returns a handle to a discovered device, which shares the state of any other handle to it.
    fn from_discovered(found: &Arc<DiscoveredDevice>) -> Self {
        let _no_fork = block_forks();
        let mut known = found.handle_state.lock();
        if let Some(state) = known.as_ref().and_then(Weak::upgrade) {
            return Self(state.downcast().expect("only this function sets the state"));
        }
        let state = Arc::new(DeviceState {
            found: found.clone(),
            open: PerProcess::new(),
            blocks: PerProcess::new(),
        });
        *known = Some(Arc::<DeviceState>::downgrade(&state));
        Self(state)
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.0.found.info
    }

    pub(crate) fn target(&self) -> &TargetSpec {
        &self.info().target
    }

    /// Opens the device in this process, unless it is open already.
    fn ensure_open(&self) -> Result<&OpenDevice> {
        let open = || {
            let engine = Engine::open(&self.0.found)?;
            if engine.has_vendor_driver() {
                exit::add_device(Arc::<DeviceState>::downgrade(&self.0));
            }
            let loader = Arc::new(Loader::new(engine.clone()));
            Ok(OpenDevice { scheduler: Scheduler::new(engine), loader })
        };
        self.0.open.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn scheduler(&self) -> Result<&Scheduler> {
        Ok(&self.ensure_open()?.scheduler)
    }

    pub(crate) fn loader(&self) -> Result<&Arc<Loader>> {
        Ok(&self.ensure_open()?.loader)
    }

    pub(crate) fn engine(&self) -> Result<&Arc<Engine>> {
        Ok(&self.scheduler()?.engine)
    }

    pub(crate) fn blocks(&self) -> &BlockCache {
        self.0.blocks.get_or_init(BlockCache::default)
    }

    /// Wraps a device that the program has opened through another library.
    #[cfg(feature = "wgpu-31")]
    pub(crate) fn borrowed(driver: &str, adapter: Box<dyn petrary_drivers::Adapter>) -> Self {
        Self::from_discovered(&DiscoveredDevice::new(format!("{driver}:borrowed"), adapter, true))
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

/// Prints the device's id and name.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} ({})", self.id(), self.name()))
    }
}
