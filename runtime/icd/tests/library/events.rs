//! Queues, events and callbacks.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use opencl3::command_queue::*;
use opencl3::context::Context;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::*;
use opencl3::event::*;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};
use test_support::{device_test, is_child_process, skip};

use crate::{Result, Setup, assert_passes, child_command, code, on_device, own_platform, set};

pub fn user_event(cl: &Setup) -> Result<Event> {
    Ok(Event::new(create_user_event(cl.context.get()).map_err(ClError)?))
}

#[device_test]
fn an_out_of_order_queue_passes_a_held_command_up_to_a_barrier(id: &str) {
    on_device(id, |cl| {
        let queue =
            CommandQueue::create_default(&cl.context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
        let gate = user_event(cl)?;
        let mut a = cl.buffer(&[0; 2])?;
        let mut b = cl.buffer(&[0; 2])?;
        // SAFETY: the ranges are the buffers'.
        let (held, copied) = unsafe {
            let held = queue.enqueue_fill_buffer(&mut a, &[1], 0, 8, &[gate.get()])?;
            queue.enqueue_fill_buffer(&mut b, &[2], 0, 8, &[])?.wait()?;
            queue.enqueue_barrier_with_wait_list(&[])?;
            (held, queue.enqueue_copy_buffer(&a, &mut b, 0, 4, 4, &[])?)
        };
        assert!(
            [&held, &copied]
                .iter()
                .all(|event| event.command_execution_status().unwrap().0 > CL_COMPLETE)
        );
        set_user_event_status(gate.get(), CL_COMPLETE).map_err(ClError)?;
        queue.finish()?;
        assert_eq!(cl.read(&b, 2)?, [2, 1]);
        Ok(())
    });
}

#[test]
fn a_failed_user_event_cancels_what_waits_and_the_queue_goes_on() {
    on_device("cpu", |cl| {
        let gate = user_event(cl)?;
        let mut buffer = cl.buffer(&[5])?;
        // SAFETY: the range is the buffer's.
        let held = unsafe { cl.queue.enqueue_fill_buffer(&mut buffer, &[1], 0, 4, &[gate.get()]) }?;
        set_user_event_status(gate.get(), -7).map_err(ClError)?;
        assert_eq!(set_user_event_status(gate.get(), 0), Err(CL_INVALID_OPERATION));
        assert_eq!(code(held.wait()), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert!(gate.command_execution_status()?.0 == -7 && held.command_execution_status()?.0 < 0);
        assert_eq!(cl.read(&buffer, 1)?, [5]);
        Ok(())
    });
}

#[device_test]
fn a_callback_comes_with_no_thread_waiting_and_a_profile_is_in_order(id: &str) {
    extern "C" fn tell(event: cl_event, status: i32, sender: *mut c_void) {
        let asked = get_event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS).unwrap().to_int();
        // SAFETY: the test gave up this box for one call.
        unsafe { Box::from_raw(sender.cast::<Sender<[i32; 2]>>()) }.send([status, asked]).unwrap();
    }
    on_device(id, |cl| {
        let queue = CommandQueue::create_default(&cl.context, CL_QUEUE_PROFILING_ENABLE)?;
        let kernel = cl.kernel("", "kernel void k(global int *x) { atomic_inc(x); }")?;
        let buffer = cl.buffer(&[0])?;
        let gate = user_event(cl)?;
        let (sender, receiver) = mpsc::channel::<[i32; 2]>();
        set(&kernel, 0, &buffer.get())?;
        // SAFETY: the kernel has one word.
        let launch = |waits| unsafe {
            queue.enqueue_nd_range_kernel(kernel.get(), 1, null_mut(), &999, null_mut(), waits)
        };
        let waits = [gate.get()];
        let first = launch(&waits)?;
        let second = launch(&[])?;
        second.set_callback(CL_COMPLETE, tell, Box::into_raw(Box::new(sender)).cast())?;
        assert_eq!(code(first.profiling_command_end()), CL_PROFILING_INFO_NOT_AVAILABLE);
        set_user_event_status(gate.get(), CL_COMPLETE).map_err(ClError)?;
        assert_eq!(receiver.recv_timeout(Duration::from_secs(120))?, [CL_COMPLETE; 2]);
        let times = [
            first.profiling_command_queued()?,
            first.profiling_command_start()?,
            first.profiling_command_end()?,
        ];
        assert!(
            times.is_sorted()
                && times[1] < times[2]
                && times[2] <= second.profiling_command_start()?
        );
        assert_eq!(cl.read(&buffer, 1)?, [1998]);
        Ok(())
    });
}

#[device_test]
fn the_size_of_a_queue_on_the_device_limits_the_children(id: &str) {
    on_device(id, |cl| {
        let flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let on_device = CommandQueue::create_default_with_properties(&cl.context, flags, 400)?;
        let text = "kernel void k(global int *counts, queue_t queue) {
            if (enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ \
                atomic_inc(counts); })) atomic_inc(counts + 1); }";
        let kernel = cl.kernel("-cl-std=CL3.0", text)?;
        let counts = cl.buffer(&[0; 2])?;
        set(&kernel, 0, &counts.get())?;
        assert_eq!(code(set(&kernel, 1, &cl.queue.get())), CL_INVALID_DEVICE_QUEUE);
        set(&kernel, 1, &on_device.get())?;
        cl.launch(&kernel, 80)?;
        assert_eq!(
            (cl.read(&counts, 2)?, code(on_device.finish())),
            (vec![50, 30], CL_INVALID_COMMAND_QUEUE)
        );
        Ok(())
    });
}

