//! `for` over the elements of a slice.

use super::context::Context;
use super::control::Exit;
use super::place::{Slice, element};
use super::steps::{Counter, Iterate, steps};
use super::value::{Scalar, Val, literal};

/// `slice.iter()`
#[derive(Clone, Copy)]
pub struct Elements<T>(pub(super) Slice<T>);

/// `slice.iter().enumerate()`
#[derive(Clone, Copy)]
pub struct Enumerated<T>(Slice<T>);

impl<T> Elements<T> {
    pub fn witness(self) -> Self {
        self
    }

    pub fn copied_method_on_device(self, _: &Context, this: Self) -> Self {
        this
    }

    pub fn enumerate_method_on_device(self, _: &Context, this: Self) -> Enumerated<T> {
        Enumerated(this.0)
    }
}

impl<T: Scalar> Iterate for Enumerated<T> {
    type Item = (Val<usize>, Val<T>);

    fn begin(self, cx: &Context) -> (Exit<()>, Self::Item, Counter) {
        let len = self.0.len_method_on_device(cx, self.0);
        let (exit, index, counter) = steps(literal(cx, 0), len, false, cx).begin(cx);
        (exit, (index, element(self.0, index, cx)), counter)
    }
}

impl<T: Scalar> Iterate for Slice<T> {
    type Item = Val<T>;

    fn begin(self, cx: &Context) -> (Exit<()>, Val<T>, Counter) {
        let (exit, (_, element), counter) = Enumerated(self).begin(cx);
        (exit, element, counter)
    }
}

impl<T: Scalar> Iterate for Elements<T> {
    type Item = Val<T>;

    fn begin(self, cx: &Context) -> (Exit<()>, Val<T>, Counter) {
        self.0.begin(cx)
    }
}
