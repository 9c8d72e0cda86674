//! The maths functions keep the specification's bounds, on the interpreter and on every device.
//!
//! The reference is `libm` in `double`; for that type, mpmath tells how far off the reference
//! itself is. With `--nocapture` the worst errors are printed as tables; `PETRARY_TEST_SAMPLES`
//! sets the count of random inputs.

mod division;
mod fused;
mod mpmath;
mod references;
mod relaxed;
mod worst_case;

use std::f64::consts::FRAC_PI_2;
use std::sync::LazyLock;
use std::thread;

use half::f16;
use petrary::Source;
use petrary_jit::ir::{Binary, Builder, Module, Op};
use references::FUNCTIONS;
use test_support::{Executor, device_test, skip_optional};

use worst_case::WorstGpu;

use crate::support::{interpret_rows, launch_rows, optimised, sample_count};

/// The calls that must be correctly rounded in `half` and in `double`.
const CORRECTLY_ROUNDED: [&str; 2] = ["a / b", "sqrt(a)"];

/// A floating-point type of OpenCL C.
struct Precision {
    name: &'static str,
    digits: i32,
    /// The exponent of the smallest subnormal number.
    least: i32,
    largest: f64,
    round: fn(f64) -> f64,
}

const HALF: Precision = Precision {
    name: "half",
    digits: 11,
    least: -24,
    largest: 65504.0,
    round: |x| f16::from_f64(x).into(),
};
const FLOAT: Precision = Precision {
    name: "float",
    digits: 24,
    least: -149,
    largest: f32::MAX as f64,
    round: |x| (x as f32).into(),
};
const DOUBLE: Precision =
    Precision { name: "double", digits: 53, least: -1074, largest: f64::MAX, round: |x| x };

/// What computes the functions.
#[derive(Clone, Copy)]
enum Subject {
    Real(Executor),
    Imitated(WorstGpu),
}

/// One result of a function, and what `libm` gives.
#[derive(Clone, Copy)]
struct Sample {
    index: usize,
    operands: [f64; 2],
    exact: f64,
    result: f64,
}

/// A function to check. `call` is an expression of `a`, `b` and `n`, which is `b` as an `int`.
struct Row<'a> {
    call: &'a str,
    bound: f64,
    reference: references::Reference,
    /// Returns a sample's error, in the unit of the bound.
    error: Box<dyn Fn(Sample) -> f64 + 'a>,
}

impl Precision {
    fn is_double(&self) -> bool {
        self.digits == 53
    }

    fn least_normal(&self) -> f64 {
        libm::ldexp(1.0, self.least + self.digits - 1)
    }

    fn inputs(&self) -> Vec<[f64; 2]> {
        let sizes =
            [0.0, 0.5, 1.0, 2.0, 3.0, libm::ldexp(1.0, self.least), self.largest, f64::INFINITY];
        let edges = sizes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
        let mut pairs: Vec<_> =
            edges.clone().flat_map(|x| edges.clone().map(move |y| [x, y])).collect();
        // These pairs have subnormal remainders and normal quotients.
        pairs.extend([
            [-61.125_995_635_986_33, -1.505_450_953_594_684e-38],
            [1.334_019_152_318_047_4, -2.329_939_099_822_834e-308],
        ]);
        let mut random = fastrand::Rng::with_seed(4);
        let mut number = || {
            let bits = random.u64(..);
            let unit = random.u64(..) as i64 as f64 / 2f64.powi(63);
            match (random.usize(..8), self.name) {
                // The kernel converts its inputs to `half`, which may lose the sign of a NaN.
                (0..4, "half") if f16::from_bits(bits as u16).is_nan() => f64::NAN,
                (0..4, "half") => f16::from_bits(bits as u16).into(),
                (0 | 1, "float") => f32::from_bits(bits as u32).into(),
                (0 | 1, _) => f64::from_bits(bits),
                (2, _) => 1.0 + unit * 2f64.powi(-(random.i32(0..30))),
                (3, _) => (unit * 2f64.powi(random.i32(0..24))).round() * FRAC_PI_2,
                (4, _) => unit * [90.0, 180.0, 750.0][random.usize(..3)],
                _ => unit * 2f64.powi(random.i32(-2..6)),
            }
        };
        pairs.extend((0..sample_count()).map(|_| [number(), number()]));
        pairs.into_iter().map(|pair| pair.map(self.round)).collect()
    }

