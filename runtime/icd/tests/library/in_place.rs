//! Buffers in the program's own memory, and mappings that copy nothing, on `cpu`.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::ClError;
use opencl3::event::{CL_COMPLETE, set_user_event_status};
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use test_support::{is_child_process, skip};

use crate::events::user_event;
use crate::{
    Result, Setup, assert_exits, assert_passes, child_command, on_device, own_platform, set,
};

const DOUBLE: &str = "kernel void k(global uint *x) { x[get_global_id(0)] *= 2; }";

/// A kernel that runs for a while, and then stores an odd number.
const SLOW: &str = "kernel void k(global uint *x) {
    uint v = 0;
    for (uint k = 0; k < 20000000; k++) v = v * 3 + k;
    *x = v | 1;
}";

/// Memory with a known alignment.
#[repr(align(128))]
struct Words([u32; 128]);

fn numbered_words() -> Box<Words> {
    Box::new(Words(std::array::from_fn(|index| index as u32)))
}

/// # Safety
/// The program keeps to the rules of `CL_MEM_USE_HOST_PTR` for these values.
unsafe fn lend(cl: &Setup, start: *mut u32, len: usize) -> Result<Buffer<u32>> {
    // SAFETY: the caller upholds the same contract.
    Ok(unsafe { Buffer::create(&cl.context, CL_MEM_USE_HOST_PTR, len, start.cast()) }?)
}

/// Returns the address at which a kernel finds the buffer.
fn address_in_kernels(cl: &Setup, buffer: &Buffer<u32>) -> Result<usize> {
    let kernel =
        cl.kernel("", "kernel void k(global uint *x, global ulong *at) { *at = (ulong)x; }")?;
    let address = cl.buffer(&[0usize])?;
    set(&kernel, 0, &buffer.get())?;
    set(&kernel, 1, &address.get())?;
    cl.launch(&kernel, 1)?;
    Ok(cl.read(&address, 1)?[0])
}

fn double(cl: &Setup, buffer: &Buffer<u32>, len: usize) -> Result<opencl3::event::Event> {
    let kernel = cl.kernel("", DOUBLE)?;
    set(&kernel, 0, &buffer.get())?;
    Ok(cl.launch(&kernel, len)?)
}

/// Maps `len` values from the second on, and waits.
fn map(cl: &Setup, buffer: &Buffer<u32>, len: usize) -> Result<*mut u32> {
    let mut mapped = null_mut();
    let flags = CL_MAP_READ | CL_MAP_WRITE;
    // SAFETY: the library checks the range.
    unsafe {
        cl.queue.enqueue_map_buffer(buffer, CL_BLOCKING, flags, 4, 4 * len, &mut mapped, &[])
    }?;
    Ok(mapped.cast())
}

#[test]
fn kernels_use_the_programs_memory_also_through_parts() {
    on_device("cpu", |cl| {
        let mut host = numbered_words();
        // This is less alignment than the vectors below ask for.
        let start = host.0[2..].as_mut_ptr();
        let text = "kernel void k(global ulong8 *x) { x[get_global_id(0)] *= 2; }";
        let kernel = cl.kernel("", text)?;
        // SAFETY: the memory outlives the buffers, and is used only while no command runs.
        unsafe {
            let mut all = lend(cl, start, 100)?;
            let part = all.create_sub_buffer(0, 32, 32)?;
            assert_eq!(address_in_kernels(cl, &all)?, start.addr());
            assert_eq!(address_in_kernels(cl, &part)?, start.add(32).addr());
            set(&kernel, 0, &part.get())?;
            cl.launch(&kernel, 2)?.wait()?;
            assert_eq!([31, 32, 63, 64].map(|index| *start.add(index)), [33, 68, 130, 66]);

            // OpenCL lets a program read and write a buffer from the very memory that it lent.
            let own = std::slice::from_raw_parts_mut(start, 100);
            own[0] = 9;
            cl.queue.enqueue_write_buffer(&mut all, CL_BLOCKING, 0, own, &[])?;
            double(cl, &all, 2)?;
            cl.queue.enqueue_read_buffer(&all, CL_BLOCKING, 0, own, &[])?;
            assert_eq!(own[..3], [18, 6, 4]);
        }
        Ok(())
    });
}

