//! Chooses a variant for a large launch: code that is specialised to facts about the launch, such
//! as its group size, or that its buffers do not overlap.

use std::sync::Arc;

use petrary_drivers::Stopwatch;
use petrary_jit::variant::{ALIGN, ImageFact, LaunchIntegers, OneDispatch, Variant};
use petrary_target::fault::CheckLevel;
use petrary_target::forms::{CpuForm, LaneMapping};
use petrary_target::layout::{Layout, MemoryRole};
use petrary_target::{CodeFormat, TargetSpec, VariantGains};
use serde::Serialize;

use super::argument::{self, ArgumentKind, ErasedArgument};
use super::forms::FormChooser;
use super::groups::{Grid, GroupChooser};
use super::plan::LaunchPlan;
use super::split::{self, Dispatches};
use super::{LaunchContext, LaunchRequest, LaunchUse, images};
use crate::cache_store::VariantBlockers;
use crate::error::Result;
use crate::program::{LaunchClass, LoadedKernel};

/// On `cpu`, a group with shorter rows leaves most lanes of the general code idle.
const SHORT_ROW: u32 = 16;

/// On `cpu`, a launch is long if it runs this many instructions for each work-item of the smallest
/// large launch.
const LONG_INSTRUCTIONS: u64 = 512;
/// The same for the bytes of a buffer, which a loop of unknown length is likely to go through.
const LONG_BYTES: u64 = 64;

impl VariantBlockers {
    /// Examines a launch. Only the facts in `wanted` are looked at, and the others count as
    /// blocked.
    pub(super) fn find(
        context: LaunchContext<'_>,
        request: LaunchRequest<'_>,
        grid: &Grid,
        wanted: VariantGains,
    ) -> Self {
        let LaunchRequest { kernel, arguments, .. } = request;
        // Another library's buffers may start anywhere, and may overlap unseen unless the source
        // promises otherwise.
        let owns_buffers = context.ordering.peer.is_none();
        let is_apart = wanted.no_aliasing
            && (owns_buffers || kernel.signature().restricts_pointers)
            && are_apart(kernel, arguments)
            && !argument::aliases_variables(kernel, arguments);
        let is_aligned = wanted.alignment && owns_buffers && arguments.iter().all(is_aligned);
        Self { offset: grid.offset != [0; 3], overlap: !is_apart, misalignment: !is_aligned }
    }
}

/// Returns whether a launch on `cpu` is likely to take long, however few its work-items.
pub(super) fn is_long(request: LaunchRequest<'_>, grid: &Grid) -> bool {
    let LaunchRequest { kernel, arguments, .. } = request;
    let Some(profile) = &kernel.layout().profile else { return false };
    let min_items = kernel.target().variant_min_items;
    let is_large_buffer = |argument: &ErasedArgument<'_>| {
        argument.buffer().is_some_and(|buffer| buffer.bytes() / LONG_BYTES >= min_items)
    };
    let has_long_loops =
        || arguments.iter().any(is_large_buffer) || kernel.has_long_small_launches();
    matches!(&kernel.target().format, CodeFormat::Cpu(cpu) if cpu.form.is_some())
        || grid.items().saturating_mul(profile.instructions) / LONG_INSTRUCTIONS >= min_items
        || profile.has_open_loop && has_long_loops()
}

/// Returns whether a variant could pay for this launch on some kind of device.
pub(super) fn may_pay(request: LaunchRequest<'_>, grid: &Grid) -> bool {
    let kernel = request.kernel;
    let layout = kernel.layout();
    let has_enough_work = is_large(kernel.target(), layout, grid) || is_long(request, grid);
    has_enough_work && grid.items() > 0 && kernel.foreign().is_none() && layout.children.is_empty()
}

#[derive(Default)]
pub(super) struct ChosenVariant {
    /// Faster code than the general, if there is any.
    pub variant: Option<Arc<LoadedKernel>>,
    pub stopwatch: Option<Arc<Stopwatch>>,
}

