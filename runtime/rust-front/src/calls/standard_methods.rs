//! The types with which expanded code proves that no inherent method of a user's type hides a
//! method of a standard trait, such as `Iterator::count`. Nothing here runs.
//!
//! Each method call imports [`standard_traits`], and denies the lint `unused_imports`. The host's
//! call uses that import if it finds one of those traits. [`Unhidden::cannot_be_hidden`] uses it in
//! all cases but one: the device has found a standard trait's method, for a user's type.

use crate::calls::DeviceMethod;
use crate::values::typed::TypeToken;

/// The standard traits whose methods a device has for users' types too.
pub mod standard_traits {
    pub use std::iter::{
        DoubleEndedIterator as _, ExactSizeIterator as _, IntoIterator as _, Iterator as _,
    };
    pub use std::prelude::rust_2024::{
        Clone as _, Into as _, Ord as _, PartialOrd as _, TryInto as _,
    };

    pub use super::Unhidden as _;
}

/// A type with `#[device]` or `#[derive(Plain)]`, which may have inherent methods of any name.
pub trait UserType {}

impl<T: UserType + ?Sized> UserType for &T {}

impl<T: UserType + ?Sized> UserType for &mut T {}

/// The owner of a [`StandardMethod`].
#[derive(Clone, Copy)]
pub struct StandardTrait;

impl StandardTrait {
    /// Passes the check of [`TypeToken::number`].
    pub fn to_ne_bytes(self) {}
}

/// The result of the builder of a standard trait's method.
pub type StandardMethod<F, Params, R> = DeviceMethod<F, Params, R, StandardTrait>;

pub trait Unhidden {
    fn cannot_be_hidden(&self) {}
}

impl<T> Unhidden for TypeToken<T> {}

impl<F, Receiver: UserType, Rest, R> TypeToken<StandardMethod<F, (TypeToken<Receiver>, Rest), R>> {
    /// Hides the method of [`Unhidden`], so that only the host's call can use the import.
    pub fn cannot_be_hidden(&self) {}
}
