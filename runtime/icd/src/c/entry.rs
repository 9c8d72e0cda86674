//! Makes C functions of Rust ones. OpenCL's calls have a few forms, which differ in their last
//! parameters.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opencl_sys::{CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int, cl_uint};

use super::floats::UsualMode;
use super::{Answer, Host, Id, In, Out};
use crate::Result;
use crate::command::Command;
use crate::event::Event;
use crate::queue::Queue;

/// A panic has printed its message by now.
fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let _mode = UsualMode::enter();
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(CL_OUT_OF_RESOURCES))
}

fn status(call: impl FnOnce() -> Result) -> cl_int {
    guard(call).err().unwrap_or(CL_SUCCESS)
}

/// The one value of a function's type.
fn the<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: it has no bytes, is `Copy`, and each form's `address` was given one.
    unsafe { std::mem::zeroed() }
}

/// What a call returns as a pointer.
pub trait Pointer {
    fn pointer(self) -> *mut c_void;
}

impl<T> Pointer for Id<T> {
    fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address())
    }
}

impl Pointer for Host {
    fn pointer(self) -> *mut c_void {
        self.0.cast()
    }
}

/// It returns its code.
pub trait Plain<Args> {
    fn address(self) -> *const ();
}

/// It returns an object, and its code through a last parameter.
pub trait Making<Args> {
    fn address(self) -> *const ();
}

/// It ends in the room for an answer, the place for that, and the place for its size.
pub trait Query<Args> {
    fn address(self) -> *const ();
}

/// It starts with a queue, and ends in the events to wait for and the place for its own.
pub trait Enqueuing<Args> {
    fn address(self) -> *const ();
}

/// It returns an address, or null.
pub trait Finding<Args> {
    fn address(self) -> *const ();
}

macro_rules! forms {
    ($($arg:ident: $ty:ident),*) => {
        impl<F: Copy + Fn($($ty),*) -> Result, $($ty),*> Plain<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result, $($ty),*>($($arg: $ty),*) -> cl_int {
                    status(|| the::<F>()($($arg),*))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn($($ty),*) -> Result<P>, P: Pointer, $($ty),*> Making<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result<P>, P: Pointer, $($ty),*>(
                    $($arg: $ty,)*
                    code: Out<cl_int>,
                ) -> *mut c_void {
                    let outcome = guard(|| the::<F>()($($arg),*));
                    code.set(outcome.as_ref().err().copied().unwrap_or(CL_SUCCESS));
                    outcome.map_or(std::ptr::null_mut(), P::pointer)
                }
                call::<F, P, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn($($ty),*) -> Result<Answer>, $($ty),*> Query<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result<Answer>, $($ty),*>(
                    $($arg: $ty,)*
                    room: usize,
                    value: Out<u8>,
                    size: Out<usize>,
                ) -> cl_int {
                    status(|| the::<F>()($($arg),*)?.deliver(room, value, size))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn(Command, $($ty),*) -> Result, $($ty),*> Enqueuing<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn(Command, $($ty),*) -> Result, $($ty),*>(
                    queue: Id<Queue>,
                    $($arg: $ty,)*
                    count: cl_uint,
                    waits: In<Id<Event>>,
                    event: Out<Id<Event>>,
                ) -> cl_int {
                    status(|| the::<F>()(Command::new(queue, count, waits, event)?, $($arg),*))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn($($ty),*) -> Option<*const ()>, $($ty),*> Finding<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Option<*const ()>, $($ty),*>($($arg: $ty),*) -> *const () {
                    guard(|| Ok(the::<F>()($($arg),*))).ok().flatten().unwrap_or(std::ptr::null())
                }
                call::<F, $($ty),*> as _
            }
        }
    };
}

macro_rules! each_arity {
    () => { forms!(); };
    ($first:ident: $first_ty:ident $(, $arg:ident: $ty:ident)*) => {
        forms!($first: $first_ty $(, $arg: $ty)*);
        each_arity!($($arg: $ty),*);
    };
}
each_arity!(a: A, b: B, c: C, d: D, e: E, g: G, h: H, i: I, j: J, k: K, l: L);
