//! Takes the first two steps of a launch, check and choose, for a launch that is recorded or only
//! likely. That compiles and loads its code ahead of time.

use std::borrow::Cow;
use std::collections::BTreeSet;

use petrary_jit::ir::Signature;
use petrary_jit::variant::Variant;
use petrary_target::TargetSpec;

use super::groups::{self, GroupChooser, GroupLimits};
use super::plan::LaunchPlan;
use super::variant::LargeLaunch;
use super::{bindings, code, images, merge, split, variant};
use crate::cache_store::{RecordedChild, RecordedLaunch, RecordedLaunches};
use crate::error::Result;
use crate::program::{LoadedKernel, Loader};
use crate::range::{Range, RangeExtent};
use crate::scheduler::Engine;

/// The size of a likely launch, which is large enough to get the usual groups.
const LIKELY_ITEMS: u64 = 1 << 20;
/// This many groups of any size make a large launch, and still fit one dispatch.
const LIKELY_GROUPS: u64 = 1 << 14;

impl RecordedLaunches {
    /// Returns the recorded launches, or else one large launch in the usual groups.
    pub fn launches_or_likely(&self, signature: &Signature) -> Cow<'_, [RecordedLaunch]> {
        if !self.launches.is_empty() {
            return Cow::Borrowed(&self.launches);
        }
        let size = match signature.required_group_size {
            Some([x, y, z]) => vec![u64::from(x) * LIKELY_GROUPS, y.into(), z.into()],
            None => vec![LIKELY_ITEMS],
        };
        Cow::Owned(vec![RecordedLaunch { size, ..RecordedLaunch::default() }])
    }
}

impl RecordedLaunch {
    /// Returns the variants that this launch may take, without their proofs, the likeliest first.
    /// There are none if the device would refuse the launch.
    pub fn variant_kinds(&self, target: &TargetSpec, groups: &GroupChooser<'_>) -> Vec<Variant> {
        let kinds = self.if_large(target, groups, |launch| {
            let forms =
                launch.class().map_or(vec![None], |class| class.forms().map(Some).collect());
            forms.into_iter().filter_map(|form| Some(launch.plan(form)?.kind)).collect()
        });
        kinds.unwrap_or_default()
    }

    /// Returns the variant that knows only the formats, if this launch takes it.
    pub fn variant_for_formats(
        &self,
        target: &TargetSpec,
        groups: &GroupChooser<'_>,
    ) -> Option<Variant> {
        let is_small = self.if_large(target, groups, |_| ()).is_none();
        let is_taken = is_small && images::always_specialises(target, groups.layout);
        (is_taken && !self.images.is_empty())
            .then(|| Variant { images: self.images.clone(), ..Variant::default() })
    }

    /// Stores the form that won this launch's contest, if it is a candidate on this device too.
    pub fn remember_winner(&self, kernel: &LoadedKernel, groups: &GroupChooser<'_>) -> Result<()> {
        let class = self.if_large(kernel.target(), groups, |launch| launch.class()).flatten();
        match class.zip(self.form) {
            Some((class, winner)) if class.forms().any(|form| form == winner) => {
                kernel.remember_winner(&class, winner)
            }
            _ => Ok(()),
        }
    }