#[device_test]
fn threads_share_a_queue(id: &str) {
    on_device(id, |cl| {
        let total = cl.buffer(&[0])?;
        let work = |step: i32| -> Result {
            let kernel = cl.kernel("", "kernel void k(global int *x, int step) { *x += step; }")?;
            set(&kernel, 0, &total.get()).and(set(&kernel, 1, &step))?;
            for _ in 0..50 {
                cl.launch(&kernel, 1)?;
                // SAFETY: the read blocks.
                unsafe { cl.queue.enqueue_read_buffer(&total, CL_BLOCKING, 0, &mut [0], &[]) }?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            for step in 1..=4 {
                scope.spawn(move || work(step).unwrap());
            }
        });
        assert_eq!(cl.read(&total, 1)?, [500]);
        Ok(())
    });
}

#[test]
fn finishing_tells_of_a_failure_that_later_commands_have_passed() {
    on_device("cpu", |cl| {
        let text = "kernel void k(global ulong *times) {
            clk_event_t event = create_user_event();
            for (int i = 0; i < 100000; i++) capture_event_profiling_info(event, \
                CLK_PROFILING_COMMAND_EXEC_TIME, times); }";
        let kernel = cl.kernel("-cl-std=CL3.0", text)?;
        let times = cl.buffer(&[0u64; 2])?;
        set(&kernel, 0, &times.get())?;
        for queue in [
            &cl.queue,
            &CommandQueue::create_default(&cl.context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?,
        ] {
            // SAFETY: the kernel has its two words, and the marker waits for no list.
            unsafe {
                assert!(
                    queue
                        .enqueue_nd_range_kernel(kernel.get(), 1, null_mut(), &1, null_mut(), &[])?
                        .wait()
                        .is_err()
                );
                queue.enqueue_marker_with_wait_list(&[])?;
            }
            assert_eq!([code(queue.finish()), code(queue.finish())], [CL_OUT_OF_RESOURCES, 0]);
        }
        Ok(())
    });
}

