//! Emits each loop's polls and early exits.

use super::exits::Exit;
use super::group::Mailbox;
use super::nulls::NullExits;
use super::strategy::Watch;
use super::{has_faulted, if_faults_remain, is_power_of_two};
use crate::analysis::definitions::Definitions;
use crate::checks::{is_barrier, is_fault, when};
use crate::ir::{Binary, Builder, Compare, Function, Inst, Label, Op, Region, Type, Value, Values};
use petrary_target::target::TargetSpec;

/// A loop first polls in this iteration, and then whenever the count has doubled, since a GPU reads
/// the record slowly.
const FIRST_LOOK: u64 = 1 << 12;
/// From this iteration on, a work-item leaves the loop when it faults itself.
const MANY_ROUNDS: u64 = 1000;

/// A loop that polls.
#[derive(Clone)]
struct Watched {
    watch: Watch,
    /// The early exit. It leads past all enclosing loops that a work-item may leave with zeros.
    exit: Exit,
    /// The innermost of those loops.
    outer: Option<Label>,
    /// Whether this loop or one of those enclosing loops has turned out to be long.
    is_long: Option<Value>,
    /// The number of the iteration, counting from one.
    round: Option<Value>,
}

impl Watched {
    /// Emits the exit for a work-item that has just faulted, so that correct iterations pay
    /// nothing.
    fn leave_if_long(&self, b: &mut Builder) {
        let has_many_rounds = self.round.map(|round| {
            let many = b.constant(Type::I32, MANY_ROUNDS);
            b.compare(Compare::ULe, many, round)
        });
        let is_long = has_many_rounds
            .into_iter()
            .chain(self.is_long)
            .reduce(|x, y| b.binary(Binary::Or, x, y));
        when(b, is_long.expect("a loop is watched at its entry or in its rounds"), |b| {
            self.exit.take(b)
        });
    }
}

pub struct Writer<'a> {
    definitions: Definitions,
    /// The loops that poll, by label.
    loops: Vec<Option<Watched>>,
    /// For each fault in order, the innermost loop around it that a work-item may leave with zeros.
    faults: Vec<Option<Label>>,
    has_barrier: bool,
    /// A mailbox for each loop that a group leaves together.
    mailboxes: Vec<Mailbox>,
    /// By the label of an `if`, the loop that polls just before it.
    looks_before: Vec<Option<Label>>,
    null_exits: Option<NullExits>,
    target: &'a TargetSpec,
}

impl<'a> Writer<'a> {
    pub fn new(
        function: &mut Function,
        watches: &[Option<Watch>],
        mailboxes: Vec<Mailbox>,
        null_exits: Option<NullExits>,
        target: &'a TargetSpec,
    ) -> Self {
        let mut writer = Self {
            definitions: Definitions::of(function),
            loops: vec![None; watches.len()],
            faults: Vec::new(),
            has_barrier: function.body.any(&mut is_barrier),
            mailboxes,
            looks_before: vec![None; watches.len()],
            null_exits,
            target,
        };
        let mut body = std::mem::take(&mut function.body);
        writer.find_exits(function, &mut body, watches, None);
        function.body = body;
        writer
    }

    fn watched(&self, label: Option<Label>) -> Option<&Watched> {
        self.loops.get(label?.index())?.as_ref()
    }

    fn find_exits(
        &mut self,
        function: &mut Function,
        region: &mut Region,
        watches: &[Option<Watch>],
        outer: Option<Label>,
    ) {
        for mut inst in &mut region.insts {
            let mut innermost = outer;
            if is_fault(inst) {
                self.faults.push(outer);
            } else if let Op::Loop(label) = inst.op
                && let Some(Watch::AtBarriers(_)) = watches[label.index()]
            {
                innermost = None;
            } else if let Op::Loop(label) = inst.op
                && let Some(watch) = watches[label.index()]
            {
                let takes_zeros = matches!(watch, Watch::AtEntry(_) | Watch::InRounds);
                if let Some(exit) = watch.own_exit() {
                    self.looks_before[exit.test.index()] = Some(label);
                }
                let exit = match self.watched(outer) {
                    Some(outer) => outer.exit.clone(),
                    None if self.has_barrier && takes_zeros => {
                        self.exit_past(function, label, inst)
                    }
                    None => Exit::Return,
                };
                while let Op::Block(_) = inst.op {
                    inst = &mut inst.regions[0].insts[0];
                }
                self.loops[label.index()] =
                    Some(Watched { watch, exit, outer, is_long: None, round: None });
                innermost = takes_zeros.then_some(label);
            }
            for inner in &mut inst.regions {
                self.find_exits(function, inner, watches, innermost);
            }
        }
    }

