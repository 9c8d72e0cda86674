//! The `cuda` driver, which needs NVIDIA's driver library and no toolkit. The library is opened at
//! run time.
//!
//! - It works in the device's primary context, as the CUDA runtime and most libraries do, so
//!   addresses can be shared.
//! - The argument block is the entry's one parameter, or it has none.
//! - There is an event behind each submission. The copies behind [`Memory::read`] and
//!   [`Memory::write`] have streams of their own.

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
use api::Api;
use context::{Context, Event, Stopwatch, Stream};
use cudarc::driver::sys::CUstream;
use graph::Graph;
use kernel::Function;
use memory::Allocation;
use transfers::Transfers;

use crate::markers::{Markers, awaited};
use crate::{
    Code, Command, Device, Error, Fence, Import, Loaded, MAX_STREAMS, Memory, Placement, Result,
    Submission, Submitted, own,
};

struct CudaDevice {
    context: Arc<Context>,
    streams: Vec<(Stream, Markers<Event>)>,
    transfers: Arc<Transfers>,
}

impl CudaDevice {
    fn new(context: Arc<Context>) -> Result<Self> {
        let streams = (0..MAX_STREAMS)
            .map(|_| Ok((Stream::new(&context)?, Markers::new())))
            .collect::<Result<_>>()?;
        Ok(Self { streams, transfers: Arc::new(Transfers::new(&context)?), context })
    }

    /// # Safety
    /// As for [`Device::submit`], and the context is current.
    unsafe fn enqueue(&self, api: &Api, stream: CUstream, command: &Command) -> Result<()> {
        let address =
            |memory: &Arc<dyn Memory>, offset: u64| own::<Allocation>(&**memory).address + offset;
        // SAFETY: the caller vouches for the objects and the ranges.
        unsafe {
            match *command {
                Command::Dispatch(ref dispatch) => {
                    own::<Function>(&*dispatch.kernel).launch(api, stream, dispatch)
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
                    || Graph::new(api, &self.context, dispatches),
                    |graph| graph.launch(api, stream, dispatches),
                ),
            }
        }
    }

    /// # Safety
    /// As for [`Self::enqueue`], and no other thread submits to the stream meanwhile.
    unsafe fn enqueue_all(
        &self,
        api: &Api,
        submission: &Submission<'_>,
        marker: &Event,
        watch: Option<&Stopwatch>,
    ) -> Result<()> {
        let stream = self.streams[submission.stream].0.handle.0;
        let peer = submission.peer.map(std::ptr::with_exposed_provenance_mut);
        let marker = marker.handle.0;
        // SAFETY: the caller's. A wait keeps to what its event stood for when it was enqueued.
        unsafe {
            if let Some(peer) = peer {
                api.cuEventRecord(marker, peer).check()?;
                api.cuStreamWaitEvent(stream, marker, 0).check()?;
            }
            watch
                .map_or(Ok(()), |watch| api.cuEventRecord(watch.start.handle.0, stream).check())?;
            submission
                .commands
                .iter()
                .try_for_each(|command| self.enqueue(api, stream, command))?;
            watch.map_or(Ok(()), |watch| api.cuEventRecord(watch.end.handle.0, stream).check())?;
            api.cuEventRecord(marker, stream).check()?;
            if cfg!(windows) {
                // There the driver holds launches back in batches until something asks about them.
                api.cuEventQuery(marker).ignore();
            }
            peer.map_or(Ok(()), |peer| api.cuStreamWaitEvent(peer, marker, 0).check())
        }
    }
}

impl Device for CudaDevice {
    fn streams(&self) -> usize {
        self.streams.len()
    }

    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn Memory>> {
        let allocate = || Allocation::new(&self.transfers, bytes, placement);
        let allocation = match allocate() {
            Err(Error::OutOfMemory(_)) if self.context.release_private_memory()? => allocate(),
            outcome => outcome,
        };
        Ok(Arc::new(allocation?))
    }

    fn import(&self, memory: &Import) -> Option<Arc<dyn Memory>> {
        #[allow(irrefutable_let_patterns, reason = "other kinds come with other features")]
        let &Import::CudaAddress(address) = memory else { return None };
        Some(Arc::new(Allocation::borrowed(&self.transfers, address)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        unsafe { kernel::load(&self.context, code) }
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let (Stream { handle: stream, .. }, markers) = &self.streams[submission.stream];
        let watch = submission.is_timed.then(|| Stopwatch::new(&self.context)).transpose()?;
        // SAFETY: the caller vouches for the commands, and the markers let in one thread at a time.
        let fence = self.context.enter(|api| unsafe {
            for event in awaited(self.streams.iter().map(|(_, markers)| markers), submission) {
                api.cuStreamWaitEvent(stream.0, event.handle.0, 0).check()?;
            }
            markers.submit(|spare| {
                let marker =
                    spare.map_or_else(|| Event::new(&self.context, false).map(Arc::new), Ok)?;
                // After a failure no fence guards the commands that did start.
                let finish = |_: &_| api.cuStreamSynchronize(stream.0).ignore();
                self.enqueue_all(api, submission, &marker, watch.as_ref())
                    .inspect_err(finish)
                    .map(|()| marker)
            })
        })?;
        Ok(Submitted { fence, timer: watch.map(|watch| Box::new(watch) as _) })
    }

    fn completed(&self, stream: usize) -> Result<Fence> {
        self.streams[stream].1.completed()
    }

    fn wait(&self, stream: usize, fence: Fence) -> Result<()> {
        self.streams[stream].1.wait(fence)
    }
}
