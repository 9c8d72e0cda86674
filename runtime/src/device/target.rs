//! Compilation targets that users name in place of a device.

use std::str::FromStr;

use petrary_target::{self as spec, Atomics64, CodeFormat, FloatFeatures, SpirVTarget, WgslTarget};

use crate::error::{Error, Result};

/// A compilation target, for compiling with no device present. It parses from `ir`, `ptx:sm_90` and
/// the like, `spirv`, `wgsl` or `opencl-c`.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) description: spec::TargetSpec,
    /// Whether to stop at the optimised IR.
    pub(crate) is_ir: bool,
    name: String,
}

impl Target {
    /// Returns whether the target's code is text.
    pub fn is_text(&self) -> bool {
        self.is_ir || self.description.has_text_code()
    }
}

/// Returns the target against which build options are checked when no device is known.
pub fn spec_for_checking_options() -> spec::TargetSpec {
    spec::TargetSpec::modest(CodeFormat::Ptx { sm: 90 })
}

/// Returns a target for each combination of the features that the preprocessor can test for.
pub fn specs_for_all_features() -> Vec<spec::TargetSpec> {
    let mut specs = Vec::new();
    for format in [CodeFormat::Ptx { sm: 90 }, CodeFormat::OpenClC] {
        for f64 in [true, false] {
            for atomics64 in [Atomics64::ALL, Atomics64::default()] {
                specs.push(spec::TargetSpec {
                    f64,
                    atomics64,
                    ..spec::TargetSpec::modest(format.clone())
                });
            }
        }
    }
    specs
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // The limits are those that OpenCL 1.2 promises, and that GPUs give Vulkan.
        let common = |format, argument_bytes| spec::TargetSpec {
            argument_bytes,
            ..spec::TargetSpec::modest(format)
        };
        let description = match name {
            "ir" | "opencl-c" => common(CodeFormat::OpenClC, 1024),
            "wgsl" => spec::TargetSpec {
                atomics64: Atomics64::NONE,
                ..common(CodeFormat::Wgsl(WgslTarget::default()), 4096)
            },
            "spirv" => {
                let floats = FloatFeatures { preserve_specials: true, ..Default::default() };
                common(
                    CodeFormat::SpirV(SpirVTarget {
                        f32: floats,
                        f64: floats,
                        sub_group_arithmetic: true,
                        ..Default::default()
                    }),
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

/// Returns the PTX target with the limits that real devices of this compute capability report, so
/// that both share cache entries.
fn ptx(sm: u32) -> Option<spec::TargetSpec> {
    let local_kib = match sm {
        50 | 52 | 53 | 60..=62 => 48,
        70 | 72 => 96,
        75 => 64,
        80 | 87 => 163,
        86 | 88 | 89 | 120 | 121 => 99,
        90 | 100 | 103 | 110 => 227,
        _ => return None,
    };
    Some(spec::TargetSpec::ptx(sm, local_kib << 10))
}
