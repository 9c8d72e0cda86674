//! Machine code for the CPU device: work-items run as masked SIMD lanes.
//!
//! [`shapes`] finds how values differ between lanes. [`lower`] turns each function into the
//! [`lane`] IR, whose width is a parameter. An [`emitter`], either [`x86`] or [`cranelift`], makes
//! machine code of that, and [`image`] packs the code for the driver. [`petrary_target::cpu`] has
//! the calling convention.

mod cranelift;
mod emitter;
mod image;
mod lane;
mod lower;
mod scratch;
mod shapes;
mod width;
mod x86;

use emitter::EmitterInfo;
pub(crate) use emitter::{emitter_widths, lanes_for_sub_groups, widest};
use petrary_target::layout::Layout;
use petrary_target::target::CpuTarget;

use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module};

/// Returns the image with the machine code of all the module's kernels.
pub fn generate(
    mut module: Module,
    layouts: &[Layout],
    target: &CpuTarget,
) -> Result<Vec<u8>, Diagnostic> {
    if target.platform != CpuTarget::baseline().platform {
        return Err(failure(format_args!("it is not `{}`", target.platform)));
    }
    let mut shapes = shapes::analyse(&*super::verified(&module)?);
    let (emitter, lanes) = match module.required_sub_group_size() {
        Some(lanes) => (emitter::for_sub_groups(lanes, target)?, lanes),
        None => emitter::choose(&width::LaneDemand::of(&module, &shapes, layouts), target)?,
    };
    if !emitter.converts_halves {
        let has_changed = crate::lower::legalize::expand_half_conversions(&mut module);
        if has_changed {
            shapes = shapes::analyse(&*super::verified(&module)?);
        }
    }
    if lanes == 1 {
        shapes = shapes::all_uniform(&module);
    }
    let scratch = &scratch::ScratchLayout::new(&module);
    let EmitterInfo { has_masks, has_inverse_sqrt, .. } = *emitter;
    let plan = lower::LoweringPlan {
        module: &module,
        shapes: &shapes,
        scratch,
        lanes,
        has_masks,
        has_inverse_sqrt,
    };
    write(plan, layouts, emitter, target)
}

/// Returns the names of this processor's instruction set extensions.
pub(crate) fn host_extensions() -> Vec<String> {
    cranelift::host_extensions().into_iter().chain(x86::host_extensions()).collect()
}

fn failure(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot make code for this processor: {reason}"))
}

/// Lowers every function, and has the emitter write their code.
fn write(
    plan: lower::LoweringPlan<'_>,
    layouts: &[Layout],
    emitter: &EmitterInfo,
    target: &CpuTarget,
) -> Result<Vec<u8>, Diagnostic> {
    let lower::LoweringPlan { module, lanes, .. } = plan;
    let mut functions = Vec::new();
    let mut entries = Vec::new();
    for id in (0..module.functions.len()).map(FuncId::new) {
        let function = match module.kernels.iter().position(|kernel| kernel.function == id) {
            Some(index) => {
                let (function, entry) = lower::lower_kernel(plan, index);
                entries.push((&layouts[index].entry[..], entry));
                function
            }
            None => lower::lower_function(plan, id),
        };
        if cfg!(debug_assertions)
            && let Err(rule) = lane::verify(&function, &functions)
        {
            panic!("the lane IR of `{}` is broken: {rule}", module[id].name);
        }
        functions.push(function);
    }
    Ok(image::write(&entries, (emitter.emit)(&functions, lanes, target)?))
}
