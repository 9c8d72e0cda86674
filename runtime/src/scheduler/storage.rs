//! A buffer's bytes: which devices have a copy, and which commands a new command depends on.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use petrary_drivers::fork;
use petrary_drivers::sync::Mutex;
use serde_json::json;
use smallvec::{SmallVec, smallvec};

use super::CommandOrdering;
use super::engine::Engine;
use super::loan::Loan;
use super::node::CommandNode;
use super::pool::DeviceAllocation;
use super::task::{CommandTask, CommandWork, Dependency};
use super::tasks::TaskList;
use super::uses::{BufferUses, NodeList};
use crate::error::{Error, Result};
use crate::trace::Label;

/// The size of the host's staging memory when a buffer moves between devices.
const MOVE_BYTES: u64 = 16 << 20;

/// A buffer without its element type: a range of bytes in a [`BufferStorage`].
#[derive(Clone)]
pub struct RawBuffer {
    pub(crate) storage: Arc<BufferStorage>,
    pub(crate) range: Range<u64>,
}

impl RawBuffer {
    /// Returns a buffer that covers the first `bytes` of an allocation.
    pub(crate) fn whole(allocation: Arc<DeviceAllocation>, bytes: u64) -> Self {
        Self { storage: BufferStorage::new(allocation, bytes, true), range: 0..bytes }
    }

    /// Returns a buffer in the program's own memory, for `cpu` alone.
    pub(crate) fn shared(memory: *mut [u8]) -> Self {
        let allocation = DeviceAllocation::of_host(memory.cast(), true);
        BufferStorage::in_host_memory(allocation, memory).into_buffer()
    }

    /// Returns a buffer that stands for a slice until [`BufferStorage::end_loan`].
    pub(crate) fn lent(slice: *mut [u8], is_mutable: bool) -> Self {
        let loan = Loan::new(slice, is_mutable);
        let mut storage = BufferStorage::in_host_memory(loan.slice.clone(), slice);
        storage.state.get_mut().reserved.push(Arc::downgrade(&loan.slice));
        storage.loan = Some(loan);
        storage.into_buffer()
    }

    /// Returns whether the buffer starts at a multiple of `align`, which is a power of two.
    pub(crate) fn is_aligned_to(&self, align: usize) -> bool {
        (self.range.start | self.storage.host_address).is_multiple_of(align as u64)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Records that a command accesses the buffer. Returns the allocation, in which the buffer
    /// starts at `range.start`.
    pub(crate) fn access(
        &self,
        engine: &Arc<Engine>,
        accesses: &mut BufferAccesses,
        mode: AccessMode,
    ) -> Result<Arc<DeviceAllocation>> {
        accesses.add(engine, &self.storage, self.range.clone(), mode).cloned()
    }
}

/// The bytes of a buffer, which all its sub-buffers share.
pub(crate) struct BufferStorage {
    pub(super) bytes: u64,
    /// The address of the program's own memory, if the storage was made from that, or else zero.
    host_address: u64,
    pub(super) loan: Option<Loan>,
    /// The length of `state.holders`. It is read without the lock.
    holder_count: AtomicUsize,
    /// Whether a writer's failure is passed on to later readers. This is false for a program's
    /// variables, since no read by the host would ever clear the failure.
    carries_failures: bool,
    state: Mutex<StorageState>,
}

struct StorageState {
    /// The copies on each device, of which there is at least one. Each is current once it has
    /// arrived.
    copies: SmallVec<[Replica; 1]>,
    /// A lent slice, and memory that deferred commands will use. If such memory is invalidated,
    /// the contents later move back into it.
    reserved: Vec<Weak<DeviceAllocation>>,
    /// Whether the first copy arrives by being filled with zeros.
    starts_as_zeros: bool,
    uses: BufferUses,
    holders: Vec<Holder>,
}

/// A thread that has a [`HostHold`](super::hold::HostHold) on some of a storage.
struct Holder {
    thread: ThreadId,
    signal: Arc<CommandNode>,
    writes: bool,
}

/// One device's copy of a storage.
struct Replica {
    allocation: Arc<DeviceAllocation>,
    /// The command that first fills the copy. Every command waits for it, whatever its queue.
    arrival: Option<Arc<CommandNode>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessMode {
    Read,
    /// Writes some of the bytes, and may read them.
    Update,
    /// Overwrites all the bytes, and reads none.
    Replace,
    /// Gives a new buffer its first contents.
    Initialise,
}

/// A command's access to a range of a storage.
#[derive(Clone)]
pub(crate) struct BufferAccess {
    pub storage: Arc<BufferStorage>,
    pub allocation: Arc<DeviceAllocation>,
    pub range: Range<u64>,
    pub mode: AccessMode,
}

/// All the accesses of one command.
#[derive(Clone, Default)]
pub(crate) struct BufferAccesses(pub SmallVec<[BufferAccess; 4]>);

impl BufferAccesses {
    /// Adds an access, and returns the allocation in which the command will find the storage.
    pub fn add(
        &mut self,
        engine: &Arc<Engine>,
        storage: &Arc<BufferStorage>,
        range: Range<u64>,
        mode: AccessMode,
    ) -> Result<&Arc<DeviceAllocation>> {
        let known = self.0.iter().find(|access| Arc::ptr_eq(&access.storage, storage));
        let allocation = match known {
            Some(access) => access.allocation.clone(),
            None => storage.allocation_on(engine)?,
        };
        self.0.push(BufferAccess { storage: storage.clone(), allocation, range, mode });
        Ok(&self.0[self.0.len() - 1].allocation)
    }
}

impl BufferStorage {
    pub fn new(allocation: Arc<DeviceAllocation>, bytes: u64, carries_failures: bool) -> Arc<Self> {
        Arc::new(Self::with_one_copy(allocation, bytes, carries_failures))
    }

