//! Decides by type what a free name is: a function, a captured block, or data.
//!
//! The macros cannot tell. So they look for a builder of that name, which gives a
//! [`DeviceFunction`], one of the standard library's functions, or [`NoBuilder`]. The name's own
//! type then chooses between that and the captured value. Each choice is an inherent method with a
//! bound, and a trait's method that rustc tries after it.

use std::marker::PhantomData;

use super::DeviceFunction;
use super::blocks::{FnWith, Signature};
use super::closure::{Callable, function_value};
use crate::captures::CapturedValue;
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::values::typed::{CompiledInValue, TypeToken, TypedPlace, TypedValue, constant, never};

/// Stands in for the hidden item of a `#[device]` function, where a name has none. `Found` is what
/// the search gives then.
pub struct Fallback<Found>(PhantomData<Found>);

impl<Found: Default> Fallback<Found> {
    pub fn on_device(_: &()) -> Found {
        Found::default()
    }
}

/// The result of a search for a builder that does not exist.
#[derive(Default)]
pub struct NoBuilder;

/// No type implements this trait. It gives the error for a call that a device cannot make.
#[diagnostic::on_unimplemented(
    message = "this function lacks `#[device]`, so a device cannot call it",
    label = "only the host can call this",
    note = "put `#[device]` on the function; if it is a closure from the host, write it in `block!`"
)]
pub trait HasBuilder {}

impl NoBuilder {
    pub fn function<T: HasBuilder, Params, R>(self, _: &T) -> DeviceFunction<Params, R> {
        never()
    }

    /// Takes a name that starts with a capital for a constructor, since it is no device function.
    pub fn or_constructor<Params: Default, R: DeviceType, F>(
        self,
        _: TypeToken<Params>,
        host: TypeToken<F>,
    ) -> DeviceFunction<Params, R> {
        DeviceFunction::constructor(host)
    }
}

impl<Params, R> DeviceFunction<Params, R> {
    pub fn function(self, _: &()) -> Self {
        self
    }

    pub fn or_constructor<F>(self, _: TypeToken<Params>, _: TypeToken<F>) -> Self {
        self
    }
}

impl<Params: Default, R> DeviceFunction<Params, R> {
    /// Returns the function as a value. `F` is the type of the host's function.
    pub fn argument<'a, F: FnWith<Params, R>>(
        self,
        host: TypeToken<F>,
        cx: &StagingContext,
    ) -> TypedValue<Callable<'a, F>> {
        function_value(self.check_host_callee(host, cx).emit)
    }
}

/// Stands for the builder of an argument whose name starts with a capital, if that is a function.
pub struct AnyConstructor;

impl AnyConstructor {
    pub fn function(self, _: &()) -> Self {
        self
    }

    pub fn argument<'a, F: FnWith<Params, R>, Params: Default, R: DeviceType>(
        self,
        host: TypeToken<F>,
        cx: &StagingContext,
    ) -> TypedValue<Callable<'a, F>> {
        DeviceFunction::<Params, R>::constructor(host).argument(host, cx)
    }
}

/// A captured name that is called.
pub struct CalledName<T>(pub TypedPlace<T>);

impl<S: Signature<Output: DeviceType>> CalledName<S> {
    pub fn choose_device_callee<Found>(self, _: Found) -> DeviceFunction<S::Tokens, S::Output> {
        DeviceFunction::of_value(self.0)
    }
}

pub trait CalledFunction {
    fn choose_device_callee<Found>(&self, found: Found) -> Found {
        found
    }
}

impl<T> CalledFunction for CalledName<T> {}

/// A captured name that is passed as an argument.
pub struct PassedCapture<T: ?Sized>(pub TypedPlace<T>);

/// A name from outside a `#[device]` function, or a path, that is passed as an argument.
pub struct PassedItem<'a, T>(pub &'a T);

/// An argument that has turned out to be data. It ignores the search for a builder.
pub struct PassedData<T>(TypedValue<T>);

impl<T: CapturedValue + ?Sized> PassedCapture<T> {
    pub fn classify_device_argument<'a>(self, cx: &StagingContext) -> PassedData<T::Value<'a>> {
        PassedData(T::value(self.0, cx))
    }
}

impl<T: CompiledInValue> PassedItem<'_, T> {
    pub fn classify_device_argument(self, cx: &StagingContext) -> PassedData<T> {
        PassedData(constant(cx, self.0).get(cx))
    }
}

/// Classifies an argument as a function. The result is `()`, for which each `#[device]` function's
/// hidden trait has a method that gives its builder.
pub trait PassedFunction {
    fn classify_device_argument(&self, _: &StagingContext) {}
}

impl<T: ?Sized> PassedFunction for PassedCapture<T> {}

impl<T> PassedFunction for PassedItem<'_, T> {}

impl CalledFunction for () {}

impl<T> PassedData<T> {
    pub fn choose_device_callee<Found>(self, _: Found) -> Self {
        self
    }

    pub fn function(self, _: &()) -> Self {
        self
    }

    pub fn argument<F: ?Sized>(self, _: TypeToken<F>, _: &StagingContext) -> TypedValue<T> {
        self.0
    }
}

/// A [`PassedCapture`] in the host's copy of a block.
pub struct HostArgument<'a, T: ?Sized>(pub &'a T);

impl<'a, T: CapturedValue + ?Sized> HostArgument<'a, T> {
    pub fn device_argument_on_host(self) -> T::Value<'a> {
        never()
    }
}

pub trait HostFunctionArgument<F> {
    fn device_argument_on_host(&self) -> F {
        never()
    }
}

impl<F> HostFunctionArgument<F> for HostArgument<'_, F> {}
