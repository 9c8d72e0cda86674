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
