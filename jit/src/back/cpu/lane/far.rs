//! The emitters' register allocator takes time for each value in each block that it lives through.
//! Where that would be much, values that live far are kept on the stack from the start, as most of
//! them would be in the end.

use super::Function;

/// The sum of all values' lives, in blocks, that is still quick.
const MOST_IN_ALL: usize = 200_000;
/// Beyond that, the longest life in a register.
const MOST_FOR_ONE: usize = 64;

/// For each register, whether it is to be kept on the stack.
pub fn values(function: &Function) -> Vec<bool> {
    if function.regs.len().saturating_mul(function.order.len()) <= MOST_IN_ALL {
        return vec![false; function.regs.len()];
    }
    let lives = lives(function);
    let is_slow = lives.iter().sum::<usize>() > MOST_IN_ALL;
    lives.into_iter().map(|life| is_slow && life > MOST_FOR_ONE).collect()
}

/// How many blocks lie between each register's definition and its last use, or the end of a loop
/// around that.
fn lives(function: &Function) -> Vec<usize> {
    let mut positions = vec![0; function.blocks.len()];
    function.order.iter().enumerate().for_each(|(position, id)| positions[id.0] = position);
    // For each position, the last one that jumps to it.
    let mut last_jumps = vec![0; function.order.len()];
    for (position, id) in function.order.iter().enumerate() {
        function.blocks[id.0]
            .exit
            .successors()
            .for_each(|to| last_jumps[positions[to.0]] = position);
    }
    let mut births = vec![0; function.regs.len()];
    let mut lives = vec![0; function.regs.len()];
    // The starts and ends of the open loops, outermost first.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (position, id) in function.order.iter().enumerate() {
        while loops.pop_if(|&mut (_, end)| end < position).is_some() {}
        loops
            .extend((last_jumps[position] >= position).then_some((position, last_jumps[position])));
        let block = &function.blocks[id.0];
        block
            .insts
            .iter()
            .flat_map(|inst| &inst.results)
            .for_each(|result| births[result.0] = position);
        for reg in block.insts.iter().flat_map(|inst| &inst.args).chain(block.exit.args()) {
            let birth = births[reg.0];
            let is_constant = function.regs[reg.0].1.is_some();
            let around = loops.get(loops.partition_point(|&(start, _)| start <= birth));
            lives[reg.0] =
                if is_constant { 0 } else { around.map_or(position, |&(_, end)| end) - birth };
        }
    }
    lives
}
