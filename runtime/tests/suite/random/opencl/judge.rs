//! Another vendor's OpenCL, which compiles the source itself. It finds mistakes in the front end,
//! which affect the interpreter and all devices alike.

use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::Outcome;
use super::batch::Batch;

pub struct Judge {
    pub name: String,
    pub has_version_2: bool,
    queue: CommandQueue,
    context: Context,
}

impl Judge {
    /// Opens the first OpenCL device that has `double`.
    pub fn find() -> Option<Self> {
        // Vendors' libraries are loaded in the same order as in every other test.
        petrary::Device::all();
        let platforms = opencl3::platform::get_platforms().ok()?;
        let ids = platforms
            .iter()
            .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let device = ids
            .map(Device::new)
            .find(|device| device.double_fp_config().is_ok_and(|flags| flags != 0))?;
        let context = Context::from_device(&device).ok()?;
        // Only a device with device-side queues has to support blocks.
        let has_version_2 = device.max_on_device_queues().is_ok_and(|queues| queues > 0);
        let queue = CommandQueue::create_default(&context, 0).ok()?;
        Some(Self { name: device.name().ok()?, has_version_2, queue, context })
    }

    pub fn run(&self, batch: &Batch) -> Outcome {
        let options = format!("{} -cl-opt-disable", batch.options());
        let program = Program::create_and_build_from_source(&self.context, &batch.text, &options)?;
        let kernel = Kernel::create(&program, "k")?;
        let mut results = batch.slabs.clone();
        // SAFETY: no host memory is lent, the copies block, the arguments have the parameters'
        // types, and the interpreter has found the kernel to stay in range.
        unsafe {
            let holding = |bytes: &[u8]| -> opencl3::Result<Buffer<u8>> {
                let mut buffer =
                    Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes.len(), null_mut())?;
                self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytes, &[])?;
                Ok(buffer)
            };
            let slabs = holding(&batch.slabs)?;
            let input = holding(&batch.input_bytes())?;
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_global_work_sizes(&batch.global).set_local_work_sizes(&batch.local);
            launch
                .set_arg(&slabs)
                .set_arg(&input)
                .set_arg(&batch.number)
                .enqueue_nd_range(&self.queue)?;
            self.queue.enqueue_read_buffer(&slabs, CL_BLOCKING, 0, &mut results, &[])?;
        }
        Ok(results)
    }
}
