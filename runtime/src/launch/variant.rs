//! What a large launch can promise the compiler.

use std::sync::{Arc, LazyLock};

use petrary_drivers::Format;
use petrary_jit::checks::Level;
use petrary_jit::layout::Memory;
use petrary_jit::variant::{ALIGN, Launch, OneDispatch, Variant};

use super::{Grid, Pass, Plan, What};
use crate::error::Result;
use crate::program::Built;
use crate::queue::Queue;

/// The variable has all launches take variants, to test those. It is no part of the interface.
static LEAST_ITEMS: LazyLock<u64> =
    LazyLock::new(|| if std::env::var_os("PETRARY_TEST_VARIANTS").is_some() { 1 } else { 1 << 14 });

/// Shorter rows of a group leave most lanes of `cpu`'s general code idle.
const SHORT_ROW: u32 = 16;

/// Quicker code that can follow the same plan, if there is any.
pub(super) fn find(queue: &Queue, kernel: &Built, plan: &Plan, arguments: &[Pass<'_>]) -> Result<Option<Arc<Built>>> {
    let (engine, grid) = (queue.engine(), &plan.grid);
    // Checked code gains far more, from its proofs.
    let least = if kernel.checks().level == Level::Off { *LEAST_ITEMS } else { *LEAST_ITEMS >> 6 };
    let format = &engine.info.format;
    // A group to each work-item is how programs that are written for processors share out long pieces of work.
    let is_for_cores = *format == Format::Cpu && grid.group == [1; 3] && grid.items() > 1;
    if grid.items() < least && !is_for_cores
        || kernel.foreign().is_some()
        || !kernel.layout().children.is_empty()
        || !plan.slots.is_empty()
    {
        return Ok(None);
    }
    let dispatch = match plan.dispatches[..] {
        [spans] if grid.offset == [0; 3] && spans.map(|span| span.group_size) == grid.group => {
            Some(OneDispatch { group: grid.group, has_whole_groups: grid.size[0].is_multiple_of(grid.group[0].into()) })
        }
        _ => None,
    };
    // Only what the target gains by. Another library's buffers may start anywhere, and overlap unseen.
    let is_ours = queue.ordering.peer.is_none();
    let kind = Variant {
        dispatch: dispatch
            .filter(|_| *format != Format::Cpu || kernel.layout().observes_groups || grid.group[0] < SHORT_ROW),
        is_apart: is_ours && matches!(format, Format::Ptx { .. }) && are_apart(kernel, arguments),
        is_aligned: is_ours
            && matches!(format, Format::Ptx { .. } | Format::SpirV(_))
            && arguments.iter().all(is_aligned),
        proofs: Vec::new(),
    };
    let found = kernel.variant(engine, kind, &Integers { grid, arguments })?;
    let found = found.filter(|found| found.layout().dynamic_local == kernel.layout().dynamic_local);
    Ok(found.filter(|found| found.max_group_items(engine, None) >= grid.group.iter().product()))
}

fn is_aligned(argument: &Pass<'_>) -> bool {
    !matches!(&argument.what, What::Buffer(buffer) if buffer.range.start % u64::from(ALIGN) != 0)
}

/// Whether no buffer that is written overlaps another.
fn are_apart(kernel: &Built, arguments: &[Pass<'_>]) -> bool {
    let buffers = || {
        kernel.layout().uses.iter().filter_map(|&(memory, how)| match memory {
            Memory::Param(index) if let What::Buffer(buffer) = &arguments[index as usize].what => {
                Some((index, how, buffer))
            }
            _ => None,
        })
    };
    buffers().filter(|(_, how, _)| how.writes).all(|(index, _, written)| {
        buffers().all(|(other, _, buffer)| {
            let is_beside = written.range.end <= buffer.range.start || buffer.range.end <= written.range.start;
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
