//! The boundary with C.
//!
//! The types here have the layout of C's parameters, and only a call from C makes one. Their
//! methods rely on what OpenCL demands of that call, and on being given the count that came with
//! the pointer.

mod answer;
pub mod entry;
mod floats;
mod handle;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

pub use answer::{Answer, named_versions, version};
pub use handle::{Handle, Id, Object, create, create_for_good, release, retain};
use opencl_sys::{CL_INVALID_VALUE, cl_uint};

use crate::{Result, require};

/// Values that the caller gives.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

/// A place for results, which the caller may leave out.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// What the caller wants handed back to its callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserData(*mut c_void);

// SAFETY: nothing here looks behind the pointer, and OpenCL lets any thread call back.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    /// There is no data without a callback.
    pub fn check_for<F>(self, callback: &Option<F>) -> Result {
        require(callback.is_some() || self.0.is_null(), CL_INVALID_VALUE)
    }
}

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// `None` for null.
    pub fn slice<'a>(self, count: usize) -> Option<&'a [T]> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// `None` unless it is null exactly when the count is zero.
    pub fn list<'a>(self, count: cl_uint) -> Option<&'a [T]> {
        (self.is_null() == (count == 0)).then(|| self.slice(count as usize).unwrap_or_default())
    }

    pub fn first(self) -> Option<T> {
        // SAFETY: see the module. Arguments of kernels need not be aligned.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<u64> {
    /// A list of names and values, with the zero that ends it; empty for null.
    pub fn properties(self) -> Vec<u64> {
        let mut ends = (0..).step_by(2).map_while(|index| self.slice(index + 1));
        ends.find(|words| words.last() == Some(&0)).unwrap_or_default().to_vec()
    }
}

/// The names and values of a list of properties. `None` if a name comes twice.
pub fn pairs(properties: &[u64]) -> Option<&[[u64; 2]]> {
    let pairs = properties.as_chunks().0;
    (0..pairs.len())
        .all(|index| pairs[..index].iter().all(|[name, _]| *name != pairs[index][0]))
        .then_some(pairs)
}

impl In<c_char> {
    pub fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: see the module.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn text<'a>(self) -> Option<Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

impl<T> Out<T> {
    pub fn none() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) {
        self.set_all([value]);
    }

    pub fn set_all(&self, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate().take_while(|_| !self.is_null()) {
            // SAFETY: see the module.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    /// For a parameter through which the caller also gives something.
    pub fn given(&self) -> In<T> {
        In(self.0)
    }
}

/// The program's own memory, or ours that it has mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Host(pub *mut u8);

// SAFETY: it is only an address, and each use says why it is valid.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    /// # Safety
    /// So many bytes are there, and nothing changes them while the slice is used.
    pub unsafe fn bytes<'a>(self, count: usize) -> &'a [u8] {
        // SAFETY: the caller's.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }

    /// # Safety
    /// So many bytes are there, and nothing else uses them while the slice is used.
    pub unsafe fn bytes_mut<'a>(self, count: usize) -> &'a mut [u8] {
        // SAFETY: the caller's.
        unsafe { std::slice::from_raw_parts_mut(self.0, count) }
    }
}
