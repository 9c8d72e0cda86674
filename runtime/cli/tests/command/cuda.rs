//! How the `cuda` driver handles a machine's libraries and fatal errors, tested against the
//! stand-in.

use std::process::Command;

use crate::Folder;

/// Builds a stub library like a CUDA toolkit's, in which every call returns the error for a stub.
fn write_stub(folder: &Folder, name: &str) {
    folder.write("stubs/stub.c", "int cuInit(unsigned flags) { return 34; }");
    let mut compiler = Command::new("cc");
    compiler.current_dir(folder.path("stubs")).args([
        "-shared",
        "-Wl,-soname,libcuda.so.1",
        "stub.c",
        "-o",
        name,
    ]);
    assert!(compiler.status().unwrap().success());
}

#[test]
fn a_toolkits_stub_does_not_hide_the_driver() {
    for name in ["libcuda.so", "libcuda.so.1"] {
        let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
        let Some(cuda) = folder.device("cuda") else { return };
        write_stub(&folder, name);
        let path = format!(
            "{}:{}",
            folder.path("stubs").display(),
            std::env::var("LD_LIBRARY_PATH").unwrap_or_default()
        );
        let output = folder
            .command(&format!("petrary run k.cl --global 1 --device {cuda}"))
            .env("LD_LIBRARY_PATH", path)
            .output();
        assert!(output.as_ref().unwrap().status.success(), "{name}: {output:?}");
    }
}

#[test]
fn a_driver_that_is_too_old_is_told_from_one_that_serves() {
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    let Some(cuda) = folder.device("stand-in") else { return };
    let run = format!("petrary run k.cl --global 1 --device {cuda}");
    folder.expect(&format!("CUDA_STAND_IN_VERSION=11080 {run}"), 1, &["CUDA 11.8", "525"]);
    folder.expect(&format!("CUDA_STAND_IN_VERSION=12000 {run}"), 0, &[]);
}

#[test]
fn a_failed_assertion_and_a_contained_exception_are_fatal() {
    let folder = Folder::with(&[("k.cl", "kernel void k(global int *x) { x[1L << 34] = 1; }")]);
    let Some(cuda) = folder.device("stand-in") else { return };
    for (fault, code) in [("assert", "CUDA_ERROR_ASSERT"), ("contained", "CUDA_ERROR_CONTAINED")] {
        let line = format!(
            "CUDA_STAND_IN_FAULT={fault} petrary run k.cl --global 1 --arg x=zeros:1 --device \
             {cuda}"
        );
        folder.expect(&line, 1, &["lost", code, "only a new process"]);
    }
}

/// `out[i] = a * x[i] + n`, with parameters as NVIDIA's compiler and clang declare them.
const AXPN: &str = ".version 7.0
.target sm_50
.address_size 64
.visible .entry k(.param .u64 k_param_0, .param .b64 k_param_1, .param .b32 k_param_2,
    .param .u32 k_param_3)
{
    .reg .b32 %r<2>; .reg .b64 %d<3>; .reg .f32 %f<3>;
    mov.u32 %r0, %tid.x; mul.wide.u32 %d0, %r0, 4;
    ld.param.u64 %d1, [k_param_1]; add.u64 %d1, %d1, %d0; ld.global.f32 %f0, [%d1];
    ld.param.f32 %f1, [k_param_2]; ld.param.u32 %r1, [k_param_3]; cvt.rn.f32.s32 %f2, %r1;
    fma.rn.f32 %f0, %f1, %f0, %f2;
    ld.param.u64 %d2, [k_param_0]; add.u64 %d2, %d2, %d0; st.global.f32 [%d2], %f0;
    ret;
}";

#[test]
fn run_passes_and_saves_the_buffers_of_ptx() {
    let folder = Folder::with(&[("k.ptx", AXPN)]);
    let Some(cuda) = folder.device("cuda") else { return };
    let run = format!("petrary run k.ptx --device {cuda} --global 3 --local 3");
    let first = "--arg 0=zeros:3:float32 --arg 1=same:0 --arg 2=1:float32 --arg k_param_3=-4";
    folder.expect(&format!("{run} {first} --save k_param_0=x.npy"), 0, &[]);
    assert_eq!(folder.numbers::<f32>("x.npy"), (vec![3], vec![-4.0; 3]));

    let run = format!("{run} --arg 0=zeros:3:float32 --arg 1=x.npy --arg 3=1");
    folder.expect(&format!("{run} --arg 2=2.5:float32 --save 0=y.npy"), 0, &[]);
    assert_eq!(folder.numbers::<f32>("y.npy"), (vec![3], vec![-9.0; 3]));
    let untyped = run.replace("zeros:3:float32", "zeros:3");
    folder.expect(&format!("{untyped} --arg 2=2:int32"), 1, &["zeros:3:DTYPE"]);
    // `.b32` may be an integer or a float, so a bare number would be a guess.
    folder.expect(&format!("{run} --arg 2=2"), 1, &["k_param_2", "2.5:float32"]);
    folder.expect(&format!("{run} --arg 2=2:float64"), 1, &["8 bytes", "takes 4"]);
    folder.expect(&format!("{run} --arg 2=2:float"), 1, &["`float`", "float32"]);
    folder.expect(&format!("{run} --arg 2=2:int32 --save 3=n.npy"), 1, &["no such buffer"]);
    folder.expect(&format!("{run} --arg 2=2:int32 --arg k_param_3=2"), 1, &["twice"]);
}

/// Stores the second half of a struct of 8 bytes.
const SECOND: &str = ".version 7.0
.target sm_50
.address_size 64
.visible .entry k(.param .u64 out, .param .align 4 .b8 pair[8])
{
    .reg .b32 %r; .reg .b64 %d;
    ld.param.u64 %d, [out]; ld.param.u32 %r, [pair+4]; st.global.u32 [%d], %r;
    ret;
}";

#[test]
fn a_struct_of_a_pointers_size_is_passed_by_value() {
    let folder = Folder::with(&[("k.ptx", SECOND)]);
    let Some(cuda) = folder.device("cuda") else { return };
    let pair = [3, 4].map(i32::to_le_bytes).concat();
    folder.write("pair.npy", crate::run::npy("'<i4'", "False", "(2,)", &pair));
    let arguments = "--arg out=zeros:1:int32 --arg pair=pair.npy --save out=o.npy";
    folder.expect(&format!("petrary run k.ptx --device {cuda} --global 1 {arguments}"), 0, &[]);
    assert_eq!(folder.numbers::<i32>("o.npy").1, [4]);
}
