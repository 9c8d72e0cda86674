//! Turns the structuriser's blocks into the `if`s, `switch`es and loop exits that the source would
//! have had. The passes and back ends do more with those.

use crate::front::stack::with_stack;
use crate::ir::{Function, Inst, Label, Op, Region};

/// Tidies a function whose values cross constructs only through slots. No code nests more deeply
/// afterwards, and the same work-items take part in each collective operation.
pub fn tidy(function: &mut Function) {
    let mut breaks = vec![0; function.label_count()];
    function.body.walk(&mut |inst| {
        if let Op::Break(label) = inst.op {
            breaks[label.index()] += 1;
        }
    });
    Tidier { breaks }.region(&mut function.body);
}

struct Tidier {
    /// The number of `break`s that name each label.
    breaks: Vec<usize>,
}

impl Tidier {
    fn region(&mut self, region: &mut Region) {
        for mut inst in std::mem::take(&mut region.insts) {
            for inner in &mut inst.regions {
                with_stack(|| self.region(inner));
            }
            match inst.op {
                Op::Block(label) if inst.results.is_empty() => {
                    self.leave_through_loop(&mut inst.regions[0], label);
                    let merged = self.merge_with_branch(&mut inst.regions[0], label);
                    region.insts.extend(merged.unwrap_or_else(|| vec![inst]));
                }
                _ => region.insts.push(inst),
            }
        }
    }

    /// If a block ends in a loop that is never left normally, has the loop's `break`s out of the
    /// block leave the loop instead.
    fn leave_through_loop(&mut self, body: &mut Region, block: Label) {
        let [.., repeated, end] = &mut body.insts[..] else { return };
        let (&Op::Loop(label), Op::Unreachable) = (&repeated.op, &end.op) else { return };
        if !repeated.results.is_empty() {
            return;
        }
        let mut count = 0;
        repeated.regions[0].walk_mut(&mut |inst| {
            if inst.op == Op::Break(block) {
                inst.op = Op::Break(label);
                count += 1;
            }
        });
        if count > 0 {
            end.op = Op::Break(block);
            self.breaks[block.index()] -= count - 1;
        }
    }

    /// If a block's first construct is a branch of which at most one arm goes on, moves the rest of
    /// the block into that arm. The branch takes the block's label. Returns the code that replaces
    /// the block.
    fn merge_with_branch(&mut self, body: &mut Region, block: Label) -> Option<Vec<Inst>> {
        let position = body.insts.iter().position(|inst| !inst.regions.is_empty())?;
        let branch = &body.insts[position];
        let (Op::If(label) | Op::Switch { label, .. }) = branch.op else { return None };
        let goes_on = |arm: &Region| arm.insts.last().is_some_and(|end| end.op == Op::Break(label));
        let arm = branch.regions.iter().position(goes_on);
        if !branch.results.is_empty() || self.breaks[label.index()] != usize::from(arm.is_some()) {
            return None;
        }
        let rest = body.insts.split_off(position + 1);
        let branch = &mut body.insts[position];
        if let Some(arm) = arm {
            branch.regions[arm].insts.pop();
            branch.regions[arm].insts.extend(rest);
        }
        *branch.op.label_mut().expect("a branch has a label") = block;
        Some(std::mem::take(&mut body.insts))
    }
}
