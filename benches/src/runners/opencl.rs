//! The peer that builds the same OpenCL C source on another OpenCL platform.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
    CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::{Job, JobSpec, Runner};
use crate::workloads::{Feature, HostArray, Problem};
use crate::{Result, seconds};

pub struct Peer {
    name: String,
    pub device: Device,
    pub queue: CommandQueue,
    /// Profiling slows launches down, so it has a queue of its own.
    profiled: CommandQueue,
    pub context: Context,
}

/// Opens every device of every platform but Petrary's own.
pub fn peers() -> Result<Vec<Peer>> {
    let mut peers = Vec::new();
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        let name = match platform.name()? {
            name if name == "Portable Computing Language" => "PoCL".into(),
            name if name.starts_with("Intel") => "Intel".into(),
            name if name.starts_with("Petrary") => continue,
            name => name,
        };
        for device in platform
            .get_devices(CL_DEVICE_TYPE_ALL)
            .unwrap_or_default()
            .into_iter()
            .map(Device::new)
        {
            let context = Context::from_device(&device)?;
            let queue = CommandQueue::create_default(&context, 0)?;
            let profiled = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
            peers.push(Peer { name: name.clone(), device, queue, profiled, context });
        }
    }
    Ok(peers)
}

impl Peer {
    pub fn is_processor(&self) -> bool {
        self.device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0)
    }

    pub fn is_checker(&self) -> bool {
        self.name == "Oclgrind"
    }

    /// Whether Petrary's `opencl` device is this device of this platform.
    pub fn drives(&self, device: &petrary::Device) -> bool {
        self.device.name().is_ok_and(|name| name.trim() == device.name().trim())
            && self
                .device
                .driver_version()
                .is_ok_and(|version| device.driver_version().contains(&version))
    }

    fn has(&self, feature: Feature) -> bool {
        let has_extension =
            |name| self.device.extensions().is_ok_and(|all| all.split(' ').any(|it| it == name));
        match feature {
            // Intel's runtime has the same functions under its own extension.
            Feature::SubGroups => {
                has_extension("cl_khr_subgroups") || has_extension("cl_intel_subgroups")
            }
            Feature::GroupFunctions => {
                self.device.work_group_collective_functions_support().unwrap_or(false)
            }
            Feature::FloatAtomics => has_extension("cl_ext_float_atomics"),
        }
    }

    fn holding(&self, array: &HostArray, flags: u64) -> Result<Buffer<u32>> {
        let words = array.words();
        let flags = flags | CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        // SAFETY: the words are only copied.
        Ok(unsafe {
            Buffer::create(&self.context, flags, words.len(), words.as_ptr().cast_mut().cast())
        }?)
    }
}

impl Runner for &Peer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn description(&self) -> String {
        format!("version {}, through OpenCL", self.device.driver_version().unwrap_or_default())
    }

    fn prepare<'a>(
        &'a self,
        JobSpec { workload, problem, kernel }: JobSpec<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        if workload.needs.is_some_and(|feature| !self.has(feature)) {
            return Ok(None);
        }
        let options = format!("-DNAME={kernel} {}", workload.options());
        let mut children = None;
        if workload.enqueues {
            let Ok(bytes @ 1..) = self.device.queue_on_device_preferred_size() else {
                return Ok(None);
            };
            let flags = CL_QUEUE_ON_DEVICE
                | CL_QUEUE_ON_DEVICE_DEFAULT
                | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
            children = Some(CommandQueue::create_default_with_properties(
                &self.context,
                flags,
                bytes as u32,
            )?);
        }
        let program =
            Program::create_and_build_from_source(&self.context, workload.opencl, &options)?;
        let kernel = Kernel::create(&program, kernel)?;
        let buffers =
            problem.arrays().map(|array| self.holding(array, 0)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the arguments have the parameters' types.
        unsafe {
            (0..)
                .zip(&buffers)
                .try_for_each(|(index, buffer)| kernel.set_arg(index, &buffer.get()))?;
            kernel.set_arg(buffers.len() as u32, &problem.n)?;
        }
        Ok(Some(Box::new(PeerJob { peer: self, problem, kernel, buffers, children, pinned: None })))
    }
}

struct PeerJob<'a> {
    peer: &'a Peer,
    problem: &'a Problem,
    kernel: Kernel,
    buffers: Vec<Buffer<u32>>,
    children: Option<CommandQueue>,
    /// A pinned buffer with the output's initial values, and the address at which it is mapped.
    pinned: Option<(Buffer<u32>, *mut c_void)>,
}

impl PeerJob<'_> {
    fn launch(&self, queue: &CommandQueue) -> Result<Event> {
        let Problem { range, group, .. } = self.problem;
        let kernel = self.kernel.get();
        let dimensions = if range[1] == 1 { 1 } else { 2 };
        // SAFETY: all arguments are set, and each kernel keeps to the sizes of its problem.
        Ok(unsafe {
            queue.enqueue_nd_range_kernel(
                kernel,
                dimensions,
                null(),
                range.as_ptr(),
                group.as_ref().map_or(null(), |group| group.as_ptr()),
                &[],
            )
        }?)
    }
}

impl Job for PeerJob<'_> {
    fn run(&mut self, launches: usize) -> Result<()> {
        (0..launches).try_for_each(|_| self.launch(&self.peer.queue).map(drop))?;
        Ok(self.peer.queue.finish()?)
    }

    fn timed(&mut self) -> Result<f64> {
        if self.children.is_some() {
            return Ok(seconds(|| self.run(1))?.0);
        }
        let event = self.launch(&self.peer.profiled)?;
        event.wait()?;
        Ok((event.profiling_command_end()? - event.profiling_command_start()?) as f64 * 1e-9)
    }

    fn reset(&mut self) -> Result<()> {
        let queue = &self.peer.queue;
        let output = &self.problem.output;
        // SAFETY: the mapping is as long as the output, and lasts as long as the job. Both commands
        // block.
        unsafe {
            let (_, mapped) = match &self.pinned {
                Some(pinned) => pinned,
                None => {
                    let buffer = self.peer.holding(output, CL_MEM_ALLOC_HOST_PTR)?;
                    let mut mapped = null_mut();
                    queue.enqueue_map_buffer(
                        &buffer,
                        CL_BLOCKING,
                        CL_MAP_WRITE,
                        0,
                        output.bytes().len(),
                        &mut mapped,
                        &[],
                    )?;
                    self.pinned.insert((buffer, mapped))
                }
            };
            let words = std::slice::from_raw_parts(mapped.cast(), output.words().len());
            queue.enqueue_write_buffer(
                &mut self.buffers[self.problem.inputs.len()],
                CL_BLOCKING,
                0,
                words,
                &[],
            )?;
        }
        Ok(())
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let output = &self.buffers[self.problem.inputs.len()];
        let mut words = vec![0; self.problem.output.words().len()];
        // SAFETY: the buffer is that long, and the read blocks.
        unsafe { self.peer.queue.enqueue_read_buffer(output, CL_BLOCKING, 0, &mut words, &[]) }?;
        Ok(words)
    }
}

impl Drop for PeerJob<'_> {
    fn drop(&mut self) {
        if let Some((buffer, mapped)) = &self.pinned {
            // SAFETY: this is the buffer's one mapping, which nothing uses any more.
            _ = unsafe { self.peer.queue.enqueue_unmap_mem_object(buffer.get(), *mapped, &[]) }
                .map(|done| done.wait());
        }
    }
}
