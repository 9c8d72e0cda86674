//! Device-side enqueue. A kernel writes a record for each child into a queue in device memory. The
//! host then drains the queue in rounds: each round runs the children that the previous one left
//! ready.

use std::sync::Arc;
use std::time::Instant;

use petrary_drivers::Command;
use petrary_jit::device_enqueue::ChildScheduler;
use petrary_target::device_enqueue::{
    ChildRecordField, HEADER_WORDS, MAX_NOTES, MAX_TIMES, NOTES_START, PROFILE, QueueHeader,
    RECORDS_START, TIMES_BYTES, TIMES_START, UNIT,
};
use petrary_target::layout::MemoryRole;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::LaunchContext;
use super::argument::ErasedArgument;
use super::encoder::{DispatchEncoder, LaunchMemories};
use super::merge::{ChildBatcher, ROUND_UNITS};
use crate::device::Limits;
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes, as_bytes_mut};
use crate::program::{LoadedKernel, Loader};
use crate::scheduler::{DeviceAllocation, DeviceJob, Rounds};
use crate::trace::Label;

/// The rounds of one launch: the kernel itself, and then its descendants.
pub struct ChildRounds {
    loader: Arc<Loader>,
    kernel: Arc<LoadedKernel>,
    arguments: Vec<ErasedArgument<'static>>,
    binding_map: Vec<u32>,
    memories: LaunchMemories,
    /// The device memory that holds the queue of children.
    queue: Arc<DeviceAllocation>,
    /// The queue's capacity, in units.
    capacity: u32,
    /// The job of the kernel itself.
    first: Option<DeviceJob>,
    /// The job that runs after all descendants, if any.
    last: Option<DeviceJob>,
    /// Whether a round has run whose results have not been collected.
    has_uncollected_round: bool,
    header: [u32; HEADER_WORDS],
    /// The host's copy of the children's records, including some that have already run.
    records: Vec<u64>,
    /// The units of `records` that belong to children which have not run.
    backlog: u32,
    order: ChildScheduler<PendingChildren>,
    /// The scopes of the children of this round.
    running: Vec<u64>,
    profiles: Profiles,
    /// The number of the current round. The kernel itself is round 0.
    round: u64,
    /// The number of children in the current round.
    children: usize,
}

/// One enqueued child, or several adjacent children of the same block that use no events.
#[derive(Clone, Copy)]
struct PendingChildren {
    /// The first unit of the children's records in [`ChildRounds::records`].
    start: u32,
    units: u32,
    scope: u64,
}

/// The profiling times of device events. An event's child is taken to last as long as its round, by
/// the host's clock.
#[derive(Default)]
struct Profiles {
    /// The start of each round.
    rounds: Vec<Instant>,
    /// For each event, the round in which its child ran, and the round in which it completed.
    spans: FxHashMap<u64, (usize, Option<usize>)>,
    /// The events whose times a kernel has asked for, each with the pointer to write them to.
    wanted: Vec<(u64, u64)>,
    /// The host's copy of the table of times in the queue's memory.
    table: Vec<[u64; 2]>,
}

/// Returns the nanoseconds from an event's start until its child ended, and until it completed.
fn times(rounds: &[Instant], started: usize, completed: usize) -> [u64; 2] {
    [(started + 1).min(completed), completed]
        .map(|end| ((rounds[end] - rounds[started]).as_nanos() as u64).max(1))
}

fn queue_capacity(context: LaunchContext<'_>) -> u32 {
    (context.child_bytes / u64::from(UNIT)) as u32
}