    fn in_host_memory(allocation: Arc<DeviceAllocation>, memory: *mut [u8]) -> Self {
        let mut storage = Self::with_one_copy(allocation, memory.len() as u64, true);
        storage.host_address = memory.addr() as u64;
        storage
    }

    fn with_one_copy(
        allocation: Arc<DeviceAllocation>,
        bytes: u64,
        carries_failures: bool,
    ) -> Self {
        let state = StorageState {
            copies: smallvec![Replica { allocation, arrival: None }],
            reserved: Vec::new(),
            starts_as_zeros: false,
            uses: BufferUses::default(),
            holders: Vec::new(),
        };
        Self {
            bytes,
            host_address: 0,
            loan: None,
            holder_count: AtomicUsize::new(0),
            carries_failures,
            state: Mutex::new(state),
        }
    }

    fn into_buffer(self) -> RawBuffer {
        RawBuffer { range: 0..self.bytes, storage: Arc::new(self) }
    }

    /// Returns an error in a forked child, unless the child has a copy of the bytes.
    pub(super) fn check_process(&self) -> Result<()> {
        self.state.lock().copies[0].allocation.check_process()
    }

    /// Returns an error unless this thread may start a command with this access.
    pub(super) fn check_use(&self, mode: AccessMode) -> Result<()> {
        if let Some(loan) = &self.loan {
            loan.check(mode)?;
        }
        if self.holder_count.load(Relaxed) == 0 {
            return Ok(());
        }
        // The command might wait for the hold, and this thread for the command.
        let thread = thread::current().id();
        if self.state.lock().holders.iter().any(|holder| holder.thread == thread) {
            return Err(Error::invalid(
                "this thread is viewing the buffer, or a buffer that shares its memory; use it \
                 before or after the view",
            ));
        }
        Ok(())
    }

    pub(super) fn add_holder(&self, signal: &Arc<CommandNode>, mode: AccessMode) {
        self.state.lock().holders.push(Holder {
            thread: thread::current().id(),
            signal: signal.clone(),
            writes: mode != AccessMode::Read,
        });
        self.holder_count.fetch_add(1, Relaxed);
    }

    pub(super) fn remove_holder(&self, signal: &Arc<CommandNode>) {
        self.state.lock().holders.retain(|holder| !Arc::ptr_eq(&holder.signal, signal));
        self.holder_count.fetch_sub(1, Relaxed);
    }

