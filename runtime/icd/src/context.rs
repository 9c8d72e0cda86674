//! Contexts, and how Petrary's errors reach the program.

use std::ffi::{CString, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use opencl_sys::*;
use petrary::Error;
use petrary::sync::Mutex;

use crate::c::{ClId, ClObject, InPointer, InfoValue, OwnedHandle, UserData, create, pairs};
use crate::device::{self, ClDevice};
use crate::later::{Destructor, Destructors};
use crate::platform::PLATFORM;
use crate::queue::ClQueue;
use crate::svm::SvmAllocations;
use crate::{Result, callbacks, require};

type ContextCallback = extern "C-unwind" fn(*const c_char, *const c_void, usize, UserData);

pub struct ClContext {
    handle: OwnedHandle,
    pub devices: Vec<Arc<ClDevice>>,
    properties: Vec<u64>,
    notify: Option<(ContextCallback, UserData)>,
    /// The default device queue of each device.
    default_queues: Vec<Mutex<Weak<ClQueue>>>,
    /// Whether the program knows of a command or a user event that failed.
    pub has_failures: AtomicBool,
    /// The callbacks that are due and belong to no queue.
    pub callbacks: callbacks::PendingCallbacks,
    pub svm: SvmAllocations,
    last_message: Mutex<String>,
    destructors: Destructors<Self>,
}

impl ClObject for ClContext {
    const INVALID: cl_int = CL_INVALID_CONTEXT;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl Drop for ClContext {
    fn drop(&mut self) {
        self.destructors.call(self.id());
    }
}

/// Returns OpenCL's code for an error.
pub fn code_of(error: &Error) -> cl_int {
    match error {
        Error::Cancelled { .. } => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        Error::OutOfMemory { .. } => CL_MEM_OBJECT_ALLOCATION_FAILURE,
        _ => CL_OUT_OF_RESOURCES,
    }
}

impl ClContext {
    /// Returns `cpu` if that is the context's only device. Its buffers then never move, so the
    /// program can be given their addresses.
    pub fn lone_cpu(&self) -> Option<&petrary::Device> {
        match &self.devices[..] {
            [only] if only.own.id() == "cpu" => Some(&only.own),
            _ => None,
        }
    }

    /// Tells the program of an error, and returns its code. No code says as much as the message, so
    /// that goes to the context's callback, or else to standard error.
    pub fn report(&self, error: Error) -> cl_int {
        self.has_failures.store(true, Relaxed);
        let message = error.to_string();
        let previous = std::mem::replace(&mut *self.last_message.lock(), message.clone());
        let is_new = previous != message;
        let is_programs_own =
            matches!(error, Error::Cancelled { .. }) && message.starts_with("a signal");
        if is_new && !is_programs_own {
            self.tell(&message);
        }
        code_of(&error)
    }

    /// Gives a message to the context's callback, or else to standard error.
    pub fn tell(&self, message: &str) {
        match self.notify {
            Some((notify, data)) => {
                let text = CString::new(message.replace('\0', " ")).unwrap_or_default();
                self.callbacks
                    .add(callbacks::call(move || notify(text.as_ptr(), std::ptr::null(), 0, data)));
            }
            None => eprintln!("petrary: {message}"),
        }
    }

    pub fn default_queue(&self, device: &Arc<ClDevice>) -> &Mutex<Weak<ClQueue>> {
        &self.default_queues[self
            .devices
            .iter()
            .position(|own| own == device)
            .expect("the device is the context's")]
    }

    /// Fails unless the other context is this one.
    pub fn is(&self, other: &Self) -> Result {
        require(std::ptr::eq(self, other), CL_INVALID_CONTEXT)
    }
}

fn make(
    properties: InPointer<u64>,
    devices: impl FnOnce() -> Result<Vec<Arc<ClDevice>>>,
    notify: Option<ContextCallback>,
    data: UserData,
) -> Result<ClId<ClContext>> {
    let properties = properties.properties();
    for &[name, value] in pairs(&properties).ok_or(CL_INVALID_PROPERTY)? {
        match name as cl_context_properties {
            CL_CONTEXT_PLATFORM => {
                require(value == PLATFORM.id().address() as u64, CL_INVALID_PLATFORM)?
            }
            CL_CONTEXT_INTEROP_USER_SYNC => require(value <= 1, CL_INVALID_PROPERTY)?,
            _ => return Err(CL_INVALID_PROPERTY),
        }
    }
    data.check_for(&notify)?;
    let devices = devices()?;
    let context = create(|handle| ClContext {
        handle,
        default_queues: devices.iter().map(|_| Mutex::default()).collect(),
        devices,
        properties,
        notify: notify.map(|notify| (notify, data)),
        has_failures: AtomicBool::new(false),
        callbacks: callbacks::PendingCallbacks::default(),
        svm: SvmAllocations::default(),
        last_message: Mutex::default(),
        destructors: Destructors::default(),
    });
    Ok(context.retained())
}

pub fn create_with_devices(
    properties: InPointer<u64>,
    count: cl_uint,
    ids: InPointer<ClId<ClDevice>>,
    notify: Option<ContextCallback>,
    data: UserData,
) -> Result<ClId<ClContext>> {
    let devices = || {
        let mut devices = Vec::new();
        for id in ids.list(count).filter(|ids| !ids.is_empty()).ok_or(CL_INVALID_VALUE)? {
            let device = id.get()?;
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        Ok(devices)
    };
    make(properties, devices, notify, data)
}

pub fn create_from_type(
    properties: InPointer<u64>,
    kind: cl_device_type,
    notify: Option<ContextCallback>,
    data: UserData,
) -> Result<ClId<ClContext>> {
    make(properties, || device::of_type(kind), notify, data)
}

pub fn on_destruction(
    context: ClId<ClContext>,
    callback: Option<Destructor<ClContext>>,
    data: UserData,
) -> Result {
    context.get()?.destructors.add(callback, data)
}

pub fn info(context: ClId<ClContext>, name: cl_uint) -> Result<InfoValue> {
    let context = context.get()?;
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => context.references().into(),
        CL_CONTEXT_NUM_DEVICES => (context.devices.len() as cl_uint).into(),
        CL_CONTEXT_DEVICES => InfoValue::ids(context.devices.iter().map(|device| device.id())),
        CL_CONTEXT_PROPERTIES => InfoValue::list(&context.properties),
        _ => return Err(CL_INVALID_VALUE),
    })
}
