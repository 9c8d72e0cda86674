//! An open device, with its errors as values.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use wgpu::{ErrorFilter, PollType};

use crate::markers::Marker;
use crate::{Error, Result};

pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// Why the device can do no more.
    lost: Arc<OnceLock<String>>,
}

pub(super) struct Submission {
    context: Arc<Context>,
    /// `None` if submitting failed.
    index: Option<wgpu::SubmissionIndex>,
    is_done: Arc<AtomicBool>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Arc<Self> {
        let lost = Arc::new(OnceLock::new());
        let (by_error, by_loss) = (lost.clone(), lost.clone());
        // Left alone, wgpu would panic.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = by_error.set(error.to_string())));
        device.set_device_lost_callback(move |_, reason| _ = by_loss.set(reason));
        Arc::new(Self { device, queue, lost })
    }

    /// For a device whose handlers are its owner's.
    pub fn borrowed(device: wgpu::Device, queue: wgpu::Queue) -> Arc<Self> {
        Arc::new(Self { device, queue, lost: Arc::default() })
    }

    /// wgpu's calls return no errors; this collects those that `work` causes.
    pub fn checked<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::OutOfMemory, ErrorFilter::Validation, ErrorFilter::Internal];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match (self.lost.get(), errors.last()) {
            (Some(reason), _) => Err(Error::Lost(reason.clone())),
            (_, Some(error @ wgpu::Error::OutOfMemory { .. })) => Err(Error::OutOfMemory(error.to_string())),
            (_, Some(error)) => Err(Error::Failed(error.to_string())),
            _ => Ok(result),
        }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub fn submit(self: &Arc<Self>, encoder: wgpu::CommandEncoder) -> Submission {
        let is_done = Arc::new(AtomicBool::new(false));
        let flag = is_done.clone();
        encoder.on_submitted_work_done(move || flag.store(true, Ordering::Release));
        Submission { context: self.clone(), index: self.queue.submit([encoder.finish()]), is_done }
    }

    fn poll(&self, how: PollType) -> Result<()> {
        self.checked(|| self.device.poll(how))?.map(drop).map_err(|error| Error::Lost(error.to_string()))
    }
}

impl Marker for Submission {
    fn is_reached(&self) -> Result<bool> {
        self.context.poll(PollType::Poll).map(|()| self.is_done.load(Ordering::Acquire))
    }

    fn wait(&self) -> Result<()> {
        self.context.poll(PollType::Wait { submission_index: self.index.clone(), timeout: None })
    }
}
