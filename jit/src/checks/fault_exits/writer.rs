//! Emits each loop's polls and early exits.

use petrary_target::target::TargetSpec;

use super::exits::EarlyExit;
use super::group::Mailbox;
use super::nulls::NullExits;
use super::strategy::PollStrategy;
use super::{has_faulted, if_faults_remain, is_power_of_two};
use crate::analysis::definitions::Definitions;
use crate::checks::{emit_if, is_barrier, is_fault};
use crate::ir::{Binary, Builder, Compare, Function, Inst, Label, Op, Region, Type, Value, Values};

/// A loop first polls in this iteration, and then whenever the count has doubled, since a GPU reads
/// the record slowly.
const FIRST_POLL: u64 = 1 << 12;
/// From this iteration on, a work-item leaves the loop when it faults itself.
const MANY_ITERATIONS: u64 = 1000;

/// A loop that polls.
#[derive(Clone)]
struct PolledLoop {
    strategy: PollStrategy,
    /// The early exit. It leads past all enclosing loops that a work-item may leave with zeros.
    exit: EarlyExit,
    /// The innermost of those loops.
    outer: Option<Label>,
    /// Whether this loop or one of those enclosing loops has turned out to be long.
    is_long: Option<Value>,
    /// The number of the iteration, counting from one.
    iteration: Option<Value>,
}

impl PolledLoop {
    /// Emits the exit for a work-item that has just faulted, so that correct iterations pay
    /// nothing.
    fn leave_if_long(&self, b: &mut Builder) {
        let has_many_iterations = self.iteration.map(|iteration| {
            let many = b.constant(Type::I32, MANY_ITERATIONS);
            b.compare(Compare::ULe, many, iteration)
        });
        let is_long = has_many_iterations
            .into_iter()
            .chain(self.is_long)
            .reduce(|x, y| b.binary(Binary::Or, x, y));
        emit_if(b, is_long.expect("a loop is watched at its entry or in its rounds"), |b| {
            self.exit.take(b)
        });
    }
}

pub struct PollWriter<'a> {
    definitions: Definitions,
    /// The loops that poll, by label.
    loops: Vec<Option<PolledLoop>>,
    /// For each fault in order, the innermost loop around it that a work-item may leave with zeros.
    faults: Vec<Option<Label>>,
    has_barrier: bool,
    /// A mailbox for each loop that a group leaves together.
    mailboxes: Vec<Mailbox>,
    /// By the label of an `if`, the loop that polls just before it.
    polls_before: Vec<Option<Label>>,
    null_exits: Option<NullExits>,
    target: &'a TargetSpec,
}

impl<'a> PollWriter<'a> {
    pub fn new(
        function: &mut Function,
        strategies: &[Option<PollStrategy>],
        mailboxes: Vec<Mailbox>,
        null_exits: Option<NullExits>,
        target: &'a TargetSpec,
    ) -> Self {
        let mut writer = Self {
            definitions: Definitions::of(function),
            loops: vec![None; strategies.len()],
            faults: Vec::new(),
            has_barrier: function.body.any(&mut is_barrier),
            mailboxes,
            polls_before: vec![None; strategies.len()],
            null_exits,
            target,
        };
        let mut body = std::mem::take(&mut function.body);
        writer.find_exits(function, &mut body, strategies, None);
        function.body = body;
        writer
    }

    fn polled(&self, label: Option<Label>) -> Option<&PolledLoop> {
        self.loops.get(label?.index())?.as_ref()
    }

    fn find_exits(
        &mut self,
        function: &mut Function,
        region: &mut Region,
        strategies: &[Option<PollStrategy>],
        outer: Option<Label>,
    ) {
        for mut inst in &mut region.insts {
            let mut innermost = outer;
            if is_fault(inst) {
                self.faults.push(outer);
            } else if let Op::Loop(label) = inst.op
                && let Some(PollStrategy::AtBarriers(_)) = strategies[label.index()]
            {
                innermost = None;
            } else if let Op::Loop(label) = inst.op
                && let Some(strategy) = strategies[label.index()]
            {
                let takes_zeros =
                    matches!(strategy, PollStrategy::AtEntry(_) | PollStrategy::InIterations);
                if let Some(exit) = strategy.existing_exit() {
                    self.polls_before[exit.test.index()] = Some(label);
                }
                let exit = match self.polled(outer) {
                    Some(outer) => outer.exit.clone(),
                    None if self.has_barrier && takes_zeros => {
                        self.exit_past(function, label, inst)
                    }
                    None => EarlyExit::Return,
                };
                while let Op::Block(_) = inst.op {
                    inst = &mut inst.regions[0].insts[0];
                }
                self.loops[label.index()] =
                    Some(PolledLoop { strategy, exit, outer, is_long: None, iteration: None });
                innermost = takes_zeros.then_some(label);
            }
            for inner in &mut inst.regions {
                self.find_exits(function, inner, strategies, innermost);
            }
        }
    }

