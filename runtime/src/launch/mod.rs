//! Turns a kernel, a range and arguments into work for the scheduler, by the kernel's layout.

mod argument;
mod bindings;
mod children;
mod encoder;
mod forms;
mod groups;
mod merge;
mod shadow;
mod split;
mod variant;

use std::sync::Arc;

use argument::What;
pub use argument::{Argument, Local, Named, Pass, Untyped};
pub(crate) use argument::{Passed, in_order, index_of};
use bindings::Shared;
use children::Family;
use encoder::Target;
pub(crate) use encoder::{Encoder, Memories};
pub(crate) use forms::{ChildForm, Form, Forms, prepare};
use groups::Grid;
pub(crate) use groups::Grouping;
use petrary_drivers::{Command, Dispatch};
use petrary_jit::layout::{DYNAMIC_LOCAL_ALIGN, Layout, MemoryRole};
use petrary_target::Batching;
use smallvec::SmallVec;
pub(crate) use variant::choose as choose_variant;

use crate::error::{Error, Result};
use crate::program::Built;
use crate::queue::Queue;
use crate::range::Range;
use crate::scheduler::{Accesses, Engine, Event, Job, Records, Work};
use crate::trace::Label;

/// A launch of more work-items has a submission of its own.
const SMALL_ITEMS: u64 = 1 << 16;

/// A launch that has been checked.
pub(crate) struct Plan {
    grid: Grid,
    local: LocalMemory,
    dispatches: split::Dispatches,
    /// Which memories share a binding; empty if none do.
    pub slots: Vec<u32>,
}

/// Where each argument's local memory would lie, and how much they take in all.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct LocalMemory {
    parts: SmallVec<[std::ops::Range<u64>; 4]>,
    bytes: u32,
}

