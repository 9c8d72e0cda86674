//! The types that are copied between host and device as raw bytes.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use half::{bf16, f16};
use petrary_jit::ir::Number;

use crate::error::{Error, Result};

/// A type that a buffer can hold, and that a kernel can take by value: a number, an array of them,
/// or a struct of yours.
///
/// An OpenCL vector is an array: `[f32; 4]` is `float4`, and also `float3`, which has the same
/// size. `half` is [`f16`](crate::f16), or its bits as `u16`, and `long long` is `i128`.
///
/// ```
/// #[derive(Clone, Copy, petrary::Plain)]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 2],
///     charge: i32,
/// }
/// ```
///
/// # Safety
/// The type has no padding, and every pattern of bits is a valid value.
#[diagnostic::on_unimplemented(
    message = "a buffer or a `Plain` struct cannot hold `{Self}`",
    note = "they hold numbers, arrays, and structs with `#[derive(Plain)]`: types for which any \
         bytes are a value"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The one number type that this type consists of, if that is known. Evaluating the constant
    /// also runs the derive's check for padding.
    #[doc(hidden)]
    const NUMBER: Option<Number> = None;
}

macro_rules! numbers {
    ($($ty:ty = $number:ident),*) => {$(
        // SAFETY: a number has no padding, and no invalid bits.
        unsafe impl Plain for $ty {
            const NUMBER: Option<Number> = Some(Number::$number);
        }
    )*};
}
numbers!(
    i8 = I8,
    u8 = U8,
    i16 = I16,
    u16 = U16,
    i32 = I32,
    u32 = U32,
    i64 = I64,
    u64 = U64,
    f16 = F16,
    bf16 = BF16,
    f32 = F32,
    f64 = F64
);
numbers!(isize = I64, usize = U64);

// SAFETY: a number has no padding, and no invalid bits.
unsafe impl Plain for i128 {}
// SAFETY: the same holds.
unsafe impl Plain for u128 {}

const _: () = assert!(
    usize::BITS == 64 && cfg!(target_endian = "little"),
    "Petrary needs a 64-bit little-endian host"
);

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const NUMBER: Option<Number> = T::NUMBER;
}

pub(crate) fn as_bytes<T: Plain>(values: &[T]) -> &[u8] {
    // Evaluate the derive's check for padding.
    _ = T::NUMBER;
    // SAFETY: plain values have no padding, so all their bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

pub(crate) fn as_bytes_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // Evaluate the derive's check for padding.
    _ = T::NUMBER;
    // SAFETY: plain values have no padding, and any bytes that are written make valid values.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// Returns `len` zeroed values. Unlike `vec!`, it returns an error if the host is out of memory.
pub(crate) fn zeroed<T: Plain>(len: usize) -> Result<Vec<T>> {
    let out_of_memory = || Error::no_host_memory(len as u128 * size_of::<T>() as u128);
    let layout = Layout::array::<T>(len).map_err(|_| out_of_memory())?;
    if layout.size() == 0 {
        // SAFETY: any bits are a valid plain value, so zeros are.
        return Ok(vec![unsafe { std::mem::zeroed() }; len]);
    }
    // SAFETY: the size is not zero.
    let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(out_of_memory)?;
    // SAFETY: the global allocator has given room for just that many values, and zeros are plain
    // values.
    Ok(unsafe { Vec::from_raw_parts(start.as_ptr().cast(), len, len) })
}
