//! The kernels, most in several languages, with their inputs and their results on the host.
//!
//! A kernel takes its inputs, one output and an `int n`. The word `NAME` stands for its name.

mod arrays;
pub mod blocks;
mod cpu_problems;
mod problem;
mod problems;
mod sha_256;

pub use problem::{HostArray, Problem, WorkAmount};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Size {
    /// A few groups, to check the benchmarks themselves
    Tiny,
    /// For a GPU that is emulated
    Small,
    /// Beyond a processor's caches
    Processor,
    /// Beyond a GPU's caches
    Gpu,
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(clap::ValueEnum::to_possible_value(self).expect("no size is hidden").get_name())
    }
}

pub struct Workload {
    pub name: &'static str,
    pub opencl: &'static str,
    /// `None` if the kernel exists only in OpenCL C.
    pub ports: Option<Ports>,
    /// Whether the kernel enqueues children.
    pub enqueues: bool,
    pub block: Option<blocks::SubmitBlock>,
    /// What a peer must have to run the workload.
    pub needs: Option<Feature>,
    /// The problem's size for each [`Size`].
    sizes: [usize; 4],
    make: fn(usize, &mut fastrand::Rng) -> Problem,
    /// The prefix of a SASS instruction that stands for one unit of work in the kernel's main loop,
    /// if it has one. Compilers unroll differently, so loops are compared by instructions per unit.
    pub unit_of_work: Option<&'static str>,
}

/// A feature that some peers lack.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    SubGroups,
    /// OpenCL C's `work_group_*` functions. The twins use sub-groups.
    GroupFunctions,
    FloatAtomics,
}

/// The same kernel in the peers' languages.
#[derive(Clone, Copy)]
pub struct Ports {
    pub cuda: &'static str,
    pub glsl: &'static str,
    pub wgsl: &'static str,
}

impl Workload {
    const fn new(
        name: &'static str,
        opencl: &'static str,
        make: fn(usize, &mut fastrand::Rng) -> Problem,
        sizes: [usize; 4],
    ) -> Self {
        Self {
            name,
            opencl,
            ports: None,
            enqueues: false,
            block: None,
            needs: None,
            sizes,
            make,
            unit_of_work: None,
        }
    }

    pub fn problem(&self, size: Size) -> Problem {
        self.problem_of(self.sizes[size as usize])
    }

    /// Returns the smallest problem whose launch is large enough for a variant, if there is one.
    pub fn smallest_large_problem(&self) -> Option<Problem> {
        const LARGE_ITEMS: usize = 16_384;
        let sizes = std::iter::successors(Some(self.sizes[Size::Tiny as usize]), |it| Some(2 * it));
        sizes
            .take_while(|&size| size <= self.sizes[Size::Processor as usize])
            .map(|size| self.problem_of(size))
            .find(|problem| problem.range[0] * problem.range[1] >= LARGE_ITEMS)
    }

    pub fn problem_of(&self, size: usize) -> Problem {
        (self.make)(size, &mut fastrand::Rng::with_seed(1))
    }

    pub fn opencl_source(&self) -> petrary::Source {
        petrary::Source::new(self.name, self.opencl).options(self.options())
    }

    /// Returns the source that NVRTC gets, if there is one.
    pub fn cuda_source(&self) -> Option<petrary::Source> {
        Some(cuda_source(self.name, self.ports?.cuda))
    }

    /// Returns the build options that the OpenCL C needs.
    pub fn options(&self) -> &'static str {
        match self.needs {
            _ if self.enqueues => "-cl-std=CL2.0",
            Some(_) => "-cl-std=CL3.0",
            None => "",
        }
    }

    const fn enqueuing(self) -> Self {
        Self { enqueues: true, ..self }
    }

    const fn needing(self, feature: Feature) -> Self {
        Self { needs: Some(feature), ..self }
    }

    const fn with_block(self, block: blocks::SubmitBlock) -> Self {
        Self { block: Some(block), ..self }
    }

    const fn counted_by(self, instruction: &'static str) -> Self {
        Self { unit_of_work: Some(instruction), ..self }
    }
}

/// Returns CUDA C as a source for Petrary, with the options that NVRTC gets for sm_90.
pub fn cuda_source(name: &str, text: &str) -> petrary::Source {
    petrary::Source::new(name, text).options("-x cu -default-device -arch=sm_90")
}

/// Joins the files of these names in one language.
macro_rules! kernel {
    ([$($name:literal),*], $extension:literal) => {
        concat!($(include_str!(concat!("../../kernels/", $name, ".", $extension))),*)
    };
}

macro_rules! ports {
    ($files:tt) => {
        Some(Ports {
            cuda: kernel!($files, "cu"),
            glsl: kernel!($files, "comp"),
            wgsl: kernel!($files, "wgsl"),
        })
    };
}

/// Makes a workload from the files of its name. `after` names files with functions that it calls.
macro_rules! workload {
    ($name:literal $(after $helpers:literal)?, $make:ident, $sizes:expr) => {
        workload!($name $(after $helpers)?, $make, $sizes, ports!([$($helpers,)? $name]))
    };
    ($name:literal $(after $helpers:literal)?, $make:ident, $sizes:expr, $ports:expr) => {
        Workload {
            ports: $ports,
            ..Workload::new($name, kernel!([$($helpers,)? $name], "cl"), problems::$make, $sizes)
        }
    };
}

