//! Lists the forms that a launch on `cpu` may take, by their estimated time, and gives each the
//! groups that suit it.

use petrary_target::CodeFormat;
use petrary_target::TargetSpec;
use petrary_target::forms::{CpuForm, KernelProfile, LaneMapping, MappingEstimate};
use petrary_target::layout::Layout;
use smallvec::SmallVec;

use super::groups::Grid;
use crate::program::{LaunchClass, MAX_CANDIDATES};

/// The lanes of one vector, for which the compiler's estimates are made.
const VECTOR_LANES: u64 = 8;
/// The most lanes of a form that is not narrow.
const MOST_LANES: u64 = 32;

/// A form is timed if its estimate is at most this many times the best one's.
const CLOSE_FACTOR: f64 = 2.5;
/// The factor for the general code's own form, which often needs no compilation.
const GENERAL_SHARE: f64 = 0.85;
/// The factor that puts the less likely of a form's two widths second.
const SECOND_CHOICE: f64 = 1.1;

/// The groups that each core should get, so that all finish at about the same time.
const GROUPS_PER_CORE: u64 = 16;
/// The rows of a tile, whose work-items find each other's data in the cache.
const TILE_ROWS: u64 = 8;

/// Chooses among the forms of one launch.
pub(super) struct FormChooser<'a> {
    pub target: &'a TargetSpec,
    pub layout: &'a Layout,
    pub profile: &'a KernelProfile,
    pub grid: &'a Grid,
    pub cores: u64,
    /// The most work-items in a group.
    pub max_items: u64,
    /// Whether the ids start at zero and all groups are whole, in one dispatch.
    pub is_regular: bool,
}

