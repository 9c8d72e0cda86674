//! Arrays, structs, references and slices.

use std::ops::{Add, AddAssign, Mul, Neg};

use petrary::{Device, Plain, Queue, Result, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
struct Pair<T> {
    x: T,
    y: T,
}

#[device]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Pair { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device]
impl<T: AddAssign> AddAssign for Pair<T> {
    fn add_assign(&mut self, Self { x, y }: Self) {
        self.x += x;
        self.y += y;
    }
}

#[device]
impl Mul<Pair<f32>> for f32 {
    type Output = Pair<f32>;

    fn mul(self, pair: Pair<f32>) -> Pair<f32> {
        Pair { x: self * pair.x, y: self * pair.y }
    }
}

#[device]
impl Neg for Pair<f32> {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
struct Particle {
    place: Pair<f32>,
    speed: Pair<f32>,
    tags: [u8; 2],
    bounces: i16,
}

#[device]
impl Particle {
    const WALL: f32 = 2.0;

    fn is_outside(&self) -> bool {
        self.place.x.abs() > Self::WALL
    }

    fn advance(&mut self, dt: f32) {
        self.place += dt * self.speed;
        if self.is_outside() {
            *self = self.bounced();
        }
    }

    fn bounced(mut self) -> Self {
        self.bounces += 1;
        self.tags.swap(0, 1);
        Self { speed: -self.speed, ..self }
    }
}

#[device]
fn total<T: Copy + Add<Output = T>, const N: usize>(values: [T; N]) -> T {
    let mut sum = values[0];
    for &value in &values[1..] {
        sum = sum + value;
    }
    sum
}

#[device_test]
fn buffers_hold_structs_with_methods_and_operators(device: &Device, queue: &Queue) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut pair = || Pair { x: random.f32() * 4.0 - 2.0, y: random.f32() };
    let start = Vec::from_iter((0..70).map(|k| Particle {
        place: pair(),
        speed: pair(),
        tags: [k, 255],
        bounces: -1,
    }));
    let winds = [pair(), pair(), pair()];
    let dt = 0.75;
    let mut expected = start.clone();
    for (i, particle) in expected.iter_mut().enumerate() {
        particle.speed += total([winds[i % 3], winds[0]]);
        for _ in 0..4 {
            particle.advance(dt);
        }
        particle.tags[i % 2] ^= total([1, 2, i as u8]);
    }
    let mut particles = device.buffer(&start)?;
    let block = block!(|i| {
        particles[i].speed += total([winds[i % 3], winds[0]]);
        for _ in 0..4 {
            particles[i].advance(dt);
        }
        particles[i].tags[i % 2] ^= total([1, 2, i as u8]);
    });
    queue.enqueue(start.len(), block)?;
    assert_eq!(queue.read(&particles)?, expected);
    Ok(())
}

const PRIMES: [u16; 40] = {
    let mut table = [2; 40];
    let mut k = 1;
    while k < 40 {
        table[k] = table[k - 1] * 3 % 1009;
        k += 1;
    }
    table
};
const ODD: &[u8] = &[1, 3, 5];

#[device]
#[inline(never)]
fn transposed<const R: usize, const C: usize>(rows: &[[u8; C]; R]) -> [[u8; R]; C] {
    let mut columns = [[1; R]; C];
    for (r, row) in rows.iter().enumerate() {
        for (column, value) in columns.iter_mut().zip(row) {
            column[r] ^= value;
        }
    }
    columns
}

#[device]
#[inline(never)]
fn spoiled(mut copy: [u16; 40], at: usize) -> u16 {
    copy[at] = 0;
    copy[0] + copy[39]
}

#[device]
fn arrays(a: u64, b: u64) -> u64 {
    let (i, j, mut hash) = ((a % 40) as usize, (b % 8) as usize, 0);
    let small = transposed(&[a.to_le_bytes(), b.to_be_bytes()]);
    let large = transposed(&[(a ^ b).to_le_bytes(); 5]);
    mix(&mut hash, u64::from(small[j][i % 2]) + 256 * u64::from(large[j][i % 5]));
    let mut table = if a < b { PRIMES } else { [a as u16 % 999; 40] };
    let old = table;
    table[i] += u16::from(ODD[j % ODD.len()]);
    mix(&mut hash, (spoiled(table, i) + table[i] + old[i] + PRIMES[j]).into());
    mix(
        &mut hash,
        (table[..j] == old[..j]) as u64
            + 2 * (old == PRIMES) as u64
            + 4 * (small[0] != small[j]) as u64,
    );
    let (mut p, mut q);
    [p, .., q] = small[j];
    (p, q) = (q, p);
    hash ^ u64::from(p) ^ u64::from(q) << 8
}

#[device_test]
fn arrays_nest_and_are_passed_by_value_and_by_reference(device: &Device) {
    assert_same!(device, arrays);
}

#[device]
struct Window<'a> {
    values: &'a [u8],
    weight: u64,
}

