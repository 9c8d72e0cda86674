//! Chooses a variant for a large launch: code that is specialised to facts about the launch, such
//! as its group size, or that its buffers do not overlap.

use std::sync::Arc;

use petrary_jit::variant::{ALIGN, LaunchIntegers, OneDispatch, Variant};
use petrary_target::fault::CheckLevel;
use petrary_target::layout::{Layout, MemoryRole};
use petrary_target::{TargetSpec, VariantGains};
use serde::Serialize;

use super::argument::{ArgumentKind, ErasedArgument};
use super::groups::Grid;
use super::plan::LaunchPlan;
use super::split::Dispatches;
use super::{LaunchContext, LaunchRequest};
use crate::cache_store::VariantBlockers;
use crate::error::Result;
use crate::program::LoadedKernel;

/// On `cpu`, a group with shorter rows leaves most lanes of the general code idle.
const SHORT_ROW: u32 = 16;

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
        // Another library's buffers may start anywhere, and may overlap unseen.
        let owns_buffers = context.ordering.peer.is_none();
        let is_apart = wanted.no_aliasing && owns_buffers && are_apart(kernel, arguments);
        let is_aligned = wanted.alignment && owns_buffers && arguments.iter().all(is_aligned);
        Self { offset: grid.offset != [0; 3], overlap: !is_apart, misalignment: !is_aligned }
    }
}

/// Returns whether a variant could pay for this launch on some kind of device.
pub(super) fn may_pay(kernel: &LoadedKernel, grid: &Grid) -> bool {
    let layout = kernel.layout();
    let has_enough_work = is_large(kernel.target(), layout, grid) || has_groups_of_one(grid);
    has_enough_work && kernel.foreign().is_none() && layout.children.is_empty()
}

/// Returns faster code that can follow the same plan, if there is any.
pub(super) fn choose(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    plan: &LaunchPlan,
) -> Result<Option<Arc<LoadedKernel>>> {
    let LaunchRequest { kernel, arguments, .. } = request;
    let grid = &plan.grid;
    if !may_pay(kernel, grid) {
        return Ok(None);
    }
    let layout = kernel.layout();
    let blockers = VariantBlockers::find(context, request, grid, kernel.target().variant_gains());
    let Some(kind) = kind(kernel.target(), layout, grid, &plan.dispatches, blockers) else {
        return Ok(None);
    };
    let Some(found) = kernel.variant(context.loader, kind, &LaunchValues { grid, arguments })?
    else {
        return Ok(None);
    };
    let fits_plan = found.layout().dynamic_local == layout.dynamic_local
        && found.max_group_items(context.engine(), None) >= grid.group.iter().product();
    Ok(fits_plan.then_some(found))
}

/// Returns the variant for a launch, without its proofs, or `None` if no variant would pay. The
/// variant assumes only the facts that the target gains from.
pub(super) fn kind(
    target: &TargetSpec,
    layout: &Layout,
    grid: &Grid,
    dispatches: &Dispatches,
    blockers: VariantBlockers,
) -> Option<Variant> {
    let is_cpu = target.runs_groups_on_threads();
    let pays = is_large(target, layout, grid) || is_cpu && has_groups_of_one(grid);
    if !pays || !layout.children.is_empty() {
        return None;
    }
    let gains_by_group = !is_cpu || layout.observes_groups || grid.group[0] < SHORT_ROW;
    let dispatch = match dispatches[..] {
        [spans]
            if gains_by_group
                && !blockers.offset
                && spans.map(|span| span.group_size) == grid.group =>
        {
            Some(OneDispatch {
                group: grid.group,
                has_whole_groups: grid.size[0].is_multiple_of(grid.group[0].into()),
            })
        }
        _ => None,
    };
    Some(Variant {
        dispatch,
        has_one_row: layout.flat_groups && dispatch.is_none() && grid.group[1..] == [1; 2],
        is_apart: !blockers.overlap && target.variant_gains().no_aliasing,
        is_aligned: !blockers.misalignment && target.variant_gains().alignment,
        proofs: Vec::new(),
    })
}

fn is_large(target: &TargetSpec, layout: &Layout, grid: &Grid) -> bool {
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

/// Returns whether each group has one work-item. That is how programs written for CPUs share out
/// long pieces of work.
fn has_groups_of_one(grid: &Grid) -> bool {
    grid.group == [1; 3] && grid.items() > 1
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
