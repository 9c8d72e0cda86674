//! Drains the queue of a kernel that enqueues children: each round runs those that the last one
//! left ready.

use std::sync::Arc;
use std::time::Instant;

use petrary_drivers::Command;
use petrary_jit::family::{
    HEADER_WORDS, MAX_NOTES, MAX_TIMES, NOTES_START, Order, PROFILE, QueueHeader, RECORDS_START,
    RecordField, TIMES_BYTES, TIMES_START, UNIT,
};
use petrary_jit::layout::MemoryRole;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::merge::{Merger, ROUND_UNITS};
use super::{Encoder, Memories, Pass};
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes, as_bytes_mut};
use crate::program::Built;
use crate::queue::Queue;
use crate::scheduler::{Allocation, Engine, Job, Rounds};
use crate::trace::Label;

pub struct Family {
    engine: Arc<Engine>,
    kernel: Arc<Built>,
    arguments: Vec<Pass<'static>>,
    slots: Vec<u32>,
    memories: Memories,
    queue: Arc<Allocation>,
    /// In units.
    room: u32,
    /// The kernel itself, and what follows all its descendants.
    first: Option<Job>,
    last: Option<Job>,
    /// Whether a round has run that has not been looked at.
    has_news: bool,
    header: [u32; HEADER_WORDS],
    /// The records of the children that have not run, among others.
    records: Vec<u64>,
    /// The units of those.
    backlog: u32,
    order: Order<Child>,
    /// The scopes of the children of this round.
    running: Vec<u64>,
    profiles: Profiles,
    /// The rounds since the kernel itself, and the children of the last.
    round: u64,
    children: usize,
}

/// Or several of one block, if they have nothing to do with events.
#[derive(Clone, Copy)]
struct Child {
    /// Its records within [`Family::records`].
    start: u32,
    units: u32,
    scope: u64,
}

/// An event's child is taken to last as long as its round, as the host sees it.
#[derive(Default)]
struct Profiles {
    rounds: Vec<Instant>,
    /// The round in which each event's child ran, and that in which the event completed.
    spans: FxHashMap<u64, (usize, Option<usize>)>,
    /// Each event with the pointer that its times go to.
    wanted: Vec<(u64, u64)>,
    /// As the queue's memory has it.
    table: Vec<[u64; 2]>,
}

fn times(rounds: &[Instant], started: usize, completed: usize) -> [u64; 2] {
    [(started + 1).min(completed), completed]
        .map(|end| ((rounds[end] - rounds[started]).as_nanos() as u64).max(1))
}

fn room(queue: &Queue) -> u32 {
    (queue.child_bytes / u64::from(UNIT)) as u32
}

pub fn allocate(queue: &Queue, memories: &mut Memories) -> Result<Arc<Allocation>> {
    let bytes = u64::from(RECORDS_START) + u64::from(room(queue) + ROUND_UNITS) * u64::from(UNIT);
    let id = &queue.engine().id;
    let limit = queue.device().limits().buffer_bytes;
    if bytes > limit {
        return Err(Error::OutOfMemory {
            message: format!("the queue of children takes {bytes} bytes, and {id} allows {limit}"),
        });
    }
    let allocation = queue.engine().allocate(bytes)?;
    memories.set(MemoryRole::Queue, &allocation.memory, 0..bytes);
    Ok(allocation)
}

impl Family {
    pub fn new(
        queue: &Queue,
        encoder: Encoder<'_>,
        memory: Arc<Allocation>,
        [first, last]: [Job; 2],
    ) -> Result<Self> {
        let Encoder { engine, kernel, arguments, slots, memories } = encoder;
        let mut header = [0; HEADER_WORDS];
        // CUDA gives a child's fixed size as its limit, which must not bind the others.
        let limits = (0..kernel.layout().children.len()).filter_map(|child| {
            let fixed = kernel
                .layout_of(Some(child))
                .required_group_size
                .map(|size| size.iter().product::<u32>());
            Some(kernel.max_group_items(engine, Some(child))).filter(|&limit| fixed != Some(limit))
        });
        header[QueueHeader::GroupItems as usize] =
            limits.min().unwrap_or(engine.info.limits.group_items);
        Ok(Self {
            engine: engine.clone(),
            kernel: kernel.clone(),
            arguments: arguments.iter().map(Pass::to_owned).collect(),
            slots: slots.into(),
            memories,
            queue: memory,
            room: room(queue),
            first: Some(first),
            last: Some(last).filter(|job| !job.commands.is_empty()),
            has_news: false,
            header,
            records: Vec::new(),
            backlog: 0,
            order: Order::default(),
            running: Vec::new(),
            profiles: Profiles::default(),
            round: 0,
            children: 0,
        })
    }

