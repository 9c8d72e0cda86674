//! Work-group functions. `petrary::group` re-exports them, and has their introduction.

use petrary_jit::analysis::uniformity::GROUP_SCRATCH;
use petrary_jit::ir::{Binary, Compare, FaultKind, RangeQuery, Space, Type, Value, Values};

use super::library;
use crate::context::StagingContext;
use crate::types::{Data, Word};
use crate::values::place::RawPlace;
use crate::values::raw::{RawValue, zeros};
use crate::values::typed::TypedValue;

library! { cx;
    /// Returns the work-item's index in the whole range, in each dimension.
    fn global_id() -> [usize; 3] { [0; 3] } cx.range(RangeQuery::GlobalId);

    /// Returns the size of the whole range.
    fn global_size() -> [usize; 3] { [1; 3] } cx.range(RangeQuery::GlobalSize);

    /// Returns the work-item's index in its group (CUDA's `threadIdx`).
    fn local_id() -> [usize; 3] { [0; 3] } cx.range(RangeQuery::LocalId);

    /// Returns the size of this group (CUDA's `blockDim`).
    fn size() -> [usize; 3] { [1; 3] } cx.range(RangeQuery::LocalSize);

    /// Makes every group of this block one row of `size` work-items, which must divide the range.
    /// `size` is a literal, a `const` or a captured `Constant`. Knowing it makes the code of a
    /// small launch as short as that of a large one (OpenCL's `reqd_work_group_size`).
    fn require_size(size: usize) -> () { _ = size; } cx.require_group_size(size.scalar());

    /// Returns the group's index (CUDA's `blockIdx`).
    fn id() -> [usize; 3] { [0; 3] } cx.range(RangeQuery::GroupId);

    /// Returns the number of groups (CUDA's `gridDim`).
    fn count() -> [usize; 3] { [1; 3] } cx.range(RangeQuery::GroupCount);

    /// Waits for the whole group (CUDA's `__syncthreads`). Afterwards, each work-item sees what the
    /// others wrote before the barrier.
    fn barrier() -> () {} cx.barrier();

    /// Returns whether the condition is true for any work-item of the group.
    fn any(condition: bool) -> bool { condition } any_of(cx, condition.scalar());

    /// Returns whether the condition is true for all work-items of the group.
    fn all(condition: bool) -> bool { condition } cx.not(any_of(cx, cx.not(condition.scalar())));

    /// Returns the `value` of the work-item whose linear index in the group is `from`. Linear
    /// indices start at zero, and the first dimension varies fastest.
    fn broadcast[T: Data](value: T, from: usize) -> T {
        assert_eq!(from, 0, "the host is a group of one");
        value
    } {
        let from = from.scalar();
        let (linear_id, count) = linear_id_and_size(cx);
        let is_out_of_range = cx.not(cx.less(from, count));
        cx.if_then(is_out_of_range, || cx.fault(FaultKind::IndexOutOfRange, [from, count]));
        let is_source = cx.ir().compare(Compare::Eq, linear_id, from);
        exchange(cx, is_source, value)
    };

    /// Returns the sum of `value` over the group. Integers wrap, and floats are added in an
    /// unspecified order. `f16` and `bf16` are added as `f32`, and rounded at the end.
    fn sum[T: Word](value: T) -> T { value }
        group_collective::<T>(cx, "work_group_reduce_add", value);

    /// Returns the sum of `value` over the work-items before this one (an exclusive scan).
    fn prefix_sum[T: Word](value: T) -> T {
        _ = value;
        T::default()
    } group_collective::<T>(cx, "work_group_scan_exclusive_add", value);

    /// Returns the minimum of `value` over the group.
    fn min[T: Word](value: T) -> T { value }
        group_collective::<T>(cx, "work_group_reduce_min", value);

    /// Returns the maximum of `value` over the group.
    fn max[T: Word](value: T) -> T { value }
        group_collective::<T>(cx, "work_group_reduce_max", value);
}

/// Returns the work-item's linear index in its group, and the number of work-items there.
pub(super) fn linear_id_and_size(cx: &StagingContext) -> (Value, Value) {
    let ids = cx.range(RangeQuery::LocalId);
    let sizes = cx.range(RangeQuery::LocalSize);
    let mut ir = cx.ir();
    let mut linear_id = ids[2];
    let mut count = sizes[2];
    for dimension in [1, 0] {
        let row_start = ir.binary(Binary::Mul, linear_id, sizes[dimension]);
        count = ir.binary(Binary::Mul, count, sizes[dimension]);
        linear_id = ir.binary(Binary::Add, row_start, ids[dimension]);
    }
    (linear_id, count)
}

/// Gives the whole group the value of one work-item for which the condition is true, or zeros if
/// there is none.
fn exchange(
    cx: &StagingContext,
    condition: Value,
    RawValue { layout, values }: RawValue,
) -> Values {
    let cell = RawPlace::in_memory(
        layout.clone(),
        cx.add_variable(GROUP_SCRATCH, Space::Local, layout.size, layout.align, Vec::new()),
    );
    let linear_id = linear_id_and_size(cx).0;
    let is_first = cx.ir().compare_imm(Compare::Eq, linear_id, 0);
    cx.barrier();
    cx.if_then(is_first, || cell.store(cx, &zeros(cx, &layout)));
    cx.barrier();
    cx.if_then(condition, || cell.store(cx, &values));
    cx.barrier();
    cell.load(cx).values
}

fn any_of(cx: &StagingContext, condition: Value) -> Value {
    let one = cx.ir().int(Type::I32, 1);
    let found = exchange(cx, condition, TypedValue::<u32>::new(one).into_raw())[0];
    cx.ir().compare_imm(Compare::Ne, found, 0)
}

fn group_collective<T: Word>(cx: &StagingContext, builtin: &str, value: RawValue) -> Value {
    cx.barrier_count.update(|count| count + 1);
    call_collective::<T>(cx, builtin, value.scalar())
}

/// Calls a reduction or scan of the built-in library. That library treats integers as signed, so
/// the top bit of an unsigned integer is flipped around a minimum or maximum.
pub(super) fn call_collective<T: Word>(cx: &StagingContext, builtin: &str, value: Value) -> Value {
    if T::DEVICE_SIGNED || T::DEVICE_TYPE.is_float() || builtin.ends_with("add") {
        return cx.call_builtin(builtin, &[value]);
    }
    let flipped = |value| cx.ir().binary_imm(Binary::Xor, value, 1 << (T::DEVICE_TYPE.bits() - 1));
    flipped(cx.call_builtin(builtin, &[flipped(value)]))
}
