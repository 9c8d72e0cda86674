//! `petrary opencl`: runs a program on Petrary's OpenCL library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Args;

use crate::output::CommandError;

#[derive(Args)]
pub struct OpenClCommand {
    /// The only device to show; by default each piece of hardware once
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns the entries of a folder, or none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Returns the folders under a prefix into which `runtime/icd/install` or pip puts the library.
fn installed_folders(prefix: &Path) -> Vec<PathBuf> {
    // The prefix itself holds the packages after `pip install --target`.
    let mut package_folders = vec![prefix.to_owned()];
    for python in entries(&prefix.join("lib")).chain(entries(&prefix.join("lib64"))) {
        package_folders.extend([python.join("site-packages"), python.join("dist-packages")]);
    }
    let of_wheels = package_folders.iter().map(|folder| folder.join("pyopencl/.libs"));
    of_wheels.chain([prefix.join("lib")]).collect()
}

/// Finds the OpenCL library: beside this program, where cargo builds it, or under the prefix that
/// the program is installed in.
fn library() -> Result<PathBuf, CommandError> {
    let name = format!("{DLL_PREFIX}petrary_opencl{DLL_SUFFIX}");
    let own = std::env::current_exe().unwrap_or_default();
    let within = |folder: &Path| folder.join(&name).canonicalize().ok();
    // Several Pythons may share a prefix. The last installation is the one that wrote this program.
    let installed = || {
        let folders = installed_folders(&own.with_file_name(".."));
        let libraries = folders.iter().filter_map(|folder| within(folder));
        libraries.max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok())
    };
    let found = within(&own.with_file_name(""))
        .or_else(installed)
        .or_else(|| within(&own.with_file_name("deps")));
    found.ok_or_else(|| {
        let help = "`cargo build --release` makes it, and `runtime/icd/install` installs it";
        CommandError::new(format!("{name} is not beside {}; {help}", own.display()))
    })
}

impl OpenClCommand {
    pub fn run(self) -> ExitCode {
        self.start().unwrap_or_else(|refusal| {
            refusal.print();
            ExitCode::FAILURE
        })
    }

    fn start(&self) -> Result<ExitCode, CommandError> {
        let library = library()?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .envs(self.device.as_ref().map(|id| ("PETRARY_DEVICE", id)));
        // Our `opencl` driver still needs the platforms that the loader would have shown.
        let others = std::env::var_os("OCL_ICD_VENDORS").filter(|others| *others != library);
        command.envs(others.map(|others| ("PETRARY_OPENCL_VENDORS", others)));
        // ocl-icd takes a library in place of the vendors' folder. Khronos's loader finds no folder
        // there, and reads `OCL_ICD_FILENAMES`.
        command.env("OCL_ICD_VENDORS", &library).env("OCL_ICD_FILENAMES", &library);
        become_program(command).map_err(|error| {
            CommandError::new(format!("cannot run {}: {error}", self.command[0].display()))
        })
    }
}

#[cfg(unix)]
fn become_program(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn become_program(mut command: Command) -> std::io::Result<ExitCode> {
    std::process::exit(command.status()?.code().unwrap_or(1))
}
