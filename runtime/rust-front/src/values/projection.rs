//! Fields, indices and dereferences of places, both built in and through a user's `Index` or
//! `Deref`.

use std::marker::PhantomData;
use std::ops::Index;
use std::rc::Rc;

use petrary_jit::ir::{Binary, Compare, Type, Value};

use crate::context::StagingContext;
use crate::types::layout::{LayoutKind, LayoutOf, TypeLayout};
use crate::types::{DeviceType, RangeType};
use crate::values::handles::{ErasedValue, PlaceHandle};
use crate::values::operators::{Operator, OperatorEmitter};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::typed::{TypeToken, TypedPlace, TypedValue, never};

impl<T: ?Sized> TypedPlace<T> {
    pub fn dereference<R: DeviceType + ?Sized>(
        self,
        _: TypeToken<R>,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        TypedPlace::of(dereference(cx, self.handle, R::device_layout))
    }

    pub fn field<R: DeviceType + ?Sized>(
        self,
        _: TypeToken<R>,
        name: &'static str,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        TypedPlace::of(field(cx, self.handle, name, R::device_layout))
    }

    /// Indexes the place. `Base` is the type that the host indexes, after any dereferences.
    /// `chosen` is the position of this index among those by which the host chose buffers.
    pub fn index<R: DeviceType + ?Sized, Base: DeviceIndex<I> + ?Sized, I: DeviceType>(
        self,
        _: TypeToken<R>,
        _: TypeToken<Indexed<Base>>,
        index: TypedValue<I>,
        chosen: usize,
        cx: &StagingContext,
    ) -> TypedPlace<R> {
        let how =
            Indexing { base: Base::device_layout, result: R::device_layout, emit: Base::emit };
        TypedPlace::of(index_place(cx, self.handle, &how, index.erased(), chosen))
    }
}

/// Applies a projection, whose result must have the given layout. If it has another, the host goes
/// through an impl that a device lacks.
fn project(
    cx: &StagingContext,
    base: PlaceHandle,
    layout: LayoutOf,
    step: impl Fn(&StagingContext, RawPlace) -> Option<RawPlace> + 'static,
) -> PlaceHandle {
    let checked = move |cx: &StagingContext, base| match step(cx, base) {
        Some(part) if part.layout.id == layout().id => part,
        _ => RawPlace::unsupported(cx, layout()),
    };
    PlaceHandle::new(base.raw().project(cx, Rc::new(checked)))
}

fn dereference(cx: &StagingContext, base: PlaceHandle, layout: LayoutOf) -> PlaceHandle {
    project(cx, base, layout, |cx, base| base.deref_target(cx))
}

fn field(
    cx: &StagingContext,
    base: PlaceHandle,
    name: &'static str,
    layout: LayoutOf,
) -> PlaceHandle {
    fn find(cx: &StagingContext, base: RawPlace, name: &'static str) -> Option<RawPlace> {
        let own = if base.layout.variants().is_empty() { base.field(cx, name) } else { None };
        own.or_else(|| base.deref_target(cx)?.try_project(cx, move |cx, next| find(cx, next, name)))
    }
    project(cx, base, layout, move |cx, base| find(cx, base, name))
}

#[derive(Clone, Copy)]
struct Indexing {
    base: LayoutOf,
    result: LayoutOf,
    emit: fn(&StagingContext, RawPlace, RawValue, TypeLayout) -> RawPlace,
}

impl Indexing {
    fn apply(self, cx: &StagingContext, base: RawPlace, index: ErasedValue) -> Option<RawPlace> {
        if base.layout.id == (self.base)().id {
            return Some((self.emit)(cx, base, index.raw(), (self.result)()));
        }
        base.deref_target(cx)?.try_project(cx, move |cx, next| self.apply(cx, next, index))
    }
}

