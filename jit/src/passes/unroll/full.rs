//! Full unrolling of the loops that are proved to end after few iterations.

use rustc_hash::FxHashSet;

use super::copier::{IterationCopier, LoopBody, take_slots};
use super::trip_count::{TripCount, trip_count};
use super::{Callees, arrays, has_loop};
use crate::analysis::definitions::Definitions;
use crate::ir::{Function, Inst, Label, Op, Region, Unrolling};

/// The instructions of an iteration that only count and test, and that fold away in each copy.
const OVERHEAD: usize = 6;

/// The limits on one kind of unrolling.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// The most copies of one loop's body.
    pub iterations: usize,
    /// The most instructions that one loop may become.
    pub instructions: usize,
    /// The instructions that may still be added to the module.
    pub budget: usize,
}

impl Allowance {
    pub fn most_copies(self, body: LoopBody) -> usize {
        self.iterations.min(self.instructions.min(self.budget) / size_of_copy(body))
    }

    pub fn spend(&mut self, body: LoopBody, copies: usize) {
        self.budget -= copies * size_of_copy(body);
    }
}

fn size_of_copy(body: LoopBody) -> usize {
    body.size.saturating_sub(OVERHEAD).max(1)
}

/// Which loops of a module are unrolled, and how much code they may still add.
pub struct FullUnrolling {
    /// The allowance for short loops without a hint.
    pub unasked: Allowance,
    /// The most instructions that such a loop may become if it indexes a private array.
    pub instructions_with_arrays: usize,
    /// The allowance for the loops that alone keep an array in memory.
    pub freeing: Allowance,
    /// The allowance for loops with a hint.
    pub asked: Allowance,
    pub copies_barriers_unasked: bool,
    /// Whether a hint can have a barrier in a branch copied. Nothing else does.
    pub copies_barriers_in_branches: bool,
    pub(super) convergent_callees: Callees,
    /// The functions whose calls keep a loop from being unrolled.
    pub(super) bulky_callees: Callees,
}

impl FullUnrolling {
    /// Unrolls one level of each loop nest, and returns whether it unrolled any loop.
    pub fn unroll_short_and_asked(&mut self, function: &mut Function) -> bool {
        let has_hints = function.body.any(&mut |inst| inst.unrolling != Unrolling::Auto);
        let definitions = has_hints.then(|| Definitions::of(function));
        self.unroll(function, definitions, FxHashSet::default())
    }

    /// Likewise unrolls the loops whose counters are all that keeps an array in memory.
    pub fn unroll_to_free_arrays(&mut self, function: &mut Function) -> bool {
        if !function.body.any(&mut |inst| matches!(inst.op, Op::Slot { .. })) {
            return false;
        }
        let definitions = Definitions::of(function);
        let loops = arrays::loops_to_unroll(function, |inst| {
            let Some(body) = LoopBody::of(inst) else { return TripCount::TooMany };
            trip_count(function, Some(&definitions), inst, self.freeing.most_copies(body))
        });
        !loops.is_empty() && self.unroll(function, Some(definitions), loops)
    }

    /// Returns whether the barriers of a loop may be copied, or it has none.
    pub fn may_copy_barriers(&self, construct: &Inst, is_asked: bool, is_in_branch: bool) -> bool {
        let is_allowed = if is_asked {
            self.copies_barriers_in_branches || !is_in_branch
        } else {
            self.copies_barriers_unasked && !is_in_branch
        };
        is_allowed
            || !construct.regions[0].any(&mut |inst| {
                matches!(inst.op, Op::Barrier(_)) || self.convergent_callees.is_called_by(inst)
            })
    }

    fn unroll(
        &mut self,
        function: &mut Function,
        definitions: Option<Definitions>,
        freeing: FxHashSet<Label>,
    ) -> bool {
        let mut body = std::mem::take(&mut function.body);
        let copier = IterationCopier::default();
        let mut unroller = Unroller { function, rules: self, definitions, freeing, copier };
        let has_changed = unroller.region(&mut body, false);
        function.body = body;
        has_changed
    }
}

