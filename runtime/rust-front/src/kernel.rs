//! The entry points, which lower a block or a `#[device]` function to a module with one kernel.

use std::any::{TypeId, type_name};
use std::fmt;

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{Number, RangeQuery};

use crate::calls::blocks::Signature;
use crate::calls::closure::{BodyEmitter, body_emitter, emit_body};
use crate::calls::{CallArguments, DeviceFunction};
use crate::captures::{CaptureParam, PendingCaptures, declare_buffer, declare_value};
use crate::context::{LoweredModule, StagingContext};
use crate::types::{Data, DeviceType, Index};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::typed::{PlaceList, TypeToken, TypedValue};

/// The facts about a block that `block!` reads from its source.
pub struct BlockInfo {
    pub file: &'static str,
    pub line: u32,
    /// The number of parameters of the block's closure.
    pub parameters: usize,
    /// The number of indices that those take in a launch. One parameter may take several.
    pub indices: usize,
    /// The names of the captures.
    pub captures: &'static [&'static str],
}

impl fmt::Display for BlockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the block at {}:{}", self.file, self.line)
    }
}

/// A block without its captures.
#[derive(Clone, Copy)]
pub struct BlockCode {
    pub info: &'static BlockInfo,
    /// Returns the type of the closure's parameters and result, as a function pointer type.
    pub signature: fn() -> TypeId,
    pub body: BodyEmitter,
}

impl BlockCode {
    /// Describes the block whose builder is `B`, and whose closure has the signature `S`.
    pub fn new<S: Signature, P: PlaceList, B>(info: &'static BlockInfo, _: B) -> Self
    where
        B: Copy + Fn(&StagingContext, P, &mut CallArguments) -> TypedValue<S::Output>,
    {
        Self { info, signature: typeid::of::<S>, body: body_emitter::<P, S::Output, B> }
    }
}

/// Lowers a block. `constants` has the scalars of all the captures that are compiled in, in order.
pub fn lower_block(
    code: BlockCode,
    params: &[CaptureParam],
    constants: &[u64],
) -> Result<LoweredModule, Diagnostic> {
    let info = code.info;
    StagingContext::build_module("block", &|cx| {
        cx.at(info.file, info.line, 1);
        let captures = PendingCaptures { params, constants }.declare(cx, "", info.captures);
        let global_id = cx.range(RangeQuery::GlobalId);
        let per_parameter = if info.parameters == 1 { info.indices } else { 1 };
        let mut indices = Vec::new();
        for values in global_id[..info.indices].chunks(per_parameter) {
            // The builder knows the types of its parameters, and ignores this layout.
            indices.push(RawValue { layout: usize::device_layout(), values: values.into() });
        }
        emit_body(cx, code.body, captures, CallArguments::new(indices));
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
