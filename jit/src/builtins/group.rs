//! Work-group collective functions, which all work-items of a group call together.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{ScalarOf, T};
use super::work_item::{group_barrier, group_size, linear_index, local_linear_id};
use super::{Builtin, BuiltinCall, BuiltinWriter, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::analysis::uniformity::GROUP_SCRATCH;
use crate::ir::Binary::{self, Add, SMax, SMin};
use crate::ir::{Op, Pos, RangeQuery, Space, Type, VarId, Variable};

pub const NUMBERS: TypeSet = TypeSet::between(CScalar::Int, CScalar::Double).up_to_lanes(1);
const INT: TypePattern = ScalarOf(CScalar::Int);
const SIZE: TypePattern = ScalarOf(CScalar::Ulong);

/// The number of values in the scratch array. A larger group uses the array in several rounds, so
/// that the amount of local memory does not depend on the group's size.
const SCRATCH_ITEMS: u32 = 256;
/// The number of values that one work-item combines in the first phase of a reduction or scan.
const RUN_ITEMS: u32 = 16;

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("work_group_all", TypeSet::NONE, &[INT], INT, Whole(|c| reduce(predicate_as_int(c), SMin))),
    row("work_group_any", TypeSet::NONE, &[INT], INT, Whole(|c| reduce(predicate_as_int(c), SMax))),
    row("work_group_broadcast", NUMBERS, &[T, SIZE], T, Whole(broadcast)),
    row("work_group_broadcast", NUMBERS, &[T, SIZE, SIZE], T, Whole(broadcast)),
    row("work_group_broadcast", NUMBERS, &[T, SIZE, SIZE, SIZE], T, Whole(broadcast)),
    row("work_group_reduce_add", NUMBERS, &[T], T, Whole(|c| reduce(c.arg(0), Add))),
    row("work_group_reduce_min", NUMBERS, &[T], T, Whole(|c| reduce(c.arg(0), SMin))),
    row("work_group_reduce_max", NUMBERS, &[T], T, Whole(|c| reduce(c.arg(0), SMax))),
    row("work_group_scan_inclusive_add", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), Add, ScanKind::Inclusive))),
    row("work_group_scan_inclusive_min", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), SMin, ScanKind::Inclusive))),
    row("work_group_scan_inclusive_max", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), SMax, ScanKind::Inclusive))),
    row("work_group_scan_exclusive_add", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), Add, ScanKind::Exclusive))),
    row("work_group_scan_exclusive_min", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), SMin, ScanKind::Exclusive))),
    row("work_group_scan_exclusive_max", NUMBERS, &[T], T,
        Whole(|c| scan(c.arg(0), SMax, ScanKind::Exclusive))),
];

enum ScanKind {
    Inclusive,
    Exclusive,
}

fn predicate_as_int<'a>(call: &BuiltinCall<'a>) -> Num<'a> {
    call.arg(0).ne(0).cast(CScalar::Int)
}

/// Returns a pointer to the local array through which work-items exchange values of type `ty`. The
/// array holds nothing between calls.
fn scratch(writer: &BuiltinWriter, ty: CScalar) -> Num<'_> {
    let name = format!("{GROUP_SCRATCH}.{}", ty.ty());
    let mut module = writer.module();
    let existing = module.variables.iter().position(|variable| variable.name == name);
    let id = match existing {
        Some(index) => VarId::new(index),
        None => module.add_variable(Variable {
            name,
            space: Space::Local,
            size: Some(u64::from(SCRATCH_ITEMS * ty.bytes())),
            align: ty.bytes(),
            bytes: Vec::new(),
            pointers: Vec::new(),
            pos: Pos::default(),
        }),
    };
    writer
        .num(writer.builder().value(Op::Address(id), &[], Type::Ptr(Space::Local)), CScalar::Ulong)
}

fn broadcast<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let writer = call.writer;
    let x = call.arg(0);
    let id = |d: u8| {
        call.args.get(usize::from(d) + 1).map_or(writer.constant(CScalar::Ulong, 0), |id| id[0])
    };
    let cell = scratch(writer, x.ty);
    local_linear_id(writer)
        .eq(linear_index(writer, RangeQuery::LocalSize, id))
        .if_true(|| cell.store(x));
    group_barrier(writer, false);
    let result = cell.load(x.ty);
    group_barrier(writer, false);
    smallvec![result]
}

/// Returns the identity element of `op` (`Add`, `SMin` or `SMax`) in the type of `x`.
pub fn identity(x: Num<'_>, op: Binary) -> Num<'_> {
    match op {
        Add => x.like(0),
        SMin if x.ty.is_float() => x.like(f64::INFINITY),
        _ if x.ty.is_float() => x.like(f64::NEG_INFINITY),
        SMin => x.like(x.ty.range().1),
        _ => x.like(x.ty.range().0),
    }
}

fn scan(x: Num<'_>, op: Binary, part: ScanKind) -> Nums<'_> {
    let [before] =
        x.writer.call(&format!("scan.{op}"), &[x], |args| [exclusive_prefix(args[0], op)]);
    smallvec![match part {
        ScanKind::Exclusive => before,
        ScanKind::Inclusive => x.binary(op, before),
    }]
}

fn reduce(x: Num<'_>, op: Binary) -> Nums<'_> {
    smallvec![x.writer.call(&format!("reduce.{op}"), &[x], |args| [group_total(args[0], op)])[0]]
}

/// Reduces `x` over all work-items of the group.
fn group_total<'a>(x: Num<'a>, op: Binary) -> Num<'a> {
    let writer = x.writer;
    let local_id = local_linear_id(writer).cast(CScalar::Uint);
    let size = group_size(writer).cast(CScalar::Uint);
    let cells = scratch(writer, x.ty);
    let cell = |index: Num<'a>| cells.advance(index.cast(CScalar::Ulong), x.ty.bytes());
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
            .if_true(|| cell(local_id).store(fold(identity(x, op), local_id, count, RUN_ITEMS)));
        group_barrier(writer, false);
        let total = fold(total, local_id.like(0), columns, 1);
        group_barrier(writer, false);
        [first + SCRATCH_ITEMS, total]
    };
    writer.while_loop([local_id.like(0), identity(x, op)], |[first, _]| first.lt(size), round)[1]
}

/// Reduces `x` over the work-items that come before this one.
fn exclusive_prefix<'a>(x: Num<'a>, op: Binary) -> Num<'a> {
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
