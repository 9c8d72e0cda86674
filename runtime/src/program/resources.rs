//! The report on the resources that a kernel uses.

use std::fmt::Write;

use petrary_jit::ir::{KernelParamKind, Signature};
use petrary_target::TargetSpec;
use petrary_target::layout::{Layout, MemoryRole, MemoryUse};

/// Returns the report for one kernel. `code` holds only that kernel and its children.
pub fn describe(
    signature: &Signature,
    layout: &Layout,
    code: &[u8],
    variable_bytes: u64,
    target: &TargetSpec,
) -> String {
    let use_of = |memory| layout.uses.iter().find(|(used, _)| *used == memory).map(|&(_, how)| how);
    let mut text = format!("kernel {}\n", signature.name);
    let mut row = |name: &str, value: String| {
        _ = writeln!(text, "  {name:<16} {value}");
    };
    row("code", format!("{} bytes", code.len()));
    memory_rows(layout, target, &mut row);
    if use_of(MemoryRole::Data).is_some() {
        row("program's data", format!("{variable_bytes} bytes"));
    }
    if !layout.bindings.is_empty() {
        row("bindings", layout.bindings.len().to_string());
    }
    let needs = [
        (MemoryRole::Faults, "checks"),
        (MemoryRole::Output, "printf"),
        (MemoryRole::Queue, "a queue of children"),
    ];
    let needs =
        Vec::from_iter(needs.into_iter().filter_map(|(memory, name)| use_of(memory).map(|_| name)));
    if !needs.is_empty() {
        row("also has", needs.join(", "));
    }
    for (index, param) in (0..).zip(&signature.params) {
        let how = match (param.kind, use_of(MemoryRole::Param(index)).unwrap_or_default()) {
            (KernelParamKind::Value(element), _) => format!("{} bytes", element.size()),
            (KernelParamKind::Local(_), _) => "sized by the launch".into(),
            (_, MemoryUse { reads: true, writes: true }) => "read and written".into(),
            (_, MemoryUse { reads: true, .. }) => "read".into(),
            (_, MemoryUse { writes: true, .. }) => "written".into(),
            _ => "not accessed".into(),
        };
        row("parameter", format!("{}: {}, {how}", param.name, param.type_name));
    }
    for (index, child) in layout.children.iter().enumerate() {
        _ = writeln!(text, "  child {index}");
        memory_rows(&child.layout, target, &mut |name, value| {
            _ = writeln!(text, "    {name:<14} {value}");
        });
    }
    text
}

fn memory_rows(layout: &Layout, target: &TargetSpec, row: &mut impl FnMut(&str, String)) {
    let more = if layout.dynamic_local { ", and what the launch adds" } else { "" };
    row("local memory", format!("{} of {} bytes{more}", layout.local_bytes, target.local_bytes));
    row("private memory", format!("{} of {} bytes", layout.private_bytes, target.private_bytes));
    let more = if layout.spilled_bytes > 0 {
        format!(", and {} in a buffer", layout.spilled_bytes)
    } else {
        String::new()
    };
    row(
        "argument block",
        format!("{} of {} bytes{more}", layout.argument_bytes, target.argument_bytes),
    );
    if let Some([x, y, z]) = layout.required_group_size {
        row("group size", format!("{x}x{y}x{z}"));
    }
}
