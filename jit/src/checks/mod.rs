//! Checked kernels: code that reports its own errors in the launch's fault record.
//!
//! The checks are ordinary IR, added to the optimised module. So they run on every target, and
//! those that interval analysis proves are dropped, like a Rust block's.

pub(crate) mod barriers;
mod extents;
pub(crate) mod fault_exits;
mod guards;
pub(crate) mod images;
mod object_table;
mod objects;
pub mod races;
mod report;
mod time_limit;

use petrary_target::fault::{CheckLevel, Checks};
use petrary_target::target::TargetSpec;
pub use report::{CheckReport, CheckTable, CheckedObject, ObjectSize};
pub(crate) use time_limit::add_time_limit;

use crate::diagnostic::Diagnostic;
use crate::ir::{
    Builder, CheckMemory, FaultKind, Inst, Module, Op, RangeQuery, Space, Type, Value, Values,
};
use crate::passes::{self, extract::drop_unreachable};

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

/// Adds the checks that the module's level asks for, and returns their sites and objects. The
/// kernels from `first_child` on are lowered children, and the module must have no others.
pub(crate) fn add(module: &mut Module, target: &TargetSpec, first_child: usize) -> CheckTable {
    let mut check_table = CheckTable::new(module.checks);
    if module.checks.level == CheckLevel::Off {
        return check_table;
    }
    // A checked kernel may overflow, and must still compute the addresses that it checks.
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Binary { no_wrap, .. } = &mut inst.op {
                *no_wrap = false;
            }
        });
    }
    images::add_sites(module, &mut check_table);
    let guards = guards::wrap_accesses(module, &mut check_table);
    let barrier_polls = fault_exits::add_exits(module, target);
    extents::add_conditions(module, &guards, first_child, &mut check_table);
    barrier_polls.write(module, target);
    drop_unreachable(module);
    if target.runs_groups_on_threads() {
        barriers::count_arrivals(module, &mut check_table);
    }
    passes::clean_up_module(module);
    passes::drop_proved_checks(module);
    passes::debug_verify(module, "adding checks");
    check_table
}

/// Replaces each failed check's `fault` with a call of one function, so that a check adds little
/// code. It is the last step, after unrolling and proofs.
pub(crate) fn share_reports(module: &mut Module) {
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
    passes::debug_verify(module, "finishing checks");
}

fn work_item(b: &mut Builder) -> [Value; 3] {
    ranges(b, RangeQuery::GlobalId)
}

fn ranges(b: &mut Builder, range: RangeQuery) -> [Value; 3] {
    [0, 1, 2].map(|d| b.value(Op::Range(range, d), &[], Type::I64))
}

fn is_barrier(inst: &Inst) -> bool {
    matches!(inst.op, Op::Barrier(_))
}

fn is_fault(inst: &Inst) -> bool {
    matches!(inst.op, Op::Fault { .. })
}

fn fault_record(b: &mut Builder) -> Value {
    b.value(Op::Record(CheckMemory::Faults), &[], Type::Ptr(Space::Global))
}

/// Emits an `if` whose true branch `then` writes.
fn emit_if(b: &mut Builder, condition: Value, then: impl FnOnce(&mut Builder)) {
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
