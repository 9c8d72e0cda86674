//! The IR by itself: its text, its verifier, its interpreter, and what each pass makes of it.

mod interpreter;
mod passes;
mod rules;
mod tuning;

use petrary_jit::ir::{Module, text};

/// A module whose kernel `k` has this body, and the parameter `%out`. `others` are variables and
/// functions.
fn source(others: &str, body: &str) -> String {
    format!(
        "petrary-ir 1\nfile \"test.cl\"\n{others}\nfunction $k(%out: ptr.global) \
         {{\n{body}\nreturn()\n}}\nkernel \"k\" $k(\"out\" \"global int *\" global i32)"
    )
}

fn module(others: &str, body: &str) -> Module {
    text::parse("test.ir", &source(others, body)).unwrap_or_else(|error| panic!("{error}"))
}
