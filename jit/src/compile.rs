//! The pipeline from a verified module to device code.
//!
//! [`CompilerPipeline::run_stage`] lists the steps in order, each with its condition. To add a
//! pass, write its file and add its line there. The passes that run in rounds on every function are
//! one step, and `optimise_function` in `passes/mod.rs` lists them.

use petrary_target::SubGroups;
use petrary_target::fault::CheckLevel;
use petrary_target::layout::Layout;
use petrary_target::target::{CodeFormat, TargetSpec};

use crate::analysis::waiting::{self, Waiting};
use crate::back;
use crate::checks::{self, CheckTable, fault_exits};
use crate::data::ProgramData;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Inlining, Module, Verified};
use crate::lower::{self, legalize, workarounds};
use crate::observe::{self, function_pass, module_pass, pass};
use crate::passes::inline::{BarrierInlining, MAX_DEPTH};
use crate::passes::{self, clean_up, debug_verify};
use crate::variant::{Prover, Variant};

/// The result of a compilation.
pub struct Compiled {
    pub code: Vec<u8>,
    /// The layout of each kernel that was asked for.
    pub layouts: Vec<Layout>,
    /// What the numbers in a fault record stand for, if the kernels were built with checks.
    pub check_table: Option<Box<CheckTable>>,
}

/// Compiles the general code of the kernels with these indices. The code expects the module's
/// [`ProgramData`].
pub fn compile(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
) -> Result<Compiled, Diagnostic> {
    compile_variant(module, kernels, target, &Variant::default())
}

/// Compiles a variant. Any variant but the default is for exactly one kernel.
pub fn compile_variant(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
    variant: &Variant,
) -> Result<Compiled, Diagnostic> {
    with_stack_for(&module, || {
        let mut pipeline = CompilerPipeline::new(&module, kernels, target, variant);
        pipeline.run(&CompileStage::ALL)?;
        Ok(pipeline.finish())
    })
}

/// A group of passes, which a timeline shows by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompileStage {
    /// The passes that all variants share. A variant's proofs name the values of their result.
    Optimise,
    /// Applies what the variant knows, and unrolls short loops.
    Specialise,
    /// Lowers what no back end takes, and applies the launch ABI.
    Lower,
    /// Optimises loops and addresses.
    Tune,
    /// Legalises for the target, and runs its back end.
    Generate,
}

impl CompileStage {
    pub const ALL: [Self; 5] =
        [Self::Optimise, Self::Specialise, Self::Lower, Self::Tune, Self::Generate];

    fn name(self) -> &'static str {
        match self {
            Self::Optimise => "optimise",
            Self::Specialise => "specialise",
            Self::Lower => "lower",
            Self::Tune => "tune",
            Self::Generate => "generate",
        }
    }
}

/// A module on its way through the pipeline, with the state that the stages share. Tests use it to
/// run some of the stages. Only [`CompileStage::Generate`] needs another, [`CompileStage::Lower`].
pub struct CompilerPipeline<'a> {
    pub module: Module,
    target: &'a TargetSpec,
    variant: &'a Variant,
    /// The number of kernels that were asked for. Lowering appends their children.
    kernel_count: usize,
    /// The size of the sub-groups of each kernel that was asked for.
    sub_group_sizes: Vec<u32>,
    /// Whether the code may report a fault, through its own `fault`s or through checks.
    may_fault: bool,
    /// How the source's own loops depend on other work-items. Only the CPU needs to know.
    waiting: Waiting,
    /// The checks' sites and objects, once the checks have been added.
    check_table: Option<CheckTable>,
    layouts: Vec<Layout>,
    code: Vec<u8>,
}

