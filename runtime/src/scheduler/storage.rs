//! A buffer's bytes: which devices have them, and what a new command must follow.

use std::ops::Range;
use std::sync::{Arc, Weak};

use petrary_drivers::fork;
use petrary_drivers::sync::Mutex;
use serde_json::json;
use smallvec::{SmallVec, smallvec};

use super::task::{Dependency, Task, Tasks};
use super::uses::Uses;
use super::{Allocation, Engine, Node, Ordering, Work};
use crate::error::{Error, Result};
use crate::trace::Label;

/// The most that the host holds of a buffer that moves.
const MOVE_BYTES: u64 = 16 << 20;

pub(crate) struct Storage {
    bytes: u64,
    /// Not so for a program's variables, from which no read would ever clear one.
    carries_failures: bool,
    state: Mutex<State>,
}

struct State {
    /// Each is up to date, once it has arrived. There is at least one.
    copies: SmallVec<[Replica; 1]>,
    /// Memory that deferred commands have been given. It serves again if it is outdated before they
    /// run.
    reserved: Vec<Weak<Allocation>>,
    /// Whether the first copy arrives by being filled with zeros.
    starts_as_zeros: bool,
    uses: Uses,
}

struct Replica {
    allocation: Arc<Allocation>,
    /// What first fills it. Every command follows that, whatever its queue.
    arrival: Option<Arc<Node>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Writes some of the bytes, and perhaps reads.
    Update,
    Replace,
    /// Gives a new buffer its first contents.
    Initialise,
}

#[derive(Clone)]
pub(crate) struct Access {
    pub storage: Arc<Storage>,
    pub allocation: Arc<Allocation>,
    pub range: Range<u64>,
    pub mode: Mode,
}

/// What one command uses.
#[derive(Clone, Default)]
pub(crate) struct Accesses(pub SmallVec<[Access; 4]>);

impl Accesses {
    /// Returns the memory that the command will find the storage in.
    pub fn add(
        &mut self,
        engine: &Arc<Engine>,
        storage: &Arc<Storage>,
        range: Range<u64>,
        mode: Mode,
    ) -> Result<&Arc<Allocation>> {
        let known = self.0.iter().find(|access| Arc::ptr_eq(&access.storage, storage));
        let allocation = known.map_or_else(
            || storage.allocation_on(engine),
            |access| Ok(access.allocation.clone()),
        )?;
        self.0.push(Access { storage: storage.clone(), allocation, range, mode });
        Ok(&self.0[self.0.len() - 1].allocation)
    }

    /// Makes one of those that have the same bytes.
    pub fn merge_equal(&mut self) {
        let bytes =
            |access: &Access| (Arc::as_ptr(&access.storage), access.range.start, access.range.end);
        self.0.sort_by_key(|access| (bytes(access), access.mode == Mode::Read));
        self.0.dedup_by_key(|access| bytes(access));
    }
}

impl Access {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps = self.range.start < other.range.end && other.range.start < self.range.end;
        Arc::ptr_eq(&self.storage, &other.storage)
            && overlaps
            && (self.mode != Mode::Read || other.mode != Mode::Read)
    }
}

impl Storage {
    pub fn new(allocation: Arc<Allocation>, bytes: u64, carries_failures: bool) -> Arc<Self> {
        let state = State {
            copies: smallvec![Replica { allocation, arrival: None }],
            reserved: Vec::new(),
            starts_as_zeros: false,
            uses: Uses::default(),
        };
        Arc::new(Self { bytes, carries_failures, state: Mutex::new(state) })
    }

    /// New memory, if the device has no copy. Starting a command with that moves the bytes there.
    pub fn allocation_on(&self, engine: &Arc<Engine>) -> Result<Arc<Allocation>> {
        let mut state = self.state.lock();
        state.copies[0].allocation.check_process()?;
        self.zero_after_fork(&mut state)?;
        if let Some(copy) = state.copies.iter().find(|copy| copy.allocation.is_on(engine)) {
            return Ok(copy.allocation.clone());
        }
        if let Some(reserved) =
            state.reserved.iter().filter_map(Weak::upgrade).find(|memory| memory.is_on(engine))
        {
            return Ok(reserved);
        }
        let id = &engine.id;
        let limit = engine.info.limits.allocation_bytes;
        if state.copies[0].allocation.is_borrowed() {
            return Err(Error::invalid(format!(
                "another library's buffer cannot move to {id}; copy it to one of ours first"
            )));
        } else if self.bytes > limit {
            let message = format!(
                "a buffer of {} bytes is more than {id} allows, which is {limit}",
                self.bytes
            );
            return Err(Error::OutOfMemory { message });
        }
        drop(state);
        engine.allocate(self.bytes.next_multiple_of(4))
    }

