//! Callees: the functions, methods and operators that device code can call.

mod autoderef;
pub(crate) mod blocks;
pub(crate) mod closure;
pub(crate) mod constructor;
pub(crate) mod names;
pub(crate) mod standard_methods;

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use petrary_jit::ir::Values;

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::LayoutOf;
use crate::values::handles::{ErasedValue, PlaceHandle, ValueHandle};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::typed::{TypeToken, TypedPlace, TypedValue, closure_from_type, never};

/// Emits a call, and returns its results.
pub type CallEmitter = fn(&StagingContext, CallArguments) -> Values;

/// The arguments of a call, which the callee takes one by one.
#[derive(Clone)]
pub struct CallArguments(pub(crate) std::vec::IntoIter<RawValue>);

impl CallArguments {
    pub(crate) fn new(arguments: Vec<RawValue>) -> Self {
        Self(arguments.into_iter())
    }

    pub(crate) fn next_raw(&mut self) -> RawValue {
        self.0.next().expect("rustc counted the arguments")
    }

    pub fn take<T>(&mut self, _: TypeToken<T>) -> TypedValue<T> {
        TypedValue::of(self.next_handle())
    }

    fn next_handle(&mut self) -> ValueHandle {
        ValueHandle::new(self.next_raw().values)
    }
}

/// A function that device code can call. `Params` is a list of [`TypeToken`]s: `()`, or a pair of
/// one and the rest.
///
/// The builders that return a `DeviceFunction` take a `&()`, so that the lifetimes that the
/// signature elides have something to refer to.
pub struct DeviceFunction<Params, R> {
    pub emit: CallEmitter,
    /// The names of the parameters, which `kernel!` needs.
    pub(crate) names: &'static [&'static str],
    /// The type of the host function that this one stands for. Built-in methods and constructors
    /// have none.
    host: Option<TypeId>,
    /// The closure, function or block to call in place of `emit`, and the layout of its result.
    value: Option<(PlaceHandle, LayoutOf)>,
    types: PhantomData<(Params, R)>,
}

impl<Params: Default, R> DeviceFunction<Params, R> {
    pub fn new(names: &'static [&'static str], emit: CallEmitter) -> Self {
        Self { emit, names, host: None, value: None, types: PhantomData }
    }

    /// Returns the function that calls the closure, function or block in a place.
    pub fn of_value<F: ?Sized>(callee: TypedPlace<F>) -> Self
    where
        R: DeviceType,
    {
        Self { value: Some((callee.handle, R::device_layout)), ..Self::new(&[], |_, _| never()) }
    }

    pub fn with_host_function<F>(self, _: &F) -> Self {
        Self { host: Some(typeid::of::<F>()), ..self }
    }

    /// Reports an error if the host resolves the call's path to another function, as when a
    /// variable shadows the function.
    pub fn check_host_callee<F>(self, _: TypeToken<F>, cx: &StagingContext) -> Self {
        check_callee(cx, &self.host, &typeid::of::<F>(), type_name::<F>());
        self
    }

    pub fn result(&self) -> TypeToken<R> {
        TypeToken::default()
    }

    pub fn params(&self) -> Params {
        Params::default()
    }

    pub fn call(&self, arguments: &[ErasedValue], cx: &StagingContext) -> TypedValue<R> {
        TypedValue::of(call(cx, self.emit, self.value, arguments))
    }
}

fn check_callee(cx: &StagingContext, wanted: &Option<TypeId>, found: &TypeId, name: &str) {
    if wanted.is_some_and(|wanted| wanted != *found) {
        cx.report_error(format!(
            "Rust calls `{name}` here, which lacks `#[device]`, and hides a function that has it"
        ));
    }
}

fn call(
    cx: &StagingContext,
    emit: CallEmitter,
    value: Option<(PlaceHandle, LayoutOf)>,
    arguments: &[ErasedValue],
) -> ValueHandle {
    let arguments = CallArguments::new(arguments.iter().map(|argument| argument.raw()).collect());
    ValueHandle::new(match value {
        Some((callee, result)) => closure::call_value(cx, callee.raw(), arguments, result),
        None => emit(cx, arguments),
    })
}

impl<R> DeviceFunction<(), R> {
    /// Calls the function as an operator without operands.
    pub fn operate(&self, cx: &StagingContext, _: RawPlace, _: RawValue) -> Values {
        (self.emit)(cx, CallArguments::new(Vec::new()))
    }
}

impl<A: DeviceType, R> DeviceFunction<(TypeToken<A>, ()), R> {
    /// Calls the function as a unary operator.
    pub fn operate(&self, cx: &StagingContext, operand: RawPlace, _: RawValue) -> Values {
        (self.emit)(cx, CallArguments::new(vec![adjust_operand(cx, operand, A::device_layout)]))
    }
}

impl<A: DeviceType, B: DeviceType, R> DeviceFunction<(TypeToken<A>, (TypeToken<B>, ())), R> {
    /// Calls the function as a binary operator.
    pub fn operate(&self, cx: &StagingContext, left: RawPlace, right: RawValue) -> Values {
        let left = adjust_operand(cx, left, A::device_layout);
        let right = adjust_operand(cx, RawPlace::temporary(cx, right), B::device_layout);
        (self.emit)(cx, CallArguments::new(vec![left, right]))
    }
}

/// Converts an operand to a parameter's type, which may borrow it.
fn adjust_operand(cx: &StagingContext, operand: RawPlace, layout: LayoutOf) -> RawValue {
    let layout = layout();
    RawValue { values: operand.adjust_to(cx, &layout), layout }
}

/// A closure that captures nothing, and returns a method's emitter.
pub trait EmitterFactory: Copy + Fn() -> CallEmitter {}

impl<F: Copy + Fn() -> CallEmitter> EmitterFactory for F {}

/// The result of a method's `_on_device` builder. That builder is called only in dead code, so this
/// type alone must identify the function.
///
/// `Number` is the number type that the method is inherent to. For a standard trait's method it
/// is [`standard_methods::StandardTrait`], and for other methods it is arbitrary.
pub struct DeviceMethod<F, Params, R, Number = u8>(PhantomData<(F, Params, R, Number)>);

impl<F: EmitterFactory, Params, R, Number> DeviceMethod<F, Params, R, Number> {
    pub fn new(_: F) -> Self {
        Self(PhantomData)
    }
}

impl<F, Params, R, Number> TypeToken<DeviceMethod<F, Params, R, Number>> {
    /// Makes rustc reject a call on a number whose type is not yet inferred. Such a number has no
    /// inherent methods, so the host would call a trait's method. Expanded code calls an inherent
    /// method on this result, which then fails to compile.
    pub fn number(self) -> Number {
        never()
    }
}

/// Returns the function that a [`DeviceMethod`] type identifies.
pub fn method<F: EmitterFactory, Params: Default, R, Number>(
    _: TypeToken<DeviceMethod<F, Params, R, Number>>,
) -> DeviceFunction<Params, R> {
    DeviceFunction::new(&[], closure_from_type::<F>()())
}

/// Expands to the `Params` list of these types.
macro_rules! params {
    () => { () };
    ($first:ty $(, $rest:ty)*) => {
        ($crate::values::typed::TypeToken<$first>, $crate::calls::params!($($rest),*))
    };
}
pub(crate) use params;
