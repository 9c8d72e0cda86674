//! Modules, and the functions in them. There is no linker, whose relocatable code is slower than a
//! module's.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use super::{Out, give, give_text, with_context};
use crate::context::{CuFunction, Handle};
use crate::error::{Code, Result, require};
use crate::machine::{Heap, limits};
use crate::{ptx, ptxas};

/// The caller's buffer for the error log of a compilation.
#[derive(Clone, Copy, Default)]
struct JitErrorLog {
    address: usize,
    bytes: usize,
}

/// # Safety
/// Both arrays have `count` elements.
unsafe fn read_options(
    count: u32,
    options: *const u32,
    values: *const usize,
) -> Result<JitErrorLog> {
    const ERROR_LOG_BUFFER: u32 = 5;
    const ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
    let mut log = JitErrorLog::default();
    for index in 0..count as usize {
        // SAFETY: the index is below `count`.
        match unsafe { (*options.add(index), *values.add(index)) } {
            (ERROR_LOG_BUFFER, address) => log.address = address,
            (ERROR_LOG_BUFFER_SIZE_BYTES, bytes) => log.bytes = bytes as u32 as usize,
            (option, _) => {
                return Err(Code::InvalidValue.because(format!("unknown JIT option {option}")));
            }
        }
    }
    Ok(log)
}

/// # Safety
/// The log's buffer is still there.
unsafe fn logged<T>(log: JitErrorLog, result: Result<T>) -> Result<T> {
    // SAFETY: the caller upholds this function's contract.
    result
        .inspect_err(|error| unsafe { give_text(log.address as *mut u8, log.bytes, &error.reason) })
}

fn ascii(text: &CStr) -> Result<&str> {
    let text = text.to_str().ok().filter(|text| text.is_ascii());
    text.ok_or_else(|| Code::InvalidPtx.because("PTX is ASCII text"))
}

/// Refuses bad PTX, without holding up other threads while `ptxas` runs.
fn check(text: &CStr) -> Result<&str> {
    let text = ascii(text)?;
    ptx::parse(text, &mut Heap::default())?;
    ptxas::check(text)?;
    Ok(text)
}

/// # Safety
/// The image is a C string.
unsafe fn text_of_image<'a>(image: *const c_char) -> Result<&'a str> {
    require!(!image.is_null(), InvalidValue, "the image is null");
    // SAFETY: the caller upholds this function's contract.
    check(unsafe { CStr::from_ptr(image) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<'_, Handle>,
    image: *const c_void,
    count: u32,
    options: *const u32,
    values: *const usize,
) -> Code {
    // SAFETY: the caller passes an image, `count` options, and room for the log.
    let text = unsafe {
        read_options(count, options, values)
            .and_then(|log| logged(log, text_of_image(image.cast())))
    };
    with_context(|context| {
        give(module, context.modules.insert(Arc::new(ptx::parse(text?, &mut context.heap)?)))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(module: Out<'_, Handle>, image: *const c_void) -> Code {
    // SAFETY: the caller passes an image, and there are no options.
    unsafe { cuModuleLoadDataEx(module, image, 0, std::ptr::null(), std::ptr::null()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Handle) -> Code {
    with_context(|context| context.modules.remove(module)?.free_globals(&mut context.heap))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    kernel: Out<'_, Handle>,
    module: Handle,
    name: *const c_char,
) -> Code {
    with_context(|context| {
        require!(!name.is_null(), InvalidValue, "the name is null");
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let loaded = context.modules.get(module)?;
        let function =
            loaded.functions.iter().position(|function| function.is_entry && function.name == name);
        let function = function
            .ok_or_else(|| Code::NotFound.because(format!("no entry is named `{name}`")))?;
        let max_dynamic_shared_bytes =
            limits::STATIC_SHARED_BYTES - loaded.static_shared_bytes(function);
        give(
            kernel,
            context.kernels.insert(CuFunction { module, function, max_dynamic_shared_bytes }),
        )
    })
}

const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<'_, i32>, attribute: u32, kernel: Handle) -> Code {
    const MAX_THREADS_PER_BLOCK: u32 = 0;
    const SHARED_SIZE_BYTES: u32 = 1;
    const LOCAL_SIZE_BYTES: u32 = 3;
    with_context(|context| {
        let kernel = context.kernels.get(kernel)?;
        let module = context.modules.get(kernel.module)?;
        let answer = match attribute {
            MAX_THREADS_PER_BLOCK => module.functions[kernel.function].max_threads,
            SHARED_SIZE_BYTES => module.static_shared_bytes(kernel.function),
            LOCAL_SIZE_BYTES => module.functions[kernel.function].frame_bytes,
            MAX_DYNAMIC_SHARED_SIZE_BYTES => kernel.max_dynamic_shared_bytes,
            _ => {
                return Err(
                    Code::InvalidValue.because(format!("unknown function attribute {attribute}"))
                );
            }
        };
        give(value, answer as i32)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(kernel: Handle, attribute: u32, value: i32) -> Code {
    with_context(|context| {
        require!(
            attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES,
            InvalidValue,
            "cannot set attribute {attribute}"
        );
        let kernel = context.kernels.get(kernel)?;
        let room = limits::SHARED_BYTES
            - context.modules.get(kernel.module)?.static_shared_bytes(kernel.function);
        require!(
            (0..=room as i32).contains(&value),
            InvalidValue,
            "{value} bytes of shared memory exceed {room}"
        );
        kernel.max_dynamic_shared_bytes = value as u64;
        Ok(())
    })
}
