//! Captures: how a block takes values and buffers from the host, and binds them as arguments.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Deref;

use petrary_rust_front::expansion::never;
use petrary_rust_front::library::image::{Pixels, declare_image};
use petrary_rust_front::{
    CaptureParam, Data, PlaceList, ScalarBits, Signature, TypeLayout, TypeToken, TypedPlace,
    ValueArgument, declare_buffer,
};
use smallvec::SmallVec;

use crate::buffer::Buffer;
use crate::image::Image;
use crate::launch::{Argument, ArgumentList, ErasedArgument};
use crate::plain::Plain;
use crate::program::BlockKey;

/// A value that is compiled into each block that captures it. The block sees the `T` itself.
///
/// The kernel can be faster, but each new value costs a compilation. `const` items and const
/// generics are compiled in without this wrapper.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut x = device.buffer(&[17u32, 18])?;
/// let divisor = petrary::Constant::new(7);
/// queue.enqueue(2, petrary::block!(|i| x[i] %= divisor))?;
/// assert_eq!(queue.read(&x)?, [3, 4]);
/// # Ok::<(), petrary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constant<T>(T);

impl<T: Data> Constant<T> {
    /// Wraps a value.
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    /// Returns the wrapped value.
    pub const fn get(&self) -> &T {
        &self.0
    }
}

/// One capture. Within the block, its name is the place that a reference of type `R` points to.
pub struct Captured<'a, R>(pub(super) CaptureSource<'a>, PhantomData<R>);

/// The type parameter of a [`Captured`]: a reference, or a wrapper that says more about one.
pub trait CaptureReference {
    type Reference: Deref;
}

impl<R: Deref> CaptureReference for R {
    type Reference = R;
}

/// The type of a capture within its block.
type Seen<R> = <<R as CaptureReference>::Reference as Deref>::Target;

pub type Slice<T> = &'static [T];
pub type SliceMut<T> = &'static mut [T];

pub(super) enum CaptureSource<'a> {
    Buffer(ErasedArgument<'a>, CaptureParam),
    Value {
        scalars: ScalarBits,
        layout: fn() -> TypeLayout,
        type_name: fn() -> &'static str,
        is_compiled_in: bool,
    },
    /// A list of buffers, with one argument for each.
    Buffers(Vec<ErasedArgument<'a>>, CaptureParam),
    Function,
    Block(CaptureParam, Box<ErasedCaptures<'a>>),
}

impl<'a, T: Plain + Data, R: Deref<Target = [T]>> Captured<'a, R> {
    /// Captures a buffer argument, which the block sees as a [`Slice`] or a [`SliceMut`].
    #[inline(never)]
    pub(crate) fn buffer(argument: ErasedArgument<'a>) -> Self {
        let param = CaptureParam::Buffer(|cx, name| declare_buffer::<T>(cx, name, T::NUMBER));
        Self(CaptureSource::Buffer(argument, param), PhantomData)
    }
}

impl<T: Data> Captured<'_, &'static T> {
    #[inline(never)]
    fn value(value: &T, is_compiled_in: bool) -> Self {
        let mut scalars = ScalarBits::new();
        value.device_write(&mut scalars);
        Self(
            CaptureSource::Value {
                scalars,
                layout: T::device_layout,
                type_name: type_name::<T>,
                is_compiled_in,
            },
            PhantomData,
        )
    }
}

impl<'a, R> Captured<'a, R> {
    pub(super) fn new(source: CaptureSource<'a>) -> Self {
        Self(source, PhantomData)
    }

    /// Compiles the value in if it is a `const` or `static` item. The closure mentions the captured
    /// name, so it is zero-sized exactly then.
    pub fn constant_if_closure_is_empty<F: FnOnce(TypeToken<Seen<R>>)>(mut self, _: F) -> Self
    where
        R: CaptureReference,
    {
        if let CaptureSource::Value { is_compiled_in, .. } = &mut self.0 {
            *is_compiled_in |= size_of::<F>() == 0;
        }
        self
    }
}

/// Captures data by copy, or a buffer for reading. The macro calls the method with a dot, so that
/// references and smart pointers are dereferenced. The method's name is what rustc's error shows
/// for a type that cannot be captured.
pub trait Capture<'a> {
    type Reference;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Self::Reference>;
}

/// Like `Capture`, for another library's buffer. It is a separate trait because both that type
/// and [`Data`] are foreign to this crate, so an impl of `Capture` would overlap the one for data.
#[cfg(feature = "cust")]
pub trait CaptureForeign<'a> {
    type Reference;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Self::Reference>;
}