fn index_place(
    cx: &StagingContext,
    base: PlaceHandle,
    how: &Indexing,
    index: ErasedValue,
    chosen: usize,
) -> PlaceHandle {
    let how = *how;
    let whole = base.raw();
    // Only the chosen buffers of a list make a record with the type of a slice.
    let wanted = (how.base)();
    let is_slice = matches!(wanted.kind, LayoutKind::Slice(_));
    if is_slice && whole.layout.id == wanted.id && whole.layout.element().is_none() {
        return PlaceHandle::new(whole.field_at(cx, chosen));
    }
    project(cx, base, how.result, move |cx, base| how.apply(cx, base, index))
}

/// The type that an index expression indexes.
pub struct Indexed<T: ?Sized>(PhantomData<T>);

/// Finds the type that the host indexes, by a method call in dead code.
pub trait FindIndexed<I> {
    fn type_to_index_on_device(&self, _: I) -> Indexed<Self> {
        never()
    }
}

impl<I, T: Index<I> + ?Sized> FindIndexed<I> for T {}

/// The device's implementation of `Index`.
#[diagnostic::on_unimplemented(
    message = "a device cannot index `{Self}` in this way",
    note = "arrays and slices take a `usize` or a range; put `#[device]` on an impl of `Index`"
)]
pub trait DeviceIndex<I>: DeviceType {
    /// Returns the place at the index, which has the layout `result`.
    fn emit(cx: &StagingContext, base: RawPlace, index: RawValue, result: TypeLayout) -> RawPlace;
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType, I: Subscript> DeviceIndex<I> for [T] {
    fn emit(cx: &StagingContext, base: RawPlace, index: RawValue, result: TypeLayout) -> RawPlace {
        I::part(cx, base, index, result, true).0
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType, const N: usize, I: Subscript> DeviceIndex<I> for [T; N] {
    fn emit(cx: &StagingContext, base: RawPlace, index: RawValue, result: TypeLayout) -> RawPlace {
        I::part(cx, base, index, result, true).0
    }
}

/// A user's impl of `Index` or `Deref`, with its mutable counterpart if there is one.
#[derive(Clone, Copy)]
pub struct Overload {
    pub shared: OperatorEmitter,
    pub mutable: Option<OperatorEmitter>,
    pub target: LayoutOf,
}

impl Overload {
    /// Returns the place that the impl's result points to. A write to it calls the mutable impl.
    pub fn place(self, cx: &StagingContext, base: RawPlace, argument: RawValue) -> RawPlace {
        let call = move |cx: &StagingContext, emit: OperatorEmitter, base, argument| {
            let layout = TypeLayout::reference::<()>(self.target, false);
            RawValue { layout, values: emit(cx, base, argument) }.referent(cx)
        };
        let shared = call(cx, self.shared, base.clone(), argument.clone());
        shared.with_writable(Rc::new(move |cx| match self.mutable {
            Some(emit) => call(cx, emit, base.clone(), argument.clone()),
            None => RawPlace::unsupported(cx, (self.target)()),
        }))
    }
}

/// Asks whether `T` has the device's impl of `O`, where the code that asks must compile either way.
pub struct OptionalImpl<T: ?Sized, O, Right>(PhantomData<(O, Right, T)>);

impl<T: ?Sized, O, Right> Default for OptionalImpl<T, O, Right> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Operator<O, Right> + ?Sized, O, Right> OptionalImpl<T, O, Right> {
    pub fn device_emitter(self) -> Option<OperatorEmitter> {
        Some(T::emit)
    }

    pub fn device_overload(self) -> Option<fn() -> Overload>
    where
        T: DeviceType,
    {
        Some(T::overload)
    }
}

/// The methods that rustc finds if the impl is missing.
pub trait MissingImpl {
    fn device_emitter(&self) -> Option<OperatorEmitter> {
        None
    }

    fn device_overload(&self) -> Option<fn() -> Overload> {
        None
    }
}

impl<T: ?Sized, O, Right> MissingImpl for OptionalImpl<T, O, Right> {}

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