struct Unroller<'a> {
    function: &'a mut Function,
    rules: &'a mut FullUnrolling,
    /// These are only gathered if a loop has a hint, or may free an array.
    definitions: Option<Definitions>,
    /// The loops that keep an array in memory.
    freeing: FxHashSet<Label>,
    copier: IterationCopier,
}

impl Unroller<'_> {
    fn region(&mut self, region: &mut Region, is_in_branch: bool) -> bool {
        let mut has_changed = false;
        for inst in &mut region.insts {
            let is_branch = matches!(inst.op, Op::If(_) | Op::Switch { .. });
            let mut changed_within = false;
            for inner in &mut inst.regions {
                changed_within |= self.region(inner, is_in_branch || is_branch);
            }
            if changed_within {
                has_changed = true;
            } else if let Some(body) = LoopBody::of(inst)
                && let Some(iterations) = self.choose(inst, body, is_in_branch)
            {
                self.replace(inst, body, iterations);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Returns the number of iterations to write out, and charges for them. Returns `None` if the
    /// loop stays.
    fn choose(&mut self, inst: &Inst, body: LoopBody, is_in_branch: bool) -> Option<usize> {
        let function = &*self.function;
        let is_asked = inst.unrolling != Unrolling::Auto;
        if !self.rules.may_copy_barriers(inst, is_asked, is_in_branch) {
            return None;
        }
        if inst.regions[0].any(&mut |inner| self.rules.bulky_callees.is_called_by(inner)) {
            return None;
        }
        let mut definitions = self.definitions.as_ref();
        let rules = &mut *self.rules;
        let (most, allowance) = match inst.unrolling {
            Unrolling::By(1) => return None,
            Unrolling::By(count) => {
                (rules.asked.most_copies(body).min(count.into()), &mut rules.asked)
            }
            Unrolling::Fully => (rules.asked.most_copies(body), &mut rules.asked),
            Unrolling::Auto if self.freeing.contains(&body.label) => {
                (rules.freeing.most_copies(body), &mut rules.freeing)
            }
            Unrolling::Auto => {
                definitions = None;
                (most_copies_unasked(function, rules, inst, body)?, &mut rules.unasked)
            }
        };
        let TripCount::AtMost(iterations) = trip_count(function, definitions, inst, most) else {
            return None;
        };
        allowance.spend(body, iterations - 1);
        Some(iterations)
    }

    /// Replaces a loop with a block of all its iterations.
    fn replace(&mut self, inst: &mut Inst, shape: LoopBody, iterations: usize) {
        let body = &mut inst.regions[0];
        let mut insts = Vec::with_capacity(iterations * body.insts.len());
        take_slots(body, &mut insts);
        let mut params = inst.args.clone();
        for _ in 0..iterations {
            params = self.copier.iteration(self.function, (shape, body), &params, None, &mut insts);
        }
        insts.push(Inst::new(Op::Unreachable, &[], &[], inst.pos));
        inst.op = Op::Block(shape.label);
        inst.regions = vec![Region::of(insts)];
        inst.unrolling = Unrolling::Auto;
        inst.args.clear();
    }
}

/// Returns the most copies of a loop that has no special reason to be unrolled.
fn most_copies_unasked(
    function: &Function,
    rules: &FullUnrolling,
    inst: &Inst,
    body: LoopBody,
) -> Option<usize> {
    if !body.is_plain() || !inst.args.iter().any(|&first| function.as_constant(first).is_some()) {
        return None;
    }
    let mut allowance = rules.unasked;
    if inst.regions[0].any(&mut |inner| arrays::is_indexing(function, inner)) {
        allowance.instructions = rules.instructions_with_arrays;
    } else if has_loop(&inst.regions[0]) {
        return None;
    }
    Some(allowance.most_copies(body))
}
