//! What code is compiled for. A target is plain data: it is part of every cache key, and needs no
//! device.

use serde::{Deserialize, Serialize};

use crate::forms::CpuForm;
use crate::{Instructions, SubGroups};

/// The kind of code that a device runs, and the features and limits that the code must keep to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetSpec {
    pub format: CodeFormat,
    /// Whether the target computes with `double`.
    pub f64: bool,
    pub atomics64: Atomics64,
    pub instructions: Instructions,
    /// Whether the target's approximate instructions, such as its native sine, keep the error
    /// bounds that the IR promises for its `quick_*` operations.
    pub quick_maths: bool,
    /// Whether the target's division and square root are correctly rounded. OpenCL's always are for
    /// f64.
    pub exact_division: bool,
    pub sub_groups: SubGroups,
    /// The most local memory that one group may use, in bytes.
    pub local_bytes: u64,
    /// The most private memory that one work-item may use, in bytes.
    pub private_bytes: u64,
    /// The room for a kernel's argument block, in bytes. Arguments that overflow it move to a
    /// buffer. On targets that bind memory, each binding takes 8 of these bytes too.
    pub argument_bytes: u32,
    /// The fewest work-items for which a launch compiles a specialised variant of its kernel.
    pub variant_min_items: u64,
}

impl TargetSpec {
    /// The usual value of [`TargetSpec::variant_min_items`]. A smaller launch would not win back
    /// the time of the compilation.
    pub const VARIANT_MIN_ITEMS: u64 = 1 << 14;

    /// Returns a target with every optional type and little memory. Drivers start from it, and
    /// tests and tools that have no device use it as it is.
    pub fn modest(format: CodeFormat) -> Self {
        Self {
            exact_division: matches!(format, CodeFormat::Cpu(_) | CodeFormat::Ptx { .. }),
            instructions: Instructions::of_format(&format),
            sub_groups: match format {
                CodeFormat::Cpu(_) => SubGroups::CPU,
                CodeFormat::OpenClC => SubGroups::none(1024),
                CodeFormat::Ptx { .. } | CodeFormat::SpirV(_) | CodeFormat::Wgsl(_) => {
                    SubGroups::WARPS
                }
            },
            format,
            f64: true,
            atomics64: Atomics64::ALL,
            quick_maths: true,
            local_bytes: 32 << 10,
            private_bytes: 256 << 10,
            argument_bytes: 128,
            variant_min_items: Self::VARIANT_MIN_ITEMS,
        }
    }

    /// Returns the target of an NVIDIA GPU with this compute capability and this much shared memory
    /// for a group.
    pub fn ptx(sm: u32, local_bytes: u64) -> Self {
        Self {
            local_bytes,
            // PTX allows 512 KiB, of which the driver keeps a little. A GPU's own limit depends on
            // its memory, and is left out so that all GPUs of one compute capability share their
            // cache entries: see `DeviceLimits::private_bytes`.
            private_bytes: 510 << 10,
            argument_bytes: 4096,
            ..Self::modest(CodeFormat::Ptx { sm })
        }
    }

