//! CUDA C through the command, the cache, manifests, recordings and bundles.

use crate::Folder;
use crate::run::npy;

const SOURCE: &str = r#"#include <cuda_runtime.h>
#include <vector>
#include "factor.h"
__constant__ float offsets[2] = {0.5f, 0.25f};
__device__ const char *label = "sum";
__device__ float3 last;
template <class T, int N> __global__ void scale(T *x, int3 by) {
    extern __shared__ float copy[];
    copy[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = FACTOR * N * copy[1 - threadIdx.x] + offsets[threadIdx.x] + by.z;
    if (threadIdx.x == 0) printf(R"x(%s of )x" u8"%d", label, N);
    last = make_float3(by.x, by.y, N);
}
int main() { std::vector<float> host(1'000); }"#;

const RUN: &str = "petrary run k.cu --kernel scale<float,4> --global 2 --local 2 --shared 8 \
                   --arg x=x.npy --arg by=1,2,3";

fn project() -> Folder {
    let folder = Folder::with(&[("k.cu", SOURCE), ("factor.h", "#define FACTOR 10")]);
    folder
        .write("x.npy", npy("'<f4'", "False", "(2,)", &[1f32, 2.0].map(f32::to_le_bytes).concat()));
    folder
}

#[test]
fn run_sets_and_saves_variables() {
    let folder = project();
    let line = format!("{RUN} --variable offsets=100 --save x=y.npy --save last=last.npy");
    folder.expect(&line, 0, &["sum of 4"]);
    assert_eq!(folder.numbers("y.npy"), (vec![2], vec![183f32, 43.25]));
    assert_eq!(folder.numbers("last.npy"), (vec![1, 3], vec![1f32, 2.0, 4.0]));
    folder.expect(&format!("{RUN} --variable offsets=x.npy --save x=y.npy"), 0, &[]);
    assert_eq!(folder.numbers("y.npy"), (vec![2], vec![84f32, 45.0]));

    folder.expect(&format!("{RUN} --variable offsets=1,2,3"), 1, &["holds 2 values of 4 bytes"]);
    folder.expect(&format!("{RUN} --variable offset=1"), 1, &["`offsets`, `label`, `last`"]);
    folder.expect(&RUN.replace("--shared 8", ""), 1, &["--shared BYTES"]);
    folder.expect("petrary run k.cu --global 1", 1, &["has no kernel", "`scale<float, 4>`"]);
}

#[test]
fn every_back_end_takes_an_instances_name() {
    let folder = project();
    for target in ["ptx:sm_80", "spirv", "wgsl", "opencl-c", "ir"] {
        let line =
            format!("petrary compile k.cu --kernel scale<float,4> --target {target} -o k.ir");
        folder.expect(&line, 0, &[]);
    }
    // The text form keeps the variables and the shared memory.
    let line = format!("{} --variable offsets=100 --save x=y.npy", RUN.replace("k.cu", "k.ir"));
    folder.expect(&line, 0, &["sum of 4"]);
    assert_eq!(folder.numbers("y.npy"), (vec![2], vec![183f32, 43.25]));

    folder.write("bound.cu", "__global__ void __launch_bounds__(96) k() {}");
    folder.expect("petrary compile bound.cu --target ptx:sm_80", 0, &[".maxntid 96, 1, 1"]);
}

#[test]
fn the_dialect_is_part_of_the_caches_keys() {
    let text = "#ifdef __CUDACC__\n__global__\n#else\nkernel\n#endif\n\
                void k() { printf(\"%d\", (int)sizeof('a')); }";
    let folder = Folder::with(&[("k.cu", text), ("k.cl", text)]);
    for (flags, size) in
        [("k.cu", 1), ("k.cl", 4), ("k.cl --options -xcu", 1), ("k.cu --options -xcl", 4)]
    {
        assert_eq!(folder.run(&format!("petrary run {flags} --global 1")).stdout, size.to_string());
    }
}

#[test]
fn instances_are_warmed_from_manifests_recordings_and_bundles() {
    let folder = project();
    let manifest = "version = 1\n[[build]]\nsources = ['k.cu']\nkernels = ['scale< float, 4 >']";
    folder.write("all.toml", manifest);
    folder.write("fast.toml", format!("{manifest}\noptions = '--use_fast_math'"));
    folder.write("more/plain.cu", "__global__ void k() {}");
    folder.expect("petrary warm fast.toml more", 0, &["2 built"]);
    let required = format!("PETRARY_CACHE=required {RUN}");
    folder.expect(&format!("PETRARY_RECORD=run.jsonl {required}"), 1, &["not in the cache"]);
    folder.expect("PETRARY_CACHE_DIR=1 petrary warm all.toml", 0, &["1 built"]);
    folder.expect("PETRARY_CACHE_DIR=1 petrary cache export all.bundle", 0, &[]);
    folder.expect("PETRARY_CACHE_DIR=2 petrary warm run.jsonl", 0, &["1 built"]);
    folder.expect("PETRARY_CACHE_DIR=3 petrary warm all.bundle", 0, &["1 built"]);
    for cache in 1..=3 {
        folder.expect(&format!("PETRARY_CACHE_DIR={cache} {required}"), 0, &["sum of 4"]);
    }
}
