//! Mistakes that the stand-in must expose.

use std::ffi::c_void;

use cuda_stand_in::api::*;
use cuda_stand_in::error::Code;

use crate::{Gpu, Outcome, check, output};

/// Runs a block on some words, whose address is in `%rd0`. `%r0` holds the thread's id.
pub fn run_for<const N: usize>(
    (version, sm): (&str, u32),
    threads: u32,
    body: &str,
) -> Outcome<[u32; N]> {
    let ptx = format!(
        ".version {version}\n.target sm_{sm}\n.address_size 64
        .visible .entry k(.param .u64 data) {{
            .reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .f32 %f<2>; .reg .b16 %h<2>; .reg .pred %p, %q;
            .shared .align 4 .b8 tile[8]; .local .align 4 .b8 own[8];
            ld.param.u64 %rd0, [data]; mov.u32 %r0, %tid.x;
            {body}
            ret;
        }}"
    );
    let mut data = [0; N];
    Gpu::new().run(&ptx, 1, threads, &mut data).map(|()| data)
}

pub const HOPPER: (&str, u32) = ("8.0", 90);

fn run(body: &str) -> Outcome<[u32; 4]> {
    run_for(HOPPER, 2, body)
}

#[test]
fn wrong_kernels_are_refused_with_their_reason() {
    assert_eq!(run("st.global.u32 [%rd0+12], 7;"), Ok([0, 0, 0, 7]));
    for (body, code, reason) in [
        ("frobnicate.u32 %r1, %r0;", Code::InvalidPtx, "unknown instruction"),
        ("add.fast.u32 %r1, %r0, 1;", Code::InvalidPtx, "unknown modifier"),
        ("add.u32 %r1, %rd0, 1;", Code::InvalidPtx, "does not match"),
        ("add.u32 %r1, %f0, 1;", Code::InvalidPtx, "does not match"),
        ("div.f32 %f0, %f1, %f1;", Code::InvalidPtx, "is required"),
        ("add.f16 %h0, %h1, 0x3c00;", Code::InvalidPtx, "no operand of type"),
        ("add.ftz.bf16 %h0, %h1, %h1;", Code::InvalidPtx, "unknown modifier"),
        ("cvt.f32.bf16 %f0, %r1;", Code::InvalidPtx, "does not match"),
        ("red.global.add.f16 [%rd0], %h0;", Code::InvalidPtx, "is required"),
        ("rcp.approx.f16 %h0, %h1;", Code::InvalidPtx, "no such approximation"),
        ("add.u32 %r4, %r0, 1;", Code::InvalidPtx, "unknown name"),
        (".loc 1 2 3", Code::InvalidPtx, "not defined"),
        ("bra nowhere;", Code::InvalidPtx, "unknown label"),
        ("ld.global.u32 %r1, [%rd0+2];", Code::MisalignedAddress, "misaligned"),
        ("ld.global.v2.u32 {%r1, %r2}, [%rd0+4];", Code::MisalignedAddress, "misaligned"),
        ("st.global.u32 [%rd0+16], %r0;", Code::IllegalAddress, "out of range"),
        ("ld.global.u32 %r1, [%rd0+-4];", Code::IllegalAddress, "out of range"),
        ("st.shared.u32 [tile+8], %r0;", Code::IllegalAddress, "out of range"),
        ("st.local.u32 [own+8], %r0;", Code::IllegalAddress, "out of range"),
        ("st.shared.u32 [%rd0], %r0;", Code::IllegalAddress, "out of range"),
        (
            "setp.eq.u32 %p, %r0, 0; @%p bra past; bar.sync 0; past: bar.sync 0;",
            Code::IllegalInstruction,
            "divergent barrier",
        ),
        ("trap;", Code::LaunchFailed, "trap"),
    ] {
        let refusal = run(body).expect_err(body);
        assert!(refusal.0 == code && refusal.1.contains(reason), "{body}: {refusal:?}");
    }
}

#[test]
fn instructions_need_their_target_and_version() {
    for (body, sm, version) in [
        ("bar.warp.sync 3;", 50, 60),
        ("match.any.sync.b32 %r1, %r0, 3;", 70, 60),
        ("redux.sync.add.u32 %r1, %r0, 3;", 80, 70),
        ("dp4a.u32.s32 %r1, %r0, %r0, 0;", 61, 50),
        ("add.f16x2 %r1, %r0, %r0;", 53, 42),
        ("abs.f16 %h0, %h1;", 53, 65),
        ("min.f16 %h0, %h1, %h1;", 80, 70),
        ("fma.rn.bf16 %h0, %h1, %h1, %h1;", 80, 70),
        ("cvt.f32.bf16 %f0, %h1;", 80, 71),
        ("add.bf16 %h0, %h1, %h1;", 90, 78),
        ("tanh.approx.f32 %f0, %f1;", 75, 70),
        ("red.global.add.f64 [%rd0], %rd1;", 60, 50),
        ("red.global.add.noftz.f16 [%rd0], %h0;", 70, 63),
    ] {
        let run = |version: u32, sm| {
            run_for::<4>((&format!("{}.{}", version / 10, version % 10), sm), 2, body)
        };
        run(version, sm).expect(body);
        assert!(run(version - 1, sm).unwrap_err().1.contains("the version must be"), "{body}");
        if sm > 50 {
            assert!(run(version, sm - 1).unwrap_err().1.contains("the target must be"), "{body}");
        }
    }
}

#[test]
fn what_was_never_written_is_not_zero() {
    let body = "ld.shared.u32 %r1, [tile]; ld.local.u32 %r2, [own]; \
        st.global.v4.u32 [%rd0], {%r1, %r2, %r3, %r3};";
    assert!(!run(body).unwrap().contains(&0));
}

#[test]
fn calls_need_a_current_context() {
    let _gpu = Gpu::new();
    let elsewhere = std::thread::spawn(|| output(|address| cuMemAlloc_v2(address, 4)));
    assert_eq!(elsewhere.join().unwrap().unwrap_err().0, Code::InvalidContext);
}

#[test]
fn device_pointers_are_not_for_the_host() {
    let gpu = Gpu::new();
    let address = output(|address| cuMemAlloc_v2(address, 8)).unwrap();
    // SAFETY: the stand-in checks the host pointer before it follows it.
    let code =
        unsafe { cuMemcpyHtoDAsync_v2(address, (address + 4) as *const c_void, 4, gpu.stream) };
    assert_eq!(code, Code::InvalidValue);
}

#[test]
fn work_is_held_back_until_something_waits() {
    let gpu = Gpu::new();
    let word = output(|pointer| cuMemHostAlloc(pointer, 4, 0)).unwrap().cast::<u32>();
    check(cuMemsetD32Async(word as u64, 9, 1, gpu.stream)).unwrap();
    // SAFETY: the word is allocated, and starts with some value.
    let read = || unsafe { word.read() };
    assert_ne!(read(), 9);
    check(cuStreamSynchronize(gpu.stream)).unwrap();
    assert_eq!(read(), 9);
}

#[test]
fn memory_that_is_freed_too_early_ends_all_work() {
    let gpu = Gpu::new();
    let address = output(|address| cuMemAlloc_v2(address, 4)).unwrap();
    check(cuMemsetD32Async(address, 0, 1, gpu.stream)).unwrap();
    check(cuMemFree_v2(address)).unwrap();
    assert_eq!(cuStreamSynchronize(gpu.stream), Code::IllegalAddress);
    assert_eq!(output(|address| cuMemAlloc_v2(address, 4)).unwrap_err().0, Code::IllegalAddress);
}