    /// Calls `work`, if the launch is valid and pays for a variant.
    fn if_large<T>(
        &self,
        target: &TargetSpec,
        groups: &GroupChooser<'_>,
        work: impl FnOnce(&LargeLaunch<'_>) -> T,
    ) -> Option<T> {
        let layout = groups.layout;
        let grid = &groups.grid(self.range()?).ok()?;
        let dispatches = &split::dispatches(grid, groups.limits.count, layout.guarded)?;
        let is_long = self.long && layout.profile.is_some() && grid.items() > 0;
        let pays =
            (is_long || variant::is_large(target, layout, grid)) && layout.children.is_empty();
        pays.then(|| {
            work(&LargeLaunch {
                target,
                groups,
                grid,
                dispatches,
                blockers: self.obstacles,
                images: &self.images,
            })
        })
    }

    /// Returns the binding of each memory in this launch, or nothing if no memories share one.
    pub fn binding_map(&self, engine: &Engine, kernel: &LoadedKernel) -> Vec<u32> {
        let share_buffer =
            |a, b| self.buffers.get(a).is_some_and(|first| self.buffers.get(b) == Some(first));
        bindings::usable_binding_map(engine, kernel, share_buffer)
    }

    /// Loads the code for this launch's dispatches. A launch that this device would refuse is
    /// skipped, since the recorded program would have launched differently here.
    pub fn load(
        &self,
        loader: &Loader,
        kernel: &LoadedKernel,
        child: Option<usize>,
        binding_map: &[u32],
    ) -> Result<()> {
        if let Some(plan) = self.check(&loader.engine, kernel, child) {
            code::load_entry_points(loader, kernel, child, &plan, binding_map)?;
        }
        Ok(())
    }

    /// Returns the launch's plan, or `None` if the device would refuse it.
    fn check(
        &self,
        engine: &Engine,
        kernel: &LoadedKernel,
        child: Option<usize>,
    ) -> Option<LaunchPlan> {
        let layout = kernel.layout_of(child);
        let of_child =
            Signature { required_group_size: layout.required_group_size, ..Signature::default() };
        let signature = if child.is_some() { &of_child } else { kernel.signature() };
        let max_items = kernel.max_group_items(engine, child);
        let chooser =
            GroupChooser { limits: GroupLimits::of(engine), signature, layout, max_items };
        let range = groups::with_declared_group(kernel, self.range()?).ok()?;
        let grid = chooser.grid(range).ok()?;
        LaunchPlan::for_grid(engine, kernel, child, grid, self.local.iter().copied()).ok()?
    }

    fn range(&self) -> Option<Range> {
        let extent = |given: &[u64]| {
            let sizes = [0, 1, 2].map(|dimension| given.get(dimension).copied().unwrap_or(1));
            (1..=3).contains(&given.len()).then_some(RangeExtent { dimensions: given.len(), sizes })
        };
        Some(Range::new(extent(&self.size)?, extent(&self.group)))
    }
}

/// Compiles and loads a kernel's general code for the recorded launches, or else for likely ones.
pub fn load_general_code(
    loader: &Loader,
    kernel: &LoadedKernel,
    recorded: &RecordedLaunches,
) -> Result<()> {
    // Nothing validates another compiler's SPIR-V, so only a launch, which is unsafe, may load it.
    if kernel.foreign().is_some() && recorded.launches.is_empty() {
        return Ok(());
    }
    let engine = &loader.engine;
    kernel.compile_for_binding_map(&bindings::general_binding_map(engine, kernel.layout()))?;
    let mut binding_maps = BTreeSet::new();
    for launch in recorded.launches_or_likely(kernel.signature()).iter() {
        let binding_map = launch.binding_map(engine, kernel);
        kernel.compile_for_binding_map(&binding_map)?;
        launch.load(loader, kernel, None, &binding_map)?;
        binding_maps.insert(binding_map);
    }
    let children = if recorded.launches.is_empty() {
        likely_children(kernel)
    } else {
        recorded.children.clone()
    };
    for child in children.iter().filter(|child| child.index < kernel.layout().children.len()) {
        let size = child.group.map(u64::from).to_vec();
        let local = vec![child.local_bytes.into()];
        let launch =
            RecordedLaunch { group: size.clone(), size, local, ..RecordedLaunch::default() };
        for binding_map in &binding_maps {
            launch.load(loader, kernel, Some(child.index), binding_map)?;
        }
    }
    Ok(())
}

/// Returns the dispatches of the children whose group sizes are known before they are enqueued.
fn likely_children(kernel: &LoadedKernel) -> Vec<RecordedChild> {
    let mut children = Vec::new();
    for index in 0..kernel.layout().children.len() {
        let layout = kernel.layout_of(Some(index));
        let with_group = |group| RecordedChild { index, group, local_bytes: 0 };
        if let Some(required) = layout.required_group_size {
            children.push(with_group(required));
        } else if layout.guarded {
            children.extend(merge::FREE_GROUPS.map(|(_, items)| with_group([items, 1, 1])));
        }
    }
    children
}
