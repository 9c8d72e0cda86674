//! The predefined macros of CUDA C: those of the compiler, and those of the headers that the device
//! library stands in for.

use std::borrow::Cow;

use super::{predefined, target_macros};
use crate::front::c::options::BuildOptions;

/// Returns the text that would follow the name of a predefined macro in a `#define`.
pub fn definition(name: &str, options: &BuildOptions) -> Option<Cow<'static, str>> {
    let text = match name {
        "assert" => "(...) __assert(static_cast<bool>(__VA_ARGS__))",
        "__builtin_bit_cast" => "(type, ...) __bit_cast<type>(__VA_ARGS__)",
        "offsetof" => "(type, member) __builtin_offsetof(type, member)",
        _ if name.starts_with(|first: char| first.is_ascii_lowercase()) => return None,
        "__cplusplus" => return Some(format!("{}L", options.cuda.standard).into()),
        "__CUDA_ARCH__" | "__CUDA_ARCH_LIST__" => {
            return Some(options.cuda.architecture.to_string().into());
        }
        "__CUDACC__" | "__NVCC__" | "__PETRARY__" | "__STDC__" | "_LP64" => "1",
        "__CUDACC_RELAXED_CONSTEXPR__" | "__CUDACC_EXTENDED_LAMBDA__" => "1",
        "__CUDACC_VER_MAJOR__" | "__CUDA_API_VER_MAJOR__" => "12",
        "__CUDACC_VER_MINOR__" | "__CUDACC_VER_BUILD__" | "__CUDA_API_VER_MINOR__" => "0",
        "CUDA_VERSION" | "CUDART_VERSION" | "__CUDART_API_VERSION" => "12000",
        // Portable headers stop with `#error` unless they know the host. It is the same everywhere,
        // so that a source means the same on every machine.
        "__linux__" | "__linux" | "__unix__" | "__unix" | "__x86_64__" | "__x86_64" => "1",
        "__GNUC__" | "__GNUG__" => "11",
        "__GNUC_MINOR__" | "__GNUC_PATCHLEVEL__" => "0",
        // These are keywords, which programs test with `#ifdef`. A macro is not expanded within
        // itself, so each reaches the parser unchanged.
        "__global__" | "__device__" | "__host__" | "__shared__" | "__constant__"
        | "__managed__" | "__forceinline__" | "__noinline__" | "__align__"
        | "__launch_bounds__" | "__grid_constant__" => return Some(name.to_owned().into()),
        "NULL" => "__null",
        "EXIT_SUCCESS" => "0",
        "EXIT_FAILURE" => "1",
        "RAND_MAX" => "2147483647",
        _ if let Some(text) = predefined::build_property(name) => text,
        _ if let Some(text) = c_limit(name) => text,
        _ if let Some(constant) = name.strip_prefix("CUDART_") => return cuda_constant(constant),
        _ if let Some(constant) = name.strip_prefix("M_") => {
            let (constant, suffix) = split_suffix(constant, "f");
            return Some(format!("{}{suffix}", predefined::math_value(constant)?).into());
        }
        _ if let Some(format) = name.strip_prefix("PRI") => return print_format(format),
        _ if let Some(bare) = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")) => {
            return target_macros::definition(bare, options);
        }
        _ => return integer_limit(name).map(Cow::Owned),
    };
    Some(text.into())
}

/// Removes `ending` from a name. Returns the rest, and the suffix that the literal needs: `f` if
/// the name had that ending.
fn split_suffix<'a>(name: &'a str, ending: &str) -> (&'a str, &'static str) {
    name.strip_suffix(ending).map_or((name, ""), |stem| (stem, "f"))
}

/// Returns the definition of a macro of `limits.h`, `float.h` or `math.h`.
fn c_limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "LLONG_MAX" | "LONG_LONG_MAX" => "0x7fffffffffffffffLL",
        "LLONG_MIN" | "LONG_LONG_MIN" => " (-0x7fffffffffffffffLL - 1)",
        "ULLONG_MAX" | "ULONG_LONG_MAX" => "0xffffffffffffffffULL",
        "FLT_TRUE_MIN" => "0x1p-149f",
        "DBL_TRUE_MIN" => "0x1p-1074",
        "FLT_DECIMAL_DIG" => "9",
        "DBL_DECIMAL_DIG" => "17",
        "FLT_EVAL_METHOD" | "FP_NAN" => "0",
        "FP_INFINITE" => "1",
        "FP_ZERO" => "2",
        "FP_SUBNORMAL" => "3",
        "FP_NORMAL" => "4",
        "FP_ILOGBNAN" => " (-2147483647 - 1)",
        _ if name.starts_with("HALF_") => return None,
        _ => return predefined::limit(name).or_else(|| predefined::double_limit(name)),
    })
}

/// Returns the definition of a macro of `stdint.h`, such as `INT32_MIN` or `UINT64_C`.
fn integer_limit(name: &str) -> Option<String> {
    let (stem, property) = name.rsplit_once('_')?;
    let is_in_header = matches!(stem, "SIZE" | "PTRDIFF") || stem.contains("INT");
    let ty = target_macros::integer_type(&stem.replace("INTMAX", "INT64"))?;
    let suffix = target_macros::literal_suffix(ty);
    let most = ty.range().1;
    match property {
        _ if !is_in_header => None,
        "MAX" => Some(format!("{most}{suffix}")),
        "MIN" if ty.is_signed() => Some(format!(" (-{most}{suffix} - 1)")),
        "C" if stem.contains("INT") && suffix.is_empty() => Some("(value) value".into()),
        "C" if stem.contains("INT") => Some(format!("(value) value ## {suffix}")),
        _ => None,
    }
}

