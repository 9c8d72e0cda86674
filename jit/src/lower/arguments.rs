//! Assigns each of a kernel's arguments a location: in the argument block while there is room, and
//! then in the spill buffer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use petrary_target::layout::{ArgumentField, FieldSource, Layout, MemoryRole, MemoryUse};
use petrary_target::target::TargetSpec;

use super::device_enqueue::KernelTree;
use super::launch::{STRIDE, UnplacedArgument};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Builder, EntryPoint, KernelParamKind, Module, Op, Signature, Space, Type, Value, Values,
};

/// The share of [`TargetSpec::argument_bytes`] that each binding takes.
const BINDING_BYTES: u64 = 8;
const MAX_SPILLED_BYTES: u64 = 1 << 24;
const SPILL: FieldSource = FieldSource::Address(MemoryRole::Spill);

/// An argument's offset in the argument block or in the spill buffer.
#[derive(Clone, Copy)]
enum ArgumentLocation {
    Block(u32),
    Spill(u32),
}

/// Places the arguments that are still used, records them in the layouts, and rewrites each
/// `argument` instruction to read its location.
pub fn place(
    module: &mut Module,
    requested: &[IndexSet<UnplacedArgument>],
    trees: &[KernelTree],
    layouts: &mut [Layout],
    target: &TargetSpec,
) -> Result<(), Diagnostic> {
    let used = |(kernel, requested): (&EntryPoint, &IndexSet<UnplacedArgument>)| {
        let mut used = BTreeSet::new();
        module[kernel.function].body.walk(&mut |inst| {
            if let Op::Argument(offset) = inst.op {
                used.insert((offset / STRIDE) as usize);
            }
        });
        used.into_iter().map(|index| requested[index]).collect::<Vec<_>>()
    };
    let mut used: Vec<_> = module.kernels.iter().zip(requested).map(used).collect();
    if target.binds_memory() {
        for tree in trees.iter() {
            share_memories(tree, &mut used);
        }
    }
    let mut locations = Vec::new();
    for ((kernel, used), layout) in module.kernels.iter().zip(&used).zip(&mut *layouts) {
        locations.push(choose_locations(used, &kernel.signature, layout, target)?);
    }
    for tree in trees.iter() {
        share_uses(tree, layouts, target);
    }
    for (index, kernel) in module.kernels.iter().enumerate() {
        Builder::rewrite(&mut module.functions[kernel.function.index()], &mut |builder, inst| {
            let Op::Argument(offset) = inst.op else { return None };
            let requested = requested[index][(offset / STRIDE) as usize];
            let ty = builder.ty(inst.result());
            Some(Values::from_slice(&[fetch(
                builder,
                requested,
                ty,
                &locations[index],
                &layouts[index].bindings,
            )]))
        });
    }
    for kernel in &mut module.kernels {
        kernel.signature.params.clear();
    }
    Ok(())
}

/// Gives a root and its children the same memories. A captured pointer holds the number of its
/// binding, so each of them must leave room for the bindings of all.
fn share_memories(tree: &KernelTree, used: &mut [Vec<UnplacedArgument>]) {
    let is_address = |requested: &&UnplacedArgument| {
        matches!(requested, UnplacedArgument::Field(FieldSource::Address(_)))
    };
    let all: IndexSet<_> =
        tree.members().flat_map(|member| used[member].iter().filter(is_address).copied()).collect();
    for member in tree.members() {
        used[member] = all
            .iter()
            .chain(used[member].iter().filter(|requested| !is_address(requested)))
            .copied()
            .collect();
    }
}

/// Gives a root and its children the union of their memory uses and bindings.
fn share_uses(tree: &KernelTree, layouts: &mut [Layout], target: &TargetSpec) {
    let mut uses = BTreeMap::<MemoryRole, MemoryUse>::new();
    let mut stored_pointers = None::<MemoryUse>;
    let mut bindings = BTreeSet::new();
    for member in tree.members() {
        bindings.extend(
            layouts[member].bindings.iter().map(|&memory| (memory != MemoryRole::Data, memory)),
        );
        for &(memory, how) in &layouts[member].uses {
            *uses.entry(memory).or_default() |= how;
        }
        if let Some(how) = layouts[member].stored_pointers {
            *stored_pointers.get_or_insert_default() |= how;
        }
    }
    // WGSL declares one argument block for a whole module.
    let argument_bytes =
        tree.members().map(|member| layouts[member].argument_bytes).max().unwrap_or(0);
    for member in tree.members() {
        layouts[member].uses = uses.clone().into_iter().collect();
        layouts[member].stored_pointers = stored_pointers;
        if target.binds_memory() {
            layouts[member].argument_bytes = argument_bytes;
            layouts[member].bindings = bindings.iter().map(|&(_, memory)| memory).collect();
        }
    }
}

type ArgumentLocations = rustc_hash::FxHashMap<UnplacedArgument, ArgumentLocation>;

/// Returns the size of a field in the argument block.
pub fn field_bytes(source: FieldSource) -> u32 {
    match source {
        FieldSource::Bytes { size, .. } => size.max(4),
        FieldSource::Image(..) => 4,
        _ => 8,
    }
}

