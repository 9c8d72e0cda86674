//! Finds the guarantees for floating-point arithmetic: those that a device reports, and those that
//! its driver is known to keep.

use std::ffi::{CStr, c_void};

use ash::vk;

use petrary_target::{FloatFeatures, NarrowFloatInstructions};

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
        Self::new([false; 3])
    }
}

impl FmaFeatures {
    pub fn new([float16, float32, float64]: [bool; 3]) -> Self {
        Self {
            s_type: vk::StructureType::from_raw(1_000_579_000),
            p_next: std::ptr::null_mut(),
            float16: float16.into(),
            float32: float32.into(),
            float64: float64.into(),
        }
    }
}

/// The parts of a device's properties that concern floats.
pub struct FloatReport<'a> {
    pub properties: &'a vk::PhysicalDeviceVulkan12Properties<'static>,
    pub fma: &'a FmaFeatures,
    pub has_f16: bool,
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

    /// Returns the features of f16.
    pub fn f16_features(&self) -> FloatFeatures {
        if !self.has_f16 {
            return FloatFeatures::default();
        }
        let offered = self.properties;
        let [f32, f64] = self.features();
        // A mode that f16 shares with other widths must be the one that those get.
        let usable = |offer, independence, for_f32: bool, for_f64: bool| {
            let suits_f64 = for_f64 || !self.has_f64;
            offer == vk::TRUE
                && match independence {
                    vk::ShaderFloatControlsIndependence::ALL => true,
                    vk::ShaderFloatControlsIndependence::TYPE_32_ONLY => suits_f64,
                    _ => for_f32 && suits_f64,
                }
        };
        FloatFeatures {
            preserve_specials: offered.shader_signed_zero_inf_nan_preserve_float16 == vk::TRUE,
            preserve_subnormals: usable(
                offered.shader_denorm_preserve_float16,
                offered.denorm_behavior_independence,
                f32.preserve_subnormals,
                f64.preserve_subnormals,
            ),
            round_to_nearest: usable(
                offered.shader_rounding_mode_rte_float16,
                offered.rounding_mode_independence,
                f32.round_to_nearest,
                f64.round_to_nearest,
            ),
            khr_fma: self.fma.float16 == vk::TRUE,
            // lavapipe computes it in f32, and so rounds twice.
            fused_fma: f32.fused_fma && offered.driver_id != vk::DriverId::MESA_LLVMPIPE,
        }
    }

    /// Returns the instructions for f16. None is used unless all of IEEE 754's behaviour can be
    /// had.
    pub fn f16_instructions(&self) -> NarrowFloatInstructions {
        let f16 = self.f16_features();
        let is_lavapipe = self.properties.driver_id == vk::DriverId::MESA_LLVMPIPE;
        // NVIDIA's driver drops a conversion to f16 together with the one back, and so its rounding.
        if self.properties.driver_id == vk::DriverId::NVIDIA_PROPRIETARY {
            return NarrowFloatInstructions::default();
        }
        // lavapipe offers no mode for subnormals, but keeps those of f16.
        if !(f16.preserve_specials
            && f16.round_to_nearest
            && (f16.preserve_subnormals || is_lavapipe))
        {
            return NarrowFloatInstructions::default();
        }
        NarrowFloatInstructions {
            fma: f16.khr_fma || f16.fused_fma,
            ..NarrowFloatInstructions::ALL
        }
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
                has_f16: false,
                has_f64,
                has_shading_rate: false,
            };
            report.features().map(|features| features.preserve_subnormals)
        };
        assert_eq!(preserves_subnormals(Independence::TYPE_32_ONLY, true), [true, false]);
        assert_eq!(preserves_subnormals(Independence::NONE, true), [false, false]);
        assert_eq!(preserves_subnormals(Independence::NONE, false), [true, false]);
    }

    #[test]
    fn f16_is_used_only_if_its_modes_can_be_set() {
        use vk::ShaderFloatControlsIndependence as Independence;
        // No wider float can keep its subnormals on this device.
        let uses_f16 = |keeps_subnormals, independence, has_f64| {
            let properties = vk::PhysicalDeviceVulkan12Properties::default()
                .shader_signed_zero_inf_nan_preserve_float16(true)
                .shader_rounding_mode_rte_float16(true)
                .rounding_mode_independence(Independence::ALL)
                .shader_denorm_preserve_float16(keeps_subnormals)
                .denorm_behavior_independence(independence);
            let fma = &FmaFeatures::default();
            let report = FloatReport {
                properties: &properties,
                fma,
                has_f16: true,
                has_f64,
                has_shading_rate: false,
            };
            report.f16_instructions().arithmetic
        };
        assert!(uses_f16(true, Independence::ALL, true));
        assert!(uses_f16(true, Independence::TYPE_32_ONLY, false));
        assert!(!uses_f16(false, Independence::ALL, true));
        assert!(!uses_f16(true, Independence::TYPE_32_ONLY, true));
        assert!(!uses_f16(true, Independence::NONE, false));
    }
}
