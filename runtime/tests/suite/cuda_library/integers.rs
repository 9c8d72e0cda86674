//! The intrinsics of integers, against the definitions in CUDA's manual.

use test_support::{Executor, device_test};

use super::evaluate;

type Reference = fn(u32, u32, u32) -> u32;

fn joined(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Applies `each` to the pairs of signed bytes.
fn bytes(a: u32, b: u32, each: fn(i8, i8) -> i8) -> u32 {
    let [a, b] = [a, b].map(u32::to_le_bytes);
    u32::from_le_bytes([0, 1, 2, 3].map(|at| each(a[at] as i8, b[at] as i8) as u8))
}

/// Applies `each` to the pairs of unsigned halfwords.
fn halfwords(a: u32, b: u32, each: fn(u16, u16) -> u16) -> u32 {
    u32::from(each(a as u16, b as u16)) | u32::from(each((a >> 16) as u16, (b >> 16) as u16)) << 16
}

fn signed_bytes(word: u32) -> [i32; 4] {
    word.to_le_bytes().map(|byte| (byte as i8).into())
}

const ROWS: &[(&str, Reference)] = &[
    ("__popc(a)", |a, _, _| a.count_ones()),
    ("__clz(a)", |a, _, _| a.leading_zeros()),
    ("__clzll(a)", |a, _, _| u64::from(a).leading_zeros()),
    ("__ffs(a)", |a, _, _| if a == 0 { 0 } else { a.trailing_zeros() + 1 }),
    ("__brev(a)", |a, _, _| a.reverse_bits()),
    ("min(a, int(b))", |a, b, _| a.min(b)),
    ("max(int(a), int(b))", |a, b, _| (a as i32).max(b as i32) as u32),
    ("__mul24(a, b)", |a, b, _| ((a << 8) as i32 >> 8).wrapping_mul((b << 8) as i32 >> 8) as u32),
    ("__umul24(a, b)", |a, b, _| (a % (1 << 24)).wrapping_mul(b % (1 << 24))),
    ("__mulhi(a, b)", |a, b, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
    ("__hadd(int(a), int(b))", |a, b, _| ((i64::from(a as i32) + i64::from(b as i32)) >> 1) as u32),
    ("__sad(a, b, c)", |a, b, c| (a as i32).abs_diff(b as i32).wrapping_add(c)),
    ("__byte_perm(a, b, c)", |a, b, c| {
        let all = joined(a, b).to_le_bytes();
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| all[(c >> shift & 7) as usize]))
    }),
    ("__funnelshift_l(a, b, c)", |a, b, c| (joined(a, b) << (c % 32) >> 32) as u32),
    ("__funnelshift_lc(a, b, c)", |a, b, c| (joined(a, b) << c.min(32) >> 32) as u32),
    ("__funnelshift_r(a, b, c)", |a, b, c| (joined(a, b) >> (c % 32)) as u32),
    ("__funnelshift_rc(a, b, c)", |a, b, c| (joined(a, b) >> c.min(32)) as u32),
    ("__fns(a, b % 32, c % 4 + 1)", |a, b, c| {
        (b % 32..32).filter(|bit| a >> bit & 1 == 1).nth(c as usize % 4).unwrap_or(u32::MAX)
    }),
    ("__fns(a, b % 32, -int(c % 9) - 1)", |a, b, c| {
        (0..=b % 32).rev().filter(|bit| a >> bit & 1 == 1).nth(c as usize % 9).unwrap_or(u32::MAX)
    }),
    ("__dp4a(int(a), int(b), int(c))", |a, b, c| {
        let products = signed_bytes(a).into_iter().zip(signed_bytes(b)).map(|(x, y)| x * y);
        c.wrapping_add_signed(products.sum())
    }),
    ("__dp2a_hi(int(a), int(b), int(c))", |a, b, c| {
        let [_, _, first, second] = signed_bytes(b);
        c.wrapping_add_signed(i32::from(a as i16) * first + (a as i32 >> 16) * second)
    }),
    ("__vsub4(a, b)", |a, b, _| bytes(a, b, i8::wrapping_sub)),
    ("__vaddss4(a, b)", |a, b, _| bytes(a, b, i8::saturating_add)),
    ("__vabs4(a)", |a, _, _| bytes(a, 0, |x, _| x.wrapping_abs())),
    ("__vabsss4(a)", |a, _, _| bytes(a, 0, |x, _| x.saturating_abs())),
    ("__vavgs4(a, b)", |a, b, _| bytes(a, b, |x, y| ((x as f32 + y as f32) / 2.0).round() as i8)),
    ("__vcmplts4(a, b)", |a, b, _| bytes(a, b, |x, y| -i8::from(x < y))),
    ("__vsads4(a, b)", |a, b, _| {
        signed_bytes(a).into_iter().zip(signed_bytes(b)).map(|(x, y)| x.abs_diff(y)).sum()
    }),
    ("__vsubus2(a, b)", |a, b, _| halfwords(a, b, u16::saturating_sub)),
    ("__vhaddu2(a, b)", |a, b, _| halfwords(a, b, u16::midpoint)),
    ("__vsetgeu2(a, b)", |a, b, _| halfwords(a, b, |x, y| (x >= y).into())),
    ("__viaddmin_u16x2(a, b, c)", |a, b, c| {
        halfwords(halfwords(a, b, u16::wrapping_add), c, u16::min)
    }),
    ("__vimax3_s32_relu(a, b, c)", |a, b, c| (a as i32).max(b as i32).max(c as i32).max(0) as u32),
    ("__float2int_rd(int(a) / 8.0f)", |a, _, _| (a as i32 as f32 / 8.0).floor() as i32 as u32),
    ("__float2uint_rn(__uint_as_float(a))", |a, _, _| f32::from_bits(a).round_ties_even() as u32),
    ("__uint2float_rz(a)", |a, _, _| {
        let dropped = 8u32.saturating_sub(a.leading_zeros());
        ((a >> dropped << dropped) as f32).to_bits()
    }),
];

#[device_test]
fn integer_intrinsics_follow_their_definitions(executor: Executor) {
    let edges = [0, 1, 31, 32, 33, 0x7f7f_7f7f, 0x8080_8080, 0x8000_0000, 0x00ff_8000, u32::MAX];
    let mut random = fastrand::Rng::with_seed(19);
    let mut operand =
        || if random.bool() { edges[random.usize(..edges.len())] } else { random.u32(..) };
    let inputs: Vec<_> = (0..256).map(|_| [operand(), operand(), operand()]).collect();
    let words: Vec<_> = inputs.iter().map(|input| input.map(u64::from)).collect();
    let calls: Vec<_> = ROWS.iter().map(|row| row.0).collect();
    for ((call, reference), results) in
        ROWS.iter().zip(evaluate(executor, "unsigned", &calls, &words))
    {
        for (&[a, b, c], result) in inputs.iter().zip(results) {
            assert_eq!(result, u64::from(reference(a, b, c)), "{call} of {a:#x}, {b:#x}, {c:#x}");
        }
    }
}
