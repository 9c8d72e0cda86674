//! Copies between the device and the host's ordinary memory.
//!
//! Only pinned memory crosses the bus. The driver goes through its own on one thread, which is
//! slower than the bus, so a large copy is shared among threads that each have some.

use std::ffi::c_void;
use std::sync::Arc;
use std::thread;

use super::api::{Handle, output};
use super::context::{Context, Stream};
use crate::Result;
use crate::sync::Mutex;

const PIECE_BYTES: usize = 2 << 20;
/// A copy has a thread for each so many bytes.
const BYTES_PER_THREAD: usize = 8 << 20;
const MOST_THREADS: usize = 8;

pub struct Transfers {
    pub stream: Stream,
    cores: usize,
    spare: Mutex<Vec<Stage>>,
}

/// Pinned memory for one piece.
struct Stage {
    stream: Stream,
    memory: Handle<c_void>,
}

/// The plain copy functions would do, but that they wait for the program's default stream, and may
/// return before the bytes have reached the device.
///
/// # Safety
/// The device has so many bytes there, and nothing else uses them.
unsafe fn upload(stream: &Stream, to: u64, from: *const c_void, bytes: usize) -> Result<()> {
    // SAFETY: the caller's, and the copy ends here.
    stream.context.enter(|api| unsafe {
        api.cuMemcpyHtoDAsync_v2(to, from, bytes, stream.handle.0).check()?;
        api.cuStreamSynchronize(stream.handle.0).check()
    })
}

/// # Safety
/// As for [`upload`].
unsafe fn download(stream: &Stream, to: *mut c_void, from: u64, bytes: usize) -> Result<()> {
    // SAFETY: the caller's, and the copy ends here.
    stream.context.enter(|api| unsafe {
        api.cuMemcpyDtoHAsync_v2(to, from, bytes, stream.handle.0).check()?;
        api.cuStreamSynchronize(stream.handle.0).check()
    })
}

impl Transfers {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self { stream: Stream::new(context)?, cores, spare: Mutex::default() })
    }

    /// # Safety
    /// As for [`upload`].
    pub unsafe fn write(&self, address: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller's. A stage has room for a piece.
        unsafe {
            let Some(stages) = self.stages_for(from.len()) else {
                return upload(&self.stream, address, from.as_ptr().cast(), from.len());
            };
            self.share(
                stages,
                address,
                from.chunks(PIECE_BYTES),
                |Stage { stream, memory }, address, piece| {
                    memory.0.copy_from_nonoverlapping(piece.as_ptr().cast(), piece.len());
                    upload(stream, address, memory.0, piece.len())
                },
            )
        }
    }

    /// # Safety
    /// As for [`upload`].
    pub unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's. A stage has room for a piece.
        unsafe {
            let Some(stages) = self.stages_for(to.len()) else {
                return download(&self.stream, to.as_mut_ptr().cast(), address, to.len());
            };
            self.share(
                stages,
                address,
                to.chunks_mut(PIECE_BYTES),
                |Stage { stream, memory }, address, piece| {
                    download(stream, memory.0, address, piece.len())?;
                    memory.0.copy_to_nonoverlapping(piece.as_mut_ptr().cast(), piece.len());
                    Ok(())
                },
            )
        }
    }

    /// One for each thread. `None` if the driver's own way is as good, or is all that there is
    /// memory for.
    fn stages_for(&self, bytes: usize) -> Option<Vec<Stage>> {
        let threads = Some((bytes / BYTES_PER_THREAD).min(self.cores).min(MOST_THREADS))
            .filter(|&threads| threads > 1)?;
        (0..threads)
            .map(|_| self.spare.lock().pop().or_else(|| Stage::new(&self.stream.context).ok()))
            .collect()
    }

    fn share<P>(
        &self,
        stages: Vec<Stage>,
        address: u64,
        pieces: impl Iterator<Item = P> + Send,
        copy: impl Fn(&Stage, u64, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces = Mutex::new((address..).step_by(PIECE_BYTES).zip(pieces));
        let work = |stage| {
            std::iter::from_fn(|| pieces.lock().next())
                .try_for_each(|(address, piece)| copy(stage, address, piece))
        };
        let outcome = thread::scope(|scope| {
            // The others take on the pieces of a thread that cannot be started.
            let start =
                |stage| thread::Builder::new().spawn_scoped(scope, move || work(stage)).ok();
            let helpers: Vec<_> = stages[1..].iter().filter_map(start).collect();
            let own = work(&stages[0]);
            helpers
                .into_iter()
                .map(|helper| helper.join().expect("a copy does not panic"))
                .fold(own, Result::and)
        });
        self.spare.lock().extend(stages);
        outcome
    }
}

impl Stage {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let stream = Stream::new(context)?;
        // SAFETY: the call writes its output.
        let memory = context.enter(|api| unsafe {
            output(|pointer| api.cuMemHostAlloc(pointer, PIECE_BYTES, 0))
        })?;
        Ok(Self { stream, memory: Handle(memory) })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and each copy has been waited for.
        self.stream.context.clean_up(|api| unsafe { api.cuMemFreeHost(self.memory.0) });
    }
}
