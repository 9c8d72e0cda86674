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

pub use answer::{InfoValue, named_versions, version};
pub use handle::{ClId, ClObject, OwnedHandle, create, create_for_good, release, retain};
use opencl_sys::{CL_INVALID_VALUE, cl_uint};

use crate::{Result, require};

/// A pointer to values that the caller passes in. It may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct InPointer<T>(*const T);

/// A pointer for results. The caller may pass null, and then nothing is written.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct OutPointer<T>(*mut T);

/// The pointer that the caller wants passed back to its callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserData(*mut c_void);

// SAFETY: nothing here looks behind the pointer, and OpenCL lets any thread call back.
unsafe impl Send for UserData {}
// SAFETY: nothing here looks behind the pointer.
unsafe impl Sync for UserData {}

impl UserData {
    /// Refuses user data that comes without a callback.
    pub fn check_for<F>(self, callback: &Option<F>) -> Result {
        require(callback.is_some() || self.0.is_null(), CL_INVALID_VALUE)
    }
}

impl<T: Copy> InPointer<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Returns `count` values, or `None` if the pointer is null.
    pub fn slice<'a>(self, count: usize) -> Option<&'a [T]> {
        // SAFETY: OpenCL demands that the pointer leads to this many values.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// Returns `count` values, or `None` unless the pointer is null exactly when the count is zero.
    pub fn list<'a>(self, count: cl_uint) -> Option<&'a [T]> {
        (self.is_null() == (count == 0)).then(|| self.slice(count as usize).unwrap_or_default())
    }

    pub fn first(self) -> Option<T> {
        // SAFETY: OpenCL demands that the pointer leads to a value. A kernel's argument need not be
        // aligned.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn cast<U>(self) -> InPointer<U> {
        InPointer(self.0.cast())
    }
}

impl InPointer<u64> {
    /// Returns a list of properties, with the zero that ends it. It is empty for a null pointer.
    pub fn properties(self) -> Vec<u64> {
        let mut ends = (0..).step_by(2).map_while(|index| self.slice(index + 1));
        ends.find(|words| words.last() == Some(&0)).unwrap_or_default().to_vec()
    }
}

/// Returns the names and values of a list of properties, or `None` if a name comes twice.
pub fn pairs(properties: &[u64]) -> Option<&[[u64; 2]]> {
    let pairs = properties.as_chunks().0;
    (0..pairs.len())
        .all(|index| pairs[..index].iter().all(|[name, _]| *name != pairs[index][0]))
        .then_some(pairs)
}

impl InPointer<c_char> {
    pub fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: OpenCL demands that the pointer leads to a C string.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn text<'a>(self) -> Option<Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

impl<T> OutPointer<T> {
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
        if self.is_null() {
            return;
        }
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: OpenCL demands that the pointer has room for the results.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    /// Returns the pointer as an input, for a parameter through which the caller also passes values
    /// in.
    pub fn given(&self) -> InPointer<T> {
        InPointer(self.0)
    }
}

/// A pointer into the program's own memory, or into ours that the program has mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct HostPointer(pub *mut u8);

// SAFETY: the value is only an address, and each use says why it is valid.
unsafe impl Send for HostPointer {}
// SAFETY: the value is only an address.
unsafe impl Sync for HostPointer {}

impl HostPointer {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    /// # Safety
    /// The pointer leads to `count` bytes, and nothing changes them while the slice is used.
    pub unsafe fn bytes<'a>(self, count: usize) -> &'a [u8] {
        // SAFETY: the caller vouches for the bytes.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }

    /// # Safety
    /// The pointer leads to `count` bytes, and nothing else uses them while the slice is used.
    pub unsafe fn bytes_mut<'a>(self, count: usize) -> &'a mut [u8] {
        // SAFETY: the caller vouches for the bytes.
        unsafe { std::slice::from_raw_parts_mut(self.0, count) }
    }
}
