//! A command's work. A task is owned by whatever it waits for, and the thread that ends the wait
//! advances it.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use petrary_drivers::{Command, Timer};
use smallvec::SmallVec;

use super::CommandOrdering;
use super::node::{CommandNode, CommandOutcome, Failure};
use super::order;
use super::pool::DeviceAllocation;
use super::records::HostRecords;
use super::storage::BufferAccesses;
use super::tasks::TaskList;
use crate::error::{Error, Result};
use crate::trace::{ExecutionSite, Label, Times};

/// Driver commands that go to one stream together.
#[derive(Default)]
pub(crate) struct DeviceJob {
    pub commands: SmallVec<[Command; 1]>,
    pub records: HostRecords,
    pub size: JobSize,
}

/// How long a job may run, which decides whether the engine may batch it with others.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum JobSize {
    /// The job is known to be short.
    Small,
    /// A launch of few work-items, whose kernel has loops and so may still run long.
    SmallWithLoops,
    #[default]
    Large,
}

impl JobSize {
    pub fn of_transfer(bytes: u64) -> Self {
        if bytes <= 1 << 18 { Self::Small } else { Self::Large }
    }

    pub fn of_launch(items: u64, is_loop_free: bool) -> Self {
        if items > 1 << 16 {
            Self::Large
        } else if is_loop_free {
            Self::Small
        } else {
            Self::SmallWithLoops
        }
    }
}

impl DeviceJob {
    /// Returns a job that fills a range of whole words.
    pub fn fill(allocation: &DeviceAllocation, range: Range<u64>, word: u32) -> Self {
        let bytes = range.end - range.start;
        let fill =
            Command::Fill { memory: allocation.memory.clone(), offset: range.start, bytes, word };
        Self {
            commands: smallvec::smallvec![fill],
            size: JobSize::of_transfer(bytes),
            ..Self::default()
        }
    }

    /// Puts the uploads of spilled arguments in front of the other commands. Call this once all
    /// dispatches are encoded.
    pub fn upload_arguments(&mut self) {
        let uploads = self.records.take_uploads();
        if !uploads.is_empty() {
            self.commands.insert_many(0, uploads);
        }
    }
}

/// Jobs that run one after another, each decided once the previous one has completed.
pub(crate) trait Rounds: Send {
    /// Returns the next round's job, or `None` when the work is done.
    fn next(&mut self) -> Result<Option<DeviceJob>>;

    /// Cancels the remaining rounds. Returns a last job, if one must still run.
    fn cancel(&mut self) -> Option<DeviceJob>;

    /// Returns the label for the job that was returned last.
    fn label(&self, job: &DeviceJob) -> Option<Box<Label>>;
}

/// What a command does.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly all work is for a device, and that must not allocate"
)]
pub(crate) enum CommandWork {
    /// One job for the device.
    Device(DeviceJob),
    /// Several jobs in turn, with the records that they share.
    Rounds(Box<dyn Rounds>, HostRecords),
    /// A function that runs on the host.
    Host(Box<dyn FnOnce() -> Result<()> + Send>),
    /// A move between devices. It runs like `Host`, but no failure cancels it.
    Move(Box<dyn FnOnce() -> Result<()> + Send>),
    /// No work remains, except to collect the faults and output that a job left.
    Ended(HostRecords),
}

impl CommandWork {
    pub fn nothing() -> Self {
        Self::Ended(HostRecords::default())
    }

    pub(super) fn prints(&self) -> bool {
        match self {
            Self::Device(DeviceJob { records, .. }) | Self::Rounds(_, records) => records.prints(),
            Self::Host(_) | Self::Move(_) | Self::Ended(_) => false,
        }
    }
}

pub(super) struct Dependency {
    pub node: Arc<CommandNode>,
    /// Whether the dependency's failure is passed on to this command.
    pub inherits: bool,
}

