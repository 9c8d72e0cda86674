//! wgpu, which is the way to Metal and DX12.

mod adapter;
mod context;
mod memory;
mod pipeline;
mod timer;

use std::sync::Arc;

pub use adapter::around_wgpu;
pub(crate) use adapter::discover;
use context::{Context, Submission};
use memory::Buffer;
use pipeline::Pipeline;
use timer::Timestamps;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use crate::markers::Markers;
use crate::{Code, Command, Device, Fence, Import, Loaded, Memory, Placement, Result, Submitted, own};

pub(crate) const LAYERED_ON: Option<&str> =
    if cfg!(any(windows, target_vendor = "apple")) { None } else { Some("vulkan") };

struct WgpuDevice {
    context: Arc<Context>,
    markers: Markers<Submission>,
}

impl Device for WgpuDevice {
    fn streams(&self) -> usize {
        1
    }

    fn import(&self, memory: &Import) -> Option<Arc<dyn Memory>> {
        let Import::Wgpu(handle) = memory else { return None };
        Some(Arc::new(Buffer::around(&self.context, handle.clone())))
    }

    /// Kernels cannot use memory that the host maps, so both placements are the device's.
    fn allocate(&self, bytes: u64, _: Placement) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(Buffer::new(&self.context, bytes)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        Ok(Loaded { kernel: Arc::new(unsafe { Pipeline::new(&self.context, code) }?), binary: None })
    }

    unsafe fn submit(&self, submission: &crate::Submission<'_>) -> Result<Submitted> {
        let (context, mut timer) = (&self.context, None);
        let fence = self.markers.submit(|_| {
            context.checked(|| {
                let mut encoder = context.encoder();
                if submission.is_timed && context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
                    timer.insert(Timestamps::new(context)).write(&mut encoder, 0);
                }
                let dispatch = |a: &Command, b: &Command| !a.dispatches().is_empty() && !b.dispatches().is_empty();
                submission.commands.chunk_by(dispatch).try_for_each(|commands| self.record(&mut encoder, commands))?;
                timer.iter().for_each(|timer| timer.write(&mut encoder, 1));
                Ok(Arc::new(context.submit(encoder)))
            })?
        })?;
        Ok(Submitted { fence, timer: timer.map(|timer| Box::new(timer) as _) })
    }

    fn completed(&self, _: usize) -> Result<Fence> {
        self.markers.completed()
    }

    fn wait(&self, _: usize, fence: Fence) -> Result<()> {
        self.markers.wait(fence)
    }
}

impl WgpuDevice {
    /// Takes commands that all dispatch, or one that does not.
    fn record(&self, encoder: &mut wgpu::CommandEncoder, commands: &[Command]) -> Result<()> {
        let context = &self.context;
        match commands[0] {
            Command::Dispatch(_) | Command::Recorded { .. } => {
                pipeline::record(context, encoder, commands.iter().flat_map(Command::dispatches));
            }
            Command::Fill { ref memory, offset, bytes, word: 0 } => {
                encoder.clear_buffer(&own::<Buffer>(&**memory).handle, offset, Some(bytes))
            }
            Command::Fill { ref memory, offset, bytes, word } => {
                const MOST_BYTES: u64 = 1 << 20;
                let contents = &word.to_le_bytes().repeat(bytes.min(MOST_BYTES) as usize / 4);
                let usage = wgpu::BufferUsages::COPY_SRC;
                let pattern = context.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
                for done in (0..bytes).step_by(MOST_BYTES as usize) {
                    encoder.copy_buffer_to_buffer(
                        &pattern,
                        0,
                        &own::<Buffer>(&**memory).handle,
                        offset + done,
                        (bytes - done).min(MOST_BYTES),
                    );
                }
            }
            Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => {
                let (from, to) = (own::<Buffer>(&**from), own::<Buffer>(&**to));
                if (from_offset | to_offset | bytes) % 4 == 0 && from.handle != to.handle {
                    encoder.copy_buffer_to_buffer(&from.handle, from_offset, &to.handle, to_offset, bytes);
                    return Ok(());
                }
                // wgpu copies only whole words between two buffers, so the rest goes through the host.
                context.submit(std::mem::replace(encoder, context.encoder()));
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
