//! Division and square roots are correctly rounded, on every device and in the compiler's own
//! routines.

use petrary::{Device, Queue, Result, Source, block};
use petrary_jit::builtins::{write_exact_quotient, write_exact_root, write_inverse_sqrt};
use petrary_jit::ir::{self, Binary, Builder, Inst, Module, Op, Quick, Type, Unary};
use test_support::{device_test, skip_optional};

use crate::support::{interpret_rows, launch_rows, optimised, sample_count};

/// Returns a kernel that stores each pair's quotient and its first number's square root, both
/// computed by the compiler's routines.
fn in_software(ty: &str, bits: &str) -> Module {
    let text = format!(
        "kernel void k(global ulong *in, global ulong *out) {{
            size_t i = 2 * get_global_id(0);
            {ty} x = as_{ty}(({bits})in[i]), y = as_{ty}(({bits})in[i + 1]);
            out[i] = as_{bits}(x / y);
            out[i + 1] = as_{bits}(sqrt(x));
        }}"
    );
    let mut module = optimised(&Source::new("division.cl", text));
    rewrite(&mut module, |b, inst| match inst.op {
        Op::Binary { op: Binary::FDiv, .. } => Some(write_exact_quotient(b, &inst.args)),
        Op::Unary(Unary::Sqrt) => Some(write_exact_root(b, &inst.args)),
        _ => None,
    });
    module
}

fn rewrite(module: &mut Module, replace: impl Fn(&mut Builder, &Inst) -> Option<ir::Value>) {
    Builder::rewrite(&mut module.functions[0], &mut |b, inst| {
        Some([replace(b, inst)?].into_iter().collect())
    });
}

/// Imitates a device whose estimates are off by this many ulps, and which does not fuse `mul_add`.
fn with_inexact_estimates(mut module: Module, ulps: i32) -> Module {
    rewrite(&mut module, |b, inst| match inst.op {
        Op::Binary { op: Binary::FDiv, .. } | Op::Quick(Quick::FullInverseSqrt) => {
            let exact = b.value(inst.op.clone(), &inst.args, Type::F32);
            let bits = b.reinterpret(exact, Type::I32);
            let rough = b.binary_imm(Binary::Add, bits, ulps as u64);
            Some(b.reinterpret(rough, Type::F32))
        }
        Op::MulAdd => {
            let product = b.binary(Binary::FMul, inst.args[0], inst.args[1]);
            Some(b.binary(Binary::FAdd, product, inst.args[2]))
        }
        _ => None,
    });
    module
}

#[test]
fn the_inverse_root_of_shading_languages_covers_every_float() {
    let text = "kernel void k(global ulong *in, global ulong *out) {
        out[get_global_id(0)] = as_uint(rsqrt(as_float((uint)in[get_global_id(0)])));
    }";
    let mut module = optimised(&Source::new("rsqrt.cl", text));
    let magnitudes = [0, 1, 0x1234, 0x7f_ffff, 0x80_0000, 0x4040_0000, 0x7f80_0000, 0x7fc0_0000];
    let inputs = Vec::from_iter(magnitudes.into_iter().flat_map(|bits| [bits, bits | 1 << 31]));
    let results = |module: &Module| {
        let words = interpret_rows(module, inputs.len(), &inputs, inputs.len());
        // All NaNs print alike.
        format!("{:?}", Vec::from_iter(words.iter().map(|&bits| f32::from_bits(bits as u32))))
    };
    let expected = results(&module);
    rewrite(&mut module, |b, inst| {
        (inst.op == Op::Quick(Quick::FullInverseSqrt)).then(|| write_inverse_sqrt(b, &inst.args))
    });
    assert!(module.functions[0].body.any(&mut |inst| inst.op == Op::Quick(Quick::InverseSqrt)));
    assert_eq!(results(&module), expected);
}

