//! Counted loops. An iterator that knows its length at the start, and whose items have no effects,
//! lowers to a few counters that advance together.

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use crate::context::StagingContext;
use crate::control::Construct;
use crate::types::DeviceType;
use crate::values::operand::{Operand, OperandType};
use crate::values::operators::{less_or_equal, less_than, negate};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, all};

type ItemEmitter = Box<dyn Fn(&StagingContext, &[Operand]) -> Values>;

/// An iterator, lowered to the counters of a loop.
pub struct LoopPlan {
    is_empty: Value,
    /// The number of items after the first, as a `u64`, or a `u128` for a range of such integers.
    /// The loop exits *at* the last item, so no counter overflows.
    remaining: Operand,
    /// Each counter's first value and step. A step wraps to count downwards.
    counters: Vec<(Operand, Operand)>,
    /// For each counter, an exclusive unsigned upper bound, if one is known.
    limits: Vec<Option<Operand>>,
    /// The end of a range that counts upwards. A loop that tests against it needs no division, and
    /// shows its bounds to the optimiser.
    end: Option<RangeEnd>,
    /// Emits the current item, given the counters.
    item: ItemEmitter,
}

#[derive(Clone, Copy)]
struct RangeEnd {
    value: Operand,
    is_signed: bool,
    is_included: bool,
}

impl LoopPlan {
    /// Plans a loop over a range of integers.
    pub fn between(
        cx: &StagingContext,
        is_signed: bool,
        start: Operand,
        end: Operand,
        includes_end: bool,
    ) -> Self {
        let compare = if includes_end { less_than } else { less_or_equal };
        let is_empty = compare(cx, is_signed, end, start);
        let mut ir = cx.operands();
        let ty = ir.ty(start);
        let distance = ir.binary(Binary::Sub, end, start);
        let remaining = ir.binary_imm(Binary::Sub, distance, u128::from(!includes_end));
        let count_type = if ty == OperandType::Int128 { ty } else { Type::I64.into() };
        let remaining = ir.resize(remaining, count_type, false);
        let step = ir.constant(ty, 1);
        let limits = vec![if is_signed || includes_end { None } else { Some(end) }];
        let end = Some(RangeEnd { value: end, is_signed, is_included: includes_end });
        Self {
            is_empty,
            remaining,
            counters: vec![(start, step)],
            limits,
            end,
            item: Box::new(|_, counters| counters[0].into_values()),
        }
    }

    /// Plans a loop over `0..len`, whose items `item` emits from the index.
    pub fn indexed(
        cx: &StagingContext,
        len: Value,
        item: impl Fn(&StagingContext, Value) -> Values + 'static,
    ) -> Self {
        let item = move |cx: &StagingContext, counters: &[Operand]| item(cx, counters[0].single());
        Self {
            item: Box::new(item),
            ..Self::between(cx, false, cx.usize(0).into(), len.into(), false)
        }
    }

    /// Returns the counters as they are after this many steps.
    fn counters_after(&self, cx: &StagingContext, steps: Operand) -> Vec<(Operand, Operand)> {
        let moved = |&(first, step): &(Operand, Operand)| {
            let distance = scale_step(cx, step, steps);
            (cx.operands().binary(Binary::Add, first, distance), step)
        };
        self.counters.iter().map(moved).collect()
    }

    pub fn rev(self, cx: &StagingContext) -> Self {
        let mut counters = self.counters_after(cx, self.remaining);
        for (_, step) in &mut counters {
            *step = negate(cx, *step);
        }
        Self { counters, end: None, ..self }
    }

    pub fn step_by(self, cx: &StagingContext, stride: Value) -> Self {
        let is_zero = cx.ir().compare_imm(Compare::Eq, stride, 0);
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, is_zero);
        let [remaining, stride] = same_width(cx, [self.remaining, stride.into()]);
        let scale = |&(first, step): &(Operand, Operand)| (first, scale_step(cx, step, stride));
        let counters = self.counters.iter().map(scale).collect();
        let mut ir = cx.operands();
        // The new step may wrap if its type is narrower, or if it is a product of two strides.
        let (_, step) = self.counters[0];
        let cannot_wrap = ir.as_constant(step) == Some(1) && ir.ty(step).bits() >= 64;
        let end = if cannot_wrap { self.end } else { None };
        let remaining = ir.binary(Binary::UDiv, remaining, stride);
        Self { is_empty, remaining, counters, end, ..self }
    }

    pub fn skip(self, cx: &StagingContext, count: Value) -> Self {
        let [remaining, count] = same_width(cx, [self.remaining, count.into()]);
        let counters = self.counters_after(cx, count);
        let skips_all = less_than(cx, false, remaining, count);
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, skips_all);
        let remaining = cx.operands().binary(Binary::Sub, remaining, count);
        Self { is_empty, remaining, counters, ..self }
    }

    /// Leaves out the last `count` items.
    pub fn skip_last(self, cx: &StagingContext, count: Value) -> Self {
        let counters = self.counters.clone();
        Self { counters, end: None, ..self.skip(cx, count) }
    }

    /// Passes each item through `convert`, which has no effects.
    pub fn map(self, convert: impl Fn(&StagingContext, Values) -> Values + 'static) -> Self {
        let item = self.item;
        Self { item: Box::new(move |cx, counters| convert(cx, item(cx, counters))), ..self }
    }

    pub fn has_items(&self, cx: &StagingContext) -> Value {
        cx.not(self.is_empty)
    }

    /// Emits the first item, which must exist.
    pub fn first(&self, cx: &StagingContext) -> Values {
        (self.item)(cx, &Vec::from_iter(self.counters.iter().map(|counter| counter.0)))
    }

    /// Emits the number of items, as a `usize`.
    pub fn len(&self, cx: &StagingContext) -> Value {
        let zero = cx.usize(0);
        let after_first = cx.operands().resize(self.remaining, Type::I64, false).single();
        let mut ir = cx.ir();
        let count = ir.binary_imm(Binary::Add, after_first, 1);
        ir.select(self.is_empty, zero, count)
    }

    pub fn take(self, cx: &StagingContext, count: Value) -> Self {
        self.zip(cx, Self::indexed(cx, count, |_, _| Values::new()))
    }

    pub fn zip(self, cx: &StagingContext, other: Self) -> Self {
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, other.is_empty);
        let [own, others] = same_width(cx, [self.remaining, other.remaining]);
        let split = self.counters.len();
        Self {
            is_empty,
            remaining: cx.operands().binary(Binary::UMin, own, others),
            counters: [self.counters, other.counters].concat(),
            limits: [self.limits, other.limits].concat(),
            end: None,
            item: Box::new(move |cx, all| {
                [(self.item)(cx, &all[..split]), (other.item)(cx, &all[split..])].into_values()
            }),
        }
    }

    /// Begins the loop, and returns it with the current item.
    pub fn begin(self, cx: &StagingContext) -> (CountedLoop, Values) {
        let last = self.counters_after(cx, self.remaining)[0].0;
        let has_items = cx.not(self.is_empty);
        let (first, steps): (Vec<_>, Vec<_>) = self.counters.into_iter().unzip();
        cx.ir().begin_if(has_items);
        let (label, counters) = cx.operands().begin_loop(&first);
        cx.loop_depth.update(|loops| loops + 1);
        for (&counter, limit) in counters.iter().zip(self.limits) {
            if let (Operand::Single(counter), Some(Operand::Single(limit))) = (counter, limit) {
                cx.counter_limits.borrow_mut().insert(counter, limit);
            }
        }
        let item = (self.item)(cx, &counters);
        let exit = Construct { label, result: <()>::device_layout };
        (CountedLoop { exit, counters, steps, last, end: self.end }, item)
    }
}

