//! Checks a range against a kernel and a device, and chooses its group size if it has none.

use petrary_jit::ir::Signature;
use petrary_target::DeviceLimits;
use petrary_target::layout::Layout;

use crate::error::{Error, Result};
use crate::program::LoadedKernel;
use crate::range::{Range, RangeExtent};
use crate::scheduler::Engine;

/// A group size that fills any GPU, and that kernels are written to expect.
pub const USUAL_ITEMS: u64 = 256;
/// The widest default group for a 2-D range. It gives whole cache lines in each row, and several
/// rows for neighbours to share.
const USUAL_WIDTH: u64 = 64;
/// The most work-items that `cpu` runs as SIMD lanes, all from one row of a group.
const CPU_LANES: u64 = 32;

/// The largest sub-group that a kernel may require.
const WARP: u64 = 32;

/// A range with its offset and its group size filled in.
#[derive(Clone, Copy)]
pub struct Grid {
    pub dimensions: usize,
    pub offset: [u64; 3],
    pub size: [u64; 3],
    pub group: [u32; 3],
}

impl Grid {
    pub fn items(&self) -> u64 {
        self.size.iter().fold(1, |items, &size| size.saturating_mul(items))
    }
}

/// The group limits that every NVIDIA GPU has. They stand in for a device's when only a target is
/// known.
const USUAL_GPU: GroupLimits =
    GroupLimits { size: [1024, 1024, 64], count: [i32::MAX as u32, 65_535, 65_535], cores: None };
const USUAL_GPU_ITEMS: u32 = 1024;

/// A device's limits on groups.
#[derive(Clone, Copy)]
pub struct GroupLimits {
    size: [u32; 3],
    /// The most groups in one dispatch.
    pub count: [u32; 3],
    /// The number of cores on `cpu`, and `None` on any other device.
    pub cores: Option<u32>,
}

impl GroupLimits {
    pub fn of(engine: &Engine) -> Self {
        let DeviceLimits { group_size, groups, compute_units, .. } = engine.info.limits;
        Self {
            size: group_size,
            count: groups,
            cores: engine.info.target.runs_groups_on_threads().then_some(compute_units),
        }
    }
}

/// Checks or chooses the group size for one kernel on one device.
pub struct GroupChooser<'a> {
    pub limits: GroupLimits,
    pub signature: &'a Signature,
    pub layout: &'a Layout,
    /// The most work-items in a group of this kernel.
    pub max_items: u32,
}

/// Gives a range the group size that a SPIR-V shader declares. A launch can override a
/// dimension only if that is a specialisation constant.
pub fn with_declared_group(kernel: &LoadedKernel, range: Range) -> Result<Range> {
    let Some(declared) = kernel.declared_group() else {
        return Ok(range);
    };
    let usual = RangeExtent { sizes: declared.map(|(size, _)| size.into()), ..range.size };
    let group = range.group.unwrap_or(usual);
    if (0..3).any(|d| declared[d].1.is_none() && group.sizes[d] != usual.sizes[d]) {
        let name = &kernel.signature().name;
        let usual = RangeExtent { dimensions: 3, ..usual };
        return Err(Error::invalid(format!(
            "cannot launch kernel `{name}`: its code has groups of {usual}, but got {group}"
        )));
    }
    Ok(Range { group: Some(group), ..range })
}

/// Reshapes a GPU's tile, such as 8 by 8, so that its rows fill the SIMD lanes. The group gains no
/// work-items, since whoever chose small groups may want them spread over the cores.
fn in_long_rows(group: [u64; 3], range_width: u64) -> [u64; 3] {
    let x = group[0].next_multiple_of(CPU_LANES).min(range_width).max(group[0]);
    let rows = group.iter().product::<u64>() / x;
    let y = group[1].min(rows);
    if rows == 0 { group } else { [x, y, rows / y] }
}

impl<'a> GroupChooser<'a> {
    pub fn of(engine: &Engine, kernel: &'a LoadedKernel) -> Self {
        let max_items = kernel.max_group_items(engine, None);
        Self {
            limits: GroupLimits::of(engine),
            signature: kernel.signature(),
            layout: kernel.layout(),
            max_items,
        }
    }

