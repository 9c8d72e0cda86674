//! TRANSITION: the old entry points that the runtime's random tests still call.

use petrary_target::layout::Layout;
use petrary_target::target::{CodeFormat, TargetSpec};

use crate::diagnostic::Diagnostic;
use crate::ir::Module;
use crate::variant::{OneDispatch, Variant};
use crate::{CompileStage, CompilerPipeline};

fn run_stage(module: &mut Module, target: &TargetSpec, stage: CompileStage) -> Vec<Layout> {
    let general = Variant::default();
    let mut pipeline = CompilerPipeline::new(module, &[0], target, &general);
    pipeline.run(&[stage]).unwrap();
    *module = std::mem::take(&mut pipeline.module);
    pipeline.finish().layouts
}

pub fn run(
    module: &mut Module,
    target: &TargetSpec,
    _: Option<OneDispatch>,
) -> Result<Vec<Layout>, Diagnostic> {
    Ok(run_stage(module, target, CompileStage::Lower))
}

pub fn generate(
    mut module: Module,
    layouts: &[Layout],
    target: &TargetSpec,
) -> Result<Vec<u8>, Diagnostic> {
    crate::lower::legalize::expand_quick_operations(&mut module, target);
    crate::back::write_code(module, layouts, target)
}

pub struct Tuning(TargetSpec);

impl Tuning {
    pub fn of(format: &CodeFormat) -> Self {
        Self(TargetSpec::modest(format.clone()))
    }

    pub fn unroll(&self, module: &mut Module) {
        crate::passes::unroll::short_loops(module, &self.0);
    }

    pub fn finish(&self, module: &mut Module) {
        run_stage(module, &self.0, CompileStage::Tune);
    }
}
