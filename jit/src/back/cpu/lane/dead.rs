//! Removes instructions whose results nothing needs. The lowering writes many, such as masks that
//! no access uses.

use super::{LaneFunction, LaneInst, LaneOp};

pub fn remove_dead(function: &mut LaneFunction) {
    // Registers and then variables are the nodes of one graph, whose edges lead from each to those
    // that it is computed from.
    let first_var = function.regs.len();
    let mut pending: Vec<usize> = Vec::new();
    for block in &function.blocks {
        pending.extend(block.exit.args().iter().map(|reg| reg.0));
    }
    // The node that an instruction writes, or `None` if the instruction is always needed.
    let written = |inst: &LaneInst| match inst.op {
        LaneOp::Set { var, .. } => Some(first_var + var.0),
        LaneOp::Store { .. }
        | LaneOp::StoreRow { .. }
        | LaneOp::Scatter { .. }
        | LaneOp::Atomic { .. }
        | LaneOp::Prefetch { .. }
        | LaneOp::Fence
        | LaneOp::Call { .. } => None,
        // These have several results, which are seldom all dead.
        LaneOp::Zip { .. } | LaneOp::LoadChunks { .. } => None,
        _ => Some(inst.result().0),
    };
    let mut writers = vec![smallvec::SmallVec::<[_; 2]>::new(); first_var + function.vars.len()];
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        match written(inst) {
            Some(node) => writers[node].push(inst),
            None => pending.extend(inst.op.operands().map(|reg| reg.0)),
        }
    }
    let mut is_needed = vec![false; writers.len()];
    while let Some(node) = pending.pop() {
        if is_needed[node] {
            continue;
        }
        is_needed[node] = true;
        for inst in &writers[node] {
            pending.extend(inst.op.operands().map(|reg| reg.0));
            if let LaneOp::Get { var } = inst.op {
                pending.push(first_var + var.0);
            }
        }
    }
    drop(writers);
    for block in &mut function.blocks {
        block.insts.retain(|inst| written(inst).is_none_or(|node| is_needed[node]));
    }
}
