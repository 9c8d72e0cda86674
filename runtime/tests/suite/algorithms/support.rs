//! The lengths, inputs and operators that the algorithms' tests share.

use std::fmt::Debug;

use fastrand::Rng;
use petrary::{Device, DeviceKind, Plain, device};

/// Returns whether the device computes so slowly that it gets few and short inputs.
pub fn is_slow(device: &Device) -> bool {
    device.kind() == DeviceKind::SoftwareGpu || device.name().contains("stand-in")
}

/// Returns lengths at the edges of sub-groups, tiles and runs, and random ones, each with a
/// generator for its input. A real GPU also gets many more tiles than it can run at once.
pub fn cases(device: &Device) -> Vec<(usize, Rng)> {
    let mut lengths = vec![0, 1, 33, 8192, 8193];
    let mut longest = 30_000;
    if !is_slow(device) {
        lengths.extend([2, 31, 255, 256, 4096, 6144, 16_384, 16_385, 65_535, 262_144]);
        longest = 300_000;
    }
    if !is_slow(device)
        && matches!(device.kind(), DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu)
    {
        lengths.push(3_000_001);
    }
    let mut cases =
        Vec::from_iter(lengths.into_iter().map(|len| (len, Rng::with_seed(len as u64))));
    for seed in test_support::seeds(0..1) {
        let mut random = Rng::with_seed(seed);
        cases.push((random.usize(..3000), random.fork()));
        cases.push((random.usize(longest / 2..longest), random.fork()));
    }
    cases
}

/// Returns the two cases that serve for one more type: within a tile, and of several.
pub fn few_cases() -> [(usize, Rng); 2] {
    [77, 17_001].map(|len| (len, Rng::with_seed(len as u64)))
}

pub fn generate<T>(len: usize, mut value: impl FnMut() -> T) -> Vec<T> {
    (0..len).map(|_| value()).collect()
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    if let Some(i) = found.iter().zip(expected).position(|(a, b)| a != b) {
        panic!("value {i} of {} is {:?}, and should be {:?}", found.len(), found[i], expected[i]);
    }
}

/// The function `x * scale + offset`. Composing such functions is associative, and not commutative.
#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
pub struct Affine {
    pub scale: u32,
    pub offset: u32,
}

impl Affine {
    pub const IDENTITY: Self = Self { scale: 1, offset: 0 };

    /// An odd scale never erases what came before.
    pub fn random(random: &mut Rng) -> Self {
        Self { scale: random.u32(..) | 1, offset: random.u32(..) }
    }
}

#[device]
impl Affine {
    pub fn then(self, next: Self) -> Self {
        Self {
            scale: self.scale.wrapping_mul(next.scale),
            offset: self.offset.wrapping_mul(next.scale).wrapping_add(next.offset),
        }
    }
}

/// Composes each of three functions. Their array is too large for look-back.
#[device]
pub fn then_each(a: [Affine; 3], b: [Affine; 3]) -> [Affine; 3] {
    [a[0].then(b[0]), a[1].then(b[1]), a[2].then(b[2])]
}
