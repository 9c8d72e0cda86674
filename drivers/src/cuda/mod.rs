//! The `cuda` driver, which needs NVIDIA's driver library and no toolkit. The library is opened at
//! run time.
//!
//! - The driver works in the device's primary context, as the CUDA runtime and most libraries do,
//!   so addresses can be shared.
//! - A kernel's only parameter is the argument block. If that is empty, the kernel has no
//!   parameter.
//! - An event follows each submission. The copies for [`DeviceMemory::read`] and
//!   [`DeviceMemory::write`] have streams of their own.
//!
//! `submit` enqueues each command on a stream, and `kernel.rs` calls `cuLaunchKernel`.

mod adapter;
mod api;
mod context;
mod graph;
mod kernel;
mod library;
mod memory;
mod transfers;

use std::sync::Arc;

pub(crate) use adapter::discover;
use api::CudaApi;
use context::{CudaContext, CudaEvent, CudaStream, CudaTimer};
use cudarc::driver::sys::CUstream;
use graph::CudaGraph;
use kernel::CudaKernel;
use memory::CudaAllocation;
use transfers::Transfers;

use crate::markers::{FenceMarkers, markers_to_wait_for};
use crate::{
    Command, DeviceMemory, DriverDevice, Error, ForeignMemory, KernelCode, LoadOutput, MAX_STREAMS,
    Placement, Result, StreamFence, Submission, Submitted, downcast,
};

struct CudaDevice {
    context: Arc<CudaContext>,
    streams: Vec<(CudaStream, FenceMarkers<CudaEvent>)>,
    transfers: Arc<Transfers>,
}

impl CudaDevice {
    fn new(context: Arc<CudaContext>) -> Result<Self> {
        let streams = (0..MAX_STREAMS)
            .map(|_| Ok((CudaStream::new(&context)?, FenceMarkers::new())))
            .collect::<Result<_>>()?;
        Ok(Self { streams, transfers: Arc::new(Transfers::new(&context)?), context })
    }

    /// Puts one command on a stream.
    ///
    /// # Safety
    /// As for [`DriverDevice::submit`], and the context is current.
    unsafe fn enqueue(&self, api: &CudaApi, stream: CUstream, command: &Command) -> Result<()> {
        let address = |memory: &Arc<dyn DeviceMemory>, offset: u64| {
            downcast::<CudaAllocation>(&**memory).address + offset
        };
        // SAFETY: the caller vouches for the objects and the ranges.
        unsafe {
            match *command {
                Command::Dispatch(ref dispatch) => {
                    downcast::<CudaKernel>(&*dispatch.kernel).launch(api, stream, dispatch)
                }
                Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => api
                    .cuMemcpyAsync(
                        address(to, to_offset),
                        address(from, from_offset),
                        bytes as usize,
                        stream,
                    )
                    .check(),
                Command::Fill { ref memory, offset, bytes, word } => api
                    .cuMemsetD32Async(address(memory, offset), word, bytes as usize / 4, stream)
                    .check(),
                Command::Recorded { ref recording, ref dispatches } => recording.with(
                    || CudaGraph::new(api, &self.context, dispatches),
                    |graph| graph.launch(api, stream, dispatches),
                ),
            }
        }
    }

    /// Puts a submission's commands on its stream, and records `marker` after them.
    ///
    /// # Safety
    /// As for [`Self::enqueue`], and no other thread submits to the stream meanwhile.
    unsafe fn enqueue_all(
        &self,
        api: &CudaApi,
        submission: &Submission<'_>,
        marker: &CudaEvent,
        watch: Option<&CudaTimer>,
    ) -> Result<()> {
        let stream = self.streams[submission.stream].0.handle.0;
        let peer = submission.peer.map(std::ptr::with_exposed_provenance_mut);
        let marker = marker.handle.0;
        // SAFETY: the caller vouches for the commands. `marker` can be recorded twice, because a
        // wait refers to the recording that was current when the wait was enqueued.
        unsafe {
            if let Some(peer) = peer {
                api.cuEventRecord(marker, peer).check()?;
                api.cuStreamWaitEvent(stream, marker, 0).check()?;
            }
            if let Some(watch) = watch {
                api.cuEventRecord(watch.start.handle.0, stream).check()?;
            }
            for command in submission.commands {
                self.enqueue(api, stream, command)?;
            }
            if let Some(watch) = watch {
                api.cuEventRecord(watch.end.handle.0, stream).check()?;
            }
            api.cuEventRecord(marker, stream).check()?;
            if cfg!(windows) {
                // On Windows the driver holds launches back in batches until something asks about
                // them.
                api.cuEventQuery(marker).ignore();
            }
            if let Some(peer) = peer {
                api.cuStreamWaitEvent(peer, marker, 0).check()?;
            }
            Ok(())
        }
    }
}

impl DriverDevice for CudaDevice {
    fn streams(&self) -> usize {
        self.streams.len()
    }

    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn DeviceMemory>> {
        let allocate = || CudaAllocation::new(&self.transfers, bytes, placement);
        let mut allocation = allocate();
        if let Err(Error::OutOfMemory(_)) = allocation {
            let has_freed = self.context.release_private_memory()?;
            if has_freed {
                allocation = allocate();
            }
        }
        Ok(Arc::new(allocation?))
    }

    fn import(&self, memory: &ForeignMemory) -> Option<Arc<dyn DeviceMemory>> {
        #[allow(irrefutable_let_patterns, reason = "other kinds come with other features")]
        let &ForeignMemory::CudaAddress(address) = memory else { return None };
        Some(Arc::new(CudaAllocation::borrowed(&self.transfers, address)?))
    }

    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput> {
        // SAFETY: the caller vouches for the code.
        unsafe { kernel::load(&self.context, code) }
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let (CudaStream { handle: stream, .. }, markers) = &self.streams[submission.stream];
        let watch = submission.is_timed.then(|| CudaTimer::new(&self.context)).transpose()?;
        // SAFETY: the caller vouches for the commands, and the markers let in one thread at a time.
        let fence = self.context.enter(|api| unsafe {
            for event in
                markers_to_wait_for(self.streams.iter().map(|(_, markers)| markers), submission)
            {
                api.cuStreamWaitEvent(stream.0, event.handle.0, 0).check()?;
            }
            markers.submit(|spare| {
                let marker = match spare {
                    Some(marker) => marker,
                    None => Arc::new(CudaEvent::new(&self.context, false)?),
                };
                if let Err(error) = self.enqueue_all(api, submission, &marker, watch.as_ref()) {
                    // No fence guards the commands that did start, so they must end here.
                    api.cuStreamSynchronize(stream.0).ignore();
                    return Err(error);
                }
                Ok(marker)
            })
        })?;
        Ok(Submitted { fence, timer: watch.map(|watch| Box::new(watch) as _) })
    }

    fn completed(&self, stream: usize) -> Result<StreamFence> {
        self.streams[stream].1.completed()
    }

    fn wait(&self, stream: usize, fence: StreamFence) -> Result<()> {
        self.streams[stream].1.wait(fence)
    }
}
