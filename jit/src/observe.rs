//! Reports the compiler's stages to a timeline, and the IR after each pass to `tracing`.

use std::sync::OnceLock;

use crate::ir::{Function, Module, text};

/// The `tracing` target of the events that hold IR. Each has the fields `pass` and `ir`.
const PASSES: &str = "petrary::passes";

/// Callbacks for the begin and end of each stage, which run on the compiling thread. Stages nest.
pub struct Listener {
    pub begin: fn(&'static str),
    pub end: fn(),
}

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Sets the process's listener. Only the first call has an effect.
pub fn listen(listener: Listener) {
    _ = LISTENER.set(listener);
}

/// Runs `work` as a named stage of a compilation.
pub fn stage<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let _span = tracing::debug_span!(target: "petrary::compiler", "stage", name).entered();
    let Some(Listener { begin, end }) = LISTENER.get() else { return work() };
    begin(name);
    let result = work();
    end();
    result
}

/// Runs a pass over a function, and logs the function if it has changed.
pub(crate) fn pass<T>(
    name: &str,
    function: &mut Function,
    run: impl FnOnce(&mut Function) -> T,
) -> T {
    watch(name, function, text::print_function, run)
}

/// Runs a pass over each function of a module, as [`pass`] does.
pub(crate) fn function_pass(name: &str, module: &mut Module, run: impl Fn(&mut Function)) {
    for function in &mut module.functions {
        pass(name, function, &run);
    }
}

/// Runs a pass over a whole module, and logs the module if it has changed.
pub(crate) fn module_pass<T>(
    name: &str,
    module: &mut Module,
    run: impl FnOnce(&mut Module) -> T,
) -> T {
    watch(name, module, text::print, run)
}

/// Runs a pass, and logs the IR if it has changed. `print` prints the part that the pass may
/// change.
pub(crate) fn watch<Ir, T>(
    pass: &str,
    ir: &mut Ir,
    print: impl Fn(&Ir) -> String,
    run: impl FnOnce(&mut Ir) -> T,
) -> T {
    let before = tracing::enabled!(target: PASSES, tracing::Level::TRACE).then(|| print(ir));
    let outcome = run(ir);
    if let Some(before) = before {
        let after = print(ir);
        if after != before {
            tracing::trace!(target: PASSES, pass, ir = after);
        }
    }
    outcome
}

/// Logs the module as it is after the named pass.
pub(crate) fn show(pass: &str, module: &Module) {
    tracing::trace!(target: PASSES, pass, ir = text::print(module));
}