impl FormChooser<'_> {
    pub fn class(&self, is_apart: bool) -> LaunchClass {
        let mut forms = self.estimates();
        if let CodeFormat::Cpu(cpu) = &self.target.format
            && let Some(forced) = cpu.form
        {
            let form = if self.allows(forced) { forced } else { CpuForm::of(self.profile.general) };
            forms = SmallVec::from_slice(&[(0.0, form)]);
        }
        forms.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_close = |&&(time, _): &&(f64, CpuForm)| time <= CLOSE_FACTOR * forms[0].0;
        let candidate = |index| forms.get(index).filter(is_close).map(|&(_, form)| form);
        LaunchClass {
            candidates: std::array::from_fn::<_, MAX_CANDIDATES, _>(candidate),
            group: self.layout.observes_groups.then_some(self.grid.group),
            magnitude: self.grid.items().max(1).ilog2() / 3,
            is_apart,
        }
    }

    fn group(&self) -> [u64; 3] {
        self.grid.group.map(u64::from)
    }

    fn group_items(&self) -> u64 {
        self.group().iter().product()
    }

    /// Returns whether the groups can have any size in this form.
    pub fn is_free_to_regroup(&self, form: CpuForm) -> bool {
        form.merges_groups || !self.layout.observes_groups
    }

    /// Returns whether the launch can run in a form, however slowly.
    fn allows(&self, form: CpuForm) -> bool {
        let can_merge = self.layout.observes_groups && self.is_regular && !self.profile.cooperates;
        self.estimate(form).is_some()
            && (can_merge || !form.merges_groups)
            && (self.is_regular || form.mapping != LaneMapping::AcrossRows)
    }

    fn estimate(&self, form: CpuForm) -> Option<MappingEstimate> {
        let has_any_ids = form.merges_groups && form.mapping != LaneMapping::OneItem;
        self.profile.estimate(if has_any_ids { LaneMapping::AcrossRows } else { form.mapping })
    }

    /// Returns whether a form could be of use to the launch.
    fn is_promising(&self, form: CpuForm) -> bool {
        let has_tiny_groups = self.group_items() < VECTOR_LANES;
        let has_few_groups = self.grid.items() / self.group_items() < self.cores;
        match form.mapping {
            _ if form.merges_groups && !has_tiny_groups && !has_few_groups => false,
            LaneMapping::OneItem if form.merges_groups => has_few_groups,
            // Many kernels that share memory count on neighbours' running in step.
            LaneMapping::OneItem if self.profile.cooperates => {
                has_tiny_groups || self.profile.general == LaneMapping::OneItem
            }
            LaneMapping::OneItem => true,
            _ if self.grid.items() <= self.cores => false,
            LaneMapping::AcrossRows => {
                let row = self.group()[0];
                !form.merges_groups && row < self.group_items() && !row.is_multiple_of(VECTOR_LANES)
            }
            _ => true,
        }
    }

    /// Returns the forms that could be of use, each with its estimated time.
    fn estimates(&self) -> SmallVec<[(f64, CpuForm); 16]> {
        let mut forms = SmallVec::new();
        for mapping in LaneMapping::ALL {
            for merges_groups in [false, true] {
                let form = CpuForm { merges_groups, ..CpuForm::of(mapping) };
                let Some(estimate) = self.estimate(form) else { continue };
                if !self.allows(form) || !self.is_promising(form) {
                    continue;
                }
                let mut time = estimate.ticks as f64 * self.slots_on_a_core(form) as f64;
                if form == CpuForm::of(self.profile.general) {
                    time *= GENERAL_SHARE;
                }
                let narrow = CpuForm { is_narrow: true, ..form };
                let row = self.row(form);
                if mapping == LaneMapping::OneItem {
                    forms.push((time, form));
                } else if self.is_free_to_regroup(form)
                    && (row <= MOST_LANES / 2 || self.grid.items() < MOST_LANES * self.cores)
                {
                    forms.push((time, narrow));
                } else if estimate.may_gain_from_narrow && row > VECTOR_LANES {
                    let [first, second] =
                        if estimate.is_scattered { [narrow, form] } else { [form, narrow] };
                    forms.extend([(time, first), (time * SECOND_CHOICE, second)]);
                } else {
                    forms.push((time, form));
                }
            }
        }
        if forms.is_empty() {
            forms.push((0.0, CpuForm::of(self.profile.general)));
        }
        forms
    }

    /// Returns the length of the rows of work-items that a form cuts into vectors.
    fn row(&self, form: CpuForm) -> u64 {
        match form.mapping.dimension() {
            None => 1,
            Some(_) if form.mapping == LaneMapping::AcrossRows => self.group_items(),
            Some(d) if self.is_free_to_regroup(form) => self.grid.size[d].max(1),
            Some(d) => self.group()[d],
        }
    }

    /// Returns the work-items that the busiest core runs, idle lanes included.
    fn slots_on_a_core(&self, form: CpuForm) -> u64 {
        let lanes = if form.mapping == LaneMapping::OneItem { 1 } else { VECTOR_LANES };
        let row = self.row(form);
        let vectors = |items: u64| (items / row).saturating_mul(row.div_ceil(lanes));
        let on_a_core = if self.is_free_to_regroup(form) {
            vectors(self.grid.items()).div_ceil(self.cores)
        } else {
            let groups = self.grid.items().div_ceil(self.group_items());
            groups.div_ceil(self.cores).saturating_mul(vectors(self.group_items()))
        };
        on_a_core.saturating_mul(lanes)
    }

    /// Returns the group size with which the launch runs in a form.
    pub fn group_for(&self, form: CpuForm) -> [u32; 3] {
        if !self.is_free_to_regroup(form) {
            return self.grid.group;
        }
        let size = self.grid.size.map(|size| size.max(1));
        let along = form.mapping.dimension().unwrap_or(0);
        let lanes = match form.mapping {
            LaneMapping::OneItem => 1,
            _ if form.is_narrow => VECTOR_LANES,
            _ => MOST_LANES,
        };
        // Work-items that gather, or that loop, often read what those of the next rows do too.
        let is_scattered = self.estimate(form).is_some_and(|estimate| estimate.is_scattered);
        let has_rows = self.grid.items() / size[along] >= TILE_ROWS;
        let is_tiled = has_rows && (is_scattered || self.profile.has_open_loop);
        let share = self.grid.items() / (GROUPS_PER_CORE * self.cores);
        let own_row = self.group()[along];
        if is_tiled && own_row >= lanes && (own_row + 1..=share).contains(&self.group_items()) {
            // The program's own tile is as good a guess as any.
            return self.grid.group;
        }
        let most_items = if is_tiled { MOST_LANES * TILE_ROWS } else { self.max_items };
        let mut room = share.max(lanes).min(most_items).min(self.max_items);
        let mut group = [1; 3];
        for d in std::iter::once(along).chain((0..3).filter(|&d| d != along)) {
            let most = if d == along && is_tiled { room.min(MOST_LANES) } else { room };
            group[d] = if size[d] <= most { size[d] } else { 1 << most.ilog2() };
            room /= group[d];
        }
        group.map(|size| size as u32)
    }
}
