//! The `cuda` driver, which needs NVIDIA's driver library and no toolkit. The library is opened at run time.
//!
//! - It works in the device's primary context, as the CUDA runtime and most libraries do, so addresses can be shared.
//! - The argument block is the entry's one parameter, or it has none.
//! - All work goes to one stream, with an event behind each submission. The copies behind [`Memory::read`] and
//!   [`Memory::write`] have a second stream.

mod adapter;
mod api;
mod context;
mod kernel;
mod memory;

use std::sync::Arc;

pub(crate) use adapter::discover;
use api::Api;
use context::{Context, Event, Stream};
use kernel::Function;
use memory::Allocation;

use crate::markers::Markers;
use crate::{Code, Command, Device, Fence, Loaded, Memory, Placement, Result, own};

struct CudaDevice {
    work: Stream,
    transfers: Arc<Stream>,
    markers: Markers<Event>,
}

impl CudaDevice {
    fn new(context: Arc<Context>) -> Result<Self> {
        Ok(Self { work: Stream::new(&context)?, transfers: Arc::new(Stream::new(&context)?), markers: Markers::new() })
    }

    /// # Safety
    /// As for [`Device::submit`]. The context is current, and no other thread submits meanwhile.
    unsafe fn enqueue(&self, api: &Api, commands: &[Command<'_>], marker: &Event) -> Result<()> {
        let stream = self.work.handle.0;
        let address = |memory: &dyn Memory, offset: u64| own::<Allocation>(memory).address + offset;
        // SAFETY: the caller vouches for the objects and the ranges.
        unsafe {
            for command in commands {
                match *command {
                    Command::Dispatch(ref dispatch) => own::<Function>(dispatch.kernel).launch(api, stream, dispatch),
                    Command::Copy { from, from_offset, to, to_offset, bytes } => {
                        let (to, from) = (address(to, to_offset), address(from, from_offset));
                        api.cuMemcpyAsync(to, from, bytes as usize, stream).check()
                    }
                    Command::Fill { memory, offset, bytes, word } => {
                        api.cuMemsetD32Async(address(memory, offset), word, bytes as usize / 4, stream).check()
                    }
                }?;
            }
            api.cuEventRecord(marker.handle.0, stream).check()?;
            if cfg!(windows) {
                // There the driver holds launches back in batches until something asks about them.
                api.cuEventQuery(marker.handle.0).ignore();
            }
        }
        Ok(())
    }
}

impl Device for CudaDevice {
    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(Allocation::new(&self.transfers, bytes, placement)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        unsafe { kernel::load(&self.work.context, code) }
    }

    unsafe fn submit(&self, commands: &[Command<'_>]) -> Result<Fence> {
        let context = &self.work.context;
        context.enter(|api| {
            // SAFETY: the caller vouches for the commands, and the markers let in one thread at a time.
            self.markers.submit(|spare| unsafe {
                let marker = spare.map_or_else(|| Event::new(context).map(Arc::new), Ok)?;
                // After a failure no fence guards the commands that did start.
                let finish = |_: &_| api.cuStreamSynchronize(self.work.handle.0).ignore();
                self.enqueue(api, commands, &marker).inspect_err(finish).map(|()| marker)
            })
        })
    }

    fn completed(&self) -> Result<Fence> {
        self.markers.completed()
    }

    fn wait(&self, fence: Fence) -> Result<()> {
        self.markers.wait(fence)
    }
}
