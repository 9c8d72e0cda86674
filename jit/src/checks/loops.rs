//! Ends loops: those that a skipped access could make endless, and all of them once the time is up.

use rustc_hash::FxHashSet;

use super::legend::Site;
use super::{is_barrier, return_zeros, when, zeros};
use crate::analysis::calls::reaches;
use crate::ir::{
    Access, AtomicOp, Binary, Builder, Compare, Effect, FaultKind, Function, Inst, Label, Module, Op, Record, Region,
    Space, Type, Value,
};
use crate::layout::CLOCK_OFFSET;
use crate::lower::atomic;

/// After so many rounds, a loop looks whether its launch has faulted.
const PATIENCE: u64 = 1 << 12;

/// The word at [`CLOCK_OFFSET`] of the fault record. The kernel starts it, and the host stops it.
#[derive(Clone, Copy)]
pub enum Clock {
    Idle,
    Running,
    Stopped,
}

fn fault_record(b: &mut Builder) -> Value {
    b.value(Op::Record(Record::Faults), &[], Type::Ptr(Space::Global))
}

/// Nothing leaves past a barrier, which would hang a GPU.
pub fn end_runaways(module: &mut Module) {
    let has_barriers = reaches(module, is_barrier);
    for (index, (function, &may_meet)) in module.functions.iter_mut().zip(&has_barriers).enumerate() {
        let steady = steady_values(function, module.kernels.iter().any(|kernel| kernel.function.index() == index));
        let mut watched = vec![None; function.label_count()];
        let mut entered: Option<(Label, Value, Option<Vec<Type>>)> = None;
        Builder::rewrite(function, &mut |b, inst| {
            if let Some((label, round, results)) = entered.take() {
                leave_after_fault(b, label, round, results);
            }
            match inst.op {
                Op::Loop(label) if !plainly_counts(inst, label, &steady) => {
                    let meets = |it: &Inst| is_barrier(it) || matches!(it.op, Op::Call(id) if has_barriers[id.index()]);
                    let has_end = inst.regions[0].any(&mut |it| it.op == Op::Break(label));
                    if !may_meet || has_end && !inst.regions[0].any(&mut |it| meets(it)) {
                        let round = *watched[label.index()].insert(b.function.new_value(Type::I32));
                        inst.regions[0].params.push(round);
                        inst.args.push(b.constant(Type::I32, 1));
                        entered =
                            Some((label, round, has_end.then(|| inst.results.iter().map(|&it| b.ty(it)).collect())));
                    }
                }
                Op::Continue(label) if let Some(round) = watched[label.index()] => {
                    inst.args.push(b.binary_imm(Binary::Add, round, 1));
                }
                _ => {}
            }
            None
        });
    }
}

/// Without `results`, nothing follows the loop, and its function returns.
fn leave_after_fault(b: &mut Builder, label: Label, round: Value, results: Option<Vec<Type>>) {
    let phase = b.binary_imm(Binary::And, round, PATIENCE - 1);
    let is_time = b.compare_imm(Compare::Eq, phase, 0);
    when(b, is_time, |b| {
        let record = fault_record(b);
        let site = atomic(b, AtomicOp::Load, &[record]);
        let has_faulted = b.compare_imm(Compare::Ne, site, 0);
        when(b, has_faulted, |b| match results {
            Some(types) => {
                let results = zeros(b, types);
                b.effect(Op::Break(label), &results);
            }
            None => return_zeros(b),
        });
    });
}

/// The values that no skipped access can change: constants, a kernel's arguments, and what is computed from those alone.
fn steady_values(function: &Function, is_kernel: bool) -> FxHashSet<Value> {
    let constants = (0..function.value_count()).map(Value::new).filter(|&value| function.as_constant(value).is_some());
    let mut steady = FxHashSet::from_iter(constants.chain(function.params().iter().copied().filter(|_| is_kernel)));
    function.body.walk(&mut |inst| {
        if inst.op.effect() == Effect::Pure && inst.args.iter().all(|arg| steady.contains(arg)) {
            steady.insert(inst.result());
        }
    });
    steady
}