/// PyOpenCL repeats a call that lacked resources, and the second read would hide the failure.
#[test]
fn a_blocking_read_behind_a_failure_does_not_claim_a_lack_of_resources() {
    on_device("cpu", |cl| {
        let kernel = cl.kernel("-check", "kernel void k(global int *x) { x[5] = 1; }")?;
        let buffer = cl.buffer(&[0])?;
        set(&kernel, 0, &buffer.get())?;
        cl.launch(&kernel, 1)?;
        // SAFETY: the range is the buffer's, and the read blocks.
        let read = unsafe {
            cl.queue.enqueue_read_buffer(&buffer, opencl3::types::CL_BLOCKING, 0, &mut [0], &[])
        };
        assert_eq!(code(read), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        Ok(())
    });
}

#[test]
fn a_destructor_waits_for_a_write_from_the_host() {
    extern "C" fn tell(_: *mut c_void, sender: *mut c_void) {
        // SAFETY: the test gave up this box for one call.
        unsafe { Box::from_raw(sender.cast::<Sender<()>>()) }.send(()).unwrap();
    }
    on_device("cpu", |cl| {
        let gate = user_event(cl)?;
        let mut buffer = cl.buffer(&[0])?;
        let (sender, receiver) = mpsc::channel::<()>();
        // SAFETY: the values are a constant, and the callback takes the box.
        unsafe {
            cl.queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, &[1], &[gate.get()])?;
            cl3::memory::set_mem_object_destructor_callback(
                buffer.get(),
                tell,
                Box::into_raw(Box::new(sender)).cast(),
            )
            .map_err(ClError)?;
        }
        drop(buffer);
        assert!(receiver.try_recv().is_err());
        set_user_event_status(gate.get(), CL_COMPLETE).map_err(ClError)?;
        Ok(receiver.recv_timeout(Duration::from_secs(120))?)
    });
}

#[device_test]
fn callbacks_have_run_when_finishing_returns(id: &str) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: cl_event, _: i32, queue: *mut c_void) {
        // A callback that finishes its own queue must not wait for itself.
        finish(queue).unwrap();
        std::thread::sleep(Duration::from_millis(2));
        CALLS.fetch_add(1, SeqCst);
    }
    on_device(id, |cl| {
        let kernel = cl.kernel("", "kernel void k() {}")?;
        let never_set = user_event(cl)?;
        never_set.set_callback(CL_COMPLETE, count, cl.queue.get())?;
        for round in 1..=20 {
            let event = cl.launch(&kernel, 1)?;
            event.set_callback(CL_RUNNING, count, cl.queue.get())?;
            event.set_callback(CL_COMPLETE, count, cl.queue.get())?;
            cl.queue.finish()?;
            assert_eq!(CALLS.load(SeqCst), 2 * round);
        }
        Ok(())
    });
}

#[test]
fn a_command_behind_a_user_event_sees_a_later_write_through_another_device() -> Result {
    if !is_child_process() {
        if petrary::Device::distinct().len() < 2 {
            skip("the library shows only one device");
        } else {
            assert_passes(&mut child_command(""));
        }
        return Ok(());
    }
    // SAFETY: the alarm ends a process that hangs.
    unsafe { libc::alarm(120) };
    let devices = own_platform()?.get_devices(CL_DEVICE_TYPE_ALL)?;
    let context = Context::from_devices(&devices[..2], &[], None, null_mut())?;
    for (first, second) in [(devices[0], devices[1]), (devices[1], devices[0])] {
        // SAFETY: the devices are the context's.
        let [held, other] = [first, second]
            .map(|device| unsafe { CommandQueue::create(&context, device, 0) }.unwrap());
        let program = Program::create_and_build_from_source(
            &context,
            "kernel void k(global int *x) { *x *= 3; }",
            "",
        )?;
        let kernel = opencl3::kernel::Kernel::create(&program, "k")?;
        let gate = Event::new(create_user_event(context.get()).map_err(ClError)?);
        let mut values = [1, 1];
        // SAFETY: the kernel has one word, and the transfers block.
        unsafe {
            let mut buffer = Buffer::<i32>::create(
                &context,
                CL_MEM_COPY_HOST_PTR,
                2,
                values.as_mut_ptr().cast(),
            )?;
            set(&kernel, 0, &buffer.get())?;
            held.enqueue_nd_range_kernel(
                kernel.get(),
                1,
                null_mut(),
                &1,
                null_mut(),
                &[gate.get()],
            )?;
            held.enqueue_nd_range_kernel(kernel.get(), 1, null_mut(), &1, null_mut(), &[])?;
            other.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
            assert_eq!(values, [1, 1]);
            other.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[5, 6], &[])?;
            set_user_event_status(gate.get(), CL_COMPLETE).map_err(ClError)?;
            held.finish()?;
            other.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
        }
        assert_eq!(values, [45, 6]);
    }
    Ok(())
}
