//! Checked kernels: code that reports what it does wrong, in the launch's fault record.
//!
//! The checks are ordinary IR, added to the optimised module. So they run on every target, and
//! those that intervals prove are dropped like a Rust block's.

mod barriers;
mod clock;
mod extents;
mod guards;
mod legend;
pub mod races;
pub(crate) mod runaway;
mod search;

pub use legend::{Home, Legend, Object, Report};
pub use petrary_target::fault::{CheckLevel, Checks};

use crate::diagnostic::Diagnostic;
use crate::ir::{Builder, FaultKind, Inst, Module, Op, Range, Record, Space, Type, Value, Values};
use crate::passes::{self, extract::drop_unreachable};
use crate::target::{CodeFormat, TargetSpec};

/// Refuses checks that the target cannot make.
pub(crate) fn validate(checks: Checks, target: &TargetSpec) -> Result<(), Diagnostic> {
    if target.can_watch_kernels() {
        return Ok(());
    }
    if checks.level == CheckLevel::Races {
        return Err(Diagnostic::error("only the device `cpu` can look for races"));
    }
    if checks.time_limit_ms.is_some() {
        return Err(Diagnostic::error("only the device `cpu` has a time limit"));
    }
    Ok(())
}

/// Adds what the module's level asks for, unless that has been done. Its kernels from `first_child`
/// on were children, and it has no others.
pub(crate) fn add(module: &mut Module, target: &TargetSpec, first_child: usize) {
    if std::mem::replace(&mut module.legend.checks, module.checks).are_on()
        || module.checks.level == CheckLevel::Off
    {
        return;
    }
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Binary { no_wrap, .. } = &mut inst.op {
                *no_wrap = false;
            }
        });
    }
    let guards = guards::wrap_accesses(module);
    let barrier_looks = runaway::end_loops(module, target);
    extents::test_in(module, &guards, first_child);
    barrier_looks.write(module, target);
    drop_unreachable(module);
    if matches!(target.format, CodeFormat::Cpu(_)) {
        barriers::count_arrivals(module);
    }
    module.functions.iter_mut().for_each(|function| passes::tidy(function, &module.variables));
    passes::drop_needless_checks(module);
    passes::check(module, "adding checks");
}

/// The last step, once loops have been unrolled and proofs have been used.
pub(crate) fn finish(module: &mut Module) {
    runaway::settle(module);
    if module.checks.time_limit_ms.is_some() {
        clock::watch_the_clock(module);
    }
    share_reports(module);
    passes::check(module, "finishing checks");
}

/// One function fills the record, so that a check adds little code.
fn share_reports(module: &mut Module) {
    let mut b = Builder::new("checks.report", &[Type::I64; 4], &[]);
    let mut operands: Values = (0..4).map(|index| b.param(index)).collect();
    operands.extend(work_item(&mut b));
    b.effect(Op::Fault { kind: FaultKind::Check, site: 0 }, &operands);
    let callers = module.functions.len();
    let report = module.add_function(b.finish());
    for function in &mut module.functions[..callers] {
        Builder::rewrite(function, &mut |b, inst| {
            let Op::Fault { kind: FaultKind::Check, site } = inst.op else { return None };
            inst.args.insert(0, b.constant(Type::I64, site.into()));
            inst.op = Op::Call(report);
            None
        });
    }
    drop_unreachable(module);
}

fn work_item(b: &mut Builder) -> [Value; 3] {
    ranges(b, Range::GlobalId)
}

fn ranges(b: &mut Builder, range: Range) -> [Value; 3] {
    [0, 1, 2].map(|d| b.value(Op::Range(range, d), &[], Type::I64))
}

fn is_barrier(inst: &Inst) -> bool {
    matches!(inst.op, Op::Barrier(_))
}

fn is_fault(inst: &Inst) -> bool {
    matches!(inst.op, Op::Fault { .. })
}

pub(crate) fn has_faults(module: &Module) -> bool {
    module.functions.iter().any(|function| function.body.any(&mut is_fault))
}

fn fault_record(b: &mut Builder) -> Value {
    b.value(Op::Record(Record::Faults), &[], Type::Ptr(Space::Global))
}

/// Runs `then` where the condition holds.
fn when(b: &mut Builder, condition: Value, then: impl FnOnce(&mut Builder)) {
    b.begin_if(condition);
    then(b);
    b.end(&[]);
}

fn zeros(b: &mut Builder, types: impl IntoIterator<Item = Type>) -> Values {
    types.into_iter().map(|ty| b.constant(ty, 0)).collect()
}

fn return_zeros(b: &mut Builder) {
    let results = zeros(b, b.function.results.clone());
    b.ret(&results);
}
