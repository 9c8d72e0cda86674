//! The part that all `clEnqueue...` calls share: a command's place in its queue, its wait list, and
//! its event.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use opencl_sys::*;

use crate::c::{ClId, ClObject, InPointer, OutPointer};
use crate::event::ClEvent;
use crate::memory::ClMemory;
use crate::queue::ClQueue;
use crate::{Result, require};

/// A command that is being enqueued.
pub struct ClCommand {
    pub queue: Arc<ClQueue>,
    waits: Vec<petrary::Event>,
    event: OutPointer<ClId<ClEvent>>,
    /// The command's buffers that lie in the program's memory.
    in_place: RefCell<Vec<Arc<ClMemory>>>,
}

/// The first and the last of the runtime's commands that one OpenCL command became. The last is
/// done only when all are.
pub struct CommandSteps {
    pub first: petrary::Event,
    pub last: petrary::Event,
}

impl From<petrary::Event> for CommandSteps {
    fn from(only: petrary::Event) -> Self {
        Self { first: only.clone(), last: only }
    }
}

impl ClCommand {
    pub fn new(
        queue: ClId<ClQueue>,
        count: cl_uint,
        waits: InPointer<ClId<ClEvent>>,
        event: OutPointer<ClId<ClEvent>>,
    ) -> Result<Self> {
        let queue = ClQueue::on_host(queue)?;
        let own = |id: &ClId<ClEvent>| {
            let event = id.get().or(Err(CL_INVALID_EVENT_WAIT_LIST))?;
            queue.context.is(&event.context).map(|()| event.steps.last.clone())
        };
        let waits = waits
            .list(count)
            .ok_or(CL_INVALID_EVENT_WAIT_LIST)?
            .iter()
            .map(own)
            .collect::<Result<_>>()?;
        Ok(Self { waits, ..Self::without_waits(queue, event) })
    }

    fn without_waits(queue: Arc<ClQueue>, event: OutPointer<ClId<ClEvent>>) -> Self {
        Self { queue, waits: Vec::new(), event, in_place: RefCell::default() }
    }

    /// Returns a memory object, which must belong to the queue's context.
    pub fn memory(&self, id: ClId<ClMemory>) -> Result<Arc<ClMemory>> {
        id.get().and_then(|memory| self.queue.context.is(&memory.context).map(|()| memory))
    }

    /// Like [`Self::memory`], but refuses an image or a pipe.
    pub fn buffer(&self, id: ClId<ClMemory>) -> Result<Arc<ClMemory>> {
        let memory = self.memory(id)?;
        require(memory.is_buffer(), CL_INVALID_MEM_OBJECT)?;
        Ok(memory)
    }

    /// Returns a range of a buffer, which is allocated if this is its first use.
    pub fn bytes(
        &self,
        memory: &Arc<ClMemory>,
        range: std::ops::Range<usize>,
    ) -> Result<petrary::Buffer<u8>> {
        if memory.is_in_place() {
            self.in_place.borrow_mut().push(memory.clone());
        }
        memory
            .bytes(&self.queue.device.own, range)
            .map_err(|error| self.queue.context.report(error))
    }

    /// Enqueues the command, and returns its last event. `start` is given a queue whose commands
    /// wait for all that this one must follow.
    pub fn run<S: Into<CommandSteps>>(
        &self,
        kind: cl_command_type,
        start: impl FnOnce(petrary::Queue) -> petrary::Result<S>,
    ) -> Result<petrary::Event> {
        let queue = &self.queue;
        let context = &self.queue.context;
        let queued =
            (queue.has(CL_QUEUE_PROFILING_ENABLE) && !self.event.is_null()).then(Instant::now);
        let follows_all =
            matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER) && self.waits.is_empty();

        crate::exit::prepare();
        let mut order = queue.order.lock();
        if context.has_failures.load(Relaxed) {
            order.forget_gate_if_done(context);
        }
        if follows_all {
            order.forget_open_if_done(context);
        }
        let open: &[petrary::Event] = if follows_all { &order.open } else { &[] };
        let own = queue.own.after(self.waits.iter().chain(&order.gate).chain(open));
        let steps: CommandSteps = start(if queued.is_some() { own.timed() } else { own })
            .map_err(|error| context.report(error))?
            .into();
        let last = steps.last.clone();
        if follows_all {
            order.open.clear();
        }
        if kind == CL_COMMAND_BARRIER || !queue.has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
            order.gate = Some(last.clone());
        } else {
            order.add_open(context, last.clone());
        }
        drop(order);
        for memory in self.in_place.borrow().iter() {
            memory.add_command(&last, queue);
        }

        if !self.event.is_null() {
            self.event.set(ClEvent::of_command(queue, kind, queued, steps).retained());
        }
        Ok(last)
    }

    /// Waits for the event, if the call is a blocking one.
    pub fn wait_if(&self, is_blocking: cl_bool, event: &petrary::Event) -> Result {
        if is_blocking == CL_FALSE {
            return Ok(());
        }
        event.wait().map_err(|error| match self.queue.context.report(error) {
            // PyOpenCL and others take this code for a lack of memory, and call again. The queue
            // has gone on by then, so the second call would succeed, with bytes that the failed
            // command never wrote.
            CL_OUT_OF_RESOURCES => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            code => code,
        })
    }

    /// Enqueues a command that does nothing but keep its place in the queue.
    pub fn mark(&self, kind: cl_command_type) -> Result {
        self.run(kind, |queue| queue.marker()).map(drop)
    }
}

pub fn marker(command: ClCommand) -> Result {
    command.mark(CL_COMMAND_MARKER)
}

pub fn barrier(command: ClCommand) -> Result {
    command.mark(CL_COMMAND_BARRIER)
}

/// `clEnqueueMarker` of OpenCL 1.1.
pub fn old_marker(queue: ClId<ClQueue>, event: OutPointer<ClId<ClEvent>>) -> Result {
    let queue = ClQueue::on_host(queue)?;
    require(!event.is_null(), CL_INVALID_VALUE)?;
    marker(ClCommand::without_waits(queue, event))
}

/// `clEnqueueBarrier` of OpenCL 1.1.
pub fn old_barrier(queue: ClId<ClQueue>) -> Result {
    barrier(ClCommand::without_waits(ClQueue::on_host(queue)?, OutPointer::none()))
}

/// `clEnqueueWaitForEvents` of OpenCL 1.1.
pub fn old_wait(queue: ClId<ClQueue>, count: cl_uint, waits: InPointer<ClId<ClEvent>>) -> Result {
    ClQueue::on_host(queue)?;
    require(count > 0 && !waits.is_null(), CL_INVALID_VALUE)?;
    let older = |code| if code == CL_INVALID_EVENT_WAIT_LIST { CL_INVALID_EVENT } else { code };
    barrier(ClCommand::new(queue, count, waits, OutPointer::none()).map_err(older)?)
}
