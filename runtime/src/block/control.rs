//! `if`, loops and labelled blocks, as flat begin and end calls, so that any of them can be left from within.

use std::marker::PhantomData;

use petrary_jit::ir::Label;

use super::context::Context;
use super::runaway::Watch;
use super::value::{Staged, Val};

/// The end of an open construct that gives an `S`.
pub struct Exit<S> {
    label: Label,
    /// Of a `while` or `loop`.
    watch: Option<Watch>,
    result: PhantomData<S>,
}

impl<S: Staged> Exit<S> {
    pub(super) fn new(label: Label) -> Self {
        Self { label, watch: None, result: PhantomData }
    }

    pub fn of_if(condition: Val<bool>, cx: &Context) -> Self {
        Self::new(cx.ir().begin_if(condition.value))
    }

    pub fn of_block(cx: &Context) -> Self {
        Self::new(cx.ir().begin_block())
    }

    pub fn of_loop(cx: &Context) -> Self {
        let watch = Some(cx.faults.watch(&mut cx.ir()));
        Self { watch, ..Self::of_counted_loop(cx) }
    }

    /// One that cannot run away, and so is spared the cost of counting its faults.
    pub fn of_counted_loop(cx: &Context) -> Self {
        Self::new(cx.ir().begin_loop(&[]).0)
    }

    pub fn leave(&self, cx: &Context, result: S) {
        cx.ir().break_to(self.label, &result.values());
    }

    /// Once the first region of an `if` has been left.
    pub fn begin_else(&self, cx: &Context) {
        cx.ir().begin_else(&[]);
    }

    /// Once the last region has been left.
    pub fn end(&self, cx: &Context) -> S {
        let mut ir = cx.ir();
        // This never runs, but gives the construct its types even if nothing else leaves it.
        let zeros = S::zeros(&mut ir).values();
        S::from_values(&mut ir.end(&zeros).into_iter())
    }

    pub fn end_loop(&self, cx: &Context) -> S {
        if let Some(has_run_away) = self.watch.and_then(|watch| cx.faults.are_too_many(&mut cx.ir(), watch)) {
            let mut ir = cx.ir();
            ir.begin_if(has_run_away);
            let zeros = S::zeros(&mut ir).values();
            ir.break_to(self.label, &zeros);
            ir.end(&[]);
        }
        cx.ir().continue_to(self.label, &[]);
        self.end(cx)
    }
}

impl Exit<()> {
    pub fn leave_unless(&self, cx: &Context, condition: Val<bool>) {
        let mut ir = cx.ir();
        ir.begin_if(condition.value);
        ir.begin_else(&[]);
        ir.break_to(self.label, &[]);
        ir.end(&[]);
    }
}
