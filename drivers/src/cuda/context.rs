//! The device's primary context, and the streams and events in it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{
    CUctx_st, CUdevice, CUevent_flags, CUevent_st, CUlimit, CUresult, CUstream_flags, CUstream_st,
};

use super::api::{CallStatus, CudaApi, CudaHandle, FATAL_ERROR, output};
use crate::markers::FenceMarker;
use crate::sync::Mutex;
use crate::{Result, Timer};

/// A wait polls for this long before it sleeps, since waking takes longer than many kernels do.
const POLLING_TIME: Duration = Duration::from_micros(200);

/// The device's primary context, which is retained until this is dropped.
pub struct CudaContext {
    api: &'static CudaApi,
    pub device: CUdevice,
    pub handle: CudaHandle<CUctx_st>,
    /// The contexts for which [`Self::connect_to`] has been called.
    peers: Mutex<Vec<Weak<Self>>>,
    /// The private memory that each thread had reserved when the device was opened.
    first_stack_bytes: usize,
    /// The most private memory that any of our kernels needs.
    pub most_private_bytes: AtomicUsize,
}

impl CudaContext {
    pub fn retain(api: &'static CudaApi, device: CUdevice) -> Result<Arc<Self>> {
        if let Some(error) = FATAL_ERROR.get() {
            return Err(error.clone());
        }
        // SAFETY: the call writes its output.
        let handle =
            CudaHandle(unsafe { output(|context| api.cuDevicePrimaryCtxRetain(context, device)) }?);
        let mut context = Self {
            api,
            device,
            handle,
            peers: Mutex::default(),
            first_stack_bytes: 0,
            most_private_bytes: AtomicUsize::new(0),
        };
        context.first_stack_bytes = context.stack_bytes()?;
        Ok(Arc::new(context))
    }

    fn stack_bytes(&self) -> Result<usize> {
        // SAFETY: the call writes its output.
        self.enter(|api| unsafe {
            output(|bytes| api.cuCtxGetLimit(bytes, CUlimit::CU_LIMIT_STACK_SIZE))
        })
    }

    /// Frees the private memory that the driver has reserved for our launches, and returns whether
    /// there was any. This waits for all work on the device. A later launch reserves again what it
    /// needs.
    pub fn release_private_memory(&self) -> Result<bool> {
        let reserved = self.stack_bytes()?;
        // The driver rounds a reservation up. A reservation far beyond our needs is another
        // library's, which may count on it.
        let is_ours = reserved <= 2 * self.most_private_bytes.load(Relaxed);
        if reserved <= self.first_stack_bytes || !is_ours {
            return Ok(false);
        }
        self.enter(|api| {
            // SAFETY: the call takes no pointer.
            unsafe { api.cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, self.first_stack_bytes) }
                .check()
        })?;
        Ok(true)
    }

    /// Lets this device reach another's memory, if the hardware can. Without that, the driver
    /// stages copies between the two in the host's memory.
    pub fn connect_to(&self, peer: &Arc<Self>) -> Result<()> {
        let mut peers = self.peers.lock();
        let is_known = peers.iter().any(|known| known.as_ptr() == Arc::as_ptr(peer));
        if is_known || self.device == peer.device {
            return Ok(());
        }
        // SAFETY: the first call writes its output, and both contexts are retained.
        self.enter(|api| unsafe {
            if output(|can| api.cuDeviceCanAccessPeer(can, self.device, peer.device))? == 0 {
                return Ok(());
            }
            let status = api.cuCtxEnablePeerAccess(peer.handle.0, 0);
            // The program may have connected the two itself, and a GPU has only so many peers.
            let is_harmless = status.is(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
                || status.is(CUresult::CUDA_ERROR_TOO_MANY_PEERS);
            if is_harmless { Ok(()) } else { status.check() }
        })?;
        peers.retain(|known| known.strong_count() > 0);
        peers.push(Arc::downgrade(peer));
        Ok(())
    }

    /// Runs `work` with this context current. The thread's previous context is restored afterwards,
    /// because the program may use CUDA itself.
    #[inline]
    pub fn enter<T>(&self, work: impl FnOnce(&CudaApi) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained, and what is pushed is popped.
        unsafe {
            if output(|current| self.api.cuCtxGetCurrent(current))? == self.handle.0 {
                return work(self.api);
            }
            self.api.cuCtxPushCurrent_v2(self.handle.0).check()?;
            let result = work(self.api);
            self.api.cuCtxPopCurrent_v2(&mut std::ptr::null_mut()).ignore();
            result
        }
    }

    /// Makes a call that destroys an object, and ignores its result. Such a call fails only when
    /// the device is lost or the process is ending.
    pub fn clean_up(&self, call: impl FnOnce(&CudaApi) -> CallStatus<'_>) {
        let _ = self.enter(|api| call(api).check());
    }
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        // SAFETY: the context was retained once, and every object in it holds `self`.
        unsafe { self.api.cuDevicePrimaryCtxRelease_v2(self.device) }.ignore();
    }
}

