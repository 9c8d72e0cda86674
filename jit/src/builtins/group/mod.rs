//! Work-group collective functions, which all work-items of a group call together.
//!
//! A reduction or a scan is one instruction at first. Lowering expands it with
//! [`write_group_operation`], once the target is known.

mod local_memory;
mod sub_groups;

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{ScalarOf, T};
use super::work_item::{group_barrier, linear_index, local_linear_id};
use super::{
    Builtin, BuiltinCall, BuiltinDestination, BuiltinWriter, CScalar, Num, Nums, TypePattern,
    TypeSet, row,
};
use crate::analysis::uniformity::GROUP_SCRATCH;
use crate::ir::Binary::{self, Add, SMax, SMin};
use crate::ir::{GroupOp, Op, Pos, RangeQuery, Space, Type, Value, VarId, Variable};

const NUMBERS: TypeSet = TypeSet::between(CScalar::Int, CScalar::Double).up_to_lanes(1);
const INT: TypePattern = ScalarOf(CScalar::Int);
const SIZE: TypePattern = ScalarOf(CScalar::Ulong);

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

/// Returns a pointer to the local array with this name and `count` elements, and adds it on first
/// use.
fn local_array<'a>(writer: &'a BuiltinWriter, name: &str, ty: CScalar, count: u32) -> Num<'a> {
    let name = format!("{name}.{}.{count}", ty.ty());
    let mut module = writer.module();
    let existing = module.variables.iter().position(|variable| variable.name == name);
    let id = match existing {
        Some(index) => VarId::new(index),
        None => module.add_variable(Variable {
            name,
            space: Space::Local,
            size: Some(u64::from(count * ty.bytes())),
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
    let id = |d: u8| {
        call.args.get(usize::from(d) + 1).map_or(writer.constant(CScalar::Ulong, 0), |id| id[0])
    };
    let is_source = local_linear_id(writer).eq(linear_index(writer, RangeQuery::LocalSize, id));
    smallvec![share(call.arg(0), is_source)]
}

/// Gives the whole group the `x` of the one work-item for which `is_source` holds.
pub fn share<'a>(x: Num<'a>, is_source: Num<'a>) -> Num<'a> {
    let writer = x.writer;
    let cell = local_array(writer, GROUP_SCRATCH, x.ty, 1);
    is_source.if_true(|| cell.store(x));
    group_barrier(writer, false);
    let result = cell.load(x.ty);
    group_barrier(writer, false);
    result
}

/// Returns the identity of `op` in the type of `x`, which may be narrow. `op` may be the form for
/// signed integers, whatever the type.
pub fn identity(x: Num<'_>, op: Binary) -> Num<'_> {
    x.writer.constant(x.ty, x.ty.binary(op).identity(x.ty.ty()))
}

/// Returns a value that `op` ignores. A reduction starts from it, and so keeps a negative zero.
fn neutral_operand(x: Num<'_>, op: Binary) -> Num<'_> {
    x.writer.constant(x.ty, x.ty.binary(op).neutral_operand(x.ty.ty()))
}

fn apply(op: GroupOp, combine: Binary, x: Num<'_>) -> Num<'_> {
    x.writer.apply(Op::Group { op, combine: x.ty.binary(combine) }, &[x], x.ty)
}

fn scan(x: Num<'_>, op: Binary, part: ScanKind) -> Nums<'_> {
    let before = apply(GroupOp::ExclusiveScan, op, x);
    smallvec![match part {
        ScanKind::Exclusive => before,
        ScanKind::Inclusive => x.binary(op, before),
    }]
}

fn reduce(x: Num<'_>, op: Binary) -> Nums<'_> {
    smallvec![apply(GroupOp::Reduce, op, x)]
}

/// What a reduction or a scan over a group may rely on.
#[derive(Clone, Copy)]
pub struct GroupOperationPlan {
    /// The size of the hardware's sub-groups.
    pub width: u8,
    /// The most work-items in a group.
    pub group_items: u32,
    /// Whether the sub-groups run one after another, in order, from each barrier to the next.
    pub runs_in_order: bool,
}

/// Writes the code for an [`Op::Group`], and returns its result.
pub fn write_group_operation(
    destination: BuiltinDestination<'_>,
    op: GroupOp,
    combine: Binary,
    value: Value,
    plan: GroupOperationPlan,
) -> Value {
    let ty = CScalar::from_ir(destination.builder.ty(value)).expect("the operand is a number");
    BuiltinWriter::with(destination, |writer| {
        let x = writer.num(value, ty);
        let combiner = || sub_groups::GroupCombiner::new(x, combine, plan);
        let result = match op {
            GroupOp::Reduce if plan.width == 1 => local_memory::reduce(x, combine),
            GroupOp::Reduce if plan.runs_in_order => combiner().reduce_in_order(),
            GroupOp::Reduce => combiner().reduce(),
            GroupOp::ExclusiveScan if plan.width == 1 => local_memory::exclusive_scan(x, combine),
            GroupOp::ExclusiveScan if plan.runs_in_order => combiner().exclusive_scan_in_order(),
            GroupOp::ExclusiveScan => combiner().exclusive_scan(),
        };
        result.value
    })
}
