//! Whole kernels in Rust. Most tests run one `#[device]` function on random inputs, on a device and
//! on the host.

mod aggregates;
mod block_values;
mod buffer_lists;
mod children;
mod closures;
mod enums;
mod groups;
mod hygiene;
mod int128;
mod iterators;
mod meaning;
mod methods;
mod narrow_floats;
#[cfg(all(feature = "glam", feature = "num-complex"))]
mod other_crates;
mod patterns;
mod programs;
mod random;
mod resolution;
mod std_traits;
mod sub_groups;

/// Runs a `fn(u64, u64) -> u64` for pairs of random and special inputs on a device, and
/// compares the results with the host's.
macro_rules! assert_same {
    ($device:expr, $function:path) => {{
        let queue = $device.queue().unwrap();
        let pairs = $crate::rust::inputs();
        let inputs = $device.buffer(&pairs).unwrap();
        let mut out = $device.zeros::<u64>(pairs.len()).unwrap();
        let block = petrary::block!(|i| out[i] = $function(inputs[i][0], inputs[i][1]));
        queue.enqueue(pairs.len(), block).unwrap();
        for (found, [a, b]) in queue.read(&out).unwrap().into_iter().zip(pairs) {
            assert_eq!(found, $function(a, b), "{} of {a:#x} and {b:#x}", stringify!($function));
        }
    }};
}
use assert_same;

fn inputs() -> Vec<[u64; 2]> {
    let special = [
        0,
        1,
        2,
        3,
        7,
        10,
        0x7f,
        0x80,
        0xff,
        0x7fff_ffff,
        1 << 31,
        u32::MAX.into(),
        1 << 63,
        u64::MAX,
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut any = || random.u64(..) >> random.u32(..64);
    let pairs = special.iter().flat_map(|&a| special.map(|b| [a, b]));
    pairs.chain((0..100).map(|_| [any(), any()])).collect()
}

/// Adds a value to a hash.
#[petrary::device]
fn mix(hash: &mut u64, value: u64) {
    *hash = (hash.rotate_left(7) ^ value).wrapping_mul(0x9e37_79b9).wrapping_add(1);
}
