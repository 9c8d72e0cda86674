//! Reductions and scans over a group, on targets without sub-groups. Every value goes through local
//! memory.

use super::{identity, local_array, neutral_operand};
use crate::analysis::uniformity::GROUP_SCRATCH;
use crate::builtins::work_item::{group_barrier, group_size, local_linear_id};
use crate::builtins::{BuiltinWriter, CScalar, Num};
use crate::ir::Binary;

/// The number of values in the scratch array. A larger group uses the array in several rounds, so
/// that the amount of local memory does not depend on the group's size.
const SCRATCH_ITEMS: u32 = 256;
/// The number of values that one work-item combines in the first phase of a reduction or scan.
const RUN_ITEMS: u32 = 16;

/// Returns the array through which work-items exchange values. It holds nothing between calls.
fn scratch(writer: &BuiltinWriter, ty: CScalar) -> Num<'_> {
    local_array(writer, GROUP_SCRATCH, ty, SCRATCH_ITEMS)
}

/// Reduces `x` over all work-items of the group.
pub fn reduce<'a>(x: Num<'a>, op: Binary) -> Num<'a> {
    let writer = x.writer;
    let local_id = local_linear_id(writer).cast(CScalar::Uint);
    let size = group_size(writer).cast(CScalar::Uint);
    let cells = scratch(writer, x.ty);
    let cell = |index: Num<'a>| cells.advance(index.cast(CScalar::Ulong), x.ty.bytes());
    let start = neutral_operand(x, op);
    let fold = |so_far: Num<'a>, first: Num<'a>, end: Num<'a>, step: u32| {
        let take = |[at, so_far]: [Num<'a>; 2]| [at + step, so_far.binary(op, cell(at).load(x.ty))];
        writer.while_loop([first, so_far], |[at, _]| at.lt(end), take)[1]
    };
    let round = |[first, total]: [Num<'a>; 2]| {
        let index = local_id - first;
        let count = (size - first).min(SCRATCH_ITEMS);
        index.lt(count).if_true(|| cell(index).store(x));
        group_barrier(writer, false);
        // The first work-items each reduce a column, so that neighbours read adjacent cells. Then
        // every work-item reduces the columns' results.
        let columns = count.min(RUN_ITEMS);
        local_id
            .lt(columns)
            .if_true(|| cell(local_id).store(fold(start, local_id, count, RUN_ITEMS)));
        group_barrier(writer, false);
        let total = fold(total, local_id.like(0), columns, 1);
        group_barrier(writer, false);
        [first + SCRATCH_ITEMS, total]
    };
    writer.while_loop([local_id.like(0), start], |[first, _]| first.lt(size), round)[1]
}

/// Reduces `x` over the work-items that come before this one.
pub fn exclusive_scan<'a>(x: Num<'a>, op: Binary) -> Num<'a> {
    let writer = x.writer;
    let local_id = local_linear_id(writer).cast(CScalar::Uint);
    let size = group_size(writer).cast(CScalar::Uint);
    let cells = scratch(writer, x.ty);
    let cell = |index: Num<'a>| cells.advance(index.cast(CScalar::Ulong), x.ty.bytes());
    let round = |[first, total, before]: [Num<'a>; 3]| {
        let index = local_id - first;
        let count = (size - first).min(SCRATCH_ITEMS);
        let takes_part = index.lt(count);
        takes_part.if_true(|| cell(index).store(x));
        group_barrier(writer, false);
        let load = |index: Num<'a>| cell(index).load(x.ty);
        let end_of = |start: Num<'a>| (start + RUN_ITEMS).min(count);

        // The first work-items each scan one run in place. Then every work-item scans the runs'
        // totals.
        let scan_one = |[at]: [Num<'a>; 1]| {
            cell(at).store(load(at - 1).binary(op, load(at)));
            [at + 1]
        };
        writer.while_loop(
            [local_id * RUN_ITEMS + 1],
            |[at]| at.lt(end_of(local_id * RUN_ITEMS)),
            scan_one,
        );
        group_barrier(writer, false);
        let add_run = |[start, total, before]: [Num<'a>; 3]| {
            let is_mine = takes_part & (index - start).lt(RUN_ITEMS);
            [
                start + RUN_ITEMS,
                total.binary(op, load(end_of(start) - 1)),
                before.replace_if(is_mine, total),
            ]
        };
        let [_, total, before] = writer.while_loop(
            [local_id.like(0), total, before],
            |[start, ..]| start.lt(count),
            add_run,
        );
        let follows = takes_part & (index % RUN_ITEMS).ne(0);
        let [before] = follows.compute_if_true([before], || [before.binary(op, load(index - 1))]);
        group_barrier(writer, false);
        [first + SCRATCH_ITEMS, total, before]
    };
    let neutral = identity(x, op);
    writer.while_loop([local_id.like(0), neutral, neutral], |[first, ..]| first.lt(size), round)[2]
}
