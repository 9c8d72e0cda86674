//! A command's work, which belongs to whatever it waits for, and is taken on by the thread that
//! ends the wait.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::{Duration, Instant};

use petrary_drivers::{Command, Timer};
use smallvec::SmallVec;

use super::node::{Failure, Node, Outcome};
pub(super) use super::tasks::Tasks;
use super::{Accesses, Allocation, Ordering, Records, Times, storage};
use crate::error::{Error, Result};
use crate::trace::{Label, Ran};

/// Commands for a device.
#[derive(Default)]
pub(crate) struct Job {
    pub commands: SmallVec<[Command; 1]>,
    pub records: Records,
    /// Whether it may wait to share a submission with others.
    pub is_small: bool,
}

impl Job {
    /// For when all dispatches have been encoded: has their arguments brought to the device before
    /// anything else.
    pub fn upload_arguments(&mut self) {
        let uploads = self.records.take_uploads();
        if !uploads.is_empty() {
            self.commands.insert_many(0, uploads);
        }
    }
}

/// Jobs that run one after another, each chosen once the last has ended.
pub(crate) trait Rounds: Send {
    fn next(&mut self) -> Result<Option<Job>>;

    /// Gives up the rounds that remain. Returns the job that must still end the work, if there is
    /// one.
    fn call_off(&mut self) -> Option<Job>;

    /// For the job that was given last.
    fn label(&self, job: &Job) -> Option<Box<Label>>;
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly all work is for a device, and that must not allocate"
)]
pub(crate) enum Work {
    Device(Job),
    Rounds(Box<dyn Rounds>, Records),
    Host(Box<dyn FnOnce() -> Result<()> + Send>),
    /// As `Host`, but no failure cancels it.
    Move(Box<dyn FnOnce() -> Result<()> + Send>),
    /// Nothing is left but to collect what a job wrote for the host.
    Ended(Records),
}

impl Work {
    pub fn nothing() -> Self {
        Self::Ended(Records::default())
    }

    pub(super) fn prints(&self) -> bool {
        matches!(self, Self::Device(Job { records, .. }) | Self::Rounds(_, records) if records.output.is_some())
    }
}

pub(super) struct Dependency {
    pub node: Arc<Node>,
    /// Whether its failure is this command's too.
    pub inherits: bool,
}

pub(super) struct Task {
    pub node: Arc<Node>,
    pub work: Work,
    pub after: SmallVec<[Dependency; 4]>,
    /// How many of `after` no longer hold it back.
    pub passed: usize,
    /// Its buffers, if it takes its turn on them only once its events have let it go.
    pub deferred: Option<Box<Accesses>>,
    /// The memory of its buffers, which must not return to the pool before it ends.
    pub allocations: SmallVec<[Arc<Allocation>; 4]>,
    /// While it is on a stream: its place among the jobs of all streams, its commands, and their
    /// timer.
    pub order: u64,
    pub commands: SmallVec<[Command; 1]>,
    pub timer: Option<Box<dyn Timer>>,
    pub peer: Option<usize>,
    pub clock: Option<Clock>,
    /// Its own.
    pub error: Option<Error>,
    inherited: Option<Arc<Failure>>,
}

#[derive(Default)]
pub(super) struct Clock {
    pub started: Option<Instant>,
    /// On the device's own clock.
    pub elapsed: Option<Duration>,
    pub ran: Ran,
    /// Whether the user wants the times, and not only the timeline.
    is_asked_for: bool,
    pub label: Option<Box<Label>>,
}

/// Takes tasks, and those that they release, as far as they can go.
pub(super) fn advance(mut tasks: Tasks) {
    while let Some(task) = tasks.pop_front() {
        task.step(&mut tasks);
    }
}

impl Task {
    pub fn new(
        node: Arc<Node>,
        work: Work,
        ordering: &Ordering,
        label: Option<Box<Label>>,
    ) -> Box<Self> {
        let (after, allocations, commands, timer, error, inherited) = Default::default();
        let peer = ordering.peer;
        let is_asked_for = ordering.is_timed;
        let clock = (is_asked_for || label.is_some()).then(|| Clock {
            is_asked_for,
            label,
            ..Clock::default()
        });
        let room = node.take_room().unwrap_or_else(Box::new_uninit);
        Box::write(
            room,
            Self {
                node,
                work,
                after,
                passed: 0,
                deferred: None,
                allocations,
                order: 0,
                commands,
                timer,
                peer,
                clock,
                error,
                inherited,
            },
        )
    }

    /// Drops it, and keeps its memory.
    fn vacate(self: Box<Self>) -> Box<MaybeUninit<Self>> {
        let task = Box::into_raw(self);
        // SAFETY: the task is dropped once, and its memory stays in a box of the same layout.
        unsafe {
            task.drop_in_place();
            Box::from_raw(task.cast())
        }
    }

