//! Tests the script that runs the GPU kit, with fake programs that only log their calls.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

const PROGRAM: &str = r#"#!/bin/sh
case $(basename "$0") in
petrary) printf '%s\n' 'vulkan:0  discrete GPU  A card' 'cuda:0  discrete GPU  A card' \
    'cpu  processor  A processor' ;;
benches) cat "$(dirname "$0")"/cuda-* >"$PEERS" ;;
esac
case $(basename "$0") in
petrary) ;;
*) echo "$(basename "$0") $PETRARY_DEVICE $PETRARY_CACHE" \
    "$(echo "$@" | grep -oE 'with-caches|^::on_[a-z]+')" >>"$CALLS" ;;
esac
"#;

/// Writes its source's name to its output, which is its last argument.
const NVCC: &str = r#"#!/bin/sh
for last; do case $last in *.cu) source=$last ;; esac; done
basename "$source" >"$last"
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
    fs::write(path("nvcc"), NVCC).unwrap();
    fs::set_permissions(path("nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(path("run"), include_str!("../gpu-kit-run")).unwrap();
    let output = Command::new("sh")
        .arg(path("run"))
        .env("CALLS", path("calls"))
        .env("PEERS", path("peers"))
        .env("NVCC", path("nvcc"))
        .env("PETRARY_CACHE", "off")
        .output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    assert_eq!(fs::read_to_string(path("peers")).unwrap(), "children.cu\ncub.cu\n");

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