macro_rules! division_tests {
    ($module:ident, $ty:ident, $bits:ident, $c_type:literal, $c_bits:literal) => {
        mod $module {
            use super::*;

            fn operands() -> Vec<[$ty; 2]> {
                let mut random = fastrand::Rng::with_seed(11);
                let next_to_one = [$ty::next_down(1.0), $ty::next_up(1.0), $ty::next_down(4.0)];
                let least = [$ty::MIN_POSITIVE, $ty::from_bits(1), $ty::from_bits(3)];
                let sizes = [
                    &[0.0, 1.0, 2.0, 49.0, $ty::MAX, $ty::INFINITY, $ty::NAN][..],
                    &next_to_one,
                    &least,
                ]
                .concat();
                let edges: Vec<$ty> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
                let mut pairs: Vec<_> =
                    edges.iter().flat_map(|&x| edges.iter().map(move |&y| [x, y])).collect();
                for _ in 0..sample_count() {
                    let [x, y] = [(); 2].map(|()| $ty::from_bits(random.$bits(..)));
                    let [a, b] = [(); 2].map(|()| 1.0 + random.$ty());
                    // Operands with few bits give exact results, whose neighbours are the hardest
                    // to round.
                    let short = $ty::from_bits(a.to_bits() & !0 << ($ty::MANTISSA_DIGITS / 2 + 1));
                    let subnormal = $ty::from_bits(
                        random.$bits(..1 << $ty::MANTISSA_DIGITS) >> random.u32(..20),
                    );
                    pairs.extend([
                        [x, y],
                        [a, b],
                        [a * b, b],
                        [(a * a).next_up(), a],
                        [short * short, short],
                    ]);
                    pairs.extend([
                        [subnormal, b],
                        [subnormal, 4.0],
                        [a * $ty::MIN_POSITIVE, subnormal],
                    ]);
                }
                pairs
            }

            /// Each pair has its quotient and then its first number's root in `results`. Only cases
            /// whose numbers are all `is_compared` count.
            fn assert_exact(pairs: &[[$ty; 2]], results: &[$ty], is_compared: fn($ty) -> bool) {
                assert_eq!(results.len(), 2 * pairs.len());
                for (&[x, y], results) in pairs.iter().zip(results.chunks(2)) {
                    for (&result, exact) in results.iter().zip([x / y, x.sqrt()]) {
                        let is_equal = result.to_bits() == exact.to_bits()
                            || (result.is_nan() && exact.is_nan());
                        assert!(
                            is_equal || ![x, y, exact].into_iter().all(is_compared),
                            "{x:e} and {y:e} give {result:e}, not {exact:e}"
                        );
                    }
                }
            }

            /// `run` takes the number of work-items and the operands' bits.
            fn assert_exact_in_words(run: impl FnOnce(usize, &[u64]) -> Vec<u64>) {
                let pairs = operands();
                let words = Vec::from_iter(pairs.as_flattened().iter().map(|x| x.to_bits() as _));
                let results = run(pairs.len(), &words);
                let results = results.into_iter().map(|word| $ty::from_bits(word as _));
                assert_exact(&pairs, &Vec::from_iter(results), |_| true);
            }

            #[test]
            fn the_routines_correct_inexact_estimates() {
                for ulps in [-5, 5] {
                    let module = with_inexact_estimates(in_software($c_type, $c_bits), ulps);
                    assert_exact_in_words(|items, words| {
                        interpret_rows(&module, items, words, words.len())
                    });
                }
            }

            #[device_test]
            fn the_routines_are_exact(device: &Device) {
                if $c_type == "double" && !device.limits().f64 {
                    return skip_optional("`double`, on devices without it");
                }
                let text = ir::text::print(&in_software($c_type, $c_bits));
                let source = Source::new("division.ir", text);
                assert_exact_in_words(|items, words| {
                    launch_rows(device, &source, items, words, words.len())
                });
            }

            #[device_test]
            fn a_block_is_exact(device: &Device, queue: &Queue) -> Result<()> {
                if $c_type == "double" && !device.limits().f64 {
                    skip_optional("`double`, on devices without it");
                    return Ok(());
                }
                let pairs = operands();
                let inputs = device.buffer(&pairs)?;
                let mut out = device.zeros::<[$ty; 2]>(pairs.len())?;
                let block = block!(|i| out[i] = [inputs[i][0] / inputs[i][1], inputs[i][0].sqrt()]);
                queue.enqueue(pairs.len(), block)?;
                // A device may flush subnormal numbers.
                assert_exact(&pairs, queue.read(&out)?.as_flattened(), |x| !x.is_subnormal());
                Ok(())
            }
        }
    };
}
division_tests!(for_f32, f32, u32, "float", "uint");
division_tests!(for_f64, f64, u64, "double", "ulong");

#[petrary::device]
fn divide(i: usize, x: &mut [f32]) {
    x[i] = x[i].sqrt() / x[0];
}

/// The routines start from an inverse square root, so code that uses them never calls `sqrt`.
#[test]
fn targets_that_promise_too_little_get_the_routines() {
    let in_c = |ty: &str, options: &str| {
        Source::new(
            "k.cl",
            format!("kernel void k(global {ty} *x) {{ x[0] = sqrt(x[1]) / x[2]; }}"),
        )
        .options(options)
    };
    let has_own_root = |source: &Source, target: &str| {
        let code = String::from_utf8(source.compile(&target.parse().unwrap(), None).unwrap().code)
            .unwrap();
        code.contains("(sqrt(") || code.contains(" sqrt(")
    };
    for target in ["wgsl", "opencl-c"] {
        assert!(!has_own_root(&petrary::kernel!(divide).unwrap(), target));
        assert!(has_own_root(&in_c("float", ""), target));
        assert!(!has_own_root(&in_c("float", "-cl-fp32-correctly-rounded-divide-sqrt"), target));
        assert_eq!(has_own_root(&in_c("double", ""), target), target == "opencl-c");
    }
}
