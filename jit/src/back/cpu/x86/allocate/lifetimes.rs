//! Finds the loops of the code, and where each value is defined, used and live.
//!
//! A *position* is the index of an instruction. A value counts as live from its definition to its
//! last use, or to the end of the outermost loop that uses it and does not define it. That may be
//! more than the truth, which costs a register at worst.

use regalloc2::{OperandConstraint, OperandKind, VReg};

use crate::back::cpu::x86::code::{Action, X86Code};

/// What leaving a loop adds to the distance of a use.
const LOOP_EXIT: u64 = 1 << 32;
/// The distance of a use that seldom runs.
const REMOTE: u64 = u64::MAX / 2;

/// The positions from the target of a backward jump to the last such jump. Loops nest.
#[derive(Clone, Copy)]
pub struct Loop {
    pub start: usize,
    pub end: usize,
    parent: Option<usize>,
    depth: u32,
}

pub struct Lifetimes {
    loops: Vec<Loop>,
    /// For each block, the innermost loop around it.
    loop_of: Vec<Option<usize>>,
    /// For each position, its block.
    pub block_at: Vec<u32>,
    /// For each value, the position that defines it. A block's parameter has the block's first.
    pub starts: Vec<u32>,
    /// For each value, the last position at which it is live.
    pub ends: Vec<u32>,
    /// For each value, another whose register it had best be defined in.
    pub partners: Vec<Option<VReg>>,
    /// The uses that lie in usual blocks, and those in all blocks.
    usual_uses: Uses,
    all_uses: Uses,
    /// For each class and each position, the number of live values.
    pressure: [Vec<i32>; 3],
}

/// The positions of each value's uses, in rising order.
struct Uses {
    /// For each value, where its positions start.
    firsts: Vec<u32>,
    positions: Vec<u32>,
}

impl Uses {
    fn new(values: usize, uses: impl DoubleEndedIterator<Item = (VReg, u32)> + Clone) -> Self {
        let mut firsts = vec![0; values + 1];
        for (value, _) in uses.clone() {
            firsts[value.vreg()] += 1;
        }
        for index in 1..=values {
            firsts[index] += firsts[index - 1];
        }
        let mut positions = vec![0; firsts[values] as usize];
        for (value, position) in uses.rev() {
            firsts[value.vreg()] -= 1;
            positions[firsts[value.vreg()] as usize] = position;
        }
        Self { firsts, positions }
    }

    fn of(&self, value: VReg) -> &[u32] {
        &self.positions[self.firsts[value.vreg()] as usize..self.firsts[value.vreg() + 1] as usize]
    }
}

/// Returns the loops, outer ones first, and the innermost loop of each block.
fn find_loops(code: &X86Code) -> (Vec<Loop>, Vec<Option<usize>>) {
    let mut loops: Vec<Loop> = Vec::new();
    let mut loop_of = Vec::with_capacity(code.blocks.len());
    let mut open: Option<usize> = None;
    for (index, block) in code.blocks.iter().enumerate() {
        while let Some(inner) = open
            && loops[inner].end < block.insts.start
        {
            open = loops[inner].parent;
        }
        let last = block.predecessors.iter().map(|from| from.index()).max();
        if let Some(last) = last.filter(|&last| last >= index) {
            let end = code.blocks[last].insts.end - 1;
            let mut outer = open;
            while let Some(around) = outer
                && loops[around].end < end
            {
                loops[around].end = end;
                outer = loops[around].parent;
            }
            let depth = open.map_or(1, |parent| loops[parent].depth + 1);
            loops.push(Loop { start: block.insts.start, end, parent: open, depth });
            open = Some(loops.len() - 1);
        }
        loop_of.push(open);
    }
    (loops, loop_of)
}

