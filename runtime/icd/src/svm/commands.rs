//! The `clEnqueueSVM...` calls.

use opencl_sys::*;
use petrary::{Buffer, Event, Queue};

use crate::c::{ClId, ClObject, HostPointer, InPointer, UserData};
use crate::command::{ClCommand, CommandSteps};
use crate::memory::{mapping, transfer};
use crate::queue::ClQueue;
use crate::{Result, callbacks, later, require};

type FreeCallback = extern "C-unwind" fn(ClId<ClQueue>, cl_uint, *mut HostPointer, UserData);

/// A mapping that has not been ended.
pub struct SvmMapping {
    pointer: HostPointer,
    /// The mapped bytes, if the program may write them.
    written: Option<Buffer<u8>>,
}

impl ClCommand {
    /// Fails unless the queue's device has shared virtual memory.
    pub fn require_svm(&self) -> Result {
        require(self.queue.device.own.limits().svm, CL_INVALID_OPERATION)
    }

    /// Returns `size` bytes of SVM, or `None` if the pointer, which must not be null, is to other
    /// memory.
    fn svm_bytes(&self, pointer: HostPointer, size: usize) -> Result<Option<Buffer<u8>>> {
        require(!pointer.is_null(), CL_INVALID_VALUE)?;
        self.queue.context.svm.bytes(pointer, size, CL_INVALID_VALUE)
    }

    /// Enqueues a command whose work is a step on the host.
    fn run_on_host(
        &self,
        kind: cl_command_type,
        step: impl FnOnce() + Send + 'static,
    ) -> Result<Event> {
        self.run(kind, |queue| {
            let first = queue.marker()?;
            Ok(CommandSteps { last: later::step_after(&first, step), first })
        })
    }
}

pub fn free(
    command: ClCommand,
    count: cl_uint,
    pointers: InPointer<HostPointer>,
    callback: Option<FreeCallback>,
    data: UserData,
) -> Result {
    command.require_svm()?;
    let mut pointers = pointers.list(count).ok_or(CL_INVALID_VALUE)?.to_vec();
    let owner = command.queue.clone();
    let Some(callback) = callback else {
        let step = move || pointers.iter().for_each(|&pointer| owner.context.svm.free(pointer));
        return command.run_on_host(CL_COMMAND_SVM_FREE, step).map(drop);
    };
    // The command is done only once the callback has returned.
    let signal = petrary::Signal::new();
    let last = signal.event().clone();
    let mut turn = None;
    command.run(CL_COMMAND_SVM_FREE, |queue| {
        Ok(CommandSteps { first: turn.insert(queue.marker()?).clone(), last })
    })?;
    let turn = turn.expect("the command has started");
    callbacks::call_when_done(&turn.clone(), move || {
        if turn.wait().is_ok() {
            callback(owner.id(), count, pointers.as_mut_ptr(), data);
            signal.complete();
        }
    });
    Ok(())
}

pub fn copy(
    command: ClCommand,
    is_blocking: cl_bool,
    to: HostPointer,
    from: HostPointer,
    size: usize,
) -> Result {
    const KIND: cl_command_type = CL_COMMAND_SVM_MEMCPY;
    command.require_svm()?;
    require(!to.is_null() && !from.is_null(), CL_INVALID_VALUE)?;
    require(to.0.addr().abs_diff(from.0.addr()) >= size, CL_MEM_COPY_OVERLAP)?;
    // Until the command is done, the program leaves `size` bytes of its own memory to it.
    let event = match (command.svm_bytes(to, size)?, command.svm_bytes(from, size)?) {
        (Some(mut to), Some(from)) => command.run(KIND, |queue| queue.copy(&from, &mut to)),
        (Some(mut to), None) => {
            // SAFETY: the program keeps its memory as it is.
            command.run(KIND, |queue| unsafe { queue.start_write(&mut to, from.bytes(size)) })
        }
        (None, Some(from)) => {
            // SAFETY: the program leaves its memory alone.
            command.run(KIND, |queue| unsafe { queue.start_read(&from, to.bytes_mut(size)) })
        }
        (None, None) => {
            // SAFETY: the same holds, and the two ranges do not overlap.
            let step = move || unsafe { to.bytes_mut(size).copy_from_slice(from.bytes(size)) };
            command.run_on_host(KIND, step)
        }
    }?;
    command.wait_if(is_blocking, &event)
}

