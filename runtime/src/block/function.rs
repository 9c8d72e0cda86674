//! What device code can call.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use petrary_jit::ir::Values;

use super::context::Context;
use super::item::Item;
use super::spot::Spot;
use super::types::Staged;
use super::value::{Ty, Val, conjure, never};

/// Writes a call.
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

/// Its parameters are a list of [`Ty`]: `()`, or a pair of one and the rest.
///
/// What gives one takes a `&()`, to which the lifetimes that its types leave out belong.
pub struct Function<Params, R> {
    pub write: Write,
    pub(super) names: &'static [&'static str],
    /// The type of the host's function that this stands for. Built-in methods and constructors have
    /// none.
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

    /// Refuses the call if its path leads the host to another function, as where a variable has a
    /// function's name.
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

    /// Of a tuple struct.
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
    pub fn operate(&self, cx: &Context, operand: Spot, _: Item) -> Values {
        (self.write)(cx, Arguments::of(vec![passed::<A>(cx, operand)]))
    }
}

impl<A: Staged, B: Staged, R> Function<(Ty<A>, (Ty<B>, ())), R> {
    pub fn operate(&self, cx: &Context, left: Spot, right: Item) -> Values {
        (self.write)(
            cx,
            Arguments::of(vec![passed::<A>(cx, left), passed::<B>(cx, Spot::temporary(cx, right))]),
        )
    }
}

fn passed<T: Staged>(cx: &Context, operand: Spot) -> Item {
    let shape = T::device_shape();
    Item { values: operand.adjusted(cx, &shape), shape }
}

/// A closure that captures nothing.
pub trait Finder: Copy + Fn() -> Write {}

impl<F: Copy + Fn() -> Write> Finder for F {}

/// What a method's twin returns, which is called with a dot in code that never runs. So its type
/// alone must lead to the function.
///
/// `Number` is the type of number that the method is inherent to, or else any.
pub struct Method<F, Params, R, Number = u8>(PhantomData<(F, Params, R, Number)>);

impl<F: Finder, Params, R, Number> Method<F, Params, R, Number> {
    pub fn new(_: F) -> Self {
        Self(PhantomData)
    }
}

impl<F, Params, R, Number> Ty<Method<F, Params, R, Number>> {
    /// A number whose type is not yet known has no inherent methods, so the host would call a
    /// trait's. Expanded code calls an inherent method of this number, which rustc then refuses.
    pub fn number(self) -> Number {
        never()
    }
}

pub fn method<F: Finder, Params: Default, R, Number>(
    _: Ty<Method<F, Params, R, Number>>,
) -> Function<Params, R> {
    Function::new(&[], conjure::<F>()())
}

/// The list of these types.
macro_rules! params {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { ($crate::block::value::Ty<$first>, $crate::block::function::params!($($rest),*)) };
}
pub(super) use params;
