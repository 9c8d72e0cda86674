//! Compute pipelines, in the conventions that the WGSL back end describes.

use std::sync::Arc;

use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BindGroupEntry, BindGroupLayoutEntry, BufferBindingType};

use super::context::{WgpuContext, WgpuEncoder};
use super::memory::WgpuBuffer;
use crate::{Dispatch, DriverKernel, Error, GroupShape, KernelCode, Result, downcast};

/// The uniform with the arguments is made of rows of this many bytes. Its first row is zeros.
const ROW_BYTES: usize = 16;

/// A loaded kernel: a compute pipeline for one group shape.
pub(super) struct WgpuPipeline {
    handle: wgpu::ComputePipeline,
    bindings: wgpu::BindGroupLayout,
    max_group_items: u32,
}

impl WgpuPipeline {
    /// # Safety
    /// The code never accesses memory outside its arrays and buffers.
    pub unsafe fn new(context: &WgpuContext, code: &KernelCode<'_>) -> Result<Self> {
        let invalid =
            |what: &str| Error::Failed(format!("kernel `{}` cannot be loaded: {what}", code.entry));
        let text = str::from_utf8(code.bytes).map_err(|_| invalid("its code is not text"))?;
        let text =
            specialised(text, code.shape.ok_or_else(|| invalid("its group size was not given"))?);
        let entry = |binding: u32| {
            let ty = if binding == 0 {
                BufferBindingType::Uniform
            } else {
                BufferBindingType::Storage { read_only: false }
            };
            let ty = wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: binding == 0,
                min_binding_size: None,
            };
            BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        };
        let device = &context.device;
        context.checked(|| {
            let entries = &Vec::from_iter((0..=code.bindings).map(entry));
            let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries,
            });
            let layout = wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(&bindings)],
                ..Default::default()
            };
            let source = wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl(text.into()),
            };
            // SAFETY: the caller vouches for the code. wgpu's checks are left out because they
            // would also end a long loop early.
            let module = unsafe {
                device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked())
            };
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
            Self {
                handle,
                bindings,
                max_group_items: device.limits().max_compute_invocations_per_workgroup,
            }
        })
    }

    fn bind(
        &self,
        context: &WgpuContext,
        arguments: &wgpu::Buffer,
        dispatch: &Dispatch,
    ) -> wgpu::BindGroup {
        let size = wgpu::BufferSize::new(uniform_bytes(dispatch) as u64);
        let uniform = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: arguments,
            offset: 0,
            size,
        });
        let memories = dispatch
            .bindings
            .iter()
            .map(|binding| downcast::<WgpuBuffer>(&*binding.memory).handle.as_entire_binding());
        let entry = |(binding, resource)| BindGroupEntry { binding, resource };
        let entries = &Vec::from_iter((0..).zip([uniform].into_iter().chain(memories)).map(entry));
        context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.bindings,
            entries,
        })
    }
}

fn uniform_bytes(dispatch: &Dispatch) -> usize {
    ROW_BYTES + dispatch.arguments.len().next_multiple_of(ROW_BYTES)
}

/// Records consecutive dispatches. They share one pass and one buffer of arguments, since creating
/// either costs more than a launch.
pub(super) fn record<'a>(
    context: &WgpuContext,
    encoder: &mut WgpuEncoder,
    dispatches: impl Iterator<Item = &'a Dispatch> + Clone,
) {
    let align = context.device.limits().min_uniform_buffer_offset_alignment as usize;
    let mut contents = Vec::new();
    let mut offsets = Vec::new();
    for dispatch in dispatches.clone() {
        let start = contents.len().next_multiple_of(align);
        contents.resize(start + uniform_bytes(dispatch), 0);
        contents[start + ROW_BYTES..][..dispatch.arguments.len()]
            .copy_from_slice(&dispatch.arguments);
        offsets.push(start as u32);
    }
    let usage = wgpu::BufferUsages::UNIFORM;
    let arguments = context.device.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: &contents,
        usage,
    });
    let mut pass = encoder.commands.begin_compute_pass(&Default::default());
    let mut last = None::<(&Dispatch, wgpu::BindGroup)>;
    for (dispatch, offset) in dispatches.zip(offsets) {
        let pipeline = downcast::<WgpuPipeline>(&*dispatch.kernel);
        let [x, y, z] = dispatch.groups;
        let binds_alike = |other: &Dispatch| {
            Arc::ptr_eq(&other.kernel, &dispatch.kernel)
                && other
                    .bindings
                    .iter()
                    .zip(&dispatch.bindings)
                    .all(|(a, b)| Arc::ptr_eq(&a.memory, &b.memory))
        };
        let (_, group) = match &last {
            Some(same) if binds_alike(same.0) => same,
            _ => {
                pass.set_pipeline(&pipeline.handle);
                last.insert((dispatch, pipeline.bind(context, &arguments, dispatch)))
            }
        };
        pass.set_bind_group(0, group, &[offset]);
        pass.dispatch_workgroups(x, y, z);
    }
    if let Some(abort_detector) = &context.abort_detector {
        abort_detector.count_pass(&mut pass);
        encoder.counted_passes += 1;
    }
}

/// Replaces the code's overrides with constants. When naga does that itself, it folds the whole
/// module anew, and breaks valid code.
fn specialised(
    text: &str,
    GroupShape { size: [x, y, z], dynamic_local_bytes }: GroupShape,
) -> String {
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("override "));
    let shape =
        [("group_x", x), ("group_y", y), ("group_z", z), ("dynamic_bytes", dynamic_local_bytes)];
    lines.collect::<String>()
        + &shape.map(|(name, value)| format!("const {name} = {value}u;\n")).concat()
}

impl DriverKernel for WgpuPipeline {
    fn max_group_items(&self) -> u32 {
        self.max_group_items
    }
}
