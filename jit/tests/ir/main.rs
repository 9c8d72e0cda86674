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

#[test]
fn the_type_of_a_pipe_survives_as_text() {
    for element in ["packets[read_only 12]", "packets[write_only any]"] {
        let given = source("", "").replace("global i32", &format!("global {element}"));
        let printed = text::print(&text::parse("test.ir", &given).unwrap());
        assert!(printed.contains(element), "{printed}");
    }
}
