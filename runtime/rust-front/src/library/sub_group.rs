//! Sub-group functions. `petrary::sub_group` re-exports them, and has their introduction.

use petrary_jit::ir::{Compare, FaultKind, Type, Value};

use super::group::call_collective;
use super::library;
use crate::context::StagingContext;
use crate::types::Word;

library! { cx;
    /// Returns the work-item's index in its sub-group (its lane).
    fn local_id() -> usize { 0 } query(cx, "get_sub_group_local_id");

    /// Returns the size of this sub-group.
    fn size() -> usize { 1 } query(cx, "get_sub_group_size");

    /// Returns the sub-group's index in its group.
    fn id() -> usize { 0 } query(cx, "get_sub_group_id");

    /// Returns the number of sub-groups in the group.
    fn count() -> usize { 1 } query(cx, "get_num_sub_groups");

    /// Returns whether the condition is true for any work-item of the sub-group.
    fn any(condition: bool) -> bool { condition } vote(cx, "sub_group_any", condition.scalar());

    /// Returns whether the condition is true for all work-items of the sub-group.
    fn all(condition: bool) -> bool { condition } vote(cx, "sub_group_all", condition.scalar());

    /// Returns the `value` of the work-item whose index in the sub-group is `from`.
    fn broadcast[T: Word](value: T, from: usize) -> T {
        assert_eq!(from, 0, "the host is a sub-group of one");
        value
    } {
        let from = from.scalar();
        let size = query(cx, "get_sub_group_size");
        let is_out_of_range = cx.not(cx.less(from, size));
        cx.if_then(is_out_of_range, || cx.fault(FaultKind::IndexOutOfRange, [from, size]));
        let from = cx.ir().resize(from, Type::I32, false);
        cx.call_builtin("sub_group_broadcast", &[value.scalar(), from])
    };

    /// Returns the sum of `value` over the sub-group. Integers wrap, and floats are added in an
    /// unspecified order.
    fn sum[T: Word](value: T) -> T { value }
        call_collective::<T>(cx, "sub_group_reduce_add", value.scalar());

    /// Returns the sum of `value` over the work-items before this one (an exclusive scan).
    fn prefix_sum[T: Word](value: T) -> T {
        _ = value;
        T::default()
    } call_collective::<T>(cx, "sub_group_scan_exclusive_add", value.scalar());

    /// Returns the minimum of `value` over the sub-group.
    fn min[T: Word](value: T) -> T { value }
        call_collective::<T>(cx, "sub_group_reduce_min", value.scalar());

    /// Returns the maximum of `value` over the sub-group.
    fn max[T: Word](value: T) -> T { value }
        call_collective::<T>(cx, "sub_group_reduce_max", value.scalar());
}

fn query(cx: &StagingContext, builtin: &str) -> Value {
    let answer = cx.call_builtin(builtin, &[]);
    cx.ir().resize(answer, Type::I64, false)
}

fn vote(cx: &StagingContext, builtin: &str, condition: Value) -> Value {
    let int = cx.ir().resize(condition, Type::I32, false);
    let outcome = cx.call_builtin(builtin, &[int]);
    cx.ir().compare_imm(Compare::Ne, outcome, 0)
}
