//! Callees: the functions, methods and operators that device code can call.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use petrary_jit::ir::Values;

use super::context::Context;
use super::item::Item;
use super::spot::Spot;
use super::types::Staged;
use super::value::{Ty, Val, conjure, never};

/// Emits a call, and returns its results.
pub type Write = fn(&Context, Arguments) -> Values;

pub struct Arguments(pub(super) std::vec::IntoIter<Item>);

impl Arguments {
    pub(super) fn of(items: Vec<Item>) -> Self {
        Self(items.into_iter())
    }

    pub(super) fn item(&mut self) -> Item {
        self.0.next().expect("rustc counted the arguments")
    }

    pub fn take<T: Staged>(&mut self) -> Val<T> {
        Val::new(self.item().values)
    }
}

/// A function that device code can call. `Params` is a list of [`TypeToken`]s: `()`, or a pair of
/// one and the rest.
///
/// The builders that return a `DeviceFunction` take a `&()`, so that the lifetimes that the
/// signature elides have something to refer to.
pub struct Function<Params, R> {
    pub write: Write,
    /// The names of the parameters, which `kernel!` needs.
    pub(super) names: &'static [&'static str],
    /// The type of the host function that this one stands for. Built-in methods and constructors
    /// have none.
    host: Option<TypeId>,
    types: PhantomData<(Params, R)>,
}

impl<Params: Default, R> Function<Params, R> {
    pub fn new(names: &'static [&'static str], write: Write) -> Self {
        Self { write, names, host: None, types: PhantomData }
    }

    pub fn of_host<F>(self, _: &F) -> Self {
        Self { host: Some(typeid::of::<F>()), ..self }
    }

    /// Reports an error if the host resolves the call's path to another function, as when a
    /// variable shadows the function.
    pub fn called_as<F>(self, _: &F, cx: &Context) -> Self {
        if self.host.is_some_and(|host| host != typeid::of::<F>()) {
            let name = type_name::<F>();
            cx.refuse(format!(
                "Rust calls `{name}` here, which lacks `#[device]`, and hides a function that has \
                 it"
            ));
        }
        self
    }

    pub fn result(&self) -> Ty<R> {
        Ty::default()
    }

    /// Returns the constructor of a tuple struct.
    pub fn constructor() -> Self {
        Self::new(&[], |_, fields| fields.0.flat_map(|field| field.values).collect())
    }

    pub fn params(&self) -> Params {
        Params::default()
    }

    pub fn call<const N: usize>(&self, arguments: [Item; N], cx: &Context) -> Val<R> {
        Val::new((self.write)(cx, Arguments::of(arguments.into())))
    }
}

impl<A: Staged, R> Function<(Ty<A>, ()), R> {
    /// Calls the function as a unary operator.
    pub fn operate(&self, cx: &Context, operand: Spot, _: Item) -> Values {
        (self.write)(cx, Arguments::of(vec![passed::<A>(cx, operand)]))
    }
}

impl<A: Staged, B: Staged, R> Function<(Ty<A>, (Ty<B>, ())), R> {
    /// Calls the function as a binary operator.
    pub fn operate(&self, cx: &Context, left: Spot, right: Item) -> Values {
        (self.write)(
            cx,
            Arguments::of(vec![passed::<A>(cx, left), passed::<B>(cx, Spot::temporary(cx, right))]),
        )
    }
}

/// Converts an operand to the parameter type `T`, which may borrow it.
fn passed<T: Staged>(cx: &Context, operand: Spot) -> Item {
    let shape = T::device_shape();
    Item { values: operand.adjusted(cx, &shape), shape }
}

/// A closure that captures nothing, and returns a method's emitter.
pub trait Finder: Copy + Fn() -> Write {}

impl<F: Copy + Fn() -> Write> Finder for F {}

/// The result of a method's `_on_device` builder. That builder is called only in dead code, so this
/// type alone must identify the function.
///
/// `Number` is the number type that the method is inherent to. For other methods it is arbitrary.
pub struct Method<F, Params, R, Number = u8>(PhantomData<(F, Params, R, Number)>);

impl<F: Finder, Params, R, Number> Method<F, Params, R, Number> {
    pub fn new(_: F) -> Self {
        Self(PhantomData)
    }
}

impl<F, Params, R, Number> Ty<Method<F, Params, R, Number>> {
    /// Makes rustc reject a call on a number whose type is not yet inferred. Such a number has no
    /// inherent methods, so the host would call a trait's method. Expanded code calls an inherent
    /// method on this result, which then fails to compile.
    pub fn number(self) -> Number {
        never()
    }
}

/// Returns the function that a [`DeviceMethod`] type identifies.
pub fn method<F: Finder, Params: Default, R, Number>(
    _: Ty<Method<F, Params, R, Number>>,
) -> Function<Params, R> {
    Function::new(&[], conjure::<F>()())
}

/// Expands to the `Params` list of these types.
macro_rules! params {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { ($crate::block::value::Ty<$first>, $crate::block::function::params!($($rest),*)) };
}
pub(super) use params;