    pub fn may_pass(&self, earlier: &Node) -> bool {
        earlier.is_settled()
            || matches!(self.work, Work::Device(_)) && earlier.is_placed_on(self.node.engine())
    }

    fn step(mut self: Box<Self>, released: &mut Tasks) {
        while let Some(Dependency { node, .. }) = self.after.get(self.passed) {
            if !self.may_pass(node) {
                let Some(unheld) = node.clone().hold(self) else { return };
                self = unheld;
            }
            self.passed += 1;
        }
        if let Some(accesses) = self.deferred.take() {
            let binds_memory = self.node.engine().binds_memory;
            released.append(&mut storage::order(&mut self, *accesses, true, binds_memory));
            self.node.set_awaits_signal(false);
            return released.push_back(self);
        }
        let is_cancelled = self.inherit_failures();
        if let Some(clock) = &mut self.clock {
            clock.started.get_or_insert_with(Instant::now);
        }
        match std::mem::replace(&mut self.work, Work::nothing()) {
            Work::Device(job) if !is_cancelled => {
                self.node.engine().clone().place(self, job, released)
            }
            Work::Rounds(rounds, records) if !is_cancelled => {
                self.next_round(rounds, records, released)
            }
            Work::Host(_) if is_cancelled => self.end(released),
            Work::Host(run) | Work::Move(run) => {
                self.error = run().err();
                self.end(released);
            }
            Work::Ended(records) => {
                self.error = self.error.take().or(records.collect(&self.node));
                self.end(released);
            }
            Work::Device(Job { records, .. }) | Work::Rounds(_, records) => {
                (self.work, self.passed) = (Work::Ended(records), 0);
                released.push_back(self);
            }
        }
    }

    /// Returns whether one of them cancels the work.
    fn inherit_failures(&mut self) -> bool {
        let earlier = self
            .after
            .iter()
            .filter(|earlier| earlier.inherits)
            .filter_map(|earlier| earlier.node.failure());
        // One that the user has heard of must not hide a new one.
        let rank = |failure: &&Arc<Failure>| (!failure.cancels(), failure.is_reported());
        self.inherited = self.inherited.iter().chain(earlier).min_by_key(rank).cloned();
        self.inherited.as_ref().is_some_and(|failure| failure.cancels())
    }

    fn next_round(
        mut self: Box<Self>,
        mut rounds: Box<dyn Rounds>,
        mut records: Records,
        released: &mut Tasks,
    ) {
        self.clock.iter_mut().for_each(|clock| clock.ran = Ran::InRounds);
        // SAFETY: this task waits for each round before it starts the next.
        let is_called_off = unsafe { records.calls_off_children(self.node.engine()) };
        let next = is_called_off.and_then(|is_called_off| {
            if is_called_off { Ok(rounds.call_off()) } else { rounds.next() }
        });
        self.work = match next {
            Ok(Some(job)) => {
                let node = Node::new(Some(self.node.engine().clone()), None);
                let label = rounds.label(&job);
                let ordering = Ordering { peer: self.peer, ..Ordering::default() };
                released.push_back(Self::new(node.clone(), Work::Device(job), &ordering, label));
                (self.after, self.passed) =
                    (smallvec::smallvec![Dependency { node, inherits: true }], 0);
                Work::Rounds(rounds, records)
            }
            outcome => {
                self.error = outcome.err();
                Work::Ended(records)
            }
        };
        released.push_back(self);
    }

    fn end(mut self: Box<Self>, released: &mut Tasks) {
        // The cause comes first, unless the user has heard of it and would then miss a new failure.
        let failures = self.inherited.take().into_iter().chain(self.error.take().map(Failure::new));
        let failure = failures.min_by_key(|failure| failure.is_reported());
        let shows_times = self.clock.as_ref().is_some_and(|clock| clock.is_asked_for);
        let times = self.clock.take().map(|clock| {
            let times = self.times(&clock);
            let error = failure.as_deref().map(Failure::error);
            clock
                .label
                .map_or(times, |label| label.end(clock.ran, times, clock.elapsed.is_some(), error))
        });
        self.node.clone().settle(
            Outcome { failure, times, shows_times },
            Some(self.vacate()),
            released,
        );
    }

    /// A device tells only how long a job took. It is taken to have started as soon as it could.
    fn times(&self, clock: &Clock) -> Times {
        let now = Instant::now();
        // What rounds follow in the end is the last of their own.
        let before = self.after.iter().filter(|_| clock.ran != Ran::InRounds);
        let earliest = before.filter_map(|earlier| earlier.node.times()).map(|times| times.ended);
        let started = earliest.chain(clock.started).max().unwrap_or(now);
        Times { started, ended: clock.elapsed.map_or(now, |elapsed| started + elapsed) }
    }
}
