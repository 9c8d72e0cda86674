//! `num_complex::Complex`.

use std::ops::Neg;

use num_complex::Complex;
use petrary_macros::built_in;

use super::{Component, by_function, componentwise, operator, record_type};
use crate::types::DeviceType;
use crate::values::operators::op;

pub mod tables {
    pub use super::{arithmetic::*, double_functions::*, single_functions::*};
}

record_type!([T: Component] Complex<T> { re, im }: T, Complex::new);

#[built_in]
fn product<T: Component>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

#[built_in]
fn quotient<T: Component>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let scale = b.re * b.re + b.im * b.im;
    Complex { re: (a.re * b.re + a.im * b.im) / scale, im: (a.im * b.re - a.re * b.im) / scale }
}

#[built_in]
fn plus_real<T: Component>(a: Complex<T>, b: T) -> Complex<T> {
    Complex { re: a.re + b, im: a.im }
}

#[built_in]
fn minus_real<T: Component>(a: Complex<T>, b: T) -> Complex<T> {
    Complex { re: a.re - b, im: a.im }
}

#[built_in]
fn real_plus<T: Component>(a: T, b: Complex<T>) -> Complex<T> {
    plus_real(b, a)
}

#[built_in]
fn real_minus<T: Component>(a: T, b: Complex<T>) -> Complex<T> {
    Complex { re: a - b.re, im: T::default() - b.im }
}

#[built_in]
fn real_over<T: Component>(a: T, b: Complex<T>) -> Complex<T> {
    let scale = b.re * b.re + b.im * b.im;
    Complex { re: a * b.re / scale, im: T::default() - a * b.im / scale }
}

#[built_in]
fn from_real<T: Component>(re: T) -> Complex<T> {
    Complex { re, im: T::default() }
}

operator!([T: Component] Complex<T>, Mul / MulAssign, Complex<T> = by_function!(product<T>));
operator!([T: Component] Complex<T>, Div / DivAssign, Complex<T> = by_function!(quotient<T>));

/// Implements the operators between complex numbers and each of these real ones.
macro_rules! with_reals {
    ($($real:ty),*) => {$(
        operator!([] Complex<$real>, Add / AddAssign, $real = by_function!(plus_real<$real>));
        operator!([] Complex<$real>, Sub / SubAssign, $real = by_function!(minus_real<$real>));
        operator!([] Complex<$real>, Mul / MulAssign, $real = componentwise::<op::Mul>);
        operator!([] Complex<$real>, Div / DivAssign, $real = componentwise::<op::Div>);
        operator!([] $real, Add, Complex<$real> = by_function!(real_plus<$real>));
        operator!([] $real, Sub, Complex<$real> = by_function!(real_minus<$real>));
        operator!([] $real, Mul, Complex<$real> = componentwise::<op::Mul>);
        operator!([] $real, Div, Complex<$real> = by_function!(real_over<$real>));
        operator!(@one [] Complex<$real>, From, $real = by_function!(from_real<$real>));
    )*};
}
with_reals!(f32, f64, i16, i32, i64);

#[built_in(arithmetic)]
impl<T: Component> Complex<T> {
    fn new(re: T, im: T) -> Self {
        Complex { re, im }
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn scale(&self, factor: T) -> Self {
        Complex { re: self.re * factor, im: self.im * factor }
    }

    fn unscale(&self, divisor: T) -> Self {
        Complex { re: self.re / divisor, im: self.im / divisor }
    }

    fn conj(&self) -> Self
    where
        T: Neg<Output = T>,
    {
        Complex { re: self.re, im: -self.im }
    }

    fn inv(&self) -> Self
    where
        T: Neg<Output = T>,
    {
        let scale = self.re * self.re + self.im * self.im;
        Complex { re: self.re / scale, im: -self.im / scale }
    }
}

macro_rules! functions {
    ($module:ident, $real:ident) => {
        #[built_in($module)]
        impl Complex<$real> {
            fn i() -> Self {
                Complex::new(0.0, 1.0)
            }

            fn cis(angle: $real) -> Self {
                Complex::new(angle.cos(), angle.sin())
            }

            fn from_polar(radius: $real, angle: $real) -> Self {
                Complex::new(radius * angle.cos(), radius * angle.sin())
            }

            fn to_polar(self) -> ($real, $real) {
                (self.norm(), self.arg())
            }

            fn norm(self) -> $real {
                self.re.hypot(self.im)
            }

            fn l1_norm(&self) -> $real {
                self.re.abs() + self.im.abs()
            }

            fn arg(self) -> $real {
                self.im.atan2(self.re)
            }

            fn is_nan(self) -> bool {
                self.re.is_nan() || self.im.is_nan()
            }

            fn is_finite(self) -> bool {
                self.re.is_finite() && self.im.is_finite()
            }

            // An infinite real part must not be multiplied by the sine of zero, nor zero by that of
            // an angle that is not finite.
            fn exp(self) -> Self {
                let radius = self.re.exp();
                if self.re == $real::NEG_INFINITY && !self.im.is_finite() {
                    Complex::new(0.0, 0.0)
                } else if self.im == 0.0 {
                    Complex::new(radius, self.im)
                } else {
                    Complex::<$real>::from_polar(radius, self.im)
                }
            }

            fn ln(self) -> Self {
                Complex::new(self.norm().ln(), self.arg())
            }

            // The larger part of the root comes without cancellation, and gives the smaller.
            fn sqrt(self) -> Self {
                let larger = (self.re.abs() * 0.5 + self.norm() * 0.5).sqrt();
                let smaller = if self.im == 0.0 { 0.0 } else { self.im.abs() / (2.0 * larger) };
                let (re, im) = if self.re < 0.0 { (smaller, larger) } else { (larger, smaller) };
                Complex::new(re, im.copysign(self.im))
            }

            fn powu(&self, mut exponent: u32) -> Self {
                let mut result = Complex::new(1.0, 0.0);
                let mut base = *self;
                while exponent != 0 {
                    if exponent & 1 == 1 {
                        result *= base;
                    }
                    base *= base;
                    exponent >>= 1;
                }
                result
            }

            fn powi(&self, exponent: i32) -> Self {
                let base = if exponent < 0 { self.inv() } else { *self };
                base.powu(exponent.unsigned_abs())
            }

            fn powf(self, exponent: $real) -> Self {
                Complex::<$real>::from_polar(self.norm().powf(exponent), self.arg() * exponent)
            }

            fn sin(self) -> Self {
                Complex::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
            }

            fn cos(self) -> Self {
                Complex::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
            }
        }
    };
}
functions!(single_functions, f32);
functions!(double_functions, f64);
