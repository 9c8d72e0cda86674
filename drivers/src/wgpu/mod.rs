//! The `wgpu` driver, which is the way to Metal and DX12.
//!
//! `submit` encodes the commands, and `context.rs` submits them to wgpu's queue.

mod abort_detector;
mod adapter;
mod context;
mod memory;
mod pipeline;
mod timer;

use std::sync::Arc;

pub use adapter::borrow_wgpu_device;
pub(crate) use adapter::discover;
use context::{WgpuContext, WgpuEncoder, WgpuSubmission};
use memory::WgpuBuffer;
use pipeline::WgpuPipeline;
use timer::WgpuTimer;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use crate::markers::FenceMarkers;
use crate::{
    Command, DeviceMemory, DriverDevice, ForeignMemory, KernelCode, LoadOutput, Placement, Result,
    StreamFence, Submitted, downcast,
};

/// On systems without Metal and DX12, wgpu has only Vulkan, which the `vulkan` driver reaches
/// better.
pub(crate) fn covered_by(os: &str) -> Option<&'static str> {
    (!matches!(os, "macos" | "windows")).then_some("vulkan")
}

struct WgpuDevice {
    context: Arc<WgpuContext>,
    markers: FenceMarkers<WgpuSubmission>,
}

impl DriverDevice for WgpuDevice {
    fn streams(&self) -> usize {
        1
    }

    fn import(&self, memory: &ForeignMemory) -> Option<Arc<dyn DeviceMemory>> {
        let ForeignMemory::Wgpu(handle) = memory else { return None };
        Some(Arc::new(WgpuBuffer::wrap(&self.context, handle.clone())))
    }

    /// Kernels cannot use memory that the host maps, so both placements are the device's.
    fn allocate(&self, bytes: u64, _: Placement) -> Result<Arc<dyn DeviceMemory>> {
        Ok(Arc::new(WgpuBuffer::new(&self.context, bytes)?))
    }

    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput> {
        Ok(LoadOutput {
            // SAFETY: the caller vouches for the code.
            kernel: Arc::new(unsafe { WgpuPipeline::new(&self.context, code) }?),
            binary: None,
        })
    }

    unsafe fn submit(&self, submission: &crate::Submission<'_>) -> Result<Submitted> {
        let context = &self.context;
        let mut timer = None;
        let fence = self.markers.submit(|_| {
            let submitted = context.submit(|encoder| {
                if submission.is_timed
                    && context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
                {
                    let timestamps = WgpuTimer::new(context);
                    timestamps.write(&mut encoder.commands, 0);
                    timer = Some(timestamps);
                }
                let both_dispatch = |a: &Command, b: &Command| {
                    !a.dispatches().is_empty() && !b.dispatches().is_empty()
                };
                for commands in submission.commands.chunk_by(both_dispatch) {
                    self.record(encoder, commands)?;
                }
                if let Some(timer) = &timer {
                    timer.write(&mut encoder.commands, 1);
                }
                Ok(())
            });
            submitted.map(Arc::new)
        })?;
        Ok(Submitted { fence, timer: timer.map(|timer| Box::new(timer) as _) })
    }

    fn completed(&self, _: usize) -> Result<StreamFence> {
        self.markers.completed()
    }

    fn wait(&self, _: usize, fence: StreamFence) -> Result<()> {
        self.markers.wait(fence)
    }
}

impl WgpuDevice {
    /// Records a run of commands that all dispatch, or a single copy or fill.
    fn record(&self, encoder: &mut WgpuEncoder, commands: &[Command]) -> Result<()> {
        let context = &self.context;
        match commands[0] {
            Command::Dispatch(_) | Command::Recorded { .. } => {
                let mut pass = Vec::new();
                for dispatch in commands.iter().flat_map(Command::dispatches) {
                    let starts_batch = encoder.batch.add(std::slice::from_ref(dispatch));
                    if starts_batch {
                        if !pass.is_empty() {
                            pipeline::record(
                                context,
                                encoder,
                                std::mem::take(&mut pass).into_iter(),
                            );
                        }
                        let next = WgpuEncoder {
                            batch: std::mem::take(&mut encoder.batch),
                            ..context.encoder()
                        };
                        context.finish(std::mem::replace(encoder, next))?;
                    }
                    pass.push(dispatch);
                }
                pipeline::record(context, encoder, pass.into_iter());
            }
            Command::Fill { ref memory, offset, bytes, word: 0 } => encoder.commands.clear_buffer(
                &downcast::<WgpuBuffer>(&**memory).handle,
                offset,
                Some(bytes),
            ),
            Command::Fill { ref memory, offset, bytes, word } => {
                const MOST_BYTES: u64 = 1 << 20;
                let contents = &word.to_le_bytes().repeat(bytes.min(MOST_BYTES) as usize / 4);
                let usage = wgpu::BufferUsages::COPY_SRC;
                let pattern = context.device.create_buffer_init(&BufferInitDescriptor {
                    label: None,
                    contents,
                    usage,
                });
                for done in (0..bytes).step_by(MOST_BYTES as usize) {
                    encoder.commands.copy_buffer_to_buffer(
                        &pattern,
                        0,
                        &downcast::<WgpuBuffer>(&**memory).handle,
                        offset + done,
                        (bytes - done).min(MOST_BYTES),
                    );
                }
            }
            Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => {
                let from = downcast::<WgpuBuffer>(&**from);
                let to = downcast::<WgpuBuffer>(&**to);
                if (from_offset | to_offset | bytes) % 4 == 0 && from.handle != to.handle {
                    encoder.commands.copy_buffer_to_buffer(
                        &from.handle,
                        from_offset,
                        &to.handle,
                        to_offset,
                        bytes,
                    );
                    return Ok(());
                }
                // wgpu copies only whole words between two buffers, so any other copy goes through
                // the host.
                context.finish(std::mem::replace(encoder, context.encoder()))?;
                const PIECE_BYTES: u64 = 16 << 20;
                for done in (0..bytes).step_by(PIECE_BYTES as usize) {
                    let mut contents = vec![0; PIECE_BYTES.min(bytes - done) as usize];
                    from.download(from_offset + done, &mut contents)?;
                    to.upload(to_offset + done, &contents)?;
                }
            }
        }
        Ok(())
    }
}