    fn exit_past(
        &mut self,
        function: &mut Function,
        label: Label,
        loop_inst: &mut Inst,
    ) -> EarlyExit {
        let mut exit = EarlyExit::past(function, label, loop_inst);
        if let Some(null_exits) = &mut self.null_exits {
            null_exits.add_if_needed(function, &mut exit);
        }
        exit
    }

    /// Emits all polls. Returns the exits that pass null pointers, whose uses must still be
    /// guarded.
    pub fn write(mut self, function: &mut Function) -> Option<NullExits> {
        let mut faults = std::mem::take(&mut self.faults).into_iter();
        let mut entered = None;
        Builder::rewrite(function, &mut |b, inst| {
            if let Some(label) = entered.take() {
                self.poll(b, inst, label, None);
            }
            match inst.op {
                Op::If(test) => self.poll(b, inst, self.polls_before[test.index()]?, Some(test)),
                Op::Loop(label) => {
                    self.enter(b, label, inst);
                    entered = Some(label);
                }
                Op::Continue(label) => {
                    let iteration = self.polled(Some(label))?.iteration?;
                    inst.args.push(b.binary_imm(Binary::Add, iteration, 1));
                }
                Op::Fault { .. } => {
                    let polled = self.polled(faults.next().flatten())?;
                    b.push(inst.clone());
                    polled.leave_if_long(b);
                    return Some(Values::new());
                }
                _ => {}
            }
            None
        });
        self.null_exits
    }

    fn enter(&mut self, b: &mut Builder, label: Label, loop_inst: &mut Inst) {
        let Some(mut polled) = self.polled(Some(label)).cloned() else { return };
        polled.is_long = self.polled(polled.outer).and_then(|outer| outer.is_long);
        if let PollStrategy::AtEntry(count) = polled.strategy {
            let is_long = count.is_long(b, &self.definitions, &loop_inst.args);
            let is_long = if_faults_remain(b, is_long);
            emit_if(b, is_long, |b| self.leave_after_fault(b, &polled.exit));
            polled.is_long =
                Some(polled.is_long.map_or(is_long, |outer| b.binary(Binary::Or, outer, is_long)));
        } else {
            let iteration = b.function.new_value(Type::I32);
            loop_inst.regions[0].params.push(iteration);
            loop_inst.args.push(b.constant(Type::I32, 1));
            polled.iteration = Some(iteration);
        }
        self.loops[label.index()] = Some(polled);
    }

    /// Emits the loop's poll, if it belongs before the `if` with the label `before`, or at the
    /// start of the iteration for `None`.
    fn poll(&mut self, b: &mut Builder, inst: &mut Inst, label: Label, before: Option<Label>) {
        let Some(&PolledLoop { strategy, iteration: Some(iteration), ref exit, .. }) =
            self.loops[label.index()].as_ref()
        else {
            return;
        };
        if strategy.existing_exit().map(|exit| exit.test) != before {
            return;
        }
        match strategy {
            PollStrategy::InIterations => {
                let is_near = is_multiple_of_first_poll(b, iteration);
                emit_if(b, is_near, |b| {
                    let is_due = is_power_of_two(b, iteration);
                    emit_if(b, is_due, |b| self.leave_after_fault(b, exit));
                });
            }
            PollStrategy::ByExistingExit(existing_exit) => {
                let is_near = is_multiple_of_first_poll(b, iteration);
                let no = b.bool(false);
                let end = b.begin_if(is_near);
                let is_due = is_power_of_two(b, iteration);
                emit_if(b, is_due, |b| {
                    let has_faulted = has_faulted(b, self.target);
                    b.break_to(end, &[has_faulted]);
                });
                b.begin_else(&[no]);
                let has_faulted = b.end(&[no])[0];
                existing_exit.take_if(b, inst, has_faulted);
            }
            PollStrategy::AsGroup(group) => {
                if let Some(mailbox) = self.mailboxes.pop() {
                    group.write(b, inst, iteration, mailbox, self.target);
                }
            }
            PollStrategy::AtEntry(_) | PollStrategy::AtBarriers(_) => {}
        }
    }

    fn leave_after_fault(&self, b: &mut Builder, exit: &EarlyExit) {
        let has_faulted = has_faulted(b, self.target);
        emit_if(b, has_faulted, |b| exit.take(b));
    }
}

/// Emits the only test that most iterations make.
fn is_multiple_of_first_poll(b: &mut Builder, iteration: Value) -> Value {
    let phase = b.binary_imm(Binary::And, iteration, FIRST_POLL - 1);
    let is_multiple = b.compare_imm(Compare::Eq, phase, 0);
    if_faults_remain(b, is_multiple)
}
