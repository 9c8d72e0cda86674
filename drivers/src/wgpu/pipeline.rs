//! Compute pipelines, in the conventions that the WGSL back end describes.

use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BindGroupEntry, BindGroupLayoutEntry, BufferBindingType};

use super::context::Context;
use super::memory::Buffer;
use crate::{Code, Dispatch, Error, GroupShape, Kernel, Result, own};

/// The uniform is rows of this many bytes, of which the first is zero.
const ROW_BYTES: usize = 16;

pub(super) struct Pipeline {
    handle: wgpu::ComputePipeline,
    bindings: wgpu::BindGroupLayout,
    max_group_items: u32,
}

impl Pipeline {
    /// # Safety
    /// The code keeps to its arrays and buffers.
    pub unsafe fn new(context: &Context, code: &Code<'_>) -> Result<Self> {
        let invalid = |what: &str| Error::Failed(format!("kernel `{}` cannot be loaded: {what}", code.entry));
        let text = str::from_utf8(code.bytes).map_err(|_| invalid("its code is not text"))?;
        let text = specialised(text, code.shape.ok_or_else(|| invalid("its group size was not given"))?);
        let entry = |binding: u32| {
            let ty =
                if binding == 0 { BufferBindingType::Uniform } else { BufferBindingType::Storage { read_only: false } };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let device = &context.device;
        context.checked(|| {
            let entries = &Vec::from_iter((0..=code.bindings).map(entry));
            let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
            let layout =
                wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&bindings)], ..Default::default() };
            let source = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
            // SAFETY: the caller's. The checks that are left out would also end a long loop early.
            let module = unsafe { device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked()) };
            let handle = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(code.entry),
                layout: Some(&device.create_pipeline_layout(&layout)),
                module: &module,
                entry_point: Some(code.entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            Self { handle, bindings, max_group_items: device.limits().max_compute_invocations_per_workgroup }
        })
    }

    pub fn record(&self, context: &Context, encoder: &mut wgpu::CommandEncoder, dispatch: &Dispatch) {
        let mut contents = [&[0; ROW_BYTES], &dispatch.arguments[..]].concat();
        contents.resize(contents.len().next_multiple_of(ROW_BYTES), 0);
        let usage = wgpu::BufferUsages::UNIFORM;
        let arguments =
            context.device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &contents, usage });
        let buffers = [&arguments]
            .into_iter()
            .chain(dispatch.bindings.iter().map(|binding| &own::<Buffer>(&*binding.memory).handle));
        let entry =
            |(binding, buffer): (u32, _)| BindGroupEntry { binding, resource: wgpu::Buffer::as_entire_binding(buffer) };
        let entries = &Vec::from_iter((0..).zip(buffers).map(entry));
        let group = context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.bindings,
            entries,
        });
        let (mut pass, [x, y, z]) = (encoder.begin_compute_pass(&Default::default()), dispatch.groups);
        pass.set_pipeline(&self.handle);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
}

/// Makes constants of the overrides. When naga does that itself, it folds the whole module anew, and breaks valid code.
fn specialised(text: &str, GroupShape { size: [x, y, z], dynamic_local_bytes }: GroupShape) -> String {
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("override "));
    let shape = [("group_x", x), ("group_y", y), ("group_z", z), ("dynamic_bytes", dynamic_local_bytes)];
    lines.collect::<String>() + &shape.map(|(name, value)| format!("const {name} = {value}u;\n")).concat()
}

impl Kernel for Pipeline {
    fn max_group_items(&self) -> u32 {
        self.max_group_items
    }
}
