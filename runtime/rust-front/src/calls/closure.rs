//! Closures and functions as values. A closure is a record of its captures, and each call of it is
//! inlined.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::Values;
use rustc_hash::FxHashMap;

use super::blocks::FnWith;
use super::{CallArguments, CallEmitter, blocks};
use crate::context::{StagingContext, abort};
use crate::types::DeviceType;
use crate::types::layout::{LayoutKind, LayoutOf, TypeLayout};
use crate::values::handles::{PlaceHandle, ValueHandle};
use crate::values::place::RawPlace;
use crate::values::raw::{RawValue, zeros};
use crate::values::typed::{PlaceList, TypeToken, TypedValue, closure_from_type};

/// The type that the closure or function `F` has in a builder.
///
/// It must implement both `Fn` and [`DeviceType`]. No crate can implement `Fn`, or any trait for a
/// closure, but references and boxes pass `Fn` on. The reference makes the type `Copy`, and the
/// nesting keeps a user's `Box` from being a device type. No value of this type is ever made.
pub type Callable<'a, F> = &'a Box<&'a Box<F>>;

/// Like [`Callable`], for a closure that a bound has made only `FnMut` or `FnOnce`.
pub type CallableOnce<F> = Box<Box<F>>;

/// How a value of some type is called.
#[derive(Clone)]
pub enum CallKind {
    /// The value is the record of a closure's captures.
    Closure { captures: Rc<[ClosureCapture]>, body: BodyEmitter },
    /// The value is empty, and stands for this function.
    Function(CallEmitter),
    /// The value is the index of a captured block.
    Block,
}

/// Emits the body of a closure or a block, given the places of its captures.
pub type BodyEmitter = fn(&StagingContext, &[PlaceHandle], &mut CallArguments) -> ValueHandle;

/// Emits a call of a closure or a block.
pub(crate) fn emit_body(
    cx: &StagingContext,
    body: BodyEmitter,
    captures: Vec<RawPlace>,
    mut arguments: CallArguments,
) -> Values {
    let handles = Vec::from_iter(captures.into_iter().map(PlaceHandle::new));
    cx.keeping_position(|| body(cx, &handles, &mut arguments).values())
}

#[derive(Clone, Copy)]
pub struct ClosureCapture {
    mode: CaptureMode,
    is_read_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum CaptureMode {
    /// The closure holds a reference to the place.
    Borrowed,
    /// The closure holds a copy of a variable that never changes.
    Copied,
    /// The closure holds its own variable, which a call may change.
    Owned,
}

thread_local! {
    /// The layouts of the closures and functions that this thread has staged. A closure's Rust type
    /// does not reveal its captures.
    static LAYOUTS: RefCell<FxHashMap<TypeId, TypeLayout>> = RefCell::default();
    /// While [`holds_unmade_closure`] runs: whether a layout was missing.
    static WAS_MISSING: Cell<Option<bool>> = const { Cell::new(None) };
}

pub(crate) fn forget_layouts() {
    LAYOUTS.take();
}

fn register(layout: TypeLayout) {
    LAYOUTS.with_borrow_mut(|layouts| layouts.insert(layout.id, layout));
}

fn registered(id: TypeId) -> TypeLayout {
    let known = LAYOUTS.with_borrow(|layouts| layouts.get(&id).cloned());
    known.unwrap_or_else(|| {
        if WAS_MISSING.get().is_some() {
            WAS_MISSING.set(Some(true));
            return TypeLayout::record::<()>([]);
        }
        abort(Diagnostic::error(
            "a variable or a result has the type of a closure before that closure is made; bind \
             the closure with a `let` of its own first",
        ))
    })
}

/// Returns whether a type holds a closure that has not been staged yet.
fn holds_unmade_closure(layout: LayoutOf) -> bool {
    WAS_MISSING.set(Some(false));
    layout();
    WAS_MISSING.take() == Some(true)
}

/// The tokens of a closure's parameters: `()`, or a pair of one and the rest.
pub trait ParamLayouts {
    fn add_layouts(layouts: &mut Vec<TypeLayout>);
}

impl ParamLayouts for () {
    fn add_layouts(_: &mut Vec<TypeLayout>) {}
}

impl<First: DeviceType, Rest: ParamLayouts> ParamLayouts for (TypeToken<First>, Rest) {
    fn add_layouts(layouts: &mut Vec<TypeLayout>) {
        layouts.push(First::device_layout());
        Rest::add_layouts(layouts);
    }
}

#[diagnostic::do_not_recommend]
impl<F> DeviceType for Box<&Box<F>> {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([])
    }