#[test]
fn a_mapping_is_the_buffers_own_memory() {
    on_device("cpu", |cl| {
        const LEN: usize = 1 << 22;
        for flags in [0, CL_MEM_ALLOC_HOST_PTR] {
            // SAFETY: the mapping is used only before it is unmapped, and within its range.
            unsafe {
                let all = Buffer::<u32>::create(&cl.context, flags, LEN, null_mut())?;
                // The first map must wait for a new buffer's zeros, or they would erase this.
                let mapped = map(cl, &all, LEN - 1)?;
                mapped.add(LEN - 2).write(21);
                cl.queue.enqueue_unmap_mem_object(all.get(), mapped.cast(), &[])?;
                assert_eq!(mapped.addr(), address_in_kernels(cl, &all)? + 4);

                double(cl, &all, LEN)?;
                let part = all.create_sub_buffer(0, LEN - 32, 32)?;
                let in_part = map(cl, &part, 31)?;
                assert_eq!((in_part.add(30), *in_part.add(30)), (mapped.add(LEN - 2), 42));
                cl.queue.enqueue_unmap_mem_object(part.get(), in_part.cast(), &[])?;
            }
        }
        Ok(())
    });
}

/// Checks that a buffer of lent memory is a copy, which a mapping brings back.
///
/// # Safety
/// The buffer was made of at least four values at `start`.
unsafe fn assert_is_a_copy(cl: &Setup, buffer: &Buffer<u32>, start: *mut u32) -> Result {
    // SAFETY: the caller vouches for the values, and no command uses them meanwhile.
    unsafe {
        let second = *start.add(1);
        double(cl, buffer, 4)?.wait()?;
        assert_eq!(*start.add(1), second);
        let mapped = map(cl, buffer, 1)?;
        assert_eq!((mapped, *mapped), (start.add(1), 2 * second));
        cl.queue.enqueue_unmap_mem_object(buffer.get(), mapped.cast(), &[])?;
    }
    Ok(cl.queue.finish()?)
}

#[test]
fn memory_that_is_misaligned_or_lent_twice_is_copied() {
    on_device("cpu", |cl| {
        let mut host = numbered_words();
        let start = host.0.as_mut_ptr();
        // SAFETY: the memory outlives the buffers.
        unsafe {
            assert_is_a_copy(cl, &lend(cl, start.add(101), 4)?, start.add(101))?;
            let first = lend(cl, start.add(8), 8)?;
            for (from, len) in [(8, 8), (4, 5), (14, 4), (0, 64)] {
                assert_is_a_copy(cl, &lend(cl, start.add(from), len)?, start.add(from))?;
            }
            for beside in [start, start.add(16)] {
                assert_eq!(address_in_kernels(cl, &lend(cl, beside, 8)?)?, beside.addr());
            }
            drop(first);
            assert_eq!(address_in_kernels(cl, &lend(cl, start, 64)?)?, start.addr());
        }
        Ok(())
    });
}

#[test]
fn a_context_of_several_devices_copies() -> Result {
    if !is_child_process() {
        let report = assert_passes(&mut child_command(""));
        if report.is_some_and(|report| report.contains("one device")) {
            skip("the OpenCL library has only one device");
        }
        return Ok(());
    }
    let platform = own_platform()?;
    let all = platform.get_devices(CL_DEVICE_TYPE_ALL)?;
    if all.len() < 2 {
        eprintln!("one device");
        return Ok(());
    }
    let device = Device::new(platform.get_devices(CL_DEVICE_TYPE_CPU)?[0]);
    let context = Context::from_devices(&all, &[], None, null_mut())?;
    // SAFETY: the device is the context's.
    let queue = unsafe { CommandQueue::create(&context, device.id(), 0) }?;
    let cl = Setup { device, context, queue };
    let mut host = numbered_words();
    let start = host.0.as_mut_ptr();
    // SAFETY: the memory outlives the buffer.
    unsafe { assert_is_a_copy(&cl, &lend(&cl, start, 8)?, start) }
}

