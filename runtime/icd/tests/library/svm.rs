//! Shared virtual memory, through OpenCL's calls.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};

use cl3::memory::{get_mem_object_info, svm_alloc, svm_free};
use opencl3::error_codes::*;
use opencl3::event::{CL_COMPLETE, create_user_event, set_user_event_status};
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_command_queue};
use test_support::device_test;

use crate::{Result, Setup, code, on_device, set};

const SVM_PTRS: u32 = 0x11b6;
const FINE_GRAIN_SYSTEM: u32 = 0x11b7;

fn allocate<T>(setup: &Setup, flags: u64, len: usize, align: u32) -> Option<*mut T> {
    // SAFETY: the context is alive.
    let allocated = unsafe { svm_alloc(setup.context.get(), flags, len * size_of::<T>(), align) };
    allocated.ok().map(|pointer| pointer.cast())
}

/// Maps values, passes them to `visit`, and unmaps them.
///
/// # Safety
/// The values lie in one allocation.
unsafe fn with_mapped<T>(
    setup: &Setup,
    flags: u64,
    (start, len): (*mut T, usize),
    visit: impl FnOnce(&mut [T]),
) -> Result {
    // SAFETY: the caller vouches for the values, which are mapped while they are used.
    unsafe {
        let values = std::slice::from_raw_parts_mut(start, len);
        setup.queue.enqueue_svm_map(CL_BLOCKING, flags, values, &[])?;
        visit(values);
        setup.queue.enqueue_svm_unmap(values, &[])?;
    }
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn kernels_and_the_host_share_pointers(id: &str) {
    on_device(id, |setup| {
        let queue = &setup.queue;
        let text = "kernel void k(global int *global *slots, global int *inner) {
            slots[0][1] += inner[-1]; slots[1] = inner; }";
        let kernel = setup.kernel("", text)?;
        let slots = allocate::<*mut i32>(setup, 0, 2, 0).unwrap();
        let listed = allocate::<i32>(setup, 0, 4, 4096).unwrap();
        let passed = allocate::<i32>(setup, 0, 4, 0).unwrap();
        assert_eq!([listed.addr() % 4096, passed.addr() % 128], [0, 0]);
        // SAFETY: every range lies within its allocation, and each copy blocks.
        unsafe {
            with_mapped(setup, CL_MAP_WRITE_INVALIDATE_REGION, (slots, 2), |all| all.fill(listed))?;
            queue.enqueue_svm_mem_fill(listed.cast(), &[5], 16, &[])?;
            queue.enqueue_svm_mem_cpy(
                CL_BLOCKING,
                passed.cast(),
                [1, 2].as_ptr().cast(),
                8,
                &[],
            )?;
            kernel.set_arg_svm_pointer(0, slots.cast())?;
            kernel.set_arg_svm_pointer(1, passed.add(2).cast())?;
            kernel.set_exec_info(SVM_PTRS, &[null_mut(), listed.add(3)])?;
            setup.launch(&kernel.clone(), 1)?;
            with_mapped(setup, CL_MAP_READ, (slots, 2), |all| assert_eq!(all[1], passed.add(2)))?;
            with_mapped(setup, CL_MAP_READ | CL_MAP_WRITE, (listed, 4), |all| {
                assert_eq!(all, [5, 7, 5, 5]);
                all[1] = 100;
            })?;

            // A buffer that is made from the pointer is the same memory.
            let buffer =
                Buffer::<i32>::create(&setup.context, CL_MEM_USE_HOST_PTR, 4, listed.cast())?;
            let is_svm = get_mem_object_info(buffer.get(), CL_MEM_USES_SVM_POINTER);
            assert_eq!(is_svm.map_err(ClError)?.to_uint(), 1);
            setup.launch(&kernel, 1)?;
            assert_eq!(setup.read(&buffer, 4)?, [5, 102, 5, 5]);
            let mut mapped = null_mut();
            queue.enqueue_map_buffer(&buffer, CL_BLOCKING, CL_MAP_WRITE, 4, 8, &mut mapped, &[])?;
            assert_eq!((mapped.cast(), listed.add(1).read()), (listed.add(1), 102));
            listed.add(2).write(9);
            queue.enqueue_unmap_mem_object(buffer.get(), mapped, &[])?;

            let mut copies = [[0; 4]; 2];
            let [first, second] = copies.each_mut().map(|copy| copy.as_mut_ptr().cast());
            queue.enqueue_svm_mem_cpy(CL_NON_BLOCKING, passed.cast(), listed.cast(), 16, &[])?;
            queue.enqueue_svm_mem_cpy(CL_NON_BLOCKING, first, passed.cast(), 16, &[])?;
            queue.enqueue_svm_mem_cpy(CL_BLOCKING, second, first, 16, &[])?;
            assert_eq!(copies, [[5, 102, 9, 5]; 2]);
        }
        Ok(())
    });
}