#[device]
impl Window<'_> {
    fn score(&self) -> u64 {
        let mut score = self.weight;
        for pair in self.values.windows(2) {
            mix(&mut score, pair[0].abs_diff(pair[1]).into());
        }
        score
    }
}

#[device]
fn greater<'a>(a: &'a mut u8, b: &'a mut u8) -> &'a mut u8 {
    if *a > *b { a } else { b }
}

#[device]
fn slices(a: u64, b: u64) -> u64 {
    let (mut bytes, cut, mut hash) = (a.to_le_bytes(), (b % 7) as usize + 1, b);
    let (front, back) = bytes.split_at_mut(cut);
    *greater(&mut front[0], &mut back[0]) ^= 0x55;
    front.reverse();
    back[1..].fill(b as u8);
    bytes[..=1].copy_from_slice(&[cut as u8, 9]);
    if let Some(byte) = bytes.get_mut(b as usize) {
        *byte = !*byte;
    }
    for (k, chunk) in bytes.chunks(cut).enumerate().rev() {
        mix(
            &mut hash,
            Window { values: chunk, weight: k as u64 }.score() ^ *chunk.last().unwrap() as u64,
        );
    }
    for (byte, k) in bytes.into_iter().skip(cut).step_by(2).zip((0..3u64).rev()).take(b as usize) {
        mix(&mut hash, u64::from(byte) + k);
    }
    for chunk in bytes.chunks_exact_mut(3) {
        chunk[0] = chunk[2];
    }
    let some = bytes.get(cut..b as usize).unwrap_or(&bytes[7..]);
    mix(&mut hash, some.first().copied().unwrap_or(1) as u64 + 256 * bytes.contains(&0) as u64);
    hash ^ (1..=cut).sum::<usize>() as u64
        ^ [a >> 2, b >> 2].iter().sum::<u64>()
        ^ u64::from_le_bytes(bytes)
}

#[device_test]
fn slices_are_cut_changed_and_stepped_through(device: &Device) {
    assert_same!(device, slices);
}

#[device_test]
fn a_block_takes_parts_of_buffers_and_keeps_references_into_a_captured_table(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let table: [u32; 100] = std::array::from_fn(|k| (k as u32 * 37) % 101);
    let x = device.buffer(&[[1u32, 2], [3, 4], [5, 6]])?;
    let mut out = device.zeros::<u32>(6)?;
    let block = block!(|i| {
        let mut best = &table[i];
        for k in 0..50 + 10 * i {
            let other = &table[k];
            best = if other > best { other } else { best };
        }
        let row = &mut out[2 * i..][..2];
        row[0] = *best;
        for [left, right] in &x[i..] {
            row[1] += left * right;
        }
    });
    queue.enqueue(3, block)?;
    let best = |i: usize| *table[..50 + 10 * i].iter().max().unwrap();
    assert_eq!(queue.read(&out)?, [best(0), 44, best(1), 42, best(2), 30]);
    Ok(())
}

#[device_test]
fn a_reference_or_slice_out_of_range_leads_nowhere(device: &Device, queue: &Queue) -> Result<()> {
    let wild = device.buffer(&[2, 9, usize::MAX])?;
    let mut out = device.buffer(&[[1u8; 2]; 2])?;
    macro_rules! assert_fault {
        ($words:literal, |$i:ident| $body:expr) => {
            assert_mentions(
                &error_message(queue.enqueue(3, block!(|$i| $body))?.wait()),
                &[$words, "aggregates.rs"],
            );
            // A failure is returned once.
            _ = queue.read(&out);
            assert_eq!(queue.read(&out)?, [[1; 2]; 2]);
        };
    }
    assert_fault!("length is 2", |i| out[0][wild[i]] = 0);
    assert_fault!("length is 2", |i| *greater(&mut out[wild[i]][0], &mut 0) = 7);
    assert_fault!("length is 2", |i| out[wild[i]].fill(3));
    assert_fault!("length is 2", |i| out[1][0] += [0, 0][wild[i]]);
    assert_fault!("index is 2", |i| for k in (i..3).rev() {
        out[0][k] = 1;
    });
    assert_fault!("index is 2", |i| for k in i..=out.len() {
        out[k] = [1; 2];
    });
    assert_fault!("ends at", |i| out[..=wild[i]].fill([0; 2]));
    assert_fault!("starts at", |i| out[wild[i]..1].fill([0; 2]));
    assert_fault!("is copied to", |i| out[i / 2].copy_from_slice(&[0]));
    assert_fault!("`None`", |i| *out.get_mut(wild[i]).unwrap() = [0; 2]);
    assert_fault!("assertion", |i| assert!(
        wild[i] < out.get_mut(0).unwrap().len(),
        "{i} of {}",
        wild[0]
    ));
    assert_fault!("panicked", |i| out[0][0] = if wild[i] > 1 { unreachable!() } else { 5 });
    Ok(())
}
