//! Tests of the IR: its text, verifier, interpreter, layouts and proofs. The file tests in
//! `../files` show what each pass makes of it.

mod inlining;
mod interpreter;
mod launch;
mod layouts;
mod proofs;
mod rules;
mod unrolling;
mod versions;

use petrary_jit::ir::{Module, text};

/// Returns the text of a module whose kernel `k` has this body and the parameter `%out`. `others`
/// holds any variables and other functions.
fn source(others: &str, body: &str) -> String {
    format!(
        "petrary-ir 1\nfile \"test.cl\"\n{others}\nfunction $k(%out: ptr.global) \
         {{\n{body}\nreturn()\n}}\nkernel \"k\" $k(\"out\" \"global int *\" global i32)"
    )
}

fn module(others: &str, body: &str) -> Module {
    text::parse("test.ir", &source(others, body)).unwrap_or_else(|error| panic!("{error}"))
}
