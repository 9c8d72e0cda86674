//! Control flow. `if`, loops and labelled blocks are flat begin and end calls, not closures, so
//! that `return` and `break` can leave any of them.

pub(crate) mod pattern;
pub(crate) mod question_mark;

use petrary_jit::ir::{Label, Value};

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::LayoutOf;
use crate::values::handles::ValueHandle;
use crate::values::raw::{to_merge_types, zeros};
use crate::values::typed::{TypeToken, TypedValue};

/// A block, `if` or loop that has begun and not yet ended, with the layout of what it yields.
#[derive(Clone, Copy)]
pub(crate) struct Construct {
    pub label: Label,
    pub result: LayoutOf,
}

impl Construct {
    fn begin_if(cx: &StagingContext, result: LayoutOf, condition: TypedValue<bool>) -> Self {
        Self { label: cx.ir().begin_if(condition.condition()), result }
    }

    pub(crate) fn begin_block(cx: &StagingContext, result: LayoutOf) -> Self {
        Self { label: cx.ir().begin_block(), result }
    }

    pub(crate) fn begin_loop(cx: &StagingContext, result: LayoutOf) -> Self {
        cx.loop_depth.update(|loops| loops + 1);
        Self { label: cx.ir().begin_loop(&[]).0, result }
    }

    pub(crate) fn leave(self, cx: &StagingContext, values: &[Value]) {
        let values = to_merge_types(cx, &(self.result)(), values);
        cx.ir().break_to(self.label, &values);
    }

    fn leave_with(self, cx: &StagingContext, value: ValueHandle) {
        self.leave(cx, &value.values());
    }

    fn leave_with_zeros(self, cx: &StagingContext) {
        self.leave(cx, &zeros(cx, &(self.result)()));
    }

    /// Leaves the construct with zeros, unless the condition holds.
    pub(crate) fn leave_unless(self, cx: &StagingContext, condition: Value) {
        cx.ir().begin_if(condition);
        cx.ir().begin_else(&[]);
        self.leave_with_zeros(cx);
        cx.ir().end(&[]);
    }

    fn require(self, cx: &StagingContext, condition: TypedValue<bool>) {
        self.leave_unless(cx, condition.condition());
    }

    fn begin_else(self, cx: &StagingContext) {
        cx.ir().begin_else(&[]);
    }

    pub(crate) fn end(self, cx: &StagingContext) -> ValueHandle {
        let zeros = zeros(cx, &(self.result)());
        ValueHandle::new(cx.ir().end(&zeros))
    }

    pub(crate) fn end_loop(self, cx: &StagingContext) -> ValueHandle {
        cx.ir().continue_to(self.label, &[]);
        cx.loop_depth.update(|loops| loops - 1);
        self.end(cx)
    }
}

/// A block, `if` or loop that has begun and not yet ended, and that yields a `T`.
pub struct TypedConstruct<T>(pub(crate) Construct, pub(crate) TypeToken<T>);

impl<T: DeviceType> TypedConstruct<T> {
    pub fn begin_if(
        result: TypeToken<T>,
        condition: TypedValue<bool>,
        cx: &StagingContext,
    ) -> Self {
        Self(Construct::begin_if(cx, T::device_layout, condition), result)
    }

    pub fn begin_block(result: TypeToken<T>, cx: &StagingContext) -> Self {
        Self(Construct::begin_block(cx, T::device_layout), result)
    }

    pub fn begin_loop(result: TypeToken<T>, cx: &StagingContext) -> Self {
        Self(Construct::begin_loop(cx, T::device_layout), result)
    }

    /// Jumps to the end of the construct, which then yields `result`.
    pub fn leave(&self, result: TypedValue<T>, cx: &StagingContext) {
        self.0.leave_with(cx, result.handle);
    }

    pub fn leave_with_zeros(&self, cx: &StagingContext) {
        self.0.leave_with_zeros(cx);
    }

    pub fn leave_unless(&self, condition: TypedValue<bool>, cx: &StagingContext) {
        self.0.require(cx, condition);
    }

    /// Begins the `else` region of an `if`. The first region must have been left already.
    pub fn begin_else(&self, cx: &StagingContext) {
        self.0.begin_else(cx);
    }

    /// Ends the construct and returns its result, which is zeros if the last region falls through.
    pub fn end(&self, cx: &StagingContext) -> TypedValue<T> {
        TypedValue::of(self.0.end(cx))
    }

    pub fn end_loop(&self, cx: &StagingContext) -> TypedValue<T> {
        TypedValue::of(self.0.end_loop(cx))
    }
}
