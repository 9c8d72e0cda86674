//! Maps buffers. On `cpu`, the program gets the address of the buffer's own bytes. Elsewhere,
//! mapping copies a range to the host, and unmapping copies it back if it could be written.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::ClMemory;
use crate::c::{ClId, HostPointer, InPointer, OutPointer};
use crate::command::ClCommand;
use crate::event::ClEvent;
use crate::queue::ClQueue;
use crate::{Result, require, svm};

pub struct Mapping {
    host: HostPointer,
    range: Range<usize>,
    writes: bool,
}

impl ClMemory {
    /// Whether a mapping is the buffer's own memory. A buffer that is a copy of lent memory must be
    /// mapped in that memory.
    fn maps_in_place(&self) -> bool {
        self.is_in_place() || self.lent.is_none() && self.context.lone_cpu().is_some()
    }

    /// Returns the host memory into which mappings are copied, and allocates that if need be.
    fn on_host(&self) -> Result<HostPointer> {
        let (root, origin) = self.root();
        if root.lent.is_none() && root.shadow.get().is_none() {
            let pages =
                memmap2::MmapOptions::new().len(root.size).map_anon().or(Err(CL_MAP_FAILURE))?;
            _ = root.shadow.set(pages.into());
        }
        Ok(root.lent.unwrap_or_else(|| HostPointer(root.shadow.wait().as_mut_ptr())).at(origin))
    }
}

/// Checks the flags and the size of a mapping.
pub fn check_request(flags: cl_map_flags, size: usize) -> Result {
    let are_valid =
        flags == CL_MAP_WRITE_INVALIDATE_REGION || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    require(size > 0 && are_valid, CL_INVALID_VALUE)
}

pub fn map(
    queue: ClId<ClQueue>,
    memory: ClId<ClMemory>,
    is_blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: InPointer<ClId<ClEvent>>,
    event: OutPointer<ClId<ClEvent>>,
) -> Result<HostPointer> {
    let command = ClCommand::new(queue, count, waits, event)?;
    let memory = command.memory(memory)?;
    let range = memory.range(offset, size)?;
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    check_request(flags, size)?;
    memory.allow_host(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
    let (host, event) = if memory.is_in_svm() {
        let mut bytes = command.bytes(&memory, range.clone())?;
        let start = |queue| svm::commands::start_map(&queue, &mut bytes, flags);
        (memory.on_host()?.at(range.start), command.run(CL_COMMAND_MAP_BUFFER, start)?)
    } else if memory.maps_in_place() {
        map_in_place(&command, &memory, range.clone())?
    } else {
        map_copy(&command, &memory, range.clone(), discards)?
    };
    command.wait_if(is_blocking, &event)?;
    memory.mappings.lock().push(Mapping { host, range, writes: flags != CL_MAP_READ });
    if !memory.maps_in_place() {
        memory.keep_until(&command.queue, &event);
    }
    Ok(host)
}

fn map_in_place(
    command: &ClCommand,
    memory: &Arc<ClMemory>,
    range: Range<usize>,
) -> Result<(HostPointer, petrary::Event)> {
    let mut bytes = command.bytes(memory, range)?;
    let mut host = std::ptr::null_mut();
    let event = command.run(CL_COMMAND_MAP_BUFFER, |queue| {
        let (start, event) = queue.start_map(&mut bytes)?;
        host = start;
        Ok(event)
    })?;
    Ok((HostPointer(host), event))
}

fn map_copy(
    command: &ClCommand,
    memory: &Arc<ClMemory>,
    range: Range<usize>,
    discards: bool,
) -> Result<(HostPointer, petrary::Event)> {
    let host = memory.on_host()?.at(range.start);
    let bytes = command.bytes(memory, range)?;
    let event = command.run(CL_COMMAND_MAP_BUFFER, |queue| match discards {
        true => queue.marker(),
        // SAFETY: `map` keeps the memory, and the program leaves it alone until the command is
        // done.
        false => unsafe { queue.start_read(&bytes, host.bytes_mut(bytes.len())) },
    })?;
    Ok((host, event))
}

pub fn unmap(command: ClCommand, memory: ClId<ClMemory>, host: HostPointer) -> Result {
    let memory = command.memory(memory)?;
    let mut mappings = memory.mappings.lock();
    let index =
        mappings.iter().rposition(|mapping| mapping.host == host).ok_or(CL_INVALID_VALUE)?;
    let Mapping { range, writes, .. } = mappings.remove(index);
    drop(mappings);
    if memory.maps_in_place() {
        return command.mark(CL_COMMAND_UNMAP_MEM_OBJECT);
    }
    let mut bytes = command.bytes(&memory, range.clone())?;
    let event = command.run(CL_COMMAND_UNMAP_MEM_OBJECT, |queue| match writes {
        true if memory.is_in_svm() => queue.start_unmap(&mut bytes),
        // SAFETY: the memory is kept below, and the program has given it up.
        true => unsafe { queue.start_write(&mut bytes, host.bytes(range.len())) },
        false => queue.marker(),
    })?;
    memory.keep_until(&command.queue, &event);
    Ok(())
}
