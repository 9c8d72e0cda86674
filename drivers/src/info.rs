//! What is known of a device before it is opened.

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    pub kind: DeviceKind,
    /// The maker's number on the PCI bus, or with Khronos; 0 if it is not known.
    pub vendor_id: u32,
    /// Changes whenever the driver's compiled binaries may: part of their cache key.
    pub driver_version: String,
    pub format: Format,
    pub limits: Limits,
    /// Whether the device computes with `double`.
    pub f64: bool,
    pub global_atomics64: bool,
    pub local_atomics64: bool,
    /// Whether a kernel is loaded anew for each [`GroupShape`](crate::GroupShape).
    pub loads_per_shape: bool,
    /// Whether its own division and square root are correctly rounded, whatever its compiler does.
    pub exact_division: bool,
}

impl DeviceInfo {
    /// The order in which a driver lists its devices.
    pub fn rank(&self) -> u8 {
        match self.kind {
            DeviceKind::DiscreteGpu => 0,
            DeviceKind::IntegratedGpu => 1,
            DeviceKind::Other => 2,
            DeviceKind::Cpu | DeviceKind::SoftwareGpu => 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    DiscreteGpu,
    IntegratedGpu,
    /// A processor, through our own driver or another's OpenCL.
    Cpu,
    /// A GPU's API, emulated on the processor.
    SoftwareGpu,
    Other,
}

/// The code that a device loads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// Machine code for this processor.
    Cpu,
    OpenClC,
    /// `sm` is the compute capability times ten.
    Ptx {
        sm: u32,
    },
    SpirV(VulkanFeatures),
    Wgsl {
        /// A kernel may have this many, no two of which are one memory.
        bindings: u32,
        /// What wgpu translates the code for: `metal`, `dx12` or `vulkan`.
        api: &'static str,
        /// Whether `fma` is known to round once, which WGSL does not promise.
        fused_fma: bool,
        /// As in [`VulkanFeatures`].
        lavapipe: bool,
    },
}

/// The optional features that code for a Vulkan device may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VulkanFeatures {
    /// `storageBuffer8BitAccess`
    pub storage8: bool,
    /// `storageBuffer16BitAccess`
    pub storage16: bool,
    pub f32: FloatFeatures,
    pub f64: FloatFeatures,
    /// Whether the driver is lavapipe, whose faults the code must avoid.
    pub lavapipe: bool,
}

/// What a Vulkan device offers for floats of one width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatFeatures {
    /// `shaderSignedZeroInfNanPreserve`
    pub preserve_specials: bool,
    /// `shaderDenormPreserve`
    pub preserve_subnormals: bool,
    /// `shaderRoundingModeRTE`
    pub round_to_nearest: bool,
    /// `shaderFma`, of `VK_KHR_shader_fma`
    pub khr_fma: bool,
    /// Whether the driver is known to round GLSL's `Fma` once, which Vulkan does not promise.
    pub fused_fma: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_bytes: u64,
    pub allocation_bytes: u64,
    /// Local memory of one group.
    pub local_bytes: u64,
    /// Private memory of one work-item.
    pub private_bytes: u64,
    /// The argument block. On drivers that bind memory, each binding takes 8 of these bytes too.
    pub argument_bytes: u32,
    pub group_items: u32,
    pub group_size: [u32; 3],
    /// Groups in one dispatch.
    pub groups: [u32; 3],
    pub compute_units: u32,
}