/// Captures a buffer that the block writes to.
pub trait CaptureMut<'a> {
    type Reference;

    fn capture_buffer_to_write(self) -> Captured<'a, Self::Reference>;
}

impl<'a, T: Data> Capture<'a> for &T {
    type Reference = &'static T;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, &'static T> {
        Captured::value(self, T::DEVICE_COMPILES_IN)
    }
}

impl<'a, T: Data> Capture<'a> for &Constant<T> {
    type Reference = &'static T;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, &'static T> {
        Captured::value(self.get(), true)
    }
}

impl<'a, T: Data + Plain> Capture<'a> for &'a Buffer<T> {
    type Reference = Slice<T>;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Slice<T>> {
        Captured::buffer(Buffer::erase(self))
    }
}

impl<'a> Capture<'a> for &'a Image {
    type Reference = &'static Pixels;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, &'static Pixels> {
        let param = CaptureParam::Buffer(declare_image);
        Captured::new(CaptureSource::Buffer(Image::erase(self), param))
    }
}

impl<'a, T: Data + Plain> CaptureMut<'a> for &'a mut Buffer<T> {
    type Reference = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured::buffer(Buffer::erase(self))
    }
}

/// No type implements this trait or the next two. They give clearer errors than a missing method
/// would.
#[diagnostic::on_unimplemented(
    message = "a block cannot reach the host's memory",
    label = "this is a `{Self}` on the host",
    note = "copy it to the device with `device.buffer(&values)`, or lend it in `device.scope`, and \
        use that buffer"
)]
pub trait OnDevice {}

#[diagnostic::on_unimplemented(
    message = "a block cannot change a captured `{Self}`, since each work-item has its own copy",
    note = "write to a buffer, or copy it into a variable of the block with `let mut`"
)]
pub trait Changeable {}

#[diagnostic::on_unimplemented(
    message = "device code has no strings",
    label = "this is a `{Self}`"
)]
pub trait NoText {}

/// Catches the capture of a `Vec` or a slice, to report `OnDevice`'s error.
pub trait HostSlice<T> {
    fn blocks_capture_only_data_and_buffers<'a>(&self) -> Captured<'a, Slice<T>>
    where
        Self: OnDevice,
    {
        never()
    }

    fn capture_buffer_to_write<'a>(&self) -> Captured<'a, SliceMut<T>>
    where
        Self: OnDevice,
    {
        never()
    }
}

impl<T: Data> HostSlice<T> for [T] {}

/// Catches the capture of a string, to report `NoText`'s error.
pub trait HostText {
    fn blocks_capture_only_data_and_buffers<'a>(&self) -> Captured<'a, &'static str>
    where
        Self: NoText,
    {
        never()
    }
}

impl HostText for str {}

/// Catches a write to captured data, to report `Changeable`'s error.
pub trait HostValue: Data {
    fn capture_buffer_to_write<'a>(&self) -> Captured<'a, &'static mut Self>
    where
        Self: Changeable,
    {
        never()
    }
}

impl<T: Data> HostValue for T {}

/// An index that gives a whole capture as a slice, in the host's copy of a block. Through it, rustc
/// borrows the capture mutably only if the method called on an element needs that.
pub struct AllElements;

#[diagnostic::on_unimplemented(
    message = "the host cannot index this; a buffer's values come from `queue.read`"
)]
pub trait WithinBlock {}

impl WithinBlock for AllElements {}

/// Implements indexing by [`AllElements`] for a type that a block sees as a slice of `T`. With
/// `mut`, the block can write to the slice.
macro_rules! index_as_slice {
    ([$($generics:tt)*] $ty:ty) => {
        #[doc(hidden)]
        impl<I: WithinBlock, $($generics)*> std::ops::Index<I> for $ty {
            type Output = [T];

            fn index(&self, _: I) -> &[T] {
                never()
            }
        }
    };
    (mut [$($generics:tt)*] $ty:ty) => {
        index_as_slice!([$($generics)*] $ty);

        #[doc(hidden)]
        impl<I: WithinBlock, $($generics)*> std::ops::IndexMut<I> for $ty {
            fn index_mut(&mut self, _: I) -> &mut [T] {
                never()
            }
        }
    };
}

