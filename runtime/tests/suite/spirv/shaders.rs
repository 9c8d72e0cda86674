//! Vulkan's flavour. A `vulkan` device runs the shaders as they are, so it also checks the tests.

use petrary::{Argument, Device, Queue, Range, Result, Source};
use test_support::{
    assemble_spirv, assert_mentions, device_test, error_message, glslang, optimise_spirv,
};

/// Returns a shader as glslang writes it, and with its variables in SSA form, as DXC and clspv have
/// them.
fn both_forms(shader: &str, version: &str) -> Vec<Vec<u8>> {
    let plain = glslang(shader, version);
    let optimised = plain.as_deref().and_then(optimise_spirv);
    plain.into_iter().chain(optimised).collect()
}

/// Runs a shader that checks itself, and returns the second word of its first buffer.
fn run(device: &Device, code: &[u8], items: usize, more: &[&dyn Argument]) -> Result<u32> {
    let queue = device.queue()?;
    let kernel = device.build(&Source::new("shader.spv", code))?.kernel("main")?;
    let outcome = device.zeros::<u32>(2)?;
    // SAFETY: each shader stays within its buffers.
    unsafe { queue.launch(items, &kernel, &[&[&outcome as &dyn Argument], more].concat()) }?;
    let words = queue.read(&outcome)?;
    assert_eq!(words[0], 0, "the check on this line failed");
    Ok(words[1])
}

#[device_test]
fn memory_has_the_layouts_that_the_shader_gives(device: &Device) -> Result<()> {
    let numbers = Vec::from_iter((0..64).map(|number| number as f32));
    for code in both_forms(include_str!("layouts.comp"), "vulkan1.2") {
        let [given, packed] = [device.buffer(&numbers)?, device.buffer(&numbers)?];
        run(device, &code, 1, &[&given, &packed, &1u32, &[5.0f32, 6.0]])?;
    }
    Ok(())
}

#[device_test]
fn glsl_functions_give_their_results(device: &Device) -> Result<()> {
    let Some(code) = glslang(include_str!("functions.comp"), "vulkan1.0") else { return Ok(()) };
    run(device, &code, 1, &[&1u32]).map(drop)
}

#[device_test]
fn work_items_cooperate(device: &Device) -> Result<()> {
    let Some(code) = glslang(include_str!("groups.comp"), "vulkan1.1") else { return Ok(()) };
    assert_eq!(run(device, &code, 96, &[])?, 96);
    Ok(())
}

#[device_test]
fn a_launch_chooses_a_group_size_that_is_a_constant(device: &Device, queue: &Queue) -> Result<()> {
    let shader = |declaration: &str, value: &str| {
        let text = format!(
            "#version 450\nlayout(local_size_x = 2, local_size_x_id = 0) in;
            layout(constant_id = 1) const uint factor = 10;
            layout(binding = 0) buffer Out {{ uint x[]; }}; {declaration}
            void main() {{ x[gl_GlobalInvocationID.x] = {value} * factor + gl_LocalInvocationID.x; }}"
        );
        glslang(&text, "vulkan1.1").map(|code| Source::new("groups.spv", code))
    };
    let launch = |source: &Source, range: Range| {
        let out = device.zeros::<u32>(4)?;
        // SAFETY: the buffer has a value for each work-item.
        unsafe { queue.launch(range, &device.build(source)?.kernel("main")?, &[&out]) }?;
        queue.read(&out)
    };
    let in_fours = Range::from(4).in_groups_of(4);
    let Some(free) = shader("", "gl_WorkGroupSize.x") else { return Ok(()) };
    assert_eq!(launch(&free, 4.into())?, [20, 21, 20, 21]);
    assert_eq!(
        launch(&free.specialise(1, &100u32.to_le_bytes())?, in_fours)?,
        [400, 401, 402, 403]
    );

    // The size of an array is fixed when the shader is built, except on `vulkan`.
    let array = "shared uint s[gl_WorkGroupSize.x]; uint own() { \
        return s[gl_LocalInvocationID.x] = 3; }";
    let sized = shader(array, "own()").unwrap();
    assert_eq!(launch(&sized, 4.into())?, [30, 31, 30, 31]);
    if !device.id().starts_with("vulkan") {
        assert_mentions(&error_message(launch(&sized, in_fours)), &["2x1x1"]);
    }
    assert_eq!(launch(&sized.specialise(0, &4u32.to_le_bytes())?, in_fours)?, [30, 31, 32, 33]);
    Ok(())
}

