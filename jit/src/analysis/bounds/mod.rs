//! Interval analysis of a function's integers. It finds the comparisons whose result is constant,
//! and the 64-bit arithmetic that fits in 31 bits. It ignores `no_wrap`, so its results are proofs.

mod interval;

pub use interval::Interval;
use smallvec::SmallVec;

use super::definitions::{Definition, Definitions};
use crate::ir::{Binary, Compare, Effect, Function, Inst, Label, Op, Region, Type, Unary, Value};

/// The facts that hold for a value wherever it is computed: a bit set of [`TRUE`], [`FALSE`] and
/// [`NARROW`].
pub type ValueFacts = u8;
/// The bool is always true.
pub const TRUE: ValueFacts = 1;
/// The bool is always false.
pub const FALSE: ValueFacts = 2;
/// The i64 and its operands lie from 0 to `i32::MAX`, so 32-bit arithmetic gives the same result.
pub const NARROW: ValueFacts = 4;

/// How many definitions back a value is recomputed under the conditions that hold at its use.
const MAX_LEVELS: u32 = 3;
/// How many levels of `and`, `or` and `not` in a condition are analysed.
const MAX_CONDITIONS: u32 = 8;
/// Each loop's body is walked several times, so loops nested deeper than this get no fixed-point
/// iteration.
const MAX_LOOPS: usize = 4;
/// After this many instructions have been visited, no loop gets a fixed-point iteration.
const MAX_VISITS: usize = 50_000;

/// Returns the facts of each value, assuming that the `given` parameters, loads and ids lie within
/// their intervals.
pub fn facts(
    function: &Function,
    definitions: &Definitions,
    given: &[(Value, Interval)],
) -> Vec<ValueFacts> {
    let start = |value| {
        function.as_constant(value).map_or(Interval::all(function.ty(value)), Interval::exactly)
    };
    let mut walker = BoundsWalker {
        function,
        definitions,
        intervals: (0..function.value_count()).map(Value::new).map(start).collect(),
        facts: vec![0; function.value_count()],
        jumps: vec![Default::default(); 2 * function.label_count()],
        assumed: Vec::new(),
        orders: Vec::new(),
        loops: 0,
        visited: 0,
    };
    for &(value, interval) in given.iter() {
        walker.intervals[value.index()] = interval;
    }
    walker.region(&function.body);
    walker.facts
}

type Intervals = SmallVec<[Interval; 2]>;

/// The union of the values that the jumps to one destination have passed so far.
#[derive(Clone, Default)]
struct IncomingJumps {
    count: usize,
    intervals: Intervals,
}

/// A relation that a condition has established: the first value is at most the second.
struct KnownOrder {
    values: [Value; 2],
    is_signed: bool,
    /// The number of assumptions that were made before this relation.
    assumptions_before: usize,
}

struct BoundsWalker<'a> {
    function: &'a Function,
    definitions: &'a Definitions,
    intervals: Vec<Interval>,
    facts: Vec<ValueFacts>,
    /// For each label, the entry for its breaks, followed by the entry for its continues.
    jumps: Vec<IncomingJumps>,
    /// The values that conditions have narrowed, each with its previous interval.
    assumed: Vec<(Value, Interval)>,
    orders: Vec<KnownOrder>,
    /// The number of loops around the current instruction.
    loops: usize,
    /// The number of instructions visited so far.
    visited: usize,
}

fn is_narrow(interval: Interval) -> bool {
    interval.read(Type::I64, false).high <= i32::MAX.into()
}

