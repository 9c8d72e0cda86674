//! The instructions that a target may lack: some are done without, and others refused.

use smallvec::smallvec;

use crate::builtins::{write_exact_quotient, write_exact_root, write_half_conversion, write_quick};
use crate::diagnostic::Diagnostic;
use crate::ir::{Binary, Builder, Conversion, Inst, Module, Op, Quick, Space, Type, Unary};
use crate::passes::tidy;
use crate::target::{CodeFormat, TargetSpec};

pub fn expand_quick_operations(module: &mut Module, target: &TargetSpec) {
    let lacks = |op| match (op, &target.format) {
        (Quick::InverseSqrt | Quick::FullInverseSqrt, CodeFormat::Cpu(_)) => false,
        (_, CodeFormat::Cpu(_))
        | (Quick::FullInverseSqrt, CodeFormat::SpirV(_) | CodeFormat::Wgsl(_)) => true,
        (Quick::FullInverseSqrt, _) => false,
        _ => !target.quick_maths,
    };
    for function in &mut module.functions {
        if function.body.any(&mut |inst| matches!(inst.op, Op::Quick(op) if lacks(op))) {
            Builder::rewrite(function, &mut |b, inst| match inst.op {
                Op::Quick(op) if lacks(op) => Some(smallvec![write_quick(b, op, &inst.args)]),
                _ => None,
            });
            tidy(function, &module.variables);
        }
    }
}

/// Rounds division and square roots correctly where the module needs that, and the target's own do
/// not.
pub fn expand_division(module: &mut Module, target: &TargetSpec) {
    if target.exact_division {
        return;
    }
    let in_f32 = !module.loose_division;
    let in_f64 = target.format != CodeFormat::OpenClC;
    let is_wanted = |ty| if ty == Type::F32 { in_f32 } else { in_f64 };
    let divides = |inst: &Inst| {
        matches!(inst.op, Op::Binary { op: Binary::FDiv, .. } | Op::Unary(Unary::Sqrt))
    };
    for function in &mut module.functions {
        if function.body.any(&mut |inst| divides(inst) && is_wanted(function.ty(inst.result()))) {
            Builder::rewrite(function, &mut |b, inst| {
                let write =
                    if inst.args.len() == 2 { write_exact_quotient } else { write_exact_root };
                (divides(inst) && is_wanted(b.ty(inst.result())))
                    .then(|| smallvec![write(b, &inst.args)])
            });
            tidy(function, &module.variables);
        }
    }
}

/// Returns whether there were any.
pub fn expand_half_conversions(module: &mut Module) -> bool {
    let converts =
        |inst: &Inst| matches!(inst.op, Op::Convert(Conversion::FromHalf | Conversion::ToHalf));
    let mut has_any = false;
    for function in
        module.functions.iter_mut().filter(|function| function.body.any(&mut |inst| converts(inst)))
    {
        Builder::rewrite(function, &mut |b, inst| {
            converts(inst).then(|| smallvec![write_half_conversion(b, inst.args[0])])
        });
        tidy(function, &module.variables);
        has_any = true;
    }
    has_any
}

pub fn check_atomics(module: &Module, target: &TargetSpec) -> Result<(), Diagnostic> {
    let mut refused = None;
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Atomic { .. }) && function.accessed_type(inst) == Type::I64 {
                let is_local = function.ty(inst.args[0]) == Type::Ptr(Space::Local);
                if !if is_local { target.atomics64.local } else { target.atomics64.global } {
                    refused.get_or_insert((is_local, inst.pos));
                }
            }
        });
    }
    let Some((is_local, pos)) = refused else { return Ok(()) };
    let reason = match target.format {
        CodeFormat::Wgsl(_) => "WGSL has only 32-bit atomics",
        CodeFormat::SpirV(_) if is_local => "they need Vulkan's feature `shaderSharedInt64Atomics`",
        CodeFormat::SpirV(_) => "they need Vulkan's feature `shaderBufferInt64Atomics`",
        _ => "they need `cl_khr_int64_base_atomics` and `cl_khr_int64_extended_atomics`",
    };
    let space = if is_local { Space::Local } else { Space::Global };
    Err(Diagnostic::error(format!("the device has no 64-bit atomics on {space} memory: {reason}"))
        .at(module.location(pos))
        .with_help("`#ifdef cl_khr_int64_base_atomics` tells whether a device has them"))
}
