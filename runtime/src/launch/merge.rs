//! Puts children that agree in their block, group size and local memory into one dispatch.

use petrary_drivers::Command;
use petrary_jit::family::{GROUP_BITS, RecordField, RecordLayout, UNIT, table_entry};
use petrary_jit::ir::Signature;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::encoder::Target;
use super::groups::{Grid, GroupLimits, Grouping};
use super::split::{self, Span};
use super::{Encoder, LocalMemory};
use crate::error::{Error, Result};
use crate::program::Built;
use crate::range::{Extent, Range};
use crate::scheduler::{Engine, Job};

/// The room for one round's records and tables.
pub const ROUND_UNITS: u32 = 1 << 19;
/// A child with more groups has dispatches of its own.
const MAX_MERGED_GROUPS: u64 = 1 << GROUP_BITS;
/// The most that one child adds to a round.
const CHILD_UNITS: usize = (1 << 13) + MAX_MERGED_GROUPS as usize;

/// The groups of children that cannot tell, by whether they are small. Two sizes keep the
/// dispatches few.
pub const FREE_GROUPS: [(u64, u32); 2] = [(256, 32), (u64::MAX, 256)];

pub struct Merger<'a> {
    engine: &'a Engine,
    kernel: &'a Built,
    /// The unit of the queue's memory that the records will start at.
    start: u32,
    records: Vec<u64>,
    table_units: usize,
    /// How many it has taken.
    pub children: usize,
    batches: Vec<Batch>,
    merged: FxHashMap<Likeness, usize>,
    /// The last child's, which most others share.
    last: Option<(Request, Cut)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Likeness {
    child: usize,
    enqueued_group: [u32; 3],
    /// Less, at the end of a range.
    group: [u32; 3],
    local: LocalMemory,
}

struct Batch {
    likeness: Likeness,
    table: Vec<u64>,
    /// For a part of one large child.
    spans: Option<[Span; 3]>,
}

/// What decides how a child is cut into groups.
#[derive(PartialEq, Eq)]
struct Request {
    child: usize,
    size: [u64; 3],
    group: [u64; 3],
    local_bytes: SmallVec<[u64; 2]>,
}

#[derive(Default)]
struct Cut {
    /// Each group's batch, and its entry there for a record at unit 0.
    entries: Vec<(usize, u64)>,
    large: Vec<(Likeness, [Span; 3])>,
    /// Whether every record of this child has the same request.
    is_fixed: bool,
}

impl<'a> Merger<'a> {
    pub fn new(engine: &'a Engine, kernel: &'a Built, start: u32) -> Self {
        let (records, batches, merged) = Default::default();
        Self {
            engine,
            kernel,
            start,
            records,
            table_units: 0,
            children: 0,
            batches,
            merged,
            last: None,
        }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.records.len() + self.table_units + CHILD_UNITS <= ROUND_UNITS as usize
    }

    /// Takes the first of some records of one block, and perhaps more. Returns the units that those
    /// had.
    #[inline]
    pub fn add(&mut self, record: &[u64]) -> Result<usize> {
        let child = usize::from(record[0] as u16);
        let form = &self.kernel.layout().children[child].record;
        if !self.last.as_ref().is_some_and(|(request, cut)| request.child == child && cut.is_fixed)
        {
            let [size, group] =
                [form.size, form.group].map(|slots| slots.map(|slot| slot.read(record)));
            let request = Request {
                child,
                size,
                group,
                local_bytes: form.local_bytes.iter().map(|slot| slot.read(record)).collect(),
            };
            if self.last.as_ref().is_none_or(|(last, _)| *last != request) {
                let cut = self.cut(form, &request)?;
                self.last = Some((request, cut));
            }
        }
        let (_, Cut { entries, large, is_fixed }) = self.last.as_ref().expect("it was set above");
        let unit = self.start + self.records.len() as u32;
        let units = form.units as usize;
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
        for (likeness, spans) in large {
            self.batches.push(Batch {
                likeness: likeness.clone(),
                table: vec![table_entry(unit, [0; 3])],
                spans: Some(*spans),
            });
        }
        self.children += count;
        self.table_units += count * entries.len() + large.len();
        Ok(count * units + waits)
    }

