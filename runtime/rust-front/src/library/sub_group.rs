//! Sub-group functions. `petrary::sub_group` re-exports them, and has their introduction.

use std::ops::{BitAnd, BitOr, BitXor};

use petrary_jit::ir::{
    Binary, Compare, Conversion, FaultKind, Op, ShuffleMode, SubGroupOp, Type, Unary,
};
use petrary_jit::ir::{Value, WHOLE_SUB_GROUP};

use super::group::call_collective;
use super::library;
use super::shuffles::{Shuffle, ballot_of, members};
use crate::context::StagingContext;
use crate::types::{Data, Word};
use crate::values::raw::RawValue;

library! { cx;
    /// Makes the sub-groups of this block, and of all that it enqueues, have `size` work-items on
    /// every device. `size` is a constant: 1, 4, 8, 16 or 32.
    ///
    /// If the device's own sub-groups are smaller, values go through shared memory. All work-items
    /// of a group must then reach each function of this module together, or the launch is an error.
    fn require_size(size: usize) -> () { _ = size; } cx.require_sub_group_size(size.scalar());

    /// Returns the work-item's index in its sub-group (its lane).
    fn local_id() -> usize { 0 } query(cx, "get_sub_group_local_id");

    /// Returns the size of this sub-group. The last of a group may be smaller than the others.
    fn size() -> usize { 1 } query(cx, "get_sub_group_size");

    /// Returns the size of a full sub-group (CUDA's `warpSize`).
    fn max_size() -> usize { 1 } query(cx, "get_max_sub_group_size");

    /// Returns the sub-group's index in its group.
    fn id() -> usize { 0 } query(cx, "get_sub_group_id");

    /// Returns the number of sub-groups in the group.
    fn count() -> usize { 1 } query(cx, "get_num_sub_groups");

    /// Waits for the work-items that take part (CUDA's `__syncwarp`). Afterwards, each sees what
    /// the others wrote before the barrier.
    fn barrier() -> () {} {
        let op = SubGroupOp::Barrier { global: true };
        cx.ir().effect(Op::SubGroup { op, width: WHOLE_SUB_GROUP }, &[]);
    };

    /// Returns whether the condition is true for any work-item that takes part.
    fn any(condition: bool) -> bool { condition } vote(cx, "sub_group_any", condition.scalar());

    /// Returns whether the condition is true for all work-items that take part.
    fn all(condition: bool) -> bool { condition } vote(cx, "sub_group_all", condition.scalar());

    /// Returns whether all work-items that take part have an equal `value`.
    fn all_equal[T: Word](value: T) -> bool { value.partial_cmp(&value).is_some() } {
        let value = value.scalar();
        let first = Shuffle::from_first(cx).number(value);
        let equal = if T::DEVICE_TYPE.is_float() { Compare::FEq } else { Compare::Eq };
        let is_equal = cx.ir().compare(equal, value, first);
        vote(cx, "sub_group_all", is_equal)
    };

    /// Returns a mask with a bit for each lane that takes part and whose condition is true.
    fn ballot(condition: bool) -> u64 { condition.into() } ballot_of(cx, condition.scalar());

    /// Returns true in the first work-item that takes part, and false in the others.
    fn elect() -> bool { true } {
        let members = members(cx);
        let first = cx.ir().unary(Unary::TrailingZeros, members);
        let lane = query(cx, "get_sub_group_local_id");
        cx.ir().compare(Compare::Eq, lane, first)
    };

    /// Returns the `value` of lane `from`, which must be less than [`size()`].
    fn broadcast[T: Data](value: T, from: usize) -> T {
        assert_eq!(from, 0, "the host is a sub-group of one");
        value
    } {
        let from = from.scalar();
        let size = query(cx, "get_sub_group_size");
        let is_out_of_range = cx.not(cx.less(from, size));
        cx.if_then(is_out_of_range, || cx.fault(FaultKind::IndexOutOfRange, [from, size]));
        Shuffle::new(cx, ShuffleMode::Index, from).apply(value)
    };

    /// Returns the `value` of the first work-item that takes part.
    fn broadcast_first[T: Data](value: T) -> T { value } Shuffle::from_first(cx).apply(value);

    /// Returns the `value` of lane `from % max_size()`.
    fn shuffle[T: Data](value: T, from: usize) -> T { _ = from; value }
        Shuffle::new(cx, ShuffleMode::Index, from.scalar()).apply(value);

    /// Returns the `value` of lane `(local_id() ^ mask) % max_size()`.
    fn shuffle_xor[T: Data](value: T, mask: usize) -> T { _ = mask; value }
        Shuffle::new(cx, ShuffleMode::Xor, mask.scalar()).apply(value);

    /// Returns the `value` of lane `local_id() - distance`.
    fn shuffle_up[T: Data](value: T, distance: usize) -> T { _ = distance; value }
        Shuffle::new(cx, ShuffleMode::Up, distance.scalar()).apply(value);

    /// Returns the `value` of lane `local_id() + distance`.
    fn shuffle_down[T: Data](value: T, distance: usize) -> T { _ = distance; value }
        Shuffle::new(cx, ShuffleMode::Down, distance.scalar()).apply(value);

    /// Returns the `value` of lane `(local_id() + distance) % max_size()`.
    fn rotate[T: Data](value: T, distance: usize) -> T { _ = distance; value } {
        let lane = query(cx, "get_sub_group_local_id");
        let from = cx.ir().binary(Binary::Add, lane, distance.scalar());
        Shuffle::new(cx, ShuffleMode::Index, from).apply(value)
    };

    /// Returns the sum of `value` over the work-items before this one (an exclusive scan).
    fn prefix_sum[T: Word](value: T) -> T {
        _ = value;
        T::default()
    } call_collective::<T>(cx, "sub_group_scan_exclusive_add", value.scalar());
}