/// Makes a workload from the file of its name in `kernels/cpu`. It has no size for a GPU, and takes
/// that for a processor instead.
macro_rules! cpu_workload {
    ($name:literal, $make:ident, [$tiny:expr, $small:expr, $processor:expr]) => {
        Workload::new(
            $name,
            include_str!(concat!("../../kernels/cpu/", $name, ".cl")),
            cpu_problems::$make,
            [$tiny, $small, $processor, $processor],
        )
    };
}

/// The workload that times launches and copies. Its size is the length of its buffer.
pub static SMALLEST: Workload =
    workload!("smallest", smallest, [1 << 10, 1 << 22, 1 << 24, 1 << 26])
        .with_block(blocks::smallest);

pub static WORKLOADS: [Workload; 24] = [
    workload!("copy", copy, [512, 1 << 19, 1 << 22, 1 << 24]),
    workload!("fma", fma, [256, 1 << 14, 1 << 17, 1 << 22]).counted_by("FFMA"),
    workload!("triad", triad, [512, 1 << 21, 1 << 24, 1 << 26]).with_block(blocks::triad),
    workload!("reduction", reduction, [512, 1 << 18, 1 << 23, 1 << 26])
        .with_block(blocks::reduction),
    workload!("scan", scan, [512, 1 << 18, 1 << 23, 1 << 26]),
    workload!("histogram", histogram, [1 << 13, 1 << 20, 1 << 24, 1 << 26])
        .with_block(blocks::histogram)
        .counted_by("ATOMS"),
    workload!("transpose", transpose, [64, 1024, 4096, 8192]),
    workload!("stencil", stencil, [64, 1024, 4096, 8192]).with_block(blocks::stencil),
    workload!("convolution", convolution, [32, 256, 3072, 8192]).with_block(blocks::convolution),
    workload!("matrix-tiled", matrix_tiled, [32, 128, 512, 4096])
        .with_block(blocks::matrix)
        .counted_by("FFMA"),
    workload!("matrix-blocked", matrix_blocked, [64, 192, 768, 4096]).counted_by("FFMA"),
    workload!("sparse", sparse, [256, 1 << 15, 1 << 19, 1 << 21])
        .with_block(blocks::sparse)
        .counted_by("FFMA"),
    workload!("n-body", n_body, [64, 1024, 8192, 1 << 17]).counted_by("MUFU.RSQ"),
    workload!("mandelbrot", mandelbrot, [32, 256, 1024, 8192])
        .with_block(blocks::mandelbrot)
        .counted_by("FSETP"),
    workload!("black-scholes", black_scholes, [512, 1 << 19, 1 << 22, 1 << 25]),
    workload!("hash", hash, [256, 1 << 17, 1 << 21, 1 << 25])
        .with_block(blocks::hash)
        .counted_by("LOP3"),
    workload!("sha-256", sha_256, [256, 1 << 14, 1 << 19, 1 << 22]),
    workload!("warp-reduction" after "group-sums", reduction, [512, 1 << 18, 1 << 23, 1 << 26])
        .needing(Feature::SubGroups),
    workload!("warp-scan", scan, [512, 1 << 18, 1 << 23, 1 << 26]).needing(Feature::SubGroups),
    workload!(
        "group-reduction",
        group_sums,
        [512, 1 << 18, 1 << 23, 1 << 26],
        ports!(["group-sums", "group-reduction"])
    )
    .needing(Feature::GroupFunctions),
    workload!("softmax-f16" after "group-sums", softmax, [2, 1 << 9, 1 << 14, 1 << 16])
        .needing(Feature::SubGroups),
    workload!("layer-norm-f16" after "group-sums", layer_norm, [2, 1 << 9, 1 << 14, 1 << 16])
        .needing(Feature::SubGroups),
    workload!("float-histogram", float_histogram, [1 << 13, 1 << 19, 1 << 23, 1 << 26])
        .needing(Feature::FloatAtomics),
    workload!("search", search, [200, 1 << 15, 1 << 20, 1 << 22], None).enqueuing(),
];

/// Kernels that are hard to spread over a processor's SIMD lanes and cores. They run only on
/// processors, and have their own tables, so that they stay out of the means of [`WORKLOADS`].
///
/// Like most programs' kernels, they do not mark their pointers `restrict`.
pub static CPU_WORKLOADS: [Workload; 9] = [
    cpu_workload!("key-stretching", key_stretching, [8, 256, 4096]),
    cpu_workload!("part-sums", part_sums, [1001, 1 << 18, 1 << 25]),
    cpu_workload!("column-walk", column_walk, [24, 256, 3072]),
    cpu_workload!("cell-fields", cell_fields, [4, 16, 512]),
    cpu_workload!("filter-gradient", filter_gradient, [8, 256, 8000]),
    cpu_workload!("cas-histogram", cas_histogram, [512, 1 << 14, 1 << 20]),
    cpu_workload!("row-products", row_products, [32, 64, 256]),
    cpu_workload!("byte-table", byte_table, [1024, 1 << 18, 1 << 24]),
    cpu_workload!("random-walk", random_walk, [128, 1 << 11, 1 << 15]),
];

/// Returns every workload that can be chosen by name.
pub fn all() -> impl Iterator<Item = &'static Workload> {
    WORKLOADS.iter().chain(&CPU_WORKLOADS)
}