    fn device_reference_layout() -> TypeLayout {
        registered(typeid::of::<&Self>())
    }
}

#[diagnostic::do_not_recommend]
impl<F> DeviceType for CallableOnce<F> {
    fn device_layout() -> TypeLayout {
        registered(typeid::of::<Self>())
    }
}

/// The tokens of a closure's type, its parameters and its result, in dead code.
pub struct ClosureOf<F, Params, R>(pub TypeToken<F>, pub Params, pub TypeToken<R>);

impl<F: FnWith<Params, R>, Params, R> ClosureOf<F, Params, R> {
    /// Tells rustc which type the closure has in the builder.
    pub fn is_device_closure(self, _: TypeToken<Callable<'_, F>>) {}
}

/// The method that rustc finds for a closure that is not `Fn`.
pub trait ClosureOnce<F> {
    fn is_device_closure(&self, _: TypeToken<CallableOnce<F>>) {}
}

impl<F, Params, R> ClosureOnce<F> for ClosureOf<F, Params, R> {}

/// A closure that has captured the places `P`, and has yet to get its body.
pub struct CapturedClosure<P> {
    record: CaptureRecord,
    places: PhantomData<P>,
}

struct CaptureRecord {
    values: Values,
    layout: TypeLayout,
    captures: Rc<[ClosureCapture]>,
}

/// Emits the captures of a closure expression.
pub fn closure<P: PlaceList>(
    is_move: bool,
    captures: P,
    cx: &StagingContext,
) -> CapturedClosure<P> {
    let mut places = Vec::new();
    captures.add_handles(&mut places);
    CapturedClosure { record: capture(cx, is_move, places), places: PhantomData }
}

impl<P: PlaceList> CapturedClosure<P> {
    /// Completes the closure. `B` emits the body, given the captured places and the arguments.
    pub fn with_body<T, Params: ParamLayouts, R: DeviceType, B>(
        self,
        _: TypeToken<T>,
        _: Params,
        cx: &StagingContext,
        _: B,
    ) -> TypedValue<T>
    where
        B: Copy + Fn(&StagingContext, P, &mut CallArguments) -> TypedValue<R>,
    {
        let body = body_emitter::<P, R, B>;
        let id = typeid::of::<T>();
        TypedValue::of(self.record.register(cx, id, body, Params::add_layouts, R::device_layout))
    }
}

impl CaptureRecord {
    /// Registers the layout of the closure's type, and returns the closure's value.
    fn register(
        self,
        cx: &StagingContext,
        id: TypeId,
        body: BodyEmitter,
        add_params: fn(&mut Vec<TypeLayout>),
        result: LayoutOf,
    ) -> ValueHandle {
        let call = Some(CallKind::Closure { captures: self.captures, body });
        let layout = TypeLayout { id, call, ..self.layout };
        register(layout.clone());
        // A caller such as `flat_map` needs the result's layout before its first call. A call that
        // never runs stages the closures within that result.
        if holds_unmade_closure(result) {
            let mut params = Vec::new();
            add_params(&mut params);
            let never = cx.ir().bool(false);
            cx.if_then(never, || {
                let callee = RawValue { layout, values: self.values.clone() };
                let of_zeros = |layout| RawValue { values: zeros(cx, &layout), layout };
                let arguments = CallArguments::new(params.into_iter().map(of_zeros).collect());
                call_value(cx, RawPlace::temporary(cx, callee), arguments, result);
            });
        }
        ValueHandle::new(self.values)
    }
}

/// The [`BodyEmitter`] of the builder `B`, which holds no data.
pub(crate) fn body_emitter<P: PlaceList, R, B>(
    cx: &StagingContext,
    places: &[PlaceHandle],
    arguments: &mut CallArguments,
) -> ValueHandle
where
    B: Copy + Fn(&StagingContext, P, &mut CallArguments) -> TypedValue<R>,
{
    closure_from_type::<B>()(cx, P::from_handles(places), arguments).handle
}

fn capture(cx: &StagingContext, is_move: bool, places: Vec<PlaceHandle>) -> CaptureRecord {
    let mut values = Values::new();
    let mut fields = Vec::new();
    let mut captures = Vec::new();
    for place in places.into_iter().map(PlaceHandle::raw) {
        let mode = capture_mode(&place, is_move);
        captures.push(ClosureCapture { mode, is_read_only: place.is_read_only() });
        if mode == CaptureMode::Borrowed {
            fields.push(("", TypeLayout::reference_to(place.layout.clone())));
            values.extend(place.borrow(cx, false));
        } else {
            fields.push(("", place.layout.clone()));
            values.extend(place.load(cx).values);
        }
    }
    CaptureRecord { values, layout: TypeLayout::record::<()>(fields), captures: captures.into() }
}

/// Chooses how to capture a variable. The choice must be the same each time that the closure is
/// staged, so it cannot depend on whether an array is in memory, which depends on its values.
fn capture_mode(place: &RawPlace, is_move: bool) -> CaptureMode {
    if matches!(place.layout.kind, LayoutKind::Slice(_)) {
        CaptureMode::Borrowed
    } else if !place.is_in_memory() && !place.layout.contains_array() {
        CaptureMode::Copied
    } else if is_move {
        CaptureMode::Owned
    } else {
        CaptureMode::Borrowed
    }
}

/// Makes a value of the function that `emit` calls.
pub(crate) fn function_value<'a, F>(emit: CallEmitter) -> TypedValue<Callable<'a, F>> {
    let call = Some(CallKind::Function(emit));
    register(TypeLayout { call, ..TypeLayout::record::<Callable<'a, F>>([]) });
    TypedValue::new(())
}

/// Calls the closure, function or block in a place, through any references.
pub(crate) fn call_value(
    cx: &StagingContext,
    callee: RawPlace,
    arguments: CallArguments,
    result: LayoutOf,
) -> Values {
    let callee = callee.autoderef(cx);
    match callee.layout.call.clone() {
        Some(CallKind::Closure { captures, body }) => {
            emit_body(cx, body, captured_places(cx, callee, &captures), arguments)
        }
        Some(CallKind::Function(emit)) => emit(cx, arguments),
        Some(CallKind::Block) => blocks::call(cx, &callee, arguments, &result()),
        None => {
            cx.report_error("a device can call only closures, blocks and `#[device]` functions");
            zeros(cx, &result())
        }
    }
}

/// Returns a place of the same closure in which what a call changes lasts until the next call.
pub(crate) fn for_many_calls(cx: &StagingContext, callee: RawPlace) -> RawPlace {
    match &callee.layout.call {
        Some(CallKind::Closure { captures, .. })
            if captures.iter().any(|capture| capture.mode == CaptureMode::Owned) =>
        {
            callee.into_writable(cx)
        }
        _ => callee,
    }
}

/// Returns the places through which a closure's body reaches its captures.
fn captured_places(
    cx: &StagingContext,
    record: RawPlace,
    captures: &[ClosureCapture],
) -> Vec<RawPlace> {
    let record = for_many_calls(cx, record);
    let mut places = Vec::new();
    for (index, capture) in captures.iter().enumerate() {
        let field = record.field_at(cx, index);
        let place = match capture.mode {
            CaptureMode::Borrowed => field.dereference(cx).expect("it is a reference").0,
            CaptureMode::Copied => RawPlace::temporary(cx, field.load(cx)),
            CaptureMode::Owned => field,
        };
        places.push(if capture.is_read_only { place.read_only() } else { place });
    }
    places
}
