//! Warms the kernels of one program, for a device or for a target.

use std::cell::OnceCell;
use std::sync::Arc;

use petrary_jit::variant::{Prover, Variant};
use petrary_target::TargetSpec;

use crate::cache_store::{RecordedLaunch, RecordedLaunches};
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::kernel::Program;
use crate::launch::GroupChooser;
use crate::program::{CompilationUnit, CompiledCode, LoadedKernel, ProgramInstance, Source};

impl Program {
    /// Compiles every kernel into the cache, along with the vendor driver's binaries. A kernel that
    /// fails does not stop the others, and the first error is returned.
    pub fn warm(&self) -> Result<()> {
        let program =
            WarmupProgram { device: Some(self.device.clone()), instance: self.instance.clone() };
        let mut first_failure = Ok(());
        for name in program.kernel_names()? {
            let outcome = program.warm(&name, &RecordedLaunches::default());
            first_failure = first_failure.and(outcome);
        }
        first_failure
    }
}

/// A source that has been built, and whose kernels are to be warmed.
pub struct WarmupProgram {
    /// The device, or `None` when warming for a target.
    device: Option<Device>,
    instance: Arc<ProgramInstance>,
}

impl WarmupProgram {
    /// Builds a source. If there is a device, `target` is its target.
    pub fn new(source: &Source, device: Option<&Device>, target: &TargetSpec) -> Result<Self> {
        let instance = ProgramInstance::new(CompilationUnit::of_source(source, target)?);
        Ok(Self { device: device.cloned(), instance })
    }

    pub fn warnings(&self) -> &str {
        &self.instance.unit.outline.warnings
    }

    /// Returns whether the source is another compiler's code, which only a driver has to compile.
    pub fn is_foreign(&self) -> bool {
        self.instance.unit.is_foreign()
    }

    /// Returns whether a driver compiles the code before any launch is known.
    pub fn loads_at_once(&self) -> bool {
        self.device.as_ref().is_some_and(|device| !device.info().capabilities.loads_per_shape)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let unit = &self.instance.unit;
        Ok(unit.all_kernels()?.map(|index| unit.outline.signatures[index].name.clone()).collect())
    }

    /// Compiles a kernel, and the variants that its launches take. A device also loads them.
    pub fn warm(&self, kernel: &str, recorded: &RecordedLaunches) -> Result<()> {
        let unit = &self.instance.unit;
        if let Some(source) = unit.source_of_instance(kernel) {
            let instance = Self::new(&source, self.device.as_ref(), &unit.target)?;
            instance.instance.unit.kernel_index(kernel)?;
            return instance.warm(kernel, recorded);
        }
        let index = unit.kernel_index(kernel)?;
        let code = unit.code(index)?;
        let needs_code_for_svm = unit.needs_code_for_svm(&code.layout);
        self.warm_code(index, code, recorded)?;
        if needs_code_for_svm && let Some(with_svm) = recorded.with_svm() {
            self.warm_code(index, unit.variant(index, &Variant::general(true))?, &with_svm)?;
        }
        Ok(())
    }

    /// Compiles the variants of a kernel's general code. A device also loads that code and them.
    fn warm_code(
        &self,
        index: usize,
        code: Arc<CompiledCode>,
        recorded: &RecordedLaunches,
    ) -> Result<()> {
        let unit = &self.instance.unit;
        let uses_svm = code.variant.uses_svm;
        let signature = &unit.outline.signatures[index];
        let launches = recorded.launches_or_likely(signature);
        let prover = OnceCell::new();
        let Some(device) = &self.device else {
            let chooser = GroupChooser::on_usual_gpu(signature, &code.layout);
            for launch in launches.iter() {
                self.compile_variants(index, uses_svm, &chooser, launch, recorded, &prover)?;
            }
            return Ok(());
        };
        let loader = device.loader()?;
        let general = LoadedKernel::new(loader, &self.instance, index, code)?;
        crate::launch::warm::load_general_code(loader, &general, recorded)?;
        let chooser = GroupChooser::of(&loader.engine, &general);
        for launch in launches.iter() {
            // Code with shared bindings has no variants.
            if !launch.binding_map(&loader.engine, &general).is_empty() {
                continue;
            }
            launch.remember_winner(&general, &chooser)?;
            for code in
                self.compile_variants(index, uses_svm, &chooser, launch, recorded, &prover)?
            {
                let variant = LoadedKernel::new(loader, &self.instance, index, code)?;
                launch.load(loader, &variant, None, &[])?;
            }
        }
        Ok(())
    }

    /// Compiles the variants that one of a kernel's launches may take. The kernel's
    /// `prover` is created when the first launch needs it.
    fn compile_variants(
        &self,
        index: usize,
        uses_svm: bool,
        chooser: &GroupChooser<'_>,
        launch: &RecordedLaunch,
        recorded: &RecordedLaunches,
        prover: &OnceCell<Result<Prover>>,
    ) -> Result<Vec<Arc<CompiledCode>>> {
        let unit = &self.instance.unit;
        let is_only_likely = recorded.launches.is_empty();
        let mut kinds = launch.variant_kinds(&unit.target, chooser);
        if is_only_likely {
            kinds.truncate(1);
        }
        let mut compiled = Vec::new();
        if let Some(variant) = launch.variant_for_formats(&unit.target, chooser) {
            compiled.push(unit.variant(index, &Variant { uses_svm, ..variant })?);
        }
        for mut variant in kinds {
            variant.uses_svm = uses_svm;
            if chooser.layout.can_fault() && !uses_svm {
                let Some(proofs) = &launch.proofs else { break };
                let prover =
                    prover.get_or_init(|| unit.prover(index)).as_ref().map_err(Clone::clone)?;
                let Some(proofs) = proofs.restore(prover) else { break };
                variant.proofs = proofs;
            }
            if self.is_foreign() || variant.gains_nothing_with(&variant.proofs) {
                continue;
            }
            match unit.variant(index, &variant) {
                // `PETRARY_CACHE=required` does not demand the variant of a launch that is only likely.
                Err(Error::NotCached { .. }) if is_only_likely => {}
                code => compiled.push(code?),
            }
        }
        Ok(compiled)
    }
}
