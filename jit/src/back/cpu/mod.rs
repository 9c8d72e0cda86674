//! Machine code for the CPU device: work-items run as masked SIMD lanes.
//!
//! A variant's [form](petrary_target::forms) says which work-items share a vector. With
//! [`one_item`], none do, and [`packs`] finds a work-item's own vectors. [`estimate`] compares the
//! forms.
//!
//! [`shapes`] finds how values differ between lanes. [`lower`] turns each function into the
//! [`lane`] IR, whose width is a parameter. An [`emitter`], either [`x86`] or [`cranelift`], makes
//! machine code of that, and [`image`] packs the code for the driver. [`petrary_target::cpu`] has
//! the calling convention.

mod cranelift;
mod emitter;
mod estimate;
mod faults;
mod image;
mod lane;
mod lower;
mod one_item;
mod packs;
mod scratch;
mod shapes;
mod transposing;
mod width;
mod x86;

use emitter::EmitterInfo;
pub(crate) use emitter::{emitter_widths, lanes_for_sub_groups, widest};
use petrary_target::forms::{CpuForm, LaneMapping};
use petrary_target::layout::Layout;
use petrary_target::target::{CpuTarget, TargetSpec};
use shapes::LaneIds;

use crate::analysis::waiting::{self, Waiting};
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Inst, Module, Op};
use crate::variant::Variant;

/// What code is asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub target: &'a TargetSpec,
    /// The target's processor.
    pub cpu: &'a CpuTarget,
    pub variant: &'a Variant,
    /// How the source's own loops depend on other work-items.
    pub waiting: Waiting,
}

/// Returns the image with the machine code of all the module's kernels.
pub fn generate(
    mut module: Module,
    layouts: &mut [Layout],
    request: Request<'_>,
) -> Result<Vec<u8>, Diagnostic> {
    let Request { cpu, variant, waiting, .. } = request;
    if cpu.platform != CpuTarget::baseline().platform {
        return Err(failure(format_args!("it is not `{}`", cpu.platform)));
    }
    super::verified(&module)?;
    let form = form_of(&module, request);
    let ids = form.mapping.dimension().map_or(LaneIds::None, |d| LaneIds::Along(d as u8));
    let mut shapes = shapes::analyse(&module, ids, module.required_sub_group_size());
    annotate_layouts(&module, layouts, &shapes, form, request);

    let choices = emitter::Choices::new(&module, cpu)?;
    let (mut emitter, mut lanes) =
        match (module.required_sub_group_size(), form.mapping.dimension()) {
            (Some(lanes), _) => (emitter::for_sub_groups(lanes, cpu)?, lanes),
            (None, Some(dimension)) => {
                let demand = width::LaneDemand::of(&module, &shapes, layouts, dimension);
                choices.for_demand(&demand, form.is_narrow)
            }
            (None, None) => (choices.for_one_item(1), 1),
        };

    // The rewrites that depend on the form and on the emitter.
    let mut has_changed =
        !emitter.converts_halves && crate::lower::legalize::expand_half_conversions(&mut module);
    let has_own_lanes = ids == LaneIds::None && emitter.has_item_vectors && !form.is_narrow;
    if has_own_lanes && let Some(iterations) = one_item::spread_loops(&mut module, variant.is_apart)
    {
        lanes = iterations;
        has_changed = true;
    } else if ids != LaneIds::None && variant.form.is_some() && emitter.loads_chunks {
        has_changed |= transposing::unroll(&mut module, &shapes, request.target);
    }
    if has_changed {
        shapes = shapes::analyse(&*super::verified(&module)?, ids, Some(lanes));
    }
    let mut packs = Vec::new();
    if has_own_lanes && lanes == 1 {
        (lanes, packs) = one_item::best_packs(&module, choices.pack_widths());
    }
    packs.resize_with(module.functions.len(), Default::default);
    if has_own_lanes {
        emitter = choices.for_one_item(lanes);
    }
    if lanes == 1 {
        shapes = shapes::all_uniform(&module);
    }

    let waiting_loops =
        if waiting == Waiting::Waits { waiting::loops(&module) } else { Vec::new() };
    let plan = lower::LoweringPlan {
        module: &module,
        shapes: &shapes,
        packs: &packs,
        waiting_loops: &waiting_loops,
        scratch: &scratch::ScratchLayout::new(&module),
        lanes,
        dimension: form.mapping.dimension().filter(|_| lanes > 1),
        has_masks: emitter.has_masks,
        has_inverse_sqrt: emitter.has_inverse_sqrt,
        loads_chunks: emitter.loads_chunks,
    };
    write(plan, layouts, emitter, cpu, starts_in_order(&module, layouts, variant))
}

