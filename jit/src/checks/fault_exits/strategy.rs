//! Chooses how each loop polls for a fault.

use super::count::{self, Bound, Count};
use super::exits::{Exit, OwnExit, jumps_out};
use super::group::GroupWatch;
use crate::analysis::calls::reaches;
use crate::analysis::definitions::Definitions;
use crate::analysis::uniformity::Uniformity;
use crate::checks::{is_barrier, is_fault};
use crate::ir::call_graph::callees;
use crate::ir::{Access, FuncId, Function, Inst, Label, Module, Op};

#[derive(Clone, Copy)]
pub enum Watch {
    /// If the loop turns out to be long, it polls before it starts, and is left at any fault within
    /// it. Its iterations cost nothing extra.
    AtEntry(Count),
    /// The loop counts its iterations, and polls now and then.
    InRounds,
    /// As `InRounds`, through the loop's existing exit, because zeros must not come out of it.
    ByOwnExit(OwnExit),
    /// As `InRounds`, but one work-item polls, and the whole group leaves.
    AsGroup(GroupWatch),
    /// The loop holds barriers, and may be divergent. Only OpenCL C can have such a loop.
    AtBarriers(Option<OwnExit>),
}

impl Watch {
    pub fn own_exit(self) -> Option<OwnExit> {
        match self {
            Self::ByOwnExit(exit) => Some(exit),
            Self::AsGroup(group) => group.exit,
            Self::AtBarriers(exit) => exit,
            Self::AtEntry(_) | Self::InRounds => None,
        }
    }
}

/// Returns the strategy of each loop, by function and label. A loop that is always short has none.
pub fn watches(module: &Module) -> Vec<Vec<Option<Watch>>> {
    let mut all = all_by_bounds(module);
    let has_barrier = |id: FuncId| module[id].body.any(&mut is_barrier);
    let ids = || (0..module.functions.len()).map(FuncId::new);
    if all.iter().flatten().all(Option::is_none) || !ids().any(has_barrier) {
        return all;
    }
    let before = Uniformity::of(module);
    let after = Uniformity::with_varying(module, &reach_watches(module, &all));
    for (id, watches) in ids().zip(&mut all).filter(|&(id, _)| has_barrier(id)) {
        // Where a call decides who reaches a barrier, the group synchronises after it, and
        // continues only with equal results.
        let call_decides = before.barriers_apart(id) != after.barriers_apart(id);
        keep_group_together(module, if call_decides { &before } else { &after }, id, watches);
    }
    all
}

/// Returns for each function whether it, or any of its callees, has a loop that is left after a
/// fault.
pub fn ends_early(module: &Module) -> Vec<bool> {
    reach_watches(module, &all_by_bounds(module))
}

fn reach_watches(module: &Module, all: &[Vec<Option<Watch>>]) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::new();
    for (function, watches) in module.functions.iter().zip(all) {
        // Callees come first in the module.
        let calls_one = callees(function).iter().any(|callee| found[callee.index()]);
        found.push(calls_one || watches.iter().any(Option::is_some));
    }
    found
}

fn all_by_bounds(module: &Module) -> Vec<Vec<Option<Watch>>> {
    let may_fault = reaches(module, is_fault);
    module.functions.iter().map(|function| by_bounds(function, &may_fault)).collect()
}

fn by_bounds(function: &Function, may_fault: &[bool]) -> Vec<Option<Watch>> {
    let mut watches = vec![None; function.label_count()];
    let mut definitions = None;
    function.body.walk(&mut |inst| {
        let Op::Loop(label) = inst.op else { return };
        let definitions = definitions.get_or_insert_with(|| Definitions::of(function));
        let mut calls_faulty =
            |inner: &Inst| matches!(inner.op, Op::Call(callee) if may_fault[callee.index()]);
        watches[label.index()] = match count::bound(function, definitions, label, inst) {
            Bound::Short => None,
            Bound::Counted(count)
                if !inst.regions[0].any(&mut calls_faulty) && !may_wait(label, inst) =>
            {
                Some(Watch::AtEntry(count))
            }
            _ => Some(Watch::InRounds),
        };
    });
    watches
}

/// Returns whether the loop may be waiting for another work-item, which can fault after the loop
/// has started.
fn may_wait(label: Label, repeat: &Inst) -> bool {
    let mut exits = jumps_out(repeat).len();
    let mut may_see_others = false;
    repeat.regions[0].walk(&mut |inst| match inst.op {
        Op::Atomic { .. } | Op::Load(Access { volatile: true, .. }) | Op::Call(_) => {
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
    watches: &mut [Option<Watch>],
) {
    let before = uniformity.divergence(id, &[]);
    let definitions = Definitions::of(&module[id]);
    let as_group =
        |label, repeat| Watch::AsGroup(GroupWatch::of(&module[id], &definitions, label, repeat));
    let mut left_alone = Vec::new();
    module[id].body.walk(&mut |inst| {
        let Op::Loop(label) = inst.op else { return };
        let watch = &mut watches[label.index()];
        if watch.is_some() && inst.regions[0].any(&mut is_barrier) {
            *watch = Some(if before.loops_apart[label.index()] {
                Watch::AtBarriers(OwnExit::of(label, &inst.regions[0]))
            } else {
                as_group(label, inst)
            });
            return;
        }
        if watch.is_some()
            && !Exit::suits(&module[id], inst)
            && let Some(exit) = OwnExit::of(label, &inst.regions[0])
        {
            *watch = Some(Watch::ByOwnExit(exit));
        }
        if watch.is_some() && !before.loops_apart[label.index()] {
            left_alone.push((label, inst));
        }
    });
    let parts_group =
        |loops: &[Label]| uniformity.divergence(id, loops).barriers != before.barriers;
    if left_alone.is_empty()
        || !parts_group(&Vec::from_iter(left_alone.iter().map(|&(label, _)| label)))
    {
        return;
    }
    for (label, repeat) in left_alone {
        if parts_group(&[label]) {
            watches[label.index()] = Some(as_group(label, repeat));
        }
    }
}
