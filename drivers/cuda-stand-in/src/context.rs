//! A device's primary context, with every object that lives between its first retain and its last
//! release.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::api::CuGraphNode;
use crate::error::{Code, Error, Result};
use crate::machine::Heap;
use crate::ptx::DecodedModule;
use crate::streams::{CuStreams, StreamPoint};

/// Any of the API's opaque pointers.
pub type Handle = usize;

#[derive(Default)]
pub struct CuContext {
    pub device: usize,
    /// The devices to which peer access is enabled.
    pub peers: Vec<usize>,
    pub heap: Heap,
    pub streams: CuStreams,
    pub events: HandleTable<CuEvent>,
    pub modules: HandleTable<Arc<DecodedModule>>,
    pub kernels: HandleTable<CuFunction>,
    pub graphs: HandleTable<Vec<CuGraphNode>>,
    pub instances: HandleTable<Vec<CuGraphNode>>,
    /// The fault that ended all work.
    pub fault: Option<Error>,
}

#[derive(Default)]
pub struct CuEvent {
    /// The point in a stream at which the event was last recorded.
    pub recorded: Option<StreamPoint>,
    /// How often the event has been queried since it was recorded.
    pub queries: u32,
    /// Whether a wait for the event sleeps, as opposed to spinning.
    pub blocks: bool,
    /// The time at which the stream reached the event; `None` if timing is disabled.
    pub time: Option<Arc<OnceLock<Instant>>>,
}

pub struct CuFunction {
    pub module: Handle,
    pub function: usize,
    pub max_dynamic_shared_bytes: u64,
}

/// Objects by handle. No handle is ever used twice, not even for another kind of object.
pub struct HandleTable<T>(FxHashMap<Handle, T>);

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> HandleTable<T> {
    pub fn insert(&mut self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or_else(Self::unknown)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or_else(Self::unknown)
    }

    fn unknown() -> Error {
        Code::InvalidHandle
            .because(format!("the handle names no live {}", std::any::type_name::<T>()))
    }
}

impl CuContext {
    /// Runs a stream's work up to `point`, with all the work that it waits for.
    pub fn reach(&mut self, point: StreamPoint) -> Result<()> {
        let Err(mut fault) = self.streams.run_to(point, &mut self.heap) else { return Ok(()) };
        fault.code = crate::options::fault_code().unwrap_or(fault.code);
        self.fault = Some(fault.clone());
        Err(fault)
    }
}
