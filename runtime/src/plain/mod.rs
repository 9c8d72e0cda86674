//! The types that are copied between host and device as raw bytes.

mod other_crates;

use std::alloc::{self, Layout};
use std::borrow::Cow;
use std::ptr::{self, NonNull};

use half::{bf16, f16};
use petrary_jit::ir::Number;

#[cfg(feature = "bytemuck")]
pub use self::other_crates::Pod;
use crate::error::{Error, Result};

/// A type that a buffer can hold, and that a kernel can take by value: a number, a `bool`, an
/// array of those, or a struct or enum of yours.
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
///
/// #[derive(Clone, Copy, petrary::Plain)]
/// #[repr(u32)]
/// enum Material {
///     Matte { albedo: [f32; 3] },
///     Light(f32),
/// }
/// ```
///
/// A buffer may hold bytes that are no `bool` or enum, after a data race, a cast or an OpenCL C
/// kernel. Both the host and blocks then read any byte but zero as `true`, and an unknown
/// discriminant as the first variant.
///
/// # Safety
/// For an impl of your own: the type has no padding, and every pattern of bits is a valid value.
#[diagnostic::on_unimplemented(
    message = "a buffer or a `Plain` struct cannot hold `{Self}`",
    note = "they hold numbers, `bool`, arrays, and structs and enums with `#[derive(Plain)]`"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The one number type that this type consists of, if that is known. Evaluating the constant
    /// also runs the derive's check for padding.
    #[doc(hidden)]
    const NUMBER: Option<Number> = None;

    /// Whether the type has padding, or patterns of bits that are not valid.
    #[doc(hidden)]
    const NEEDS_REPAIR: bool = false;

    /// Makes any bytes a valid value, and its padding zeros.
    ///
    /// # Safety
    /// The bytes can be read and written, and all but a valid value's padding are initialised. They
    /// need not be aligned.
    #[doc(hidden)]
    unsafe fn repair(_value: *mut Self) {}
}

// SAFETY: `repair` leaves only the two valid bytes.
unsafe impl Plain for bool {
    const NUMBER: Option<Number> = Some(Number::U8);
    const NEEDS_REPAIR: bool = true;

    #[inline]
    unsafe fn repair(value: *mut Self) {
        // SAFETY: the caller vouches for the byte.
        unsafe { value.write(value.cast::<u8>().read() != 0) }
    }
}

/// Repairs the fields of a value one by one, which lie in order as in a C struct. The derive of
/// [`Plain`] uses it.
pub struct Repair {
    start: *mut u8,
    size: usize,
    /// The number of bytes that are repaired.
    done: usize,
}

#[allow(missing_docs, reason = "it is hidden")]
#[allow(clippy::missing_safety_doc, reason = "`new` says it for all")]
impl Repair {
    /// # Safety
    /// As for [`Plain::repair`]. The calls that follow describe the value's layout.
    #[inline]
    pub unsafe fn new<T>(value: *mut T) -> Self {
        Self { start: value.cast(), size: size_of::<T>(), done: 0 }
    }

    /// Replaces an unknown discriminant with the first, and returns the index of the variant.
    #[inline]
    pub unsafe fn discriminant<T: Plain + PartialEq>(&mut self, known: &[T]) -> usize {
        let place = self.start.cast::<T>();
        // SAFETY: an enum starts with its discriminant, which is an integer.
        let stored = unsafe { place.read_unaligned() };
        let index = known.iter().position(|&one| one == stored).unwrap_or(0);
        // SAFETY: the same holds.
        unsafe { place.write_unaligned(known[index]) };
        self.done = size_of::<T>();
        index
    }

    #[inline]
    pub unsafe fn field<T: Plain>(&mut self) {
        let offset = self.done.next_multiple_of(align_of::<T>());
        // SAFETY: the padding and the field lie within the value.
        unsafe {
            self.start.add(self.done).write_bytes(0, offset - self.done);
            T::repair(self.start.add(offset).cast());
        }
        self.done = offset + size_of::<T>();
    }

