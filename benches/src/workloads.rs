//! The kernels, with their sizes and their results on the host.

/// A kernel that takes two inputs, an output and a size `n`.
pub struct Workload {
    pub name: &'static str,
    /// The macro `NAME` names the kernel.
    pub source: &'static str,
    /// For compile times, for the processor, and for a GPU.
    sizes: [usize; 3],
    /// Whether the range and the inputs are `n` by `n`.
    is_square: bool,
    pub group: &'static [usize],
    /// The work-items for each value of the output.
    items_per_result: usize,
    expected: fn(&Problem, usize) -> f64,
    /// The error that is allowed, as a share of `1 + |expected|`.
    tolerance: fn(f64) -> f64,
}

#[derive(Clone, Copy)]
pub enum Size {
    Tiny,
    Processor,
    Gpu,
}

pub const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "triad",
        source: include_str!("../kernels/triad.cl"),
        sizes: [256, 1 << 24, 1 << 26],
        is_square: false,
        group: &[256],
        items_per_result: 1,
        expected: |p, i| p.a(i) + 3.0 * p.b(i),
        tolerance: |_| 1e-6,
    },
    Workload {
        name: "stencil",
        source: include_str!("../kernels/stencil.cl"),
        sizes: [64, 4096, 8192],
        is_square: true,
        group: &[64, 4],
        items_per_result: 1,
        expected: stencil,
        tolerance: |_| 1e-6,
    },
    Workload {
        name: "reduction",
        source: include_str!("../kernels/reduction.cl"),
        sizes: [256, 1 << 23, 1 << 26],
        is_square: false,
        group: &[256],
        items_per_result: 256,
        expected: |p, group| (256 * group..256 * (group + 1)).map(|i| p.a(i) * p.b(i)).sum(),
        tolerance: |_| 1e-5,
    },
    Workload {
        name: "matrix",
        source: include_str!("../kernels/matrix.cl"),
        sizes: [16, 512, 4096],
        is_square: true,
        group: &[16, 16],
        items_per_result: 1,
        expected: |p, i| (0..p.n).map(|k| p.a(i / p.n * p.n + k) * p.b(k * p.n + i % p.n)).sum(),
        tolerance: |_| 1e-4,
    },
    Workload {
        name: "n-body",
        source: include_str!("../kernels/n-body.cl"),
        sizes: [64, 8192, 1 << 17],
        is_square: false,
        group: &[64],
        items_per_result: 1,
        expected: pull,
        // The pulls nearly cancel, and their rounding errors do not.
        tolerance: |n| 1e-4 + 1e-7 * n,
    },
];

fn stencil(p: &Problem, i: usize) -> f64 {
    let is_inside = [i % p.n, i / p.n].iter().all(|at| (1..p.n - 1).contains(at));
    if is_inside { 0.25 * (p.a(i - 1) + p.a(i + 1) + p.a(i - p.n) + p.a(i + p.n)) + p.b(i) } else { p.a(i) }
}

fn pull(p: &Problem, i: usize) -> f64 {
    let (x, y) = (0..p.n).fold((0.0, 0.0), |(x, y): (f64, f64), j| {
        let (dx, dy) = (p.a(j) - p.a(i), p.b(j) - p.b(i));
        let strength = (dx * dx + dy * dy + 0.01).powf(-1.5);
        (x + dx * strength, y + dy * strength)
    });
    x.hypot(y)
}

/// A workload at one size, with random inputs.
pub struct Problem {
    pub workload: &'static Workload,
    pub n: usize,
    pub range: Vec<usize>,
    pub inputs: [Vec<f32>; 2],
    pub results: usize,
}

impl Problem {
    pub fn new(workload: &'static Workload, size: Size) -> Self {
        let n = workload.sizes[size as usize];
        let range = vec![n; 1 + usize::from(workload.is_square)];
        let (items, mut random) = (range.iter().product(), fastrand::Rng::with_seed(1));
        let inputs = [(); 2].map(|()| (0..items).map(|_| random.f32()).collect());
        Self { workload, n, range, inputs, results: items / workload.items_per_result }
    }

    fn a(&self, index: usize) -> f64 {
        self.inputs[0][index].into()
    }

    fn b(&self, index: usize) -> f64 {
        self.inputs[1][index].into()
    }

    /// Checks some hundred results, from first to last.
    pub fn check(&self, results: &[f32]) -> Result<(), String> {
        let tolerance = (self.workload.tolerance)(self.n as f64);
        (0..self.results).step_by((self.results / 500) | 1).chain([self.results - 1]).try_for_each(|index| {
            let (found, expected) = (f64::from(results[index]), (self.workload.expected)(self, index));
            let is_close = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
            if is_close {
                Ok(())
            } else {
                Err(format!("{}: result {index} is {found}, not {expected}", self.workload.name))
            }
        })
    }
}
