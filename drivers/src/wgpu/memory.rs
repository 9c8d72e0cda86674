//! Buffers, which the host reaches through copies of whole words.

use std::sync::{Arc, mpsc};

use wgpu::{BufferDescriptor, BufferUsages};

use super::context::{WgpuContext, WgpuEncoder};
use crate::markers::FenceMarker;
use crate::{DeviceMemory, Error, MappedRange, Result};

/// The most bytes that a copy stages at once.
const STAGING_BYTES: usize = 64 << 20;

pub(super) struct WgpuBuffer {
    pub handle: wgpu::Buffer,
    context: Arc<WgpuContext>,
}

fn create(context: &WgpuContext, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
    context.checked(|| {
        context.device.create_buffer(&BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    })
}

impl WgpuBuffer {
    pub fn new(context: &Arc<WgpuContext>, bytes: u64) -> Result<Self> {
        let limit = context.device.limits().max_buffer_size;
        if bytes > limit {
            return Err(Error::OutOfMemory(format!(
                "a buffer of {bytes} bytes is beyond the limit of {limit}"
            )));
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(Self::wrap(context, create(context, bytes.max(1).next_multiple_of(4), usage)?))
    }

    pub fn wrap(context: &Arc<WgpuContext>, handle: wgpu::Buffer) -> Self {
        Self { handle, context: context.clone() }
    }

    /// Copies to the host, after waiting for all that has been submitted.
    pub fn download(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        for (offset, to) in (offset..).step_by(STAGING_BYTES).zip(to.chunks_mut(STAGING_BYTES)) {
            self.with_staged(offset, to.len(), |staged| to.copy_from_slice(staged))?;
        }
        Ok(())
    }

    /// Copies a range into a staging buffer, and calls `visit` with the mapped bytes.
    fn with_staged(&self, offset: u64, bytes: usize, visit: impl FnOnce(&[u8])) -> Result<()> {
        let context = &self.context;
        let start = offset / 4 * 4;
        let skipped = offset as usize % 4;
        let size = (skipped + bytes).next_multiple_of(4) as u64;
        let staging = create(context, size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let (sender, mapped) = mpsc::channel();
        let submission = context.submit(|WgpuEncoder { commands, .. }| {
            commands.copy_buffer_to_buffer(&self.handle, start, &staging, 0, size);
            commands.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., move |outcome| {
                _ = sender.send(outcome);
            });
            Ok(())
        })?;
        submission.wait()?;
        let failed = |reason: &dyn std::fmt::Display| {
            Error::Failed(format!("a buffer cannot be mapped: {reason}"))
        };
        // The outcome may still be on its way from another thread's poll.
        mapped.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        visit(&staging.get_mapped_range(..).map_err(|error| failed(&error))?[skipped..][..bytes]);
        Ok(())
    }

    /// Copies from the host, after all that has been submitted. A partial word at either end is
    /// read, changed and written back.
    pub fn upload(&self, offset: u64, from: &[u8]) -> Result<()> {
        let (head, rest) = from.split_at((offset.wrapping_neg() as usize % 4).min(from.len()));
        let (words, tail) = rest.split_at(rest.len() / 4 * 4);
        let start = offset + head.len() as u64;
        for (offset, part) in [(offset, head), (start + words.len() as u64, tail)]
            .into_iter()
            .filter(|(_, part)| !part.is_empty())
        {
            let mut word = [0; 4];
            self.download(offset / 4 * 4, &mut word)?;
            word[offset as usize % 4..][..part.len()].copy_from_slice(part);
            self.upload_words(offset / 4 * 4, &word)?;
        }
        (start..)
            .step_by(STAGING_BYTES)
            .zip(words.chunks(STAGING_BYTES))
            .try_for_each(|(offset, words)| self.upload_words(offset, words))
    }

    fn upload_words(&self, offset: u64, words: &[u8]) -> Result<()> {
        let context = &self.context;
        let submission = context.submit(|_| {
            context.queue.write_buffer(&self.handle, offset, words);
            Ok(())
        })?;
        if words.len() == STAGING_BYTES { submission.wait() } else { Ok(()) }
    }
}

impl DeviceMemory for WgpuBuffer {
    fn address(&self) -> Option<u64> {
        None
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        self.download(offset, to)
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        self.upload(offset, from)
    }

    unsafe fn map(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        // WebGPU has no buffer that the host can both read and write.
        if range.writes {
            return Ok(());
        }
        self.with_staged(range.offset, range.bytes, |staged| visit(staged.as_ptr().cast_mut()))
    }
}
