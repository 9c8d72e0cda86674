//! Adds exits to the loops with barriers that are not proved to be uniform, such as those whose
//! bound comes from memory.
//!
//! A new barrier in such a loop might hang a correct kernel. But the whole group passes each of the
//! loop's own barriers, or the kernel is already wrong. So work-items count the iterations in which
//! they pass one. After such an iteration they all copy the fault record to one word, and after the
//! next they all read the last copy.
//!
//! No branch is added next to a barrier, since PoCL's compile time grows steeply with those.

use super::exits::OwnExit;
use super::group::{FIRST_LOOK, Mailbox, is_time_to_look, look_through};
use super::strategy::Watch;
use super::{fault_site, if_faults_remain, is_power_of_two};
use crate::checks::barriers::MEETING;
use crate::checks::{return_zeros, when};
use crate::ir::{
    Access, AtomicOp, Binary, Builder, Compare, Fence, Function, Label, MemoryScope, Op, Order,
    Region, Space, Type, Value, Values, VarId,
};
use crate::passes::promote;
use petrary_target::target::TargetSpec;

/// After this many iterations without a barrier, a work-item polls by itself. The number is high,
/// since work-items that have not seen the fault might still reach a barrier.
const LONELY_ROUNDS: u64 = 1 << 16;

/// The state that all such loops of a kernel share. Each value is a slot of one word.
#[derive(Clone, Copy)]
struct Lookout<'a> {
    /// 1 if the work-item has passed a barrier since its last poll.
    has_met: Value,
    /// The number of iterations with a barrier, plus [`LONELY_ROUNDS`] for each iteration since the
    /// last of them. Both parts wrap. They share a word because PoCL aborts on a loop whose counter
    /// changes only on the path with the barrier.
    rounds: Value,
    /// The number of barriers passed, which is counted only for a borrowed mailbox.
    barriers: Value,
    /// Nonzero once the work-item has learnt of a fault.
    news: Value,
    mailbox: Mailbox,
    /// Whether some barrier leaves local memory unordered.
    needs_fences: bool,
    target: &'a TargetSpec,
}

