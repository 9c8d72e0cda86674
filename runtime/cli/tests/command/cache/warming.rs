//! The `petrary warm` command.

use test_support::device_test;

use super::{RUN, WARM, project};
use crate::Folder;

#[test]
fn warming_goes_on_past_what_is_bad_and_ends_with_a_table() {
    let mixed = "kernel void a() {} kernel void huge(global int *x) { local int all[1 << 28]; \
        all[*x] = 1; x[1] = all[x[2]]; }";
    let folder =
        Folder::with(&[("bad.cl", "kernel void k() { x; }"), ("mixed.cl", mixed), ("none.cl", "")]);
    folder.write("good.cl", "kernel void b() {} kernel void c() {}");
    folder.warm("petrary warm good.cl");
    let line = "petrary warm bad.cl gone.cl mixed.cl none.cl good.cl";
    let outcome = folder.run(line);
    let table = "\
source    for  built  cached  failed
bad.cl    cpu      0       0       1
gone.cl            0       0       1
mixed.cl  cpu      1       0       1
none.cl   cpu      0       0       1
good.cl   cpu      0       2       0

kernels: 1 built, 2 cached, 4 failed
";
    assert_eq!((outcome.status, &*outcome.stdout), (Some(1), table));
    folder.expect(
        line,
        1,
        &["bad.cl:1:19", "cannot read gone.cl", "local memory", "has no kernel", "4 of 7 failed"],
    );

    let json = folder.run(&format!("{line} --json")).json();
    let huge = &json["kernels"][3];
    assert_eq!(["built", "cached", "failed"].map(|count| &json[count]), [0, 3, 4]);
    assert_eq!(
        ["source", "kernel", "goal", "status"].map(|key| &huge[key]),
        ["mixed.cl", "huge", "cpu", "failed"]
    );
    assert!(huge["message"].as_str().unwrap().contains("local memory"));
}

#[test]
fn a_folder_is_searched_at_any_depth() {
    let folder = Folder::with(&[
        ("all/a.cl", "#include \"shared.cl\"\nkernel void a(global int *x) { *x = twice(N); }"),
        ("all/shared.cl", "int twice(int x) { return 2 * x; }"),
        ("all/deep/er/b.CL", "kernel void b() {}"),
        ("all/.hidden/c.cl", "wrong"),
        ("all/notes.txt", "wrong"),
        ("empty/notes.txt", ""),
    ]);
    folder.expect(
        "petrary warm all -DN=1",
        0,
        &["all/deep/er/b.CL", "2 built, 0 cached, 0 failed, 1 skipped"],
    );
    folder.expect("petrary warm empty", 1, &["empty has no .cl"]);
    folder.expect("petrary warm all --device cpu --target ptx:sm_90", 2, &[]);
    folder.expect("petrary warm all/deep --target ir", 1, &["nothing to warm"]);
    folder.expect(
        "petrary warm all/deep --target spirv --target ptx:sm_90",
        0,
        &["2 built", "use --device"],
    );
}

#[test]
#[cfg(unix)]
fn one_input_does_not_hold_up_the_others() {
    let folder = project();
    let warming = folder.warm_held_at("first.cl", "petrary warm first.cl src/k.cl -I lib -j 2");
    super::sharing::wait_until(|| folder.entries("code").len() == 1);
    assert!(warming.finish("kernel void first() {}").result().contains("2 built"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_shows_a_progress_bar() {
    use std::io::Read;
    use std::os::fd::FromRawFd;
    use std::ptr::{null, null_mut};

    let folder = project();
    let [mut near, mut far] = [0; 2];
    let size = libc::winsize { ws_row: 24, ws_col: 60, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call fills in two new descriptors, which nothing else owns.
    let [mut near, far] = unsafe {
        assert_eq!(libc::openpty(&mut near, &mut far, null_mut(), null(), &size), 0);
        [near, far].map(|end| std::fs::File::from_raw_fd(end))
    };
    folder.make_pipe("last.cl");
    let child = folder.command(&format!("TERM=xterm {WARM} last.cl")).stderr(far).spawn().unwrap();
    let mut shown = String::new();
    let mut piece = [0; 256];
    while !shown.contains(" 1/2") {
        let length = near.read(&mut piece).unwrap();
        shown += &String::from_utf8_lossy(&piece[..length]);
    }
    folder.write("last.cl", "kernel void last() {}");
    assert!(
        child.wait_with_output().unwrap().status.success() && shown.contains("warming █"),
        "{shown}"
    );
}

#[test]
fn a_gpu_that_is_not_there_has_only_its_drivers_step_left() {
    for first_use in [RUN, WARM] {
        let folder = project();
        assert_eq!(
            folder.warm(&format!("CUDA_VISIBLE_DEVICES= {WARM} --target ptx:sm_90")),
            [1, 1, 0]
        );
        let Some(cuda) = folder.device("stand-in") else { return };
        let on_target = format!("CUDA_STAND_IN_SM=90 PETRARY_CACHE=required PETRARY_DEVICE={cuda}");
        folder.expect(&format!("{on_target} {first_use}"), 0, &[]);
        let json = folder.run(&format!("{on_target} {WARM} --json")).json();
        assert!(json["parsed"] == 0 && json["cached"] == 1, "{json}");
    }
}

#[device_test]
fn a_source_is_warmed_with_the_variant_of_a_large_launch_in_its_usual_groups(id: &str) {
    let kernel = "__attribute__((reqd_work_group_size(4, 2, 1))) kernel void k() { \
         barrier(CLK_LOCAL_MEM_FENCE); }";
    let folder = Folder::with(&[("k.cl", kernel)]);
    folder.warm(&format!("petrary warm k.cl --device {id}"));
    let run = format!(
        "PETRARY_CACHE=required PETRARY_TRACE=run.json petrary run k.cl --global 128,128 \
         --device {id}"
    );
    folder.write("run.json", "");
    folder.expect(&run, 0, &[]);
    assert!(std::fs::read_to_string(folder.path("run.json")).unwrap().contains("\"variant\":true"));
}
