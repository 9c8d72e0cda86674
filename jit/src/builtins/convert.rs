//! Conversions with saturation and rounding, reinterpretation, and `half`.

use super::Implementation::Whole;
use super::TypePattern::{Converted, Reinterpreted, T};
use super::integer::upsample;
use super::name::{Rounding, Suffix};
use super::{Builtin, BuiltinCall, CScalar, Num, Nums, TypeSet, row};
use crate::ir::Unary;

pub const BUILTINS: &[Builtin] = &[
    row("convert_*", TypeSet::BITS, &[T], Converted, Whole(convert_lanes)),
    row("as_*", TypeSet::BITS, &[T], Reinterpreted, Whole(reinterpret)),
];

fn convert_lanes<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let suffix = call.overload.suffix;
    call.args[0].iter().cycle().take(suffix.lanes.into()).map(|&x| convert(x, suffix)).collect()
}

fn convert(x: Num<'_>, Suffix { ty, saturates, rounding, .. }: Suffix) -> Num<'_> {
    let x = if x.ty == CScalar::Half { x.cast(CScalar::Float) } else { x };
    match (x.ty.is_float(), rounding) {
        _ if ty.is_float() => convert_rounding(x, ty, rounding.unwrap_or(Rounding::ToEven)),
        (false, _) if saturates => convert_saturating(x, ty),
        (true, Some(Rounding::ToEven)) => x.unary(Unary::RoundToEven).cast(ty),
        (true, Some(Rounding::Up)) => x.unary(Unary::Ceil).cast(ty),
        (true, Some(Rounding::Down)) => x.unary(Unary::Floor).cast(ty),
        _ => x.cast(ty),
    }
}

/// Converts between integer types, clamping to the range of `ty`.
pub fn convert_saturating(x: Num<'_>, ty: CScalar) -> Num<'_> {
    let (least, greatest) = ty.range();
    let (from_least, from_greatest) = x.ty.range();
    let x = if from_least < least { x.max(least) } else { x };
    let x = if from_greatest > greatest { x.min(greatest) } else { x };
    x.cast(ty)
}

/// Converts any type but `half` to a floating-point type, in the given rounding mode.
pub fn convert_rounding(x: Num<'_>, ty: CScalar, rounding: Rounding) -> Num<'_> {
    if ty == CScalar::Half && rounding != Rounding::ToEven {
        // Going through `float` is safe: any integer that it rounds overflows `half` anyway.
        let x = if x.ty.is_float() { x } else { x.cast(CScalar::Float) };
        let name = ["half_rtz", "half_rtp", "half_rtn"][rounding as usize - 1];
        return x.writer.call(name, &[x], |args| [narrow_to_half(args[0], rounding)])[0]
            .reinterpret(ty);
    }
    let nearest = x.cast(ty);
    let format = ty.ty().expect_float();
    let is_exact = match x.ty.ty().float_format() {
        Some(source) => format.contains(source),
        None => x.ty.bits() <= format.mantissa_bits() + 1,
    };
    if rounding == Rounding::ToEven || is_exact {
        return nearest;
    }
    let back = nearest.cast(x.ty);
    // Converting back saturates, which would hide that the greatest integers were rounded up.
    let is_above = if x.ty.is_float() {
        back.gt(x)
    } else {
        back.gt(x) | nearest.ge((x.ty.range().1 + 1) as f64)
    };
    let is_below = back.lt(x);
    let is_negative = nearest.has_sign();
    let bits = nearest.bits();
    let upwards = bits.like(1).replace_if(is_negative, -1);
    match rounding {
        Rounding::Up => bits.replace_if(is_below, bits + upwards),
        Rounding::Down => bits.replace_if(is_above, bits - upwards),
        _ => bits.replace_if(is_above.replace_if(is_negative, is_below), bits - 1),
    }
    .reinterpret(ty)
}

/// Converts a float to the bits of a `half` in a directed rounding mode, with integer operations
/// only.
fn narrow_to_half(x: Num<'_>, rounding: Rounding) -> Num<'_> {
    let word = x.ty.signed();
    let mantissa_bits = x.fraction_bits();
    let field = x.exponent_field().cast(word);
    let significand =
        (x.bits().cast(word) & ((1i64 << mantissa_bits) - 1)) | (field.min(1) << mantissa_bits);
    let exponent = field - (x.bias() - 15);
    let dropped = (exponent.like(mantissa_bits - 9) - exponent)
        .max(mantissa_bits - 10)
        .min(mantissa_bits + 2);
    let unit = dropped.like(1) << dropped;
    let overflows = exponent.gt(30);
    let truncated =
        (((exponent.max(1) - 1) << 10) + (significand >> dropped)).replace_if(overflows, 0x7bff);
    let rest = significand.replace_if(overflows, -1) & (unit - 1);
    let rounds_up = match rounding {
        Rounding::ToEven => unreachable!("`float_resize` rounds to nearest"),
        Rounding::ToZero => x.writer.constant(CScalar::Bool, 0),
        Rounding::Up => rest.ne(0) & !x.has_sign(),
        Rounding::Down => rest.ne(0) & x.has_sign(),
    };
    let magnitude = (truncated + rounds_up.cast(word))
        .replace_if(x.is_infinite(), 0x7c00)
        .replace_if(x.is_nan(), 0x7e00);
    magnitude.replace_if(x.has_sign(), magnitude | 0x8000).cast(CScalar::Ushort)
}

/// Converts the bits of a `half` to `float`, without the IR's instruction.
pub fn half_to_float(half: Num<'_>) -> Num<'_> {
    let bits = half.bits().cast(CScalar::Uint);
    let magnitude = bits & 0x7fff;
    let normal =
        (magnitude << 13) + magnitude.like(112 << 23).replace_if(magnitude.ge(0x7c00), 224 << 23);
    let subnormal = (magnitude.cast(CScalar::Float) * 2f64.powi(-24)).bits();
    (normal.replace_if(magnitude.lt(0x400), subnormal) | ((bits & 0x8000) << 16))
        .reinterpret(CScalar::Float)
}

/// Implements `as_TYPE`: joins or splits the argument's lanes into lanes of the new type.
fn reinterpret<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let Suffix { ty, lanes, .. } = call.overload.suffix;
    let mut parts: Nums<'a> = call.args[0].iter().map(|lane| lane.bits()).collect();
    if parts.len() == 3 {
        parts.push(parts[0].like(0));
    }
    while parts[0].ty.bytes() < ty.bytes() {
        parts = parts.chunks(2).map(|pair| upsample(pair[1], pair[0])).collect();
    }
    let narrow = ty.unsigned();
    let count = parts[0].ty.bytes() / ty.bytes();
    let piece = |part: Num<'a>, index: u32| {
        if index == 0 { part } else { part >> (index * ty.bits()) }.cast(narrow)
    };
    let pieces = parts.into_iter().flat_map(|part| (0..count).map(move |index| piece(part, index)));
    pieces.take(lanes.into()).map(|piece| piece.reinterpret(ty)).collect()
}
