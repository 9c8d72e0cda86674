//! The text form of the IR, which parses back to the same module.
//!
//! ```
//! let source = r#"
//!     petrary-ir 2
//!     file "sum.cl"
//!     variable @table constant size 8 align 4 bytes "0100000002000000"
//!     function $sum(%out: ptr.global, %n: i32) {
//!         // The loop's parameters are between the bars.
//!         %total: i32 = loop[^again](0:i32, 0:i32) { |%i: i32, %sum: i32|
//!             %done: bool = sle(%n, %i) !0:3:9 // The file, the line and the column.
//!             if[^test](%done) { break[^again](%sum) } { break[^test]() }
//!             %more: i32 = add(%sum, %i)
//!             %next: i32 = add[no_wrap](%i, 1:i32)
//!             continue[^again](%next, %more)
//!         }
//!         store[4](%out, %total)
//!         return()
//!     }
//!     kernel "sum" $sum("out" "global int *" global i32, "n" "int" value i32)
//! "#;
//! let module = petrary_jit::ir::text::parse("sum.ir", source).unwrap();
//! assert!(petrary_jit::ir::verify(&module).is_ok());
//! ```
//!
//! Every instruction is `results = name[attributes](operands) {regions}
//! !position`. Names after `%`, `^`, `$` and `@` are free; the printer numbers them in order, so
//! equal modules print equally. A constant is `true`, `false`, or a number, `0x` and bits, or
//! `null`, with its type. `unroll` or `unroll COUNT` may follow a loop's operands.

mod lex;
mod parse;
mod print;
mod upgrade;

pub use parse::parse;
pub use print::{print, print_function};

/// The first word of the text form.
pub const MAGIC: &str = "petrary-ir";

/// The version that is printed. Older versions must continue to parse, since users store this text.
const VERSION: u32 = 2;

/// Returns whether the first word, after any comment lines, is [`MAGIC`].
pub fn is_ir(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(b"//"))
        .is_some_and(|line| line.starts_with(MAGIC.as_bytes()))
}
