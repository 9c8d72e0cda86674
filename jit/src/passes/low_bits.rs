//! Folds the masks that keep only bits which a loop never changes. In a loop that counts from zero
//! in steps of 16, `(i + 3) & 15` is always 3, so an array with such indices needs no memory.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Builder, Conversion, Function, Inst, Op, Value};

/// The lowest `count` bits of a value equal those of `bits`.
#[derive(Clone, Copy, Default)]
struct LowBits {
    count: u32,
    bits: u64,
}

/// Returns whether it folded anything. It only looks at functions that still have an array.
pub fn run(function: &mut Function) -> bool {
    let has = |test: fn(&Op) -> bool| function.body.any(&mut |inst| test(&inst.op));
    if !has(|op| matches!(op, Op::Slot { .. })) || !has(|op| matches!(op, Op::Loop(_))) {
        return false;
    }
    let unchanged = unchanged_bits(function);
    let mut known = vec![LowBits::default(); function.value_count()];
    let mut has_changed = false;
    Builder::rewrite(function, &mut |b, inst| {
        let get = |known: &[LowBits], value: Value| match b.function.as_constant(value) {
            Some(bits) => LowBits { count: b.ty(value).bits(), bits },
            None => known[value.index()],
        };
        if let Op::Loop(_) = inst.op {
            for (param, &first) in inst.regions[0].params.iter().zip(&inst.args) {
                let LowBits { count, bits } = get(&known, first);
                let count = count.min(unchanged.get(param).copied().unwrap_or(0));
                known[param.index()] = LowBits { count, bits };
            }
        } else if let Some(mask) = mask(&b.function, inst) {
            let LowBits { count, bits } = get(&known, inst.args[0]);
            if u64::BITS - mask.leading_zeros() <= count {
                has_changed = true;
                return Some(smallvec![b.constant(b.ty(inst.result()), bits & mask)]);
            }
        } else if let Some(result) = follow(inst, |index| get(&known, inst.args[index])) {
            let count = result.count.min(b.ty(inst.result()).bits());
            known[inst.result().index()] = LowBits { count, ..result };
        }
        None
    });
    has_changed
}

/// Returns the constant operand of an `and`.
fn mask(function: &Function, inst: &Inst) -> Option<u64> {
    let Op::Binary { op: Binary::And, .. } = inst.op else { return None };
    function.as_constant(inst.args[1])
}

/// Returns the low bits of a result that depends on no higher bits of its operands.
fn follow(inst: &Inst, operand: impl Fn(usize) -> LowBits) -> Option<LowBits> {
    use Conversion::{SignExtend, Truncate, ZeroExtend};
    let combine = match inst.op {
        Op::Convert(Truncate | ZeroExtend | SignExtend) => return Some(operand(0)),
        Op::Binary { op: Binary::Add, .. } => u64::wrapping_add,
        Op::Binary { op: Binary::Sub, .. } => u64::wrapping_sub,
        Op::Binary { op: Binary::Mul, .. } => u64::wrapping_mul,
        _ => return None,
    };
    let [a, b] = [0, 1].map(operand);
    Some(LowBits { count: a.count.min(b.count), bits: combine(a.bits, b.bits) })
}

/// Returns for each parameter of a loop how many of its low bits every `continue` keeps.
fn unchanged_bits(function: &Function) -> FxHashMap<Value, u32> {
    let definitions = Definitions::of(function);
    let mut params = FxHashMap::default();
    let mut unchanged = FxHashMap::default();
    function.body.walk(&mut |inst| match inst.op {
        Op::Loop(label) => _ = params.insert(label, &inst.regions[0].params),
        Op::Continue(label) => {
            for (&param, &next) in params[&label].iter().zip(&inst.args) {
                let step = match definitions.binary(next, Binary::Add) {
                    Some([start, step]) if start == param => function.as_constant(step),
                    _ => None,
                };
                let count = unchanged.entry(param).or_insert(u64::BITS);
                *count = step.map_or(0, u64::trailing_zeros).min(*count);
            }
        }
        _ => {}
    });
    unchanged
}
