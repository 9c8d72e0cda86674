//! The benchmarks run, and their results check out. No time is judged.

use std::process::Command;

#[test]
fn every_workload_gives_its_checked_result() {
    let output = Command::new(env!("CARGO_BIN_EXE_benches")).args(["--quick", "--device", "cpu"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("n-body").count(), 3);
}
