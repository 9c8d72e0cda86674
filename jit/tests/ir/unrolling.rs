//! Unrolling keeps the results of every form of loop under every hint, frees arrays, and stays
//! within its limits.

use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{Inst, Module, Op, verify};
use petrary_jit::variant::Variant;
use petrary_jit::{CompileStage, CompilerPipeline};
use petrary_target::target::{CodeFormat, CpuTarget, TargetSpec};

const PTX: CodeFormat = CodeFormat::Ptx { sm: 90 };

/// Returns a kernel's module before and after the stage that unrolls. The statements compute `r`,
/// and `n` is the work-item's id.
fn before_and_after(format: CodeFormat, helpers: &str, statements: &str) -> [Module; 2] {
    let source = format!(
        "__attribute__((noinline)) uint stir(uint x) {{ return x * 2654435761u ^ x >> 9; }}
        {helpers}
        kernel void k(global uint *out) {{
            int n = get_global_id(0);
            uint r = n + 1;
            {statements}
            out[n] = r;
        }}"
    );
    let target = TargetSpec::modest(format);
    let translation = translate("loop.cl", source.as_bytes(), "", &target, &mut NoFiles);
    let module = translation.unwrap_or_else(|errors| panic!("{}", errors[0])).module;
    let general = Variant::default();
    let mut pipeline = CompilerPipeline::new(&module, &[0], &target, &general);
    pipeline.run(&[CompileStage::Optimise, CompileStage::Specialise]).unwrap();
    let unrolled = pipeline.module;
    [module, unrolled]
}

fn results(module: &Module) -> Vec<u8> {
    let mut arguments = [InterpretedArgument::Buffer(vec![0; 4 * 12])];
    let launch = InterpretedLaunch::new(&[12], &[12]);
    interp::run(verify(module).unwrap(), "k", launch, &mut arguments).unwrap();
    let [InterpretedArgument::Buffer(bytes)] = arguments else { unreachable!() };
    bytes
}

/// Returns the unrolled module, having checked that its results are the same.
fn unrolled(format: CodeFormat, helpers: &str, statements: &str) -> Module {
    let [before, after] = before_and_after(format, helpers, statements);
    assert_eq!(results(&before), results(&after), "{statements}");
    after
}

fn count(module: &Module, test: impl Fn(&Inst) -> bool) -> usize {
    let mut count = 0;
    for function in &module.functions {
        function.body.walk(&mut |inst| count += usize::from(test(inst)));
    }
    count
}

fn loops(module: &Module) -> usize {
    count(module, |inst| matches!(inst.op, Op::Loop(_)))
}

fn calls(module: &Module) -> usize {
    count(module, |inst| matches!(inst.op, Op::Call(_)))
}

fn arrays(module: &Module) -> usize {
    count(module, |inst| matches!(inst.op, Op::Slot { .. }))
}

/// Loops over `i`, each with whether its number of iterations has a known limit.
const LOOPS: [(&str, bool); 17] = [
    ("for (int i = 0; i < 7; i++) { BODY }", true),
    ("for (int i = 0; i < 0; i++) { BODY }", true),
    ("for (int i = -3; i <= 9; i += 3) { BODY }", true),
    ("for (long i = 9; i > -2; i -= 2) { BODY }", true),
    ("for (uint i = 8; i >= 1; i--) { BODY }", true),
    ("for (int i = INT_MAX - 5; i < INT_MAX; i++) { BODY }", true),
    // This counter wraps before it meets its limit.
    ("for (uint i = UINT_MAX - 2; i > 1; i += 2) { BODY }", true),
    ("for (int i = 1; i != 64; i *= 2) { BODY }", true),
    ("for (int i = n; i < n + 5; i++) { BODY }", true),
    ("for (int i = 0; i < 9 && r % 5 != 0; i++) { BODY }", true),
    ("while (++i < 7) { BODY }", true),
    ("do { BODY } while (++i < 7);", true),
    ("for (int i = 0; i < n; i++) { BODY }", false),
    ("for (int i = n; i >= 0; i -= 2) { BODY }", false),
    ("for (uint i = 1; i <= n; i++) { BODY }", false),
    ("while (++i < n) { BODY }", false),
    ("do { BODY } while (++i < n);", false),
];

const BODIES: [&str; 6] = [
    "r = stir(r + i);",
    "if (r & 1) { r += 3; continue; } r = stir(r + i);",
    "r = stir(r + i); if (r % 7 == 0) break;",
    "r = stir(r + i); if (r % 11 == 0) { out[n] = ~r; return; }",
    "uint a[3] = {r, i, 5}; a[r % 3] += 1; r = stir(a[0] + a[1] * a[2]);",
    "for (int j = 0; j < n; j++) { if (j == r % 5) break; r += j; } r = stir(r + i);",
];

#[test]
fn every_loop_keeps_its_results_and_follows_its_hint() {
    for (form, has_limit) in LOOPS {
        for body in BODIES {
            let with_hint = |hint| {
                let text = form.replace("BODY", body);
                unrolled(PTX, "", &format!("int i = 0;\n#pragma {hint}\n{text}"))
            };
            let fully = with_hint("unroll");
            let inner_loops = if body.contains("j++") { calls(&fully) } else { 0 };
            assert_eq!(loops(&fully) - inner_loops, usize::from(!has_limit), "{form} {body}");
            assert!(calls(&with_hint("nounroll")) <= 1, "{form} {body}");
            for factor in [2, 3, 4] {
                let copies = calls(&with_hint(["unroll 2", "unroll 3", "unroll 4"][factor - 2]));
                // A remainder loop has one more.
                assert!(has_limit || (factor..=factor + 1).contains(&copies), "{form} {body}");
                assert!(copies <= factor + 1, "{form} {body}");
            }
        }
    }
}

