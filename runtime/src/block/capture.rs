//! How a block's free names become the parameters of its kernel.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use petrary_jit::ir::{Binary, Compare, Element, Op, ParamKind, Space, Type};
use smallvec::SmallVec;

use super::context::Context;
use super::shape::{Kind, Shape};
use super::spot::Spot;
use super::types::{Atoms, Data, Staged};
use super::value::{Place, Ty, Val, never};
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
pub struct Captured<'a, R>(Source<'a>, PhantomData<R>);

pub type Slice<T> = &'static [T];
pub type SliceMut<T> = &'static mut [T];

enum Source<'a> {
    Buffer(Pass<'a>, Declare),
    Value {
        atoms: Atoms,
        shape: fn() -> Shape,
        type_name: fn() -> &'static str,
        is_compiled_in: bool,
    },
}

/// Adds a parameter of this name to the kernel.
type Declare = fn(&Context, &str) -> Spot;

impl<'a, T: Plain + Data, R: Deref<Target = [T]>> Captured<'a, R> {
    /// Captures a buffer argument, which the block sees as a [`Slice`] or a [`SliceMut`].
    pub(crate) fn buffer(argument: Pass<'a>) -> Self {
        Self(Source::Buffer(argument, declare_buffer::<T>), PhantomData)
    }
}

impl<T: Data> Captured<'_, &'static T> {
    fn value(value: &T, is_compiled_in: bool) -> Self {
        let mut atoms = Atoms::new();
        value.device_write(&mut atoms);
        Self(
            Source::Value {
                atoms,
                shape: T::device_shape,
                type_name: type_name::<T>,
                is_compiled_in,
            },
            PhantomData,
        )
    }
}

impl<R> Captured<'_, R> {
    /// Compiles the value in if it is a `const` or `static` item. The closure mentions the captured
    /// name, so it is zero-sized exactly then.
    pub fn named_by<F: FnOnce()>(mut self, _: F) -> Self {
        if let Source::Value { is_compiled_in, .. } = &mut self.0 {
            *is_compiled_in |= size_of::<F>() == 0;
        }
        self
    }
}

/// Captures data by copy, or a buffer for reading. The macro calls the method with a dot, so that
/// references and smart pointers are dereferenced. The method's name is what rustc's error shows
/// for a type that cannot be captured.
pub trait Capture<'a> {
    type Staged;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Self::Staged>;
}

/// Captures a buffer that the block writes to.
pub trait CaptureMut<'a> {
    type Staged;

    fn capture_buffer_to_write(self) -> Captured<'a, Self::Staged>;
}

impl<'a, T: Data> Capture<'a> for &T {
    type Staged = &'static T;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, &'static T> {
        Captured::value(self, false)
    }
}

impl<'a, T: Data> Capture<'a> for &Constant<T> {
    type Staged = &'static T;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, &'static T> {
        Captured::value(self.get(), true)
    }
}

impl<'a, T: Data + Plain> Capture<'a> for &'a Buffer<T> {
    type Staged = Slice<T>;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Slice<T>> {
        Captured::buffer(Buffer::pass(self))
    }
}

impl<'a, T: Data + Plain> CaptureMut<'a> for &'a mut Buffer<T> {
    type Staged = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured::buffer(Buffer::pass(self))
    }
}

/// No type implements this trait or the next two. They give clearer errors than a missing method
/// would.
#[diagnostic::on_unimplemented(
    message = "a block cannot reach the host's memory",
    label = "this is a `{Self}` on the host",
    note = "copy it to the device with `device.buffer(&values)`, and use that buffer"
)]
pub trait OnDevice {}

#[diagnostic::on_unimplemented(
    message = "a block cannot change a captured `{Self}`, since each work-item has its own copy",
    note = "write to a buffer, or copy it into a variable of the block with `let mut`"
)]
pub trait Changeable {}

#[diagnostic::on_unimplemented(message = "a device has no text", label = "this is a `{Self}`")]
pub trait NoText {}

/// Catches the capture of a `Vec` or a slice, to report [`OnDevice`]'s error.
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

