//! Optimisation passes, which preserve a module's meaning. `compile.rs` says when each runs.

pub mod addresses;
pub mod align;
pub mod carry;
pub mod dead_code;
pub mod extract;
pub mod forward_copies;
pub mod grid_ids;
pub mod hoist;
pub mod infer_spaces;
pub mod inline;
mod lockstep;
pub mod low_bits;
pub mod promote;
pub mod proved;
mod rendezvous;
pub mod simplify;
pub mod specialise;
pub mod split_copies;
pub mod unroll;

use petrary_target::fault::CheckLevel;

use crate::analysis::bounds;
use crate::analysis::definitions::Definitions;
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Function, Module, Op, Variable, text};
use crate::observe::{self, module_pass, pass};
use inline::{BarrierInlining, Inliner};

/// The most rounds of promotion. A slot that holds a pointer to another blocks that one's promotion
/// until the next round.
const PROMOTION_ROUNDS: usize = 6;

/// The most rounds of [`carry`]. Each takes one more level of a nest of loops.
const CARRYING_ROUNDS: usize = 3;

/// What the first passes must preserve for the checks that are added after them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Preserved {
    /// Whether unused loads stay, since they are checked too.
    loads: bool,
    /// Whether loops' exits are not simplified by their conditions. After a fault, a kernel with
    /// barriers may take an exit whose condition does not hold, and a reference that the exit
    /// passes must still say whether it is valid.
    exits: bool,
}

impl Preserved {
    pub(crate) fn for_checks(module: &Module) -> Self {
        // Any convergent operation may be lowered to barriers.
        let has_barrier =
            |function: &Function| function.body.any(&mut |inst| inst.op.properties().is_convergent);
        Self {
            loads: module.checks.level != CheckLevel::Off,
            exits: module.has_faults() && module.functions.iter().any(has_barrier),
        }
    }
}

/// Returns an optimised module with only the kernels that have these indices, ordered as by
/// [`extract::extract`].
pub fn optimise(
    module: &Module,
    kernels: &[usize],
    barriers: BarrierInlining,
) -> Result<Module, Diagnostic> {
    let mut module = extract::extract(module, kernels);
    optimise_extracted(&mut module, barriers)?;
    Ok(module)
}

/// Spells out how the threads of CUDA C's warps meet, and returns whether that changed anything.
pub fn follow_warp_rules(module: &mut Module) -> bool {
    let has_cut = observe::module_pass("rendezvous", module, rendezvous::run);
    observe::module_pass("lockstep", module, lockstep::run) || has_cut
}

/// Runs the optimisations that need no target. Each function, callees first, is inlined into and
/// simplified. Then address spaces are inferred.
pub(crate) fn optimise_extracted(
    module: &mut Module,
    barriers: BarrierInlining,
) -> Result<(), Diagnostic> {
    observe::show("extract", module);
    let mut inliner = Inliner::new(module, barriers);
    let keep = Preserved::for_checks(module);
    for id in (0..module.functions.len()).map(FuncId::new) {
        let print = |module: &Module| text::print_function(&module[id]);
        observe::watch("inline", module, print, |module| inliner.inline_into(module, id))?;
        debug_verify(module, "inlining");
        optimise_function(&mut module.functions[id.index()], &module.variables, 0, keep);
        debug_verify(module, "simplifying");
        inliner.measure(module, id);
    }
    finish_inlining(module, keep);
    if module.is_cuda() {
        for function in &mut module.functions {
            let has_forwarded = pass("forward_copies", function, forward_copies::run);
            if pass("grid_ids", function, grid_ids::run) || has_forwarded {
                optimise_function(function, &module.variables, 0, keep);
            }
        }
    }
    Ok(())
}

/// Drops the functions that are no longer called, and infers address spaces.
fn finish_inlining(module: &mut Module, keep: Preserved) {
    module_pass("drop_unreachable", module, extract::drop_unreachable);
    let had_generic_pointers = module_pass("infer_spaces", module, infer_spaces::run);
    if had_generic_pointers {
        debug_verify(module, "inferring spaces");
        for function in &mut module.functions {
            optimise_function(function, &module.variables, 0, keep);
        }
    }
}

/// Promotes slots and simplifies, in rounds until no slot is left to promote. Round 0 simplifies
/// even if it promotes none.
pub(crate) fn optimise_function(
    function: &mut Function,
    variables: &[Variable],
    first_round: usize,
    keep: Preserved,
) {
    let delete = |function: &mut Function| dead_code::run_keeping_loads_if(keep.loads, function);
    for round in first_round..PROMOTION_ROUNDS {
        pass("split_copies", function, split_copies::run);
        let has_promoted = pass("promote", function, promote::run);
        if !has_promoted && round > 0 {
            break;
        }
        pass("dead_code", function, delete);
        pass("simplify", function, |function| {
            simplify::run_keeping_exits_if(keep.exits, function, variables)
        });
        pass("dead_code", function, delete);
    }
}

/// Hoists what loops do not change, and keeps what they access at one address in registers.
pub fn hoist_from_loops(function: &mut Function, variables: &[Variable], rules: carry::Carrying) {
    pass("hoist", function, hoist::run);
    for _ in 0..CARRYING_ROUNDS {
        if !pass("carry", function, |function| carry::run(function, rules)) {
            break;
        }
        pass("promote", function, promote::run);
        clean_up(function, variables);
        pass("hoist", function, hoist::run);
    }
}

/// Drops the checks that no launch can fail.
pub fn drop_proved_checks(module: &mut Module) {
    for function in &mut module.functions {
        if function.body.any(&mut |inst| matches!(inst.op, Op::Fault { .. })) {
            let definitions = Definitions::of(function);
            let mut facts = bounds::facts(function, &definitions, &[]);
            for (facts, wanted) in
                facts.iter_mut().zip(proved::useful_facts(function, &definitions))
            {
                *facts &= wanted;
            }
            if facts.iter().any(|facts| facts & (bounds::TRUE | bounds::FALSE) != 0) {
                pass("proved", function, |function| proved::apply(function, &facts));
                clean_up(function, &module.variables);
            }
        }
    }
}

/// Runs [`clean_up`] on every function.
pub fn clean_up_module(module: &mut Module) {
    for function in &mut module.functions {
        clean_up(function, &module.variables);
    }
}

/// Folds constants, merges equal values and deletes dead code.
pub fn clean_up(function: &mut Function, variables: &[Variable]) {
    pass("simplify", function, |function| simplify::run(function, variables));
    pass("dead_code", function, dead_code::run);
}

/// In debug builds, panics if a pass has left invalid IR. Large modules are skipped for speed.
pub fn debug_verify(module: &Module, after: &str) {
    if cfg!(debug_assertions)
        && module.functions.len() < 32
        && let Err(invalid) = crate::ir::verify(module)
    {
        panic!("invalid IR after {after}: {invalid}\n{}", crate::ir::text::print(module));
    }
}
