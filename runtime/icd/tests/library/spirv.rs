//! Programs from SPIR-V.

use opencl3::error_codes::*;
use opencl3::kernel::Kernel;
use opencl3::memory::ClMem;
use opencl3::program::Program;
use test_support::{assemble_spirv, assert_mentions, glslang};

use crate::{Result, Setup, code, on_device, set};

/// A kernel that stores the specialisation constant 5, whose default is 1.
const MODULE: &str = r#"
    OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k" OpDecorate %value SpecId 5
    %void = OpTypeVoid %u32 = OpTypeInt 32 0 %pointer = OpTypePointer CrossWorkgroup %u32
    %Kernel = OpTypeFunction %void %pointer %value = OpSpecConstant %u32 1
    %k = OpFunction %void None %Kernel %out = OpFunctionParameter %pointer %start = OpLabel
    OpStore %out %value OpReturn OpFunctionEnd"#;

fn stored(cl: &Setup, program: &Program) -> Result<i32> {
    let kernel = Kernel::create(program, "k")?;
    let out = cl.buffer(&[0])?;
    set(&kernel, 0, &out.get())?;
    cl.launch(&kernel, 1)?;
    Ok(cl.read(&out, 1)?[0])
}

fn specialise(program: &Program, id: u32, value: &[u8]) -> i32 {
    // SAFETY: the size is that of the value.
    code(unsafe { program.set_specialization_constant(id, value.len(), value.as_ptr().cast()) })
}

#[test]
fn a_module_is_specialised_at_each_build_and_survives_as_a_binary() {
    let Some(module) = assemble_spirv(MODULE) else { return };
    on_device("cpu", |cl| {
        assert_mentions(&cl.device.il_version()?, &["SPIR-V_1.0", "SPIR-V_1.4"]);
        let mut program = Program::create_from_il(&cl.context, &module)?;
        program.build(cl.context.devices(), "")?;
        assert_eq!(stored(cl, &program)?, 1);
        assert_eq!(specialise(&program, 4, &[0; 4]), CL_INVALID_SPEC_ID);
        assert_eq!(specialise(&program, 5, &[0; 2]), CL_INVALID_VALUE);
        assert_eq!(specialise(&program, 5, &200i32.to_le_bytes()), CL_SUCCESS);
        assert_eq!(stored(cl, &program)?, 1);
        program.build(cl.context.devices(), "")?;
        assert_eq!(stored(cl, &program)?, 200);
        let binary = &program.get_binaries()?[0];
        let again = Program::create_and_build_from_binary(&cl.context, &[binary], "")?;
        assert_eq!(stored(cl, &again)?, 200);
        assert_eq!(specialise(&again, 5, &[0; 4]), CL_INVALID_PROGRAM);
        Ok(())
    });
}

#[test]
fn the_log_says_why_a_module_is_refused() {
    let shader = glslang("#version 450\nvoid main() {}", "vulkan1.0");
    let Some((module, shader)) = assemble_spirv(MODULE).zip(shader) else { return };
    on_device("cpu", |cl| {
        assert_eq!(code(Program::create_from_il(&cl.context, b"kernel")), CL_INVALID_VALUE);
        let cut = &module[..module.len() - 4];
        for (refused, reason) in [(cut, "`OpFunction`"), (&shader, "not the SPIR-V of OpenCL")] {
            let mut program = Program::create_from_il(&cl.context, refused)?;
            assert_eq!(code(program.build(cl.context.devices(), "")), CL_BUILD_PROGRAM_FAILURE);
            assert_mentions(&program.get_build_log(cl.device.id())?, &[reason]);
        }
        Ok(())
    });
}
