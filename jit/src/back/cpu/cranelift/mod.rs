//! The portable emitter, on Cranelift. A wide value is as many 128-bit vectors as it takes.
//!
//! Cranelift's own optimiser stays off: the lane IR is already folded and hoisted, and compile time
//! counts.

mod function;
mod memory;
mod scalar;
mod vector;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, SetResult};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use cranelift_frontend::FunctionBuilderContext;
use petrary_target::cpu::ImportSymbol;
use petrary_target::target::CpuTarget;

use super::image::TextSection;
use super::lane::{LaneFunction, LaneOp};
use super::{failure, x86};
use crate::diagnostic::Diagnostic;

/// The stack that a function takes beyond its frame: the return address, the frame pointer and a
/// call into the C library.
const CALL_STACK_BYTES: u32 = 256;

/// Returns the instruction set extensions of this machine, by Cranelift's names.
pub fn host_extensions() -> Vec<String> {
    struct Names(Vec<String>);
    impl Configurable for Names {
        fn set(&mut self, name: &str, value: &str) -> SetResult<()> {
            if value == "true" { self.enable(name) } else { Ok(()) }
        }

        fn enable(&mut self, name: &str) -> SetResult<()> {
            self.0.push(name.to_owned());
            Ok(())
        }
    }
    let mut names = Names(Vec::new());
    // A processor that Cranelift refuses is reported when code is made for it.
    cranelift_native::infer_native_flags(&mut names).map_or(Vec::new(), |()| names.0)
}

fn instruction_set(target: &CpuTarget) -> Result<OwnedTargetIsa, Diagnostic> {
    let mut isa = cranelift_native::builder_with_options(false).map_err(failure)?;
    let mut known =
        target.extensions.iter().filter(|name| !x86::OWN_EXTENSIONS.contains(&&name[..]));
    known.try_for_each(|name| isa.enable(name)).map_err(failure)?;
    let mut flags = settings::builder();
    for (name, value) in [
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_multi_ret_implicit_sret", "true"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(failure)?;
    }
    isa.finish(settings::Flags::new(flags)).map_err(failure)
}

/// Writes the code of the functions. Callees come before their callers.
pub fn emit(
    functions: &[LaneFunction],
    lanes: u32,
    target: &CpuTarget,
) -> Result<TextSection, Diagnostic> {
    let isa = instruction_set(target)?;
    let has = |name: &str| target.extensions.iter().any(|extension| extension == name);
    let machine = function::ClifMachine {
        isa: &*isa,
        lanes: lanes as usize,
        has_blend: has("has_sse41"),
        has_fma: has("has_fma") || !cfg!(target_arch = "x86_64"),
    };
    let mut context = Context::new();
    let mut building = FunctionBuilderContext::new();
    let mut section = isa.text_section_builder(functions.len());
    let mut control = ControlPlane::default();
    let mut text = TextSection::default();
    for function in functions {
        context.clear();
        function::translate(machine, functions, function, &mut context.func, &mut building);
        context
            .compile(&*isa, &mut control)
            .map_err(|error| failure(format_args!("{:?}", error.inner)))?;
        let buffer = &context.compiled_code().expect("it has just been compiled").buffer;
        let start = section.append(true, buffer.data(), buffer.alignment.max(64), &mut control);
        for reloc in buffer.relocs() {
            let at = start + u64::from(reloc.offset);
            let is_placed = match reloc.target {
                FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
                    let callee = context.func.params.user_named_funcs()[name].index;
                    section.resolve_reloc(at, reloc.kind, reloc.addend, callee as usize)
                }
                FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call))
                    if reloc.kind == Reloc::Abs8
                        && let Some(name) = import_name(call) =>
                {
                    text.imports.push(ImportSymbol { name, offset: at as u32 });
                    true
                }
                _ => false,
            };
            if !is_placed {
                return Err(failure(format_args!("{:?} cannot be linked", reloc.target)));
            }
        }
        let callees = function.blocks.iter().flat_map(|block| &block.insts).filter_map(|inst| {
            match inst.op {
                LaneOp::Call { callee, .. } => Some(text.stack_bytes[callee.index()]),
                _ => None,
            }
        });
        let own =
            buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset) + CALL_STACK_BYTES;
        text.stack_bytes.push(callees.max().unwrap_or(0).saturating_add(own));
        text.offsets.push(start as u32);
    }
    text.code = section.finish(&mut control);
    Ok(text)
}

/// Returns the C name of a function that stands in for an instruction which older x86 processors
/// lack.
fn import_name(call: LibCall) -> Option<&'static str> {
    Some(match call {
        LibCall::CeilF32 => "ceilf",
        LibCall::CeilF64 => "ceil",
        LibCall::FloorF32 => "floorf",
        LibCall::FloorF64 => "floor",
        LibCall::FmaF32 => "fmaf",
        LibCall::FmaF64 => "fma",
        LibCall::NearestF32 => "roundevenf",
        LibCall::NearestF64 => "roundeven",
        LibCall::TruncF32 => "truncf",
        LibCall::TruncF64 => "trunc",
        _ => return None,
    })
}
