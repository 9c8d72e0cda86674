//! Each workload's random inputs, and its results in the host's arithmetic.

use std::collections::VecDeque;

use fastrand::Rng;
use half::f16;

use super::HostArray::{Floats, Words};
use super::WorkAmount::{Bytes, FloatOperations, Other};
use super::arrays::{floats, halves, no_floats, no_words, sixteenths, words};
use super::sha_256::Sha256;
use super::{HostArray, Problem};

/// The number of halves in a row, of which each work-item of a group takes four.
const ROW: usize = 1024;

/// Returns a random square matrix in compressed sparse row form: where each row's entries start,
/// and each entry's column.
fn compressed_rows(rows: usize, longest: u32, random: &mut Rng) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0];
    for row in 0..rows {
        starts.push(starts[row] + random.u32(1..=longest));
    }
    let entries = (0..starts[rows]).map(|_| random.u32(..rows as u32)).collect();
    (starts, entries)
}

pub fn smallest(len: usize, random: &mut Rng) -> Problem {
    let before = words(len, random);
    let expected = |i| if i == 0 { 7.0 } else { f64::from(before[i]) };
    Problem {
        range: [1, 1],
        group: Some([1, 1]),
        ..Problem::new(7, Words(before.clone()), Other, expected)
    }
}

pub fn copy(n: usize, random: &mut Rng) -> Problem {
    let a = floats(4 * n, random);
    let problem = Problem::new(n, no_floats(4 * n), Bytes(32.0 * n as f64), |i| a[i].into());
    Problem { inputs: vec![Floats(a)], range: [n, 1], tolerance: 0.0, ..problem }
}

pub fn fma(items: usize, random: &mut Rng) -> Problem {
    let a = floats(items, random);
    let rounds = items.min(1 << 12) / 8;
    let chain =
        |x: f64, k: u8| (0..rounds).fold(x * f64::from(k), |sum, _| sum * f64::from(0.999f32) + x);
    let work = FloatOperations((16 * rounds * items) as f64);
    let problem = Problem::new(rounds, no_floats(items), work, |i| {
        (0..8).map(|k| chain(a[i].into(), k)).sum()
    });
    Problem { inputs: vec![Floats(a)], tolerance: 1e-4, ..problem }
}

pub fn triad(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n, random);
    let b = floats(n, random);
    let problem =
        Problem::new(n, no_floats(n), Bytes(12.0 * n as f64), |i| (a[i] + 3.0 * b[i]).into());
    Problem { inputs: vec![Floats(a), Floats(b)], ..problem }
}

pub fn reduction(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n, random);
    let b = floats(n, random);
    let expected =
        |group: usize| (256 * group..256 * (group + 1)).map(|i| f64::from(a[i] * b[i])).sum();
    let problem = Problem::new(n, no_floats(n / 256), Bytes(8.0 * n as f64), expected);
    Problem { inputs: vec![Floats(a), Floats(b)], range: [n, 1], ..problem }
}

pub fn group_sums(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n, random);
    let expected = |i: usize| a[i / 256 * 256..][..256].iter().map(|&x| 3.0 * f64::from(x)).sum();
    let problem = Problem::new(3, no_floats(n), Bytes(8.0 * n as f64), expected);
    Problem { inputs: vec![Floats(a)], ..problem }
}

pub fn scan(n: usize, random: &mut Rng) -> Problem {
    let a = words(n, random);
    let expected =
        |i: usize| a[i / 256 * 256..=i].iter().fold(0, |sum, word| word.wrapping_add(sum)).into();
    let problem = Problem::new(n, no_words(n), Bytes(8.0 * n as f64), expected);
    Problem { inputs: vec![Words(a)], ..problem }
}

pub fn histogram(n: usize, random: &mut Rng) -> Problem {
    let a = words(n, random);
    let mut counts = [0.0; 256];
    for word in &a {
        counts[(word >> 24) as usize] += 1.0;
    }
    let problem = Problem::new(n, no_words(256), Bytes(4.0 * n as f64), |bin| counts[bin]);
    Problem { inputs: vec![Words(a)], range: [n / 16, 1], reads_output: true, ..problem }
}

pub fn transpose(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n * n, random);
    let problem = Problem::new(n, no_floats(n * n), Bytes((8 * n * n) as f64), |i| {
        a[i % n * n + i / n].into()
    });
    Problem {
        inputs: vec![Floats(a)],
        range: [n, n / 4],
        group: Some([32, 8]),
        tolerance: 0.0,
        ..problem
    }
}

