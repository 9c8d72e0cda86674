//! Back ends: lowered IR in, device code out.
//!
//! Each is a folder with one entry, `generate`, which first runs the lowerings that only it needs,
//! and then hands the verified result to its writer.
//!
//! # What a back end is given
//!
//! - `module.kernels[i]` is launched by `layouts[i]`, and there are no children. Its function has
//!   no parameters, and nothing calls it. Every other function is reachable from a kernel, and
//!   comes before its callers.
//! - `argument`, `binding`, `hardware.*` and `address` stand only in kernels' functions, which pass
//!   on what callees need. `binding` is used exactly if [`TargetSpec::binds_memory`], and then no
//!   `argument` is a pointer.
//! - All variables are local. At most one has a dynamic size, aligned to
//!   [`crate::layout::DYNAMIC_LOCAL_ALIGN`]; its kernels have [`Layout::dynamic_local`]. Constant
//!   memory is global memory that does not change during the launch.
//! - There is no generic pointer, `space_cast`, `copy`, `zero`, `buffer_size`, `fault`, `print`,
//!   `enqueue`, `queue.*` or [`crate::ir::Op::Range`]; no atomic on private memory; no access that
//!   is aligned to less than its size; and no f64 unless the target has it.
//! - The integer of a local or private pointer may be anything below 2^56 but zero.
//! - Local and private memory are within the target's limits. For the CPU, only kernels' functions
//!   hold barriers.
//! - `fdiv` and `sqrt` may be as rough as the target's own. `lacking.rs` has replaced the others,
//!   and asks for inverse square roots from 1 to 4 alone.
//! - 64-bit atomics and [`crate::ir::Op::Quick`] are only where the target has them. Of the latter,
//!   the CPU gets only inverse square roots. It alone gets `from_half` and `to_half`.

mod arrays;
#[cfg(feature = "cpu")]
pub(crate) mod cpu;
mod jumps;
mod lacking;
mod lavapipe;
mod nesting;
mod opencl;
mod parameters;
mod plain;
mod ptx;
mod rounding;
mod shallow;
mod spirv;
mod undefined;
mod vectors;
mod wgsl;

use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Verified, verify};
use crate::layout::Layout;
use crate::target::{CodeFormat, SpirVTarget, TargetSpec, WgslTarget};

/// Takes the module, to lower it further.
pub fn generate(
    mut module: Module,
    layouts: &[Layout],
    target: &TargetSpec,
) -> Result<Vec<u8>, Diagnostic> {
    lacking::check_atomics(&module, target)?;
    lacking::expand_quick_operations(&mut module, target);
    lacking::expand_division(&mut module, target);
    if !matches!(target.format, CodeFormat::Cpu(_)) {
        lacking::expand_half_conversions(&mut module);
    }
    if target.f64
        && matches!(
            target.format,
            CodeFormat::SpirV(SpirVTarget { lavapipe: true, .. })
                | CodeFormat::Wgsl(WgslTarget { lavapipe: true, .. })
        )
    {
        module.functions.iter_mut().for_each(rounding::in_integers);
    }
    match &target.format {
        #[cfg(feature = "cpu")]
        CodeFormat::Cpu(cpu) => cpu::generate(module, layouts, cpu),
        #[cfg(not(feature = "cpu"))]
        CodeFormat::Cpu(_) => {
            Err(Diagnostic::error("this build of Petrary has no back end for the CPU"))
        }
        CodeFormat::OpenClC => opencl::generate(module, layouts),
        &CodeFormat::Ptx { sm } => ptx::generate(module, layouts, sm),
        CodeFormat::SpirV(features) => spirv::generate(module, layouts, features),
        CodeFormat::Wgsl(wgsl) => wgsl::generate(module, layouts, wgsl),
    }
}

fn verified(module: &Module) -> Result<Verified<'_>, Diagnostic> {
    crate::observe::show("the back end's rewrites", module);
    verify(module).map_err(|invalid| {
        Diagnostic::error(format!("internal error: lowering made invalid IR: {invalid}"))
            .at(module.location(invalid.pos))
    })
}

/// For each function, the layout of its kernel.
fn entries<'a>(module: &Module, layouts: &'a [Layout]) -> Vec<Option<&'a Layout>> {
    let mut entries = vec![None; module.functions.len()];
    for (kernel, layout) in module.kernels.iter().zip(layouts) {
        entries[kernel.function.index()] = Some(layout);
    }
    entries
}
