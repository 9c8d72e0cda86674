//! Typed values and places, which are what expanded code handles.
//!
//! Each of the user's expressions is repeated in dead code, with `host` calls as its operands.
//! There rustc types it as on the host, and a [`TypeToken`] carries the type out. rustc does not
//! check borrows in dead code; the host's copy of the body serves for that.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use petrary_jit::ir::{Binary, Compare, Op, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::layout::{LayoutKind, TypeLayout};
use crate::types::{Data, DeviceType, RangeType, Scalar, ScalarBits};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, zeros};

/// Marks the code after it as dead, and is the body of functions that exist only for their types.
pub fn never() -> ! {
    unreachable!("this code only gives types")
}

/// Returns a closure that captures nothing, given only its type.
pub(crate) fn closure_from_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and callers bound it by `Fn`, which no uninhabited type
    // implements.
    unsafe { std::mem::zeroed() }
}

/// A zero-sized stand-in for a type, which rustc infers.
pub struct TypeToken<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Clone for TypeToken<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for TypeToken<T> {}

impl<T: ?Sized> Default for TypeToken<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: ?Sized> TypeToken<T> {
    /// Unifies `T` with the type of a place, in dead code.
    pub fn is_place(self, _: *const T) {}
}

impl<T> TypeToken<T> {
    /// Unifies `T` with the type of a value, in dead code.
    pub fn is(self, _: T) {}

    /// Stands for a value of the type, in dead code.
    pub fn host(self) -> T {
        never()
    }

    /// Returns the value, whose type rustc then knows to be `T`.
    pub fn same(self, value: TypedValue<T>) -> TypedValue<T> {
        value
    }

    pub fn of(self, values: Values) -> TypedValue<T> {
        TypedValue::new(values)
    }

    pub fn zeros(self, cx: &StagingContext) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::new(zeros(cx, &T::device_layout()))
    }

    /// Coerces a value to `T`. rustc has already checked that it can.
    pub fn coerce<S: DeviceType>(self, value: TypedValue<S>, cx: &StagingContext) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::new(coerce(cx, value.into_raw(), &T::device_layout()))
    }

    /// Returns the `self` argument of a method that is called on the place.
    pub fn adjust_receiver<S: ?Sized>(
        self,
        place: TypedPlace<S>,
        cx: &StagingContext,
    ) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::new(place.raw.adjust_to(cx, &T::device_layout()))
    }

    /// Builds a struct, tuple or range from these fields. Missing fields come from the part named
    /// `..`.
    pub fn record(self, parts: &[(&str, RawValue)]) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::new(record(&T::device_layout(), parts))
    }
}

impl<T: DeviceType> TypeToken<Option<T>> {
    pub fn none(self, cx: &StagingContext) -> TypedValue<Option<T>> {
        self.zeros(cx)
    }

    pub fn some(self, value: TypedValue<T>, cx: &StagingContext) -> TypedValue<Option<T>> {
        TypedValue::new([cx.ir().bool(true).into_values(), value.values].into_values())
    }
}

pub fn element_of<T, const N: usize>(_: TypeToken<[T; N]>) -> TypeToken<T> {
    TypeToken::default()
}

/// Emits `[a, b, c]`.
pub fn array<T: DeviceType, const N: usize>(
    ty: TypeToken<[T; N]>,
    elements: [TypedValue<T>; N],
    cx: &StagingContext,
) -> TypedValue<[T; N]> {
    ty.of(array_of(
        cx,
        <[T; N]>::device_layout(),
        elements.into_iter().map(|element| element.values).collect(),
    ))
}

/// Emits `[value; N]`.
pub fn repeat<T: DeviceType, const N: usize>(
    ty: TypeToken<[T; N]>,
    value: TypedValue<T>,
    cx: &StagingContext,
) -> TypedValue<[T; N]> {
    ty.of(repeat_values(cx, <[T; N]>::device_layout(), N, &value.values))
}

/// Applies a coercion between reference types. Other values stay as they are.
pub(crate) fn coerce(cx: &StagingContext, raw: RawValue, to: &TypeLayout) -> Values {
    match raw.layout.kind {
        LayoutKind::Reference { .. } if raw.layout.id != to.id => {
            RawPlace::temporary(cx, raw).adjust_to(cx, to)
        }
        _ => raw.values,
    }
}

fn record(layout: &TypeLayout, parts: &[(&str, RawValue)]) -> Values {
    let find = |name: &str| parts.iter().find(|part| part.0 == name).map(|part| &part.1.values[..]);
    let mut values = Values::new();
    for field in layout.fields() {
        let from_base = || {
            &find("..").expect("rustc saw every field")[values.len()..]
                [..field.layout.leaves().len()]
        };
        let part = find(field.name).unwrap_or_else(from_base);
        values.extend_from_slice(part);
    }
    values
}

fn array_of(cx: &StagingContext, layout: TypeLayout, elements: Vec<Values>) -> Values {
    if !layout.is_large_array() {
        return elements.into_iter().flatten().collect();
    }
    let slot = cx.temporary_slot(layout.size, layout.align);
    let array = RawPlace::in_memory(layout, slot);
    for (index, values) in (0..).zip(elements) {
        array.element_unchecked(cx, cx.usize(index)).store(cx, &values);
    }
    slot.into_values()
}

