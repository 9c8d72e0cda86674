//! The receiver types that rustc's method lookup tries before the device method's own.
//!
//! rustc tries `T`, `&T` and `&mut T`, then the same for the target of `T`, and last an array as a
//! slice. The first type with a method of that name wins, with or without `#[device]`. So expanded
//! code proves that none of the earlier types has such a method. Nothing here runs.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::calls::DeviceMethod;
use crate::values::typed::{TypeToken, TypedPlace, never};

/// The step at which the search for the receiver type `Wanted` has reached `T`. `Tried` lists the
/// earlier types in nested pairs, latest first.
///
/// Each step dereferences to the next, and only the step that offers `Wanted` has the method
/// `earlier`. So rustc's own lookup of that method compares the types.
pub struct AutoderefStep<'a, T: ?Sized, Wanted, Tried>(PhantomData<(&'a T, Wanted, Tried)>);

impl<F, Wanted, Rest, R, Number> TypeToken<DeviceMethod<F, (TypeToken<Wanted>, Rest), R, Number>> {
    /// Starts the search for this method's receiver type at the place's own type. The list of tried
    /// types ends in `padding`.
    pub fn search<'a, T: ?Sized, Tried>(
        self,
        _: &TypedPlace<T>,
        _padding: Tried,
    ) -> AutoderefStep<'a, T, Wanted, Tried> {
        never()
    }
}

/// The list of tried types after all three candidates of a step.
type TriedAfterStep<'a, T, Tried> = (&'a mut T, (&'a T, (T, Tried)));

impl<'a, T: Deref<Target: 'a>, Wanted, Tried> Deref for AutoderefStep<'a, T, Wanted, Tried> {
    type Target = AutoderefStep<'a, T::Target, Wanted, TriedAfterStep<'a, T, Tried>>;

    fn deref(&self) -> &Self::Target {
        never()
    }
}

/// Each row has a step's type, a receiver type that the step offers, and the list of the types that
/// are tried before that receiver.
macro_rules! autoderef_steps {
    ($([$($generics:tt)*] $ty:ty, $wanted:ty => $earlier:ty;)*) => {$(
        impl<'a, Tried, $($generics)*> AutoderefStep<'a, $ty, $wanted, Tried> {
            pub fn earlier(&self) -> $earlier {
                never()
            }
        }
    )*};
}
autoderef_steps! {
    [T] T, T => Tried;
    [T] T, &T => (T, Tried);
    [T] T, &mut T => (&'a T, (T, Tried));
    [T] [T], &[T] => Tried;
    [T] [T], &mut [T] => (&'a [T], Tried);
    [T, const N: usize] [T; N], &[T] => TriedAfterStep<'a, [T; N], Tried>;
    [T, const N: usize] [T; N], &mut [T] => (&'a [T], TriedAfterStep<'a, [T; N], Tried>);
}
