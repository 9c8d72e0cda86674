//! Initialisation, the devices and their primary contexts.

use std::ffi::{CStr, c_char};

use super::{
    ContextStack, DRIVER, FIRST_PRIMARY, Out, give, give_text, report, with_context, with_driver,
};
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, describe, require};
use crate::machine::{Heap, limits};
use crate::options::DEVICES;

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Code {
    let initialise = || {
        require!(flags == 0, InvalidValue, "cuInit takes no flags");
        let hidden = std::env::var_os("CUDA_VISIBLE_DEVICES")
            .is_some_and(|list| list.is_empty() || list == "-1");
        require!(!hidden, NoDevice, "CUDA_VISIBLE_DEVICES hides the device");
        DRIVER.lock().initialised = true;
        Ok(())
    };
    report(initialise())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<'_, i32>) -> Code {
    let named = std::env::var("CUDA_STAND_IN_VERSION")
        .map(|text| text.parse().expect("the version is a number"));
    report(give(version, named.unwrap_or(13000)))
}

fn give_description(out: Out<'_, *const c_char>, text: Option<&'static CStr>) -> Result<()> {
    give(out, text.map_or(std::ptr::null(), CStr::as_ptr))?;
    require!(text.is_some(), InvalidValue, "unknown result code");
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(code: u32, out: Out<'_, *const c_char>) -> Code {
    report(give_description(out, describe(code).map(|(name, _)| name)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(code: u32, out: Out<'_, *const c_char>) -> Code {
    report(give_description(out, describe(code).map(|(_, text)| text)))
}

pub(super) fn with_device(
    device: i32,
    call: impl FnOnce(&mut super::CuDriverState) -> Result<()>,
) -> Code {
    with_driver(|driver| {
        require!(
            (0..*DEVICES as i32).contains(&device),
            InvalidDevice,
            "there is no device {device}"
        );
        call(driver)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<'_, i32>) -> Code {
    with_driver(|_| give(count, *DEVICES as i32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<'_, i32>, ordinal: i32) -> Code {
    with_device(ordinal, |_| give(device, ordinal))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: i32, device: i32) -> Code {
    with_device(device, |_| {
        require!(!name.is_null() && room > 0, InvalidValue, "no room for the name");
        // SAFETY: the caller has `room` bytes there.
        unsafe { give_text(name.cast(), room as usize, "CUDA stand-in (no GPU)") };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid_v2(uuid: Out<'_, [u8; 16]>, device: i32) -> Code {
    let mut bytes = *b"CUDA stand-in #0";
    bytes[15] = bytes[15].wrapping_add(device as u8);
    with_device(device, |_| give(uuid, bytes))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<'_, usize>, device: i32) -> Code {
    with_device(device, |_| give(bytes, limits::MEMORY_BYTES as usize))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<'_, i32>, attribute: u32, device: i32) -> Code {
    with_device(device, |_| {
        let answer = match attribute {
            1 => limits::BLOCK_THREADS,
            2..=4 => limits::BLOCK[attribute as usize - 2].into(),
            5..=7 => limits::GRID[attribute as usize - 5].into(),
            8 => limits::STATIC_SHARED_BYTES,
            9 => limits::CONSTANT_BYTES,
            10 => 32,                      // WARP_SIZE
            16 => limits::MULTIPROCESSORS, // MULTIPROCESSOR_COUNT
            18 => 0,                       // INTEGRATED
            19 => 1,                       // CAN_MAP_HOST_MEMORY
            20 => 0,                       // COMPUTE_MODE
            39 => limits::MULTIPROCESSOR_THREADS,
            41 => 1, // UNIFIED_ADDRESSING
            75 => limits::sm() / 10,
            76 => limits::sm() % 10,
            97 => limits::SHARED_BYTES,
            _ => {
                return Err(
                    Code::InvalidValue.because(format!("unknown device attribute {attribute}"))
                );
            }
        };
        give(value, answer as i32)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<'_, Handle>, device: i32) -> Code {
    with_device(device, |driver| {
        let device = device as usize;
        give(context, FIRST_PRIMARY + device)?;
        driver.retained[device] += 1;
        driver.primaries[device].get_or_insert_with(|| CuContext {
            device,
            heap: Heap::of_device(device),
            ..CuContext::default()
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    with_device(device, |driver| {
        let device = device as usize;
        require!(
            driver.retained[device] > 0,
            InvalidContext,
            "the primary context is not retained"
        );
        driver.retained[device] -= 1;
        if driver.retained[device] == 0 {
            driver.primaries[device] = None;
            for other in driver.primaries.iter_mut().flatten() {
                other.peers.retain(|&peer| peer != device);
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    with_driver(|_| ContextStack::push(context))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPopCurrent_v2(context: Out<'_, Handle>) -> Code {
    with_driver(|_| {
        let popped = ContextStack::pop();
        let device = popped.ok_or_else(|| Code::InvalidContext.because("no context is current"))?;
        context.map_or(Ok(()), |out| give(Some(out), FIRST_PRIMARY + device))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    with_driver(|_| {
        ContextStack::pop();
        if context == 0 { Ok(()) } else { ContextStack::push(context) }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<'_, Handle>) -> Code {
    with_driver(|_| {
        give(context, ContextStack::current().map_or(0, |device| FIRST_PRIMARY + device))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> Code {
    with_context(|context| {
        context.streams.ends().into_iter().try_for_each(|end| context.reach(end))
    })
}

const LIMIT_STACK_SIZE: u32 = 0;

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetLimit(value: Out<'_, usize>, limit: u32) -> Code {
    with_context(|context| {
        require!(limit == LIMIT_STACK_SIZE, InvalidValue, "unknown limit {limit}");
        give(value, context.heap.stack_bytes() as usize)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> Code {
    with_context(|context| {
        require!(limit == LIMIT_STACK_SIZE, InvalidValue, "unknown limit {limit}");
        context.streams.ends().into_iter().try_for_each(|end| context.reach(end))?;
        context.heap.reserve_stacks(value as u64)
    })
}
