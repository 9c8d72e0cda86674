//! Warps: what NVRTC makes of CUDA's warp functions, and the member masks that must be refused.

use cuda_stand_in::error::Code;

use crate::refusals::{HOPPER, run_for};
use crate::{Outcome, nvrtc};

/// Two whole warps and a partial one.
const THREADS: usize = 77;

fn input(thread: usize) -> i32 {
    (thread as i32 * 37 + 11) % 23 - 9
}

/// A statement in CUDA that sets `r`, and a function of the warp's inputs and the lane that gives
/// the same.
type WarpFormula = (&'static str, fn(&[i32], usize) -> i32);

/// Checks each formula in every lane. It may use its input `x`, its `lane`, and the warp's `size`.
fn check_lanes(formulas: &[WarpFormula]) {
    let mut body = format!(
        "const uint ALL = ~0u; int x = data[i], lane = i % warpSize, r;
        int size = min(32, {THREADS} - (i - lane));"
    );
    for (index, (text, _)) in formulas.iter().enumerate() {
        body += &format!("{{ r = x; {text}; data[{index} * {THREADS} + i] = r; }}");
    }
    let inputs: Vec<i32> = (0..THREADS).map(input).collect();
    let data = inputs.repeat(formulas.len());
    let Some(data) = nvrtc::run("", "int", &body, [1, THREADS as u32], data) else { return };
    for ((text, host), results) in formulas.iter().zip(data.chunks(THREADS)) {
        let warps = inputs.chunks(32);
        let expected = warps.flat_map(|warp| (0..warp.len()).map(move |lane| host(warp, lane)));
        assert_eq!(results, expected.collect::<Vec<_>>(), "{text}");
    }
}

fn ballot(warp: &[i32], condition: impl Fn(i32) -> bool) -> i32 {
    warp.iter().rev().fold(0, |mask, &x| mask << 1 | i32::from(condition(x)))
}

#[test]
fn shuffles_reduce_and_scan() {
    check_lanes(&[
        (
            "for (int d = 1; d < 32; d *= 2) { int y = __shfl_up_sync(ALL, r, d); \
                if (lane >= d) r += y; }",
            |warp, lane| warp[..=lane].iter().sum(),
        ),
        (
            "for (int d = 16; d; d /= 2) { int y = __shfl_down_sync(ALL, r, d); \
                if (lane + d < size) r += y; } r = __shfl_sync(ALL, r, 0)",
            |warp, _| warp.iter().sum(),
        ),
        ("r = __shfl_up_sync(ALL, x, 3, 8)", |warp, lane| {
            warp[if lane % 8 >= 3 { lane - 3 } else { lane }]
        }),
        ("r = __shfl_down_sync(ALL, x, 3, 4); if (size < 32) r = 0", |warp, lane| {
            if warp.len() < 32 { 0 } else { warp[if lane % 4 == 0 { lane + 3 } else { lane }] }
        }),
        ("r = __shfl_sync(ALL, x, 42, 8)", |warp, lane| warp[lane / 8 * 8 + 2]),
        // A butterfly reaches earlier segments, but not later ones.
        ("r = __shfl_xor_sync(ALL, x, 4, 4)", |warp, lane| warp[lane & !4]),
        ("r = __shfl_sync(ALL, x * 1e10, lane / 2) / 1e10", |warp, lane| warp[lane / 2]),
        (
            r#"asm volatile("{ .reg .pred p; shfl.sync.down.b32 %0|p, %1, 2, 9, -1; \
                @!p mov.b32 %0, 99; }" : "=r"(r) : "r"(x))"#,
            |warp, lane| if lane + 2 <= 9 { warp[lane + 2] } else { 99 },
        ),
    ]);
}