pub fn stencil(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n * n, random);
    let b = floats(n * n, random);
    let problem = Problem::new(n, no_floats(n * n), Bytes((12 * n * n) as f64), |i| {
        let is_inside = [i % n, i / n].iter().all(|at| (1..n - 1).contains(at));
        f64::from(if is_inside {
            0.25 * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) + b[i]
        } else {
            a[i]
        })
    });
    Problem { inputs: vec![Floats(a), Floats(b)], range: [n, n], group: Some([64, 4]), ..problem }
}

pub fn convolution(n: usize, random: &mut Rng) -> Problem {
    let a = floats((n + 6) * (n + 6), random);
    let weights = floats(49, random);
    let problem = Problem::new(n, no_floats(n * n), FloatOperations((98 * n * n) as f64), |i| {
        (0..49).map(|k| f64::from(weights[k] * a[(i / n + k / 7) * (n + 6) + i % n + k % 7])).sum()
    });
    Problem {
        inputs: vec![Floats(a), Floats(weights)],
        range: [n, n],
        group: Some([32, 8]),
        ..problem
    }
}

pub fn matrix_tiled(n: usize, random: &mut Rng) -> Problem {
    let a = floats(n * n, random);
    let b = floats(n * n, random);
    let expected = |i: usize| (0..n).map(|k| f64::from(a[i / n * n + k] * b[k * n + i % n])).sum();
    let problem =
        Problem::new(n, no_floats(n * n), FloatOperations((2 * n * n * n) as f64), expected);
    Problem {
        inputs: vec![Floats(a), Floats(b)],
        range: [n, n],
        group: Some([16, 16]),
        tolerance: 2e-5,
        ..problem
    }
}

pub fn matrix_blocked(n: usize, random: &mut Rng) -> Problem {
    Problem { range: [n / 4, n / 4], ..matrix_tiled(n, random) }
}

pub fn sparse(n: usize, random: &mut Rng) -> Problem {
    let (starts, columns) = compressed_rows(n, 31, random);
    let values = floats(columns.len(), random);
    let x = floats(n, random);
    let problem =
        Problem::new(n, no_floats(n), Bytes((8 * columns.len() + 12 * n) as f64), |row| {
            (starts[row] as usize..starts[row + 1] as usize)
                .map(|k| f64::from(values[k] * x[columns[k] as usize]))
                .sum()
        });
    Problem {
        inputs: vec![Words(starts), Words(columns), Floats(values), Floats(x)],
        group: Some([128, 1]),
        ..problem
    }
}

pub fn n_body(n: usize, random: &mut Rng) -> Problem {
    let bodies = floats(4 * n, random);
    let length = |vector: [f64; 3]| vector.iter().map(|part| part * part).sum::<f64>().sqrt();
    let problem = Problem::new(n, no_floats(n), FloatOperations((19 * n * n) as f64), |i| {
        length(bodies.chunks(4).fold([0.0; 3], |pull, other| {
            let towards = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[4 * i + axis]));
            let strength = f64::from(other[3]) / (length(towards).powi(2) + 0.01).sqrt().powi(3);
            [0, 1, 2].map(|axis| pull[axis] + towards[axis] * strength)
        }))
    });
    // The pulls nearly cancel, and their rounding errors do not.
    Problem {
        inputs: vec![Floats(bodies)],
        group: Some([64, 1]),
        tolerance: 1e-4 + 1e-8 * n as f64,
        ..problem
    }
}

pub fn mandelbrot(n: usize, random: &mut Rng) -> Problem {
    let mut axis = |first: f32| {
        Vec::from_iter((0..n).map(|k| first + 3.0 * (k as f32 + random.f32()) / n as f32))
    };
    let xs = axis(-2.0);
    let ys = axis(-1.5);
    let problem = Problem::new(n, no_words(n * n), Other, |i| {
        let next =
            |&(x, y): &(f32, f32)| Some((x * x - y * y + xs[i % n], 2.0 * x * y + ys[i / n]));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next).take(256);
        orbit.take_while(|(x, y)| x * x + y * y <= 4.0).count() as f64
    });
    Problem {
        inputs: vec![Floats(xs), Floats(ys)],
        range: [n, n],
        group: Some([16, 16]),
        chaotic_share: 0.01,
        ..problem
    }
}

pub fn black_scholes(n: usize, random: &mut Rng) -> Problem {
    let mut between =
        |low: f32, high: f32| Vec::from_iter((0..n).map(|_| low + (high - low) * random.f32()));
    let inputs = [between(5.0, 30.0), between(1.0, 100.0), between(0.25, 10.0)];
    let normal = |d: f64| {
        let k = 1.0 / (1.0 + 0.2316419 * d.abs());
        let series = [1.3302745, -1.821256, 1.7814779, -0.35656378, 0.31938153]
            .iter()
            .fold(0.0, |s, c| (s + c) * k);
        let tail = 0.39894228 * (-0.5 * d * d).exp() * series;
        if d > 0.0 { 1.0 - tail } else { tail }
    };
    let problem = Problem::new(n, no_floats(n), Bytes(16.0 * n as f64), |i| {
        let [price, strike, time] = inputs.each_ref().map(|input| f64::from(input[i]));
        let spread = 0.3 * time.sqrt();
        let d = ((price / strike).ln() + 0.065 * time) / spread;
        price * normal(d) - strike * (-0.02 * time).exp() * normal(d - spread)
    });
    Problem { inputs: inputs.map(Floats).into(), tolerance: 1e-4, ..problem }
}

