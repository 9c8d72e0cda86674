//! A workload at one size: its buffers, its range, and what its output must be.

use half::f16;

/// The most values of an output that are checked.
const SAMPLES: usize = 1 << 14;
/// The most operations that the host spends on computing their expected values.
const REFERENCE_OPERATIONS: f64 = 5e7;
/// Vulkan and WebGPU promise 65,535 groups in a dimension, so shaders take a longer range as rows
/// of this many.
const GROUPS_IN_A_ROW: usize = 1 << 15;

pub enum HostArray {
    Floats(Vec<f32>),
    Words(Vec<u32>),
    /// Two halves in each word.
    Halves(Vec<u32>),
    /// Four bytes in each word.
    Bytes(Vec<u32>),
}

impl HostArray {
    pub(super) fn of_halves(halves: &[f16]) -> Self {
        let word = |pair: &[f16]| u32::from(pair[0].to_bits()) | u32::from(pair[1].to_bits()) << 16;
        Self::Halves(halves.chunks(2).map(word).collect())
    }

    pub fn words(&self) -> &[u32] {
        match self {
            Self::Floats(floats) => bytemuck::cast_slice(floats),
            Self::Words(words) | Self::Halves(words) | Self::Bytes(words) => words,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.words())
    }

    fn number_count(&self) -> usize {
        let in_a_word = match self {
            Self::Floats(_) | Self::Words(_) => 1,
            Self::Halves(_) => 2,
            Self::Bytes(_) => 4,
        };
        self.words().len() * in_a_word
    }

    /// Returns a number from words that have this array's type.
    fn read(&self, words: &[u32], index: usize) -> f64 {
        match self {
            Self::Floats(_) => f32::from_bits(words[index]).into(),
            Self::Words(_) => words[index].into(),
            Self::Halves(_) => f16::from_bits((words[index / 2] >> (index % 2 * 16)) as u16).into(),
            Self::Bytes(_) => bytemuck::cast_slice::<u32, u8>(words)[index].into(),
        }
    }
}

/// The resource that limits a kernel's speed, and the least amount of it that one launch needs.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkAmount {
    Bytes(f64),
    FloatOperations(f64),
    Other,
}

pub struct Problem {
    pub inputs: Vec<HostArray>,
    /// The output buffer's contents before a launch.
    pub output: HostArray,
    /// Whether the kernel reads those contents, so that they must be restored between launches.
    pub reads_output: bool,
    pub n: i32,
    pub range: [usize; 2],
    /// The group size, or `None` to let the device choose one.
    pub group: Option<[usize; 2]>,
    pub work: WorkAmount,
    /// The sampled indices of the output, in order, with their expected values.
    pub(super) expected: Vec<(usize, f64)>,
    /// The error that is allowed, as a share of `least_magnitude + |expected|`.
    pub(super) tolerance: f64,
    pub(super) least_magnitude: f64,
    /// The share of values that may exceed the tolerance, for kernels in which one rounding can
    /// change a value wholly.
    pub(super) chaotic_share: f64,
}

impl Problem {
    /// Creates a problem without inputs. `expected` gives the output's value at an index.
    pub(super) fn new(
        n: usize,
        output: HostArray,
        work: WorkAmount,
        expected: impl Fn(usize) -> f64,
    ) -> Self {
        let len = output.number_count();
        let cost = if let WorkAmount::FloatOperations(all) = work { all / len as f64 } else { 1.0 };
        let samples = SAMPLES.min((REFERENCE_OPERATIONS / cost) as usize).max(64);
        let places = (0..len).step_by((len / samples) | 1).chain([len - 1]);
        Self {
            inputs: Vec::new(),
            tolerance: if matches!(output, HostArray::Floats(_)) { 1e-5 } else { 0.0 },
            least_magnitude: 1.0,
            output,
            reads_output: false,
            n: n as i32,
            range: [len, 1],
            group: Some([256, 1]),
            work,
            expected: places.map(|place| (place, expected(place))).collect(),
            chaotic_share: 0.0,
        }
    }

    /// Returns the inputs, and then the output.
    pub fn arrays(&self) -> impl Iterator<Item = &HostArray> {
        self.inputs.iter().chain([&self.output])
    }

    /// Returns the group size for CUDA and for shaders, which cannot leave it to the device.
    pub fn fixed_group(&self) -> [u32; 2] {
        self.group.expect("a workload with ports has a group size").map(|size| size as u32)
    }

    pub fn groups(&self) -> [u32; 2] {
        let group = self.fixed_group();
        [0, 1].map(|dimension| self.range[dimension] as u32 / group[dimension])
    }

    pub fn groups_for_shaders(&self) -> [u32; 2] {
        let row = GROUPS_IN_A_ROW as u32;
        match self.groups() {
            [all, 1] if all > row => [row, all / row],
            groups => groups,
        }
    }

    pub fn check(&self, output: &[u32]) -> Result<(), String> {
        let found = |place: usize| self.output.read(output, place);
        let is_right = |place, expected: f64| {
            (found(place) - expected).abs()
                <= self.tolerance * (self.least_magnitude + expected.abs())
        };
        let mut wrong =
            self.expected.iter().filter(|&&(place, expected)| !is_right(place, expected));
        match wrong.nth((self.chaotic_share * self.expected.len() as f64) as usize) {
            Some(&(place, expected)) => {
                Err(format!("value {place} is {}, not {expected}", found(place)))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::workloads::{self, SMALLEST, Size};

    #[test]
    fn an_output_that_no_kernel_wrote_is_wrong() {
        for workload in workloads::all().chain([&SMALLEST]) {
            let problem = workload.problem(Size::Tiny);
            assert!(problem.check(problem.output.words()).is_err(), "{}", workload.name);
        }
    }
}