#[test]
fn votes_matches_and_reductions() {
    check_lanes(&[
        ("r = __ballot_sync(ALL, x > 0)", |warp, _| ballot(warp, |x| x > 0)),
        ("r = __all_sync(ALL, x > -10) + 2 * __all_sync(ALL, x > 0)", |_, _| 1),
        ("r = __any_sync(ALL, x > 0) + 2 * __any_sync(ALL, x > 99)", |_, _| 1),
        ("r = __uni_sync(ALL, i < 40)", |warp, _| i32::from(warp[0] != input(32))),
        ("r = __match_any_sync(ALL, (long)(x & 3) << 40)", |warp, lane| {
            ballot(warp, |x| x & 3 == warp[lane] & 3)
        }),
        ("int p; r = __match_all_sync(ALL, size, &p); r ^= p", |warp, _| {
            ballot(warp, |_| true) ^ 1
        }),
        ("int p; r = __match_all_sync(ALL, x, &p); r ^= p", |_, _| 0),
        ("r = __reduce_add_sync(ALL, x)", |warp, _| warp.iter().sum()),
        ("r = __reduce_min_sync(ALL, x)", |warp, _| *warp.iter().min().unwrap()),
        ("r = __reduce_max_sync(ALL, (uint)x)", |warp, _| {
            *warp.iter().max_by_key(|&&x| x as u32).unwrap()
        }),
        ("r = __reduce_xor_sync(ALL, x)", |warp, _| warp.iter().fold(0, |all, x| all ^ x)),
        ("r = __reduce_or_sync(ALL, 1 << lane | 1)", |warp, _| ballot(warp, |_| true)),
        ("r = __reduce_and_sync(ALL, ~(1 << lane))", |warp, _| !ballot(warp, |_| true)),
        ("r = __fns(0x80f0, 5, lane - 4)", |_, lane| {
            [-1, -1, 4, 5, 5, 5, 6, 7, 15].get(lane).copied().unwrap_or(-1)
        }),
    ]);
}

#[test]
fn masks_follow_divergent_branches_and_loops() {
    check_lanes(&[
        (
            "uint odd = __ballot_sync(ALL, x & 1);
            if (x & 1) r = __reduce_add_sync(odd, x); else r = __ballot_sync(~odd, x > 0)",
            |warp, lane| match warp[lane] & 1 {
                1 => warp.iter().filter(|&x| x & 1 == 1).sum(),
                _ => ballot(warp, |x| x & 1 == 0 && x > 0),
            },
        ),
        (
            "r = 0; uint in = ALL;
            for (int round = 0; in = __ballot_sync(in, round < x), round < x; round++) \
                r += __popc(in)",
            |warp, lane| warp.iter().map(|&x| x.min(warp[lane]).max(0)).sum(),
        ),
        // Since Volta, lanes may meet at different instructions of one kind.
        (
            "if (x > 0) r = __shfl_sync(ALL, x, 1); else r = __shfl_sync(ALL, x, 2) + 100",
            |warp, lane| if warp[lane] > 0 { warp[1] } else { warp[2] + 100 },
        ),
        (
            "__shared__ int tile[96]; tile[i] = x; __syncwarp();
            r = tile[i - lane + size - 1 - lane]",
            |warp, lane| warp[warp.len() - 1 - lane],
        ),
    ]);
}

#[test]
fn a_warp_that_spins_lets_another_run() {
    let body = "
        volatile int *flags = data;
        int warp = i / 32;
        while (!__all_sync(~0u, flags[0] == warp)) {}
        if (i % 32 == 0) flags[0] = warp + 1;";
    let Some(data) = nvrtc::run("", "int", body, [1, 128], vec![0]) else { return };
    assert_eq!(data, [4]);
}

const PASCAL: (&str, u32) = ("6.2", 61);

/// Runs `N` threads and returns the `%r1` of each. `%p` holds in the first thread alone.
fn run_lanes<const N: usize>(target: (&str, u32), body: &str) -> Outcome<[u32; N]> {
    let body = format!(
        "setp.eq.u32 %p, %r0, 0; {body}
        mad.wide.u32 %rd1, %r0, 4, %rd0; st.global.u32 [%rd1], %r1;"
    );
    run_for(target, N as u32, &body)
}

