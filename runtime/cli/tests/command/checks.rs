//! Checked kernels, and kernels that crash or never end.

use test_support::device_test;

use crate::Folder;

const KERNELS: &str = "kernel void stray(global int *x, long at) {
    x[at] = 1;
}
kernel void race(global int *x, long at) { x[at] = get_global_id(0); }
kernel void endless(global int *x, long at) {
    while (x[at] == 0) {}
}";

const STRAY_REPORT: [&str; 4] =
    ["kernel `stray`", "k.cl:2:", "work-item [", "offset 16 of global `x`"];

fn launch(variables: &str, kernel: &str, at: i64) -> String {
    format!(
        "{variables} petrary run k.cl --kernel {kernel} --global 2 --arg x=zeros:4 --arg at={at} \
         --save x=x.npy"
    )
}

#[device_test]
fn the_variable_checks_a_kernel_that_is_cached_unchecked(id: &str) {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    folder.expect(&format!("{} --device {id}", launch("PETRARY_CHECK=0", "stray", 3)), 0, &[]);
    folder.expect(
        &format!("{} --device {id}", launch("PETRARY_CHECK=1", "stray", 4)),
        1,
        &STRAY_REPORT,
    );
}

#[test]
fn the_flag_the_variable_and_the_option_choose_the_checks() {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    for flag in ["--check", "--options=-check"] {
        folder.expect(&format!("{} {flag}", launch("", "stray", 4)), 1, &STRAY_REPORT);
        folder.expect(&format!("{} {flag}", launch("", "race", 0)), 0, &[]);
    }
    folder.expect(
        &format!("{} --check=races", launch("", "race", 0)),
        1,
        &["data race", "k.cl:4:"],
    );
    folder.expect(&launch("PETRARY_CHECK=races", "race", 0), 1, &["data race"]);
    folder.expect(
        &launch("PETRARY_CHECK=yes", "race", 0),
        1,
        &["PETRARY_CHECK is `yes`", "`races`"],
    );
    folder.expect(&format!("{} --check=all", launch("", "race", 0)), 2, &["races"]);
}

#[test]
fn a_cached_kernel_reports_the_file_that_it_is_in_now() {
    let folder = Folder::with(&[("k.cl", KERNELS), ("moved.cl", KERNELS)]);
    folder.expect(&launch("PETRARY_CHECK=1", "stray", -1), 1, &["at k.cl:2:"]);
    let moved =
        launch("PETRARY_CHECK=1 PETRARY_CACHE=required", "stray", -1).replace("k.cl", "moved.cl");
    folder.expect(&moved, 1, &["at moved.cl:2:"]);
}

#[cfg(unix)]
#[test]
fn a_crash_is_explained() {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    folder.expect(
        &launch("PETRARY_CHECK=0", "stray", 1 << 58),
        1,
        &["the kernel crashed", "--check"],
    );
    assert!(!folder.path("x.npy").exists());
}

#[test]
fn a_time_limit_ends_an_endless_kernel() {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    let report = ["kernel `endless`", "time limit of 0.1 s", "k.cl:6:"];
    folder.expect(&format!("{} --time-limit 0.1", launch("", "endless", 0)), 1, &report);
    folder.expect(&launch("PETRARY_TIME_LIMIT=0.1", "endless", 0), 1, &report);
    folder.expect(&format!("{} --time-limit 0", launch("", "endless", 0)), 2, &["above zero"]);
    folder.expect(
        &launch("PETRARY_TIME_LIMIT=soon", "endless", 0),
        1,
        &["PETRARY_TIME_LIMIT is `soon`"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_ends_one_too() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let folder = Folder::with(&[("k.cl", KERNELS)]);
    let mut command = folder.command(&launch("", "endless", 0));
    // SAFETY: `signal` may be called after a fork. A shell has its background jobs ignore
    // interrupts.
    let mut child =
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) }
            .spawn()
            .unwrap();
    let ticks = || {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
        assert!(!status.contains(") Z "), "it has ended by itself");
        status.split(' ').nth(13).unwrap().parse::<u32>().unwrap()
    };
    // Nothing but the endless kernel uses a whole second of CPU time.
    while ticks() < 100 {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    // SAFETY: the process is this one's child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
}
