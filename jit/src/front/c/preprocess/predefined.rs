//! The predefined macros of OpenCL C. Each is looked up when its name is first seen.

use std::borrow::Cow;
use std::f64::consts;

use super::query::FeatureTest;
use super::target_macros;
use crate::front::c::images;
use crate::front::c::options::BuildOptions;

/// A predefined macro whose value depends on where it is used.
#[derive(Clone, Copy)]
pub enum DynamicMacro {
    Line,
    File,
    /// The last part of the file's path.
    FileName,
    /// The file that includes all others.
    BaseFile,
    IncludeLevel,
    Counter,
    Pragma,
    Query(FeatureTest),
}

impl DynamicMacro {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "__LINE__" => Self::Line,
            "__FILE__" => Self::File,
            "__FILE_NAME__" => Self::FileName,
            "__BASE_FILE__" => Self::BaseFile,
            "__INCLUDE_LEVEL__" => Self::IncludeLevel,
            "__COUNTER__" => Self::Counter,
            "_Pragma" => Self::Pragma,
            _ => Self::Query(FeatureTest::named(name)?),
        })
    }
}

pub fn has_extension(name: &str, options: &BuildOptions) -> bool {
    match name {
        "cl_khr_3d_image_writes"
        | "cl_khr_byte_addressable_store"
        | "cl_khr_depth_images"
        | "cl_khr_extended_bit_ops"
        | "cl_khr_fp16"
        | "cl_khr_global_int32_base_atomics"
        | "cl_khr_global_int32_extended_atomics"
        | "cl_khr_image2d_from_buffer"
        | "cl_khr_integer_dot_product"
        | "cl_khr_local_int32_base_atomics"
        | "cl_khr_local_int32_extended_atomics"
        | "cl_khr_srgb_image_writes"
        | "cl_khr_subgroups"
        | "cl_khr_subgroup_ballot"
        | "cl_khr_subgroup_clustered_reduce"
        | "cl_khr_subgroup_extended_types"
        | "cl_khr_subgroup_non_uniform_arithmetic"
        | "cl_khr_subgroup_non_uniform_vote"
        | "cl_khr_subgroup_rotate"
        | "cl_khr_subgroup_shuffle"
        | "cl_khr_subgroup_shuffle_relative"
        | "cl_intel_required_subgroup_size" => true,
        "cl_ext_float_atomics" => options.is_version_2(),
        "cl_khr_fp64" => options.has_double,
        "cl_khr_int64_base_atomics" | "cl_khr_int64_extended_atomics" => options.has_long_atomics,
        _ => false,
    }
}

fn has_feature(name: &str, options: &BuildOptions) -> bool {
    match name {
        "int64"
        | "images"
        | "3d_image_writes"
        | "read_write_images"
        | "integer_dot_product_input_4x8bit"
        | "integer_dot_product_input_4x8bit_packed" => true,
        _ if let Some(feature) = name.strip_prefix("ext_") => has_float_atomics(feature, options),
        "fp64" => options.has_double,
        "atomic_scope_all_devices" => options.is_version_2() && options.has_svm_atomics,
        "atomic_order_seq_cst" => options.is_version_2() && options.has_sequential_order,
        "generic_address_space"
        | "program_scope_global_variables"
        | "atomic_order_acq_rel"
        | "atomic_scope_device"
        | "device_enqueue"
        | "pipes"
        | "subgroups"
        | "work_group_collective_functions" => options.is_version_2(),
        _ => false,
    }
}

/// Returns whether a feature of `cl_ext_float_atomics` exists, such as `fp32_global_atomic_add`.
fn has_float_atomics(name: &str, options: &BuildOptions) -> bool {
    let parts = name.split_once("_global_atomic_").or(name.split_once("_local_atomic_"));
    options.is_version_2()
        && match parts {
            Some(("fp16", "load_store") | ("fp16" | "fp32", "add" | "min_max")) => true,
            Some(("fp64", "add" | "min_max")) => options.has_double && options.has_long_atomics,
            _ => false,
        }
}

