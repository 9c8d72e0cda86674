//! The events of commands, and user events.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Instant;

use opencl_sys::*;
use petrary::Signal;
use petrary::fork::PerProcess;
use petrary::sync::Mutex;

use crate::c::{ClId, ClObject, InPointer, InfoValue, OwnedHandle, UserData, create};
use crate::command::CommandSteps;
use crate::context::{ClContext, code_of};
use crate::queue::ClQueue;
use crate::{Result, callbacks, later, require};

pub struct ClEvent {
    handle: OwnedHandle,
    pub context: Arc<ClContext>,
    kind: cl_command_type,
    pub steps: CommandSteps,
    origin: EventOrigin,
    callbacks: callbacks::PendingCallbacks,
}

enum EventOrigin {
    /// A command on this queue, with the time at which it was enqueued if it is profiled.
    Command(Arc<ClQueue>, Option<Instant>),
    User {
        signal: Mutex<Option<Signal>>,
        status: AtomicI32,
    },
}

fn user_events() -> &'static Mutex<Vec<Weak<ClEvent>>> {
    static ALL: PerProcess<Mutex<Vec<Weak<ClEvent>>>> = PerProcess::new();
    ALL.get_or_init(Mutex::default)
}

impl ClObject for ClEvent {
    const INVALID: cl_int = CL_INVALID_EVENT;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl ClEvent {
    pub fn of_command(
        queue: &Arc<ClQueue>,
        kind: cl_command_type,
        queued: Option<Instant>,
        steps: CommandSteps,
    ) -> Arc<Self> {
        let context = queue.context.clone();
        let origin = EventOrigin::Command(queue.clone(), queued);
        create(|handle| Self {
            handle,
            context,
            kind,
            steps,
            origin,
            callbacks: Default::default(),
        })
    }

    fn status(&self) -> cl_int {
        match &self.origin {
            EventOrigin::User { status, .. } => status.load(SeqCst),
            EventOrigin::Command(..) if !self.steps.last.is_done() => CL_SUBMITTED,
            EventOrigin::Command(..) => self
                .steps
                .last
                .wait()
                .map_or_else(|error| self.context.report(error), |()| CL_COMPLETE),
        }
    }

    fn take_signal(&self) -> Result<(Signal, &AtomicI32)> {
        let EventOrigin::User { signal, status } = &self.origin else {
            return Err(CL_INVALID_EVENT);
        };
        Ok((signal.lock().take().ok_or(CL_INVALID_OPERATION)?, status))
    }
}

/// Converts a time to the clock of profiling.
pub fn nanoseconds(time: Instant) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // The clock starts at a large value, so that times before its first use stay distinct too.
    const MIDDLE: u64 = 1 << 50;
    let [after, before] = [time - *START, *START - time].map(|span| span.as_nanos() as u64);
    (MIDDLE + after).saturating_sub(before)
}

pub fn create_for_user(context: ClId<ClContext>) -> Result<ClId<ClEvent>> {
    let context = context.get()?;
    let signal = Signal::new();
    let steps = signal.event().clone().into();
    let origin = EventOrigin::User {
        signal: Mutex::new(Some(signal)),
        status: AtomicI32::new(CL_SUBMITTED),
    };
    let event = create(|handle| ClEvent {
        handle,
        context,
        kind: CL_COMMAND_USER,
        steps,
        origin,
        callbacks: Default::default(),
    });
    let mut all = user_events().lock();
    if all.len() == all.capacity() {
        all.retain(|event| event.strong_count() > 0);
        let kept = all.len();
        all.reserve(kept);
    }
    all.push(Arc::downgrade(&event));
    Ok(event.retained())
}

pub fn set_status(event: ClId<ClEvent>, value: cl_int) -> Result {
    let event = event.get()?;
    require(event.kind == CL_COMMAND_USER, CL_INVALID_EVENT)?;
    require(value <= CL_COMPLETE, CL_INVALID_VALUE)?;
    let (signal, status) = event.take_signal()?;
    status.store(value, SeqCst);
    if value == CL_COMPLETE {
        signal.complete();
    } else {
        event.context.has_failures.store(true, SeqCst);
    }
    Ok(())
}

