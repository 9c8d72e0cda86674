//! The methods of the standard library's types.
//!
//! Expanded code calls `f` by its path as `f_fn_on_device`, and with a dot as `f_on_device`.

mod collections;
mod float;
mod int;

pub use collections::{
    BoolMethods as _, IntervalMethods as _, IntoIterMethod as _, IteratorMethods as _, OptionMethods as _,
    SliceMethods as _,
};
pub use float::FloatMethods as _;
pub use int::{
    IntMethods as _, IntoMethod as _, OrdMethods as _, ScalarMethods as _, SignedMethods as _, UnsignedMethods as _,
};

/// A [`Function`](super::function::Function) whose body has an [`Item`](super::item::Item) for each parameter.
macro_rules! function {
    ($cx:ident, [$($param:ident)*] $body:expr) => {
        $crate::block::function::Function::new(&[], |$cx, mut _arguments| {
            let _ = $cx;
            $(let $param = _arguments.item();)*
            let result = $body;
            $crate::block::item::IntoValues::into_values(result)
        })
    };
}
pub(super) use function;

/// A trait of methods for these types. Those after a `;` have no `self`.
macro_rules! methods {
    (
        $name:ident[$($own:ident: $own_bound:path),* $(; $($more:tt)*)?] for [$($owner:ty),*]; $cx:ident;
        $(fn $method:ident $([$($generics:tt)*])? ($($param:ident: $ty:ty),*) -> $result:ty = $body:expr
            $(, where $bounded:ty: $bound:path)?;)*
        $(; $(fn $plain:ident $([$($plain_generics:tt)*])? ($($plain_param:ident: $plain_ty:ty),*) -> $plain_result:ty =
            $plain_body:expr;)*)?
    ) => { pastey::paste! {
        #[allow(clippy::type_complexity, clippy::wrong_self_convention, reason = "they mirror the standard library")]
        pub trait $name<$($own: $own_bound),*> $(where $($more)*)? {
            $(
                fn [<$method _fn_on_device>] $(<$($generics)*>)? (_: &())
                -> $crate::block::function::Function<$crate::block::function::params!($($ty),*), $result>
                $(where $bounded: $bound)? {
                    $crate::block::methods::function!($cx, [$($param)*] $body)
                }

                fn [<$method _on_device>] $(<$($generics)*>)? (&self, _: &()) -> $crate::block::function::Method<
                    impl $crate::block::function::Finder, $crate::block::function::params!($($ty),*), $result
                > $(where $bounded: $bound)? {
                    $crate::block::function::Method::new(|| {
                        let function: $crate::block::function::Function<$crate::block::function::params!($($ty),*), $result> =
                            Self::[<$method _fn_on_device>](&());
                        function.write
                    })
                }
            )*
            $($(
                fn [<$plain _fn_on_device>] $(<$($plain_generics)*>)? (_: &())
                -> $crate::block::function::Function<$crate::block::function::params!($($plain_ty),*), $plain_result> {
                    $crate::block::methods::function!($cx, [$($plain_param)*] $plain_body)
                }
            )*)?
        }

        $crate::block::methods::methods!(@impls $name [$($own: $own_bound),*] [$($($more)*)?] $($owner),*);
    }};
    (@impls $name:ident $own:tt $more:tt $($owner:ty),*) => {
        $($crate::block::methods::methods!(@impl $name $own $more $owner);)*
    };
    (@impl $name:ident [$($own:ident: $bound:path),*] [$($more:tt)*] $owner:ty) => {
        impl<$($own: $bound),*> $name<$($own),*> for $owner where $($more)* {}
    };
}
use methods;

/// As [`methods`] for each number `T` with these bounds, where the body of a method has a `Value` for each parameter.
macro_rules! number_methods {
    (
        $name:ident for [$bound:ident $(+ $more:ident)?]; $cx:ident;
        $(fn $method:ident($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*
        ; $($plain:tt)*
    ) => {
        $crate::block::methods::methods! {
            $name[T: $bound $(; T: $more)?]
            for [T, $crate::block::value::Probe<T>, $crate::block::value::Probe<&T>, $crate::block::value::Probe<&mut T>];
            $cx;
            $(fn $method($($param: $ty),*) -> $result = {
                $(let $param = $param.one();)*
                $body
            };)*
            ; $($plain)*
        }
    };
}
use number_methods;
