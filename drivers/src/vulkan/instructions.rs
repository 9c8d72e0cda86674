//! Finds and enables the extensions with optional instructions: atomics on floats, and the dot
//! product of bytes.

use std::ffi::{CStr, c_char};

use ash::vk;
use petrary_target::{FloatAtomics, Instructions};

const ATOMIC_FLOAT: &CStr = ash::ext::shader_atomic_float::NAME;
const ATOMIC_FLOAT_2: &CStr = ash::ext::shader_atomic_float2::NAME;
const DOT_PRODUCT: &CStr = ash::khr::shader_integer_dot_product::NAME;

/// The features of those extensions. They stay zero where a device lacks the extension.
#[derive(Default)]
pub struct InstructionFeatures {
    add: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    min_max: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT<'static>,
    dot_product: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>,
}

impl InstructionFeatures {
    /// Returns the features that code with these instructions needs.
    pub fn needed_for(instructions: &Instructions) -> Self {
        let global = instructions.global_atomics;
        let local = instructions.local_atomics;
        Self {
            // A local array of floats takes its atomic loads, stores and exchanges as floats too.
            add: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default()
                .shader_buffer_float32_atomic_add(global.add_f32)
                .shader_buffer_float64_atomic_add(global.add_f64)
                .shader_shared_float32_atomic_add(local.add_f32)
                .shader_shared_float64_atomic_add(local.add_f64)
                .shader_shared_float32_atomics(local.add_f32 || local.min_max_f32)
                .shader_shared_float64_atomics(local.add_f64 || local.min_max_f64),
            min_max: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT::default()
                .shader_buffer_float32_atomic_min_max(global.min_max_f32)
                .shader_buffer_float64_atomic_min_max(global.min_max_f64)
                .shader_shared_float32_atomic_min_max(local.min_max_f32)
                .shader_shared_float64_atomic_min_max(local.min_max_f64),
            dot_product: vk::PhysicalDeviceShaderIntegerDotProductFeatures::default()
                .shader_integer_dot_product(instructions.dot_product),
        }
    }

    /// Adds the features of the extensions that a device offers to a query.
    pub fn ask<'a>(
        &'a mut self,
        mut query: vk::PhysicalDeviceFeatures2<'a>,
        offers: impl Fn(&CStr) -> bool,
    ) -> vk::PhysicalDeviceFeatures2<'a> {
        if offers(ATOMIC_FLOAT) {
            query = query.push_next(&mut self.add);
        }
        if offers(ATOMIC_FLOAT_2) {
            query = query.push_next(&mut self.min_max);
        }
        if offers(DOT_PRODUCT) {
            query = query.push_next(&mut self.dot_product);
        }
        query
    }

    /// Adds the features that are set to the creation of a device, and their extensions to its
    /// list.
    pub fn enable<'a>(
        &'a mut self,
        mut create: vk::DeviceCreateInfo<'a>,
        extensions: &mut Vec<*const c_char>,
    ) -> vk::DeviceCreateInfo<'a> {
        let Instructions { global_atomics, local_atomics, dot_product, .. } = self.instructions();
        let spaces = [global_atomics, local_atomics];
        if spaces != [FloatAtomics::default(); 2] {
            extensions.push(ATOMIC_FLOAT.as_ptr());
            create = create.push_next(&mut self.add);
        }
        if spaces.iter().any(|atomics| atomics.min_max_f32 || atomics.min_max_f64) {
            extensions.push(ATOMIC_FLOAT_2.as_ptr());
            create = create.push_next(&mut self.min_max);
        }
        if dot_product {
            extensions.push(DOT_PRODUCT.as_ptr());
            create = create.push_next(&mut self.dot_product);
        }
        create
    }

    /// Returns the instructions that these features give.
    pub fn instructions(&self) -> Instructions {
        let Self { add, min_max, dot_product } = self;
        let has = |feature| feature == vk::TRUE;
        let moves_f32 = has(add.shader_shared_float32_atomics);
        let moves_f64 = has(add.shader_shared_float64_atomics);
        Instructions {
            global_atomics: FloatAtomics {
                add_f32: has(add.shader_buffer_float32_atomic_add),
                add_f64: has(add.shader_buffer_float64_atomic_add),
                min_max_f32: has(min_max.shader_buffer_float32_atomic_min_max),
                min_max_f64: has(min_max.shader_buffer_float64_atomic_min_max),
                ..FloatAtomics::default()
            },
            local_atomics: FloatAtomics {
                add_f32: moves_f32 && has(add.shader_shared_float32_atomic_add),
                add_f64: moves_f64 && has(add.shader_shared_float64_atomic_add),
                min_max_f32: moves_f32 && has(min_max.shader_shared_float32_atomic_min_max),
                min_max_f64: moves_f64 && has(min_max.shader_shared_float64_atomic_min_max),
                ..FloatAtomics::default()
            },
            dot_product: has(dot_product.shader_integer_dot_product),
            reverse_bits: true,
            ..Instructions::default()
        }
    }
}