/// Chooses the variant for a launch, and gives the plan the groups that suit it.
pub(super) fn choose(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    plan: &mut LaunchPlan,
    usage: LaunchUse,
) -> Result<ChosenVariant> {
    let LaunchRequest { kernel, arguments, .. } = request;
    let layout = kernel.layout();
    let grid = plan.grid;
    if !may_pay(request, &grid) {
        let may_be_long = layout.profile.as_ref().is_some_and(|profile| profile.has_open_loop);
        let stopwatch = may_be_long.then(|| kernel.stopwatch_for_small_launches());
        return Ok(ChosenVariant { variant: None, stopwatch });
    }
    let groups = GroupChooser::of(context.engine(), kernel);
    let blockers =
        VariantBlockers::find(context, request, &grid, wanted_gains(kernel.target(), layout));
    let launch = LargeLaunch {
        target: kernel.target(),
        groups: &groups,
        grid: &grid,
        dispatches: &plan.dispatches,
        blockers,
        images: &images::facts(arguments),
    };
    let (form, stopwatch) = match (launch.class(), usage) {
        (None, _) => (None, None),
        (Some(class), LaunchUse::Replayed) => (Some(kernel.best_form(&class)?), None),
        (Some(class), LaunchUse::Once) => {
            let (form, stopwatch) = kernel.next_form(&class, grid.items())?;
            (Some(form), stopwatch)
        }
    };
    let Some(VariantPlan { kind, grid: regrouped, dispatches }) = launch.plan(form) else {
        return Ok(ChosenVariant::default());
    };
    let is_general = kind == Variant::default();
    // Proofs are about the program's own groups.
    let found = kernel.variant(context.loader, kind, &LaunchValues { grid: &grid, arguments })?;
    let variant = found.filter(|found| fits(context, kernel, found, &regrouped));
    if variant.is_none() && !is_general {
        return Ok(ChosenVariant::default());
    }
    plan.grid = regrouped;
    plan.dispatches = dispatches;
    Ok(ChosenVariant { variant, stopwatch })
}

/// Returns whether a variant can run the groups and the local memory that were planned.
pub(super) fn fits(
    context: LaunchContext<'_>,
    general: &LoadedKernel,
    variant: &LoadedKernel,
    grid: &Grid,
) -> bool {
    variant.layout().dynamic_local == general.layout().dynamic_local
        && variant.max_group_items(context.engine(), None) >= grid.group.iter().product()
}

/// Returns the facts about buffers that make a kernel's code faster.
fn wanted_gains(target: &TargetSpec, layout: &Layout) -> VariantGains {
    let mut gains = target.variant_gains();
    if target.runs_groups_on_threads() {
        // The checks in a block's general code hide what its loops would gain.
        let has_hidden_loops = layout.can_fault() && !layout.is_loop_free;
        gains.no_aliasing = layout
            .profile
            .as_ref()
            .is_some_and(|profile| profile.gains_from_buffers_apart || has_hidden_loops);
    }
    gains
}

/// A launch that pays for a variant.
pub(super) struct LargeLaunch<'a> {
    pub target: &'a TargetSpec,
    pub groups: &'a GroupChooser<'a>,
    pub grid: &'a Grid,
    pub dispatches: &'a Dispatches,
    pub blockers: VariantBlockers,
    pub images: &'a [ImageFact],
}

/// A variant without its proofs, and the groups that run it.
pub(super) struct VariantPlan {
    pub kind: Variant,
    grid: Grid,
    dispatches: Dispatches,
}

