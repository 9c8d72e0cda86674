//! Inlines the long loops whose results decide who reaches a barrier.
//!
//! Work-items learn of a fault at different times. So a callee that they leave early gives them different results, even
//! for the same arguments. A group can only leave a loop together in the kernel's own function.

use super::plan::ends_early;
use crate::analysis::uniformity::Uniformity;
use crate::checks::is_barrier;
use crate::ir::{FuncId, Module};
use crate::passes::{self, Keep, extract::drop_unreachable, inline::inline_chosen};

/// Takes an optimised module whose barriers all stand in its kernels' own functions.
pub fn inline_deciding_calls(module: &mut Module) {
    let mut kernels = Vec::from_iter((0..module.functions.len()).map(FuncId::new));
    kernels.retain(|&id| module[id].body.any(&mut is_barrier));
    if kernels.is_empty() {
        return;
    }
    let ends_early = ends_early(module);
    if !ends_early.contains(&true) {
        return;
    }
    let before = Uniformity::of(module);
    let after = Uniformity::with_varying(module, &ends_early);
    kernels.retain(|&id| before.barriers_apart(id) != after.barriers_apart(id));
    if kernels.is_empty() {
        return;
    }
    let is_uniform = |index| !before.varies(FuncId::new(index));
    let chosen = Vec::from_iter(ends_early.iter().enumerate().map(|(index, &ends)| ends && is_uniform(index)));
    let keep = Keep::for_checks(module);
    for id in kernels {
        inline_chosen(module, id, &chosen);
        passes::optimise_function(&mut module.functions[id.index()], &module.variables, 0, keep);
    }
    drop_unreachable(module);
    passes::check(module, "inlining long loops");
}