#[device_test(except(opencl, wgpu))]
fn the_host_fills_memory_that_a_kernel_behind_a_user_event_will_use(id: &str) {
    on_device(id, |setup| {
        let other = opencl3::command_queue::CommandQueue::create_default(&setup.context, 0)?;
        let kernel = setup.kernel("", "kernel void k(global int *x) { *x *= 2; }")?;
        let value = allocate::<i32>(setup, 0, 1, 0).unwrap();
        let gate = create_user_event(setup.context.get()).map_err(ClError)?;
        // SAFETY: the kernel and the host use one value, in turn.
        unsafe {
            kernel.set_arg_svm_pointer(0, value.cast())?;
            other.enqueue_marker_with_wait_list(&[gate])?;
            other.enqueue_nd_range_kernel(kernel.get(), 1, null(), &1, null(), &[])?;
            with_mapped(setup, CL_MAP_WRITE, (value, 1), |all| all[0] = 21)?;
            setup.queue.finish()?;
            set_user_event_status(gate, CL_COMPLETE).map_err(ClError)?;
            other.finish()?;
            with_mapped(setup, CL_MAP_READ, (value, 1), |all| assert_eq!(all, [42]))
        }
    });
}

#[device_test(only(cpu))]
fn a_running_kernel_and_the_host_meet_through_fine_grained_atomics(id: &str) {
    on_device(id, |setup| {
        let text = "#define ALL memory_scope_all_svm_devices
        kernel void k(global atomic_int *turn, global int *value) {
            atomic_store_explicit(turn, 1, memory_order_release, ALL);
            while (atomic_load_explicit(turn, memory_order_acquire, ALL) != 2) {}
            *value += 1;
        }";
        let kernel = setup.kernel("-cl-std=CL3.0", text)?;
        let flags = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
        let [turn, value] = [(); 2].map(|()| allocate::<i32>(setup, flags, 1, 0).unwrap());
        // SAFETY: each allocation holds one value, and `turn` orders the uses of the other.
        unsafe {
            kernel.set_arg_svm_pointer(0, turn.cast())?;
            kernel.set_arg_svm_pointer(1, value.cast())?;
            let turn = AtomicI32::from_ptr(turn);
            turn.store(0, SeqCst);
            setup.launch(&kernel, 1)?;
            while turn.load(SeqCst) != 1 {
                std::thread::yield_now();
            }
            value.write(41);
            turn.store(2, SeqCst);
            setup.queue.finish()?;
            assert_eq!(value.read(), 42);
        }
        Ok(())
    });
}

