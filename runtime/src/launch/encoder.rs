//! Knows what goes into each field and binding of a dispatch.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::{Dispatch, MemoryBinding};
use petrary_jit::layout::{ArgumentField, BINDING_SHIFT, FieldSource, MemoryRole};
use smallvec::{SmallVec, smallvec};

use super::groups::Grid;
use super::split::Span;
use super::{LocalMemory, Pass, What};
use crate::error::Result;
use crate::program::Built;
use crate::scheduler::{Accesses, Engine, FAULT_STRIDE, Mode, Records};

/// Where each memory that a kernel names lies.
#[derive(Clone, Default)]
pub(crate) struct Memories(pub(super) SmallVec<[(MemoryRole, MemoryBinding); 6]>);

impl Memories {
    /// The buffers and the program's variables.
    pub fn of_buffers(
        engine: &Arc<Engine>,
        kernel: &Built,
        arguments: &[Pass<'_>],
        accesses: &mut Accesses,
    ) -> Result<Self> {
        let mut memories = Self::default();
        for &(memory, usage) in &kernel.layout().uses {
            let data;
            let buffer = match memory {
                MemoryRole::Param(index)
                    if let What::Buffer(buffer) = &arguments[index as usize].what =>
                {
                    &**buffer
                }
                MemoryRole::Data => {
                    data = kernel.data(engine)?.0;
                    &data
                }
                _ => continue,
            };
            let allocation = buffer.access(
                engine,
                accesses,
                if usage.writes { Mode::Update } else { Mode::Read },
            )?;
            memories.set(memory, &allocation.memory, buffer.range.clone());
        }
        Ok(memories)
    }

    pub(super) fn add_records(
        &mut self,
        engine: &Arc<Engine>,
        kernel: &Built,
        records: &mut Records,
    ) -> Result<()> {
        for &(memory, _) in &kernel.layout().uses {
            let (piece, bytes) = match memory {
                MemoryRole::Faults => {
                    (records.for_faults(engine, smallvec![kernel.reporter.clone()])?, FAULT_STRIDE)
                }
                MemoryRole::Output => {
                    let (_, data) = kernel.data(engine)?;
                    (
                        records.for_output(engine, kernel.outline(), data)?,
                        petrary_jit::print::OUTPUT_BYTES,
                    )
                }
                _ => continue,
            };
            self.set(memory, piece.for_kernels(), piece.offset..piece.offset + bytes as u64);
        }
        Ok(())
    }

    pub fn set(
        &mut self,
        name: MemoryRole,
        memory: &Arc<dyn petrary_drivers::DeviceMemory>,
        range: Range<u64>,
    ) {
        self.0.retain(|known| known.0 != name);
        self.0.push((name, MemoryBinding { memory: memory.clone(), range }));
    }

    fn get(&self, name: MemoryRole) -> &MemoryBinding {
        &self
            .0
            .iter()
            .find(|known| known.0 == name)
            .expect("a layout lists each memory that it names")
            .1
    }
}

pub(crate) struct Encoder<'a> {
    pub(super) engine: &'a Arc<Engine>,
    pub(super) kernel: &'a Arc<Built>,
    pub(super) arguments: &'a [Pass<'a>],
    pub(super) slots: &'a [u32],
    pub(super) memories: Memories,
}

/// One dispatch of the kernel, or of one of its children.
pub(super) struct Target<'a> {
    pub child: Option<usize>,
    pub grid: &'a Grid,
    pub spans: &'a [Span; 3],
    pub local: &'a LocalMemory,
    /// See [`FieldSource::Table`] and [`FieldSource::TableMask`].
    pub table: u64,
    pub mask: u64,
}