/// Chooses the locations of one kernel's arguments, and fills in its layout.
fn choose_locations(
    used: &[UnplacedArgument],
    signature: &Signature,
    layout: &mut Layout,
    target: &TargetSpec,
) -> Result<ArgumentLocations, Diagnostic> {
    let mut sources = Vec::new();
    let mut wholes = Vec::new();
    for &requested in used {
        match requested {
            UnplacedArgument::Field(source) => sources.push(source),
            UnplacedArgument::Whole(param) => wholes.push(param),
        }
    }
    // Wide fields go first, which leaves no gaps. Addresses precede other fields, since they cost
    // the most to fetch from memory.
    sources.sort_by_key(|&source| {
        (Reverse(field_bytes(source)), !matches!(source, FieldSource::Address(_)))
    });
    let binding_bytes = |sources: &[FieldSource]| memories(sources).count() as u64 * BINDING_BYTES;
    let taken =
        |sources: &[FieldSource]| if target.binds_memory() { binding_bytes(sources) } else { 0 };
    let room = u64::from(target.argument_bytes) / 8 * 8;
    let need: u64 = sources.iter().map(|&source| u64::from(field_bytes(source))).sum();
    if !wholes.is_empty() || need + taken(&sources) > room {
        sources.insert(0, SPILL);
    }
    let too_much = |what: &str, need: u64, limit: u64| {
        let name = &signature.name;
        Diagnostic::error(format!(
            "kernel `{name}` needs {need} bytes for {what}, and the limit is {limit}"
        ))
    };
    let least = taken(&sources) + 8 * u64::from(sources.first() == Some(&SPILL));
    if least > room {
        return Err(too_much("the buffers among its arguments", least, room));
    }

    let mut locations = ArgumentLocations::default();
    let mut block = 0;
    let mut spilled = 0u64;
    let room = room - taken(&sources);
    for &source in &sources {
        let bytes = field_bytes(source);
        let place = if spilled == 0 && u64::from(block + bytes) <= room {
            layout.fields.push(ArgumentField { offset: block, source });
            block += bytes;
            ArgumentLocation::Block(block - bytes)
        } else {
            layout.spilled_fields.push(ArgumentField { offset: spilled as u32, source });
            spilled += u64::from(bytes);
            ArgumentLocation::Spill(spilled as u32 - bytes)
        };
        locations.insert(UnplacedArgument::Field(source), place);
    }
    for param in wholes {
        let KernelParamKind::Value(element) = signature.params[param as usize].kind else {
            continue;
        };
        let offset = spilled.next_multiple_of(element.align().into());
        spilled = offset.saturating_add(element.size().max(1));
        if spilled > MAX_SPILLED_BYTES {
            return Err(too_much(
                "the arguments that it takes by value",
                spilled,
                MAX_SPILLED_BYTES,
            ));
        }
        let source = FieldSource::Bytes { param, offset: 0, size: element.size() as u32 };
        layout.spilled_fields.push(ArgumentField { offset: offset as u32, source });
        locations.insert(UnplacedArgument::Whole(param), ArgumentLocation::Spill(offset as u32));
    }
    layout.argument_bytes = block.next_multiple_of(8);
    layout.spilled_bytes = spilled.next_multiple_of(8) as u32;

    let mut uses: BTreeMap<_, _> = layout.uses.iter().copied().collect();
    for memory in memories(&sources) {
        uses.entry(memory)
            .or_insert(MemoryUse { reads: memory == MemoryRole::Spill, writes: false });
    }
    layout.uses = uses.into_iter().collect();
    if target.binds_memory() {
        layout.bindings = memories(&sources).collect();
        layout.bindings.sort_by_key(|&memory| (memory != MemoryRole::Data, memory));
    }
    Ok(locations)
}

fn memories(sources: &[FieldSource]) -> impl Iterator<Item = MemoryRole> {
    sources.iter().filter_map(|&source| {
        if let FieldSource::Address(memory) = source { Some(memory) } else { None }
    })
}

/// Emits the code that reads an argument from its location.
fn fetch(
    builder: &mut Builder,
    requested: UnplacedArgument,
    ty: Type,
    locations: &ArgumentLocations,
    bindings: &[MemoryRole],
) -> Value {
    let binding = bindings
        .iter()
        .position(|&memory| requested == UnplacedArgument::Field(FieldSource::Address(memory)));
    let field_type = if binding.is_some() { Type::I64 } else { ty };
    let field = match locations[&requested] {
        ArgumentLocation::Block(offset) => builder.value(Op::Argument(offset), &[], field_type),
        ArgumentLocation::Spill(offset) => {
            let spill = fetch(
                builder,
                UnplacedArgument::Field(SPILL),
                Type::Ptr(Space::Constant),
                locations,
                bindings,
            );
            let pointer = builder.offset_imm(spill, offset.into());
            if let UnplacedArgument::Whole(_) = requested {
                pointer
            } else {
                builder.load(pointer, field_type)
            }
        }
    };
    let Some(binding) = binding else { return field };
    let start = builder.value(Op::Binding(binding as u32), &[], ty);
    builder.offset(start, field)
}
