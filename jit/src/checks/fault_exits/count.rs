//! Recognises the loops whose trip count has a bound that is known when they start.

use crate::analysis::definitions::{Definition, Definitions};
use crate::ir::{
    Binary, Builder, Compare, Conversion, Effect, Function, Inst, Label, Op, RangeQuery, Region,
    Type, Unary, Value, Values,
};

/// A loop is *long* if it may run for two to the power of this many iterations.
const LONG_BITS: u64 = 16;
/// How many definitions deep a condition is analysed, and a limit is recomputed before its loop.
const MAX_LEVELS: u32 = 4;

pub enum TripCount {
    /// The loop is never long.
    Short,
    Counted(LoopCounter),
    Unknown,
}

/// A counter that moves towards a limit by the same step in each iteration.
#[derive(Clone, Copy)]
pub struct LoopCounter {
    /// The index of the counter among the loop's parameters.
    counter: usize,
    limit: Value,
    step: Value,
    is_subtracted: bool,
    is_rising: bool,
    /// The comparison that must hold for the loop to continue, with the lesser value first.
    test: Compare,
    /// The loop's own rank. Values of a lower rank are computed before it.
    rank: u32,
}

/// A comparison that holds whenever the loop continues.
type Condition = (Compare, [Value; 2]);

/// Returns what is known about a loop's trip count.
pub fn bound(
    function: &Function,
    definitions: &Definitions,
    label: Label,
    loop_inst: &Inst,
) -> TripCount {
    let body = &loop_inst.regions[0];
    if !has_one_continue(label, body) {
        return TripCount::Unknown;
    }
    let last = body.insts.last().expect("a region has its terminator");
    let mut found = TripCount::Unknown;
    for condition in conditions(definitions, body) {
        for (counter, (&param, &next)) in body.params.iter().zip(&last.args).enumerate() {
            if halves(function, definitions, condition, [param, next]) {
                return TripCount::Short;
            }
            let Some(count) =
                LoopCounter::of(function, definitions, condition, counter, [param, next])
            else {
                continue;
            };
            let first = loop_inst.args[counter];
            if count.is_constant_and_short(function, first)
                || count.has_small_limit(function, definitions, first)
            {
                return TripCount::Short;
            }
            found = TripCount::Counted(count);
        }
    }
    found
}

/// Returns whether the loop's only `continue` is at the end of its body.
pub fn has_one_continue(label: Label, body: &Region) -> bool {
    let mut continues = 0;
    body.walk(&mut |inst| continues += usize::from(inst.op == Op::Continue(label)));
    continues == 1 && body.insts.last().is_some_and(|last| last.op == Op::Continue(label))
}

/// Returns the conditions of the exit tests that every iteration passes.
fn conditions(definitions: &Definitions, body: &Region) -> Vec<Condition> {
    let mut all = Vec::new();
    for inst in &body.insts {
        let Op::If(own) = inst.op else { continue };
        for (region, leaves_on) in inst.regions.iter().zip([true, false]) {
            if !region.any(&mut |inner| inner.op == Op::Break(own)) {
                add_conditions(definitions, inst.args[0], !leaves_on, MAX_LEVELS, &mut all);
            }
        }
    }
    all
}

fn add_conditions(
    definitions: &Definitions,
    value: Value,
    truth: bool,
    levels: u32,
    all: &mut Vec<Condition>,
) {
    use Compare::{Eq, Ne, SLe, SLt, ULe, ULt};
    if levels == 0 {
        return;
    }
    let Some(&Definition { ref op, args: [a, b, _] }) = definitions.get(value) else { return };
    match (op, truth) {
        (Op::Unary(Unary::Not), _) => add_conditions(definitions, a, !truth, levels - 1, all),
        (Op::Binary { op: Binary::And, .. }, true) | (Op::Binary { op: Binary::Or, .. }, false) => {
            add_conditions(definitions, a, truth, levels - 1, all);
            add_conditions(definitions, b, truth, levels - 1, all);
        }
        (&Op::Compare(test @ (Ne | ULt | ULe | SLt | SLe)), true) => all.push((test, [a, b])),
        (Op::Compare(Eq), false) => all.push((Ne, [a, b])),
        (Op::Compare(ULt), false) => all.push((ULe, [b, a])),
        (Op::Compare(ULe), false) => all.push((ULt, [b, a])),
        (Op::Compare(SLt), false) => all.push((SLe, [b, a])),
        (Op::Compare(SLe), false) => all.push((SLt, [b, a])),
        _ => {}
    }
}

