//! What a device reports for `cl_ext_float_atomics` and `cl_khr_integer_dot_product`.

use opencl_sys::*;
use petrary::Limits;

use crate::c::InfoValue;

pub const DOT_PRODUCT: &str = "cl_khr_integer_dot_product";

// `opencl-sys` lacks the names of `cl_ext_float_atomics`.
const SINGLE_FP_ATOMIC_CAPABILITIES: cl_device_info = 0x4231;
const DOUBLE_FP_ATOMIC_CAPABILITIES: cl_device_info = 0x4232;
const HALF_FP_ATOMIC_CAPABILITIES: cl_device_info = 0x4233;
/// The bits for loads and stores, for addition, and for the minimum and maximum: first in global
/// memory, and then in local memory.
const ALL_FLOAT_ATOMICS: cl_bitfield = 0b111 | 0b111 << 16;

const ACCELERATION_PROPERTIES: [cl_device_info; 2] = [
    CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR,
    CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR,
];

fn has_double_atomics(limits: &Limits) -> bool {
    limits.f64 && limits.atomics64
}

/// Returns the features of OpenCL C that these extensions add.
pub fn features(limits: &Limits) -> Vec<&'static str> {
    let mut features = vec![
        "__opencl_c_integer_dot_product_input_4x8bit",
        "__opencl_c_integer_dot_product_input_4x8bit_packed",
        "__opencl_c_ext_fp16_global_atomic_load_store",
        "__opencl_c_ext_fp16_local_atomic_load_store",
        "__opencl_c_ext_fp16_global_atomic_add",
        "__opencl_c_ext_fp16_local_atomic_add",
        "__opencl_c_ext_fp16_global_atomic_min_max",
        "__opencl_c_ext_fp16_local_atomic_min_max",
        "__opencl_c_ext_fp32_global_atomic_add",
        "__opencl_c_ext_fp32_local_atomic_add",
        "__opencl_c_ext_fp32_global_atomic_min_max",
        "__opencl_c_ext_fp32_local_atomic_min_max",
    ];
    if has_double_atomics(limits) {
        features.extend([
            "__opencl_c_ext_fp64_global_atomic_add",
            "__opencl_c_ext_fp64_local_atomic_add",
            "__opencl_c_ext_fp64_global_atomic_min_max",
            "__opencl_c_ext_fp64_local_atomic_min_max",
        ]);
    }
    features
}

/// Answers `clGetDeviceInfo`, if the query belongs to these extensions.
pub fn info(limits: &Limits, name: cl_device_info) -> Option<InfoValue> {
    Some(match name {
        DOUBLE_FP_ATOMIC_CAPABILITIES if !has_double_atomics(limits) => 0u64.into(),
        HALF_FP_ATOMIC_CAPABILITIES
        | SINGLE_FP_ATOMIC_CAPABILITIES
        | DOUBLE_FP_ATOMIC_CAPABILITIES => ALL_FLOAT_ATOMICS.into(),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR => {
            (CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR)
                .into()
        }
        _ if ACCELERATION_PROPERTIES.contains(&name) => {
            // Signed, unsigned and mixed products come first. Saturation never has an instruction.
            let plain = cl_bool::from(limits.dot_product_instruction);
            InfoValue::list(&[plain, plain, plain, CL_FALSE, CL_FALSE, CL_FALSE])
        }
        _ => return None,
    })
}
