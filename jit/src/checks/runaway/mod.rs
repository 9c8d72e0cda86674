//! Ends the loops that a fault could make endless, in Rust blocks and in checked kernels.
//!
//! A step that faults is skipped and gives zeros. So a search may never find its end, a bound such as `len - 1` may have
//! wrapped, and others may wait for what was never written. Therefore a loop that runs long looks at the launch's fault
//! record, and is left if that holds a fault.
//!
//! The code is added before any check is proved, so that the proofs allow for these exits. All of it depends on
//! [`Op::MayFault`], and so folds away with a module's last fault.

mod callees;
mod count;
mod exits;
mod group;
mod plan;

pub use callees::inline_deciding_calls;
use exits::Exit;
use group::Mailbox;
use plan::Watch;
use smallvec::smallvec;

use super::barriers::add_local;
use super::{fault_record, has_faults, is_barrier, is_fault, when};
use crate::analysis::definitions::Definitions;
use crate::analysis::uniformity::EXCHANGE;
use crate::ir::{
    Access, AtomicOp, Binary, Builder, Compare, Function, Inst, Label, Module, Op, Region, Space, Type, Unary, Value,
    Values, VarId,
};
use crate::lower::atomic;
use crate::passes::tidy;
use crate::target::{Format, Target};

/// A loop first looks for a fault in this round, and then whenever its rounds have doubled: a GPU is slow to read the record.
const FIRST_LOOK: u64 = 1 << 12;
/// From this round on, a work-item leaves the loop at a fault of its own.
const MANY_ROUNDS: u64 = 1000;

/// Takes an optimised module whose barriers all stand in its kernels' own functions.
pub fn end_loops(module: &mut Module, target: &Target) {
    if !has_faults(module) {
        return;
    }
    let all = plan::watches(module);
    let is_of_group = |watch: &&Option<Watch>| matches!(watch, Some(Watch::AsGroup(_)));
    let has_room = has_room_for_words(module, all.iter().flatten().filter(is_of_group).count(), target);
    for (index, watches) in all.iter().enumerate().filter(|(_, watches)| watches.iter().any(Option::is_some)) {
        let loops = watches.iter().filter(is_of_group);
        let mailboxes = match local_variable_of(module, index).filter(|_| !has_room) {
            Some(variable) => Vec::from_iter(loops.map(|_| Mailbox::Borrowed(variable))),
            None => Vec::from_iter(loops.map(|_| Mailbox::Own(add_local(module, EXCHANGE, 4)))),
        };
        let function = &mut module.functions[index];
        Writer::new(function, watches, mailboxes, target).write(function);
    }
}

/// One that the function with this index uses, and that holds at least a byte.
fn local_variable_of(module: &Module, index: usize) -> Option<VarId> {
    let mut found = None;
    module.functions[index].body.walk(&mut |inst| {
        if let Op::Address(id) = inst.op
            && module[id].space == Space::Local
            && module[id].size.is_some_and(|size| size > 0)
        {
            found.get_or_insert(id);
        }
    });
    found
}

/// A kernel that all but fills the local memory must still build.
fn has_room_for_words(module: &Module, words: usize, target: &Target) -> bool {
    let locals = module.variables.iter().filter(|variable| variable.space == Space::Local);
    let bytes: u64 = locals.map(|variable| variable.size.unwrap_or(0).next_multiple_of(8)).sum();
    // If they exceed it already, some are other kernels'.
    target.local_bytes.checked_sub(bytes).is_none_or(|room| room >= 8 * words as u64)
}

/// Removes what [`end_loops`] added, if all checks have been proved.
pub fn drop_if_needless(module: &mut Module) {
    if !has_faults(module) {
        settle(module);
    }
}

/// Gives [`Op::MayFault`] its value.
pub fn settle(module: &mut Module) {
    let may_fault = has_faults(module);
    for function in &mut module.functions {
        if function.body.any(&mut |inst| inst.op == Op::MayFault) {
            Builder::rewrite(function, &mut |b, inst| (inst.op == Op::MayFault).then(|| smallvec![b.bool(may_fault)]));
            tidy(function, &module.variables);
        }
    }
}

/// A loop that is watched.
#[derive(Clone)]
struct Watched {
    watch: Watch,
    /// It leads past all the loops around this one that a work-item may leave with zeros.
    exit: Exit,
    /// The innermost of those loops.
    outer: Option<Label>,
    /// Whether this loop or one of those has turned out to be long.
    is_long: Option<Value>,
    /// The number of the round, from one.
    round: Option<Value>,
}

impl Watched {
    /// For a work-item that has just faulted, so that correct rounds pay nothing.
    fn leave_if_long(&self, b: &mut Builder) {
        let has_many_rounds = self.round.map(|round| {
            let many = b.constant(Type::I32, MANY_ROUNDS);
            b.compare(Compare::ULe, many, round)
        });
        let is_long = has_many_rounds.into_iter().chain(self.is_long).reduce(|x, y| b.binary(Binary::Or, x, y));
        when(b, is_long.expect("a loop is watched at its entry or in its rounds"), |b| self.exit.take(b));
    }
}

