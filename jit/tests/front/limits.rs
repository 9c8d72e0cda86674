//! Large input works, runaway input gets an error, and nothing panics. Tests run on threads of 2
//! MiB.

use std::fs;
use std::path::Path;

use petrary_jit::{compile, ir};

use crate::large::{INPUTS, joined, targets};
use crate::support::*;

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *out) {{ int x = out[7], r = 0; {body}; out[0] = r; }}")
}

#[test]
fn ordinary_large_input_works() {
    let table = format!("constant int t[] = {{{}}};", joined(200_000, |i| format!("{i},")));
    let helpers = joined(5000, |i| {
        format!("int f{}(int x) {{ return x ? f{i}(x - 1) + 1 : f{i}(0) * 0; }}\n", i + 1)
    });
    let sources = [
        (
            kernel(
                &(joined(5000, |i| format!("if (x == {}) r = {i}; else ", 4999 - i)) + "r = -1"),
            ),
            4992,
        ),
        (
            kernel(&format!(
                "r = {} -1",
                joined(5000, |i| format!("out[7] == {} ? {i} : ", 4999 - i))
            )),
            4992,
        ),
        (kernel(&format!("r = x{}", " + x".repeat(19_999))), 140_000),
        (kernel(&format!("r = x{}", " && out[1]".repeat(20_000))), 1),
        (
            kernel(&format!("switch (x) {{ {} }}", joined(5000, |i| format!("case {i}: r++;")))),
            4993,
        ),
        (
            kernel(&format!(
                "{} l5000: l5001:",
                joined(5000, |i| format!("l{i}: r++; if (x) goto l{};", i + 2))
            )),
            2500,
        ),
        (kernel(&joined(2000, |i| format!("l{i}: if (++r < 0) goto l{};", i * 7 % 2000))), 2000),
        (kernel(&format!("{} r = 5; {}", "if (x) {".repeat(250), "}".repeat(250))), 5),
        (kernel(&format!("r = {}x{}", "-(".repeat(250), ")".repeat(250))), 7),
        (table + &kernel("r = t[x * 20000]"), 140_000),
        (format!("int f0(int x) {{ return x; }} {helpers}") + &kernel("r = f5000(x)"), 7),
    ];
    for (source, expected) in sources {
        assert_eq!(first_word(&build(&source)), expected, "{}", &source[..200]);
    }
}

#[test]
fn ordinary_large_input_compiles_for_every_target() {
    for input in INPUTS {
        let source = (input.source)(input.size);
        let module = build(&source);
        for (name, target) in targets() {
            let compiled = petrary_jit::with_stack_for(&module, || {
                compile(ir::verify(&module).unwrap(), &[0], &target)
            });
            let code =
                compiled.unwrap_or_else(|error| panic!("{} for {name}: {error}", input.name)).code;
            assert!(
                code.len() < 1000 * source.len(),
                "{} for {name}: {} bytes",
                input.name,
                code.len()
            );
        }
    }
}

#[test]
fn runaway_input_names_the_limit() {
    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(30_000), close.repeat(30_000));
    let sources = [
        kernel(&deep("(", ")")),
        kernel(&deep("out[", "]")),
        kernel(&deep("abs(", ")")),
        kernel(&deep("{", ";}")),
        kernel(&deep("if (x) ", "")),
        kernel(&deep("({", ";})")),
        kernel(&deep("x ? ", " : 0")),
        kernel(&deep("!", "")),
        kernel(&deep("__attribute__((aligned(({", ";})))) int a")),
        kernel(&deep("(int)", "")),
        kernel(&format!("int a = {}", deep("{", "}"))),
        kernel(&format!("int {}p", "*".repeat(30_000))),
        deep("struct {", "} a;"),
        deep("typeof(", ")"),
        format!("#if {}\n#endif", deep("(", ")")),
        format!("#define F(x) x\n{}1{}", "F(".repeat(1000), ")".repeat(1000)),
        format!(
            "typedef char T0[2]; {}",
            joined(70, |i| format!("typedef struct {{ T{i} a, b; }} T{};", i + 1))
        ),
        "constant char far[] = {[1000000000] = 1};".into(),
        "constant char full[] = {[0 ... 1000000000] = 1};".into(),
        format!(
            "#define M0 {}\n{}M40",
            "x ".repeat(2000),
            joined(40, |i| format!("#define M{} M{i} M{i}\n", i + 1))
        ),
    ];
    for source in sources {
        assert!(errors(&source, "").lines().next().unwrap().contains("limit"), "{}", &source[..40]);
    }
    let cycle = translate("#include \"a.h\"", "", &[("src/a.h", "#include \"a.h\"")]);
    assert!(cycle.err().unwrap().contains("cycle"));
}

/// Returns the texts of the files with this extension in a folder, which is relative to the crate.
fn sources_in(folder: &str, extension: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let chosen = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    let mut texts: Vec<_> = chosen.map(|path| fs::read_to_string(path).unwrap()).collect();
    texts.sort();
    texts
}

#[test]
fn damaged_source_never_panics() {
    translate_damaged(&sources_in("tests/front/cases", "cl"), &["", "-cl-std=CL2.0"], 1000);
}

#[test]
fn damaged_cuda_source_never_panics() {
    let folders = ["tests/front/cases", "../runtime/tests/cases"];
    translate_damaged(&folders.map(|folder| sources_in(folder, "cu")).concat(), &["-x cu"], 300);
}

/// Swaps, drops and copies words of the texts. Any source that still translates must give valid IR.
fn translate_damaged(texts: &[String], options: &[&str], usual_rounds: usize) {
    let rounds =
        std::env::var("PETRARY_TEST_SAMPLES").map_or(usual_rounds, |count| count.parse().unwrap());
    let mut random = Random(5);
    let mut accepted = 0;
    for _ in 0..rounds {
        let text = texts[random.below(texts.len())].as_bytes();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let mut words: Vec<&[u8]> = text.chunk_by(|a, b| is_word(a) && is_word(b)).collect();
        for _ in 0..=random.below(2) {
            let to = random.below(words.len());
            let mut from = random.below(words.len());
            while random.below(50) > 0
                && (is_word(&words[to][0]) != is_word(&words[from][0]) || words[from] == b" ")
            {
                from = random.below(words.len());
            }
            match random.below(6) {
                0 => {
                    words.remove(to);
                }
                1 => words.insert(to, words[from]),
                _ => words[to] = words[from],
            }
        }
        let checks = "#define CHECK(...) out[0] += (__VA_ARGS__)\n\
                      #define SAME(a, b) CHECK(all((a) == (b)))";
        let header = [("src/check.h", checks), ("src/check.cuh", include_str!("cases/check.cuh"))];
        accepted += usize::from(
            translate(words.concat(), options[random.below(options.len())], &header).is_ok(),
        );
    }
    assert!(accepted > 0);
}
