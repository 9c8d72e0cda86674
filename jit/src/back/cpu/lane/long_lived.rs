//! Finds the values to keep on the stack from the start. The register allocator takes time for each
//! value in each block that the value lives through. Where that would be slow, long-lived values
//! are spilled beforehand, as most of them would be in the end.

use super::LaneFunction;

/// The largest sum of all live ranges, in blocks, for which allocation is still quick.
const MAX_TOTAL_RANGE: usize = 200_000;
/// Beyond that sum, the longest live range that stays in a register.
const MAX_RANGE: usize = 64;

/// Returns for each register whether it is to be kept on the stack.
pub fn values_to_spill(function: &LaneFunction) -> Vec<bool> {
    if function.regs.len().saturating_mul(function.order.len()) <= MAX_TOTAL_RANGE {
        return vec![false; function.regs.len()];
    }
    let lives = live_ranges(function);
    let is_slow = lives.iter().sum::<usize>() > MAX_TOTAL_RANGE;
    lives.into_iter().map(|life| is_slow && life > MAX_RANGE).collect()
}

/// Returns the length of each register's live range: the blocks from its definition to its last
/// use, or to the end of a loop around that use.
fn live_ranges(function: &LaneFunction) -> Vec<usize> {
    let mut positions = vec![0; function.blocks.len()];
    for (position, id) in function.order.iter().enumerate() {
        positions[id.0] = position;
    }
    // For each position, the last one that jumps to it.
    let mut last_jumps = vec![0; function.order.len()];
    for (position, id) in function.order.iter().enumerate() {
        for to in function.blocks[id.0].exit.successors() {
            last_jumps[positions[to.0]] = position;
        }
    }
    let mut births = vec![0; function.regs.len()];
    let mut lives = vec![0; function.regs.len()];
    // The starts and ends of the open loops, outermost first.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (position, id) in function.order.iter().enumerate() {
        while loops.last().is_some_and(|&(_, end)| end < position) {
            loops.pop();
        }
        if last_jumps[position] >= position {
            loops.push((position, last_jumps[position]));
        }
        let block = &function.blocks[id.0];
        for result in block.insts.iter().flat_map(|inst| &inst.results) {
            births[result.0] = position;
        }
        for reg in block.operands() {
            let birth = births[reg.0];
            let is_constant = function.is_constant(reg);
            let around = loops.get(loops.partition_point(|&(start, _)| start <= birth));
            lives[reg.0] =
                if is_constant { 0 } else { around.map_or(position, |&(_, end)| end) - birth };
        }
    }
    lives
}