impl<'a> Encoder<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        kernel: &'a Arc<Built>,
        arguments: &'a [Pass<'a>],
        slots: &'a [u32],
        memories: Memories,
    ) -> Self {
        Self { engine, kernel, arguments, slots, memories }
    }

    pub(super) fn dispatch(
        &mut self,
        target: &Target<'_>,
        records: &mut Records,
    ) -> Result<Dispatch> {
        let layout = self.kernel.layout_of(target.child);
        // A child binds what any of its family needs.
        if layout.spilled_bytes > 0 || layout.bindings.contains(&MemoryRole::Spill) {
            let bytes = layout.spilled_bytes.max(8);
            let piece = records
                .for_arguments(self.engine, &self.encode(&layout.spilled_fields, bytes, target))?;
            self.memories.set(
                MemoryRole::Spill,
                piece.for_kernels(),
                piece.offset..piece.offset + u64::from(bytes),
            );
        }
        let shape = self.kernel.shape(
            self.engine,
            target.spans.map(|span| span.group_size),
            target.local.bytes,
        );
        let is_first_of_slot = |&index: &usize| {
            self.slots.get(index).is_none_or(|slot| !self.slots[..index].contains(slot))
        };
        let bound = (0..layout.bindings.len()).filter(is_first_of_slot);
        Ok(Dispatch {
            kernel: self.kernel.loaded(self.engine, target.child, shape, self.slots)?,
            groups: target.spans.map(|span| span.groups),
            shape,
            arguments: self.encode(&layout.fields, layout.argument_bytes, target),
            bindings: bound
                .map(|index| self.memories.get(layout.bindings[index]).clone())
                .collect(),
            is_independent: false,
            has_loop: !layout.is_loop_free,
            is_abandoned: records.time_is_up(),
        })
    }

    /// The memory behind a kernel's pointer to so many bytes of a buffer or of the program's
    /// variables, and their offset.
    pub(super) fn resolve(
        &self,
        pointer: u64,
        bytes: u64,
    ) -> Option<(Arc<dyn petrary_drivers::DeviceMemory>, u64)> {
        let mut users = self
            .memories
            .0
            .iter()
            .filter(|(name, _)| matches!(name, MemoryRole::Param(_) | MemoryRole::Data));
        users.find_map(|(name, MemoryBinding { memory, range })| {
            let start = memory.address().or_else(|| self.binding_integer(*name))?;
            let offset = pointer.checked_sub(start)?;
            (offset >= range.start && offset.checked_add(bytes)? <= range.end)
                .then(|| (memory.clone(), offset))
        })
    }

    /// On devices that bind memory: what a kernel adds to the offset that it is given.
    fn binding_integer(&self, name: MemoryRole) -> Option<u64> {
        let index = self.kernel.layout().bindings.iter().position(|&bound| bound == name)?;
        Some(
            (u64::from(self.slots.get(index).copied().unwrap_or(index as u32)) + 1)
                << BINDING_SHIFT,
        )
    }

    fn address(&self, name: MemoryRole) -> u64 {
        if matches!(name, MemoryRole::Param(index) if self.arguments[index as usize].is_null()) {
            return self.binding_integer(name).map_or(0, u64::wrapping_neg);
        }
        let MemoryBinding { memory, range } = self.memories.get(name);
        memory.address().unwrap_or(0) + range.start
    }

    fn encode(
        &self,
        fields: &[ArgumentField],
        bytes: u32,
        target: &Target<'_>,
    ) -> SmallVec<[u8; 128]> {
        let mut block = smallvec![0; bytes as usize];
        let Grid { dimensions, offset, size, group } = target.grid;
        let spans = target.spans;
        for field in fields {
            let mut put =
                |bytes: &[u8]| block[field.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            let number = match field.source {
                FieldSource::Bytes { param, offset, size } => {
                    match &self.arguments[param as usize].what {
                        What::Value(value) => {
                            // A vector of three may come without its fourth lane.
                            let within = |at: u32| value.len().min(at as usize);
                            put(&value[within(offset)..within(offset + size)]);
                            continue;
                        }
                        // Other compilers' code does not tell pointers from numbers.
                        _ => self.address(MemoryRole::Param(param)),
                    }
                }
                FieldSource::Address(memory) => self.address(memory),
                FieldSource::BufferSize(param) => {
                    match self.arguments.get(param as usize).map(|argument| &argument.what) {
                        Some(What::Buffer(buffer)) => buffer.bytes(),
                        _ => target
                            .local
                            .parts
                            .get(param as usize)
                            .map_or(0, |part| part.end - part.start),
                    }
                }
                FieldSource::LocalOffset(param) => target.local.parts[param as usize].start,
                FieldSource::FirstItem(d) => {
                    let d = usize::from(d);
                    offset[d] + spans[d].first_group * u64::from(group[d])
                }
                FieldSource::FirstGroup(d) => spans[usize::from(d)].first_group,
                FieldSource::DispatchItems => spans[0].items,
                FieldSource::GlobalSize(d) => size[usize::from(d)],
                FieldSource::GlobalOffset(d) => offset[usize::from(d)],
                FieldSource::GroupCount(d) => {
                    size[usize::from(d)].div_ceil(group[usize::from(d)].into())
                }
                FieldSource::EnqueuedLocalSize(d) => group[usize::from(d)].into(),
                FieldSource::Dimensions => *dimensions as u64,
                FieldSource::Table => target.table,
                FieldSource::TableMask => target.mask,
            };
            put(&number.to_le_bytes());
        }
        block
    }
}
