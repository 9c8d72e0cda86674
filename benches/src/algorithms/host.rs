//! The host's solutions to the algorithms' problems: plain loops, and rayon's threads running those
//! loops on chunks.

use rayon::prelude::*;

/// Runs inlined code with this processor's widest vectors, whatever the program was built for.
fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        // Every processor with the last of these has the others.
        if is_x86_feature_detected!("avx512vl") {
            // SAFETY: the processor has the features.
            return unsafe { with_avx512(work) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has the feature.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// Returns a length that gives each of rayon's threads a few chunks.
fn chunk_len(len: usize) -> usize {
    len.div_ceil(4 * rayon::current_num_threads())
}

pub fn fold<T: Copy>(values: &[T], identity: T, combine: impl Fn(T, T) -> T) -> T {
    vectorised(
        #[inline(always)]
        || values.iter().fold(identity, |total, &value| combine(total, value)),
    )
}

pub fn parallel_fold<T: Copy + Send + Sync>(
    values: &[T],
    identity: T,
    combine: impl Fn(T, T) -> T + Copy + Send + Sync,
) -> T {
    let chunks = values.par_chunks(chunk_len(values.len()));
    chunks.map(|chunk| fold(chunk, identity, combine)).reduce(|| identity, combine)
}

/// Returns the least value and its first place.
pub fn min(values: &[u32]) -> (u32, usize) {
    let mut least = (values[0], 0);
    for (place, &value) in values.iter().enumerate() {
        if value < least.0 {
            least = (value, place);
        }
    }
    least
}

pub fn parallel_min(values: &[u32]) -> (u32, usize) {
    let len = chunk_len(values.len());
    let of_chunk = |(index, chunk)| {
        let (value, place) = min(chunk);
        (value, index * len + place)
    };
    values.par_chunks(len).enumerate().map(of_chunk).min().expect("there are values")
}

pub fn prefix_sum<T: Copy>(values: &mut [T], mut total: T, add: impl Fn(T, T) -> T) {
    for value in values {
        let before = total;
        total = add(total, *value);
        *value = before;
    }
}

pub fn parallel_prefix_sum<T: Copy + Default + Send + Sync>(
    values: &mut [T],
    add: impl Fn(T, T) -> T + Copy + Sync,
) {
    let len = chunk_len(values.len());
    let total = |chunk: &[T]| fold(chunk, T::default(), add);
    let mut starts: Vec<_> = values.par_chunks(len).map(total).collect();
    prefix_sum(&mut starts, T::default(), add);
    values.par_chunks_mut(len).zip(starts).for_each(|(chunk, start)| prefix_sum(chunk, start, add));
}

/// Copies the kept values, as many as fit, and returns their number. It has no branch on a value,
/// which the processor would mispredict.
pub fn filter(values: &[u32], kept: &mut [u32], keeps: impl Fn(u32) -> bool) -> usize {
    let mut count = 0;
    for &value in values {
        let Some(next) = kept.get_mut(count) else { break };
        *next = value;
        count += usize::from(keeps(value));
    }
    count
}

pub fn parallel_filter(
    values: &[u32],
    mut kept: &mut [u32],
    keeps: impl Fn(u32) -> bool + Copy + Sync,
) -> usize {
    let chunks = values.par_chunks(chunk_len(values.len()));
    let count = |chunk: &[u32]| fold(chunk, 0, |count, value| count + u32::from(keeps(value)));
    let counts: Vec<_> = chunks.clone().map(count).collect();
    let split = |&count: &u32| kept.split_off_mut(..count as usize).expect("there is room");
    let parts = Vec::from_iter(counts.iter().map(split));
    chunks.zip(parts).map(|(chunk, part)| filter(chunk, part, keeps)).sum()
}

pub fn histogram(bytes: &[u8]) -> [usize; 256] {
    let mut counts = [0; 256];
    for &byte in bytes {
        counts[usize::from(byte)] += 1;
    }
    counts
}

pub fn parallel_histogram(bytes: &[u8]) -> [usize; 256] {
    let merge = |a: [usize; 256], b: [usize; 256]| std::array::from_fn(|bin| a[bin] + b[bin]);
    bytes.par_chunks(chunk_len(bytes.len())).map(histogram).reduce(|| [0; 256], merge)
}

/// Returns the key and the sum of each run of equal keys.
pub fn sum_by_key(keys: &[u32], values: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let mut run_keys = Vec::new();
    let mut sums: Vec<u32> = Vec::new();
    for (&key, &value) in keys.iter().zip(values) {
        match sums.last_mut() {
            Some(sum) if run_keys.last() == Some(&key) => *sum = sum.wrapping_add(value),
            _ => {
                run_keys.push(key);
                sums.push(value);
            }
        }
    }
    (run_keys, sums)
}

pub fn parallel_sum_by_key(keys: &[u32], values: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let len = chunk_len(keys.len());
    let chunks = keys.par_chunks(len).zip(values.par_chunks(len));
    let parts: Vec<_> = chunks.map(|(keys, values)| sum_by_key(keys, values)).collect();
    let mut run_keys = Vec::new();
    let mut sums: Vec<u32> = Vec::new();
    for (part_keys, mut part_sums) in parts {
        // A run may go on from the last chunk.
        if run_keys.pop_if(|key| *key == part_keys[0]).is_some() {
            part_sums[0] = part_sums[0].wrapping_add(sums.pop().expect("each key has a sum"));
        }
        run_keys.extend(part_keys);
        sums.extend(part_sums);
    }
    (run_keys, sums)
}
