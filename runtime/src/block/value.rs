//! Typed values and places, which are what expanded code handles.
//!
//! Each of the user's expressions is repeated in dead code, with `host` calls as its operands.
//! There rustc types it as on the host, and a [`TypeToken`] carries the type out. rustc does not
//! check borrows in dead code; the host's copy of the body serves for that.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use petrary_jit::ir::{Binary, Compare, Op, Value, Values};

use super::context::Context;
use super::item::{IntoValues, Item, zeros};
use super::shape::{Kind, Shape};
use super::spot::Spot;
use super::types::{Atoms, Data, Interval, Scalar, Staged};

/// Marks the code after it as dead, and is the body of functions that exist only for their types.
pub fn never() -> ! {
    unreachable!("this code only gives types")
}

/// Returns a closure that captures nothing, given only its type.
pub(super) fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and callers bound it by `Fn`, which no uninhabited type
    // implements.
    unsafe { std::mem::zeroed() }
}

/// A zero-sized stand-in for a type, which rustc infers.
pub struct Ty<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Clone for Ty<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Ty<T> {}

impl<T: ?Sized> Default for Ty<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: ?Sized> Ty<T> {
    /// Unifies `T` with the type of a place, in dead code.
    pub fn is_place(self, _: *const T) {}
}

impl<T> Ty<T> {
    /// Unifies `T` with the type of a value, in dead code.
    pub fn is(self, _: T) {}

    /// Stands for a value of the type, in dead code.
    pub fn host(self) -> T {
        never()
    }

    /// Returns the value, whose type rustc then knows to be `T`.
    pub fn same(self, value: Val<T>) -> Val<T> {
        value
    }

    pub fn of(self, values: Values) -> Val<T> {
        Val::new(values)
    }

    pub fn zeros(self, cx: &Context) -> Val<T>
    where
        T: Staged,
    {
        Val::new(zeros(cx, &T::device_shape()))
    }

    /// Coerces a value to `T`. rustc has already checked that it can.
    pub fn coerce<S: Staged>(self, value: Val<S>, cx: &Context) -> Val<T>
    where
        T: Staged,
    {
        Val::new(coerce(cx, value.into_item(), &T::device_shape()))
    }

    /// Returns the `self` argument of a method that is called on the place.
    pub fn receive<S: ?Sized>(self, place: Place<S>, cx: &Context) -> Val<T>
    where
        T: Staged,
    {
        Val::new(place.spot.adjusted(cx, &T::device_shape()))
    }

    /// Builds a struct, tuple or range from these fields. Missing fields come from the part named
    /// `..`.
    pub fn record(self, parts: &[(&str, Item)]) -> Val<T>
    where
        T: Staged,
    {
        Val::new(record(&T::device_shape(), parts))
    }
}

impl<T: Staged> Ty<Option<T>> {
    pub fn none(self, cx: &Context) -> Val<Option<T>> {
        self.zeros(cx)
    }

    pub fn some(self, value: Val<T>, cx: &Context) -> Val<Option<T>> {
        Val::new([cx.ir().bool(true).into_values(), value.values].into_values())
    }
}

pub fn element_of<T, const N: usize>(_: Ty<[T; N]>) -> Ty<T> {
    Ty::default()
}

/// Emits `[a, b, c]`.
pub fn array<T: Staged, const N: usize>(
    ty: Ty<[T; N]>,
    elements: [Val<T>; N],
    cx: &Context,
) -> Val<[T; N]> {
    ty.of(array_of(
        cx,
        <[T; N]>::device_shape(),
        elements.into_iter().map(|element| element.values).collect(),
    ))
}

/// Emits `[value; N]`.
pub fn repeat<T: Staged, const N: usize>(
    ty: Ty<[T; N]>,
    value: Val<T>,
    cx: &Context,
) -> Val<[T; N]> {
    ty.of(repeated(cx, <[T; N]>::device_shape(), N, &value.values))
}

/// Applies a coercion between reference types. Other values stay as they are.
pub(super) fn coerce(cx: &Context, item: Item, to: &Shape) -> Values {
    match item.shape.kind {
        Kind::Reference { .. } if item.shape.id != to.id => {
            Spot::temporary(cx, item).adjusted(cx, to)
        }
        _ => item.values,
    }
}

