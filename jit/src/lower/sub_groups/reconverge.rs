//! Rewrites control flow so that work-items learn who goes on with them.
//!
//! If some work-items jump from within a construct to beyond its end, the others cannot tell who
//! has gone. So such a jump is *staged*: it only leaves the construct, with a code for its target.
//! All work-items that entered then meet at the end, where a test of the code sends some on.
//!
//! The result has only the plainest ways to part: the two branches of an `if`, the *early exit* of
//! an `if` that leaves in one branch and stays in the other, and a loop with one `continue` at its
//! end. PTX can compute member masks for those, and other drivers reconverge after them even where
//! they promise nothing.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::{constructs_with_operations, is_convergent};
use crate::analysis::uniformity::GroupDivergence;
use crate::ir::{Compare, Function, Inst, Label, Op, Pos, Region, Type, Value, Values};

/// Gives each loop that holds a sub-group operation a single `continue`, and turns each divergent
/// `switch` that holds one into `if`s. Returns whether it changed anything.
pub fn simplify_constructs(function: &mut Function, divergence: &GroupDivergence) -> bool {
    let holds = constructs_with_operations(function);
    let mut body = take(&mut function.body);
    let mut has_changed = false;
    body.walk_mut(&mut |inst| match inst.op {
        Op::Loop(label) if holds[label.index()] => {
            has_changed |= join_continues(function, label, inst);
        }
        Op::Switch { label, .. }
            if holds.get(label.index()) == Some(&true)
                && divergence.varying[inst.args[0].index()] =>
        {
            split_switch(function, label, inst);
            has_changed = true;
        }
        _ => {}
    });
    function.body = body;
    has_changed
}

fn construct(op: Op, args: &[Value], results: &[Value], regions: Vec<Region>, pos: Pos) -> Inst {
    Inst { regions, ..Inst::new(op, args, results, pos) }
}

fn jump_region(op: Op, args: &[Value], pos: Pos) -> Region {
    Region::of(vec![Inst::new(op, args, &[], pos)])
}

/// Appends an `if` that runs `taken`, which never falls through, if `selector` equals `value`.
fn push_case(
    function: &mut Function,
    out: &mut Vec<Inst>,
    (selector, value): (Value, usize),
    taken: Region,
    pos: Pos,
) {
    let value = function.constant(Type::I32, value as u64);
    let is_chosen = function.new_value(Type::Bool);
    out.push(Inst::new(Op::Compare(Compare::Eq), &[selector, value], &[is_chosen], pos));
    let label = function.new_label();
    let regions = vec![taken, jump_region(Op::Break(label), &[], pos)];
    out.push(construct(Op::If(label), &[is_chosen], &[], regions, pos));
}

/// Wraps a loop's body in a block, from which its `continue`s break, unless the only one is at the
/// end. Returns whether it did.
fn join_continues(function: &mut Function, label: Label, inst: &mut Inst) -> bool {
    let body = &mut inst.regions[0];
    let mut is_continue = |inner: &Inst| inner.op == Op::Continue(label);
    if !body.insts.iter().flat_map(|inner| &inner.regions).any(|inner| inner.any(&mut is_continue))
    {
        return false;
    }
    let end = function.new_label();
    body.walk_mut(&mut |inner| {
        if is_continue(inner) {
            inner.op = Op::Break(end);
        }
    });
    let next: Values =
        body.params.iter().map(|&param| function.new_value(function.ty(param))).collect();
    let iteration = vec![Region::of(take(&mut body.insts))];
    body.insts = vec![
        construct(Op::Block(end), &[], &next, iteration, inst.pos),
        Inst::new(Op::Continue(label), &next, &[], inst.pos),
    ];
    true
}

/// Replaces a `switch` with a block, which finds the index of the chosen region and tests for each.
/// Work-items that reach a region through different cases then run it together.
fn split_switch(function: &mut Function, label: Label, inst: &mut Inst) {
    let pos = inst.pos;
    let mut regions = take(&mut inst.regions);
    let mut op = std::mem::replace(&mut inst.op, Op::Block(label));
    let lookup = function.new_label();
    *op.label_mut().expect("a switch has a label") = lookup;
    let give_index =
        |index| jump_region(Op::Break(lookup), &[function.constant(Type::I32, index)], pos);
    let indices = (0..regions.len() as u64).map(give_index).collect();
    let chosen = function.new_value(Type::I32);
    let mut insts = vec![construct(op, &take(&mut inst.args), &[chosen], indices, pos)];
    let default = regions.pop().expect("a switch has a region");
    for (index, region) in regions.into_iter().enumerate() {
        push_case(function, &mut insts, (chosen, index), region, pos);
    }
    insts.extend(default.insts);
    inst.regions = vec![Region::of(insts)];
}

