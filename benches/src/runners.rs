//! What runs a problem: a Petrary device, or a peer through OpenCL's own interface.

use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use petrary::{Device, DeviceKind, Range, Source};

use crate::Result;
use crate::workloads::Problem;

pub trait Runner {
    fn name(&self) -> String;
    /// The device, and what drives it.
    fn description(&self) -> Result<String>;
    fn is_gpu(&self) -> bool;
    /// Compiles the kernel under this name, and copies the inputs.
    fn prepare<'a>(&'a self, problem: &'a Problem, kernel: &str) -> Result<Box<dyn Job + 'a>>;
}

pub trait Job {
    /// Launches the kernel, and waits.
    fn run(&self) -> Result<()>;
    fn results(&self) -> Result<Vec<f32>>;
}

impl Runner for Device {
    fn name(&self) -> String {
        self.id().into()
    }

    fn description(&self) -> Result<String> {
        Ok(format!(
            "Petrary on {} ({}, {} compute units)",
            Device::name(self),
            self.kind(),
            self.limits().compute_units
        ))
    }

    fn is_gpu(&self) -> bool {
        matches!(self.kind(), DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu)
    }

    fn prepare<'a>(&'a self, problem: &'a Problem, kernel: &str) -> Result<Box<dyn Job + 'a>> {
        let source = Source::new(problem.workload.name, problem.workload.source).define("NAME", kernel);
        let range = |sizes: &[usize]| if let [x, y] = *sizes { Range::from([x, y]) } else { sizes[0].into() };
        Ok(Box::new(OwnJob {
            kernel: self.build(&source)?.kernel(kernel)?,
            queue: self.queue()?,
            range: range(&problem.range).in_groups_of(range(problem.workload.group)),
            buffers: [self.buffer(&problem.inputs[0])?, self.buffer(&problem.inputs[1])?, self.zeros(problem.results)?],
            n: problem.n as i32,
        }))
    }
}

struct OwnJob {
    kernel: petrary::Kernel,
    queue: petrary::Queue,
    range: Range,
    buffers: [petrary::Buffer<f32>; 3],
    n: i32,
}

impl Job for OwnJob {
    fn run(&self) -> Result<()> {
        let [a, b, out] = &self.buffers;
        // SAFETY: each kernel keeps to the sizes of its problem.
        Ok(unsafe { self.queue.launch(self.range, &self.kernel, &[a, b, out, &self.n]) }?.wait()?)
    }

    fn results(&self) -> Result<Vec<f32>> {
        Ok(self.queue.read(&self.buffers[2])?)
    }
}

pub struct Peer {
    name: String,
    pub device: opencl3::device::Device,
    pub queue: CommandQueue,
    pub context: Context,
}

/// The first device of each OpenCL platform.
pub fn peers() -> Result<Vec<Peer>> {
    let mut peers = Vec::new();
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        let Some(&id) = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().first() else { continue };
        let (device, name) = (opencl3::device::Device::new(id), platform.name()?);
        let context = Context::from_device(&device)?;
        let name = if name == "Portable Computing Language" { "PoCL".into() } else { name };
        peers.push(Peer { name, device, queue: CommandQueue::create_default(&context, 0)?, context });
    }
    Ok(peers)
}

impl Runner for Peer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn description(&self) -> Result<String> {
        Ok(format!("version {} on {}, through OpenCL", self.device.driver_version()?, self.device.name()?))
    }

    fn is_gpu(&self) -> bool {
        self.device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0)
    }

    fn prepare<'a>(&'a self, problem: &'a Problem, kernel: &str) -> Result<Box<dyn Job + 'a>> {
        let program =
            Program::create_and_build_from_source(&self.context, problem.workload.source, &format!("-DNAME={kernel}"))?;
        let holding = |values: &[f32]| -> Result<_> {
            // SAFETY: no host memory is lent, and the write blocks.
            unsafe {
                let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE, values.len(), null_mut())?;
                self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, values, &[])?;
                Ok(buffer)
            }
        };
        let buffers =
            [holding(&problem.inputs[0])?, holding(&problem.inputs[1])?, holding(&vec![0.0; problem.results])?];
        Ok(Box::new(PeerJob { queue: &self.queue, problem, kernel: Kernel::create(&program, kernel)?, buffers }))
    }
}

struct PeerJob<'a> {
    queue: &'a CommandQueue,
    problem: &'a Problem,
    kernel: Kernel,
    buffers: [Buffer<f32>; 3],
}

impl Job for PeerJob<'_> {
    fn run(&self) -> Result<()> {
        let [a, b, out] = &self.buffers;
        let mut launch = ExecuteKernel::new(&self.kernel);
        launch.set_global_work_sizes(&self.problem.range).set_local_work_sizes(self.problem.workload.group);
        // SAFETY: the arguments have the parameters' types, and each kernel keeps to the sizes of its problem.
        unsafe {
            launch.set_arg(a).set_arg(b).set_arg(out).set_arg(&(self.problem.n as i32)).enqueue_nd_range(self.queue)
        }?;
        Ok(self.queue.finish()?)
    }

    fn results(&self) -> Result<Vec<f32>> {
        let mut results = vec![0.0; self.problem.results];
        // SAFETY: the buffer is that long, and the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.buffers[2], CL_BLOCKING, 0, &mut results, &[]) }?;
        Ok(results)
    }
}
