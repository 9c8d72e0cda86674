//! Rejects a barrier in divergent control flow, which would hang or crash a device.

use petrary_jit::analysis::uniformity::Uniformity;
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::Module;
use petrary_jit::passes::inline::BarrierInlining;

pub fn check(module: &Module) -> Result<(), Diagnostic> {
    petrary_jit::with_stack_for(module, || {
        let module = &petrary_jit::passes::optimise(module, &[0], BarrierInlining::Inlined)?;
        let uniformity = Uniformity::of(module);
        let mut apart = module
            .entries()
            .flat_map(|kernel| uniformity.divergent_barriers(kernel.function))
            .flatten();
        let Some(pos) = apart.next() else { return Ok(()) };
        let message = "only some work-items of a group may get here, and they would wait for the \
             others for ever";
        let help = "all work-items of a group must make this call, so whether they get here cannot \
             depend on their index or on what memory holds; decide for the whole group with \
             `group::any` or `group::broadcast`";
        Err(Diagnostic::error(message).at(module.location(pos)).with_help(help))
    })
}
