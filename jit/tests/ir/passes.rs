//! That each pass does its work. The runtime's random kernels show that they keep the results.

use petrary_jit::ir::{Module, text, verify};
use petrary_jit::passes::inline::Barriers;
use petrary_jit::passes::optimise;
use petrary_target::layout::{MemoryRole, MemoryUse};
use petrary_target::target::{Atomics64, CodeFormat, TargetSpec};

use crate::module;

fn optimised(module: &Module, barriers: Barriers) -> String {
    let module = optimise(&verify(module).unwrap(), &[0], barriers).unwrap();
    verify(&module).unwrap();
    text::print(&module)
}

/// Each word stands in the optimised text that many times.
#[track_caller]
fn assert_counts(others: &str, body: &str, counts: &[(&str, usize)]) {
    let text = optimised(&module(others, body), Barriers::MayBeCalled);
    counts.iter().for_each(|&(word, count)| {
        assert_eq!(text.matches(word).count(), count, "`{word}` in\n{text}")
    });
}

#[test]
fn constants_fold_through_branches_and_tables() {
    assert_counts(
        "variable @t constant size 8 align 4 bytes \"0100000015000000\"",
        "%t: ptr.constant = address[@t]() %p: ptr.constant = offset(%t, 4:i64) %x: i32 = load[4](%p)
         %big: bool = slt(20:i32, %x)
         %y: i32 = if[^i](%big) { %d: i32 = mul(%x, 2:i32) break[^i](%d) } { %z: i32 = load[4](%out) break[^i](%z) }
         store[4](%out, %y)",
        &[("42:i32", 1), ("load", 0), ("if[", 0)],
    );
}

#[test]
fn equal_values_merge_and_so_do_loads_until_something_may_write() {
    assert_counts(
        "",
        "%x: i32 = load[4](%out) %a: i32 = mul(%x, 7:i32) store[4](%out, %a)
         %y: i32 = load[4](%out) %b: i32 = mul(7:i32, %x) %c: i32 = add(%b, %y) store[4](%out, %c)",
        &[("mul(", 1), ("load", 1)],
    );
    for (between, loads) in [
        ("%l: ptr.local = address[@l]() store[4](%l, %x)", 1),
        ("%i: i64 = global_id[0]() %p: ptr.global = offset(%out, %i) store[4](%p, %x)", 2),
        (
            "%c: bool = eq(%x, 0:i32) if[^i](%c) { store[1](%out, 1:i8) break[^i]() } { \
             break[^i]() }",
            2,
        ),
        ("barrier[acq_rel group global]()", 2),
    ] {
        let body = format!(
            "%x: i32 = load[4](%out) {between} %y: i32 = load[4](%out) %z: i32 = mul(%x, %y) \
             store[4](%out, %z)"
        );
        assert_counts("variable @l local size 4 align 4", &body, &[("load", loads)]);
    }
}

#[test]
fn dead_code_goes_and_an_endless_loop_stays() {
    assert_counts(
        "",
        "%x: i32 = load[4](%out) %v: i32 = load[4 volatile](%out)
         loop[^l](%x) { |%i: i32| %next: i32 = mul(%i, %i) continue[^l](%next) }",
        &[("mul(", 0), ("load", 1), ("volatile", 1), ("loop[", 1)],
    );
}

#[test]
fn copied_and_punned_aggregates_become_values() {
    assert_counts(
        "",
        "%a: ptr.private = slot[8 4]() %b: ptr.private = slot[8 4]() zero[8 4](%a)
         %high: ptr.private = offset(%a, 4:i64) store[4](%high, 1.0:f32) copy[8 4](%b, %a)
         %top: ptr.private = offset(%b, 7:i64) %byte: i8 = load[1](%top) store[1](%out, %byte)",
        &[("slot", 0), ("63:i8", 1)],
    );
}

#[test]
fn an_indexed_array_stays_in_memory() {
    assert_counts(
        "",
        "%a: ptr.private = slot[8 4]() zero[8 4](%a) %i: i64 = load[8](%out) %p: ptr.private = offset(%a, %i)
         %x: i32 = load[4](%p) store[4](%out, %x)",
        &[("slot", 1)],
    );
}

