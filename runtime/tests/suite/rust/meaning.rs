//! Corners in which device code could differ from the host's: order, inference, copies and
//! coercions.

use std::ops::{AddAssign, Mul, Not};

use petrary::{Buffer, Data, Device, Plain, Queue, Result, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[device]
#[derive(Clone, Copy)]
struct Tally(u64);

#[device]
impl AddAssign<u64> for Tally {
    fn add_assign(&mut self, more: u64) {
        mix(&mut self.0, more);
    }
}

#[device]
impl Not for &Tally {
    type Output = u64;

    fn not(self) -> u64 {
        !self.0
    }
}

#[device]
impl PartialEq for Tally {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 2 == other.0 % 2
    }
}

#[device]
fn next(state: &mut u64) -> u64 {
    mix(state, 1);
    *state >> 9
}

#[device]
fn order(a: u64, b: u64) -> u64 {
    let (mut state, mut plain, mut tallies) = (a, [0, 0, 0], [Tally(b); 3]);
    plain[next(&mut state) as usize % 3] ^= next(&mut state);
    tallies[next(&mut state) as usize % 3] += next(&mut state);
    plain[next(&mut state) as usize % 3] = state ^ next(&mut state);
    let (first, second) = (state, next(&mut state));
    let is_low = a < 9 && next(&mut state) > 0 || next(&mut state) == 0;
    let differ = (tallies[0] != tallies[1]) as u64;
    plain[0]
        ^ plain[1] >> 1
        ^ plain[2] >> 2
        ^ !&tallies[0]
        ^ first
        ^ second
        ^ state
        ^ is_low as u64
        ^ differ << 1
}

#[device_test]
fn operands_run_in_the_order_of_the_host(device: &Device) {
    assert_same!(device, order);
}

#[device]
fn inference(a: u64, b: u64) -> u64 {
    let (wide, mut late) = (1 << 40, None);
    let narrow = 200 + (a % 2) as u8 * 55;
    let (third, fallback) = (1.0 / 3.0, !0 >> 1);
    for k in 0..3 {
        late = if k == b { Some(k + wide) } else { late };
    }
    #[allow(clippy::unnecessary_cast, reason = "the cast gives the literal its type")]
    let chosen = (if a > b { 7 } else { -7 }) as u64 ^ { 5_000_000_000 } as u64;
    late.unwrap_or(wide)
        ^ u64::from(narrow)
        ^ u64::from(f32::to_bits(third))
        ^ fallback as u64
        ^ chosen
}

#[device_test]
fn literals_get_the_types_that_they_have_on_the_host(device: &Device) {
    assert_same!(device, inference);
}

#[device]
fn always() -> &'static [u8] {
    &[4, 5, 6]
}

#[device]
#[inline(never)]
fn point_to_seven(reference: &mut &u64) {
    *reference = &7;
}

#[device]
#[inline(never)]
fn busy(seed: u64) -> u64 {
    let mut scratch = [seed; 9];
    scratch[seed as usize % 9] = 0;
    scratch[(seed >> 4) as usize % 9]
}

#[device]
fn copies(a: u64, b: u64) -> u64 {
    let (mut hash, mut rows) = (0, [[a; 35]; 2]);
    let (mut before, mut pair) = (rows[0], (1u8, rows[1]));
    for k in 0..3 {
        let row = rows[k % 2];
        rows[k % 2][k] ^= b;
        (before, pair.1) = (pair.1, before);
        let whole @ [_, .., mut last] = row;
        last ^= 1;
        pair.1[k] = whole[k] ^ last;
        mix(&mut hash, before[0] ^ before[1] ^ pair.1[0] ^ whole[34] ^ rows[0][0]);
    }
    let slice: &[u8] = match a % 3 {
        0 => &[1, 2],
        1 => always(),
        _ => &b.to_le_bytes(),
    };
    let (mut reference, temporary) = (&a, &mut [0; 3][..]);
    if b > 3 {
        point_to_seven(&mut reference);
    }
    temporary[(a % 3) as usize] += busy(b) / 2;
    hash ^ u64::from(slice[1]) ^ reference ^ temporary[0] ^ u64::from(pair.0)
}

#[device_test]
fn copies_are_apart_and_references_last(device: &Device) {
    assert_same!(device, copies);
}

#[device]
trait Shape: Copy + Mul<f32, Output = Self> {
    type Corners;

    fn corners(&self) -> Self::Corners;
    fn area(self) -> f32;

    fn grow(&mut self) {
        *self = *self * 2.0;
    }
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Block<const N: usize> {
    sides: [f32; N],
}

#[device]
impl<const N: usize> Mul<f32> for Block<N> {
    type Output = Self;

    fn mul(mut self, factor: f32) -> Self {
        for side in &mut self.sides {
            *side *= factor;
        }
        self
    }
}

#[device]
impl<const N: usize> Shape for Block<N> {
    type Corners = u32;

    fn corners(&self) -> u32 {
        1 << N
    }

    fn area(self) -> f32 {
        self.sides[0] * self.sides[N - 1]
    }
}

#[device_test]
fn a_generic_block_takes_any_type_with_a_trait(device: &Device, queue: &Queue) -> Result<()> {
    fn areas<S: Shape<Corners = u32> + Data + Plain>(
        queue: &Queue,
        shapes: &mut Buffer<S>,
    ) -> Result<Vec<f32>> {
        let mut out = queue.device().zeros(shapes.len())?;
        let block = block!(|i| {
            shapes[i].grow();
            out[i] = (shapes[i] * 0.25).area() + shapes[i].corners() as f32;
        });
        queue.enqueue(1, block)?;
        queue.read(&out)
    }
    assert_eq!(areas(queue, &mut device.buffer(&[Block { sides: [2.0, 6.0] }])?)?, [7.0]);
    assert_eq!(areas(queue, &mut device.buffer(&[Block { sides: [2.0, 6.0, 10.0] }])?)?, [13.0]);
    Ok(())
}

impl std::ops::Deref for Tally {
    type Target = u64;

    fn deref(&self) -> &u64 {
        &self.0
    }
}

#[device_test]
fn the_hosts_deref_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u64>(1)?;
    let block = block!(|i| out[i] = *Tally(i as u64));
    assert_mentions(&error_message(queue.enqueue(1, block)), &["`Deref`", "meaning.rs"]);
    Ok(())
}
