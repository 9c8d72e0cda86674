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
mod peer;
mod stream;

use std::cell::{Cell, RefCell};

use parking_lot::Mutex;

pub use self::{device::*, graph::*, launch::*, memory::*, module::*, peer::*, stream::*};
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, require};
use crate::options::{DEVICES, MAX_DEVICES};

/// The handle of device 0's primary context. Those of the other devices follow it.
const FIRST_PRIMARY: Handle = 0x100;

struct CuDriverState {
    initialised: bool,
    /// For each device, how often its primary context is retained.
    retained: [u32; MAX_DEVICES],
    primaries: [Option<CuContext>; MAX_DEVICES],
}

static DRIVER: Mutex<CuDriverState> = Mutex::new(CuDriverState {
    initialised: false,
    retained: [0; MAX_DEVICES],
    primaries: [const { None }; MAX_DEVICES],
});

/// A thread's stack of current contexts. It needs no destructor, since a thread may still call the
/// driver while it ends.
#[derive(Clone, Copy)]
struct ContextStack {
    devices: [u8; 64],
    depth: usize,
}

impl ContextStack {
    /// Returns the device whose context is current on this thread.
    fn current() -> Option<usize> {
        let stack = STACK.get();
        stack.devices[..stack.depth].last().map(|&device| device.into())
    }

    fn push(context: Handle) -> Result<()> {
        let mut stack = STACK.get();
        require!(stack.depth < stack.devices.len(), OutOfMemory, "too many contexts are pushed");
        stack.devices[stack.depth] = device_of(context)? as u8;
        STACK.set(Self { depth: stack.depth + 1, ..stack });
        Ok(())
    }

    fn pop() -> Option<usize> {
        let device = Self::current()?;
        let stack = STACK.get();
        STACK.set(Self { depth: stack.depth - 1, ..stack });
        Some(device)
    }
}

fn device_of(context: Handle) -> Result<usize> {
    let device = context.wrapping_sub(FIRST_PRIMARY);
    require!(device < *DEVICES, InvalidContext, "the handle names no context");
    Ok(device)
}

impl CuDriverState {
    /// Returns a device's primary context, which must be retained and free of faults.
    fn context(&mut self, device: usize) -> Result<&mut CuContext> {
        let context = self.primaries[device]
            .as_mut()
            .ok_or_else(|| Code::InvalidContext.because("the context was released"))?;
        context.fault.clone().map_or(Ok(context), Err)
    }

    fn current(&mut self) -> Result<&mut CuContext> {
        let device = ContextStack::current();
        self.context(device.ok_or_else(|| Code::InvalidContext.because("no context is current"))?)
    }
}

thread_local! {
    static STACK: Cell<ContextStack> =
        const { Cell::new(ContextStack { devices: [0; 64], depth: 0 }) };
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
    with_driver(|driver| call(driver.current()?))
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
