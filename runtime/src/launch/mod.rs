//! Turns a kernel, a range and arguments into a submission, by the kernel's layout.

mod argument;
mod bindings;
mod groups;
mod split;

use std::sync::Arc;

pub(crate) use argument::Passed;
use argument::What;
pub use argument::{Argument, Local, Pass};
use bindings::Shared;
use groups::{Grid, Grouping};
use petrary_drivers::{Command, Dispatch, GroupShape};
use petrary_jit::layout::{DYNAMIC_LOCAL_ALIGN, Field, Memory, Source};
use smallvec::{SmallVec, smallvec};
use split::Span;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::program::Built;
use crate::range::Range;
use crate::scheduler::{Event, Progress, QueueState, Submission};

type DeviceMemory = Arc<dyn petrary_drivers::Memory>;

/// # Safety
/// The kernel was built for the device, and keeps to what [`crate::Queue::launch`] demands.
pub(crate) unsafe fn start(
    device: &Device,
    queue: &Arc<QueueState>,
    kernel: &Built,
    range: Range,
    arguments: &[Pass<'_>],
) -> Result<Event> {
    let (stream, layout) = (device.stream()?, kernel.layout());
    argument::check(device, kernel.signature(), arguments)?;
    let grid = grouping(device, kernel).grid(range)?;
    let (local_offsets, dynamic_local_bytes) = place_local_memory(device, kernel, arguments)?;
    let dispatches = split::dispatches(&grid, device.info().limits.groups, layout.guarded).ok_or_else(|| {
        Error::invalid(format!("the range {} is more than {} could ever get through", range.size, device.id()))
    })?;
    if dispatches.is_empty() {
        return Ok(Event { device: device.clone(), progress: Progress::done() });
    }
    let shape = |spans: &[Span; 3]| GroupShape { size: spans.map(|span| span.group_size), dynamic_local_bytes };
    let slots = bindings::slots(device, layout, arguments);
    let kernels: SmallVec<_> =
        dispatches.iter().map(|spans| kernel.loaded(device, shape(spans), &slots)).collect::<Result<_>>()?;

    let mut submission = Submission { kernels: kernels.clone(), queue: Some(queue.clone()), ..Submission::default() };
    let mut encoder = Encoder { grid, arguments, local_offsets, memories: SmallVec::new() };
    encoder.gather_memories(device, kernel, &mut submission)?;
    let shared = Shared::of(device, layout, &slots, arguments)?;
    if let Some(shared) = &shared {
        encoder.move_into(shared);
        submission.storages.push((shared.storage.clone(), false));
    }
    let mut encoded = SmallVec::<[_; 1]>::new();
    for spans in &dispatches {
        if layout.spilled_bytes > 0 {
            let piece = stream.spill(&encoder.encode(&layout.spilled_fields, layout.spilled_bytes, spans))?;
            encoder.memories.retain(|known| known.0 != Memory::Spill);
            encoder.memories.push((Memory::Spill, piece.memory.clone(), piece.offset));
            submission.spills.push(piece);
        }
        let is_first_of_slot = |index: usize| slots.get(index).is_none_or(|slot| !slots[..index].contains(slot));
        let bound = (0..layout.bindings.len()).filter(|&index| is_first_of_slot(index));
        let bindings: Vec<_> = bound.map(|index| encoder.memory(layout.bindings[index]).0.clone()).collect();
        encoded.push((encoder.encode(&layout.fields, layout.argument_bytes, spans), bindings));
    }
    let bindings: SmallVec<[Vec<_>; 1]> =
        encoded.iter().map(|(_, bindings)| bindings.iter().map(|memory| &**memory).collect()).collect();
    let command = |(index, spans): (usize, &[Span; 3])| {
        Command::Dispatch(Dispatch {
            kernel: &*kernels[index],
            groups: spans.map(|span| span.groups),
            shape: shape(spans),
            arguments: &encoded[index].0,
            bindings: &bindings[index],
        })
    };
    let copies = |back| shared.iter().flat_map(move |shared| shared.copies(back));
    let commands: SmallVec<[_; 1]> =
        copies(false).chain(dispatches.iter().enumerate().map(command)).chain(copies(true)).collect();
    // SAFETY: sizes and owners were checked above, the submission holds all that the commands name, and the caller
    // answers for what the kernel reaches.
    let progress = unsafe { stream.submit(&commands, submission) }?;
    Ok(Event { device: device.clone(), progress })
}

/// Loads the kernel as a long range of one dimension would, with a buffer of its own for each parameter.
pub(crate) fn load_likely_form(device: &Device, kernel: &Built) -> Result<()> {
    let required = kernel.signature().required_group_size;
    let range = required.map_or(Range::from(1 << 20), |size| size.map(|size| size as usize).into());
    let size = grouping(device, kernel).grid(range)?.group;
    let shape = GroupShape { size, dynamic_local_bytes: if kernel.layout().dynamic_local { 4 } else { 0 } };
    kernel.loaded(device, shape, &bindings::slots(device, kernel.layout(), &[])).map(drop)
}

fn grouping<'a>(device: &'a Device, kernel: &'a Built) -> Grouping<'a> {
    let max_items = kernel.max_group_items(device);
    Grouping { info: device.info(), signature: kernel.signature(), layout: kernel.layout(), max_items }
}

/// Returns where each argument's local memory would start, and how much they take in all.
fn place_local_memory(device: &Device, kernel: &Built, arguments: &[Pass<'_>]) -> Result<(SmallVec<[u64; 8]>, u32)> {
    let layout = kernel.layout();
    let mut offsets = SmallVec::new();
    if !layout.dynamic_local {
        return Ok((offsets, 0));
    }
    let align = u128::from(DYNAMIC_LOCAL_ALIGN);
    let mut end = 0u128;
    for argument in arguments {
        offsets.push(end.next_multiple_of(align) as u64);
        if let What::Local { bytes } = argument.what {
            end = end.next_multiple_of(align) + u128::from(bytes).next_multiple_of(4);
        }
    }
    let (need, limit) = (u128::from(layout.local_bytes).next_multiple_of(align) + end, device.limits().local_bytes);
    if need > limit.into() {
        let (name, id) = (&kernel.signature().name, device.id());
        return Err(Error::invalid(format!(
            "kernel `{name}` needs {need} bytes of local memory, and {id} has {limit}"
        )));
    }
    Ok((offsets, end as u32))
}

/// Knows what goes into each field.
struct Encoder<'a> {
    grid: Grid,
    arguments: &'a [Pass<'a>],
    local_offsets: SmallVec<[u64; 8]>,
    /// Each with the offset at which it starts.
    memories: SmallVec<[(Memory, DeviceMemory, u64); 6]>,
}

