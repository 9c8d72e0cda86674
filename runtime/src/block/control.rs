//! Control flow. `if`, loops and labelled blocks are flat begin and end calls, not closures, so
//! that `return` and `break` can leave any of them.

use petrary_jit::ir::Label;

use super::context::Context;
use super::item::{joinable, zeros};
use super::types::Staged;
use super::value::{Ty, Val};

/// A block, `if` or loop that has begun and not yet ended, and that yields a `T`.
pub struct Exit<T> {
    label: Label,
    result: Ty<T>,
}

impl<T: Staged> Exit<T> {
    pub(super) fn new(label: Label, result: Ty<T>) -> Self {
        Self { label, result }
    }

    pub fn of_if(result: Ty<T>, condition: Val<bool>, cx: &Context) -> Self {
        Self::new(cx.ir().begin_if(condition.values[0]), result)
    }

    pub fn of_block(result: Ty<T>, cx: &Context) -> Self {
        Self::new(cx.ir().begin_block(), result)
    }

    pub fn of_loop(result: Ty<T>, cx: &Context) -> Self {
        cx.loops.update(|loops| loops + 1);
        Self::new(cx.ir().begin_loop(&[]).0, result)
    }

    /// Jumps to the end of the construct, which then yields `result`.
    pub fn leave(&self, result: Val<T>, cx: &Context) {
        let values = joinable(cx, &T::device_shape(), &result.values);
        cx.ir().break_to(self.label, &values);
    }

    pub fn leave_with_zeros(&self, cx: &Context) {
        self.leave(self.result.zeros(cx), cx);
    }

    pub fn leave_unless(&self, condition: Val<bool>, cx: &Context) {
        cx.ir().begin_if(condition.values[0]);
        cx.ir().begin_else(&[]);
        self.leave_with_zeros(cx);
        cx.ir().end(&[]);
    }

    /// Begins the `else` region of an `if`. The first region must have been left already.
    pub fn begin_else(&self, cx: &Context) {
        cx.ir().begin_else(&[]);
    }

    /// Ends the construct and returns its result, which is zeros if the last region falls through.
    pub fn end(&self, cx: &Context) -> Val<T> {
        let zeros = zeros(cx, &T::device_shape());
        Val::new(cx.ir().end(&zeros))
    }

    pub fn end_loop(&self, cx: &Context) -> Val<T> {
        cx.ir().continue_to(self.label, &[]);
        cx.loops.update(|loops| loops - 1);
        self.end(cx)
    }
}
