//! The library beside other platforms, in programs with unusual settings, and at the end of a
//! process.

use std::fs;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::memory::ClMem;
use opencl3::platform::get_platforms;
use test_support::{device_test, is_child_process, skip};

use crate::{
    Result, Setup, assert_exits, assert_passes, child_command, has_loader, library, on_device,
    own_platform, set,
};

#[test]
fn the_processor_is_shown_once() -> Result {
    if !is_child_process() {
        assert_passes(&mut child_command(""));
        return Ok(());
    }
    let platform = own_platform()?;
    let names = |kind| -> Result<Vec<String>> {
        Ok(platform
            .get_devices(kind)?
            .into_iter()
            .map(|id| Device::new(id).name())
            .collect::<opencl3::Result<_>>()?)
    };
    assert!(matches!(&names(CL_DEVICE_TYPE_CPU)?[..], [only] if only.starts_with("cpu (")));
    assert!(!names(CL_DEVICE_TYPE_ALL)?.iter().any(|name| name.contains("llvmpipe")));
    Ok(())
}

#[test]
fn vector_widths_and_the_group_multiple_follow_the_emitter() -> Result {
    const EXPECTED: &str = "EXPECTED_WIDTH_AND_MULTIPLE";
    if is_child_process() {
        let cl = Setup::new()?;
        let device = &cl.device;
        let kernel = cl.kernel("", "kernel void k() {}")?;
        let width = device.native_vector_width_float()?;
        let multiple = device.preferred_work_group_size_multiple()?;
        assert_eq!(format!("{width} {multiple}"), std::env::var(EXPECTED)?);
        assert_eq!(
            (device.native_vector_width_double()?, device.max_preferred_vector_width_float()?),
            (width / 2, 1)
        );
        assert_eq!(kernel.get_work_group_size_multiple(device.id())?, multiple);
        return Ok(());
    }
    let mut settings = vec![("portable", "", "4 16"), ("portable", "8", "4 8")];
    #[cfg(target_arch = "x86_64")]
    {
        settings.extend(is_x86_feature_detected!("avx2").then_some(("avx2", "", "8 32")));
        settings.extend(is_x86_feature_detected!("avx512vl").then_some(("", "", "16 32")));
    }
    for (emitter, lanes, expected) in settings {
        let variables =
            [("PETRARY_CPU_EMITTER", emitter), ("PETRARY_CPU_LANES", lanes), (EXPECTED, expected)];
        assert_passes(child_command("cpu").envs(variables));
    }
    Ok(())
}

#[test]
fn it_runs_beside_and_on_top_of_another_platform() -> Result {
    if is_child_process() {
        assert_eq!(get_platforms()?.len(), 2);
        for platform in get_platforms()? {
            let cl = Setup::on(platform)?;
            let kernel = cl.kernel("", "kernel void k(global int *x) { *x += 1; }")?;
            let out = cl.buffer(&[6])?;
            set(&kernel, 0, &out.get())?;
            cl.launch(&kernel, 1)?;
            assert_eq!(cl.read(&out, 1)?, [7]);
        }
        return Ok(());
    }
    if !has_loader() {
        return Ok(());
    }
    let vendors = tempfile::tempdir()?;
    if fs::copy("/etc/OpenCL/vendors/pocl.icd", vendors.path().join("pocl.icd")).is_err() {
        skip("PoCL is not installed");
        return Ok(());
    }
    fs::write(vendors.path().join("petrary.icd"), library().as_os_str().as_encoded_bytes())?;
    for id in ["cpu", "opencl"] {
        assert_passes(child_command(id).env("OCL_ICD_VENDORS", vendors.path()));
    }
    Ok(())
}

#[device_test]
fn exit_with_work_in_flight_is_clean(id: &str) -> Result {
    if !is_child_process() {
        assert_exits(&mut child_command(id), 42);
        return Ok(());
    }
    let cl = Setup::new()?;
    let rounds = if cl.device.name()?.starts_with("cpu") { "1" } else { "i < 500" };
    let text = format!(
        "kernel void k(volatile global int *x) {{ for (uint i = 0; {rounds}; i++) *x += i; }}"
    );
    let kernel = cl.kernel("", &text)?;
    let out = cl.buffer(&[0])?;
    let never = crate::events::user_event(&cl)?;
    set(&kernel, 0, &out.get())?;
    (0..20).try_for_each(|_| cl.launch(&kernel, 64).map(drop))?;
    // SAFETY: the event is valid.
    unsafe { cl.queue.enqueue_marker_with_wait_list(&[never.get()]) }?;
    cl.launch(&kernel, 64)?;
    std::process::exit(42)
}