/// If the construct is an `if` whose one branch always leaves and whose other never does, returns
/// the index of the branch that stays.
pub fn early_exit(inst: &Inst) -> Option<usize> {
    let Op::If(label) = inst.op else { return None };
    let stays = |region: &Region| region.any(&mut |inner| inner.op == Op::Break(label));
    let staying = match [stays(&inst.regions[0]), stays(&inst.regions[1])] {
        [true, false] => 0,
        [false, true] => 1,
        _ => return None,
    };
    let mut within = FxHashSet::from_iter([label]);
    let leaves = inst.regions[staying].any(&mut |inner| leaves(inner, &mut within));
    (!leaves).then_some(staying)
}

/// Returns whether an instruction jumps to a target that is not in `within`, and adds its label to
/// those if it is a construct. Instructions must be passed in program order.
fn leaves(inst: &Inst, within: &mut FxHashSet<Label>) -> bool {
    within.extend(inst.op.label());
    match inst.op {
        Op::Break(label) | Op::Continue(label) => !within.contains(&label),
        Op::Return => true,
        _ => false,
    }
}

/// Stages the divergent jumps that come before a sub-group operation.
pub fn stage_jumps(function: &mut Function, divergence: &GroupDivergence) {
    let holds = constructs_with_operations(function);
    let mut body = take(&mut function.body);
    let mut operations_left = 0;
    body.walk(&mut |inst| operations_left += usize::from(is_convergent(inst)));
    JumpStager { function, divergence, holds, operations_left }.region(&mut body, false);
    function.body = body;
}

struct JumpStager<'a> {
    function: &'a mut Function,
    divergence: &'a GroupDivergence,
    /// By label, whether the construct holds a sub-group operation.
    holds: Vec<bool>,
    /// The number of sub-group operations that come later in program order.
    operations_left: usize,
}

impl JumpStager<'_> {
    /// Rewrites a region of the kernel's body, or of a construct that holds an operation. Within a
    /// loop, an operation follows every point.
    fn region(&mut self, region: &mut Region, is_in_loop: bool) {
        for mut inst in take(&mut region.insts) {
            self.operations_left -= usize::from(is_convergent(&inst));
            let Some(label) = inst.op.label() else {
                region.insts.push(inst);
                continue;
            };
            if self.holds[label.index()] {
                let is_in_loop = is_in_loop || matches!(inst.op, Op::Loop(_));
                for inner in &mut inst.regions {
                    self.region(inner, is_in_loop);
                }
            }
            let is_followed = is_in_loop || self.operations_left > 0;
            let must_stage = is_followed
                && self.divergence.is_crossed[label.index()]
                && early_exit(&inst).is_none();
            if must_stage {
                self.stage(label, inst, &mut region.insts);
            } else {
                region.insts.push(inst);
            }
        }
    }

    /// Appends a construct that all its jumps end at, and then the tests that send them on. Its new
    /// results are the code, which is 0 for a work-item that stays, and the operands of each jump.
    fn stage(&mut self, label: Label, mut inst: Inst, out: &mut Vec<Inst>) {
        let function = &mut *self.function;
        let pos = inst.pos;
        let code_index = inst.results.len();
        inst.results.push(function.new_value(Type::I32));
        // Each distinct jump, with the results that carry its operands.
        let mut jumps: Vec<(Op, std::ops::Range<usize>)> = Vec::new();
        let mut within = FxHashSet::from_iter([label]);
        for region in &inst.regions {
            region.walk(&mut |inner| {
                if leaves(inner, &mut within) && jumps.iter().all(|(op, _)| *op != inner.op) {
                    let first = inst.results.len();
                    for &arg in &inner.args {
                        inst.results.push(function.new_value(function.ty(arg)));
                    }
                    jumps.push((inner.op.clone(), first..inst.results.len()));
                }
            });
        }
        let zeros: Values =
            inst.results.iter().map(|&result| function.constant(function.ty(result), 0)).collect();
        for region in &mut inst.regions {
            region.walk_mut(&mut |inner| {
                if inner.op == Op::Break(label) {
                    inner.args.extend_from_slice(&zeros[code_index..]);
                } else if let Some(index) = jumps.iter().position(|(op, _)| *op == inner.op) {
                    let mut args = zeros.clone();
                    args[code_index] = function.constant(Type::I32, index as u64 + 1);
                    args[jumps[index].1.clone()].copy_from_slice(&inner.args);
                    inner.op = Op::Break(label);
                    inner.args = args;
                }
            });
        }
        let results = inst.results.clone();
        out.push(inst);
        for (index, (op, operands)) in jumps.into_iter().enumerate() {
            let onwards = jump_region(op, &results[operands], pos);
            push_case(function, out, (results[code_index], index + 1), onwards, pos);
        }
    }
}
