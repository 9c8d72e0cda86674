//! WGSL, which wgpu takes on to Metal, DX12 and Vulkan.
//!
//! - An i64 is a `vec2u`, low word first, and so is a global pointer: its low word is the offset
//!   within its binding. Local and private pointers are offsets into [`super::arrays`]. An i8 or
//!   i16 has zeros above it.
//! - WGSL may reorder floats and assume that there is no NaN. So each float result passes through a
//!   zero that only the launch knows, and comparisons look at the bits.
//! - Binding 0 is a uniform: 16 bytes of zeros, then the argument block. The kernel's memory
//!   follows from binding 1.
//! - The overrides `group_x`, `group_y`, `group_z` and `dynamic_bytes` give the shape of a group.

/// Writes one line of a function.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.line(&line)
    }};
}

mod arithmetic;
mod flow;
mod function;
mod memory;
mod order;
mod prelude;

use memory::Storage;

use super::plain::make_plain;
use crate::diagnostic::Diagnostic;
use crate::ir::{Builder, Compare, FuncId, Function, Module, Op, Space, Type};
use crate::layout::Layout;
use crate::target::WgslTarget;

pub fn generate(
    mut module: Module,
    layouts: &[Layout],
    target: &WgslTarget,
) -> Result<Vec<u8>, Diagnostic> {
    super::parameters::limit(&mut module);
    for function in &mut module.functions {
        make_plain(function);
        super::undefined::fuse_in_software(function, |_| target.fused_fma);
        super::undefined::avoid(function);
        adapt(function, target);
        super::shallow::make_shallow(function);
        if target.lavapipe {
            super::lavapipe::keep_flat(function);
        }
    }
    if target.lavapipe {
        super::nesting::check(&module)?;
    }
    let module = super::verified(&module)?.module();
    let storage = Storage::of(module);
    let mut functions = String::new();
    for (index, layout) in super::entries(module, layouts).into_iter().enumerate() {
        functions += &function::write(module, &storage, FuncId::new(index), layout)?;
    }
    let rows =
        1 + layouts.iter().map(|layout| layout.argument_bytes.div_ceil(16)).max().unwrap_or(0);
    let mut declarations =
        format!("@group(0) @binding(0) var<uniform> arguments: array<vec4u, {rows}>;\n");
    let [x, y, z] = layouts.first().and_then(|layout| layout.required_group_size).unwrap_or([1; 3]);
    for (name, default) in [("group_x", x), ("group_y", y), ("group_z", z), ("dynamic_bytes", 4)] {
        declarations += &format!("override {name}: u32 = {default};\n");
    }
    declarations += "var<private> group: vec3u;\n";
    declarations += &storage.declarations();
    let helpers = prelude::helpers_for(&functions);
    let has_f64 = module.functions.iter().any(|function| {
        let is_f64 = |values: &[_]| values.iter().any(|&value| function.ty(value) == Type::F64);
        is_f64(function.params())
            || function.results.contains(&Type::F64)
            || function.body.any(&mut |inst| is_f64(&inst.args) || is_f64(&inst.results))
    });
    Ok([if has_f64 { "enable wgpu_f64;\n" } else { "" }, &declarations, &helpers, &functions]
        .concat()
        .into_bytes())
}

/// Gives memories that share a binding its number, and switches a selector of one word.
fn adapt(function: &mut Function, target: &WgslTarget) {
    Builder::rewrite(function, &mut |b, inst| {
        match &mut inst.op {
            Op::Binding(number) => {
                *number = target.slots.get(*number as usize).copied().unwrap_or(*number)
            }
            Op::Switch { cases, .. } if b.ty(inst.args[0]) == Type::I64 => {
                let mut found = b.int(Type::I32, -1);
                for (number, (value, _)) in (0..).zip(cases) {
                    let is_this = b.compare_imm(Compare::Eq, inst.args[0], *value);
                    let this = b.constant(Type::I32, number);
                    (found, *value) = (b.select(is_this, this, found), number);
                }
                inst.args[0] = found;
            }
            _ => {}
        }
        None
    });
}

/// The type that holds a value.
fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::F32 => "f32",
        Type::F64 => "f64",
        _ if is_wide(ty) => "vec2u",
        _ => "u32",
    }
}

/// Whether it is held as two words.
fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::I64 | Type::Ptr(Space::Global | Space::Constant))
}