#[test]
fn wrong_member_masks_are_refused() {
    let apart = "@%p bar.warp.sync 7; @!%p bar.warp.sync 7;";
    let after_exit = "@%p exit; bar.warp.sync 7;";
    for (target, body, reason) in [
        (HOPPER, "bar.warp.sync 3;", "its own mask 0x00000003 leaves out"),
        (HOPPER, "selp.b32 %r1, 3, 7, %p; bar.warp.sync %r1;", "disagrees"),
        (HOPPER, "@%p bar.warp.sync 7; @!%p vote.sync.any.pred %q, %p, 7;", "disagrees"),
        (
            HOPPER,
            "@%p vote.sync.all.pred %q, %p, 7; @!%p vote.sync.any.pred %q, %p, 7;",
            "disagrees",
        ),
        (HOPPER, "@%p bar.warp.sync 7; bar.sync 0;", "never arrives"),
        (PASCAL, apart, "the same instruction"),
        (PASCAL, after_exit, "the same instruction"),
    ] {
        let refusal = run_lanes::<3>(target, body).expect_err(body);
        let is_explained = refusal.1.contains("wrong member mask") && refusal.1.contains(reason);
        assert!(refusal.0 == Code::IllegalInstruction && is_explained, "{body}: {refusal:?}");
    }
    for body in [apart, after_exit] {
        run_lanes::<3>(HOPPER, body).expect(body);
    }
}

#[test]
fn absent_lanes_do_not_vote() {
    let ballot = "vote.sync.ballot.b32 %r1, !%p, -1;";
    assert_eq!(run_lanes(PASCAL, ballot), Ok([6; 3]));
    let body = "@%p exit; vote.sync.all.pred %q, !%p, -1; selp.u32 %r1, 1, 2, %q;";
    assert_eq!(run_lanes(HOPPER, body), Ok([0, 1, 1]));
}

#[test]
fn a_shuffle_from_a_lane_that_takes_no_part_gives_garbage() {
    let body = "selp.b32 %r2, 1, 6, %p; shfl.sync.down.b32 %r1, %r0, 1, 31, %r2;";
    let [from_unnamed, from_member, from_missing] = run_lanes(HOPPER, body).unwrap();
    assert_eq!(from_member, 2);
    assert!(from_unnamed > 32 && from_missing > 32);
}

#[test]
fn special_registers_describe_the_lane() {
    for (body, expected) in [
        ("mov.u32 %r1, %laneid;", [31, 0, 1]),
        ("mov.u32 %r1, WARP_SZ;", [32; 3]),
        ("mov.u32 %r1, %warpid;", [63, 62, 62]),
        ("mov.u32 %r1, %lanemask_eq;", [1 << 31, 1, 2]),
        ("mov.u32 %r1, %lanemask_lt;", [!0 >> 1, 0, 1]),
        ("mov.u32 %r1, %lanemask_le;", [!0, 1, 3]),
        ("mov.u32 %r1, %lanemask_gt;", [0, !1, !3]),
        ("mov.u32 %r1, %lanemask_ge;", [1 << 31, !0, !1]),
        ("bar.warp.sync -1; activemask.b32 %r1;", [1 << 31, 1, 2]),
        ("elect.sync %r1|%q, -1; @%q mov.u32 %r1, 99;", [99, 1, 99]),
    ] {
        assert_eq!(run_lanes::<34>(HOPPER, body).unwrap()[31..], expected, "{body}");
    }
}

#[test]
fn a_missing_barrier_shows() {
    // Each thread stores to its word, and then loads a partner's.
    let sees_all = |partner: u32, between: &str| {
        let body = format!(
            ".shared .align 4 .b8 words[256]; mov.u32 %r2, words; bar.warp.sync -1;
            mad.lo.u32 %r3, %r0, 4, %r2; st.shared.u32 [%r3], 1; {between}
            xor.b32 %r3, %r0, {partner}; mad.lo.u32 %r3, %r3, 4, %r2; ld.shared.u32 %r1, [%r3];"
        );
        run_lanes(HOPPER, &body).unwrap() == [1; 64]
    };
    assert!(!sees_all(1, ""));
    assert!(sees_all(1, "bar.warp.sync -1;"));
    assert!(!sees_all(32, "bar.warp.sync -1;"));
    assert!(sees_all(32, "bar.sync 0;"));
}
