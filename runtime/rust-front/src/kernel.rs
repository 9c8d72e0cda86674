//! The entry points, which lower a block or a `#[device]` function to a module with one kernel.

use std::any::type_name;
use std::fmt;

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{Number, RangeQuery};

use crate::calls::{CallArguments, DeviceFunction};
use crate::captures::{CaptureParam, declare_buffer, declare_captures, declare_value};
use crate::context::{LoweredModule, StagingContext};
use crate::types::{Data, DeviceType, Index};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::typed::{TypeToken, TypedValue};

/// The facts about a block that `block!` reads from its source.
pub struct BlockInfo {
    pub file: &'static str,
    pub line: u32,
    /// The number of indices that the block's closure takes.
    pub indices: usize,
    /// The names of the captures.
    pub captures: &'static [&'static str],
}

impl fmt::Display for BlockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the block at {}:{}", self.file, self.line)
    }
}

/// Emits a block's body, given the places of its captures and the work-item's global id.
pub type BlockBuilder<'a> = dyn Fn(&StagingContext, Vec<RawPlace>, [TypedValue<usize>; 3]) + 'a;

/// Lowers a block. `constants` has the scalars of all the captures that are compiled in, in order.
pub fn lower_block(
    info: &BlockInfo,
    params: &[CaptureParam],
    constants: &[u64],
    builder: &BlockBuilder<'_>,
) -> Result<LoweredModule, Diagnostic> {
    StagingContext::build_module("block", &|cx| {
        cx.at(info.file, info.line, 1);
        let captures = declare_captures(cx, params, info.captures, constants);
        builder(cx, captures, cx.range(RangeQuery::GlobalId).map(TypedValue::new));
    })
}

/// Lowers a `#[device]` function as a kernel, for `kernel!`. Its first parameter receives the
/// work-item's global id, and the others become the kernel's. `B` says which types buffers hold.
pub fn lower_function<B, I: Index, Rest: KernelParameterList<B>>(
    name: &str,
    function: DeviceFunction<(TypeToken<I>, Rest), ()>,
) -> Result<LoweredModule, Diagnostic> {
    StagingContext::build_module(name, &|cx| {
        let global_id = cx.range(RangeQuery::GlobalId);
        let index =
            RawValue { layout: I::device_layout(), values: global_id[..I::DIMENSIONS].into() };
        let mut arguments = vec![index];
        Rest::declare(cx, &function.names[1..], &mut arguments);
        (function.emit)(cx, CallArguments::new(arguments));
    })
}

/// Says that a buffer can hold a `T`. The runtime implements this, since it defines buffers.
pub trait BufferElement<T> {
    /// The one number type that `T` consists of, if that is known.
    const NUMBER: Option<Number>;
}

/// A type that a `kernel!` can take as a parameter.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a `{Self}`; it takes slices, and what a block can capture"
)]
pub trait KernelParameter<B>: DeviceType {
    fn declare(cx: &StagingContext, name: &str) -> RawPlace;
}

#[diagnostic::do_not_recommend]
impl<B, T: Data> KernelParameter<B> for T {
    fn declare(cx: &StagingContext, name: &str) -> RawPlace {
        declare_value(cx, name, type_name::<T>(), T::device_layout())
    }
}

impl<B: BufferElement<T>, T: Data> KernelParameter<B> for &[T] {
    fn declare(cx: &StagingContext, name: &str) -> RawPlace {
        declare_buffer::<T>(cx, name, B::NUMBER)
    }
}

impl<B: BufferElement<T>, T: Data> KernelParameter<B> for &mut [T] {
    fn declare(cx: &StagingContext, name: &str) -> RawPlace {
        declare_buffer::<T>(cx, name, B::NUMBER)
    }
}

/// The types of the parameters of a `kernel!`, as nested pairs of [`TypeToken`]s.
pub trait KernelParameterList<B> {
    fn declare(cx: &StagingContext, names: &[&str], to: &mut Vec<RawValue>);
}

impl<B> KernelParameterList<B> for () {
    fn declare(_: &StagingContext, _: &[&str], _: &mut Vec<RawValue>) {}
}

impl<B, T: KernelParameter<B>, Rest: KernelParameterList<B>> KernelParameterList<B>
    for (TypeToken<T>, Rest)
{
    fn declare(cx: &StagingContext, names: &[&str], to: &mut Vec<RawValue>) {
        let values = T::declare(cx, names[0]).adjust_to(cx, &T::device_layout());
        to.push(TypedValue::<T>::new(values).into_raw());
        Rest::declare(cx, &names[1..], to);
    }
}
