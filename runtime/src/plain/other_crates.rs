//! Other crates' types in buffers, each behind a feature.

#[cfg(feature = "bytemuck")]
pub use self::pod::Pod;

#[cfg(feature = "bytemuck")]
mod pod {
    use crate::plain::Plain;

    /// Lets a buffer hold any [`bytemuck::Pod`] type. It needs the feature `bytemuck`.
    ///
    /// The wrapper is `Pod` too, so `bytemuck` casts slices to and from it without a copy. A block
    /// cannot see the fields of such a type, so [cast](crate::Buffer::cast) the buffer for one.
    ///
    /// ```
    /// use petrary::{Pod, block};
    /// use std::num::Wrapping;
    ///
    /// # let device = petrary::Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let counts = device.buffer::<Pod<Wrapping<u8>>>(bytemuck::cast_slice(&[Wrapping(7u8)]))?;
    /// let mut bytes = counts.cast::<u8>()?;
    /// queue.enqueue(1, block!(|i| bytes[i] += 1))?;
    /// assert_eq!(queue.read(&counts)?, [Pod(Wrapping(8))]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[repr(transparent)]
    pub struct Pod<T>(pub T);

    // SAFETY: `Pod` promises that there is no padding, and that all bits are valid.
    unsafe impl<T: bytemuck::Pod + Send + Sync> Plain for Pod<T> {}

    // SAFETY: the wrapper is transparent.
    unsafe impl<T: bytemuck::Zeroable> bytemuck::Zeroable for Pod<T> {}

    // SAFETY: the wrapper is transparent.
    unsafe impl<T: bytemuck::Pod> bytemuck::Pod for Pod<T> {}
}

#[cfg(feature = "glam")]
mod glam_types {
    use glam::{
        DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, Mat2, Mat3, Mat4,
        Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4,
    };
    use petrary_jit::ir::Number;

    use crate::plain::{Plain, Repair};

    macro_rules! numbers_only {
        ($($number:ty: $($ty:ty = $count:literal),*;)*) => {$($(
            const _: () = assert!(size_of::<$ty>() == $count * size_of::<$number>());

            // SAFETY: the type is just that many numbers.
            unsafe impl Plain for $ty {
                const NUMBER: Option<Number> = <$number>::NUMBER;
            }
        )*)*};
    }
    numbers_only! {
        f32: Vec2 = 2, Vec3 = 3, Vec4 = 4, Quat = 4, Mat2 = 4, Mat3 = 9, Mat4 = 16;
        f64: DVec2 = 2, DVec3 = 3, DVec4 = 4, DQuat = 4, DMat2 = 4, DMat3 = 9, DMat4 = 16;
        i32: IVec2 = 2, IVec3 = 3, IVec4 = 4;
        u32: UVec2 = 2, UVec3 = 3, UVec4 = 4;
    }

    // SAFETY: it is three numbers, and a fourth that may be padding, which `repair` zeroes.
    unsafe impl Plain for Vec3A {
        const NUMBER: Option<Number> = f32::NUMBER;
        const NEEDS_REPAIR: bool = true;

        unsafe fn repair(value: *mut Self) {
            // SAFETY: the caller vouches for the value, which starts with the three numbers.
            unsafe {
                let mut repairing = Repair::new(value);
                repairing.field::<[f32; 3]>();
                repairing.finish();
            }
        }
    }
}

// SAFETY: it is a `#[repr(C)]` struct of two values of one type, so it adds no padding.
#[cfg(feature = "num-complex")]
unsafe impl<T: super::Plain> super::Plain for num_complex::Complex<T> {
    const NUMBER: Option<petrary_jit::ir::Number> = T::NUMBER;
    const NEEDS_REPAIR: bool = T::NEEDS_REPAIR;

    unsafe fn repair(value: *mut Self) {
        // SAFETY: the two have the same layout.
        unsafe { <[T; 2]>::repair(value.cast()) }
    }
}
