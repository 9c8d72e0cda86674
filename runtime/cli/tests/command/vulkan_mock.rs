//! How `vulkan` and `wgpu` behave on drivers that no test machine has. `vulkan-mock.c` imitates
//! those drivers.

use std::process::Command;

use crate::{Folder, skip};

const KERNEL: &str = "kernel void k(global float *x) { x[0] = fma(x[1], x[2], x[3]); }";

/// The variables that load the mock. They turn off the validation layer, which would reject it.
pub const MOCKED: &str = "LD_LIBRARY_PATH=mock VK_INSTANCE_LAYERS=";

/// Returns a folder with the built mock and a kernel, or reports a skip.
pub fn folder_with_mock() -> Option<Folder> {
    let folder = Folder::with(&[("k.cl", KERNEL), ("mock/mock.c", include_str!("vulkan-mock.c"))]);
    folder.device("vulkan")?;
    let compiler = || {
        let mut compiler = Command::new("cc");
        compiler.current_dir(folder.path("mock"));
        compiler
    };
    let has_headers =
        compiler().args(["-E", "mock.c"]).output().is_ok_and(|output| output.status.success());
    if !has_headers {
        skip("there is no C compiler with Vulkan's headers");
        return None;
    }
    let loader = compiler().arg("-print-file-name=libvulkan.so.1").output().unwrap().stdout;
    let loader = format!("-DLOADER={:?}", str::from_utf8(&loader).unwrap().trim());
    let built = compiler()
        .args(["-shared", "-fPIC", &loader, "mock.c", "-o", "libvulkan.so.1"])
        .output()
        .unwrap();
    assert!(built.status.success(), "{built:?}");
    Some(folder)
}

#[test]
fn a_lavapipe_that_cuts_loops_short_is_not_offered() {
    let Some(folder) = folder_with_mock() else { return };
    let listing = folder.run(&format!("{MOCKED} MOCK=old petrary devices")).stdout;
    for driver in ["vulkan", "wgpu"] {
        assert!(!listing.contains(&format!("{driver}:0")), "{listing}");
        assert!(
            listing.lines().any(|line| line.starts_with(driver) && line.contains("65,535 rounds")),
            "{listing}"
        );
        let run = format!(
            "{MOCKED} MOCK=old petrary run k.cl --global 1 --device {driver} --arg x=zeros:4"
        );
        folder.expect(&run, 1, &["no device", "65,535 rounds"]);
    }
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(folder) = folder_with_mock() else { return };
    for driver in ["vulkan", "wgpu"] {
        let run = |mode| {
            format!(
                "{MOCKED} MOCK={mode} petrary run k.cl --global 1 --device {driver} --arg x=zeros:4"
            )
        };
        folder.expect(&run("none"), 0, &[]);
        let outcome = folder.run(&run("lost"));
        let errors: Vec<_> =
            outcome.stderr.lines().filter(|line| line.starts_with("error: ")).collect();
        let says_so = errors.last().is_some_and(|error| error.contains("the device is lost"));
        assert!(outcome.status == Some(1) && says_so, "{outcome:#?}");
    }
}

#[test]
fn code_takes_the_arithmetic_that_a_driver_promises() {
    let Some(folder) = folder_with_mock() else { return };
    let run =
        format!("{MOCKED} MOCK=fma petrary run k.cl --global 1 --device vulkan --arg x=zeros:4");
    folder.expect(&run, 1, &["vkCreateShaderModule"]);
    let tool = |name| Command::new(name).arg(folder.path("module.spv")).output();
    // Older tools do not know the extension.
    let version = Command::new("spirv-val")
        .arg("--version")
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    let version = String::from_utf8(version).unwrap();
    if version
        .split([' ', 'v', '.'])
        .find_map(|word| word.parse::<u32>().ok())
        .is_none_or(|year| year < 2026)
    {
        return skip("there are no SPIR-V tools of 2026 or later");
    }
    let validation = tool("spirv-val").unwrap();
    assert!(validation.status.success(), "{validation:?}");
    let text = String::from_utf8(tool("spirv-dis").unwrap().stdout).unwrap();
    for words in ["OpFmaKHR", "DenormPreserve 32", "RoundingModeRTE 32"] {
        assert!(text.contains(words), "`{words}` is not in {text}");
    }
}

/// The smaller last groups in each dimension split the launch into four dispatches.
#[test]
fn dispatches_that_may_be_long_reach_the_queue_one_by_one() {
    let Some(folder) = folder_with_mock() else { return };
    for (body, expected) in [
        ("x[0] = get_local_size(1);", "[4]"),
        ("while (x[1] > get_local_size(1)) x[1]--;", "[1][1][1][1]"),
    ] {
        folder.write("k.cl", format!("kernel void k(volatile global uint *x) {{ {body} }}"));
        for driver in ["vulkan", "wgpu"] {
            let launch = "--options=-cl-std=CL2.0 --global 3,3 --local 2,2 --arg x=zeros:2";
            let outcome = folder
                .run(&format!("{MOCKED} MOCK=count petrary run k.cl {launch} --device {driver}"));
            assert_eq!(
                (outcome.status, &*outcome.stdout),
                (Some(0), expected),
                "{driver}: {outcome:#?}"
            );
        }
    }
}
