//! Work-groups (CUDA's thread blocks). The work-items of a group share memory, and can wait for
//! each other at a barrier.
//!
//! [`Range::in_groups_of`](crate::Range::in_groups_of) sets the size of groups. Where it does not
//! divide the range, the last group is smaller. On the host, these functions act as for a launch of
//! one work-item.
//!
//! ```
//! use petrary::{Range, block, group};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let mut x = device.buffer(&[1, 2, 3, 4, 5, 6])?;
//! queue.enqueue(Range::from(6).in_groups_of(4), block!(|i| {
//!     let mut tile = group::shared::<[i32; 4]>();
//!     let ([me, ..], [size, ..]) = (group::local_id(), group::size());
//!     tile[me] = x[i];
//!     group::barrier();
//!     x[i] = tile[size - 1 - me];
//! }))?;
//! assert_eq!(queue.read(&x)?, [4, 3, 2, 1, 6, 5]);
//! # Ok::<(), petrary::Error>(())
//! ```
//!
//! # Calls that the whole group makes
//!
//! [`shared`], [`barrier`] and the functions that combine values are collective: they wait for the
//! group, so all its work-items must make the same call. If that is not certain, the block's first
//! launch fails with [`Error::Build`](crate::Error::Build). Conditions and loops around such a
//! call, and any `return`, `break` or `continue` that could skip it, may depend on:
//!
//! - constants, captured values and lengths; [`id`], [`count`], [`size`] and [`global_size`];
//! - the results of [`any`], [`all`], [`broadcast`], [`sum`], [`min`] and [`max`].
//!
//! They may not depend on the contents of a buffer, which could change between two work-items'
//! reads. Broadcast one work-item's value instead: `for _ in 0..group::broadcast(counts[row], 0)`.

use std::ops::{Deref, DerefMut};

use petrary_jit::analysis::uniformity::EXCHANGE;
use petrary_jit::ir::{Binary, Compare, FaultKind, Range, Space, Type, Value, Values};

use super::library;
use crate::Plain;
use crate::block::context::Context;
use crate::block::item::{IntoValues, Item, zeros};
use crate::block::shape::Shape;
use crate::block::spot::Spot;
use crate::block::types::{Data, Staged, Word};
use crate::block::value::Val;

library! { cx;
    /// Returns the work-item's index in the whole range, in each dimension.
    fn global_id() -> [usize; 3] { [0; 3] } cx.range(Range::GlobalId);

    /// Returns the size of the whole range.
    fn global_size() -> [usize; 3] { [1; 3] } cx.range(Range::GlobalSize);

    /// Returns the work-item's index in its group (CUDA's `threadIdx`).
    fn local_id() -> [usize; 3] { [0; 3] } cx.range(Range::LocalId);

    /// Returns the size of this group (CUDA's `blockDim`).
    fn size() -> [usize; 3] { [1; 3] } cx.range(Range::LocalSize);

    /// Returns the group's index (CUDA's `blockIdx`).
    fn id() -> [usize; 3] { [0; 3] } cx.range(Range::GroupId);

    /// Returns the number of groups (CUDA's `gridDim`).
    fn count() -> [usize; 3] { [1; 3] } cx.range(Range::GroupCount);

    /// Waits for the whole group (CUDA's `__syncthreads`). Afterwards, each work-item sees what the
    /// others wrote before the barrier.
    fn barrier() -> () {} cx.barrier();

    /// Fast memory that is one and the same for the whole group, and starts as zeros. It cannot be
    /// made within a loop.
    fn shared[T: Plain + Data]() -> Shared<T> { Shared(Box::new(T::device_read(&mut || 0))) }
        zeroed(cx, &T::device_shape());

    /// Returns whether the condition is true for any work-item of the group.
    fn any(condition: bool) -> bool { condition } any_of(cx, condition.one());

    /// Returns whether the condition is true for all work-items of the group.
    fn all(condition: bool) -> bool { condition } cx.not(any_of(cx, cx.not(condition.one())));

    /// Returns the `value` of the work-item whose linear index in the group is `from`. Linear
    /// indices start at zero, and the first dimension varies fastest.
    fn broadcast[T: Data](value: T, from: usize) -> T {
        assert_eq!(from, 0, "the host is a group of one");
        value
    } {
        let (from, (me, count)) = (from.one(), place_in_group(cx));
        cx.when(cx.not(cx.less(from, count)), || cx.fault(FaultKind::IndexOutOfRange, [from, count]));
        let is_mine = cx.ir().compare(Compare::Eq, me, from);
        exchange(cx, is_mine, value)
    };

    /// Returns the sum of `value` over the group. Integers wrap, and floats are added in an
    /// unspecified order.
    fn sum[T: Word](value: T) -> T { value } combine::<T>(cx, "work_group_reduce_add", value);

    /// Returns the sum of `value` over the work-items before this one (an exclusive scan).
    fn prefix_sum[T: Word](value: T) -> T {
        _ = value;
        T::default()
    } combine::<T>(cx, "work_group_scan_exclusive_add", value);

    /// Returns the minimum of `value` over the group.
    fn min[T: Word](value: T) -> T { value } combine::<T>(cx, "work_group_reduce_min", value);

    /// Returns the maximum of `value` over the group.
    fn max[T: Word](value: T) -> T { value } combine::<T>(cx, "work_group_reduce_max", value);
}

