//! What a device offers for sub-groups (CUDA's warps).

use serde::{Deserialize, Serialize};

/// The sub-groups of a device's hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubGroups {
    /// The size that a kernel gets unless it requires another. It is a power of two, and 1 on a
    /// device without sub-groups.
    pub size: u32,
    /// The most work-items that the hardware may run together. It exceeds `size` where the driver
    /// chooses for each kernel, and a sub-group is then a cluster within the hardware's.
    pub hardware_size: u32,
    /// The most work-items in a group. It sizes the local memory through which sub-groups exchange
    /// values.
    pub group_items: u32,
}

impl SubGroups {
    /// The largest sub-group. A ballot has a bit for each of its work-items.
    pub const MAX_SIZE: u32 = 64;
    /// The sizes that a kernel may require.
    pub const REQUIRED_SIZES: [u32; 5] = [1, 4, 8, 16, 32];
    /// The sub-groups of every NVIDIA GPU.
    pub const WARPS: Self = Self::of_size(32, 1024);
    /// The sub-groups of the CPU device. They fill one vector of AVX-512, and whole vectors of
    /// every narrower emitter.
    pub const CPU: Self = Self::of_size(16, 4096);

    /// Returns the description of hardware whose sub-groups always have this size.
    pub const fn of_size(size: u32, group_items: u32) -> Self {
        Self { size, hardware_size: size, group_items }
    }

    /// Returns the description of a device whose sub-groups cannot be used.
    pub const fn none(group_items: u32) -> Self {
        Self::of_size(1, group_items)
    }

    /// Returns the description of a device from the range of sizes that its driver reports, and its
    /// limits on groups. Groups are [flat](crate::layout::Layout::flat_groups), so the largest must
    /// fit the first dimension.
    pub fn reported([size, hardware_size]: [u32; 2], group_items: u32, row_items: u32) -> Self {
        let are_valid = size.is_power_of_two()
            && hardware_size.is_power_of_two()
            && (size..=Self::MAX_SIZE).contains(&hardware_size);
        if are_valid && size > 1 && row_items >= group_items {
            Self { size, hardware_size, group_items }
        } else {
            Self::none(group_items)
        }
    }
}
