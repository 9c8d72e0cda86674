//! That the passes for speed do their work, seen in PTX. The runtime's random kernels show that
//! they keep the results.

use petrary_jit::front::opencl::{NoFiles, translate};
use petrary_jit::ir::{Module, verify};
use petrary_jit::variant::{Launch, OneDispatch, Prover, Variant};
use petrary_target::target::{CodeFormat, TargetSpec};

fn target() -> TargetSpec {
    TargetSpec::modest(CodeFormat::Ptx { sm: 90 })
}

fn kernel(body: &str) -> Module {
    let source = format!(
        "kernel void k(global const float *a, global float *out, int n) {{ int i = \
         get_global_id(0); {body} }}"
    );
    translate("k.cl", source.as_bytes(), "", &target(), &mut NoFiles).unwrap().module
}

fn ptx(module: &Module, variant: &Variant) -> String {
    String::from_utf8(
        petrary_jit::compile_variant(verify(module).unwrap(), &[0], &target(), variant)
            .unwrap()
            .code,
    )
    .unwrap()
}

#[track_caller]
fn assert_counts(module: &Module, variant: &Variant, counts: &[(&str, usize)]) {
    let text = ptx(module, variant);
    counts.iter().for_each(|&(word, count)| {
        assert_eq!(text.matches(word).count(), count, "`{word}` in\n{text}")
    });
}

#[track_caller]
fn assert_general(body: &str, counts: &[(&str, usize)]) {
    assert_counts(&kernel(body), &Variant::default(), counts);
}

#[test]
fn short_loops_go_and_free_their_arrays() {
    let triangle = "float t[4] = {0}; for (int r = 0; r < 4; r++) for (int c = 0; c <= r; c++) t[r] += a[i + c];
        for (int w = 2; w > 0; w /= 2) out[i + w] = t[w + 1];";
    assert_general(triangle, &[(".local", 0), ("ld.global", 4), ("st.global", 2), ("setp", 1)]);
    let rounds = "for (int k = 0; k < 3; k++) barrier(CLK_GLOBAL_MEM_FENCE);";
    assert_general(&format!("{rounds} if (n) {rounds}"), &[("bar.sync", 4)]);
    assert_general("for (int k = 0; k < 1000; k++) out[k] = k;", &[("st.global", 1)]);
}

#[test]
fn a_counted_loop_loads_four_rounds_at_once_through_one_pointer() {
    let sum = "float s = 0; for (int k = 0; k < n; k++) s += a[i * n + k]; out[i] = s;";
    assert_general(sum, &[("ld.global", 5), ("+12]", 1)]);
    for head in ["int k = -n; k <= n; k++", "int k = n; k >= 0; k--", "uint k = n; k > 7; k -= 2"] {
        assert_general(
            &format!("float s = 0; for ({head}) if (k != i) s += a[k]; out[i] = s;"),
            &[("ld.global", 5)],
        );
    }
}

#[test]
fn a_place_that_a_loop_updates_is_loaded_once_unless_something_else_may_write_to_it() {
    assert_general(
        "for (int k = 1; k < n; k *= 2) out[i] += k; out[n] = 0;",
        &[("ld.global", 1), ("setp.lt.s32", 2)],
    );
    assert_general(
        "for (int k = 1; k < n; k *= 2) { out[i] += k; out[k] = 0; }",
        &[("ld.global", 1), ("setp.lt.s32", 1)],
    );
}

#[test]
fn a_product_with_calls_is_still_contracted() {
    assert_general("out[i] += a[min(i, n)] * a[max(i, n)];", &[("fma", 1)]);
}

#[test]
fn what_all_rounds_share_is_computed_before_them() {
    let text =
        ptx(&kernel("for (int k = 0; k < n; k++) out[k] = n % (i + 1);"), &Variant::default());
    assert!(text.find("rem.s32").unwrap() < text.find("setp.lt.s32").unwrap(), "{text}");
}

#[test]
fn neighbours_share_an_address_and_merge_where_they_are_aligned() {
    assert_general(
        "out[i] = a[(i + 1) * n + 2] + a[(i + 1) * n + 3] + a[(i + 2) * n + 3];",
        &[("mul.lo", 2), ("+4]", 2)],
    );
    let row = "local float t[256]; t[i] = a[i]; barrier(CLK_LOCAL_MEM_FENCE); float s = 0; for (int k = \
         0; k < 4; k++) s += t[";
    assert_general(&format!("{row}4 * i + k]; out[i] = s;"), &[("ld.shared.v4", 1)]);
    assert_general(&format!("{row}3 * i + k]; out[i] = s;"), &[("ld.shared.b32", 4)]);
}