/// The half of a command that holds its work.
pub(super) struct CommandTask {
    pub node: Arc<CommandNode>,
    pub work: CommandWork,
    pub after: SmallVec<[Dependency; 4]>,
    /// How many of `after` no longer block the task.
    pub dependencies_passed: usize,
    /// The task's accesses, if it is ordered on its buffers only once its events have completed.
    pub deferred: Option<Box<BufferAccesses>>,
    /// The buffers' memory, which must not return to the pool before the command finishes.
    pub allocations: SmallVec<[Arc<DeviceAllocation>; 4]>,
    /// The job's number among the jobs of all streams.
    pub order: u64,
    /// The submitted commands, which keep their memory and kernels alive.
    pub commands: SmallVec<[Command; 1]>,
    pub timer: Option<Box<dyn Timer>>,
    pub peer: Option<usize>,
    pub clock: Option<CommandTiming>,
    /// The error that this command raised, as opposed to one that it inherited.
    pub error: Option<Error>,
    /// The most important failure among the dependencies.
    inherited: Option<Arc<Failure>>,
}

/// The timing of a command that is profiled or traced.
#[derive(Default)]
pub(super) struct CommandTiming {
    pub started: Option<Instant>,
    /// The duration by the device's own clock.
    pub elapsed: Option<Duration>,
    pub site: ExecutionSite,
    /// Whether the user wants the times, and not only the timeline.
    is_asked_for: bool,
    pub label: Option<Box<Label>>,
}

/// Advances tasks, and the tasks that they release, until each has finished or must wait.
pub(super) fn advance(mut tasks: TaskList) {
    while let Some(task) = tasks.pop_front() {
        task.step(&mut tasks);
    }
}

impl CommandTask {
    pub fn new(
        node: Arc<CommandNode>,
        work: CommandWork,
        ordering: &CommandOrdering,
        label: Option<Box<Label>>,
    ) -> Box<Self> {
        let peer = ordering.peer;
        let is_asked_for = ordering.is_timed;
        let clock = (is_asked_for || label.is_some()).then(|| CommandTiming {
            is_asked_for,
            label,
            ..CommandTiming::default()
        });
        let task_memory = node.take_task_memory().unwrap_or_else(Box::new_uninit);
        Box::write(
            task_memory,
            Self {
                node,
                work,
                after: SmallVec::new(),
                dependencies_passed: 0,
                deferred: None,
                allocations: SmallVec::new(),
                order: 0,
                commands: SmallVec::new(),
                timer: None,
                peer,
                clock,
                error: None,
                inherited: None,
            },
        )
    }

    /// Drops the task, and returns its memory for reuse.
    fn into_uninit(self: Box<Self>) -> Box<MaybeUninit<Self>> {
        let task = Box::into_raw(self);
        // SAFETY: the task is dropped once, and its memory stays in a box of the same layout.
        unsafe {
            task.drop_in_place();
            Box::from_raw(task.cast())
        }
    }

    /// Returns whether the host need not hold the task back for this dependency: it has finished,
    /// or the driver can keep the order.
    pub fn is_free_of(&self, earlier: &CommandNode) -> bool {
        earlier.is_finished()
            || matches!(self.work, CommandWork::Device(_))
                && earlier.is_enqueued_on(self.node.engine())
    }

    /// Takes the task's next step: parks it on a dependency, runs or enqueues its work, or finishes
    /// it.
    fn step(mut self: Box<Self>, released: &mut TaskList) {
        while let Some(Dependency { node, .. }) = self.after.get(self.dependencies_passed) {
            if !self.is_free_of(node) {
                let Some(not_parked) = node.clone().park(self) else { return };
                self = not_parked;
            }
            self.dependencies_passed += 1;
        }
        if let Some(accesses) = self.deferred.take() {
            let binds_memory = self.node.engine().binds_memory;
            match order::order(&mut self, *accesses, true, binds_memory) {
                Ok(mut moves) => released.append(&mut moves),
                Err(error) => {
                    // A dependency that has failed cancels the work.
                    let node = CommandNode::signal();
                    node.finish_signal(Some(error));
                    self.after.push(Dependency { node, inherits: true });
                }
            }
            self.node.set_awaits_signal(false);
            released.push_back(self);
            return;
        }
        let is_cancelled = self.inherit_failures();
        if let Some(clock) = &mut self.clock {
            clock.started.get_or_insert_with(Instant::now);
        }
        match std::mem::replace(&mut self.work, CommandWork::nothing()) {
            CommandWork::Device(job) if !is_cancelled => {
                self.node.engine().clone().enqueue(self, job, released)
            }
            CommandWork::Rounds(rounds, records) if !is_cancelled => {
                self.next_round(rounds, records, released)
            }
            CommandWork::Host(_) if is_cancelled => self.end(released),
            CommandWork::Host(run) | CommandWork::Move(run) => {
                self.error = run().err();
                self.end(released);
            }
            CommandWork::Ended(records) => {
                self.error = self.error.take().or(records.collect(&self.node));
                self.end(released);
            }
            CommandWork::Device(DeviceJob { records, .. }) | CommandWork::Rounds(_, records) => {
                self.work = CommandWork::Ended(records);
                self.dependencies_passed = 0;
                released.push_back(self);
            }
        }
    }