struct Writer<'a> {
    definitions: Definitions,
    /// By label.
    loops: Vec<Option<Watched>>,
    /// For each fault in order, the innermost loop around it that a work-item may leave with zeros.
    faults: Vec<Option<Label>>,
    has_barrier: bool,
    /// One for each loop that a group leaves together.
    mailboxes: Vec<Mailbox>,
    /// By the label of an `if`, the loop that looks for a fault before it.
    looks_before: Vec<Option<Label>>,
    target: &'a Target,
}

impl<'a> Writer<'a> {
    fn new(function: &mut Function, watches: &[Option<Watch>], mailboxes: Vec<Mailbox>, target: &'a Target) -> Self {
        let mut writer = Self {
            definitions: Definitions::of(function),
            loops: vec![None; watches.len()],
            faults: Vec::new(),
            has_barrier: function.body.any(&mut is_barrier),
            mailboxes,
            looks_before: vec![None; watches.len()],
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
                && let Some(watch) = watches[label.index()]
            {
                let takes_zeros = matches!(watch, Watch::AtEntry(_) | Watch::InRounds);
                if let Some(exit) = watch.own_exit() {
                    self.looks_before[exit.test.index()] = Some(label);
                }
                let exit = match self.watched(outer) {
                    Some(outer) => outer.exit.clone(),
                    None if self.has_barrier && takes_zeros => Exit::past(function, label, inst),
                    None => Exit::Return,
                };
                if let Op::Block(_) = inst.op {
                    inst = &mut inst.regions[0].insts[0];
                }
                self.loops[label.index()] = Some(Watched { watch, exit, outer, is_long: None, round: None });
                innermost = takes_zeros.then_some(label);
            }
            for inner in &mut inst.regions {
                self.find_exits(function, inner, watches, innermost);
            }
        }
    }

    fn write(mut self, function: &mut Function) {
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
    }

    fn enter(&mut self, b: &mut Builder, label: Label, repeat: &mut Inst) {
        let Some(mut watched) = self.watched(Some(label)).cloned() else { return };
        watched.is_long = self.watched(watched.outer).and_then(|outer| outer.is_long);
        if let Watch::AtEntry(count) = watched.watch {
            let is_long = count.is_long(b, &self.definitions, &repeat.args);
            let is_long = if_faults_remain(b, is_long);
            when(b, is_long, |b| self.leave_after_fault(b, &watched.exit));
            watched.is_long = Some(watched.is_long.map_or(is_long, |outer| b.binary(Binary::Or, outer, is_long)));
        } else {
            let round = b.function.new_value(Type::I32);
            repeat.regions[0].params.push(round);
            repeat.args.push(b.constant(Type::I32, 1));
            watched.round = Some(round);
        }
        self.loops[label.index()] = Some(watched);
    }

    /// Writes the loop's look for a fault, if its place is before this `if`, or without one at the start of the round.
    fn look(&mut self, b: &mut Builder, inst: &mut Inst, label: Label, before: Option<Label>) {
        let Some(&Watched { watch, round: Some(round), ref exit, .. }) = self.loops[label.index()].as_ref() else {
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
                    let has_faulted = self.has_faulted(b);
                    b.break_to(end, &[has_faulted]);
                });
                b.begin_else(&[no]);
                let has_faulted = b.end(&[no])[0];
                own_exit.take_if(b, inst, has_faulted);
            }
            Watch::AsGroup(group) if let Some(mailbox) = self.mailboxes.pop() => {
                group.write(b, inst, round, mailbox, self.target)
            }
            _ => {}
        }
    }

    fn has_faulted(&self, b: &mut Builder) -> Value {
        let site = fault_site(b, self.target);
        b.compare_imm(Compare::Ne, site, 0)
    }

    fn leave_after_fault(&self, b: &mut Builder, exit: &Exit) {
        let has_faulted = self.has_faulted(b);
        when(b, has_faulted, |b| exit.take(b));
    }
}

/// The first word of the launch's record, which is zero until a work-item faults.
fn fault_site(b: &mut Builder, target: &Target) -> Value {
    let record = fault_record(b);
    if matches!(target.format, Format::Cpu(_)) {
        // Unlike an atomic, a load gives all lanes the same, so that no loop comes to need masks.
        b.value(Op::Load(Access { volatile: true, ..Access::aligned(4) }), &[record], Type::I32)
    } else {
        atomic(b, AtomicOp::Load, &[record])
    }
}

fn if_faults_remain(b: &mut Builder, condition: Value) -> Value {
    let may_fault = b.value(Op::MayFault, &[], Type::Bool);
    b.binary(Binary::And, may_fault, condition)
}

/// The one test that most rounds make.
fn is_multiple_of_first_look(b: &mut Builder, round: Value) -> Value {
    let phase = b.binary_imm(Binary::And, round, FIRST_LOOK - 1);
    let is_multiple = b.compare_imm(Compare::Eq, phase, 0);
    if_faults_remain(b, is_multiple)
}

fn is_power_of_two(b: &mut Builder, value: Value) -> Value {
    let ones = b.unary(Unary::CountOnes, value);
    b.compare_imm(Compare::Eq, ones, 1)
}
