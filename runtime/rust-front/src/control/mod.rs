//! Control flow. `if`, loops and labelled blocks are flat begin and end calls, not closures, so
//! that `return` and `break` can leave any of them.

pub(crate) mod iterators;
pub(crate) mod pattern;

use petrary_jit::ir::Label;

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::values::raw::{to_merge_types, zeros};
use crate::values::typed::{TypeToken, TypedValue};

/// A block, `if` or loop that has begun and not yet ended, and that yields a `T`.
pub struct TypedConstruct<T> {
    label: Label,
    result: TypeToken<T>,
}

impl<T: DeviceType> TypedConstruct<T> {
    pub(crate) fn new(label: Label, result: TypeToken<T>) -> Self {
        Self { label, result }
    }

    pub fn begin_if(
        result: TypeToken<T>,
        condition: TypedValue<bool>,
        cx: &StagingContext,
    ) -> Self {
        Self::new(cx.ir().begin_if(condition.values[0]), result)
    }

    pub fn begin_block(result: TypeToken<T>, cx: &StagingContext) -> Self {
        Self::new(cx.ir().begin_block(), result)
    }

    pub fn begin_loop(result: TypeToken<T>, cx: &StagingContext) -> Self {
        cx.loop_depth.update(|loops| loops + 1);
        Self::new(cx.ir().begin_loop(&[]).0, result)
    }

    /// Jumps to the end of the construct, which then yields `result`.
    pub fn leave(&self, result: TypedValue<T>, cx: &StagingContext) {
        let values = to_merge_types(cx, &T::device_layout(), &result.values);
        cx.ir().break_to(self.label, &values);
    }

    pub fn leave_with_zeros(&self, cx: &StagingContext) {
        self.leave(self.result.zeros(cx), cx);
    }

    pub fn leave_unless(&self, condition: TypedValue<bool>, cx: &StagingContext) {
        cx.ir().begin_if(condition.values[0]);
        cx.ir().begin_else(&[]);
        self.leave_with_zeros(cx);
        cx.ir().end(&[]);
    }

    /// Begins the `else` region of an `if`. The first region must have been left already.
    pub fn begin_else(&self, cx: &StagingContext) {
        cx.ir().begin_else(&[]);
    }

    /// Ends the construct and returns its result, which is zeros if the last region falls through.
    pub fn end(&self, cx: &StagingContext) -> TypedValue<T> {
        let zeros = zeros(cx, &T::device_layout());
        TypedValue::new(cx.ir().end(&zeros))
    }

    pub fn end_loop(&self, cx: &StagingContext) -> TypedValue<T> {
        cx.ir().continue_to(self.label, &[]);
        cx.loop_depth.update(|loops| loops - 1);
        self.end(cx)
    }
}
