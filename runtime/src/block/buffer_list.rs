//! Captures of a `Vec`, an array or a slice of buffers, which a block sees as a slice of slices.

use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

use petrary_rust_front::expansion::never;
use petrary_rust_front::{CaptureParam, Data, DeviceType, declare_buffer};

use super::capture::{
    AllElements, Capture, CaptureMut, CaptureReference, CaptureSource, Captured, Constant, Slice,
    SliceMut,
};
use crate::buffer::Buffer;
use crate::launch::Argument;
use crate::plain::Plain;

/// Captures buffers of `T`, each of which the block sees as an `Element`.
fn capture<'a, T: Data + Plain, Element: DeviceType, R>(
    buffers: &'a [impl Argument],
) -> Captured<'a, R> {
    let param = CaptureParam::Buffers {
        declare: |cx, name| declare_buffer::<T>(cx, name, T::NUMBER),
        list: <[Element]>::device_layout,
        is_chosen: false,
    };
    Captured::new(CaptureSource::Buffers(buffers.iter().map(Argument::erase).collect(), param))
}

/// Implements the capture of a list of one kind of element, and its indexing in the host's copy of
/// a block. With `mut`, the block can write to the buffers.
macro_rules! buffer_list {
    (mut $element:ty) => {
        buffer_list!($element, SliceMut<T>);
        buffer_list!(@index_mut [$element], Vec<$element>);

        impl<'a, T: Data + Plain> CaptureMut<'a> for &'a mut [$element] {
            type Reference = BufferList<SliceMut<SliceMut<T>>>;

            fn capture_buffer_to_write(self) -> Captured<'a, Self::Reference> {
                capture::<T, SliceMut<T>, _>(self)
            }
        }
    };
    (@index $seen:ty; $($list:ty),*) => {$(
        #[doc(hidden)]
        impl<T: 'static> Index<AllElements> for $list {
            type Output = [$seen];

            fn index(&self, _: AllElements) -> &[$seen] {
                never()
            }
        }
    )*};
    (@index_mut $($list:ty),*) => {$(
        #[doc(hidden)]
        impl<T: 'static> IndexMut<AllElements> for $list {
            fn index_mut(&mut self, _: AllElements) -> &mut [SliceMut<T>] {
                never()
            }
        }
    )*};
    ($element:ty, $seen:ty) => {
        buffer_list!(@index $seen; [$element], Vec<$element>);

        impl<'a, T: Data + Plain> Capture<'a> for &'a [$element] {
            type Reference = BufferList<Slice<Slice<T>>>;

            fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Self::Reference> {
                capture::<T, Slice<T>, _>(self)
            }
        }
    };
}
buffer_list!(&Buffer<T>, Slice<T>);
buffer_list!(mut Buffer<T>);
buffer_list!(mut &mut Buffer<T>);

/// An index that the host evaluates.
pub trait HostIndex {
    fn get(&self) -> usize;
}

impl HostIndex for usize {
    fn get(&self) -> usize {
        *self
    }
}

impl HostIndex for Constant<usize> {
    fn get(&self) -> usize {
        *Constant::get(self)
    }
}

impl<T: HostIndex> HostIndex for &T {
    fn get(&self) -> usize {
        T::get(self)
    }
}

/// A list of indices: `()`, or a pair of one and the rest.
pub trait HostIndices {
    fn add_to(self, indices: &mut Vec<usize>);
}

impl HostIndices for () {
    fn add_to(self, _: &mut Vec<usize>) {}
}

impl<First: HostIndex, Rest: HostIndices> HostIndices for (First, Rest) {
    fn add_to(self, indices: &mut Vec<usize>) {
        indices.push(self.0.get());
        self.1.add_to(indices);
    }
}

/// Marks `R` as the reference to a list of buffers.
pub struct BufferList<R>(PhantomData<R>);

impl<R: Deref> CaptureReference for BufferList<R> {
    type Reference = R;
}

impl<R> Captured<'_, BufferList<R>> {
    /// Keeps only the buffers at these indices. Like any index on the host, one that is out of
    /// range panics.
    #[track_caller]
    pub fn keep_indexed_buffers(mut self, indices: impl HostIndices) -> Self {
        if let CaptureSource::Buffers(buffers, CaptureParam::Buffers { is_chosen, .. }) =
            &mut self.0
        {
            let mut wanted = Vec::new();
            indices.add_to(&mut wanted);
            let all = std::mem::take(buffers);
            for index in wanted {
                buffers.push(all[index].clone());
            }
            *is_chosen = true;
        }
        self
    }
}

/// The method that rustc finds for any other capture.
pub trait NoBufferList: Sized {
    fn keep_indexed_buffers<Indices>(self, _: Indices) -> Self {
        self
    }
}

impl<R> NoBufferList for Captured<'_, R> {}