#[test]
fn spaces_are_inferred_through_real_calls_where_one_is_possible() {
    let callee = "variable @l local size 4 align 4
        function $set(%p: ptr.generic) noinline { store[4](%p, 1:i32) return() }";
    let global = "%g: ptr.generic = space_cast(%out) call[$set](%g)";
    assert_counts(callee, global, &[("generic", 0), ("call", 1)]);
    let both = format!(
        "{global} %l: ptr.local = address[@l]() %h: ptr.generic = space_cast(%l) call[$set](%h)"
    );
    assert_counts(callee, &both, &[("space_cast", 2), ("call", 2)]);
}

#[test]
fn inlining_stays_linear_in_the_source() {
    let mut functions =
        "function $f0(%p: ptr.global) { %x: i32 = load[4 volatile](%p) return() }".to_owned();
    for level in 1..=30 {
        functions += &format!(
            "function $f{level}(%p: ptr.global) {{ call[$f{0}](%p) call[$f{0}](%p) return() }}",
            level - 1
        );
    }
    let text = optimised(&module(&functions, "call[$f30](%out)"), Barriers::MayBeCalled);
    assert!(
        text.lines().count() < 30 * 200 && (2..20).contains(&text.matches("function").count()),
        "{text}"
    );
}

#[test]
fn a_barrier_is_inlined_where_the_target_asks() {
    let module = module(
        "function $wait() noinline { barrier[acq_rel group local]() return() }",
        "call[$wait]() call[$wait]()",
    );
    let barriers = |wish| optimised(&module, wish).matches("barrier").count();
    assert_eq!([Barriers::MayBeCalled, Barriers::Inlined].map(barriers), [1, 2]);
}

#[test]
fn a_layout_tells_what_is_read_and_written_even_through_memory() {
    let target = TargetSpec {
        variant_min_items: TargetSpec::VARIANT_MIN_ITEMS,
        format: CodeFormat::Ptx { sm: 90 },
        f64: false,
        atomics64: Atomics64::ALL,
        quick_maths: true,
        exact_division: true,
        local_bytes: 0,
        private_bytes: 64,
        argument_bytes: 64,
    };
    let uses = |body| {
        petrary_jit::lower_for(verify(&module("", body)).unwrap(), &[0], &target)
            .map(|(_, layouts)| layouts[0].uses.clone())
    };
    let through_memory =
        "%s: ptr.private = slot[16 8]() %i: i64 = global_id[0]() %q: ptr.private = offset(%s, %i)
        store[8](%q, %out) %p: ptr.global = load[8](%s) store[4](%p, 1:i32)";
    assert_eq!(
        uses(through_memory).unwrap(),
        [(MemoryRole::Param(0), MemoryUse { reads: false, writes: true })]
    );
    assert_eq!(
        uses("%x: i32 = load[4 volatile](%out)").unwrap(),
        [(MemoryRole::Param(0), MemoryUse { reads: true, writes: false })]
    );
    assert!(uses("store[8](%out, 1.0:f64)").unwrap_err().message.contains("double"));
}

#[test]
fn local_memory_is_counted_as_each_target_pads_it() {
    let module = module(
        "variable @a local size 5 align 1 variable @b local size 1 align 1",
        "%a: ptr.local = address[@a]() %b: ptr.local = address[@b]() store[1](%a, 1:i8) \
         store[1](%b, 2:i8)",
    );
    let bytes = |format| {
        let target = TargetSpec {
            variant_min_items: TargetSpec::VARIANT_MIN_ITEMS,
            format,
            f64: false,
            atomics64: Atomics64::ALL,
            quick_maths: true,
            exact_division: true,
            local_bytes: 64,
            private_bytes: 0,
            argument_bytes: 64,
        };
        petrary_jit::lower_for(verify(&module).unwrap(), &[0], &target).unwrap().1[0].local_bytes
    };
    assert_eq!(
        [
            CodeFormat::OpenClC,
            CodeFormat::SpirV(Default::default()),
            CodeFormat::Wgsl(Default::default())
        ]
        .map(bytes),
        [6, 12, 32]
    );
}
