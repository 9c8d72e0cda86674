//! Device discovery, with working and with broken drivers.

use crate::Folder;

/// Variables that leave each vendor's loader without a working driver.
const BROKEN: &str =
    "PETRARY_DEVICE= LD_LIBRARY_PATH=broken VK_DRIVER_FILES=none.json OCL_ICD_VENDORS=broken";

#[test]
fn json_lists_ids_that_open() {
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    let devices: Vec<serde_json::Value> =
        serde_json::from_str(&folder.run("petrary devices --json").stdout).unwrap();
    assert!(devices.iter().any(|device| device["id"] == "cpu"));
    for device in devices {
        assert!(device["name"].as_str().is_some_and(|name| !name.is_empty()));
        folder.expect(
            &format!("petrary run k.cl --global 1 --device {}", device["id"].as_str().unwrap()),
            0,
            &[],
        );
    }
}

#[test]
fn broken_drivers_say_why_and_leave_the_cpu() {
    let libraries =
        ["libcuda.so", "libcuda.so.1", "libvulkan.so.1", "libOpenCL.so", "libOpenCL.so.1"];
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    for name in libraries.iter() {
        folder.write(&format!("broken/{name}"), "no library");
    }
    folder.expect(
        &format!("{BROKEN} petrary devices"),
        0,
        &["(default)", "\ncuda: ", "\nvulkan: ", "\nopencl: "],
    );
    folder.expect(&format!("{BROKEN} petrary run k.cl --global 1"), 0, &[]);
    folder.expect(
        &format!("{BROKEN} petrary run k.cl --global 1 --device vulkan"),
        1,
        &["no device `vulkan`", "Vulkan"],
    );
}

#[test]
fn a_device_that_is_not_there_is_never_replaced() {
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    folder.expect("petrary run k.cl --global 1 --device cpu:1", 1, &["`cpu:1`"]);
    folder.expect("petrary run k.cl --global 1 --device cuda:x", 1, &["`cuda:0`"]);
    folder.expect(
        "PETRARY_DEVICE=metal petrary run k.cl --global 1",
        1,
        &["PETRARY_DEVICE", "`metal`", "vulkan"],
    );
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_cpu_device_loads_no_vendors_library() {
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    let looks_for_one = |line| {
        let log = folder.run(line).stderr;
        ["libcuda", "libvulkan", "libOpenCL"]
            .map(|library| log.contains(&format!("file={library}")))
    };
    assert_eq!(
        looks_for_one("LD_DEBUG=files petrary run k.cl --global 1 --device cpu"),
        [false; 3]
    );
    assert_eq!(looks_for_one("LD_DEBUG=files petrary devices"), [true; 3]);
}

#[test]
fn a_wrong_emitter_or_width_is_refused() {
    let folder = Folder::with(&[("k.cl", "kernel void k() {}")]);
    for (settings, words) in [
        ("PETRARY_CPU_EMITTER=neon", ["PETRARY_CPU_EMITTER", "not `neon`"]),
        ("PETRARY_CPU_LANES=many", ["PETRARY_CPU_LANES", "`many` is no number"]),
        ("PETRARY_CPU_LANES=3", ["PETRARY_CPU_LANES", "not 3"]),
        ("PETRARY_CPU_EMITTER=portable PETRARY_CPU_LANES=32", ["`portable`", "[1, 4, 8, 16]"]),
    ] {
        folder.expect(&format!("{settings} petrary run k.cl --global 1"), 1, &words);
    }
}
