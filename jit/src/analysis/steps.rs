//! Finds how far the integers and pointers of a loop move from one iteration to the next.

use rustc_hash::FxHashMap;

use super::definitions::Definitions;
use crate::ir::{Binary, Conversion, Function, Op, Region, Value};

/// The steps within one loop. They hold unless an integer wraps.
pub struct Steps {
    /// For the values that the loop defines, the step, if it is constant.
    defined: FxHashMap<Value, Option<i64>>,
}

impl Steps {
    /// The body must end with the loop's only `continue`.
    pub fn of(function: &Function, definitions: &Definitions, body: &Region) -> Self {
        let mut steps = Self { defined: FxHashMap::default() };
        let constant = |value| Some(function.ty(value).signed(function.as_constant(value)?));
        for (&param, &next) in body.params.iter().zip(&body.insts[body.insts.len() - 1].args) {
            let sum = definitions.get(next).filter(|sum| {
                sum.args[0] == param
                    && matches!(sum.op, Op::Offset | Op::Binary { op: Binary::Add, .. })
            });
            steps.defined.insert(param, sum.and_then(|sum| constant(sum.args[1])));
        }
        body.walk(&mut |inst| {
            let of = |index: usize| steps.get(inst.args[index]);
            let step = || match inst.op {
                Op::Offset | Op::Binary { op: Binary::Add, .. } => of(0)?.checked_add(of(1)?),
                Op::Binary { op: Binary::Sub, .. } => of(0)?.checked_sub(of(1)?),
                _ if definitions.get(*inst.results.first()?).is_some()
                    && (0..inst.args.len()).all(|index| of(index) == Some(0)) =>
                {
                    Some(0)
                }
                Op::Binary { op: Binary::Mul, .. } => of(0)?.checked_mul(constant(inst.args[1])?),
                Op::Binary { op: Binary::Shl, .. } => of(0)?
                    .checked_mul(1 << constant(inst.args[1]).filter(|it| (0..31).contains(it))?),
                Op::Convert(
                    Conversion::SignExtend | Conversion::ZeroExtend | Conversion::Truncate,
                ) if function.ty(inst.result()).bits() >= 32 => of(0),
                _ => None,
            };
            let step = step();
            steps.defined.extend(inst.results.iter().map(|&result| (result, step)));
            let params = inst.regions.iter().flat_map(|region| &region.params);
            steps.defined.extend(params.map(|&param| (param, None)));
        });
        steps
    }

    /// Returns a value's step, which is zero if it is from before the loop.
    pub fn get(&self, value: Value) -> Option<i64> {
        self.defined.get(&value).copied().unwrap_or(Some(0))
    }
}
