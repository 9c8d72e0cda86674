//! What code is compiled for. A target is plain data: it is part of every cache key, and needs no
//! device.

use serde::{Deserialize, Serialize};

use crate::ir::Type;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub format: Format,
    /// Whether `double` exists.
    pub f64: bool,
    pub atomics64: Atomics64,
    /// Whether the target's own quick instructions keep the bounds of [`crate::ir::Quick`].
    pub quick_maths: bool,
    /// Whether its own division and square root are correctly rounded. OpenCL's always are for f64.
    pub exact_division: bool,
    /// The most local memory that one group may use, in bytes.
    pub local_bytes: u64,
    /// The most private memory that one work-item may use, in bytes.
    pub private_bytes: u64,
    /// The room for a kernel's argument block, in bytes. What overflows it moves to a buffer.
    pub argument_bytes: u32,
}

impl Target {
    /// Every optional type and little memory, for tests and tools that have no device.
    pub fn modest(format: Format) -> Self {
        let atomics64 = Atomics64::ALL;
        Self {
            exact_division: matches!(format, Format::Cpu(_) | Format::Ptx { .. }),
            format,
            f64: true,
            atomics64,
            quick_maths: true,
            local_bytes: 32 << 10,
            private_bytes: 256 << 10,
            argument_bytes: 128,
        }
    }

    /// Whether a fault is reported by way of [`crate::layout::FAULT_RELAY_OFFSET`].
    pub fn relays_faults(&self) -> bool {
        matches!(self.format, Format::Ptx { .. } | Format::SpirV(_))
    }

    /// Whether buffers reach a kernel as numbered bindings, and not as addresses.
    pub fn binds_memory(&self) -> bool {
        matches!(self.format, Format::OpenClC | Format::Wgsl(_))
    }
}

/// The memory that has 64-bit atomics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Atomics64 {
    pub global: bool,
    pub local: bool,
}

impl Atomics64 {
    pub const ALL: Self = Self { global: true, local: true };
}

/// The kind of code, with what only its back end needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Machine code for the CPU device.
    Cpu(CpuTarget),
    OpenClC,
    /// `sm` is the compute capability times ten: 90 for 9.0.
    Ptx {
        sm: u32,
    },
    SpirV(SpirVTarget),
    Wgsl(WgslTarget),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuTarget {
    /// The architecture and the operating system, which decides how the code is called:
    /// `x86_64-linux`.
    pub platform: String,
    /// The instruction set extensions that the code may use.
    pub extensions: Vec<String>,
    /// Work-items that run side by side: 1, 4, 8, 16 or 32, as the emitter allows. `None` lets the
    /// back end choose.
    pub lanes: Option<u32>,
    /// What makes the machine code: `portable`, `avx2` or `avx512`. `None` lets the back end
    /// choose.
    pub emitter: Option<String>,
}

impl CpuTarget {
    /// Every machine of this one's architecture and operating system.
    pub fn baseline() -> Self {
        let platform = format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS);
        Self { platform, extensions: Vec::new(), lanes: None, emitter: None }
    }

    /// This machine.
    pub fn host() -> Self {
        Self {
            #[cfg(feature = "cpu")]
            extensions: crate::back::cpu::host_extensions(),
            ..Self::baseline()
        }
    }

    /// Each emitter that the processor can run, with each of its widths.
    #[cfg(feature = "cpu")]
    pub fn forms(&self) -> Vec<(&'static str, u32)> {
        crate::back::cpu::forms(self)
    }

    /// The bytes of a vector register, and the most work-items that run side by side; `None` if no
    /// emitter suits.
    pub fn widest(&self) -> Option<(u32, u32)> {
        cfg_select! {
            feature = "cpu" => crate::back::cpu::widest(self).ok(),
            _ => None,
        }
    }

    /// Fails if no emitter can keep to what is forced.
    pub fn check(&self) -> Result<(), String> {
        #[cfg(feature = "cpu")]
        crate::back::cpu::allowed(self)?;
        Ok(())
    }
}

/// The optional features of Vulkan that code may use; by default none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpirVTarget {
    /// Loads and stores of bytes in global memory. Without them, a store takes two atomics on the
    /// word.
    pub storage8: bool,
    pub storage16: bool,
    pub f32: FloatFeatures,
    pub f64: FloatFeatures,
    /// Whether the driver is lavapipe, whose faults the code must avoid.
    pub lavapipe: bool,
}

impl SpirVTarget {
    pub fn floats(&self, ty: Type) -> FloatFeatures {
        if ty == Type::F64 { self.f64 } else { self.f32 }
    }
}

/// What a Vulkan device offers for floats of one width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatFeatures {
    /// The mode that keeps signed zeros, infinities and NaN.
    pub preserve_specials: bool,
    pub preserve_subnormals: bool,
    pub round_to_nearest: bool,
    /// `OpFmaKHR`, which rounds once.
    pub khr_fma: bool,
    /// Whether the driver is known to round GLSL's `Fma` once. With neither instruction, it is done
    /// in integers.
    pub fused_fma: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WgslTarget {
    /// For each of a layout's bindings, the one that it has in the code, where some share. Empty if
    /// each has its own.
    pub slots: Vec<u32>,
    /// Whether `fma` is known to round once, which WGSL does not promise. If not, it is done in
    /// integers.
    pub fused_fma: bool,
    /// As in [`SpirVTarget`].
    pub lavapipe: bool,
}