pub fn fill(
    command: ClCommand,
    pointer: HostPointer,
    pattern: InPointer<u8>,
    width: usize,
    size: usize,
) -> Result {
    command.require_svm()?;
    let fill = transfer::filler(width, pointer.0.addr() | size)?;
    let pattern = pattern.slice(width).ok_or(CL_INVALID_VALUE)?;
    if let Some(bytes) = command.svm_bytes(pointer, size)? {
        return command
            .run(CL_COMMAND_SVM_MEMFILL, |queue| fill(&queue, &bytes, pattern))
            .map(drop);
    }
    let pattern = pattern.to_vec();
    let step = move || {
        // SAFETY: the program leaves `size` bytes of its memory alone until the command is done.
        for value in unsafe { pointer.bytes_mut(size) }.chunks_mut(width) {
            value.copy_from_slice(&pattern);
        }
    };
    command.run_on_host(CL_COMMAND_SVM_MEMFILL, step).map(drop)
}

/// Starts bringing bytes of SVM to the host, as far as a mapping with these flags needs them.
pub fn start_map(
    queue: &Queue,
    bytes: &mut Buffer<u8>,
    flags: cl_map_flags,
) -> petrary::Result<Event> {
    match flags {
        CL_MAP_READ => Ok(queue.start_map_to_read(bytes)?.1),
        // The host's copy becomes the current one, whatever it holds.
        CL_MAP_WRITE_INVALIDATE_REGION => queue.start_unmap(bytes),
        _ => Ok(queue.start_map(bytes)?.1),
    }
}

pub fn map(
    command: ClCommand,
    is_blocking: cl_bool,
    flags: cl_map_flags,
    pointer: HostPointer,
    size: usize,
) -> Result {
    command.require_svm()?;
    mapping::check_request(flags, size)?;
    let Some(mut bytes) = command.svm_bytes(pointer, size)? else {
        // The program's own memory is always where it can use it.
        let event = command.run(CL_COMMAND_SVM_MAP, |queue| queue.marker())?;
        return command.wait_if(is_blocking, &event);
    };
    let event = command.run(CL_COMMAND_SVM_MAP, |queue| start_map(&queue, &mut bytes, flags))?;
    command.wait_if(is_blocking, &event)?;
    let context = &command.queue.context;
    // In a context of `cpu` alone, nothing is left to do, and programs often never unmap.
    if context.lone_cpu().is_none()
        && let Some(allocation) = context.svm.find(pointer)
    {
        let written = (flags != CL_MAP_READ).then_some(bytes);
        allocation.mappings.lock().push(SvmMapping { pointer, written });
    }
    Ok(())
}

pub fn unmap(command: ClCommand, pointer: HostPointer) -> Result {
    command.require_svm()?;
    require(!pointer.is_null(), CL_INVALID_VALUE)?;
    let mapping = command.queue.context.svm.find(pointer).and_then(|allocation| {
        let mut mappings = allocation.mappings.lock();
        let index = mappings.iter().rposition(|mapping| mapping.pointer == pointer)?;
        Some(mappings.remove(index))
    });
    match mapping.and_then(|mapping| mapping.written) {
        Some(mut bytes) => {
            command.run(CL_COMMAND_SVM_UNMAP, |queue| queue.start_unmap(&mut bytes)).map(drop)
        }
        None => command.mark(CL_COMMAND_SVM_UNMAP),
    }
}

/// `clEnqueueSVMMigrateMem`. Memory moves when a command needs it, so this only keeps its place in
/// the queue.
pub fn migrate(
    command: ClCommand,
    count: cl_uint,
    pointers: InPointer<HostPointer>,
    sizes: InPointer<usize>,
    flags: cl_mem_migration_flags,
) -> Result {
    command.require_svm()?;
    let pointers = pointers.list(count).filter(|all| !all.is_empty()).ok_or(CL_INVALID_VALUE)?;
    transfer::check_migration_flags(flags)?;
    for (index, &pointer) in pointers.iter().enumerate() {
        let size = sizes.slice(pointers.len()).map_or(0, |sizes| sizes[index]);
        command.svm_bytes(pointer, size)?.ok_or(CL_INVALID_VALUE)?;
    }
    command.mark(CL_COMMAND_SVM_MIGRATE_MEM)
}
