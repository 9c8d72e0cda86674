//! Expands the operations that a target has no instruction for, and refuses the 64-bit atomics that
//! it lacks.

use petrary_target::target::{CodeFormat, TargetSpec};
use smallvec::smallvec;

use crate::builtins::narrow::write_half_conversion;
use crate::builtins::{write_exact_quotient, write_exact_root, write_inverse_sqrt, write_quick};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Binary, Builder, Conversion, FloatFormat, Inst, Module, Op, Quick, Space, Type, Unary,
};
use crate::passes::clean_up;

/// Replaces the approximations that the target lacks with polynomials and exact operations.
pub fn expand_quick_operations(module: &mut Module, target: &TargetSpec) {
    let lacks = |op| match op {
        Quick::FullInverseSqrt => target.is_shading_language(),
        Quick::InverseSqrt => !target.has_quick_inverse_sqrt(),
        Quick::Divide | Quick::Sqrt | Quick::Exp2 | Quick::Log2 | Quick::Sin | Quick::Cos => {
            !target.has_quick_operations()
        }
    };
    for function in &mut module.functions {
        if function.body.any(&mut |inst| matches!(inst.op, Op::Quick(op) if lacks(op))) {
            Builder::rewrite(function, &mut |b, inst| match inst.op {
                // A GPU's square root and division together err by more than 2 ulp.
                Op::Quick(op @ Quick::FullInverseSqrt) if lacks(op) => {
                    Some(smallvec![write_inverse_sqrt(b, &inst.args)])
                }
                Op::Quick(op) if lacks(op) => Some(smallvec![write_quick(b, op, &inst.args)]),
                _ => None,
            });
            clean_up(function, &module.variables);
        }
    }
}

/// Expands the divisions and square roots that must be correctly rounded, for a target whose own
/// are not.
pub fn expand_division(module: &mut Module, target: &TargetSpec) {
    let loose_division = module.loose_division;
    let is_wanted = |ty: Type| match ty.expect_float() {
        // Widening these needs no exact f32 operation.
        FloatFormat::F16 | FloatFormat::BF16 => false,
        FloatFormat::F32 => !loose_division,
        FloatFormat::F64 => !target.has_exact_f64_division(),
    };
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
            clean_up(function, &module.variables);
        }
    }
}

/// Expands `from_half` and `to_half`, and returns whether there were any.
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
        clean_up(function, &module.variables);
        has_any = true;
    }
    has_any
}

/// Refuses 64-bit atomics in an address space for which the target has none.
pub fn check_atomics(module: &Module, target: &TargetSpec) -> Result<(), Diagnostic> {
    let mut refused = None;
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Atomic { .. }) && function.accessed_type(inst) == Type::I64 {
                let is_local = function.ty(inst.args[0]) == Type::Ptr(Space::Local);
                let is_supported =
                    if is_local { target.atomics64.local } else { target.atomics64.global };
                if !is_supported {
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
    let help = if module.is_cuda() {
        "use atomics of 32 bits, or another device"
    } else {
        "`#ifdef cl_khr_int64_base_atomics` tells whether a device has them"
    };
    Err(Diagnostic::error(format!("the device has no 64-bit atomics on {space} memory: {reason}"))
        .at(module.location(pos))
        .with_help(help))
}
