//! Ends the loops that a fault could make endless, in Rust blocks and in checked kernels.
//!
//! A step that faults is skipped and gives zeros. So a search may never find its end, a bound such
//! as `len - 1` may have wrapped, and others may wait for what was never written. Therefore a loop
//! that runs long looks at the launch's fault record, and is left if that holds a fault.
//!
//! The code is added before any check is proved, so that the proofs allow for these exits. All of
//! it depends on [`Op::MayFault`], and so folds away with a module's last fault.

mod callees;
mod count;
mod exits;
mod group;
mod nulls;
mod plan;
mod unproved;
mod writer;

pub use callees::inline_deciding_calls;
use group::Mailbox;
use nulls::NullExits;
use plan::Watch;
use smallvec::smallvec;
use writer::Writer;

use super::barriers::add_local;
use super::{CheckLevel, fault_record, has_faults};
use crate::analysis::uniformity::EXCHANGE;
use crate::ir::{
    Access, AtomicOp, Binary, Builder, Compare, FuncId, Label, Module, Op, Space, Type, Unary,
    Value, VarId,
};
use crate::lower::atomic;
use crate::passes::tidy;
use crate::target::{CodeFormat, TargetSpec};

/// The looks that add to a kernel's own barriers. They are written last, so that no search for
/// races counts on them.
#[must_use]
#[derive(Default)]
pub struct BarrierLooks(Vec<KernelLooks>);

struct KernelLooks {
    id: FuncId,
    mailbox: Mailbox,
    /// The `if`s that stand for the meetings after calls.
    meetings: Vec<Label>,
    /// By label.
    watches: Vec<Option<Watch>>,
}

impl BarrierLooks {
    pub fn write(self, module: &mut Module, target: &TargetSpec) {
        for KernelLooks { id, mailbox, meetings, watches } in self.0 {
            unproved::watch_loops(&mut module[id], &watches, mailbox, target);
            callees::write_meetings(&mut module[id], &meetings, mailbox, target);
        }
    }
}

/// Takes an optimised module whose barriers all stand in its kernels' own functions.
pub fn end_loops(module: &mut Module, target: &TargetSpec) -> BarrierLooks {
    let mut looks = BarrierLooks::default();
    if !has_faults(module) {
        return looks;
    }
    let mut meetings = callees::mark_meetings(module);
    let all = plan::watches(module);
    let words = Vec::from_iter(all.iter().zip(&meetings).map(|(watches, meetings)| {
        let loops = watches.iter().filter(|watch| matches!(watch, Some(Watch::AsGroup(_)))).count();
        loops + usize::from(looks_at_barriers(watches, meetings))
    }));
    let loads_pointers = nulls::loads_pointers(module);
    let has_room = has_room_for_words(module, words.iter().sum(), target);
    for (index, watches) in all.into_iter().enumerate() {
        let id = FuncId::new(index);
        let borrowed = if has_room { None } else { local_variable_of(module, index) };
        let mut mailboxes = match borrowed {
            Some(variable) => vec![Mailbox::Borrowed(variable); words[index]],
            None => Vec::from_iter(
                (0..words[index]).map(|_| Mailbox::Own(add_local(module, EXCHANGE, 4))),
            ),
        };
        let meetings = std::mem::take(&mut meetings[index]);
        let mailbox = mailboxes.pop_if(|_| looks_at_barriers(&watches, &meetings));
        if watches.iter().any(Option::is_some) {
            // The checks of accesses refuse bad pointers themselves.
            let needs_guards = module.checks.level == CheckLevel::Off;
            let function = &mut module[id];
            let null_exits = needs_guards.then(|| NullExits::new(loads_pointers[index]));
            if let Some(null_exits) =
                Writer::new(function, &watches, mailboxes, null_exits, target).write(function)
            {
                null_exits.skip_uses(function, &loads_pointers);
            }
        }
        if let Some(mailbox) = mailbox {
            looks.0.push(KernelLooks { id, mailbox, meetings, watches });
        }
    }
    looks
}

fn looks_at_barriers(watches: &[Option<Watch>], meetings: &[Label]) -> bool {
    !meetings.is_empty() || watches.iter().any(|watch| matches!(watch, Some(Watch::AtBarriers(_))))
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
fn has_room_for_words(module: &Module, words: usize, target: &TargetSpec) -> bool {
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
            Builder::rewrite(function, &mut |b, inst| {
                (inst.op == Op::MayFault).then(|| smallvec![b.bool(may_fault)])
            });
            tidy(function, &module.variables);
        }
    }
}

fn has_faulted(b: &mut Builder, target: &TargetSpec) -> Value {
    let site = fault_site(b, target);
    b.compare_imm(Compare::Ne, site, 0)
}

/// The first word of the launch's record, which is zero until a work-item faults.
fn fault_site(b: &mut Builder, target: &TargetSpec) -> Value {
    let record = fault_record(b);
    if matches!(target.format, CodeFormat::Cpu(_)) {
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

fn is_power_of_two(b: &mut Builder, value: Value) -> Value {
    let ones = b.unary(Unary::CountOnes, value);
    b.compare_imm(Compare::Eq, ones, 1)
}
