//! Machine code for the CPU device: work-items run as masked SIMD lanes.
//!
//! [`shapes`] finds how values differ between lanes, [`lower`] turns each function into the [`lane`] IR, whose width is
//! a parameter, and [`cranelift`] emits that. [`image`] is what the driver gets, and says what the code expects of it.

mod cranelift;
mod image;
mod lane;
mod lower;
mod scratch;
mod shapes;
mod width;

pub(crate) use cranelift::host_extensions;

use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module, Verified};
use crate::layout::Layout;
use crate::target::CpuTarget;

pub fn generate(module: Module, layouts: &[Layout], target: &CpuTarget) -> Result<Vec<u8>, Diagnostic> {
    if let Some(lanes) = target.lanes.filter(|lanes| !width::CHOICES.contains(lanes)) {
        return Err(Diagnostic::error(format!("the CPU device runs 1, 4, 8 or 16 lanes side by side, not {lanes}")));
    }
    write(super::verified(&module)?, layouts, target)
}

fn write(module: Verified<'_>, layouts: &[Layout], target: &CpuTarget) -> Result<Vec<u8>, Diagnostic> {
    let shapes = shapes::analyse(&module);
    let lanes = target.lanes.unwrap_or_else(|| width::choose(&module, &shapes));
    let shapes = if lanes == 1 { shapes::all_uniform(&module) } else { shapes };
    let scratch = scratch::Scratch::new(&module);
    let plan = lower::Plan { module: &module, shapes: &shapes, scratch: &scratch, lanes };
    let mut functions = Vec::new();
    let mut entries = Vec::new();
    for id in (0..module.functions.len()).map(FuncId::new) {
        functions.push(match module.kernels.iter().position(|kernel| kernel.function == id) {
            Some(index) => {
                let (function, entry) = lower::lower_kernel(plan, index);
                entries.push((&layouts[index].entry[..], entry));
                function
            }
            None => lower::lower_function(plan, id),
        });
    }
    Ok(image::write(&entries, &cranelift::emit(&functions, lanes, target)?))
}
