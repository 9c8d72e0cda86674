//! Command queues, and the order that they give their commands.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use opencl_sys::*;
use petrary::sync::Mutex;

use crate::c::{ClId, ClObject, InPointer, InfoValue, OutPointer, OwnedHandle, create, pairs};
use crate::context::ClContext;
use crate::device::{self, ClDevice, HOST_QUEUE_FLAGS, MAX_QUEUE_BYTES, USUAL_QUEUE_BYTES};
use crate::{Result, callbacks, require};

pub struct ClQueue {
    handle: OwnedHandle,
    pub context: Arc<ClContext>,
    pub device: Arc<ClDevice>,
    pub own: petrary::Queue,
    flags: AtomicU64,
    /// The size of a device queue; `None` for a host queue.
    pub bytes: Option<u32>,
    properties: Vec<u64>,
    pub order: Mutex<QueueOrdering>,
    /// The callbacks of the queue's commands.
    pub callbacks: callbacks::PendingCallbacks,
}

/// The commands that later ones may have to wait for.
#[derive(Default)]
pub struct QueueOrdering {
    /// The last barrier, which every later command waits for. In an in-order queue, each command
    /// counts as a barrier.
    pub gate: Option<petrary::Event>,
    /// The commands that may not be done when the gate is.
    pub open: Vec<petrary::Event>,
    /// Whether a command that has been forgotten failed. The next `clFinish` reports that.
    has_failed: bool,
}

impl ClObject for ClQueue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl ClQueue {
    /// Returns the queue of a handle, which must be a host queue.
    pub fn on_host(id: ClId<Self>) -> Result<Arc<Self>> {
        id.get().ok().filter(|queue| queue.bytes.is_none()).ok_or(CL_INVALID_COMMAND_QUEUE)
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags.load(Relaxed) & flag != 0
    }
}

impl QueueOrdering {
    pub fn add_open(&mut self, context: &ClContext, event: petrary::Event) {
        if self.open.len() == self.open.capacity() {
            self.forget_open_if_done(context);
            self.open.reserve(self.open.len());
        }
        self.open.push(event);
    }

    pub fn forget_open_if_done(&mut self, context: &ClContext) {
        let done = self.open.extract_if(.., |event| event.is_done());
        for event in done {
            self.has_failed |= report_failure(context, &event);
        }
    }

    /// Forgets the last barrier if it is done. A failure thus cancels the commands that were
    /// enqueued behind it, but not those that come after it is over.
    pub fn forget_gate_if_done(&mut self, context: &ClContext) {
        let done = self.gate.take_if(|gate| gate.is_done());
        if let Some(gate) = done {
            self.has_failed |= report_failure(context, &gate);
        }
    }
}

/// Waits for a command, reports its error, and returns whether it failed. A cancelled command does
/// not count, since its event tells of that.
fn report_failure(context: &ClContext, event: &petrary::Event) -> bool {
    let Err(error) = event.wait() else { return false };
    let code = context.report(error);
    code != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
}

fn make(
    context: ClId<ClContext>,
    device: ClId<ClDevice>,
    properties: Vec<u64>,
    given: &[[u64; 2]],
) -> Result<ClId<ClQueue>> {
    let context = context.get()?;
    let device = device::one_of(&context.devices, device)?;
    let mut flags = 0;
    let mut bytes = None;
    for &[name, value] in given {
        match u32::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => bytes = Some(value),
            _ => return Err(CL_INVALID_VALUE),
        }
    }
    let has = |flag: u64| flags & flag != 0;
    let is_on_device = has(CL_QUEUE_ON_DEVICE);
    let is_default = has(CL_QUEUE_ON_DEVICE_DEFAULT);
    let is_whole = if is_on_device {
        has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    } else {
        !is_default && bytes.is_none()
    };
    require(
        is_whole && !has(!(HOST_QUEUE_FLAGS | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)),
        CL_INVALID_VALUE,
    )?;
    require(
        bytes.is_none_or(|bytes| bytes <= MAX_QUEUE_BYTES.into()),
        CL_INVALID_QUEUE_PROPERTIES,
    )?;
    let shared = &device.open().map_err(|error| context.report(error))?.queue;
    // A GPU's shared virtual memory moves to and from the host, as if that were another device.
    let has_moves = context.devices.len() > 1 || {
        let limits = device.own.limits();
        limits.svm && !limits.fine_grained_svm
    };
    let own = if has_moves { shared.ordered_by_events_across_devices() } else { shared.clone() };

    let mut default = context.default_queue(&device).lock();
    if is_default && let Some(existing) = default.upgrade() {
        return Ok(existing.retained());
    }
    let queue = create(|handle| ClQueue {
        handle,
        context: context.clone(),
        device: device.clone(),
        own,
        flags: flags.into(),
        bytes: is_on_device.then(|| {
            bytes.filter(|&bytes| bytes > 0).map_or(USUAL_QUEUE_BYTES, |bytes| bytes as u32)
        }),
        properties,
        order: Mutex::default(),
        callbacks: callbacks::PendingCallbacks::default(),
    });
    if is_default {
        *default = Arc::downgrade(&queue);
    }
    Ok(queue.retained())
}