#[test]
fn hints_hold_on_every_target() {
    let formats = [
        CodeFormat::Cpu(CpuTarget::baseline()),
        CodeFormat::OpenClC,
        PTX,
        CodeFormat::SpirV(Default::default()),
        CodeFormat::Wgsl(Default::default()),
    ];
    for format in formats {
        let with = |text| unrolled(format.clone(), "", text);
        let asked = with("\n#pragma unroll\nfor (int i = 0; i < 100; i++) r = stir(r);");
        assert_eq!([loops(&asked), calls(&asked)], [0, 100]);
        assert_eq!(loops(&with("\n#pragma nounroll\nfor (int i = 0; i < 2; i++) r *= r;")), 1);
    }
}

#[test]
fn a_loop_with_a_barrier_gets_no_remainder() {
    let helper = "__attribute__((noinline)) void meet(void) { barrier(CLK_GLOBAL_MEM_FENCE); }";
    for meeting in ["barrier(CLK_GLOBAL_MEM_FENCE)", "meet()"] {
        let text = format!(
            "\n#pragma unroll 4\nfor (int i = 0; i < get_local_size(0) - 2; i++) {{
                out[n] = r; {meeting}; r += out[(n + 1) % 12]; {meeting};
            }}"
        );
        let module = unrolled(PTX, helper, &text);
        let stores = count(&module, |inst| matches!(inst.op, Op::Store(_)));
        assert_eq!([loops(&module), stores], [1, 5]);
    }
}

#[test]
fn arrays_are_freed() {
    let fill = "uint a[80]; for (int i = 0; i < 80; i++) a[i] = r + i;";
    for text in [
        "for (int i = 2; i < 80; i++) a[i] ^= stir(a[i - 2]); r = a[79];",
        "int i = 0; while (i++ < 70) { if (r & 1) { r++; continue; } r += a[i]; }",
        "for (int i = 0; i < 9; i++) for (int j = 0; j < i; j++) r += stir(a[8 * i + j]);",
        "for (uint *p = a + 70; p > a; p -= 2) r = r * 3 + *p;",
        "for (int i = 0; i < 5; i++) r = stir(r + a[ORDER[i]]);",
        "\n#pragma unroll 8\nfor (int i = 0; i < 20 * n; i++) a[i & 7] += r++; r = a[3];",
        "\n#pragma unroll 8\nfor (int i = 3; i < 5000; i++) a[(i + 5) & 7] += a[i & 7]; r = a[3];",
        "for (int i = 8; i < 800; i += 8) for (int j = 0; j < 8; j++) a[(i + j - 3) % 8] += i;
        r = a[3];",
        "for (int i = 0; i < 800; i += 4) for (int j = 0; j < 4; j++) a[2 * (i + j) & 7] += i;
        r = a[2];",
        "struct { uchar bytes[9]; int used; } s; s.used = 0;
        for (int i = 0; i < 9; i++) s.bytes[s.used++] = r + i;
        r = s.bytes[3] * s.bytes[8];",
        "long_way(a); long_way(a + 1); r = a[5];",
    ] {
        let helpers = format!(
            "constant int ORDER[] = {{4, 70, 2, 33, 9}}; void long_way(uint *a) {{ {} }}",
            "a[5] = a[5] * 3 + a[7]; a[7] ^= a[5] >> 3;".repeat(200)
        );
        assert_eq!(arrays(&unrolled(PTX, &helpers, &format!("{fill} {text}"))), 0, "{text}");
    }
}

#[test]
fn remainders_of_negative_counters_keep_their_sign() {
    let text = "uint a[7] = {0};
        for (int i = -400; i < 40 * n; i += 4) for (int j = 0; j < 4; j++) a[3 + (i + j) % 4] += i;
        r = a[n % 7];";
    unrolled(PTX, "", text);
}

#[test]
fn a_store_to_an_array_is_seen_by_the_loads_that_it_may_overlap() {
    let text = "union { ulong wide[2]; uint words[4]; uchar bytes[16]; } u;
        u.wide[0] = r; u.wide[1] = r; u.bytes[7] = 9; r = u.wide[0] >> 50;
        u.words[2] = 5; u.words[n % 4] = 7; r += u.words[2];
        r += u.bytes[n]; u.words[1] = 3; r += 100 * u.bytes[n];";
    unrolled(PTX, "", text);
}

#[test]
fn loops_stay_if_their_array_must() {
    let text = "uint a[80]; for (int i = 0; i < 80; i++) a[i] = stir(r + i); r = a[n];";
    let module = unrolled(PTX, "", text);
    assert_eq!([loops(&module), arrays(&module)], [1, 1]);
}

#[test]
fn growth_is_bounded() {
    let nest = |depth, count| {
        format!("\n#pragma unroll\nfor (int i = 0; i < {count}; i++)").repeat(depth)
            + " r = r * r + i;"
    };
    let by_many = "\n#pragma unroll 60000\nfor (int i = 0; i < n; i++) r = r * r + i;";
    for (text, most) in [
        (nest(1, 1_000_000), 100),
        (nest(8, 30), 17_000),
        (nest(2, 60).repeat(30), 70_000),
        (by_many.into(), 17_000),
    ] {
        let [_, module] = before_and_after(PTX, "", &text);
        let size = count(&module, |_| true);
        assert!(size <= most, "{size} instructions from {text}");
    }
}
