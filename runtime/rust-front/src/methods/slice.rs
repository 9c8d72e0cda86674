//! The methods of slices and arrays.

use std::cmp::Ordering;
use std::slice::{
    Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows,
};

use petrary_jit::ir::{Binary, Compare, FaultKind, Value, Values};
use petrary_macros::built_in;

use super::iterator::with_nonzero_step;
use super::{function, methods};
use crate::calls::CallArguments;
use crate::calls::closure::{call_value, for_many_calls};
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::values::aggregates::array_from_fn;
use crate::values::operators::{Operator, StructuralEq, op};
use crate::values::place::RawPlace;
use crate::values::projection::Subscript;
use crate::values::raw::{IntoValues, RawValue};
use crate::values::typed::MethodProbe;

methods! {
    SliceMethods[T: DeviceType] for [[T], MethodProbe<[T]>, MethodProbe<&[T]>], self: &Self; cx;
    fn len(this: &[T]) -> usize = this.values[1];
    fn is_empty(this: &[T]) -> bool = cx.ir().compare_imm(Compare::Eq, this.values[1], 0);
    fn iter(this: &[T]) -> Iter<'_, T> = this.values;
    fn chunks(this: &[T], size: usize) -> Chunks<'_, T> = with_nonzero_step(cx, this, size);
    fn chunks_exact(this: &[T], size: usize) -> ChunksExact<'_, T> =
        with_nonzero_step(cx, this, size);
    fn windows(this: &[T], size: usize) -> Windows<'_, T> = with_nonzero_step(cx, this, size);
    fn get[I: Subscript + SliceIndex<[T]>](this: &[T], index: I) -> Option<&I::Output> =
        get::<I>(cx, this, index);
    fn first(this: &[T]) -> Option<&T> = get::<usize>(cx, this, RawValue::usize(cx.usize(0)));
    fn last(this: &[T]) -> Option<&T> = {
        let index = cx.ir().binary_imm(Binary::Sub, this.values[1], 1);
        get::<usize>(cx, this, RawValue::usize(index))
    };
    fn split_at(this: &[T], middle: usize) -> (&[T], &[T]) = split(cx, this, middle.scalar());
    fn contains(this: &[T], wanted: &T) -> bool = {
        let slice = this.referent(cx);
        let wanted = wanted.referent(cx).load(cx);
        let [no, yes] = [false, true].map(|truth| cx.ir().bool(truth));
        let exit = cx.ir().begin_block();
        cx.count_to(slice.len(cx), |index| {
            let is_found = T::emit(cx, slice.element_unchecked(cx, index), wanted)[0];
            cx.if_then(is_found, || cx.ir().break_to(exit, &[yes]));
        });
        cx.ir().end(&[no])
    }, where T: Operator<op::PartialEq, T>;
}

methods! { SliceMutMethods[T: DeviceType] for [[T], MethodProbe<&mut [T]>], self: &mut Self; cx;
    fn iter_mut(this: &mut [T]) -> IterMut<'_, T> = this.values;
    fn chunks_mut(this: &mut [T], size: usize) -> ChunksMut<'_, T> =
        with_nonzero_step(cx, this, size);
    fn chunks_exact_mut(this: &mut [T], size: usize) -> ChunksExactMut<'_, T> =
        with_nonzero_step(cx, this, size);
    fn get_mut[I: Subscript + SliceIndex<[T]>](this: &mut [T], index: I) -> Option<&mut I::Output> =
        get::<I>(cx, this, index);
    fn split_at_mut(this: &mut [T], middle: usize) -> (&mut [T], &mut [T]) =
        split(cx, this, middle.scalar());
    fn swap(this: &mut [T], a: usize, b: usize) -> () = {
        let slice = this.referent(cx);
        let element = |index| slice.element(cx, index, true).report_bounds_faults(cx);
        swap(cx, [element(a.scalar()), element(b.scalar())])
    };
    fn reverse(this: &mut [T]) -> () = {
        let len = this.values[1];
        let slice = this.referent(cx);
        let [half, last] = [Binary::UShr, Binary::Sub].map(|op| cx.ir().binary_imm(op, len, 1));
        cx.count_to(half, |index| {
            let mirrored = cx.ir().binary(Binary::Sub, last, index);
            swap(cx, [index, mirrored].map(|index| slice.element_unchecked(cx, index)));
        })
    };
    fn fill(this: &mut [T], value: T) -> () = {
        let slice = this.referent(cx);
        cx.count_to(slice.len(cx), |index| {
            slice.element_unchecked(cx, index).store(cx, &value.values)
        })
    }, where T: Copy;
    fn copy_from_slice(this: &mut [T], other: &[T]) -> () =
        copy(cx, this.referent(cx), other.referent(cx)), where T: Copy;
}

