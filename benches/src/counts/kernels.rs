//! The kernels whose code is counted: the workloads, the maths functions, and shapes that real
//! programs have.

use petrary::Source;

use crate::Result;
use crate::workloads::{Size, Workload, cuda_source};

/// A kernel called `NAME`, in each language.
pub struct CountedKernel {
    pub name: String,
    source: Source,
    pub cuda: String,
    pub glsl: Option<String>,
    pub group: [u32; 3],
    /// See [`Workload::unit_of_work`].
    pub unit_of_work: Option<&'static str>,
}

/// Kernels that share their tables, and so a geometric mean.
pub struct KernelSet {
    pub name: &'static str,
    pub kernels: Vec<CountedKernel>,
}

const AS_CUDA: &str = include_str!("../../kernels/shapes/as-cuda.h");

macro_rules! shapes {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../kernels/shapes/", $name, ".cl")))),*]
    };
}

/// Those that have the word `UNROLL` are counted with `#pragma unroll` in its place, and without.
const SHAPES: [(&str, &str); 16] = shapes![
    "sha-2",
    "chacha",
    "keccak",
    "long-product",
    "median",
    "cholesky",
    "register-tile",
    "nearest",
    "lattice",
    "perceptron",
    "runge-kutta",
    "table",
    "random",
    "gelu",
    "half-product",
    "half-storage"
];

/// The functions that are counted in `float`. Those that GLSL has come first.
const FLOAT_FUNCTIONS: [&str; 2] = [
    "exp exp2 log log2 pow sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
    "exp10 expm1 log10 log1p rsqrt cbrt hypot sinpi cospi atan2 erf erfc tgamma lgamma fmod round",
];
const DOUBLE_FUNCTIONS: &str =
    "exp expm1 log log1p pow sqrt rsqrt cbrt sin cos tan asin acos atan atan2 tanh erf erfc";
const WITH_TWO_OPERANDS: [&str; 4] = ["pow", "hypot", "atan2", "fmod"];

/// Returns the kernels to count. Without `with_others`, those are only the workloads.
pub fn kernel_sets(workloads: &[&Workload], with_others: bool) -> Vec<KernelSet> {
    let kernels = workloads.iter().copied().filter_map(workload).collect();
    let mut sets = vec![KernelSet { name: "the workloads", kernels }];
    if with_others {
        let [in_glsl, others] = FLOAT_FUNCTIONS.map(str::split_whitespace);
        let floats = in_glsl.map(shader_function).chain(others.map(|name| function(name, "float")));
        let doubles = DOUBLE_FUNCTIONS.split_whitespace().map(|name| function(name, "double"));
        sets.extend([
            KernelSet { name: "maths in float", kernels: floats.collect() },
            KernelSet { name: "maths in double", kernels: doubles.collect() },
            KernelSet { name: "other shapes", kernels: shapes() },
        ]);
    }
    sets
}

impl CountedKernel {
    /// Creates a kernel from text that is OpenCL C, and CUDA C too after [`AS_CUDA`].
    fn from_shared_text(name: String, text: String) -> Self {
        let cuda = AS_CUDA.to_owned() + &text.replace("global ", "");
        let source = Source::new(&name, text);
        Self { name, source, cuda, glsl: None, group: [256, 1, 1], unit_of_work: None }
    }

    /// Returns Petrary's code for any launch.
    pub fn general_code(&self, target: &str) -> Result<Vec<u8>> {
        Ok(self.source.compile(&target.parse()?, None)?.code)
    }

    /// Returns Petrary's code for a large launch of the CUDA C.
    pub fn cuda_variant(&self, target: &str) -> Result<Vec<u8>> {
        let source = cuda_source(&self.name, &self.cuda);
        Ok(source.compile_for_groups(&target.parse()?, "NAME", self.group)?.code)
    }

    /// Returns Petrary's code for a large launch.
    pub fn variant(&self, target: &str, options: &str) -> Result<Vec<u8>> {
        let source = self.source.clone().options(options);
        Ok(source.compile_for_groups(&target.parse()?, "NAME", self.group)?.code)
    }
}

fn workload(workload: &Workload) -> Option<CountedKernel> {
    let ports = workload.ports?;
    let [x, y] = workload.problem(Size::Tiny).fixed_group();
    Some(CountedKernel {
        name: workload.name.into(),
        source: workload.opencl_source(),
        cuda: ports.cuda.into(),
        glsl: Some(ports.glsl.into()),
        group: [x, y, 1],
        unit_of_work: workload.unit_of_work,
    })
}

/// Returns the statement that stores a function's result.
fn call(name: &str) -> String {
    let operands = if WITH_TWO_OPERANDS.contains(&name) { "a[i], b[i]" } else { "a[i]" };
    format!("results[i] = {name}({operands});")
}

/// Returns a kernel that calls one maths function.
fn function(name: &str, ty: &str) -> CountedKernel {
    let text = format!(
        "kernel void NAME(global const {ty} *restrict a, global const {ty} *restrict b,
                          global {ty} *restrict results) {{
            int i = get_global_id(0);
            {}
        }}",
        call(name)
    );
    CountedKernel::from_shared_text(format!("{name}({ty})"), text)
}

/// Returns a kernel that calls one maths function in `float`, with a twin in GLSL.
fn shader_function(name: &str) -> CountedKernel {
    let glsl = format!(
        "#version 450
        layout(local_size_x = 256) in;
        layout(binding = 0) restrict readonly buffer B0 {{ float a[]; }};
        layout(binding = 1) restrict readonly buffer B1 {{ float b[]; }};
        layout(binding = 2) restrict buffer B2 {{ float results[]; }};
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            {}
        }}",
        call(name)
    );
    CountedKernel { glsl: Some(glsl), ..function(name, "float") }
}

fn shapes() -> Vec<CountedKernel> {
    let pragma = |text: &str| format!("_Pragma(\"{text}\")");
    let mut kernels = Vec::new();
    for (name, text) in SHAPES {
        let mut add = |suffix: &str, unroll: &str, rounds: &str, window: u32| {
            let macros = format!(
                "#define UNROLL {unroll}\n#define UNROLL_ROUNDS {rounds}\n#define WINDOW {window}\n"
            );
            kernels.push(CountedKernel::from_shared_text(format!("{name}{suffix}"), macros + text));
        };
        let unroll = pragma("unroll");
        add("", "", "", 64);
        if text.contains("UNROLL") {
            add(", pragma", &unroll, &unroll, 64);
        }
        if text.contains("WINDOW") {
            add(", ring by 16", &unroll, &pragma("unroll 16"), 16);
        }
    }
    kernels
}