/// Returns the text that would follow the name of a predefined macro in a `#define`.
pub fn definition(name: &str, options: &BuildOptions) -> Option<Cow<'static, str>> {
    if name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.starts_with("cl_")
        && name != "kernel_exec"
    {
        return None;
    }
    let text = match name {
        "__OPENCL_C_VERSION__" => return Some(options.version.to_string().into()),
        "__OPENCL_VERSION__" => "310",
        "CL_VERSION_1_0" => "100",
        "CL_VERSION_1_1" => "110",
        "CL_VERSION_1_2" => "120",
        "CL_VERSION_2_0" => "200",
        "CL_VERSION_3_0" => "300",
        "CL_VERSION_3_1" => "310",
        "__PETRARY__" | "__ENDIAN_LITTLE__" | "__STDC__" | "__IMAGE_SUPPORT__" => "1",
        "__STDC_VERSION__" => "199901L",
        _ if let Some(text) = build_property(name) => text,
        "__BLOCKS__" if options.is_version_2() => "1",
        "_LP64" => "1",
        "__FAST_RELAXED_MATH__" | "__FAST_MATH__" if options.fast_relaxed_math => "1",
        "__FINITE_MATH_ONLY__" => return Some(u8::from(options.finite_math).to_string().into()),
        "__kernel_exec" | "kernel_exec" => {
            "(X, T) __kernel __attribute__((work_group_size_hint(X, 1, 1), vec_type_hint(T)))"
        }
        "NULL" => " ((void *)0)",
        "ATOMIC_VAR_INIT" if options.is_version_2() => "(value) (value)",
        "ATOMIC_FLAG_INIT" if options.is_version_2() => "0",
        "CLK_NULL_RESERVE_ID" if options.is_version_2() => "0UL",
        "CLK_LOCAL_MEM_FENCE" => "1",
        "CLK_GLOBAL_MEM_FENCE" => "2",
        "CLK_IMAGE_MEM_FENCE" => "4",
        _ if options.is_version_2()
            && let Some(text) = enqueue_constant(name) =>
        {
            text
        }
        _ if let Some(value) = name.strip_prefix("CLK_").and_then(images::constant) => {
            return Some(value.to_string().into());
        }
        _ if has_extension(name, options) => "1",
        _ if name
            .strip_prefix("__opencl_c_")
            .is_some_and(|feature| has_feature(feature, options)) =>
        {
            "1"
        }
        _ if let Some(constant) = name.strip_prefix("M_") => {
            return math_constant(constant, options).map(Cow::Owned);
        }
        _ if let Some(bare) = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")) => {
            return target_macros::definition(bare, options);
        }
        _ => any_limit(name, options)?,
    };
    Some(text.into())
}

/// Returns the definition of a macro that says when and by what a source is compiled.
pub fn build_property(name: &str) -> Option<&'static str> {
    Some(match name {
        // Equal source must give equal code.
        "__DATE__" => "\"Jan  1 1970\"",
        "__TIME__" => "\"00:00:00\"",
        "__TIMESTAMP__" => "\"Thu Jan  1 00:00:00 1970\"",
        "__VERSION__" => "\"Petrary\"",
        _ => return None,
    })
}

/// Returns the definition of a macro of C's `limits.h` or `float.h`.
pub fn any_limit(name: &str, options: &BuildOptions) -> Option<&'static str> {
    match limit(name) {
        None if options.has_double || options.is_cuda() => double_limit(name),
        definition => definition,
    }
}

fn enqueue_constant(name: &str) -> Option<&'static str> {
    Some(match name {
        "CLK_SUCCESS" | "CL_COMPLETE" | "CLK_ENQUEUE_FLAGS_NO_WAIT" => "0",
        "CL_RUNNING" | "CLK_ENQUEUE_FLAGS_WAIT_KERNEL" | "CLK_PROFILING_COMMAND_EXEC_TIME" => "1",
        "CL_SUBMITTED" | "CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP" => "2",
        "CL_QUEUED" | "MAX_WORK_DIM" => "3",
        "CLK_NULL_QUEUE" | "CLK_NULL_EVENT" => "0UL",
        "CLK_OUT_OF_RESOURCES" => " (-5)",
        "CLK_INVALID_ARG_SIZE" => " (-51)",
        "CLK_INVALID_EVENT_WAIT_LIST" => " (-57)",
        "CLK_EVENT_ALLOCATION_FAILURE" => " (-100)",
        "CLK_ENQUEUE_FAILURE" => " (-101)",
        "CLK_INVALID_QUEUE" => " (-102)",
        "CLK_INVALID_NDRANGE" => " (-160)",
        "CLK_DEVICE_QUEUE_FULL" => " (-161)",
        _ => return None,
    })
}

