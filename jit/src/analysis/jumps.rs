//! Finds how a function's jumps leave each of its constructs.

use crate::ir::{Function, Inst, Label, Op, Region};

#[derive(Clone, Copy, Default)]
pub struct JumpFacts {
    /// Whether a `break` leaves the construct from anywhere but the end of one of its own regions.
    /// It must then be written as something that can be broken from.
    pub is_broken_from_within: bool,
    /// Whether the construct is a loop that no jump leaves.
    pub is_endless: bool,
}

/// Returns the facts of each construct, by label.
pub fn facts(function: &Function) -> Vec<JumpFacts> {
    let mut finder = JumpFinder {
        facts: vec![JumpFacts::default(); function.label_count()],
        depths: vec![0; function.label_count()],
    };
    finder.region(&function.body, None, 0);
    finder.facts
}

struct JumpFinder {
    facts: Vec<JumpFacts>,
    /// By label, the construct's depth. The function's body has depth 0.
    depths: Vec<usize>,
}

impl JumpFinder {
    /// Returns the least depth at which a jump from the region continues.
    fn region(&mut self, region: &Region, owner: Option<Label>, depth: usize) -> usize {
        region.insts.iter().map(|inst| self.inst(inst, owner, depth)).min().unwrap_or(depth)
    }

    fn inst(&mut self, inst: &Inst, owner: Option<Label>, depth: usize) -> usize {
        match (&inst.op, inst.op.label()) {
            (_, Some(label)) => {
                self.depths[label.index()] = depth + 1;
                let regions =
                    inst.regions.iter().map(|region| self.region(region, Some(label), depth + 1));
                let least = regions.min().unwrap_or(depth);
                self.facts[label.index()].is_endless =
                    least > depth && matches!(inst.op, Op::Loop(_));
                least
            }
            (&Op::Break(label), _) => {
                self.facts[label.index()].is_broken_from_within |= owner != Some(label);
                self.depths[label.index()] - 1
            }
            (&Op::Continue(label), _) => self.depths[label.index()],
            (Op::Return, _) => 0,
            _ => usize::MAX,
        }
    }
}