/// A non-blocking stream: it neither waits for the program's default stream nor holds that up.
pub struct CudaStream {
    pub context: Arc<CudaContext>,
    pub handle: CudaHandle<CUstream_st>,
}

impl CudaStream {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes its output.
        let handle =
            context.enter(|api| unsafe { output(|stream| api.cuStreamCreate(stream, flags)) })?;
        Ok(Self { context: context.clone(), handle: CudaHandle(handle) })
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. Its work still completes.
        self.context.clean_up(|api| unsafe { api.cuStreamDestroy_v2(self.handle.0) });
    }
}

/// An event, which either keeps time or can be waited for.
pub struct CudaEvent {
    context: Arc<CudaContext>,
    pub handle: CudaHandle<CUevent_st>,
}

impl CudaEvent {
    pub fn new(context: &Arc<CudaContext>, is_timed: bool) -> Result<Self> {
        // Only events that keep no time are waited for. Without `BLOCKING_SYNC`, the driver spins a
        // core during a wait.
        let for_waiting = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
            | CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        let flags = if is_timed { 0 } else { for_waiting };
        // SAFETY: the call writes its output.
        let handle =
            context.enter(|api| unsafe { output(|event| api.cuEventCreate(event, flags)) })?;
        Ok(Self { context: context.clone(), handle: CudaHandle(handle) })
    }
}

impl FenceMarker for CudaEvent {
    fn is_reached(&self) -> Result<bool> {
        self.context.enter(|api| {
            // SAFETY: the event is alive.
            let outcome = unsafe { api.cuEventQuery(self.handle.0) };
            if outcome.is(CUresult::CUDA_ERROR_NOT_READY) {
                Ok(false)
            } else {
                outcome.check().map(|()| true)
            }
        })
    }

    fn wait(&self) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < POLLING_TIME {
            if self.is_reached()? {
                return Ok(());
            }
        }
        // SAFETY: the event is alive.
        self.context.enter(|api| unsafe { api.cuEventSynchronize(self.handle.0) }.check())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and need not have completed.
        self.context.clean_up(|api| unsafe { api.cuEventDestroy_v2(self.handle.0) });
    }
}

/// The two events that time a submission.
pub struct CudaTimer {
    pub start: CudaEvent,
    pub end: CudaEvent,
}

impl CudaTimer {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Ok(Self { start: CudaEvent::new(context, true)?, end: CudaEvent::new(context, true)? })
    }
}

impl Timer for CudaTimer {
    fn elapsed(&self) -> Result<Duration> {
        let start = self.start.handle.0;
        let end = self.end.handle.0;
        // SAFETY: both events are alive, and the call writes its output.
        let milliseconds = self
            .end
            .context
            .enter(|api| unsafe { output(|time| api.cuEventElapsedTime(time, start, end)) })?;
        Ok(Duration::from_nanos((f64::from(milliseconds) * 1e6) as u64))
    }
}
