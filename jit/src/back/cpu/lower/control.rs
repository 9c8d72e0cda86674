//! Lowers control flow. A jump that all lanes take together is a plain jump. Otherwise the lanes
//! add themselves to the mask of the target at which they will wait, and the thread goes on with
//! the next lanes that have something to do.

use smallvec::SmallVec;

use super::Lowering;
use crate::back::cpu::lane::{BlockId, Exit, Kind, Reg, Regs, Var};
use crate::back::cpu::shapes::{Place, Shape, Traffic, held};
use crate::back::vectors::Step;
use crate::ir::{Binary, Compare, Effect, Inst, Label, Op, Region, Type, Value};

/// The most instructions in both arms of a divergent `if` that are cheaper to run than to test for.
const FLATTEN_LIMIT: usize = 16;

/// A jump target whose construct is being lowered.
pub struct Open<'a> {
    place: Place,
    traffic: Traffic,
    /// The values that the jumps define; none for a function's results.
    receivers: &'a [Value],
    /// The variables that carry the jumps' arguments.
    values: SmallVec<[Var; 4]>,
    /// The mask of the lanes that have arrived.
    arrived: Var,
    /// The mask of the lanes that entered the construct.
    entered: Reg,
    /// The block that follows a plain jump, or the current region once no lane is left in it.
    next: BlockId,
    /// Whether a jump to this target has been lowered.
    is_reached: bool,
    /// Whether lanes may jump past this target to one where they wait, so that none arrives here.
    is_passed: bool,
}

impl<'a> Lowering<'a> {
    /// Lowers the function's body, and returns its results.
    pub(super) fn body(&mut self) -> Regs {
        let kinds: Vec<Kind> =
            self.function.results.iter().map(|&ty| self.each(held(ty))).collect();
        let values = kinds.into_iter().map(|kind| self.var(kind)).collect();
        self.begin(Place::Return, &[], values);
        self.region(&self.function.body);
        let open = self.end();
        open.values.iter().map(|&var| self.out.get(var)).collect()
    }

    fn region(&mut self, region: &'a Region) {
        for (inst, step) in region.insts.iter().zip(self.steps(region)) {
            match inst.op {
                _ if let Step::Merged = step => {}
                _ if let Step::Vector(fields) = &step => self.record(inst, fields),
                Op::If(label) if self.is_worth_flattening(label, inst) => self.flatten(inst),
                Op::If(label) | Op::Switch { label, .. } | Op::Block(label) | Op::Loop(label) => {
                    self.construct(label, inst);
                }
                Op::Break(label) => self.jump(Place::End(label), &inst.args),
                Op::Continue(label) => self.jump(Place::NextRound(label), &inst.args),
                Op::Return => self.jump(Place::Return, &inst.args),
                Op::Unreachable => self.out.exit(Exit::Unreachable),
                _ => self.simple(inst),
            }
        }
    }

    /// Lowers a block, a loop, an `if` or a `switch`.
    fn construct(&mut self, label: Label, inst: &'a Inst) {
        let values = self.vars_for(&inst.results);
        self.begin(Place::End(label), &inst.results, values);
        match inst.op {
            Op::Block(_) => self.region(&inst.regions[0]),
            Op::Loop(_) => self.repeat(label, inst),
            _ if self.shapes.of(inst.args[0]) == Shape::Uniform => self.choose(inst),
            _ => self.part(inst),
        }
        let open = self.end();
        self.receive(&inst.results, &open.values);
        self.release(&open, None);
    }

    /// Returns an unused variable, and reuses a released one if it can.
    fn var(&mut self, kind: Kind) -> Var {
        self.spare_vars.get_mut(&kind).and_then(Vec::pop).unwrap_or_else(|| self.out.var(kind))
    }

    fn vars_for(&mut self, receivers: &[Value]) -> SmallVec<[Var; 4]> {
        receivers.iter().map(|&receiver| self.var(self.kind(receiver))).collect()
    }

