//! The values that the `clGet...Info` calls return.

use opencl_sys::{CL_INVALID_VALUE, CL_NAME_VERSION_MAX_NAME_SIZE, cl_uint};

use super::{Id, Out};
use crate::{Result, require};

/// The bytes of one value.
pub struct Answer(Vec<u8>);

impl Answer {
    pub fn list<T: bytemuck::Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).into())
    }

    pub fn ids<T>(ids: impl IntoIterator<Item = Id<T>>) -> Self {
        Self::list(&Vec::from_iter(ids.into_iter().map(Id::address)))
    }

    /// Writes the value and its size to the caller's pointers. `room` is the size of `value`.
    pub fn deliver(self, room: usize, value: Out<u8>, size: Out<usize>) -> Result {
        require(value.is_null() || room >= self.0.len(), CL_INVALID_VALUE)?;
        size.set(self.0.len());
        value.set_all(self.0);
        Ok(())
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Answer {
            fn from(number: $ty) -> Self {
                Self::list(&[number])
            }
        }
    )*};
}
numbers!(i32, u32, u64, usize);

impl From<bool> for Answer {
    fn from(truth: bool) -> Self {
        cl_uint::from(truth).into()
    }
}

impl From<&str> for Answer {
    fn from(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T> From<Id<T>> for Answer {
    fn from(id: Id<T>) -> Self {
        id.address().into()
    }
}

pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

/// Returns an array of `cl_name_version`.
pub fn named_versions<'a>(all: impl IntoIterator<Item = (&'a str, u32)>) -> Answer {
    let entry = |(name, version): (&'a str, u32)| {
        let name = name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE);
        version.to_ne_bytes().into_iter().chain(name)
    };
    Answer(all.into_iter().flat_map(entry).collect())
}
