//! Chooses how an algorithm divides its values among a device's work-items.

use crate::{Device, DeviceKind, Range, device, group};

/// On a processor, the fewest values that are worth a run of their own.
const MIN_RUN: usize = 1 << 14;
/// The most short runs. One core combines their totals.
const MAX_SHORT_RUNS: usize = 1024;
/// The values in one round of an unrolled loop. Every run starts at a multiple of it.
const UNROLLED: usize = 4;

/// On a GPU, the consecutive values that a work-item takes, so that their accesses merge.
pub(super) const NEIGHBOURS: usize = 4;
/// The most values of a work-item in a tile.
pub(super) const MAX_ITEMS: usize = 32;

/// How a device likes its work.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// Each core walks along long runs of values.
    Processor(Processor),
    /// Each group takes tiles of values, on which its sub-groups work together.
    Gpu(Gpu),
}

impl Shape {
    pub fn of(device: &Device) -> Self {
        let limits = device.limits();
        let units = limits.compute_units.max(1) as usize;
        let local_bytes = limits.local_bytes as usize;
        if device.kind() == DeviceKind::Cpu {
            let has_vectors = limits.vector_bytes > 4;
            let lanes = if has_vectors { limits.group_multiple as usize } else { 1 };
            return Self::Processor(Processor { cores: units, lanes, local_bytes });
        }
        // A ballot then fits a `u32`. A device without sub-groups emulates them in shared memory.
        let lanes = if limits.sub_group_size < 4 { 32 } else { limits.sub_group_size.min(32) };
        let most_sub_groups = if limits.local_bytes < 32 << 10 { 4 } else { 8 };
        let group_items = limits.group_items.min(limits.group_size[0]);
        let sub_groups = (group_items / lanes).clamp(1, most_sub_groups);
        let looks_back = limits.independent_groups && limits.atomics64 && lanes == 32;
        let item_bytes = match device.kind() {
            // A group that looks back holds more, to hide its wait.
            _ if looks_back => 128,
            // Long code takes an emulator seconds to compile.
            DeviceKind::SoftwareGpu => 16,
            _ => 32,
        };
        // Some drivers only guess their compute units, and too many groups cost little.
        let units = if device.kind() == DeviceKind::DiscreteGpu { units.max(64) } else { units };
        Self::Gpu(Gpu {
            lanes: lanes as usize,
            sub_groups: 1 << sub_groups.ilog2(),
            resident_groups: 8 * units,
            local_bytes,
            item_bytes,
            looks_back,
        })
    }
}

/// Consecutive values, cut into runs of equal length. The last run may be shorter.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Runs {
    /// The number of runs, which is at least 1.
    pub count: usize,
    pub run_len: usize,
    /// The number of values in all runs.
    pub len: usize,
}

impl Runs {
    /// Cuts `len` values into at most `most` runs, whose length is a multiple of `unit`.
    pub fn of(len: usize, unit: usize, most: usize) -> Self {
        let run_len = len.div_ceil(unit).div_ceil(most).max(1).saturating_mul(unit);
        Self { count: len.div_ceil(run_len).max(1), run_len, len }
    }

    pub fn single(len: usize) -> Self {
        Self { count: 1, run_len: len, len }
    }

    /// Returns many runs for a processor, so that a slow core delays little.
    pub fn short(len: usize) -> Self {
        Self::of(len, MIN_RUN, MAX_SHORT_RUNS)
    }

    /// Returns few runs for a processor, for algorithms in which each run has a table.
    pub fn long(len: usize, most: usize) -> Self {
        Self::of(len, MIN_RUN, most)
    }
}

#[device]
impl Runs {
    /// Returns the run of this work-item, in a kernel in which one work-item walks along each. The
    /// barrier in a group of one keeps `cpu` from putting several runs into SIMD lanes.
    #[inline(always)]
    pub fn own() -> usize {
        group::require_size(1);
        group::barrier();
        group::id()[0]
    }

