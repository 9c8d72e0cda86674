//! Decides which atomics on floats keep their instruction, on targets whose memory is typed.
//!
//! Such an atomic needs an array of floats. That cannot be had if the array also holds integers.

use petrary_target::target::{CodeFormat, TargetSpec};

use super::arrays::TypedArrays;
use crate::ir::{Function, Inst, Module, Op, Space, Type};
use crate::lower::legalize::expand_atomics_where;

/// Expands the atomics on floats whose memory cannot be an array of those floats.
pub fn fit_atomics_to_arrays(module: &mut Module, target: &TargetSpec) {
    let is_typed = |function: &Function, inst: &Inst| {
        matches!(inst.op, Op::Atomic { .. })
            && function.accessed_type(inst).is_float()
            && function.ty(inst.args[0]) == Type::Ptr(Space::Local)
    };
    let has_any = |function: &Function| function.body.any(&mut |inst| is_typed(function, inst));
    if !matches!(target.format, CodeFormat::SpirV(_)) || !module.functions.iter().any(has_any) {
        return;
    }
    let arrays = TypedArrays::of(module);
    expand_atomics_where(module, target, |id, function, inst| {
        let is_other = |number| arrays.get(number).element() != function.accessed_type(inst);
        is_typed(function, inst) && arrays.array_of(id, inst.args[0]).is_some_and(is_other)
    });
}
