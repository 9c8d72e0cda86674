//! Tells whoever watches which stage the compiler is in, and what each pass has made.

use std::sync::OnceLock;

use crate::ir::{Function, Module, text};

/// The target of the events that hold IR. Each has the fields `pass` and `ir`.
const PASSES: &str = "petrary::passes";

/// Hears of stages on the thread that runs them. They nest.
pub struct Listener {
    pub begin: fn(&'static str),
    pub end: fn(),
}

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// A process has one listener: the first.
pub fn listen(listener: Listener) {
    _ = LISTENER.set(listener);
}

pub fn stage<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let _span = tracing::debug_span!(target: "petrary::compiler", "stage", name).entered();
    let Some(Listener { begin, end }) = LISTENER.get() else { return work() };
    begin(name);
    let made = work();
    end();
    made
}

/// Runs a pass over a function, and shows the function if it has changed.
pub(crate) fn pass<T>(
    name: &str,
    function: &mut Function,
    run: impl FnOnce(&mut Function) -> T,
) -> T {
    watch(name, function, text::print_function, run)
}

/// As [`pass`], for one that may change any function, or what they share.
pub(crate) fn module_pass<T>(
    name: &str,
    module: &mut Module,
    run: impl FnOnce(&mut Module) -> T,
) -> T {
    watch(name, module, text::print, run)
}

/// `print` gives the part of the IR that the pass may change.
pub(crate) fn watch<Ir, T>(
    pass: &str,
    ir: &mut Ir,
    print: impl Fn(&Ir) -> String,
    run: impl FnOnce(&mut Ir) -> T,
) -> T {
    let before = tracing::enabled!(target: PASSES, tracing::Level::TRACE).then(|| print(ir));
    let outcome = run(ir);
    if let Some(after) = before.and_then(|before| Some(print(ir)).filter(|after| *after != before))
    {
        tracing::trace!(target: PASSES, pass, ir = after);
    }
    outcome
}

pub(crate) fn show(pass: &str, module: &Module) {
    tracing::trace!(target: PASSES, pass, ir = text::print(module));
}