    /// Nobody waits for a new buffer's zeros before forking, so a child writes them itself.
    fn zero_after_fork(&self, state: &mut State) -> Result<()> {
        let is_lost = |node: &mut Arc<Node>| state.starts_as_zeros && node.was_cut_off();
        let Some(zeroing) = state.copies[0].arrival.take_if(is_lost) else { return Ok(()) };
        let allocation = &state.copies[0].allocation;
        let zeros = vec![0; self.bytes.min(MOVE_BYTES) as usize];
        for offset in (0..self.bytes).step_by(zeros.len()) {
            let piece = &zeros[..(self.bytes - offset).min(MOVE_BYTES) as usize];
            // SAFETY: the range is the buffer's, and no command of this process has been given the
            // memory yet.
            unsafe { allocation.memory.write(offset, piece) }
                .map_err(|error| allocation.error(error))?;
        }
        for segment in state.uses.cover(0..self.bytes) {
            segment.writers.0.retain(|node| !Arc::ptr_eq(node, &zeroing));
        }
        Ok(())
    }

    pub fn is_in(&self, allocation: &Arc<Allocation>) -> bool {
        self.state.lock().copies.iter().any(|copy| Arc::ptr_eq(&copy.allocation, allocation))
    }

    /// The user has been told of what failed to write these bytes.
    pub fn forget_failures(&self, range: Range<u64>) {
        let mut state = self.state.lock();
        state.copies.iter_mut().for_each(|copy| _ = copy.arrival.take_if(|node| node.is_settled()));
        state
            .uses
            .cover(range)
            .iter_mut()
            .for_each(|segment| segment.writers.0.retain(|node| !node.is_settled()));
    }

    /// Returns the move that the memory needs first, if any.
    fn bring(
        &self,
        state: &mut State,
        to: &Arc<Allocation>,
        is_replaced: bool,
    ) -> Option<Box<Task>> {
        if state.copies.iter().any(|copy| Arc::ptr_eq(&copy.allocation, to)) {
            return None;
        }
        let from = state.copies[0].allocation.clone();
        let target = to.clone();
        let bytes = self.bytes;
        let task = (!is_replaced).then(|| {
            let describe = || ("move".into(), json!({"bytes": bytes, "from": from.device()}));
            let label = Label::start(&to.device().unwrap_or_default(), "copy", describe);
            // SAFETY: both memories are that large. The task follows all writes of the one, and
            // precedes uses of the other.
            let work = Work::Move(Box::new(move || unsafe { move_bytes(&from, &target, bytes) }));
            let mut task = Task::new(Node::new(None, None), work, &Ordering::default(), label);
            self.follow(state, &mut task, 0..bytes, Mode::Read);
            if state.has_reserved(to) {
                // Commands may still be reading what the memory held before it was outdated.
                for segment in state.uses.cover(0..bytes) {
                    segment.readers.0.iter().for_each(|reader| task.follow(reader, false));
                }
            }
            state
                .uses
                .cover(0..bytes)
                .iter_mut()
                .for_each(|part| part.writers.add(&task.node, Node::is_settled));
            task
        });
        state.copies.push(Replica {
            allocation: to.clone(),
            arrival: task.as_ref().map(|task| task.node.clone()),
        });
        task
    }

    fn follow(&self, state: &mut State, task: &mut Task, range: Range<u64>, mode: Mode) {
        let inherits = self.carries_failures && matches!(mode, Mode::Read | Mode::Update);
        for segment in state.uses.cover(range) {
            segment.writers.0.iter().for_each(|writer| task.follow(writer, inherits));
            segment
                .readers
                .0
                .iter()
                .filter(|_| mode != Mode::Read)
                .for_each(|reader| task.follow(reader, false));
        }
    }
}

impl State {
    fn has_reserved(&self, allocation: &Arc<Allocation>) -> bool {
        self.reserved.iter().any(|reserved| reserved.as_ptr() == Arc::as_ptr(allocation))
    }
}

impl Task {
    fn follow(&mut self, node: &Arc<Node>, inherits: bool) {
        let matters = if inherits { !node.has_succeeded() } else { !node.is_settled() };
        let is_known = self
            .after
            .last()
            .is_some_and(|last| Arc::ptr_eq(&last.node, node) && last.inherits >= inherits);
        if matters && !is_known {
            self.after.push(Dependency { node: node.clone(), inherits });
        }
    }
}

