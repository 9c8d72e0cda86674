//! Streams and events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::{Out, give, with_context};
use crate::context::{CuEvent, Handle};
use crate::error::{Code, require};
use crate::options::REFUSES_SLOW;

/// The most queries of one event: far more than fit into a millisecond.
const MOST_QUERIES: u32 = 1_000_000;

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<'_, Handle>, flags: u32) -> Code {
    const NON_BLOCKING: u32 = 1;
    with_context(|context| {
        require!(flags <= NON_BLOCKING, InvalidValue, "unknown stream flags {flags:#x}");
        give(stream, context.streams.create(flags == NON_BLOCKING))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreateWithPriority(
    stream: Out<'_, Handle>,
    flags: u32,
    _priority: i32,
) -> Code {
    cuStreamCreate(stream, flags)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Code {
    with_context(|context| context.streams.destroy(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    with_context(|context| {
        let end = context.streams.end(stream)?;
        context.reach(end)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    with_context(|context| {
        require!(flags == 0, InvalidValue, "unknown wait flags {flags:#x}");
        context
            .events
            .get(event)?
            .recorded
            .map_or(Ok(()), |point| context.streams.enqueue_wait(stream, point))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<'_, Handle>, flags: u32) -> Code {
    const BLOCKING_SYNC: u32 = 1;
    const DISABLE_TIMING: u32 = 2;
    with_context(|context| {
        require!(
            flags & !(BLOCKING_SYNC | DISABLE_TIMING) == 0,
            InvalidValue,
            "unknown event flags {flags:#x}"
        );
        let time = (flags & DISABLE_TIMING == 0).then(Arc::default);
        give(
            event,
            context.events.insert(CuEvent {
                time,
                blocks: flags & BLOCKING_SYNC != 0,
                ..CuEvent::default()
            }),
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    with_context(|context| context.events.remove(event).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    with_context(|context| {
        let time = context.events.get(event)?.time.as_ref().map(|_| Arc::<OnceLock<_>>::default());
        if let Some(time) = time.clone() {
            context.streams.enqueue(stream, move |_| {
                time.get_or_init(Instant::now);
                Ok(())
            })?;
        }
        let recorded = Some(context.streams.end(stream)?);
        let event = context.events.get(event)?;
        *event = CuEvent { recorded, queries: 0, time, blocks: event.blocks };
        Ok(())
    })
}

/// The first query of unfinished work returns `NotReady`, and the next one runs the work.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Code {
    with_context(|context| {
        let event = context.events.get(event)?;
        let Some(point) = event.recorded else { return Ok(()) };
        event.queries = event.queries.saturating_add(1);
        require!(
            event.queries < MOST_QUERIES || !*REFUSES_SLOW,
            NotPermitted,
            "polling for this long spins a core"
        );
        let may_run = event.queries > 1 && !*REFUSES_SLOW;
        require!(may_run || context.streams.reached(point), NotReady, "the work is not finished");
        context.reach(point)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    with_context(|context| {
        let event = context.events.get(event)?;
        require!(
            event.blocks || !*REFUSES_SLOW,
            NotPermitted,
            "a wait for this event spins a core"
        );
        event.recorded.map_or(Ok(()), |point| context.reach(point))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime(
    milliseconds: Out<'_, f32>,
    start: Handle,
    end: Handle,
) -> Code {
    with_context(|context| {
        let mut time = |event| {
            let time = context.events.get(event)?.time.clone();
            let time =
                time.ok_or_else(|| Code::InvalidHandle.because("the event keeps no time"))?;
            time.get().copied().ok_or_else(|| Code::NotReady.because("the event has not completed"))
        };
        give(milliseconds, time(end)?.saturating_duration_since(time(start)?).as_secs_f32() * 1e3)
    })
}
