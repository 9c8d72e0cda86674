//! The methods of `PartialOrd`, `Ord` and `Ordering`, and the others that compare.

use std::any::TypeId;
use std::cmp::{Ordering, Reverse};
use std::ops::RangeBounds;

use petrary_jit::ir::{Binary, Compare, FaultKind, Values};
use petrary_macros::built_in;

use super::float::{Float, bits};
use super::function;
use super::int::{MAX_OPS, MIN_OPS, min_or_max};
use crate::calls::constructor::is_constructor;
use crate::context::StagingContext;
use crate::types::layout::TypeLayout;
use crate::types::{DeviceType, RangeType, ScalarBits};
use crate::values::operators::{Operator, OperatorEmitter, OrderTest, StructuralEq, op};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all, select};
use crate::values::std_traits::{ordering, orders};

const LESS: OrderTest = OrderTest { is_reversed: false, or_equal: false };
const GREATER: OrderTest = OrderTest { is_reversed: true, or_equal: false };

#[built_in(partial_orders)]
impl<T: DeviceType + Operator<op::PartialOrd, ()> + ?Sized> PartialOrd for T {
    fn partial_cmp(&self, _: &T) -> Option<Ordering> {
        function!(cx, [this other] T::emit(cx, this.referent(cx), other))
    }
}

#[built_in(total_orders)]
impl<T: DeviceType + Ord + Operator<op::Ord, ()> + ?Sized> Ord for T {
    fn cmp(&self, _: &T) -> Ordering {
        function!(cx, [this other] {
            check_not_hidden::<T>(cx, "cmp");
            <T as Operator<op::Ord, ()>>::emit(cx, this.referent(cx), other)
        })
    }
}

#[built_in(extremes)]
impl<T: DeviceType + Ord + Operator<op::Ord, ()> + Operator<op::PartialOrd, ()>> Ord for T {
    fn min(self, _: T) -> T {
        function!(cx, [this other] {
            check_not_hidden::<T>(cx, "min");
            extreme(cx, <T as Operator<op::PartialOrd, ()>>::emit, [this, other], false)
        })
    }

    fn max(self, _: T) -> T {
        function!(cx, [this other] {
            check_not_hidden::<T>(cx, "max");
            extreme(cx, <T as Operator<op::PartialOrd, ()>>::emit, [this, other], true)
        })
    }

    fn clamp(self, _: T, _: T) -> T {
        function!(cx, [this low high] {
            check_not_hidden::<T>(cx, "clamp");
            clamp(cx, <T as Operator<op::PartialOrd, ()>>::emit, this, [low, high])
        })
    }
}

/// Reports an error if the host may call an inherent method of this name. One with `#[device]` is
/// found before the trait's, so this one lacks it.
fn check_not_hidden<T: Operator<op::Ord, ()> + ?Sized>(cx: &StagingContext, method: &str) {
    if T::has_inherent(method) {
        cx.report_error(format!(
            "this type has a method `{method}` of its own, which may hide that of `Ord`; put \
             `#[device]` on it, or compare with `<`"
        ));
    }
}

/// Emits a minimum or a maximum. Of two equal values, the minimum is the first.
pub(super) fn extreme(
    cx: &StagingContext,
    partial_cmp: OperatorEmitter,
    [first, second]: [RawValue; 2],
    is_maximum: bool,
) -> Values {
    if first.layout.operand_type().is_some() && first.layout.variants().is_empty() {
        let ops = if is_maximum { MAX_OPS } else { MIN_OPS };
        let is_signed = first.layout.is_signed();
        return min_or_max(cx, ops, is_signed, first.operand(), second.operand()).into_values();
    }
    let second_place = RawPlace::temporary(cx, second.clone());
    let is_swapped = LESS.emit(cx, partial_cmp, second_place, first.clone());
    let [low, high] = if is_maximum { [first, second] } else { [second, first] };
    select(cx, is_swapped, &low.values, &high.values)
}

fn clamp(
    cx: &StagingContext,
    partial_cmp: OperatorEmitter,
    value: RawValue,
    [low, high]: [RawValue; 2],
) -> Values {
    let test = |test: OrderTest, left: &RawValue, right: &RawValue| {
        test.emit(cx, partial_cmp, RawPlace::temporary(cx, left.clone()), right.clone())
    };
    cx.fault_if(test(GREATER, &low, &high), FaultKind::CrossedBounds);
    let raised = select(cx, test(LESS, &value, &low), &low.values, &value.values);
    select(cx, test(GREATER, &value, &high), &high.values, &raised)
}

#[built_in(orderings)]
impl Ordering {
    fn is_eq(self) -> bool {
        self as i32 == 0
    }

    fn is_ne(self) -> bool {
        self as i32 != 0
    }

    fn is_lt(self) -> bool {
        (self as i32) < 0
    }

    fn is_le(self) -> bool {
        self as i32 <= 0
    }

    fn is_gt(self) -> bool {
        self as i32 > 0
    }

    fn is_ge(self) -> bool {
        self as i32 >= 0
    }

    fn reverse(self) -> Ordering {
        0.cmp(&(self as i32))
    }

    fn then(self, next: Ordering) -> Ordering {
        if self.is_eq() { next } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, next: F) -> Ordering {
        if self.is_eq() { next() } else { self }
    }
}

#[built_in(float_orders)]
impl<T: Float> T {
    fn total_cmp(&self, _: &T) -> Ordering {
        function!(cx, [this other] {
            // Negative floats grow as their bits shrink, so all their bits but the sign are
            // flipped.
            let [a, b] = [this, other].map(|operand| {
                let bits = bits(cx, operand.referent(cx).load(cx).scalar());
                let mut ir = cx.ir();
                let sign = ir.binary_imm(Binary::SShr, bits, u64::from(T::DEVICE_TYPE.bits() - 1));
                let flipped = ir.binary_imm(Binary::UShr, sign, 1);
                ir.binary(Binary::Xor, bits, flipped)
            });
            let [is_less, is_greater] =
                [(a, b), (b, a)].map(|(low, high)| cx.ir().compare(Compare::SLt, low, high));
            ordering(cx, is_less, is_greater)
        })
    }
}

#[built_in(ranges)]
impl<T: DeviceType + Operator<op::PartialOrd, ()>, R: RangeType + RangeBounds<T>> RangeBounds<T>
    for R
{
    fn contains(&self, _: &T) -> bool {
        function!(cx, [this item] {
            let range = this.referent(cx);
            let item = item.referent(cx).load(cx);
            let tests = [
                ("start", OrderTest { or_equal: true, ..LESS }),
                ("end", OrderTest { or_equal: R::INCLUDES_END, ..GREATER }),
            ];
            let holds = |(name, test): (&str, OrderTest)| {
                Some(test.emit(cx, T::emit, range.field(cx, name)?, item.clone()))
            };
            all(cx, tests.into_iter().filter_map(holds))
        })
    }
}

impl<T: DeviceType> DeviceType for Reverse<T> {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([("0", T::device_layout())])
    }

    fn device_constructor_index(callee: TypeId) -> Option<usize> {
        is_constructor(callee, Self).then_some(0)
    }

    fn device_write(&self, to: &mut ScalarBits) {
        self.0.device_write(to);
    }
}

impl<T: StructuralEq> StructuralEq for Reverse<T> {}

orders!([T] [] Reverse<T>, |cx, _, left: RawPlace, right| {
    let [left, right] =
        [left, RawPlace::temporary(cx, right)].map(|side| side.autoderef(cx).field_at(cx, 0));
    T::emit(cx, right, left.load(cx))
});
