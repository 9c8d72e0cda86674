//! The operation behind each value, in a form that outlives changes to the function.

use crate::ir::{Binary, Effect, Function, Op, Value};

#[derive(Clone)]
pub struct Definition {
    pub op: Op,
    /// Those that it lacks repeat its result.
    pub args: [Value; 3],
}

pub struct Definitions {
    /// Of pure instructions and slots.
    operations: Vec<Option<Definition>>,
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
            inst.results.iter().chain(params).for_each(|value| all.ranks[value.index()] = rank);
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

    /// The operands of a value that this operation gives.
    pub fn binary(&self, value: Value, wanted: Binary) -> Option<[Value; 2]> {
        let &Definition { op: Op::Binary { op, .. }, args: [a, b, _] } = self.get(value)? else {
            return None;
        };
        (op == wanted).then_some([a, b])
    }

    /// A pointer as another, and the constant offset that an access can add to that.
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

    /// The place of its instruction in the text. A loop's parameters have the loop's; constants and
    /// the function's have 0.
    pub fn rank(&self, value: Value) -> u32 {
        self.ranks.get(value.index()).copied().unwrap_or(0)
    }
}
