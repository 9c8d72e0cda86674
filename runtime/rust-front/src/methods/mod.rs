//! The methods of the standard library's types.
//!
//! For a function `f`, expanded code names `f_fn_on_device` in a call by path, and `f_on_device` in
//! a method call.
//!
//! A method is a row in a [`methods`] table, which emits IR, or stands in a `#[built_in]` impl.
//! There its body is device code, or else a [`function`] that emits IR.
//!
//! A table's methods take `self` just as the standard library's do, so that rustc finds them at the
//! same step of its lookup. An inherent method must also win over a user's trait at that step. So
//! it is also implemented for the type that rustc tries just before: `MethodProbe<T>` before `T`
//! itself, and `&mut &T` before the `T` behind a reference.

mod conversion;
mod float;
mod int;
mod iterator;
mod narrow_float;
mod number;
mod option;
mod order;
mod slice;
pub mod std_functions;

#[cfg(any(feature = "glam", feature = "num-complex"))]
pub(crate) use iterator::Summed;
pub use option::Message;

/// The traits that hold the methods, for expanded code to import.
pub mod tables {
    pub use super::conversion::{
        attempts_from::*, clones::*, conversions_from::*, conversions_into::*, defaults::*,
    };
    pub use super::float::{FloatMethods as _, PrimitiveFloatMethods as _};
    pub use super::int::{IntMethods as _, SignedMethods as _, UnsignedMethods as _};
    pub use super::iterator::{
        adapters::*, consumers::*, exact_sizes::*, into_iterators::*, peekables::*,
    };
    pub use super::narrow_float::NarrowFloatMethods as _;
    pub use super::option::{bools::*, nested_options::*, options::*, results::*};
    pub use super::order::{
        extremes::*, float_orders::*, orderings::*, partial_orders::*, ranges::*, total_orders::*,
    };
    pub use super::slice::{SliceMethods as _, SliceMutMethods as _, arrays::*, searches::*};
    pub use crate::library::image::PixelMethods as _;
}

/// Makes a [`DeviceFunction`](crate::calls::DeviceFunction) from a body that sees each parameter as
/// a [`RawValue`](crate::values::raw::RawValue), or passes on one that is already made.
macro_rules! function {
    ($function:expr) => {
        $function
    };
    ($cx:ident, [$($param:ident)*] $body:expr) => {
        $crate::calls::DeviceFunction::new(&[], |$cx, mut _arguments| {
            let _ = $cx;
            $(let $param = _arguments.next_raw();)*
            let result = $body;
            $crate::values::raw::IntoValues::into_values(result)
        })
    };
}
pub(super) use function;

/// Defines a trait with a table of methods, and implements it for the listed types. The rows after
/// a lone `;` are associated functions, without `self`.
///
/// `number` is the last parameter of [`DeviceMethod`](crate::calls::DeviceMethod). The deprecation
/// is the mark of `#[device]` that the macros look for.
macro_rules! methods {
    (
        $name:ident $own:tt for $owners:tt, self: $receiver:ty; $($rest:tt)*
    ) => {
        $crate::methods::methods! {
            $name $own for $owners, self: $receiver, number: u8; $($rest)*
        }
    };
    (
        $name:ident[$($own:ident: $own_bound:path),* $(; $($more:tt)*)?] for [$($owner:ty),*],
        self: $receiver:ty, number: $number:ty; $cx:ident;
        $(
            fn $method:ident $([$($generics:tt)*])? ($($param:ident: $ty:ty),*) -> $result:ty =
                $body:expr $(, where $bounded:ty: $bound:path)?;
        )*
        $(; $(
            fn $plain:ident $([$($plain_generics:tt)*])? ($($plain_param:ident: $plain_ty:ty),*)
                -> $plain_result:ty = $plain_body:expr;
        )*)?
    ) => { pastey::paste! {
        #[allow(clippy::type_complexity, reason = "they mirror the standard library")]
        #[allow(clippy::wrong_self_convention, reason = "they mirror the standard library")]
        pub trait $name<$($own: $own_bound),*> $(where $($more)*)? {
            $(
                #[deprecated(since = "TBD")]
                fn [<$method _fn_on_device>] $(<$($generics)*>)? (_: &())
                -> $crate::calls::DeviceFunction<$crate::calls::params!($($ty),*), $result>
                $(where $bounded: $bound)? {
                    $crate::methods::function!($cx, [$($param)*] $body)
                }

                #[deprecated(since = "TBD")]
                fn [<$method _on_device>] $(<$($generics)*>)? (self: $receiver, _: &())
                -> $crate::calls::DeviceMethod<
                    impl $crate::calls::EmitterFactory,
                    $crate::calls::params!($($ty),*),
                    $result,
                    $number,
                > $(where $bounded: $bound)? {
                    $crate::calls::DeviceMethod::new(|| {
                        let function: $crate::calls::DeviceFunction<
                            $crate::calls::params!($($ty),*),
                            $result,
                        > = Self::[<$method _fn_on_device>](&());
                        function.emit
                    })
                }
            )*
            $($(
                #[deprecated(since = "TBD")]
                fn [<$plain _fn_on_device>] $(<$($plain_generics)*>)? (_: &())
                -> $crate::calls::DeviceFunction<
                    $crate::calls::params!($($plain_ty),*),
                    $plain_result,
                > {
                    $crate::methods::function!($cx, [$($plain_param)*] $plain_body)
                }
            )*)?
        }

        $crate::methods::methods!(@impls $name [$($own: $own_bound),*] [$($($more)*)?] $($owner),*);
    }};
    (@impls $name:ident $own:tt $more:tt $($owner:ty),*) => {
        $($crate::methods::methods!(@impl $name $own $more $owner);)*
    };
    (@impl $name:ident [$($own:ident: $bound:path),*] [$($more:tt)*] $owner:ty) => {
        impl<$($own: $bound),*> $name<$($own),*> for $owner where $($more)* {}
    };
}
pub(crate) use methods;

/// Like [`methods`], for each number type `T` with these bounds. A method's body sees each
/// parameter as the method of `RawValue` after `as` gives it: `scalar` or `operand`.
macro_rules! number_methods {
    (
        $name:ident for [$bound:ident $(+ $more:ident)?], number: $number:ty, as $view:ident;
        $cx:ident;
        $(fn $method:ident($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*
        ; $($plain:tt)*
    ) => {
        $crate::methods::methods! {
            $name[T: $bound; Self: Sized $(, T: $more)?]
            for [T, $crate::values::typed::MethodProbe<T>, &mut &T, &mut &mut T],
            self: Self, number: $number;
            $cx;
            $(fn $method($($param: $ty),*) -> $result = {
                $(let $param = $param.$view();)*
                $body
            };)*
            ; $($plain)*
        }
    };
}
use number_methods;
