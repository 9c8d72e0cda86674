//! Detects commands that were aborted before their end.
//!
//! On Metal, wgpu reports a command buffer as done even if the watchdog aborted it. Each pass is a
//! command buffer there. So a pass ends with a dispatch that increments a counter, and a submission
//! ends by copying that counter to the host.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::context::WgpuEncoder;

const COUNT_KERNEL: &str = "
@group(0) @binding(0) var<storage, read_write> count: u32;
@compute @workgroup_size(1) fn count_pass() { count += 1u; }
";

/// The counter does not start at zero, because the host sees zero if the copy was aborted too.
const FIRST_COUNT: u32 = 1;

/// A counter on the device of the passes that ran to their end.
pub(super) struct AbortDetector {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    count: wgpu::Buffer,
    /// The value that the counter has once all submitted passes have run.
    expected: AtomicU32,
}

impl AbortDetector {
    pub fn new(device: &wgpu::Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(COUNT_KERNEL.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let count = device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents: &FIRST_COUNT.to_le_bytes(),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: count.as_entire_binding() }],
        });
        Self { pipeline, bindings, count, expected: AtomicU32::new(FIRST_COUNT) }
    }

    /// Records the dispatch that increments the counter, which must be the last of its pass.
    pub fn count_pass(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    /// Records the copy of the counter, which must be the last command of its submission. `outcome`
    /// is set to whether all passes so far ran to their end.
    pub fn read_back(
        &self,
        device: &wgpu::Device,
        encoder: &mut WgpuEncoder,
        outcome: Arc<OnceLock<bool>>,
    ) {
        let expected = self.expected.load(Ordering::Acquire).wrapping_add(encoder.counted_passes);
        let size = self.count.size();
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let copy = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        encoder.commands.copy_buffer_to_buffer(&self.count, 0, &copy, 0, size);
        let mapped = copy.clone();
        encoder.commands.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |result| {
            let count = result.ok().and_then(|()| read_word(&mapped));
            // The count wraps. It is ahead if another thread has submitted passes meanwhile.
            _ = outcome
                .set(count.is_some_and(|count| count.wrapping_sub(expected).cast_signed() >= 0));
        });
    }

    /// Notes that this many more passes have been submitted.
    pub fn expect(&self, passes: u32) {
        self.expected.fetch_add(passes, Ordering::Release);
    }
}

fn read_word(mapped: &wgpu::Buffer) -> Option<u32> {
    Some(u32::from_le_bytes(*mapped.get_mapped_range(..).ok()?.first_chunk()?))
}