    pub fn on_usual_gpu(signature: &'a Signature, layout: &'a Layout) -> Self {
        Self { limits: USUAL_GPU, signature, layout, max_items: USUAL_GPU_ITEMS }
    }

    /// Checks a range, and returns it with its offset and its group size.
    pub fn grid(&self, range: Range) -> Result<Grid> {
        let RangeExtent { dimensions, sizes: size } = range.size;
        for (what, extent) in [("group size", range.group), ("offset", range.offset)] {
            if let Some(extent) = extent
                && extent.dimensions != dimensions
            {
                return Err(self.error(format!(
                    "the range {} and its {what} {extent} differ in dimensions",
                    range.size
                )));
            }
        }
        let mut offset = [0; 3];
        if let Some(given) = range.offset {
            offset[..dimensions].copy_from_slice(&given.sizes[..dimensions]);
        }
        if self.signature.is_cuda && offset != [0; 3] {
            return Err(self.error("CUDA C has no global offset; start the range at zero".into()));
        }
        if !self.signature.is_cuda && range.shared_bytes.is_some() {
            return Err(self.error(
                "only CUDA C takes a size of shared memory; other kernels take local memory as an \
                 argument"
                    .into(),
            ));
        }
        if (0..3).any(|d| offset[d].checked_add(size[d]).is_none()) {
            return Err(
                self.error(format!("the ids of the range {} do not fit 64 bits", range.size))
            );
        }
        let required = self.signature.required_group_size.map(|size| size.map(u64::from));
        let group = match (range.group, required) {
            (Some(given), Some(sizes)) if given.sizes != sizes => {
                let required = RangeExtent { dimensions: 3, sizes };
                return Err(self
                    .error(format!("the source requires groups of {required}, but got {given}")));
            }
            (Some(given), None) if self.is_free_to_regroup() => {
                in_long_rows(self.checked(given, range.size)?, size[0])
            }
            (Some(given), _) => self.checked(given, range.size)?,
            (None, Some(sizes)) => {
                self.checked(RangeExtent { dimensions: 3, sizes }, range.size)?
            }
            (None, None) => self.choose(size.map(|size| size.max(1)), self.layout.observes_groups),
        };
        if self.signature.is_cuda {
            self.check_group_count(range.size, range.group.map_or(group, |given| given.sizes))?;
        }
        Ok(Grid { dimensions, offset, size, group: group.map(|size| size as u32) })
    }

    /// Checks that a range has no more groups than CUDA's `gridDim` can count.
    fn check_group_count(&self, size: RangeExtent, group: [u64; 3]) -> Result<()> {
        let most = i32::MAX as u64;
        if (0..3).all(|d| size.sizes[d] / group[d] <= most) {
            return Ok(());
        }
        Err(self.error(format!(
            "the range {size} has more than {most} groups in one dimension; use larger groups"
        )))
    }

    /// Returns the group size that a kernel sees in a launch over this range. If the range has none,
    /// the result is also one that it could have.
    pub fn suggest(&self, range: Range) -> Result<[u64; 3]> {
        let grid = self.grid(range)?;
        let required = self.signature.required_group_size.map(|size| size.map(u64::from));
        let fixed = range.group.map(|group| group.sizes).or(required);
        Ok(fixed.unwrap_or_else(|| self.choose(grid.size.map(|size| size.max(1)), true)))
    }

    /// Returns whether the group size may be changed: on `cpu`, if the kernel cannot observe it.
    fn is_free_to_regroup(&self) -> bool {
        self.limits.cores.is_some() && !self.layout.observes_groups
    }

    fn error(&self, message: String) -> Error {
        Error::invalid(format!("cannot launch kernel `{}`: {message}", self.signature.name))
    }

