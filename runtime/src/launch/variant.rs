//! What a large launch can promise the compiler.

use std::sync::Arc;

use petrary_jit::checks::CheckLevel;
use petrary_jit::layout::{Layout, MemoryRole};
use petrary_jit::target::TargetSpec;
use petrary_jit::variant::{ALIGN, Launch, OneDispatch, Variant};
use serde::{Deserialize, Serialize};

use super::split::Dispatches;
use super::{Form, Grid, Pass, Plan, What};
use crate::error::Result;
use crate::program::Built;
use crate::queue::Queue;
use crate::range::Range;

/// Shorter rows of a group leave most lanes of `cpu`'s general code idle.
const SHORT_ROW: u32 = 16;

/// What keeps a launch from the quickest variant, on any device. Recordings hold this.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Obstacles {
    /// Whether the ids start above zero.
    offset: bool,
    /// Whether a buffer that is written may overlap another.
    overlap: bool,
    /// Whether a buffer may start between two multiples of [`ALIGN`].
    misalignment: bool,
}

impl Obstacles {
    fn of(queue: &Queue, kernel: &Built, grid: &Grid, arguments: &[Pass<'_>]) -> Self {
        // Another library's buffers may start anywhere, and overlap unseen.
        let has_foreign_buffers = queue.ordering.peer.is_some();
        Self {
            offset: grid.offset != [0; 3],
            overlap: has_foreign_buffers || !are_apart(kernel, arguments),
            misalignment: has_foreign_buffers || !arguments.iter().all(is_aligned),
        }
    }

    pub fn are_none(&self) -> bool {
        *self == Self::default()
    }
}

/// Quicker code that can follow the same plan, if there is any. The launch also goes into the
/// recording, if there is one.
pub fn choose(
    queue: &Queue,
    kernel: &Built,
    range: Range,
    plan: &Plan,
    arguments: &[Pass<'_>],
) -> Result<Option<Arc<Built>>> {
    let engine = queue.engine();
    let grid = &plan.grid;
    let layout = kernel.layout();
    let pays_anywhere = is_large(kernel.target(), layout, grid) || has_groups_of_one(grid);
    if !pays_anywhere || kernel.foreign().is_some() || !layout.children.is_empty() {
        kernel.record_launch(|| Ok(Form::of(range, arguments)))?;
        return Ok(None);
    }
    let obstacles = Obstacles::of(queue, kernel, grid, arguments);
    let integers = Integers { grid, arguments };
    kernel.record_launch(|| {
        Ok(Form {
            obstacles,
            proofs: kernel.proofs_to_record(&integers)?,
            ..Form::of(range, arguments)
        })
    })?;
    if !plan.slots.is_empty() {
        return Ok(None);
    }
    let Some(kind) = kind(kernel.target(), layout, grid, &plan.dispatches, obstacles) else {
        return Ok(None);
    };
    let found = kernel.variant(engine, kind, &integers)?;
    let found = found.filter(|found| found.layout().dynamic_local == layout.dynamic_local);
    Ok(found.filter(|found| found.max_group_items(engine, None) >= grid.group.iter().product()))
}

/// The variant for a launch, less its proofs. It counts only on what the target gains by. `None` if
/// none would pay.
pub(super) fn kind(
    target: &TargetSpec,
    layout: &Layout,
    grid: &Grid,
    dispatches: &Dispatches,
    obstacles: Obstacles,
) -> Option<Variant> {
    let is_cpu = target.runs_groups_on_threads();
    let pays = is_large(target, layout, grid) || is_cpu && has_groups_of_one(grid);
    if !pays || !layout.children.is_empty() {
        return None;
    }
    let gains_by_group = !is_cpu || layout.observes_groups || grid.group[0] < SHORT_ROW;
    let dispatch = match dispatches[..] {
        [spans]
            if gains_by_group
                && !obstacles.offset
                && spans.map(|span| span.group_size) == grid.group =>
        {
            Some(OneDispatch {
                group: grid.group,
                has_whole_groups: grid.size[0].is_multiple_of(grid.group[0].into()),
            })
        }
        _ => None,
    };
    Some(Variant {
        dispatch,
        is_apart: !obstacles.overlap && target.variant_gains().no_aliasing,
        is_aligned: !obstacles.misalignment && target.variant_gains().alignment,
        proofs: Vec::new(),
    })
}

fn is_large(target: &TargetSpec, layout: &Layout, grid: &Grid) -> bool {
    let is_checked = layout.checks.level != CheckLevel::Off;
    magnitude(grid.items(), target.variant_min_items)
        >= if is_checked { Magnitude::Medium } else { Magnitude::Large }
}

/// Whether a launch has enough work-items to pay for a variant.
#[derive(PartialEq, PartialOrd, Serialize)]
pub(super) enum Magnitude {
    Small,
    /// Enough for a checked kernel, which gains far more, from its proofs.
    Medium,
    Large,
}

pub(super) fn magnitude(items: u64, min_items: u64) -> Magnitude {
    if items >= min_items {
        Magnitude::Large
    } else if items >= min_items.div_ceil(64) {
        Magnitude::Medium
    } else {
        Magnitude::Small
    }
}

/// A group to each work-item is how programs that are written for processors share out long pieces
/// of work.
fn has_groups_of_one(grid: &Grid) -> bool {
    grid.group == [1; 3] && grid.items() > 1
}

fn is_aligned(argument: &Pass<'_>) -> bool {
    !matches!(&argument.what, What::Buffer(buffer) if buffer.range.start % u64::from(ALIGN) != 0)
}

/// Whether no buffer that is written overlaps another.
fn are_apart(kernel: &Built, arguments: &[Pass<'_>]) -> bool {
    let buffers = || {
        kernel.layout().uses.iter().filter_map(|&(memory, how)| match memory {
            MemoryRole::Param(index)
                if let What::Buffer(buffer) = &arguments[index as usize].what =>
            {
                Some((index, how, buffer))
            }
            _ => None,
        })
    };
    buffers().filter(|(_, how, _)| how.writes).all(|(index, _, written)| {
        buffers().all(|(other, _, buffer)| {
            let is_beside =
                written.range.end <= buffer.range.start || buffer.range.end <= written.range.start;
            other == index || is_beside || !Arc::ptr_eq(&written.storage, &buffer.storage)
        })
    })
}

struct Integers<'a> {
    grid: &'a Grid,
    arguments: &'a [Pass<'a>],
}

impl Launch for Integers<'_> {
    fn offset(&self) -> [u64; 3] {
        self.grid.offset
    }

    fn size(&self) -> [u64; 3] {
        self.grid.size
    }

    fn group(&self) -> [u32; 3] {
        self.grid.group
    }

    fn buffer_bytes(&self, param: u32) -> u64 {
        match &self.arguments[param as usize].what {
            What::Buffer(buffer) => buffer.bytes(),
            &What::Local { bytes } => bytes,
            _ => 0,
        }
    }

    fn value(&self, param: u32) -> &[u8] {
        if let What::Value(bytes) = &self.arguments[param as usize].what { bytes } else { &[] }
    }
}