/// clspv describes its kernels after the last function, claims OpenCL C's alignments, and lets the
/// offset of an array's element wrap at 32 bits.
#[device_test(except(vulkan))]
fn the_habits_of_clspv_are_accepted(device: &Device) -> Result<()> {
    let text = r#"OpCapability Shader OpExtension "SPV_KHR_non_semantic_info"
        %notes = OpExtInstImport "NonSemantic.Notes" OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %ids %out OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %ids BuiltIn GlobalInvocationId OpDecorate %Words ArrayStride 4
        OpMemberDecorate %Block 0 Offset 0 OpDecorate %Block Block
        OpDecorate %out DescriptorSet 0 OpDecorate %out Binding 0
        %void = OpTypeVoid %Main = OpTypeFunction %void %u32 = OpTypeInt 32 0
        %v3 = OpTypeVector %u32 3 %Words = OpTypeRuntimeArray %u32 %Block = OpTypeStruct %Words
        %in_v3 = OpTypePointer Input %v3 %in_u32 = OpTypePointer Input %u32
        %out_Block = OpTypePointer StorageBuffer %Block %out_u32 = OpTypePointer StorageBuffer %u32
        %zero = OpConstant %u32 0 %wrapping = OpConstant %u32 0x40000001
        %ids = OpVariable %in_v3 Input %out = OpVariable %out_Block StorageBuffer
        %main = OpFunction %void None %Main %start = OpLabel
        %x = OpAccessChain %in_u32 %ids %zero %id = OpLoad %u32 %x Aligned 16
        %index = OpIAdd %u32 %id %wrapping %word = OpAccessChain %out_u32 %out %zero %index
        OpStore %word %index OpReturn OpFunctionEnd
        %note = OpExtInst %void %notes 1 %main"#;
    let Some(mut code) = assemble_spirv(text) else { return Ok(()) };
    // The header names the compiler, and clspv's number is 21.
    code[10] = 21;
    assert_eq!(run(device, &code, 1, &[])?, 0x4000_0001);
    Ok(())
}

/// Before SPIR-V 1.4, an entry point does not list the variables that it uses.
#[device_test]
fn each_shader_of_a_module_has_its_own_push_constants(device: &Device) -> Result<()> {
    let shader = |name: &str, ty: &str| {
        format!(
            "%{name} = OpFunction %void None %Main %{name}_start = OpLabel
            %{name}_at = OpAccessChain %in_{ty} %{name}_pushed %zero
            %{name}_x = OpLoad %{ty} %{name}_at %{name}_y = OpBitcast %u32 %{name}_x
            %{name}_to = OpAccessChain %out_u32 %out %zero OpStore %{name}_to %{name}_y
            OpReturn OpFunctionEnd "
        )
    };
    let text = r#"OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" OpEntryPoint GLCompute %other "other"
        OpExecutionMode %main LocalSize 1 1 1 OpExecutionMode %other LocalSize 1 1 1
        OpDecorate %Out Block OpMemberDecorate %Out 0 Offset 4
        OpDecorate %out DescriptorSet 0 OpDecorate %out Binding 0
        OpDecorate %A Block OpMemberDecorate %A 0 Offset 0
        OpDecorate %B Block OpMemberDecorate %B 0 Offset 4
        %void = OpTypeVoid %Main = OpTypeFunction %void %u32 = OpTypeInt 32 0
        %i32 = OpTypeInt 32 1 %f32 = OpTypeFloat 32 %zero = OpConstant %u32 0
        %Out = OpTypeStruct %u32 %A = OpTypeStruct %f32 %B = OpTypeStruct %i32
        %out_Out = OpTypePointer StorageBuffer %Out %out_u32 = OpTypePointer StorageBuffer %u32
        %in_A = OpTypePointer PushConstant %A %in_f32 = OpTypePointer PushConstant %f32
        %in_B = OpTypePointer PushConstant %B %in_i32 = OpTypePointer PushConstant %i32
        %out = OpVariable %out_Out StorageBuffer
        %main_pushed = OpVariable %in_A PushConstant %other_pushed = OpVariable %in_B PushConstant"#;
    let text = format!("{text} {} {}", shader("main", "f32"), shader("other", "i32"));
    let Some(mut code) = assemble_spirv(&text) else { return Ok(()) };
    // This byte of the header is the minor version.
    code[5] = 3;
    assert_eq!(run(device, &code, 1, &[&2.5f32])?, 2.5f32.to_bits());
    Ok(())
}
