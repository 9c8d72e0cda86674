//! SPIR-V 1.5 for Vulkan 1.2, under the Vulkan memory model.
//!
//! - Global and constant pointers are device addresses. Local and private ones are 32-bit offsets
//!   into [`Arrays`].
//! - An i8 or i16 is held in 32 bits, with zeros above it.
//! - The argument block is the push constants. Specialisation constants 0 to 2 are the group size,
//!   and 3 is the bytes of dynamic local memory.

mod arithmetic;
mod assembler;
mod distrust;
mod flow;
mod function;
mod memory;

use std::collections::BTreeMap;

use assembler::{Assembler, Id, Section};
use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op as S, StorageClass,
};

use super::arrays::Arrays;
use super::plain::make_plain;
use super::{lavapipe, nesting, shallow, undefined};
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module, Op, Order, Type, Verified};
use crate::layout::Layout;
use crate::target::SpirVTarget;

pub fn generate(
    mut module: Module,
    layouts: &[Layout],
    target: &SpirVTarget,
) -> Result<Vec<u8>, Diagnostic> {
    super::parameters::limit(&mut module);
    for function in &mut module.functions {
        make_plain(function);
        distrust::rewrite(function, target);
        undefined::avoid(function);
        shallow::make_shallow(function);
        if target.lavapipe {
            lavapipe::keep_flat(function);
        }
    }
    if target.lavapipe {
        nesting::check(&module)?;
    }
    let words = write(super::verified(&module)?, layouts, target)?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// What all functions of a module share.
struct Shared<'a> {
    module: &'a Module,
    target: &'a SpirVTarget,
    arrays: Arrays,
    /// Of the arrays that live outside functions, by their numbers.
    array_variables: BTreeMap<usize, Id>,
    functions: Vec<Id>,
    local_id: Id,
    group_id: Id,
    /// The work-item's number in its subgroup, on lavapipe.
    lane: Option<Id>,
    group_size: [Id; 3],
    /// Whether work-items may pass values to each other through global memory. If not, the driver
    /// may cache it freely.
    orders_global: bool,
}

fn input(out: &mut Assembler, built_in: BuiltIn, ty: Id) -> Id {
    let variable = out.variable(Section::Declarations, StorageClass::Input, ty);
    out.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
    variable
}

fn write(
    module: Verified<'_>,
    layouts: &[Layout],
    target: &SpirVTarget,
) -> Result<Vec<u32>, Diagnostic> {
    let module = module.module();
    let mut out = Assembler::new();
    let usual_size =
        layouts.first().and_then(|layout| layout.required_group_size).unwrap_or([1; 3]);
    let group_size =
        [0, 1, 2].map(|dimension| out.specialisable(dimension as u32, usual_size[dimension]));
    let word = out.scalar(Type::I32);
    let triple = out.declare_type(S::TypeVector, &[word, 3]);
    let size = out.define(Section::Declarations, S::SpecConstantComposite, triple, &group_size);
    out.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
    let [local_id, group_id] = [BuiltIn::LocalInvocationId, BuiltIn::WorkgroupId]
        .map(|built_in| input(&mut out, built_in, triple));
    let lane = target.lavapipe.then(|| {
        out.require(Capability::GroupNonUniform);
        input(&mut out, BuiltIn::SubgroupLocalInvocationId, word)
    });
    let arrays = Arrays::of(module);
    let outside = arrays.accessed().filter(|(_, array)| array.owner().is_none());
    let array_variables: BTreeMap<_, _> =
        outside.map(|(number, array)| (number, memory::declare_array(&mut out, array))).collect();
    let interface: Vec<_> = [local_id, group_id]
        .into_iter()
        .chain(lane)
        .chain(array_variables.values().copied())
        .collect();
    let functions = module.functions.iter().map(|_| out.id()).collect();
    let orders_global = module.functions.iter().any(|function| {
        function.body.any(&mut |inst| match inst.op {
            Op::Barrier(fence) | Op::Fence(fence) => fence.global,
            Op::Atomic { order, .. } => order != Order::Relaxed,
            _ => false,
        })
    });
    let shared = Shared {
        module,
        target,
        arrays,
        array_variables,
        functions,
        local_id,
        group_id,
        lane,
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
        let [x, y, z] = layout.required_group_size.unwrap_or([1; 3]);
        out.emit(Section::Modes, S::ExecutionMode, &[id, ExecutionMode::LocalSize as u32, x, y, z]);
        ask_for_ieee_modes(&mut out, id, Type::F32, target);
        if out.has(Capability::Float64) {
            ask_for_ieee_modes(&mut out, id, Type::F64, target);
        }
    }
    out.finish()
}

/// Asks for all of IEEE 754's behaviour that the device offers for this type.
fn ask_for_ieee_modes(out: &mut Assembler, entry: Id, ty: Type, target: &SpirVTarget) {
    let offered = float_features(target, ty);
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
            out.emit(Section::Modes, S::ExecutionMode, &[entry, mode as u32, ty.bits()]);
        }
    }
}

/// Returns what the device offers for floats of this type.
fn float_features(target: &SpirVTarget, ty: Type) -> petrary_target::FloatFeatures {
    if ty == Type::F64 { target.f64 } else { target.f32 }
}
