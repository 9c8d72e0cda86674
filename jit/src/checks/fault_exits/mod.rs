//! Adds exits to the loops that a fault could make endless, in Rust blocks and in checked kernels.
//!
//! An operation that faults is skipped and gives zeros. So a search may never end, a bound such as
//! `len - 1` may have wrapped, and other work-items may wait for a value that was never written. A
//! loop that runs long therefore *polls* the launch's fault record, and is left if that holds a
//! fault.
//!
//! The code is added before any check is proved, so that the proofs take these exits into account.
//! All of it depends on [`Op::MayFault`], and so folds away with a module's last fault.

mod callees;
mod count;
mod divergent;
mod exits;
mod group;
mod nulls;
mod strategy;
mod writer;

pub use callees::inline_deciding_calls;
use group::Mailbox;
use nulls::NullExits;
use smallvec::smallvec;
use strategy::PollStrategy;
use writer::PollWriter;

use petrary_target::fault::CheckLevel;
use petrary_target::target::TargetSpec;

use super::barriers::add_local;
use super::fault_record;
use crate::analysis::uniformity::GROUP_SCRATCH;
use crate::ir::{
    AccessFlags, AtomicOp, Binary, Builder, Compare, FuncId, Label, Module, Op, Space, Type, Unary,
    Value, VarId,
};
use crate::passes::clean_up;

/// The polls that add barriers to a kernel. They are emitted last, so that the race detector does
/// not count those barriers.
#[must_use]
#[derive(Default)]
pub struct BarrierPolls(Vec<KernelPolls>);

struct KernelPolls {
    id: FuncId,
    mailbox: Mailbox,
    /// The placeholders for the barriers after calls.
    call_barriers: Vec<Label>,
    /// By label, each loop's strategy.
    strategies: Vec<Option<PollStrategy>>,
}

impl BarrierPolls {
    pub fn write(self, module: &mut Module, target: &TargetSpec) {
        for KernelPolls { id, mailbox, call_barriers, strategies } in self.0 {
            divergent::write_polls(&mut module[id], &strategies, mailbox, target);
            callees::write_call_barriers(&mut module[id], &call_barriers, mailbox, target);
        }
    }
}

/// Adds all polls and exits to a module without checks.
pub fn run(module: &mut Module, target: &TargetSpec) {
    add_exits(module, target).write(module, target);
}

/// Adds the polls and exits, except for those that it returns. The module must be optimised, with
/// all barriers in its kernels' own functions.
pub fn add_exits(module: &mut Module, target: &TargetSpec) -> BarrierPolls {
    let mut polls = BarrierPolls::default();
    if !module.has_faults() {
        return polls;
    }
    let mut call_barriers = callees::mark_call_barriers(module);
    let all = strategy::strategies(module);
    let words =
        Vec::from_iter(all.iter().zip(&call_barriers).map(|(strategies, call_barriers)| {
            let loops = strategies
                .iter()
                .filter(|strategy| matches!(strategy, Some(PollStrategy::AsGroup(_))))
                .count();
            loops + usize::from(polls_at_barriers(strategies, call_barriers))
        }));
    let loads_pointers = nulls::loads_pointers(module);
    let has_room = has_room_for_words(module, words.iter().sum(), target);
    for (index, strategies) in all.into_iter().enumerate() {
        let id = FuncId::new(index);
        let borrowed = if has_room { None } else { local_variable_of(module, index) };
        let mut mailboxes = match borrowed {
            Some(variable) => vec![Mailbox::Borrowed(variable); words[index]],
            None => Vec::from_iter(
                (0..words[index]).map(|_| Mailbox::Own(add_local(module, GROUP_SCRATCH, 4))),
            ),
        };
        let call_barriers = std::mem::take(&mut call_barriers[index]);
        let mailbox =
            if polls_at_barriers(&strategies, &call_barriers) { mailboxes.pop() } else { None };
        if strategies.iter().any(Option::is_some) {
            // With checks on, the accesses' own guards catch invalid pointers.
            let needs_guards = module.checks.level == CheckLevel::Off;
            let function = &mut module[id];
            let null_exits = needs_guards.then(|| NullExits::new(loads_pointers[index]));
            let writer = PollWriter::new(function, &strategies, mailboxes, null_exits, target);
            if let Some(null_exits) = writer.write(function) {
                null_exits.skip_uses(function, &loads_pointers);
            }
        }
        if let Some(mailbox) = mailbox {
            polls.0.push(KernelPolls { id, mailbox, call_barriers, strategies });
        }
    }
    polls
}

fn polls_at_barriers(strategies: &[Option<PollStrategy>], call_barriers: &[Label]) -> bool {
    !call_barriers.is_empty()
        || strategies.iter().any(|strategy| matches!(strategy, Some(PollStrategy::AtBarriers(_))))
}

/// Returns a local variable of at least one byte that the function with this index uses.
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

/// Returns whether the target has local memory for these words. A kernel that nearly fills it must
/// still compile.
fn has_room_for_words(module: &Module, words: usize, target: &TargetSpec) -> bool {
    let locals = module.variables.iter().filter(|variable| variable.space == Space::Local);
    let bytes: u64 = locals.map(|variable| variable.size.unwrap_or(0).next_multiple_of(8)).sum();
    // If the variables already exceed the limit, some of them belong to other kernels.
    target.local_bytes.checked_sub(bytes).is_none_or(|room| room >= 8 * words as u64)
}

/// Removes the code that [`add_exits`] added, if all checks have been proved.
pub fn drop_if_no_faults(module: &mut Module) {
    if !module.has_faults() {
        resolve_may_fault(module);
    }
}

/// Replaces [`Op::MayFault`] with whether the module still has a fault.
pub fn resolve_may_fault(module: &mut Module) {
    let may_fault = module.has_faults();
    for function in &mut module.functions {
        if function.body.any(&mut |inst| inst.op == Op::MayFault) {
            Builder::rewrite(function, &mut |b, inst| {
                (inst.op == Op::MayFault).then(|| smallvec![b.bool(may_fault)])
            });
            clean_up(function, &module.variables);
        }
    }
}

fn has_faulted(b: &mut Builder, target: &TargetSpec) -> Value {
    let site = fault_site(b, target);
    b.compare_imm(Compare::Ne, site, 0)
}

/// Reads the first word of the fault record, which is zero until a work-item faults.
fn fault_site(b: &mut Builder, target: &TargetSpec) -> Value {
    let record = fault_record(b);
    if target.runs_groups_on_threads() {
        // Unlike an atomic, a load gives all lanes the same value, so no loop comes to need masks.
        b.value(
            Op::Load(AccessFlags { volatile: true, ..AccessFlags::aligned(4) }),
            &[record],
            Type::I32,
        )
    } else {
        b.relaxed_atomic(AtomicOp::Load, &[record])
    }
}

fn if_faults_remain(b: &mut Builder, condition: Value) -> Value {
    let may_fault = b.value(Op::MayFault, &[], Type::Bool);
    b.binary(Binary::And, may_fault, condition)
}

fn is_power_of_two(b: &mut Builder, value: Value) -> Value {
    let ones = b.unary(Unary::CountOnes, value);
    b.compare_imm(Compare::Eq, ones, 1)
}
