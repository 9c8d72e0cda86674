//! A buffer's bytes: the memory that holds them on each device, and the commands that use them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use petrary_drivers::HostMemory;
use petrary_drivers::sync::Mutex;
use smallvec::{SmallVec, smallvec};

use super::engine::Engine;
use super::loan::Loan;
use super::node::CommandNode;
use super::pool::DeviceAllocation;
use super::replica::{MOVE_BYTES, Replica};
use super::uses::BufferUses;
use crate::error::{Error, Result};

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
        let allocation = DeviceAllocation::of_host(HostMemory::new(memory.cast()), true);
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

    /// Returns a buffer in shared virtual memory, whose home is memory of the host's.
    pub(crate) fn svm(home: Arc<DeviceAllocation>, bytes: u64) -> Self {
        let mut storage = BufferStorage::with_one_copy(home.clone(), bytes, true);
        storage.host_address = home.memory.address().expect("the host's memory has an address");
        storage.state.get_mut().reserved.push(Arc::downgrade(&home));
        storage.svm_home = Some(home);
        storage.into_buffer()
    }

    pub(crate) fn is_svm(&self) -> bool {
        self.storage.svm_home.is_some()
    }

    /// Returns the bytes that a kernel may use, given this buffer. A pointer into shared virtual
    /// memory reaches its whole allocation.
    pub(crate) fn reach(&self) -> Cow<'_, Self> {
        if self.is_svm() {
            Cow::Owned(Self { storage: self.storage.clone(), range: 0..self.storage.bytes })
        } else {
            Cow::Borrowed(self)
        }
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
    /// The address of the program's own memory or of shared virtual memory, or else zero.
    pub host_address: u64,
    /// For shared virtual memory, the copy at `host_address`.
    pub svm_home: Option<Arc<DeviceAllocation>>,
    pub(super) loan: Option<Loan>,
    /// The length of `state.holders`. It is read without the lock.
    holder_count: AtomicUsize,
    /// Whether a writer's failure is passed on to later readers. This is false for a program's
    /// variables, since no read by the host would ever clear the failure.
    pub(super) carries_failures: bool,
    pub(super) state: Mutex<StorageState>,
}

pub(super) struct StorageState {
    /// The copies on each device. Every byte is current in at least one of them.
    pub copies: SmallVec<[Replica; 1]>,
    /// A lent slice, the home of shared virtual memory, and memory that deferred commands will use.
    /// If such memory is invalidated, the contents later move back into it.
    reserved: Vec<Weak<DeviceAllocation>>,
    pub uses: BufferUses,
    pub holders: Vec<Holder>,
}

/// A thread that has a [`HostHold`](super::hold::HostHold) on some of a storage.
pub(super) struct Holder {
    thread: ThreadId,
    pub signal: Arc<CommandNode>,
    pub writes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessMode {
    Read,
    /// Writes some of the bytes, and may read them.
    Update,
    /// Overwrites all the bytes, and reads none.
    Replace,
    /// Announces bytes that the program has written in place, which no move may overwrite.
    Publish,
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
            copies: smallvec![Replica::new(allocation, 0..bytes)],
            reserved: Vec::new(),
            uses: BufferUses::default(),
            holders: Vec::new(),
        };
        Self {
            bytes,
            host_address: 0,
            svm_home: None,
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
    pub fn check_process(&self) -> Result<()> {
        self.state.lock().check_process(self.bytes)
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
        state.check_process(self.bytes)?;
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
        let may_move = self.loan.is_some() || self.svm_home.is_some();
        if state.copies[0].allocation.is_borrowed() && !may_move {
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
        let is_lost = |node: &mut Arc<CommandNode>| node.was_interrupted_by_fork();
        let Some(zeroing) = state.copies[0].zeroing.take_if(is_lost) else { return Ok(()) };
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

    /// Returns whether the allocation holds one of the storage's copies.
    pub fn is_in(&self, allocation: &Arc<DeviceAllocation>) -> bool {
        self.state.lock().copies.iter().any(|copy| Arc::ptr_eq(&copy.allocation, allocation))
    }

    /// Forgets the failed writers of these bytes, once their error has been reported to the user.
    pub fn forget_failures(&self, range: Range<u64>) {
        let mut state = self.state.lock();
        for copy in &mut state.copies {
            copy.zeroing.take_if(|node| node.is_finished());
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
}

impl StorageState {
    /// Makes this the memory that its device uses, for as long as something else holds it.
    pub fn reserve(&mut self, allocation: &Arc<DeviceAllocation>) {
        if !self.reserved.iter().any(|reserved| reserved.as_ptr() == Arc::as_ptr(allocation)) {
            self.reserved.retain(|reserved| reserved.strong_count() > 0);
            self.reserved.push(Arc::downgrade(allocation));
        }
    }

    /// Returns an error in a forked child, unless the child has the copies that moves would read.
    fn check_process(&self, bytes: u64) -> Result<()> {
        let is_first_whole = self.copies.len() == 1 || self.copies[0].has_all(0..bytes);
        let sources = if is_first_whole { &self.copies[..1] } else { &self.copies[..] };
        sources.iter().try_for_each(|copy| copy.allocation.check_process())
    }
}

impl Drop for BufferStorage {
    fn drop(&mut self) {
        for copy in self.state.get_mut().copies.drain(..) {
            copy.allocation.note_dropped();
        }
    }
}
