//! Random inputs, and outputs of zeros.

use fastrand::Rng;
use half::f16;

use super::HostArray::{self, Floats, Words};

pub fn floats(len: usize, random: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| random.f32()).collect()
}

/// Returns weights whose sums are exact, in whichever order they are added.
pub fn sixteenths(len: usize, random: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| f32::from(random.u8(1..=16)) / 16.0).collect()
}

pub fn words(len: usize, random: &mut Rng) -> Vec<u32> {
    (0..len).map(|_| random.u32(..)).collect()
}

pub fn halves(len: usize, random: &mut Rng) -> Vec<f16> {
    (0..len).map(|_| f16::from_f32(random.f32())).collect()
}

pub fn no_floats(len: usize) -> HostArray {
    Floats(vec![0.0; len])
}

pub fn no_words(len: usize) -> HostArray {
    Words(vec![0; len])
}