/// Leaves [`order`] until the task's events have let it go. Until then no command on another device
/// waits for it.
pub(super) fn defer(task: &mut Task, accesses: Accesses) -> Tasks {
    for Access { storage, allocation, .. } in &accesses.0 {
        let mut state = storage.state.lock();
        if !state.has_reserved(allocation) {
            state.reserved.retain(|reserved| reserved.strong_count() > 0);
            state.reserved.push(Arc::downgrade(allocation));
        }
    }
    task.node.set_awaits_signal(true);
    task.deferred = Some(Box::new(accesses));
    Tasks::new()
}

/// Has a task follow what it must, and notes it for those to come. Returns the moves that it needs.
pub(super) fn order(
    task: &mut Task,
    Accesses(mut accesses): Accesses,
    by_events_alone: bool,
    uses_whole: bool,
) -> Tasks {
    // Two commands must come in the same order on all the buffers that they share, and no fork may
    // come between.
    let _turn = fork::block_forks();
    let mut moves = Tasks::new();
    accesses.retain(|access| !access.range.is_empty());
    // A command that is cancelled leaves the old bytes, so those must have come.
    let may_skip_move =
        accesses.len() == 1 && task.after.iter().all(|earlier| earlier.node.has_succeeded());
    for Access { storage, allocation, range, mode } in &mut accesses {
        let mut state = storage.state.lock();
        let is_whole = *range == (0..storage.bytes);
        let is_replaced = *mode == Mode::Replace && is_whole && may_skip_move;
        storage
            .bring(&mut state, allocation, is_replaced)
            .into_iter()
            .for_each(|task| moves.push_back(task));
        if let Some(copy) =
            state.copies.iter_mut().find(|copy| Arc::ptr_eq(&copy.allocation, allocation))
        {
            copy.arrival.take_if(|arrival| arrival.is_settled());
            copy.arrival.iter().for_each(|arrival| task.follow(arrival, *mode != Mode::Replace));
        }
        if !by_events_alone {
            storage.follow(&mut state, task, range.clone(), *mode);
        }
        let follows_whole = match by_events_alone {
            // An earlier command has its copy already, and would miss this write if it ran later.
            true => *mode != Mode::Read && state.copies.len() > 1,
            false => uses_whole && !is_whole,
        };
        if follows_whole {
            // For order alone: failures keep to the bytes that they concern.
            for segment in state.uses.cover(0..storage.bytes) {
                let readers = segment.readers.0.iter().filter(|_| *mode != Mode::Read);
                segment.writers.0.iter().chain(readers).for_each(|node| task.follow(node, false));
            }
        }
    }
    for Access { storage, allocation, range, mode } in accesses {
        let state = &mut *storage.state.lock();
        match mode {
            Mode::Read => state
                .uses
                .cover(range)
                .iter_mut()
                .for_each(|part| part.readers.add(&task.node, Node::is_settled)),
            _ if by_events_alone => state
                .uses
                .cover(range)
                .iter_mut()
                .for_each(|part| part.writers.add(&task.node, Node::is_settled)),
            _ => {
                state.uses.cover(range.clone());
                state.uses.overwrite(range, &task.node);
            }
        }
        if mode != Mode::Read && state.copies.len() > 1 {
            state.copies.retain(|copy| Arc::ptr_eq(&copy.allocation, &allocation));
            state.starts_as_zeros = false;
        }
        if mode == Mode::Initialise {
            state.copies[0].arrival = Some(task.node.clone());
            state.starts_as_zeros = true;
        }
        task.allocations.push(allocation);
    }
    moves
}

/// # Safety
/// Both have so many bytes, nothing writes `from`, and nothing uses `to`.
unsafe fn move_bytes(from: &Allocation, to: &Allocation, bytes: u64) -> Result<()> {
    let mut staging = vec![0; bytes.min(MOVE_BYTES) as usize];
    (0..bytes).step_by(MOVE_BYTES as usize).try_for_each(|offset| {
        let piece = &mut staging[..(bytes - offset).min(MOVE_BYTES) as usize];
        // SAFETY: the caller's.
        unsafe {
            from.memory.read(offset, piece).map_err(|error| from.error(error))?;
            to.memory.write(offset, piece).map_err(|error| to.error(error))
        }
    })
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.state.get_mut().copies.drain(..).for_each(|copy| copy.allocation.note_dropped());
    }
}
