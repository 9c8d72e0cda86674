//! Lowers control flow. A jump that all lanes take together is a plain jump. Otherwise the lanes
//! add themselves to the mask of the target at which they will wait, and the thread goes on with
//! the next lanes that have something to do.

use smallvec::SmallVec;

use super::LaneLowering;
use super::packs::PackVars;
use crate::back::cpu::lane::{LaneBlockId, LaneReg, LaneRegs, LaneType, LaneVar, Terminator};
use crate::back::cpu::shapes::{Divergence, JumpDestination, LaneShape, register_type};
use crate::back::vectors::MergedAccess;
use crate::ir::{Binary, Compare, Effect, Inst, Label, Op, Region, Type, Value};

/// The most instructions in both arms of a divergent `if` that are cheaper to run than to test for.
const FLATTEN_LIMIT: usize = 16;

/// A jump target whose construct is being lowered.
pub struct OpenTarget<'a> {
    place: JumpDestination,
    divergence: Divergence,
    /// The values that the jumps define; none for a function's results.
    receivers: &'a [Value],
    /// The variables that carry the jumps' arguments.
    values: SmallVec<[LaneVar; 4]>,
    packs: PackVars,
    /// The mask of the lanes that have arrived.
    arrived: LaneVar,
    /// The mask of the lanes that entered the construct.
    entered: LaneReg,
    /// The block that follows a plain jump, or the current region once no lane is left in it.
    next: LaneBlockId,
    /// Whether a jump to this target has been lowered.
    is_reached: bool,
    /// Whether lanes may jump past this target to one where they wait, so that none arrives here.
    is_passed: bool,
}

impl<'a> LaneLowering<'a> {
    /// Lowers the function's body, and returns its results.
    pub(super) fn body(&mut self) -> LaneRegs {
        let kinds: Vec<LaneType> =
            self.function.results.iter().map(|&ty| self.varying(register_type(ty))).collect();
        let values = kinds.into_iter().map(|kind| self.var(kind)).collect();
        self.begin(JumpDestination::Return, &[], values, PackVars::new());
        self.region(&self.function.body);
        let open = self.end();
        open.values.iter().map(|&var| self.out.get(var)).collect()
    }

    fn region(&mut self, region: &'a Region) {
        let was_cold = self.out.is_cold;
        // The region may share its first block with the code before it, unless it is a branch's.
        if self.out.is_at_start()
            && self.fault_record.is_written_by(self.function, &self.definitions, region)
        {
            self.out.turn_cold();
        }
        self.instructions(&region.insts, &self.steps(region));
        self.out.is_cold = was_cold;
    }

