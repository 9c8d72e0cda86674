//! The back end for PTX. NVIDIA's driver schedules the code and allocates its registers.
//!
//! - An i8 or i16 is held in a 32-bit register, whose upper bits are unspecified. An f16 or bf16
//!   has a 16-bit register.
//! - Local and private pointers are 32-bit addresses in `.shared` and `.local`. Zero is a valid
//!   address, so null is not zero.
//! - The argument block is the entry's one parameter.
//! - Every generated name starts with `$` or `%`, so none collides with an entry's.

/// Writes one instruction.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {
        $writer.statement(format_args!($($format)*))
    };
}

mod arithmetic;
mod bit_tests;
mod flow;
mod function;
mod lines;
mod memory;
mod narrow_floats;
mod registers;
mod rotations;
mod shared;
mod warps;

use petrary_target::layout::{DYNAMIC_LOCAL_ALIGN, Layout};

use self::function::WriterOptions;
use crate::diagnostic::Diagnostic;
use crate::ir::{FuncId, Verified};

/// Each architecture with the first version of PTX that supports it, both times ten. Code for one
/// runs on all later ones.
const ARCHITECTURES: [(u32, u32); 16] = [
    (50, 40),
    (52, 41),
    (53, 42),
    (60, 50),
    (61, 50),
    (62, 50),
    (70, 60),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (89, 78),
    (90, 78),
    (100, 86),
    (120, 87),
];

pub fn write(module: Verified<'_>, layouts: &[Layout], sm: u32) -> Result<String, Diagnostic> {
    let Some(&(sm, version)) = ARCHITECTURES.iter().rfind(|&&(known, _)| known <= sm) else {
        return Err(Diagnostic::error(format!(
            "PTX is written for sm_{} and later, not sm_{sm}",
            ARCHITECTURES[0].0
        )));
    };
    let uses_warps = module.required_sub_group_size().is_some();
    let version = if uses_warps { version.max(warps::VERSION) } else { version };
    let mut out =
        format!(".version {}.{}\n.target sm_{sm}\n.address_size 64\n", version / 10, version % 10);
    lines::write_files(&mut out, module.module());
    if let Some(align) =
        module.variables.iter().map(|variable| variable.align.max(DYNAMIC_LOCAL_ALIGN)).max()
    {
        out += &format!("\n.extern .shared .align {align} .b8 {}[];\n", shared::DYNAMIC);
    }
    let options = WriterOptions { sm, hides_bit_tests: bit_tests::must_be_hidden(module.module()) };
    for (index, layout) in super::entries(&module, layouts).into_iter().enumerate() {
        function::write(&mut out, module.module(), FuncId::new(index), layout, options);
    }
    Ok(out)
}