/// Allocates a launch's queue of children, and adds it to `memories`.
pub fn allocate_queue(
    context: LaunchContext<'_>,
    memories: &mut LaunchMemories,
) -> Result<Arc<DeviceAllocation>> {
    let engine = context.engine();
    let units = queue_capacity(context) + ROUND_UNITS;
    let bytes = u64::from(RECORDS_START) + u64::from(units) * u64::from(UNIT);
    let id = &engine.id;
    let limit = Limits::of(&engine.info).buffer_bytes;
    if bytes > limit {
        return Err(Error::OutOfMemory {
            message: format!("the queue of children takes {bytes} bytes, and {id} allows {limit}"),
        });
    }
    let allocation = engine.allocate(bytes)?;
    memories.set(MemoryRole::Queue, &allocation.memory, 0..bytes);
    Ok(allocation)
}

impl ChildRounds {
    pub fn new(
        context: LaunchContext<'_>,
        encoder: DispatchEncoder<'_>,
        queue: Arc<DeviceAllocation>,
        first: DeviceJob,
        last: DeviceJob,
    ) -> Self {
        let DispatchEncoder { engine, kernel, arguments, binding_map, memories } = encoder;
        let mut header = [0; HEADER_WORDS];
        // CUDA reports a child's fixed group size as its limit, which must not bind the others.
        let limits = (0..kernel.layout().children.len()).filter_map(|child| {
            let required_size = kernel.layout_of(Some(child)).required_group_size;
            let required_items = required_size.map(|size| size.iter().product::<u32>());
            let limit = kernel.max_group_items(engine, Some(child));
            (required_items != Some(limit)).then_some(limit)
        });
        header[QueueHeader::GroupItems as usize] =
            limits.min().unwrap_or(engine.info.limits.group_items);
        Self {
            loader: context.loader.clone(),
            kernel: kernel.clone(),
            arguments: arguments.iter().map(ErasedArgument::to_owned).collect(),
            binding_map: binding_map.into(),
            memories,
            queue,
            capacity: queue_capacity(context),
            first: Some(first),
            last: (!last.commands.is_empty()).then_some(last),
            has_uncollected_round: false,
            header,
            records: Vec::new(),
            backlog: 0,
            order: ChildScheduler::default(),
            running: Vec::new(),
            profiles: Profiles::default(),
            round: 0,
            children: 0,
        }
    }

