//! Removes instructions whose results nothing needs. The lowering writes many, such as masks that
//! no access takes.

use super::{Function, Op, Reg};

pub fn remove_dead(function: &mut Function) {
    // Registers and then variables are the nodes of one graph, whose edges lead to what each is
    // made from.
    let first_var = function.regs.len();
    let mut pending: Vec<usize> = Vec::new();
    for block in &mut function.blocks {
        pending.extend(block.exit.args_mut().iter().map(|reg| reg.0));
    }
    let made = |op: &Op, results: &[Reg]| match op {
        Op::Set(var) => Some(first_var + var.0),
        Op::Store(_)
        | Op::StoreRow(_)
        | Op::Scatter { .. }
        | Op::Atomic { .. }
        | Op::Fence
        | Op::Call(_) => None,
        Op::Prefetch(_) => None,
        // Its results are always on their way to memory.
        Op::Zip => None,
        _ => Some(results[0].0),
    };
    let mut makers = vec![smallvec::SmallVec::<[_; 2]>::new(); first_var + function.vars.len()];
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        match made(&inst.op, &inst.results) {
            Some(node) => makers[node].push(inst),
            None => pending.extend(inst.args.iter().map(|reg| reg.0)),
        }
    }
    let mut needed = vec![false; makers.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut needed[node], true) {
            for inst in &makers[node] {
                pending.extend(inst.args.iter().map(|reg| reg.0));
                if let Op::Get(var) = inst.op {
                    pending.push(first_var + var.0);
                }
            }
        }
    }
    drop(makers);
    for block in &mut function.blocks {
        block.insts.retain(|inst| made(&inst.op, &inst.results).is_none_or(|node| needed[node]));
    }
}