/// Extends one of two counts to 128 bits, if the other has that many.
fn same_width(cx: &StagingContext, counts: [Operand; 2]) -> [Operand; 2] {
    let mut ir = cx.operands();
    if ir.ty(counts[0]) == ir.ty(counts[1]) {
        return counts;
    }
    counts.map(|count| ir.resize(count, OperandType::Int128, false))
}

/// Emits `step * count` in the step's type.
fn scale_step(cx: &StagingContext, step: Operand, count: Operand) -> Operand {
    let mut ir = cx.operands();
    let count = ir.resize(count, ir.ty(step), false);
    ir.binary(Binary::Mul, step, count)
}

/// A counted loop that has begun and not yet ended.
pub struct CountedLoop {
    pub exit: Construct,
    counters: Vec<Operand>,
    steps: Vec<Operand>,
    /// The last value of the first counter, which never repeats a value.
    last: Operand,
    end: Option<RangeEnd>,
}

impl CountedLoop {
    /// Advances the counters, emits the exit test, and ends the loop.
    pub fn end(self, cx: &StagingContext) {
        let advance = |(&counter, &step)| cx.operands().binary(Binary::Add, counter, step);
        let next: Vec<_> = self.counters.iter().zip(&self.steps).map(advance).collect();
        let counter = self.counters[0];
        let is_by_one = cx.operands().as_constant(self.steps[0]) == Some(1);
        let has_more = match self.end {
            Some(RangeEnd { value, is_signed, is_included }) if is_by_one => {
                less_than(cx, is_signed, if is_included { counter } else { next[0] }, value)
            }
            // The sum may have wrapped.
            Some(RangeEnd { value, is_signed: false, is_included: false }) => all(
                cx,
                [less_than(cx, false, counter, next[0]), less_than(cx, false, next[0], value)],
            ),
            _ => cx.operands().compare(Compare::Ne, counter, self.last),
        };
        self.exit.leave_unless(cx, has_more);
        cx.operands().end_loop(&next);
        cx.ir().end(&[]);
        cx.loop_depth.update(|loops| loops - 1);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SubsliceKind {
    Chunks,
    Exact,
    Windows,
}

/// Plans a loop over the chunks or windows of a slice.
pub fn plan_subslices(
    cx: &StagingContext,
    slice: RawPlace,
    size: Value,
    kind: SubsliceKind,
) -> LoopPlan {
    let len = slice.len(cx);
    let one = cx.usize(1);
    let min_len = if kind == SubsliceKind::Chunks { one } else { size };
    let stride = if kind == SubsliceKind::Windows { one } else { size };
    let [is_short, is_zero] = [(len, min_len), (size, one)].map(|(a, b)| cx.less(a, b));
    let item = move |cx: &StagingContext, counters: &[Operand]| {
        let start = counters[0].single();
        let mut ir = cx.ir();
        let left = ir.binary(Binary::Sub, len, start);
        let count =
            if kind == SubsliceKind::Chunks { ir.binary(Binary::UMin, left, size) } else { size };
        drop(ir);
        [slice.element_unchecked(cx, start).borrow(cx, false)[0], count].into_values()
    };
    let zero = cx.usize(0);
    let mut ir = cx.ir();
    let last_start = ir.binary(Binary::Sub, len, min_len);
    let is_empty = ir.binary(Binary::Or, is_short, is_zero);
    let remaining = ir.binary(Binary::UDiv, last_start, stride);
    LoopPlan {
        is_empty,
        remaining: remaining.into(),
        counters: vec![(zero.into(), stride.into())],
        limits: vec![None],
        end: None,
        item: Box::new(item),
    }
}
