//! An open wgpu device, whose errors are returned as values.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use wgpu::{ErrorFilter, PollType};

use super::abort_detector::AbortDetector;
use crate::markers::FenceMarker;
use crate::watchdog::WatchdogBatch;
use crate::{Error, Result};

const ABORTED: &str =
    "the system aborted its commands, as it does when a kernel faults or runs for too long";

/// The device and its queue.
pub(super) struct WgpuContext {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// Detects aborted commands, on back ends where wgpu does not report them.
    pub abort_detector: Option<AbortDetector>,
    /// Why the device was lost, if it was.
    lost: Arc<OnceLock<String>>,
}

/// The commands of one submission.
pub(super) struct WgpuEncoder {
    pub commands: wgpu::CommandEncoder,
    /// The number of passes in `commands` that count themselves for the [`AbortDetector`].
    pub counted_passes: u32,
    pub batch: WatchdogBatch,
}

/// Commands that have been submitted.
pub(super) struct WgpuSubmission {
    context: Arc<WgpuContext>,
    index: wgpu::SubmissionIndex,
    /// Whether the commands ran to their end. It is set once they have stopped.
    outcome: Arc<OnceLock<bool>>,
}

impl WgpuContext {
    /// Wraps a device that this driver has opened, and takes over its error handlers.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Result<Arc<Self>> {
        let context = Self::borrowed(device, queue)?;
        let by_error = context.lost.clone();
        let by_loss = context.lost.clone();
        // Without a handler, wgpu would panic on an error.
        context.device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            by_error.get_or_init(|| error.to_string());
        }));
        context.device.set_device_lost_callback(move |_, reason| {
            by_loss.get_or_init(|| reason);
        });
        Ok(context)
    }

    /// Wraps a device, and leaves its error handlers to its owner.
    pub fn borrowed(device: wgpu::Device, queue: wgpu::Queue) -> Result<Arc<Self>> {
        let is_metal = device.adapter_info().backend == wgpu::Backend::Metal;
        let context = Self { device, queue, abort_detector: None, lost: Arc::default() };
        Ok(Arc::new(if is_metal { context.with_abort_detector()? } else { context }))
    }

    fn with_abort_detector(self) -> Result<Self> {
        let abort_detector = self.checked(|| AbortDetector::new(&self.device))?;
        Ok(Self { abort_detector: Some(abort_detector), ..self })
    }

    /// Runs `work`, and returns the error that it causes, since wgpu's calls return none. Some
    /// calls panic instead, which is caught too: `poll` if the device is lost, and
    /// `create_buffer_init` after any error.
    pub fn checked<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.check_alive()?;
        let filters = [ErrorFilter::OutOfMemory, ErrorFilter::Validation, ErrorFilter::Internal];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = catch_unwind(AssertUnwindSafe(work));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        self.check_alive()?;
        match errors.last() {
            Some(error @ wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::OutOfMemory(error.to_string()))
            }
            Some(error) => Err(Error::Failed(error.to_string())),
            None => result.map_err(|panic| self.lose(panic_message(&*panic))),
        }
    }

    fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(Error::Lost(reason.clone())))
    }

    /// Marks the device as lost, and returns the error with the first reason for that.
    fn lose(&self, reason: &str) -> Error {
        Error::Lost(self.lost.get_or_init(|| reason.into()).clone())
    }

    pub fn encoder(&self) -> WgpuEncoder {
        WgpuEncoder {
            commands: self.device.create_command_encoder(&Default::default()),
            counted_passes: 0,
            batch: WatchdogBatch::default(),
        }
    }

    /// Records commands, and submits them.
    pub fn submit(
        self: &Arc<Self>,
        record: impl FnOnce(&mut WgpuEncoder) -> Result<()>,
    ) -> Result<WgpuSubmission> {
        self.checked(|| {
            let mut encoder = self.encoder();
            record(&mut encoder)?;
            self.finish(encoder)
        })?
    }

    /// Submits the commands. Call it within [`WgpuContext::checked`], whose error has more detail
    /// than this function's.
    pub fn finish(self: &Arc<Self>, mut encoder: WgpuEncoder) -> Result<WgpuSubmission> {
        let outcome = Arc::new(OnceLock::new());
        let reported = outcome.clone();
        match &self.abort_detector {
            Some(abort_detector) => abort_detector.read_back(&self.device, &mut encoder, reported),
            None => encoder.commands.on_submitted_work_done(move || {
                reported.get_or_init(|| true);
            }),
        }
        // A lost device refuses commands without an error, and only its owner hears of the loss.
        let index = self.queue.submit([encoder.commands.finish()]);
        let index = index.ok_or_else(|| Error::Lost("it accepts no more commands".into()))?;
        if let Some(abort_detector) = &self.abort_detector {
            abort_detector.expect(encoder.counted_passes);
        }
        Ok(WgpuSubmission { context: self.clone(), index, outcome })
    }

    fn poll(&self, how: PollType) -> Result<()> {
        self.checked(|| self.device.poll(how))?
            .map(drop)
            .map_err(|error| self.lose(&error.to_string()))
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("wgpu panicked").trim()
}

impl FenceMarker for WgpuSubmission {
    fn is_reached(&self) -> Result<bool> {
        self.context.poll(PollType::Poll)?;
        match self.outcome.get() {
            Some(false) => Err(self.context.lose(ABORTED)),
            outcome => Ok(outcome.is_some()),
        }
    }

    fn wait(&self) -> Result<()> {
        self.context
            .poll(PollType::Wait { submission_index: Some(self.index.clone()), timeout: None })?;
        // The outcome may still be on its way from another thread's poll.
        if self.context.abort_detector.is_some() && !self.outcome.wait() {
            return Err(self.context.lose(ABORTED));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wgpu::adapter::tests::open;

    /// A pass that is aborted never reaches its last dispatch.
    fn submit_pass(context: &Arc<WgpuContext>, is_aborted: bool) -> Result<WgpuSubmission> {
        context.submit(|encoder| {
            encoder.counted_passes += 1;
            let mut pass = encoder.commands.begin_compute_pass(&Default::default());
            if !is_aborted {
                context.abort_detector.as_ref().unwrap().count_pass(&mut pass);
            }
            Ok(())
        })
    }

    #[test]
    fn an_aborted_pass_fails_the_submissions_after_it_too() {
        let Some((device, queue)) = open(|_| {}) else { return };
        let context = WgpuContext { device, queue, abort_detector: None, lost: Arc::default() };
        let context = Arc::new(context.with_abort_detector().unwrap());
        for _ in 0..2 {
            assert_eq!(submit_pass(&context, false).unwrap().wait(), Ok(()));
        }
        submit_pass(&context, true).unwrap();
        let later = submit_pass(&context, false).and_then(|later| later.wait());
        assert_eq!(later, Err(Error::Lost(ABORTED.into())));
    }

    #[test]
    fn a_borrowed_device_that_is_lost_refuses_commands() {
        let Some((device, queue)) = open(|_| {}) else { return };
        let context = WgpuContext::borrowed(device.clone(), queue).unwrap();
        assert_eq!(context.submit(|_| Ok(())).unwrap().wait(), Ok(()));
        device.destroy();
        assert!(matches!(context.submit(|_| Ok(())), Err(Error::Lost(_))));
    }
}
