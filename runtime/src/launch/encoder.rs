//! Encodes dispatches: fills in each argument field and binding that the kernel's layout lists. The
//! code is loaded already, so nothing here calls the compiler or the driver's loader.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::{DeviceMemory, Dispatch, DriverKernel, MemoryBinding};
use petrary_target::layout::{ArgumentField, BINDING_SHIFT, FieldSource, MemoryRole};
use smallvec::{SmallVec, smallvec};

use super::argument::{ArgumentKind, ErasedArgument};
use super::groups::Grid;
use super::plan::{LaunchPlan, LocalMemory};
use super::split::DispatchSpan;
use crate::error::Result;
use crate::program::LoadedKernel;
use crate::scheduler::{
    AccessMode, DeviceAllocation, Engine, FAULT_STRIDE, HostRecords, RawBuffer,
};

/// The device memory behind each role that a kernel's layout names.
#[derive(Clone, Default)]
pub(crate) struct LaunchMemories(pub(super) SmallVec<[(MemoryRole, MemoryBinding); 6]>);

impl LaunchMemories {
    /// Returns the memories of the buffer arguments and of the program's variables. `access`
    /// records each access, and returns the allocation in which the launch will find the buffer.
    pub fn of_buffers(
        engine: &Arc<Engine>,
        kernel: &LoadedKernel,
        arguments: &[ErasedArgument<'_>],
        mut access: impl FnMut(&RawBuffer, AccessMode) -> Result<Arc<DeviceAllocation>>,
    ) -> Result<Self> {
        let mut memories = Self::default();
        for &(memory, usage) in &kernel.layout().uses {
            let data;
            let buffer = match memory {
                MemoryRole::Param(index)
                    if let Some(buffer) = arguments[index as usize].buffer() =>
                {
                    buffer
                }
                MemoryRole::Data => {
                    data = kernel.data(engine)?.buffer;
                    &data
                }
                _ => continue,
            };
            let mode = if usage.writes { AccessMode::Update } else { AccessMode::Read };
            let allocation = access(&buffer.reach(), mode)?;
            memories.set(memory, &allocation.memory, buffer.range.clone());
        }
        Ok(memories)
    }

    /// Adds the fault record and the `printf` output, if the kernel uses them.
    pub(super) fn add_records(
        &mut self,
        engine: &Arc<Engine>,
        kernel: &LoadedKernel,
        records: &mut HostRecords,
    ) -> Result<()> {
        for &(memory, _) in &kernel.layout().uses {
            let (slice, bytes) = match memory {
                MemoryRole::Faults => {
                    (records.for_faults(engine, smallvec![kernel.decoder()])?, FAULT_STRIDE)
                }
                MemoryRole::Output => {
                    let data_address = kernel.data(engine)?.address;
                    let output = records.for_output(engine, kernel.decoder(), data_address)?;
                    (output, petrary_jit::print::OUTPUT_BYTES)
                }
                _ => continue,
            };
            self.set(memory, slice.for_kernels(), slice.offset..slice.offset + bytes as u64);
        }
        Ok(())
    }

    pub fn set(&mut self, name: MemoryRole, memory: &Arc<dyn DeviceMemory>, range: Range<u64>) {
        self.0.retain(|known| known.0 != name);
        self.0.push((name, MemoryBinding { memory: memory.clone(), range }));
    }

    fn get(&self, name: MemoryRole) -> &MemoryBinding {
        let found = self.0.iter().find(|(role, _)| *role == name);
        let (_, binding) = found.expect("a layout lists each memory that it names");
        binding
    }
}

/// Encodes the dispatches of one launch, and those of its children.
pub(crate) struct DispatchEncoder<'a> {
    pub(super) engine: &'a Arc<Engine>,
    pub(super) kernel: &'a Arc<LoadedKernel>,
    pub(super) arguments: &'a [ErasedArgument<'a>],
    pub(super) binding_map: &'a [u32],
    pub(super) memories: LaunchMemories,
}

/// The part of a launch that one dispatch covers, for the kernel or for one of its children.
pub(super) struct DispatchSpec<'a> {
    pub child: Option<usize>,
    pub grid: &'a Grid,
    pub spans: &'a [DispatchSpan; 3],
    pub local: &'a LocalMemory,
    /// See [`FieldSource::Table`] and [`FieldSource::TableMask`].
    pub table: u64,
    pub mask: u64,
}