    /// Makes a finished construct's variables available again.
    fn release(&mut self, open: &Open<'_>, extra: Option<Var>) {
        // With barriers, variables are not reused: one that crosses any barrier lives in memory
        // everywhere.
        if !self.has_barriers() {
            for var in open.values.iter().copied().chain([open.arrived]).chain(extra) {
                self.spare_vars.entry(self.out.function.vars[var.0]).or_default().push(var);
            }
        }
    }

    /// Defines the values that jumps have passed through these variables.
    fn receive(&mut self, receivers: &[Value], values: &[Var]) {
        for (&receiver, &var) in receivers.iter().zip(values) {
            let reg = self.out.get(var);
            self.define(receiver, reg);
        }
    }

    /// Opens a jump target.
    fn begin(&mut self, place: Place, receivers: &'a [Value], values: SmallVec<[Var; 4]>) {
        let traffic = self.shapes.traffic(place);
        let arrived = self.var(Kind::scalar(Type::I32));
        if traffic.gathers {
            let unset = if matches!(place, Place::NextRound(_)) { &[] } else { &values[..] };
            for &var in unset.iter().chain([&arrived]) {
                let zero = self.out.constant(self.out.function.vars[var.0], 0);
                self.out.set(var, zero);
            }
        }
        let entered = self.live.mask;
        let next = self.out.block();
        self.open.push(Open {
            place,
            traffic,
            receivers,
            values,
            arrived,
            entered,
            next,
            is_reached: false,
            is_passed: false,
        });
    }

