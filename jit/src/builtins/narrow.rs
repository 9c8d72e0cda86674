//! The steps that compute with 16-bit floats in `float`, and still round only once.
//!
//! Most results here are *rounded to odd*: an inexact one has its last bit set. Rounding such a
//! `float` to fewer digits gives the same as rounding the exact result.

use super::math::FloatPair;
use super::{CScalar, Num, convert, write_in_place};
use crate::ir::{Builder, FloatFormat, Type, Unary, Value};

/// Writes `from_half` or `to_half`, as the operand's type tells, for devices that lack the
/// instruction.
pub fn write_half_conversion(builder: &mut Builder, operand: Value) -> Value {
    let is_half = builder.ty(operand) == Type::I16;
    write_in_place(builder, &[operand], |a| {
        if is_half { convert::half_to_float(a[0]) } else { float_to_half(a[0]) }
    })
}

/// Rounds a `float` to the bits of the nearest `half`.
fn float_to_half(x: Num<'_>) -> Num<'_> {
    let magnitude = x.bits() & 0x7fff_ffff;
    let rebiased = magnitude - ((127 - 15) << 23);
    let normal = ((rebiased + 0xfff + ((magnitude >> 13) & 1)) >> 13).min(0x7c00);
    // The last digit of 0.5 is the least subnormal `half`, so the addition rounds to a count of
    // those.
    let subnormal = (magnitude.reinterpret(x.ty) + 0.5).bits() - x.ty.encode(0.5);
    let is_subnormal = magnitude.lt(x.ty.encode(2f64.powi(-14)));
    let rounded = normal.replace_if(is_subnormal, subnormal).replace_if(x.is_nan(), 0x7e00);
    (rounded | ((x.bits() >> 16) & 0x8000)).cast(CScalar::Ushort)
}

/// Writes the f32 that has the value of a bf16's bits.
pub fn write_from_bfloat(builder: &mut Builder, bits: Value) -> Value {
    write_in_place(builder, &[bits], |a| {
        (a[0].bits().cast(CScalar::Uint) << 16).reinterpret(CScalar::Float)
    })
}

/// Writes the bits of the bf16 that is nearest to an f32.
pub fn write_to_bfloat(builder: &mut Builder, float: Value) -> Value {
    write_in_place(builder, &[float], |a| {
        let bits = a[0].bits();
        let rounded = bits + 0x7fff + ((bits >> 16) & 1);
        let quiet_nan = bits | 1 << 22;
        (rounded.replace_if(a[0].is_nan(), quiet_nan) >> 16).cast(CScalar::Ushort)
    })
}

/// Writes an f64 as an f32 that is rounded to odd.
pub fn write_double_to_odd(builder: &mut Builder, double: Value) -> Value {
    write_in_place(builder, &[double], |a| {
        let nearest = a[0].cast(CScalar::Float);
        let exact = a[0].unary(Unary::FAbs);
        let rounded = nearest.unary(Unary::FAbs).cast(CScalar::Double);
        let is_too_large = rounded.gt(exact);
        round_to_odd(nearest, is_too_large | rounded.lt(exact), is_too_large)
    })
}

/// Writes an i32 or an i64 as an f32 that is rounded to odd.
pub fn write_integer_to_odd(builder: &mut Builder, integer: Value, is_signed: bool) -> Value {
    write_in_place(builder, &[integer], |a| {
        let magnitude = if is_signed { a[0].max(-a[0]) } else { a[0] }.bits();
        let significant = magnitude.like(-1) >> magnitude.unary(Unary::LeadingZeros);
        let dropped = significant >> (FloatFormat::F32.mantissa_bits() + 1);
        // The sum carries into the last bit that is kept, unless the dropped bits are all zero.
        let sticky = (magnitude & dropped) + dropped;
        let float = ((magnitude | sticky) & !dropped).cast(CScalar::Float);
        if is_signed { float.replace_if(a[0].has_sign(), -float) } else { float }
    })
}

/// Writes `a * b + c` rounded to odd, for three f32s that hold numbers of the 16-bit `format`.
pub fn write_fma_to_odd(builder: &mut Builder, format: FloatFormat, operands: &[Value]) -> Value {
    write_in_place(builder, operands, |a| {
        let FloatPair { high, low } = FloatPair::sum(a[0] * a[1], a[2]);
        // A product of bf16s is exact too, unless it leaves the range of f32. The sum then needs
        // no correction, but it must be fused.
        let sum = if format == FloatFormat::BF16 { a[0].fma(a[1], a[2]) } else { high };
        round_to_odd(sum, low.ne(0.0) & low.is_finite(), high.has_sign() ^ low.has_sign())
    })
}

/// Corrects an f32 quotient of two f16s, which may err by a few ulps, so that it rounds to the
/// right f16.
pub fn write_corrected_quotient(builder: &mut Builder, operands: [Value; 3]) -> Value {
    write_in_place(builder, &operands, |a| {
        let [estimate, dividend, divisor] = [a[0], a[1], a[2]];
        correct(estimate, dividend, |quotient| quotient * divisor)
    })
}

/// Corrects an f32 square root of an f16 in the same way.
pub fn write_corrected_root(builder: &mut Builder, operands: [Value; 2]) -> Value {
    write_in_place(builder, &operands, |a| correct(a[0], a[1], |root| root * root))
}

/// Moves `estimate` to the nearest f16, or to the nearest point halfway between two. That number is
/// so short that `invert` is exact, and shows on which side of it the true result lies.
fn correct<'a>(
    estimate: Num<'a>,
    operand: Num<'a>,
    invert: impl FnOnce(Num<'a>) -> Num<'a>,
) -> Num<'a> {
    let step = 1u32 << (FloatFormat::F32.mantissa_bits() - FloatFormat::F16.mantissa_bits() - 1);
    let short = ((estimate.bits() + step / 2) & !(step - 1)).reinterpret(CScalar::Float);
    let reached = invert(short).unary(Unary::FAbs);
    let wanted = operand.unary(Unary::FAbs);
    let is_too_large = reached.gt(wanted);
    let corrected = round_to_odd(short, is_too_large | reached.lt(wanted), is_too_large);
    corrected.replace_if(estimate.is_nan(), estimate)
}

