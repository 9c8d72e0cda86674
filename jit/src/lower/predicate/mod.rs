//! Makes a whole group reach the barriers of CUDA C together, by turning branches into predicates.
//!
//! In CUDA, a barrier does not wait for threads that have returned, and one warp may shuffle while
//! the others are elsewhere. Other GPU languages need the whole group at every barrier, and that
//! includes the barriers through which warps are emulated. So here every work-item goes through all
//! the code around a barrier, and an *inactive* one skips each instruction that has an effect.
//!
//! A private word says what a work-item waits for, or is zero if it is active. A jump sets it, and
//! the jump's target clears it. A loop goes on while any work-item of the group is active in it.

mod plan;
mod writer;

use std::mem::take;

use petrary_target::SubGroups;
use petrary_target::target::{CodeFormat, TargetSpec};
use plan::Plan;
use writer::Writer;

use crate::analysis::spins::Spins;
use crate::analysis::uniformity::{GroupDivergence, Uniformity};

use crate::ir::{FuncId, Module, Op, WARP_SIZE};
use crate::passes::{Preserved, debug_verify, optimise_function};

/// Predicates the kernels that need it. `hardware` has the device's sub-groups, if the module uses
/// warps. Returns whether the whole group now reaches the warp functions that must be emulated.
pub fn run(module: &mut Module, target: &TargetSpec, hardware: Option<SubGroups>) -> bool {
    let mut lanes = hardware.map_or(WARP_SIZE, |hardware| hardware.size);
    // An emulated warp waits for the whole group, of which others may be spinning for this warp.
    if lanes < WARP_SIZE && uses_warps_under_lock(module) {
        lanes = WARP_SIZE;
    }
    let is_needed = match target.format {
        CodeFormat::Cpu(_) => lanes < WARP_SIZE,
        // A thread that returns may first wait to tell its warp, and so miss the others' barrier.
        CodeFormat::Ptx { .. } => hardware.is_some(),
        _ => true,
    };
    if is_needed {
        predicate_kernels(module, target, lanes);
    }
    lanes < WARP_SIZE
}

fn uses_warps_under_lock(module: &Module) -> bool {
    let spins = Spins::of(module);
    module.entries().any(|entry| {
        let mut may_hold_lock = false;
        module[entry.function].body.any(&mut |inst| {
            may_hold_lock = spins.may_hold_lock(entry.function, inst, may_hold_lock);
            may_hold_lock && matches!(inst.op, Op::SubGroup { op, .. } if op.is_convergent())
        })
    })
}

/// Operations on more than `hardware_lanes` count as barriers.
fn predicate_kernels(module: &mut Module, target: &TargetSpec, hardware_lanes: u32) {
    let may_run_on_pocl = target.format == CodeFormat::OpenClC;
    if !module
        .functions
        .iter()
        .any(|function| function.body.any(&mut |inst| inst.op.properties().is_convergent))
    {
        return;
    }
    let uniformity = Uniformity::without_races(module);
    let functions = module.entries().map(|entry| entry.function);
    let kernels: Vec<(FuncId, GroupDivergence)> =
        functions.map(|id| (id, uniformity.divergence(id, &[]))).collect();
    let keep = Preserved::for_checks(module);
    for (id, divergence) in kernels {
        let function = &mut module.functions[id.index()];
        let plan = Plan::of(function, divergence, hardware_lanes, may_run_on_pocl);
        if plan.has_divergent_barrier {
            let body = take(&mut function.body);
            function.body = Writer::new(function, &plan).kernel(body);
            optimise_function(function, &module.variables, 0, keep);
        }
    }
    debug_verify(module, "predicating barriers");
}
