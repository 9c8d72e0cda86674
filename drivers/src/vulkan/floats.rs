//! Finds the guarantees for floating-point arithmetic: those that a device reports, and those that
//! its driver is known to keep.

use std::ffi::{CStr, c_void};

use ash::vk;

use petrary_target::FloatFeatures;

pub const SHADER_FMA: &CStr = c"VK_KHR_shader_fma";

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`, which is newer than `ash`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FmaFeatures {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    float16: vk::Bool32,
    float32: vk::Bool32,
    float64: vk::Bool32,
}

// SAFETY: the type has the layout of Vulkan's structure, which may extend this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for FmaFeatures {}
// SAFETY: Vulkan's structure may extend this one too.
unsafe impl vk::ExtendsDeviceCreateInfo for FmaFeatures {}

impl Default for FmaFeatures {
    fn default() -> Self {
        Self::new(false, false)
    }
}

impl FmaFeatures {
    pub fn new(float32: bool, float64: bool) -> Self {
        Self {
            s_type: vk::StructureType::from_raw(1_000_579_000),
            p_next: std::ptr::null_mut(),
            float16: vk::FALSE,
            float32: float32.into(),
            float64: float64.into(),
        }
    }
}

/// The parts of a device's properties that concern floats.
pub struct FloatReport<'a> {
    pub properties: &'a vk::PhysicalDeviceVulkan12Properties<'static>,
    pub fma: &'a FmaFeatures,
    pub has_f64: bool,
    /// Whether the device has `VK_KHR_fragment_shading_rate`. Among AMD's GPUs, that marks RDNA 2
    /// and later.
    pub has_shading_rate: bool,
}

impl FloatReport<'_> {
    /// Returns the features of f32 and of f64.
    pub fn features(&self) -> [FloatFeatures; 2] {
        let offered = self.properties;
        let subnormals = self.usable(
            [offered.shader_denorm_preserve_float32, offered.shader_denorm_preserve_float64],
            offered.denorm_behavior_independence,
        );
        let nearest = self.usable(
            [offered.shader_rounding_mode_rte_float32, offered.shader_rounding_mode_rte_float64],
            offered.rounding_mode_independence,
        );
        let specials = [
            offered.shader_signed_zero_inf_nan_preserve_float32,
            offered.shader_signed_zero_inf_nan_preserve_float64,
        ];
        let khr_fma = [self.fma.float32, self.fma.float64];
        let fused_fma = match offered.driver_id {
            vk::DriverId::NVIDIA_PROPRIETARY | vk::DriverId::MESA_LLVMPIPE => [true, true],
            // Before RDNA 2, Mesa splits an `Fma` of f32 into a product and a sum.
            vk::DriverId::MESA_RADV => [self.has_shading_rate, true],
            _ => [false, false],
        };
        [0, 1].map(|width| FloatFeatures {
            preserve_specials: specials[width] == vk::TRUE,
            preserve_subnormals: subnormals[width],
            round_to_nearest: nearest[width],
            khr_fma: khr_fma[width] == vk::TRUE,
            fused_fma: fused_fma[width],
        })
    }

    /// Returns whether a mode can be set for f32 and for f64. Some devices can set a mode only for
    /// all widths at once.
    fn usable(
        &self,
        offered: [vk::Bool32; 2],
        independence: vk::ShaderFloatControlsIndependence,
    ) -> [bool; 2] {
        let [for_f32, for_f64] = offered.map(|offer| offer == vk::TRUE);
        if self.has_f64 && independence == vk::ShaderFloatControlsIndependence::NONE {
            return [for_f32 && for_f64; 2];
        }
        [for_f32, for_f64]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_that_all_widths_share_is_set_for_all_or_for_none() {
        use vk::ShaderFloatControlsIndependence as Independence;
        let preserves_subnormals = |independence, has_f64| {
            let properties = vk::PhysicalDeviceVulkan12Properties::default()
                .shader_denorm_preserve_float32(true)
                .denorm_behavior_independence(independence);
            let fma = FmaFeatures::default();
            let report = FloatReport {
                properties: &properties,
                fma: &fma,
                has_f64,
                has_shading_rate: false,
            };
            report.features().map(|features| features.preserve_subnormals)
        };
        assert_eq!(preserves_subnormals(Independence::TYPE_32_ONLY, true), [true, false]);
        assert_eq!(preserves_subnormals(Independence::NONE, true), [false, false]);
        assert_eq!(preserves_subnormals(Independence::NONE, false), [true, false]);
    }
}
