//! What the compiler is told of a device, and of a device that is not there.

use std::str::FromStr;

use petrary_drivers::{DeviceInfo, DeviceKind};
use petrary_jit::target::{
    self as jit, Atomics64, CpuTarget, FloatFeatures, Format, SpirVTarget, WgslTarget,
};

use crate::error::{Error, Result};

/// The most that PTX allows. A GPU's own limit depends on its memory, and is checked when a kernel
/// is loaded, so that GPUs of one compute capability share their cache entries.
const PTX_PRIVATE_BYTES: u64 = 510 << 10;

/// A kind of code, for compiling with no device at hand. It parses from `ir`, `ptx:sm_90` and the
/// like, `spirv`, `wgsl` or `opencl-c`.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) description: jit::Target,
    /// Whether to stop at the optimised IR.
    pub(crate) is_ir: bool,
    name: String,
}

impl Target {
    /// Whether its code is text.
    pub fn is_text(&self) -> bool {
        self.is_ir || !matches!(self.description.format, Format::SpirV(_))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // What OpenCL 1.2 promises, and what GPUs give Vulkan.
        let common = |format, argument_bytes| jit::Target {
            atomics64: if matches!(format, Format::Wgsl(_)) {
                Atomics64::default()
            } else {
                Atomics64::ALL
            },
            quick_maths: true,
            exact_division: false,
            format,
            f64: true,
            local_bytes: 32 << 10,
            private_bytes: 256 << 10,
            argument_bytes,
        };
        let description = match name {
            "ir" | "opencl-c" => common(Format::OpenClC, 1024),
            "wgsl" => common(Format::Wgsl(WgslTarget::default()), 4096),
            "spirv" => {
                let floats = FloatFeatures { preserve_specials: true, ..Default::default() };
                common(
                    Format::SpirV(SpirVTarget { f32: floats, f64: floats, ..Default::default() }),
                    128,
                )
            }
            _ if let Some(sm) =
                name.strip_prefix("ptx:sm_").and_then(|sm| sm.parse().ok()).and_then(ptx) =>
            {
                sm
            }
            _ => {
                let known = "`ir`, `ptx:sm_50` to `ptx:sm_121`, `spirv`, `wgsl` and `opencl-c`";
                return Err(Error::invalid(format!(
                    "there is no target `{name}`; there are {known}"
                )));
            }
        };
        Ok(Self { description, is_ir: name == "ir", name: name.into() })
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.name)
    }
}

/// The limits that devices of this compute capability report, so that both share cache entries.
fn ptx(sm: u32) -> Option<jit::Target> {
    let local_kib = match sm {
        50 | 52 | 53 | 60..=62 => 48,
        70 | 72 => 96,
        75 => 64,
        80 | 87 => 163,
        86 | 88 | 89 | 120 | 121 => 99,
        90 | 100 | 103 | 110 => 227,
        _ => return None,
    };
    let format = Format::Ptx { sm };
    Some(jit::Target {
        format,
        f64: true,
        atomics64: Atomics64::ALL,
        exact_division: true,
        quick_maths: true,
        local_bytes: local_kib << 10,
        private_bytes: PTX_PRIVATE_BYTES,
        argument_bytes: 4096,
    })
}

pub(super) fn of_device(info: &DeviceInfo) -> jit::Target {
    let format = match &info.format {
        petrary_drivers::Format::Cpu => Format::Cpu(cpu().unwrap_or_else(|_| CpuTarget::host())),
        &petrary_drivers::Format::Wgsl { fused_fma, lavapipe, .. } => {
            Format::Wgsl(WgslTarget { slots: Vec::new(), fused_fma, lavapipe })
        }
        petrary_drivers::Format::OpenClC => Format::OpenClC,
        &petrary_drivers::Format::Ptx { sm } => Format::Ptx { sm },
        petrary_drivers::Format::SpirV(features) => Format::SpirV(SpirVTarget {
            storage8: features.storage8,
            storage16: features.storage16,
            f32: float_features(features.f32),
            f64: float_features(features.f64),
            lavapipe: features.lavapipe,
        }),
    };
    let petrary_drivers::Limits { local_bytes, private_bytes, argument_bytes, .. } = info.limits;
    let private_bytes =
        if matches!(format, Format::Ptx { .. }) { PTX_PRIVATE_BYTES } else { private_bytes };
    let atomics64 = Atomics64 { global: info.global_atomics64, local: info.local_atomics64 };
    // OpenCL promises nothing for `native_*`. GPUs use the instructions that Vulkan bounds; Intel's
    // processors keep 12 bits.
    let is_gpu = matches!(info.kind, DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu);
    let quick_maths = is_gpu || format != Format::OpenClC;
    let DeviceInfo { f64, exact_division, .. } = *info;
    jit::Target {
        format,
        f64,
        quick_maths,
        exact_division,
        atomics64,
        local_bytes,
        private_bytes,
        argument_bytes,
    }
}

fn float_features(features: petrary_drivers::FloatFeatures) -> FloatFeatures {
    FloatFeatures {
        preserve_specials: features.preserve_specials,
        preserve_subnormals: features.preserve_subnormals,
        round_to_nearest: features.round_to_nearest,
        khr_fma: features.khr_fma,
        fused_fma: features.fused_fma,
    }
}

/// Keeps `cpu` from opening if its variables ask for what it cannot do.
pub(super) fn check_settings(info: &DeviceInfo) -> Result<()> {
    if info.format == petrary_drivers::Format::Cpu { cpu().map(drop) } else { Ok(()) }
}

fn cpu() -> Result<CpuTarget> {
    let setting = |name| {
        Some(std::env::var_os(name)?.to_string_lossy().into_owned()).filter(|text| !text.is_empty())
    };
    let mut target = CpuTarget { emitter: setting("PETRARY_CPU_EMITTER"), ..CpuTarget::host() };
    target
        .check()
        .map_err(|reason| Error::invalid(format!("PETRARY_CPU_EMITTER is wrong: {reason}")))?;
    let wrong_lanes = |reason| Error::invalid(format!("PETRARY_CPU_LANES is wrong: {reason}"));
    if let Some(text) = setting("PETRARY_CPU_LANES") {
        target.lanes =
            Some(text.parse().map_err(|_| wrong_lanes(format!("`{text}` is no number of lanes")))?);
    }
    target.check().map_err(wrong_lanes)?;
    Ok(target)
}
