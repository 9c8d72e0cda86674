//! Loop unrolling, full and partial. Both leave the copies for [`super::simplify`] to fold.

mod full;
mod partial;

use full::{UnrollLimits, unroll_fully};
pub use partial::unroll_partially;
use petrary_target::fault::CheckLevel;
use petrary_target::target::TargetSpec;
use rustc_hash::FxHashMap;

use super::{Preserved, clean_up, debug_verify, optimise_function};
use crate::ir::{Function, Inst, Label, Module, Op, Region, Value, ValueMap, Values};
use crate::observe::pass;

/// The deepest nest of loops that is unrolled fully.
const MAX_LEVELS: usize = 4;
/// The most instructions that each kind of unrolling may add to a module.
pub const BUDGET: usize = 6000;

/// Unrolls short loops fully, and simplifies the result. It must run before lowering, since it can
/// make private arrays promotable.
pub fn short_loops(module: &mut Module, target: &TargetSpec) {
    // Checks make a loop about three times as long.
    let scale = if module.checks.level == CheckLevel::Off { 1 } else { 3 };
    let limits = if target.runs_groups_on_threads() {
        // There, all compile time is ours, each instruction becomes several, and each barrier is a
        // point to resume at.
        UnrollLimits { usual: 160, for_arrays: scale * 800, with_barriers: false }
    } else {
        UnrollLimits { usual: 1200, for_arrays: scale * 2400, with_barriers: true }
    };
    let mut budget = scale * BUDGET;
    for function in &mut module.functions {
        for _ in 0..MAX_LEVELS {
            let has_changed = pass("unroll", function, |f| unroll_fully(f, limits, &mut budget));
            if !has_changed {
                break;
            }
            clean_up(function, &module.variables);
            optimise_function(function, &module.variables, 1, Preserved::default());
        }
    }
    debug_verify(module, "unrolling");
}

/// Returns the number of instructions in a loop's body, if its only `continue` is at its end and
/// every instruction can be copied.
fn size_if_unrollable(label: Label, body: &Region) -> Option<usize> {
    let mut size = 0;
    let mut continues = 0;
    let mut can_be_copied = true;
    body.walk(&mut |inst| {
        size += 1;
        continues += usize::from(inst.op == Op::Continue(label));
        can_be_copied &= inst.op.properties().can_be_unrolled;
    });
    (can_be_copied && continues == 1 && body.insts.last()?.op == Op::Continue(label))
        .then_some(size)
}

fn has_loop(body: &Region) -> bool {
    body.any(&mut |inst| matches!(inst.op, Op::Loop(_)))
}

/// Copies the iterations of a loop within its function.
#[derive(Default)]
struct IterationCopier {
    values: ValueMap,
    labels: FxHashMap<Label, Label>,
}

impl IterationCopier {
    /// Appends one iteration with these parameters, and returns the parameters of the next. The
    /// construct with the label `skipped` is left out.
    fn iteration(
        &mut self,
        function: &mut Function,
        body: &Region,
        params: &[Value],
        skipped: Option<Label>,
        out: &mut Vec<Inst>,
    ) -> Values {
        for (&param, &value) in body.params.iter().zip(params) {
            self.values.insert(param, value);
        }
        let (jump, insts) = body.insts.split_last().expect("a region has its terminator");
        let kept = insts.iter().filter(|inst| skipped.is_none() || inst.op.label() != skipped);
        out.extend(kept.map(|inst| self.inst(function, inst)));
        jump.args.iter().map(|&arg| self.values.get(arg)).collect()
    }

    fn inst(&mut self, function: &mut Function, inst: &Inst) -> Inst {
        let mut op = inst.op.clone();
        if let Some(label) = op.label() {
            self.labels.insert(label, function.new_label());
        }
        if let Some(label) = op.label_mut() {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
        let args = inst.args.iter().map(|&arg| self.values.get(arg)).collect();
        let copy = |region: &Region| Region {
            params: self.define(function, &region.params),
            insts: region.insts.iter().map(|inst| self.inst(function, inst)).collect(),
        };
        let regions = inst.regions.iter().map(copy).collect();
        let results = self.define(function, &inst.results);
        Inst { op, args, regions, results, unrolling: inst.unrolling, pos: inst.pos }
    }

    fn define(&mut self, function: &mut Function, values: &[Value]) -> Values {
        let copy = |&value: &Value| {
            let copy = function.new_value(function.ty(value));
            self.values.insert(value, copy);
            copy
        };
        values.iter().map(copy).collect()
    }
}
