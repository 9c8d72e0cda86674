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

pub(crate) use cranelift::host_extensions;

use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module, Verified};
use crate::layout::Layout;
use crate::target::CpuTarget;

/// Two vectors of 32-bit values: enough to hide latencies, and few enough to stay in registers.
const DEFAULT_LANES: u32 = 8;

pub fn generate(module: Module, layouts: &[Layout], target: &CpuTarget) -> Result<Vec<u8>, Diagnostic> {
    let lanes = target.lanes.unwrap_or(DEFAULT_LANES);
    if ![1, 4, 8, 16].contains(&lanes) {
        return Err(Diagnostic::error(format!("the CPU device runs 1, 4, 8 or 16 lanes side by side, not {lanes}")));
    }
    write(super::verified(&module)?, layouts, target, lanes)
}

fn write(module: Verified<'_>, layouts: &[Layout], target: &CpuTarget, lanes: u32) -> Result<Vec<u8>, Diagnostic> {
    let (shapes, scratch) = (shapes::analyse(&module, lanes), scratch::Scratch::new(&module));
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
