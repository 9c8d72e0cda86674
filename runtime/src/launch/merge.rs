//! Batches the children of one round. Children that have the same block, group size and local
//! memory share a dispatch, in which a table maps each group to its child's record.

use std::sync::Arc;

use petrary_drivers::{Command, DriverKernel, GroupShape};
use petrary_jit::ir::Signature;
use petrary_target::device_enqueue::{
    ChildRecordField, GROUP_BITS, RecordLayout, UNIT, table_entry,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::encoder::{DispatchEncoder, DispatchSpec};
use super::groups::{Grid, GroupChooser, GroupLimits};
use super::plan::{LaunchPlan, LocalMemory};
use super::record;
use super::split::DispatchSpan;
use crate::error::{Error, Result};
use crate::program::{LoadedKernel, Loader};
use crate::range::{Range, RangeExtent};
use crate::scheduler::DeviceJob;

/// The units of queue memory for one round's records and tables.
pub const ROUND_UNITS: u32 = 1 << 19;
/// A child with more groups has dispatches of its own.
const MAX_MERGED_GROUPS: u64 = 1 << GROUP_BITS;
/// The most units that one child adds to a round.
const CHILD_UNITS: usize = (1 << 13) + MAX_MERGED_GROUPS as usize;

/// The group sizes for children that do not observe their groups, each with the largest range that
/// gets it. Having only two sizes keeps the dispatches few.
pub const FREE_GROUPS: [(u64, u32); 2] = [(256, 32), (u64::MAX, 256)];

pub struct ChildBatcher<'a> {
    loader: &'a Loader,
    kernel: &'a LoadedKernel,
    /// The unit of the queue's memory at which the records will start.
    start: u32,
    records: Vec<u64>,
    table_units: usize,
    /// The number of children that have been added.
    pub children: usize,
    batches: Vec<ChildBatch>,
    /// The index in `batches` for each key, except those of large children.
    merged: FxHashMap<BatchKey, usize>,
    /// The last child's request and its groups. Most children repeat the previous request.
    last: Option<(ChildRequest, ChildGroups)>,
}

/// What the children of one dispatch must have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct BatchKey {
    child: usize,
    enqueued_group: [u32; 3],
    /// The actual group size, which is smaller than the enqueued one at the end of a range.
    group: [u32; 3],
    local: LocalMemory,
}

struct ChildBatch {
    key: BatchKey,
    table: Vec<u64>,
    /// The spans, if the batch is one dispatch of a single large child.
    spans: Option<[DispatchSpan; 3]>,
}

/// The fields of a child's record that decide how it is split into groups.
#[derive(PartialEq, Eq)]
struct ChildRequest {
    child: usize,
    size: [u64; 3],
    group: [u64; 3],
    local_bytes: SmallVec<[u64; 2]>,
}

/// How the groups of one child are spread over batches.
#[derive(Default)]
struct ChildGroups {
    /// For each group, its batch and its table entry for a record at unit 0.
    entries: Vec<(usize, u64)>,
    /// The dispatches of a child that is too large to share any.
    large: Vec<(BatchKey, [DispatchSpan; 3])>,
    /// Whether every record of this child has the same request.
    is_fixed: bool,
}

impl<'a> ChildBatcher<'a> {
    pub fn new(loader: &'a Loader, kernel: &'a LoadedKernel, start: u32) -> Self {
        Self {
            loader,
            kernel,
            start,
            records: Vec::new(),
            table_units: 0,
            children: 0,
            batches: Vec::new(),
            merged: FxHashMap::default(),
            last: None,
        }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.records.len() + self.table_units + CHILD_UNITS <= ROUND_UNITS as usize
    }