    /// Whether a fault is reported by way of [`crate::fault::RELAY_OFFSET`].
    pub fn relays_faults(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. } | CodeFormat::SpirV(_))
    }

    /// Whether buffers reach a kernel as numbered bindings, and not as addresses.
    pub fn binds_memory(&self) -> bool {
        matches!(self.format, CodeFormat::OpenClC | CodeFormat::Wgsl(_))
    }

    /// Whether kernels can follow pointers into shared virtual memory.
    pub fn has_svm(&self) -> bool {
        !self.binds_memory()
    }

    /// Whether kernels reach shared virtual memory at the host's own addresses, and not in a copy.
    pub fn has_host_addresses(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_))
    }

    /// Whether the code is text, as opposed to a binary format.
    pub fn has_text_code(&self) -> bool {
        matches!(self.format, CodeFormat::OpenClC | CodeFormat::Ptx { .. } | CodeFormat::Wgsl(_))
    }

    /// Whether atomics can be sequentially consistent.
    pub fn has_sequential_order(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_) | CodeFormat::Ptx { .. })
    }

    /// Whether f32 always keeps subnormal numbers, and always divides with correct rounding.
    pub fn has_exact_f32(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_) | CodeFormat::Ptx { .. })
    }

    /// Whether one host thread runs a whole group, with its work-items as SIMD lanes.
    pub fn runs_groups_on_threads(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_))
    }

    /// Whether kernels can be checked for data races, and be stopped at a time limit.
    pub fn can_watch_kernels(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_))
    }

    /// Whether the code is in a shading language. Those leave much arithmetic undefined, and limit
    /// nesting and parameters.
    pub fn is_shading_language(&self) -> bool {
        matches!(self.format, CodeFormat::SpirV(_) | CodeFormat::Wgsl(_))
    }

    /// Whether the driver is lavapipe, whose bugs the code must work around.
    pub fn runs_on_lavapipe(&self) -> bool {
        match &self.format {
            CodeFormat::SpirV(spirv) => spirv.lavapipe,
            CodeFormat::Wgsl(wgsl) => wgsl.lavapipe,
            CodeFormat::Cpu(_) | CodeFormat::OpenClC | CodeFormat::Ptx { .. } => false,
        }
    }

    /// Whether the target has instructions for all the IR's `quick_*` operations.
    pub fn has_quick_operations(&self) -> bool {
        self.quick_maths && !matches!(self.format, CodeFormat::Cpu(_))
    }

    /// Whether the target has an instruction for `quick_inverse_sqrt`.
    pub fn has_quick_inverse_sqrt(&self) -> bool {
        self.quick_maths || matches!(self.format, CodeFormat::Cpu(_))
    }

    /// Whether the back end takes `from_half` and `to_half`, which convert an f16's bits.
    pub fn converts_half_bits(&self) -> bool {
        matches!(self.format, CodeFormat::Cpu(_) | CodeFormat::OpenClC)
    }

    /// Whether a 16-bit float that the target can hold is loaded and stored as such, and not as its
    /// bits.
    pub fn accesses_narrow_floats(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether the signed atomic minimum and maximum are instructions, and not loops.
    pub fn has_signed_atomic_min_max(&self) -> bool {
        !matches!(self.format, CodeFormat::Cpu(_) | CodeFormat::Wgsl(_))
    }

    /// Whether the division and square root of f64 are correctly rounded.
    pub fn has_exact_f64_division(&self) -> bool {
        self.exact_division || self.format == CodeFormat::OpenClC
    }

    /// Whether integer division is a long routine, even for a constant divisor.
    pub fn has_slow_integer_division(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether loops gain from partial unrolling, and from pointers that advance with them. Most
    /// drivers do both themselves.
    pub fn needs_loop_tuning(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether one sub-group may wait for another of its group, without a barrier.
    pub fn has_independent_sub_groups(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether one group may wait for another that has started.
    pub fn has_independent_groups(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether a sub-group operation must name the work-items that take part. The hardware then
    /// also shuffles within clusters, and forms sub-groups from groups of any shape.
    pub fn needs_member_masks(&self) -> bool {
        matches!(self.format, CodeFormat::Ptx { .. })
    }

    /// Whether local and private addresses are known to have 32 bits.
    pub fn has_short_addresses(&self) -> bool {
        self.format != CodeFormat::OpenClC
    }

    /// Returns the number of bytes to which each local variable is padded.
    pub fn local_array_unit(&self) -> u32 {
        match self.format {
            // Bytes are kept in arrays of words.
            CodeFormat::SpirV(_) => 4,
            // WebGPU rounds each array up to 16 bytes.
            CodeFormat::Wgsl(_) => 16,
            CodeFormat::Cpu(_) | CodeFormat::OpenClC | CodeFormat::Ptx { .. } => 1,
        }
    }

    /// Returns the facts about a launch that make this target's code faster.
    pub fn variant_gains(&self) -> VariantGains {
        VariantGains {
            no_aliasing: matches!(self.format, CodeFormat::Ptx { .. } | CodeFormat::Cpu(_)),
            alignment: matches!(self.format, CodeFormat::Ptx { .. } | CodeFormat::SpirV(_)),
        }
    }

    /// Returns the target for a kernel whose memories share bindings: `slots` gives the binding of
    /// each. Only devices with [`crate::DeviceLimits::bindings`] need that.
    #[must_use]
    pub fn with_shared_bindings(&self, slots: &[u32]) -> Self {
        let mut target = self.clone();
        if let CodeFormat::Wgsl(wgsl) = &mut target.format {
            wgsl.slots = slots.into();
        }
        target
    }
}

/// The facts about a launch's buffers that are worth a variant of the kernel on some target.
#[derive(Clone, Copy, Debug)]
pub struct VariantGains {
    /// That no buffer which is written overlaps another.
    pub no_aliasing: bool,
    /// That every buffer is aligned for vector loads and stores.
    pub alignment: bool,
}

/// The address spaces that have 64-bit atomics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Atomics64 {
    pub global: bool,
    pub local: bool,
}

impl Atomics64 {
    pub const ALL: Self = Self { global: true, local: true };
    pub const NONE: Self = Self { global: false, local: false };
}

/// The kind of code, with the options that only its back end needs.
///
/// The runtime does not test this: it asks a method of [`TargetSpec`], or the device's
/// [`crate::Capabilities`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CodeFormat {
    /// Machine code for the CPU device.
    Cpu(CpuTarget),
    OpenClC,
    Ptx {
        /// The compute capability times ten: 90 for 9.0.
        sm: u32,
    },
    SpirV(SpirVTarget),
    Wgsl(WgslTarget),
}

/// The processor that machine code is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuTarget {
    /// The architecture and the operating system, which decide the calling convention:
    /// `x86_64-linux`.
    pub platform: String,
    /// The instruction set extensions that the code may use.
    pub extensions: Vec<String>,
    /// The work-items that run side by side: 1, 4, 8, 16 or 32, as the emitter allows. `None` lets
    /// the back end choose.
    pub lanes: Option<u32>,
    /// The emitter that writes the machine code: `portable`, `avx2` or `avx512`. `None` lets the
    /// back end choose.
    pub emitter: Option<String>,
    /// The form that every launch takes if it can. `None` lets the runtime choose.
    pub form: Option<CpuForm>,
}

impl CpuTarget {
    /// Returns the target that every machine with this one's architecture and operating system can
    /// run.
    pub fn baseline() -> Self {
        let platform = format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS);
        Self { platform, extensions: Vec::new(), lanes: None, emitter: None, form: None }
    }
}