#[device_test]
fn a_program_that_releases_nothing_has_its_timeline(id: &str) -> Result {
    if is_child_process() {
        let cl = Setup::new()?;
        let kernel = cl.kernel("", "kernel void k(global int *x) { *x += 1; }")?;
        let out = cl.buffer(&[6])?;
        set(&kernel, 0, &out.get())?;
        cl.launch(&kernel, 1)?;
        std::process::exit(cl.read(&out, 1)?[0]);
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("timeline.json");
    let has_run = assert_exits(child_command(id).env("PETRARY_TRACE", &file), 7);
    if has_run {
        let text = fs::read_to_string(file)?;
        let has_slice =
            |name| text.lines().any(|line| line.contains(name) && line.contains(r#""ph":"X""#));
        assert!([r#""name":"k""#, r#""name":"read""#].into_iter().all(has_slice), "{text}");
    }
    Ok(())
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_floating_point_mode_of_the_program_stays_its_own() -> Result {
    /// An MXCSR value in which subnormals are flushed, results round up, and division by zero
    /// traps.
    const MODE: u32 = 0xddc0;
    if !is_child_process() {
        assert_passes(&mut child_command("cpu"));
        return Ok(());
    }
    let mut mode = MODE;
    // SAFETY: the test computes with no floats.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
    let cl = Setup::new()?;
    let text = "kernel void k(global float *x) { x[0] *= 0.5f; x[1] += 1e-10f; x[2] = 1 / x[2]; \
        x[3] = FLT_MIN / 2; }";
    let kernel = cl.kernel("", text)?;
    let x = cl.buffer(&[f32::MIN_POSITIVE, 1.0, 0.0, 0.0].map(f32::to_bits))?;
    set(&kernel, 0, &x.get())?;
    cl.launch(&kernel, 1)?;
    assert_eq!(cl.read(&x, 4)?, [1 << 22, 1f32.to_bits(), f32::INFINITY.to_bits(), 1 << 22]);
    // SAFETY: the instruction writes the four bytes of `mode`.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut mode) };
    assert_eq!(mode & !0x3f, MODE);
    Ok(())
}

#[device_test]
fn an_unchanged_program_has_its_kernels_checked(id: &str) -> Result {
    if !is_child_process() {
        let report = "work-item [2, 0, 0] of kernel `k` writes 4 bytes at offset 8 of global `x`";
        if let Some(stderr) = assert_passes(child_command(id).env("PETRARY_CHECK", "1")) {
            assert!(stderr.contains(report), "{stderr}");
        }
        return Ok(());
    }
    let cl = Setup::new()?;
    let kernel = cl.kernel("", "kernel void k(global int *x) { x[get_global_id(0)] = 1; }")?;
    let x = cl.buffer(&[0; 2])?;
    set(&kernel, 0, &x.get())?;
    assert!(cl.launch(&kernel, 3)?.wait().is_err());
    assert_eq!(cl.read(&x, 2)?, [1, 1]);
    Ok(())
}

#[test]
fn no_callback_runs_into_the_exit() -> Result {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    static IS_IN_CALLBACK: AtomicBool = AtomicBool::new(false);
    extern "C" fn dawdle(_: *mut std::ffi::c_void, _: i32, _: *mut std::ffi::c_void) {
        IS_IN_CALLBACK.store(true, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(20));
        IS_IN_CALLBACK.store(false, SeqCst);
    }
    extern "C" fn tear_down() {
        // SAFETY: the call only ends the process.
        unsafe { libc::_exit(if IS_IN_CALLBACK.load(SeqCst) { 1 } else { 42 }) }
    }
    if !is_child_process() {
        assert_exits(&mut child_command("cpu"), 42);
        return Ok(());
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(tear_down) };
    let cl = Setup::new()?;
    let event = cl.launch(&cl.kernel("", "kernel void k() {}")?, 1)?;
    for _ in 0..1000 {
        event.set_callback(opencl3::event::CL_COMPLETE, dawdle, std::ptr::null_mut())?;
    }
    while !IS_IN_CALLBACK.load(SeqCst) {
        std::thread::yield_now();
    }
    std::process::exit(0)
}

#[device_test]
fn a_forked_child_works_on_cpu_and_is_refused_elsewhere(id: &str) {
    fn count(cl: &Setup) -> Result<Vec<i32>> {
        let kernel = cl.kernel("", "kernel void k(global int *x) { atomic_inc(x); }")?;
        let x = cl.buffer(&[0])?;
        set(&kernel, 0, &x.get())?;
        cl.launch(&kernel, 1 << 12)?;
        cl.read(&x, 1)
    }
    if !is_child_process() {
        // The exit handler of Vulkan's validation layer waits for threads that a forked child
        // lacks.
        assert_passes(child_command(id).env("VK_INSTANCE_LAYERS", ""));
        return;
    }
    on_device(id, |cl| {
        let expected = cl.device.name()?.starts_with("cpu").then_some(vec![1 << 12]);
        for _ in 0..5 {
            assert_eq!(count(cl)?, [1 << 12]);
            // SAFETY: the child ends without returning into the test harness, by the alarm if it
            // hangs.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(120);
                    let outcomes = [count(cl), Setup::new().and_then(|own| count(&own))];
                    libc::exit(outcomes.into_iter().any(|outcome| outcome.ok() != expected).into());
                }
                let mut status = 0;
                libc::waitpid(child, &mut status, 0);
                assert_eq!(status, 0);
            }
        }
        Ok(())
    });
}

/// Python ends the thread of a callback that arrives while the interpreter shuts down.
#[test]
fn a_callback_that_ends_its_thread_does_not_abort_the_program() -> Result {
    use std::ffi::c_void;

    type Callback = extern "C" fn(*mut c_void, i32, *mut c_void);
    unsafe extern "C-unwind" {
        fn pthread_exit(result: *mut c_void) -> !;
    }
    if !is_child_process() {
        assert_exits(&mut child_command("cpu"), 42);
        return Ok(());
    }
    let cl = Setup::new()?;
    let event = cl.launch(&cl.kernel("", "kernel void k() {}")?, 1)?;
    // SAFETY: the function ignores further arguments, and only the library calls it, as one that
    // may unwind.
    let callback = unsafe { std::mem::transmute::<*const (), Callback>(pthread_exit as *const ()) };
    event.set_callback(opencl3::event::CL_COMPLETE, callback, std::ptr::null_mut())?;
    cl.queue.finish()?;
    std::process::exit(42)
}
