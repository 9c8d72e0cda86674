//! Streams and events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::{Out, give, with_context};
use crate::context::{Event, Handle};
use crate::error::{Code, require};

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<'_, Handle>, flags: u32) -> Code {
    const NON_BLOCKING: u32 = 1;
    with_context(|context| {
        require!(flags <= NON_BLOCKING, InvalidValue, "unknown stream flags {flags:#x}");
        give(stream, context.streams.create(flags == NON_BLOCKING))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreateWithPriority(stream: Out<'_, Handle>, flags: u32, _priority: i32) -> Code {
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
        context.events.get(event)?.recorded.map_or(Ok(()), |point| context.streams.enqueue_wait(stream, point))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<'_, Handle>, flags: u32) -> Code {
    const DISABLE_TIMING: u32 = 2;
    const BLOCKING_SYNC_AND_DISABLE_TIMING: u32 = 3;
    with_context(|context| {
        require!(flags & !BLOCKING_SYNC_AND_DISABLE_TIMING == 0, InvalidValue, "unknown event flags {flags:#x}");
        give(
            event,
            context.events.insert(Event { time: (flags & DISABLE_TIMING == 0).then(Arc::default), ..Event::default() }),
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
        *context.events.get(event)? = Event { recorded: Some(context.streams.end(stream)?), queried: false, time };
        Ok(())
    })
}

/// The first query of unfinished work says so, and the next one runs it.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Code {
    with_context(|context| {
        let event = context.events.get(event)?;
        let Some(point) = event.recorded else { return Ok(()) };
        let queried = std::mem::replace(&mut event.queried, true);
        require!(queried || context.streams.reached(point), NotReady, "the work is not finished");
        context.reach(point)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    with_context(|context| context.events.get(event)?.recorded.map_or(Ok(()), |point| context.reach(point)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime(milliseconds: Out<'_, f32>, start: Handle, end: Handle) -> Code {
    with_context(|context| {
        let mut time = |event| {
            let time = context.events.get(event)?.time.clone();
            let time = time.ok_or_else(|| Code::InvalidHandle.because("the event keeps no time"))?;
            time.get().copied().ok_or_else(|| Code::NotReady.because("the event has not completed"))
        };
        give(milliseconds, time(end)?.saturating_duration_since(time(start)?).as_secs_f32() * 1e3)
    })
}