/// Rounds a result to odd, given a `float` next to it and whether that is too large in magnitude.
fn round_to_odd<'a>(near: Num<'a>, is_inexact: Num<'a>, is_too_large: Num<'a>) -> Num<'a> {
    let truncated = near.bits() - is_too_large.cast(CScalar::Uint);
    near.replace_if(is_inexact, (truncated | 1).reinterpret(CScalar::Float))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Function, eval};

    /// Runs a function of f32s that has no control flow.
    fn evaluate(function: &Function, args: &[f32]) -> f32 {
        let all = (0..function.value_count()).map(Value::new);
        let mut values: Vec<_> =
            all.map(|value| function.as_constant(value).unwrap_or(0)).collect();
        for (param, arg) in function.params().iter().zip(args) {
            values[param.index()] = arg.to_bits().into();
        }
        let (end, insts) = function.body.insts.split_last().unwrap();
        for inst in insts {
            let args: Vec<_> = inst.args.iter().map(|arg| values[arg.index()]).collect();
            let [from, to] = [inst.args[0], inst.result()].map(|value| function.ty(value));
            values[inst.result().index()] = eval::evaluate(&inst.op, from, to, &args).unwrap();
        }
        f32::from_bits(values[end.args[0].index()] as u32)
    }

    /// No software device divides as loosely as a GPU may.
    #[test]
    fn loose_quotients_and_roots_are_corrected() {
        let [quotient, root] = [true, false].map(|divides| {
            let mut b = Builder::new("correct", &[Type::F32; 3], &[Type::F32]);
            let [estimate, x, y] = [0, 1, 2].map(|index| b.param(index));
            let corrected = if divides {
                write_corrected_quotient(&mut b, [estimate, x, y])
            } else {
                write_corrected_root(&mut b, [estimate, x])
            };
            b.ret(&[corrected]);
            b.finish()
        });
        let round = |x: f32| FloatFormat::F16.encode(x.into());
        let mut needed = 0;
        for bits in (1..0x1000).chain(0x3c00..0x4400) {
            let x = FloatFormat::F16.decode(bits) as f32;
            for (function, y, exact) in [
                (&quotient, -6.0, x / -6.0),
                (&quotient, 2047.0, x / 2047.0),
                (&root, 0.0, x.sqrt()),
            ] {
                for error in [-3, 3] {
                    let estimate = f32::from_bits(exact.to_bits().wrapping_add_signed(error));
                    needed += u32::from(round(estimate) != round(exact));
                    assert_eq!(
                        round(evaluate(function, &[estimate, x, y])),
                        round(exact),
                        "{x} {y}"
                    );
                }
            }
        }
        assert!(needed > 0);
    }
}
