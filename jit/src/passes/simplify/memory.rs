//! A load takes the value that an earlier access to the same address had, if nothing since may have
//! changed its space.

use rustc_hash::FxHashMap;

use super::{Scope, Simplifier};
use crate::ir::{Access, Effect, Inst, Op, Space, Type, Value};

#[derive(Default)]
pub struct Contents {
    /// By pointer and type: where that was learnt, in which epoch, and the value.
    known: FxHashMap<(Value, Type), (Scope, u32, Value)>,
    /// For each [`Space`], counts what may have written to it.
    epochs: [u32; 5],
}

impl Contents {
    /// At the start of a loop too, so that one which waits for memory goes on reading it.
    pub fn forget_all(&mut self) {
        self.epochs.iter_mut().for_each(|epoch| *epoch += 1);
    }
}

impl Simplifier<'_> {
    /// Takes note of an instruction that is neither pure nor a construct. Returns the value of a
    /// load that is not needed.
    pub(super) fn note_memory(&mut self, inst: &Inst) -> Option<Value> {
        let (Op::Load(Access { volatile: false, .. }) | Op::Store(Access { volatile: false, .. })) =
            inst.op
        else {
            if inst.op.effect() == Effect::Acts && !matches!(inst.op, Op::Fault { .. }) {
                self.contents.forget_all();
            }
            return None;
        };
        let key = (inst.args[0], self.function.accessed_type(inst));
        let Contents { known, epochs } = &mut self.contents;
        let space = self.function.ty(key.0).space()?;
        let value = match inst.args.get(1) {
            Some(&stored) => {
                let may_meet =
                    |other: &&Space| space == **other || [space, **other].contains(&Space::Generic);
                Space::ALL.iter().filter(may_meet).for_each(|&other| epochs[other as usize] += 1);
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