    #[inline]
    pub unsafe fn finish(self) {
        // SAFETY: the rest of the value is padding.
        unsafe { self.start.add(self.done).write_bytes(0, self.size - self.done) }
    }
}

/// Repairs each value of a slice.
///
/// # Safety
/// As for [`Plain::repair`].
pub(crate) unsafe fn repair_all<T: Plain>(values: *mut [T]) {
    if T::NEEDS_REPAIR {
        for index in 0..values.len() {
            // SAFETY: the value lies within the slice, for which the caller vouches.
            unsafe { T::repair(values.cast::<T>().add(index)) }
        }
    }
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
    const NEEDS_REPAIR: bool = T::NEEDS_REPAIR;

    #[inline]
    unsafe fn repair(value: *mut Self) {
        // SAFETY: the elements are the array's bytes.
        unsafe { repair_all(ptr::slice_from_raw_parts_mut(value.cast::<T>(), N)) }
    }
}

/// Returns the bytes of the values. If those may have padding, it is a copy with zeros there.
pub(crate) fn as_bytes<T: Plain>(values: &[T]) -> Cow<'_, [u8]> {
    // Evaluate the derive's check for padding.
    _ = T::NUMBER;
    let start = values.as_ptr().cast::<u8>();
    let size = size_of_val(values);
    if !T::NEEDS_REPAIR {
        // SAFETY: the values have no padding, so all their bytes are initialised.
        return Cow::Borrowed(unsafe { std::slice::from_raw_parts(start, size) });
    }
    let mut bytes = Vec::<u8>::with_capacity(size);
    // SAFETY: the vector has room for the values, and the repair initialises their padding.
    unsafe {
        bytes.as_mut_ptr().copy_from_nonoverlapping(start, size);
        repair_all(ptr::slice_from_raw_parts_mut(bytes.as_mut_ptr().cast::<T>(), values.len()));
        bytes.set_len(size);
    }
    Cow::Owned(bytes)
}

pub(crate) fn as_bytes_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // Evaluate the derive's check for padding.
    _ = T::NUMBER;
    const { assert!(!T::NEEDS_REPAIR) };
    // SAFETY: the values have no padding, and any bytes that are written make valid values.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// Lets `fill` write any bytes to the values, and then makes them valid.
pub(crate) fn overwrite<T: Plain, R>(values: &mut [T], fill: impl FnOnce(&mut [u8]) -> R) -> R {
    /// Repairs the values even if `fill` panics.
    struct Guard<T: Plain>(*mut [T]);

    impl<T: Plain> Drop for Guard<T> {
        fn drop(&mut self) {
            // SAFETY: the values are borrowed exclusively, and all their bytes are initialised.
            unsafe { repair_all(self.0) }
        }
    }

    // Evaluate the derive's check for padding.
    _ = T::NUMBER;
    let size = size_of_val(values);
    let guard = Guard(values);
    // SAFETY: the values are borrowed exclusively. The first repair initialises any padding, and
    // the guard's comes before anything sees them as values again.
    fill(unsafe {
        repair_all(guard.0);
        std::slice::from_raw_parts_mut(guard.0.cast(), size)
    })
}

/// Returns `len` zeroed values. Unlike `vec!`, it returns an error if the host is out of memory.
pub(crate) fn zeroed<T: Plain>(len: usize) -> Result<Vec<T>> {
    let out_of_memory = || Error::no_host_memory(len as u128 * size_of::<T>() as u128);
    let layout = Layout::array::<T>(len).map_err(|_| out_of_memory())?;
    let start = if layout.size() == 0 {
        NonNull::<T>::dangling()
    } else {
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(out_of_memory)?.cast()
    };
    // SAFETY: the global allocator has given room for just that many values, unless they need none.
    // Zeros are valid values once they are repaired.
    unsafe {
        repair_all(ptr::slice_from_raw_parts_mut(start.as_ptr(), len));
        Ok(Vec::from_raw_parts(start.as_ptr(), len, len))
    }
}
