//! The memory in which a kernel that looks for races notes its accesses: see
//! [`petrary_jit::checks::races`].

use std::sync::Arc;

use petrary_drivers::Command;
use petrary_jit::checks::races::{LOCAL, POSITION_ALIGN, UNWATCHED};
use petrary_jit::checks::{Home, Object};
use petrary_jit::ir::Space;
use petrary_jit::layout::MemoryRole;

use super::{Memories, Pass, What};
use crate::error::{Error, Result};
use crate::plain::as_bytes;
use crate::program::Built;
use crate::scheduler::{Accesses, Engine, Job, Mode, Storage};

/// Adds the commands that prepare it to the job, if the kernel needs it.
pub(super) fn provide(
    engine: &Arc<Engine>,
    kernel: &Built,
    arguments: &[Pass<'_>],
    memories: &mut Memories,
    accesses: &mut Accesses,
    job: &mut Job,
) -> Result<()> {
    let Some((legend, shadow)) = kernel.legend().and_then(|it| Some((it, it.shadow?))) else {
        return Ok(());
    };
    let mut positions = Positions::default();
    let name = &kernel.signature().name;
    let mut header = vec![0];
    header.extend(legend.objects.iter().map(|object| positions.of(object, arguments)));
    header[0] = positions.local_end;
    let bytes = shadow.bytes(positions.global_end);
    let limit = engine.info.limits.allocation_bytes;
    if bytes > limit {
        let message = format!(
            "to look for races, kernel `{name}` needs {bytes} bytes, and {} allows {limit}",
            engine.id
        );
        return Err(Error::OutOfMemory { message });
    } else if positions.local_end > shadow.local_room {
        let need = positions.local_end;
        let room = shadow.local_room;
        return Err(Error::invalid(format!(
            "kernel `{name}` has {need} bytes of local memory, and races can be looked for in \
             {room}"
        )));
    }
    let storage = Storage::new(engine.allocate(bytes)?, bytes, false);
    let memory = accesses.add(engine, &storage, 0..bytes, Mode::Update)?.memory.clone();
    memories.set(MemoryRole::Shadow, &memory, 0..bytes);
    let piece = job.records.spill(engine, as_bytes(&header))?;
    let from = piece.memory.clone();
    let from_offset = piece.offset;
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

#[derive(Default)]
struct Positions {
    global_end: u64,
    local_end: u64,
    /// Where byte 0 of each buffer would be. All parts of one share that, since they may overlap.
    buffers: Vec<(Arc<Storage>, u64)>,
}

impl Positions {
    fn of(&mut self, object: &Object, arguments: &[Pass<'_>]) -> u64 {
        let take = |end: &mut u64, bytes: u64| {
            std::mem::replace(end, *end + bytes.next_multiple_of(POSITION_ALIGN))
        };
        let index = match (object.space, object.home) {
            (Space::Global, Home::Bytes(bytes)) => return take(&mut self.global_end, bytes),
            (Space::Local, Home::Bytes(bytes)) => return LOCAL | take(&mut self.local_end, bytes),
            (_, Home::Param(index)) => index as usize,
            _ => return UNWATCHED,
        };
        let buffer = match arguments.get(index).map(|argument| &argument.what) {
            Some(What::Buffer(buffer)) => buffer,
            Some(&What::Local { bytes }) => return LOCAL | take(&mut self.local_end, bytes),
            _ => return UNWATCHED,
        };
        let known = self
            .buffers
            .iter()
            .find(|known| Arc::ptr_eq(&known.0, &buffer.storage))
            .map(|known| known.1);
        let zero = known.unwrap_or_else(|| {
            let parts = arguments.iter().filter_map(|argument| match &argument.what {
                What::Buffer(other) if Arc::ptr_eq(&other.storage, &buffer.storage) => {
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
