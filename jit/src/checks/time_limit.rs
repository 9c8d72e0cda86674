//! The time limit: ends all loops once a launch's time is up.

use petrary_target::fault::{CLOCK_OFFSET, ClockState};

use super::report::{CheckSite, CheckTable};
use super::{emit_if, fault_record, return_zeros, zeros};
use crate::analysis::calls::transitively_holds;
use crate::ir::{AccessFlags, AtomicOp, Builder, Compare, FaultKind, Module, Op, Type};

/// Makes a work-item return at the next iteration of a loop once the time is up. It also returns
/// wherever it might use the unfinished work of one that has returned: after a call, and after a
/// barrier.
pub fn add_time_limit(module: &mut Module, check_table: &mut CheckTable) {
    let may_stop = transitively_holds(module, |inst| matches!(inst.op, Op::Loop(_)));
    for (index, function) in module.functions.iter_mut().enumerate() {
        let is_kernel = module.kernels.iter().any(|kernel| kernel.function.index() == index);
        let mut is_start = is_kernel;
        let mut due = is_kernel.then_some(function.pos);
        Builder::rewrite(function, &mut |b, inst| {
            if let Some(pos) = due.take() {
                poll_clock(b, check_table.add_site(pos, CheckSite::Clock), is_start);
                is_start = false;
            }
            let is_due = matches!(inst.op, Op::Loop(_) | Op::Barrier(_))
                || matches!(inst.op, Op::Call(callee) if may_stop[callee.index()]);
            due = is_due.then_some(if inst.pos.line == 0 { b.function.pos } else { inst.pos });
            None
        });
    }
}

/// Emits the test of the clock. At a kernel's start, it also starts the clock.
fn poll_clock(b: &mut Builder, site: u32, is_start: bool) {
    let record = fault_record(b);
    let clock = b.offset_imm(record, CLOCK_OFFSET as i64);
    // Unlike an atomic, a load gives all lanes the same value, so no loop comes to need masks.
    let state = b.value(
        Op::Load(AccessFlags { volatile: true, ..AccessFlags::aligned(4) }),
        &[clock],
        Type::I32,
    );
    if is_start {
        let [idle, running] = [ClockState::Idle, ClockState::Running]
            .map(|state| b.constant(Type::I32, state as u64));
        let is_idle = b.compare(Compare::Eq, state, idle);
        emit_if(b, is_idle, |b| {
            b.relaxed_atomic(AtomicOp::CompareExchange, &[clock, idle, running]);
        });
    }
    let is_stopped = b.compare_imm(Compare::Eq, state, ClockState::Stopped as u64);
    emit_if(b, is_stopped, |b| {
        let nothing = zeros(b, [Type::I64; 3]);
        b.effect(Op::Fault { kind: FaultKind::Check, site }, &nothing);
        return_zeros(b);
    });
}