/// # Safety
/// The kernel was built for the queue's device, and keeps to what [`Queue::launch`] demands.
pub(crate) unsafe fn start(
    queue: &Queue,
    kernel: &Arc<Built>,
    range: Range,
    arguments: &[Pass<'_>],
) -> Result<Event> {
    let engine = queue.engine();
    if arguments.iter().any(Pass::is_cuda_memory) {
        let mut queue = queue.clone();
        let imported = arguments.iter().map(|argument| argument.imported(engine));
        queue.ordering.peer = queue.ordering.peer.or(engine.info.capabilities.default_peer_stream);
        // SAFETY: the caller's.
        return unsafe { start(&queue, kernel, range, &imported.collect::<Result<Vec<_>>>()?) };
    }
    let plan = Plan::new(engine, kernel, range, arguments)?;
    let variant = choose_variant(queue, kernel, range, &plan, arguments)?;
    if plan.dispatches.is_empty() {
        return queue.marker();
    }
    let kernel = variant.as_ref().unwrap_or(kernel);
    let layout = kernel.layout();
    let mut accesses = Accesses::default();
    let mut job = Job::default();
    let mut memories = Memories::of_buffers(engine, kernel, arguments, &mut accesses)?;
    memories.add_records(engine, kernel, &mut job.records)?;
    shadow::provide(engine, kernel, arguments, &mut memories, &mut accesses, &mut job)?;
    let has_family = layout.uses.iter().any(|&(memory, _)| memory == MemoryRole::Queue);
    let children = has_family.then(|| children::allocate(queue, &mut memories)).transpose()?;
    let shared = Shared::of(engine, layout, &plan.slots, &mut memories, &mut accesses)?;

    job.commands.extend(shared.iter().flat_map(|shared| shared.copies(false)));
    let mut encoder = Encoder::new(engine, kernel, arguments, &plan.slots, memories);
    for dispatch in plan.dispatches(&mut encoder, &mut job.records) {
        job.commands.push(Command::Dispatch(dispatch?));
    }
    job.upload_arguments();
    let last = shared.iter().flat_map(|shared| shared.copies(true));
    let work = if let Some(memory) = children {
        let records = std::mem::take(&mut job.records);
        let ends = [job, Job { commands: last.collect(), ..Job::default() }];
        Work::Rounds(Box::new(Family::new(queue, encoder, memory, ends)?), records)
    } else {
        job.commands.extend(last);
        job.is_small = may_share_submission(engine, layout, &plan.grid);
        Work::Device(job)
    };
    let label = Label::start(&engine.id, "launch", || {
        let name =
            format!("{}{}", kernel.title(), if has_family { " and its children" } else { "" });
        let details = serde_json::json!({"range": plan.grid.size, "group": plan.grid.group, "variant": variant.is_some()});
        (name, details)
    });
    // SAFETY: sizes were checked above, the accesses hold all memory, and the caller answers for
    // what the kernel reaches.
    unsafe { queue.start(accesses, work, label) }
}

/// Whether the launch is small enough to be batched with others.
fn may_share_submission(engine: &Engine, layout: &Layout, grid: &Grid) -> bool {
    let allows_loops = engine.info.capabilities.batching == Batching::Always;
    grid.items() <= SMALL_ITEMS && (layout.is_loop_free || allows_loops)
}

impl Plan {
    pub fn new(
        engine: &Engine,
        kernel: &Built,
        range: Range,
        arguments: &[Pass<'_>],
    ) -> Result<Self> {
        let layout = kernel.layout();
        let name = &kernel.signature().name;
        argument::check(kernel, arguments)?;
        let grid =
            Grouping::of(engine, kernel).grid(groups::with_declared_group(kernel, range)?)?;
        let sizes = arguments
            .iter()
            .map(|argument| if let What::Local { bytes } = argument.what { bytes } else { 0 });
        let local = LocalMemory::place(engine, name, layout, sizes)?;
        let dispatches = split::dispatches(&grid, engine.info.limits.groups, layout.guarded)
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the range {} is more than {} could ever get through",
                    range.size, engine.id
                ))
            })?;
        if kernel.foreign().is_some() && (dispatches.len() > 1 || grid.offset != [0; 3]) {
            let limits = engine.info.limits.groups;
            return Err(Error::invalid(format!(
                "kernel `{name}` is another compiler's, so its range must start at zero, and have \
                 at most {limits:?} groups"
            )));
        }
        let slots =
            bindings::usable_slots(engine, kernel, |a, b| bindings::are_one(arguments, a, b));
        Ok(Self { grid, local, dispatches, slots })
    }

    pub fn dispatches(
        &self,
        encoder: &mut Encoder<'_>,
        records: &mut Records,
    ) -> impl Iterator<Item = Result<Dispatch>> {
        self.dispatches.iter().enumerate().map(move |(index, spans)| {
            let target = Target {
                child: None,
                grid: &self.grid,
                spans,
                local: &self.local,
                table: 0,
                mask: 0,
            };
            Ok(Dispatch { is_independent: index > 0, ..encoder.dispatch(&target, records)? })
        })
    }
}

impl LocalMemory {
    /// Takes the bytes that each parameter asks for.
    fn place(
        engine: &Engine,
        name: &str,
        layout: &Layout,
        sizes: impl Iterator<Item = u64>,
    ) -> Result<Self> {
        if !layout.dynamic_local {
            // A check may outlive the accesses that it was for.
            return Ok(Self {
                parts: sizes.take_while(|_| layout.checks.are_on()).map(|bytes| 0..bytes).collect(),
                bytes: 0,
            });
        }
        let mut parts = SmallVec::new();
        let align = u128::from(DYNAMIC_LOCAL_ALIGN);
        let mut end = 0u128;
        for bytes in sizes {
            let start = end.next_multiple_of(align) as u64;
            parts.push(start..start.saturating_add(bytes));
            if bytes > 0 {
                end = end.next_multiple_of(align) + u128::from(bytes).next_multiple_of(4);
            }
        }
        let need = u128::from(layout.local_bytes).next_multiple_of(align) + end;
        let limit = engine.info.target.local_bytes;
        if need > limit.into() {
            let id = &engine.id;
            return Err(Error::invalid(format!(
                "kernel `{name}` needs {need} bytes of local memory, and {id} has {limit}"
            )));
        }
        Ok(Self { parts, bytes: end as u32 })
    }
}
