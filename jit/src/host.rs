//! What the CPU back end can do on a processor. Without the feature `cpu`, it can do nothing.

use petrary_target::target::CpuTarget;

/// Returns the target of the processor that this program runs on.
pub fn cpu_target() -> CpuTarget {
    CpuTarget {
        #[cfg(feature = "cpu")]
        extensions: crate::back::cpu::host_extensions(),
        ..CpuTarget::baseline()
    }
}

/// Returns the name of each emitter that the processor can run, with each of its lane counts.
#[cfg(feature = "cpu")]
pub fn emitters(target: &CpuTarget) -> Vec<(&'static str, u32)> {
    crate::back::cpu::emitter_widths(target)
}

/// The size of a processor's vectors.
#[derive(Clone, Copy)]
pub struct VectorWidth {
    /// The size of one vector register.
    pub register_bytes: u32,
    /// The most work-items that run side by side.
    pub lanes: u32,
}

/// Returns the widest vectors that code for the target may use. Fails if the target forces an
/// emitter or a lane count that the processor cannot run.
pub fn vector_width(target: &CpuTarget) -> Result<VectorWidth, String> {
    cfg_select! {
        feature = "cpu" => {
            let (register_bytes, lanes) = crate::back::cpu::widest(target)?;
            Ok(VectorWidth { register_bytes, lanes })
        }
        _ => Err(format!("this build has no back end for `{}`", target.platform)),
    }
}
