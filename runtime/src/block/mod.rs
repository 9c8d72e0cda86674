//! Blocks: the layer that joins the Rust front end to the runtime.
//!
//! `petrary-rust-front` translates a block's code to IR. This module captures the host's values and
//! buffers, calls the front end at a block's first launch on a device, and binds the arguments.

#![allow(missing_docs, reason = "what the crate does not export is hidden")]

pub(crate) mod capture;
#[deny(missing_docs)]
pub mod library;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

pub use capture::Constant;
use capture::{CaptureList, ErasedCaptures};
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{self, Module, Number};
use petrary_rust_front::expansion::DeviceFunction;
use petrary_rust_front::{
    BlockBuilder, BlockInfo, BufferElement, Index, KernelParameterList, LoweredModule,
    PrintFormatter, StagingContext, TypeToken, TypedValue, lower_block, lower_function,
};

use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::formatters;
use crate::launch::ArgumentList;
use crate::plain::Plain;
use crate::program::{CompilationUnit, LoadedKernel, ProgramInstance, Source};
use crate::range::Range;

/// The items that the macros' expansions name. They are no part of the public API.
pub mod expansion {
    pub use petrary_rust_front::expansion::*;

    pub use super::capture::{AllElements, check};
    pub use super::kernel_source;

    /// The traits whose methods expanded code calls.
    pub mod prelude {
        pub use petrary_rust_front::expansion::prelude::*;

        #[cfg(feature = "cust")]
        pub use crate::block::capture::CaptureForeign as _;
        pub use crate::block::capture::{
            Capture as _, CaptureMut as _, HostSlice as _, HostText as _, HostValue as _,
        };
    }
}

/// A Rust kernel, with the values and buffers that it captured. [`block!`](crate::block!) makes
/// one, and [`Queue::enqueue`](crate::Queue::enqueue) launches it.
#[must_use = "a block runs only when it is enqueued"]
pub struct Block<'a> {
    /// The type of the builder closure, which differs for each instance of a generic function.
    id: TypeId,
    info: &'static BlockInfo,
    builder: Box<BlockBuilder<'a>>,
    captures: ErasedCaptures<'a>,
}

impl<'a> Block<'a> {
    #[doc(hidden)]
    pub fn new<C: CaptureList<'a>, F>(
        info: &'static BlockInfo,
        _: TypeToken<C>,
        list: C,
        body: F,
    ) -> Self
    where
        F: Fn(&StagingContext, C::Places, [TypedValue<usize>; 3]) -> TypedValue<()> + 'a,
    {
        let mut captures = ErasedCaptures::default();
        list.add_to(&mut captures);
        let builder: Box<BlockBuilder<'a>> = Box::new(move |cx, places, global_id| {
            body(cx, C::places(&mut places.into_iter()), global_id);
        });
        Self { id: typeid::of::<F>(), info, builder, captures }
    }

    pub(crate) fn arguments(&self) -> &ArgumentList<'a> {
        &self.captures.arguments
    }

    /// Checks that the block fits the range, and returns its kernel for the device. The first call
    /// for a device translates the block to IR, and compiles it.
    pub(crate) fn kernel(&self, device: &Device, range: Range) -> Result<Arc<LoadedKernel>> {
        let indices = self.info.indices;
        let dimensions = range.size.dimensions;
        if indices != 0 && indices != dimensions {
            let block = self.info;
            let range = range.size;
            return Err(Error::invalid(format!(
                "{block} is for a {indices}-D range, and {range} is {dimensions}-D"
            )));
        }
        device.blocks().get_or_build((self.id, self.captures.constants.clone()), || {
            let name = self.info.to_string();
            let _span = crate::trace::step!("build", &name);
            let ErasedCaptures { params, constants, .. } = &self.captures;
            let lowered = petrary_jit::observe::stage("write IR", || {
                lower_block(self.info, params, constants, &self.builder)
            });
            let unit = CompilationUnit::of_block(name, finish_lowering(lowered)?, device.target())?;
            device.load_kernel(&ProgramInstance::new(unit), 0)
        })
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block({}:{})", self.info.file, self.info.line)
    }
}

/// Tells the front end that buffers hold [`Plain`] types.
pub struct PlainElements;

impl<T: Plain> BufferElement<T> for PlainElements {
    const NUMBER: Option<Number> = T::NUMBER;
}

/// Implements `kernel!`: translates a device function, and returns it as a source in the IR's text
/// form.
pub fn kernel_source<I: Index, Rest: KernelParameterList<PlainElements>>(
    name: &str,
    function: DeviceFunction<(TypeToken<I>, Rest), ()>,
) -> Result<Source> {
    let module = finish_lowering(lower_function(name, function))?;
    Ok(Source::new(name, petrary_jit::with_stack_for(&module, || ir::text::print(&module))))
}

/// Registers the formatters that the module's `print!`s need, and returns the module.
fn finish_lowering(lowered: Result<LoweredModule, Diagnostic>) -> Result<Module> {
    let lowered = lowered.map_err(|error| Error::build(&[error]))?;
    for PrintFormatter { key, format } in lowered.formatters {
        formatters::register(key, format);
    }
    Ok(lowered.module)
}
