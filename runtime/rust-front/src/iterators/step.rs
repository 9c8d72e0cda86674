//! `next` and `next_back`, which take one item from an iterator and leave the rest in it.

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use super::increment;
use super::model::{Adapter, IteratorModel, Kind};
use crate::calls::CallArguments;
use crate::context::StagingContext;
use crate::control::Construct;
use crate::types::layout::TypeLayout;
use crate::values::operators::{less_or_equal, less_than};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, optional, zeros};

impl IteratorModel {
    /// Emits `next`, or `next_back`, and returns the `Option`. The iterator must be in memory.
    pub(crate) fn step(&self, cx: &StagingContext, this: &RawPlace, is_back: bool) -> Values {
        let part = |index| this.field_at(cx, index);
        match &self.kind {
            Kind::Range { includes_end } => step_range(cx, this, *includes_end, is_back),
            Kind::Slice => step_slice(cx, this, is_back),
            Kind::Unbounded => {
                let start = part(0).load(cx).values;
                part(0).update(cx, |start| cx.operands().binary_imm(Binary::Add, start, 1));
                some(cx, start)
            }
            Kind::Rev(inner) => inner.step(cx, &part(Adapter::INNER), !is_back),
            Kind::Borrowed(inner) => inner.step(cx, &this.load(cx).referent(cx), is_back),
            Kind::Copied(inner) => {
                // The reference in a `None` is invalid, so loading through it gives zeros.
                let next = inner.step(cx, &part(Adapter::INNER), is_back);
                let item = inner.item_value(next[1..].into()).referent(cx).load(cx);
                (next[0], item.values).into_values()
            }
            Kind::Stepped(next) if !is_back => {
                let layout = TypeLayout::reference_to(this.layout.clone());
                let receiver = RawValue { layout, values: this.clone().borrow(cx, true) };
                next(cx, CallArguments::new(vec![receiver]))
            }
            _ => {
                // Leaving this block with zeros gives `None`.
                let exit = Construct::begin_block(cx, self.option);
                let item = self.take_item(cx, this, is_back, exit);
                exit.leave(cx, &some(cx, item));
                exit.end(cx).values()
            }
        }
    }

    /// Takes an item from the iterator, or leaves `exit` if there is none.
    fn take_item(
        &self,
        cx: &StagingContext,
        this: &RawPlace,
        is_back: bool,
        exit: Construct,
    ) -> Values {
        let part = |index| this.field_at(cx, index);
        let number = |index| part(index).load(cx).scalar();
        let take_from = |inner: &Self, index| -> Values {
            let next = inner.step(cx, &part(index), is_back);
            exit.leave_unless(cx, next[0]);
            next[1..].into()
        };
        match &self.kind {
            Kind::Enumerate(inner) => {
                let item = take_from(inner, Adapter::INNER);
                let count = if is_back {
                    let before = inner.len(cx, &part(Adapter::INNER));
                    let first = number(Adapter::FRONT);
                    cx.ir().binary(Binary::Add, first, before)
                } else {
                    increment(cx, &part(Adapter::FRONT))
                };
                (count, item).into_values()
            }
            _ if self.is_counted() => {
                let plan = self.plan(cx, this);
                let plan = if is_back { plan.rev(cx) } else { plan };
                exit.leave_unless(cx, plan.has_items(cx));
                increment(cx, &part(if is_back { Adapter::BACK } else { Adapter::FRONT }));
                plan.first(cx)
            }
            Kind::Map(inner) => {
                self.apply(cx, inner, &part(Adapter::OTHER), take_from(inner, Adapter::INNER)).1
            }
            Kind::Filter(inner) | Kind::FilterMap(inner) => {
                let search = Construct::begin_loop(cx, self.item);
                let item = take_from(inner, Adapter::INNER);
                let (is_kept, item) = self.apply(cx, inner, &part(Adapter::OTHER), item);
                cx.if_then(is_kept.expect("it is a filter"), || search.leave(cx, &item));
                search.end_loop(cx).values()
            }
            Kind::Chain(first, second) => {
                // Each half, with its field and the flag that says that it has ended.
                let mut halves = [
                    (first, Adapter::INNER, Adapter::FRONT),
                    (second, Adapter::OTHER, Adapter::BACK),
                ];
                if is_back {
                    halves.reverse();
                }
                let [(near, near_field, near_flag), (far, far_field, far_flag)] = halves;
                cx.if_then(is_zero(cx, number(near_flag)), || {
                    let next = near.step(cx, &part(near_field), is_back);
                    cx.if_then(next[0], || exit.leave(cx, &next));
                    increment(cx, &part(near_flag));
                });
                exit.leave_unless(cx, is_zero(cx, number(far_flag)));
                take_from(far, far_field)
            }
            Kind::Zip(first, second) if !is_back => {
                [take_from(first, Adapter::INNER), take_from(second, Adapter::OTHER)].into_values()
            }
            Kind::Take(inner) if !is_back => {
                exit.leave_unless(cx, cx.less(number(Adapter::FRONT), number(Adapter::OTHER)));
                increment(cx, &part(Adapter::FRONT));
                take_from(inner, Adapter::INNER)
            }
            Kind::Skip(inner) | Kind::StepBy(inner) if !is_back => {
                // `front` says whether the first item has been asked for.
                let is_first = is_zero(cx, number(Adapter::FRONT));
                part(Adapter::FRONT).store(cx, &[cx.usize(1)]);
                let argument = number(Adapter::OTHER);
                let zero = cx.usize(0);
                let to_skip = if matches!(self.kind, Kind::Skip(_)) {
                    cx.ir().select(is_first, argument, zero)
                } else {
                    exit.leave_unless(cx, cx.less(zero, argument));
                    let between = cx.ir().binary_imm(Binary::Sub, argument, 1);
                    cx.ir().select(is_first, zero, between)
                };
                let skipped = RawPlace::variable(cx, RawValue::usize(zero));
                let search = Construct::begin_loop(cx, self.item);
                let item = take_from(inner, Adapter::INNER);
                let is_early = cx.less(increment(cx, &skipped), to_skip);
                cx.if_then(cx.not(is_early), || search.leave(cx, &item));
                search.end_loop(cx).values()
            }
            _ => {
                cx.report_error(
                    "a device cannot step backwards through this iterator; put `rev` earlier",
                );
                zeros(cx, &(self.item)())
            }
        }
    }
}

