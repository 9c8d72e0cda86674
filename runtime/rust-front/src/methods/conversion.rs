//! The methods of `Clone`, `Default`, `From`, `Into`, `TryFrom` and `TryInto`.

use petrary_jit::ir::{Compare, Values};
use petrary_macros::built_in;

use super::function;
use super::int::Integer;
use super::number::is_below_zero;
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::operators::{Operator, op};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all};
use crate::values::std_traits::{CopyingClone, converted, default_value};

#[built_in(clones)]
impl<T: DeviceType + CopyingClone> Clone for T {
    fn clone(&self) -> T {
        *self
    }
}

#[built_in(defaults)]
impl<T: DeviceType + Default> Default for T {
    fn default() -> T {
        function!(cx, [] default_value(cx, <T as Operator<op::Default, ()>>::emit))
    }
}

#[built_in(conversions_from)]
impl<T: DeviceType + From<Source>, Source> From<Source> for T {
    fn from(_: Source) -> T {
        function!(cx, [source] converted(cx, <T as Operator<op::From, Source>>::emit, source))
    }
}

#[built_in(conversions_into)]
impl<T: DeviceType> Into<()> for T {
    fn into<U>(self) -> U
    where
        T: Into<U>,
    {
        function!(cx, [source] converted(cx, <T as Operator<op::Into, U>>::emit, source))
    }

    fn try_into<U: TryFrom<T>>(self) -> Result<U, U::Error> {
        function!(cx, [source] converted(cx, <U as Operator<op::TryFrom, T>>::emit, source))
    }
}

#[built_in(attempts_from)]
impl<T: DeviceType + TryFrom<Source>, Source> TryFrom<Source> for T {
    fn try_from(_: Source) -> Result<T, T::Error> {
        function!(cx, [source] converted(cx, <T as Operator<op::TryFrom, Source>>::emit, source))
    }
}

/// The standard library's errors are empty, so each `Result` below is whether it is an error,
/// followed by the value.
#[diagnostic::do_not_recommend]
impl<T: Integer, Source: Integer> Operator<op::TryFrom, Source> for T {
    fn emit(cx: &StagingContext, source: RawPlace, _: RawValue) -> Values {
        let number = source.load(cx).operand();
        let result = cx.operands().resize(number, T::DEVICE_OPERAND, Source::DEVICE_SIGNED);
        let back = cx.operands().resize(result, Source::DEVICE_OPERAND, T::DEVICE_SIGNED);
        let signs = [is_below_zero::<Source>(cx, number), is_below_zero::<T>(cx, result)];
        let keeps_bits = cx.operands().compare(Compare::Eq, back, number);
        let keeps_sign = cx.ir().compare(Compare::Eq, signs[0], signs[1]);
        (cx.not(all(cx, [keeps_bits, keeps_sign])), result).into_values()
    }
}

/// Returns whether a slice is not as long as an array, and the reference to that array.
fn as_array(cx: &StagingContext, source: RawPlace, len: usize) -> (Values, Values) {
    let slice = source.load(cx).values;
    let fits = cx.ir().compare_imm(Compare::Eq, slice[1], len as u64);
    (cx.not(fits).into_values(), [slice[0], fits].into_values())
}

macro_rules! arrays_from_slices {
    ($($slice:ty => $reference:ty;)*) => {$(
        impl<'a, T, const N: usize> Operator<op::TryFrom, $slice> for $reference {
            fn emit(cx: &StagingContext, source: RawPlace, _: RawValue) -> Values {
                as_array(cx, source, N).into_values()
            }
        }

        impl<'a, T: DeviceType, const N: usize> Operator<op::TryFrom, $slice> for [T; N] {
            fn emit(cx: &StagingContext, source: RawPlace, _: RawValue) -> Values {
                let (is_error, values) = as_array(cx, source, N);
                let layout = TypeLayout::reference::<()>(Self::device_layout, false);
                (is_error, RawValue { layout, values }.referent(cx).load(cx).values).into_values()
            }
        }
    )*};
}
arrays_from_slices! {
    &'a [T] => &'a [T; N];
    &'a mut [T] => &'a mut [T; N];
}