impl<'a> CompilerPipeline<'a> {
    /// Starts with a copy of the functions that the kernels with these indices need, in which
    /// the queries about the target have been answered.
    pub fn new(
        source: &Module,
        kernels: &[usize],
        target: &'a TargetSpec,
        variant: &'a Variant,
    ) -> Self {
        let mut module = passes::extract::extract(source, kernels);
        function_pass("target_features", &mut module, |f| {
            legalize::answer_target_queries(f, target)
        });
        match module.checks.level {
            CheckLevel::Off => {
                function_pass("image_faults", &mut module, checks::images::drop_faults)
            }
            CheckLevel::Accesses => {}
            // Only an inlined access of a pixel has a position for the report of a race.
            CheckLevel::Races => module.functions.iter_mut().for_each(Function::inline_if_builtin),
        }
        // CUDA's device library has no positions, and takes its caller's only where it is inlined.
        if module.is_cuda() && (module.checks.are_on() || module.keeps_lines) {
            for function in &mut module.functions {
                if function.is_from_library() && !function.is_builtin() {
                    function.inlining = Inlining::Always;
                }
            }
        }
        if variant.uses_svm {
            module_pass("svm_params", &mut module, lower::svm::offset_params);
        }
        Self {
            module,
            target,
            variant,
            kernel_count: kernels.len(),
            sub_group_sizes: kernels
                .iter()
                .map(|&kernel| {
                    lower::sub_groups::size_of(&source.kernels[kernel].signature, target)
                })
                .collect(),
            may_fault: source.checks.level != CheckLevel::Off || source.has_faults(),
            waiting: Waiting::Never,
            check_table: None,
            layouts: Vec::new(),
            code: Vec::new(),
        }
    }

    /// Runs these stages in order.
    pub fn run(&mut self, stages: &[CompileStage]) -> Result<(), Diagnostic> {
        for &stage in stages {
            observe::stage(stage.name(), || self.run_stage(stage))?;
        }
        Ok(())
    }

    /// Returns the code and the layouts that the stages have made.
    pub fn finish(mut self) -> Compiled {
        self.layouts.truncate(self.kernel_count);
        for (layout, size) in self.layouts.iter_mut().zip(self.sub_group_sizes) {
            layout.sub_group_size = size;
        }
        Compiled {
            code: self.code,
            layouts: self.layouts,
            check_table: self.check_table.map(Box::new),
        }
    }