/// Returns whether each iteration at least halves the counter, and the loop ends when that is zero.
fn halves(
    function: &Function,
    definitions: &Definitions,
    condition: Condition,
    counter: [Value; 2],
) -> bool {
    let [param, next] = counter;
    let shrinks =
        [(Binary::UShr, 1), (Binary::UDiv, 2), (Binary::SDiv, 2)].into_iter().any(|(op, least)| {
            let Some([from, by]) = definitions.binary(next, op) else { return false };
            let most = u64::from(function.ty(param).bits());
            from == param && function.as_constant(by).is_some_and(|by| (least..most).contains(&by))
        });
    let is_zero = |value| function.as_constant(value) == Some(0);
    shrinks
        && match condition {
            (Compare::Ne, [tested, other]) => counter.contains(&tested) && is_zero(other),
            (Compare::ULt | Compare::SLt, [other, tested]) => {
                counter.contains(&tested) && is_zero(other)
            }
            _ => false,
        }
}

/// Returns whether an unsigned value is certainly less than the trip count of a long loop.
fn is_small(function: &Function, definitions: &Definitions, value: Value, levels: u32) -> bool {
    if let Some(operands) = definitions.binary(value, Binary::UMin) {
        return levels > 0
            && operands
                .iter()
                .any(|&operand| is_small(function, definitions, operand, levels - 1));
    }
    function.as_constant(value).is_some_and(|bits| bits >> LONG_BITS == 0)
        || is_group_size(definitions, value)
}

/// Returns whether a value is the product of the group's size in some dimensions.
pub fn is_group_size(definitions: &Definitions, value: Value) -> bool {
    is_product_of_sizes(definitions, value, MAX_LEVELS)
}

fn is_product_of_sizes(definitions: &Definitions, value: Value, levels: u32) -> bool {
    if levels == 0 {
        return false;
    }
    let Some(&Definition { ref op, args: [a, b, _] }) = definitions.get(value) else {
        return false;
    };
    match op {
        Op::Range(RangeQuery::LocalSize | RangeQuery::EnqueuedLocalSize, _) => true,
        Op::Convert(Conversion::Truncate | Conversion::ZeroExtend) => {
            is_product_of_sizes(definitions, a, levels - 1)
        }
        Op::Binary { op: Binary::Mul, .. } => {
            [a, b].iter().all(|&part| is_product_of_sizes(definitions, part, levels - 1))
        }
        _ => false,
    }
}

impl LoopCounter {
    fn of(
        function: &Function,
        definitions: &Definitions,
        (test, [lesser, greater]): Condition,
        counter: usize,
        [param, next]: [Value; 2],
    ) -> Option<Self> {
        // A narrower counter could wrap before it passes a limit that seems near.
        let ty = function.ty(param);
        if !matches!(ty, Type::I32 | Type::I64) {
            return None;
        }
        let &Definition { op: Op::Binary { op, .. }, args: [a, b, _] } = definitions.get(next)?
        else {
            return None;
        };
        let (step, is_subtracted) = match op {
            Binary::Add if a == param => (b, false),
            Binary::Add if b == param => (a, false),
            Binary::Sub if a == param => (b, true),
            _ => return None,
        };
        let (limit, is_first) =
            match ([param, next].contains(&lesser), [param, next].contains(&greater)) {
                (true, false) => (greater, true),
                (false, true) => (lesser, false),
                _ => return None,
            };
        let is_rising = match test {
            Compare::Ne => (ty.signed(function.as_constant(step)?) > 0) != is_subtracted,
            _ => is_first,
        };
        let rank = definitions.rank(param);
        let count = Self { counter, limit, step, is_subtracted, is_rising, test, rank };
        [limit, step]
            .iter()
            .all(|&value| count.is_invariant(definitions, value, MAX_LEVELS))
            .then_some(count)
    }

