//! Tests the OpenCL library through the loader, as a program sees it. The loader reads its
//! variables once, so each test runs in a child process.

mod events;
mod images;
mod in_place;
mod memory;
mod numbers;
mod pipes;
mod process;
mod programs;
mod spirv;
mod sub_groups;
mod svm;
mod version_3_1;

use std::path::PathBuf;
use std::process::{Command, Output};
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use test_support::{is_child_process, rerun_command, skip};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libpetrary_opencl.so")
}

/// Whether the OpenCL loader is installed. If not, it reports a skip.
fn has_loader() -> bool {
    let is_missing = matches!(get_platforms(), Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)));
    if is_missing {
        skip("there is no OpenCL loader");
    }
    !is_missing
}

/// Returns a command that runs the calling test again, with the library as the only platform. An
/// empty `id` lets the library choose its devices.
fn child_command(id: &str) -> Command {
    let mut command = rerun_command();
    if let Some(others) = std::env::var_os("OCL_ICD_VENDORS") {
        command.env("PETRARY_OPENCL_VENDORS", others);
    }
    command.env("OCL_ICD_VENDORS", library()).env("PETRARY_DEVICE", id);
    command
}

/// Runs a child process, and returns its output. Without a loader it returns `None`.
fn output_of(command: &mut Command) -> Option<Output> {
    has_loader().then(|| command.output().unwrap())
}

/// Runs a child process whose test must pass, and returns its standard error.
#[track_caller]
fn assert_passes(command: &mut Command) -> Option<String> {
    let Output { status, stdout, stderr } = output_of(command)?;
    let [stdout, stderr] = [&stdout, &stderr].map(|text| String::from_utf8_lossy(text));
    assert!(status.success() && stdout.contains(" 1 passed"), "{status}\n{stdout}{stderr}");
    Some(stderr.into_owned())
}

/// Runs a child process that must exit with this code, and returns whether it ran.
#[track_caller]
fn assert_exits(command: &mut Command, code: i32) -> bool {
    let Some(Output { status, stderr, .. }) = output_of(command) else { return false };
    assert_eq!(status.code(), Some(code), "{status}\n{}", String::from_utf8_lossy(&stderr));
    true
}

/// Runs `test` in a child process, in which the library shows the device `id` alone.
fn on_device(id: &str, test: impl FnOnce(&Setup) -> Result) {
    if is_child_process() {
        test(&Setup::new().unwrap()).unwrap();
    } else {
        assert_passes(&mut child_command(id));
    }
}

fn own_platform() -> Result<Platform> {
    Ok(*get_platforms()?
        .iter()
        .find(|platform| platform.name().is_ok_and(|name| name == "Petrary"))
        .ok_or("no platform")?)
}

fn code<T>(outcome: opencl3::Result<T>) -> i32 {
    outcome.err().map_or(0, |error| error.0)
}

struct Setup {
    device: Device,
    context: Context,
    queue: CommandQueue,
}

impl Setup {
    fn new() -> Result<Self> {
        Self::on(own_platform()?)
    }

    fn on(platform: Platform) -> Result<Self> {
        let device = Device::new(platform.get_devices(CL_DEVICE_TYPE_ALL)?[0]);
        let context = Context::from_device(&device)?;
        Ok(Self { device, queue: CommandQueue::create_default(&context, 0)?, context })
    }

    fn kernel(&self, options: &str, text: &str) -> Result<Kernel> {
        Ok(Kernel::create(
            &Program::create_and_build_from_source(&self.context, text, options)?,
            "k",
        )?)
    }

    fn buffer<T>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the values are copied.
        Ok(unsafe {
            Buffer::create(
                &self.context,
                CL_MEM_COPY_HOST_PTR,
                values.len(),
                values.as_ptr().cast_mut().cast(),
            )
        }?)
    }

    fn read<T: Clone + Default>(&self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::default(); len];
        // SAFETY: the read blocks.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
        Ok(values)
    }

    /// Launches a kernel whose arguments are set, in groups of any size.
    fn launch(&self, kernel: &Kernel, items: usize) -> opencl3::Result<opencl3::event::Event> {
        // SAFETY: each test's kernel stays within its buffers.
        unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), 1, null_mut(), &items, null_mut(), &[])
        }
    }
}

fn set<T>(kernel: &Kernel, index: u32, value: &T) -> opencl3::Result<()> {
    // SAFETY: the library checks the size.
    unsafe { kernel.set_arg(index, value) }
}