fn repeat_values(cx: &StagingContext, layout: TypeLayout, len: usize, values: &[Value]) -> Values {
    if !layout.is_large_array() {
        return values.repeat(len).into();
    }
    let slot = cx.temporary_slot(layout.size, layout.align);
    if values.iter().all(|&value| cx.as_constant(value) == Some(0)) {
        cx.ir().effect(Op::Zero { size: layout.size, align: layout.align }, &[slot]);
    } else {
        let array = RawPlace::in_memory(layout, slot);
        cx.count_to(cx.usize(len as u64), |index| {
            array.element_unchecked(cx, index).store(cx, values)
        });
    }
    slot.into_values()
}

/// A value of type `T` on the device.
pub struct TypedValue<T> {
    pub(crate) values: Values,
    ty: PhantomData<T>,
}

impl<T> TypedValue<T> {
    pub(crate) fn new(values: impl IntoValues) -> Self {
        Self { values: values.into_values(), ty: PhantomData }
    }

    pub fn values(&self) -> Values {
        self.values.clone()
    }

    pub fn host(&self) -> T {
        never()
    }

    pub fn into_raw(self) -> RawValue
    where
        T: DeviceType,
    {
        RawValue { layout: T::device_layout(), values: self.values }
    }

    pub fn temporary(self, cx: &StagingContext) -> TypedPlace<T>
    where
        T: DeviceType,
    {
        TypedPlace::new(RawPlace::temporary(cx, self.into_raw()))
    }

    /// Binds the value to a variable, as `let` does.
    pub fn bind(self, cx: &StagingContext, is_mutable: bool) -> TypedPlace<T>
    where
        T: DeviceType,
    {
        let make = if is_mutable { RawPlace::variable } else { RawPlace::immutable };
        TypedPlace::new(make(cx, self.into_raw()))
    }
}

pub fn unit() -> TypedValue<()> {
    TypedValue::new(())
}

pub fn pair<A, B>(first: TypedValue<A>, second: TypedValue<B>) -> TypedValue<(A, B)> {
    TypedValue::new([first.values, second.values])
}

pub fn literal<T: Scalar>(cx: &StagingContext, value: T) -> TypedValue<T> {
    TypedValue::new(cx.operands().constant(T::DEVICE_OPERAND, value.device_bits()))
}

/// A type that a `const` item may have in device code.
#[diagnostic::on_unimplemented(
    message = "a device cannot take a constant of type `{Self}`",
    note = "it takes numbers, `bool`, tuples, arrays, `Option`, types that have `#[derive(Plain)]` \
         or `#[device]`, and slices of those"
)]
pub trait CompiledInValue {
    fn place(&self, cx: &StagingContext) -> RawPlace;
}

#[diagnostic::do_not_recommend]
impl<T: Data> CompiledInValue for T {
    fn place(&self, cx: &StagingContext) -> RawPlace {
        let mut scalars = ScalarBits::new();
        self.device_write(&mut scalars);
        RawPlace::constant(cx, T::device_layout(), &scalars)
    }
}

impl<T: Data> CompiledInValue for &[T] {
    fn place(&self, cx: &StagingContext) -> RawPlace {
        let mut scalars = ScalarBits::new();
        let len = self.len() as u64;
        for element in *self {
            element.device_write(&mut scalars);
        }
        let whole = TypeLayout::array::<()>(T::device_layout(), len);
        let values = [
            cx.constant_data(petrary_jit::ir::Space::Global, whole.bytes(&scalars), whole.align),
            cx.usize(len),
        ];
        RawPlace::temporary(cx, TypedValue::<Self>::new(values).into_raw())
    }
}

/// Returns the read-only place of a constant.
pub fn constant<T: CompiledInValue>(cx: &StagingContext, value: &T) -> TypedPlace<T> {
    TypedPlace::new(value.place(cx))
}

/// A place that holds a `T`.
pub struct TypedPlace<T: ?Sized> {
    pub(crate) raw: RawPlace,
    ty: PhantomData<T>,
}

impl<T: ?Sized> TypedPlace<T> {
    pub fn new(raw: RawPlace) -> Self {
        Self { raw, ty: PhantomData }
    }

    pub(crate) fn raw(&self) -> RawPlace {
        self.raw.clone()
    }

    pub fn ty(&self) -> TypeToken<T> {
        TypeToken::default()
    }

    pub fn duplicate(&self) -> Self {
        Self::new(self.raw.clone())
    }

    #[allow(clippy::mut_from_ref, reason = "it never returns")]
    pub fn host(&self) -> &mut T {
        never()
    }

    pub fn probe(&self) -> MethodProbe<T> {
        never()
    }

    pub fn report_bounds_faults(self, cx: &StagingContext) -> Self {
        Self::new(self.raw.report_bounds_faults(cx))
    }

    pub fn borrow<'a>(self, cx: &StagingContext) -> TypedValue<&'a T> {
        TypedValue::new(self.raw.borrow(cx, false))
    }

