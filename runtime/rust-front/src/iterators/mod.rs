//! Iterators, and `for` loops over them.
//!
//! Each iterator type describes itself as an [`IteratorModel`]. A loop over it is counted if it can
//! be (`plan`), and otherwise calls `next` (`step`). The adapters that only select or change items
//! stay in the loop of their source either way.

mod model;
mod plan;
mod std_types;
mod step;

use std::mem::ManuallyDrop;

use petrary_jit::ir::{Binary, Value, Values};

use self::model::Kind;
pub use self::model::{Adapter, IteratorModel};
use self::plan::CountedLoop;
pub(crate) use self::std_types::peek;
use crate::calls::closure::for_many_calls;
use crate::context::StagingContext;
use crate::control::{Construct, TypedConstruct};
use crate::types::DeviceType;
use crate::types::layout::{LayoutKind, LayoutOf, TypeLayout};
use crate::values::handles::{ErasedValue, ValueHandle};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, zeros};
use crate::values::typed::{TypeToken, TypedValue, coerce};

/// An iterator that a device can run.
#[diagnostic::on_unimplemented(
    message = "a device cannot step through a `{Self}`",
    note = "it has ranges of integers, the iterators of arrays, slices and `Option`, the usual \
         adapters, and impls of `Iterator` that have `#[device]`"
)]
pub trait DeviceIterator: DeviceType + Iterator<Item: DeviceType> {
    fn device_model() -> IteratorModel;
}

/// A loop over an iterator that has begun and not yet ended.
struct OpenLoop {
    exit: Construct,
    counted: Option<CountedLoop>,
    /// The number of `if`s of filters that are open around the loop's body.
    filters: usize,
}

impl OpenLoop {
    fn end(self, cx: &StagingContext) {
        for _ in 0..self.filters {
            cx.ir().end(&[]);
        }
        match self.counted {
            Some(counted) => counted.end(cx),
            None => _ = self.exit.end_loop(cx),
        }
    }

    fn only_if(self, cx: &StagingContext, condition: Value) -> Self {
        cx.ir().begin_if(condition);
        Self { filters: self.filters + 1, ..self }
    }
}

impl IteratorModel {
    /// Begins a loop that consumes the iterator, and returns it with the current item.
    fn begin(&self, cx: &StagingContext, this: RawPlace) -> (OpenLoop, Values) {
        if self.is_counted() {
            let (counted, item) = self.plan(cx, &this).begin(cx);
            return (OpenLoop { exit: counted.exit, counted: Some(counted), filters: 0 }, item);
        }
        let part = |index| this.field_at(cx, index);
        match &self.kind {
            Kind::Map(inner) | Kind::Filter(inner) | Kind::FilterMap(inner) => {
                let function = for_many_calls(cx, part(Adapter::OTHER));
                let (open, item) = inner.begin(cx, part(Adapter::INNER));
                match self.apply(cx, inner, &function, item) {
                    (Some(is_kept), item) => (open.only_if(cx, is_kept), item),
                    (None, item) => (open, item),
                }
            }
            Kind::Copied(inner) => {
                let (open, item) = inner.begin(cx, part(Adapter::INNER));
                (open, inner.item_value(item).referent(cx).load(cx).values)
            }
            Kind::Enumerate(inner) => {
                let count = RawPlace::variable(cx, part(Adapter::FRONT).load(cx));
                let (open, item) = inner.begin(cx, part(Adapter::INNER));
                (open, [increment(cx, &count).into_values(), item].into_values())
            }
            _ => {
                let this = this.into_writable(cx);
                let exit = Construct::begin_loop(cx, <()>::device_layout);
                let next = self.step(cx, &this, false);
                exit.leave_unless(cx, next[0]);
                (OpenLoop { exit, counted: None, filters: 0 }, next[1..].into())
            }
        }
    }

    /// Emits a loop that consumes the iterator.
    pub(crate) fn for_each(
        &self,
        cx: &StagingContext,
        this: RawValue,
        body: impl FnOnce(RawValue),
    ) {
        let (open, item) = self.begin(cx, RawPlace::unspilled(cx, this));
        body(self.item_value(item));
        open.end(cx);
    }
}

/// Adds one to the `usize` in a place, and returns what it was.
fn increment(cx: &StagingContext, count: &RawPlace) -> Value {
    let before = count.load(cx).scalar();
    let after = cx.ir().binary_imm(Binary::Add, before, 1);
    count.store(cx, &[after]);
    before
}

/// A `for` loop that has begun and not yet ended.
pub struct OpenForLoop {
    pub exit: TypedConstruct<()>,
    /// Only `end` frees this, so that a builder has nothing to drop.
    state: ManuallyDrop<Box<OpenLoop>>,
}

impl OpenForLoop {
    fn begin(
        cx: &StagingContext,
        items: ErasedValue,
        layout: LayoutOf,
        model: fn() -> IteratorModel,
    ) -> (Self, ValueHandle) {
        let layout = layout();
        let values = into_iterator(cx, items.raw(), &layout);
        let (open, item) = model().begin(cx, RawPlace::unspilled(cx, RawValue { layout, values }));
        let exit = TypedConstruct(open.exit, TypeToken::default());
        (Self { exit, state: ManuallyDrop::new(Box::new(open)) }, ValueHandle::new(item))
    }

    pub fn end(self, cx: &StagingContext) {
        ManuallyDrop::into_inner(self.state).end(cx);
    }
}

/// Begins a `for` loop, and returns it with the current item.
pub fn begin_for<I: IntoIterator<IntoIter: DeviceIterator> + DeviceType>(
    items: TypedValue<I>,
    cx: &StagingContext,
) -> (OpenForLoop, TypedValue<I::Item>) {
    let layout = I::IntoIter::device_layout;
    let (open, item) = OpenForLoop::begin(cx, items.erased(), layout, I::IntoIter::device_model);
    (open, TypedValue::of(item))
}

/// Emits `into_iter`, whose result has the layout `iterator`.
pub(crate) fn into_iterator(cx: &StagingContext, items: RawValue, iterator: &TypeLayout) -> Values {
    let is_reference = matches!(items.layout.kind, LayoutKind::Reference { .. });
    let is_array = matches!(items.layout.kind, LayoutKind::Array(..));
    if items.layout.id == iterator.id {
        items.values
    } else if is_array || items.layout.is_option() {
        Adapter::values(cx, items.values, ())
    } else if is_reference && items.layout.behind_references().element().is_some() {
        coerce(cx, items, iterator)
    } else {
        cx.report_error("this goes through an impl of `IntoIterator`, which a device cannot run");
        zeros(cx, iterator)
    }
}