    /// Adds one or more children from the start of `record`, which holds records of one block.
    /// Returns the number of units that it consumed.
    #[inline]
    pub fn add(&mut self, record: &[u64]) -> Result<usize> {
        let child = usize::from(record[0] as u16);
        let record_layout = &self.kernel.layout().children[child].record;
        let is_known = self
            .last
            .as_ref()
            .is_some_and(|(request, split)| request.child == child && split.is_fixed);
        if !is_known {
            let [size, group] = [record_layout.size, record_layout.group]
                .map(|fields| fields.map(|field| field.read(record)));
            let request = ChildRequest {
                child,
                size,
                group,
                local_bytes: record_layout
                    .local_bytes
                    .iter()
                    .map(|field| field.read(record))
                    .collect(),
            };
            if self.last.as_ref().is_none_or(|(last, _)| *last != request) {
                let split = self.split(record_layout, &request)?;
                self.last = Some((request, split));
            }
        }
        let (_, ChildGroups { entries, large, is_fixed }) =
            self.last.as_ref().expect("it was set above");
        let unit = self.start + self.records.len() as u32;
        let units = record_layout.units as usize;
        let waits = (record[0] as u32 >> 16) as usize;
        let mut count = 1;
        if *is_fixed && large.is_empty() && waits == 0 {
            let room = (ROUND_UNITS as usize - CHILD_UNITS - self.records.len() - self.table_units)
                / (units + entries.len());
            count = room.clamp(1, record.len() / units);
        }
        self.records.extend_from_slice(&record[..count * units]);
        for &(batch, entry) in entries {
            let first = entry + u64::from(unit);
            self.batches[batch]
                .table
                .extend((0..count).map(|index| first + (index * units) as u64));
        }
        for (key, spans) in large {
            self.batches.push(ChildBatch {
                key: key.clone(),
                table: vec![table_entry(unit, [0; 3])],
                spans: Some(*spans),
            });
        }
        self.children += count;
        self.table_units += count * entries.len() + large.len();
        Ok(count * units + waits)
    }

    /// Checks a child's launch, and assigns its groups to batches.
    fn split(
        &mut self,
        record_layout: &RecordLayout,
        request: &ChildRequest,
    ) -> Result<ChildGroups> {
        let &ChildRequest { child, size, .. } = request;
        let name = &self.kernel.signature().name;
        let mut fields =
            record_layout.size.iter().chain(&record_layout.group).chain(&record_layout.local_bytes);
        let mut split = ChildGroups {
            is_fixed: fields.all(|field| matches!(field, ChildRecordField::Known(_))),
            ..ChildGroups::default()
        };
        if size.contains(&0) {
            return Ok(split);
        }
        let engine = &self.loader.engine;
        let inherited = self.kernel.signature().params.len();
        let local_bytes =
            std::iter::repeat_n(0, inherited).chain(request.local_bytes.iter().copied());
        let grid = Grid {
            dimensions: 3,
            offset: [0; 3],
            size,
            group: self.group(record_layout, request)?,
        };
        let plan = LaunchPlan::for_grid(engine, self.kernel, Some(child), grid, local_bytes)?;
        let Some(LaunchPlan { grid, local, dispatches }) =
            plan.filter(|plan| plan.dispatches.len() as u64 <= MAX_MERGED_GROUPS)
        else {
            return Err(Error::invalid(format!(
                "kernel `{name}` enqueued a range of {size:?}, which is more than {} can run",
                engine.id
            )));
        };
        let groups = (0..3)
            .fold(1, |groups, d| size[d].div_ceil(grid.group[d].into()).saturating_mul(groups));
        for spans in dispatches {
            let key = BatchKey {
                child,
                enqueued_group: grid.group,
                group: spans.map(|span| span.group_size),
                local: local.clone(),
            };
            if groups > MAX_MERGED_GROUPS {
                split.large.push((key, spans));
                continue;
            }
            let batch = *self.merged.entry(key).or_insert_with_key(|key| {
                self.batches.push(ChildBatch { key: key.clone(), table: Vec::new(), spans: None });
                self.batches.len() - 1
            });
            let ids = |d: usize| (spans[d].first_group as u32..).take(spans[d].groups as usize);
            let all = ids(2).flat_map(|z| ids(1).flat_map(move |y| ids(0).map(move |x| [x, y, z])));
            split.entries.extend(all.map(|group| (batch, table_entry(0, group))));
        }
        Ok(split)
    }

