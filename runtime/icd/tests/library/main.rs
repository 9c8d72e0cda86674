//! The library as a program sees it, through the loader. The loader reads its variables once, so
//! each test runs in processes of its own.

mod events;
mod memory;
mod process;
mod programs;

use std::path::PathBuf;
use std::process::{Command, Output};
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::ClError;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const INSIDE: &str = "PETRARY_TEST_INSIDE";

fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libpetrary_opencl.so")
}

fn is_inside() -> bool {
    std::env::var_os(INSIDE).is_some()
}

fn skip(what: &str) {
    assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "{what}");
    println!("skipped: {what}");
}

/// The first device of each driver. None, if there is no loader.
fn device_ids() -> Vec<String> {
    if let Err(ClError(opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED)) = get_platforms() {
        skip("there is no OpenCL loader");
        return Vec::new();
    }
    let chosen = std::env::var("PETRARY_DEVICE").ok();
    let ids = chosen
        .map_or(["cpu", "cuda", "vulkan", "opencl", "wgpu"].map(String::from).into(), |id| {
            vec![id]
        });
    let is_there = |id: &String| {
        petrary::Device::open(id).inspect_err(|error| skip(&error.to_string())).is_ok()
    };
    ids.into_iter().filter(is_there).collect()
}

/// The current test again, with the library as its only platform.
fn again(device: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command
        .envs(std::env::var_os("OCL_ICD_VENDORS").map(|others| ("PETRARY_OPENCL_VENDORS", others)));
    command.env(INSIDE, "1").env("OCL_ICD_VENDORS", library()).env("PETRARY_DEVICE", device);
    command
}

#[track_caller]
fn assert_passed(place: &str, output: &Output) {
    let [said, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && said.contains("1 passed"),
        "on {place}: {}\n{said}{errors}",
        output.status
    );
}

fn on(ids: impl FnOnce() -> Vec<String>, test: impl FnOnce(&Setup) -> Result) {
    if is_inside() {
        return test(&Setup::new().unwrap()).unwrap();
    }
    ids().iter().for_each(|id| assert_passed(id, &again(id).output().unwrap()));
}

fn on_every_device(test: impl FnOnce(&Setup) -> Result) {
    on(device_ids, test);
}

/// For what no driver has a part in.
fn on_one_device(test: impl FnOnce(&Setup) -> Result) {
    on(|| device_ids().into_iter().take(1).collect(), test);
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