impl<'a> DispatchEncoder<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        kernel: &'a Arc<LoadedKernel>,
        arguments: &'a [ErasedArgument<'a>],
        binding_map: &'a [u32],
        memories: LaunchMemories,
    ) -> Self {
        Self { engine, kernel, arguments, binding_map, memories }
    }

    /// Encodes the dispatches of a plan. `entry_points` has the loaded code for each.
    pub fn encode_plan(
        &mut self,
        plan: &LaunchPlan,
        entry_points: impl IntoIterator<Item = Arc<dyn DriverKernel>>,
        records: &mut HostRecords,
    ) -> impl Iterator<Item = Result<Dispatch>> {
        let LaunchPlan { grid, local, dispatches } = plan;
        dispatches.iter().zip(entry_points).enumerate().map(move |(index, (spans, entry_point))| {
            let target = DispatchSpec { child: None, grid, spans, local, table: 0, mask: 0 };
            let dispatch = self.dispatch(entry_point, &target, records)?;
            Ok(Dispatch { is_independent: index > 0, ..dispatch })
        })
    }

    pub(super) fn dispatch(
        &mut self,
        entry_point: Arc<dyn DriverKernel>,
        target: &DispatchSpec<'_>,
        records: &mut HostRecords,
    ) -> Result<Dispatch> {
        let layout = self.kernel.layout_of(target.child);
        // A kernel and its children share their bindings, so each binds what any of them needs.
        if layout.spilled_bytes > 0 || layout.bindings.contains(&MemoryRole::Spill) {
            let bytes = layout.spilled_bytes.max(8);
            let slice = records
                .for_arguments(self.engine, &self.encode(&layout.spilled_fields, bytes, target))?;
            self.memories.set(
                MemoryRole::Spill,
                slice.for_kernels(),
                slice.offset..slice.offset + u64::from(bytes),
            );
        }
        let shape = self.kernel.shape(
            self.engine,
            target.child,
            target.spans.map(|span| span.group_size),
            target.local.bytes,
        );
        let is_first_of_slot = |&index: &usize| {
            self.binding_map
                .get(index)
                .is_none_or(|binding_index| !self.binding_map[..index].contains(binding_index))
        };
        let bound = (0..layout.bindings.len()).filter(is_first_of_slot);
        Ok(Dispatch {
            kernel: entry_point,
            groups: target.spans.map(|span| span.groups),
            shape,
            arguments: self.encode(&layout.fields, layout.argument_bytes, target),
            bindings: bound
                .map(|index| self.memories.get(layout.bindings[index]).clone())
                .collect(),
            is_independent: false,
            has_loop: !layout.is_loop_free,
            is_abandoned: records.time_limit_flag(),
            stopwatch: None,
        })
    }

    /// Finds the memory and the offset behind a kernel's pointer, if `bytes` from there lie within
    /// a buffer or the program's variables.
    pub(super) fn resolve(&self, pointer: u64, bytes: u64) -> Option<(Arc<dyn DeviceMemory>, u64)> {
        let mut users = self.memories.0.iter().filter(|(name, _)| {
            matches!(name, MemoryRole::Param(_) | MemoryRole::Data | MemoryRole::SvmAllocation(_))
        });
        users.find_map(|(name, MemoryBinding { memory, range })| {
            let start = match *name {
                MemoryRole::SvmAllocation(address) => address,
                _ => memory.address().or_else(|| self.binding_integer(*name))?,
            };
            let offset = pointer.checked_sub(start)?;
            (offset >= range.start && offset.checked_add(bytes)? <= range.end)
                .then(|| (memory.clone(), offset))
        })
    }

    /// Returns the base that a kernel adds to the offsets in a memory, on devices that bind memory.
    fn binding_integer(&self, name: MemoryRole) -> Option<u64> {
        let index = self.kernel.layout().bindings.iter().position(|&bound| bound == name)?;
        Some(
            (u64::from(self.binding_map.get(index).copied().unwrap_or(index as u32)) + 1)
                << BINDING_SHIFT,
        )
    }

    /// Returns the value to pass for a pointer to a memory.
    fn address(&self, name: MemoryRole) -> u64 {
        if matches!(name, MemoryRole::Param(index) if self.arguments[index as usize].is_null()) {
            return self.binding_integer(name).map_or(0, u64::wrapping_neg);
        }
        let MemoryBinding { memory, range } = self.memories.get(name);
        memory.address().unwrap_or(0) + range.start
    }

    /// Returns an argument block of `bytes` bytes with the fields filled in.
    fn encode(
        &self,
        fields: &[ArgumentField],
        bytes: u32,
        target: &DispatchSpec<'_>,
    ) -> SmallVec<[u8; 128]> {
        let mut block = smallvec![0; bytes as usize];
        let Grid { dimensions, offset, size, group } = target.grid;
        let spans = target.spans;
        for field in fields {
            let mut put =
                |bytes: &[u8]| block[field.offset as usize..][..bytes.len()].copy_from_slice(bytes);
            let number = match field.source {
                FieldSource::Bytes { param, offset, size } => {
                    match &self.arguments[param as usize].kind {
                        ArgumentKind::Value(value) => {
                            // A vector of three may come without its fourth lane.
                            let within = |at: u32| value.len().min(at as usize);
                            put(&value[within(offset)..within(offset + size)]);
                            continue;
                        }
                        // Other compilers' code does not distinguish pointers from integers.
                        _ => self.address(MemoryRole::Param(param)),
                    }
                }
                FieldSource::Address(memory) => self.address(memory),
                FieldSource::DataShift => self.kernel.data_shift(),
                FieldSource::BufferSize(param) => {
                    match self.arguments.get(param as usize).map(|argument| &argument.kind) {
                        Some(ArgumentKind::Buffer(buffer)) => buffer.bytes(),
                        _ => target
                            .local
                            .parts
                            .get(param as usize)
                            .map_or(0, |part| part.end - part.start),
                    }
                }
                FieldSource::Image(param, field) => {
                    let image = self.arguments[param as usize].image.as_ref();
                    let fields = image.expect("the arguments have been checked").fields;
                    put(&fields[field as usize].to_le_bytes());
                    continue;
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
                FieldSource::LocalSize(d) => spans[usize::from(d)].group_size.into(),
                FieldSource::Dimensions => *dimensions as u64,
                FieldSource::Table => target.table,
                FieldSource::TableMask => target.mask,
            };
            put(&number.to_le_bytes());
        }
        block
    }
}
