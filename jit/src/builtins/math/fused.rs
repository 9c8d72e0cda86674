//! `fma` in integers, for devices that may round twice.

use crate::builtins::{CScalar, Num};
use crate::ir::{Binary, Unary};

/// A 128-bit integer.
#[derive(Clone, Copy)]
struct Int128<'a> {
    high: Num<'a>,
    low: Num<'a>,
}

impl<'a> Int128<'a> {
    fn replace_if(self, condition: Num<'a>, other: Self) -> Self {
        Self {
            high: self.high.replace_if(condition, other.high),
            low: self.low.replace_if(condition, other.low),
        }
    }

    fn plus(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { high: self.high + other.high + low.lt(self.low).cast(CScalar::Ulong), low }
    }

    fn negated_if(self, condition: Num<'a>) -> Self {
        self.replace_if(
            condition,
            Self { high: -self.high - self.low.ne(0).cast(CScalar::Ulong), low: -self.low },
        )
    }

    /// Shifts right by a non-negative `int`. The lowest bit is sticky: it is set if any bits were
    /// lost.
    fn shifted_right(self, count: Num<'a>) -> Self {
        let count = count.min(127).cast(CScalar::Ulong);
        let words = self.replace_if(
            count.ge(64),
            Self { high: count.like(0), low: self.high | self.low.ne(0).cast(CScalar::Ulong) },
        );
        let spill = |word: Num<'a>| word << 1 << !count;
        Self {
            high: words.high >> count,
            low: words.low >> count
                | spill(words.high)
                | spill(words.low).ne(0).cast(CScalar::Ulong),
        }
    }

    /// Returns the 64 bits from the highest set bit down, of which the last is sticky, and the
    /// number of leading zeros.
    fn normalize(self) -> (Num<'a>, Num<'a>) {
        let is_short = self.high.eq(0);
        let words = self.replace_if(is_short, Self { high: self.low, low: self.low.like(0) });
        let zeros = words.high.unary(Unary::LeadingZeros);
        let bits = words.high << zeros
            | words.low >> 1 >> !zeros
            | (words.low << zeros).ne(0).cast(CScalar::Ulong);
        (bits, zeros.replace_if(is_short, zeros + 64).cast(CScalar::Int))
    }
}

/// Splits the magnitude of a finite, non-zero number into an integer whose highest set bit is bit
/// 62, and an exponent of two.
fn parts(x: Num<'_>) -> (Num<'_>, Num<'_>) {
    let biased_exponent = x.exponent_field();
    let one = 1u64 << x.fraction_bits();
    let fraction = x.bits().cast(CScalar::Ulong) & (one - 1);
    let whole = fraction.replace_if(biased_exponent.ne(0), fraction | one);
    let shift = whole.unary(Unary::LeadingZeros) - 1;
    (
        whole << shift,
        biased_exponent.max(1) - (x.bias() + x.fraction_bits()) - shift.cast(CScalar::Int),
    )
}

/// Returns `a * b + c`, rounded once.
pub fn fma<'a>(a: Num<'a>, b: Num<'a>, c: Num<'a>) -> Num<'a> {
    let (a_whole, a_power) = parts(a);
    let (b_whole, b_power) = parts(b);
    let (c_whole, c_power) = parts(c);
    // The product and the addend have their highest bit at 124 or 125, and enough trailing zeros
    // that a sum which cancels loses nothing.
    let product =
        Int128 { high: a_whole.binary(Binary::UMulHigh, b_whole), low: a_whole * b_whole };
    let addend = Int128 { high: c_whole >> 1, low: c_whole.like(0) };
    let product_power = a_power + b_power;
    let addend_power = c_power - 63;
    let power = product_power.max(addend_power);
    let product =
        product.shifted_right(power - product_power).negated_if(a.has_sign() ^ b.has_sign());
    let sum = product.plus(addend.shifted_right(power - addend_power).negated_if(c.has_sign()));
    let is_negative = sum.high.has_sign();
    let (bits, zeros) = sum.negated_if(is_negative).normalize();

    let biased_exponent = (power + (127 + a.bias()) - zeros).min(2 * a.bias() + 1);
    let bits = Int128 { high: bits.like(0), low: bits }
        .shifted_right((biased_exponent.like(1) - biased_exponent).max(0))
        .low;
    let kept = bits >> (63 - a.fraction_bits());
    let dropped = bits << (a.fraction_bits() + 1);
    let rounded = kept + (dropped | kept & 1).gt(1u64 << 63).cast(CScalar::Ulong);
    // The leading one, and any carry from rounding, add to the exponent.
    let magnitude =
        ((biased_exponent.max(1) - 1).cast(CScalar::Ulong) << a.fraction_bits()) + rounded;
    let signed = magnitude.min(a.ty.encode(f64::INFINITY))
        | is_negative.cast(CScalar::Ulong) << (a.ty.bits() - 1);
    let exact = signed.replace_if(zeros.eq(128), 0).cast(a.ty.unsigned()).reinterpret(a.ty);

    let is_plain = |x: Num<'a>| x.is_finite() & x.magnitude_bits().ne(0);
    let with_plain_product =
        exact.replace_if(c.magnitude_bits().eq(0), a * b).replace_if(!c.is_finite(), c);
    (a * b + c).replace_if(is_plain(a) & is_plain(b), with_plain_product)
}
