//! Folds the masks and remainders that keep only bits which a loop never changes. In a loop that
//! counts from zero in steps of 16, `(i + 3) & 15` is always 3, so an array with such indices needs
//! no memory.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::proved;
use crate::analysis::bounds;
use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Builder, Compare, Conversion, Function, Inst, Op, Value};

/// The lowest `count` bits of a value equal those of `bits`.
#[derive(Clone, Copy, Default)]
struct LowBits {
    count: u32,
    bits: u64,
}

/// Returns whether it folded anything. It only looks at functions that still have an array.
pub fn run(function: &mut Function) -> bool {
    let has = |test: &dyn Fn(&Inst) -> bool| function.body.any(&mut |inst| test(inst));
    if !has(&|inst| matches!(inst.op, Op::Slot { .. }))
        || !has(&|inst| mask(function, inst).is_some())
        || !has(&|inst| matches!(inst.op, Op::Loop(_)))
    {
        return false;
    }
    let unchanged = unchanged_bits(function);
    let mut known = vec![LowBits::default(); function.value_count()];
    let mut has_changed = false;
    let mut sign_tests = Vec::new();
    Builder::rewrite(function, &mut |b, inst| {
        let get = |known: &[LowBits], value: Value| match b.function.as_constant(value) {
            Some(bits) => LowBits { count: b.ty(value).bits(), bits },
            None => known.get(value.index()).copied().unwrap_or_default(),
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
                let ty = b.ty(inst.result());
                let mut result = b.constant(ty, bits & mask);
                if inst.op == Op::binary(Binary::SRem) && bits & mask != 0 {
                    // A remainder has the sign of its dividend.
                    let is_negative = b.compare_imm(Compare::SLt, inst.args[0], 0);
                    let negative = b.constant(ty, bits | !mask);
                    result = b.select(is_negative, negative, result);
                    sign_tests.push(is_negative);
                }
                return Some(smallvec![result]);
            }
        } else if let Some(result) = follow(inst, |index| get(&known, inst.args[index])) {
            let count = result.count.min(b.ty(inst.result()).bits());
            known[inst.result().index()] = LowBits { count, ..result };
        }
        None
    });
    if !sign_tests.is_empty() {
        fold_if_proved(function, &sign_tests);
    }
    has_changed
}

/// Replaces those of the tests that intervals decide with constants.
fn fold_if_proved(function: &mut Function, tests: &[Value]) {
    let all_facts = bounds::facts(function, &Definitions::of(function), &[]);
    let mut facts = vec![0; all_facts.len()];
    for test in tests {
        facts[test.index()] = all_facts[test.index()] & (bounds::TRUE | bounds::FALSE);
    }
    proved::apply(function, &facts);
}

/// Returns the bits that an `and` with a constant keeps, or a signed remainder by a power of two.
fn mask(function: &Function, inst: &Inst) -> Option<u64> {
    let Op::Binary { op, .. } = inst.op else { return None };
    let bits = function.as_constant(inst.args[1])?;
    let is_positive = function.ty(inst.result()).signed(bits) > 0;
    match op {
        Binary::And => Some(bits),
        Binary::SRem if is_positive && bits.is_power_of_two() => Some(bits - 1),
        _ => None,
    }
}

/// Returns the low bits of a result that depends on no higher bits of its operands.
fn follow(inst: &Inst, operand: impl Fn(usize) -> LowBits) -> Option<LowBits> {
    use Conversion::{SignExtend, Truncate, ZeroExtend};
    let combine = match inst.op {
        Op::Convert(Truncate | ZeroExtend | SignExtend) => return Some(operand(0)),
        Op::Binary { op: Binary::Add, .. } => u64::wrapping_add,
        Op::Binary { op: Binary::Sub, .. } => u64::wrapping_sub,
        Op::Binary { op: Binary::Mul, .. } => u64::wrapping_mul,
        Op::Binary { op: Binary::Shl, .. } => {
            let [a, shift] = [0, 1].map(operand);
            // A count that is known in 32 bits is a constant, and one below 32 needs no wrapping.
            let shift = (shift.count >= 32 && shift.bits < 32).then_some(shift.bits as u32)?;
            return Some(LowBits { count: a.count + shift, bits: a.bits << shift });
        }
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
