//! The standard library's free functions, and those that are called by the name of their trait. The
//! macros list them in `STD_FUNCTIONS` and `STD_TRAIT_FUNCTIONS`.

use std::cmp::Ordering;
use std::iter::{Once, Repeat, Successors, Zip};

use petrary_macros::built_in;

use super::function;
use super::order::extreme;
use crate::calls::CallArguments;
use crate::calls::closure::{call_value, for_many_calls};
#[cfg(not(feature = "glam"))]
pub use crate::calls::names::{NoBuilder as vec2, NoBuilder as vec3, NoBuilder as vec4};
use crate::iterators::Adapter;
#[cfg(feature = "glam")]
pub use crate::other_crates::vectors::{vec2, vec3, vec4};
use crate::types::DeviceType;
use crate::values::aggregates::array_from_fn;
use crate::values::operators::{Operator, op};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue};
use crate::values::std_traits::CopyingClone;

#[built_in(std::mem::replace)]
pub fn replace<T>(place: &mut T, new: T) -> T {
    let old = *place;
    *place = new;
    old
}

#[built_in(std::mem::swap)]
pub fn swap<T>(a: &mut T, b: &mut T) {
    *b = std::mem::replace(a, *b);
}

#[built_in(std::mem::take)]
pub fn take<T: Default>(place: &mut T) -> T {
    std::mem::replace(place, T::default())
}

#[built_in(std::mem::drop)]
pub fn drop<T>(_: T) {}

// Both give the host's answer, as Rust's meaning requires.
#[built_in(std::mem::size_of)]
pub fn size_of<T>() -> usize {
    const { std::mem::size_of::<T>() }
}

#[built_in(std::mem::align_of)]
pub fn align_of<T>() -> usize {
    const { std::mem::align_of::<T>() }
}

#[built_in(std::convert::identity)]
pub fn identity<T>(value: T) -> T {
    value
}

#[built_in(std::cmp::min)]
pub fn min<T: Ord>(_: T, _: T) -> T {
    function!(cx, [a b] extreme(cx, <T as Operator<op::PartialOrd, ()>>::emit, [a, b], false))
}

#[built_in(std::cmp::max)]
pub fn max<T: Ord>(_: T, _: T) -> T {
    function!(cx, [a b] extreme(cx, <T as Operator<op::PartialOrd, ()>>::emit, [a, b], true))
}

#[built_in(std::cmp::min_by)]
pub fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    if compare(&a, &b).is_gt() { b } else { a }
}

#[built_in(std::cmp::max_by)]
pub fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    if compare(&a, &b).is_gt() { a } else { b }
}

#[built_in(std::array::from_fn)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(_: F) -> [T; N] {
    function!(cx, [element] {
        let element = for_many_calls(cx, RawPlace::temporary(cx, element));
        array_from_fn(cx, <[T; N]>::device_layout(), N as u64, &|index| {
            let arguments = CallArguments::new(vec![RawValue::usize(index)]);
            call_value(cx, element.clone(), arguments, T::device_layout)
        })
    })
}

#[built_in(std::iter::zip)]
pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> {
    a.into_iter().zip(b)
}

#[built_in(std::iter::once)]
pub fn once<T>(_: T) -> Once<T> {
    function!(cx, [item] {
        let is_some = cx.ir().bool(true);
        Adapter::values(cx, (is_some, item.values).into_values(), ())
    })
}

#[built_in(std::iter::repeat)]
pub fn repeat<T: Copy>(_: T) -> Repeat<T> {
    function!(cx, [item] Adapter::values(cx, item.values, ()))
}

#[built_in(std::iter::successors)]
pub fn successors<T, F: FnMut(&T) -> Option<T>>(_: Option<T>, _: F) -> Successors<T, F> {
    function!(cx, [first next] Adapter::values(cx, first.values, next.values))
}

#[built_in(<T as Clone>::clone)]
pub fn clone<T: Clone + CopyingClone>(value: &T) -> T {
    *value
}

#[built_in(<T as Default>::default)]
pub fn default<T: Default>() -> T {
    T::default()
}

#[built_in(<T as From<Source>>::from)]
pub fn from<T: From<Source>, Source>(source: Source) -> T {
    T::from(source)
}

#[built_in(<Source as Into<T>>::into)]
pub fn into<Source: Into<T>, T>(source: Source) -> T {
    source.into()
}

#[built_in(<T as TryFrom<Source>>::try_from)]
pub fn try_from<T: TryFrom<Source>, Source>(source: Source) -> Result<T, T::Error> {
    T::try_from(source)
}

#[built_in(<T as Ord>::cmp)]
pub fn cmp<T: Ord>(_: &T, _: &T) -> Ordering {
    function!(cx, [a b] <T as Operator<op::Ord, ()>>::emit(cx, a.referent(cx), b))
}