/// Cancels the user events that have not been set. At the exit, nothing could set them any more.
pub fn cancel_user_events() {
    let all = std::mem::take(&mut *user_events().lock());
    for event in all.iter().filter_map(Weak::upgrade) {
        drop(event.take_signal());
    }
}

/// Whether the context has a user event that has not been set.
pub fn has_open_user_events(context: &ClContext) -> bool {
    let all = Vec::from_iter(user_events().lock().iter().filter_map(Weak::upgrade));
    all.iter().any(|event| std::ptr::eq(&*event.context, context) && !event.steps.last.is_done())
}

pub fn wait_for_all(count: cl_uint, ids: InPointer<ClId<ClEvent>>) -> Result {
    let ids = ids.list(count).filter(|ids| !ids.is_empty()).ok_or(CL_INVALID_VALUE)?;
    let events = ids.iter().map(|id| id.get()).collect::<Result<Vec<_>>>()?;
    events.iter().try_for_each(|event| event.context.is(&events[0].context))?;
    let failures = events.iter().filter_map(|event| event.steps.last.wait().err());
    let failure = failures.map(|error| events[0].context.report(error)).max();
    callbacks::wait_for(
        events.iter().flat_map(|event| event.callbacks.tickets()).collect(),
        callbacks::PATIENCE,
    );
    require(failure.is_none(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
}

pub fn set_callback(
    event: ClId<ClEvent>,
    awaited: cl_int,
    callback: Option<extern "C-unwind" fn(ClId<ClEvent>, cl_int, UserData)>,
    data: UserData,
) -> Result {
    let event = event.get()?;
    let callback = callback.ok_or(CL_INVALID_VALUE)?;
    require(matches!(awaited, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE), CL_INVALID_VALUE)?;
    let kept = event.clone();
    let call = move || {
        let status = kept.status();
        callback(kept.id(), if status < CL_COMPLETE { status } else { awaited }, data);
    };
    let last = &event.steps.last;
    let ticket = if awaited == CL_SUBMITTED {
        callbacks::call(call)
    } else {
        callbacks::call_when_done(last, call)
    };
    event.callbacks.add(ticket.clone());
    match &event.origin {
        EventOrigin::Command(queue, _) => queue.callbacks.add(ticket),
        EventOrigin::User { .. } => {
            // `clFinish` must not wait for the callback of a user event that has yet to be set.
            let context = event.context.clone();
            later::when_done(last, move || context.callbacks.add(ticket));
        }
    }
    Ok(())
}

pub fn info(event: ClId<ClEvent>, name: cl_uint) -> Result<InfoValue> {
    let event = event.get()?;
    Ok(match (name, &event.origin) {
        (CL_EVENT_COMMAND_QUEUE, EventOrigin::Command(queue, _)) => queue.id().into(),
        (CL_EVENT_COMMAND_QUEUE, EventOrigin::User { .. }) => ClId::<ClQueue>::NULL.into(),
        (CL_EVENT_CONTEXT, _) => event.context.id().into(),
        (CL_EVENT_COMMAND_TYPE, _) => event.kind.into(),
        (CL_EVENT_COMMAND_EXECUTION_STATUS, _) => event.status().into(),
        (CL_EVENT_REFERENCE_COUNT, _) => event.references().into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn profile(event: ClId<ClEvent>, name: cl_uint) -> Result<InfoValue> {
    let event = event.get()?;
    let (EventOrigin::Command(_, Some(queued)), CL_COMPLETE) = (&event.origin, event.status())
    else {
        return Err(CL_PROFILING_INFO_NOT_AVAILABLE);
    };
    let times = |step: &petrary::Event| step.times().map_err(|error| code_of(&error));
    let started = times(&event.steps.first)?.started.max(*queued);
    let time = match name {
        CL_PROFILING_COMMAND_QUEUED | CL_PROFILING_COMMAND_SUBMIT => *queued,
        CL_PROFILING_COMMAND_START => started,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => {
            times(&event.steps.last)?.ended.max(started)
        }
        _ => return Err(CL_INVALID_VALUE),
    };
    Ok(nanoseconds(time).into())
}
