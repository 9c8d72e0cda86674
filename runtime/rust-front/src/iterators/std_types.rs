//! The standard library's iterator types: their layouts and their models. Those that have only a
//! `next` get it here, as device code.

use std::iter::{
    Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Inspect, Map, MapWhile,
    Once, Peekable, Repeat, Rev, Scan, Skip, SkipWhile, StepBy, Successors, Take, TakeWhile, Zip,
};
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, Windows};

use petrary_macros::built_in;

use super::DeviceIterator;
use super::model::{Adapter, IteratorModel, Kind};
use super::plan::SubsliceKind;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::std_traits::CopyingClone;

fn model<I: DeviceIterator>() -> Box<IteratorModel> {
    Box::new(I::device_model())
}

/// Each row has an iterator type that has its layout elsewhere, and its kind.
macro_rules! models {
    ($([$($generics:tt)*] $ty:ty = $kind:expr;)*) => {$(
        impl<$($generics)*> DeviceIterator for $ty where Self: Iterator<Item: DeviceType> {
            fn device_model() -> IteratorModel {
                IteratorModel::new::<Self>($kind)
            }
        }
    )*};
}
models! {
    [T: DeviceType] Range<T> = Kind::Range { includes_end: false };
    [T: DeviceType] RangeInclusive<T> = Kind::Range { includes_end: true };
    [T: DeviceType] RangeFrom<T> = Kind::Unbounded;
    [I: DeviceIterator] &mut I = Kind::Borrowed(model::<I>());
}

/// Each row has an iterator type, the type whose layout it shares, and its kind.
macro_rules! iterators {
    ($([$($generics:tt)*] $ty:ty = $state:ty, $kind:expr;)*) => {$(
        impl<$($generics)*> DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout { id: typeid::of::<Self>(), ..<$state>::device_layout() }
            }
        }

        models!([$($generics)*] $ty = $kind;);
    )*};
}

/// Expands to the kind of an iterator whose `next` is this function.
macro_rules! stepped {
    ($next:ident<$($argument:ty),*>) => {
        Kind::Stepped($next::on_device::<$($argument),*>(&()).emit)
    };
}

iterators! {
    [T: DeviceType] Iter<'_, T> = &[T], Kind::Slice;
    [T: DeviceType] IterMut<'_, T> = &mut [T], Kind::Slice;
    [T: DeviceType, const N: usize] std::array::IntoIter<T, N> = Adapter<[T; N]>, Kind::Array;
    [T: DeviceType] Chunks<'_, T> = Adapter<&[T], usize>, Kind::Subslices(SubsliceKind::Chunks);
    [T: DeviceType] ChunksMut<'_, T> =
        Adapter<&mut [T], usize>, Kind::Subslices(SubsliceKind::Chunks);
    [T: DeviceType] ChunksExact<'_, T> = Adapter<&[T], usize>, Kind::Subslices(SubsliceKind::Exact);
    [T: DeviceType] ChunksExactMut<'_, T> =
        Adapter<&mut [T], usize>, Kind::Subslices(SubsliceKind::Exact);
    [T: DeviceType] Windows<'_, T> = Adapter<&[T], usize>, Kind::Subslices(SubsliceKind::Windows);
    [I: DeviceIterator] Rev<I> = Adapter<I>, Kind::Rev(model::<I>());
    [I: DeviceIterator] Copied<I> = Adapter<I>, Kind::Copied(model::<I>());
    [I: DeviceIterator] Cloned<I> = Adapter<I>, Kind::Copied(model::<I>());
    [I: DeviceIterator] Enumerate<I> = Adapter<I>, Kind::Enumerate(model::<I>());
    [I: DeviceIterator] StepBy<I> = Adapter<I, usize>, Kind::StepBy(model::<I>());
    [I: DeviceIterator] Skip<I> = Adapter<I, usize>, Kind::Skip(model::<I>());
    [I: DeviceIterator] Take<I> = Adapter<I, usize>, Kind::Take(model::<I>());
    [A: DeviceIterator, B: DeviceIterator] Zip<A, B> =
        Adapter<A, B>, Kind::Zip(model::<A>(), model::<B>());
    [A: DeviceIterator, B: DeviceIterator] Chain<A, B> =
        Adapter<A, B>, Kind::Chain(model::<A>(), model::<B>());
    [I: DeviceIterator, F: DeviceType] Map<I, F> = Adapter<I, F>, Kind::Map(model::<I>());
    [I: DeviceIterator, F: DeviceType] Filter<I, F> = Adapter<I, F>, Kind::Filter(model::<I>());
    [I: DeviceIterator, F: DeviceType] FilterMap<I, F> =
        Adapter<I, F>, Kind::FilterMap(model::<I>());

    [T: DeviceType] std::option::IntoIter<T> = Adapter<Option<T>>, stepped!(next_once<T>);
    [T: DeviceType] Once<T> = Adapter<Option<T>>, stepped!(next_once<T>);
    [T: DeviceType + Copy] Repeat<T> = Adapter<T>, stepped!(next_repeated<T>);
    [T: DeviceType, F: DeviceType + FnMut(&T) -> Option<T>] Successors<T, F> =
        Adapter<Option<T>, F>, stepped!(next_successor<T, F>);
    [I: DeviceIterator, F: DeviceType + FnMut(&I::Item)] Inspect<I, F> =
        Adapter<I, F>, stepped!(next_inspected<I, F>);
    [I: DeviceIterator, F: DeviceType + FnMut(&I::Item) -> bool] TakeWhile<I, F> =
        Adapter<I, F>, stepped!(next_while<I, F>);
    [I: DeviceIterator, F: DeviceType + FnMut(&I::Item) -> bool] SkipWhile<I, F> =
        Adapter<I, F>, stepped!(next_after<I, F>);
    [I: DeviceIterator, B: DeviceType, F: DeviceType + FnMut(I::Item) -> Option<B>] MapWhile<I, F> =
        Adapter<I, F>, stepped!(next_mapped_while<I, B, F>);
    [
        I: DeviceIterator, S: DeviceType, B: DeviceType,
        F: DeviceType + FnMut(&mut S, I::Item) -> Option<B>
    ] Scan<I, S, F> = Adapter<I, (S, F)>, stepped!(next_scanned<I, S, B, F>);
    [
        I: DeviceIterator, U: DeviceType + IntoIterator<IntoIter: DeviceIterator>,
        F: DeviceType + FnMut(I::Item) -> U
    ] FlatMap<I, U, F> =
        Adapter<Map<I, F>, Option<U::IntoIter>>, stepped!(next_flattened<Map<I, F>, U>);
    [I: DeviceIterator<Item: IntoIterator<IntoIter: DeviceIterator>>] Flatten<I> =
        Adapter<I, Option<<I::Item as IntoIterator>::IntoIter>>,
        stepped!(next_flattened<I, I::Item>);
    [I: DeviceIterator] Peekable<I> =
        Adapter<I, Option<Option<I::Item>>>, stepped!(next_or_peeked<I>);
}