    /// Returns the group size for a child.
    fn group(
        &self,
        record_layout: &RecordLayout,
        &ChildRequest { child, size, group, .. }: &ChildRequest,
    ) -> Result<[u32; 3]> {
        let layout = self.kernel.layout_of(Some(child));
        let engine = &self.loader.engine;
        let max_items = self.kernel.max_group_items(engine, Some(child));
        if let Some(fixed) = layout.required_group_size {
            return Ok(fixed);
        } else if layout.guarded {
            let (_, items) = FREE_GROUPS
                .into_iter()
                .find(|&(most, _)| size[0] <= most)
                .unwrap_or(FREE_GROUPS[1]);
            return Ok([items.min(max_items), 1, 1]);
        }
        let name = format!("{}'s child", self.kernel.signature().name);
        let signature = &Signature {
            name,
            non_uniform_groups: record_layout.non_uniform_groups,
            ..Signature::default()
        };
        let extent = |sizes| RangeExtent { dimensions: 3, sizes };
        let range = Range::new(extent(size), (group[0] != 0).then_some(extent(group)));
        let chooser =
            GroupChooser { limits: GroupLimits::of(engine), signature, layout, max_items };
        Ok(chooser.grid(range)?.group)
    }

    /// Chooses the code for each batch.
    fn load_batches(&self, binding_map: &[u32]) -> Result<Vec<Arc<dyn DriverKernel>>> {
        let mut entries = Vec::new();
        for ChildBatch { key: BatchKey { child, group, local, .. }, .. } in &self.batches {
            let shape = self.kernel.shape(&self.loader.engine, Some(*child), *group, local.bytes);
            record::child(self.kernel, *child, GroupShape { size: *group, ..shape })?;
            entries.push(self.kernel.entry_point(self.loader, Some(*child), shape, binding_map)?);
        }
        Ok(entries)
    }

    /// Adds the dispatches to a job. Returns the records and the tables, which the caller must
    /// write to the queue's memory.
    pub fn finish(
        self,
        encoder: &mut DispatchEncoder<'_>,
        job: &mut DeviceJob,
    ) -> Result<[Vec<u64>; 2]> {
        let entry_points = self.load_batches(encoder.binding_map)?;
        let mut end = u64::from(self.start) + self.records.len() as u64;
        let first_command = job.commands.len();
        for (batch, entry_point) in self.batches.iter().zip(entry_points) {
            let ChildBatch { key: BatchKey { child, enqueued_group, group, local }, table, spans } =
                batch;
            let grid =
                &Grid { dimensions: 3, offset: [0; 3], size: [0; 3], group: *enqueued_group };
            let most = u64::from(self.loader.engine.info.limits.groups[0])
                .min(i32::MAX as u64 / u64::from(group[0]));
            for entries in table.chunks(most as usize) {
                let counts = [entries.len() as u32, 1, 1];
                let merged = [0, 1, 2].map(|d| DispatchSpan {
                    first_group: 0,
                    groups: counts[d],
                    group_size: group[d],
                    items: 0,
                });
                let table = end * u64::from(UNIT);
                let (spans, mask) = spans.as_ref().map_or((&merged, u64::MAX), |spans| (spans, 0));
                let mut dispatch = encoder.dispatch(
                    entry_point.clone(),
                    &DispatchSpec { child: Some(*child), grid, spans, local, table, mask },
                    &mut job.records,
                )?;
                dispatch.is_independent = job.commands.len() > first_command;
                job.commands.push(Command::Dispatch(dispatch));
                end += entries.len() as u64;
            }
        }
        job.upload_arguments();
        let mut tables = self.batches.into_iter().map(|batch| batch.table);
        let mut all = tables.next().unwrap_or_default();
        for table in tables {
            all.extend(table);
        }
        Ok([self.records, all])
    }
}
