//! Conversions between 128-bit integers and floats.

use std::cell::RefCell;

use super::word::Word;
use super::{Int128, Words};
use crate::ir::{Builder, Compare, Conversion, Type, Unary, Value};

/// Converts to f16, f32 or f64, rounding to nearest even.
pub fn to_float(builder: &mut Builder, a: Int128, is_signed: bool, to: Type) -> Value {
    let builder = &RefCell::new(builder);
    let a = Words::of(builder, a);
    // Going through f32 is safe, since any integer that it rounds overflows f16.
    let format = if to == Type::F16 { Type::F32 } else { to }.expect_float();
    let magnitude = if is_signed { a.magnitude() } else { a };

    // Keep the leading 64 bits. The lowest of them says whether a dropped bit was set, which is
    // all that the rounding needs to know.
    let zeros = magnitude.high.unary(Unary::LeadingZeros);
    let shifted = magnitude << zeros;
    let leading = shifted.high | shifted.low.ne(0).one_if_true();
    let rounded = leading.convert(Conversion::UnsignedToFloat, format.ty());

    // Add the number of dropped bits to the exponent. If that overflows, it gives infinity.
    let mut adjustment = (zeros.like(64) - zeros) << u64::from(format.mantissa_bits());
    if is_signed {
        adjustment = adjustment | a.high.sign_bits() & format.sign_mask();
    }
    let bits = rounded.convert(Conversion::Bits, format.int_type())
        + adjustment.convert(Conversion::Truncate, format.int_type());
    bits.convert(Conversion::Bits, format.ty()).convert(Conversion::FloatResize, to).value
}

/// Converts a float, rounding towards zero. The result saturates, and NaN gives 0.
pub fn from_float(builder: &mut Builder, value: Value, is_signed: bool) -> Int128 {
    let builder = &RefCell::new(builder);
    let mut float = Word { builder, value };
    if float.ty().is_narrow_float() {
        float = float.convert(Conversion::FloatResize, Type::F32);
    }
    let format = float.ty().expect_float();
    let mantissa_bits = u64::from(format.mantissa_bits());
    let bits = float.convert(Conversion::Bits, format.int_type());
    let bits = bits.convert(Conversion::ZeroExtend, Type::I64);
    let is_negative = (bits & format.sign_mask()).ne(0);
    let absolute = bits & (format.sign_mask() - 1);
    let is_nan = bits.like(format.infinity_bits()).lt(absolute);
    let exponent = (absolute >> mantissa_bits) - format.exponent_bias() as u64;

    // The significand, moved to the top of 128 bits, is the result for an exponent of 127.
    let significand = Words { low: bits.like(0), high: bits << (63 - mantissa_bits) | 1 << 63 };
    let magnitude = significand >> (exponent ^ 127);
    let all_ones = !magnitude.zero();
    let result = if is_signed {
        let highest = all_ones >> bits.like(1);
        let limit = highest.replace_if(is_negative, !highest);
        limit.replace_if(exponent.lt(127), magnitude.negate_if(is_negative))
    } else {
        all_ones.replace_if(exponent.lt(128), magnitude).only_if(!is_negative)
    };
    let is_below_one = exponent.compare(Compare::SLt, 0);
    result.only_if(!(is_nan | is_below_one)).finish()
}
