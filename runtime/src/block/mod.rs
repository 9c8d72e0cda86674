//! Blocks: the layer that joins the Rust front end to the runtime.
//!
//! `petrary-rust-front` translates a block's code to IR. This module captures the host's values and
//! buffers, calls the front end at a block's first launch on a device, and binds the arguments.

#![allow(missing_docs, reason = "what the crate does not export is hidden")]

mod buffer_list;
mod callee;
pub(crate) mod capture;
#[deny(missing_docs)]
pub mod library;

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use capture::Constant;
use capture::{CaptureList, ErasedCaptures};
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{self, Module, Number};
use petrary_rust_front::expansion::DeviceFunction;
use petrary_rust_front::{
    BlockCode, BlockInfo, BufferElement, CallArguments, Index, KernelParameterList, LoweredModule,
    PrintFormatter, Signature, StagingContext, TypeToken, TypedValue, lower_block, lower_function,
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

    pub use super::callee::{CaptureFunction, HostCallee};
    pub use super::capture::{AllElements, check};
    pub use super::kernel_source;
    pub use crate::plain::Repair;

    /// The traits whose methods expanded code calls.
    pub mod prelude {
        pub use petrary_rust_front::expansion::prelude::*;

        pub use crate::block::buffer_list::NoBufferList as _;
        pub use crate::block::callee::HostFunction as _;
        #[cfg(feature = "cust")]
        pub use crate::block::capture::CaptureForeign as _;
        pub use crate::block::capture::{
            Capture as _, CaptureMut as _, HostSlice as _, HostText as _, HostValue as _,
        };
    }
}

/// Device code, with the values and buffers that it captured. [`block!`](crate::block!) makes one.
///
/// `S` is the block's signature, written as a function pointer type. A plain `Block<'_>` is a
/// kernel, which [`Queue::enqueue`](crate::Queue::enqueue) launches; it may also take no index, or
/// two or three. A block of any signature can be captured by another block, and called there. So a
/// generic function can take its caller's code:
///
/// ```
/// use petrary::{Block, Buffer, Data, Event, Plain, Queue, Result, block};
///
/// fn generate<T: Plain + Data>(
///     queue: &Queue,
///     out: &mut Buffer<T>,
///     value_at: Block<'_, fn(usize) -> T>,
/// ) -> Result<Event> {
///     queue.enqueue(out.len(), block!(|i| out[i] = value_at(i)))
/// }
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[1, 2, 3])?;
/// let mut squares = device.zeros::<i32>(3)?;
/// generate(&queue, &mut squares, block!(|i| x[i] * x[i]))?;
/// assert_eq!(queue.read(&squares)?, [1, 4, 9]);
/// # Ok::<(), petrary::Error>(())
/// ```
///
/// The captures of the inner block become arguments of the launch, and order it like any others.
/// Each combination of blocks is compiled once.
#[must_use = "a block runs only when it is enqueued, or called by one that is"]
pub struct Block<'a, S = fn(usize)> {
    code: BlockCode,
    captures: ErasedCaptures<'a>,
    signature: PhantomData<S>,
}

impl<'a, S> Block<'a, S> {
    /// Gives a block the signature that its context expects. The token comes first, so that rustc
    /// knows that signature when it checks the body.
    #[doc(hidden)]
    pub fn with_signature(_: TypeToken<S>, block: Block<'a, ()>) -> Self {
        Self { code: block.code, captures: block.captures, signature: PhantomData }
    }
}

impl<'a> Block<'a, ()> {
    #[doc(hidden)]
    pub fn new<S: Signature, C: CaptureList<'a>, B>(
        info: &'static BlockInfo,
        _: TypeToken<S>,
        _: TypeToken<C>,
        list: C,
        builder: B,
    ) -> Self
    where
        B: Copy + Fn(&StagingContext, C::Places, &mut CallArguments) -> TypedValue<S::Output>,
    {
        Self::capture(BlockCode::new::<S, _, _>(info, builder), typeid::of::<B>(), list)
    }

    /// The part of [`Block::new`] that blocks with captures of the same types share.
    #[inline(never)]
    fn capture(code: BlockCode, builder: TypeId, list: impl CaptureList<'a>) -> Self {
        let mut captures = ErasedCaptures::default();
        captures.key.builders.push(builder);
        list.add_to(&mut captures);
        Self { code, captures, signature: PhantomData }
    }
}

impl<'a> Block<'a> {
    pub(crate) fn arguments(&self) -> &ArgumentList<'a> {
        &self.captures.arguments
    }

    /// Checks that the block fits the range, and returns its kernel for the device. The first call
    /// for a device translates the block to IR, and compiles it.
    pub(crate) fn kernel(&self, device: &Device, range: Range) -> Result<Arc<LoadedKernel>> {
        let indices = self.code.info.indices;
        let dimensions = range.size.dimensions;
        if indices != 0 && indices != dimensions {
            let block = self.code.info;
            let range = range.size;
            return Err(Error::invalid(format!(
                "{block} is for a {indices}-D range, and {range} is {dimensions}-D"
            )));
        }
        device.blocks().get_or_build(self.captures.key.clone(), || {
            let name = self.code.info.to_string();
            let _span = crate::trace::step!("build", &name);
            let ErasedCaptures { params, key, .. } = &self.captures;
            let lowered = petrary_jit::observe::stage("write IR", || {
                lower_block(self.code, params, &key.constants)
            });
            let unit = CompilationUnit::of_block(name, finish_lowering(lowered)?, device.target())?;
            device.load_kernel(&ProgramInstance::new(unit), 0)
        })
    }
}

impl<S> Clone for Block<'_, S> {
    fn clone(&self) -> Self {
        Self { code: self.code, captures: self.captures.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for Block<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block({}:{})", self.code.info.file, self.code.info.line)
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