    /// Inherits the most important failure of the dependencies. Returns whether it cancels the
    /// work.
    fn inherit_failures(&mut self) -> bool {
        let earlier = self
            .after
            .iter()
            .filter(|earlier| earlier.inherits)
            .filter_map(|earlier| earlier.node.failure());
        // A failure that has been reported must not hide a new one.
        let rank = |failure: &&Arc<Failure>| (!failure.cancels(), failure.is_reported());
        self.inherited = self.inherited.iter().chain(earlier).min_by_key(rank).cloned();
        self.inherited.as_ref().is_some_and(|failure| failure.cancels())
    }

    fn next_round(
        mut self: Box<Self>,
        mut rounds: Box<dyn Rounds>,
        mut records: HostRecords,
        released: &mut TaskList,
    ) {
        if let Some(clock) = &mut self.clock {
            clock.site = ExecutionSite::InRounds;
        }
        // SAFETY: this task waits for each round before it starts the next.
        let next = match unsafe { records.must_cancel_children(self.node.engine()) } {
            Ok(true) => Ok(rounds.cancel()),
            Ok(false) => rounds.next(),
            Err(error) => Err(error),
        };
        self.work = match next {
            Ok(Some(job)) => {
                let node = CommandNode::new(Some(self.node.engine().clone()), None);
                let label = rounds.label(&job);
                let ordering = CommandOrdering { peer: self.peer, ..CommandOrdering::default() };
                released.push_back(Self::new(
                    node.clone(),
                    CommandWork::Device(job),
                    &ordering,
                    label,
                ));
                self.after = smallvec::smallvec![Dependency { node, inherits: true }];
                self.dependencies_passed = 0;
                CommandWork::Rounds(rounds, records)
            }
            outcome => {
                self.error = outcome.err();
                CommandWork::Ended(records)
            }
        };
        released.push_back(self);
    }

    fn end(mut self: Box<Self>, released: &mut TaskList) {
        // The inherited failure is the cause, so it wins, unless it has been reported and would
        // hide a new one.
        let failures = self.inherited.take().into_iter().chain(self.error.take().map(Failure::new));
        let failure = failures.min_by_key(|failure| failure.is_reported());
        let shows_times = self.clock.as_ref().is_some_and(|clock| clock.is_asked_for);
        let mut times = None;
        if let Some(clock) = self.clock.take() {
            let measured = self.times(&clock);
            let error = failure.as_deref().map(Failure::error);
            times = Some(match clock.label {
                Some(label) => label.end(clock.site, measured, clock.elapsed.is_some(), error),
                None => measured,
            });
        }
        let node = self.node.clone();
        node.finish(
            CommandOutcome { failure, times, shows_times },
            Some(self.into_uninit()),
            released,
        );
    }

    /// Returns when the command ran. A device reports only a duration, so the job is taken to have
    /// started as early as it could.
    fn times(&self, clock: &CommandTiming) -> Times {
        let now = Instant::now();
        // After rounds, the only dependency left is the command's own last round.
        let before = if clock.site == ExecutionSite::InRounds { &[] } else { &self.after[..] };
        let earliest =
            before.iter().filter_map(|earlier| earlier.node.times()).map(|times| times.ended);
        let started = earliest.chain(clock.started).max().unwrap_or(now);
        Times { started, ended: clock.elapsed.map_or(now, |elapsed| started + elapsed) }
    }
}