#[test]
fn a_variant_counts_on_its_launch() {
    let module = kernel("for (int k = 0; k < 4; k++) out[i] += a[4 * i + k] * get_local_size(0);");
    assert_counts(&module, &Variant::default(), &[(".nc", 0), ("%ntid", 1)]);
    let dispatch = Some(OneDispatch { group: [64, 1, 1], has_whole_groups: true });
    let variant = Variant { dispatch, is_apart: true, is_aligned: true, proofs: Vec::new() };
    assert_counts(
        &module,
        &variant,
        &[(".nc", 4), ("%ntid", 0), (".maxntid 64, 1, 1", 1), ("setp", 0)],
    );
    let module = kernel("out[i] = a[4 * i] + a[4 * i + 1] + a[4 * i + 2] + a[4 * i + 3];");
    assert_counts(&module, &variant, &[("ld.global.nc.v4", 1)]);
    assert_counts(
        &kernel("*(global float *)(ulong)n = 1; out[i] = a[i];"),
        &variant,
        &[(".nc", 0)],
    );
}

/// 100 work-items, and a buffer of so many bytes.
struct Hundred(u64);

impl Launch for Hundred {
    fn offset(&self) -> [u64; 3] {
        [0; 3]
    }

    fn size(&self) -> [u64; 3] {
        [100, 1, 1]
    }

    fn group(&self) -> [u32; 3] {
        [10, 1, 1]
    }

    fn buffer_bytes(&self, _: u32) -> u64 {
        self.0
    }

    fn value(&self, _: u32) -> &[u8] {
        &[]
    }
}

#[test]
fn a_check_goes_exactly_if_the_launch_cannot_fail_it() {
    // For `k` in 0, 16, ... below 40: `out[100 * k + i - 1]`, unless `i` is 0.
    let module = crate::module(
        "",
        "%i: i64 = global_id[0]() %len: i64 = buffer_size[0]()
         loop[^l](0:i64) { |%k: i64|
             %row: i64 = mul(%k, 100:i64) %at: i64 = add(%row, %i) %index: i64 = sub(%at, 1:i64) %is_first: bool = eq(%i, 0:i64)
             if[^f](%is_first) { break[^f]() } {
                 %fits: bool = ult(%index, %len)
                 if[^c](%fits) { %p: ptr.global = offset(%out, %index) store[1](%p, 1:i8) break[^c]() }
                     { fault[index_out_of_range 0](%index, %len) break[^c]() }
                 break[^f]()
             }
             %next: i64 = add(%k, 16:i64) %goes_on: bool = ult(%next, 40:i64)
             if[^e](%goes_on) { break[^e]() } { break[^l]() }
             continue[^l](%next)
         }",
    );
    let prover = Prover::new(&module, 0, &target()).unwrap();
    let [enough, short] =
        [3299, 3298].map(|bytes| prover.proofs(&prover.premises(&Hundred(bytes))));
    let variant = |proofs: &Vec<_>| Variant { proofs: proofs.clone(), ..Variant::default() };
    assert_counts(
        &module,
        &variant(&enough),
        &[("atom", 0), ("st.global.b8", 3), ("setp.eq.s64", 0)],
    );
    assert!(ptx(&module, &variant(&short)).contains("atom"));
    assert!(variant(&short).follows_from(&enough) && !variant(&enough).follows_from(&short));
}

#[test]
fn opencl_c_has_vectors_and_signed_indices_into_elements() {
    let module =
        kernel("((global float4 *)out)[i * n] = ((global const float4 *)a)[i * n * 3 & 255];");
    let target = TargetSpec::modest(CodeFormat::OpenClC);
    let text = String::from_utf8(
        petrary_jit::compile(verify(&module).unwrap(), &[0], &target).unwrap().code,
    )
    .unwrap();
    let counts = ["*(global _uint4 *)", "((global uint4 *)", " * (int)", " * 3U"]
        .map(|words| text.matches(words).count());
    assert_eq!(counts, [2, 2, 1, 1], "{text}");
}

#[test]
fn a_value_that_no_check_depends_on_needs_no_new_proof() {
    let module = crate::module("", "%len: i64 = buffer_size[0]() store[8](%out, %len)");
    let prover = Prover::new(&module, 0, &target()).unwrap();
    assert!(prover.premises(&Hundred(8)) == prover.premises(&Hundred(16)));
}
