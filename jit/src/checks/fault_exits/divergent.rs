//! Adds exits to the loops with barriers that are not proved to be uniform, such as those whose
//! bound comes from memory.
//!
//! A new barrier in such a loop might hang a correct kernel. But the whole group passes each of the
//! loop's own barriers, or the kernel is already wrong. So work-items count the iterations in which
//! they pass one. After such an iteration they all copy the fault record to one word, and after the
//! next they all read the last copy.
//!
//! No branch is added next to a barrier, since PoCL's compile time grows steeply with those.

use petrary_target::target::TargetSpec;

use super::exits::ExistingExit;
use super::group::{FIRST_POLL, Mailbox, is_time_to_poll, poll_through};
use super::strategy::PollStrategy;
use super::{fault_site, if_faults_remain, is_power_of_two};
use crate::checks::barriers::GROUP_BARRIER;
use crate::checks::{emit_if, return_zeros};
use crate::ir::{
    AccessFlags, AtomicOp, Binary, Builder, Compare, Fence, Function, Label, MemoryOrder,
    MemoryScope, Op, Region, Space, Type, Value, Values, VarId,
};
use crate::passes::promote;

/// After this many iterations without a barrier, a work-item polls by itself. The number is high,
/// since work-items that have not seen the fault might still reach a barrier.
const MAX_BARRIERLESS_ITERATIONS: u64 = 1 << 16;

/// The state that all such loops of a kernel share. Each value is a slot of one word.
#[derive(Clone, Copy)]
struct BarrierPoller<'a> {
    /// 1 if the work-item has passed a barrier since its last poll.
    has_passed_barrier: Value,
    /// The number of iterations with a barrier, plus [`MAX_BARRIERLESS_ITERATIONS`] for each
    /// iteration since the last of them. Both parts wrap. They share a word because PoCL aborts on
    /// a loop whose counter changes only on the path with the barrier.
    iterations: Value,
    /// The number of barriers passed, which is counted only for a borrowed mailbox.
    barriers: Value,
    /// Nonzero once the work-item has learnt of a fault.
    known_fault: Value,
    mailbox: Mailbox,
    /// Whether some barrier leaves local memory unordered.
    needs_fences: bool,
    target: &'a TargetSpec,
}

/// Emits the polls of the loops with the strategy [`PollStrategy::AtBarriers`].
pub fn write_polls(
    function: &mut Function,
    strategies: &[Option<PollStrategy>],
    mailbox: Mailbox,
    target: &TargetSpec,
) {
    let mut polled_fences = Vec::new();
    find_barriers(&function.body, strategies, false, &mut polled_fences);
    if polled_fences.iter().all(Option::is_none) {
        return;
    }
    let needs_fences = polled_fences.iter().flatten().any(|fence| !fence.local);
    let mut existing_exits: Vec<Option<ExistingExit>> = vec![None; function.label_count()];
    for strategy in strategies {
        if let Some(PollStrategy::AtBarriers(Some(exit))) = *strategy {
            existing_exits[exit.test.index()] = Some(exit);
        }
    }
    let mut polled_fences = polled_fences.into_iter();
    let mut poller = None;
    let mut starts_iteration = false;
    Builder::rewrite(function, &mut |b, inst| {
        let poller =
            *poller.get_or_insert_with(|| BarrierPoller::new(b, mailbox, needs_fences, target));
        if starts_iteration {
            starts_iteration = false;
            let must_leave = poller.poll(b);
            emit_if(b, must_leave, return_zeros);
        }
        match inst.op {
            Op::Loop(label) => {
                starts_iteration =
                    matches!(strategy_of(strategies, label), Some(PollStrategy::AtBarriers(None)))
            }
            Op::If(test) if let Some(exit) = existing_exits[test.index()] => {
                let must_leave = poller.poll(b);
                exit.take_if(b, inst, must_leave);
            }
            Op::Barrier(_) => {
                let is_in_polled_loop = polled_fences.next().flatten().is_some();
                if is_in_polled_loop {
                    b.push(inst.clone());
                    poller.note_barrier(b);
                    return Some(Values::new());
                }
            }
            _ => {}
        }
        None
    });
    promote::run(function);
}

/// Returns a loop's strategy. Labels that were created after the strategies were chosen have none.
fn strategy_of(strategies: &[Option<PollStrategy>], label: Label) -> Option<PollStrategy> {
    *strategies.get(label.index())?
}

/// Appends an entry for each barrier in order: its fence, if it lies in such a loop.
fn find_barriers(
    region: &Region,
    strategies: &[Option<PollStrategy>],
    is_within: bool,
    found: &mut Vec<Option<Fence>>,
) {
    for inst in &region.insts {
        if let Op::Barrier(fence) = inst.op {
            found.push(is_within.then_some(fence));
        }
        let strategy = inst.op.label().and_then(|label| strategy_of(strategies, label));
        let is_watched = matches!(strategy, Some(PollStrategy::AtBarriers(_)));
        for inner in &inst.regions {
            find_barriers(inner, strategies, is_within || is_watched, found);
        }
    }
}

