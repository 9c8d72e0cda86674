//! What Petrary's compiler, drivers and runtime must agree on: what a device can do, and how a
//! kernel is launched.
//!
//! This crate is internal to Petrary and has no stable interface. It holds plain data, and knows
//! neither the IR nor any vendor's library.
//!
//! - A driver describes each of its devices with a [`DeviceInfo`]. The [`TargetSpec`] in it is all
//!   that the compiler is told.
//! - The compiler describes each kernel with a [`layout::Layout`], from which the runtime builds
//!   the arguments of a launch. [`image`] has the formats of those that are images, and
//!   [`pipe`] the layout of those that are pipes.
//! - [`fault`] and [`device_enqueue`] give the formats of the memory through which a kernel reports
//!   to the host, and [`cpu`] gives the calling convention of the CPU device.

pub mod cpu;
mod device;
pub mod device_enqueue;
pub mod fault;
pub mod forms;
pub mod image;
mod instructions;
pub mod layout;
pub mod pipe;
mod sub_groups;
pub mod svm;
pub mod target;

pub use device::{Batching, Capabilities, DeviceInfo, DeviceKind, DeviceLimits};
pub use instructions::{FloatAtomics, Instructions, NarrowFloatInstructions};
pub use sub_groups::SubGroups;
pub use target::{
    Atomics64, CodeFormat, CpuTarget, FloatFeatures, SpirVTarget, TargetSpec, VariantGains,
    WgslTarget,
};

/// The source of each module. The kernel cache's keys hash it, because code that was compiled for
/// one ABI cannot be launched with another.
pub const SOURCES: &[&str] = &[
    include_str!("cpu.rs"),
    include_str!("device.rs"),
    include_str!("device_enqueue.rs"),
    include_str!("fault.rs"),
    include_str!("forms.rs"),
    include_str!("image.rs"),
    include_str!("instructions.rs"),
    include_str!("layout.rs"),
    include_str!("pipe.rs"),
    include_str!("sub_groups.rs"),
    include_str!("svm.rs"),
    include_str!("target.rs"),
];

#[cfg(test)]
mod tests {
    #[test]
    fn every_module_is_listed_among_the_sources() {
        let is_module = |line: &&str| line.contains("mod ") && line.ends_with(';');
        let header = include_str!("lib.rs").split("\npub use").next().unwrap();
        assert_eq!(header.lines().filter(is_module).count(), super::SOURCES.len());
    }
}
