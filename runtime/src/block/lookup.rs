//! The receiver types that rustc's method lookup tries before the device method's own.
//!
//! rustc tries `T`, `&T` and `&mut T`, then the same for the target of `T`, and last an array as a
//! slice. The first type with a method of that name wins, with or without `#[device]`. So expanded
//! code proves that none of the earlier types has such a method. Nothing here runs.

use std::marker::PhantomData;
use std::ops::Deref;

use super::function::Method;
use super::value::{Place, Ty, never};

/// The step at which the search for the receiver type `Wanted` has reached `T`. `Tried` lists the
/// earlier types in nested pairs, latest first.
///
/// Each step dereferences to the next, and only the step that offers `Wanted` has the method
/// `earlier`. So rustc's own lookup of that method compares the types.
pub struct Level<'a, T: ?Sized, Wanted, Tried>(PhantomData<(&'a T, Wanted, Tried)>);

impl<F, Wanted, Rest, R, Number> Ty<Method<F, (Ty<Wanted>, Rest), R, Number>> {
    /// Starts the search for this method's receiver type at the place's own type. The list of tried
    /// types ends in `padding`.
    pub fn search<'a, T: ?Sized, Tried>(
        self,
        _: &Place<T>,
        _padding: Tried,
    ) -> Level<'a, T, Wanted, Tried> {
        never()
    }
}

/// The list of tried types after all three candidates of a step.
type After<'a, T, Tried> = (&'a mut T, (&'a T, (T, Tried)));

impl<'a, T: Deref<Target: 'a>, Wanted, Tried> Deref for Level<'a, T, Wanted, Tried> {
    type Target = Level<'a, T::Target, Wanted, After<'a, T, Tried>>;

    fn deref(&self) -> &Self::Target {
        never()
    }
}

/// Each row has a step's type, a receiver type that the step offers, and the list of the types that
/// are tried before that receiver.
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