impl<T> HostSlice<T> for [T] {}

/// Catches the capture of a string, to report [`NoText`]'s error.
pub trait HostText {
    fn blocks_capture_only_data_and_buffers<'a>(&self) -> Captured<'a, &'static str>
    where
        Self: NoText,
    {
        never()
    }
}

impl HostText for str {}

/// Catches a write to captured data, to report [`Changeable`]'s error.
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
pub struct Elements;

#[diagnostic::on_unimplemented(
    message = "the host cannot index this; a buffer's values come from `queue.read`"
)]
pub trait WithinBlock {}

impl WithinBlock for Elements {}

/// Implements indexing by [`AllElements`] for a type that a block sees as a slice of `T`. With
/// `mut`, the block can write to the slice.
macro_rules! seen_as_slice {
    ([$($generics:tt)*] $ty:ty) => {
        #[doc(hidden)]
        impl<I: $crate::block::capture::WithinBlock, $($generics)*> std::ops::Index<I> for $ty {
            type Output = [T];

            fn index(&self, _: I) -> &[T] {
                $crate::block::expansion::never()
            }
        }
    };
    (mut [$($generics:tt)*] $ty:ty) => {
        $crate::block::capture::seen_as_slice!([$($generics)*] $ty);

        #[doc(hidden)]
        impl<I: $crate::block::capture::WithinBlock, $($generics)*> std::ops::IndexMut<I> for $ty {
            fn index_mut(&mut self, _: I) -> &mut [T] {
                $crate::block::expansion::never()
            }
        }
    };
}
pub(crate) use seen_as_slice;

seen_as_slice!(mut [T] Buffer<T>);
seen_as_slice!([T, const N: usize] Constant<[T; N]>);

impl<T, const N: usize> std::ops::Index<Elements> for [T; N] {
    type Output = [T];

    fn index(&self, _: Elements) -> &[T] {
        self
    }
}

/// Has rustc check the host's copy of a block, which is the code as the user wrote it. The closure
/// never runs.
pub fn check<'a, C: List<'a>>(_: Ty<C>, _: impl FnOnce(C::References, [usize; 3])) {}

/// What a captured name gives as a value: a copy, or for a buffer a slice.
pub trait Seen {
    type Value<'a>
    where
        Self: 'a;

    fn value<'a>(place: Place<Self>, cx: &Context) -> Val<Self::Value<'a>>;
}

impl<T: Data> Seen for T {
    type Value<'a> = T;

    fn value<'a>(place: Place<T>, cx: &Context) -> Val<Self::Value<'a>> {
        place.get(cx)
    }
}

impl<T: Data> Seen for [T] {
    type Value<'a> = &'a [T];

    fn value<'a>(place: Place<Self>, cx: &Context) -> Val<Self::Value<'a>> {
        place.borrow(cx)
    }
}

/// [`Seen::value`], in the host's copy of a block.
pub fn seen<T: Seen + ?Sized>(_: &T) -> T::Value<'_> {
    never()
}

pub(super) fn declare_buffer<T: Plain + Data>(cx: &Context, name: &str) -> Spot {
    let shape = T::device_shape();
    if !shape.is_native {
        cx.refuse(format!(
            "a device cannot lay out `{}` as the host does, so no buffer can hold it",
            type_name::<T>()
        ));
    }
    let element = T::NUMBER.map_or(opaque(&shape), |number| Element::Numbers(number, 1));
    let (index, start) = cx.add_param(
        name,
        format!("Buffer<{}>", type_name::<T>()),
        ParamKind::Buffer(Space::Global, element),
    );
    let mut ir = cx.ir();
    let bytes = ir.value(Op::BufferSize(index), &[], Type::I64);
    Spot::of_slice(
        <[T]>::device_shape(),
        start,
        ir.binary_imm(Binary::UDiv, bytes, shape.size.max(1)),
    )
}

fn opaque(shape: &Shape) -> Element {
    Element::Opaque { size: shape.size, align: shape.align }
}

