//! Lowers collective operations, in two steps. All of them are in kernels' own functions by then.
//!
//! 1. [`resolve`] runs before the checks are added, since it may add barriers. It fixes each
//!    kernel's size of sub-groups, and expands the operations on whole groups. It sends those that
//!    are wider than the hardware's through local memory ([`emulate`]).
//! 2. [`to_hardware`] runs once the launch ABI is applied. On a GPU, it makes every work-item stop
//!    where it must meet others ([`reconverge`]), and finds who takes part in each operation
//!    ([`members`]). It then turns each into [`Op::Warp`] and arithmetic ([`hardware`]).
//!
//! # What a back end is given
//!
//! | Operation | Targets | Width |
//! |---|---|---|
//! | Lane, ballot, barrier | All | The hardware's |
//! | Shuffle by index, or by `xor` with a constant | All | The hardware's |
//! | Any other shuffle | PTX; the CPU if the operand is constant | Any |
//! | Reduction, scan | The CPU; for integers, GPUs that have the instruction | As the instruction allows |

mod emulate;
mod hardware;
mod members;
mod reconverge;

use petrary_target::SubGroups;
use petrary_target::layout::Layout;
use petrary_target::target::TargetSpec;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::analysis::uniformity::Uniformity;
use crate::builtins::{self, BuiltinDestination, GroupOperationPlan, Library};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Builder, EntryPoint, Function, Inst, Module, Op, Signature, SubGroupOp, Type, Values,
    collective_ops,
};
use crate::passes::{clean_up, debug_verify};

/// Returns the size of a kernel's sub-groups.
pub fn size_of(signature: &Signature, target: &TargetSpec) -> u32 {
    signature.required_sub_group_size.unwrap_or(target.sub_groups.size)
}

fn has_collectives(function: &Function) -> bool {
    function.body.any(&mut |inst| matches!(inst.op, collective_ops!()))
}

/// Returns the most lanes that any kernel would like the hardware to run together, or `None` if the
/// module has no collective operation.
pub fn wanted_width(module: &Module, target: &TargetSpec) -> Option<u32> {
    let users = module.entries().filter(|entry| has_collectives(&module[entry.function]));
    // Operations on whole groups gain from the hardware's sub-groups, even if the kernel's are 1.
    let wanted = |entry: &EntryPoint| match size_of(&entry.signature, target) {
        1 => target.sub_groups.size,
        size => size,
    };
    users.map(wanted).max()
}

/// The first step. Afterwards, each kernel that has a sub-group operation requires the hardware's
/// size, and no operation is wider than that.
pub fn resolve(module: &mut Module, target: &TargetSpec, hardware: SubGroups) {
    let entries: Vec<EntryPoint> = module.entries().cloned().collect();
    for entry in &entries {
        if has_collectives(&module[entry.function]) {
            resolve_kernel(module, entry, target, hardware);
        }
    }
    let are_users: Vec<bool> =
        entries.iter().map(|entry| has_collectives(&module[entry.function])).collect();
    for (entry, is_user) in module.entries_mut().zip(are_users) {
        entry.signature.required_sub_group_size = is_user.then_some(hardware.size);
    }
    debug_verify(module, "resolving sub-groups");
}

/// Takes the place of the first step in a module without collective operations.
pub fn drop_required_sizes(module: &mut Module) {
    for entry in module.entries_mut() {
        entry.signature.required_sub_group_size = None;
    }
}

/// Refuses an operation that needs barriers, where only some work-items of a group may reach it.
pub fn refuse_divergent_emulation(
    module: &Module,
    target: &TargetSpec,
    hardware: SubGroups,
) -> Result<(), Diagnostic> {
    let mut of_groups = None;
    let mut of_one_sub_group = FxHashMap::default();
    for entry in module.entries() {
        let size = size_of(&entry.signature, target);
        if size <= hardware.size {
            continue;
        }
        let uniformity = if required_items(&entry.signature).is_some_and(|items| items <= size) {
            of_one_sub_group.entry(size).or_insert_with(|| Uniformity::of_sub_groups(module, size))
        } else {
            of_groups.get_or_insert_with(|| Uniformity::of(module))
        };
        let divergent = uniformity.divergence(entry.function, &[]).sub_group_operations;
        let Some(&(pos, _)) = divergent.iter().find(|(_, width)| hardware.size < (*width).into())
        else {
            continue;
        };
        let message = format!(
            "kernel `{}` requires sub-groups of {size}, the device's have {}, and only some \
             work-items of a group may reach this operation",
            entry.signature.name, hardware.size
        );
        let help = if entry.signature.is_cuda {
            "a warp that is wider than the device's makes the whole block wait, which could hang \
             a kernel whose threads also wait for each other in a loop; let all threads of the \
             block reach this call, or use a device whose warps have 32 threads"
        } else {
            "larger sub-groups than the device's exchange values through local memory, which needs \
             the whole group; no branch, loop, early return or panic before the operation may \
             depend on the work-item or on a buffer, so let idle work-items pass a neutral value, \
             or require no size"
        };
        return Err(Diagnostic::error(message).at(module.location(pos)).with_help(help));
    }
    Ok(())
}