    /// Closes the innermost target, and continues there with the lanes that have arrived.
    fn end(&mut self) -> Open<'a> {
        let open = self.open.pop().expect("a place is open");
        self.out.start(open.next);
        let arrived = self.out.get(open.arrived);
        if open.traffic.gathers && open.is_passed {
            self.out.unless_zero(arrived, self.next_with_lanes());
        }
        self.live.mask = if open.traffic.leaks { arrived } else { open.entered };
        open
    }

    /// Whether the current point is within a loop that all lanes leave together.
    pub(super) fn is_in_shared_loop(&self) -> bool {
        self.open
            .iter()
            .any(|open| matches!(open.place, Place::NextRound(_)) && !open.traffic.leaks)
    }

    /// Returns the block at which the thread goes on when the active lanes have all jumped away.
    fn next_with_lanes(&self) -> BlockId {
        self.open.iter().rfind(|open| open.traffic.gathers).expect("lanes wait at some place").next
    }

    fn jump(&mut self, to: Place, args: &[Value]) {
        let depth =
            self.open.iter().rposition(|open| open.place == to).expect("verified to be enclosed");
        let Open { traffic, arrived, next, receivers, is_reached, .. } = self.open[depth];
        let in_loop =
            self.open[depth + 1..].iter().any(|open| matches!(open.place, Place::NextRound(_)));
        let follows_others = traffic.gathers && (is_reached || in_loop);
        for (index, &arg) in args.iter().enumerate() {
            let var = self.open[depth].values[index];
            let mut value = self.passed(arg, self.out.function.vars[var.0]);
            if follows_others
                && receivers.get(index).is_none_or(|&receiver| self.shapes.is_mixed(receiver))
            {
                let others = self.out.get(var);
                value = self.for_live_lanes(value, others);
            }
            self.out.set(var, value);
        }
        let mut lanes = self.live.mask;
        if follows_others {
            let others = self.out.get(arrived);
            lanes = self.out.binary(Binary::Or, lanes, others);
        }
        self.out.set(arrived, lanes);
        self.open[depth].is_reached = true;
        if traffic.gathers {
            for passed in &mut self.open[depth + 1..] {
                passed.is_passed = true;
            }
        }
        self.out.exit(Exit::Jump(if traffic.gathers { self.next_with_lanes() } else { next }));
    }

    fn repeat(&mut self, label: Label, inst: &'a Inst) {
        let body = &inst.regions[0];
        let values = self.vars_for(&body.params);
        for (&first, &var) in inst.args.iter().zip(&values) {
            let first = self.passed(first, self.out.function.vars[var.0]);
            self.out.set(var, first);
        }
        let remaining = self.var(Kind::scalar(Type::I32));
        self.out.set(remaining, self.live.mask);
        let header = self.out.begin_loop();
        if self.shapes.traffic(Place::NextRound(label)).leaks {
            self.live.mask = self.out.get(remaining);
        }
        self.receive(&body.params, &values);
        self.begin(Place::NextRound(label), &body.params, values);
        self.region(body);
        let open = self.end();
        self.out.set(remaining, self.live.mask);
        self.out.exit(Exit::Jump(header));
        self.out.end_loop();
        self.release(&open, Some(remaining));
    }

    /// Lowers an `if` or a `switch` on which all lanes agree.
    fn choose(&mut self, inst: &'a Inst) {
        let selector = self.whole(inst.args[0]);
        let mask = self.live.mask;
        let arms: SmallVec<[BlockId; 2]> = inst.regions.iter().map(|_| self.out.block()).collect();
        self.out.exit(match &inst.op {
            Op::Switch { cases, .. } => {
                let cases = cases.iter().map(|&(value, arm)| (value, arms[arm as usize])).collect();
                Exit::Switch { selector, cases, default: arms[arms.len() - 1] }
            }
            _ => Exit::Branch { condition: selector, targets: [arms[0], arms[1]] },
        });
        for (region, block) in inst.regions.iter().zip(arms) {
            self.out.start(block);
            self.live.mask = mask;
            self.region(region);
        }
    }

    /// Lowers a divergent `if` or `switch`. Its regions run one after another, each with its own
    /// lanes.
    fn part(&mut self, inst: &'a Inst) {
        let selector = self.whole(inst.args[0]);
        let mut cases = vec![SmallVec::<[u64; 2]>::new(); inst.regions.len()];
        if let Op::Switch { cases: all, .. } = &inst.op {
            for &(value, arm) in all {
                cases[arm as usize].push(value);
            }
        }
        let depth = self.open.len() - 1;
        let mut remaining = self.live.mask;
        for (index, region) in inst.regions.iter().enumerate() {
            let is_last = index + 1 == inst.regions.len();
            self.live.mask = remaining;
            if !is_last {
                let mut chosen =
                    if let Op::If(_) = inst.op { selector } else { self.out.int(Type::Bool, 0) };
                for &value in &cases[index] {
                    let matches = self.out.compare_imm(Compare::Eq, selector, value as i64);
                    chosen = self.out.binary(Binary::Or, chosen, matches);
                }
                let chosen = self.out.bits_of(chosen);
                self.live.mask = self.out.binary(Binary::And, remaining, chosen);
                remaining = self.out.binary(Binary::Xor, remaining, self.live.mask);
            }
            // A region that only jumps does no harm with an empty mask, so it needs no test.
            let only_jumps = matches!(&region.insts[..], [jump] if jump.args.is_empty() && jump.op != Op::Unreachable);
            if !only_jumps {
                self.out.unless_zero(self.live.mask, self.open[depth].next);
            }
            self.region(region);
            if !is_last {
                let next = self.out.block();
                let after_region = std::mem::replace(&mut self.open[depth].next, next);
                self.out.start(after_region);
            }
        }
    }

    fn is_worth_flattening(&self, label: Label, inst: &Inst) -> bool {
        let is_cheap = |inst: &Inst| match inst.op {
            Op::Binary {
                op: Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, ..
            } => false,
            _ => inst.op.effect() == Effect::Pure || inst.op == Op::Break(label),
        };
        self.shapes.of(inst.args[0]) != Shape::Uniform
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
        let condition = self.whole(inst.args[0]);
        for ((&result, &yes), &no) in inst.results.iter().zip(yes).zip(no) {
            let [a, b] = [yes, no].map(|value| self.passed(value, self.kind(result)));
            let reg = if yes == no { a } else { self.out.select(condition, a, b) };
            self.define(result, reg);
        }
    }
}
