//! The back end for SPIR-V 1.5, for Vulkan 1.2 with the Vulkan memory model.
//!
//! - Global and constant pointers are device addresses. Local and private ones are 32-bit offsets
//!   into [`TypedArrays`].
//! - An i8 or i16 is held in 32 bits, with zeros above it.
//! - The argument block is the push constants. Specialisation constants 0 to 2 are the group size,
//!   and 3 is the bytes of dynamic local memory.

mod arithmetic;
mod assembler;
mod flow;
mod function;
mod memory;
mod nvidia;
mod sub_groups;

use std::collections::BTreeMap;

use assembler::{Assembler, Section, SpirVId};
use petrary_target::layout::Layout;
use petrary_target::target::SpirVTarget;
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op as S, StorageClass,
};

use sub_groups::SubGroupGlobals;

use super::arrays::TypedArrays;
use crate::diagnostic::Diagnostic;
use crate::ir::{FloatFormat, FuncId, MemoryOrder, Module, Op, SubGroupOp, Type, Verified};

/// The state that all functions of a module share.
struct ModuleGlobals<'a> {
    module: &'a Module,
    target: &'a SpirVTarget,
    arrays: TypedArrays,
    /// The variables of the arrays that are declared outside functions, by array number.
    array_variables: BTreeMap<usize, SpirVId>,
    functions: Vec<SpirVId>,
    local_id: SpirVId,
    group_id: SpirVId,
    /// The variable that holds the work-item's index in its sub-group, if that is needed.
    lane: Option<SpirVId>,
    sub_groups: Option<SubGroupGlobals>,
    group_size: [SpirVId; 3],
    /// Whether work-items may communicate through global memory. If not, the driver may cache it
    /// freely.
    orders_global: bool,
}

fn input(out: &mut Assembler, built_in: BuiltIn, ty: SpirVId) -> SpirVId {
    let variable = out.variable(Section::Declarations, StorageClass::Input, ty);
    out.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
    variable
}

pub fn write(
    module: Verified<'_>,
    layouts: &[Layout],
    target: &SpirVTarget,
) -> Result<Vec<u8>, Diagnostic> {
    let module = module.module();
    let mut out = Assembler::new();
    let usual_size = layouts.first().and_then(Layout::required_dispatched_size).unwrap_or([1; 3]);
    let group_size =
        [0, 1, 2].map(|dimension| out.specialisable(dimension as u32, usual_size[dimension]));
    let word = out.scalar(Type::I32);
    let triple = out.declare_type(S::TypeVector, &[word, 3]);
    let size = out.define(Section::Declarations, S::SpecConstantComposite, triple, &group_size);
    out.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
    let [local_id, group_id] = [BuiltIn::LocalInvocationId, BuiltIn::WorkgroupId]
        .map(|built_in| input(&mut out, built_in, triple));
    let sub_groups = module
        .required_sub_group_size()
        .map(|size| SubGroupGlobals { size, index: input(&mut out, BuiltIn::SubgroupId, word) });
    let mut lane = None;
    if target.lavapipe || sub_groups.is_some() {
        out.require(Capability::GroupNonUniform);
        lane = Some(input(&mut out, BuiltIn::SubgroupLocalInvocationId, word));
    }
    let arrays = TypedArrays::of(module);
    let outside = arrays.accessed().filter(|(_, array)| array.owner().is_none());
    let array_variables: BTreeMap<_, _> =
        outside.map(|(number, array)| (number, memory::declare_array(&mut out, array))).collect();
    let interface: Vec<_> = [local_id, group_id]
        .into_iter()
        .chain(lane)
        .chain(sub_groups.as_ref().map(|sub_groups| sub_groups.index))
        .chain(array_variables.values().copied())
        .collect();
    let functions = module.functions.iter().map(|_| out.id()).collect();
    let orders_global = module.functions.iter().any(|function| {
        function.body.any(&mut |inst| match inst.op {
            Op::Barrier(fence) | Op::Fence(fence) => fence.global,
            Op::Warp { op: SubGroupOp::Barrier { global }, .. } => global,
            Op::Atomic { order, .. } => order != MemoryOrder::Relaxed,
            _ => false,
        })
    });
    let shared = ModuleGlobals {
        module,
        target,
        arrays,
        array_variables,
        functions,
        local_id,
        group_id,
        lane,
        sub_groups,
        group_size,
        orders_global,
    };

    let mut entries = Vec::new();
    for (index, layout) in super::entries(module, layouts).into_iter().enumerate() {
        let arguments = function::write(&mut out, &shared, FuncId::new(index), layout)?;
        entries.extend(layout.map(|layout| (shared.functions[index], layout, arguments)));
    }
    for (id, layout, arguments) in entries {
        let mut operands = vec![ExecutionModel::GLCompute as u32, id];
        operands.extend(
            assembler::string(&layout.entry)
                .into_iter()
                .chain(interface.iter().copied())
                .chain(arguments),
        );
        out.emit(Section::EntryPoints, S::EntryPoint, &operands);
        let [x, y, z] = layout.required_dispatched_size().unwrap_or([1; 3]);
        out.emit(Section::Modes, S::ExecutionMode, &[id, ExecutionMode::LocalSize as u32, x, y, z]);
        if layout.flat_groups && target.maximal_reconvergence {
            out.reconverge_maximally(id);
        }
        for &format in FloatFormat::ALL {
            let is_used = match format {
                FloatFormat::F16 => out.has(Capability::Float16),
                FloatFormat::BF16 => false,
                FloatFormat::F32 => true,
                FloatFormat::F64 => out.has(Capability::Float64),
            };
            if is_used {
                ask_for_ieee_modes(&mut out, id, format, target);
            }
        }
    }
    Ok(out.finish()?.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// Requests all of IEEE 754's behaviour that the device offers for this format.
fn ask_for_ieee_modes(
    out: &mut Assembler,
    entry: SpirVId,
    format: FloatFormat,
    target: &SpirVTarget,
) {
    let offered = format.spirv_features(target);
    let modes = [
        (
            offered.preserve_specials,
            Capability::SignedZeroInfNanPreserve,
            ExecutionMode::SignedZeroInfNanPreserve,
        ),
        (offered.preserve_subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        (offered.round_to_nearest, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
    ];
    for (is_offered, capability, mode) in modes {
        if is_offered {
            out.require(capability);
            out.emit(Section::Modes, S::ExecutionMode, &[entry, mode as u32, format.bits()]);
        }
    }
}