pub fn create_with_flags(
    context: ClId<ClContext>,
    device: ClId<ClDevice>,
    flags: u64,
) -> Result<ClId<ClQueue>> {
    require(flags & !HOST_QUEUE_FLAGS == 0, CL_INVALID_VALUE)?;
    make(context, device, Vec::new(), &[[CL_QUEUE_PROPERTIES.into(), flags]])
}

pub fn create_with_properties(
    context: ClId<ClContext>,
    device: ClId<ClDevice>,
    properties: InPointer<u64>,
) -> Result<ClId<ClQueue>> {
    let properties = properties.properties();
    make(context, device, properties.clone(), pairs(&properties).ok_or(CL_INVALID_VALUE)?)
}

pub fn set_property(
    id: ClId<ClQueue>,
    flags: u64,
    enable: cl_bool,
    before: OutPointer<u64>,
) -> Result {
    let queue = ClQueue::on_host(id)?;
    require(flags & !HOST_QUEUE_FLAGS == 0, CL_INVALID_VALUE)?;
    if flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        finish(id)?;
    }
    before.set(if enable == 0 {
        queue.flags.fetch_and(!flags, Relaxed)
    } else {
        queue.flags.fetch_or(flags, Relaxed)
    });
    Ok(())
}

pub fn set_default(
    context: ClId<ClContext>,
    device: ClId<ClDevice>,
    queue: ClId<ClQueue>,
) -> Result {
    let context = context.get()?;
    let device = device::one_of(&context.devices, device)?;
    let queue = queue.get()?;
    require(
        queue.bytes.is_some() && queue.device == device && context.is(&queue.context).is_ok(),
        ClQueue::INVALID,
    )?;
    *context.default_queue(&device).lock() = Arc::downgrade(&queue);
    Ok(())
}

/// `clFlush`. Commands make progress without it.
pub fn flush(queue: ClId<ClQueue>) -> Result {
    ClQueue::on_host(queue).map(drop)
}

pub fn finish(queue: ClId<ClQueue>) -> Result {
    let queue = ClQueue::on_host(queue)?;
    // The tickets are taken first, so that each belongs to a command that is waited for below.
    let tickets = queue.callbacks.tickets();
    let order = queue.order.lock();
    let all: Vec<_> = order.open.iter().chain(&order.gate).cloned().collect();
    drop(order);
    let mut has_failed = false;
    for event in &all {
        has_failed |= report_failure(&queue.context, event);
    }
    let mut order = queue.order.lock();
    order.forget_gate_if_done(&queue.context);
    order.forget_open_if_done(&queue.context);
    has_failed |= std::mem::take(&mut order.has_failed);
    drop(order);
    callbacks::wait_for(tickets, Duration::MAX);
    callbacks::wait_for(queue.context.callbacks.tickets(), callbacks::PATIENCE);
    require(!has_failed, CL_OUT_OF_RESOURCES)
}

pub fn info(queue: ClId<ClQueue>, name: cl_uint) -> Result<InfoValue> {
    let queue = queue.get()?;
    Ok(match name {
        CL_QUEUE_CONTEXT => queue.context.id().into(),
        CL_QUEUE_DEVICE => queue.device.id().into(),
        CL_QUEUE_REFERENCE_COUNT => queue.references().into(),
        CL_QUEUE_PROPERTIES => queue.flags.load(Relaxed).into(),
        CL_QUEUE_PROPERTIES_ARRAY => InfoValue::list(&queue.properties),
        CL_QUEUE_SIZE => queue.bytes.ok_or(CL_INVALID_COMMAND_QUEUE)?.into(),
        CL_QUEUE_DEVICE_DEFAULT => {
            let default = queue.context.default_queue(&queue.device).lock().upgrade();
            default.map_or(ClId::NULL, |default| default.id()).into()
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}