fn some(cx: &StagingContext, item: Values) -> Values {
    (cx.ir().bool(true), item).into_values()
}

fn is_zero(cx: &StagingContext, number: Value) -> Value {
    cx.ir().compare_imm(Compare::Eq, number, 0)
}

fn step_range(cx: &StagingContext, range: &RawPlace, includes_end: bool, is_back: bool) -> Values {
    let places = [0, 1].map(|index| range.field_at(cx, index));
    let is_signed = places[0].layout.is_signed();
    let [start, end] = places.each_ref().map(|place| place.load(cx).operand());
    let is_before = less_than(cx, is_signed, start, end);
    let has_item = if includes_end { less_or_equal(cx, is_signed, start, end) } else { is_before };
    let mut ir = cx.operands();
    let [after_start, before_end] =
        [ir.binary_imm(Binary::Add, start, 1), ir.binary_imm(Binary::Sub, end, 1)];
    let moved = if is_back { [start, before_end] } else { [after_start, end] };
    // An inclusive range ends as `1..=0`, since its last item may be the type's least or greatest.
    let ended = if includes_end {
        [1, 0].map(|bits| ir.constant(ir.ty(start), bits))
    } else {
        [start, end]
    };
    let rest = [0, 1].map(|index| ir.select(is_before, moved[index], ended[index]));
    drop(ir);
    for (place, value) in places.iter().zip(rest) {
        place.store(cx, &value.into_values());
    }
    let last = if includes_end { end } else { before_end };
    optional(cx, has_item, &if is_back { last } else { start }.into_values())
}

fn step_slice(cx: &StagingContext, this: &RawPlace, is_back: bool) -> Values {
    let slice = this.clone().autoderef(cx);
    let len = slice.len(cx);
    let has_item = cx.less(cx.usize(0), len);
    let taken = cx.ir().resize(has_item, Type::I64, false);
    let rest_len = cx.ir().binary(Binary::Sub, len, taken);
    let address = |index| slice.element_unchecked(cx, index).borrow(cx, false)[0];
    let start = address(cx.usize(0));
    let (item, rest) = if is_back { (address(rest_len), start) } else { (start, address(taken)) };
    this.store(cx, &[rest, rest_len]);
    [has_item, item, has_item].into_values()
}
