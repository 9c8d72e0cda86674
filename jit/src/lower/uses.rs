//! Starts each kernel's layout with what only unlowered code shows: the memory that it reads and
//! writes, and whether it observes its groups.

use std::collections::BTreeMap;

use petrary_target::layout::{Layout, MemoryRole, MemoryUse};

use super::device_enqueue::KernelTree;
use crate::analysis::calls::reached_from;
use crate::analysis::pointers::{PointerTarget, Pointers, Root};
use crate::ir::{
    CheckMemory, EntryPoint, FuncId, KernelParamKind, Module, Op, QueueRequest, Space, Type,
};

const BOTH: MemoryUse = MemoryUse { reads: true, writes: true };

pub fn initial_layouts(module: &Module, trees: &[KernelTree]) -> Vec<Layout> {
    let pointers = Pointers::of(module);
    let mut layouts: Vec<Layout> = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let tree = trees.iter().find(|tree| tree.members().any(|member| member == index));
        let tree_functions: Vec<_> = tree
            .into_iter()
            .flat_map(KernelTree::members)
            .map(|member| module.kernels[member].function)
            .collect();
        let mut layout = layout(module, kernel, &tree_functions, &pointers);
        if layouts.iter().any(|other| other.entry == layout.entry) {
            layout.entry += &index.to_string();
        }
        layouts.push(layout);
    }
    layouts
}

/// `tree_functions` are those of the kernel's root and its children, which share their parameters.
fn layout(
    module: &Module,
    kernel: &EntryPoint,
    tree_functions: &[FuncId],
    pointers: &Pointers,
) -> Layout {
    let signature = &kernel.signature;
    let mut uses = BTreeMap::<MemoryRole, MemoryUse>::new();
    let mut observes_groups = signature.required_group_size.is_some();
    let mut is_loop_free = true;
    let memory = |root| match root {
        Root::Variable(id) if module[id].space != Space::Local => Some(MemoryRole::Data),
        Root::Param(function, index)
            if function == kernel.function || tree_functions.contains(&function) =>
        {
            matches!(signature.params.get(index as usize)?.kind, KernelParamKind::Buffer(..))
                .then_some(MemoryRole::Param(index))
        }
        _ => None,
    };
    let is_stored = |id, pointer| {
        let is_global = |&(root, space): &PointerTarget| {
            root == Root::Escaped && matches!(space, Space::Global | Space::Constant)
        };
        pointers.targets(id, pointer).iter().any(is_global)
    };
    let exposes_buffer =
        pointers.escaped().any(|(root, _)| matches!(memory(root), Some(MemoryRole::Param(_))));
    let mut stored_pointers = exposes_buffer.then(MemoryUse::default);
    for id in reached_from(module, [kernel.function]) {
        module[id].body.walk(&mut |inst| {
            if inst.results.iter().any(|&result| is_stored(id, result)) {
                stored_pointers.get_or_insert_default();
            }
            let is_local = |&value| module[id].ty(value) == Type::Ptr(Space::Local);
            let properties = inst.op.properties();
            observes_groups |= properties.observes_groups || inst.args.iter().any(is_local);
            for (&pointer, how) in inst.args.iter().zip(properties.memory) {
                let how = MemoryUse { reads: how.reads, writes: how.writes };
                for memory in pointers.objects(id, pointer).filter_map(memory) {
                    *uses.entry(memory).or_default() |= how;
                }
                if is_stored(id, pointer) {
                    *stored_pointers.get_or_insert_default() |= how;
                }
            }
            is_loop_free &= !matches!(inst.op, Op::Loop(_));
            let role = match inst.op {
                Op::Fault { .. } | Op::Record(CheckMemory::Faults) => MemoryRole::Faults,
                Op::Record(CheckMemory::Shadow) => MemoryRole::Shadow,
                Op::Queue(QueueRequest::Memory | QueueRequest::Record | QueueRequest::Profile) => {
                    MemoryRole::Queue
                }
                Op::Print => MemoryRole::Output,
                _ => return,
            };
            uses.insert(role, BOTH);
        });
    }
    Layout {
        entry: entry_name(&signature.name),
        uses: uses.into_iter().collect(),
        stored_pointers,
        required_group_size: signature.required_group_size,
        max_group_items: signature.max_group_items,
        observes_groups,
        is_loop_free,
        checks: module.checks,
        ..Layout::default()
    }
}

/// Returns the name of a kernel's entry point, which stays readable in profilers. The suffix avoids
/// every language's reserved words.
fn entry_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut entry: String = words.flat_map(|word| word.chars().chain(['_'])).take(100).collect();
    // OpenCL C has built-in functions with names like these.
    let is_taken = entry == "enqueue_" || entry.starts_with("gl_");
    if is_taken || entry.starts_with(|c: char| c.is_ascii_digit()) || entry.is_empty() {
        entry.insert_str(0, "a_");
    }
    entry + "kernel"
}
