//! Gets a kernel ready ahead of its launches, for a device or for a target.

use std::cell::OnceCell;
use std::sync::Arc;

use petrary_jit::target::TargetSpec;
use petrary_jit::variant::Prover;

use super::{Built, Code, Instance, Source, Unit};
use crate::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{self, ChildForm, Form, Forms, Grouping};

/// A source that has been checked.
pub struct Prepared {
    /// `None` for a target.
    pub(super) device: Option<Device>,
    pub(super) instance: Arc<Instance>,
}

impl Prepared {
    /// The target is the device's, if there is one.
    pub fn new(source: &Source, device: Option<&Device>, target: &TargetSpec) -> Result<Self> {
        Ok(Self {
            device: device.cloned(),
            instance: Instance::new(Unit::of_source(source, target)?),
        })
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
        self.device.as_ref().is_some_and(|device| !device.info().capabilities.loads_per_shape)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let unit = &self.instance.unit;
        Ok(unit.all_kernels()?.map(|index| unit.outline.signatures[index].name.clone()).collect())
    }

    /// Compiles the kernel, and the variants that these launches take. A device also loads them.
    pub fn warm(&self, kernel: &str, forms: &Forms) -> Result<()> {
        let unit = &self.instance.unit;
        let index = unit.kernel_index(kernel)?;
        let prover = OnceCell::new();
        let Some(device) = &self.device else {
            let code = unit.code(index)?;
            let signature = &unit.outline.signatures[index];
            let grouping = Grouping::on_usual_gpu(signature, &code.layout);
            for form in forms.launches_or_likely(signature).iter() {
                self.warm_variant(index, &grouping, form, forms, &prover)?;
            }
            return Ok(());
        };
        let engine = device.engine()?;
        let general = Built::new(device, &self.instance, index)?;
        launch::prepare(engine, &general, forms)?;
        for form in forms.launches_or_likely(general.signature()).iter() {
            if form.slots(engine, &general).is_empty()
                && let Some(code) =
                    self.warm_variant(index, &Grouping::of(engine, &general), form, forms, &prover)?
            {
                form.load(
                    engine,
                    &*Built::of_code(engine, &self.instance, index, code)?,
                    None,
                    &[],
                )?;
            }
        }
        Ok(())
    }

    /// Compiles the variant that the launch `form`, which is one of `forms`, takes. `None` if it
    /// takes none. The kernel's `prover` is made when the first launch needs it.
    fn warm_variant(
        &self,
        index: usize,
        grouping: &Grouping<'_>,
        form: &Form,
        forms: &Forms,
        prover: &OnceCell<Result<Prover>>,
    ) -> Result<Option<Arc<Code>>> {
        let unit = &self.instance.unit;
        let Some(mut variant) = form.variant_kind(&unit.target, grouping) else {
            return Ok(None);
        };
        if grouping.layout.can_fault() {
            let Some(recorded) = &form.proofs else { return Ok(None) };
            let prover =
                prover.get_or_init(|| unit.prover(index)).as_ref().map_err(Clone::clone)?;
            let Some(proofs) = recorded.restore(prover) else { return Ok(None) };
            variant.proofs = proofs;
        }
        if self.is_foreign() || variant.gains_nothing_with(&variant.proofs) {
            return Ok(None);
        }
        match unit.variant(index, &variant) {
            // `required` does not ask for the variant of a launch that is only likely.
            Err(Error::NotCached { .. }) if forms.launches.is_empty() => Ok(None),
            code => code.map(Some),
        }
    }
}

impl Built {
    /// Compiles the variant in which memories share bindings like this.
    pub fn warm_sharing(&self, slots: &[u32]) -> Result<()> {
        if slots.is_empty() {
            Ok(())
        } else {
            self.instance.unit.code_sharing(self.index, slots).map(drop)
        }
    }

    /// Whether that variant is not cached, and may not be compiled.
    pub fn lacks_sharing(&self, slots: &[u32]) -> bool {
        !slots.is_empty()
            && Cache::get().is_ok_and(Cache::is_required)
            && matches!(self.warm_sharing(slots), Err(Error::NotCached { .. }))
    }

    /// Adds a launch to the recording, if there is one.
    pub fn record_launch(&self, form: impl FnOnce() -> Result<Form>) -> Result<()> {
        let Some(recorded) = &self.instance.unit.recorded else { return Ok(()) };
        recorded.kernel(&self.signature().name, Some(form()?), None)
    }

    /// Adds a dispatch of a child to the recording, if there is one.
    pub fn record_child(&self, child: ChildForm) -> Result<()> {
        let Some(recorded) = &self.instance.unit.recorded else { return Ok(()) };
        recorded.kernel(&self.signature().name, None, Some(child))
    }
}