    pub fn borrow_mut<'a>(self, cx: &StagingContext) -> TypedValue<&'a mut T> {
        TypedValue::new(self.raw.borrow(cx, true))
    }

    pub fn dereference<R: DeviceType + ?Sized>(
        self,
        _: TypeToken<R>,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        TypedPlace::or_unsupported(cx, self.raw.dereference(cx).map(|(target, _)| target))
    }

    pub fn field<R: DeviceType + ?Sized>(
        self,
        _: TypeToken<R>,
        name: &str,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        TypedPlace::or_unsupported(cx, self.raw.autoderef(cx).field(cx, name))
    }

    pub fn index<R: DeviceType + ?Sized, I: Subscript>(
        self,
        _: TypeToken<R>,
        index: TypedValue<I>,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        let sequence = self.raw.autoderef(cx);
        if sequence.layout.element().is_none() {
            return TypedPlace::or_unsupported(cx, None);
        }
        let (part, _) = I::part(cx, sequence, index.into_raw(), R::device_layout(), true);
        TypedPlace::or_unsupported(cx, Some(part))
    }

    /// Returns the result of a projection if it has the type `T`. Otherwise the host goes through a
    /// user's `Deref` or `Index`, which is an error.
    fn or_unsupported(cx: &StagingContext, place: Option<RawPlace>) -> Self
    where
        T: DeviceType,
    {
        let place = place.filter(|place| place.layout.id == typeid::of::<T>());
        Self::new(place.unwrap_or_else(|| RawPlace::unsupported(cx, T::device_layout())))
    }
}

impl<T> TypedPlace<T> {
    pub fn get(self, cx: &StagingContext) -> TypedValue<T> {
        TypedValue::new(self.raw.load(cx).values)
    }

    pub fn set(self, value: TypedValue<T>, cx: &StagingContext) {
        self.raw.store(cx, &value.values);
    }
}

/// The places that a closure captures: `()`, or a pair of a place and the rest.
pub trait PlaceList {
    fn into_raw_places(self, to: &mut Vec<RawPlace>);
    fn from_raw_places(places: &mut dyn Iterator<Item = RawPlace>) -> Self;
}

impl PlaceList for () {
    fn into_raw_places(self, _: &mut Vec<RawPlace>) {}

    fn from_raw_places(_: &mut dyn Iterator<Item = RawPlace>) {}
}

impl<T: ?Sized, Rest: PlaceList> PlaceList for (TypedPlace<T>, Rest) {
    fn into_raw_places(self, to: &mut Vec<RawPlace>) {
        to.push(self.0.raw());
        self.1.into_raw_places(to);
    }

    fn from_raw_places(places: &mut dyn Iterator<Item = RawPlace>) -> Self {
        (
            TypedPlace::new(places.next().expect("each capture was received")),
            Rest::from_raw_places(places),
        )
    }
}

/// The receiver on which a method is looked up. rustc tries it before `T` itself, so its built-in
/// methods win over those of users' traits, as inherent methods do.
pub struct MethodProbe<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Deref for MethodProbe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        never()
    }
}

impl<T: ?Sized> DerefMut for MethodProbe<T> {
    fn deref_mut(&mut self) -> &mut T {
        never()
    }
}

/// A type that can index an array or a slice.
#[diagnostic::on_unimplemented(
    message = "a device indexes by a `usize` or a range, and this is `{Self}`"
)]
pub trait Subscript: DeviceType {
    /// Returns the element or subslice that the index selects, and whether it is in range. A
    /// subslice has the given layout.
    fn part(
        cx: &StagingContext,
        whole: RawPlace,
        index: RawValue,
        layout: TypeLayout,
        reports_fault: bool,
    ) -> (RawPlace, Value);
}

impl Subscript for usize {
    fn part(
        cx: &StagingContext,
        whole: RawPlace,
        index: RawValue,
        _: TypeLayout,
        reports_fault: bool,
    ) -> (RawPlace, Value) {
        let index = index.scalar();
        (whole.element(cx, index, reports_fault), cx.less(index, whole.len(cx)))
    }
}

#[diagnostic::do_not_recommend]
impl<I: RangeType> Subscript for I {
    fn part(
        cx: &StagingContext,
        whole: RawPlace,
        range: RawValue,
        layout: TypeLayout,
        reports_fault: bool,
    ) -> (RawPlace, Value) {
        let whole = whole.unsize(cx, layout);
        let range = RawPlace::temporary(cx, range);
        let [low, high] =
            ["start", "end"].map(|name| range.field(cx, name).map(|end| end.load(cx).scalar()));
        let low = low.unwrap_or_else(|| cx.usize(0));
        let mut high = high.unwrap_or_else(|| whole.len(cx));
        if I::INCLUDES_END {
            let mut ir = cx.ir();
            let is_not_max = ir.compare_imm(Compare::Ne, high, u64::MAX);
            let one = ir.resize(is_not_max, Type::I64, false);
            high = ir.binary(Binary::Add, high, one);
        }
        if reports_fault {
            (whole.range_or_fault(cx, low, high), cx.ir().bool(true))
        } else {
            whole.range(cx, low, high)
        }
    }
}
