//! Loop unrolling, full and partial. Both leave the copies for [`super::simplify`] to fold.
//!
//! A convergent operation keeps its set of work-items, since each copy of a body runs for exactly
//! those that would have run that iteration. Only a split into a main loop and a remainder would
//! part them, so loops with such operations are never split.

mod arrays;
mod copier;
mod full;
#[cfg(feature = "cpu")]
mod lanes;
mod partial;
mod trip_count;

pub(super) use arrays::MAX_ARRAY_BYTES;
use full::{Allowance, FullUnrolling};
#[cfg(feature = "cpu")]
pub use lanes::LoopsInLanes;
pub use partial::{known_iterations, unroll_chosen, unroll_partially};
use petrary_target::fault::CheckLevel;
use petrary_target::target::{CodeFormat, TargetSpec};

use super::{Preserved, clean_up, debug_verify, inline, low_bits, optimise_function};
use crate::analysis::calls::transitively_holds;
use crate::ir::{Function, Inst, Module, Op, Region, Variable};
use crate::observe::pass;

/// The most rounds of unrolling for one function. Each round unrolls one level of each loop nest.
const MAX_ROUNDS: usize = 12;
/// The most instructions that each kind of unrolling may add to a module, unless the source asks
/// for it or it frees an array.
pub const BUDGET: usize = 6000;
/// The limits for the loops that the source asks to unroll, on every target.
const ASKED: Allowance = Allowance { iterations: 1024, instructions: 16_384, budget: 65_536 };

/// Unrolls short loops, those that the source asks to unroll, and those that keep a private array
/// in memory. Then it simplifies the result. It must run before lowering.
pub fn short_loops(module: &mut Module, target: &TargetSpec) {
    // Other targets' drivers inline for themselves, before they give arrays registers.
    if matches!(target.format, CodeFormat::Ptx { .. }) && !module.checks.are_on() {
        inline::calls_that_take_arrays(module);
    }
    let mut rules = rules(module, target);
    for function in &mut module.functions {
        for _ in 0..MAX_ROUNDS {
            if !has_loop(&function.body) || !pass("unroll", function, |f| round(f, &mut rules)) {
                break;
            }
            fold_copies(function, &module.variables);
        }
    }
    debug_verify(module, "unrolling");
}

fn rules(module: &Module, target: &TargetSpec) -> FullUnrolling {
    // Checks make a loop about three times as long.
    let scale = if module.checks.level == CheckLevel::Off { 1 } else { 3 };
    // On a processor, all compile time is ours, each instruction becomes several, an array in
    // memory costs little, and each barrier is a point to resume at.
    let is_processor = target.runs_groups_on_threads();
    let short = |instructions| Allowance { iterations: 64, instructions, budget: scale * BUDGET };
    let for_freeing = Allowance { iterations: 256, instructions: 8192, budget: 32_768 };
    let has_calls = module.functions.len() > 1;
    let callees = |test: &dyn Fn(&Inst) -> bool| {
        Callees(if has_calls { transitively_holds(module, test) } else { Vec::new() })
    };
    let is_bulky = |function: &Function| !is_processor && function.chooses_by_format();
    let mut bulky = Vec::from_iter(module.functions.iter().map(is_bulky));
    if bulky.contains(&true) {
        let callers = callees(&|inst| matches!(inst.op, Op::Call(id) if bulky[id.index()])).0;
        bulky = bulky.iter().zip(callers).map(|(&is_one, calls_one)| is_one || calls_one).collect();
    }
    FullUnrolling {
        unasked: short(if is_processor { 160 } else { 1200 }),
        instructions_with_arrays: scale * if is_processor { 800 } else { 2400 },
        freeing: if is_processor { short(scale * 800) } else { for_freeing },
        asked: ASKED,
        copies_barriers_unasked: !is_processor,
        // PoCL 3.1 miscompiles long sequences of barriers in a branch.
        copies_barriers_in_branches: target.format != CodeFormat::OpenClC,
        convergent_callees: callees(&|inst| inst.op.properties().is_convergent),
        // Vendors' compilers inline each copy of such a call, with its code for every format.
        bulky_callees: Callees(bulky),
    }
}

/// Takes the first step that applies, and returns whether there was one. A later step may become
/// needless, or find more constants, once the earlier ones are done.
fn round(function: &mut Function, rules: &mut FullUnrolling) -> bool {
    rules.unroll_short_and_asked(function)
        || partial::unroll_as_asked(function, rules)
        || rules.unroll_to_free_arrays(function)
}

fn fold_copies(function: &mut Function, variables: &[Variable]) {
    clean_up(function, variables);
    if pass("low_bits", function, low_bits::run) {
        clean_up(function, variables);
    }
    optimise_function(function, variables, 1, Preserved::default());
}

/// By function, whether it holds some kind of instruction, directly or through its calls.
struct Callees(Vec<bool>);

impl Callees {
    fn is_called_by(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Call(callee) if self.0[callee.index()])
    }
}

fn has_loop(body: &Region) -> bool {
    body.any(&mut |inst| matches!(inst.op, Op::Loop(_)))
}
