//! Reads, writes, copies and fills of one range.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use petrary::{Buffer, Event, Queue};

use super::ClMemory;
use crate::c::{ClId, HostPointer, InPointer};
use crate::command::ClCommand;
use crate::{Result, require};

pub fn read(
    command: ClCommand,
    memory: ClId<ClMemory>,
    is_blocking: cl_bool,
    offset: usize,
    size: usize,
    to: HostPointer,
) -> Result {
    let (memory, from) = for_host(&command, memory, offset, size, to, false)?;
    // SAFETY: the program leaves so many bytes alone until the command is done.
    let event = command.run(CL_COMMAND_READ_BUFFER, |queue| unsafe {
        queue.start_read(&from, to.bytes_mut(size))
    })?;
    command.wait_if(is_blocking, &event)?;
    memory.keep_until(&command.queue, &event);
    Ok(())
}

pub fn write(
    command: ClCommand,
    memory: ClId<ClMemory>,
    is_blocking: cl_bool,
    offset: usize,
    size: usize,
    from: HostPointer,
) -> Result {
    let (memory, mut to) = for_host(&command, memory, offset, size, from, true)?;
    // SAFETY: the program keeps so many bytes as they are until the command is done.
    let event = command.run(CL_COMMAND_WRITE_BUFFER, |queue| unsafe {
        queue.start_write(&mut to, from.bytes(size))
    })?;
    command.wait_if(is_blocking, &event)?;
    memory.keep_until(&command.queue, &event);
    Ok(())
}

/// Checks a read or a write by the host, and returns the buffer and the range of it.
fn for_host(
    command: &ClCommand,
    id: ClId<ClMemory>,
    offset: usize,
    size: usize,
    host: HostPointer,
    writes: bool,
) -> Result<(Arc<ClMemory>, Buffer<u8>)> {
    let memory = command.buffer(id)?;
    let range = memory.range(offset, size)?;
    require(!host.is_null(), CL_INVALID_VALUE)?;
    memory.allow_host(!writes, writes)?;
    command.bytes(&memory, range).map(|bytes| (memory, bytes))
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub fn copy(
    command: ClCommand,
    from: ClId<ClMemory>,
    to: ClId<ClMemory>,
    source: usize,
    target: usize,
    size: usize,
) -> Result {
    let from = command.buffer(from)?;
    let to = command.buffer(to)?;
    let source = from.range(source, size)?;
    let target = to.range(target, size)?;
    let (first, a) = from.root();
    let (second, b) = to.root();
    let meet = overlap(&(a + source.start..a + source.end), &(b + target.start..b + target.end));
    require(!(meet && std::ptr::eq(first, second)), CL_MEM_COPY_OVERLAP)?;
    let from = command.bytes(&from, source)?;
    let mut to = command.bytes(&to, target)?;
    command.run(CL_COMMAND_COPY_BUFFER, |queue| queue.copy(&from, &mut to)).map(drop)
}

/// Starts filling bytes with a pattern.
type Filler = fn(&Queue, &Buffer<u8>, &[u8]) -> petrary::Result<Event>;

/// Returns the function for patterns of this width, which must divide `edges`.
pub fn filler(width: usize, edges: usize) -> Result<Filler> {
    fn with<const N: usize>(
        queue: &Queue,
        bytes: &Buffer<u8>,
        pattern: &[u8],
    ) -> petrary::Result<Event> {
        queue.fill(&mut bytes.cast()?, std::array::from_fn::<u8, N, _>(|index| pattern[index]))
    }
    let by_width: [Filler; _] = [
        with::<1>,
        with::<2>,
        with::<4>,
        with::<8>,
        with::<16>,
        with::<32>,
        with::<64>,
        with::<128>,
    ];
    require(width.is_power_of_two() && edges.is_multiple_of(width), CL_INVALID_VALUE)?;
    by_width.get(width.trailing_zeros() as usize).copied().ok_or(CL_INVALID_VALUE)
}

pub fn fill(
    command: ClCommand,
    memory: ClId<ClMemory>,
    pattern: InPointer<u8>,
    width: usize,
    offset: usize,
    size: usize,
) -> Result {
    let memory = command.buffer(memory)?;
    let fill = filler(width, offset | size)?;
    let pattern = pattern.slice(width).ok_or(CL_INVALID_VALUE)?;
    let bytes = command.bytes(&memory, memory.range(offset, size)?)?;
    command.run(CL_COMMAND_FILL_BUFFER, |queue| fill(&queue, &bytes, pattern)).map(drop)
}

/// `clEnqueueMigrateMemObjects`. A buffer moves when a command needs it, so this only keeps its
/// place in the queue.
pub fn migrate(
    command: ClCommand,
    count: cl_uint,
    all: InPointer<ClId<ClMemory>>,
    flags: cl_mem_migration_flags,
) -> Result {
    let all = all.list(count).filter(|all| !all.is_empty()).ok_or(CL_INVALID_VALUE)?;
    all.iter().try_for_each(|&memory| command.memory(memory).map(drop))?;
    check_migration_flags(flags)?;
    command.mark(CL_COMMAND_MIGRATE_MEM_OBJECTS)
}

pub fn check_migration_flags(flags: cl_mem_migration_flags) -> Result {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    require(flags & !known == 0, CL_INVALID_VALUE)
}
