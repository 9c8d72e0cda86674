//! Gets a kernel ready ahead of its launches, for a device or for a target.

use std::sync::Arc;

use petrary_jit::target::Target;

use super::{Built, Instance, Source, Unit};
use crate::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{self, ChildForm, Form, Forms};

/// A source that has been checked.
pub struct Prepared {
    /// `None` for a target.
    pub(super) device: Option<Device>,
    pub(super) instance: Arc<Instance>,
}

impl Prepared {
    /// The target is the device's, if there is one.
    pub fn new(source: &Source, device: Option<&Device>, target: &Target) -> Result<Self> {
        Ok(Self { device: device.cloned(), instance: Instance::new(Unit::of_source(source, target)?) })
    }

    pub fn warnings(&self) -> &str {
        &self.instance.unit.outline.warnings
    }

    /// Whether it is another compiler's code, which has only the driver's step.
    pub fn is_foreign(&self) -> bool {
        !self.instance.unit.interfaces.is_empty()
    }

    /// Whether a driver takes its step before any launch is known.
    pub fn loads_at_once(&self) -> bool {
        self.device.as_ref().is_some_and(|device| !device.info().loads_per_shape)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let unit = &self.instance.unit;
        Ok(unit.all_kernels()?.map(|index| unit.outline.signatures[index].name.clone()).collect())
    }

    pub fn warm(&self, kernel: &str, forms: &Forms) -> Result<()> {
        let index = self.instance.unit.kernel_index(kernel)?;
        let Some(device) = &self.device else { return self.instance.unit.code(index).map(drop) };
        launch::prepare(device.engine()?, &*Built::new(device, &self.instance, index)?, forms)
    }
}

impl Built {
    /// Compiles the variant in which memories share bindings like this.
    pub fn warm_sharing(&self, slots: &[u32]) -> Result<()> {
        if slots.is_empty() { Ok(()) } else { self.instance.unit.code_sharing(self.index, slots).map(drop) }
    }

    /// Whether that variant is not cached, and may not be compiled.
    pub fn lacks_sharing(&self, slots: &[u32]) -> bool {
        !slots.is_empty()
            && Cache::get().is_ok_and(Cache::is_required)
            && matches!(self.warm_sharing(slots), Err(Error::NotCached { .. }))
    }

    /// Adds a launch to the recording, if there is one.
    pub fn record(&self, forms: impl FnOnce() -> (Option<Form>, Option<ChildForm>)) -> Result<()> {
        let Some(recorded) = &self.instance.unit.recorded else { return Ok(()) };
        let (launch, child) = forms();
        recorded.kernel(&self.signature().name, launch, child)
    }
}