fn required_items(signature: &Signature) -> Option<u32> {
    signature.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul))
}

fn resolve_kernel(
    module: &mut Module,
    entry: &EntryPoint,
    target: &TargetSpec,
    hardware: SubGroups,
) {
    let size = size_of(&entry.signature, target);
    let group_items =
        required_items(&entry.signature).unwrap_or(u32::MAX).min(hardware.group_items);
    let plan = GroupOperationPlan {
        width: hardware.size as u8,
        group_items,
        runs_in_order: target.runs_groups_on_threads(),
    };
    let mut emulator = emulate::Emulator::new(hardware.size, group_items);
    let mut function = std::mem::replace(&mut module[entry.function], Function::new(""));
    Builder::rewrite(&mut function, &mut |b, inst: &mut Inst| -> Option<Values> {
        match &mut inst.op {
            &mut Op::Group { op, combine } => {
                let library = &mut Library::default();
                let destination = BuiltinDestination { module, library, builder: b };
                let value = inst.args[0];
                Some(smallvec![builtins::write_group_operation(
                    destination,
                    op,
                    combine,
                    value,
                    plan
                )])
            }
            Op::SubGroup { op: SubGroupOp::DefaultSize, .. } => {
                Some(smallvec![b.constant(Type::I32, target.sub_groups.size.into())])
            }
            Op::SubGroup { op, width } => {
                let op = *op;
                let cluster = size.min((*width).into());
                *width = cluster as u8;
                if op == SubGroupOp::Size {
                    Some(smallvec![b.constant(Type::I32, cluster.into())])
                } else if cluster == 1 || cluster > hardware.size {
                    Some(emulator.write(module, b, op, cluster, &inst.args))
                } else {
                    None
                }
            }
            _ => None,
        }
    });
    clean_up(&mut function, &module.variables);
    module[entry.function] = function;
}

/// Returns whether the driver must be given this kernel's groups as rows. `known_size` is the size
/// of all its groups, if that is known.
pub fn needs_flat_groups(
    signature: &Signature,
    known_size: Option<[u32; 3]>,
    target: &TargetSpec,
) -> bool {
    let Some(lanes) = signature.required_sub_group_size else { return false };
    // The CPU fills its lanes from one row at a time, which is right if no row ends within them.
    let rows_are_whole = known_size.is_some_and(|[row, ..]| row.is_multiple_of(lanes));
    if target.runs_groups_on_threads() { !rows_are_whole } else { !target.needs_member_masks() }
}

/// The second step, which replaces every [`Op::SubGroup`].
pub fn to_hardware(module: &mut Module, layouts: &[Layout], target: &TargetSpec) {
    for (index, layout) in layouts.iter().enumerate() {
        let EntryPoint { signature, function: id } = module.kernels[index].clone();
        let Some(size) = signature.required_sub_group_size else { continue };
        let writer = hardware::WarpWriter::new(&signature, layout, size, target);
        let entry_members = writer.write_entry_members(&mut module[id]);
        if !target.runs_groups_on_threads() {
            let analyse =
                |module: &Module| Uniformity::of_sub_groups(module, size).divergence(id, &[]);
            let mut divergence = analyse(module);
            let has_changed = reconverge::simplify_constructs(&mut module[id], &divergence);
            if has_changed {
                divergence = analyse(module);
            }
            reconverge::stage_jumps(&mut module[id], &divergence);
            members::track(&mut module[id], &divergence, entry_members, target);
        }
        writer.write_operations(&mut module[id], entry_members);
    }
}

/// Returns by label whether the construct holds a convergent sub-group operation.
fn constructs_with_operations(function: &Function) -> Vec<bool> {
    fn visit(inst: &Inst, holds: &mut [bool]) -> bool {
        let mut found = is_convergent(inst);
        for inner in inst.regions.iter().flat_map(|region| &region.insts) {
            found |= visit(inner, holds);
        }
        if let Some(label) = inst.op.label() {
            holds[label.index()] = found;
        }
        found
    }
    let mut holds = vec![false; function.label_count()];
    for inst in &function.body.insts {
        visit(inst, &mut holds);
    }
    holds
}

fn is_convergent(inst: &Inst) -> bool {
    matches!(inst.op, Op::SubGroup { op, .. } if op.is_convergent())
}