    /// Checks a group size against the limits and the range, and returns it.
    fn checked(&self, group: RangeExtent, range: RangeExtent) -> Result<[u64; 3]> {
        let items = group.sizes.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        let limits = RangeExtent { dimensions: 3, sizes: self.limits.size.map(u64::from) };
        let divides = || (0..3).all(|d| range.sizes[d].is_multiple_of(group.sizes[d]));
        let fault = if items == 0 {
            "is empty".into()
        } else if let Some(bound) = self.signature.max_group_items.filter(|&it| items > it.into()) {
            format!("has {items} work-items, and the kernel's `__launch_bounds__` allow {bound}")
        } else if items > self.max_items.into() {
            format!("has {items} work-items, and the device allows this kernel {}", self.max_items)
        } else if (0..3).any(|d| group.sizes[d] > limits.sizes[d]) {
            format!("exceeds the device's limit of {limits}")
        } else if !self.signature.non_uniform_groups && !divides() {
            format!(
                "does not divide the range {range}; round the range up, or leave the group size out"
            )
        } else {
            return Ok(group.sizes);
        };
        Err(self.error(format!("the group size {group} {fault}")))
    }

    /// Chooses a group size. It picks from few sizes, because some drivers compile anew for each.
    /// Unless the program will see the size, the last groups may be smaller in any kernel.
    fn choose(&self, size: [u64; 3], is_seen: bool) -> [u64; 3] {
        let is_cpu = self.limits.cores.is_some();
        let mut items = USUAL_ITEMS;
        if let Some(cores) = self.limits.cores
            && self.is_free_to_regroup()
        {
            // Make enough groups to balance the cores, each long enough to hide its start-up cost.
            let all = size.iter().fold(1u64, |all, &size| all.saturating_mul(size));
            items = (all / (16 * u64::from(cores))).clamp(32, 4096);
        }
        items = items.min(self.max_items.into());
        // The source's limit binds the groups that a GPU runs, and those that the program sees.
        if let Some(bound) = self.signature.max_group_items
            && (is_seen || !is_cpu)
        {
            items = items.min(bound.into());
        }
        let must_divide = is_seen && !self.signature.non_uniform_groups;
        // A kernel that observes its groups may rely on sub-groups that are as full as the range
        // allows.
        let lanes = u64::from(self.layout.sub_group_size).max(WARP);
        let is_within_a_sub_group = self.layout.observes_groups && size[0] < lanes;
        let fit = |d: usize, room: u64| {
            let room = room.min(self.limits.size[d].into()).max(1);
            if must_divide {
                let divisors = (1..=room).filter(|&group| size[d].is_multiple_of(group));
                let has_whole_sub_groups = |group: u64| d == 0 && group.is_multiple_of(lanes);
                divisors.max_by_key(|&group| (has_whole_sub_groups(group), group)).unwrap_or(1)
            } else if size[d] <= room && (is_cpu || d == 0 && is_within_a_sub_group) {
                size[d]
            } else if d == 0 && self.layout.guarded {
                size[d].min(1 << room.ilog2()).next_power_of_two()
            } else {
                1 << size[d].min(room).ilog2()
            }
        };
        let x = fit(0, if is_cpu { items } else { items.min(USUAL_WIDTH) });
        let y = fit(1, items / x);
        let z = fit(2, items / x / y);
        [fit(0, items / y / z), y, z]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_groups_split_no_sub_group() {
        let layout = &Layout { observes_groups: true, sub_group_size: 32, ..Layout::default() };
        let choose = |non_uniform_groups, items| {
            let signature = &Signature { non_uniform_groups, ..Signature::default() };
            GroupChooser::on_usual_gpu(signature, layout).choose([items, 1, 1], true)[0]
        };
        assert_eq!([352, 9600, 1000].map(|items| choose(false, items)), [32, 192, 250]);
        assert_eq!([3, 21, 100].map(|items| choose(true, items)), [3, 21, 64]);
    }

    #[test]
    fn tiles_get_long_rows_and_no_more_items() {
        let groups =
            [[8, 8, 1], [4, 4, 8], [10, 10, 1], [64, 4, 1], [16, 1, 1], [1, 1, 1], [2, 2, 32]];
        let expected =
            [[32, 2, 1], [32, 4, 1], [32, 3, 1], [64, 4, 1], [16, 1, 1], [1, 1, 1], [32, 2, 2]];
        assert_eq!(groups.map(|group| in_long_rows(group, 640)), expected);
        assert_eq!(
            [24, 8, 0].map(|width| in_long_rows([8, 8, 1], width)),
            [[24, 2, 1], [8, 8, 1], [8, 8, 1]]
        );
    }
}
