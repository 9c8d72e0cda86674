//! Rust blocks: what `block!` and `#[device]` expand to.
//!
//! The macros keep the shape of the user's code, and turn each expression into a call that writes
//! IR. A value of type `T` becomes a [`value::Val<T>`], for which rustc infers the same `T` as on
//! the host; the work is done on [`shape::Shape`]s, which describe those types. That code runs once
//! for each instance of a block and device, at its first launch.

#![allow(missing_docs, reason = "what the crate does not export is hidden")]

pub(crate) mod capture;
mod context;
mod control;
mod function;
mod item;
pub mod library;
mod lookup;
mod methods;
mod named;
mod operators;
mod pattern;
pub(crate) mod print;
mod shape;
mod spot;
mod steps;
mod types;
mod uniformity;
mod value;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

pub use capture::Constant;
use capture::{Captures, List, Spec};
use context::Context;
use spot::Spot;
pub(crate) use types::Atoms;
pub use types::{Data, Index, Scalar, Word};
use value::{Ty, Val};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::Passed;
use crate::program::Built;
use crate::range::Range;

/// What expanded code names. It is no part of the interface.
pub mod expansion {
    pub use petrary_jit::ir::{Inlining, Number, Values};

    pub use super::capture::{Elements, Seen, Spec, check, seen};
    pub use super::context::Context;
    pub use super::control::Exit;
    pub use super::function::{Finder, Function, Method, method};
    pub use super::item::Item;
    pub use super::library::children::child;
    pub use super::named::source;
    pub use super::operators::{Operator, Structural, assign, cast, invert, op, operate};
    pub use super::pattern::{Bound, Mode, Pattern};
    pub use super::print::print;
    pub use super::shape::Shape;
    pub use super::spot::Spot;
    pub use super::steps::begin_for;
    pub use super::types::{Atoms, Staged};
    pub use super::value::{Ty, array, constant, element_of, literal, never, pair, repeat, unit};

    /// The macros that device code has, each under a name that no user's has.
    pub mod standard_macros {
        pub use std::{
            assert as __petrary_assert, assert_eq as __petrary_assert_eq,
            assert_ne as __petrary_assert_ne, debug_assert as __petrary_debug_assert,
            debug_assert_eq as __petrary_debug_assert_eq,
            debug_assert_ne as __petrary_debug_assert_ne, matches as __petrary_matches,
            print as __petrary_print, println as __petrary_println, todo as __petrary_todo,
            unimplemented as __petrary_unimplemented, unreachable as __petrary_unreachable,
        };
    }

    /// The traits whose methods it calls.
    pub mod prelude {
        pub use super::super::capture::{
            Capture as _, CaptureMut as _, HostSlice as _, HostText as _, HostValue as _,
        };
        pub use super::super::methods::*;
        pub use super::super::print::Printable as _;
    }
}

type Write<'a> = dyn Fn(&Context, Vec<Spot>) + 'a;

/// Code for each work-item, with the values and buffers that it captured. [`block!`](crate::block!)
/// makes one.
#[must_use = "a block runs only when it is enqueued"]
pub struct Block<'a> {
    /// The type of the closure that writes the code. It differs for each instance of a generic
    /// function.
    id: TypeId,
    spec: &'static Spec,
    write: Box<Write<'a>>,
    captures: Captures<'a>,
}

impl<'a> Block<'a> {
    #[doc(hidden)]
    pub fn new<C: List<'a>, F>(spec: &'static Spec, _: Ty<C>, list: C, body: F) -> Self
    where
        F: Fn(&Context, C::Places, [Val<usize>; 3]) -> Val<()> + 'a,
    {
        let mut captures = Captures::default();
        list.add_to(&mut captures);
        let write = Box::new(move |cx: &Context, spots: Vec<Spot>| {
            body(
                cx,
                C::places(&mut spots.into_iter()),
                cx.range(petrary_jit::ir::Range::GlobalId).map(Val::new),
            );
        });
        Self { id: typeid::of::<F>(), spec, write, captures }
    }

    pub(crate) fn arguments(&self) -> &Passed<'a> {
        &self.captures.arguments
    }

    pub(crate) fn kernel(&self, device: &Device, range: Range) -> Result<Arc<Built>> {
        let indices = self.spec.indices;
        let dimensions = range.size.dimensions;
        if indices != 0 && indices != dimensions {
            let block = self.spec;
            let range = range.size;
            return Err(Error::invalid(format!(
                "{block} is for a {indices}-D range, and {range} is {dimensions}-D"
            )));
        }
        device.blocks().block((self.id, self.captures.constants.clone()), || {
            let write = |cx: &Context| {
                (self.write)(
                    cx,
                    self.captures
                        .declare(cx.at(self.spec.file, self.spec.line, 1), self.spec.captures),
                );
            };
            let name = self.spec.to_string();
            let _span = crate::trace::step!("build", &name);
            let module =
                petrary_jit::observe::stage("write IR", || Context::module("block", &write));
            Built::of_block(device, name, module.map_err(|error| Error::build(&[error]))?)
        })
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block({}:{})", self.spec.file, self.spec.line)
    }
}
