//! Each CPU workload's random inputs, and its results in the host's arithmetic.

use fastrand::Rng;

use super::HostArray::{self, Floats, Words};
use super::Problem;
use super::WorkAmount::{Bytes, FloatOperations, Other};
use super::arrays::{floats, no_floats, no_words, sixteenths, words};

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(x, y)| f64::from(x * y)).sum()
}

pub fn key_stretching(items: usize, random: &mut Rng) -> Problem {
    let keys = words(32 * items, random);
    let rounds = items.min(1 << 10);
    let problem = Problem::new(rounds, no_words(8 * items), Other, |i| {
        let [mut a, mut b, mut c, mut d] =
            [0, 1, 2, 3].map(|word| keys[i / 8 * 32 + 8 * word + i % 8]);
        for round in 0..rounds as u32 {
            a = a.wrapping_add(b & !d | c & d);
            d = (d ^ a).rotate_left(11);
            c = c.wrapping_add(d).wrapping_add(round);
            b = (b ^ c).rotate_left(19);
        }
        (a ^ b ^ c ^ d).into()
    });
    Problem { inputs: vec![Words(keys)], range: [items, 1], group: Some([1, 1]), ..problem }
}

pub fn part_sums(n: usize, random: &mut Rng) -> Problem {
    let a = words(n, random);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let length = n.div_ceil(cores);
    let problem = Problem::new(n, no_words(cores), Bytes(4.0 * n as f64), |part| {
        let own = a.iter().skip(part * length).take(length);
        own.fold(0, |sum, word| word.wrapping_add(sum)).into()
    });
    Problem { inputs: vec![Words(a)], group: None, ..problem }
}

pub fn column_walk(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n * n, random);
    let left = floats(n, random);
    let right = floats(n, random);
    let problem = Problem::new(n, no_floats(n * n), Bytes((8 * n * n) as f64), |i| {
        (a[i] - left[i / n] * right[i % n]).into()
    });
    let inputs = vec![Floats(a), Floats(left), Floats(right)];
    Problem { inputs, range: [n, n], group: None, ..problem }
}

pub fn cell_fields(cells: usize, random: &mut Rng) -> Problem {
    const PARTICLES_IN_A_CELL: usize = 120;
    const FLOATS_IN_A_CELL: usize = 4 * PARTICLES_IN_A_CELL;
    const GROUP: usize = 64;
    let particles = floats(cells * FLOATS_IN_A_CELL, random);
    let pairs = 3 * cells * PARTICLES_IN_A_CELL.pow(2);
    let work = FloatOperations(17.0 * pairs as f64);
    let problem = Problem::new(cells, no_floats(particles.len()), work, |i| {
        let own = &particles[i / 4 * 4..];
        let cell = i / FLOATS_IN_A_CELL;
        let mut sum = 0.0;
        for neighbour in [(cell + cells - 1) % cells, cell, (cell + 1) % cells] {
            for source in particles[neighbour * FLOATS_IN_A_CELL..][..FLOATS_IN_A_CELL].chunks(4) {
                let [dx, dy, dz] = [0, 1, 2].map(|axis| f64::from(own[axis] - source[axis]));
                let strength = f64::from(source[3]) / (1.0 + dx * dx + dy * dy + dz * dz);
                sum += strength * [dx, dy, dz, 1.0][i % 4];
            }
        }
        sum
    });
    Problem {
        inputs: vec![Floats(particles)],
        reads_output: true,
        range: [cells * GROUP, 1],
        group: Some([GROUP, 1]),
        tolerance: 1e-4,
        ..problem
    }
}

pub fn filter_gradient(n: usize, random: &mut Rng) -> Problem {
    const FILTERS: usize = 64;
    const TAPS: usize = 4;
    const CHANNELS: usize = 32;
    let channels = floats(CHANNELS * (n + TAPS), random);
    let errors = floats(FILTERS * n, random);
    let weights = CHANNELS * FILTERS * TAPS;
    let work = FloatOperations((2 * n * weights) as f64);
    let problem = Problem::new(n, no_floats(weights), work, |i| {
        let tap = i % TAPS;
        let filter = i / TAPS % FILTERS;
        let channel = i / TAPS / FILTERS;
        dot(&channels[channel * (n + TAPS) + tap..], &errors[filter * n..][..n])
    });
    Problem {
        inputs: vec![Floats(channels), Floats(errors)],
        range: [FILTERS, CHANNELS],
        group: Some([4, 16]),
        tolerance: 2e-5,
        ..problem
    }
}

pub fn cas_histogram(n: usize, random: &mut Rng) -> Problem {
    const BINS: usize = 4096;
    let mut bins = Vec::new();
    while bins.len() < n {
        let run_length = random.usize(1..128).min(n - bins.len());
        bins.extend(std::iter::repeat_n(random.u32(..BINS as u32), run_length));
    }
    let weights = sixteenths(n, random);
    let mut sums = vec![0.0; BINS];
    for (&bin, &weight) in bins.iter().zip(&weights) {
        sums[bin as usize] += f64::from(weight);
    }
    Problem {
        inputs: vec![Words(bins), Floats(weights)],
        reads_output: true,
        range: [n, 1],
        group: Some([32, 1]),
        tolerance: 0.0,
        ..Problem::new(n, no_floats(BINS), Other, |bin| sums[bin])
    }
}

pub fn row_products(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n * n, random);
    let b = floats(n * n, random);
    let before = floats(n * n, random);
    let work = FloatOperations((2 * n * n * n) as f64);
    let problem = Problem::new(n, Floats(before.clone()), work, |i| {
        f64::from(before[i]) + dot(&a[i / n * n..][..n], &b[i % n * n..][..n])
    });
    Problem {
        inputs: vec![Floats(a), Floats(b)],
        reads_output: true,
        range: [n, n],
        group: Some([32, 8]),
        ..problem
    }
}

pub fn byte_table(n: usize, random: &mut Rng) -> Problem {
    let a = HostArray::Bytes(words(n / 4, random));
    let table = HostArray::Bytes(words(256 / 4, random));
    let output = HostArray::Bytes(vec![0; n / 4]);
    let problem = Problem::new(n, output, Bytes(2.0 * n as f64), |i| {
        table.bytes()[usize::from(a.bytes()[i])].into()
    });
    Problem { inputs: vec![a, table], ..problem }
}

pub fn random_walk(items: usize, random: &mut Rng) -> Problem {
    const MOST_STEPS: usize = 4096;
    let seeds = words(items, random);
    let problem = Problem::new(MOST_STEPS, no_words(items), Other, |i| {
        let mut state = seeds[i];
        let mut height = 1;
        let mut steps = 0;
        while height > 0 && steps < MOST_STEPS {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            height += if state >> 31 == 1 { 1 } else { -1 };
            steps += 1;
        }
        steps as f64
    });
    Problem { inputs: vec![Words(seeds)], group: Some([64, 1]), ..problem }
}