/// Emits the polls of the loops with the strategy [`Watch::AtBarriers`].
pub fn watch_loops(
    function: &mut Function,
    watches: &[Option<Watch>],
    mailbox: Mailbox,
    target: &TargetSpec,
) {
    let mut watched_fences = Vec::new();
    find_barriers(&function.body, watches, false, &mut watched_fences);
    if watched_fences.iter().all(Option::is_none) {
        return;
    }
    let needs_fences = watched_fences.iter().flatten().any(|fence| !fence.local);
    let mut own_exits: Vec<Option<OwnExit>> = vec![None; function.label_count()];
    for watch in watches {
        if let Some(Watch::AtBarriers(Some(exit))) = *watch {
            own_exits[exit.test.index()] = Some(exit);
        }
    }
    let mut watched_fences = watched_fences.into_iter();
    let mut lookout = None;
    let mut starts_round = false;
    Builder::rewrite(function, &mut |b, inst| {
        let lookout =
            *lookout.get_or_insert_with(|| Lookout::new(b, mailbox, needs_fences, target));
        if starts_round {
            starts_round = false;
            let must_leave = lookout.look(b);
            when(b, must_leave, return_zeros);
        }
        match inst.op {
            Op::Loop(label) => {
                starts_round = matches!(watch_of(watches, label), Some(Watch::AtBarriers(None)))
            }
            Op::If(test) if let Some(exit) = own_exits[test.index()] => {
                let must_leave = lookout.look(b);
                exit.take_if(b, inst, must_leave);
            }
            Op::Barrier(_) => {
                let is_in_polled_loop = watched_fences.next().flatten().is_some();
                if is_in_polled_loop {
                    b.push(inst.clone());
                    lookout.note_barrier(b);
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
fn watch_of(watches: &[Option<Watch>], label: Label) -> Option<Watch> {
    *watches.get(label.index())?
}

/// Appends an entry for each barrier in order: its fence, if it lies in such a loop.
fn find_barriers(
    region: &Region,
    watches: &[Option<Watch>],
    is_within: bool,
    found: &mut Vec<Option<Fence>>,
) {
    for inst in &region.insts {
        if let Op::Barrier(fence) = inst.op {
            found.push(is_within.then_some(fence));
        }
        let watch = inst.op.label().and_then(|label| watch_of(watches, label));
        let is_watched = matches!(watch, Some(Watch::AtBarriers(_)));
        for inner in &inst.regions {
            find_barriers(inner, watches, is_within || is_watched, found);
        }
    }
}

impl<'a> Lookout<'a> {
    fn new(b: &mut Builder, mailbox: Mailbox, needs_fences: bool, target: &'a TargetSpec) -> Self {
        let [has_met, rounds, barriers, news] = [(); 4].map(|()| {
            let word = b.slot(4, 4);
            set(b, word, 0);
            word
        });
        Self { has_met, rounds, barriers, news, mailbox, needs_fences, target }
    }

    fn note_barrier(self, b: &mut Builder) {
        set(b, self.has_met, 1);
        // A borrowed byte needs barriers of its own, and only here is the group certainly together.
        if let Mailbox::Borrowed(variable) = self.mailbox {
            let barriers = b.load(self.barriers, Type::I32);
            let barriers = b.binary_imm(Binary::Add, barriers, 1);
            b.store(self.barriers, barriers);
            let is_due = is_time_to_look(b, barriers);
            let has_faulted = look_through(b, is_due, variable, self.target);
            when(b, has_faulted, |b| set(b, self.news, 1));
        }
    }

    /// Counts an iteration, and returns whether the loop must be left.
    fn look(self, b: &mut Builder) -> Value {
        let has_met = is_set(b, self.has_met);
        set(b, self.has_met, 0);
        let before = b.load(self.rounds, Type::I32);
        let together = b.binary_imm(Binary::Add, before, 1);
        let together = b.binary_imm(Binary::And, together, LONELY_ROUNDS - 1);
        let alone = b.binary_imm(Binary::Add, before, LONELY_ROUNDS);
        let rounds = b.select(has_met, together, alone);
        b.store(self.rounds, rounds);

        let phase_together = b.binary_imm(Binary::And, together, FIRST_LOOK - 2);
        let phase_alone = b.binary_imm(Binary::And, alone, !(LONELY_ROUNDS - 1));
        let phase = b.select(has_met, phase_together, phase_alone);
        let is_near = b.compare_imm(Compare::Eq, phase, 0);
        let is_near = if_faults_remain(b, is_near);
        when(b, is_near, |b| {
            b.begin_if(has_met);
            if let Mailbox::Own(copy) = self.mailbox {
                self.look_together(b, rounds, copy);
            }
            b.begin_else(&[]);
            let site = fault_site(b, self.target);
            b.store(self.news, site);
            b.end(&[]);
        });
        let has_news = is_set(b, self.news);
        if_faults_remain(b, has_news)
    }

    /// Polls as a group. Every work-item writes the copy, because the fault may have sent the first
    /// one elsewhere.
    fn look_together(self, b: &mut Builder, round: Value, copy: VarId) {
        let even_round = b.binary_imm(Binary::And, round, !1);
        let is_due = is_power_of_two(b, even_round);
        when(b, is_due, |b| {
            let copy = b.value(Op::Address(copy), &[], Type::Ptr(Space::Local));
            let is_even = b.compare(Compare::Eq, round, even_round);
            b.begin_if(is_even);
            let site = fault_site(b, self.target);
            b.effect(
                Op::Atomic {
                    op: AtomicOp::Store,
                    order: Order::Relaxed,
                    scope: MemoryScope::Group,
                },
                &[copy, site],
            );
            self.fence(b);
            b.begin_else(&[]);
            self.fence(b);
            let site = b.value(
                Op::Load(Access { volatile: true, ..Access::aligned(4) }),
                &[copy],
                Type::I32,
            );
            let news = b.load(self.news, Type::I32);
            let news = b.binary(Binary::Or, news, site);
            b.store(self.news, news);
            b.end(&[]);
        });
    }

    fn fence(self, b: &mut Builder) {
        if self.needs_fences {
            b.effect(Op::Fence(MEETING), &[]);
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
