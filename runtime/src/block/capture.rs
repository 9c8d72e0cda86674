//! How a block's free names become the parameters of its kernel.

use std::fmt;
use std::marker::PhantomData;

use petrary_jit::ir::{Binary, Compare, Element, Op, ParamKind, Space, Type};
use smallvec::{SmallVec, smallvec};

use super::context::Context;
use super::data::Data;
use super::place::{Slice, SliceMut};
use super::value::{Scalar, Val, for_tuples};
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

/// Arguments, and what the block sees them as.
pub struct Captured<'a, S>(SmallVec<[Pass<'a>; 1]>, PhantomData<S>);

impl<S> Captured<'_, S> {
    fn copy_of(data: impl Data<Staged = S>) -> Self {
        let mut numbers = SmallVec::new();
        data.pass(&mut numbers);
        Self(numbers, PhantomData)
    }
}

/// The macro calls the method with a dot, so that references and smart pointers are looked through.
#[diagnostic::on_unimplemented(
    message = "a block cannot capture `{Self}`",
    note = "it captures numbers, `bool`, tuples of them, and buffers"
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
        Captured::copy_of(self)
    }
}

impl<'a, T: Scalar + Plain> Capture<'a> for &'a Buffer<T> {
    type Staged = Slice<T>;

    fn capture_number_or_buffer(self) -> Captured<'a, Slice<T>> {
        Captured(smallvec![Buffer::pass(self)], PhantomData)
    }
}

impl<'a, T: Scalar + Plain> CaptureMut<'a> for &'a mut Buffer<T> {
    type Staged = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured(smallvec![Buffer::pass(self)], PhantomData)
    }
}

/// Nothing has it. Its error says more than that of a missing method.
#[diagnostic::on_unimplemented(
    message = "a block cannot reach the host's memory",
    label = "this is a `{Self}` on the host",
    note = "copy it to the device with `device.buffer(&values)`, and use that buffer"
)]
pub trait OnDevice {
    fn captured<'a, S>(&self) -> Captured<'a, S>;
}

/// Where a method call ends up for a `Vec`, an array or a slice.
pub trait HostSlice<T> {
    fn capture_number_or_buffer<'a>(&self) -> Captured<'a, Slice<T>>
    where
        Self: OnDevice,
    {
        self.captured()
    }

    fn capture_buffer_to_write<'a>(&self) -> Captured<'a, SliceMut<T>>
    where
        Self: OnDevice,
    {
        self.captured()
    }
}

impl<T> HostSlice<T> for [T] {}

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

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<'a, $($part: Data),*> Capture<'a> for ($($part,)*) {
            type Staged = ($($part::Staged,)*);

            fn capture_number_or_buffer(self) -> Captured<'a, Self::Staged> {
                Captured::copy_of(self)
            }
        }

        impl<$($part: Parameter),*> Parameter for ($($part,)*) {
            fn declare(cx: &Context, name: &str) -> Self {
                ($($part::declare(cx, &format!("{name}.{}", $index)),)*)
            }
        }
    )*};
}
for_tuples!(tuples);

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
        to.extend(self.0.0);
        self.1.pass(to);
    }

    fn declare(cx: &Context, names: &[&str]) -> Self::Staged {
        (S::declare(cx, names[0]), Rest::declare(cx, &names[1..]))
    }
}
