//! What the parser and the verifier refuse.

use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{text, verify};

use crate::{module, source};

#[test]
fn the_verifier_refuses_each_broken_rule() {
    let cases = [
        ("", "%x: i32 = add(1:i32, 1:i64)", "cannot take (i32, i64)"),
        ("", "%p: ptr.local = space_cast(%out)", "space_cast"),
        ("", "%p: ptr.local = offset(%out, 4:i64)", "offset"),
        ("", "%p: ptr.local = select(true, %out, %out)", "select"),
        (
            "variable @c constant size 4 align 4",
            "%p: ptr.constant = address[@c]() %g: ptr.generic = space_cast(%p)",
            "space_cast",
        ),
        (
            "variable @c constant size 4 align 4",
            "%p: ptr.constant = address[@c]() store[4](%p, 1:i32)",
            "cannot be written",
        ),
        (
            "",
            "block[^b]() { %x: i32 = load[4](%out) break[^b]() } store[4](%out, %x)",
            "not in scope",
        ),
        ("", "%x: i32 = block[^b]() { break[^b]() }", "break"),
        ("", "block[^b]() { continue[^b]() }", "no loop's"),
        ("", "block[^b]() { store[4](%out, 1:i32) }", "terminator"),
        ("", "%x: i32 = atomic[fadd relaxed device](%out, 1:i32)", "atomic"),
        ("", "%x: f32 = atomic[add relaxed device](%out, 1.0:f32)", "atomic"),
        ("", "%x: i16 = atomic[add relaxed device](%out, 1:i16)", "atomic"),
        ("", "%x: bf16 = bitcast(1.0:f16)", "bitcast"),
        ("", "store[3](%out, 1:i32)", "store"),
        ("function $f() { call[$f]() return() }", "call[$f]()", "recursive"),
    ];
    for (others, body, words) in cases {
        let message = verify(&module(others, body)).err().expect(body).to_string();
        assert!(message.contains(words), "{body}: {message}");
    }
}

#[test]
fn the_parser_names_the_line_of_a_mistake() {
    for body in [
        "fly()",
        "store[4](%out, %unknown)",
        "break[^nowhere]()",
        "%x: i33 = load[4](%out)",
        "call[$gone]()",
    ] {
        let error = text::parse("test.ir", &source("", body)).unwrap_err();
        assert!(
            matches!(error.location, Some(ref at) if (5..=6).contains(&at.line)),
            "{body}: {error}"
        );
    }
    assert!(text::parse("test.ir", "petrary-ir 3").unwrap_err().message.contains("version"));
}

#[test]
fn no_damaged_text_panics() {
    let whole = source(
        "variable @t constant size 8 align 4 bytes \"0100000002000000\"",
        "%r: i32 = loop[^l](0:i32) { |%i: i32| %d: bool = slt(%i, 3:i32) !0:3:9
            if[^i](%d) { continue[^l](5:i32) } { break[^l](%i) } unreachable() }
         store[4](%out, %r)",
    );
    assert!(verify(&text::parse("test.ir", &whole).unwrap()).is_ok());
    let is_valid =
        |text: &str| text::parse("test.ir", text).is_ok_and(|module| verify(&module).is_ok());
    let damaged = (0..whole.len()).flat_map(|at| {
        ["", "9", "\"", "{", "é"].map(|new| [&whole[..at], new, &whole[at + 1..]].concat())
    });
    assert!(damaged.filter(|text| !is_valid(text)).count() > whole.len());
}

#[test]
fn a_function_may_take_a_half_parameter_as_its_bits() {
    let source = r#"petrary-ir 1
        function $child(%out: ptr.global, %h: i16) { store[2](%out, %h) return() }
        function $k(%out: ptr.global, %h: i16) {
            %float: f32 = from_half(%h)
            store[4](%out, %float)
            return()
        }
        kernel "k" $k("out" "" global f32, "h" "half" value f16)
        child "child" $child("out" "" global f16, "h" "half" value f16)"#;
    let module = text::parse("test.ir", source).unwrap();
    assert!(text::print(&module).contains(r#""h" "half" value f16"#));
    let minus_three = InterpretedArgument::Value(0xc200u16.to_le_bytes().into());
    let mut arguments = [InterpretedArgument::Buffer(vec![0; 4]), minus_three];
    let launch = InterpretedLaunch::new(&[1], &[1]);
    interp::run(verify(&module).unwrap(), "k", launch, &mut arguments).unwrap();
    let expected = (-3.0f32).to_le_bytes();
    assert!(matches!(&arguments[0], InterpretedArgument::Buffer(out) if *out == expected));
}
