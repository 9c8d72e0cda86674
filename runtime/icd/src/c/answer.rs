//! The values that the `clGet...Info` calls return.

use opencl_sys::{CL_INVALID_VALUE, CL_NAME_VERSION_MAX_NAME_SIZE, cl_uint};

use super::{ClId, OutPointer};
use crate::{Result, require};

/// The bytes of one value.
pub struct InfoValue(Vec<u8>);

impl InfoValue {
    pub fn list<T: bytemuck::Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).into())
    }

    pub fn ids<T>(ids: impl IntoIterator<Item = ClId<T>>) -> Self {
        Self::list(&Vec::from_iter(ids.into_iter().map(ClId::address)))
    }

    /// Writes the value and its size to the caller's pointers. `room` is the size of `value`.
    pub fn deliver(self, room: usize, value: OutPointer<u8>, size: OutPointer<usize>) -> Result {
        require(value.is_null() || room >= self.0.len(), CL_INVALID_VALUE)?;
        size.set(self.0.len());
        value.set_all(self.0);
        Ok(())
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl From<$ty> for InfoValue {
            fn from(number: $ty) -> Self {
                Self::list(&[number])
            }
        }
    )*};
}
numbers!(i32, u32, u64, usize);

impl From<bool> for InfoValue {
    fn from(truth: bool) -> Self {
        cl_uint::from(truth).into()
    }
}

impl From<&str> for InfoValue {
    fn from(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }
}

impl From<String> for InfoValue {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T> From<ClId<T>> for InfoValue {
    fn from(id: ClId<T>) -> Self {
        id.address().into()
    }
}

pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

/// Returns an array of `cl_name_version`.
pub fn named_versions<'a>(all: impl IntoIterator<Item = (&'a str, u32)>) -> InfoValue {
    let entry = |(name, version): (&'a str, u32)| {
        let name = name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE);
        version.to_ne_bytes().into_iter().chain(name)
    };
    InfoValue(all.into_iter().flat_map(entry).collect())
}