pub fn hash(items: usize, random: &mut Rng) -> Problem {
    let a = words(items, random);
    let stir = |state: u32, k| {
        (state ^ state >> 15).wrapping_mul(0x2c1b_3c6d).rotate_left(13).wrapping_add(k)
    };
    let problem = Problem::new(64, no_words(items), Other, |i| (0..64).fold(a[i], stir).into());
    Problem { inputs: vec![Words(a)], ..problem }
}

pub fn sha_256(n: usize, random: &mut Rng) -> Problem {
    let blocks = words(16 * n, random);
    let hash = Sha256::new();
    let problem = Problem::new(n, no_words(8 * n), Other, |i| {
        hash.compress(std::array::from_fn(|t| blocks[t * n + i % n]))[i / n].into()
    });
    Problem { inputs: vec![Words(blocks), Words(hash.start.into())], range: [n, 1], ..problem }
}

/// Returns a problem whose output has the shape of `rows`. `expected` gives a value from its row
/// and its column.
fn by_rows(n: usize, rows: &[f16], expected: impl Fn(&[f64], usize) -> f64) -> Problem {
    let output = HostArray::of_halves(&vec![f16::ZERO; rows.len()]);
    let problem = Problem::new(n, output, Bytes(4.0 * rows.len() as f64), |i| {
        expected(&Vec::from_iter(rows[i / ROW * ROW..][..ROW].iter().map(|x| x.to_f64())), i % ROW)
    });
    // A shader may round a half towards zero.
    let inputs = vec![HostArray::of_halves(rows)];
    Problem { inputs, range: [rows.len() / 4, 1], tolerance: 1.2e-3, ..problem }
}

pub fn softmax(rows: usize, random: &mut Rng) -> Problem {
    let problem = by_rows(3, &halves(rows * ROW, random), |row, column| {
        (3.0 * row[column]).exp() / row.iter().map(|x| (3.0 * x).exp()).sum::<f64>()
    });
    Problem { least_magnitude: 0.0, ..problem }
}

pub fn layer_norm(rows: usize, random: &mut Rng) -> Problem {
    let [gains, biases] = [(); 2].map(|()| halves(ROW, random));
    let mut problem = by_rows(ROW, &halves(rows * ROW, random), |row, column| {
        let mean = row.iter().sum::<f64>() / ROW as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / ROW as f64;
        let normalised = (row[column] - mean) / (variance + 1e-5).sqrt();
        normalised * gains[column].to_f64() + biases[column].to_f64()
    });
    problem.inputs.extend([gains, biases].map(|row| HostArray::of_halves(&row)));
    problem
}

pub fn float_histogram(n: usize, random: &mut Rng) -> Problem {
    let a = words(n, random);
    let weights = sixteenths(n, random);
    let mut sums = [0.0; 256];
    for (word, &weight) in a.iter().zip(&weights) {
        sums[(word >> 24) as usize] += f64::from(weight);
    }
    Problem {
        inputs: vec![Words(a), Floats(weights)],
        range: [n / 16, 1],
        reads_output: true,
        tolerance: 0.0,
        ..Problem::new(n, no_floats(256), Bytes(8.0 * n as f64), |bin| sums[bin])
    }
}

pub fn search(n: usize, random: &mut Rng) -> Problem {
    let (starts, targets) = compressed_rows(n, 15, random);
    let mut depths = vec![u32::MAX; n];
    let mut waiting = VecDeque::from([0]);
    depths[0] = 0;
    let mut before = [&depths[..], &vec![0; 2 * n]].concat();
    before[n] = 1;
    while let Some(node) = waiting.pop_front() {
        for &next in &targets[starts[node] as usize..starts[node + 1] as usize] {
            if depths[next as usize] == u32::MAX {
                depths[next as usize] = depths[node] + 1;
                waiting.push_back(next as usize);
            }
        }
    }
    let problem = Problem::new(n, no_words(n), Other, |node| depths[node].into());
    let inputs = vec![Words(starts), Words(targets)];
    Problem {
        inputs,
        output: Words(before),
        reads_output: true,
        range: [1, 1],
        group: Some([1, 1]),
        ..problem
    }
}
