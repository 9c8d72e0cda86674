//! The peer of `wgpu`: WGSL, calling wgpu's API directly.

use wgpu::BufferUsages as Usage;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::{Job, JobSpec, Runner};
use crate::workloads::{Feature, Problem};
use crate::{Result, seconds};

pub struct WgslRunner {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl WgslRunner {
    /// Opens the first adapter of that name.
    pub fn open(name: &str) -> Result<Self> {
        let plain = wgpu::InstanceDescriptor::new_without_display_handle();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..plain
        });
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let adapter = adapters
            .iter()
            .find(|adapter| adapter.get_info().name == name)
            .ok_or("no adapter has that name")?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: adapter.features()
                    & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::SUBGROUP),
                required_limits: adapter.limits(),
                ..Default::default()
            }))?;
        Ok(Self { device, queue })
    }

    fn holding(&self, contents: &[u8], usage: Usage) -> wgpu::Buffer {
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    }

    /// Submits the commands that `record` records, and waits for them.
    fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        let submission_index = self.queue.submit([encoder.finish()]);
        Ok(self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None }).map(drop)?)
    }

    fn read(&self, buffer: &wgpu::Buffer) -> Result<Vec<u32>> {
        let size = buffer.size();
        let usage = Usage::MAP_READ | Usage::COPY_DST;
        let staging = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, size);
            encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        })?;
        Ok(bytemuck::cast_slice(&staging.get_mapped_range(..)?).to_vec())
    }
}

impl Runner for WgslRunner {
    fn name(&self) -> String {
        "WGSL".into()
    }

    fn description(&self) -> String {
        "without wgpu's run-time checks, through its API".into()
    }

    fn prepare<'a>(
        &'a self,
        JobSpec { workload, problem, kernel }: JobSpec<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        let Some(ports) = workload.ports else { return Ok(None) };
        let uses_sub_groups =
            matches!(workload.needs, Some(Feature::SubGroups | Feature::GroupFunctions));
        if uses_sub_groups && !self.device.features().contains(wgpu::Features::SUBGROUP) {
            return Ok(None);
        }
        let errors = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let source = wgpu::ShaderSource::Wgsl(ports.wgsl.replace("NAME", kernel).into());
        let source = wgpu::ShaderModuleDescriptor { label: None, source };
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: each kernel keeps to the sizes of its problem, and ends.
        let module = &unsafe { self.device.create_shader_module_trusted(source, checks) };
        let compilation_options = wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        };
        let wish = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point: None,
            compilation_options,
            cache: None,
        };
        let pipeline = self.device.create_compute_pipeline(&wish);

        let mut buffers = vec![self.holding(&problem.n.to_le_bytes(), Usage::UNIFORM)];
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        buffers.extend(problem.arrays().map(|array| self.holding(array.bytes(), usage)));
        let entry = |(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let layout = &pipeline.get_bind_group_layout(0);
        let entries = &Vec::from_iter((0..).zip(&buffers).map(entry));
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries,
        });
        if let Some(error) = pollster::block_on(errors.pop()) {
            return Err(error.to_string().into());
        }
        let output = buffers[buffers.len() - 1].clone();
        Ok(Some(Box::new(WgpuJob { wgpu: self, problem, pipeline, bindings, output })))
    }
}

struct WgpuJob<'a> {
    wgpu: &'a WgslRunner,
    problem: &'a Problem,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    output: wgpu::Buffer,
}

impl WgpuJob<'_> {
    fn record(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        launches: usize,
        times: Option<&wgpu::QuerySet>,
    ) {
        let timestamp_writes = times.map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        let mut pass = encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        let [x, y] = self.problem.groups_for_shaders();
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        for _ in 0..launches {
            pass.dispatch_workgroups(x, y, 1);
        }
    }
}

impl Job for WgpuJob<'_> {
    fn run(&mut self, launches: usize) -> Result<()> {
        self.wgpu.submit(|encoder| self.record(encoder, launches, None))
    }

    fn timed(&mut self) -> Result<f64> {
        let WgslRunner { device, queue } = self.wgpu;
        if !device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Ok(seconds(|| self.run(1))?.0);
        }
        let times = device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let resolved = self.wgpu.holding(&[0; 16], Usage::QUERY_RESOLVE | Usage::COPY_SRC);
        self.wgpu.submit(|encoder| {
            self.record(encoder, 1, Some(&times));
            encoder.resolve_query_set(&times, 0..2, &resolved, 0);
        })?;
        let [start, end]: [u64; 2] =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.wgpu.read(&resolved)?));
        Ok(end.saturating_sub(start) as f64 * f64::from(queue.get_timestamp_period()) * 1e-9)
    }

    fn reset(&mut self) -> Result<()> {
        self.wgpu.queue.write_buffer(&self.output, 0, self.problem.output.bytes());
        Ok(())
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        self.wgpu.read(&self.output)
    }
}