impl Lifetimes {
    pub fn of(code: &X86Code) -> Self {
        let (loops, loop_of) = find_loops(code);
        let mut block_at = Vec::with_capacity(code.insts.len());
        let mut starts = vec![0; code.reg_count];
        let mut ends = vec![0; code.reg_count];
        let mut partners = vec![None; code.reg_count];
        let mut defined = Vec::with_capacity(code.reg_count);
        let mut uses = Vec::with_capacity(2 * code.insts.len());
        for (index, block) in code.blocks.iter().enumerate() {
            for &param in &block.params {
                starts[param.vreg()] = block.insts.start as u32;
                ends[param.vreg()] = block.insts.start as u32;
                defined.push(param);
            }
            for position in block.insts.clone() {
                block_at.push(index as u32);
                for value in code.insts[position].inputs() {
                    uses.push((value, position as u32));
                    let mut end = position;
                    let mut around = loop_of[index];
                    while let Some(found) = around.map(|around| loops[around])
                        && found.start > starts[value.vreg()] as usize
                        && end >= ends[value.vreg()] as usize
                    {
                        end = found.end;
                        around = found.parent;
                    }
                    ends[value.vreg()] = ends[value.vreg()].max(end as u32);
                }
                let inst = &code.insts[position];
                for result in inst.operands.iter().filter(|it| it.kind() == OperandKind::Def) {
                    starts[result.vreg().vreg()] = position as u32;
                    ends[result.vreg().vreg()] = position as u32;
                    defined.push(result.vreg());
                    if let OperandConstraint::Reuse(input) = result.constraint() {
                        partners[inst.operands[input].vreg().vreg()] = Some(result.vreg());
                    }
                }
                if let Action::Jump(args) = &inst.action {
                    let params = &code.blocks[block.successors[0].index()].params;
                    for (arg, &param) in args.iter().zip(params) {
                        partners[arg.vreg()] = Some(param);
                    }
                }
            }
        }
        let is_cold = |position: usize| code.blocks[block_at[position] as usize].is_cold;
        let mut pressure = [(); 3].map(|()| vec![0; code.insts.len()]);
        for value in defined {
            let counts = &mut pressure[value.class() as usize];
            counts[starts[value.vreg()] as usize] += 1;
            counts[ends[value.vreg()] as usize] -= 1;
        }
        for counts in &mut pressure {
            let mut live = 0;
            for count in counts.iter_mut() {
                live += *count;
                *count = live;
            }
        }
        let usual = uses.iter().copied().filter(|&(_, position)| !is_cold(position as usize));
        Self {
            usual_uses: Uses::new(code.reg_count, usual),
            all_uses: Uses::new(code.reg_count, uses.iter().copied()),
            loops,
            loop_of,
            block_at,
            starts,
            ends,
            partners,
            pressure,
        }
    }

    pub fn start(&self, value: VReg) -> usize {
        self.starts[value.vreg()] as usize
    }

    pub fn end(&self, value: VReg) -> usize {
        self.ends[value.vreg()] as usize
    }

    /// Returns the number of a class's values that are live after the instruction at a position.
    pub fn pressure(&self, class: usize, position: usize) -> i32 {
        self.pressure[class][position]
    }

    pub fn loop_around(&self, block: usize) -> Option<Loop> {
        self.loop_of[block].map(|index| self.loops[index])
    }

    /// Estimates how often the instruction at a position runs.
    pub fn frequency(&self, code: &X86Code, position: usize) -> f32 {
        let block = self.block_at[position] as usize;
        let depth = self.loop_around(block).map_or(0, |found| found.depth.min(16));
        8f32.powi(depth as i32) * if code.blocks[block].is_cold { 0.02 } else { 1.0 }
    }

    /// Returns the number of instructions from a position to a value's next use. From a usual
    /// block, uses in cold ones do not count.
    pub fn distance(&self, code: &X86Code, value: VReg, position: usize) -> u64 {
        let block = self.block_at[position] as usize;
        let uses = if code.blocks[block].is_cold { &self.all_uses } else { &self.usual_uses };
        let uses = uses.of(value);
        let (earlier, later) = uses.split_at(uses.partition_point(|&at| (at as usize) < position));
        let next = later.first().map(|&at| at as usize);
        let mut exits = 0;
        let mut around = self.loop_around(block);
        while let Some(found) = around
            && next.is_none_or(|next| next > found.end)
        {
            let first = earlier.get(earlier.partition_point(|&at| (at as usize) < found.start));
            if let Some(&first) = first
                && self.start(value) < found.start
            {
                return exits + (found.end - position + first as usize - found.start) as u64;
            }
            exits += LOOP_EXIT;
            around = found.parent.map(|parent| self.loops[parent]);
        }
        next.map_or(REMOTE, |next| exits + (next - position) as u64)
    }

    /// Returns whether a distance leads to a use within the same loop.
    pub fn is_near(distance: u64) -> bool {
        distance < LOOP_EXIT
    }
}