    /// The pipeline: the steps of every stage, in order.
    fn run_stage(&mut self, stage: CompileStage) -> Result<(), Diagnostic> {
        let Self { target, variant, kernel_count, may_fault, .. } = *self;
        let Self { module, waiting, check_table, layouts, code, .. } = self;
        let requested_checks = module.checks;
        match stage {
            CompileStage::Optimise => {
                checks::validate(requested_checks, target)?;
                // After a fault, a group can only return together from the kernel's own function.
                // CUDA C's predicates too work within one function.

                let barriers = if may_fault || module.is_cuda() || target.runs_groups_on_threads() {
                    BarrierInlining::Inlined
                } else {
                    BarrierInlining::MayBeCalled
                };
                passes::optimise_extracted(module, barriers)?;
                // A function that gains a warp's barriers must then be inlined.
                if module.is_cuda() && passes::follow_warp_rules(module) {
                    passes::optimise_extracted(module, barriers)?;
                }
                if target.runs_groups_on_threads() {
                    *waiting = waiting::of_module(module);
                }
                if *waiting == Waiting::Waits {
                    module_pass("inline_waits", module, passes::inline::calls_that_wait);
                }
                let mut hardware = sub_groups_for(module, target)?;
                let has_predicated_warps = module.is_cuda()
                    && module_pass("predicate", module, |m| {
                        lower::predicate::run(m, target, hardware)
                    });
                // A predicated loop votes on whether to go on.
                if module.is_cuda() && hardware.is_none() {
                    hardware = sub_groups_for(module, target)?;
                }
                if let Some(hardware) = hardware {
                    if !has_predicated_warps {
                        lower::sub_groups::refuse_divergent_emulation(module, target, hardware)?;
                    }
                    module_pass("sub_groups", module, |m| {
                        lower::sub_groups::resolve(m, target, hardware)
                    });
                } else {
                    lower::sub_groups::drop_required_sizes(module);
                }
                if target.format == CodeFormat::OpenClC {
                    module_pass("pocl_returns", module, workarounds::meet_before_early_returns);
                }
                if may_fault {
                    module_pass("inline_loops", module, fault_exits::inline_deciding_calls);
                }
                // Checks add these exits themselves, once they have added their faults.
                if may_fault && requested_checks.level == CheckLevel::Off {
                    module_pass("fault_exits", module, |m| fault_exits::run(m, target));
                }
                // A kernel with children gets its checks in the stage `Lower`.
                if requested_checks.are_on() && !lower::device_enqueue::uses_queue(module) {
                    *check_table = Some(module_pass("checks", module, |m| {
                        checks::add(m, target, kernel_count)
                    }));
                }
            }

            CompileStage::Specialise => {
                variant.validate(module)?;
                if kernel_count == 0 {
                    return Ok(());
                }
                module_pass("variant", module, |m| variant.fold_into(m));
                module_pass("images", module, |m| variant.fold_images(m))?;
                passes::drop_proved_checks(module);
                fault_exits::drop_if_no_faults(module);
                passes::unroll::short_loops(module, target);
                fault_exits::resolve_may_fault(module);
                if may_fault {
                    module_pass("local_ids", module, |m| variant.fold_by_local_ids(m));
                }
                module_pass("align", module, |m| variant.mark_accesses(m));
            }

            CompileStage::Lower => {
                let trees = module_pass("device_enqueue", module, lower::device_enqueue::run)?;
                // Only now can a child see the buffers that its pointers point into.
                if requested_checks.are_on() && check_table.is_none() {
                    *check_table = Some(module_pass("checks", module, |m| {
                        checks::add(m, target, kernel_count)
                    }));
                }
                if let Some(check_table) = check_table {
                    fault_exits::resolve_may_fault(module);
                    if requested_checks.time_limit_ms.is_some() {
                        module_pass("time_limit", module, |m| {
                            checks::add_time_limit(m, check_table)
                        });
                    }
                    module_pass("reports", module, checks::share_reports);
                }
                let offsets = ProgramData::offsets(module)?;
                *layouts = lower::uses::initial_layouts(module, &trees);
                lower::limits::check(module, layouts, target)?;
                if !trees.is_empty() {
                    module_pass("queue_requests", module, lower::device_enqueue::lower_requests);
                }
                lower::memory(module);
                if variant.uses_svm && !target.has_host_addresses() {
                    module_pass("svm", module, lower::svm::shift_accesses);
                }
                let inputs = module_pass("inputs", module, |m| {
                    lower::inputs::pass_down(m, &offsets, target)
                });
                let arguments = module_pass("launch", module, |m| {
                    lower::launch::write_prologues(m, &inputs, &trees, layouts, target, variant)
                });
                passes::clean_up_module(module);
                if module.required_sub_group_size().is_some() {
                    module_pass("warps", module, |m| {
                        lower::sub_groups::to_hardware(m, layouts, target)
                    });
                    passes::clean_up_module(module);
                }
                module_pass("arguments", module, |m| {
                    lower::arguments::place(m, &arguments, &trees, layouts, target)
                })?;
                lower::launch::drop_unused_variables(module, layouts);
                for tree in &trees {
                    tree.attach_children(layouts);
                }
                debug_verify(module, "lowering launches");
            }

            CompileStage::Tune => {
                let carrying = passes::carry::Carrying {
                    are_buffers_apart: variant.is_apart,
                    takes_loads: target.runs_groups_on_threads(),
                };
                let mut unroll_budget = passes::unroll::BUDGET;
                for function in &mut module.functions {
                    passes::hoist_from_loops(function, &module.variables, carrying);
                    if target.needs_loop_tuning() {
                        let has_changed = pass("unroll", function, |f| {
                            passes::unroll::unroll_partially(f, &mut unroll_budget)
                        });
                        if has_changed {
                            clean_up(function, &module.variables);
                        }
                    }
                    let has_changed =
                        pass("addresses", function, |f| passes::addresses::run(f, target));
                    if has_changed {
                        clean_up(function, &module.variables);
                        pass("hoist", function, passes::hoist::run);
                    }
                }
                debug_verify(module, "tuning");
            }

            CompileStage::Generate => {
                module_pass("atomics", module, |m| legalize::expand_atomics(m, target));
                module_pass("typed_atomics", module, |m| back::fit_atomics_to_arrays(m, target));
                legalize::check_atomics(module, target)?;
                module_pass("quick_operations", module, |m| {
                    legalize::expand_quick_operations(m, target)
                });
                if !target.exact_division {
                    module_pass("exact_division", module, |m| legalize::expand_division(m, target));
                }
                module_pass("bit_operations", module, |m| {
                    legalize::expand_bit_operations(m, &target.instructions)
                });
                if target.runs_on_lavapipe() && target.f64 {
                    function_pass("lavapipe_rounding", module, workarounds::round_in_integers);
                }
                if target.is_shading_language() {
                    module_pass("parameters", module, legalize::limit_parameters);
                }
                module_pass("narrow_floats", module, |m| legalize::widen_narrow_floats(m, target));
                // The CPU's back end knows which of its emitters convert halves.
                if !target.converts_half_bits() {
                    module_pass("half_conversions", module, legalize::expand_half_conversions);
                }
                if !target.runs_groups_on_threads() {
                    function_pass("narrow_types", module, legalize::widen_narrow_types);
                }
                if target.has_slow_integer_division() {
                    function_pass("division", module, legalize::shorten_divisions);
                }
                if target.is_shading_language() {
                    function_pass("fma", module, |f| legalize::fuse_in_software(f, target));
                    if target.runs_on_lavapipe() {
                        function_pass("lavapipe_sign", module, workarounds::hide_minus_one);
                    }
                    if let CodeFormat::SpirV(spirv) = &target.format {
                        if spirv.lavapipe {
                            function_pass(
                                "lavapipe_division",
                                module,
                                workarounds::hide_zeros_from_division,
                            );
                        }
                        function_pass("mesa", module, workarounds::avoid_mesa_bugs);
                    }
                    function_pass("undefined", module, legalize::avoid_undefined_results);
                    if let CodeFormat::Wgsl(wgsl) = &target.format {
                        function_pass("wgsl", module, |f| legalize::adapt_to_wgsl(f, wgsl));
                    }
                    function_pass("else_if_chains", module, legalize::flatten_else_if_chains);
                }
                if target.runs_on_lavapipe() {
                    function_pass("lavapipe_exits", module, workarounds::keep_exits_flat);
                    workarounds::check_nesting(module)?;
                }
                *code =
                    back::write_code(std::mem::take(module), layouts, target, variant, *waiting)?;
            }
        }
        Ok(())
    }
}

