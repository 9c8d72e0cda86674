//! The maths functions that OpenCL C lacks, against mpmath. With `--nocapture` the worst errors are
//! printed.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::LazyLock;

use test_support::{Executor, device_test, skip};

use super::Real;
use crate::support::sample_count;

/// A call; its bound in ulps; the size of results below which the bound is absolute; and the
/// operand for a number from 0 to 1, given the type's greatest binary exponent.
type Function = (&'static str, f64, f64, fn(f64, f64) -> f64);

const FUNCTIONS: [Function; 22] = [
    ("erfinv(a)", 5.0, 0.0, |u, _| 2.0 * u - 1.0),
    ("erfinv(a)", 5.0, 0.0, |u, _| 1.0 - (-23.0 * u).exp2()),
    ("erfcinv(a)", 6.0, 0.0, |u, _| 2.0 * u),
    ("erfcinv(a)", 6.0, 0.0, |u, most| (-most * u).exp2()),
    ("erfcx(a)", 6.0, 0.0, |u, _| 18.0 * u - 9.0),
    ("erfcx(a)", 6.0, 0.0, |u, _| (30.0 * u).exp2()),
    ("normcdf(a)", 8.0, 0.0, |u, most| 5.0 - u * (5.0 + most.sqrt())),
    ("normcdfinv(a)", 7.0, 0.0, |u, _| u),
    ("j0(a)", 6.0, 1.0, |u, _| 40.0 * u - 20.0),
    ("j0(a)", 6.0, 1.0, |u, _| (20.0 * u).exp2()),
    ("j1(a)", 12.0, 1.0, |u, _| 40.0 * u - 20.0),
    ("j1(a)", 4.0, 0.0, |u, _| (-20.0 * u).exp2()),
    ("jn(9, a)", 12.0, 1.0, |u, _| 40.0 * u - 20.0),
    ("jn(9, a)", 12.0, 0.0, |u, _| 0.01 + u),
    ("y0(a)", 12.0, 1.0, |u, _| 20.0 * u),
    ("y1(a)", 12.0, 1.0, |u, _| 20.0 * u),
    ("yn(3, a)", 12.0, 1.0, |u, _| 20.0 * u),
    ("cyl_bessel_i0(a)", 8.0, 0.0, |u, _| 100.0 * u * u * u - 10.0),
    ("cyl_bessel_i1(a)", 8.0, 0.0, |u, _| 100.0 * u * u * u - 10.0),
    ("rcbrt(a)", 2.0, 0.0, |u, most| -(most * (2.0 * u - 1.0)).exp2()),
    ("rhypot(a, a / 2)", 3.0, 0.0, |u, most| (most * (2.0 * u - 1.0)).exp2()),
    ("norm3d(a, a / 2, -a)", 3.0, 0.0, |u, most| (most * (2.0 * u - 1.0)).exp2()),
];

/// Returns each function's operands in turn.
fn operands(real: Real) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(19);
    let mut operands = Vec::new();
    for (.., operand) in FUNCTIONS {
        let next = |_| real.round(operand(random.f64(), real.choose(124.0, 1020.0)));
        operands.extend((0..sample_count() / 16).map(next));
    }
    operands
}

/// Returns the true value for each operand, as a sum of two numbers.
fn ask_mpmath(real: Real) -> Option<Vec<[f64; 2]>> {
    let python = |code| {
        let mut command = Command::new("python3");
        command.args(["-c", code]);
        command
    };
    python("import mpmath").output().ok().filter(|output| output.status.success())?;
    let mut input = tempfile::tempfile().unwrap();
    for (index, operand) in operands(real).iter().enumerate() {
        writeln!(input, "{};{operand:e}", FUNCTIONS[index / (sample_count() / 16)].0).unwrap();
    }
    input.rewind().unwrap();
    let output = python(include_str!("special.py")).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let words = str::from_utf8(&output.stdout).unwrap().split_whitespace();
    let numbers: Vec<f64> = words.map(|word| word.parse().unwrap()).collect();
    Some(numbers.as_chunks().0.into())
}