#[test]
fn the_memory_is_free_once_the_last_release_returns() {
    on_device("cpu", |cl| {
        let slow = cl.kernel("", SLOW)?;
        for is_part_last in [false, true] {
            let mut host = numbered_words();
            let mut copy = [0];
            // SAFETY: the memory outlives the buffers, and the copy outlives its read.
            unsafe {
                let all = lend(cl, host.0.as_mut_ptr(), 128)?;
                let part = all.create_sub_buffer(0, 32, 32)?;
                set(&slow, 0, &part.get())?;
                cl.launch(&slow, 1)?;
                cl.queue.enqueue_read_buffer(&part, CL_NON_BLOCKING, 0, &mut copy, &[])?;
                drop(if is_part_last { [all, part] } else { [part, all] });
            }
            host.0.fill(0);
            cl.queue.finish()?;
            assert_eq!((host.0[32], copy[0] & 1), (0, 1));
        }
        Ok(())
    });
}

#[test]
fn behind_a_user_event_a_release_returns_and_the_destructor_waits() {
    static SEEN: AtomicU32 = AtomicU32::new(0);
    extern "C" fn look(_: *mut c_void, start: *mut c_void) {
        // SAFETY: the test keeps the memory until this has run.
        SEEN.store(unsafe { *start.cast::<u32>().add(3) }, SeqCst);
    }
    on_device("cpu", |cl| {
        for has_destructor in [false, true] {
            let mut host = numbered_words();
            let start = host.0.as_mut_ptr();
            let gate = user_event(cl)?;
            // SAFETY: the memory is kept until the queue has finished.
            unsafe {
                let buffer = lend(cl, start, 8)?;
                if has_destructor {
                    cl3::memory::set_mem_object_destructor_callback(
                        buffer.get(),
                        look,
                        start.cast(),
                    )
                    .map_err(ClError)?;
                }
                cl.queue.enqueue_barrier_with_wait_list(&[gate.get()])?;
                double(cl, &buffer, 8)?;
            }
            assert_eq!(SEEN.load(SeqCst), 0);
            set_user_event_status(gate.get(), CL_COMPLETE).map_err(ClError)?;
            cl.queue.finish()?;
            assert_eq!(host.0[3], 6);
        }
        assert_eq!(SEEN.load(SeqCst), 6);
        Ok(())
    });
}

#[test]
fn the_exit_waits_for_kernels_in_the_programs_memory() -> Result {
    #[repr(align(8))]
    struct Word(AtomicU32);
    static WORD: Word = Word(AtomicU32::new(0));

    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> i32;
        fn _exit(code: i32) -> !;
    }
    extern "C" fn tear_down() {
        // SAFETY: this only ends the process.
        unsafe { _exit(40 + (WORD.0.load(SeqCst) & 1) as i32) }
    }
    if !is_child_process() {
        assert_exits(&mut child_command("cpu"), 41);
        return Ok(());
    }
    // SAFETY: the handler stands for the destructor of a static object, which is registered early.
    unsafe { atexit(tear_down) };
    let cl = Setup::new()?;
    let slow = cl.kernel("", SLOW)?;
    // SAFETY: the word lasts as long as the process.
    let buffer = unsafe { lend(&cl, WORD.0.as_ptr(), 1) }?;
    set(&slow, 0, &buffer.get())?;
    cl.launch(&slow, 1)?;
    std::process::exit(0)
}
