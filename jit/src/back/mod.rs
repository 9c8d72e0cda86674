//! Back ends: lowered and legalised IR in, device code out. Each is a folder, with one line in
//! `write_code`.
//!
//! # What a back end is given
//!
//! - `module.kernels[i]` is launched by `layouts[i]`, and there are no children. A kernel's
//!   function has no parameters, and nothing calls it. Every other function is reachable from a
//!   kernel, and comes before its callers.
//! - There is no operation of [`Stages::BeforeLowering`], and only kernels' functions hold those
//!   that are [kernel-only](crate::ir::OpProperties::is_kernel_only). They pass on what callees
//!   need. `binding` is used exactly if [`TargetSpec::binds_memory`], and then no `argument` is a
//!   pointer.
//! - All variables are local. At most one has a dynamic size, aligned to
//!   [`petrary_target::layout::DYNAMIC_LOCAL_ALIGN`]; its kernels have [`Layout::dynamic_local`].
//!   Constant memory is global memory that does not change during the launch.
//! - There is no generic pointer, no atomic on private memory, no access that is aligned to less
//!   than its size, and no f64 unless the target has it.
//! - A back end may represent a local or private pointer as any nonzero integer below 2^56.
//! - Local and private memory are within the target's limits. For the CPU, only kernels' functions
//!   hold barriers.
//! - `fdiv` and `sqrt` may be as inexact as the target's own. Legalisation has replaced those that
//!   must be exact, with code that takes inverse square roots only of numbers from 1 to 4.
//! - Only kernels' functions hold [`crate::ir::Op::Warp`], in the forms that
//!   `lower::sub_groups` lists. The size of a group in a signature is the one that the
//!   driver gets.
//! - 64-bit atomics and [`crate::ir::Op::Quick`] occur only if the target has them. Of the latter,
//!   the CPU gets only inverse square roots. Only the CPU and OpenCL C get `from_half` and
//!   `to_half`.
//! - Float atomics, dot products, `reverse_bits`, f16 and bf16 occur only as far as
//!   [`TargetSpec::instructions`] has them. `lower/legalize/narrow_floats.rs` says which other
//!   instructions may hold a 16-bit float. No atomic is on an i16.

mod arrays;
#[cfg(feature = "cpu")]
pub(crate) mod cpu;
mod jumps;
mod opencl;
mod ptx;
mod spirv;
mod typed_atomics;
mod vectors;
mod wgsl;

use petrary_target::SubGroups;
use petrary_target::layout::Layout;
pub(crate) use typed_atomics::fit_atomics_to_arrays;

use crate::analysis::waiting::Waiting;
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Stages, Verified, verify};
use crate::variant::Variant;
use petrary_target::target::{CodeFormat, TargetSpec};

/// Runs the target's back end. It takes the module, which the CPU's may lower further, and the
/// layouts, to which that adds a profile.
pub(crate) fn write_code(
    module: Module,
    layouts: &mut [Layout],
    target: &TargetSpec,
    #[cfg_attr(not(feature = "cpu"), expect(unused))] variant: &Variant,
    #[cfg_attr(not(feature = "cpu"), expect(unused))] waiting: Waiting,
) -> Result<Vec<u8>, Diagnostic> {
    Ok(match &target.format {
        #[cfg(feature = "cpu")]
        CodeFormat::Cpu(cpu) => {
            cpu::generate(module, layouts, cpu::Request { target, cpu, variant, waiting })?
        }
        #[cfg(not(feature = "cpu"))]
        CodeFormat::Cpu(_) => {
            return Err(Diagnostic::error("this build of Petrary has no back end for the CPU"));
        }
        CodeFormat::OpenClC => opencl::write(verified(&module)?, layouts).into_bytes(),
        &CodeFormat::Ptx { sm } => ptx::write(verified(&module)?, layouts, sm)?.into_bytes(),
        CodeFormat::SpirV(features) => spirv::write(verified(&module)?, layouts, features)?,
        CodeFormat::Wgsl(_) => wgsl::write(verified(&module)?, layouts)?.into_bytes(),
    })
}

/// Returns the sub-groups that the code will run in, for a module that would like this size. Only
/// the CPU's depend on that, since they are its lanes.
pub(crate) fn hardware_sub_groups(
    module: &Module,
    target: &TargetSpec,
    wanted: u32,
) -> Result<SubGroups, Diagnostic> {
    Ok(match &target.format {
        #[cfg(feature = "cpu")]
        CodeFormat::Cpu(cpu) => SubGroups::of_size(
            cpu::lanes_for_sub_groups(module, wanted, cpu)?,
            target.sub_groups.group_items,
        ),
        _ => {
            _ = (module, wanted);
            target.sub_groups
        }
    })
}

/// Verifies and logs the module that a back end writes its code from.
fn verified(module: &Module) -> Result<Verified<'_>, Diagnostic> {
    crate::observe::show("the back end's rewrites", module);
    if cfg!(debug_assertions) {
        assert_lowered(module);
    }
    verify(module).map_err(|invalid| {
        Diagnostic::error(format!("internal error: lowering made invalid IR: {invalid}"))
            .at(module.location(invalid.pos))
    })
}

/// Panics at an operation that the table of properties does not allow after lowering.
fn assert_lowered(module: &Module) {
    for (index, function) in module.functions.iter().enumerate() {
        let is_kernel = module.kernels.iter().any(|kernel| kernel.function.index() == index);
        function.body.walk(&mut |inst| {
            let properties = inst.op.properties();
            let is_allowed = properties.stages != Stages::BeforeLowering
                && (is_kernel || !properties.is_kernel_only);
            assert!(is_allowed, "lowering has left `{}` in `{}`", inst.op.name(), function.name);
        });
    }
}

/// Marks a 16-bit float in a back end that is never given one.
#[track_caller]
fn narrow_floats_are_widened() -> ! {
    unreachable!("16-bit floats have been widened")
}

/// Returns for each function its layout, if it is a kernel's.
fn entries<'a>(module: &Module, layouts: &'a [Layout]) -> Vec<Option<&'a Layout>> {
    let mut entries = vec![None; module.functions.len()];
    for (kernel, layout) in module.kernels.iter().zip(layouts) {
        entries[kernel.function.index()] = Some(layout);
    }
    entries
}
