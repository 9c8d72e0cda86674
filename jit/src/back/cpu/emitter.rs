//! Which emitter makes the code, and for how many lanes.

use super::image::Text;
use super::lane::Function;
use super::shapes::Shapes;
use super::width::{self, Vectors};
use super::{cranelift, x86};
use crate::diagnostic::Diagnostic;
use crate::ir::Module;
use crate::target::CpuTarget;

pub struct Emitter {
    name: &'static str,
    vectors: Vectors,
    widths: &'static [u32],
    /// Why the target cannot run its code, if it cannot.
    obstacle: fn(&CpuTarget) -> Option<String>,
    /// Takes the lanes. Callees come before their callers.
    pub emit: fn(&[Function], u32, &CpuTarget) -> Result<Text, Diagnostic>,
}

/// The best comes first.
static EMITTERS: [Emitter; 2] = [
    Emitter {
        name: "avx2",
        vectors: Vectors { lanes: 8, limits: [(120, 3), (2000, 7)] },
        widths: &[8, 16, 32],
        obstacle: x86::obstacle,
        emit: x86::emit,
    },
    Emitter {
        name: "portable",
        vectors: Vectors { lanes: 4, limits: [(120, 3), (2000, 11)] },
        widths: &[1, 4, 8, 16],
        obstacle: |_| None,
        emit: cranelift::emit,
    },
];

/// Keeps to what the target forces, or refuses it.
pub fn choose(module: &Module, shapes: &[Shapes], target: &CpuTarget) -> Result<(&'static Emitter, u32), Diagnostic> {
    let forced = target.emitter.as_deref();
    let mut refusals = Vec::new();
    for emitter in EMITTERS.iter().filter(|emitter| forced.is_none_or(|name| name == emitter.name)) {
        let Emitter { name, vectors, widths, .. } = *emitter;
        // Groups that are too narrow for an emitter go to the next, unless there is no choice.
        let fewest = if forced.is_some() { widths[0] } else { 1 };
        let lanes = target.lanes.unwrap_or_else(|| width::choose(module, shapes, vectors).max(fewest));
        refusals.push(match (emitter.obstacle)(target) {
            Some(obstacle) => format!("the emitter `{name}` cannot be used: {obstacle}"),
            None if widths.contains(&lanes) => return Ok((emitter, lanes)),
            None => format!("the emitter `{name}` runs one of {widths:?} lanes side by side, not {lanes}"),
        });
    }
    Err(Diagnostic::error(match forced {
        Some(name) if refusals.is_empty() => {
            let names = EMITTERS.each_ref().map(|emitter| emitter.name).join("` and `");
            format!("the CPU device has the emitters `{names}`, not `{name}`")
        }
        _ => refusals.join("; "),
    }))
}
