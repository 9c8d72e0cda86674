//! Moves what lives across a barrier into the lane group's frame.
//!
//! Such a value is stored once, where it is made, and loaded where it is used. So a barrier itself
//! saves nothing, and a stretch between two barriers pays only for the values that it touches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlockId, Function, Inst, Op, Reg, Regs};

/// A barrier: the jump from one block to the other, during which the other lane groups run.
#[derive(Clone, Copy)]
pub struct Pause {
    pub from: BlockId,
    pub resume: BlockId,
}

/// Places the values from byte `start` of the frame on, and returns where they end. Whatever is
/// given a value before the block `body` is left alone: it is made anew each time that a lane group
/// resumes.
pub fn save_across(
    function: &mut Function,
    pauses: &[Pause],
    body: BlockId,
    frame: Reg,
    start: u32,
    lanes: u32,
) -> u32 {
    let first_var = function.regs.len();
    let mut offsets = vec![None; first_var + function.vars.len()];
    let mut end = start;
    for node in crossing(function, pauses, body) {
        let kind = if node < first_var {
            function.kind(Reg(node))
        } else {
            function.vars[node - first_var]
        };
        let bytes = kind.image_bytes(lanes);
        let offset = end.next_multiple_of(bytes);
        offsets[node] = Some(offset as i32);
        end = offset + bytes;
    }

    let mut at_hand = FxHashMap::default();
    for index in 0..function.blocks.len() {
        let mut block = std::mem::take(&mut function.blocks[index]);
        let mut insts = Vec::with_capacity(block.insts.len());
        at_hand.clear();
        let mut restore =
            |args: &mut [Reg], insts: &mut Vec<Inst>, at_hand: &mut FxHashMap<Reg, Reg>| {
                for arg in args {
                    let Some(offset) = offsets[arg.0] else { continue };
                    *arg = *at_hand.entry(*arg).or_insert_with(|| {
                        let copy = function.new_reg(function.kind(*arg));
                        insts.push(Inst {
                            op: Op::Load(offset),
                            args: regs([frame]),
                            results: regs([copy]),
                        });
                        copy
                    });
                }
            };
        for mut inst in block.insts {
            restore(&mut inst.args, &mut insts, &mut at_hand);
            if let Op::Get(var) | Op::Set(var) = inst.op
                && let Some(offset) = offsets[first_var + var.0]
            {
                inst.op = if inst.args.is_empty() { Op::Load(offset) } else { Op::Store(offset) };
                inst.args.insert(0, frame);
            }
            let results = inst.results.clone();
            insts.push(inst);
            for result in results {
                if let Some(offset) = offsets[result.0] {
                    insts.push(Inst {
                        op: Op::Store(offset),
                        args: regs([frame, result]),
                        results: Regs::new(),
                    });
                    at_hand.insert(result, result);
                }
            }
        }
        restore(block.exit.args_mut(), &mut insts, &mut at_hand);
        block.insts = insts;
        function.blocks[index] = block;
    }
    end
}

fn regs<const N: usize>(regs: [Reg; N]) -> Regs {
    Regs::from_slice(&regs)
}

/// The registers and variables, numbered in that order, that are live at a pause.
fn crossing(function: &mut Function, pauses: &[Pause], body: BlockId) -> Vec<usize> {
    let first_var = function.regs.len();
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    let mut is_exempt: Vec<bool> =
        function.regs.iter().map(|(_, constant)| constant.is_some()).collect();
    is_exempt.resize(first_var + function.vars.len(), false);
    function.params.iter().for_each(|param| is_exempt[param.0] = true);
    let mut written = FxHashSet::default();
    let mut reads = Vec::new();
    let mut in_body = false;
    for &id in &function.order {
        in_body |= id == body;
        let block = &mut function.blocks[id.0];
        block.exit.successors().for_each(|successor| predecessors[successor.0].push(id));
        for inst in &block.insts {
            let (got, set) = match inst.op {
                Op::Get(var) => (Some(first_var + var.0), None),
                Op::Set(var) => (None, Some(first_var + var.0)),
                _ => (None, None),
            };
            let read = inst.args.iter().map(|reg| reg.0).chain(got);
            reads.extend(read.map(|node| (node, id)).filter(|read| !written.contains(read)));
            for node in inst.results.iter().map(|reg| reg.0).chain(set) {
                written.insert((node, id));
                is_exempt[node] |= !in_body;
            }
        }
        reads.extend(
            block
                .exit
                .args_mut()
                .iter()
                .map(|reg| (reg.0, id))
                .filter(|read| !written.contains(read)),
        );
    }
    reads.retain(|&(node, _)| !is_exempt[node]);
    reads.sort_unstable_by_key(|&(node, block)| (node, block.0));

    let mut resumes = vec![false; function.blocks.len()];
    pauses.iter().for_each(|pause| resumes[pause.resume.0] = true);
    let mut visitor = vec![usize::MAX; function.blocks.len()];
    let mut found = Vec::new();
    for reads in reads.chunk_by(|a, b| a.0 == b.0) {
        let node = reads[0].0;
        let mut live_into: Vec<BlockId> = reads.iter().map(|read| read.1).collect();
        while let Some(block) = live_into.pop() {
            if resumes[block.0] {
                found.push(node);
                break;
            }
            if std::mem::replace(&mut visitor[block.0], node) != node {
                live_into.extend(
                    predecessors[block.0].iter().filter(|&&from| !written.contains(&(node, from))),
                );
            }
        }
    }
    found
}
