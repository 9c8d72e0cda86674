//! What a kernel's layout tells the host.

use petrary_jit::compile;
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{Module, verify};
use petrary_target::layout::{Layout, MemoryRole, MemoryUse};
use petrary_target::target::{CodeFormat, TargetSpec};

use crate::module;

/// Returns the kernel's layout on a target without f64.
fn layout(module: &Module, format: CodeFormat) -> Result<Layout, Diagnostic> {
    let target = TargetSpec { f64: false, ..TargetSpec::modest(format) };
    Ok(compile(verify(module).unwrap(), &[0], &target)?.layouts.remove(0))
}

#[test]
fn a_layout_tells_what_is_read_and_written_even_through_memory() {
    let uses = |body| layout(&module("", body), CodeFormat::Ptx { sm: 90 }).unwrap().uses;
    let through_memory = "%s: ptr.private = slot[16 8]()
        %i: i64 = global_id[0]() %q: ptr.private = offset(%s, %i) store[8](%q, %out)
        %p: ptr.global = load[8](%s) store[4](%p, 1:i32)";
    assert_eq!(
        uses(through_memory),
        [(MemoryRole::Param(0), MemoryUse { reads: false, writes: true })]
    );
    assert_eq!(
        uses("%x: i32 = load[4 volatile](%out)"),
        [(MemoryRole::Param(0), MemoryUse { reads: true, writes: false })]
    );
}

#[test]
fn a_target_without_f64_refuses_it() {
    let refusal = layout(&module("", "store[8](%out, 1.0:f64)"), CodeFormat::Ptx { sm: 90 });
    assert!(refusal.unwrap_err().message.contains("double"));
}

#[test]
fn local_memory_is_counted_as_each_target_pads_it() {
    let module = module(
        "variable @a local size 5 align 1 variable @b local size 1 align 1",
        "%a: ptr.local = address[@a]() store[1](%a, 1:i8)
         %b: ptr.local = address[@b]() store[1](%b, 2:i8)",
    );
    let bytes = |format| layout(&module, format).unwrap().local_bytes;
    assert_eq!(bytes(CodeFormat::OpenClC), 6);
    assert_eq!(bytes(CodeFormat::SpirV(Default::default())), 12);
    assert_eq!(bytes(CodeFormat::Wgsl(Default::default())), 32);
}