impl LargeLaunch<'_> {
    /// Returns whether the ids start at zero, and one dispatch has groups of the given size.
    fn is_one_dispatch(&self) -> bool {
        let has_size =
            |spans: &[split::DispatchSpan; 3]| spans.map(|span| span.group_size) == self.grid.group;
        !self.blockers.offset && matches!(&self.dispatches[..], [spans] if has_size(spans))
    }

    fn is_apart(&self) -> bool {
        !self.blockers.overlap && wanted_gains(self.target, self.groups.layout).no_aliasing
    }

    fn forms(&self) -> Option<FormChooser<'_>> {
        let layout = self.groups.layout;
        Some(FormChooser {
            target: self.target,
            layout,
            profile: layout.profile.as_ref()?,
            grid: self.grid,
            cores: self.groups.limits.cores?.into(),
            max_items: self.groups.max_items.into(),
            is_regular: self.is_one_dispatch(),
        })
    }

    /// Returns the launch's class, if the kernel has forms.
    pub fn class(&self) -> Option<LaunchClass> {
        Some(self.forms()?.class(self.is_apart()))
    }

    /// Returns the variant for a form, if the kernel has forms. It assumes only the facts that the
    /// target gains from. Returns `None` if its groups would be too many.
    pub fn plan(&self, form: Option<CpuForm>) -> Option<VariantPlan> {
        let layout = self.groups.layout;
        let mut grid = *self.grid;
        let mut gains_by_group = !self.target.runs_groups_on_threads()
            || layout.observes_groups
            || grid.group[0] < SHORT_ROW;
        let mut kind = Variant {
            is_apart: self.is_apart(),
            is_aligned: !self.blockers.misalignment && self.target.variant_gains().alignment,
            images: self.images.into(),
            ..Variant::default()
        };
        if let Some((forms, form)) = self.forms().zip(form) {
            gains_by_group = !forms.is_free_to_regroup(form);
            kind.merged_group = form.merges_groups.then_some(grid.group);
            grid.group = forms.group_for(form);
            let is_unrolled =
                form.mapping != LaneMapping::OneItem && forms.profile.gains_from_unrolling;
            if gains_by_group
                || kind.is_apart
                || is_unrolled
                || form != CpuForm::of(forms.profile.general)
            {
                kind.form = Some(form);
            }
        }
        if gains_by_group && self.is_one_dispatch() {
            let has_whole_groups = grid.size[0].is_multiple_of(grid.group[0].into());
            kind.dispatch = Some(OneDispatch { group: grid.group, has_whole_groups });
        }
        kind.has_one_row =
            layout.flat_groups && kind.dispatch.is_none() && grid.group[1..] == [1; 2];
        let dispatches = if grid.group == self.grid.group {
            self.dispatches.clone()
        } else {
            split::dispatches(&grid, self.groups.limits.count, layout.guarded)?
        };
        Some(VariantPlan { kind, grid, dispatches })
    }
}

pub(super) fn is_large(target: &TargetSpec, layout: &Layout, grid: &Grid) -> bool {
    let is_checked = layout.checks.level != CheckLevel::Off;
    magnitude(grid.items(), target.variant_min_items)
        >= if is_checked { Magnitude::Medium } else { Magnitude::Large }
}

/// A launch's size, as a measure of whether it pays for a variant.
#[derive(PartialEq, PartialOrd, Serialize)]
pub(super) enum Magnitude {
    Small,
    /// Large enough only for a checked kernel, which gains far more, through its proofs.
    Medium,
    Large,
}

pub(super) fn magnitude(items: u64, min_items: u64) -> Magnitude {
    if items >= min_items {
        Magnitude::Large
    } else if items >= min_items.div_ceil(64) {
        Magnitude::Medium
    } else {
        Magnitude::Small
    }
}

fn is_aligned(argument: &ErasedArgument<'_>) -> bool {
    argument.buffer().is_none_or(|buffer| buffer.range.start % u64::from(ALIGN) == 0)
}

/// Returns whether no buffer that is written overlaps another.
fn are_apart(kernel: &LoadedKernel, arguments: &[ErasedArgument<'_>]) -> bool {
    let buffers = || {
        kernel.layout().uses.iter().filter_map(|&(memory, how)| {
            let MemoryRole::Param(index) = memory else { return None };
            Some((index, how, arguments[index as usize].buffer()?))
        })
    };
    buffers().filter(|(_, how, _)| how.writes).all(|(index, _, written)| {
        buffers().all(|(other, _, buffer)| {
            let is_beside =
                written.range.end <= buffer.range.start || buffer.range.end <= written.range.start;
            // A pointer into shared virtual memory reaches its whole allocation.
            let is_beside = is_beside && !buffer.is_svm();
            other == index || is_beside || !Arc::ptr_eq(&written.storage, &buffer.storage)
        })
    })
}

/// The numbers of a launch, from which the prover finds the checks that cannot fail.
pub(super) struct LaunchValues<'a> {
    pub grid: &'a Grid,
    pub arguments: &'a [ErasedArgument<'a>],
}

impl LaunchIntegers for LaunchValues<'_> {
    fn offset(&self) -> [u64; 3] {
        self.grid.offset
    }

    fn size(&self) -> [u64; 3] {
        self.grid.size
    }

    fn group(&self) -> [u32; 3] {
        self.grid.group
    }

    fn buffer_bytes(&self, param: u32) -> u64 {
        match &self.arguments[param as usize].kind {
            ArgumentKind::Buffer(buffer) => buffer.bytes(),
            &ArgumentKind::Local { bytes } => bytes,
            _ => 0,
        }
    }

    fn value(&self, param: u32) -> &[u8] {
        if let ArgumentKind::Value(bytes) = &self.arguments[param as usize].kind {
            bytes
        } else {
            &[]
        }
    }
}
