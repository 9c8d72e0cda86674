//! Liveness of variables, which is needed to turn them into the parameters of blocks.

use rustc_hash::FxHashSet;

use crate::back::cpu::lane::{LaneBlockId, LaneFunction, LaneOp, LaneVar};

/// What is known of the start of one block.
#[derive(Clone, Default)]
pub struct LiveIn {
    /// One predecessor for each edge from a reachable block.
    pub predecessors: Vec<LaneBlockId>,
    /// The live variables: those that may be read before they are set again.
    pub vars: Vec<LaneVar>,
}

pub fn live_ins(function: &LaneFunction) -> Vec<LiveIn> {
    let mut entrances = vec![LiveIn::default(); function.blocks.len()];
    let mut pending = vec![LaneBlockId(0)];
    let mut written = FxHashSet::default();
    let mut reads = Vec::new();
    while let Some(id) = pending.pop() {
        let block = &function.blocks[id.0];
        for inst in &block.insts {
            match inst.op {
                LaneOp::Get { var } if !written.contains(&(var, id)) => reads.push((var, id)),
                LaneOp::Set { var, .. } => {
                    written.insert((var, id));
                }
                _ => {}
            }
        }
        for successor in block.exit.successors() {
            let predecessors = &mut entrances[successor.0].predecessors;
            if predecessors.is_empty() {
                pending.push(successor);
            }
            predecessors.push(id);
        }
    }
    // Each variable is finished before the next starts, so if a block lists the current one, it
    // lists it last.
    reads.sort_unstable_by_key(|&(var, _)| var.0);
    while let Some((var, id)) = reads.pop() {
        let LiveIn { predecessors, vars } = &mut entrances[id.0];
        if vars.last() != Some(&var) {
            vars.push(var);
            reads.extend(
                predecessors.iter().map(|&from| (var, from)).filter(|read| !written.contains(read)),
            );
        }
    }
    entrances
}

/// Returns for each register how many instructions and exits read it.
pub fn use_counts(function: &LaneFunction) -> Vec<u32> {
    let mut counts = vec![0; function.regs.len()];
    for operand in function.blocks.iter().flat_map(|block| block.operands()) {
        counts[operand.0] += 1;
    }
    counts
}