    #[inline(always)]
    pub fn start(self, run: usize) -> usize {
        run * self.run_len
    }

    #[inline(always)]
    pub fn end(self, run: usize) -> usize {
        (self.start(run) + self.run_len).min(self.len)
    }

    /// Calls `visit` with each index of a run, in order. The loop is unrolled, since the body is
    /// often shorter than its test.
    #[inline(always)]
    pub fn for_each(self, run: usize, mut visit: impl FnMut(usize)) {
        let whole_rounds = self.end(run) / UNROLLED;
        for round in self.start(run) / UNROLLED..whole_rounds {
            // The compiler proves indices to be in range before it unrolls loops itself.
            let first = round * UNROLLED;
            visit(first);
            visit(first + 1);
            visit(first + 2);
            visit(first + 3);
        }
        for i in whole_rounds * UNROLLED..self.end(run) {
            visit(i);
        }
    }
}

/// What the algorithms know of a processor.
#[derive(Clone, Copy)]
pub(super) struct Processor {
    pub cores: usize,
    /// The work-items that are known to run together, as SIMD lanes.
    pub lanes: usize,
    pub local_bytes: usize,
}

/// What the algorithms know of a GPU.
#[derive(Clone, Copy)]
pub(super) struct Gpu {
    pub lanes: usize,
    /// The sub-groups of a group.
    pub sub_groups: usize,
    /// About as many groups as the device runs at once.
    pub resident_groups: usize,
    pub local_bytes: usize,
    /// The bytes of values that a work-item keeps in its registers.
    item_bytes: usize,
    /// Whether a group may wait for the results of earlier groups, which saves a pass.
    pub looks_back: bool,
}

impl Gpu {
    /// Returns how many values of a type a work-item keeps in its registers.
    pub fn items_for<T>(self) -> usize {
        let items = self.item_bytes / size_of::<T>().max(4);
        (items / NEIGHBOURS).max(1) * NEIGHBOURS
    }

    /// Returns the tile in which each work-item has this many values.
    pub fn tile(self, items: usize) -> Tile {
        let group_size = self.lanes * self.sub_groups;
        Tile {
            lanes: self.lanes,
            sub_groups: self.sub_groups,
            group_size,
            items,
            len: group_size * items,
        }
    }
}

/// The values that a group holds at once. Kernels capture it as a `Constant`.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The size of a sub-group.
    pub lanes: usize,
    pub sub_groups: usize,
    pub group_size: usize,
    /// The values of each work-item.
    pub items: usize,
    /// The values of the whole group.
    pub len: usize,
}

impl Tile {
    /// Returns the range of a launch with this many groups.
    pub fn range(self, groups: usize) -> Range {
        Range::from(groups * self.group_size).in_groups_of(self.group_size)
    }
}

#[device]
impl Tile {
    /// Returns the work-item's index in its group. The remainder changes nothing, but proves to the
    /// compiler that indices into the tile are in range.
    #[inline(always)]
    pub fn local_id(self) -> usize {
        group::local_id()[0] % self.group_size
    }

    /// Returns the index of a lane's value `k` in a chunk, which is a sub-group's part of a tile.
    /// The chunk has rows, in each of which a lane takes [`NEIGHBOURS`] consecutive values.
    #[inline(always)]
    pub fn neighbour(self, chunk: usize, lane: usize, k: usize) -> usize {
        let first = chunk * (self.lanes * self.items) + lane * NEIGHBOURS;
        first + (k / NEIGHBOURS * NEIGHBOURS * self.lanes + k % NEIGHBOURS)
    }

    /// Like [`Tile::neighbour`], for rows in which a lane takes one value.
    #[inline(always)]
    pub fn striped(self, chunk: usize, lane: usize, k: usize) -> usize {
        chunk * (self.lanes * self.items) + lane + k * self.lanes
    }
}