pub(super) fn declare_value(cx: &Context, name: &str, type_name: &str, shape: Shape) -> Spot {
    let spot = match shape.kind {
        Kind::Number(ty, number) => {
            let (_, value) =
                cx.add_param(name, type_name.into(), ParamKind::Value(Element::Numbers(number, 1)));
            let value =
                if ty == Type::Bool { cx.ir().compare_imm(Compare::Ne, value, 0) } else { value };
            Spot::of_atoms(cx, shape, &[value])
        }
        _ if shape.size == 0 => Spot::constant(cx, shape, &[]),
        _ => {
            let (_, bytes) = cx.add_param(name, type_name.into(), ParamKind::Value(opaque(&shape)));
            let spot = Spot::in_memory(shape, bytes);
            if spot.shape.holds_array() && !cx.copies_captures.get() {
                spot
            } else {
                Spot::temporary(cx, spot.load(cx))
            }
        }
    };
    spot.fixed()
}

/// A block's captures, whatever their types.
#[derive(Default)]
pub struct Captures<'a> {
    pub(crate) arguments: Passed<'a>,
    /// Of those that are compiled in.
    pub(crate) constants: Atoms,
    kinds: SmallVec<[Declared; 8]>,
}

enum Declared {
    Buffer(Declare),
    Value(fn() -> Shape, fn() -> &'static str),
    /// With the number of its atoms.
    CompiledIn(fn() -> Shape, usize),
}

impl<'a> Captures<'a> {
    fn add(&mut self, source: Source<'a>) {
        self.kinds.push(match source {
            Source::Buffer(argument, declare) => {
                self.arguments.push(argument);
                Declared::Buffer(declare)
            }
            Source::Value { atoms, shape, is_compiled_in: true, .. } => {
                self.constants.extend_from_slice(&atoms);
                Declared::CompiledIn(shape, atoms.len())
            }
            Source::Value { atoms, shape, type_name, .. } => {
                self.arguments.extend(match shape() {
                    Shape { kind: Kind::Number(_, number), .. } => {
                        Some(Pass::number(number, atoms[0], type_name))
                    }
                    Shape { size: 0, .. } => None,
                    shape => Some(Pass::bytes(&shape.bytes(&atoms), type_name)),
                });
                Declared::Value(shape, type_name)
            }
        });
    }

    pub(super) fn declare(&self, cx: &Context, names: &[&str]) -> Vec<Spot> {
        let mut constants = &self.constants[..];
        let declare = |(kind, name): (&Declared, &&str)| match *kind {
            Declared::Buffer(declare) => declare(cx, name),
            Declared::Value(shape, type_name) => declare_value(cx, name, type_name(), shape()),
            Declared::CompiledIn(shape, len) => {
                Spot::constant(cx, shape(), constants.split_off(..len).unwrap_or_default())
            }
        };
        self.kinds.iter().zip(names).map(declare).collect()
    }
}

/// A list of captures: `()`, or a pair of one and the rest.
pub trait List<'a> {
    /// The references through which the host's copy of the block reaches the captures.
    type References;
    /// The places through which the builder reaches the captures.
    type Places;

    fn add_to(self, captures: &mut Captures<'a>);
    fn places(spots: &mut dyn Iterator<Item = Spot>) -> Self::Places;
}

impl<'a> List<'a> for () {
    type References = ();
    type Places = ();

    fn add_to(self, _: &mut Captures<'a>) {}

    fn places(_: &mut dyn Iterator<Item = Spot>) {}
}

impl<'a, R: Deref, Rest: List<'a>> List<'a> for (Captured<'a, R>, Rest) {
    type References = (R, Rest::References);
    type Places = (Place<R::Target>, Rest::Places);

    fn add_to(self, captures: &mut Captures<'a>) {
        captures.add(self.0.0);
        self.1.add_to(captures);
    }

    fn places(spots: &mut dyn Iterator<Item = Spot>) -> Self::Places {
        (Place::new(spots.next().expect("each capture was declared")), Rest::places(spots))
    }
}
