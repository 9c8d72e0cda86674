//! Which emitter makes the code, and for how many lanes.

use super::image::Text;
use super::lane::Function;
use super::shapes::Shapes;
use super::{cranelift, width, x86};
use crate::diagnostic::Diagnostic;
use crate::ir::Module;
use crate::target::CpuTarget;

#[derive(Clone, Copy)]
pub enum Emitter {
    Portable,
    Avx2,
}

/// Keeps to what the target forces, or refuses it.
pub fn choose(module: &Module, shapes: &[Shapes], target: &CpuTarget) -> Result<(Emitter, u32), Diagnostic> {
    let refuse = |message| Err(Diagnostic::error(message));
    if let Some(lanes) = target.lanes.filter(|lanes| !width::CHOICES.contains(lanes)) {
        return refuse(format!("the CPU device runs 1, 4, 8 or 16 lanes side by side, not {lanes}"));
    }
    let lanes = |vector_lanes| target.lanes.unwrap_or_else(|| width::choose(module, shapes, vector_lanes));
    let portable = || Ok((Emitter::Portable, lanes(4)));
    match (target.emitter.as_deref(), x86::obstacle(target)) {
        (Some("portable"), _) | (None, Some(_)) => portable(),
        (None, None) => match lanes(x86::FEWEST_LANES) {
            lanes @ x86::FEWEST_LANES.. => Ok((Emitter::Avx2, lanes)),
            _ => portable(),
        },
        (Some("avx2"), Some(obstacle)) => refuse(format!("the emitter `avx2` cannot be used: {obstacle}")),
        (Some("avx2"), None) => match target.lanes {
            Some(lanes @ ..x86::FEWEST_LANES) => refuse(format!("the emitter `avx2` runs 8 or 16 lanes, not {lanes}")),
            _ => Ok((Emitter::Avx2, lanes(x86::FEWEST_LANES).max(x86::FEWEST_LANES))),
        },
        (Some(other), _) => refuse(format!("the CPU device has the emitters `portable` and `avx2`, not `{other}`")),
    }
}

impl Emitter {
    pub fn emit(self, functions: &[Function], lanes: u32, target: &CpuTarget) -> Result<Text, Diagnostic> {
        match self {
            Self::Portable => cranelift::emit(functions, lanes, target),
            Self::Avx2 => x86::emit(functions, lanes),
        }
    }
}