    /// Returns the storage's memory on a device, or new memory if the device has no copy. Starting
    /// a command with the new memory moves the bytes there.
    pub fn allocation_on(&self, engine: &Arc<Engine>) -> Result<Arc<DeviceAllocation>> {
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
        if state.copies[0].allocation.is_borrowed() && self.loan.is_none() {
            return Err(Error::invalid(format!(
                "another library's buffer cannot move to {id}; copy it to a Petrary buffer first"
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

    /// Writes a new buffer's zeros in a forked child, if the fork interrupted the fill. Programs do
    /// not wait for that fill before they fork.
    fn zero_after_fork(&self, state: &mut StorageState) -> Result<()> {
        let is_lost =
            |node: &mut Arc<CommandNode>| state.starts_as_zeros && node.was_interrupted_by_fork();
        let Some(zeroing) = state.copies[0].arrival.take_if(is_lost) else { return Ok(()) };
        let allocation = &state.copies[0].allocation;
        let zeros = vec![0; self.bytes.min(MOVE_BYTES) as usize];
        for offset in (0..self.bytes).step_by(zeros.len()) {
            let slice = &zeros[..(self.bytes - offset).min(MOVE_BYTES) as usize];
            // SAFETY: the range lies within the buffer, and no command of this process uses the
            // memory yet.
            unsafe { allocation.memory.write(offset, slice) }
                .map_err(|error| allocation.error(error))?;
        }
        for segment in state.uses.cover(0..self.bytes) {
            segment.writers.0.retain(|node| !Arc::ptr_eq(node, &zeroing));
        }
        Ok(())
    }

    /// Returns whether the allocation holds a current copy of the storage.
    pub fn is_in(&self, allocation: &Arc<DeviceAllocation>) -> bool {
        self.state.lock().copies.iter().any(|copy| Arc::ptr_eq(&copy.allocation, allocation))
    }

    /// Forgets the failed writers of these bytes, once their error has been reported to the user.
    pub fn forget_failures(&self, range: Range<u64>) {
        let mut state = self.state.lock();
        for copy in &mut state.copies {
            copy.arrival.take_if(|node| node.is_finished());
        }
        for segment in state.uses.cover(range) {
            segment.writers.0.retain(|node| !node.is_finished());
        }
    }

    /// Forgets that a finished command wrote these bytes.
    pub fn forget_writer(&self, range: Range<u64>, writer: &Arc<CommandNode>) {
        for segment in self.state.lock().uses.cover(range) {
            segment.writers.0.retain(|node| !Arc::ptr_eq(node, writer));
        }
    }

    /// Makes `to` a copy of the storage, unless it is one already. Returns the task that moves the
    /// bytes there, which is not needed if the next command replaces them all.
    fn add_replica(
        &self,
        state: &mut StorageState,
        to: &Arc<DeviceAllocation>,
        is_replaced: bool,
    ) -> Option<Box<CommandTask>> {
        if state.copies.iter().any(|copy| Arc::ptr_eq(&copy.allocation, to)) {
            return None;
        }
        if is_replaced {
            state.copies.push(Replica { allocation: to.clone(), arrival: None });
            return None;
        }
        let from = state.copies[0].allocation.clone();
        let target = to.clone();
        let bytes = self.bytes;
        let describe = || ("move".into(), json!({"bytes": bytes, "from": from.device()}));
        // A lent slice belongs to no device.
        let device = to.device().or_else(|| from.device()).unwrap_or_default();
        let label = Label::start(&device, "copy", describe);
        // SAFETY: both allocations hold `bytes`. The task runs after all writes of `from`, and
        // before all uses of `target`.
        let work =
            CommandWork::Move(Box::new(move || unsafe { move_bytes(&from, &target, bytes) }));
        let mut task = CommandTask::new(
            CommandNode::new(None, None),
            work,
            &CommandOrdering::default(),
            label,
        );
        self.add_dependencies(state, &mut task, 0..bytes, AccessMode::Read);
        // Commands or holders may still be reading what `to` held before it was invalidated.
        let may_have_readers = state.has_reserved(to) || !state.holders.is_empty();
        for segment in state.uses.cover(0..bytes) {
            if may_have_readers {
                task.depend_on_all(&segment.readers, false);
            }
            segment.writers.add(&task.node);
        }
        state.copies.push(Replica { allocation: to.clone(), arrival: Some(task.node.clone()) });
        Some(task)
    }

    /// Makes a task depend on the range's writers, and on its readers too if the task writes.
    fn add_dependencies(
        &self,
        state: &mut StorageState,
        task: &mut CommandTask,
        range: Range<u64>,
        mode: AccessMode,
    ) {
        let inherits =
            self.carries_failures && matches!(mode, AccessMode::Read | AccessMode::Update);
        for segment in state.uses.cover(range) {
            task.depend_on_all(&segment.writers, inherits);
            if mode != AccessMode::Read {
                task.depend_on_all(&segment.readers, false);
            }
        }
    }
}

impl StorageState {
    fn has_reserved(&self, allocation: &Arc<DeviceAllocation>) -> bool {
        self.reserved.iter().any(|reserved| reserved.as_ptr() == Arc::as_ptr(allocation))
    }
}

impl CommandTask {
    fn depend_on_all(&mut self, nodes: &NodeList, inherits: bool) {
        for node in &nodes.0 {
            self.depend_on(node, inherits);
        }
    }

    fn depend_on(&mut self, node: &Arc<CommandNode>, inherits: bool) {
        let matters = if inherits { !node.has_succeeded() } else { !node.is_finished() };
        let is_known = self
            .after
            .last()
            .is_some_and(|last| Arc::ptr_eq(&last.node, node) && last.inherits >= inherits);
        if matters && !is_known {
            self.after.push(Dependency { node: node.clone(), inherits });
        }
    }
}

/// Postpones [`order`] until the task's events have completed. Until then, no command on another
/// device waits for the task.
pub(super) fn defer(task: &mut CommandTask, accesses: BufferAccesses) -> TaskList {
    for BufferAccess { storage, allocation, .. } in &accesses.0 {
        let mut state = storage.state.lock();
        if !state.has_reserved(allocation) {
            state.reserved.retain(|reserved| reserved.strong_count() > 0);
            state.reserved.push(Arc::downgrade(allocation));
        }
    }
    task.node.set_awaits_signal(true);
    task.deferred = Some(Box::new(accesses));
    TaskList::new()
}

/// Adds the dependencies that a task's accesses imply, and records the accesses for later commands.
/// Returns the moves between devices that the task needs. With `binds_whole_buffers`, the driver
/// treats a use of a sub-buffer as a use of the whole buffer.
pub(super) fn order(
    task: &mut CommandTask,
    accesses: BufferAccesses,
    by_events_alone: bool,
    binds_whole_buffers: bool,
) -> Result<TaskList> {
    // Two commands must be in the same order on all the buffers that they share, and no fork may
    // come in between.
    let _ordering_lock = fork::block_forks();
    for access in &accesses.0 {
        access.storage.check_use(access.mode)?;
    }
    Ok(order_admitted(task, accesses, by_events_alone, binds_whole_buffers))
}

/// Like [`order`], for a caller that holds the lock and has checked the accesses.
pub(super) fn order_admitted(
    task: &mut CommandTask,
    BufferAccesses(mut accesses): BufferAccesses,
    by_events_alone: bool,
    binds_whole_buffers: bool,
) -> TaskList {
    let mut moves = TaskList::new();
    accesses.retain(|access| !access.range.is_empty());
    // A cancelled command leaves the old bytes in place, so they must have been moved.
    let may_skip_move =
        accesses.len() == 1 && task.after.iter().all(|earlier| earlier.node.has_succeeded());
    let mut last_whole_access = None;
    for BufferAccess { storage, allocation, range, mode } in &accesses {
        let mut state = storage.state.lock();
        let writes = *mode != AccessMode::Read;
        let is_whole = *range == (0..storage.bytes);
        let is_replaced = *mode == AccessMode::Replace && is_whole && may_skip_move;
        if let Some(move_task) = storage.add_replica(&mut state, allocation, is_replaced) {
            moves.push_back(move_task);
        }
        if let Some(copy) =
            state.copies.iter_mut().find(|copy| Arc::ptr_eq(&copy.allocation, allocation))
        {
            copy.arrival.take_if(|arrival| arrival.is_finished());
            if let Some(arrival) = &copy.arrival {
                task.depend_on(arrival, *mode != AccessMode::Replace);
            }
        }
        if by_events_alone {
            // Commands may race with each other, but never with a Rust reference.
            for holder in state.holders.iter().filter(|holder| writes || holder.writes) {
                task.depend_on(&holder.signal, false);
            }
        } else {
            storage.add_dependencies(&mut state, task, range.clone(), *mode);
        }
        let depends_on_whole = if by_events_alone {
            // An earlier command has its copy already, and would miss this write if it ran later.
            writes && state.copies.len() > 1
        } else {
            binds_whole_buffers && !is_whole
        };
        // A sequence lists its many sub-buffers of one storage in a row. One pass serves them all.
        let whole_access = Some((Arc::as_ptr(storage), writes));
        if depends_on_whole && whole_access != last_whole_access {
            last_whole_access = whole_access;
            // These dependencies only give order. Failures stay with the bytes that they concern.
            for segment in state.uses.cover(0..storage.bytes) {
                task.depend_on_all(&segment.writers, false);
                if writes {
                    task.depend_on_all(&segment.readers, false);
                }
            }
        }
    }
    for BufferAccess { storage, allocation, range, mode } in accesses {
        let state = &mut *storage.state.lock();
        if mode == AccessMode::Read {
            for segment in state.uses.cover(range) {
                segment.readers.add(&task.node);
            }
        } else if by_events_alone {
            for segment in state.uses.cover(range) {
                segment.writers.add(&task.node);
            }
        } else {
            state.uses.overwrite(range, &task.node);
        }
        if mode != AccessMode::Read && state.copies.len() > 1 {
            state.copies.retain(|copy| Arc::ptr_eq(&copy.allocation, &allocation));
            state.starts_as_zeros = false;
        }
        if mode == AccessMode::Initialise {
            state.copies[0].arrival = Some(task.node.clone());
            state.starts_as_zeros = true;
        }
        task.allocations.push(allocation);
    }
    moves
}

/// Copies bytes between two devices, by way of the host.
///
/// # Safety
/// Both allocations hold `bytes`, nothing writes `from`, and nothing uses `to`.
unsafe fn move_bytes(from: &DeviceAllocation, to: &DeviceAllocation, bytes: u64) -> Result<()> {
    if let Some(start) = from.memory.host_pointer() {
        // SAFETY: the caller guarantees the sizes, and that nothing else uses the bytes.
        let written =
            unsafe { to.memory.write(0, std::slice::from_raw_parts(start, bytes as usize)) };
        return written.map_err(|error| to.error(error));
    }
    if let Some(start) = to.memory.host_pointer() {
        // SAFETY: the same holds.
        let read =
            unsafe { from.memory.read(0, std::slice::from_raw_parts_mut(start, bytes as usize)) };
        return read.map_err(|error| from.error(error));
    }
    let mut staging = vec![0; bytes.min(MOVE_BYTES) as usize];
    for offset in (0..bytes).step_by(MOVE_BYTES as usize) {
        let slice = &mut staging[..(bytes - offset).min(MOVE_BYTES) as usize];
        // SAFETY: the caller guarantees the sizes, and that nothing else uses the bytes.
        unsafe {
            from.memory.read(offset, slice).map_err(|error| from.error(error))?;
            to.memory.write(offset, slice).map_err(|error| to.error(error))?;
        }
    }
    Ok(())
}

impl Drop for BufferStorage {
    fn drop(&mut self) {
        for copy in self.state.get_mut().copies.drain(..) {
            copy.allocation.note_dropped();
        }
    }
}