#[device_test]
fn special_functions_keep_their_bounds(executor: Executor) {
    static TRUE_VALUES: LazyLock<[Option<Vec<[f64; 2]>>; 2]> =
        LazyLock::new(|| [Real::Float, Real::Double].map(ask_mpmath));
    let count = sample_count() / 16;
    let mut failures = String::new();
    for &real in Real::all_of(executor) {
        let Some(true_values) = &TRUE_VALUES[real as usize] else {
            return skip("python3 with mpmath is not on the PATH");
        };
        // Each thread computes the one function that `b` chooses.
        let choices =
            FUNCTIONS.iter().enumerate().map(|(at, row)| format!("b == {at} ? {} : ", row.0));
        let call = choices.collect::<String>() + "c";
        let operands = operands(real);
        let inputs: Vec<_> =
            operands.iter().enumerate().map(|(at, &a)| [a, (at / count) as f64, 0.0]).collect();
        let results = real.evaluate(executor, &[call], &inputs).remove(0);
        for (row, (call, bound, least_size, _)) in FUNCTIONS.into_iter().enumerate() {
            let error = |at: usize| {
                let [high, low] = true_values[at];
                let size = real.round(high.abs().max(least_size));
                (results[at] - high - low).abs() / (real.next_up(size) - size)
            };
            let places = row * count..(row + 1) * count;
            let worst = places.max_by(|&a, &b| error(a).total_cmp(&error(b))).unwrap();
            let line = format!("{call} at {:e}: {:.2} ulps\n", operands[worst], error(worst));
            print!("{} {line}", real.choose("float", "double"));
            if error(worst) > bound || error(worst).is_nan() {
                failures += &line;
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// The values that CUDA's manual gives at the ends of each function's domain.
#[device_test]
fn special_functions_keep_their_limits(executor: Executor) {
    const INFINITY: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let limits: [(&str, &[[f64; 2]]); 9] = [
        ("erfinv(a)", &[[1.0, INFINITY], [-1.0, -INFINITY], [-0.0, -0.0], [2.0, NAN]]),
        ("erfcinv(a)", &[[0.0, INFINITY], [2.0, -INFINITY], [1.0, 0.0], [-1.0, NAN], [3.0, NAN]]),
        ("erfcx(a)", &[[INFINITY, 0.0], [-INFINITY, INFINITY], [-30.0, INFINITY]]),
        ("normcdf(a)", &[[INFINITY, 1.0], [-INFINITY, 0.0], [0.0, 0.5]]),
        ("normcdfinv(a)", &[[0.0, -INFINITY], [1.0, INFINITY], [0.5, 0.0]]),
        ("j0(a)", &[[0.0, 1.0], [-INFINITY, 0.0]]),
        ("y1(a)", &[[0.0, -INFINITY], [-1.0, NAN], [INFINITY, 0.0]]),
        ("cyl_bessel_i1(a)", &[[-0.0, -0.0], [-INFINITY, -INFINITY], [1000.0, INFINITY]]),
        ("rhypot(a, a)", &[[0.0, INFINITY], [INFINITY, 0.0]]),
    ];
    let mut call = String::new();
    let mut inputs = Vec::new();
    for (row, (text, pairs)) in limits.into_iter().enumerate() {
        call += &format!("b == {row} ? {text} : ");
        inputs.extend(pairs.iter().chain([&[NAN; 2]]).map(|&[a, result]| [a, row as f64, result]));
    }
    call += "b";
    for &real in Real::all_of(executor) {
        let results = real.evaluate(executor, std::slice::from_ref(&call), &inputs).remove(0);
        for ([a, row, expected], result) in inputs.iter().zip(results) {
            let call = limits[*row as usize].0;
            assert_eq!(format!("{result:?}"), format!("{expected:?}"), "{call} at {a}");
        }
    }
}
