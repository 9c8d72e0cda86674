//! Works around a fault of PoCL 3.1 to 7.1.
//!
//! A group may do something and return early, and so skip a kernel's later barriers. If LLVM merges
//! that code with the same code after the last barrier, PoCL sends all work-items the way of the
//! first. A barrier before the early return keeps the two apart.

use std::mem::take;

use crate::analysis::calls::transitively_holds;
use crate::analysis::uniformity::Uniformity;
use crate::checks::barriers::GROUP_BARRIER;
use crate::ir::{FuncId, Inst, Module, Op, Region};

/// Adds a barrier to each such return that the whole group takes.
pub fn meet_before_early_returns(module: &mut Module) {
    let has_barrier = transitively_holds(module, |inst| matches!(inst.op, Op::Barrier(_)));
    let mut kernels = Vec::from_iter(module.entries().map(|entry| entry.function));
    kernels.retain(|id| has_barrier[id.index()]);
    let is_barrier = |inst: &Inst| match inst.op {
        Op::Call(callee) => has_barrier[callee.index()],
        _ => matches!(inst.op, Op::Barrier(_)),
    };
    for id in kernels {
        let insts = &module[id].body.insts;
        let holds_barrier = |inst: &Inst| {
            is_barrier(inst) || inst.regions.iter().any(|inner| inner.any(&mut |it| is_barrier(it)))
        };
        let Some(last) = insts.iter().rposition(holds_barrier) else { continue };
        let mut regions = insts[..=last].iter().flat_map(|inst| &inst.regions);
        if regions.any(has_work_before_return) {
            add_barriers(module, id, last);
        }
    }
}

fn returns_after_work(region: &Region) -> bool {
    matches!(&region.insts[..], [.., work, last] if last.op == Op::Return && !matches!(work.op, Op::Barrier(_)))
}

fn has_work_before_return(region: &Region) -> bool {
    returns_after_work(region)
        || region.insts.iter().flat_map(|inst| &inst.regions).any(has_work_before_return)
}

/// Adds the barriers within a kernel's instructions up to the index `last`.
fn add_barriers(module: &mut Module, id: FuncId, last: usize) {
    let divergent_returns = Uniformity::without_races(module).divergence(id, &[]).returns;
    let mut are_divergent = divergent_returns.into_iter();
    let mut body = take(&mut module[id].body);
    for region in body.insts[..=last].iter_mut().flat_map(|inst| &mut inst.regions) {
        visit(region, &mut are_divergent);
    }
    module[id].body = body;
}

fn visit(region: &mut Region, are_divergent: &mut impl Iterator<Item = bool>) {
    for inner in region.insts.iter_mut().flat_map(|inst| &mut inst.regions) {
        visit(inner, are_divergent);
    }
    let Some(&Inst { op: Op::Return, pos, .. }) = region.insts.last() else { return };
    if are_divergent.next() == Some(false) && returns_after_work(region) {
        region
            .insts
            .insert(region.insts.len() - 1, Inst::new(Op::Barrier(GROUP_BARRIER), &[], &[], pos));
    }
}