    fn cut(&mut self, form: &RecordLayout, request: &Request) -> Result<Cut> {
        let &Request { child, size, .. } = request;
        let name = &self.kernel.signature().name;
        let mut slots = form.size.iter().chain(&form.group).chain(&form.local_bytes);
        let mut cut = Cut {
            is_fixed: slots.all(|slot| matches!(slot, RecordField::Known(_))),
            ..Cut::default()
        };
        if size.contains(&0) {
            return Ok(cut);
        }
        let layout = self.kernel.layout_of(Some(child));
        let inherited = self.kernel.signature().params.len();
        let sizes = std::iter::repeat_n(0, inherited).chain(request.local_bytes.iter().copied());
        let local = LocalMemory::place(self.engine, name, layout, sizes)?;
        let grid = Grid { dimensions: 3, offset: [0; 3], size, group: self.group(form, request)? };
        let dispatches = split::dispatches(&grid, self.engine.info.limits.groups, layout.guarded);
        let dispatches =
            dispatches.filter(|all| all.len() as u64 <= MAX_MERGED_GROUPS).ok_or_else(|| {
                Error::invalid(format!(
                    "kernel `{name}` enqueued a range of {size:?}, which is more than {} can run",
                    self.engine.id
                ))
            })?;
        let groups = (0..3)
            .fold(1, |groups, d| size[d].div_ceil(grid.group[d].into()).saturating_mul(groups));
        for spans in dispatches {
            let likeness = Likeness {
                child,
                enqueued_group: grid.group,
                group: spans.map(|span| span.group_size),
                local: local.clone(),
            };
            if groups > MAX_MERGED_GROUPS {
                cut.large.push((likeness, spans));
                continue;
            }
            let batch = *self.merged.entry(likeness).or_insert_with_key(|likeness| {
                self.batches.push(Batch {
                    likeness: likeness.clone(),
                    table: Vec::new(),
                    spans: None,
                });
                self.batches.len() - 1
            });
            let ids = |d: usize| (spans[d].first_group as u32..).take(spans[d].groups as usize);
            let all = ids(2).flat_map(|z| ids(1).flat_map(move |y| ids(0).map(move |x| [x, y, z])));
            cut.entries.extend(all.map(|group| (batch, table_entry(0, group))));
        }
        Ok(cut)
    }

    fn group(
        &self,
        form: &RecordLayout,
        &Request { child, size, group, .. }: &Request,
    ) -> Result<[u32; 3]> {
        let layout = self.kernel.layout_of(Some(child));
        let max_items = self.kernel.max_group_items(self.engine, Some(child));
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
            non_uniform_groups: form.non_uniform_groups,
            ..Signature::default()
        };
        let extent = |sizes| Extent { dimensions: 3, sizes };
        let range = Range {
            size: extent(size),
            group: (group[0] != 0).then_some(extent(group)),
            offset: None,
        };
        Ok(Grouping { limits: GroupLimits::of(self.engine), signature, layout, max_items }
            .grid(range)?
            .group)
    }

    /// Adds the dispatches to a job, and returns what the queue's memory must hold for them: the
    /// records, and the tables.
    pub fn finish(self, encoder: &mut Encoder<'_>, job: &mut Job) -> Result<[Vec<u64>; 2]> {
        let mut end = u64::from(self.start) + self.records.len() as u64;
        let first_command = job.commands.len();
        for Batch { likeness: Likeness { child, enqueued_group, group, local }, table, spans } in
            &self.batches
        {
            let grid =
                &Grid { dimensions: 3, offset: [0; 3], size: [0; 3], group: *enqueued_group };
            let most = u64::from(self.engine.info.limits.groups[0])
                .min(i32::MAX as u64 / u64::from(group[0]));
            for entries in table.chunks(most as usize) {
                let counts = [entries.len() as u32, 1, 1];
                let merged = [0, 1, 2].map(|d| Span {
                    first_group: 0,
                    groups: counts[d],
                    group_size: group[d],
                    items: 0,
                });
                let table = end * u64::from(UNIT);
                let (spans, mask) = spans.as_ref().map_or((&merged, u64::MAX), |spans| (spans, 0));
                let mut dispatch = encoder.dispatch(
                    &Target { child: Some(*child), grid, spans, local, table, mask },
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
        tables.for_each(|table| all.extend(table));
        Ok([self.records, all])
    }
}
