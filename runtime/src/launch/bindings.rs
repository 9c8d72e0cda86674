//! WGSL lets no two bindings share a buffer, and has few. So memories share a binding if they are
//! parts of one buffer, and those that find no binding are copied into one for the launch.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::{Command, MemoryBinding};
use petrary_jit::layout::{Layout, MemoryRole};

use super::Memories;
use super::argument::{Pass, What};
use crate::error::{Error, Result};
use crate::program::Built;
use crate::scheduler::{Accesses, Engine, Mode, Storage};

/// As buffers are aligned.
const ALIGN: u64 = 128;

type DeviceMemory = Arc<dyn petrary_drivers::DeviceMemory>;

/// Whether two arguments are parts of one buffer.
pub fn are_one(arguments: &[Pass<'_>], a: usize, b: usize) -> bool {
    matches!((&arguments[a].what, &arguments[b].what), (What::Buffer(a), What::Buffer(b)) if Arc::ptr_eq(&a.storage, &b.storage))
}

/// The binding of each of the layout's memories; empty if each keeps its own. It takes which
/// parameters are one buffer.
pub fn usable_slots(
    engine: &Engine,
    kernel: &Built,
    are_one: impl Fn(usize, usize) -> bool,
) -> Vec<u32> {
    let slots = slots(engine, kernel.layout(), are_one);
    if kernel.lacks_sharing(&slots) { general_slots(engine, kernel.layout()) } else { slots }
}

/// All parameters in one binding. That variant serves any launch, at the price of copies.
pub fn general_slots(engine: &Engine, layout: &Layout) -> Vec<u32> {
    slots(engine, layout, |_, _| true)
}

fn slots(engine: &Engine, layout: &Layout, are_one: impl Fn(usize, usize) -> bool) -> Vec<u32> {
    let Some(limit) = engine.info.limits.bindings else {
        return Vec::new();
    };
    let is_param = |memory: &MemoryRole| matches!(memory, MemoryRole::Param(_));
    let mut free = limit
        .saturating_sub(layout.bindings.iter().filter(|memory| !is_param(memory)).count() as u32)
        .max(1);
    let mut slots = Vec::<u32>::new();
    let mut next = 0;
    for memory in &layout.bindings {
        let is_same = |other: &MemoryRole| matches!((memory, other), (&MemoryRole::Param(a), &MemoryRole::Param(b)) if are_one(a as usize, b as usize));
        // Parameters stand together, so the last binding that was given out is a parameter's.
        slots.push(match layout.bindings[..slots.len()].iter().position(is_same) {
            Some(earlier) => slots[earlier],
            None if is_param(memory) && free == 0 => next - 1,
            None => {
                free -= u32::from(is_param(memory));
                next += 1;
                next - 1
            }
        });
    }
    if next as usize == slots.len() { Vec::new() } else { slots }
}

/// The memory of a binding that several buffers share.
pub struct Shared {
    memory: DeviceMemory,
    parts: Vec<Part>,
}

struct Part {
    memory: DeviceMemory,
    /// All that the launch has of that memory, out to where it is aligned.
    range: Range<u64>,
    offset: u64,
    is_written: bool,
}

impl Shared {
    /// Moves the memories of the last parameters' binding into one, if they are several.
    pub fn of(
        engine: &Arc<Engine>,
        layout: &Layout,
        slots: &[u32],
        memories: &mut Memories,
        accesses: &mut Accesses,
    ) -> Result<Option<Self>> {
        let params = || {
            layout
                .bindings
                .iter()
                .zip(slots)
                .filter(|(memory, _)| matches!(memory, MemoryRole::Param(_)))
        };
        let Some(last) = params().map(|(_, slot)| slot).max() else { return Ok(None) };
        let is_in_last = |name: &MemoryRole| params().any(|bound| bound == (name, last));
        let mut parts = Vec::<Part>::new();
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
                None => parts.push(Part { memory: memory.clone(), range, offset: 0, is_written }),
            }
        }
        if parts.len() < 2 {
            return Ok(None);
        }
        let bytes = parts.iter_mut().fold(0, |end: u64, part| {
            part.offset = end.next_multiple_of(ALIGN);
            part.offset + part.range.end - part.range.start
        });
        let count = parts.len();
        let limit = engine.info.limits.allocation_bytes;
        if bytes > limit {
            return Err(Error::invalid(format!(
                "{} has too few bindings for this kernel, and its last {count} buffers, of \
                 {bytes} bytes, do not fit one of {limit}",
                engine.id
            )));
        }
        let storage = Storage::new(engine.allocate(bytes)?, bytes, false);
        let memory = accesses.add(engine, &storage, 0..bytes, Mode::Update)?.memory.clone();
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

    /// The commands before a launch, or those after it.
    pub fn copies(&self, back: bool) -> impl Iterator<Item = Command> {
        let moves = move |part: &&Part| (!back || part.is_written) && !part.range.is_empty();
        self.parts.iter().filter(moves).map(move |part| {
            let mut ends =
                [(part.memory.clone(), part.range.start), (self.memory.clone(), part.offset)];
            ends.swap(0, usize::from(back));
            let [(from, from_offset), (to, to_offset)] = ends;
            Command::Copy {
                from,
                from_offset,
                to,
                to_offset,
                bytes: part.range.end - part.range.start,
            }
        })
    }
}