/// Returns the definition of a macro of `inttypes.h`, from what follows `PRI`.
fn print_format(name: &str) -> Option<Cow<'static, str>> {
    let size = name.strip_prefix(['d', 'i', 'o', 'u', 'x', 'X'])?;
    let length = match size {
        "8" | "16" | "32" => "",
        "64" | "MAX" | "PTR" => "l",
        _ => return None,
    };
    Some(format!("\"{length}{}\"", &name[..1]).into())
}

/// Returns the definition of a constant of CUDA's headers, from what follows `CUDART_`.
fn cuda_constant(name: &str) -> Option<Cow<'static, str>> {
    if let Some(text) = short_float_constant(name) {
        return Some(text.into());
    }
    let text = match name {
        "INF_F" => "__builtin_inff()",
        "INF" => "__builtin_inf()",
        "NAN_F" => "__builtin_nanf(\"\")",
        "NAN" => "__builtin_nan(\"\")",
        "MIN_DENORM_F" => "0x1p-149f",
        "MIN_DENORM" => "0x1p-1074",
        "MAX_NORMAL_F" | "NORM_HUGE_F" => "0x1.fffffep127f",
        "SQRT_HALF_LO_F" => "1.2101617e-8f",
        _ => {
            let (stem, suffix) = split_suffix(name, "_F");
            let value = cuda_number(stem.strip_suffix("_HI").unwrap_or(stem))?;
            return Some(format!(" ({value:e}{suffix})").into());
        }
    };
    Some(text.into())
}

/// Returns the value of a finite constant. `X_LO` is what rounding `X` to a `double` leaves out.
fn cuda_number(name: &str) -> Option<f64> {
    use std::f64::consts;
    Some(match name {
        "ZERO" => 0.0,
        "NEG_ZERO" => -0.0,
        "ONE" => 1.0,
        "THIRD" => 1.0 / 3.0,
        "TWOTHIRD" => 2.0 / 3.0,
        "SQRT_TWO" => consts::SQRT_2,
        "SQRT_HALF" => consts::FRAC_1_SQRT_2,
        "SQRT_HALF_LO" => -4.833646656726457e-17,
        "PI" => consts::PI,
        "PI_LO" => 1.2246467991473532e-16,
        "PIO2" => consts::FRAC_PI_2,
        "PIO2_LO" => cuda_number("PI_LO")? / 2.0,
        "PIO4" => consts::FRAC_PI_4,
        "PIO4_LO" => cuda_number("PI_LO")? / 4.0,
        "3PIO4" => 3.0 * consts::FRAC_PI_4,
        "2_OVER_PI" => consts::FRAC_2_PI,
        "SQRT_2PI" => 2.5066282746310007,
        "SQRT_2PI_LO" => -1.8328579980459167e-16,
        "SQRT_PIO2" => cuda_number("SQRT_2PI")? / 2.0,
        "SQRT_PIO2_LO" => cuda_number("SQRT_2PI_LO")? / 2.0,
        "SQRT_2OPI" | "SQRT_2_OVER_PI" => 0.7978845608028654,
        "L2E" => consts::LOG2_E,
        "L2E_LO" => 2.0355273740931033e-17,
        "L2T" => consts::LOG2_10,
        "LG2" => consts::LOG10_2,
        "LG2_LO" => -2.8037281277851704e-18,
        "LGE" => consts::LOG10_E,
        "LGE_LO" => 1.098319650216765e-17,
        "LN2" => consts::LN_2,
        "LN2_LO" => 2.3190468138462996e-17,
        "LNT" => consts::LN_10,
        "LNT_LO" => -2.1707562233822494e-16,
        "LNPI" => 1.1447298858494002,
        _ => {
            let exponent = name.strip_prefix("TWO_TO_")?.replace('M', "-").parse::<i64>().ok()?;
            let is_normal = (-1022..=1023).contains(&exponent);
            return is_normal.then(|| f64::from_bits(((exponent + 1023) as u64) << 52));
        }
    })
}

/// Returns the definition of a constant of `cuda_fp16.h` or `cuda_bf16.h`.
fn short_float_constant(name: &str) -> Option<String> {
    let (stem, format) = name.rsplit_once('_')?;
    let (half, bfloat) = match stem {
        "ZERO" => (0, 0),
        "NEG_ZERO" => (0x8000, 0x8000),
        "ONE" => (0x3c00, 0x3f80),
        "MIN_DENORM" => (1, 1),
        "MAX_NORMAL" => (0x7bff, 0x7f7f),
        "INF" => (0x7c00, 0x7f80),
        "NAN" => (0x7fff, 0x7fff),
        _ => return None,
    };
    match format {
        "FP16" => Some(format!("__ushort_as_half({half})")),
        "BF16" => Some(format!("__ushort_as_bfloat16({bfloat})")),
        _ => None,
    }
}
