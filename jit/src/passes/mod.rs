//! Passes that keep a module's meaning and make it smaller or quicker, on every target.

pub mod addresses;
pub mod align;
pub mod carry;
pub mod dead_code;
pub mod extract;
pub mod hoist;
pub mod infer_spaces;
pub mod inline;
pub mod promote;
pub mod proved;
pub mod simplify;
pub mod split_copies;
pub mod tuning;
pub mod unroll;

use crate::analysis::bounds;
use crate::analysis::definitions::Definitions;
use crate::checks::{CheckLevel, has_faults};
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Function, Module, Op, Variable, text};
use crate::observe::{self, module_pass, pass};
use inline::{Barriers, Inliner};

/// A slot that holds a pointer to another hides it until the next round.
const PROMOTION_ROUNDS: usize = 6;

/// What the first passes must leave as it is, for the checks that are added after them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keep {
    /// A load whose result is unused is checked too.
    loads: bool,
    /// After a fault, a kernel with barriers may take a loop's exit though its condition does not
    /// hold. A reference that it passes must then still say whether it is good.
    exits: bool,
}

impl Keep {
    pub(crate) fn for_checks(module: &Module) -> Self {
        let has_barrier =
            |function: &Function| function.body.any(&mut |inst| matches!(inst.op, Op::Barrier(_)));
        Self {
            loads: module.checks.level != CheckLevel::Off,
            exits: has_faults(module) && module.functions.iter().any(has_barrier),
        }
    }
}

/// Returns a module with these kernels alone, by their indices, in the order of
/// [`extract::extract`].
pub fn optimise(
    module: &Module,
    kernels: &[usize],
    barriers: Barriers,
) -> Result<Module, Diagnostic> {
    let mut module = extract::extract(module, kernels);
    observe::show("extract", &module);
    let mut inliner = Inliner::new(&module, barriers);
    let keep = Keep::for_checks(&module);
    for id in (0..module.functions.len()).map(FuncId::new) {
        let print = |module: &Module| text::print_function(&module[id]);
        observe::watch("inline", &mut module, print, |module| inliner.inline_into(module, id))?;
        check(&module, "inlining");
        optimise_function(&mut module.functions[id.index()], &module.variables, 0, keep);
        check(&module, "simplifying");
        inliner.measure(&module, id);
    }
    module_pass("drop_unreachable", &mut module, extract::drop_unreachable);
    if module_pass("infer_spaces", &mut module, infer_spaces::run) {
        check(&module, "inferring spaces");
        module
            .functions
            .iter_mut()
            .for_each(|function| optimise_function(function, &module.variables, 0, keep));
    }
    Ok(module)
}

/// Round 0 tidies even if there is no slot to promote.
pub(crate) fn optimise_function(
    function: &mut Function,
    variables: &[Variable],
    first_round: usize,
    keep: Keep,
) {
    let delete = |function: &mut Function| dead_code::run_keeping_loads_if(keep.loads, function);
    for round in first_round..PROMOTION_ROUNDS {
        pass("split_copies", function, split_copies::run);
        if !pass("promote", function, promote::run) && round > 0 {
            break;
        }
        pass("dead_code", function, delete);
        pass("simplify", function, |function| {
            simplify::run_keeping_exits_if(keep.exits, function, variables)
        });
        pass("dead_code", function, delete);
    }
}

/// Drops the checks that no launch can fail.
pub fn drop_needless_checks(module: &mut Module) {
    for function in &mut module.functions {
        if function.body.any(&mut |inst| matches!(inst.op, Op::Fault { .. })) {
            let definitions = Definitions::of(function);
            let mut facts = bounds::facts(function, &definitions, &[]);
            facts
                .iter_mut()
                .zip(proved::wanted(function, &definitions))
                .for_each(|(facts, wanted)| *facts &= wanted);
            if facts.iter().any(|facts| facts & (bounds::TRUE | bounds::FALSE) != 0) {
                pass("proved", function, |function| proved::apply(function, &facts));
                tidy(function, &module.variables);
            }
        }
    }
}

/// Folds, merges and deletes.
pub fn tidy(function: &mut Function, variables: &[Variable]) {
    pass("simplify", function, |function| simplify::run(function, variables));
    pass("dead_code", function, dead_code::run);
}

/// Verifies between passes in debug builds, where the module is small enough for that to stay
/// quick.
pub fn check(module: &Module, after: &str) {
    if cfg!(debug_assertions)
        && module.functions.len() < 32
        && let Err(invalid) = crate::ir::verify(module)
    {
        panic!("invalid IR after {after}: {invalid}\n{}", crate::ir::text::print(module));
    }
}
