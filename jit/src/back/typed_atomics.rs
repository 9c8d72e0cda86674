//! Decides which atomics on floats keep their instruction, on targets whose memory is typed: local
//! memory in SPIR-V, and buffers in WGSL.
//!
//! Such an atomic needs an array of floats. That cannot be had if the array also holds integers.

use petrary_target::target::{CodeFormat, TargetSpec};

use super::arrays::TypedArrays;
use super::wgsl::WgslMemory;
use crate::ir::{Function, Inst, Module, Op, Space, Type};
use crate::lower::legalize::expand_atomics_where;

/// Expands the atomics on floats whose memory cannot be an array of those floats.
pub fn fit_atomics_to_arrays(module: &mut Module, target: &TargetSpec) {
    match &target.format {
        CodeFormat::SpirV(_) if has_float_atomics(module, Space::Local) => {
            let arrays = TypedArrays::of(module);
            expand_atomics_where(module, target, |id, function, inst| {
                let is_other =
                    |number| arrays.get(number).element() != function.accessed_type(inst);
                is_float_atomic(function, inst, Space::Local)
                    && arrays.array_of(id, inst.args[0]).is_some_and(is_other)
            });
        }
        CodeFormat::Wgsl(wgsl) if has_float_atomics(module, Space::Global) => {
            let memory = WgslMemory::of(module);
            // Memories that share a binding get its number only later.
            let shares_bindings = !wgsl.slots.is_empty();
            expand_atomics_where(module, target, |id, function, inst| {
                is_float_atomic(function, inst, Space::Global)
                    && (shares_bindings || !memory.points_to_floats(id, inst.args[0]))
            });
        }
        _ => {}
    }
}

fn has_float_atomics(module: &Module, space: Space) -> bool {
    let has_any =
        |function: &Function| function.body.any(&mut |inst| is_float_atomic(function, inst, space));
    module.functions.iter().any(has_any)
}

fn is_float_atomic(function: &Function, inst: &Inst, space: Space) -> bool {
    matches!(inst.op, Op::Atomic { .. })
        && function.accessed_type(inst).is_float()
        && function.ty(inst.args[0]) == Type::Ptr(space)
}
