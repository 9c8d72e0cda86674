//! Finds the constructs of a kernel that must be predicated.

use crate::analysis::uniformity::GroupDivergence;
use crate::ir::{Function, Inst, Op, Region, WARP_SIZE};

/// What a construct holds, at any depth.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub has_barrier: bool,
    pub has_divergent_barrier: bool,
    /// The depth of the outermost construct that a jump leads to. The function has depth 0.
    outermost_target: Option<usize>,
    depth: usize,
    /// Whether the construct can stay one, with only parts of it predicated.
    pub can_stay: bool,
}

pub struct Plan {
    hardware_lanes: u32,
    /// PoCL miscompiles a predicated branch before a barrier that the group may skip, so no branch
    /// may skip one. It may also take a work-item's state for the group's, unless it depends on an id.
    pub may_run_on_pocl: bool,
    divergence: GroupDivergence,
    /// By label.
    contents: Vec<Contents>,
    pub has_divergent_barrier: bool,
    /// The number of convergent operations that have been visited.
    visited: usize,
}

impl Plan {
    pub fn of(
        function: &Function,
        divergence: GroupDivergence,
        hardware_lanes: u32,
        may_run_on_pocl: bool,
    ) -> Self {
        let contents = vec![Contents::default(); function.label_count()];
        let mut plan = Self {
            hardware_lanes,
            may_run_on_pocl,
            divergence,
            contents,
            has_divergent_barrier: false,
            visited: 0,
        };
        let mut body = Contents::default();
        plan.visit(&function.body, &mut body);
        plan.has_divergent_barrier = body.has_divergent_barrier;
        plan
    }

    pub fn is_barrier(&self, op: &Op) -> bool {
        match *op {
            Op::SubGroup { op, width } => {
                op.is_convergent() && u32::from(width).min(WARP_SIZE) > self.hardware_lanes
            }
            Op::Barrier(_) | Op::Group { .. } => true,
            _ => false,
        }
    }

    pub fn contents_of(&self, inst: &Inst) -> Contents {
        inst.op.label().map_or_else(Contents::default, |label| self.contents[label.index()])
    }

    /// Returns whether an instruction can be dealt with alone, among others that stay as they are.
    pub fn is_separable(&self, inst: &Inst) -> bool {
        let Some(label) = inst.op.label() else { return true };
        let contents = self.contents[label.index()];
        let is_closed = contents.outermost_target.is_none_or(|target| target >= contents.depth);
        let can_stay =
            !self.may_run_on_pocl && (!contents.has_divergent_barrier || contents.can_stay);
        !self.divergence.is_crossed[label.index()] && (is_closed || can_stay)
    }

    /// Adds what a region holds to `outer`.
    fn visit(&mut self, region: &Region, outer: &mut Contents) {
        for inst in &region.insts {
            let mut own = Contents { depth: outer.depth + 1, ..Contents::default() };
            match inst.op {
                Op::Return => own.outermost_target = Some(0),
                Op::Break(label) | Op::Continue(label) => {
                    own.outermost_target = Some(self.contents[label.index()].depth)
                }
                _ if let Some(label) = inst.op.label() => {
                    self.contents[label.index()] = own;
                    for inner in &inst.regions {
                        self.visit(inner, &mut own);
                    }
                    let mut children = inst.regions.iter().flat_map(|inner| &inner.insts);
                    own.can_stay = !self.may_run_on_pocl
                        && !self.divergence.divergent_loops[label.index()]
                        && children.all(|child| self.is_separable(child));
                    self.contents[label.index()] = own;
                }
                _ if inst.op.properties().is_convergent => {
                    own.has_barrier = self.is_barrier(&inst.op);
                    own.has_divergent_barrier =
                        own.has_barrier && self.divergence.convergent_operations[self.visited];
                    self.visited += 1;
                }
                _ => {}
            }
            outer.has_barrier |= own.has_barrier;
            outer.has_divergent_barrier |= own.has_divergent_barrier;
            outer.outermost_target =
                outer.outermost_target.into_iter().chain(own.outermost_target).min();
        }
    }
}
