//! WGSL lets no two bindings share a buffer, and has few. So memories share a binding if they are one buffer, and those
//! that find no binding are copied into one for the launch.

use std::sync::Arc;

use petrary_drivers::{Command, Placement};
use petrary_jit::layout::{Layout, Memory};

use super::argument::{Pass, What};
use crate::buffer::{RawBuffer, padded};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::scheduler::Storage;

/// As buffers are aligned.
const ALIGN: u64 = 128;

fn buffer<'a>(memory: Memory, arguments: &[Pass<'a>]) -> Option<&'a RawBuffer> {
    let Memory::Param(index) = memory else { return None };
    if let What::Buffer(buffer) = arguments.get(index as usize)?.what { Some(buffer) } else { None }
}

/// The binding of each of the layout's memories; empty if each keeps its own. Without arguments, all count as distinct.
pub fn slots(device: &Device, layout: &Layout, arguments: &[Pass<'_>]) -> Vec<u32> {
    let petrary_drivers::Format::Wgsl { bindings: limit, .. } = device.info().format else { return Vec::new() };
    let is_param = |memory: &Memory| matches!(memory, Memory::Param(_));
    let mut free =
        limit.saturating_sub(layout.bindings.iter().filter(|memory| !is_param(memory)).count() as u32).max(1);
    let (mut slots, mut next) = (Vec::<u32>::new(), 0);
    for memory in &layout.bindings {
        let own = buffer(*memory, arguments);
        let is_same = |&other: &Memory| own.zip(buffer(other, arguments)).is_some_and(|(a, b)| std::ptr::eq(a, b));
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
pub struct Shared<'a> {
    pub storage: Arc<Storage>,
    /// Each with its offset, and whether it is written.
    parts: Vec<(&'a RawBuffer, u64, bool)>,
}

impl<'a> Shared<'a> {
    pub fn of(device: &Device, layout: &Layout, slots: &[u32], arguments: &[Pass<'a>]) -> Result<Option<Self>> {
        let bound = || {
            layout
                .bindings
                .iter()
                .zip(slots)
                .filter_map(|(&memory, &slot)| Some((memory, slot, buffer(memory, arguments)?)))
        };
        let last = bound().map(|(_, slot, _)| slot).max();
        let (mut parts, mut bytes) = (Vec::<(&RawBuffer, u64, bool)>::new(), 0u64);
        for (memory, _, buffer) in bound().filter(|&(_, slot, _)| Some(slot) == last) {
            let is_written = layout.uses.iter().any(|(used, usage)| *used == memory && usage.writes);
            if let Some(part) = parts.iter_mut().find(|part| std::ptr::eq(part.0, buffer)) {
                part.2 |= is_written;
            } else {
                parts.push((buffer, bytes.next_multiple_of(ALIGN), is_written));
                bytes = bytes.next_multiple_of(ALIGN) + padded(buffer.bytes);
            }
        }
        let limit = device.limits().buffer_bytes;
        match parts.len() {
            0 | 1 => Ok(None),
            count if bytes > limit => Err(Error::invalid(format!(
                "{} has too few bindings for this kernel, and its last {count} buffers, of {bytes} bytes, do not fit one of {limit}",
                device.id()
            ))),
            _ => Ok(Some(Self { storage: Storage::new(device.stream()?.allocate(bytes, Placement::Device)?), parts })),
        }
    }

    /// Where a memory lies within it, if it does.
    pub fn offset(&self, memory: Memory, arguments: &[Pass<'_>]) -> Option<u64> {
        let buffer = buffer(memory, arguments)?;
        self.parts.iter().find(|part| std::ptr::eq(part.0, buffer)).map(|part| part.1)
    }

    /// The commands before a launch, or those after it.
    pub fn copies(&self, back: bool) -> impl Iterator<Item = Command<'_>> {
        self.parts.iter().filter(move |part| !back || part.2).map(move |&(buffer, offset, _)| {
            let ends = [(&*buffer.storage.memory, 0), (&*self.storage.memory, offset)];
            let ((from, from_offset), (to, to_offset)) = (ends[usize::from(back)], ends[usize::from(!back)]);
            Command::Copy { from, from_offset, to, to_offset, bytes: padded(buffer.bytes) }
        })
    }
}
