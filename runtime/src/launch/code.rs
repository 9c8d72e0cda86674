//! Step 2 of a launch: chooses its code, and compiles and loads whatever is missing.

use std::sync::Arc;

use petrary_drivers::{DriverKernel, Stopwatch};
use smallvec::SmallVec;

use super::plan::LaunchPlan;
use super::variant::ChosenVariant;
use super::{LaunchContext, LaunchRequest, bindings, images, svm, variant};
use crate::error::Result;
use crate::program::{LoadedKernel, Loader};

/// The driver's kernel for each dispatch of a launch. Partial groups at the end of all three
/// dimensions make eight dispatches.
pub(crate) type EntryPoints = SmallVec<[Arc<dyn DriverKernel>; 8]>;

/// How often the chosen code will run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LaunchUse {
    /// Once, so that it may be a trial of another form.
    Once,
    /// In every replay of a sequence.
    Replayed,
}

/// The code that runs one launch.
pub(crate) struct LaunchCode {
    /// The variant that runs in place of the kernel's general code, if any.
    pub variant: Option<Arc<LoadedKernel>>,
    /// The binding of each memory, or nothing if no memories share one.
    pub binding_map: Vec<u32>,
    pub entry_points: EntryPoints,
    /// The stopwatch, if later choices depend on the time of this launch.
    pub stopwatch: Option<Arc<Stopwatch>>,
    /// Whether the launch must bind all its allocations of shared virtual memory, since the kernel
    /// may reach them through stored pointers or through its table.
    pub follows_svm: bool,
}

impl LaunchCode {
    /// Chooses the code, and gives the plan the groups that suit it.
    pub fn choose(
        context: LaunchContext<'_>,
        request: LaunchRequest<'_>,
        plan: &mut LaunchPlan,
        usage: LaunchUse,
    ) -> Result<Self> {
        if !svm::is_used(context, request) {
            return Self::choose_variant(context, request, plan, usage);
        }
        svm::check(context, request)?;
        if !request.kernel.needs_code_for_svm() {
            let follows_svm = request.kernel.layout().stored_pointers.is_some();
            return Ok(Self {
                follows_svm,
                ..Self::choose_variant(context, request, plan, usage)?
            });
        }
        let kernel = request.kernel.for_svm(context.loader)?;
        let request = LaunchRequest { kernel: &kernel, ..request };
        *plan = LaunchPlan::check(context.engine(), request)?;
        let code = Self::choose_variant(context, request, plan, usage)?;
        Ok(Self { variant: code.variant.or(Some(kernel)), follows_svm: true, ..code })
    }

    /// Chooses between the request's kernel and its variants.
    fn choose_variant(
        context: LaunchContext<'_>,
        request: LaunchRequest<'_>,
        plan: &mut LaunchPlan,
        usage: LaunchUse,
    ) -> Result<Self> {
        let LaunchRequest { kernel, arguments, .. } = request;
        let share_buffer = |a, b| bindings::share_buffer(arguments, a, b);
        let binding_map = bindings::usable_binding_map(context.engine(), kernel, share_buffer);
        // Code with shared bindings has no variants.
        let ChosenVariant { mut variant, stopwatch } = if binding_map.is_empty() {
            variant::choose(context, request, plan, usage)?
        } else {
            ChosenVariant::default()
        };
        let may_specialise = variant.is_none() && binding_map.is_empty();
        if may_specialise && images::always_specialises(kernel.target(), kernel.layout()) {
            let found = kernel.for_formats(context.loader, images::facts(arguments))?;
            variant = found.filter(|found| variant::fits(context, kernel, found, &plan.grid));
        }
        let chosen = variant.as_ref().unwrap_or(kernel);
        let entry_points = load_entry_points(context.loader, chosen, None, plan, &binding_map)?;
        Ok(Self { variant, binding_map, entry_points, stopwatch, follows_svm: false })
    }
}

/// Loads the code for each dispatch of a plan, for the kernel or for one of its children.
pub(super) fn load_entry_points(
    loader: &Loader,
    kernel: &LoadedKernel,
    child: Option<usize>,
    plan: &LaunchPlan,
    binding_map: &[u32],
) -> Result<EntryPoints> {
    let mut entry_points = EntryPoints::new();
    for spans in &plan.dispatches {
        let shape = kernel.shape(
            &loader.engine,
            child,
            spans.map(|span| span.group_size),
            plan.local.bytes,
        );
        entry_points.push(kernel.entry_point(loader, child, shape, binding_map)?);
    }
    Ok(entry_points)
}
