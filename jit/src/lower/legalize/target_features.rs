//! Answers the queries with which built-in functions choose the best method for a target.

use petrary_target::target::{CodeFormat, TargetSpec};
use smallvec::smallvec;

use super::undefined::has_fused_fma;
use crate::ir::{Builder, FloatFormat, Function, Op, TargetFeature};

/// Replaces each [`Op::TargetHas`] with a constant. Simplifying then drops the other methods.
pub fn answer_target_queries(function: &mut Function, target: &TargetSpec) {
    if function.body.any(&mut |inst| matches!(inst.op, Op::TargetHas(_))) {
        Builder::rewrite(function, &mut |b, inst| match inst.op {
            Op::TargetHas(feature) => Some(smallvec![b.bool(has(target, feature))]),
            _ => None,
        });
    }
}

fn has(target: &TargetSpec, feature: TargetFeature) -> bool {
    match feature {
        TargetFeature::FastFma => has_fast_fma(target),
        TargetFeature::QuickOperations => target.has_quick_operations(),
        TargetFeature::SimdLanes => target.runs_groups_on_threads(),
        // The PTX manual promises 2 ulp from the correctly rounded result.
        TargetFeature::FineExp2 => {
            target.has_quick_operations() && matches!(target.format, CodeFormat::Ptx { .. })
        }
    }
}

fn has_fast_fma(target: &TargetSpec) -> bool {
    match &target.format {
        CodeFormat::Cpu(cpu) => {
            cpu.platform.starts_with("aarch64")
                || cpu.extensions.iter().any(|name| name == "has_fma")
        }
        // OpenCL's `fma` may be a long routine, and is one on many drivers.
        CodeFormat::OpenClC => false,
        CodeFormat::Ptx { .. } | CodeFormat::SpirV(_) | CodeFormat::Wgsl(_) => {
            has_fused_fma(target, FloatFormat::F32)
                && (!target.f64 || has_fused_fma(target, FloatFormat::F64))
        }
    }
}