    /// Returns the exponent of a number's last place.
    fn last_place(&self, x: f64) -> i32 {
        if x == 0.0 { self.least } else { (libm::frexp(x).1 - self.digits).max(self.least) }
    }

    /// Returns by how many ulps the result is too large.
    fn excess(&self, Sample { result, exact, .. }: Sample) -> f64 {
        let beyond = (self.largest + libm::ldexp(1.0, self.last_place(self.largest))).min(f64::MAX);
        match (result, exact) {
            _ if result.is_nan() && exact.is_nan() => 0.0,
            _ if result.is_nan()
                || exact.is_nan()
                || result.is_sign_negative() != exact.is_sign_negative() =>
            {
                f64::INFINITY
            }
            _ if (exact == 0.0 || exact.is_infinite()) && result != exact && !self.is_double() => {
                f64::INFINITY
            }
            _ => {
                let [result, exact] = [result, exact].map(|x| x.clamp(-beyond, beyond));
                libm::ldexp(result - exact, -self.last_place(exact))
            }
        }
    }

    /// Writes a kernel that stores each function's results in a row, and then whether the device
    /// keeps subnormal numbers. Each number in memory has its own word, and a `half` result is
    /// stored as a `float`.
    fn source(&self, rows: &[Row<'_>]) -> Source {
        let ty = self.name;
        let [held, bits] = if self.is_double() { ["double", "ulong"] } else { ["float", "uint"] };
        // Converting an argument could lose the sign of a NaN.
        let own_bits = if ty == "half" { "ushort" } else { bits };
        let mut text = format!(
            "#define IN(i) as_{ty}(({own_bits})in[i])
            kernel void k(global ulong *in, global ulong *out) {{
                size_t i = get_global_id(0), count = get_global_size(0);
                {ty} a = IN(2 * i), b = IN(2 * i + 1), c;
                int n;\n"
        );
        for (index, Row { call, .. }) in rows.iter().enumerate() {
            text += &format!("n = b; out[{index} * count + i] = as_{bits}(({held})({call}));\n");
        }
        let least = if self.is_double() { "DBL_MIN" } else { "FLT_MIN" };
        // NVIDIA's Vulkan keeps a subnormal product, but compares it as zero.
        text += &format!(
            "{held} tiny = (IN(0) + {least}) * (IN(0) + 0.25f);
            out[{} * count] = as_{bits}(({held})(tiny > IN(0))); }}",
            rows.len()
        );
        Source::new("maths.cl", text)
    }

    /// Runs the kernel of [`Self::source`], and returns its `length` results. The plain interpreter
    /// stands for a device without `fma`.
    fn run(
        &self,
        subject: Subject,
        source: &Source,
        pairs: &[[f64; 2]],
        length: usize,
    ) -> Vec<f64> {
        let encode = |&x: &f64| match self.name {
            "half" => f16::from_f64(x).to_bits().into(),
            "float" => (x as f32).to_bits().into(),
            _ => x.to_bits(),
        };
        let decode = |bits: u64| {
            if self.is_double() { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
        };
        let words: Vec<_> = pairs.as_flattened().iter().map(encode).collect();
        let interpret = |module| interpret_rows(&module, pairs.len(), &words, length);
        let results = match subject {
            Subject::Real(Executor::Interpreter) => interpret(without_fma(optimised(source))),
            Subject::Real(Executor::Device(device)) => {
                launch_rows(device, source, pairs.len(), &words, length)
            }
            Subject::Imitated(gpu) => interpret(gpu.imitate(optimised(source))),
        };
        results.into_iter().map(decode).collect()
    }

    /// Holds each row to its bound, and prints a table of the worst errors.
    fn check(&self, subject: Subject, options: &str, rows: &[Row<'_>]) {
        let pairs = self.inputs();
        let source = self.source(rows).options(options);
        let results = self.run(subject, &source, &pairs, pairs.len() * rows.len() + 1);
        // Where subnormal numbers are flushed, the specification allows many results near them.
        let flushes = results.last() == Some(&0.0) && self.name != "half";
        let is_kept = |x: f64| !flushes || x == 0.0 || x.is_nan() || x.abs() >= self.least_normal();

        let mut failures = String::new();
        let mut table =
            format!("| `{}` | Bound | {} |", self.name, thread::current().name().unwrap());
        for (row, results) in rows.iter().zip(results.chunks(pairs.len())) {
            let Row { call, bound, reference, error } = row;
            let samples =
                results.iter().zip(&pairs).enumerate().map(|(index, (&result, &[x, y]))| Sample {
                    index,
                    operands: [x, y],
                    exact: reference(x, y),
                    result,
                });
            let errors = samples
                .filter(|sample| sample.operands.into_iter().all(is_kept) && is_kept(sample.exact))
                .map(|sample| (error(sample), sample));
            let (worst, sample) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            table += &format!("\n| `{call}` | {bound} | {worst:.2} |");
            if worst > *bound || worst.is_nan() {
                let Sample { operands, exact, result, .. } = sample;
                failures +=
                    &format!("{call} of {operands:?} gives {result:e}, {worst} from {exact:e}\n");
            }
        }
        println!("{table}\n");
        assert!(failures.is_empty(), "{failures}");
    }

    /// Checks all of [`FUNCTIONS`]. `bound_for` turns a call and its bound in `float` into the
    /// bound for this type. `reference_errors` are those of [`mpmath::reference_errors`].
    fn check_functions(
        &self,
        subject: Subject,
        reference_errors: Option<&[f64]>,
        bound_for: fn(&str, f64) -> f64,
    ) {
        let mut rows = Vec::new();
        for (at, &(call, bound, reference)) in FUNCTIONS.iter().enumerate() {
            let corrections = reference_errors.map(|all| &all[at * all.len() / FUNCTIONS.len()..]);
            let error = move |sample: Sample| {
                (self.excess(sample) - corrections.map_or(0.0, |all| all[sample.index])).abs()
            };
            rows.push(Row {
                call,
                bound: bound_for(call, bound),
                reference,
                error: Box::new(error),
            });
        }
        self.check(subject, "", &rows);
    }
}

/// Replaces each fused multiply-add by a product and a sum.
fn without_fma(mut module: Module) -> Module {
    for function in &mut module.functions {
        Builder::rewrite(function, &mut |builder, inst| {
            let (Op::MulAdd | Op::Fma, &[a, b, addend]) = (&inst.op, &inst.args[..]) else {
                return None;
            };
            let product = builder.binary(Binary::FMul, a, b);
            Some([builder.binary(Binary::FAdd, product, addend)].into_iter().collect())
        });
    }
    module
}

/// The specification allows some functions 2 to 4 ulps, which computing in `float` does not need.
#[device_test]
fn half_keeps_its_bounds(executor: Executor) {
    HALF.check_functions(Subject::Real(executor), None, |call, bound| {
        bound.min(if CORRECTLY_ROUNDED.contains(&call) { 0.5 } else { 1.0 })
    });
}

#[device_test]
fn float_keeps_its_bounds(executor: Executor) {
    FLOAT.check_functions(Subject::Real(executor), None, |_, bound| bound);
}

#[device_test]
fn double_keeps_its_bounds(executor: Executor) {
    if !executor.has_f64() {
        return skip_optional("`double`, on devices without it");
    }
    check_double(Subject::Real(executor));
}

fn check_double(subject: Subject) {
    // mpmath is slow, so all tests share its answers.
    static REFERENCE_ERRORS: LazyLock<Option<Vec<f64>>> =
        LazyLock::new(|| mpmath::reference_errors(&DOUBLE.inputs()));
    DOUBLE.check_functions(subject, REFERENCE_ERRORS.as_deref(), |call, bound| {
        if CORRECTLY_ROUNDED.contains(&call) { 0.5 } else { bound }
    });
}