impl BoundsWalker<'_> {
    fn region(&mut self, region: &Region) {
        let assumed = self.assumed.len();
        self.visited += region.insts.len();
        for inst in &region.insts {
            match inst.op {
                Op::Break(label) => self.jump(2 * label.index(), &inst.args),
                Op::Continue(label) => self.jump(2 * label.index() + 1, &inst.args),
                _ if let Some(label) = inst.op.label() => self.construct(label, inst),
                _ if inst.op.effect() == Effect::Pure && !inst.args.is_empty() => {
                    self.compute(inst)
                }
                _ => {}
            }
        }
        self.forget(assumed);
    }

    /// Undoes all assumptions but the first `assumed`.
    fn forget(&mut self, assumed: usize) {
        for (value, before) in self.assumed.drain(assumed..).rev() {
            self.intervals[value.index()] = before;
        }
        while self.orders.pop_if(|order| order.assumptions_before >= assumed).is_some() {}
    }

    /// Records the interval and the facts of a pure instruction's result.
    fn compute(&mut self, inst: &Inst) {
        let result = inst.result();
        let ty = self.function.ty(inst.result());
        if ty.is_float() || ty.is_ptr() {
            return;
        }
        let mut operands = [Interval::all(ty); 3];
        for (&arg, operand) in inst.args.iter().zip(&mut operands) {
            *operand = self.interval(arg, MAX_LEVELS);
        }
        if inst.op == Op::Select {
            for (index, truth) in [(1, true), (2, false)] {
                let assumed = self.assumed.len();
                self.assume(inst.args[0], truth, MAX_CONDITIONS);
                operands[index] = self.interval(inst.args[index], MAX_LEVELS);
                self.forget(assumed);
            }
        }
        let interval = self.apply(&inst.op, inst.args[0], operands, ty);
        let is_wide = self.function.ty(inst.args[0]) == Type::I64;
        let fits = is_wide
            && is_narrow(interval.read(ty, false))
            && operands[..inst.args.len()].iter().all(|&it| is_narrow(it));
        let truth = match (ty, interval.as_constant(ty)) {
            (Type::Bool, Some(1)) => TRUE,
            (Type::Bool, Some(_)) => FALSE,
            _ => 0,
        };
        self.intervals[result.index()] = interval;
        self.facts[result.index()] = truth | if fits { NARROW } else { 0 };
    }

    fn apply(&self, op: &Op, first: Value, [a, b, c]: [Interval; 3], ty: Type) -> Interval {
        let from = self.function.ty(first);
        match *op {
            _ if from.is_float() || from.is_ptr() => Interval::all(ty),
            Op::Binary { op, .. } => a.binary(op, b, ty),
            Op::Compare(op) => a
                .compare(op, b, from)
                .map_or(Interval::all(ty), |truth| Interval::exactly(truth.into())),
            Op::Convert(conversion) => a.convert(conversion, from, ty),
            Op::Unary(Unary::Not) => Interval::exactly(ty.mask()).binary(Binary::Sub, a, ty),
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::CountOnes) => {
                Interval::between(0, ty.bits().into())
            }
            Op::Select => {
                a.as_constant(from).map_or(b.union(c, ty), |truth| if truth == 1 { b } else { c })
            }
            _ => Interval::all(ty),
        }
    }

    /// Returns a value's interval at the current point. The value is recomputed, because a
    /// condition may have narrowed an operand since its definition.
    fn interval(&self, value: Value, levels: u32) -> Interval {
        let known = self.intervals[value.index()];
        let ty = self.function.ty(value);
        match self.definitions.get(value) {
            Some(&Definition {
                op: ref op @ (Op::Binary { .. } | Op::Convert(_)),
                args: [a, b, _],
            }) if levels > 0 && !self.assumed.is_empty() && ty.is_int() => {
                let second = if b == value { known } else { self.interval(b, levels - 1) };
                let first = self.interval(a, levels - 1);
                let known = known.intersection(self.apply(op, a, [first, second, known], ty), ty);
                let is_difference = matches!(op, Op::Binary { op: Binary::Sub, .. });
                let mut recent = self.orders.iter().rev().take(MAX_CONDITIONS as usize);
                let Some(order) = recent.find(|order| is_difference && order.values == [b, a])
                else {
                    return known;
                };
                let most =
                    first.read(ty, order.is_signed).high - second.read(ty, order.is_signed).low;
                known.intersection(Interval::between(0, most.max(0)), ty)
            }
            _ => known,
        }
    }

    /// Narrows the values that `condition` compares, given that it is `truth`.
    fn assume(&mut self, condition: Value, truth: bool, levels: u32) {
        if levels == 0 {
            return;
        }
        let Some(&Definition { ref op, args: [a, b, _] }) = self.definitions.get(condition) else {
            return;
        };
        match *op {
            Op::Unary(Unary::Not) => self.assume(a, !truth, levels - 1),
            Op::Binary { op, .. } if op == if truth { Binary::And } else { Binary::Or } => {
                for part in [a, b] {
                    self.assume(part, truth, levels - 1);
                }
            }
            Op::Compare(op) if self.function.ty(a).is_int() => {
                if matches!(op, Compare::ULt | Compare::ULe | Compare::SLt | Compare::SLe) {
                    let values = if truth { [a, b] } else { [b, a] };
                    let is_signed = matches!(op, Compare::SLt | Compare::SLe);
                    self.orders.push(KnownOrder {
                        values,
                        is_signed,
                        assumptions_before: self.assumed.len(),
                    });
                }
                let narrowed = self.interval(a, MAX_LEVELS).refine(
                    op,
                    self.interval(b, MAX_LEVELS),
                    truth,
                    self.function.ty(a),
                );
                for (value, interval) in [a, b].into_iter().zip(narrowed) {
                    let before = std::mem::replace(&mut self.intervals[value.index()], interval);
                    self.assumed.push((value, before));
                }
            }
            _ => {}
        }
    }

    /// Joins a jump's operands into the entry of `jumps` with this index.
    fn jump(&mut self, destination: usize, args: &[Value]) {
        let so_far = &self.jumps[destination].intervals;
        let joined = args.iter().enumerate().map(|(index, &arg)| {
            let own = self.interval(arg, MAX_LEVELS);
            so_far.get(index).map_or(own, |other| own.union(*other, self.function.ty(arg)))
        });
        self.jumps[destination] =
            IncomingJumps { count: self.jumps[destination].count + 1, intervals: joined.collect() };
    }

    fn construct(&mut self, label: Label, inst: &Inst) {
        let end = 2 * label.index();
        let mut reaching = SmallVec::<[bool; 2]>::new();
        self.jumps[end] = IncomingJumps::default();
        match inst.op {
            Op::Loop(_) => self.visit_loop(label, inst),
            Op::If(_) => {
                for (region, truth) in inst.regions.iter().zip([true, false]) {
                    let assumed = self.assumed.len();
                    let breaks = self.jumps[end].count;
                    self.assume(inst.args[0], truth, MAX_CONDITIONS);
                    self.region(region);
                    self.forget(assumed);
                    if self.jumps[end].count > breaks {
                        reaching.push(truth);
                    }
                }
            }
            _ => {
                for region in &inst.regions {
                    self.region(region);
                }
            }
        }
        for (index, &result) in inst.results.iter().enumerate() {
            let passed = self.jumps[end].intervals.get(index).copied();
            self.intervals[result.index()] =
                passed.unwrap_or(Interval::all(self.function.ty(result)));
        }
        // If only one branch reaches the end, its condition holds afterwards.
        if let [truth] = reaching[..] {
            self.assume(inst.args[0], truth, MAX_CONDITIONS);
        }
    }

    /// Widens the intervals of a loop's parameters to a fixed point, and then narrows them to what
    /// one iteration really gives.
    fn visit_loop(&mut self, label: Label, inst: &Inst) {
        let params = &inst.regions[0].params;
        let first: Intervals =
            inst.args.iter().map(|&arg| self.interval(arg, MAX_LEVELS)).collect();
        let mut guess: Intervals =
            params.iter().map(|&param| Interval::all(self.function.ty(param))).collect();
        self.loops += 1;
        if self.loops <= MAX_LOOPS && self.visited < MAX_VISITS {
            let mut tried = first.clone();
            for attempt in 0..4 {
                let reached = self.visit_iteration(label, inst, &tried, &first);
                let mut is_stable = true;
                for ((tried, &reached), &param) in tried.iter_mut().zip(&reached).zip(params) {
                    let ty = self.function.ty(param);
                    if !reached.is_within(*tried, ty) {
                        *tried = match attempt {
                            0 if alternates(inst, param) => reached,
                            0 | 1 => widen(*tried, reached, ty),
                            _ => Interval::all(ty),
                        };
                        is_stable = false;
                    }
                }
                if is_stable {
                    guess = reached;
                    break;
                }
            }
        }
        self.visit_iteration(label, inst, &guess, &first);
        self.loops -= 1;
    }

    /// Walks the body with the given parameters. Returns the union of the first iteration's
    /// parameters and the next one's.
    fn visit_iteration(
        &mut self,
        label: Label,
        inst: &Inst,
        params: &[Interval],
        first: &[Interval],
    ) -> Intervals {
        let body = &inst.regions[0];
        for (&param, &interval) in body.params.iter().zip(params) {
            let fits = self.function.ty(param) == Type::I64 && is_narrow(interval);
            self.intervals[param.index()] = interval;
            self.facts[param.index()] = if fits { NARROW } else { 0 };
        }
        self.jumps[2 * label.index()] = IncomingJumps::default();
        self.jumps[2 * label.index() + 1] = IncomingJumps { count: 0, intervals: first.into() };
        self.region(body);
        std::mem::take(&mut self.jumps[2 * label.index() + 1].intervals)
    }
}

/// Returns whether the parameter may alternate between two values, as with `p ^ 1` or `1 - p`.
fn alternates(loop_inst: &Inst, param: Value) -> bool {
    loop_inst.regions[0].insts.iter().any(|inst| match inst.op {
        Op::Binary { op: Binary::Xor, .. } => inst.args.contains(&param),
        Op::Binary { op: Binary::Sub, .. } => inst.args[1] == param,
        _ => false,
    })
}

/// Moves each bound that has grown to zero or to the limit of the signed range.
fn widen(before: Interval, now: Interval, ty: Type) -> Interval {
    let [before, now] = [before, now].map(|it| it.read(ty, true));
    let highest = i128::from(ty.mask() >> 1);
    let low = if now.low >= before.low {
        before.low
    } else if now.low >= 0 {
        0
    } else {
        -highest - 1
    };
    Interval {
        low,
        high: if now.high <= before.high { before.high } else { highest },
        zeros: before.zeros.min(now.zeros),
    }
}
