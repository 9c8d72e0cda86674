//! Sine, cosine and tangent.

use std::f64::consts::{FRAC_2_PI, PI};

use super::bounded::close_quotient;
use super::coefficients::{COS, HALF_PI_PARTS, QUARTER_PI_BITS, SIN, TWO_OVER_PI_BITS};
use super::{FLOATS, INFINITY, NAN, two_to};
use crate::builtins::Implementation::{OutOfLine, TwoResults};
use crate::builtins::TypePattern::{T, Writes};
use crate::builtins::integer::mul_hi;
use crate::builtins::{Builtin, CScalar, Num, row};
use crate::ir::Unary;

pub const BUILTINS: &[Builtin] = &[
    row("sin", FLOATS, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).sin())),
    row("cos", FLOATS, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).cos())),
    row("tan", FLOATS, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).tan())),
    row("sincos", FLOATS, &[T, Writes(&T)], T, TwoResults(|a| Angle::from_radians(a[0]).sin_cos())),
    row("sinpi", FLOATS, &[T], T, OutOfLine(|a| sinpi(a[0]))),
    row("cospi", FLOATS, &[T], T, OutOfLine(|a| cospi(a[0]))),
    row("tanpi", FLOATS, &[T], T, OutOfLine(|a| tanpi(a[0]))),
];

/// An angle whose magnitude is reduced to a count of quarter turns and a remainder of at most an
/// eighth of a turn. `sine` and `cosine` are those of the remainder.
pub struct Angle<'a> {
    is_negative: Num<'a>,
    quarters: Num<'a>,
    sine: Num<'a>,
    cosine: Num<'a>,
}

impl<'a> Angle<'a> {
    fn new(x: Num<'a>, [rest, quarters]: [Num<'a>; 2]) -> Self {
        let square = rest * rest;
        let sine = (rest * square).mad(SIN.evaluate(square), rest);
        Self {
            is_negative: x.has_sign(),
            quarters,
            sine,
            cosine: square.mad(square.mad(COS.evaluate(square), -0.5), 1.0),
        }
    }

    pub fn from_radians(x: Num<'a>) -> Self {
        let a = x.abs();
        let is_large = a.gt(x.by_format(6400.0, 1.6e6));
        Self::new(
            x,
            is_large.compute_if_true(reduce(a), || {
                x.writer.call("reduce", &[a], |args| reduce_large(args[0]))
            }),
        )
    }

    fn from_half_turns(x: Num<'a>) -> Self {
        // Every float this large is an even integer, and so a whole number of turns.
        let a = x.abs().replace_if(x.abs().ge(two_to(x.fraction_bits() + 1)), 0.0);
        let quarters = (a * 2.0).rint();
        let rest = (quarters.mad(-0.5, a) * PI).replace_if(!x.is_finite(), NAN);
        Self::new(x, [rest, quarters.cast(x.ty.signed()).cast(CScalar::Int)])
    }

    fn is_odd(&self) -> Num<'a> {
        (self.quarters & 1).ne(0)
    }

    pub fn sin(&self) -> Num<'a> {
        self.sine
            .replace_if(self.is_odd(), self.cosine)
            .negated_if((self.quarters & 2).ne(0) ^ self.is_negative)
    }

    pub fn cos(&self) -> Num<'a> {
        self.cosine.replace_if(self.is_odd(), self.sine).negated_if(((self.quarters + 1) & 2).ne(0))
    }

    fn sin_cos(&self) -> [Num<'a>; 2] {
        [self.sin(), self.cos()]
    }

    pub fn tan(&self) -> Num<'a> {
        close_quotient(self.sin(), self.cos())
    }
}

/// Cody and Waite's range reduction. Returns the remainder and the count of quarter turns.
fn reduce(a: Num<'_>) -> [Num<'_>; 2] {
    let quarters = (a * FRAC_2_PI).rint();
    [HALF_PI_PARTS.subtract_multiple(quarters, a), quarters.small_whole_to_int()]
}

/// Payne and Hanek's range reduction, for large angles. Only the bits of 2/pi near the angle's own
/// exponent matter. Returns the remainder and the count of quarter turns.
fn reduce_large(a: Num<'_>) -> [Num<'_>; 2] {
    let mantissa_bits = a.fraction_bits();
    let significand =
        (a.bits().cast(CScalar::Ulong) & ((1u64 << mantissa_bits) - 1)) | (1u64 << mantissa_bits);
    let first_bit = (a.exponent_field() - (a.bias() + mantissa_bits - 62)).cast(CScalar::Ulong);
    let window = bits_of_two_over_pi(first_bit, a.by_format(3, 17), a.by_format(2, 3));

    // The product's first two bits count quarter turns.
    let carried = mul_hi(significand, window[1]);
    let middle = significand * window[1];
    let low = window.get(2).map_or(middle, |&last| middle + mul_hi(significand, last));
    let high = significand * window[0] + carried + low.lt(middle).cast(CScalar::Ulong);
    let quarters = ((high + (1u64 << 61)) >> 62).cast(CScalar::Int);

    let high = (high << 2) | (low >> 62);
    let low = low << 2;
    let is_negative = high.has_sign();
    let high = high.replace_if(is_negative, !high);
    let low = low.replace_if(is_negative, !low);
    let zeros = high.unary(Unary::LeadingZeros);
    let leading = (high << zeros) | (low >> -zeros);
    let magnitude = mul_hi(leading, QUARTER_PI_BITS).cast(a.ty)
        * a.power_of_two(-zeros.cast(CScalar::Int) - 63);
    [magnitude.negated_if(is_negative).replace_if(a.is_infinite(), NAN), quarters]
}

/// Returns `count` words of 2/pi from `first_bit`, which lies in the first `starts` words.
/// Selecting among constants avoids a table in memory.
fn bits_of_two_over_pi(first_bit: Num<'_>, starts: usize, count: usize) -> Vec<Num<'_>> {
    let mut words: Vec<_> =
        TWO_OVER_PI_BITS[..starts + count].iter().map(|&word| first_bit.like(word)).collect();
    for step in (0..starts.next_power_of_two().ilog2()).rev().map(|power| 1 << power) {
        let skips = (first_bit & (step as u64 * 64)).ne(0);
        let moved = |index: usize| {
            words.get(index + step).map_or(words[index], |&far| words[index].replace_if(skips, far))
        };
        words = (0..words.len().min(step + count)).map(moved).collect();
    }
    (0..count)
        .map(|index| (words[index] << first_bit) | ((words[index + 1] >> 1) >> !first_bit))
        .collect()
}

pub fn sinpi(x: Num<'_>) -> Num<'_> {
    let sine = Angle::from_half_turns(x).sin();
    sine.replace_if(sine.eq(0.0), x.like(0.0).with_sign_of(x))
}

fn cospi(x: Num<'_>) -> Num<'_> {
    let cosine = Angle::from_half_turns(x).cos();
    cosine.replace_if(cosine.eq(0.0), 0.0)
}

fn tanpi(x: Num<'_>) -> Num<'_> {
    let angle = Angle::from_half_turns(x);
    let exact = x
        .like(0.0)
        .replace_if(angle.is_odd(), INFINITY)
        .negated_if((angle.quarters & 2).ne(0) ^ angle.is_negative);
    angle.tan().replace_if(angle.sine.eq(0.0), exact)
}
