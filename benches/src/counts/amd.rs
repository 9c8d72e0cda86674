//! Counts the registers and instructions that AMD's compiler in Mesa, RADV, gives for Petrary's
//! SPIR-V and for glslang's. RADV compiles with no GPU if a variable names one, so each module goes
//! to a new process.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use ash::vk;

use super::{CountTables, CountedKernel, Counts, KernelSet};
use crate::Result;
use crate::compilers::{compile_glsl, output_of};
use crate::report::BenchmarkReport;

const DRIVER: &str = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json";
/// The variable that tells a child process its module, as `X Y Z PATH` with the group's size.
const ORDER: &str = "PETRARY_BENCH_AMD";
/// The most buffers that a twin in GLSL binds.
const BINDINGS: u32 = 8;

const TABLES: CountTables<3> = CountTables {
    // This is RDNA 2.
    architecture: "navi21",
    figures: [
        ("Instructions", "in the whole kernel"),
        ("Vector registers", "for each work-item"),
        ("Scratch memory", "bytes for each wave"),
    ],
    columns: &["Petrary", "not relaxed", "GLSL"],
};
/// RADV's names for those figures.
const STATISTICS: [&str; 3] = ["Instructions", "VGPRs", "Scratch size"];

pub fn compare(sets: &[KernelSet], report: &mut BenchmarkReport) {
    if !Path::new(DRIVER).exists() {
        return report.absent("RADV: Mesa's driver for AMD's GPUs is not installed");
    }
    if let Err(reason) = output_of(Command::new("glslangValidator").arg("--version")) {
        return report.absent(format!("GLSL: {reason}"));
    }
    TABLES.report(sets, report, |kernel| {
        let Some(glsl) = &kernel.glsl else { return Ok(None) };
        // GLSL has only the accuracy that OpenCL calls relaxed.
        let relaxed = kernel.variant("spirv", "-cl-fast-relaxed-math")?;
        Ok(Some(vec![
            counts(&relaxed, kernel)?,
            counts(&kernel.variant("spirv", "")?, kernel)?,
            counts(&compile_glsl(glsl)?, kernel)?,
        ]))
    });
}

fn counts(module: &[u8], kernel: &CountedKernel) -> Result<Counts<3>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, module)?;
    let [x, y, z] = kernel.group;
    let output = output_of(
        Command::new(std::env::current_exe()?)
            .env(ORDER, format!("{x} {y} {z} {}", file.path().display()))
            .env("VK_DRIVER_FILES", DRIVER)
            .env("VK_INSTANCE_LAYERS", "")
            .env("RADV_FORCE_FAMILY", TABLES.architecture)
            .env("RADV_DEBUG", "nocache"),
    )?;
    let mut counts = [None; 3];
    for (count, name) in counts.iter_mut().zip(STATISTICS) {
        let value = output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        *count = Some(value.ok_or_else(|| format!("RADV did not report `{name}`"))?.parse()?);
    }
    Ok(counts)
}

/// If this process is such a child, prints its module's statistics and exits.
pub fn serve() {
    crate::serve_order(ORDER, |order| {
        let [x, y, z, path] = Vec::from_iter(order.splitn(4, ' '))[..] else {
            return Err("the order is incomplete".into());
        };
        let code = ash::util::read_spv(&mut std::fs::File::open(path)?)?;
        print_statistics(&code, [x.parse()?, y.parse()?, z.parse()?])
    });
}

/// Compiles a module on the first device. The process ends next, so nothing is destroyed.
fn print_statistics(code: &[u32], group: [u32; 3]) -> Result<()> {
    // SAFETY: each object is made of ones that are alive, and all that an info points to outlives
    // its call. The module keeps to the layout, and needs only features that RADV has.
    unsafe {
        let loader = Box::leak(Box::new(ash::Entry::load()?));
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = loader.create_instance(&info, None)?;
        let device = open_with_all_features(&instance)?;

        // Petrary's group size is the specialisation constants 0 to 2.
        let sizes = [0, 1, 2].map(|id| vk::SpecializationMapEntry {
            constant_id: id,
            offset: 4 * id,
            size: 4,
        });
        let constants =
            vk::SpecializationInfo::default().map_entries(&sizes).data(bytemuck::bytes_of(&group));
        let info = vk::ShaderModuleCreateInfo::default().code(code);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(device.create_shader_module(&info, None)?)
            .name(entry_name(code).ok_or("the module has no entry point")?)
            .specialization_info(&constants);
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(stage)
            .layout(layout_for_any_kernel(&device)?);
        let pipelines = device.create_compute_pipelines(Default::default(), &[info], None);
        let pipeline = pipelines.map_err(|(_, reason)| reason)?[0];

        let queries = ash::khr::pipeline_executable_properties::Device::new(&instance, &device);
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        for statistic in queries.get_pipeline_executable_statistics(&executable)? {
            if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                println!("{}: {}", statistic.name_as_c_str()?.to_str()?, statistic.value.u64);
            }
        }
    }
    Ok(())
}

/// Returns the name of a module's first entry point.
fn entry_name(code: &[u32]) -> Option<&CStr> {
    const HEADER_WORDS: usize = 5;
    const OP_ENTRY_POINT: u32 = 15;
    let mut rest = code.get(HEADER_WORDS..)?;
    while rest.first()? & 0xffff != OP_ENTRY_POINT {
        rest = rest.get((rest[0] as usize >> 16).max(1)..)?;
    }
    // The name follows the opcode, the execution model and the function.
    CStr::from_bytes_until_nul(bytemuck::cast_slice(rest.get(3..)?)).ok()
}

fn open_with_all_features(instance: &ash::Instance) -> Result<ash::Device> {
    let mut version_1_1 = vk::PhysicalDeviceVulkan11Features::default();
    let mut version_1_2 = vk::PhysicalDeviceVulkan12Features::default();
    let mut version_1_3 = vk::PhysicalDeviceVulkan13Features::default();
    let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
    let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
    let mut features = vk::PhysicalDeviceFeatures2::default()
        .push_next(&mut version_1_1)
        .push_next(&mut version_1_2)
        .push_next(&mut version_1_3)
        .push_next(&mut statistics)
        .push_next(&mut float_atomics);
    let extensions = [
        ash::khr::pipeline_executable_properties::NAME.as_ptr(),
        ash::ext::shader_atomic_float::NAME.as_ptr(),
    ];
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: the instance is alive, and all that the info points to outlives the call.
    unsafe {
        let physical = *instance.enumerate_physical_devices()?.first().ok_or("RADV has no GPU")?;
        instance.get_physical_device_features2(physical, &mut features);
        // Checks of bounds would add instructions to the twins.
        features.features.robust_buffer_access = vk::FALSE;
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        Ok(instance.create_device(physical, &info, None)?)
    }
}

/// Returns a layout with the twins' bindings, and with room for Petrary's argument block.
fn layout_for_any_kernel(device: &ash::Device) -> Result<vk::PipelineLayout> {
    let stage_flags = vk::ShaderStageFlags::COMPUTE;
    let bindings = Vec::from_iter((0..BINDINGS).map(|binding| vk::DescriptorSetLayoutBinding {
        binding,
        descriptor_type: vk::DescriptorType::STORAGE_BUFFER,
        descriptor_count: 1,
        stage_flags,
        ..Default::default()
    }));
    let arguments = [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }];
    // SAFETY: the device is alive, and all that an info points to outlives its call.
    unsafe {
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sets = [device.create_descriptor_set_layout(&info, None)?];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&arguments);
        Ok(device.create_pipeline_layout(&info, None)?)
    }
}
