//! The macros with which GCC and clang describe their target. Portable headers test them, and `#if`
//! would take a missing one as zero.

use std::borrow::Cow;

use super::predefined::any_limit;
use crate::builtins::CScalar;
use crate::front::c::options::BuildOptions;

/// Returns the definition of `__NAME__`.
pub fn definition(name: &str, options: &BuildOptions) -> Option<Cow<'static, str>> {
    let text = match name {
        "ORDER_LITTLE_ENDIAN" | "BYTE_ORDER" | "FLOAT_WORD_ORDER" => "1234",
        "ORDER_BIG_ENDIAN" => "4321",
        "ORDER_PDP_ENDIAN" => "3412",
        "LITTLE_ENDIAN" | "LP64" | "OPTIMIZE" | "NO_MATH_ERRNO" | "STDC_UTF_16" | "STDC_UTF_32" => {
            "1"
        }
        "STDC_HOSTED" | "FLT_EVAL_METHOD" => "0",
        "CHAR_BIT" | "BOOL_WIDTH" => "8",
        "POINTER_WIDTH" => "64",
        "BIGGEST_ALIGNMENT" => "128",
        "SIZEOF_SHORT" => "2",
        "SIZEOF_INT" | "SIZEOF_FLOAT" | "SIZEOF_WCHAR_T" | "SIZEOF_WINT_T" => "4",
        "SIZEOF_LONG" | "SIZEOF_DOUBLE" => "8",
        "SIZEOF_LONG_LONG" if options.is_cuda() => "8",
        "SIZEOF_LONG_LONG" | "SIZEOF_INT128" => "16",
        "SIZEOF_POINTER" | "SIZEOF_SIZE_T" | "SIZEOF_PTRDIFF_T" => "8",
        _ => {
            return float_property(name, options)
                .map(Cow::Borrowed)
                .or_else(|| integer_property(name, options).map(Cow::Owned));
        }
    };
    Some(text.into())
}

fn float_property(name: &str, options: &BuildOptions) -> Option<&'static str> {
    let (ty, property) = name.split_once('_')?;
    let (prefix, least_subnormal, decimal_digits) = match ty {
        "FLT16" if !options.is_cuda() => ("HALF", "0x1p-24h", "5"),
        "FLT" => ("FLT", "0x1p-149f", "9"),
        "DBL" if options.has_double || options.is_cuda() => ("DBL", "0x1p-1074", "17"),
        _ => return None,
    };
    match property {
        "DENORM_MIN" => Some(least_subnormal),
        "DECIMAL_DIG" => Some(decimal_digits),
        "HAS_DENORM" | "HAS_INFINITY" | "HAS_QUIET_NAN" => Some("1"),
        _ => any_limit(&format!("{prefix}_{property}"), options),
    }
}

fn integer_property(name: &str, options: &BuildOptions) -> Option<String> {
    let properties = ["_MAX", "_TYPE", "_WIDTH", "_C_SUFFIX"];
    let (stem, property) =
        properties.into_iter().find_map(|end| Some((name.strip_suffix(end)?, end)))?;
    let bits = if options.is_cuda() { 64 } else { 128 };
    match stem {
        "INT128" | "UINT128" if options.is_cuda() => return None,
        "LONG_LONG" | "LLONG" | "INT128" | "INTMAX" => {
            return Some(long_long_property(property, bits, true));
        }
        "UINT128" | "UINTMAX" => return Some(long_long_property(property, bits, false)),
        _ => {}
    }
    let ty = integer_type(stem)?;
    let suffix = literal_suffix(ty);
    Some(match property {
        "_MAX" => format!("{}{suffix}", ty.range().1),
        "_WIDTH" => ty.bits().to_string(),
        "_C_SUFFIX" => suffix.into(),
        // Spell the type with keywords, since a program may use this macro to define `uint` and its
        // kin.
        _ => {
            format!("{} {}", if ty.is_signed() { "signed" } else { "unsigned" }, ty.signed().name())
        }
    })
}

pub fn literal_suffix(ty: CScalar) -> &'static str {
    match ty {
        CScalar::Uint => "U",
        CScalar::Long => "L",
        CScalar::Ulong => "UL",
        _ => "",
    }
}

fn long_long_property(property: &str, bits: u32, is_signed: bool) -> String {
    let suffix = if is_signed { "LL" } else { "ULL" };
    match property {
        "_MAX" => format!("{}{suffix}", u128::MAX >> (128 - bits + u32::from(is_signed))),
        "_WIDTH" => bits.to_string(),
        "_C_SUFFIX" => suffix.into(),
        _ => if is_signed { "long long" } else { "unsigned long long" }.into(),
    }
}

pub fn integer_type(name: &str) -> Option<CScalar> {
    Some(match name {
        "SCHAR" => CScalar::Char,
        "SHRT" => CScalar::Short,
        "CHAR16" => CScalar::Ushort,
        "INT" | "WCHAR" | "WINT" | "SIG_ATOMIC" => CScalar::Int,
        "CHAR32" => CScalar::Uint,
        "LONG" | "PTRDIFF" => CScalar::Long,
        "SIZE" => CScalar::Ulong,
        _ => {
            let size = name.strip_prefix('U').unwrap_or(name).strip_prefix("INT")?;
            let bytes =
                match size.strip_prefix("_LEAST").or(size.strip_prefix("_FAST")).unwrap_or(size) {
                    "8" => 1,
                    "16" => 2,
                    "32" => 4,
                    "64" | "PTR" => 8,
                    _ => return None,
                };
            CScalar::integer(bytes, !name.starts_with('U'))
        }
    })
}
