//! Ends a `while` or `loop` that goes on faulting.
//!
//! On the host, a search that runs off the end of its slice panics. Here each step is skipped, so it might never end.
//! Within such loops a work-item counts its faults, and leaves the loops once they are too many.

use std::cell::Cell;

use petrary_jit::ir::{Binary, Builder, Compare, Type, Value};

use super::context::Context;
use super::library::group::any_of;

const MAX_FAULTS: u64 = 1000;

/// Watches one loop.
pub struct Guard {
    watch: Watch,
    /// A slot that counts them.
    rounds: Value,
    barriers_before: u32,
}

impl Guard {
    pub fn new(cx: &Context) -> Self {
        let mut ir = cx.ir();
        let (rounds, zero) = (ir.slot(4, 4), ir.int(Type::I32, 0));
        ir.store(rounds, zero);
        Self { watch: cx.faults.watch(&mut ir), rounds, barriers_before: cx.barriers.get() }
    }

    pub fn end_round(&self, cx: &Context, leave: impl FnOnce()) {
        let Some(count) = cx.faults.count(&mut cx.ir(), self.watch) else { return };
        let is_bearable = cx.ir().compare_imm(Compare::ULt, count, MAX_FAULTS);
        let has_run_away = cx.not(is_bearable);
        if cx.barriers.get() == self.barriers_before {
            return cx.when(has_run_away, leave);
        }
        // A group leaves a loop with a barrier together. It takes barriers to agree on that, so it seldom tries.
        let is_due = {
            let mut ir = cx.ir();
            let before = ir.load(self.rounds, Type::I32);
            let rounds = ir.binary_imm(Binary::Add, before, 1);
            ir.store(self.rounds, rounds);
            let phase = ir.binary_imm(Binary::And, rounds, MAX_FAULTS.next_power_of_two() - 1);
            ir.compare_imm(Compare::Eq, phase, 0)
        };
        cx.when(is_due, || cx.when(any_of(cx, has_run_away), leave));
    }
}

/// The count in the function that is being written.
#[derive(Default)]
pub struct Faults {
    /// There is none outside the loops, so other code pays nothing.
    slot: Cell<Option<Value>>,
    /// How many places add to it.
    additions: Cell<u32>,
}

/// How things were when a loop began.
#[derive(Clone, Copy)]
pub struct Watch {
    slot: Option<Value>,
    additions: u32,
}

impl Faults {
    pub fn is_counting(&self) -> bool {
        self.slot.get().is_some()
    }

    pub fn watch(&self, ir: &mut Builder) -> Watch {
        let before = Watch { slot: self.slot.get(), additions: self.additions.get() };
        if before.slot.is_none() {
            let (slot, zero) = (ir.slot(4, 4), ir.int(Type::I32, 0));
            ir.store(slot, zero);
            self.slot.set(Some(slot));
        }
        before
    }

    /// Adds one, or the count of a function that was called.
    pub fn add(&self, ir: &mut Builder, more: Option<Value>) {
        let Some(slot) = self.slot.get() else { return };
        let (count, more) = (ir.load(slot, Type::I32), more.unwrap_or_else(|| ir.int(Type::I32, 1)));
        let sum = ir.binary(Binary::Add, count, more);
        ir.store(slot, sum);
        self.additions.set(self.additions.get() + 1);
    }

    /// Ends the watch. Returns the count, unless nothing since its start can fault.
    pub fn count(&self, ir: &mut Builder, watch: Watch) -> Option<Value> {
        let slot = self.slot.replace(watch.slot).filter(|_| self.additions.get() != watch.additions)?;
        Some(ir.load(slot, Type::I32))
    }

    /// Hides the count from another function, until it is put back.
    pub fn replace(&self, other: Self) -> Self {
        self.slot.swap(&other.slot);
        self.additions.swap(&other.additions);
        other
    }
}
