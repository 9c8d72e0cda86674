//! Numbers of nearly twice the precision, as the sum of two floats.

use std::ops::{Add, Div, Mul, Neg};

use super::Coefficients;
use super::bounded::rough_quotient;
use crate::builtins::Num;
use crate::ir::TargetFeature;

#[derive(Clone, Copy)]
pub struct FloatPair<'a> {
    pub high: Num<'a>,
    pub low: Num<'a>,
}

impl<'a> From<Num<'a>> for FloatPair<'a> {
    fn from(high: Num<'a>) -> Self {
        Self { high, low: high.like(0.0) }
    }
}

impl<'a> FloatPair<'a> {
    pub(super) fn constant(table: &Coefficients, like: Num<'a>) -> Self {
        let parts = table.constants_for(like);
        Self { high: parts[0], low: parts[1] }
    }

    /// Returns the exact sum (Knuth's two-sum).
    pub fn sum(a: Num<'a>, b: Num<'a>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Returns the exact sum in fewer steps, where `a` is zero or no smaller in magnitude than `b`.
    pub fn ordered_sum(a: Num<'a>, b: Num<'a>) -> Self {
        let high = a + b;
        Self { high, low: b - (high - a) }
    }

    /// Returns the exact product.
    pub fn product(a: Num<'a>, b: Num<'a>) -> Self {
        let high = a * b;
        // This is Dekker's splitting.
        let by_halves = || {
            let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
                let low_bits = x.format().mantissa_bits() / 2 + 1;
                let high = (x.bits() & (u64::MAX << low_bits)).reinterpret(x.ty);
                (high, x - high)
            });
            a_low.mad(b_low, a_low.mad(b_high, a_high.mad(b_low, a_high.mad(b_high, -high))))
        };
        Self { high, low: a.if_target_has(TargetFeature::FastFma, || a.fma(b, -high), by_halves) }
    }

    /// Returns the sum in fewer steps, where `self` is zero or no smaller in magnitude.
    pub fn plus_smaller(self, other: Self) -> Self {
        let sum = Self::ordered_sum(self.high, other.high);
        Self { high: sum.high, low: sum.low + (self.low + other.low) }
    }

    /// Returns the same number, with a high part that is the nearest float to it.
    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn replace_if(self, condition: Num<'a>, other: Self) -> Self {
        Self {
            high: self.high.replace_if(condition, other.high),
            low: self.low.replace_if(condition, other.low),
        }
    }
}

impl Neg for FloatPair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Add for FloatPair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::ordered_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl Mul for FloatPair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mad(other.low, self.low.mad(other.high, low)) }
    }
}

impl<'a> Mul<Num<'a>> for FloatPair<'a> {
    type Output = Self;

    fn mul(self, factor: Num<'a>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.mad(factor, low) }
    }
}

/// The divisor must be of moderate size, as for [`rough_quotient`].
impl Div for FloatPair<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let inverse = rough_quotient(divisor.high.like(1.0), divisor.high);
        let high = self.high * inverse;
        let back = Self::product(high, divisor.high);
        let rest = (-high).mad(divisor.low, self.high - back.high - back.low + self.low);
        Self { high, low: rest * inverse }
    }
}