    fn exit_past(&mut self, function: &mut Function, label: Label, repeat: &mut Inst) -> Exit {
        let mut exit = Exit::past(function, label, repeat);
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
                self.look(b, inst, label, None);
            }
            match inst.op {
                Op::If(test) => self.look(b, inst, self.looks_before[test.index()]?, Some(test)),
                Op::Loop(label) => {
                    self.enter(b, label, inst);
                    entered = Some(label);
                }
                Op::Continue(label) => {
                    let round = self.watched(Some(label))?.round?;
                    inst.args.push(b.binary_imm(Binary::Add, round, 1));
                }
                Op::Fault { .. } => {
                    let watched = self.watched(faults.next().flatten())?;
                    b.push(inst.clone());
                    watched.leave_if_long(b);
                    return Some(Values::new());
                }
                _ => {}
            }
            None
        });
        self.null_exits
    }

    fn enter(&mut self, b: &mut Builder, label: Label, repeat: &mut Inst) {
        let Some(mut watched) = self.watched(Some(label)).cloned() else { return };
        watched.is_long = self.watched(watched.outer).and_then(|outer| outer.is_long);
        if let Watch::AtEntry(count) = watched.watch {
            let is_long = count.is_long(b, &self.definitions, &repeat.args);
            let is_long = if_faults_remain(b, is_long);
            when(b, is_long, |b| self.leave_after_fault(b, &watched.exit));
            watched.is_long =
                Some(watched.is_long.map_or(is_long, |outer| b.binary(Binary::Or, outer, is_long)));
        } else {
            let round = b.function.new_value(Type::I32);
            repeat.regions[0].params.push(round);
            repeat.args.push(b.constant(Type::I32, 1));
            watched.round = Some(round);
        }
        self.loops[label.index()] = Some(watched);
    }

    /// Emits the loop's poll, if it belongs before the `if` with the label `before`, or at the
    /// start of the iteration for `None`.
    fn look(&mut self, b: &mut Builder, inst: &mut Inst, label: Label, before: Option<Label>) {
        let Some(&Watched { watch, round: Some(round), ref exit, .. }) =
            self.loops[label.index()].as_ref()
        else {
            return;
        };
        if watch.own_exit().map(|exit| exit.test) != before {
            return;
        }
        match watch {
            Watch::InRounds => {
                let is_near = is_multiple_of_first_look(b, round);
                when(b, is_near, |b| {
                    let is_due = is_power_of_two(b, round);
                    when(b, is_due, |b| self.leave_after_fault(b, exit));
                });
            }
            Watch::ByOwnExit(own_exit) => {
                let is_near = is_multiple_of_first_look(b, round);
                let no = b.bool(false);
                let end = b.begin_if(is_near);
                let is_due = is_power_of_two(b, round);
                when(b, is_due, |b| {
                    let has_faulted = has_faulted(b, self.target);
                    b.break_to(end, &[has_faulted]);
                });
                b.begin_else(&[no]);
                let has_faulted = b.end(&[no])[0];
                own_exit.take_if(b, inst, has_faulted);
            }
            Watch::AsGroup(group) => {
                if let Some(mailbox) = self.mailboxes.pop() {
                    group.write(b, inst, round, mailbox, self.target);
                }
            }
            Watch::AtEntry(_) | Watch::AtBarriers(_) => {}
        }
    }

    fn leave_after_fault(&self, b: &mut Builder, exit: &Exit) {
        let has_faulted = has_faulted(b, self.target);
        when(b, has_faulted, |b| exit.take(b));
    }
}

/// Emits the only test that most iterations make.
fn is_multiple_of_first_look(b: &mut Builder, round: Value) -> Value {
    let phase = b.binary_imm(Binary::And, round, FIRST_LOOK - 1);
    let is_multiple = b.compare_imm(Compare::Eq, phase, 0);
    if_faults_remain(b, is_multiple)
}
