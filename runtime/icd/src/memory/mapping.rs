//! Maps buffers and images. On `cpu`, the program gets the address of the object's own bytes.
//! Elsewhere, mapping copies rows to the host, and unmapping copies them back if they could be
//! written.

use opencl_sys::*;

use super::ClMemory;
use super::rectangle::Rectangle;
use super::rows::{self, Direction, MemoryRows};
use crate::c::{ClId, HostPointer, InPointer, OutPointer};
use crate::command::ClCommand;
use crate::event::ClEvent;
use crate::queue::ClQueue;
use crate::{Result, require, svm};

pub struct Mapping {
    host: HostPointer,
    bytes: Rectangle,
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
    let memory = command.buffer(memory)?;
    memory.range(offset, size)?;
    let bytes = Rectangle::new([offset, 0, 0], [size, 1, 1], 0, 0)?;
    map_rows(&command, CL_COMMAND_MAP_BUFFER, is_blocking, flags, (&memory, bytes))
}

/// Maps a rectangle, and returns the address of its first byte. Its pitches stay as they are.
pub fn map_rows(
    command: &ClCommand,
    kind: cl_command_type,
    is_blocking: cl_bool,
    flags: cl_map_flags,
    rows: MemoryRows,
) -> Result<HostPointer> {
    let (memory, bytes) = rows;
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    check_request(flags, bytes.span().len())?;
    memory.allow_host(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
    let (host, event) = if memory.is_in_svm() {
        // The whole span is mapped, and the bytes between the rows must not be discarded.
        let flags = if discards && bytes.has_gaps() { CL_MAP_WRITE } else { flags };
        let mut span = command.bytes(memory, bytes.span())?;
        let start = |queue| svm::commands::start_map(&queue, &mut span, flags);
        (memory.on_host()?.at(bytes.start), command.run(kind, start)?)
    } else if memory.maps_in_place() {
        map_in_place(command, kind, rows)?
    } else {
        map_copy(command, kind, rows, discards)?
    };
    command.wait_if(is_blocking, &event)?;
    memory.mappings.lock().push(Mapping { host, bytes, writes: flags != CL_MAP_READ });
    if !memory.maps_in_place() {
        memory.clone().keep_until(&command.queue, &event);
    }
    Ok(host)
}

fn map_in_place(
    command: &ClCommand,
    kind: cl_command_type,
    (memory, bytes): MemoryRows,
) -> Result<(HostPointer, petrary::Event)> {
    let mut bytes = command.bytes(memory, bytes.span())?;
    let mut host = std::ptr::null_mut();
    let event = command.run(kind, |queue| {
        let (start, event) = queue.start_map(&mut bytes)?;
        host = start;
        Ok(event)
    })?;
    Ok((HostPointer(host), event))
}

fn map_copy(
    command: &ClCommand,
    kind: cl_command_type,
    rows: MemoryRows,
    discards: bool,
) -> Result<(HostPointer, petrary::Event)> {
    let (memory, bytes) = rows;
    let host = memory.on_host()?;
    let event = if discards {
        command.run(kind, |queue| queue.marker())?
    } else {
        // SAFETY: `map_rows` keeps the memory, and the program leaves it alone until the command is
        // done.
        unsafe { rows::transfer(command, kind, Direction::ToHost, rows, (host, bytes)) }?
    };
    Ok((host.at(bytes.start), event))
}

pub fn unmap(command: ClCommand, memory: ClId<ClMemory>, host: HostPointer) -> Result {
    let kind = CL_COMMAND_UNMAP_MEM_OBJECT;
    let memory = command.memory(memory)?;
    let mut mappings = memory.mappings.lock();
    let index =
        mappings.iter().rposition(|mapping| mapping.host == host).ok_or(CL_INVALID_VALUE)?;
    let Mapping { bytes, writes, .. } = mappings.remove(index);
    drop(mappings);
    if memory.maps_in_place() {
        return command.mark(kind);
    }
    let event = if writes && memory.is_in_svm() {
        let mut span = command.bytes(&memory, bytes.span())?;
        command.run(kind, |queue| queue.start_unmap(&mut span))?
    } else if writes {
        let on_host = (memory.on_host()?, bytes);
        // SAFETY: the memory is kept below, and the program has given it up.
        unsafe { rows::transfer(&command, kind, Direction::ToDevice, (&memory, bytes), on_host) }?
    } else {
        command.run(kind, |queue| queue.marker())?
    };
    memory.keep_until(&command.queue, &event);
    Ok(())
}
