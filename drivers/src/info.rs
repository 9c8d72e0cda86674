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
    /// A known fault that gives wrong results. Such a device is never chosen by default.
    pub warning: Option<String>,
}

impl DeviceInfo {
    /// The order in which a driver lists its devices.
    pub fn rank(&self) -> (bool, u8) {
        let kind = match self.kind {
            DeviceKind::DiscreteGpu => 0,
            DeviceKind::IntegratedGpu => 1,
            DeviceKind::Other => 2,
            DeviceKind::Cpu | DeviceKind::SoftwareGpu => 3,
        };
        (self.warning.is_some(), kind)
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
        /// As in [`VulkanFeatures`].
        lavapipe: bool,
        old_lavapipe: bool,
    },
}

/// The optional features that code for a Vulkan device may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VulkanFeatures {
    /// `storageBuffer8BitAccess`
    pub storage8: bool,
    /// `storageBuffer16BitAccess`
    pub storage16: bool,
    /// `shaderSignedZeroInfNanPreserveFloat32`
    pub preserve_specials32: bool,
    /// `shaderSignedZeroInfNanPreserveFloat64`
    pub preserve_specials64: bool,
    /// Whether the driver is known to round `Fma` once, which Vulkan does not promise.
    pub fused_fma: bool,
    /// Whether the driver is lavapipe, whose faults the code must avoid.
    pub lavapipe: bool,
    /// Whether it is one before version 26, which has more.
    pub old_lavapipe: bool,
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
