//! The description of a device, which is known before the device is opened.

use std::fmt;

use crate::TargetSpec;

/// All that the compiler and the runtime know of a device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    pub kind: DeviceKind,
    /// The maker's number on the PCI bus, or with Khronos; 0 if it is not known.
    pub vendor_id: u32,
    /// The hardware's universally unique id, if its driver gives one.
    pub uuid: Option<[u8; 16]>,
    /// The interface through which the device is reached, such as `vulkan` or `wgpu on metal`. One
    /// card may show up under several.
    pub api: String,
    /// The driver's version. It is part of the cache key of the driver's compiled binaries.
    pub driver_version: String,
    /// The part of the description that the compiler gets.
    pub target: TargetSpec,
    pub limits: DeviceLimits,
    pub capabilities: Capabilities,
}

/// What sort of hardware a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with memory of its own.
    DiscreteGpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// A processor, through Petrary's own driver or through OpenCL.
    Cpu,
    /// A GPU's interface, emulated on the processor.
    SoftwareGpu,
    /// Anything else.
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DiscreteGpu => "discrete GPU",
            Self::IntegratedGpu => "integrated GPU",
            Self::Cpu => "CPU",
            Self::SoftwareGpu => "software GPU",
            Self::Other => "other",
        })
    }
}

impl DeviceInfo {
    /// Returns the key by which a driver sorts its devices: the fastest kind comes first.
    pub fn rank(&self) -> u8 {
        match self.kind {
            DeviceKind::DiscreteGpu => 0,
            DeviceKind::IntegratedGpu => 1,
            DeviceKind::Other => 2,
            DeviceKind::Cpu | DeviceKind::SoftwareGpu => 3,
        }
    }
}

/// The limits that the runtime checks. Those that shape the code are in the [`TargetSpec`].
#[derive(Clone, Copy, Debug)]
pub struct DeviceLimits {
    /// All the device's memory.
    pub memory_bytes: u64,
    /// The largest single allocation.
    pub allocation_bytes: u64,
    /// The private memory of one work-item. It is checked when a kernel is loaded, and may be less
    /// than the target's.
    pub private_bytes: u64,
    /// The work-items of one group.
    pub group_items: u32,
    /// The work-items of one group along each dimension.
    pub group_size: [u32; 3],
    /// The groups of one dispatch along each dimension.
    pub groups: [u32; 3],
    /// The groups that the device runs side by side, at the least.
    pub compute_units: u32,
    /// The most bindings of one kernel, on a device where no two bindings may be the same memory.
    /// `None` on a device that has neither limit.
    pub bindings: Option<u32>,
}

/// How a device's driver behaves, where drivers differ. The default is the most cautious.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Whether the device is this process itself: its memory is the process's heap, and its kernels
    /// run on our own threads. No vendor's library compiles for it, or needs care at `fork()` and
    /// at the exit.
    pub is_in_process: bool,
    pub batching: Batching,
    /// Whether a kernel is loaded anew for each group size and amount of dynamic local memory.
    pub loads_per_shape: bool,
    /// Whether loading a kernel can give a compiled binary, which makes a later load faster.
    pub has_binaries: bool,
    /// Whether the driver refuses groups that are smaller than a kernel's required size. The last
    /// groups of a range then need a second build of the kernel.
    pub enforces_group_size: bool,
    /// If the driver can order its work with another library's streams: the handle of the stream
    /// that such a library uses when it is given none.
    pub default_peer_stream: Option<usize>,
}

/// The small commands that may share one submission to the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Batching {
    /// None, because a submission costs no more than a place in a batch.
    #[default]
    Never,
    /// Those that are sure to be short. A GPU's watchdog may allow a whole submission two seconds,
    /// and a kernel with a loop can take any time.
    WithoutLoops,
    /// All, because the watchdog times each kernel alone.
    Always,
}
