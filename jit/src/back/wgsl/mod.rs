//! The back end for WGSL, which wgpu translates for Metal, DX12 and Vulkan.
//!
//! - An i64 is a `vec2u`, low word first, and so is a global pointer: its low word is the offset
//!   within its binding. Local and private pointers are offsets into [`super::arrays`]. An i8 or
//!   i16 has zeros above it.
//! - WGSL may reorder floats and assume that there is no NaN. So each float result is combined with
//!   a zero that only the launch knows, and comparisons test the bits.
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
mod sub_groups;

pub(super) use memory::WgslMemory;
use petrary_target::layout::Layout;

use crate::diagnostic::Diagnostic;
use crate::ir::{FloatFormat, FuncId, Space, Type, Verified};

pub fn write(module: Verified<'_>, layouts: &[Layout]) -> Result<String, Diagnostic> {
    let module = module.module();
    let storage = WgslMemory::of(module);
    let mut functions = String::new();
    for (index, layout) in super::entries(module, layouts).into_iter().enumerate() {
        functions += &function::write(module, &storage, FuncId::new(index), layout)?;
    }
    let rows =
        1 + layouts.iter().map(|layout| layout.argument_bytes.div_ceil(16)).max().unwrap_or(0);
    let mut declarations =
        format!("@group(0) @binding(0) var<uniform> arguments: array<vec4u, {rows}>;\n");
    let [x, y, z] = layouts.first().and_then(Layout::required_dispatched_size).unwrap_or([1; 3]);
    for (name, default) in [("group_x", x), ("group_y", y), ("group_z", z), ("dynamic_bytes", 4)] {
        declarations += &format!("override {name}: u32 = {default};\n");
    }
    declarations += "var<private> group: vec3u;\n";
    declarations += &storage.declarations();
    let helpers = prelude::helpers_for(&functions);
    let mut enables = "";
    for function in &module.functions {
        function.visit_float_formats(|format| match format {
            FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
            FloatFormat::F32 => {}
            FloatFormat::F64 => enables = "enable wgpu_f64;\n",
        });
    }
    Ok([enables, &declarations, &helpers, &functions].concat())
}

/// Returns the WGSL type that holds a value.
fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::F16 | Type::BF16 => crate::back::narrow_floats_are_widened(),
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::I64 | Type::Ptr(Space::Global | Space::Constant) => "vec2u",
        Type::I8 | Type::I16 | Type::I32 | Type::Ptr(_) => "u32",
    }
}

/// Returns whether an integer or a pointer is held as two words.
fn is_wide(ty: Type) -> bool {
    matches!(ty, Type::I64 | Type::Ptr(Space::Global | Space::Constant))
}