fn record(shape: &Shape, parts: &[(&str, Item)]) -> Values {
    let find = |name: &str| parts.iter().find(|part| part.0 == name).map(|part| &part.1.values[..]);
    let mut values = Values::new();
    for field in shape.fields() {
        let from_base = || {
            &find("..").expect("rustc saw every field")[values.len()..]
                [..field.shape.leaves().len()]
        };
        let part = find(field.name).unwrap_or_else(from_base);
        values.extend_from_slice(part);
    }
    values
}

fn array_of(cx: &Context, shape: Shape, elements: Vec<Values>) -> Values {
    if !shape.is_bulk() {
        return elements.into_iter().flatten().collect();
    }
    let slot = cx.temporary(shape.size, shape.align);
    let array = Spot::in_memory(shape, slot);
    (0..)
        .zip(elements)
        .for_each(|(index, values)| array.element_within(cx, cx.size(index)).store(cx, &values));
    slot.into_values()
}

fn repeated(cx: &Context, shape: Shape, len: usize, values: &[Value]) -> Values {
    if !shape.is_bulk() {
        return values.repeat(len).into();
    }
    let slot = cx.temporary(shape.size, shape.align);
    if values.iter().all(|&value| cx.known(value) == Some(0)) {
        cx.ir().effect(Op::Zero { size: shape.size, align: shape.align }, &[slot]);
    } else {
        let array = Spot::in_memory(shape, slot);
        cx.count_to(cx.size(len as u64), |index| array.element_within(cx, index).store(cx, values));
    }
    slot.into_values()
}

/// A value of type `T` on the device.
pub struct Val<T> {
    pub(super) values: Values,
    ty: PhantomData<T>,
}

impl<T> Val<T> {
    pub(super) fn new(values: impl IntoValues) -> Self {
        Self { values: values.into_values(), ty: PhantomData }
    }

    pub fn host(&self) -> T {
        never()
    }

    pub fn into_item(self) -> Item
    where
        T: Staged,
    {
        Item { shape: T::device_shape(), values: self.values }
    }

    pub fn temporary(self, cx: &Context) -> Place<T>
    where
        T: Staged,
    {
        Place::new(Spot::temporary(cx, self.into_item()))
    }

    /// Binds the value to a variable, as `let` does.
    pub fn bind(self, cx: &Context, is_mutable: bool) -> Place<T>
    where
        T: Staged,
    {
        Place::new(if is_mutable { Spot::variable } else { Spot::immutable }(cx, self.into_item()))
    }
}

pub fn unit() -> Val<()> {
    Val::new(())
}

pub fn pair<A, B>(first: Val<A>, second: Val<B>) -> Val<(A, B)> {
    Val::new([first.values, second.values])
}

pub fn literal<T: Scalar>(cx: &Context, value: T) -> Val<T> {
    Val::new(cx.ir().constant(T::DEVICE_TYPE, value.device_bits()))
}

/// A type that a `const` item may have in device code.
#[diagnostic::on_unimplemented(
    message = "a device cannot take a constant of type `{Self}`",
    note = "it takes numbers, `bool`, tuples, arrays, `Option`, types that have `#[derive(Plain)]` \
         or `#[device]`, and slices of those"
)]
pub trait Fixed {
    fn spot(&self, cx: &Context) -> Spot;
}

#[diagnostic::do_not_recommend]
impl<T: Data> Fixed for T {
    fn spot(&self, cx: &Context) -> Spot {
        let mut atoms = Atoms::new();
        self.device_write(&mut atoms);
        Spot::constant(cx, T::device_shape(), &atoms)
    }
}

impl<T: Data> Fixed for &[T] {
    fn spot(&self, cx: &Context) -> Spot {
        let mut atoms = Atoms::new();
        let len = self.len() as u64;
        self.iter().for_each(|element| element.device_write(&mut atoms));
        let whole = Shape::array::<()>(T::device_shape(), len);
        let values = [
            cx.data(petrary_jit::ir::Space::Global, whole.bytes(&atoms), whole.align),
            cx.size(len),
        ];
        Spot::temporary(cx, Val::<Self>::new(values).into_item())
    }
}

/// Returns the read-only place of a constant.
pub fn constant<T: Fixed>(cx: &Context, value: &T) -> Place<T> {
    Place::new(value.spot(cx))
}

/// A place that holds a `T`.
pub struct Place<T: ?Sized> {
    pub(super) spot: Spot,
    ty: PhantomData<T>,
}

impl<T: ?Sized> Place<T> {
    pub(super) fn new(spot: Spot) -> Self {
        Self { spot, ty: PhantomData }
    }

    pub fn again(&self) -> Self {
        Self::new(self.spot.clone())
    }