    fn is_invariant(&self, definitions: &Definitions, value: Value, levels: u32) -> bool {
        if definitions.rank(value) < self.rank {
            return true;
        }
        definitions.get(value).is_some_and(|definition| {
            let mut operands = definition.args.iter().filter(|&&operand| operand != value);
            levels > 0
                && definition.op.effect() == Effect::Pure
                && operands.all(|&operand| self.is_invariant(definitions, operand, levels - 1))
        })
    }

    /// Returns an invariant value for use before the loop, and recomputes it there if necessary.
    fn before_loop(&self, b: &mut Builder, definitions: &Definitions, value: Value) -> Value {
        if definitions.rank(value) < self.rank {
            return value;
        }
        let Some(definition) = definitions.get(value) else { return value };
        let operands = definition.args.iter().filter(|&&operand| operand != value);
        let operands: Values =
            operands.map(|&operand| self.before_loop(b, definitions, operand)).collect();
        b.value(definition.op.clone(), &operands, b.ty(value))
    }

    /// Returns whether the step must be negated to give one iteration's progress.
    fn steps_back(&self) -> bool {
        self.is_subtracted == self.is_rising
    }

    fn is_constant_and_short(&self, function: &Function, first: Value) -> bool {
        let ty = function.ty(first);
        let [Some(first), Some(limit), Some(step)] =
            [first, self.limit, self.step].map(|it| function.as_constant(it))
        else {
            return false;
        };
        let distance =
            if self.is_rising { limit.wrapping_sub(first) } else { first.wrapping_sub(limit) }
                & ty.mask();
        let stride = ty.signed(if self.steps_back() { step.wrapping_neg() } else { step });
        ((distance >> LONG_BITS) as i64) < stride
            && (self.test != Compare::Ne || distance.is_multiple_of(stride as u64))
    }

    /// Returns whether the loop counts up to a small limit, as those in work-group functions do.
    fn has_small_limit(
        &self,
        function: &Function,
        definitions: &Definitions,
        first: Value,
    ) -> bool {
        let starts_at_zero = function.as_constant(first) == Some(0);
        let is_below_limit =
            self.test == Compare::ULt || self.test == Compare::SLt && starts_at_zero;
        let has_small_step =
            function.as_constant(self.step).is_some_and(|step| (1..1 << LONG_BITS).contains(&step));
        let rises = self.is_rising && !self.is_subtracted && has_small_step;
        is_below_limit && rises && is_small(function, definitions, self.limit, MAX_LEVELS)
    }

    /// Emits the test of whether the loop is long or endless, if it starts with these parameters.
    pub fn is_long(&self, b: &mut Builder, definitions: &Definitions, firsts: &[Value]) -> Value {
        let first = firsts[self.counter];
        let [limit, step] =
            [self.limit, self.step].map(|value| self.before_loop(b, definitions, value));
        let [low, high] = if self.is_rising { [first, limit] } else { [limit, first] };
        let distance = b.binary(Binary::Sub, high, low);
        let zero = b.constant(b.ty(step), 0);
        let stride = if self.steps_back() { b.binary(Binary::Sub, zero, step) } else { step };
        let longest_stride = b.binary_imm(Binary::UShr, distance, LONG_BITS);
        let is_far = b.compare(Compare::SLe, stride, longest_stride);
        if self.test == Compare::Ne {
            let rest = b.binary(Binary::URem, distance, stride);
            let misses_limit = b.compare(Compare::Ne, rest, zero);
            return b.binary(Binary::Or, is_far, misses_limit);
        }
        let has_iterations = b.compare(self.test, low, high);
        b.binary(Binary::And, has_iterations, is_far)
    }
}