/// Returns whether the groups must start in the order of their ids. Otherwise each core starts in
/// its own part of the range, which only helps the large launches that get variants. In order, a
/// group may wait for the one before it, and a check tends to report the first work-item that fails.
fn starts_in_order(module: &Module, layouts: &[Layout], variant: &Variant) -> bool {
    let mut may_signal = |inst: &Inst| match inst.op {
        Op::Atomic { .. } | Op::Fence(_) => true,
        Op::Load(access) => access.volatile,
        _ => false,
    };
    *variant == Variant::default()
        || layouts.iter().any(|layout| layout.checks.are_on())
        || module.functions.iter().any(|function| function.body.any(&mut may_signal))
}

/// Returns the form of the code.
fn form_of(module: &Module, Request { cpu, variant, waiting, .. }: Request<'_>) -> CpuForm {
    let has_tiny_groups = module.kernels.iter().all(|kernel| {
        kernel.signature.required_group_size.is_some_and(|size| size.iter().product::<u32>() <= 2)
    });
    // Lanes would fail each other's compare-and-swap.
    let would_contend = waiting == Waiting::Retries && !estimate::counts_on_lockstep(module);
    let mapping = match (variant.form, waiting) {
        _ if module.required_sub_group_size().is_some() => LaneMapping::Rows,
        // A lane that holds a lock would wait at the end of the loop for the lanes that want it.
        (_, Waiting::Waits) => LaneMapping::OneItem,
        (Some(form), _) => return form,
        _ if cpu.lanes.is_none() && (would_contend || has_tiny_groups) => LaneMapping::OneItem,
        _ => LaneMapping::Rows,
    };
    CpuForm::of(mapping)
}

/// Adds to a kernel's layout what the runtime needs in order to choose its groups and its form.
fn annotate_layouts(
    module: &Module,
    layouts: &mut [Layout],
    shapes: &[shapes::LaneShapes],
    form: CpuForm,
    request: Request<'_>,
) {
    let Request { cpu, variant, waiting, .. } = request;
    // Only the work-items of one group are sure to get their turn, so the groups must stay.
    for layout in layouts.iter_mut().filter(|layout| !layout.guarded) {
        layout.observes_groups |= waiting == Waiting::Waits;
    }
    if let [layout] = layouts
        && *variant == Variant::default()
        && module.required_sub_group_size().is_none()
        && cpu.lanes.is_none()
        && !layout.checks.are_on()
    {
        let analysed = (form.mapping != LaneMapping::Rows)
            .then(|| shapes::analyse(module, LaneIds::Along(0), None));
        let of_rows = analysed.as_deref().unwrap_or(shapes);
        layout.profile = Some(estimate::profile(module, layout, of_rows, form.mapping, waiting));
    }
}

/// Returns the names of this processor's instruction set extensions.
pub(crate) fn host_extensions() -> Vec<String> {
    cranelift::host_extensions().into_iter().chain(x86::host_extensions()).collect()
}

fn failure(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot make code for this processor: {reason}"))
}

/// Lowers every function, and has the emitter write their code.
fn write(
    plan: lower::LoweringPlan<'_>,
    layouts: &[Layout],
    emitter: &EmitterInfo,
    target: &CpuTarget,
    starts_in_order: bool,
) -> Result<Vec<u8>, Diagnostic> {
    let lower::LoweringPlan { module, lanes, .. } = plan;
    let mut functions = Vec::new();
    let mut entries = Vec::new();
    for id in (0..module.functions.len()).map(FuncId::new) {
        let function = match module.kernels.iter().position(|kernel| kernel.function == id) {
            Some(index) => {
                let (function, entry) =
                    lower::lower_kernel(plan, index, faults::FaultRecord::of(&layouts[index]));
                entries.push((&layouts[index].entry[..], entry));
                function
            }
            None => lower::lower_function(plan, id),
        };
        if cfg!(debug_assertions)
            && let Err(rule) = lane::verify(&function, &functions)
        {
            panic!("the lane IR of `{}` is broken: {rule}", module[id].name);
        }
        functions.push(function);
    }
    Ok(image::write(&entries, (emitter.emit)(&functions, lanes, target)?, starts_in_order))
}
