//! Forwards values to loads. A load takes the value of an earlier access to the same address, if
//! nothing since may have written there.
//!
//! A store may write anywhere in its address space, unless it is to a constant offset in a slot.
//! So a struct's counter stays known while an array beside it is filled.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{ScopeId, Simplifier};
use crate::ir::{AccessFlags, Effect, Inst, Op, Space, Type, Value};

/// The number of instructions so far that may have written to memory.
type Time = u32;

/// A slot, and the index of four bytes within it.
type SlotWord = (Value, u64);

#[derive(Default)]
pub struct KnownMemory {
    /// By pointer and type, the scope and the time of the last access, and its value.
    known: FxHashMap<(Value, Type), (ScopeId, Time, Value)>,
    now: Time,
    /// For each [`Space`], when it may last have been written.
    written: [Time; 5],
    /// When private memory may last have been written at a place that is not known.
    written_anywhere: Time,
    /// When each word was last written through a constant offset.
    written_words: FxHashMap<SlotWord, Time>,
    slots: FxHashSet<Value>,
}

impl KnownMemory {
    /// Forgets all known contents. This also happens at the start of a loop, so that a loop which
    /// waits for memory keeps reading it.
    pub fn forget_all(&mut self) {
        self.now += 1;
        self.written = [self.now; 5];
        self.written_anywhere = self.now;
    }

    fn note_store(&mut self, space: Space, words: Option<[SlotWord; 3]>) {
        self.now += 1;
        let may_meet =
            |other: &&Space| space == **other || [space, **other].contains(&Space::Generic);
        for &other in Space::ALL.iter().filter(may_meet) {
            self.written[other as usize] = self.now;
        }
        match words {
            Some(words) => self.written_words.extend(words.map(|word| (word, self.now))),
            None if may_meet(&&Space::Private) => self.written_anywhere = self.now,
            None => {}
        }
    }

    /// Returns when the memory of an access may last have been written.
    fn last_write(&self, space: Space, words: Option<[SlotWord; 3]>) -> Time {
        let Some(words) = words else { return self.written[space as usize] };
        let times = words.iter().filter_map(|word| self.written_words.get(word).copied());
        times.fold(self.written_anywhere, Time::max)
    }
}

impl Simplifier<'_> {
    /// Records the effect of an instruction that is neither pure nor a construct. For a redundant
    /// load, returns its value.
    pub(super) fn note_memory(&mut self, inst: &Inst) -> Option<Value> {
        let (Op::Load(AccessFlags { volatile: false, .. })
        | Op::Store(AccessFlags { volatile: false, .. })) = inst.op
        else {
            if let Op::Slot { .. } = inst.op {
                self.memory.slots.insert(inst.result());
            } else if inst.op.effect() == Effect::SideEffect && !matches!(inst.op, Op::Fault { .. })
            {
                self.memory.forget_all();
            }
            return None;
        };
        let key = (inst.args[0], self.function.accessed_type(inst));
        let space = self.function.ty(key.0).space()?;
        let words = if space == Space::Private { self.slot_words(key.0, key.1) } else { None };
        let memory = &mut self.memory;
        let value = match inst.args.get(1) {
            Some(&stored) => {
                memory.note_store(space, words);
                stored
            }
            None => match memory.known.get(&key) {
                Some(&(scope, time, value))
                    if self.is_open[scope] && time >= memory.last_write(space, words) =>
                {
                    return Some(value);
                }
                _ => inst.result(),
            },
        };
        memory.known.insert(key, (self.scope, memory.now, value));
        None
    }

    /// Returns the words that an access touches, some of them twice, if they are known.
    fn slot_words(&self, pointer: Value, ty: Type) -> Option<[SlotWord; 3]> {
        let (slot, offset) = self.base_and_offset(pointer);
        // A larger offset could wrap a short address.
        if offset >= 1 << 30 || !self.memory.slots.contains(&slot) {
            return None;
        }
        let bytes = u64::from(ty.bytes());
        Some([0, bytes / 2, bytes - 1].map(|byte| (slot, (offset + byte) / 4)))
    }
}
