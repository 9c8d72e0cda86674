//! Numbers and tuples of them, as they cross from the host: captured, or as constants.

use super::context::Context;
use super::value::{Scalar, Staged, Val, literal};
use crate::launch::Pass;

#[diagnostic::on_unimplemented(
    message = "a device cannot compute with `{Self}`",
    note = "devices have integers of up to 64 bits, floats, `bool` and tuples of them"
)]
pub trait Data: Copy {
    type Staged: Staged;

    fn constant(self, cx: &Context) -> Self::Staged;
    /// One argument for each number.
    fn pass<'a>(self, to: &mut impl Extend<Pass<'a>>);
}

/// What stands for a type whose name may be an alias of a tuple.
pub type StagedOf<T> = <T as Data>::Staged;

pub fn constant<T: Data>(cx: &Context, value: T) -> T::Staged {
    value.constant(cx)
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Data for T {
    type Staged = Val<T>;

    fn constant(self, cx: &Context) -> Val<T> {
        literal(cx, self)
    }

    fn pass<'a>(self, to: &mut impl Extend<Pass<'a>>) {
        to.extend([Pass::number(T::DEVICE_NUMBER, self.device_bits(), std::any::type_name::<T>)]);
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Data),*> Data for ($($part,)*) {
            type Staged = ($($part::Staged,)*);

            fn constant(self, cx: &Context) -> Self::Staged {
                ($(self.$index.constant(cx),)*)
            }

            fn pass<'a>(self, to: &mut impl Extend<Pass<'a>>) {
                $(self.$index.pass(to);)*
            }
        }
    )*};
}
super::value::for_tuples!(tuples);
