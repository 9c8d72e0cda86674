//! Tests the script that runs the GPU kit, with fake programs that only log their calls.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

const PROGRAM: &str = r#"#!/bin/sh
case $(basename "$0") in
petrary) printf '%s\n' 'vulkan:0  discrete GPU  A card' 'cuda:0  discrete GPU  A card' \
    'cpu  processor  A processor' ;;
*) echo "$(basename "$0") $PETRARY_DEVICE $PETRARY_CACHE" \
    "$(echo "$@" | grep -oE 'with-caches|^::on_[a-z]+')" >>"$CALLS" ;;
esac
"#;

#[test]
fn cuda_is_tested_and_then_measured_before_any_other_driver_with_the_cache_on() {
    let kit = tempfile::tempdir().unwrap();
    let path = |name: &str| kit.path().join(name);
    for name in ["bin", "runtime"] {
        fs::create_dir(path(name)).unwrap();
    }
    for name in ["benches", "cases", "contract", "petrary", "samples", "suite"] {
        fs::write(path("bin").join(name), PROGRAM).unwrap();
    }
    assert!(Command::new("gzip").arg("-r").arg(path("bin")).status().unwrap().success());
    fs::write(path("run"), include_str!("../gpu-kit-run")).unwrap();
    let output = Command::new("sh")
        .arg(path("run"))
        .env("CALLS", path("calls"))
        .env("PETRARY_CACHE", "off")
        .output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");

    let calls_on = |(device, filter)| {
        [
            format!("contract {device} on \n"),
            format!("samples {device} on \n"),
            format!("samples {device} required \n"),
            format!("cases {device} on {filter}\n"),
            format!("suite {device} on {filter}\n"),
            format!("benches {device} on with-caches\n"),
        ]
        .concat()
    };
    assert_eq!(
        fs::read_to_string(path("calls")).unwrap(),
        [("cuda:0", "::on_cuda"), ("vulkan:0", "::on_vulkan"), ("cpu", "")].map(calls_on).concat()
    );
}
