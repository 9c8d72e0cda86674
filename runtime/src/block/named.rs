//! A device function as a kernel of its own, in the IR's text form.

use std::any::type_name;

use petrary_jit::ir::{self, Range};

use super::capture::{declare_buffer, declare_value};
use super::context::Context;
use super::function::{Arguments, Function};
use super::item::Item;
use super::spot::Spot;
use super::types::{Data, Index, Staged};
use super::value::{Ty, Val};
use crate::error::{Error, Result};
use crate::plain::Plain;
use crate::program::Source;

pub fn source<I: Index, Rest: Parameters + Default>(
    name: &str,
    function: Function<(Ty<I>, Rest), ()>,
) -> Result<Source> {
    let write = |cx: &Context| {
        let index = cx.range(Range::GlobalId);
        let mut arguments =
            vec![Item { shape: I::device_shape(), values: index[..I::DIMENSIONS].into() }];
        Rest::declare(cx, &function.names[1..], &mut arguments);
        (function.write)(cx, Arguments::of(arguments));
    };
    let module = Context::module(name, &write).map_err(|error| Error::build(&[error]))?;
    Ok(Source::new(name, petrary_jit::with_stack_for(&module, || ir::text::print(&module))))
}

/// A parameter of a named kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a `{Self}`; it takes slices, and what a block can capture"
)]
pub trait Parameter: Staged {
    fn declare(cx: &Context, name: &str) -> Spot;
}

#[diagnostic::do_not_recommend]
impl<T: Data> Parameter for T {
    fn declare(cx: &Context, name: &str) -> Spot {
        declare_value(cx, name, type_name::<T>(), T::device_shape())
    }
}

impl<T: Data + Plain> Parameter for &[T] {
    fn declare(cx: &Context, name: &str) -> Spot {
        declare_buffer::<T>(cx, name)
    }
}

impl<T: Data + Plain> Parameter for &mut [T] {
    fn declare(cx: &Context, name: &str) -> Spot {
        declare_buffer::<T>(cx, name)
    }
}

/// A list of [`Ty`].
pub trait Parameters {
    fn declare(cx: &Context, names: &[&str], to: &mut Vec<Item>);
}

impl Parameters for () {
    fn declare(_: &Context, _: &[&str], _: &mut Vec<Item>) {}
}

impl<T: Parameter, Rest: Parameters> Parameters for (Ty<T>, Rest) {
    fn declare(cx: &Context, names: &[&str], to: &mut Vec<Item>) {
        to.push(
            Val::<T>::new(T::declare(cx, names[0]).adjusted(cx, &T::device_shape())).into_item(),
        );
        Rest::declare(cx, &names[1..], to);
    }
}
