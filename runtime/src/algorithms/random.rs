//! Counter-based random numbers: Philox4x32-10, of Salmon, Moraes, Dror and Shaw.

use super::launcher::Launcher;
use crate::{Buffer, Data, Plain, Result, block, device};

/// The values that a fill takes from each stream.
const PER_STREAM: usize = 4;

/// A stream of random numbers, for kernels and for the host. It is not for cryptography.
///
/// Each pair of a seed and a stream's number gives its own sequence, and starting one costs
/// nothing. So each work-item makes its own, and no state is stored. All methods but
/// [`normal`](Self::normal) give the same bits on every device and on the host.
///
/// ```
/// use petrary::algorithms::{self, Random};
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let hit = petrary::block!(|i| {
///     let mut random = Random::new(2024, i as u64);
///     let x = random.next_f32();
///     let y = random.next_f32();
///     (x * x + y * y < 1.0) as u32
/// });
/// let hits = queue.read(&algorithms::sum(&queue, 1_000_000, hit)?)?[0];
/// assert!((4e-6 * hits as f32 - std::f32::consts::PI).abs() < 0.01);
/// # Ok::<(), petrary::Error>(())
/// ```
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Random {
    seed: u64,
    stream: u64,
    /// The number of blocks of four words that have been generated.
    blocks: u64,
    /// The words of the last block. Those that have not been used come first.
    words: [u32; 4],
    unused: u32,
}

#[device]
impl Random {
    /// Starts a stream.
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, blocks: 0, words: [0; 4], unused: 0 }
    }

    /// Returns 32 random bits.
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        if self.unused == 0 {
            self.words = philox(self.seed, self.blocks, self.stream);
            self.blocks = self.blocks.wrapping_add(1);
            self.unused = 4;
        }
        let [first, second, third, fourth] = self.words;
        self.words = [second, third, fourth, 0];
        self.unused -= 1;
        first
    }

    /// Returns 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        let low = self.next_u32();
        (self.next_u32() as u64) << 32 | low as u64
    }

    /// Returns a number from 0 up to, but not including, 1. It has 24 random bits.
    #[inline]
    pub fn next_f32(&mut self) -> f32 {
        (self.next_u32() >> 8) as f32 * (1.0 / 16_777_216.0)
    }

    /// Like [`next_f32`](Self::next_f32), with 53 random bits.
    #[inline]
    pub fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 * (1.0 / 9_007_199_254_740_992.0)
    }

    /// Returns an integer below `bound`, or 0 if that is 0. The chances of two integers differ by
    /// at most one part in 2^32.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        ((self.next_u64() as u128 * bound as u128) >> 64) as u32
    }

    /// Returns a number from the standard normal distribution, by the Box-Muller transform.
    #[inline]
    pub fn normal(&mut self) -> f32 {
        // The fraction is above 0 and at most 1. A device's logarithm of 1 may be just above 0.
        let fraction = (self.next_u32() as f32 + 0.5) * (1.0 / 4_294_967_296.0);
        let radius = (-2.0 * fraction.ln()).max(0.0).sqrt();
        radius * (std::f32::consts::TAU * (self.next_f32() - 0.5)).cos()
    }
}

/// Returns the block of words for a key, and for the low and the high half of a counter.
#[device]
#[inline]
fn philox(key: u64, low: u64, high: u64) -> [u32; 4] {
    let mut words = [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32];
    let mut key = [key as u32, (key >> 32) as u32];
    for _ in 0..10 {
        let first = 0xd251_1f53 * words[0] as u64;
        let second = 0xcd9e_8d57 * words[2] as u64;
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words
}

/// A number that [`fill_uniform`] can draw: an integer of up to 64 bits, `f32` or `f64`.
#[device]
pub trait Uniform: Plain + Data {
    /// Returns any integer of the type, or a float from 0 up to, but not including, 1.
    fn draw(random: &mut Random) -> Self;
}

macro_rules! uniform {
    ($($method:ident: $($ty:ty)*;)*) => {$($(
        #[device]
        impl Uniform for $ty {
            #[inline(always)]
            fn draw(random: &mut Random) -> Self {
                random.$method() as $ty
            }
        }
    )*)*};
}
uniform! {
    next_u32: u8 i8 u16 i16 u32 i32;
    next_u64: u64 i64 usize isize;
    next_f32: f32;
    next_f64: f64;
}

/// Fills a buffer with random integers, or with floats from 0 up to, but not including, 1. Each
/// value depends only on the seed and on its index: stream `n` of [`Random`] gives the values from
/// `4 * n` to `4 * n + 3`.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut weights = device.zeros::<f32>(1000)?;
/// petrary::algorithms::fill_uniform(&queue, &mut weights, 42)?;
/// assert!(queue.read(&weights)?.iter().all(|weight| (0.0..1.0).contains(weight)));
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn fill_uniform<T: Uniform>(
    mut queue: impl Launcher,
    values: &mut Buffer<T>,
    seed: u64,
) -> Result<()> {
    let streams = values.len().div_ceil(PER_STREAM);
    let fill = block!(|stream| {
        let mut random = Random::new(seed, stream as u64);
        for k in 0..PER_STREAM {
            let value = T::draw(&mut random);
            if stream * PER_STREAM + k < values.len() {
                values[stream * PER_STREAM + k] = value;
            }
        }
    });
    queue.launches().enqueue(streams, fill)
}

/// Like [`fill_uniform`], with numbers from the standard normal distribution.
pub fn fill_normal(mut queue: impl Launcher, values: &mut Buffer<f32>, seed: u64) -> Result<()> {
    let streams = values.len().div_ceil(PER_STREAM);
    let fill = block!(|stream| {
        let mut random = Random::new(seed, stream as u64);
        for k in 0..PER_STREAM {
            let value = random.normal();
            if stream * PER_STREAM + k < values.len() {
                values[stream * PER_STREAM + k] = value;
            }
        }
    });
    queue.launches().enqueue(streams, fill)
}
