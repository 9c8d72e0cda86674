//! Modules, the linker, and the functions in a module.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use super::{Out, give, give_text, report, with_context};
use crate::context::{Handle, Kernel, Link, Log};
use crate::error::{Code, Result, require};
use crate::machine::{Heap, limits};
use crate::{ptx, ptxas};

/// What passes for a cubin here is PTX between these two. Like a real one, it is no C string.
const IMAGE_HEAD: &[u8] = b"\x7fELF\x02\x01\x01\0";
const IMAGE_TAIL: &str = "\x03";

/// # Safety
/// Both arrays have `count` elements.
unsafe fn read_options(count: u32, options: *const u32, values: *const usize) -> Result<Log> {
    const ERROR_LOG_BUFFER: u32 = 5;
    const ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
    let mut log = Log::default();
    for index in 0..count as usize {
        // SAFETY: the index is below `count`.
        match unsafe { (*options.add(index), *values.add(index)) } {
            (ERROR_LOG_BUFFER, address) => log.address = address,
            (ERROR_LOG_BUFFER_SIZE_BYTES, bytes) => log.bytes = bytes as u32 as usize,
            (option, _) => return Err(Code::InvalidValue.because(format!("unknown JIT option {option}"))),
        }
    }
    Ok(log)
}

/// # Safety
/// The log's buffer is still there.
unsafe fn logged<T>(log: Log, result: Result<T>) -> Result<T> {
    // SAFETY: passed on to the caller.
    result.inspect_err(|error| unsafe { give_text(log.address as *mut u8, log.bytes, &error.reason) })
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
/// The image is a C string, or came from [`cuLinkComplete`].
unsafe fn text_of_image<'a>(image: *const c_char) -> Result<&'a str> {
    require!(!image.is_null(), InvalidValue, "the image is null");
    // SAFETY: both kinds of image start with a C string, and in a linked one another follows it.
    unsafe {
        let start = CStr::from_ptr(image);
        if start.to_bytes_with_nul() != IMAGE_HEAD {
            return check(start);
        }
        let text = CStr::from_ptr(image.add(IMAGE_HEAD.len())).to_str().ok();
        text.and_then(|text| text.strip_suffix(IMAGE_TAIL)).ok_or_else(|| Code::InvalidImage.because("damaged image"))
    }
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
    let text = unsafe { read_options(count, options, values).and_then(|log| logged(log, text_of_image(image.cast()))) };
    with_context(|context| give(module, context.modules.insert(Arc::new(ptx::parse(text?, &mut context.heap)?))))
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
pub unsafe extern "C" fn cuModuleGetFunction(kernel: Out<'_, Handle>, module: Handle, name: *const c_char) -> Code {
    with_context(|context| {
        require!(!name.is_null(), InvalidValue, "the name is null");
        // SAFETY: the caller passes a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let loaded = context.modules.get(module)?;
        let function = loaded.functions.iter().position(|function| function.is_entry && function.name == name);
        let function = function.ok_or_else(|| Code::NotFound.because(format!("no entry is named `{name}`")))?;
        let max_dynamic_shared_bytes = limits::STATIC_SHARED_BYTES - loaded.static_shared_bytes(function);
        give(kernel, context.kernels.insert(Kernel { module, function, max_dynamic_shared_bytes }))
    })
}

const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<'_, i32>, attribute: u32, kernel: Handle) -> Code {
    const MAX_THREADS_PER_BLOCK: u32 = 0;
    const SHARED_SIZE_BYTES: u32 = 1;
    with_context(|context| {
        let kernel = context.kernels.get(kernel)?;
        let module = context.modules.get(kernel.module)?;
        let answer = match attribute {
            MAX_THREADS_PER_BLOCK => module.functions[kernel.function].max_threads,
            SHARED_SIZE_BYTES => module.static_shared_bytes(kernel.function),
            MAX_DYNAMIC_SHARED_SIZE_BYTES => kernel.max_dynamic_shared_bytes,
            _ => return Err(Code::InvalidValue.because(format!("unknown function attribute {attribute}"))),
        };
        give(value, answer as i32)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(kernel: Handle, attribute: u32, value: i32) -> Code {
    with_context(|context| {
        require!(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES, InvalidValue, "cannot set attribute {attribute}");
        let kernel = context.kernels.get(kernel)?;
        let room = limits::SHARED_BYTES - context.modules.get(kernel.module)?.static_shared_bytes(kernel.function);
        require!((0..=room as i32).contains(&value), InvalidValue, "{value} bytes of shared memory exceed {room}");
        kernel.max_dynamic_shared_bytes = value as u64;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLinkCreate_v2(
    count: u32,
    options: *const u32,
    values: *const usize,
    link: Out<'_, Handle>,
) -> Code {
    // SAFETY: the caller passes `count` options.
    let log = unsafe { read_options(count, options, values) };
    with_context(|context| give(link, context.links.insert(Link { log: log?, image: None })))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLinkAddData_v2(
    link: Handle,
    kind: u32,
    data: *const c_void,
    bytes: usize,
    _name: *const c_char,
    count: u32,
    _options: *const u32,
    _values: *const usize,
) -> Code {
    const INPUT_PTX: u32 = 1;
    if kind != INPUT_PTX || count != 0 || data.is_null() {
        return report(Err(Code::InvalidValue.because("only PTX without options can be linked")));
    }
    // SAFETY: the caller has `bytes` bytes there.
    let data = unsafe { std::slice::from_raw_parts(data.cast::<u8>(), bytes) };
    let text = CStr::from_bytes_until_nul(data).map_err(|_| Code::InvalidValue.because("PTX must end with a NUL"));
    let text = text.and_then(check);
    with_context(|context| {
        let link = context.links.get(link)?;
        require!(link.image.is_none(), InvalidValue, "only one input can be linked");
        // SAFETY: the caller keeps the options' buffers for as long as the link.
        let text = unsafe { logged(link.log, text) }?;
        link.image = Some([IMAGE_HEAD, text.as_bytes(), IMAGE_TAIL.as_bytes(), b"\0"].concat());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkComplete(link: Handle, image: Out<'_, *const c_void>, bytes: Out<'_, usize>) -> Code {
    with_context(|context| {
        let linked = context.links.get(link)?.image.as_ref();
        let linked = linked.ok_or_else(|| Code::InvalidValue.because("there is nothing to link"))?;
        give(image, linked.as_ptr().cast())?;
        give(bytes, linked.len())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkDestroy(link: Handle) -> Code {
    with_context(|context| context.links.remove(link).map(drop))
}
