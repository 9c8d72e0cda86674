//! `for` over ranges.

use std::marker::PhantomData;
use std::ops::Range;

use petrary_jit::ir::{Binary, Compare, FaultKind, Type, Unary, Value};

use super::context::Context;
use super::control::Exit;
use super::operators::{le, lt};
use super::value::{Scalar, Val, by_kind};

/// The values of a range. The loop ends *at* the last of them, so its counter never overflows.
#[derive(Clone, Copy)]
pub struct Steps<T> {
    is_empty: Value,
    first: Value,
    /// Wraps, to go backwards.
    step: Value,
    /// How many follow the first, as a u64.
    more: Value,
    item: PhantomData<T>,
}

#[diagnostic::on_unimplemented(message = "a range of `{Self}` has no steps; count with integers")]
pub trait Countable: Scalar {}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Countable for T where Range<T>: Iterator {}

#[diagnostic::on_unimplemented(message = "`for` on a device goes through a range, or reads the elements of a buffer")]
pub trait Iterate {
    type Item;

    /// Returns where `break` leads, and the item. The loop is closed by [`Counter::end`].
    fn begin(self, cx: &Context) -> (Exit<()>, Self::Item, Counter);
}

/// `(start..end).contains(&item)`
pub fn contains<T: Scalar + PartialOrd>(
    start: Val<T>,
    end: Val<T>,
    is_inclusive: bool,
    item: Val<T>,
    cx: &Context,
) -> Val<bool> {
    let (has_begun, goes_on) = (le(start, item, cx), if is_inclusive { le(item, end, cx) } else { lt(item, end, cx) });
    Val::new(cx.ir().binary(Binary::And, has_begun.value, goes_on.value))
}

/// `start..end` or `start..=end`
pub fn steps<T: Countable>(start: Val<T>, end: Val<T>, is_inclusive: bool, cx: &Context) -> Steps<T> {
    let mut ir = cx.ir();
    let before = by_kind::<T, _>(Compare::ULt, Compare::SLt, Compare::FLt);
    let not_after = by_kind::<T, _>(Compare::ULe, Compare::SLe, Compare::FLe);
    let is_empty = ir.compare(if is_inclusive { before } else { not_after }, end.value, start.value);
    let distance = ir.binary(Binary::Sub, end.value, start.value);
    let more = ir.binary_imm(Binary::Sub, distance, u64::from(!is_inclusive));
    let (more, step) = (ir.resize(more, Type::I64, false), ir.int(T::DEVICE_TYPE, 1));
    Steps { is_empty, first: start.value, step, more, item: PhantomData }
}

impl<T: Scalar> Steps<T> {
    pub fn witness(self) -> Self {
        self
    }

    pub fn rev_method_on_device(self, cx: &Context, this: Self) -> Self {
        let (first, zero) = (this.last(cx), cx.ir().int(T::DEVICE_TYPE, 0));
        Self { first, step: cx.ir().binary(Binary::Sub, zero, this.step), ..this }
    }

    /// A step of zero is a fault, and gives no values.
    pub fn step_by_method_on_device(self, cx: &Context, this: Self, stride: Val<usize>) -> Self {
        let is_zero = cx.ir().compare_imm(Compare::Eq, stride.value, 0);
        cx.fault_if(is_zero, FaultKind::ZeroStep);
        let mut ir = cx.ir();
        let narrow = ir.resize(stride.value, T::DEVICE_TYPE, false);
        Self {
            is_empty: ir.binary(Binary::Or, this.is_empty, is_zero),
            step: ir.binary(Binary::Mul, this.step, narrow),
            more: ir.binary(Binary::UDiv, this.more, stride.value),
            ..this
        }
    }

    fn last(self, cx: &Context) -> Value {
        let mut ir = cx.ir();
        let more = ir.resize(self.more, T::DEVICE_TYPE, false);
        let distance = ir.binary(Binary::Mul, more, self.step);
        ir.binary(Binary::Add, self.first, distance)
    }
}

impl<T: Scalar> Iterate for Steps<T> {
    type Item = Val<T>;

    fn begin(self, cx: &Context) -> (Exit<()>, Val<T>, Counter) {
        let last = self.last(cx);
        let mut ir = cx.ir();
        let has_items = ir.unary(Unary::Not, self.is_empty);
        ir.begin_if(has_items);
        let (label, item) = ir.begin_loop(&[self.first]);
        (Exit::new(label), Val::new(item[0]), Counter { item: item[0], last, step: self.step })
    }
}

pub struct Counter {
    item: Value,
    last: Value,
    step: Value,
}

impl Counter {
    pub fn end(self, cx: &Context, exit: &Exit<()>) {
        let has_more = cx.ir().compare(Compare::Ne, self.item, self.last);
        exit.leave_unless(cx, Val::new(has_more));
        let mut ir = cx.ir();
        let next = ir.binary(Binary::Add, self.item, self.step);
        ir.end_loop(&[next]);
        ir.end(&[]);
    }
}
