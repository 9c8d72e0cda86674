//! The defining operation of each value, in a side table that stays valid while the function is
//! rewritten.

use crate::ir::{Binary, Effect, Function, Op, Value};

#[derive(Clone)]
pub struct Definition {
    pub op: Op,
    /// The operands. Unused entries hold the instruction's own result.
    pub args: [Value; 3],
}

pub struct Definitions {
    /// By value, the defining operation, if it is pure or a `slot`.
    operations: Vec<Option<Definition>>,
    /// By value, its [`Definitions::rank`].
    ranks: Vec<u32>,
}

impl Definitions {
    pub fn of(function: &Function) -> Self {
        let mut all = Self {
            operations: vec![None; function.value_count()],
            ranks: vec![0; function.value_count()],
        };
        let mut rank = 0;
        function.body.walk(&mut |inst| {
            rank += 1;
            let params = inst.regions.iter().flat_map(|region| &region.params);
            for value in inst.results.iter().chain(params) {
                all.ranks[value.index()] = rank;
            }
            if inst.op.effect() == Effect::Pure || matches!(inst.op, Op::Slot { .. }) {
                let args =
                    [0, 1, 2].map(|index| inst.args.get(index).copied().unwrap_or(inst.result()));
                all.operations[inst.result().index()] =
                    Some(Definition { op: inst.op.clone(), args });
            }
        });
        all
    }

    pub fn get(&self, value: Value) -> Option<&Definition> {
        self.operations.get(value.index())?.as_ref()
    }

    /// Returns the operands of `value`, if the operation `wanted` defines it.
    pub fn binary(&self, value: Value, wanted: Binary) -> Option<[Value; 2]> {
        let &Definition { op: Op::Binary { op, .. }, args: [a, b, _] } = self.get(value)? else {
            return None;
        };
        (op == wanted).then_some([a, b])
    }

    /// Splits a pointer into a base pointer and a constant offset, which an access can add for
    /// free.
    pub fn base_and_offset(&self, function: &Function, pointer: Value) -> (Value, i32) {
        let step = |&(base, offset): &(Value, i32)| {
            let [base, bytes, _] =
                self.get(base).filter(|definition| definition.op == Op::Offset)?.args;
            Some((
                base,
                offset.checked_add(i32::try_from(function.as_constant(bytes)? as i64).ok()?)?,
            ))
        };
        std::iter::successors(Some((pointer, 0)), step).last().unwrap_or((pointer, 0))
    }

    /// Returns the position of the value's instruction in program order. A loop's parameters have
    /// the loop's rank. Constants and the function's parameters have rank 0.
    pub fn rank(&self, value: Value) -> u32 {
        self.ranks.get(value.index()).copied().unwrap_or(0)
    }
}
