//! Captures of what device code can call: other blocks, and functions.

use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use petrary_rust_front::expansion::never;
use petrary_rust_front::{CaptureParam, FnWith};

use super::Block;
use super::capture::{Capture, CaptureSource, Captured};

/// The reference through which the host's copy of a block reaches a captured `F`. Unlike a real
/// reference, it asks for no lifetime of `F`.
pub struct CalleeReference<F>(PhantomData<F>);

impl<F> Deref for CalleeReference<F> {
    type Target = F;

    fn deref(&self) -> &F {
        never()
    }
}

impl<'a, 'b: 'a, S> Capture<'a> for &Block<'b, S> {
    type Reference = CalleeReference<S>;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, CalleeReference<S>> {
        let param = CaptureParam::Block { signature: typeid::of::<S>, code: self.code };
        Captured::new(CaptureSource::Block(param, Box::new(self.captures.shortened())))
    }
}

/// Captures a function that is passed as an argument.
pub trait CaptureFunction<Params, R>: Sized {
    fn blocks_capture_only_data_and_buffers<'a>(&self) -> Captured<'a, CalleeReference<Self>> {
        Captured::new(CaptureSource::Function)
    }
}

impl<Params, R, F: FnWith<Params, R>> CaptureFunction<Params, R> for F {}

/// A block, or a pointer to one.
pub trait AsBlock<'b> {
    type Signature;

    fn as_block(&self) -> &Block<'b, Self::Signature>;
}

impl<'b, S> AsBlock<'b> for Block<'b, S> {
    type Signature = S;

    fn as_block(&self) -> &Self {
        self
    }
}

macro_rules! pointers_to_blocks {
    ($($pointer:ty),*) => {$(
        impl<'b, T: AsBlock<'b>> AsBlock<'b> for $pointer {
            type Signature = T::Signature;

            fn as_block(&self) -> &Block<'b, T::Signature> {
                T::as_block(self)
            }
        }
    )*};
}
pointers_to_blocks!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

/// A free name that a block calls. Its inherent methods serve a block, and rustc tries those of
/// [`HostFunction`] after them.
pub struct HostCallee<'r, T>(pub &'r T);

impl<'b, T: AsBlock<'b>> HostCallee<'_, T> {
    pub fn capture_device_callee<'a>(self) -> Captured<'a, CalleeReference<T::Signature>>
    where
        'b: 'a,
    {
        self.0.as_block().blocks_capture_only_data_and_buffers()
    }

    /// Returns what the host's copy of the block calls.
    pub fn device_callee_on_host(self) -> T::Signature {
        never()
    }
}

pub trait HostFunction<'r, F: 'r> {
    fn capture_device_callee<'a>(&self) -> Captured<'a, CalleeReference<F>> {
        Captured::new(CaptureSource::Function)
    }

    fn device_callee_on_host(&self) -> &'r F {
        never()
    }
}

impl<'r, F> HostFunction<'r, F> for HostCallee<'r, F> {}
