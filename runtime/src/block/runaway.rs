//! Ends a `while` or `loop` that goes on faulting.
//!
//! On the host, a search that runs off the end of its slice panics. Here each step is skipped, so it might never end.
//! Within such loops a work-item counts its faults, and leaves the loops once they are too many.

use std::cell::Cell;

use petrary_jit::ir::{Binary, Builder, Compare, Type, Value};

const MAX_FAULTS: u64 = 1000;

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

    /// As [`Faults::count`], but returns whether they are too many.
    pub fn are_too_many(&self, ir: &mut Builder, watch: Watch) -> Option<Value> {
        let (count, limit) = (self.count(ir, watch)?, ir.constant(Type::I32, MAX_FAULTS));
        Some(ir.compare(Compare::ULe, limit, count))
    }

    /// Hides the count from another function, until it is put back.
    pub fn replace(&self, other: Self) -> Self {
        self.slot.swap(&other.slot);
        self.additions.swap(&other.additions);
        other
    }
}
