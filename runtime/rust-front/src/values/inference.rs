//! Steers rustc's type inference from dead code, where a type should be preferred and not required.

use std::marker::PhantomData;

use super::typed::TypeToken;

/// Two types that become the same if rustc can unify them, and are otherwise left alone.
pub struct Preference<A: ?Sized, B: ?Sized>(PhantomData<A>, PhantomData<B>);

pub fn prefer<A: ?Sized, B: ?Sized>(_: TypeToken<A>, _: TypeToken<B>) -> Preference<A, B> {
    Preference(PhantomData, PhantomData)
}

impl<T: ?Sized> Preference<T, T> {
    pub fn unify_if_possible(self) {}

    /// Like `unify_if_possible`. If the types differ, the two tokens must have one type instead.
    pub fn unify_or_else<C, D>(self, _: TypeToken<C>, _: TypeToken<D>) {}
}

/// The methods that rustc finds if a `Preference` cannot be met.
pub trait UnmetPreference {
    fn unify_if_possible(&self) {}

    fn unify_or_else<C>(&self, _: TypeToken<C>, _: TypeToken<C>) {}
}

impl<A: ?Sized, B: ?Sized> UnmetPreference for Preference<A, B> {}

pub fn type_of<T: ?Sized>(_: &T) -> TypeToken<T> {
    TypeToken::default()
}

pub fn both<A, B>(_: TypeToken<A>, _: TypeToken<B>) -> TypeToken<(A, B)> {
    TypeToken::default()
}

/// Returns whether two values have one type. For two functions, that means that they are the same.
pub fn are_same<A, B>(_: A, _: B) -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}