    /// Lowers the instructions up to the end of their region.
    pub(super) fn instructions(&mut self, insts: &'a [Inst], steps: &[MergedAccess<'a>]) {
        for (index, (inst, step)) in insts.iter().zip(steps).enumerate() {
            if self.lower_twice(&insts[index..], &steps[index..]) {
                return;
            }
            match inst.op {
                _ if let MergedAccess::Merged = step => {}
                _ if let MergedAccess::Vector(fields) = step => self.record(inst, fields),
                Op::If(label) if self.is_worth_flattening(label, inst) => self.flatten(inst),
                Op::If(label) | Op::Switch { label, .. } | Op::Block(label) | Op::Loop(label) => {
                    self.construct(label, inst);
                }
                Op::Break(label) => self.jump(JumpDestination::End(label), &inst.args),
                Op::Continue(label) => self.jump(JumpDestination::NextRound(label), &inst.args),
                Op::Return => self.jump(JumpDestination::Return, &inst.args),
                Op::Unreachable => self.out.exit(Terminator::Unreachable),
                _ => self.simple(inst),
            }
        }
    }

    /// Lowers a block, a loop, an `if` or a `switch`.
    fn construct(&mut self, label: Label, inst: &'a Inst) {
        let values = self.vars_for(&inst.results);
        let packs = self.pack_vars(&inst.results);
        self.begin(JumpDestination::End(label), &inst.results, values, packs);
        match inst.op {
            Op::Block(_) => self.region(&inst.regions[0]),
            Op::Loop(_) => self.lower_loop(label, inst),
            _ if self.shapes.of(inst.args[0]) == LaneShape::Uniform => self.uniform_branch(inst),
            _ => self.divergent_branch(inst),
        }
        let open = self.end();
        self.receive(&inst.results, &open.values);
        self.receive_packs(&open.packs);
        self.release(&open, None);
    }

    /// Returns an unused variable, and reuses a released one if it can.
    fn var(&mut self, kind: LaneType) -> LaneVar {
        self.spare_vars.get_mut(&kind).and_then(Vec::pop).unwrap_or_else(|| self.out.var(kind))
    }

    fn vars_for(&mut self, receivers: &[Value]) -> SmallVec<[LaneVar; 4]> {
        receivers.iter().map(|&receiver| self.var(self.kind(receiver))).collect()
    }

    /// Makes a finished construct's variables available again.
    fn release(&mut self, open: &OpenTarget<'_>, extra: Option<LaneVar>) {
        // With barriers, variables are not reused: one that crosses any barrier lives in memory
        // everywhere.
        if !self.has_barriers() {
            for var in open.values.iter().copied().chain([open.arrived]).chain(extra) {
                self.spare_vars.entry(self.out.function.vars[var.0]).or_default().push(var);
            }
        }
    }

    /// Defines the values that jumps have passed through these variables.
    fn receive(&mut self, receivers: &[Value], values: &[LaneVar]) {
        for (&receiver, &var) in receivers.iter().zip(values) {
            let reg = self.out.get(var);
            self.define(receiver, reg);
        }
    }

    /// Opens a jump target.
    fn begin(
        &mut self,
        place: JumpDestination,
        receivers: &'a [Value],
        values: SmallVec<[LaneVar; 4]>,
        packs: PackVars,
    ) {
        let divergence = self.shapes.divergence(place);
        let arrived = self.var(LaneType::scalar(Type::I32));
        if divergence.reconverges {
            let unset =
                if matches!(place, JumpDestination::NextRound(_)) { &[] } else { &values[..] };
            for &var in unset.iter().chain([&arrived]) {
                let zero = self.out.constant(self.out.function.vars[var.0], 0);
                self.out.set(var, zero);
            }
        }
        let entered = self.lane_group.mask;
        let next = self.out.block();
        self.open.push(OpenTarget {
            place,
            divergence,
            receivers,
            values,
            packs,
            arrived,
            entered,
            next,
            is_reached: false,
            is_passed: false,
        });
    }

    /// Closes the innermost target, and continues there with the lanes that have arrived.
    fn end(&mut self) -> OpenTarget<'a> {
        let open = self.open.pop().expect("a place is open");
        self.out.start(open.next);
        let arrived = self.out.get(open.arrived);
        if open.divergence.reconverges && open.is_passed {
            self.out.unless_zero(arrived, self.next_with_lanes());
        }
        self.lane_group.mask = if open.divergence.leaks { arrived } else { open.entered };
        open
    }

    /// Whether the current point is within a loop that all lanes leave together.
    pub(super) fn is_in_shared_loop(&self) -> bool {
        self.open.iter().any(|open| {
            matches!(open.place, JumpDestination::NextRound(_)) && !open.divergence.leaks
        })
    }

    /// Returns the block at which the thread goes on when the active lanes have all jumped away.
    fn next_with_lanes(&self) -> LaneBlockId {
        self.open
            .iter()
            .rfind(|open| open.divergence.reconverges)
            .expect("lanes wait at some place")
            .next
    }

    fn jump(&mut self, to: JumpDestination, args: &[Value]) {
        let depth =
            self.open.iter().rposition(|open| open.place == to).expect("verified to be enclosed");
        let OpenTarget { divergence, arrived, next, receivers, is_reached, .. } = self.open[depth];
        let in_loop = self.open[depth + 1..]
            .iter()
            .any(|open| matches!(open.place, JumpDestination::NextRound(_)));
        let follows_others = divergence.reconverges && (is_reached || in_loop);
        for (index, &arg) in args.iter().enumerate() {
            let var = self.open[depth].values[index];
            let mut value = self.as_argument(arg, self.out.function.vars[var.0]);
            if follows_others
                && receivers.get(index).is_none_or(|&receiver| self.shapes.is_mixed(receiver))
            {
                let others = self.out.get(var);
                value = self.select_active_lanes(value, others);
            }
            self.out.set(var, value);
        }
        self.pass_packs(&self.open[depth].packs.clone(), args);
        let mut lanes = self.lane_group.mask;
        if follows_others {
            let others = self.out.get(arrived);
            lanes = self.out.binary(Binary::Or, lanes, others);
        }
        self.out.set(arrived, lanes);
        self.open[depth].is_reached = true;
        if divergence.reconverges {
            for passed in &mut self.open[depth + 1..] {
                passed.is_passed = true;
            }
        }
        self.out.exit(Terminator::Jump(if divergence.reconverges {
            self.next_with_lanes()
        } else {
            next
        }));
    }

    fn lower_loop(&mut self, label: Label, inst: &'a Inst) {
        let body = &inst.regions[0];
        let values = self.vars_for(&body.params);
        for (&first, &var) in inst.args.iter().zip(&values) {
            let first = self.as_argument(first, self.out.function.vars[var.0]);
            self.out.set(var, first);
        }
        let packs = self.pack_vars(&body.params);
        self.pass_packs(&packs, &inst.args);
        let remaining = self.var(LaneType::scalar(Type::I32));
        self.out.set(remaining, self.lane_group.mask);
        let header = self.out.begin_loop();
        if self.shapes.divergence(JumpDestination::NextRound(label)).leaks {
            self.lane_group.mask = self.out.get(remaining);
        }
        self.receive(&body.params, &values);
        self.receive_packs(&packs);
        self.begin(JumpDestination::NextRound(label), &body.params, values, packs);
        self.region(body);
        let open = self.end();
        self.out.set(remaining, self.lane_group.mask);
        if self.pauses_at(inst) {
            self.let_others_run();
        }
        self.out.exit(Terminator::Jump(header));
        self.out.end_loop();
        self.release(&open, Some(remaining));
    }

    /// Lowers an `if` or a `switch` on which all lanes agree.
    fn uniform_branch(&mut self, inst: &'a Inst) {
        let selector = self.materialize(inst.args[0]);
        let mask = self.lane_group.mask;
        let arms: SmallVec<[LaneBlockId; 2]> =
            inst.regions.iter().map(|_| self.out.block()).collect();
        self.out.exit(match &inst.op {
            Op::Switch { cases, .. } => {
                let cases = cases.iter().map(|&(value, arm)| (value, arms[arm as usize])).collect();
                Terminator::Switch { selector, cases, default: arms[arms.len() - 1] }
            }
            _ => Terminator::Branch { condition: selector, targets: [arms[0], arms[1]] },
        });
        for (region, block) in inst.regions.iter().zip(arms) {
            self.out.start(block);
            self.lane_group.mask = mask;
            self.region(region);
        }
    }

    /// Lowers a divergent `if` or `switch`. Its regions run one after another, each with its own
    /// lanes.
    fn divergent_branch(&mut self, inst: &'a Inst) {
        let mut cases = vec![SmallVec::<[u64; 2]>::new(); inst.regions.len()];
        if let Op::Switch { cases: all, .. } = &inst.op {
            for &(value, arm) in all {
                cases[arm as usize].push(value);
            }
        }
        let depth = self.open.len() - 1;
        let mut remaining = self.lane_group.mask;
        for (index, region) in inst.regions.iter().enumerate() {
            let is_last = index + 1 == inst.regions.len();
            self.lane_group.mask = remaining;
            if !is_last {
                let chosen = match inst.op {
                    Op::If(_) => self.condition_bits(inst.args[0]),
                    _ => self.case_bits(inst.args[0], &cases[index]),
                };
                self.lane_group.mask = self.out.binary(Binary::And, remaining, chosen);
                remaining = self.out.binary(Binary::Xor, remaining, self.lane_group.mask);
            }
            // A region that only jumps does no harm with an empty mask, so it needs no test.
            let only_jumps = match &region.insts[..] {
                [jump] => jump.args.is_empty() && jump.op != Op::Unreachable,
                _ => false,
            };
            if !only_jumps {
                self.out.unless_zero(self.lane_group.mask, self.open[depth].next);
                // The region then never runs, but its accesses must still name some lane.
                if self.out.function.as_constant(self.lane_group.mask) == Some(0) {
                    self.lane_group.mask = self.out.int(Type::I32, 1);
                }
            }
            self.region(region);
            if !is_last {
                let next = self.out.block();
                let after_region = std::mem::replace(&mut self.open[depth].next, next);
                self.out.start(after_region);
            }
        }
    }

    /// Returns a scalar with a bit for each lane whose selector is one of these values.
    fn case_bits(&mut self, selector: Value, values: &[u64]) -> LaneReg {
        let selector = self.materialize(selector);
        let mut chosen = self.out.int(Type::Bool, 0);
        for &value in values {
            let matches = self.out.compare_imm(Compare::Eq, selector, value as i64);
            chosen = self.out.binary(Binary::Or, chosen, matches);
        }
        self.out.bits_of(chosen)
    }

    fn is_worth_flattening(&self, label: Label, inst: &Inst) -> bool {
        let is_cheap = |inst: &Inst| match inst.op {
            Op::Binary {
                op: Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, ..
            } => false,
            _ => inst.op.effect() == Effect::Pure || inst.op == Op::Break(label),
        };
        self.shapes.of(inst.args[0]) != LaneShape::Uniform
            && inst.regions[0].insts.len() + inst.regions[1].insts.len() <= FLATTEN_LIMIT
            && inst.regions.iter().flat_map(|region| &region.insts).all(is_cheap)
    }

    /// Lowers an `if` without side effects by running both arms and selecting their results.
    fn flatten(&mut self, inst: &'a Inst) {
        let [yes, no] = [0, 1].map(|arm| {
            let (jump, work) =
                inst.regions[arm].insts.split_last().expect("verified to have a terminator");
            for inst in work {
                self.simple(inst);
            }
            &jump.args
        });
        let condition = self.materialize(inst.args[0]);
        for ((&result, &yes), &no) in inst.results.iter().zip(yes).zip(no) {
            let [a, b] = [yes, no].map(|value| self.as_argument(value, self.kind(result)));
            let reg = if yes == no { a } else { self.out.select(condition, a, b) };
            self.define(result, reg);
        }
    }
}
