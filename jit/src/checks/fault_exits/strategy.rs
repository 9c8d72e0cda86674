//! Chooses how each loop polls for a fault.

use super::count::{self, LoopCounter, TripCount};
use super::exits::{EarlyExit, ExistingExit, jumps_out};
use super::group::GroupPoll;
use crate::analysis::calls::transitively_holds;
use crate::analysis::definitions::Definitions;
use crate::analysis::uniformity::Uniformity;
use crate::checks::{is_barrier, is_fault};
use crate::ir::call_graph::callees;
use crate::ir::{AccessFlags, FuncId, Function, Inst, Label, Module, Op};

#[derive(Clone, Copy)]
pub enum PollStrategy {
    /// If the loop turns out to be long, it polls before it starts, and is left at any fault within
    /// it. Its iterations cost nothing extra.
    AtEntry(LoopCounter),
    /// The loop counts its iterations, and polls now and then.
    InIterations,
    /// As `InIterations`, through the loop's existing exit, because zeros must not come out of it.
    ByExistingExit(ExistingExit),
    /// As `InIterations`, but one work-item polls, and the whole group leaves.
    AsGroup(GroupPoll),
    /// The loop holds barriers, and may be divergent. Only OpenCL C can have such a loop.
    AtBarriers(Option<ExistingExit>),
}

impl PollStrategy {
    pub fn existing_exit(self) -> Option<ExistingExit> {
        match self {
            Self::ByExistingExit(exit) => Some(exit),
            Self::AsGroup(group) => group.exit,
            Self::AtBarriers(exit) => exit,
            Self::AtEntry(_) | Self::InIterations => None,
        }
    }
}

/// Returns the strategy of each loop, by function and label. A loop that is always short has none.
pub fn strategies(module: &Module) -> Vec<Vec<Option<PollStrategy>>> {
    let mut all = all_by_bounds(module);
    let has_barrier = |id: FuncId| module[id].body.any(&mut is_barrier);
    let ids = || (0..module.functions.len()).map(FuncId::new);
    if all.iter().flatten().all(Option::is_none) || !ids().any(has_barrier) {
        return all;
    }
    let before = Uniformity::of(module);
    let after = Uniformity::with_varying(module, &reach_polls(module, &all));
    for (id, strategies) in ids().zip(&mut all).filter(|&(id, _)| has_barrier(id)) {
        // Where a call decides who reaches a barrier, the group synchronises after it, and
        // continues only with equal results.
        let call_decides = before.divergent_barriers(id) != after.divergent_barriers(id);
        keep_group_together(module, if call_decides { &before } else { &after }, id, strategies);
    }
    all
}

/// Returns for each function whether it, or any of its callees, has a loop that is left after a
/// fault.
pub fn ends_early(module: &Module) -> Vec<bool> {
    reach_polls(module, &all_by_bounds(module))
}

fn reach_polls(module: &Module, all: &[Vec<Option<PollStrategy>>]) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::new();
    for (function, strategies) in module.functions.iter().zip(all) {
        // Callees come first in the module.
        let calls_one = callees(function).iter().any(|callee| found[callee.index()]);
        found.push(calls_one || strategies.iter().any(Option::is_some));
    }
    found
}

fn all_by_bounds(module: &Module) -> Vec<Vec<Option<PollStrategy>>> {
    let may_fault = transitively_holds(module, is_fault);
    module.functions.iter().map(|function| by_bounds(function, &may_fault)).collect()
}

fn by_bounds(function: &Function, may_fault: &[bool]) -> Vec<Option<PollStrategy>> {
    let mut strategies = vec![None; function.label_count()];
    let mut definitions = None;
    function.body.walk(&mut |inst| {
        let Op::Loop(label) = inst.op else { return };
        let definitions = definitions.get_or_insert_with(|| Definitions::of(function));
        let mut calls_faulty =
            |inner: &Inst| matches!(inner.op, Op::Call(callee) if may_fault[callee.index()]);
        strategies[label.index()] = match count::bound(function, definitions, label, inst) {
            TripCount::Short => None,
            TripCount::Counted(count)
                if !inst.regions[0].any(&mut calls_faulty) && !may_wait(label, inst) =>
            {
                Some(PollStrategy::AtEntry(count))
            }
            _ => Some(PollStrategy::InIterations),
        };
    });
    strategies
}

/// Returns whether the loop may be waiting for another work-item, which can fault after the loop
/// has started.
fn may_wait(label: Label, loop_inst: &Inst) -> bool {
    let mut exits = jumps_out(loop_inst).len();
    let mut may_see_others = false;
    loop_inst.regions[0].walk(&mut |inst| match inst.op {
        Op::Atomic { .. } | Op::Load(AccessFlags { volatile: true, .. }) | Op::Call(_) => {
            may_see_others = true
        }
        _ => exits += usize::from(inst.op == Op::Break(label)),
    });
    may_see_others && exits > 1
}

/// Changes the strategies so that a work-item which leaves a loop alone still reaches the same
/// barriers as its group. A GPU would hang otherwise.
fn keep_group_together(
    module: &Module,
    uniformity: &Uniformity<'_>,
    id: FuncId,
    strategies: &mut [Option<PollStrategy>],
) {
    let before = uniformity.divergence(id, &[]);
    let definitions = Definitions::of(&module[id]);
    let as_group = |label, loop_inst| {
        PollStrategy::AsGroup(GroupPoll::of(&module[id], &definitions, label, loop_inst))
    };
    let mut early_exit_loops = Vec::new();
    module[id].body.walk(&mut |inst| {
        let Op::Loop(label) = inst.op else { return };
        let strategy = &mut strategies[label.index()];
        if strategy.is_some() && inst.regions[0].any(&mut is_barrier) {
            *strategy = Some(if before.divergent_loops[label.index()] {
                PollStrategy::AtBarriers(ExistingExit::of(label, &inst.regions[0]))
            } else {
                as_group(label, inst)
            });
            return;
        }
        if strategy.is_some()
            && !EarlyExit::can_pass_zeros(&module[id], inst)
            && let Some(exit) = ExistingExit::of(label, &inst.regions[0])
        {
            *strategy = Some(PollStrategy::ByExistingExit(exit));
        }
        if strategy.is_some() && !before.divergent_loops[label.index()] {
            early_exit_loops.push((label, inst));
        }
    });
    let splits_group =
        |loops: &[Label]| uniformity.divergence(id, loops).barriers != before.barriers;
    if early_exit_loops.is_empty()
        || !splits_group(&Vec::from_iter(early_exit_loops.iter().map(|&(label, _)| label)))
    {
        return;
    }
    for (label, loop_inst) in early_exit_loops {
        if splits_group(&[label]) {
            strategies[label.index()] = Some(as_group(label, loop_inst));
        }
    }
}
