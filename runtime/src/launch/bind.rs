//! Step 3 of a launch: gives it its memory, and encodes its commands.

use petrary_drivers::{Command, Dispatch};
use petrary_target::layout::MemoryRole;
use serde_json::json;

use super::bindings::PackedBinding;
use super::children::{self, ChildRounds};
use super::code::LaunchCode;
use super::encoder::{DispatchEncoder, LaunchMemories};
use super::groups::Grid;
use super::plan::LaunchPlan;
use super::{LaunchContext, LaunchRequest, shadow, svm};
use crate::error::Result;
use crate::scheduler::{BufferAccesses, CommandWork, DeviceJob, JobSize, RawBuffer};
use crate::trace::Label;

/// A launch that is ready for the scheduler.
pub(super) struct BoundLaunch {
    pub accesses: BufferAccesses,
    pub work: CommandWork,
    pub label: Option<Box<Label>>,
}

#[inline]
pub(super) fn bind(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
    plan: &LaunchPlan,
    code: LaunchCode,
) -> Result<BoundLaunch> {
    let mut accesses = BufferAccesses::default();
    if plan.dispatches.is_empty() {
        return Ok(BoundLaunch { accesses, work: CommandWork::nothing(), label: None });
    }
    let engine = context.engine();
    let LaunchCode { variant, binding_map, entry_points, stopwatch, follows_svm } = code;
    let kernel = variant.as_ref().unwrap_or(request.kernel);
    let layout = kernel.layout();
    let mut job = DeviceJob::default();
    let whole_allocations = kernel.uses_svm().then(|| svm::whole_allocations(request.arguments));
    let arguments = whole_allocations.as_deref().unwrap_or(request.arguments);

    let access = |buffer: &RawBuffer, mode| buffer.access(engine, &mut accesses, mode);
    let mut memories = LaunchMemories::of_buffers(engine, kernel, arguments, access)?;
    if follows_svm {
        let request = LaunchRequest { kernel, ..request };
        svm::provide(context, request, &mut memories, &mut accesses, &mut job.records)?;
    }
    memories.add_records(engine, kernel, &mut job.records)?;
    shadow::provide(engine, kernel, arguments, &mut memories, &mut accesses, &mut job)?;
    let has_children = layout.uses_memory(MemoryRole::Queue);
    let child_queue =
        if has_children { Some(children::allocate_queue(context, &mut memories)?) } else { None };
    let packed = PackedBinding::pack(engine, layout, &binding_map, &mut memories, &mut accesses)?;

    if let Some(packed) = &packed {
        job.commands.extend(packed.copies_in());
    }
    let mut encoder = DispatchEncoder::new(engine, kernel, arguments, &binding_map, memories);
    for dispatch in encoder.encode_plan(plan, entry_points, &mut job.records) {
        job.commands
            .push(Command::Dispatch(Dispatch { stopwatch: stopwatch.clone(), ..dispatch? }));
    }
    job.upload_arguments();
    let copies_back = packed.iter().flat_map(PackedBinding::copies_back);
    let work = if let Some(child_queue) = child_queue {
        let records = std::mem::take(&mut job.records);
        let last = DeviceJob { commands: copies_back.collect(), ..DeviceJob::default() };
        let rounds = ChildRounds::new(context, encoder, child_queue, job, last);
        CommandWork::Rounds(Box::new(rounds), records)
    } else {
        job.commands.extend(copies_back);
        job.size = JobSize::of_launch(plan.grid.items(), layout.is_loop_free);
        CommandWork::Device(job)
    };

    let label = Label::start(&engine.id, "launch", || {
        let suffix = if has_children { " and its children" } else { "" };
        let Grid { size, group, .. } = plan.grid;
        let mut details = json!({"range": size, "group": group, "variant": kernel.is_variant()});
        if let Some(form) = kernel.form() {
            details["form"] = json!(form.to_string());
        }
        (format!("{}{suffix}", kernel.title()), details)
    });
    Ok(BoundLaunch { accesses, work, label })
}
