//! Typed values and places, which are what expanded code handles.
//!
//! Each of the user's expressions is repeated in dead code, with `host` calls as its operands.
//! There rustc types it as on the host, and a [`TypeToken`] carries the type out. rustc does not
//! check borrows in dead code; the host's copy of the body serves for that.
//!
//! The generic functions here are instantiated in the user's crate. So each only passes handles and
//! layouts on to a function that is not generic.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use petrary_jit::ir::Values;

use crate::context::StagingContext;
use crate::types::layout::{LayoutKind, LayoutOf, TypeLayout};
use crate::types::{DeviceType, Scalar};
use crate::values::handles::{ErasedValue, PlaceHandle, ValueHandle};
use crate::values::operand::OperandType;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, zeros};

/// Marks the code after it as dead, and is the body of functions that exist only for their types.
pub fn never() -> ! {
    unreachable!("this code only gives types")
}

/// Returns a closure that holds no data, given only its type.
pub(crate) fn closure_from_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, and callers bound it by `Fn`, which no uninhabited type
    // implements.
    unsafe { std::mem::zeroed() }
}

/// Implements `Copy` for a type whatever its parameter is.
macro_rules! always_copy {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<$($generics)*> Clone for $ty {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($generics)*> Copy for $ty {}
    )*};
}
always_copy! {
    [T: ?Sized] TypeToken<T>;
    [T] TypedValue<T>;
    [T: ?Sized] TypedPlace<T>;
}

/// A zero-sized stand-in for a type, which rustc infers.
pub struct TypeToken<T: ?Sized>(PhantomData<T>);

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

    pub fn zeros(self, cx: &StagingContext) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::of(zero_value(cx, T::device_layout))
    }

    /// Coerces a value to `T`. rustc has already checked that it can.
    pub fn coerce<S: DeviceType>(self, value: TypedValue<S>, cx: &StagingContext) -> TypedValue<T>
    where
        T: DeviceType,
    {
        TypedValue::of(value.erased().coerce(cx, T::device_layout))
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
        TypedValue::of(place.handle.adjust_to(cx, T::device_layout))
    }
}

fn zero_value(cx: &StagingContext, layout: LayoutOf) -> ValueHandle {
    ValueHandle::new(zeros(cx, &layout()))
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

/// A value of type `T` on the device.
pub struct TypedValue<T> {
    pub(crate) handle: ValueHandle,
    ty: PhantomData<T>,
}

impl<T> TypedValue<T> {
    pub(crate) fn new(values: impl IntoValues) -> Self {
        Self::of(ValueHandle::new(values.into_values()))
    }

    pub(crate) fn of(handle: ValueHandle) -> Self {
        Self { handle, ty: PhantomData }
    }

    pub fn host(&self) -> T {
        never()
    }

    pub fn erased(self) -> ErasedValue
    where
        T: DeviceType,
    {
        ErasedValue { handle: self.handle, layout: T::device_layout }
    }

    pub(crate) fn into_raw(self) -> RawValue
    where
        T: DeviceType,
    {
        self.erased().raw()
    }

    pub fn temporary(self, cx: &StagingContext) -> TypedPlace<T>
    where
        T: DeviceType,
    {
        TypedPlace::of(self.erased().temporary(cx))
    }

    /// Binds the value to a variable, as `let` does.
    pub fn bind(self, cx: &StagingContext, is_mutable: bool) -> TypedPlace<T>
    where
        T: DeviceType,
    {
        TypedPlace::of(self.erased().bind(cx, is_mutable))
    }
}

impl ErasedValue {
    fn coerce(self, cx: &StagingContext, to: LayoutOf) -> ValueHandle {
        ValueHandle::new(coerce(cx, self.raw(), &to()))
    }

    fn temporary(self, cx: &StagingContext) -> PlaceHandle {
        PlaceHandle::new(RawPlace::temporary(cx, self.raw()))
    }

    fn bind(self, cx: &StagingContext, is_mutable: bool) -> PlaceHandle {
        let make = if is_mutable { RawPlace::variable } else { RawPlace::immutable };
        PlaceHandle::new(make(cx, self.raw()))
    }
}

pub fn unit() -> TypedValue<()> {
    TypedValue::new(())
}

pub fn pair<A, B>(first: TypedValue<A>, second: TypedValue<B>) -> TypedValue<(A, B)> {
    TypedValue::new([first.handle, second.handle])
}

pub fn literal<T: Scalar>(cx: &StagingContext, value: T) -> TypedValue<T> {
    TypedValue::of(number(cx, T::DEVICE_OPERAND, value.device_bits()))
}

fn number(cx: &StagingContext, ty: OperandType, bits: u128) -> ValueHandle {
    ValueHandle::new(cx.operands().constant(ty, bits).into_values())
}

/// A type that a `const` item may have in device code.
#[diagnostic::on_unimplemented(
    message = "a device cannot take a constant of type `{Self}`",
    note = "it takes numbers, `bool`, tuples, arrays, `Option`, `Result`, types that have \
         `#[derive(Plain)]` or `#[device]`, and references to those"
)]
pub trait CompiledInValue: DeviceType {}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> CompiledInValue for T {}

