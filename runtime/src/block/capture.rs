//! How a block's free names become the parameters of its kernel.

use std::fmt;
use std::marker::PhantomData;

use petrary_jit::ir::{Binary, Compare, Element, Op, ParamKind, Space, Type};

use super::context::Context;
use super::place::{Slice, SliceMut};
use super::value::{Scalar, Val};
use crate::buffer::Buffer;
use crate::launch::{Argument, Pass, Passed};
use crate::plain::Plain;

/// What the macro knows of a block.
pub struct Spec {
    pub file: &'static str,
    pub line: u32,
    /// The parameters of its closure.
    pub indices: usize,
    pub captures: &'static [&'static str],
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the block at {}:{}", self.file, self.line)
    }
}

/// An argument, and what the block sees it as.
pub struct Captured<'a, S>(Pass<'a>, PhantomData<S>);

/// The macro calls the method with a dot, so that references and smart pointers are looked through.
#[diagnostic::on_unimplemented(
    message = "a block cannot capture `{Self}`",
    note = "it captures numbers, `bool` and buffers"
)]
pub trait Capture<'a> {
    type Staged;

    fn capture_number_or_buffer(self) -> Captured<'a, Self::Staged>;
}

#[diagnostic::on_unimplemented(message = "a block cannot write to `{Self}`", note = "it writes to buffers alone")]
pub trait CaptureMut<'a> {
    type Staged;

    fn capture_buffer_to_write(self) -> Captured<'a, Self::Staged>;
}

impl<'a, T: Scalar> Capture<'a> for T {
    type Staged = Val<T>;

    fn capture_number_or_buffer(self) -> Captured<'a, Val<T>> {
        Captured(Pass::number(T::DEVICE_NUMBER, self.device_bits(), std::any::type_name::<T>), PhantomData)
    }
}

impl<'a, T: Scalar + Plain> Capture<'a> for &'a Buffer<T> {
    type Staged = Slice<T>;

    fn capture_number_or_buffer(self) -> Captured<'a, Slice<T>> {
        Captured(Buffer::pass(self), PhantomData)
    }
}

impl<'a, T: Scalar + Plain> CaptureMut<'a> for &'a mut Buffer<T> {
    type Staged = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured(Buffer::pass(self), PhantomData)
    }
}

pub trait Parameter {
    /// Adds it to the kernel.
    fn declare(cx: &Context, name: &str) -> Self;
}

impl<T: Scalar> Parameter for Val<T> {
    fn declare(cx: &Context, name: &str) -> Self {
        let kind = ParamKind::Value(Element::Numbers(T::DEVICE_NUMBER, 1));
        let (_, value) = cx.add_param(name, std::any::type_name::<T>().into(), kind);
        Self::new(if T::DEVICE_TYPE == Type::Bool { cx.ir().compare_imm(Compare::Ne, value, 0) } else { value })
    }
}

impl<T: Scalar> Parameter for Slice<T> {
    fn declare(cx: &Context, name: &str) -> Self {
        let kind = ParamKind::Buffer(Space::Global, Element::Numbers(T::DEVICE_NUMBER, 1));
        let (index, start) = cx.add_param(name, format!("Buffer<{}>", std::any::type_name::<T>()), kind);
        let mut ir = cx.ir();
        let bytes = ir.value(Op::BufferSize(index), &[], Type::I64);
        Self::new(start, ir.binary_imm(Binary::UDiv, bytes, size_of::<T>() as u64))
    }
}

impl<T: Scalar> Parameter for SliceMut<T> {
    fn declare(cx: &Context, name: &str) -> Self {
        Self(Slice::declare(cx, name))
    }
}

/// A list of captures: `()`, or a pair of one and the rest.
pub trait Captures<'a> {
    type Staged;

    fn pass(self, to: &mut Passed<'a>);
    fn declare(cx: &Context, names: &[&str]) -> Self::Staged;
}

impl<'a> Captures<'a> for () {
    type Staged = ();

    fn pass(self, _: &mut Passed<'a>) {}

    fn declare(_: &Context, _: &[&str]) {}
}

impl<'a, S: Parameter, Rest: Captures<'a>> Captures<'a> for (Captured<'a, S>, Rest) {
    type Staged = (S, Rest::Staged);

    fn pass(self, to: &mut Passed<'a>) {
        to.push(self.0.0);
        self.1.pass(to);
    }

    fn declare(cx: &Context, names: &[&str]) -> Self::Staged {
        (S::declare(cx, names[0]), Rest::declare(cx, &names[1..]))
    }
}
