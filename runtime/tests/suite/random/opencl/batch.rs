//! Several kernels behind one entry point, since vendors' compilers take long to start.

use std::ops::Range;

use fastrand::Rng;

use super::generator::{INPUT_WORDS, RECORDS_AT, SLAB_BYTES, Setting, generate};

/// The kernels in a batch. They share a range and a language version.
pub const SIZE: u64 = 8;

/// A program and its launch. The kernel `k` takes `slabs`, `input` and `number`, and a work-item's
/// third index chooses which seed's code it runs.
pub struct Batch {
    pub seeds: Range<u64>,
    pub text: String,
    pub is_version_2: bool,
    pub global: [usize; 3],
    pub local: [usize; 3],
    pub slabs: Vec<u8>,
    pub input: Vec<u32>,
    pub number: u32,
}

impl Batch {
    pub fn new(seeds: Range<u64>, is_version_2: bool, f64: bool, statements: u32) -> Self {
        let rng = &mut Rng::with_seed(seeds.start / SIZE);
        let [x, y] = [[16, 1], [8, 2], [4, 1], [rng.usize(1..=20), 1], [rng.usize(1..=6), 3]]
            [rng.usize(..5)];
        let groups = rng.usize(1..=2);
        let setting = Setting {
            is_version_2,
            f64,
            statements,
            group_items: (x * y) as u32,
            items: (x * y * groups) as u32,
        };
        let mut text = format!(
            "#pragma OPENCL FP_CONTRACT OFF
#define LOCAL_ID ((int)(get_local_id(1) * {x} + get_local_id(0)))
#define ID ((int)get_group_id(0) * {} + LOCAL_ID)\n",
            x * y
        );
        let mut local_memory = String::new();
        let mut cases = String::new();
        for (index, seed) in seeds.clone().enumerate() {
            let kernel = generate(seed, setting);
            text += &kernel.functions;
            local_memory += &format!("  {}\n", kernel.local_memory);
            cases += &format!("  case {index}: digest = {}; break;\n", kernel.call);
        }
        text += &format!(
            "kernel void k(global uchar *slabs, global const uint *in, uint n) {{
{local_memory}  global uchar *slab = slabs + get_group_id(2) * {SLAB_BYTES};
  uint digest = 0;
  switch (get_group_id(2)) {{
{cases}  }}
  ((global uint *)slab)[ID] = digest;
}}\n"
        );
        let number = rng.u32(..);
        let input = (0..INPUT_WORDS).map(|_| rng.u32(..)).collect();
        let slabs = seeds.clone().flat_map(noise).collect();
        let global = [x * groups, y, seeds.clone().count()];
        Self { seeds, text, is_version_2, global, local: [x, y, 1], slabs, input, number }
    }

    pub fn options(&self) -> &'static str {
        if self.is_version_2 { "-cl-std=CL2.0 -w" } else { "-cl-std=CL1.2 -w" }
    }

    pub fn input_bytes(&self) -> Vec<u8> {
        self.input.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Returns the seeds whose results differ, each with its first differing byte.
    pub fn differences(&self, found: &[u8], expected: &[u8]) -> Vec<(u64, usize)> {
        let slabs = found.chunks(SLAB_BYTES).zip(expected.chunks(SLAB_BYTES));
        let first = |found: &[u8], expected: &[u8]| {
            (0..RECORDS_AT).find(|&byte| found[byte] != expected[byte])
        };
        self.seeds
            .clone()
            .zip(slabs)
            .filter_map(|(seed, (found, expected))| Some((seed, first(found, expected)?)))
            .collect()
    }
}

fn noise(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; SLAB_BYTES];
    Rng::with_seed(!seed).fill(&mut bytes);
    bytes
}