index_as_slice!(mut [T] Buffer<T>);
index_as_slice!([T, const N: usize] Constant<[T; N]>);

/// Arrays get this impl too.
impl<T: Data> std::ops::Index<AllElements> for [T] {
    type Output = [T];

    fn index(&self, _: AllElements) -> &[T] {
        self
    }
}

/// Has rustc check the host's copy of a block, which is the code as the user wrote it. The closure
/// never runs.
pub fn check<'a, C: CaptureList<'a>, S: Signature>(
    _: TypeToken<C>,
    _: TypeToken<S>,
    _: impl FnOnce(C::References, S::Params) -> S::Output,
) {
}

/// The captures of a block and of the blocks that it captured, with their types erased.
#[derive(Clone, Default)]
pub struct ErasedCaptures<'a> {
    /// The launch's arguments, one for each parameter of the kernel.
    pub(crate) arguments: ArgumentList<'a>,
    pub(crate) key: BlockKey,
    pub(crate) params: SmallVec<[CaptureParam; 8]>,
}

impl<'a> ErasedCaptures<'a> {
    /// Returns a copy that borrows its buffers for a shorter time.
    pub(super) fn shortened<'short>(&self) -> ErasedCaptures<'short>
    where
        'a: 'short,
    {
        let mut arguments = ArgumentList::new();
        for argument in &self.arguments {
            arguments.push(argument.clone());
        }
        ErasedCaptures { arguments, key: self.key.clone(), params: self.params.clone() }
    }

    fn add(&mut self, source: CaptureSource<'a>) {
        let param = match source {
            CaptureSource::Buffers(arguments, param) => {
                self.key.constants.push(arguments.len() as u64);
                self.arguments.extend(arguments);
                param
            }
            CaptureSource::Function => CaptureParam::Function,
            CaptureSource::Block(param, inner) => {
                self.params.push(param);
                self.params.extend(inner.params);
                self.arguments.extend(inner.arguments);
                self.key.builders.extend(inner.key.builders);
                self.key.constants.extend(inner.key.constants);
                return;
            }
            CaptureSource::Buffer(argument, param) => {
                self.arguments.push(argument);
                param
            }
            CaptureSource::Value { scalars, layout, is_compiled_in: true, .. } => {
                self.key.constants.extend_from_slice(&scalars);
                CaptureParam::Constant { layout, scalar_count: scalars.len() }
            }
            CaptureSource::Value { scalars, layout, type_name, .. } => {
                match ValueArgument::encode(&layout(), &scalars) {
                    Some(ValueArgument::Scalar(number, bits)) => {
                        self.arguments.push(ErasedArgument::number(number, bits, type_name))
                    }
                    Some(ValueArgument::Bytes(bytes)) => {
                        self.arguments.push(ErasedArgument::bytes(&bytes, type_name))
                    }
                    None => {}
                }
                CaptureParam::Value { layout, type_name }
            }
        };
        self.params.push(param);
    }
}

/// A list of captures: `()`, or a pair of one and the rest.
pub trait CaptureList<'a> {
    /// The references through which the host's copy of the block reaches the captures.
    type References;
    /// The places through which the builder reaches the captures.
    type Places: PlaceList;

    fn add_to(self, captures: &mut ErasedCaptures<'a>);
}

impl<'a> CaptureList<'a> for () {
    type References = ();
    type Places = ();

    fn add_to(self, _: &mut ErasedCaptures<'a>) {}
}

impl<'a, R: CaptureReference, Rest: CaptureList<'a>> CaptureList<'a> for (Captured<'a, R>, Rest) {
    type References = (R::Reference, Rest::References);
    type Places = (TypedPlace<Seen<R>>, Rest::Places);

    fn add_to(self, captures: &mut ErasedCaptures<'a>) {
        captures.add(self.0.0);
        self.1.add_to(captures);
    }
}