/// Defines the reduction, the inclusive scan and the clustered reduction of each operation.
macro_rules! arithmetic {
    ($(
        $what:literal $bound:ident [$($op:ident)*]: $whole:ident $scan:ident $clustered:ident;
    )*) => {
        library! { cx; $(
            #[doc = concat!("Returns the ", $what, " of `value`")]
            /// over the work-items that take part.
            fn $whole[T: Word + $bound](value: T) -> T { value }
                combine::<T>(cx, SubGroupOp::Reduce, [$(Binary::$op),*], WHOLE_SUB_GROUP, value);

            #[doc = concat!("Returns the ", $what, " of `value`")]
            /// over this work-item and those before it.
            fn $scan[T: Word + $bound](value: T) -> T { value }
                combine::<T>(cx, SubGroupOp::Scan, [$(Binary::$op),*], WHOLE_SUB_GROUP, value);

            #[doc = concat!("Returns the ", $what, " of `value` over each run of `size` lanes.")]
            /// `size` is a constant power of two. One above [`max_size()`] means the whole
            /// sub-group.
            fn $clustered[T: Word + $bound](value: T, size: usize) -> T { _ = size; value } {
                let width = cluster_width(cx, size.scalar());
                combine::<T>(cx, SubGroupOp::Reduce, [$(Binary::$op),*], width, value)
            };
        )* }
    };
}

arithmetic! {
    "sum" Copy [Add Add FAdd]: sum inclusive_sum clustered_sum;
    "product" Copy [Mul Mul FMul]: product inclusive_product clustered_product;
    "minimum" Copy [UMin SMin FMin]: min inclusive_min clustered_min;
    "maximum" Copy [UMax SMax FMax]: max inclusive_max clustered_max;
    "bitwise `and`" BitAnd [And And And]: and inclusive_and clustered_and;
    "bitwise `or`" BitOr [Or Or Or]: or inclusive_or clustered_or;
    "bitwise `xor`" BitXor [Xor Xor Xor]: xor inclusive_xor clustered_xor;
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

/// Emits a reduction or a scan, given its operation for each kind of number.
fn combine<T: Word>(
    cx: &StagingContext,
    kind: fn(Binary) -> SubGroupOp,
    [unsigned, signed, float]: [Binary; 3],
    width: u8,
    value: RawValue,
) -> Value {
    let ty = T::DEVICE_TYPE;
    let op = match ty {
        _ if ty.is_float() => float,
        _ if T::DEVICE_SIGNED => signed,
        _ => unsigned,
    };
    let op = Op::SubGroup { op: kind(op), width };
    let mut ir = cx.ir();
    if !ty.is_narrow_float() {
        return ir.value(op, &[value.scalar()], ty);
    }
    let wide = ir.convert(Conversion::FloatResize, value.scalar(), Type::F32);
    let result = ir.value(op, &[wide], Type::F32);
    ir.convert(Conversion::FloatResize, result, ty)
}

fn cluster_width(cx: &StagingContext, size: Value) -> u8 {
    let size = cx.ir().function.as_constant(size).filter(|size| size.is_power_of_two());
    if size.is_none() {
        cx.report_error("the size of a cluster must be a power of two, as a literal or a `const`");
    }
    size.map_or(1, |size| size.min(WHOLE_SUB_GROUP.into()) as u8)
}
