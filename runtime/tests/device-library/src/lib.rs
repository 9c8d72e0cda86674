//! Device functions that the tests call from another crate.

pub use polynomials::horner;

pub mod polynomials {
    use std::ops::{Add, Mul};

    /// Evaluates a polynomial, whose coefficients start with that of the highest power.
    #[petrary::device]
    #[allow(clippy::needless_range_loop, reason = "device code has no iterators")]
    pub fn horner<T: Copy + Add<Output = T> + Mul<Output = T>>(coefficients: &[T], x: T) -> T {
        let mut sum = coefficients[0];
        for k in 1..coefficients.len() {
            sum = sum * x + coefficients[k];
        }
        sum
    }
}

#[petrary::device]
pub trait Halve: Copy {
    const ONE: Self;

    fn halve(self) -> Self;

    fn quarter(&self) -> Self {
        self.halve().halve()
    }

    fn one() -> Self {
        Self::ONE
    }
}

#[petrary::device]
impl Halve for f32 {
    const ONE: Self = 1.0;

    fn halve(self) -> Self {
        self * 0.5
    }
}

#[petrary::device]
impl Halve for i32 {
    const ONE: Self = 1;

    fn halve(self) -> i32 {
        self >> 1
    }

    /// Unlike the default, this rounds towards zero.
    fn quarter(&self) -> Self {
        *self / 4
    }
}

/// Expands to a block that has none of the caller's tokens. The caller must have a type `Wrapper`.
#[macro_export]
macro_rules! quarter_by_path_in_a_block {
    ($value:expr) => {{
        let value = $value;
        petrary::block!(|| _ = <Wrapper>::quarter(&value))
    }};
}

/// Expands to a device function whose body has none of the caller's tokens.
#[macro_export]
macro_rules! function_calling_scaled {
    ($name:ident, $ty:ty) => {
        #[petrary::device]
        fn $name(value: $ty) {
            value.scaled(1)
        }
    };
}

/// Expands to a block in which the caller wrote the receiver, but not the method.
#[macro_export]
macro_rules! scaled_in_a_block {
    ($value:expr) => {
        petrary::block!(|i| $value.scaled(i))
    };
}
