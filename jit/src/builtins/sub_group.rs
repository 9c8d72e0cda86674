//! Sub-group functions. Each sub-group is a single work-item, which the specification allows and
//! which gives the same results on every device.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{OptionalInt, ScalarOf, T, Void};
use super::group::{NUMBERS, identity};
use super::work_item::{fence, group_size, local_linear_id, memory_scope, range};
use super::{Builtin, BuiltinCall, CScalar, Nums, TypePattern, TypeSet, row};
use crate::ir::Binary::{Add, SMax, SMin};
use crate::ir::{MemoryOrder, MemoryScope, RangeQuery};

const INT: TypePattern = ScalarOf(CScalar::Int);
const UINT: TypePattern = ScalarOf(CScalar::Uint);
const NONE: TypeSet = TypeSet::NONE;

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("get_sub_group_size", NONE, &[], UINT,
        Whole(|c| smallvec![c.writer.constant(CScalar::Uint, 1)])),
    row("get_max_sub_group_size", NONE, &[], UINT,
        Whole(|c| smallvec![c.writer.constant(CScalar::Uint, 1)])),
    row("get_sub_group_local_id", NONE, &[], UINT,
        Whole(|c| smallvec![c.writer.constant(CScalar::Uint, 0)])),
    row("get_sub_group_id", NONE, &[], UINT, Whole(|c| smallvec![local_linear_id(c.writer)])),
    row("get_num_sub_groups", NONE, &[], UINT, Whole(|c| smallvec![group_size(c.writer)])),
    row("get_enqueued_num_sub_groups", NONE, &[], UINT, Whole(enqueued_count)),
    row("sub_group_barrier", NONE, &[UINT, OptionalInt], Void, Whole(barrier)),
    row("sub_group_all", NONE, &[INT], INT, Inline(|a| a[0].ne(0))),
    row("sub_group_any", NONE, &[INT], INT, Inline(|a| a[0].ne(0))),
    row("sub_group_broadcast", NUMBERS, &[T, UINT], T, Inline(|a| a[0])),
    row("sub_group_reduce_add", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_reduce_min", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_reduce_max", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_scan_inclusive_add", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_scan_inclusive_min", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_scan_inclusive_max", NUMBERS, &[T], T, Inline(|a| a[0])),
    row("sub_group_scan_exclusive_add", NUMBERS, &[T], T, Inline(|a| identity(a[0], Add))),
    row("sub_group_scan_exclusive_min", NUMBERS, &[T], T, Inline(|a| identity(a[0], SMin))),
    row("sub_group_scan_exclusive_max", NUMBERS, &[T], T, Inline(|a| identity(a[0], SMax))),
];

fn enqueued_count<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [x, y, z] =
        [0, 1, 2].map(|dimension| range(call.writer, RangeQuery::EnqueuedLocalSize, dimension));
    smallvec![x * y * z]
}

/// A sub-group of one work-item need not wait, but a wider scope still orders memory.
fn barrier<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    fence(
        call,
        MemoryOrder::AcquireRelease,
        call.args.get(1).map_or(MemoryScope::Group, |argument| memory_scope(argument[0])),
    )
}
