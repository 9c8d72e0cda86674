//! Programs from SPIR-V, which OpenCL calls an intermediate language, and the queries about it.

use std::ffi::CStr;

use opencl_sys::*;
use petrary::sync::Mutex;
use petrary::{Limits, Source};
use spirv::Capability;

use super::{ClProgram, ProgramOrigin};
use crate::c::{ClId, ClObject, InPointer, InfoValue, named_versions, version};
use crate::context::ClContext;
use crate::{Result, require};

/// The module's name in messages.
const NAME: &str = "program.spv";

/// The minor numbers of the versions that the compiler reads.
const MINOR_VERSIONS: std::ops::RangeInclusive<u32> = 0..=6;

const INSTRUCTION_SETS: &[&CStr] = &[c"OpenCL.std"];

const EXTENSIONS: &[&CStr] = &[
    c"SPV_EXT_shader_atomic_float16_add",
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float_min_max",
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_expect_assume",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_non_semantic_info",
    c"SPV_KHR_subgroup_rotate",
];

pub struct IlModule {
    /// The module as the program gave it.
    pub given: Vec<u8>,
    /// The module with the specialisation constants that have been set.
    specialised: Mutex<Source>,
}

impl IlModule {
    pub fn source(&self, options: &str) -> Source {
        self.specialised.lock().clone().options(options)
    }
}

/// `clCreateProgramWithIL`. Damage past the first word is left for the build, whose log can say
/// what is wrong.
pub fn create(
    context: ClId<ClContext>,
    il: InPointer<u8>,
    length: usize,
) -> Result<ClId<ClProgram>> {
    let context = context.get()?;
    let given = il.slice(length).ok_or(CL_INVALID_VALUE)?;
    require(given.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()), CL_INVALID_VALUE)?;
    let module =
        IlModule { given: given.into(), specialised: Mutex::new(Source::new(NAME, given)) };
    Ok(ClProgram::unbuilt(context, ProgramOrigin::Il(module)).retained())
}

pub fn set_constant(
    program: ClId<ClProgram>,
    id: cl_uint,
    size: usize,
    value: InPointer<u8>,
) -> Result {
    let program = program.get()?;
    let ProgramOrigin::Il(module) = &program.origin else { return Err(CL_INVALID_PROGRAM) };
    let mut source = module.specialised.lock();
    let constants = source.specialisation_constants().map_err(|_| CL_INVALID_PROGRAM)?;
    require(constants.iter().any(|&(known, _)| known == id), CL_INVALID_SPEC_ID)?;
    require(size <= size_of::<u64>(), CL_INVALID_VALUE)?;
    let value = value.slice(size).ok_or(CL_INVALID_VALUE)?;
    *source = source.clone().specialise(id, value).map_err(|_| CL_INVALID_VALUE)?;
    Ok(())
}

fn capabilities(limits: &Limits) -> Vec<Capability> {
    use Capability::*;
    #[rustfmt::skip]
    let mut all = vec![
        Addresses, Kernel, Linkage, GenericPointer, DeviceEnqueue, ExpectAssumeKHR,
        UniformDecoration, Int8, Int16, Int64, Float16, Float16Buffer, Vector16, BitInstructions,
        DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked, AtomicFloat16AddEXT,
        AtomicFloat16MinMaxEXT, AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT, ImageBasic,
        ImageReadWrite, Image1D, ImageBuffer, Sampled1D, SampledBuffer, LiteralSampler, Groups,
        SubgroupDispatch, GroupNonUniform, GroupNonUniformArithmetic, GroupNonUniformBallot,
        GroupNonUniformClustered, GroupNonUniformRotateKHR, GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative, GroupNonUniformVote, Pipes,
    ];
    if limits.f64 {
        all.push(Float64);
    }
    if limits.atomics64 {
        all.push(Int64Atomics);
    }
    if limits.f64 && limits.atomics64 {
        all.extend([AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT]);
    }
    all
}

/// Answers a device's queries about SPIR-V, and gives `None` for any other.
pub fn device_info(limits: &Limits, name: cl_uint) -> Option<InfoValue> {
    let strings = |all: &[&CStr]| {
        InfoValue::list(&Vec::from_iter(all.iter().map(|text| text.as_ptr().expose_provenance())))
    };
    Some(match name {
        CL_DEVICE_IL_VERSION => {
            Vec::from_iter(MINOR_VERSIONS.map(|minor| format!("SPIR-V_1.{minor}"))).join(" ").into()
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            named_versions(MINOR_VERSIONS.map(|minor| ("SPIR-V", version(1, minor))))
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => strings(INSTRUCTION_SETS),
        CL_DEVICE_SPIRV_EXTENSIONS => strings(EXTENSIONS),
        CL_DEVICE_SPIRV_CAPABILITIES => {
            InfoValue::list(&Vec::from_iter(capabilities(limits).into_iter().map(|it| it as u32)))
        }
        _ => return None,
    })
}