    #[allow(clippy::mut_from_ref, reason = "it never returns")]
    pub fn host(&self) -> &mut T {
        never()
    }

    pub fn probe(&self) -> Probe<T> {
        never()
    }

    pub fn settled(self, cx: &Context) -> Self {
        Self::new(self.spot.settled(cx))
    }

    pub fn borrow<'a>(self, cx: &Context) -> Val<&'a T> {
        Val::new(self.spot.borrow(cx, false))
    }

    pub fn borrow_mut<'a>(self, cx: &Context) -> Val<&'a mut T> {
        Val::new(self.spot.borrow(cx, true))
    }

    pub fn target<R: Staged + ?Sized>(self, _: Ty<R>, cx: &Context) -> Place<R> {
        Place::found(cx, self.spot.target(cx).map(|(target, _)| target))
    }

    pub fn field<R: Staged + ?Sized>(self, _: Ty<R>, name: &str, cx: &Context) -> Place<R> {
        Place::found(cx, self.spot.peeled(cx).field(cx, name))
    }

    pub fn index<R: Staged + ?Sized, I: Subscript>(
        self,
        _: Ty<R>,
        index: Val<I>,
        cx: &Context,
    ) -> Place<R> {
        let sequence = Some(self.spot.peeled(cx)).filter(|spot| spot.shape.element().is_some());
        Place::found(
            cx,
            sequence.map(|spot| I::part(cx, spot, index.into_item(), R::device_shape(), true).0),
        )
    }

    /// Returns the result of a projection if it has the type `T`. Otherwise the host goes through a
    /// user's `Deref` or `Index`, which is an error.
    fn found(cx: &Context, spot: Option<Spot>) -> Self
    where
        T: Staged,
    {
        let spot = spot.filter(|spot| spot.shape.id == typeid::of::<T>());
        Self::new(spot.unwrap_or_else(|| Spot::unreachable(cx, T::device_shape())))
    }
}

impl<T> Place<T> {
    pub fn ty(&self) -> Ty<T> {
        Ty::default()
    }

    pub fn get(self, cx: &Context) -> Val<T> {
        Val::new(self.spot.load(cx).values)
    }

    pub fn set(self, value: Val<T>, cx: &Context) {
        self.spot.store(cx, &value.values);
    }
}

/// The receiver on which a method is looked up. rustc tries it before `T` itself, so its built-in
/// methods win over those of users' traits, as inherent methods do.
pub struct Probe<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Deref for Probe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        never()
    }
}

impl<T: ?Sized> DerefMut for Probe<T> {
    fn deref_mut(&mut self) -> &mut T {
        never()
    }
}

/// A type that can index an array or a slice.
#[diagnostic::on_unimplemented(
    message = "a device indexes by a `usize` or a range, and this is `{Self}`"
)]
pub trait Subscript: Staged {
    /// Returns the element or subslice that the index selects, and whether it is in range. A
    /// subslice has the given layout.
    fn part(
        cx: &Context,
        whole: Spot,
        index: Item,
        shape: Shape,
        is_reported: bool,
    ) -> (Spot, Value);
}

impl Subscript for usize {
    fn part(cx: &Context, whole: Spot, index: Item, _: Shape, is_reported: bool) -> (Spot, Value) {
        let index = index.one();
        (whole.element(cx, index, is_reported), cx.less(index, whole.len(cx)))
    }
}

#[diagnostic::do_not_recommend]
impl<I: Interval> Subscript for I {
    fn part(
        cx: &Context,
        whole: Spot,
        range: Item,
        shape: Shape,
        is_reported: bool,
    ) -> (Spot, Value) {
        let whole = whole.unsized_to(cx, shape);
        let range = Spot::temporary(cx, range);
        let [low, high] =
            ["start", "end"].map(|name| range.field(cx, name).map(|end| end.load(cx).one()));
        let low = low.unwrap_or_else(|| cx.size(0));
        let mut high = high.unwrap_or_else(|| whole.len(cx));
        if I::INCLUDES_END {
            let mut ir = cx.ir();
            let has_room = ir.compare_imm(Compare::Ne, high, u64::MAX);
            let one = ir.resize(has_room, usize::DEVICE_TYPE, false);
            high = ir.binary(Binary::Add, high, one);
        }
        if is_reported {
            (whole.range_or_fault(cx, low, high), cx.ir().bool(true))
        } else {
            whole.range(cx, low, high)
        }
    }
}
