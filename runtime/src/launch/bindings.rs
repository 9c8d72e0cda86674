//! Fits a kernel's memories into a device's bindings. WGSL has few bindings, and forbids two of
//! them to share a buffer. So sub-buffers of one buffer share a binding, and the buffers that are
//! left without one are packed into a single buffer for the launch. A *binding map* gives the
//! binding of each memory, and is empty if every memory has its own.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::{Command, DeviceMemory, MemoryBinding};
use petrary_target::layout::{Layout, MemoryRole};

use super::argument::ErasedArgument;
use super::encoder::LaunchMemories;
use crate::error::{Error, Result};
use crate::program::LoadedKernel;
use crate::scheduler::{AccessMode, BufferAccesses, BufferStorage, Engine};

/// The alignment of each buffer within a packed binding, which is that of a buffer on its own.
const ALIGN: u64 = 128;

/// Returns whether two arguments are sub-buffers of the same buffer.
pub fn share_buffer(arguments: &[ErasedArgument<'_>], a: usize, b: usize) -> bool {
    match (arguments[a].buffer(), arguments[b].buffer()) {
        (Some(a), Some(b)) => Arc::ptr_eq(&a.storage, &b.storage),
        _ => false,
    }
}

/// Returns the binding map for a launch, given which parameters share a buffer. If code for that
/// map is not cached and may not be compiled, returns the general binding map.
pub fn usable_binding_map(
    engine: &Engine,
    kernel: &LoadedKernel,
    share_buffer: impl Fn(usize, usize) -> bool,
) -> Vec<u32> {
    let binding_map = binding_map(engine, kernel.layout(), share_buffer);
    if kernel.lacks_code_for_binding_map(&binding_map) {
        general_binding_map(engine, kernel.layout())
    } else {
        binding_map
    }
}

/// Returns the binding map that puts all parameters in one binding. That code serves any launch, at
/// the price of copies.
pub fn general_binding_map(engine: &Engine, layout: &Layout) -> Vec<u32> {
    binding_map(engine, layout, |_, _| true)
}

fn binding_map(
    engine: &Engine,
    layout: &Layout,
    share_buffer: impl Fn(usize, usize) -> bool,
) -> Vec<u32> {
    let Some(limit) = engine.info.limits.bindings else {
        return Vec::new();
    };
    let is_param = |memory: &MemoryRole| matches!(memory, MemoryRole::Param(_));
    let mut free = limit
        .saturating_sub(layout.bindings.iter().filter(|memory| !is_param(memory)).count() as u32)
        .max(1);
    let mut binding_map = Vec::<u32>::new();
    let mut next = 0;
    for memory in &layout.bindings {
        let is_same = |other: &MemoryRole| match (memory, other) {
            (&MemoryRole::Param(a), &MemoryRole::Param(b)) => share_buffer(a as usize, b as usize),
            _ => false,
        };
        // Parameters are adjacent, so the last binding that was given out is a parameter's.
        let binding_index = match layout.bindings[..binding_map.len()].iter().position(is_same) {
            Some(earlier) => binding_map[earlier],
            None if is_param(memory) && free == 0 => next - 1,
            None => {
                free -= u32::from(is_param(memory));
                next += 1;
                next - 1
            }
        };
        binding_map.push(binding_index);
    }
    if next as usize == binding_map.len() { Vec::new() } else { binding_map }
}

/// A temporary buffer that holds copies of several buffers, so that they need only one binding.
pub struct PackedBinding {
    memory: Arc<dyn DeviceMemory>,
    parts: Vec<PackedBuffer>,
}

struct PackedBuffer {
    memory: Arc<dyn DeviceMemory>,
    /// The range of `memory` that the launch uses, widened to its alignment.
    range: Range<u64>,
    /// The offset of the copy in the packed binding.
    offset: u64,
    is_written: bool,
}

impl PackedBinding {
    /// Packs the buffers of the last parameter binding, if it has several, and points `memories`
    /// at the copies.
    pub fn pack(
        engine: &Arc<Engine>,
        layout: &Layout,
        binding_map: &[u32],
        memories: &mut LaunchMemories,
        accesses: &mut BufferAccesses,
    ) -> Result<Option<Self>> {
        let params = || {
            layout
                .bindings
                .iter()
                .zip(binding_map)
                .filter(|(memory, _)| matches!(memory, MemoryRole::Param(_)))
        };
        let Some(last) = params().map(|(_, binding_index)| binding_index).max() else {
            return Ok(None);
        };
        let is_in_last = |name: &MemoryRole| params().any(|bound| bound == (name, last));
        let mut parts = Vec::<PackedBuffer>::new();
        for (name, MemoryBinding { memory, range }) in
            memories.0.iter().filter(|(name, _)| is_in_last(name))
        {
            let is_written = layout.uses.iter().any(|(used, usage)| used == name && usage.writes);
            let range = range.start / ALIGN * ALIGN..range.end.max(1).next_multiple_of(4);
            match parts.iter_mut().find(|part| Arc::ptr_eq(&part.memory, memory)) {
                Some(part) => {
                    part.range = part.range.start.min(range.start)..part.range.end.max(range.end);
                    part.is_written |= is_written;
                }
                None => parts.push(PackedBuffer {
                    memory: memory.clone(),
                    range,
                    offset: 0,
                    is_written,
                }),
            }
        }
        if parts.len() < 2 {
            return Ok(None);
        }
        let mut bytes = 0u64;
        for part in &mut parts {
            part.offset = bytes.next_multiple_of(ALIGN);
            bytes = part.offset + part.range.end - part.range.start;
        }
        let count = parts.len();
        let limit = engine.info.limits.allocation_bytes;
        if bytes > limit {
            return Err(Error::invalid(format!(
                "{} has too few bindings for this kernel, and its last {count} buffers, of \
                 {bytes} bytes, do not fit one of {limit}",
                engine.id
            )));
        }
        let storage = BufferStorage::new(engine.allocate(bytes)?, bytes, false);
        let memory = accesses.add(engine, &storage, 0..bytes, AccessMode::Update)?.memory.clone();
        for (_, binding) in memories.0.iter_mut().filter(|(name, _)| is_in_last(name)) {
            let Some(part) = parts.iter().find(|part| Arc::ptr_eq(&part.memory, &binding.memory))
            else {
                continue;
            };
            let moved = |at: u64| at - part.range.start + part.offset;
            *binding = MemoryBinding {
                memory: memory.clone(),
                range: moved(binding.range.start)..moved(binding.range.end),
            };
        }
        Ok(Some(Self { memory, parts }))
    }

    /// Returns the commands that copy the buffers in, before the launch.
    pub fn copies_in(&self) -> impl Iterator<Item = Command> {
        self.parts.iter().filter(|part| !part.range.is_empty()).map(|part| Command::Copy {
            from: part.memory.clone(),
            from_offset: part.range.start,
            to: self.memory.clone(),
            to_offset: part.offset,
            bytes: part.range.end - part.range.start,
        })
    }

    /// Returns the commands that copy the written buffers back, after the launch.
    pub fn copies_back(&self) -> impl Iterator<Item = Command> {
        self.parts.iter().filter(|part| part.is_written && !part.range.is_empty()).map(|part| {
            Command::Copy {
                from: self.memory.clone(),
                from_offset: part.offset,
                to: part.memory.clone(),
                to_offset: part.range.start,
                bytes: part.range.end - part.range.start,
            }
        })
    }
}
