//! OpenCL C 1.2, written so that a vendor's compiler finds nothing undefined in it.
//!
//! - Each instruction is one statement. Pointers lead to `uchar`, and integers are unsigned, but
//!   for indices that never wrap.
//! - A kernel's parameters are its bindings, then the argument block as a struct, then its dynamic
//!   local memory.
//! - Every name that is made up outside a function starts with an underscore.

/// Writes one line of a function.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {
        $writer.line(format_args!($($format)*))
    };
}

mod arithmetic;
mod flow;
mod function;
mod memory;
mod prelude;

use prelude::Needs;

use super::plain::make_plain;
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Module, Verified};
use crate::layout::Layout;

pub fn generate(mut module: Module, layouts: &[Layout]) -> Result<Vec<u8>, Diagnostic> {
    module.functions.iter_mut().for_each(make_plain);
    Ok(write(super::verified(&module)?, layouts).into_bytes())
}

fn write(module: Verified<'_>, layouts: &[Layout]) -> String {
    let needs = Needs::of(&module, layouts);
    let mut out = needs.prelude();
    for (index, layout) in super::entries(&module, layouts).into_iter().enumerate() {
        function::write(&mut out, module.module(), FuncId::new(index), layout, needs);
    }
    out
}
