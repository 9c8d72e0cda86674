//! Refuses what a target cannot hold, naming the resource, the need and the limit.

use std::collections::BTreeSet;

use crate::analysis::calls::reached_from;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Inst, Kernel, Module, Op, Pos, Record, Space, Type};
use crate::layout::Layout;
use crate::target::{CodeFormat, TargetSpec};

/// Also notes each kernel's local and private memory in its layout.
pub fn check(
    module: &Module,
    layouts: &mut [Layout],
    target: &TargetSpec,
) -> Result<(), Diagnostic> {
    let mut frames = Vec::<Frame>::with_capacity(module.functions.len());
    for function in &module.functions {
        frames.push(Frame::of(function, &frames));
    }
    for (kernel, layout) in module.kernels.iter().zip(layouts) {
        let name = &kernel.signature.name;
        let mut locals = BTreeSet::new();
        for id in reached_from(module, [kernel.function]) {
            let mut refusal = None;
            module[id].body.walk(&mut |inst| {
                match inst.op {
                    Op::Address(variable) if module[variable].space == Space::Local => {
                        _ = locals.insert(variable)
                    }
                    _ => {}
                }
                if refusal.is_none() {
                    refusal = refuse(module, kernel, &module[id], inst, target)
                        .map(|message| (message, inst.pos));
                }
            });
            if let Some((message, pos)) = refusal {
                return Err(Diagnostic::error(format!("kernel `{name}` {message}"))
                    .at(module.location(pos)));
            }
        }
        let too_much = |space: &str, need: u64, limit: u64, pos| {
            let message = format!(
                "kernel `{name}` needs {need} bytes of {space} memory, and the device has {limit}"
            );
            Err(Diagnostic::error(message)
                .at(module.location(pos))
                .with_help("use smaller arrays, or a buffer"))
        };
        let locals = || locals.iter().map(|&id| &module[id]);
        // SPIR-V keeps bytes in arrays of words, and WebGPU rounds each such array up to 16 bytes.
        let unit = match target.format {
            CodeFormat::SpirV(_) => 4,
            CodeFormat::Wgsl(_) => 16,
            _ => 1,
        };
        let end = locals()
            .fold(0, |bytes, local| after(bytes, local.size.unwrap_or(0), local.align.max(unit)));
        layout.local_bytes = end.checked_next_multiple_of(unit.into()).unwrap_or(end);
        if let Some(largest) = locals()
            .max_by_key(|local| local.size)
            .filter(|_| layout.local_bytes > target.local_bytes)
        {
            return too_much("local", layout.local_bytes, target.local_bytes, largest.pos);
        }
        let frame = frames[kernel.function.index()];
        layout.private_bytes = frame.bytes;
        if frame.bytes > target.private_bytes {
            return too_much("private", frame.bytes, target.private_bytes, frame.largest.1);
        }
    }
    Ok(())
}

fn refuse(
    module: &Module,
    kernel: &Kernel,
    function: &Function,
    inst: &Inst,
    target: &TargetSpec,
) -> Option<&'static str> {
    let is_buffer = |index: u32| matches!(kernel.signature.params.get(index as usize), Some(param) if !matches!(param.kind, crate::ir::ParamKind::Value(_)));
    match inst.op {
        Op::Hardware(..) | Op::Argument(_) | Op::Binding(_) => {
            Some("has an instruction that only lowering may make")
        }
        Op::Record(Record::Shadow) if !module.checks.are_on() => {
            Some("has an instruction that only checks may make")
        }
        Op::Address(id) if module[id].size.is_none() => Some("uses a variable without a size"),
        Op::BufferSize(index) if !is_buffer(index) => {
            Some("asks for the size of a parameter that is no buffer")
        }
        _ if !target.f64
            && inst
                .args
                .iter()
                .chain(&inst.results)
                .any(|&value| function.ty(value) == Type::F64) =>
        {
            Some("computes with 64-bit floats (`double`), which the device lacks")
        }
        _ => None,
    }
}

/// Where an object ends that is put after `bytes`.
fn after(bytes: u64, size: u64, align: u32) -> u64 {
    bytes.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX).saturating_add(size.max(1))
}

/// The private memory of a function and its deepest chain of calls.
#[derive(Clone, Copy, Default)]
struct Frame {
    bytes: u64,
    /// The size and place of the largest slot.
    largest: (u64, Pos),
}

impl Frame {
    fn of(function: &Function, callees: &[Self]) -> Self {
        let mut own = Self::default();
        let mut deepest = Self::default();
        function.body.walk(&mut |inst| match inst.op {
            Op::Slot { size, align } => {
                own = own.with(after(own.bytes, size, align) - own.bytes, (size, inst.pos))
            }
            Op::Call(callee) if callees[callee.index()].bytes > deepest.bytes => {
                deepest = callees[callee.index()]
            }
            _ => {}
        });
        own.with(deepest.bytes, deepest.largest)
    }

    fn with(self, bytes: u64, largest: (u64, Pos)) -> Self {
        let largest = if largest.0 > self.largest.0 { largest } else { self.largest };
        Self { bytes: self.bytes.saturating_add(bytes), largest }
    }
}