impl Encoder<'_> {
    fn gather_memories(&mut self, device: &Device, kernel: &Built, submission: &mut Submission) -> Result<()> {
        for &(memory, usage) in &kernel.layout().uses {
            let (storage, offset) = match memory {
                Memory::Param(index) if let What::Buffer(buffer) = self.arguments[index as usize].what => {
                    (buffer.storage.clone(), 0)
                }
                Memory::Data => kernel.data(device)?,
                Memory::Faults => {
                    let record = device.stream()?.fault_record()?;
                    self.memories.push((memory, record.memory.clone(), record.offset));
                    submission.faults = Some((record, kernel.outline().clone()));
                    continue;
                }
                Memory::Output => {
                    let (piece, (data, start)) = (device.stream()?.output()?, kernel.data(device)?);
                    self.memories.push((memory, piece.memory.clone(), piece.offset));
                    submission.output = Some((piece, kernel.outline().clone(), data.data_integer() + start));
                    continue;
                }
                Memory::Param(_) | Memory::Spill => continue,
            };
            self.memories.push((memory, storage.memory.clone(), offset));
            // No read would ever clear a failure from the program's variables.
            submission.storages.push((storage, usage.writes && memory != Memory::Data));
        }
        Ok(())
    }

    fn move_into(&mut self, shared: &Shared<'_>) {
        for (memory, place, start) in &mut self.memories {
            if let Some(offset) = shared.offset(*memory, self.arguments) {
                (*place, *start) = (shared.storage.memory.clone(), offset);
            }
        }
    }

    fn memory(&self, wanted: Memory) -> (&DeviceMemory, u64) {
        let found = self.memories.iter().find(|known| known.0 == wanted);
        found.map(|(_, memory, offset)| (memory, *offset)).expect("a layout lists each memory that it names")
    }

    fn encode(&self, fields: &[Field], bytes: u32, spans: &[Span; 3]) -> SmallVec<[u8; 128]> {
        let mut block = smallvec![0; bytes as usize];
        for field in fields {
            let mut put = |bytes: &[u8]| block[field.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            let Grid { dimensions, offset, size, group } = &self.grid;
            let number = match field.source {
                Source::Bytes { param, offset, size } => {
                    if let What::Value(value) = &self.arguments[param as usize].what {
                        // A vector of three may come without its fourth lane.
                        let within = |at: u32| value.len().min(at as usize);
                        put(&value[within(offset)..within(offset + size)]);
                    }
                    continue;
                }
                Source::Address(memory) => {
                    let (memory, offset) = self.memory(memory);
                    memory.address().unwrap_or(0) + offset
                }
                Source::BufferSize(param) => match self.arguments[param as usize].what {
                    What::Buffer(buffer) => buffer.bytes,
                    _ => 0,
                },
                Source::LocalOffset(param) => self.local_offsets[param as usize],
                Source::FirstItem(d) => {
                    let d = usize::from(d);
                    offset[d] + spans[d].first_group * u64::from(group[d])
                }
                Source::FirstGroup(d) => spans[usize::from(d)].first_group,
                Source::DispatchItems => spans[0].items,
                Source::GlobalSize(d) => size[usize::from(d)],
                Source::GlobalOffset(d) => offset[usize::from(d)],
                Source::GroupCount(d) => size[usize::from(d)].div_ceil(group[usize::from(d)].into()),
                Source::EnqueuedLocalSize(d) => group[usize::from(d)].into(),
                Source::Dimensions => *dimensions as u64,
            };
            put(&number.to_le_bytes());
        }
        block
    }
}
