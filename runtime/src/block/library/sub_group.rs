//! A sub-group is the part of a group that runs in step. Its size is the device's choice, so code
//! must work for any.
//!
//! At present it is one work-item on every device, as on the host.

use petrary_jit::ir::{Compare, FaultKind, Type, Value};

use super::group::call_for;
use super::library;
use crate::block::context::Context;
use crate::block::types::Word;

library! { cx;
    /// The work-item's place in its sub-group.
    fn local_id() -> usize { 0 } query(cx, "get_sub_group_local_id");

    /// The size of this sub-group.
    fn size() -> usize { 1 } query(cx, "get_sub_group_size");

    /// The sub-group's place in its group.
    fn id() -> usize { 0 } query(cx, "get_sub_group_id");

    /// How many sub-groups the group has.
    fn count() -> usize { 1 } query(cx, "get_num_sub_groups");

    /// Whether it holds for any work-item of the sub-group.
    fn any(condition: bool) -> bool { condition } vote(cx, "sub_group_any", condition.one());

    /// Whether it holds for all of them.
    fn all(condition: bool) -> bool { condition } vote(cx, "sub_group_all", condition.one());

    /// The value of the work-item at this place.
    fn broadcast[T: Word](value: T, from: usize) -> T {
        assert_eq!(from, 0, "the host is a sub-group of one");
        value
    } {
        let (from, size) = (from.one(), query(cx, "get_sub_group_size"));
        cx.when(cx.not(cx.less(from, size)), || cx.fault(FaultKind::IndexOutOfRange, [from, size]));
        let from = cx.ir().resize(from, Type::I32, false);
        cx.call_builtin("sub_group_broadcast", &[value.one(), from])
    };

    /// The sum of all their values. Integers wrap, and floats are added in no stated order.
    fn sum[T: Word](value: T) -> T { value } call_for::<T>(cx, "sub_group_reduce_add", value.one());

    /// The sum of the values of the work-items before this one.
    fn prefix_sum[T: Word](value: T) -> T {
        _ = value;
        T::default()
    } call_for::<T>(cx, "sub_group_scan_exclusive_add", value.one());

    /// The least of their values.
    fn min[T: Word](value: T) -> T { value } call_for::<T>(cx, "sub_group_reduce_min", value.one());

    /// The greatest of their values.
    fn max[T: Word](value: T) -> T { value } call_for::<T>(cx, "sub_group_reduce_max", value.one());
}

fn query(cx: &Context, builtin: &str) -> Value {
    let answer = cx.call_builtin(builtin, &[]);
    cx.ir().resize(answer, Type::I64, false)
}

fn vote(cx: &Context, builtin: &str, condition: Value) -> Value {
    let int = cx.ir().resize(condition, Type::I32, false);
    let outcome = cx.call_builtin(builtin, &[int]);
    cx.ir().compare_imm(Compare::Ne, outcome, 0)
}
