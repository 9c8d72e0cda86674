//! Shadow memory, in which a kernel that checks for data races records its accesses. See
//! [`petrary_jit::checks::races`].

use std::sync::Arc;

use petrary_drivers::Command;
use petrary_jit::checks::races::{LOCAL, POSITION_ALIGN, UNWATCHED};
use petrary_jit::checks::{CheckedObject, ObjectSize};
use petrary_jit::ir::Space;
use petrary_target::layout::MemoryRole;

use super::argument::{ArgumentKind, ErasedArgument};
use super::encoder::LaunchMemories;
use crate::error::{Error, Result};
use crate::plain::as_bytes;
use crate::program::LoadedKernel;
use crate::scheduler::{AccessMode, BufferAccesses, BufferStorage, DeviceJob, Engine};

/// Allocates the shadow memory, if the kernel needs it, and adds the commands that initialise it.
pub(super) fn provide(
    engine: &Arc<Engine>,
    kernel: &LoadedKernel,
    arguments: &[ErasedArgument<'_>],
    memories: &mut LaunchMemories,
    accesses: &mut BufferAccesses,
    job: &mut DeviceJob,
) -> Result<()> {
    let Some(check_table) = kernel.check_table() else { return Ok(()) };
    let Some(shadow) = check_table.shadow else { return Ok(()) };
    let mut positions = ShadowPlan::default();
    let name = &kernel.signature().name;
    let mut header = vec![0];
    for object in &check_table.objects {
        header.push(positions.assign(object, arguments));
    }
    header[0] = positions.local_end;
    let bytes = shadow.bytes(positions.global_end);
    let limit = engine.info.limits.allocation_bytes;
    if bytes > limit {
        let message = format!(
            "to check for races, kernel `{name}` needs {bytes} bytes, and {} allows {limit}",
            engine.id
        );
        return Err(Error::OutOfMemory { message });
    } else if positions.local_end > shadow.local_room {
        let need = positions.local_end;
        let room = shadow.local_room;
        return Err(Error::invalid(format!(
            "kernel `{name}` has {need} bytes of local memory, and the limit for race checks is \
             {room}"
        )));
    }
    let storage = BufferStorage::new(engine.allocate(bytes)?, bytes, false);
    let memory = accesses.add(engine, &storage, 0..bytes, AccessMode::Update)?.memory.clone();
    memories.set(MemoryRole::Shadow, &memory, 0..bytes);
    let slice = job.records.stage(engine, &as_bytes(&header))?;
    let from = slice.memory.clone();
    let from_offset = slice.offset;
    job.commands.push(Command::Fill { memory: memory.clone(), offset: 0, bytes, word: 0 });
    job.commands.push(Command::Copy {
        from,
        from_offset,
        to: memory,
        to_offset: 0,
        bytes: 8 * header.len() as u64,
    });
    Ok(())
}

/// Lays out a kernel's memory objects in the shadow's address space.
#[derive(Default)]
struct ShadowPlan {
    global_end: u64,
    local_end: u64,
    /// The position of byte 0 of each buffer. Sub-buffers of one buffer share it, since they may
    /// overlap.
    buffers: Vec<(Arc<BufferStorage>, u64)>,
}

impl ShadowPlan {
    /// Assigns a position to an object, and returns it.
    fn assign(&mut self, object: &CheckedObject, arguments: &[ErasedArgument<'_>]) -> u64 {
        let take = |end: &mut u64, bytes: u64| {
            std::mem::replace(end, *end + bytes.next_multiple_of(POSITION_ALIGN))
        };
        let index = match (object.space, object.home) {
            (Space::Global, ObjectSize::Bytes(bytes)) => return take(&mut self.global_end, bytes),
            (Space::Local, ObjectSize::Bytes(bytes)) => {
                return LOCAL | take(&mut self.local_end, bytes);
            }
            (_, ObjectSize::Param(index)) => index as usize,
            _ => return UNWATCHED,
        };
        let buffer = match arguments.get(index).map(|argument| &argument.kind) {
            Some(ArgumentKind::Buffer(buffer)) => buffer,
            Some(&ArgumentKind::Local { bytes }) => {
                return LOCAL | take(&mut self.local_end, bytes);
            }
            _ => return UNWATCHED,
        };
        let known = self
            .buffers
            .iter()
            .find(|known| Arc::ptr_eq(&known.0, &buffer.storage))
            .map(|known| known.1);
        let zero = known.unwrap_or_else(|| {
            let parts = arguments.iter().filter_map(|argument| match &argument.kind {
                ArgumentKind::Buffer(other) if Arc::ptr_eq(&other.storage, &buffer.storage) => {
                    Some(&other.range)
                }
                _ => None,
            });
            let all = parts.fold(buffer.range.clone(), |all, part| {
                all.start.min(part.start)..all.end.max(part.end)
            });
            let start = all.start / POSITION_ALIGN * POSITION_ALIGN;
            let zero = take(&mut self.global_end, all.end - start).wrapping_sub(start);
            self.buffers.push_mut((buffer.storage.clone(), zero)).1
        });
        zero.wrapping_add(buffer.range.start)
    }
}
