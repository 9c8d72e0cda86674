//! Where values are needed. It takes that to turn variables into the parameters of blocks.

use rustc_hash::FxHashSet;

use crate::back::cpu::lane::{BlockId, Function, Op, Var};

#[derive(Clone, Default)]
pub struct Entrance {
    /// One for each edge from a block that is reached.
    pub predecessors: Vec<BlockId>,
    /// Those that may be read before they are set again.
    pub vars: Vec<Var>,
}

pub fn entrances(function: &Function) -> Vec<Entrance> {
    let mut entrances = vec![Entrance::default(); function.blocks.len()];
    let mut pending = vec![BlockId(0)];
    let mut written = FxHashSet::default();
    let mut reads = Vec::new();
    while let Some(id) = pending.pop() {
        let block = &function.blocks[id.0];
        for inst in &block.insts {
            match inst.op {
                Op::Get(var) if !written.contains(&(var, id)) => reads.push((var, id)),
                Op::Set(var) => _ = written.insert((var, id)),
                _ => {}
            }
        }
        for successor in block.exit.successors() {
            let predecessors = &mut entrances[successor.0].predecessors;
            pending.extend(predecessors.is_empty().then_some(successor));
            predecessors.push(id);
        }
    }
    // One variable is finished before the next starts, so a block that has it has it last.
    reads.sort_unstable_by_key(|&(var, _)| var.0);
    while let Some((var, id)) = reads.pop() {
        let Entrance { predecessors, vars } = &mut entrances[id.0];
        if vars.last() != Some(&var) {
            vars.push(var);
            reads.extend(
                predecessors.iter().map(|&from| (var, from)).filter(|read| !written.contains(read)),
            );
        }
    }
    entrances
}

pub fn use_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.regs.len()];
    for block in &function.blocks {
        block
            .insts
            .iter()
            .flat_map(|inst| &inst.args[..])
            .chain(block.exit.args())
            .for_each(|arg| counts[arg.0] += 1);
    }
    counts
}
