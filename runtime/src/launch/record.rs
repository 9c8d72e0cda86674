//! Adds launches to the recording, if `PETRARY_RECORD` is set.

use petrary_drivers::GroupShape;
use petrary_target::{TargetSpec, VariantGains};

use super::argument::ErasedArgument;
use super::plan::LaunchPlan;
use super::variant::{self, LargeLaunch, LaunchValues};
use super::{GroupChooser, LaunchContext, LaunchRequest, bindings, groups, images, svm};
use crate::cache_store::{Key, RecordedChild, RecordedLaunch, VariantBlockers};
use crate::error::Result;
use crate::program::LoadedKernel;
use crate::range::{Range, RangeExtent};

/// Records a launch that has been checked. This comes before its code is chosen, so that a run
/// under `PETRARY_CACHE=required` records the code that it lacks.
pub fn launch(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    plan: &LaunchPlan,
) -> Result<()> {
    let LaunchRequest { kernel, range, arguments } = request;
    let Some(recording) = kernel.recording() else { return Ok(()) };
    let grid = &plan.grid;
    let mut launch = describe(range, arguments);
    launch.svm = svm::is_used(context, request);
    launch.images = images::facts(arguments);
    if variant::may_pay(request, grid) {
        // A recording serves every device, so it needs the facts that this one ignores too.
        let all = VariantGains { no_aliasing: true, alignment: true };
        launch.obstacles = VariantBlockers::find(context, request, grid, all);
        launch.proofs = kernel.proofs_to_record(&LaunchValues { grid, arguments })?;
        launch.long = !variant::is_large(kernel.target(), kernel.layout(), grid);
        let large = LargeLaunch {
            target: kernel.target(),
            groups: &GroupChooser::of(context.engine(), kernel),
            grid,
            dispatches: &plan.dispatches,
            blockers: launch.obstacles,
            images: &launch.images,
        };
        if let Some(class) = large.class() {
            launch.form = kernel.winning_form(&class)?;
        }
    }
    let class = class(&launch);
    recording.add_launch(&kernel.signature().name, launch, class)
}

/// Records a dispatch of one of a kernel's children.
pub(super) fn child(kernel: &LoadedKernel, index: usize, shape: GroupShape) -> Result<()> {
    let Some(recording) = kernel.recording() else { return Ok(()) };
    let child = RecordedChild { index, group: shape.size, local_bytes: shape.dynamic_local_bytes };
    recording.add_child(&kernel.signature().name, child)
}

fn describe(range: Range, arguments: &[ErasedArgument<'_>]) -> RecordedLaunch {
    let sizes = |extent: RangeExtent| extent.sizes[..extent.dimensions].to_vec();
    let mut local = Vec::from_iter(arguments.iter().map(ErasedArgument::local_bytes));
    if local.iter().all(|&bytes| bytes == 0) {
        local.clear();
    }
    let first_with_same_buffer = |index| {
        (0..index).find(|&other| bindings::share_buffer(arguments, index, other)).unwrap_or(index)
    };
    let mut buffers = Vec::from_iter((0..arguments.len()).map(first_with_same_buffer));
    if buffers.iter().copied().eq(0..arguments.len()) {
        buffers.clear();
    }
    let group = range.group.map(sizes).unwrap_or_default();
    RecordedLaunch { size: sizes(range.size), group, local, buffers, ..RecordedLaunch::default() }
}

/// Returns a hash that is the same for launches which probably need the same code, whatever their
/// sizes.
fn class(launch: &RecordedLaunch) -> Key {
    let RecordedLaunch { size, group, local, buffers, obstacles, long, form, images, svm, .. } =
        launch;
    let items = size.iter().fold(1u64, |items, &size| items.saturating_mul(size));
    let width = group.first().copied().unwrap_or(groups::USUAL_ITEMS);
    let has_whole_groups = size.first().is_some_and(|size| size.is_multiple_of(width));
    let magnitude = variant::magnitude(items, TargetSpec::VARIANT_MIN_ITEMS);
    Key::of(&(
        group,
        local,
        buffers,
        obstacles,
        has_whole_groups,
        magnitude,
        long,
        form,
        images,
        svm,
    ))
}
