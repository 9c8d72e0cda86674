//! Makes C functions of Rust ones. OpenCL's calls follow a few conventions, which differ in their
//! last parameters. Each is a trait here, whose `address` gives the C function.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opencl_sys::{CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int, cl_uint};

use super::floats::DefaultFloatMode;
use super::{ClId, HostPointer, InPointer, InfoValue, OutPointer};
use crate::Result;
use crate::command::ClCommand;
use crate::event::ClEvent;
use crate::queue::ClQueue;

/// Runs a call in the default floating-point mode, and turns a panic into an error code. The panic
/// has printed its message by then.
fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let _mode = DefaultFloatMode::enter();
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(CL_OUT_OF_RESOURCES))
}

fn status(call: impl FnOnce() -> Result) -> cl_int {
    guard(call).err().unwrap_or(CL_SUCCESS)
}

/// Returns the only value of a function's zero-sized type.
fn the<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes and is `Copy`, and each `address` was given a value of it.
    unsafe { std::mem::zeroed() }
}

/// A result that C gets as a pointer.
pub trait IntoCPointer {
    fn pointer(self) -> *mut c_void;
}

impl<T> IntoCPointer for ClId<T> {
    fn pointer(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address())
    }
}

impl IntoCPointer for HostPointer {
    fn pointer(self) -> *mut c_void {
        self.0.cast()
    }
}

/// A call that returns its error code.
pub trait StatusCall<Args> {
    fn address(self) -> *const ();
}

/// A call that returns an object, and its error code through a last parameter.
pub trait CreateCall<Args> {
    fn address(self) -> *const ();
}

/// A call whose last parameters are the room for a value, the value's pointer, and its size's.
pub trait InfoCall<Args> {
    fn address(self) -> *const ();
}

/// A call that starts with a queue, and ends with a wait list and a pointer for its own event.
pub trait EnqueueCall<Args> {
    fn address(self) -> *const ();
}

/// A call that returns an address, or null.
pub trait AddressCall<Args> {
    fn address(self) -> *const ();
}

macro_rules! forms {
    ($($arg:ident: $ty:ident),*) => {
        impl<F: Copy + Fn($($ty),*) -> Result, $($ty),*> StatusCall<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result, $($ty),*>(
                    $($arg: $ty),*
                ) -> cl_int {
                    status(|| the::<F>()($($arg),*))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F, P: IntoCPointer, $($ty),*> CreateCall<($($ty,)*)> for F
        where
            F: Copy + Fn($($ty),*) -> Result<P>,
        {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result<P>, P: IntoCPointer, $($ty),*>(
                    $($arg: $ty,)*
                    code: OutPointer<cl_int>,
                ) -> *mut c_void {
                    let outcome = guard(|| the::<F>()($($arg),*));
                    code.set(outcome.as_ref().err().copied().unwrap_or(CL_SUCCESS));
                    outcome.map_or(std::ptr::null_mut(), P::pointer)
                }
                call::<F, P, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn($($ty),*) -> Result<InfoValue>, $($ty),*> InfoCall<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Result<InfoValue>, $($ty),*>(
                    $($arg: $ty,)*
                    room: usize,
                    value: OutPointer<u8>,
                    size: OutPointer<usize>,
                ) -> cl_int {
                    status(|| the::<F>()($($arg),*)?.deliver(room, value, size))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn(ClCommand, $($ty),*) -> Result, $($ty),*> EnqueueCall<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn(ClCommand, $($ty),*) -> Result, $($ty),*>(
                    queue: ClId<ClQueue>,
                    $($arg: $ty,)*
                    count: cl_uint,
                    waits: InPointer<ClId<ClEvent>>,
                    event: OutPointer<ClId<ClEvent>>,
                ) -> cl_int {
                    status(|| the::<F>()(ClCommand::new(queue, count, waits, event)?, $($arg),*))
                }
                call::<F, $($ty),*> as _
            }
        }

        impl<F: Copy + Fn($($ty),*) -> Option<*const ()>, $($ty),*> AddressCall<($($ty,)*)> for F {
            fn address(self) -> *const () {
                extern "C" fn call<F: Copy + Fn($($ty),*) -> Option<*const ()>, $($ty),*>(
                    $($arg: $ty),*
                ) -> *const () {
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
