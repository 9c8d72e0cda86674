//! Refuses kernels that exceed the target's limits, with a diagnostic that names the resource, the
//! need and the limit.

use std::collections::BTreeSet;

use petrary_target::layout::Layout;
use petrary_target::target::TargetSpec;

use crate::analysis::calls::reached_from;
use crate::analysis::uniformity::is_exchange_memory;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    CheckMemory, EntryPoint, FloatFormat, Function, Inst, KernelParamKind, Module, Op, Pos, Space,
    Stages,
};

/// Checks every kernel, and records its local and private memory in its layout.
pub fn check(
    module: &Module,
    layouts: &mut [Layout],
    target: &TargetSpec,
) -> Result<(), Diagnostic> {
    let mut frames = Vec::<PrivateFrame>::with_capacity(module.functions.len());
    for function in &module.functions {
        frames.push(PrivateFrame::of(function, &frames));
    }
    for (kernel, layout) in module.kernels.iter().zip(layouts) {
        let name = &kernel.signature.name;
        let mut locals = BTreeSet::new();
        for id in reached_from(module, [kernel.function]) {
            let mut refusal = None;
            module[id].body.walk(&mut |inst| {
                if let Op::Address(variable) = inst.op
                    && module[variable].space == Space::Local
                {
                    locals.insert(variable);
                }
                if refusal.is_none() {
                    refusal = unsupported_reason(module, kernel, &module[id], inst, target)
                        .map(|message| (message, inst.pos));
                }
            });
            if let Some((message, pos)) = refusal {
                return Err(Diagnostic::error(format!("kernel `{name}` {message}"))
                    .at(module.location(pos)));
            }
        }
        let too_much = |space: &str, need: u64, limit: u64, pos, own_share: u64| {
            let message = format!(
                "kernel `{name}` needs {need} bytes of {space} memory, and the device has {limit}"
            );
            let mut help = String::from("use smaller arrays, or a buffer");
            if own_share > 0 {
                help +=
                    &format!("; functions on groups and sub-groups take {own_share} of the bytes");
            }
            Err(Diagnostic::error(message).at(module.location(pos)).with_help(help))
        };
        let locals = || locals.iter().map(|&id| &module[id]);
        let unit = target.local_array_unit();
        let end = locals().fold(0, |bytes, local| {
            end_of_next_object(bytes, local.size.unwrap_or(0), local.align.max(unit))
        });
        layout.local_bytes = end.checked_next_multiple_of(unit.into()).unwrap_or(end);
        if layout.local_bytes > target.local_bytes
            && let Some(largest) = locals().max_by_key(|local| local.size)
        {
            let own_share = locals()
                .filter(|local| is_exchange_memory(local))
                .filter_map(|local| local.size)
                .sum();
            return too_much(
                "local",
                layout.local_bytes,
                target.local_bytes,
                largest.pos,
                own_share,
            );
        }
        let frame = frames[kernel.function.index()];
        layout.private_bytes = frame.bytes;
        if frame.bytes > target.private_bytes {
            return too_much("private", frame.bytes, target.private_bytes, frame.largest.1, 0);
        }
    }
    Ok(())
}

/// Returns why the target cannot take this instruction, if it cannot.
fn unsupported_reason(
    module: &Module,
    kernel: &EntryPoint,
    function: &Function,
    inst: &Inst,
    target: &TargetSpec,
) -> Option<&'static str> {
    let is_buffer = |index: u32| {
        let param = kernel.signature.params.get(index as usize);
        param.is_some_and(|param| !matches!(param.kind, KernelParamKind::Value(_)))
    };
    let is_image = |index: u32| {
        let param = kernel.signature.params.get(index as usize);
        param.is_some_and(|param| param.kind.image_type().is_some())
    };
    match inst.op {
        _ if inst.op.properties().stages == Stages::AfterLowering => {
            Some("has an instruction that only lowering may make")
        }
        Op::Record(CheckMemory::Shadow) if !module.checks.are_on() => {
            Some("has an instruction that only checks may make")
        }
        Op::Record(CheckMemory::SvmTable) if !module.uses_svm => {
            Some("has an instruction that only the compiler may make")
        }
        Op::Address(id) if module[id].size.is_none() => Some("uses a variable without a size"),
        Op::BufferSize(index) if !is_buffer(index) => {
            Some("asks for the size of a parameter that is no buffer")
        }
        Op::Image(index, _) if !is_image(index) => {
            Some("asks for the description of a parameter that is no image")
        }
        _ => {
            let types = inst.args.iter().chain(&inst.results).map(|&value| function.ty(value));
            types
                .filter_map(|ty| ty.float_format())
                .find_map(|format| refuse_format(format, target))
        }
    }
}

fn refuse_format(format: FloatFormat, target: &TargetSpec) -> Option<&'static str> {
    match format {
        FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F32 => None,
        FloatFormat::F64 if target.f64 => None,
        FloatFormat::F64 => Some("computes with 64-bit floats (`double`), which the device lacks"),
    }
}

/// Returns the end of an object that is placed after the first `bytes` bytes.
fn end_of_next_object(bytes: u64, size: u64, align: u32) -> u64 {
    bytes.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX).saturating_add(size.max(1))
}

/// The private memory of a function and its deepest chain of calls.
#[derive(Clone, Copy, Default)]
struct PrivateFrame {
    bytes: u64,
    /// The size and the position of the largest slot.
    largest: (u64, Pos),
}

impl PrivateFrame {
    fn of(function: &Function, callees: &[Self]) -> Self {
        let mut own = Self::default();
        let mut deepest = Self::default();
        function.body.walk(&mut |inst| match inst.op {
            Op::Slot { size, align } => {
                own = own
                    .with(end_of_next_object(own.bytes, size, align) - own.bytes, (size, inst.pos))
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
