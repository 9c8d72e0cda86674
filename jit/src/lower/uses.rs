//! Begins each kernel's layout with what only the code before lowering can tell: what it reads,
//! writes and observes.

use std::collections::BTreeMap;

use super::family::Family;
use crate::analysis::calls::reached_from;
use crate::analysis::pointers::{Pointers, Root};
use crate::ir::{
    AtomicOp, FuncId, Inst, Kernel, Module, Op, ParamKind, Range, Record, Request, Space, Type,
};
use crate::layout::{Layout, MemoryRole, MemoryUse};

const UNUSED: MemoryUse = MemoryUse { reads: false, writes: false };
const READ: MemoryUse = MemoryUse { reads: true, writes: false };
const WRITE: MemoryUse = MemoryUse { reads: false, writes: true };
const BOTH: MemoryUse = MemoryUse { reads: true, writes: true };

pub fn layouts(module: &Module, families: &[Family]) -> Vec<Layout> {
    let pointers = Pointers::of(module);
    let mut layouts: Vec<Layout> = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let family = families.iter().find(|family| family.members().any(|member| member == index));
        let kin: Vec<_> = family
            .into_iter()
            .flat_map(Family::members)
            .map(|member| module.kernels[member].function)
            .collect();
        let mut layout = layout(module, kernel, &kin, &pointers);
        if layouts.iter().any(|other| other.entry == layout.entry) {
            layout.entry += &index.to_string();
        }
        layouts.push(layout);
    }
    layouts
}

/// `kin` are the functions of the kernel's family, which share its parameters.
fn layout(module: &Module, kernel: &Kernel, kin: &[FuncId], pointers: &Pointers) -> Layout {
    let signature = &kernel.signature;
    let mut uses = BTreeMap::<MemoryRole, MemoryUse>::new();
    let mut observes_groups = signature.required_group_size.is_some();
    let mut is_loop_free = true;
    let memory = |root| match root {
        Root::Variable(id) if module[id].space != Space::Local => Some(MemoryRole::Data),
        Root::Param(function, index) if function == kernel.function || kin.contains(&function) => {
            matches!(signature.params.get(index as usize)?.kind, ParamKind::Buffer(..))
                .then_some(MemoryRole::Param(index))
        }
        _ => None,
    };
    for id in reached_from(module, [kernel.function]) {
        module[id].body.walk(&mut |inst| {
            let is_local = |&value| module[id].ty(value) == Type::Ptr(Space::Local);
            observes_groups |= tells_groups(inst) || inst.args.iter().any(is_local);
            for (&pointer, how) in inst.args.iter().zip(operand_uses(&inst.op)) {
                for memory in pointers.objects(id, pointer).filter_map(memory) {
                    let all = uses.entry(memory).or_default();
                    *all = MemoryUse {
                        reads: all.reads || how.reads,
                        writes: all.writes || how.writes,
                    };
                }
            }
            match inst.op {
                Op::Fault { .. } | Op::Record(Record::Faults) => {
                    _ = uses.insert(MemoryRole::Faults, BOTH)
                }
                Op::Record(Record::Shadow) => _ = uses.insert(MemoryRole::Shadow, BOTH),
                Op::Queue(Request::Memory | Request::Record | Request::Profile) => {
                    _ = uses.insert(MemoryRole::Queue, BOTH)
                }
                Op::Loop(_) => is_loop_free = false,
                Op::Print => _ = uses.insert(MemoryRole::Output, BOTH),
                _ => {}
            }
        });
    }
    Layout {
        entry: entry_name(&signature.name),
        uses: uses.into_iter().collect(),
        required_group_size: signature.required_group_size,
        observes_groups,
        is_loop_free,
        ..Layout::default()
    }
}

fn operand_uses(op: &Op) -> &'static [MemoryUse] {
    match op {
        Op::Load(_) | Op::Atomic { op: AtomicOp::Load, .. } => &[READ],
        Op::Store(_) | Op::Zero { .. } | Op::Atomic { op: AtomicOp::Store, .. } => &[WRITE],
        Op::Copy { .. } => &[WRITE, READ],
        Op::Atomic { .. } => &[BOTH],
        Op::Queue(Request::Profile) => &[UNUSED, WRITE],
        _ => &[],
    }
}

fn tells_groups(inst: &Inst) -> bool {
    use Range::{EnqueuedLocalSize, GroupCount, GroupId, LocalId, LocalSize};
    matches!(
        inst.op,
        Op::Barrier(_)
            | Op::Range(LocalId | GroupId | LocalSize | EnqueuedLocalSize | GroupCount, _)
    )
}

/// Keeps the kernel's name readable in profilers. The suffix avoids every language's reserved
/// words.
fn entry_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut entry: String = words.flat_map(|word| word.chars().chain(['_'])).take(100).collect();
    // OpenCL C has built-in functions of these shapes.
    let is_taken = entry == "enqueue_" || entry.starts_with("gl_");
    if is_taken || entry.starts_with(|c: char| c.is_ascii_digit()) || entry.is_empty() {
        entry.insert_str(0, "a_");
    }
    entry + "kernel"
}
