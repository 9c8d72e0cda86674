//! What the workspace's tests share: the devices to test on, skipping, and processes for single
//! tests. Only this crate and the tests themselves read the `PETRARY_TEST_*` variables.

mod configurations;
mod devices;
mod names;
mod processes;
mod tools;

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::sync::Mutex;

pub use configurations::in_every_form;
pub use devices::{
    Executor, all_devices, devices_of, for_each_device, for_each_id, is_lavapipe, open_devices,
};
pub use names::{DRIVERS, OPTIONAL_CONFIGURATIONS, USUAL_CONFIGURATIONS, driver_of};
use petrary::{Device, Kernel, Source};
pub use processes::{is_child_process, isolate, rerun_command, run_child_process};
pub use test_support_macros::device_test;
pub use tools::{assemble_spirv, clang_spirv, glslang, optimise_spirv, petrary_rlib};

/// Reports that a device or a tool is missing. With `PETRARY_TEST_REQUIRE`, the test fails.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "required, and missing: {reason}");
    skip_optional(reason);
}

/// Reports a skip that no installation could avoid, and which therefore never fails. Each reason is
/// printed once in a process.
pub fn skip_optional(reason: &str) {
    static REPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut reported = REPORTED.lock().unwrap();
    if !reported.iter().any(|earlier| earlier == reason) {
        reported.push(reason.into());
        // The test harness would capture the output of `eprintln!`.
        _ = writeln!(std::io::stderr(), "skipped: {reason}");
    }
}

/// Returns the seeds in `PETRARY_TEST_SEEDS`, or else the default ones.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("PETRARY_TEST_SEEDS") else { return default };
    let (from, to) = given.split_once("..").expect("PETRARY_TEST_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Builds OpenCL C, and returns its kernel `k`.
pub fn kernel(device: &Device, options: &str, text: &str) -> petrary::Result<Kernel> {
    device.build(&Source::new("test.cl", text).options(options))?.kernel("k")
}

/// Returns the message of an expected error.
#[track_caller]
pub fn error_message<T>(outcome: petrary::Result<T>) -> String {
    outcome.err().expect("an error was expected").to_string()
}

/// Asserts that a message contains each of the phrases.
#[track_caller]
pub fn assert_mentions(message: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(message.contains(phrase), "`{phrase}` is not in: {message}");
    }
}

/// What a function with [`device_test`] may return.
pub trait TestOutcome {
    /// Panics if the outcome is an error.
    fn assert_passed(self);
}

impl TestOutcome for () {
    fn assert_passed(self) {}
}

impl<E: Display> TestOutcome for Result<(), E> {
    #[track_caller]
    fn assert_passed(self) {
        if let Err(error) = self {
            panic!("{error}");
        }
    }
}