#[device_test(except(opencl, wgpu))]
fn bad_pointers_and_sizes_are_refused_and_freeing_takes_its_turn(id: &str) {
    static FREED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn note(_: cl_command_queue, count: u32, all: *mut *mut c_void, _: *mut c_void) {
        // SAFETY: the list has `count` pointers.
        FREED.store(unsafe { all.add(count as usize - 1).read() }.addr(), SeqCst);
    }
    on_device(id, |setup| {
        let queue = &setup.queue;
        for (flags, len, align) in
            [(0, 0, 0), (0, 1, 3), (CL_MEM_SVM_ATOMICS, 1, 0), (0, 1 << 60, 0)]
        {
            assert!(allocate::<u8>(setup, flags, len, align).is_none());
        }
        let is_fine = allocate::<u8>(setup, CL_MEM_SVM_FINE_GRAIN_BUFFER, 1, 0).is_some();
        assert_eq!(is_fine, id == "cpu");
        assert_eq!(setup.device.svm_capabilities()?, if is_fine { 0b1011 } else { 1 });

        let kernel = setup.kernel("", "kernel void k(global int *x, int n) { *x = n; }")?;
        let [first, second] = [(); 2].map(|()| allocate::<u8>(setup, 0, 16, 0).unwrap());
        let mut own = [0u8; 32];
        let own = own.as_mut_ptr().cast::<c_void>();
        // SAFETY: each call is refused, or stays within its memory.
        unsafe {
            let copy = |to, from, size| queue.enqueue_svm_mem_cpy(CL_BLOCKING, to, from, size, &[]);
            let too_long =
                Buffer::<u8>::create(&setup.context, CL_MEM_USE_HOST_PTR, 17, first.cast());
            let refusals = [
                (code(too_long), CL_INVALID_BUFFER_SIZE),
                (code(copy(first.cast(), own, 17)), CL_INVALID_VALUE),
                (code(copy(first.cast(), first.add(4).cast(), 8)), CL_MEM_COPY_OVERLAP),
                (
                    code(queue.enqueue_svm_mem_fill(first.add(2).cast(), &[0], 4, &[])),
                    CL_INVALID_VALUE,
                ),
                (code(queue.enqueue_svm_migrate_mem(&[own], null(), 0, &[])), CL_INVALID_VALUE),
                (code(kernel.set_arg_svm_pointer(0, own)), CL_INVALID_ARG_VALUE),
                (code(kernel.set_arg_svm_pointer(1, first.cast())), CL_INVALID_ARG_VALUE),
                (code(kernel.set_exec_info(SVM_PTRS, &0u32)), CL_INVALID_VALUE),
                (code(kernel.set_exec_info(FINE_GRAIN_SYSTEM, &1u32)), CL_INVALID_OPERATION),
            ];
            assert_eq!(refusals.map(|pair| pair.0), refusals.map(|pair| pair.1));

            kernel.set_arg_svm_pointer(0, first.cast())?;
            set(&kernel, 1, &1)?;
            let gate = create_user_event(setup.context.get()).map_err(ClError)?;
            queue.enqueue_svm_free(&[first.cast()], None, null_mut(), &[gate])?;
            let freed = queue.enqueue_svm_free(&[second.cast()], Some(note), null_mut(), &[])?;
            kernel.set_arg_svm_pointer(0, first.cast())?;
            assert_eq!(FREED.load(SeqCst), 0);
            set_user_event_status(gate, CL_COMPLETE).map_err(ClError)?;
            freed.wait()?;
            assert_eq!(FREED.load(SeqCst), second.addr());
            assert_eq!(code(setup.launch(&kernel, 1)), CL_INVALID_KERNEL_ARGS);
            kernel.set_arg_svm_pointer(0, second.cast())?;
            svm_free(setup.context.get(), second.cast()).map_err(ClError)?;
            assert_eq!(code(kernel.set_arg_svm_pointer(0, second.cast())), CL_INVALID_ARG_VALUE);
        }
        Ok(())
    });
}

#[device_test(only(opencl, wgpu))]
fn a_device_without_addresses_has_none(id: &str) {
    on_device(id, |setup| {
        assert_eq!(setup.device.svm_capabilities()?, 0);
        assert!(allocate::<u8>(setup, 0, 1, 0).is_none());
        let kernel = setup.kernel("", "kernel void k(global int *x) { *x = 1; }")?;
        // SAFETY: both calls are refused.
        let codes = unsafe {
            let mapped = setup.queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_READ, &mut [0], &[]);
            [code(mapped), code(kernel.set_arg_svm_pointer(0, null()))]
        };
        assert_eq!(codes, [CL_INVALID_OPERATION; 2]);
        Ok(())
    });
}
