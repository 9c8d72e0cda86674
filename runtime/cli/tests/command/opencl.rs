//! `petrary opencl`, run from an installed prefix. The OpenCL library's own tests are in
//! `runtime/icd`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Folder, Outcome};

#[test]
fn an_installed_command_points_the_loader_at_its_library_and_becomes_the_program() {
    let folder = Folder::with(&[("built/libpetrary_opencl.so", "never loaded")]);
    fs::copy(env!("CARGO_BIN_EXE_petrary"), folder.path("built/petrary")).unwrap();
    let mut install = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../icd/install"));
    assert!(
        install
            .current_dir(&folder.0)
            .args(["my prefix", "built"])
            .output()
            .unwrap()
            .status
            .success()
    );
    let library = folder.path("my prefix/lib/libpetrary_opencl.so").canonicalize().unwrap();
    let listed =
        fs::read_to_string(folder.path("my prefix/etc/OpenCL/vendors/petrary.icd")).unwrap();
    assert_eq!(Path::new(listed.trim_end()).canonicalize().unwrap(), library);

    let run = |arguments: &[&str]| -> Outcome {
        let mut command = Command::new(folder.path("my prefix/bin/petrary"));
        command
            .arg("opencl")
            .args(arguments)
            .env("OCL_ICD_VENDORS", "others")
            .output()
            .unwrap()
            .into()
    };
    let script = "echo $OCL_ICD_VENDORS $PETRARY_OPENCL_VENDORS $PETRARY_DEVICE; exit 7";
    let Outcome { status, stdout, .. } = run(&["--device", "vulkan", "--", "sh", "-c", script]);
    assert_eq!((status, stdout), (Some(7), format!("{} others vulkan\n", library.display())));
    assert!(run(&["--", "./missing"]).stderr.contains("cannot run ./missing"));
    fs::remove_file(library).unwrap();
    let Outcome { status, stderr, .. } = run(&["--", "sh"]);
    assert!(status == Some(1) && stderr.contains("libpetrary_opencl.so is not beside"), "{stderr}");
}

#[test]
fn the_command_finds_the_library_that_pip_installed_last() {
    let old = "lib/python3.9/site-packages/pyopencl/.libs/libpetrary_opencl.so";
    let new = "lib/python3.12/site-packages/pyopencl/.libs/libpetrary_opencl.so";
    let folder = Folder::with(&[(old, ""), (new, ""), ("bin/python", "")]);
    let old_file = fs::File::options().write(true).open(folder.path(old)).unwrap();
    old_file.set_modified(std::time::UNIX_EPOCH).unwrap();
    // A child process copies, since a file that this process has open for writing cannot be run.
    let mut copy = Command::new("cp");
    copy.arg(env!("CARGO_BIN_EXE_petrary")).arg(folder.path("bin"));
    assert!(copy.status().unwrap().success());
    let mut command = Command::new(folder.path("bin/petrary"));
    let output = command.args(["opencl", "printenv", "OCL_ICD_VENDORS"]).output().unwrap();
    let found = Outcome::from(output).stdout;
    assert_eq!(Path::new(found.trim_end()), folder.path(new).canonicalize().unwrap());
}
