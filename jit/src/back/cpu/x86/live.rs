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

/// Returns for each block the number of loops around it.
pub fn loop_depths(function: &LaneFunction) -> Vec<u32> {
    let mut is_passed = vec![false; function.blocks.len()];
    // For each loop's first block, the last block that jumps back to it.
    let mut latches = vec![None; function.blocks.len()];
    for &id in &function.order {
        is_passed[id.0] = true;
        for header in function.blocks[id.0].exit.successors().filter(|to| is_passed[to.0]) {
            latches[header.0] = Some(id);
        }
    }
    let mut loops_ended = vec![0; function.blocks.len()];
    for latch in latches.iter().flatten() {
        loops_ended[latch.0] += 1;
    }
    let mut depths = vec![0; function.blocks.len()];
    let mut depth = 0;
    for &id in &function.order {
        depth += u32::from(latches[id.0].is_some());
        depths[id.0] = depth;
        depth -= loops_ended[id.0];
    }
    depths
}
