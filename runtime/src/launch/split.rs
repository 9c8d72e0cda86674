//! Splits a launch into dispatches. Each has groups of one size, and no more groups than the device
//! allows.

use smallvec::SmallVec;

use super::groups::Grid;

/// Kernels count a dispatch's work-items in signed 32-bit integers.
const MAX_ITEMS: u64 = i32::MAX as u64;
const MAX_DISPATCHES: u64 = 1 << 20;

/// One dimension of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DispatchSpan {
    pub first_group: u64,
    pub groups: u32,
    pub group_size: u32,
    /// The number of work-items. It may be less than the groups hold, if the kernel is guarded.
    pub items: u64,
}

pub type Dispatches = SmallVec<[[DispatchSpan; 3]; 1]>;

/// Returns the dispatches of a grid, or `None` if there would be too many. A `guarded` kernel
/// ignores surplus work-items, so its first dimension is rounded up to whole groups.
pub fn dispatches(grid: &Grid, max_groups: [u32; 3], guarded: bool) -> Option<Dispatches> {
    let [xs, ys, zs] =
        [0, 1, 2].map(|d| spans(grid.size[d], grid.group[d], max_groups[d], guarded && d == 0));
    let xs = xs?;
    let ys = ys?;
    let zs = zs?;
    if xs.len() as u64 * ys.len() as u64 * zs.len() as u64 > MAX_DISPATCHES {
        return None;
    }
    let mut all = Dispatches::new();
    for &z in &zs {
        for &y in &ys {
            all.extend(xs.iter().map(|&x| [x, y, z]));
        }
    }
    Some(all)
}

/// Splits one dimension, or returns `None` if there would be too many spans.
fn spans(
    items: u64,
    group_size: u32,
    max_groups: u32,
    rounds_up: bool,
) -> Option<SmallVec<[DispatchSpan; 2]>> {
    let size = u64::from(group_size);
    let groups = if rounds_up { items.div_ceil(size) } else { items / size };
    let step = u64::from(max_groups).min(MAX_ITEMS / size);
    if groups / step > MAX_DISPATCHES {
        return None;
    }
    let span = |first_group: u64| {
        let count = step.min(groups - first_group);
        DispatchSpan {
            first_group,
            groups: count as u32,
            group_size,
            items: (count * size).min(items - first_group * size),
        }
    };
    let mut spans: SmallVec<_> = (0..groups).step_by(step as usize).map(span).collect();
    if !rounds_up && !items.is_multiple_of(size) {
        spans.push(DispatchSpan {
            first_group: groups,
            groups: 1,
            group_size: (items % size) as u32,
            items: items % size,
        });
    }
    Some(spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_cover_each_item_once_within_the_limits() {
        for items in [0, 1, 63, 64, 65, 1000, 70_000 * 64 + 5, 1 << 33] {
            for (size, max_groups) in [(1, 65_535), (64, 65_535), (7, u32::MAX), (1024, u32::MAX)] {
                for rounds_up in [false, true] {
                    let mut next = 0;
                    for span in spans(items, size, max_groups, rounds_up).unwrap() {
                        let room = u64::from(span.groups) * u64::from(span.group_size);
                        assert_eq!(span.first_group * u64::from(size), next);
                        assert!(span.groups <= max_groups && room <= MAX_ITEMS);
                        assert!(
                            span.items == room || (rounds_up && room - span.items < size.into())
                        );
                        next += span.items;
                    }
                    assert_eq!(next, items);
                }
            }
        }
    }

    #[test]
    fn a_range_that_would_never_end_is_refused() {
        let grid = Grid { dimensions: 3, offset: [0; 3], size: [1 << 40; 3], group: [1; 3] };
        assert_eq!(dispatches(&grid, [u32::MAX; 3], false), None);
    }
}
