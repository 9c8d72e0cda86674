//! wgpu, which is the way to Metal and DX12.

mod adapter;
mod context;
mod memory;
mod pipeline;

use std::sync::Arc;

pub(crate) use adapter::discover;
use context::{Context, Submission};
use memory::Buffer;
use pipeline::Pipeline;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use crate::markers::Markers;
use crate::{Code, Command, Device, Fence, Loaded, Memory, Placement, Result, own};

pub(crate) const LAYERED_ON: Option<&str> =
    if cfg!(any(windows, target_vendor = "apple")) { None } else { Some("vulkan") };

struct WgpuDevice {
    context: Arc<Context>,
    markers: Markers<Submission>,
}

impl Device for WgpuDevice {
    /// Kernels cannot use memory that the host maps, so both placements are the device's.
    fn allocate(&self, bytes: u64, _: Placement) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(Buffer::new(&self.context, bytes)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        Ok(Loaded { kernel: Arc::new(unsafe { Pipeline::new(&self.context, code) }?), binary: None })
    }

    unsafe fn submit(&self, commands: &[Command<'_>]) -> Result<Fence> {
        let context = &self.context;
        self.markers.submit(|_| {
            context.checked(|| {
                let mut encoder = context.encoder();
                commands.iter().try_for_each(|command| self.record(&mut encoder, command))?;
                Ok(Arc::new(context.submit(encoder)))
            })?
        })
    }

    fn completed(&self) -> Result<Fence> {
        self.markers.completed()
    }

    fn wait(&self, fence: Fence) -> Result<()> {
        self.markers.wait(fence)
    }
}

impl WgpuDevice {
    fn record(&self, encoder: &mut wgpu::CommandEncoder, command: &Command<'_>) -> Result<()> {
        let context = &self.context;
        match *command {
            Command::Dispatch(ref dispatch) => own::<Pipeline>(dispatch.kernel).record(context, encoder, dispatch),
            Command::Fill { memory, offset, bytes, word: 0 } => {
                encoder.clear_buffer(&own::<Buffer>(memory).handle, offset, Some(bytes))
            }
            Command::Fill { memory, offset, bytes, word } => {
                const MOST_BYTES: u64 = 1 << 20;
                let contents = &word.to_le_bytes().repeat(bytes.min(MOST_BYTES) as usize / 4);
                let usage = wgpu::BufferUsages::COPY_SRC;
                let pattern = context.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
                for done in (0..bytes).step_by(MOST_BYTES as usize) {
                    encoder.copy_buffer_to_buffer(
                        &pattern,
                        0,
                        &own::<Buffer>(memory).handle,
                        offset + done,
                        (bytes - done).min(MOST_BYTES),
                    );
                }
            }
            Command::Copy { from, from_offset, to, to_offset, bytes } => {
                let (from, to) = (own::<Buffer>(from), own::<Buffer>(to));
                if (from_offset | to_offset | bytes) % 4 == 0 && from.handle != to.handle {
                    encoder.copy_buffer_to_buffer(&from.handle, from_offset, &to.handle, to_offset, bytes);
                    return Ok(());
                }
                // wgpu copies only whole words between two buffers, so the rest goes through the host.
                context.submit(std::mem::replace(encoder, context.encoder()));
                let mut contents = vec![0; bytes as usize];
                from.download(from_offset, &mut contents)?;
                to.upload(to_offset, &contents)?;
            }
        }
        Ok(())
    }
}