    fn encoder(&self) -> DispatchEncoder<'_> {
        DispatchEncoder::new(
            &self.loader.engine,
            &self.kernel,
            &self.arguments,
            &self.binding_map,
            self.memories.clone(),
        )
    }

    /// Tells the event graph that the children of the last round have ended.
    fn end_running(&mut self) {
        for scope in self.running.drain(..) {
            self.order.end(scope);
        }
    }

    fn read<T: Plain>(queue: &DeviceAllocation, offset: u32, to: &mut [T]) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: callers stay within the queue's memory, which no kernel uses between rounds.
        unsafe { queue.memory.read(offset.into(), as_bytes_mut(to)) }
            .map_err(|error| queue.error(error))
    }

    fn write<T: Plain>(&self, offset: u64, from: &[T]) -> Result<()> {
        // SAFETY: callers stay within the queue's memory, which no kernel uses between rounds.
        unsafe { self.queue.memory.write(offset, &as_bytes(from)) }
            .map_err(|error| self.queue.error(error))
    }

    fn damaged(&self) -> Error {
        Error::Driver {
            message: format!(
                "kernel `{}` overwrote its queue of children",
                self.kernel.signature().name
            ),
        }
    }

    /// Reads the children and the event operations that the last round left in the queue.
    fn collect(&mut self) -> Result<()> {
        let limit = self.header[QueueHeader::Limit as usize];
        Self::read(&self.queue, 0, &mut self.header)?;
        let [claimed, end, notes] = [QueueHeader::Claimed, QueueHeader::End, QueueHeader::Notes]
            .map(|word| self.header[word as usize]);
        if notes > MAX_NOTES {
            let name = &self.kernel.signature().name;
            return Err(Error::invalid(format!(
                "kernel `{name}` set or profiled {notes} events at once, and the limit is \
                 {MAX_NOTES}"
            )));
        }
        self.drop_old_records();
        let mut at = self.records.len();
        let units = claimed.min(end).min(limit) as usize;
        self.records
            .try_reserve(units)
            .map_err(|_| Error::no_host_memory((at + units) as u128 * u128::from(UNIT)))?;
        self.records.resize(at + units, 0);
        Self::read(&self.queue, RECORDS_START, &mut self.records[at..])?;
        self.backlog += (self.records.len() - at) as u32;
        let children = &self.kernel.layout().children;
        while let Some(&head) = self.records.get(at) {
            let Some(child) = children.get(usize::from(head as u16)) else {
                return Err(self.damaged());
            };
            let layout = &child.record;
            let wait_count = head as u32 >> 16;
            let mut units = layout.units + wait_count;
            let uses_events =
                wait_count > 0 || [layout.event, layout.scope] != [ChildRecordField::Known(0); 2];
            if !uses_events {
                // Adjacent records of the same block are handled as one.
                let records = self.records[at..].chunks_exact(units as usize);
                let alike = records.take_while(|record| record[0] as u32 == head as u32).count();
                units *= alike.max(1) as u32;
            }
            let record = self.records.get(at..at + units as usize).ok_or_else(|| self.damaged())?;
            let make = |scope| PendingChildren { start: at as u32, units, scope };
            let waits = &record[layout.units as usize..][..wait_count as usize];
            self.order.add(layout.event.read(record), layout.scope.read(record), waits, make);
            at += units as usize;
        }

        let mut notes = vec![[0u64; 2]; notes as usize];
        Self::read(&self.queue, NOTES_START, &mut notes)?;
        for [head, pointer] in notes {
            match (u64::from(head as u32), (head >> 32) as i32) {
                (event, PROFILE) => self.profiles.wanted.push((event, pointer)),
                (event, status) => self.order.set_status(event, status),
            }
        }
        self.end_running();
        Ok(())
    }

    /// Compacts `records`, once at least half of it belongs to children that have run.
    fn drop_old_records(&mut self) {
        if self.records.len() < 2 * self.backlog as usize {
            return;
        }
        let old = &self.records;
        let mut kept = Vec::new();
        let mut keep = |child: &mut PendingChildren| {
            let start = std::mem::replace(&mut child.start, kept.len() as u32);
            kept.extend_from_slice(&old[start as usize..][..child.units as usize]);
        };
        for child in self.order.ready() {
            keep(child);
        }
        for child in self.order.waiting() {
            keep(child);
        }
        self.backlog = kept.len() as u32;
        self.records.clear();
        self.records.extend(kept);
    }

    /// Adds dispatches to the job for as many ready children as fit one round.
    fn dispatch(&mut self, job: &mut DeviceJob) -> Result<()> {
        let start = RECORDS_START / UNIT + self.capacity;
        let mut batcher = ChildBatcher::new(&self.loader, &self.kernel, start);
        let ready = self.order.ready();
        let mut taken = 0;
        while batcher.has_room()
            && let Some(PendingChildren { start, units, scope }) = ready.get_mut(taken)
        {
            let added = batcher.add(&self.records[*start as usize..][..*units as usize])? as u32;
            let scope = *scope;
            *start += added;
            *units -= added;
            self.backlog -= added;
            taken += usize::from(*units == 0);
            if scope != 0 {
                self.running.push(scope);
                self.profiles.spans.entry(scope).or_insert((self.profiles.rounds.len() - 1, None));
            }
        }
        ready.drain(..taken);
        self.children += batcher.children;
        let parts = batcher.finish(&mut self.encoder(), job)?;
        let mut offset = u64::from(start) * u64::from(UNIT);
        for part in parts.iter().filter(|part| !part.is_empty()) {
            self.write(offset, part)?;
            offset += size_of_val(&part[..]) as u64;
        }
        Ok(())
    }

    /// Writes the times of newly completed events into the queue's table.
    fn note_times(&mut self) -> Result<()> {
        let Profiles { rounds, spans, table, .. } = &mut self.profiles;
        let now = rounds.len() - 1;
        let mut changed = table.len();
        for event in self.order.take_completed() {
            let span = spans.entry(event).or_insert((now, None));
            span.1 = Some(now);
            if event < MAX_TIMES.into() {
                table.resize(table.len().max(event as usize + 1), [0; 2]);
                table[event as usize] = times(rounds, span.0, now);
                changed = changed.min(event as usize);
            }
        }
        self.header[QueueHeader::Times as usize] = table.len() as u32;
        match &self.profiles.table[changed..] {
            [] => Ok(()),
            entries => self.write((TIMES_START + changed as u32 * TIMES_BYTES).into(), entries),
        }
    }

    /// Adds commands that write the requested times of all events that have completed.
    fn write_profiles(&mut self, job: &mut DeviceJob) {
        for (event, pointer) in std::mem::take(&mut self.profiles.wanted) {
            let Some(&(started, Some(completed))) = self.profiles.spans.get(&event) else {
                self.profiles.wanted.push((event, pointer));
                continue;
            };
            let Some((memory, offset)) = self.encoder().resolve(pointer, 16) else { continue };
            if offset % 4 != 0 {
                continue;
            }
            let times = times(&self.profiles.rounds, started, completed);
            let words = times.into_iter().flat_map(|time| [time as u32, (time >> 32) as u32]);
            for (offset, word) in (offset..).step_by(4).zip(words) {
                job.commands.push(Command::Fill { memory: memory.clone(), offset, bytes: 4, word });
            }
        }
    }

    /// Empties the device's queue for the next round.
    fn reset_header(&mut self) -> Result<()> {
        let words = [
            (QueueHeader::Claimed, 0),
            (QueueHeader::End, u32::MAX),
            (QueueHeader::Notes, 0),
            (QueueHeader::Limit, self.capacity.saturating_sub(self.backlog)),
        ];
        for (word, value) in words {
            self.header[word as usize] = value;
        }
        self.has_uncollected_round = true;
        self.write(0, &self.header)
    }
}

