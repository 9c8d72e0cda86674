//! The functions that the library exports, under the names and with the parameters of NVIDIA's
//! `cuda.h`.
//!
//! Every function has the same requirements on its pointers as in the driver API's manual.
#![allow(non_snake_case, clippy::missing_safety_doc)]

mod device;
mod graph;
mod launch;
mod memory;
mod module;
mod stream;

use std::cell::{Cell, RefCell};

use parking_lot::Mutex;

pub use self::{device::*, graph::*, launch::*, memory::*, module::*, stream::*};
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, require};

const PRIMARY: Handle = 0x100;

struct CuDriverState {
    initialised: bool,
    retained: u32,
    primary: Option<CuContext>,
}

static DRIVER: Mutex<CuDriverState> =
    Mutex::new(CuDriverState { initialised: false, retained: 0, primary: None });

thread_local! {
    /// How many times the primary context is on this thread's stack of current contexts.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static LAST_REFUSAL: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Returns the reason for this thread's latest failed call.
pub fn last_refusal() -> String {
    LAST_REFUSAL.with_borrow(String::clone)
}

fn report(result: Result<()>) -> Code {
    let Err(error) = result else { return Code::Success };
    if error.code != Code::NotReady {
        eprintln!("CUDA stand-in: {}", error.reason);
        // This fails only while the thread ends, when nobody can ask any more.
        let _ = LAST_REFUSAL.try_with(|last| last.replace(error.reason));
    }
    error.code
}

fn with_driver(call: impl FnOnce(&mut CuDriverState) -> Result<()>) -> Code {
    let mut driver = DRIVER.lock();
    report(if driver.initialised {
        call(&mut driver)
    } else {
        Err(Code::NotInitialized.because("no cuInit yet"))
    })
}

fn with_context(call: impl FnOnce(&mut CuContext) -> Result<()>) -> Code {
    with_driver(|driver| {
        require!(DEPTH.get() > 0, InvalidContext, "no context is current");
        let context = driver
            .primary
            .as_mut()
            .ok_or_else(|| Code::InvalidContext.because("the context was released"))?;
        context.fault.clone().map_or_else(|| call(context), Err)
    })
}

/// An output parameter: a pointer that may be null, to memory that may be uninitialised.
pub type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn give<T>(out: Out<'_, T>, value: T) -> Result<()> {
    out.ok_or_else(|| Code::InvalidValue.because("an output pointer is null"))?.write(value);
    Ok(())
}

/// Writes as much of the text as fits, and a NUL.
///
/// # Safety
/// `room` bytes at `to` are writable.
unsafe fn give_text(to: *mut u8, room: usize, text: &str) {
    if !to.is_null() && room > 0 {
        let length = text.len().min(room - 1);
        // SAFETY: `length + 1` bytes fit.
        unsafe {
            to.copy_from_nonoverlapping(text.as_ptr(), length);
            to.add(length).write(0);
        }
    }
}
