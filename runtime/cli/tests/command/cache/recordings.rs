//! `PETRARY_RECORD`, and warming the cache from a recording.

use std::fs;

use test_support::device_test;

use super::{RUN, project, with_samples};
use crate::Folder;

#[device_test]
fn a_recording_warms_another_device_without_the_programs_files(id: &str) {
    let folder = project();
    let choice = "#ifdef cl_khr_int64_base_atomics\n#include \"wide.h\"\n#else\n#include \
         \"narrow.h\"\n#endif";
    folder.write("lib/value.h", choice);
    folder.write("lib/wide.h", b"// Not UTF-8: \xe9\n#define VALUE 64");
    folder.write("lib/narrow.h", "#define VALUE 32");
    assert_eq!(
        folder.run(&format!("PETRARY_CACHE=off PETRARY_RECORD=run.jsonl {RUN}")).result(),
        "64"
    );

    // The other machine has different files at the same paths.
    let elsewhere = Folder::with(&[("src/value.h", "#error"), ("lib/wide.h", "#error")]);
    elsewhere.write("run.jsonl", fs::read(folder.path("run.jsonl")).unwrap());
    let required = format!(
        "PETRARY_CACHE=required PETRARY_CACHE_DIR={} {RUN}",
        elsewhere.path("cache").display()
    );
    assert_eq!(elsewhere.warm("petrary warm run.jsonl --target wgsl"), [1, 1, 0]);
    elsewhere.warm(&format!("petrary warm run.jsonl --device {id}"));
    assert!(["32", "64"].contains(&folder.run(&format!("{required} --device {id}")).result()));
}

#[test]
fn runs_add_to_a_recording_and_repeat_nothing() {
    let folder = project();
    let record =
        |value| folder.expect(&format!("PETRARY_RECORD=run.jsonl {RUN} -DVALUE={value}"), 0, &[]);
    record(1);
    let first = fs::read_to_string(folder.path("run.jsonl")).unwrap();
    record(1);
    assert_eq!(fs::read_to_string(folder.path("run.jsonl")).unwrap(), first);

    // A process was killed in the middle of a line.
    folder
        .write("run.jsonl", format!("\u{feff}{}{{\"source\":{{\"id", first.replace('\n', "\r\n")));
    record(2);
    folder.expect(
        "PETRARY_CACHE_DIR=new petrary warm run.jsonl",
        1,
        &["run.jsonl:5", "damaged", "2 built"],
    );
    folder.write("headless.jsonl", first.replacen('1', "one", 1));
    folder.expect("petrary warm headless.jsonl", 1, &["headless.jsonl:1", "damaged", "1 cached"]);
    folder.write("joined.jsonl", first.repeat(2));
    assert_eq!(folder.warm("petrary warm joined.jsonl"), [0, 0, 1]);
}

#[test]
fn a_run_under_required_records_what_it_lacks() {
    let folder = project();
    folder.expect(
        &format!("PETRARY_CACHE=required PETRARY_RECORD=run.jsonl {RUN}"),
        1,
        &["not in the cache"],
    );
    folder.warm("petrary warm run.jsonl");
    assert_eq!(folder.run(&format!("PETRARY_CACHE=required {RUN}")).result(), "1");
}

#[test]
fn recording_harms_no_other_file() {
    let folder = project();
    folder.write("later.jsonl", "{\"petrary-recording\":2}\n");
    for (file, words) in [
        ("src/k.cl", "something else"),
        ("later.jsonl", "version 2"),
        ("gone/run", "cannot record"),
    ] {
        let before = fs::read(folder.path(file)).ok();
        folder.expect(&format!("PETRARY_RECORD={file} {RUN}"), 1, &[file, words]);
        assert_eq!(fs::read(folder.path(file)).ok(), before);
    }
    folder.expect("petrary warm later.jsonl", 1, &["version 2"]);
}

/// The recording holds two Rust blocks, one with a child; OpenCL C with an include; and PTX.
#[test]
fn the_recording_of_version_1_opens() {
    let folder = with_samples();
    fs::remove_dir_all(folder.path("kernels")).unwrap();
    folder.expect(
        "petrary warm recording-1.jsonl",
        0,
        &["the block at", "3 built, 0 cached, 0 failed, 1 skipped"],
    );
    let Some(cuda) = folder.device("cuda") else { return };
    folder.expect(&format!("petrary warm recording-1.jsonl --device {cuda}"), 0, &["4 built"]);
    folder.expect(
        &format!("petrary warm recording-1.jsonl --device {cuda}"),
        0,
        &["1 built, 3 cached, 0 failed"],
    );
}

/// The recording holds a launch that is long though small, and one with the winner of a contest.
#[test]
fn the_recording_of_version_1_with_forms_opens() {
    let warm = "petrary warm recording-1-forms.jsonl --device cpu";
    with_samples().expect(warm, 0, &["2 built, 0 cached, 0 failed"]);
}

/// On a GPU, the recorded launch needs code for shared virtual memory beside the general code.
#[test]
fn the_recording_of_version_1_with_shared_virtual_memory_opens() {
    let folder = with_samples();
    let warm = "petrary warm recording-1-svm.jsonl --target ptx:sm_90";
    folder.expect(warm, 0, &["1 built, 0 cached, 0 failed"]);
    assert_eq!(folder.entries("code").len(), 2);
}

#[test]
fn arguments_that_share_a_buffer_need_no_compiling_on_wgpu() {
    let kernel = "kernel void k(global int *a, global int *b, global int *c) { *a = 1; *b += 2; \
        *c += *a + 10 * *b; }";
    let folder = Folder::with(&[("k.cl", kernel)]);
    let Some(wgpu) = folder.device("wgpu") else { return };
    let run =
        "petrary run k.cl --global 1 --arg a=zeros:1 --arg b=same:a --arg c=zeros:1 --save c=c.npy";
    let check = || {
        folder.expect(&format!("PETRARY_CACHE=required {run} --device {wgpu}"), 0, &[]);
        assert_eq!(folder.numbers::<i32>("c.npy").1, [33]);
        folder.entries("code").len()
    };
    // Without a recording of the launch, the warm-up compiles only the general variant.
    folder.warm(&format!("petrary warm k.cl --device {wgpu}"));
    assert_eq!(check(), 3);
    folder.expect(&format!("PETRARY_CACHE=off PETRARY_RECORD=run.jsonl {run}"), 0, &[]);
    folder.warm(&format!("petrary warm run.jsonl --device {wgpu}"));
    assert_eq!(check(), 4);
    assert_eq!(folder.run(&format!("{run} --device {wgpu}")).status, Some(0));
    assert_eq!(folder.entries("code").len(), 4);
}
