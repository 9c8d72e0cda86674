//! The values of number, character and string literals.

use super::source::lossy_text;
use super::types::CType;
use crate::builtins::CScalar;
use crate::ir::FloatFormat;

pub enum NumberLiteral {
    Integer(u128, CType),
    Float(f64, CScalar),
}

/// Parses a number. `unsuffixed` is the type of a floating-point literal without a suffix.
pub fn number(text: &[u8], unsuffixed: CScalar) -> Result<NumberLiteral, String> {
    let mut text = lossy_text(text);
    if text.contains('\'') {
        text = text.replace('\'', "").into();
    }
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0', ..] => (8, &text[..]),
        _ => (10, &text[..]),
    };
    let is_float = digits.contains(if radix == 16 { ['.', 'p', 'P'] } else { ['.', 'e', 'E'] });
    let invalid = || format!("`{text}` is not a valid number");
    if is_float {
        return float(digits, radix == 16, unsuffixed).ok_or_else(invalid);
    }
    let (digits, suffix) =
        digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
    let (unsigned, long) = match suffix.strip_prefix(['u', 'U']).or(suffix.strip_suffix(['u', 'U']))
    {
        Some(rest) => (true, rest),
        None => (false, suffix),
    };
    if digits.is_empty() || !matches!(long, "" | "l" | "L" | "ll" | "LL") {
        return Err(invalid());
    }
    let value = u128::from_str_radix(digits, radix)
        .map_err(|_| format!("`{text}` does not fit in 128 bits"))?;
    // The type is the first that holds the value, from the width that the suffix asks for.
    let needed_bits = u128::BITS - value.leading_zeros();
    let may_be_unsigned = unsigned || radix != 10;
    let of_width = |bits: u32| {
        let is_signed = !unsigned && needed_bits < bits;
        let fits = is_signed || may_be_unsigned && needed_bits <= bits;
        fits.then(|| CType::integer(bits / 8, is_signed))
    };
    let ty = [32, 64, 128].into_iter().skip(long.len()).find_map(of_width);
    let ty = ty.unwrap_or(CType::Int128 { is_signed: false });
    Ok(NumberLiteral::Integer(value, ty))
}

fn float(text: &str, is_hex: bool, unsuffixed: CScalar) -> Option<NumberLiteral> {
    let (digits, ty) = match text.as_bytes().last()? {
        _ if let Some(digits) = text.strip_suffix("f16").or(text.strip_suffix("F16")) => {
            (digits, CScalar::Half)
        }
        b'f' | b'F' => (&text[..text.len() - 1], CScalar::Float),
        b'h' | b'H' => (&text[..text.len() - 1], CScalar::Half),
        b'l' | b'L' => (&text[..text.len() - 1], unsuffixed),
        _ => (text, unsuffixed),
    };
    let format = ty.ty().expect_float();
    let value = match format {
        _ if is_hex => format.decode(format.encode(hex_float(digits, format)?)),
        // Parse straight to `f32`, since going through `f64` would round twice.
        FloatFormat::F32 => digits.parse::<f32>().ok()?.into(),
        FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F64 => digits.parse().ok()?,
    };
    Some(NumberLiteral::Float(value, ty))
}

/// Parses a hexadecimal float, and rounds it to the precision of `format`.
fn hex_float(text: &str, format: FloatFormat) -> Option<f64> {
    let precision = i64::from(format.mantissa_bits()) + 1;
    let least_exponent = 2 - i64::from(format.exponent_bias()) - precision;
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut mantissa = 0u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa >> 100 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            mantissa |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    let dropped =
        (i64::from(128 - mantissa.leading_zeros()) - precision).max(least_exponent - exponent);
    if dropped > 120 || mantissa == 0 {
        return Some(0.0);
    }
    if dropped > 0 {
        let is_odd = mantissa >> dropped & 1;
        mantissa = (mantissa + (1 << (dropped - 1)) - 1 + is_odd) >> dropped;
        exponent += dropped;
    }
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    let exponent = exponent.min(2000);
    Some(mantissa as f64 * power(exponent / 2) * power(exponent - exponent / 2))
}

/// Parses a character literal into its `int` value.
pub fn character(text: &[u8]) -> Result<i32, String> {
    let text = text.strip_prefix(b"u8").unwrap_or(text);
    let wide = text[0].is_ascii_alphabetic().then(|| &text[1..]);
    match string(wide.unwrap_or(text))?[..] {
        [] => Err("this character literal is empty".into()),
        [byte] if wide.is_some() => Ok(byte.into()),
        ref bytes if wide.is_some() => {
            Ok(lossy_text(bytes).chars().next().map_or(0, |first| first as i32))
        }
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// Returns the bytes between the quotes, with escapes replaced.
pub fn string(text: &[u8]) -> Result<Vec<u8>, String> {
    let mut rest = match text.strip_prefix(b"u8").unwrap_or(text) {
        [b'R', b'"', raw @ .., _] => {
            let delimiter = raw.iter().take_while(|&&byte| byte != b'(').count();
            return Ok(raw[delimiter + 1..raw.len() - delimiter - 1].to_vec());
        }
        [b'"' | b'\'', inside @ .., _] => inside,
        _ => return Err("wide string literals are not supported".into()),
    };
    let mut bytes = Vec::with_capacity(rest.len());
    while let [first, tail @ ..] = rest {
        rest = tail;
        let (b'\\', [escape, tail @ ..]) = (first, rest) else {
            bytes.push(*first);
            continue;
        };
        if !matches!(escape, b'0'..=b'7') {
            rest = tail;
        }
        let mut digits = |radix: u32, most: usize| {
            let len = rest
                .iter()
                .take(most)
                .take_while(|&&byte| char::from(byte).is_digit(radix))
                .count();
            let value = u32::from_str_radix(&lossy_text(&rest[..len]), radix).ok();
            rest = &rest[len..];
            value
        };
        let invalid = || "an escape sequence is incomplete or out of range".to_owned();
        let byte = |value: Option<u32>| {
            value.and_then(|value| u8::try_from(value).ok()).ok_or_else(invalid)
        };
        match escape {
            b'0'..=b'7' => bytes.push(byte(digits(8, 3))?),
            b'x' => bytes.push(byte(digits(16, usize::MAX))?),
            b'u' | b'U' => {
                let code = digits(16, if *escape == b'u' { 4 } else { 8 });
                bytes.extend(
                    code.and_then(char::from_u32)
                        .ok_or_else(invalid)?
                        .encode_utf8(&mut [0; 4])
                        .bytes(),
                );
            }
            _ => {
                let known = b"abefnrtv".iter().position(|known| known == escape);
                bytes.push(known.map_or(*escape, |index| b"\x07\x08\x1b\x0c\n\r\t\x0b"[index]));
            }
        }
    }
    Ok(bytes)
}