impl<'a> BarrierPoller<'a> {
    fn new(b: &mut Builder, mailbox: Mailbox, needs_fences: bool, target: &'a TargetSpec) -> Self {
        let [has_passed_barrier, iterations, barriers, known_fault] = [(); 4].map(|()| {
            let word = b.slot(4, 4);
            set(b, word, 0);
            word
        });
        Self {
            has_passed_barrier,
            iterations,
            barriers,
            known_fault,
            mailbox,
            needs_fences,
            target,
        }
    }

    fn note_barrier(self, b: &mut Builder) {
        set(b, self.has_passed_barrier, 1);
        // A borrowed byte needs barriers of its own, and only here is the group certainly together.
        if let Mailbox::Borrowed(variable) = self.mailbox {
            let barriers = b.load(self.barriers, Type::I32);
            let barriers = b.binary_imm(Binary::Add, barriers, 1);
            b.store(self.barriers, barriers);
            let is_due = is_time_to_poll(b, barriers);
            let has_faulted = poll_through(b, is_due, variable, self.target);
            emit_if(b, has_faulted, |b| set(b, self.known_fault, 1));
        }
    }

    /// Counts an iteration, and returns whether the loop must be left.
    fn poll(self, b: &mut Builder) -> Value {
        let has_passed_barrier = is_set(b, self.has_passed_barrier);
        set(b, self.has_passed_barrier, 0);
        let before = b.load(self.iterations, Type::I32);
        let together = b.binary_imm(Binary::Add, before, 1);
        let together = b.binary_imm(Binary::And, together, MAX_BARRIERLESS_ITERATIONS - 1);
        let alone = b.binary_imm(Binary::Add, before, MAX_BARRIERLESS_ITERATIONS);
        let iterations = b.select(has_passed_barrier, together, alone);
        b.store(self.iterations, iterations);

        let phase_together = b.binary_imm(Binary::And, together, FIRST_POLL - 2);
        let phase_alone = b.binary_imm(Binary::And, alone, !(MAX_BARRIERLESS_ITERATIONS - 1));
        let phase = b.select(has_passed_barrier, phase_together, phase_alone);
        let is_near = b.compare_imm(Compare::Eq, phase, 0);
        let is_near = if_faults_remain(b, is_near);
        emit_if(b, is_near, |b| {
            b.begin_if(has_passed_barrier);
            if let Mailbox::Own(copy) = self.mailbox {
                self.poll_together(b, iterations, copy);
            }
            b.begin_else(&[]);
            let site = fault_site(b, self.target);
            b.store(self.known_fault, site);
            b.end(&[]);
        });
        let knows_of_fault = is_set(b, self.known_fault);
        if_faults_remain(b, knows_of_fault)
    }

    /// Polls as a group. Every work-item writes the copy, because the fault may have sent the first
    /// one elsewhere.
    fn poll_together(self, b: &mut Builder, iteration: Value, copy: VarId) {
        let even_iteration = b.binary_imm(Binary::And, iteration, !1);
        let is_due = is_power_of_two(b, even_iteration);
        emit_if(b, is_due, |b| {
            let copy = b.value(Op::Address(copy), &[], Type::Ptr(Space::Local));
            let is_even = b.compare(Compare::Eq, iteration, even_iteration);
            b.begin_if(is_even);
            let site = fault_site(b, self.target);
            b.effect(
                Op::Atomic {
                    op: AtomicOp::Store,
                    order: MemoryOrder::Relaxed,
                    scope: MemoryScope::Group,
                },
                &[copy, site],
            );
            self.fence(b);
            b.begin_else(&[]);
            self.fence(b);
            let site = b.value(
                Op::Load(AccessFlags { volatile: true, ..AccessFlags::aligned(4) }),
                &[copy],
                Type::I32,
            );
            let known_fault = b.load(self.known_fault, Type::I32);
            let known_fault = b.binary(Binary::Or, known_fault, site);
            b.store(self.known_fault, known_fault);
            b.end(&[]);
        });
    }

    fn fence(self, b: &mut Builder) {
        if self.needs_fences {
            b.effect(Op::Fence(GROUP_BARRIER), &[]);
        }
    }
}

fn set(b: &mut Builder, word: Value, bits: u64) {
    let value = b.constant(Type::I32, bits);
    b.store(word, value);
}

fn is_set(b: &mut Builder, word: Value) -> Value {
    let value = b.load(word, Type::I32);
    b.compare_imm(Compare::Ne, value, 0)
}