/// The shared memory that [`shared`] returns. It dereferences to the `T`, as a `Box` does.
#[derive(Debug)]
pub struct Shared<T>(Box<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Staged> Staged for Shared<T> {
    fn device_shape() -> Shape {
        Shape::reference::<Self>(T::device_shape, true)
    }
}

/// Returns the work-item's linear index in its group, and the number of work-items there.
fn place_in_group(cx: &Context) -> (Value, Value) {
    let ids = cx.range(Range::LocalId);
    let sizes = cx.range(Range::LocalSize);
    let mut ir = cx.ir();
    [1, 0].into_iter().fold((ids[2], sizes[2]), |(me, count), dimension| {
        let [rows, count] =
            [me, count].map(|outer| ir.binary(Binary::Mul, outer, sizes[dimension]));
        (ir.binary(Binary::Add, rows, ids[dimension]), count)
    })
}

fn zeroed(cx: &Context, shape: &Shape) -> Values {
    if cx.loops.get() > 0 {
        cx.refuse(
            "`group::shared` cannot stand within a loop, where each round would get the same \
             memory; call it before",
        );
    }
    let start = cx.variable("shared", Space::Local, shape.size, shape.align, Vec::new());
    if cx.may_repeat() {
        // Other work-items may still be using the memory from the previous call.
        cx.barrier();
    }
    // Store the innermost element type, so that targets with typed pointers can declare the memory
    // as an array of that type.
    let mut piece = shape;
    while let Some(element) = piece.element() {
        piece = element;
    }
    let (me, count) = place_in_group(cx);
    let pieces = cx.size(shape.size / piece.size.max(1));
    let whole = Spot::of_slice(Shape::slice::<()>(piece.clone()), start, pieces);
    // All work-items run the same iterations, so that the loop unrolls once the group's size is
    // known.
    cx.count(cx.size(0), pieces, count, |first| {
        let index = cx.ir().binary(Binary::Add, first, me);
        cx.when(cx.less(index, pieces), || {
            whole.element_within(cx, index).store(cx, &zeros(cx, piece))
        });
    });
    cx.barrier();
    [start, cx.ir().bool(true)].into_values()
}

/// Gives the whole group the value of one work-item for which the condition is true, or zeros if
/// there is none.
fn exchange(cx: &Context, condition: Value, Item { shape, values }: Item) -> Values {
    let cell = Spot::in_memory(
        shape.clone(),
        cx.variable(EXCHANGE, Space::Local, shape.size, shape.align, Vec::new()),
    );
    let me = place_in_group(cx).0;
    let is_first = cx.ir().compare_imm(Compare::Eq, me, 0);
    cx.barrier();
    cx.when(is_first, || cell.store(cx, &zeros(cx, &shape)));
    cx.barrier();
    cx.when(condition, || cell.store(cx, &values));
    cx.barrier();
    cell.load(cx).values
}

fn any_of(cx: &Context, condition: Value) -> Value {
    let one = cx.ir().int(Type::I32, 1);
    let found = exchange(cx, condition, Val::<u32>::new(one).into_item())[0];
    cx.ir().compare_imm(Compare::Ne, found, 0)
}

fn combine<T: Word>(cx: &Context, builtin: &str, value: Item) -> Value {
    cx.barriers.update(|count| count + 1);
    call_for::<T>(cx, builtin, value.one())
}

/// Calls a reduction or scan of the built-in library. That library treats integers as signed, so
/// the top bit of an unsigned integer is flipped around a minimum or maximum.
pub(super) fn call_for<T: Word>(cx: &Context, builtin: &str, value: Value) -> Value {
    if T::DEVICE_SIGNED || T::DEVICE_TYPE.is_float() || builtin.ends_with("add") {
        return cx.call_builtin(builtin, &[value]);
    }
    let flipped = |value| cx.ir().binary_imm(Binary::Xor, value, 1 << (T::DEVICE_TYPE.bits() - 1));
    flipped(cx.call_builtin(builtin, &[flipped(value)]))
}