fn get<I: Subscript>(cx: &StagingContext, slice: RawValue, index: RawValue) -> Values {
    let slice = slice.referent(cx);
    let layout = slice.layout.clone();
    let (part, is_in_range) = I::part(cx, slice, index, layout, false);
    [is_in_range.into_values(), part.borrow(cx, false)].into_values()
}

fn split(cx: &StagingContext, slice: RawValue, middle: Value) -> [Values; 2] {
    let slice = slice.referent(cx);
    [slice.range_or_fault(cx, cx.usize(0), middle), slice.range(cx, middle, slice.len(cx)).0]
        .map(|part| part.borrow(cx, false))
}

fn swap(cx: &StagingContext, [a, b]: [RawPlace; 2]) {
    let [first, second] = [&a, &b].map(|place| place.load(cx).values);
    a.store(cx, &second);
    b.store(cx, &first);
}

fn copy(cx: &StagingContext, to: RawPlace, from: RawPlace) {
    let lens = [&to, &from].map(|slice| slice.len(cx));
    let fits = cx.ir().compare(Compare::Eq, lens[0], lens[1]);
    cx.ir().begin_if(fits);
    cx.count_to(lens[0], |index| {
        to.element_unchecked(cx, index)
            .store(cx, &from.element_unchecked(cx, index).load(cx).values)
    });
    cx.ir().begin_else(&[]);
    cx.fault(FaultKind::LengthsDiffer, lens);
    cx.ir().end(&[]);
}

#[built_in(searches)]
impl<T: DeviceType> [T] {
    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len().wrapping_sub(1))
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn starts_with(&self, prefix: &[T]) -> bool
    where
        T: StructuralEq + PartialEq,
    {
        self.get(..prefix.len()) == Some(prefix)
    }

    fn ends_with(&self, suffix: &[T]) -> bool
    where
        T: StructuralEq + PartialEq,
    {
        self.get(self.len().wrapping_sub(suffix.len())..) == Some(suffix)
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut is_before: P) -> usize {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(&self[middle]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    // Of several equal elements, this finds the last.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(
        &'a self,
        mut compare: F,
    ) -> Result<usize, usize> {
        let mut is_found = false;
        let end = self.partition_point(|element| {
            let order = compare(element);
            is_found |= order.is_eq();
            order.is_le()
        });
        if is_found { Ok(end - 1) } else { Err(end) }
    }

    fn binary_search(&self, wanted: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|element| element.cmp(wanted))
    }

    fn binary_search_by_key<'a, B: Ord, F: FnMut(&'a T) -> B>(
        &'a self,
        wanted: &B,
        mut key: F,
    ) -> Result<usize, usize> {
        self.binary_search_by(|element| key(element).cmp(wanted))
    }

    fn is_sorted(&self) -> bool
    where
        T: PartialOrd,
    {
        self.windows(2).all(|pair| &pair[0] <= &pair[1])
    }

    // An insertion sort, which is stable, and suits the short arrays of one work-item.
    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) {
        for next in 1..self.len() {
            let mut place = next;
            while place > 0 && compare(&self[place], &self[place - 1]).is_lt() {
                self.swap(place - 1, place);
                place -= 1;
            }
        }
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare)
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, mut key: F) {
        self.sort_by(|a, b| if key(a) < key(b) { Ordering::Less } else { Ordering::Greater })
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key)
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        self.sort_by(|a, b| if a < b { Ordering::Less } else { Ordering::Greater })
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.sort()
    }
}

#[built_in(arrays)]
impl<T: DeviceType, const N: usize> [T; N] {
    fn as_slice(&self) -> &[T] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    fn map<F: FnMut(T) -> U, U>(self, _: F) -> [U; N] {
        function!(cx, [array function] {
            let array = RawPlace::temporary(cx, array);
            let function = for_many_calls(cx, RawPlace::temporary(cx, function));
            array_from_fn(cx, <[U; N]>::device_layout(), N as u64, &|index| {
                let element = array.element_unchecked(cx, index).load(cx);
                let arguments = CallArguments::new(vec![element]);
                call_value(cx, function.clone(), arguments, U::device_layout)
            })
        })
    }
}
