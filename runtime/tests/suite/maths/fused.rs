//! `fma` rounds once, on every device and in the compiler's own routine.

use petrary::{Device, Queue, Result, block};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{self, Builder, Op};
use test_support::{device_test, skip_optional};

use crate::support::optimised;

macro_rules! fma_tests {
    ($module:ident, $ty:ident, $bits:ident) => {
        mod $module {
            use super::*;

            fn operands() -> Vec<[$ty; 3]> {
                let mut random = fastrand::Rng::with_seed(7);
                let edges = [
                    0.0,
                    -0.0,
                    1.0,
                    -1.5,
                    $ty::MAX,
                    $ty::MIN_POSITIVE,
                    -$ty::from_bits(1),
                    $ty::INFINITY,
                    $ty::NAN,
                ];
                let mut inputs: Vec<_> = (0..729)
                    .map(|at| [at % 9, at / 9 % 9, at / 81].map(|index| edges[index]))
                    .collect();
                for round in 0..6000 {
                    // Operands with few bits give ties, and an addend near the negated product
                    // cancels it.
                    let mask = if round % 2 == 0 { !0 } else { !0 << ($ty::MANTISSA_DIGITS / 2) };
                    let [a, b, any] = [(); 3].map(|()| $ty::from_bits(random.$bits(..) & mask));
                    let near = $ty::from_bits((-a * b).to_bits() ^ random.$bits(..8));
                    inputs.push([
                        a,
                        b,
                        [any, near, near * $ty::powi(2.0, random.i32(-70..70))][round % 3],
                    ]);
                }
                inputs
            }

            /// Only cases whose numbers are all `is_compared` count.
            fn assert_exact(inputs: &[[$ty; 3]], results: &[$ty], is_compared: fn($ty) -> bool) {
                assert_eq!(results.len(), inputs.len());
                for (&[a, b, c], result) in inputs.iter().zip(results) {
                    let exact = a.mul_add(b, c);
                    let is_equal =
                        result.to_bits() == exact.to_bits() || (result.is_nan() && exact.is_nan());
                    assert!(
                        is_equal || ![a, b, c, exact].into_iter().all(is_compared),
                        "{a:e} {b:e} {c:e}: {result:e}"
                    );
                }
            }

            #[test]
            fn the_routine_is_exact() {
                let inputs = operands();
                let bytes = inputs.as_flattened().iter().flat_map(|x| x.to_le_bytes()).collect();
                let bytes = in_software(stringify!($ty), bytes, inputs.len());
                let numbers = bytes.as_chunks().0.iter().copied().map($ty::from_le_bytes);
                assert_exact(&inputs, &Vec::from_iter(numbers.step_by(3)), |_| true);
            }

            #[device_test]
            fn a_block_is_exact(device: &Device, queue: &Queue) -> Result<()> {
                if size_of::<$ty>() == 8 && !device.limits().f64 {
                    skip_optional("`double`, on devices without it");
                    return Ok(());
                }
                let inputs = operands();
                let x = device.buffer(inputs.as_flattened())?;
                let mut out = device.zeros::<$ty>(inputs.len())?;
                let block = block!(|i| out[i] = x[3 * i].mul_add(x[3 * i + 1], x[3 * i + 2]));
                queue.enqueue(inputs.len(), block)?;
                // A device may flush subnormal numbers.
                assert_exact(&inputs, &queue.read(&out)?, |x| !x.is_subnormal());
                Ok(())
            }
        }
    };
}
fma_tests!(for_f32, f32, u32);
fma_tests!(for_f64, f64, u64);

/// Vulkan lets a driver reorder whatever lacks `NoContraction`, which would spoil the sine's range
/// reduction.
#[test]
fn spirv_forbids_reordering_any_fma() {
    const EXTENDED_INSTRUCTION: u32 = 12;
    const FMA: u32 = 50;
    const DECORATE: u32 = 71;
    const NO_CONTRACTION: u32 = 42;
    let source =
        petrary::Source::new("sine.cl", "kernel void k(global float *x) { *x = sin(*x); }");
    let code = source.compile(&"spirv".parse().unwrap(), None).unwrap().code;
    let words: Vec<u32> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let mut fmas = Vec::new();
    let mut decorated = Vec::new();
    // After the header, each instruction starts with its length and its opcode.
    let mut rest = &words[5..];
    while let Some(&first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
        match (first & 0xffff, &instruction[1..]) {
            (EXTENDED_INSTRUCTION, &[_, id, _, FMA, ..]) => fmas.push(id),
            (DECORATE, &[id, NO_CONTRACTION]) => decorated.push(id),
            _ => {}
        }
    }
    assert!(!fmas.is_empty() && fmas.iter().all(|id| decorated.contains(id)));
}

/// Interprets the compiler's own `fma` routine. Each result replaces its first operand.
fn in_software(ty: &str, operands: Vec<u8>, count: usize) -> Vec<u8> {
    let ty = if ty == "f32" { "float" } else { "double" };
    let text = format!(
        "kernel void k(global {ty} *x) {{ x += 3 * get_global_id(0); x[0] = fma(x[0], x[1], \
         x[2]); }}"
    );
    let mut module = optimised(&petrary::Source::new("fma.cl", text));
    Builder::rewrite(&mut module.functions[0], &mut |builder, inst| {
        (inst.op == Op::Fma)
            .then(|| [petrary_jit::builtins::write_fma(builder, &inst.args)].into_iter().collect())
    });
    assert!(!module.functions[0].body.any(&mut |inst| inst.op == Op::Fma));
    let mut arguments = [InterpretedArgument::Buffer(operands)];
    interp::run(
        ir::verify(&module).unwrap(),
        "k",
        InterpretedLaunch::new(&[count as u64], &[1]),
        &mut arguments,
    )
    .unwrap();
    let [InterpretedArgument::Buffer(results)] = arguments else { unreachable!("it was a buffer") };
    results
}