    fn read<T: Plain>(queue: &Allocation, offset: u32, to: &mut [T]) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: callers keep within the parts of the memory, which no kernel uses between rounds.
        unsafe { queue.memory.read(offset.into(), as_bytes_mut(to)) }
            .map_err(|error| queue.error(error))
    }

    fn write<T: Plain>(&self, offset: u64, from: &[T]) -> Result<()> {
        // SAFETY: as in `read`.
        unsafe { self.queue.memory.write(offset, as_bytes(from)) }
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

    /// Takes in what the last round left.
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
            let form =
                &children.get(usize::from(head as u16)).ok_or_else(|| self.damaged())?.record;
            let mut units = form.units + (head as u32 >> 16);
            if units == form.units && [form.event, form.scope] == [RecordField::Known(0); 2] {
                let records = self.records[at..].chunks_exact(units as usize);
                units *= records.take_while(|record| record[0] as u32 == head as u32).count().max(1)
                    as u32;
            }
            let record = self.records.get(at..at + units as usize).ok_or_else(|| self.damaged())?;
            let make = |scope| Child { start: at as u32, units, scope };
            let waits = &record[form.units as usize..][..(head as u32 >> 16) as usize];
            self.order.add(form.event.read(record), form.scope.read(record), waits, make);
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
        self.running.drain(..).for_each(|scope| self.order.end(scope));
        Ok(())
    }

    fn drop_old_records(&mut self) {
        if self.records.len() < 2 * self.backlog as usize {
            return;
        }
        let old = &self.records;
        let mut kept = Vec::new();
        let mut keep = |child: &mut Child| {
            let start = std::mem::replace(&mut child.start, kept.len() as u32);
            kept.extend_from_slice(&old[start as usize..][..child.units as usize]);
        };
        self.order.ready().iter_mut().for_each(&mut keep);
        self.order.waiting().for_each(&mut keep);
        self.backlog = kept.len() as u32;
        self.records.clear();
        self.records.extend(kept);
    }

    /// Makes dispatches of as many ready children as one round holds.
    fn dispatch(&mut self, job: &mut Job) -> Result<()> {
        let start = RECORDS_START / UNIT + self.room;
        let mut merger = Merger::new(&self.engine, &self.kernel, start);
        let ready = self.order.ready();
        let mut taken = 0;
        while let Some(Child { start, units, scope }) =
            ready.get_mut(taken).filter(|_| merger.has_room())
        {
            let added = merger.add(&self.records[*start as usize..][..*units as usize])? as u32;
            let scope = *scope;
            (*start, *units, self.backlog) = (*start + added, *units - added, self.backlog - added);
            taken += usize::from(*units == 0);
            if scope != 0 {
                self.running.push(scope);
                self.profiles.spans.entry(scope).or_insert((self.profiles.rounds.len() - 1, None));
            }
        }
        ready.drain(..taken);
        self.children += merger.children;
        let mut encoder = Encoder::new(
            &self.engine,
            &self.kernel,
            &self.arguments,
            &self.slots,
            self.memories.clone(),
        );
        let mut offset = u64::from(start) * u64::from(UNIT);
        for part in merger.finish(&mut encoder, job)?.iter().filter(|part| !part.is_empty()) {
            self.write(offset, part)?;
            offset += size_of_val(&part[..]) as u64;
        }
        Ok(())
    }

    /// Lists the times of the events that have completed.
    fn note_times(&mut self) -> Result<()> {
        let Profiles { rounds, spans, table, .. } = &mut self.profiles;
        let now = rounds.len() - 1;
        let mut changed = table.len();
        for event in self.order.take_completed() {
            let span = spans.entry(event).or_insert((now, None));
            span.1 = Some(now);
            if event < MAX_TIMES.into() {
                table.resize(table.len().max(event as usize + 1), [0; 2]);
                (table[event as usize], changed) =
                    (times(rounds, span.0, now), changed.min(event as usize));
            }
        }
        self.header[QueueHeader::Times as usize] = table.len() as u32;
        match &self.profiles.table[changed..] {
            [] => Ok(()),
            entries => self.write((TIMES_START + changed as u32 * TIMES_BYTES).into(), entries),
        }
    }

    /// Has the device write the times that are wanted and known.
    fn write_profiles(&mut self, job: &mut Job) {
        let Profiles { rounds, spans, wanted, .. } = &mut self.profiles;
        if wanted.is_empty() {
            return;
        }
        let encoder = Encoder::new(
            &self.engine,
            &self.kernel,
            &self.arguments,
            &self.slots,
            self.memories.clone(),
        );
        wanted.retain(|&(event, pointer)| {
            let Some(&(started, Some(completed))) = spans.get(&event) else { return true };
            let words = times(rounds, started, completed)
                .into_iter()
                .flat_map(|time| [time as u32, (time >> 32) as u32]);
            if let Some((memory, offset)) =
                encoder.resolve(pointer, 16).filter(|(_, offset)| offset % 4 == 0)
            {
                let fill = |(offset, word)| Command::Fill {
                    memory: memory.clone(),
                    offset,
                    bytes: 4,
                    word,
                };
                job.commands.extend((offset..).step_by(4).zip(words).map(fill));
            }
            false
        });
    }

    fn reset_header(&mut self) -> Result<()> {
        let words = [
            (QueueHeader::Claimed, 0),
            (QueueHeader::End, u32::MAX),
            (QueueHeader::Notes, 0),
            (QueueHeader::Limit, self.room.saturating_sub(self.backlog)),
        ];
        words.into_iter().for_each(|(word, value)| self.header[word as usize] = value);
        self.has_news = true;
        self.write(0, &self.header)
    }
}

impl Rounds for Family {
    fn next(&mut self) -> Result<Option<Job>> {
        if let Some(first) = self.first.take() {
            return self.reset_header().map(|()| Some(first));
        }
        if std::mem::take(&mut self.has_news) {
            self.collect()?;
        }
        if self.header[QueueHeader::Events as usize] > 0 || self.profiles.rounds.is_empty() {
            self.profiles.rounds.push(Instant::now());
        }
        let mut job = Job::default();
        (self.round, self.children) = (self.round + 1, 0);
        // Markers and empty ranges take no dispatch, and may release others.
        while job.commands.is_empty() {
            self.running.drain(..).for_each(|scope| self.order.end(scope));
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

    fn call_off(&mut self) -> Option<Job> {
        (self.round, self.children) = (self.round + 1, 0);
        self.last.take()
    }

    fn label(&self, job: &Job) -> Option<Box<Label>> {
        let name = self.kernel.title();
        let round = self.round;
        let children = self.children;
        Label::start(&self.engine.id, "launch", || match (round, children) {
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
