//! Finds what a device offers for sub-groups, and holds kernels that use them to one size.

use std::ffi::{CStr, c_char};

use ash::vk;
use petrary_target::SubGroups;

const SIZE_CONTROL: &CStr = ash::ext::subgroup_size_control::NAME;
const RECONVERGENCE: &CStr = ash::khr::shader_maximal_reconvergence::NAME;

/// What a device reports for those extensions. It stays zero where the device lacks one.
#[derive(Default)]
pub struct SubGroupReport {
    control: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
}

/// How a device's sub-groups are used.
#[derive(Clone, Copy)]
pub struct SubGroupSupport {
    pub description: SubGroups,
    pub has_arithmetic: bool,
    pub has_maximal_reconvergence: bool,
    /// Whether the driver would choose among several sizes, unless a pipeline requires one.
    must_require_size: bool,
    can_require_full: bool,
}

impl SubGroupReport {
    /// Adds the features and properties of the extensions that a device offers to the queries.
    pub fn ask<'a>(
        &'a mut self,
        mut features: vk::PhysicalDeviceFeatures2<'a>,
        mut properties: vk::PhysicalDeviceProperties2<'a>,
        offers: impl Fn(&CStr) -> bool,
    ) -> (vk::PhysicalDeviceFeatures2<'a>, vk::PhysicalDeviceProperties2<'a>) {
        if offers(SIZE_CONTROL) {
            features = features.push_next(&mut self.control);
            properties = properties.push_next(&mut self.sizes);
        }
        if offers(RECONVERGENCE) {
            features = features.push_next(&mut self.reconvergence);
        }
        (features, properties)
    }

    /// Decides how sub-groups are used. A driver that cannot be held to one size may run fewer
    /// lanes than it reports, so its sub-groups are not used at all.
    pub fn support(
        &self,
        core: &vk::PhysicalDeviceVulkan11Properties<'_>,
        limits: &vk::PhysicalDeviceLimits,
    ) -> SubGroupSupport {
        use vk::SubgroupFeatureFlags as Operations;
        let size = core.subgroup_size;
        let group_items = limits.max_compute_work_group_invocations;
        let has = |operations| core.subgroup_supported_operations.contains(operations);
        let is_fixed = [self.sizes.min_subgroup_size, self.sizes.max_subgroup_size] == [size; 2];
        let can_require_size = self.control.subgroup_size_control == vk::TRUE
            && self.sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && self.sizes.max_compute_workgroup_subgroups.saturating_mul(size) >= group_items;
        let description = if (is_fixed || can_require_size)
            && core.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && has(Operations::BASIC | Operations::BALLOT | Operations::SHUFFLE)
        {
            SubGroups::reported([size; 2], group_items, limits.max_compute_work_group_size[0])
        } else {
            SubGroups::none(group_items)
        };
        let are_used = description.size > 1;
        SubGroupSupport {
            description,
            has_arithmetic: are_used && has(Operations::ARITHMETIC | Operations::CLUSTERED),
            has_maximal_reconvergence: are_used
                && self.reconvergence.shader_maximal_reconvergence == vk::TRUE,
            must_require_size: are_used && !is_fixed,
            can_require_full: are_used && self.control.compute_full_subgroups == vk::TRUE,
        }
    }

    /// Adds what `support` needs to the creation of a device, and its extensions to the list.
    pub fn enable<'a>(
        &'a mut self,
        support: SubGroupSupport,
        mut create: vk::DeviceCreateInfo<'a>,
        extensions: &mut Vec<*const c_char>,
    ) -> vk::DeviceCreateInfo<'a> {
        if support.must_require_size || support.can_require_full {
            self.control.subgroup_size_control = support.must_require_size.into();
            self.control.compute_full_subgroups = support.can_require_full.into();
            extensions.push(SIZE_CONTROL.as_ptr());
            create = create.push_next(&mut self.control);
        }
        if support.has_maximal_reconvergence {
            self.reconvergence.shader_maximal_reconvergence = vk::TRUE;
            extensions.push(RECONVERGENCE.as_ptr());
            create = create.push_next(&mut self.reconvergence);
        }
        create
    }
}

impl SubGroupSupport {
    /// Asks for the described size in a stage whose groups are rows of `items`, and for full
    /// sub-groups if those fit. `required` is room for the request.
    pub fn require<'a>(
        self,
        mut stage: vk::PipelineShaderStageCreateInfo<'a>,
        required: &'a mut vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'_>,
        items: u32,
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        let size = self.description.size;
        if self.can_require_full && items.is_multiple_of(size) {
            stage.flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        required.required_subgroup_size = size;
        if self.must_require_size { stage.push_next(required) } else { stage }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the support of a device that usually has 32 lanes, and can have this range.
    fn support([min, max]: [u32; 2], has_control: bool) -> SubGroupSupport {
        let mut report = SubGroupReport::default();
        report.control.subgroup_size_control = has_control.into();
        report.sizes = report
            .sizes
            .min_subgroup_size(min)
            .max_subgroup_size(max)
            .max_compute_workgroup_subgroups(64)
            .required_subgroup_size_stages(vk::ShaderStageFlags::COMPUTE);
        let core = vk::PhysicalDeviceVulkan11Properties::default()
            .subgroup_size(32)
            .subgroup_supported_stages(vk::ShaderStageFlags::COMPUTE)
            .subgroup_supported_operations(vk::SubgroupFeatureFlags::from_raw(u32::MAX));
        let limits = vk::PhysicalDeviceLimits::default()
            .max_compute_work_group_invocations(1024)
            .max_compute_work_group_size([1024, 1024, 64]);
        report.support(&core, &limits)
    }

    #[test]
    fn sub_groups_are_used_only_if_their_size_is_certain() {
        let outcome =
            |support: SubGroupSupport| (support.description.size, support.must_require_size);
        assert_eq!(outcome(support([32, 32], false)), (32, false));
        assert_eq!(outcome(support([8, 32], true)), (32, true));
        assert_eq!(outcome(support([8, 32], false)), (1, false));
        assert_eq!(outcome(support([0, 0], false)), (1, false));
    }
}