impl Rounds for ChildRounds {
    fn next(&mut self) -> Result<Option<DeviceJob>> {
        if let Some(first) = self.first.take() {
            return self.reset_header().map(|()| Some(first));
        }
        if self.has_uncollected_round {
            self.has_uncollected_round = false;
            self.collect()?;
        }
        if self.header[QueueHeader::Events as usize] > 0 || self.profiles.rounds.is_empty() {
            self.profiles.rounds.push(Instant::now());
        }
        let mut job = DeviceJob::default();
        self.round += 1;
        self.children = 0;
        // Markers and empty ranges need no dispatch, but may make other children ready.
        while job.commands.is_empty() {
            self.end_running();
            self.note_times()?;
            self.write_profiles(&mut job);
            if self.order.ready().is_empty() {
                break;
            }
            self.dispatch(&mut job)?;
        }
        if !job.commands.is_empty() {
            return self.reset_header().map(|()| Some(job));
        }
        if let Some(last) = self.last.take() {
            return Ok(Some(last));
        }
        let name = &self.kernel.signature().name;
        self.order
            .outcome()
            .map(|()| None)
            .map_err(|stuck| Error::Cancelled { message: format!("in kernel `{name}`, {stuck}") })
    }

    fn cancel(&mut self) -> Option<DeviceJob> {
        self.round += 1;
        self.children = 0;
        self.last.take()
    }

    fn label(&self, job: &DeviceJob) -> Option<Box<Label>> {
        let name = self.kernel.title();
        let round = self.round;
        let children = self.children;
        Label::start(&self.loader.engine.id, "launch", || match (round, children) {
            (0, _) => (name.into(), json!({"round": round})),
            (_, 0) => (format!("copies for {name}"), json!({"round": round})),
            _ => {
                let dispatches = job.commands.iter().flat_map(Command::dispatches).count();
                (
                    format!("children of {name}"),
                    json!({"round": round, "children": children, "dispatches": dispatches}),
                )
            }
        })
    }
}
