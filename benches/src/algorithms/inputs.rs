//! The inputs of the algorithms' problems, and the checksum of their results. `kernels/cub.cu`
//! computes the same.

use bytemuck::Pod;
use rayon::prelude::*;

pub fn generate<T: Send>(len: usize, value: fn(usize) -> T) -> Vec<T> {
    (0..len).into_par_iter().map(value).collect()
}

pub fn long(i: usize) -> u64 {
    let mut x = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for _ in 0..2 {
        x = (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    }
    x ^ x >> 32
}

pub fn word(i: usize) -> u32 {
    long(i) as u32
}

pub fn float(i: usize) -> f32 {
    word(i) as i32 as f32
}

/// Returns -1, 0 or 1. Sums of these stay small, and so are exact in any order.
pub fn small_float(i: usize) -> f32 {
    (word(i) % 3) as f32 - 1.0
}

/// Returns keys that come in runs of about 16.
pub fn run_key(i: usize) -> u32 {
    (i as u32 + word(i / 64) % 16) / 16
}

/// Returns a sum that depends on every word and on its place.
pub fn checksum<T: Pod>(values: &[T]) -> u64 {
    let words: &[u32] = bytemuck::cast_slice(values);
    let term = |(i, &word): (usize, &u32)| u64::from(word).wrapping_mul(2 * i as u64 + 1);
    words.par_iter().enumerate().map(term).reduce(|| 0, u64::wrapping_add)
}
