//! The device library: the functions that device code has beyond Rust's own. On the host, they act
//! as in a launch of one work-item.

#[deny(missing_docs)]
pub mod atomic;
pub mod bytes;
pub mod enqueue;
#[deny(missing_docs)]
pub mod group;
pub mod image;
pub(crate) mod print;
pub mod shared;
mod shuffles;
#[deny(missing_docs)]
pub mod sub_group;

/// Defines functions as `#[device]` would. Each row has a signature, the body for the host, and an
/// expression that emits the IR for a device.
macro_rules! library {
    ($cx:ident; $(
        $(#[$doc:meta])*
        fn $name:ident $([$generic:ident: $($bounds:tt)*])? ($($param:ident: $ty:ty),*)
            -> $result:ty $host:block $device:expr;
    )*) => {$(
        $(#[$doc])*
        #[allow(clippy::unused_unit, reason = "each row names its result")]
        pub fn $name $(<$generic: $($bounds)*>)? ($($param: $ty),*) -> $result $host

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        pub enum $name {}

        impl $name {
            #[doc(hidden)]
            #[allow(clippy::type_complexity, reason = "it mirrors the function")]
            pub fn on_device $(<$generic: $($bounds)*>)? (_: &())
            -> $crate::calls::DeviceFunction<$crate::calls::params!($($ty),*), $result> {
                $crate::methods::function!($cx, [$($param)*] $device)
                    .with_host_function(&$name $(::<$generic>)?)
            }
        }
    )*};
}
use library;