/// Returns the hardware's sub-groups, if the module has a collective operation.
fn sub_groups_for(module: &Module, target: &TargetSpec) -> Result<Option<SubGroups>, Diagnostic> {
    let width = lower::sub_groups::wanted_width(module, target);
    width.map(|width| back::hardware_sub_groups(module, target, width)).transpose()
}

impl Prover {
    /// Returns the prover for the kernel with this index.
    pub fn new(module: &Module, kernel: usize, target: &TargetSpec) -> Result<Self, Diagnostic> {
        let general = Variant::default();
        let mut pipeline = CompilerPipeline::new(module, &[kernel], target, &general);
        pipeline.run(&[CompileStage::Optimise])?;
        Ok(Self::for_optimised(pipeline.module))
    }
}

/// Runs `work` on a larger stack if the thread's may be too small for this module. Passes recurse
/// over nested constructs.
pub fn with_stack_for<T>(module: &Module, work: impl FnOnce() -> T) -> T {
    const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
    let depths = module.functions.iter().map(|function| function.body.depth() + 1);
    let (deepest, all) =
        depths.fold((0, 0), |(deepest, all), depth| (depth.max(deepest), all + depth));
    let bytes = (64 + all.min(deepest.max(MAX_DEPTH))) * BYTES_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, work)
}