pub fn limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "CHAR_BIT" => "8",
        "CHAR_MAX" | "SCHAR_MAX" => "127",
        "CHAR_MIN" | "SCHAR_MIN" => " (-128)",
        "UCHAR_MAX" => "255",
        "SHRT_MAX" => "32767",
        "SHRT_MIN" => " (-32768)",
        "USHRT_MAX" => "65535",
        "INT_MAX" | "FP_ILOGBNAN" => "2147483647",
        "INT_MIN" | "FP_ILOGB0" => " (-2147483647 - 1)",
        "UINT_MAX" => "0xffffffffU",
        "LONG_MAX" => "0x7fffffffffffffffL",
        "LONG_MIN" => " (-0x7fffffffffffffffL - 1)",
        "ULONG_MAX" => "0xffffffffffffffffUL",
        "FLT_DIG" => "6",
        "FLT_MANT_DIG" => "24",
        "FLT_MAX_10_EXP" => "38",
        "FLT_MAX_EXP" => "128",
        "FLT_MIN_10_EXP" => " (-37)",
        "FLT_MIN_EXP" => " (-125)",
        "FLT_RADIX" => "2",
        "FLT_MAX" | "MAXFLOAT" => "0x1.fffffep127f",
        "FLT_MIN" => "0x1p-126f",
        "FLT_EPSILON" => "0x1p-23f",
        "HALF_DIG" => "3",
        "HALF_MANT_DIG" => "11",
        "HALF_MAX_10_EXP" => "4",
        "HALF_MAX_EXP" => "16",
        "HALF_MIN_10_EXP" => " (-4)",
        "HALF_MIN_EXP" => " (-13)",
        "HALF_RADIX" => "2",
        "HALF_MAX" => "0x1.ffcp15h",
        "HALF_MIN" => "0x1p-14h",
        "HALF_EPSILON" => "0x1p-10h",
        "INFINITY" | "HUGE_VALF" => "__builtin_inff()",
        "NAN" => "__builtin_nanf(\"\")",
        _ => return None,
    })
}

pub fn double_limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "DBL_DIG" => "15",
        "DBL_MANT_DIG" => "53",
        "DBL_MAX_10_EXP" => "308",
        "DBL_MAX_EXP" => "1024",
        "DBL_MIN_10_EXP" => " (-307)",
        "DBL_MIN_EXP" => " (-1021)",
        "DBL_RADIX" => "2",
        "DBL_MAX" => "0x1.fffffffffffffp1023",
        "DBL_MIN" => "0x1p-1022",
        "DBL_EPSILON" => "0x1p-52",
        "HUGE_VAL" => "__builtin_inf()",
        _ => return None,
    })
}

fn math_constant(name: &str, options: &BuildOptions) -> Option<String> {
    let suffixed = [("_F", "f"), ("_H", "h")]
        .into_iter()
        .find_map(|(end, suffix)| Some((name.strip_suffix(end)?, suffix)));
    let (name, suffix) = suffixed.unwrap_or((name, if options.has_double { "" } else { "f" }));
    Some(format!("{}{suffix}", math_value(name)?))
}

/// Returns the value of a constant of `math.h`, from what follows `M_`.
pub fn math_value(name: &str) -> Option<f64> {
    Some(match name {
        "E" => consts::E,
        "LOG2E" => consts::LOG2_E,
        "LOG10E" => consts::LOG10_E,
        "LN2" => consts::LN_2,
        "LN10" => consts::LN_10,
        "PI" => consts::PI,
        "PI_2" => consts::FRAC_PI_2,
        "PI_4" => consts::FRAC_PI_4,
        "1_PI" => consts::FRAC_1_PI,
        "2_PI" => consts::FRAC_2_PI,
        "2_SQRTPI" => consts::FRAC_2_SQRT_PI,
        "SQRT2" => consts::SQRT_2,
        "SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    })
}
