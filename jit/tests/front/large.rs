//! Large but ordinary inputs, and a target of each kind. The example `scale` times the same inputs.

use petrary_target::target::{CodeFormat, SpirVTarget, TargetSpec, WgslTarget};

pub struct Input {
    pub name: &'static str,
    /// The size that must work.
    pub size: usize,
    pub source: fn(usize) -> String,
}

pub const INPUTS: [Input; 6] = [
    Input { name: "Arms of `else if`", size: 5000, source: else_if_chain },
    Input { name: "Terms of a sum", size: 20_000, source: sum },
    Input { name: "Elements of a table", size: 1_000_000, source: table },
    Input { name: "Lines of helpers", size: 40_000, source: helpers },
    Input { name: "Levels of two calls each", size: 30, source: call_tree },
    Input { name: "Values live across as many branches", size: 200, source: live_values },
];

pub fn targets() -> Vec<(&'static str, TargetSpec)> {
    let formats = [
        #[cfg(feature = "cpu")]
        ("cpu", CodeFormat::Cpu(petrary_jit::host::cpu_target())),
        ("PTX", CodeFormat::Ptx { sm: 90 }),
        ("SPIR-V", CodeFormat::SpirV(SpirVTarget::default())),
        ("OpenCL C", CodeFormat::OpenClC),
        ("WGSL", CodeFormat::Wgsl(WgslTarget::default())),
    ];

    formats.map(|(name, format)| (name, TargetSpec::modest(format))).into()
}

pub fn joined(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn kernel(body: &str) -> String {
    format!(
        "kernel void k(global uint *out) {{ uint i = get_global_id(0), x = out[i], r = 0; {body}; \
         out[i] = r; }}"
    )
}

fn else_if_chain(arms: usize) -> String {
    kernel(
        &(joined(arms, |arm| format!("if (x == {}) r = x * {arm} + i;\nelse ", arm * 3)) + "r = 1"),
    )
}

fn sum(terms: usize) -> String {
    kernel(&format!("r = x{}", joined(terms - 1, |term| format!("\n+ (x ^ {term})"))))
}

fn table(elements: usize) -> String {
    let numbers = joined(elements, |index| format!("{},", index * 7919 % 65_536));
    format!("constant uint table[] = {{{numbers}}};\n{}", kernel("r = table[x]"))
}

fn helpers(lines: usize) -> String {
    let helper = |n| {
        format!(
            "uint f{n}(uint x) {{\n  for (int i = 0; i < 3; i++) x = x * {n} + i;\n  return x ^ x \
             >> 7;\n}}\n"
        )
    };
    joined(lines / 4, helper) + &kernel(&format!("r = f1(x) + f{}(x)", lines / 4 - 1))
}

fn call_tree(levels: usize) -> String {
    let level = |n| format!("uint f{}(uint x) {{ return f{n}(x + 1) ^ f{n}(x * 3); }}\n", n + 1);
    format!(
        "uint f0(uint x) {{ return x * x; }}\n{}{}",
        joined(levels, level),
        kernel(&format!("r = f{levels}(x)"))
    )
}

fn live_values(count: usize) -> String {
    let values = joined(count, |n| format!("uint v{n} = out[i + {n}];\n"));
    let branches = joined(count, |n| format!("if (x == {n}) out[i + {n}] = x;\n"));
    kernel(&(values + &branches + &joined(count, |n| format!("r = r * 3 + v{n};\n"))))
}
