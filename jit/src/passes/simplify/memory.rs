//! Forwards values to loads. A load takes the value of an earlier access to the same address, if
//! nothing since may have written to its address space.

use rustc_hash::FxHashMap;

use super::{ScopeId, Simplifier};
use crate::ir::{AccessFlags, Effect, Inst, Op, Space, Type, Value};

#[derive(Default)]
pub struct KnownMemory {
    /// By pointer and type, the scope and the epoch of the last access, and its value.
    known: FxHashMap<(Value, Type), (ScopeId, u32, Value)>,
    /// For each [`Space`], the number of instructions so far that may have written to it.
    epochs: [u32; 5],
}

impl KnownMemory {
    /// Forgets all known contents. This also happens at the start of a loop, so that a loop which
    /// waits for memory keeps reading it.
    pub fn forget_all(&mut self) {
        for epoch in &mut self.epochs {
            *epoch += 1;
        }
    }
}

impl Simplifier<'_> {
    /// Records the effect of an instruction that is neither pure nor a construct. For a redundant
    /// load, returns its value.
    pub(super) fn note_memory(&mut self, inst: &Inst) -> Option<Value> {
        let (Op::Load(AccessFlags { volatile: false, .. })
        | Op::Store(AccessFlags { volatile: false, .. })) = inst.op
        else {
            if inst.op.effect() == Effect::SideEffect && !matches!(inst.op, Op::Fault { .. }) {
                self.memory.forget_all();
            }
            return None;
        };
        let key = (inst.args[0], self.function.accessed_type(inst));
        let KnownMemory { known, epochs } = &mut self.memory;
        let space = self.function.ty(key.0).space()?;
        let value = match inst.args.get(1) {
            Some(&stored) => {
                let may_meet =
                    |other: &&Space| space == **other || [space, **other].contains(&Space::Generic);
                for &other in Space::ALL.iter().filter(may_meet) {
                    epochs[other as usize] += 1;
                }
                stored
            }
            None => match known.get(&key) {
                Some(&(scope, epoch, value))
                    if self.is_open[scope] && epoch == epochs[space as usize] =>
                {
                    return Some(value);
                }
                _ => inst.result(),
            },
        };
        known.insert(key, (self.scope, epochs[space as usize], value));
        None
    }
}
