//! Allocation, copies and fills.

use std::ffi::c_void;

use super::{Out, give, with_context, with_driver};
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, require};
use crate::machine::{Heap, Owner};

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<'_, u64>, bytes: usize) -> Code {
    with_context(|context| give(address, context.heap.allocate(bytes as u64, Owner::Device)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: u64) -> Code {
    with_context(|context| context.heap.free(address, Owner::Device))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(pointer: Out<'_, *mut c_void>, bytes: usize, flags: u32) -> Code {
    const PORTABLE_DEVICEMAP_AND_WRITECOMBINED: u32 = 7;
    with_context(|context| {
        require!(
            flags & !PORTABLE_DEVICEMAP_AND_WRITECOMBINED == 0,
            InvalidValue,
            "unknown flags {flags:#x}"
        );
        give(pointer, context.heap.allocate(bytes as u64, Owner::Host)? as *mut c_void)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocHost_v2(pointer: Out<'_, *mut c_void>, bytes: usize) -> Code {
    cuMemHostAlloc(pointer, bytes, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost(pointer: *mut c_void) -> Code {
    with_context(|context| context.heap.free(pointer as u64, Owner::Host))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostGetDevicePointer_v2(
    address: Out<'_, u64>,
    pointer: *mut c_void,
    flags: u32,
) -> Code {
    with_context(|context| {
        require!(flags == 0, InvalidValue, "unknown flags {flags:#x}");
        require!(
            context.heap.is_pinned(pointer as u64),
            InvalidValue,
            "{pointer:?} is not pinned memory"
        );
        give(address, pointer as u64)
    })
}

fn check_device(heap: &mut Heap, address: u64, bytes: usize) -> Result<()> {
    let found = heap.bytes(address, bytes as u64).is_some();
    require!(found, InvalidValue, "{bytes} bytes at {address:#x} lie in no allocation");
    Ok(())
}

fn check_host(heap: &mut Heap, pointer: *const c_void, bytes: usize) -> Result<()> {
    require!(!pointer.is_null(), InvalidValue, "the host pointer is null");
    require!(
        !Heap::is_device_address(pointer as u64),
        InvalidValue,
        "a device pointer is used as a host pointer"
    );
    if heap.is_pinned(pointer as u64) { check_device(heap, pointer as u64, bytes) } else { Ok(()) }
}

/// Returns memory that was allocated when the work was enqueued, or an error if it has been freed
/// since.
fn still_there(heap: &mut Heap, address: u64, bytes: usize) -> Result<&mut [u8]> {
    let freed = || {
        Code::IllegalAddress
            .because(format!("{address:#x} was freed before the work that uses it ran"))
    };
    heap.bytes(address, bytes as u64).ok_or_else(freed)
}

fn copy(heap: &mut Heap, to: u64, from: u64, bytes: usize) -> Result<()> {
    let data = still_there(heap, from, bytes)?.to_vec();
    still_there(heap, to, bytes)?.copy_from_slice(&data);
    Ok(())
}

/// Pageable memory is read at once, and pinned memory when the stream gets there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const c_void,
    bytes: usize,
    stream: Handle,
) -> Code {
    with_context(|context| {
        check_device(&mut context.heap, to, bytes)?;
        check_host(&mut context.heap, from, bytes)?;
        let address = from as u64;
        if context.heap.is_pinned(address) {
            return context.streams.enqueue(stream, move |heap| copy(heap, to, address, bytes));
        }
        // SAFETY: the caller has `bytes` bytes there.
        let staged = unsafe { std::slice::from_raw_parts(from.cast::<u8>(), bytes) }.to_vec();
        context.streams.enqueue(stream, move |heap| {
            still_there(heap, to, bytes).map(|to| to.copy_from_slice(&staged))
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut c_void,
    from: u64,
    bytes: usize,
    stream: Handle,
) -> Code {
    with_context(|context| {
        check_device(&mut context.heap, from, bytes)?;
        check_host(&mut context.heap, to, bytes)?;
        let to = to as u64;
        if context.heap.is_pinned(to) {
            return context.streams.enqueue(stream, move |heap| copy(heap, to, from, bytes));
        }
        context.streams.enqueue(stream, move |heap| {
            // SAFETY: the caller keeps `bytes` bytes there until the stream has done the copy.
            unsafe { (to as *mut u8).copy_from(still_there(heap, from, bytes)?.as_ptr(), bytes) };
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> Code {
    with_context(|context| {
        for address in [to, from] {
            require!(
                Heap::is_device_address(address),
                InvalidValue,
                "a host pointer is used as a device pointer"
            );
        }
        enqueue_copy(context, to, from, bytes, stream)
    })
}

/// Either side may be device memory or pinned memory.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle) -> Code {
    with_context(|context| enqueue_copy(context, to, from, bytes, stream))
}

fn enqueue_copy(
    context: &mut CuContext,
    to: u64,
    from: u64,
    bytes: usize,
    stream: Handle,
) -> Result<()> {
    check_device(&mut context.heap, to, bytes)?;
    check_device(&mut context.heap, from, bytes)?;
    require!(to.abs_diff(from) >= bytes as u64, InvalidValue, "the ranges of a copy overlap");
    context.streams.enqueue(stream, move |heap| copy(heap, to, from, bytes))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD32Async(to: u64, word: u32, count: usize, stream: Handle) -> Code {
    with_context(|context| {
        require!(to.is_multiple_of(4), InvalidValue, "{to:#x} is not aligned to a word");
        check_device(&mut context.heap, to, count.saturating_mul(4))?;
        context.streams.enqueue(stream, move |heap| {
            still_there(heap, to, count * 4)?.as_chunks_mut().0.fill(word.to_le_bytes());
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuPointerGetAttribute(value: Out<'_, i32>, attribute: u32, address: u64) -> Code {
    const DEVICE_ORDINAL: u32 = 9;
    with_driver(|driver| {
        driver.current()?;
        require!(
            attribute == DEVICE_ORDINAL,
            InvalidValue,
            "unknown pointer attribute {attribute}"
        );
        for context in driver.primaries.iter_mut().flatten() {
            if context.heap.bytes(address, 1).is_some() {
                return give(value, context.device as i32);
            }
        }
        Err(Code::InvalidValue.because(format!("{address:#x} lies in no allocation")))
    })
}
