//! Moves the values that live across a barrier into the lane group's frame. A *lane group* is the
//! work-items that run side by side.
//!
//! Such a value is stored once, where it is defined, and loaded where it is used. So a barrier
//! itself saves nothing, and the code between two barriers pays only for the values that it
//! touches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{LaneBlockId, LaneFunction, LaneInst, LaneOp, LaneReg, LaneRegs};

/// A barrier, as a jump from one block to another during which the other lane groups run.
#[derive(Clone, Copy)]
pub struct BarrierEdge {
    pub from: LaneBlockId,
    pub resume: LaneBlockId,
}

/// Places the values from byte `start` of the frame on, and returns the offset of their end. Values
/// that are defined before the block `body` are left alone, because they are computed anew each
/// time that a lane group resumes.
pub fn save_across_barriers(
    function: &mut LaneFunction,
    pauses: &[BarrierEdge],
    body: LaneBlockId,
    frame: LaneReg,
    start: u32,
    lanes: u32,
) -> u32 {
    let first_var = function.regs.len();
    let mut offsets = vec![None; first_var + function.vars.len()];
    let mut end = start;
    for node in live_at_barriers(function, pauses, body) {
        let kind = if node < first_var {
            function.kind(LaneReg(node))
        } else {
            function.vars[node - first_var]
        };
        let bytes = kind.stored_bytes(lanes);
        let offset = end.next_multiple_of(bytes);
        offsets[node] = Some(offset as i32);
        end = offset + bytes;
    }

    // For each saved register, the register that holds its value in the current block.
    let mut at_hand = FxHashMap::default();
    for index in 0..function.blocks.len() {
        let mut block = std::mem::take(&mut function.blocks[index]);
        let mut insts = Vec::with_capacity(block.insts.len());
        at_hand.clear();
        let mut restore = |arg: &mut LaneReg,
                           insts: &mut Vec<LaneInst>,
                           at_hand: &mut FxHashMap<LaneReg, LaneReg>| {
            let Some(offset) = offsets[arg.0] else { return };
            *arg = *at_hand.entry(*arg).or_insert_with(|| {
                let copy = function.new_reg(function.kind(*arg));
                let op = LaneOp::Load { address: frame, offset };
                insts.push(LaneInst { op, results: LaneRegs::from_slice(&[copy]) });
                copy
            });
        };
        for mut inst in block.insts {
            for operand in inst.op.operands_mut() {
                restore(operand, &mut insts, &mut at_hand);
            }
            match inst.op {
                LaneOp::Get { var } if let Some(offset) = offsets[first_var + var.0] => {
                    inst.op = LaneOp::Load { address: frame, offset };
                }
                LaneOp::Set { var, value } if let Some(offset) = offsets[first_var + var.0] => {
                    inst.op = LaneOp::Store { address: frame, offset, value };
                }
                _ => {}
            }
            let results = inst.results.clone();
            insts.push(inst);
            for result in results {
                if let Some(offset) = offsets[result.0] {
                    let op = LaneOp::Store { address: frame, offset, value: result };
                    insts.push(LaneInst { op, results: LaneRegs::new() });
                    at_hand.insert(result, result);
                }
            }
        }
        for operand in block.exit.args_mut() {
            restore(operand, &mut insts, &mut at_hand);
        }
        block.insts = insts;
        function.blocks[index] = block;
    }
    end
}

/// Returns the registers and variables that are live at a barrier. Registers keep their numbers,
/// and variables follow them.
fn live_at_barriers(
    function: &LaneFunction,
    pauses: &[BarrierEdge],
    body: LaneBlockId,
) -> Vec<usize> {
    let first_var = function.regs.len();
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    let mut is_exempt: Vec<bool> =
        function.regs.iter().map(|(_, constant)| constant.is_some()).collect();
    is_exempt.resize(first_var + function.vars.len(), false);
    for param in &function.params {
        is_exempt[param.0] = true;
    }
    let mut written = FxHashSet::default();
    let mut reads = Vec::new();
    let mut in_body = false;
    for &id in &function.order {
        in_body |= id == body;
        let block = &function.blocks[id.0];
        for successor in block.exit.successors() {
            predecessors[successor.0].push(id);
        }
        for inst in &block.insts {
            let (got, set) = match inst.op {
                LaneOp::Get { var } => (Some(first_var + var.0), None),
                LaneOp::Set { var, .. } => (None, Some(first_var + var.0)),
                _ => (None, None),
            };
            let read = inst.op.operands().map(|reg| reg.0).chain(got);
            reads.extend(read.map(|node| (node, id)).filter(|read| !written.contains(read)));
            for node in inst.results.iter().map(|reg| reg.0).chain(set) {
                written.insert((node, id));
                is_exempt[node] |= !in_body;
            }
        }
        let read_by_exit = block.exit.args().iter().map(|reg| (reg.0, id));
        reads.extend(read_by_exit.filter(|read| !written.contains(read)));
    }
    reads.retain(|&(node, _)| !is_exempt[node]);
    reads.sort_unstable_by_key(|&(node, block)| (node, block.0));

    // From each read, walk back to the writes. A value is live at a barrier that lies on the way.
    let mut resumes = vec![false; function.blocks.len()];
    for pause in pauses {
        resumes[pause.resume.0] = true;
    }
    let mut visitor = vec![usize::MAX; function.blocks.len()];
    let mut found = Vec::new();
    for reads in reads.chunk_by(|a, b| a.0 == b.0) {
        let node = reads[0].0;
        let mut live_into: Vec<LaneBlockId> = reads.iter().map(|read| read.1).collect();
        while let Some(block) = live_into.pop() {
            if resumes[block.0] {
                found.push(node);
                break;
            }
            if visitor[block.0] != node {
                visitor[block.0] = node;
                live_into.extend(
                    predecessors[block.0].iter().filter(|&&from| !written.contains(&(node, from))),
                );
            }
        }
    }
    found
}