/// Whether a test in each round ends the loop, by a count that goes on whatever is read.
fn plainly_counts(repeat: &Inst, label: Label, steady: &FxHashSet<Value>) -> bool {
    let body = &repeat.regions[0];
    let reads = |inst: &Inst| inst.op.effect() != Effect::Pure && inst.regions.is_empty() && !inst.results.is_empty();
    let mut own = FxHashSet::from_iter(body.params.iter().copied());
    body.walk(&mut |inst| own.extend(inst.regions.iter().flat_map(|region| &region.params).chain(&inst.results)));
    // A bound that was read before the loop still ends it, but a step may be zero.
    let may_be_zero =
        |inst: &Inst| reads(inst) || inst.args.iter().any(|arg| !own.contains(arg) && !steady.contains(arg));
    let stalled = dependents(body, label, [], may_be_zero);
    let unsure = dependents(body, label, body.params.iter().copied().filter(|param| stalled.contains(param)), reads);
    let moving = dependents(body, label, body.params.iter().copied(), |_| false);
    body.insts.iter().any(|inst| {
        let Op::If(own) = inst.op else { return false };
        let leaves = |last: &Inst| last.op == Op::Return || matches!(last.op, Op::Break(to) if to != own);
        let counts = moving.contains(&inst.args[0]) && !unsure.contains(&inst.args[0]);
        counts && inst.regions.iter().filter_map(|region| region.insts.last()).any(leaves)
    })
}

/// The values of a loop that depend on the first ones, or on the chosen instructions.
fn dependents(
    body: &Region,
    label: Label,
    first: impl IntoIterator<Item = Value>,
    is_chosen: impl Fn(&Inst) -> bool,
) -> FxHashSet<Value> {
    let (mut all, mut known) = (FxHashSet::from_iter(first), usize::MAX);
    while std::mem::replace(&mut known, all.len()) != all.len() {
        for inst in &body.insts {
            let depends = |inst: &Inst| is_chosen(inst) || inst.args.iter().any(|arg| all.contains(arg));
            if depends(inst) || inst.regions.iter().any(|region| region.any(&mut |inner| depends(inner))) {
                all.extend(inst.results.iter().copied());
                inst.regions
                    .iter()
                    .for_each(|region| region.walk(&mut |inner| all.extend(inner.results.iter().copied())));
            }
        }
        body.walk(&mut |inst| {
            for (arg, &param) in inst.args.iter().zip(&body.params).filter(|_| inst.op == Op::Continue(label)) {
                if all.contains(arg) {
                    all.insert(param);
                }
            }
        });
    }
    all
}

/// A work-item returns at the next round of a loop. It also does wherever it might use what one that has returned left
/// undone: after a call, and after a barrier.
pub fn watch_the_clock(module: &mut Module) {
    let may_stop = reaches(module, |inst| matches!(inst.op, Op::Loop(_)));
    for (index, function) in module.functions.iter_mut().enumerate() {
        let is_kernel = module.kernels.iter().any(|kernel| kernel.function.index() == index);
        let (mut is_start, mut due) = (is_kernel, is_kernel.then_some(function.pos));
        Builder::rewrite(function, &mut |b, inst| {
            if let Some(pos) = due.take() {
                look_at_clock(b, module.legend.add_site(pos, Site::Clock), std::mem::take(&mut is_start));
            }
            let is_due = matches!(inst.op, Op::Loop(_) | Op::Barrier(_))
                || matches!(inst.op, Op::Call(callee) if may_stop[callee.index()]);
            due = is_due.then_some(if inst.pos.line == 0 { b.function.pos } else { inst.pos });
            None
        });
    }
}

fn look_at_clock(b: &mut Builder, site: u32, is_start: bool) {
    let record = fault_record(b);
    let clock = b.offset_imm(record, CLOCK_OFFSET as i64);
    // Unlike an atomic, a load gives all lanes the same, so that no loop comes to need masks.
    let state = b.value(Op::Load(Access { volatile: true, ..Access::aligned(4) }), &[clock], Type::I32);
    if is_start {
        let [idle, running] = [Clock::Idle, Clock::Running].map(|state| b.constant(Type::I32, state as u64));
        let is_idle = b.compare(Compare::Eq, state, idle);
        when(b, is_idle, |b| _ = atomic(b, AtomicOp::CompareExchange, &[clock, idle, running]));
    }
    let is_stopped = b.compare_imm(Compare::Eq, state, Clock::Stopped as u64);
    when(b, is_stopped, |b| {
        let nothing = zeros(b, [Type::I64; 3]);
        b.effect(Op::Fault { kind: FaultKind::Check, site }, &nothing);
        return_zeros(b);
    });
}
