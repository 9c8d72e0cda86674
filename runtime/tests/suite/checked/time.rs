//! The time limit on `cpu`.

use petrary::{Device, Range};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_reports, run, source};

const LIMITED: &str = "-check -time-limit=0.05 -cl-std=CL2.0";

#[device_test(only(cpu))]
fn endless_kernels_are_stopped(device: &Device) {
    let called = "__attribute__((noinline)) global int *spin(global int *p) {\nwhile (p[0] < 1) {} \
         //!\nreturn p; }";
    let again = "void again(void) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ \
        again(); }); } //!";
    for (before, body) in [
        ("", "for (;;) {} //!"),
        ("", "while (in[1]) barrier(CLK_LOCAL_MEM_FENCE); //!"),
        ("", "if (i == 70) for (int k = 0; k < 9; k += in[0]) out[1] = k; //!"),
        (called, "*spin(in) = 1;"),
        (again, "if (i == 0) again();"),
    ] {
        let text = source(before, body);
        let outcome = run(device, LIMITED, Range::from(256).in_groups_of(64), &text).0;
        assert_reports(device, outcome, &text, &["time limit of 0.05 s"]);
    }
    let (outcome, out) =
        run(device, "-check -time-limit=1000", 8, &source("", "while (out[i] < i) out[i]++;"));
    assert_eq!((outcome.is_ok(), out), (true, vec![0, 1, 2, 3, 4, 5, 6, 7]));
}

#[device_test(only(cpu))]
fn a_range_that_would_take_days_is_stopped(device: &Device) {
    let range = Range::from([1 << 34, 1 << 18]).in_groups_of([64, 1]);
    let outcome = run(device, LIMITED, range, &source("", "if (i == 7) out[0] = 1;")).0;
    assert_mentions(&error_message(outcome), &["time limit"]);
}
