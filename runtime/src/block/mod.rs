//! Rust blocks: what `block!` and `#[device]` expand to.
//!
//! The macros keep the shape of the user's code, and turn each expression into a call that writes IR. A value of type `T`
//! becomes a [`Val<T>`], so rustc infers and checks the same types as it would on the host. That code runs once for each
//! instance of a block and device, at its first launch.

#![allow(missing_docs, reason = "all but `Block` and `Scalar` is hidden")]

mod capture;
mod context;
mod control;
mod data;
mod elements;
mod float_methods;
mod int_methods;
mod operators;
mod place;
#[cfg(doctest)]
mod refusals;
mod runaway;
mod steps;
mod value;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use capture::Captures;
use context::Context;
pub use value::Scalar;
use value::Val;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::Passed;
use crate::program::Built;
use crate::range::Range;

/// What expanded code names. It is no part of the interface.
pub mod expansion {
    pub use super::capture::Spec;
    pub use super::context::Context;
    pub use super::control::Exit;
    pub use super::data::{StagedOf, constant};
    pub use super::operators::*;
    pub use super::place::{Slice, SliceMut, Variable, element, element_mut, shared, unique};
    pub use super::steps::{Iterate, contains, steps};
    pub use super::value::{Scalar, Val, coerce, literal};
    pub use petrary_jit::ir::Inlining;

    /// The traits whose methods it calls.
    pub mod prelude {
        pub use super::super::capture::{Capture as _, CaptureMut as _, HostSlice as _};
        pub use super::super::float_methods::FloatMethods as _;
        pub use super::super::int_methods::{
            Conversions as _, IntMethods as _, OrdMethods as _, SignedMethods as _, UnsignedMethods as _,
        };
    }
}

/// Code for each work-item, with the values and buffers that it captured. [`block!`](crate::block!) makes one.
#[must_use = "a block runs only when it is enqueued"]
pub struct Block<'a> {
    /// The type of the closure that writes the code. It differs for each instance of a generic function.
    id: TypeId,
    spec: &'static capture::Spec,
    write: Box<dyn Fn(&Context) + 'a>,
    pub(crate) arguments: Passed<'a>,
}

impl<'a> Block<'a> {
    #[doc(hidden)]
    pub fn new<C: Captures<'a>, F>(spec: &'static capture::Spec, captures: C, body: F) -> Self
    where
        F: Fn(&Context, C::Staged, [Val<usize>; 3]) + 'a,
    {
        let mut arguments = Passed::new();
        captures.pass(&mut arguments);
        let write = Box::new(move |cx: &Context| body(cx, C::declare(cx, spec.captures), cx.global_id()));
        Self { id: typeid::of::<F>(), spec, write, arguments }
    }

    pub(crate) fn kernel(&self, device: &Device, range: Range) -> Result<Arc<Built>> {
        let (indices, dimensions) = (self.spec.indices, range.size.dimensions);
        if indices != 0 && indices != dimensions {
            let (block, range) = (self.spec, range.size);
            return Err(Error::invalid(format!("{block} is for a {indices}-D range, and {range} is {dimensions}-D")));
        }
        device.loader().block(self.id, || {
            let cx = Context::for_kernel();
            (self.write)(&cx);
            Built::of_block(device, self.spec.to_string(), cx.finish().map_err(|error| Error::build(&[error]))?)
        })
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block({}:{})", self.spec.file, self.spec.line)
    }
}
