//! The methods of `Option` and `Result`, and those of `bool` that make an `Option`.

use std::ops::Deref;

use petrary_jit::ir::{FaultKind, Values};
use petrary_macros::built_in;

use super::function;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::raw::{RawValue, optional, select, zeros};
use crate::values::std_traits::CopyingClone;

/// The string literal of an `expect`. It is dropped, since a fault reports only its line.
pub struct Message;

impl DeviceType for Message {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([])
    }
}

#[built_in(options)]
impl<T: DeviceType> Option<T> {
    fn is_some(&self) -> bool {
        function!(cx, [this] this.referent(cx).discriminant(cx).load(cx).values)
    }

    fn is_none(&self) -> bool {
        !self.is_some()
    }

    fn is_some_and<F: FnOnce(T) -> bool>(self, test: F) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or<F: FnOnce(T) -> bool>(self, test: F) -> bool {
        self.map_or(true, test)
    }

    fn unwrap(self) -> T {
        function!(cx, [this] {
            cx.fault_if(cx.not(this.values[0]), FaultKind::NoValue);
            Values::from(&this.values[1..])
        })
    }

    fn expect(self, _: Message) -> T {
        self.unwrap()
    }

    fn unwrap_or(self, _: T) -> T {
        function!(cx, [this other] select(cx, this.values[0], &this.values[1..], &other.values))
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, other: F) -> T {
        if let Some(value) = self { value } else { other() }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.unwrap_or_else(|| T::default())
    }

    fn map<U, F: FnOnce(T) -> U>(self, convert: F) -> Option<U> {
        Some(convert(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, convert: F) -> U {
        if let Some(value) = self { convert(value) } else { other }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, other: D, convert: F) -> U {
        if let Some(value) = self { convert(value) } else { other() }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        if self.is_some() { other } else { None }
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, next: F) -> Option<U> {
        next(self?)
    }

    fn filter<P: FnOnce(&T) -> bool>(self, test: P) -> Option<T> {
        let value = self?;
        test(&value).then_some(value)
    }

    fn or(self, _: Option<T>) -> Option<T> {
        function!(cx, [this other] select(cx, this.values[0], &this.values, &other.values))
    }

    fn or_else<F: FnOnce() -> Option<T>>(self, other: F) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    fn xor(self, other: Option<T>) -> Option<T> {
        if self.is_some() == other.is_some() { None } else { self.or(other) }
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error) }
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, value: F) -> &mut T {
        if self.is_none() {
            *self = Some(value());
        }
        self.as_mut().unwrap()
    }

    // The reference in a `None` is invalid, so loading through it gives zeros.
    fn copied<U: Copy>(self) -> Option<U>
    where
        T: Deref<Target = U>,
    {
        function!(cx, [this] {
            let reference =
                RawValue { layout: T::device_layout(), values: this.values[1..].into() };
            (this.values[0], reference.referent(cx).load(cx).values)
        })
    }

    fn cloned<U: CopyingClone>(self) -> Option<U>
    where
        T: Deref<Target = U>,
    {
        Some(*self?)
    }
}

#[built_in(nested_options)]
impl<T: DeviceType> Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self?
    }
}

#[built_in(results)]
impl<T: DeviceType, E: DeviceType> Result<T, E> {
    fn is_ok(&self) -> bool {
        !self.is_err()
    }

    fn is_err(&self) -> bool {
        function!(cx, [this] this.referent(cx).discriminant(cx).load(cx).values)
    }

    fn is_ok_and<F: FnOnce(T) -> bool>(self, test: F) -> bool {
        self.ok().is_some_and(test)
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn unwrap(self) -> T {
        self.ok().unwrap()
    }

    fn expect(self, _: Message) -> T {
        self.ok().unwrap()
    }

    fn unwrap_err(self) -> E {
        self.err().unwrap()
    }

    fn unwrap_or(self, other: T) -> T {
        self.ok().unwrap_or(other)
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, recover: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => recover(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }

    fn map<U, F: FnOnce(T) -> U>(self, convert: F) -> Result<U, E> {
        Ok(convert(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, convert: F) -> U {
        self.ok().map_or(other, convert)
    }

    fn map_err<F, O: FnOnce(E) -> F>(self, convert: O) -> Result<T, F> {
        self.or_else(|error| Err(convert(error)))
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, next: F) -> Result<U, E> {
        next(self?)
    }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, recover: O) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => recover(error),
        }
    }
}

#[built_in(bools)]
impl bool {
    fn then_some<T>(self, _: T) -> Option<T> {
        function!(cx, [this value] {
            let is_some = this.scalar();
            if value.layout.contains_large_array() {
                let payload = select(cx, is_some, &value.values, &zeros(cx, &value.layout));
                Values::from_iter([is_some].into_iter().chain(payload))
            } else {
                optional(cx, is_some, &value.values)
            }
        })
    }

    fn then<T, F: FnOnce() -> T>(self, value: F) -> Option<T> {
        if self { Some(value()) } else { None }
    }
}
