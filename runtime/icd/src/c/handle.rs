//! OpenCL's handles, and their reference counts.
//!
//! A handle's memory is never freed, and is used again only after many other handles. So a stale
//! handle gets an error, where the loader would otherwise jump through freed memory.

use std::any::Any;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock, Weak};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_int, cl_uint};
use petrary::fork::PerProcess;
use petrary::sync::Mutex;

use crate::Result;
use crate::table::TABLE;

/// The number of free slots that must be waiting before the oldest is used again.
const RESTING_SLOTS: usize = 1024;

fn free_slots() -> &'static Mutex<VecDeque<&'static HandleSlot>> {
    static FREE: PerProcess<Mutex<VecDeque<&'static HandleSlot>>> = PerProcess::new();
    FREE.get_or_init(Mutex::default)
}

/// The memory that a handle points to.
#[repr(C)]
struct HandleSlot {
    /// The dispatch table, through which the loader calls.
    table: &'static cl_icd_dispatch,
    state: Mutex<SlotState>,
    /// The object, if it is the platform or a device. Those are found without the lock, which a
    /// fork could leave locked for the child.
    lasting: OnceLock<Arc<dyn Any + Send + Sync>>,
}

#[derive(Default)]
struct SlotState {
    object: Option<Weak<dyn Any + Send + Sync>>,
    /// The number of the program's references, which together hold `held`.
    count: cl_uint,
    held: Option<Arc<dyn Any + Send + Sync>>,
}

/// An object's ownership of its slot.
pub struct OwnedHandle(&'static HandleSlot);

/// A handle as the program has it, such as a `cl_mem`. It may be null, stale or of another type.
#[repr(transparent)]
pub struct ClId<T>(*const HandleSlot, PhantomData<T>);

/// An OpenCL object, which the program knows by a handle.
pub trait ClObject: Any + Send + Sync + Sized {
    /// The error for a handle that is not of this type.
    const INVALID: cl_int;

    fn handle(&self) -> &OwnedHandle;

    fn id(&self) -> ClId<Self> {
        ClId(self.handle().0, PhantomData)
    }

    fn references(&self) -> cl_uint {
        self.handle().0.state.lock().count
    }

    /// Adds a reference for the program, and returns the handle.
    fn retained(self: Arc<Self>) -> ClId<Self> {
        let id = self.id();
        let mut state = self.handle().0.state.lock();
        state.count += 1;
        state.held = Some(self);
        id
    }
}

/// Creates an object with a new handle, to which the program has no reference yet.
pub fn create<T: ClObject>(make: impl FnOnce(OwnedHandle) -> T) -> Arc<T> {
    let mut free = free_slots().lock();
    let rested = if free.len() > RESTING_SLOTS { free.pop_front() } else { None };
    drop(free);
    let slot = rested.unwrap_or_else(|| {
        Box::leak(Box::new(HandleSlot {
            table: &TABLE,
            state: Mutex::default(),
            lasting: OnceLock::new(),
        }))
    });
    let object = Arc::new(make(OwnedHandle(slot)));
    slot.state.lock().object = Some(Arc::downgrade(&object) as _);
    object
}

/// Creates an object that lasts as long as the process.
pub fn create_for_good<T: ClObject>(make: impl FnOnce(OwnedHandle) -> T) -> Arc<T> {
    let object = create(make);
    _ = object.handle().0.lasting.set(object.clone());
    object
}

pub fn retain<T: ClObject>(id: ClId<T>) -> Result {
    id.get()?.retained();
    Ok(())
}

pub fn release<T: ClObject>(id: ClId<T>) -> Result {
    let object = id.get()?;
    let mut state = object.handle().0.state.lock();
    state.count = state.count.checked_sub(1).ok_or(T::INVALID)?;
    if state.count == 0 {
        state.held = None;
    }
    Ok(())
}

impl Drop for OwnedHandle {
    fn drop(&mut self) {
        self.0.state.lock().object = None;
        free_slots().lock().push_back(self.0);
    }
}

impl<T> ClId<T> {
    pub const NULL: Self = Self(std::ptr::null(), PhantomData);

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }
}

impl<T: ClObject> ClId<T> {
    /// Returns the handle's object, or the type's error code.
    pub fn get(self) -> Result<Arc<T>> {
        // SAFETY: the objects of every platform start with a pointer to their table.
        let table = unsafe { self.0.cast::<*const cl_icd_dispatch>().as_ref() };
        if !table.is_some_and(|&table| std::ptr::eq(table, &*TABLE)) {
            return Err(T::INVALID);
        }
        // SAFETY: an object with our table is a slot, and slots are never freed.
        let slot = unsafe { &*self.0 };
        let object =
            slot.lasting.get().cloned().or_else(|| slot.state.lock().object.as_ref()?.upgrade());
        object.and_then(|object| object.downcast().ok()).ok_or(T::INVALID)
    }
}

impl<T> Clone for ClId<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ClId<T> {}

// SAFETY: a slot lives for ever, and locks its state.
unsafe impl<T> Send for ClId<T> {}
