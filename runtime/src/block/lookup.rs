//! The receiver types that rustc tries for a method call before the one that a device's method has.
//!
//! rustc tries `T`, `&T` and `&mut T`, then the same for what `T` dereferences to, and last an
//! array as a slice. The first type with a method of that name wins, whether or not it has
//! `#[device]`. So expanded code shows that none of the earlier types has one. Nothing here runs.

use std::marker::PhantomData;
use std::ops::Deref;

use super::function::Method;
use super::value::{Place, Ty, never};

/// The search for the receiver type `Wanted` has come to `T`. `Tried` is a list in nested pairs,
/// the latest first.
///
/// Only the level that has `Wanted` has the method `earlier`, and each dereferences to the next. So
/// rustc's own search for that method compares the types.
pub struct Level<'a, T: ?Sized, Wanted, Tried>(PhantomData<(&'a T, Wanted, Tried)>);

impl<F, Wanted, Rest, R, Number> Ty<Method<F, (Ty<Wanted>, Rest), R, Number>> {
    /// Starts the search for this method's receiver type at the place's own type. The list ends in
    /// `padding`.
    pub fn search<'a, T: ?Sized, Tried>(
        self,
        _: &Place<T>,
        _padding: Tried,
    ) -> Level<'a, T, Wanted, Tried> {
        never()
    }
}

/// The list once all three types of a level have been tried.
type After<'a, T, Tried> = (&'a mut T, (&'a T, (T, Tried)));

impl<'a, T: Deref<Target: 'a>, Wanted, Tried> Deref for Level<'a, T, Wanted, Tried> {
    type Target = Level<'a, T::Target, Wanted, After<'a, T, Tried>>;

    fn deref(&self) -> &Self::Target {
        never()
    }
}

/// Each line has a level's type, the receiver type that it has, and the list of those before that.
macro_rules! levels {
    ($([$($generics:tt)*] $ty:ty, $wanted:ty => $earlier:ty;)*) => {$(
        impl<'a, Tried, $($generics)*> Level<'a, $ty, $wanted, Tried> {
            pub fn earlier(&self) -> $earlier {
                never()
            }
        }
    )*};
}
levels! {
    [T] T, T => Tried;
    [T] T, &T => (T, Tried);
    [T] T, &mut T => (&'a T, (T, Tried));
    [T] [T], &[T] => Tried;
    [T] [T], &mut [T] => (&'a [T], Tried);
    [T, const N: usize] [T; N], &[T] => After<'a, [T; N], Tried>;
    [T, const N: usize] [T; N], &mut [T] => (&'a [T], After<'a, [T; N], Tried>);
}