/// Returns the read-only place of a constant.
#[inline(never)]
pub fn constant<T: CompiledInValue>(cx: &StagingContext, value: &T) -> TypedPlace<T> {
    TypedPlace::of(PlaceHandle::new(value.device_constant(cx)))
}

/// A place that holds a `T`.
pub struct TypedPlace<T: ?Sized> {
    pub(crate) handle: PlaceHandle,
    ty: PhantomData<T>,
}

impl<T: ?Sized> TypedPlace<T> {
    pub(crate) fn of(handle: PlaceHandle) -> Self {
        Self { handle, ty: PhantomData }
    }

    pub fn ty(self) -> TypeToken<T> {
        TypeToken::default()
    }

    #[allow(clippy::mut_from_ref, reason = "it never returns")]
    pub fn host(&self) -> &mut T {
        never()
    }

    pub fn probe(&self) -> MethodProbe<T> {
        never()
    }

    /// Returns the place that patterns test. Any index out of range is reported now.
    pub fn scrutinee(self, is_written: bool, cx: &StagingContext) -> Self {
        Self::of(self.handle.scrutinee(cx, is_written))
    }

    pub fn borrow<'a>(self, cx: &StagingContext) -> TypedValue<&'a T> {
        TypedValue::of(self.handle.borrow(cx, false))
    }

    pub fn borrow_mut<'a>(self, cx: &StagingContext) -> TypedValue<&'a mut T> {
        TypedValue::of(self.handle.borrow(cx, true))
    }
}

impl<T> TypedPlace<T> {
    pub fn get(self, cx: &StagingContext) -> TypedValue<T> {
        TypedValue::of(self.handle.load(cx))
    }

    pub fn set(self, value: TypedValue<T>, cx: &StagingContext) {
        self.handle.store(cx, value.handle);
    }
}

impl PlaceHandle {
    fn adjust_to(self, cx: &StagingContext, to: LayoutOf) -> ValueHandle {
        ValueHandle::new(self.raw().adjust_to(cx, &to()))
    }

    fn scrutinee(self, cx: &StagingContext, is_written: bool) -> Self {
        let place = if is_written { self.raw().for_writing(cx) } else { self.raw() };
        Self::new(place.report_bounds_faults(cx))
    }

    fn borrow(self, cx: &StagingContext, is_mutable: bool) -> ValueHandle {
        ValueHandle::new(self.raw().borrow(cx, is_mutable))
    }

    fn load(self, cx: &StagingContext) -> ValueHandle {
        ValueHandle::new(self.raw().load(cx).values)
    }

    fn store(self, cx: &StagingContext, value: ValueHandle) {
        self.raw().for_writing(cx).store(cx, &value.values());
    }
}

/// The places that a closure or a block captures: `()`, or a pair of a place and the rest.
pub trait PlaceList {
    fn add_handles(self, to: &mut Vec<PlaceHandle>);
    fn from_handles(handles: &[PlaceHandle]) -> Self;
}

impl PlaceList for () {
    fn add_handles(self, _: &mut Vec<PlaceHandle>) {}

    fn from_handles(_: &[PlaceHandle]) {}
}

impl<T: ?Sized, Rest: PlaceList> PlaceList for (TypedPlace<T>, Rest) {
    fn add_handles(self, to: &mut Vec<PlaceHandle>) {
        to.push(self.0.handle);
        self.1.add_handles(to);
    }

    fn from_handles(handles: &[PlaceHandle]) -> Self {
        (TypedPlace::of(handles[0]), Rest::from_handles(&handles[1..]))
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