/// The optional features of Vulkan that code may use; by default none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpirVTarget {
    /// `storageBuffer8BitAccess`. Without it, storing a byte takes two atomics on its word.
    pub storage8: bool,
    /// `storageBuffer16BitAccess`
    pub storage16: bool,
    pub f16: FloatFeatures,
    pub f32: FloatFeatures,
    pub f64: FloatFeatures,
    /// Whether the device has the arithmetic and the clustered sub-group operations.
    pub sub_group_arithmetic: bool,
    /// `shaderMaximalReconvergence`, which promises which work-items take part in a sub-group
    /// operation.
    pub maximal_reconvergence: bool,
    /// Whether the driver is lavapipe, whose bugs the code must work around.
    pub lavapipe: bool,
    /// The same for NVIDIA's own driver.
    pub nvidia: bool,
}

/// What a Vulkan device offers for floats of one width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatFeatures {
    /// `shaderSignedZeroInfNanPreserve`: the mode that keeps signed zeros, infinities and NaN.
    pub preserve_specials: bool,
    /// `shaderDenormPreserve`
    pub preserve_subnormals: bool,
    /// `shaderRoundingModeRTE`
    pub round_to_nearest: bool,
    /// `shaderFma` of `VK_KHR_shader_fma`, which gives `OpFmaKHR`. That instruction rounds once.
    pub khr_fma: bool,
    /// Whether the driver is known to round GLSL's `Fma` once, which Vulkan does not promise. With
    /// neither instruction, `fma` is computed in integers.
    pub fused_fma: bool,
}

/// The options of the WGSL back end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WgslTarget {
    /// For each of a layout's bindings, its binding number in the code. Empty unless some share a
    /// number.
    pub slots: Vec<u32>,
    /// Whether `fma` is known to round once, which WGSL does not promise. If not, it is computed in
    /// integers.
    pub fused_fma: bool,
    /// Whether the driver below wgpu is lavapipe, whose bugs the code must work around.
    pub lavapipe: bool,
}
