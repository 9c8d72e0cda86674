//! Handles long loops in callees whose results decide which work-items reach a barrier.
//!
//! Work-items learn of a fault at different times, so a callee that they leave early gives them
//! different results for the same arguments. A group can only leave together in the kernel's own
//! function, so the callee is inlined. If it is too large for that, the group synchronises after
//! the call, and returns if there has been a fault.

use petrary_target::target::TargetSpec;
use rustc_hash::FxHashSet;

use super::group::{Mailbox, poll_through};
use super::strategy::ends_early;
use crate::analysis::uniformity::Uniformity;
use crate::checks::barriers::GROUP_BARRIER;
use crate::checks::{emit_if, is_barrier, return_zeros};
use crate::ir::call_graph::callees;
use crate::ir::{Builder, Fence, FuncId, Function, Label, Module, Op, Type, Value, Values};
use crate::passes::{self, Preserved, extract::drop_unreachable, inline::inline_chosen};

#[derive(Default)]
struct DecidingCalls {
    /// The kernels in which such a call decides who reaches a barrier, each with the first results
    /// of its uniform calls.
    kernels: Vec<(FuncId, FxHashSet<Value>)>,
    /// For each function, whether only an early exit from a loop makes its results varying.
    is_callee: Vec<bool>,
}

impl DecidingCalls {
    fn of(module: &Module) -> Self {
        let mut kernels = Vec::from_iter((0..module.functions.len()).map(FuncId::new));
        kernels.retain(|&id| module[id].body.any(&mut is_barrier));
        if kernels.is_empty() {
            return Self::default();
        }
        let ends_early = ends_early(module);
        kernels.retain(|&id| callees(&module[id]).iter().any(|callee| ends_early[callee.index()]));
        if kernels.is_empty() {
            return Self::default();
        }
        let before = Uniformity::of(module);
        let after = Uniformity::with_varying(module, &ends_early);
        kernels.retain(|&id| before.divergent_barriers(id) != after.divergent_barriers(id));
        let with_calls = |id| (id, FxHashSet::from_iter(before.divergence(id, &[]).uniform_calls));
        let is_uniform = |index| !before.varies(FuncId::new(index));
        Self {
            kernels: kernels.into_iter().map(with_calls).collect(),
            is_callee: ends_early
                .iter()
                .enumerate()
                .map(|(index, &ends)| ends && is_uniform(index))
                .collect(),
        }
    }
}

/// Inlines the calls that decide who reaches a barrier. The module must be optimised, with all
/// barriers in its kernels' own functions.
pub fn inline_deciding_calls(module: &mut Module) {
    let deciding = DecidingCalls::of(module);
    if deciding.kernels.is_empty() {
        return;
    }
    let keep = Preserved::for_checks(module);
    for (id, _) in deciding.kernels {
        let is_inlined = inline_chosen(module, id, &deciding.is_callee);
        if is_inlined {
            passes::optimise_function(
                &mut module.functions[id.index()],
                &module.variables,
                0,
                keep,
            );
        }
    }
    drop_unreachable(module);
    passes::debug_verify(module, "inlining long loops");
}

/// Puts a placeholder `if` with a barrier after each such call that remains, so that the loops'
/// strategies take the barrier into account. Returns each function's placeholders.
pub fn mark_call_barriers(module: &mut Module) -> Vec<Vec<Label>> {
    let mut call_barriers = vec![Vec::new(); module.functions.len()];
    let DecidingCalls { kernels, is_callee } = DecidingCalls::of(module);
    for (id, uniform_calls) in kernels {
        let mut follows_call = false;
        Builder::rewrite(&mut module[id], &mut |b, inst| {
            if follows_call {
                let may_fault = b.value(Op::MayFault, &[], Type::Bool);
                call_barriers[id.index()].push(b.begin_if(may_fault));
                // This barrier orders no memory, so it hides no race.
                b.effect(Op::Barrier(Fence { local: false, ..GROUP_BARRIER }), &[]);
                b.end(&[]);
            }
            let is_uniform =
                inst.results.first().is_some_and(|result| uniform_calls.contains(result));
            follows_call =
                is_uniform && matches!(inst.op, Op::Call(callee) if is_callee[callee.index()]);
            None
        });
    }
    call_barriers
}

/// Replaces the placeholders of [`mark_call_barriers`] with code that polls for a fault and
/// returns.
pub fn write_call_barriers(
    function: &mut Function,
    call_barriers: &[Label],
    mailbox: Mailbox,
    target: &TargetSpec,
) {
    let call_barriers = FxHashSet::from_iter(call_barriers);
    Builder::rewrite(function, &mut |b, inst| {
        if !matches!(inst.op, Op::If(label) if call_barriers.contains(&label)) {
            return None;
        }
        let may_fault = inst.args[0];
        // The polling work-item must see any fault for which another has left the callee.
        emit_if(b, may_fault, |b| {
            b.effect(Op::Barrier(Fence { global: true, ..GROUP_BARRIER }), &[])
        });
        let has_faulted = poll_through(b, may_fault, mailbox.variable(), target);
        emit_if(b, has_faulted, return_zeros);
        Some(Values::new())
    });
}
