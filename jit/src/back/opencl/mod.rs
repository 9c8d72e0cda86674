//! The back end for OpenCL C 1.2. Its code has no undefined behaviour for a vendor's compiler to
//! exploit.
//!
//! - Each instruction is one statement. Pointers point to `uchar`. Integers are unsigned, except
//!   for indices that never wrap.
//! - A kernel's parameters are its bindings, then the argument block as a struct, then its dynamic
//!   local memory.
//! - Every generated name outside a function starts with an underscore.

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
mod sub_groups;

use petrary_target::layout::Layout;
use prelude::PreludeNeeds;

use crate::ir::{FuncId, Verified};

pub fn write(module: Verified<'_>, layouts: &[Layout]) -> String {
    let needs = PreludeNeeds::of(&module, layouts);
    let mut out = needs.prelude();
    for (index, layout) in super::entries(&module, layouts).into_iter().enumerate() {
        function::write(&mut out, module.module(), FuncId::new(index), layout, needs);
    }
    out
}