impl<T> CopyingClone for Iter<'_, T> {}

#[built_in]
fn next_once<T>(this: &mut Adapter<Option<T>>) -> Option<T> {
    this.inner.take()
}

#[built_in]
fn next_repeated<T: Copy>(this: &mut Adapter<T>) -> Option<T> {
    Some(this.inner)
}

#[built_in]
fn next_successor<T, F: FnMut(&T) -> Option<T>>(this: &mut Adapter<Option<T>, F>) -> Option<T> {
    let item = this.inner.take()?;
    this.inner = (this.other)(&item);
    Some(item)
}

#[built_in]
fn next_inspected<I: Iterator, F: FnMut(&I::Item)>(this: &mut Adapter<I, F>) -> Option<I::Item> {
    let item = this.inner.next()?;
    (this.other)(&item);
    Some(item)
}

/// `front` says whether an item has failed the test.
#[built_in]
fn next_while<I: Iterator, F: FnMut(&I::Item) -> bool>(
    this: &mut Adapter<I, F>,
) -> Option<I::Item> {
    if this.front == 0 {
        let item = this.inner.next()?;
        if (this.other)(&item) {
            return Some(item);
        }
        this.front = 1;
    }
    None
}

/// `front` says whether an item has failed the test.
#[built_in]
fn next_after<I: Iterator, F: FnMut(&I::Item) -> bool>(
    this: &mut Adapter<I, F>,
) -> Option<I::Item> {
    loop {
        let item = this.inner.next()?;
        if this.front != 0 || !(this.other)(&item) {
            this.front = 1;
            return Some(item);
        }
    }
}

#[built_in]
fn next_mapped_while<I: Iterator, B, F: FnMut(I::Item) -> Option<B>>(
    this: &mut Adapter<I, F>,
) -> Option<B> {
    (this.other)(this.inner.next()?)
}

#[built_in]
fn next_scanned<I: Iterator, S, B, F: FnMut(&mut S, I::Item) -> Option<B>>(
    this: &mut Adapter<I, (S, F)>,
) -> Option<B> {
    let item = this.inner.next()?;
    (this.other.1)(&mut this.other.0, item)
}

/// `other` has the inner iterator that is in use, and `front` says whether the outer has ended.
#[built_in]
fn next_flattened<I: Iterator<Item = U>, U: IntoIterator + DeviceType>(
    this: &mut Adapter<I, Option<U::IntoIter>>,
) -> Option<U::Item> {
    while this.front == 0 {
        if let Some(current) = &mut this.other
            && let Some(item) = current.next()
        {
            return Some(item);
        }
        match this.inner.next() {
            Some(items) => this.other = Some(items.into_iter()),
            None => this.front = 1,
        }
    }
    None
}

#[built_in]
fn next_or_peeked<I: Iterator>(this: &mut Adapter<I, Option<Option<I::Item>>>) -> Option<I::Item> {
    match this.other.take() {
        Some(peeked) => peeked,
        None => this.inner.next(),
    }
}

#[built_in]
pub fn peek<I: Iterator>(this: &mut Adapter<I, Option<Option<I::Item>>>) -> Option<&I::Item> {
    this.other.get_or_insert_with(|| this.inner.next()).as_ref()
}
