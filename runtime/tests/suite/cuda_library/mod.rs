//! The results of CUDA's device library, on the interpreter and on every device. The cases named
//! `cuda-library-*` test its atomics and its part of the C++ library.

mod halves;
mod integers;
mod refusals;
mod rounding;
mod special;
mod warps;

use petrary::Source;
use test_support::Executor;

use crate::support::execute_rows;

/// Evaluates expressions of `a`, `b` and `c`, whose type is `ty`, for each input. Operands and
/// results are bits. Returns a row for each expression.
fn evaluate(
    executor: Executor,
    ty: &str,
    expressions: &[impl AsRef<str>],
    inputs: &[[u64; 3]],
) -> Vec<Vec<u64>> {
    let count = inputs.len();
    let mut text = format!(
        "typedef unsigned long long Word;
        template <class T> __device__ Word bits(T x) {{
            Word word = 0;
            memcpy(&word, &x, sizeof(x));
            return word;
        }}
        __device__ {ty} operand(Word word) {{ {ty} x; memcpy(&x, &word, sizeof(x)); return x; }}
        extern \"C\" __global__ void k(const Word *in, Word *out) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            {ty} a = operand(in[3 * i]), b = operand(in[3 * i + 1]), c = operand(in[3 * i + 2]);\n"
    );
    for (row, expression) in expressions.iter().enumerate() {
        text += &format!("out[{row} * {count} + i] = bits({});\n", expression.as_ref());
    }
    let source = Source::new("library.cu", text + "}");
    let length = count * expressions.len();
    let results = execute_rows(executor, &source, count, inputs.as_flattened(), length);
    results.chunks(count).map(Vec::from).collect()
}

/// `float` or `double`, whose numbers the tests hold as `f64`.
#[derive(Clone, Copy, PartialEq)]
enum Real {
    Float,
    Double,
}

impl Real {
    /// Returns the types that an executor has.
    fn all_of(executor: Executor) -> &'static [Self] {
        if executor.has_f64() { &[Self::Float, Self::Double] } else { &[Self::Float] }
    }

    fn choose<T>(self, float: T, double: T) -> T {
        if self == Self::Float { float } else { double }
    }

    fn encode(self, x: f64) -> u64 {
        self.choose((x as f32).to_bits().into(), x.to_bits())
    }

    fn decode(self, bits: u64) -> f64 {
        self.choose(f32::from_bits(bits as u32).into(), f64::from_bits(bits))
    }

    fn round(self, x: f64) -> f64 {
        self.decode(self.encode(x))
    }

    fn next_up(self, x: f64) -> f64 {
        self.choose((x as f32).next_up().into(), x.next_up())
    }

    fn least_normal(self) -> f64 {
        self.choose(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    /// As [`evaluate`], for expressions of this type.
    fn evaluate(self, executor: Executor, calls: &[String], inputs: &[[f64; 3]]) -> Vec<Vec<f64>> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.map(|x| self.encode(x))).collect();
        let rows = evaluate(executor, self.choose("float", "double"), calls, &inputs);
        rows.iter().map(|row| row.iter().map(|&bits| self.decode(bits)).collect()).collect()
    }
}
