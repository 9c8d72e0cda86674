//! Users' impls and derives of the standard library's traits.

use std::cmp::{Ordering, Reverse};
use std::ops::{Deref, DerefMut, Index, IndexMut};

use petrary::{Device, Queue, Result, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[device]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    high: i8,
    rest: (Level, [u8; 2]),
}

/// Its order and its default are not those of its number.
#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
struct Level(u8);

#[device]
impl Default for Level {
    fn default() -> Self {
        Self(200)
    }
}

#[device]
impl Ord for Level {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.reverse_bits().cmp(&self.0.reverse_bits())
    }
}

#[device]
impl PartialOrd for Level {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device]
impl From<u64> for Key {
    fn from(bits: u64) -> Self {
        Self { high: bits as i8 >> 6, rest: (Level(bits as u8 & 3), [bits as u8 & 4, bits as u8]) }
    }
}

#[device]
impl From<Key> for u64 {
    fn from(Key { high, rest: (level, [a, b]) }: Key) -> u64 {
        u32::from_le_bytes([high as u8, level.0, a, b]).into()
    }
}

#[device]
impl TryFrom<u64> for Level {
    type Error = u8;

    fn try_from(value: u64) -> Result<Self, Self::Error> {
        if value < 4 { Ok(Level(value as u8)) } else { Err(value as u8) }
    }
}

#[device]
fn larger_or_default<T: Ord + Default, U: Into<T>>(value: U) -> T {
    value.into().max(T::default())
}

#[device]
#[allow(clippy::clone_on_copy, reason = "it is tested")]
fn orders(a: u64, b: u64) -> u64 {
    let mut hash = 0;
    let x = Key::from(a);
    let y: Key = b.into();
    let floats = [a, b].map(|bits| (bits % 2, f32::from_bits((bits as u32) | 1 << 23)));
    let truths = [
        x < y,
        x >= y.clone(),
        Some(x) > (a > 2).then_some(y),
        floats[0] <= floats[1],
        floats[0] > floats[1],
        floats[0].partial_cmp(&floats[1]).is_none(),
        [a, b][..(a % 3) as usize] < [b, b][..(b % 3) as usize],
        Reverse(x) < Reverse(y),
        (Key::default()..y).contains(&x),
    ];
    for truth in truths {
        mix(&mut hash, truth.into());
    }
    let other = Key { high: 1, ..Default::default() };
    for key in [x.min(y), std::cmp::max(x, y), x.clamp(Key::default(), other), larger_or_default(a)]
    {
        mix(&mut hash, key.into());
    }
    mix(&mut hash, x.cmp(&y).reverse().then(floats[0].1.total_cmp(&floats[1].1)) as u64);
    hash ^ Level::try_from(a).map_or(9, |level| level.0.into()) ^ (a % 4, b).min((b % 4, a)).1
}

#[device]
struct Grid<T> {
    cells: [T; 6],
    writes: u64,
}

#[device]
impl<T> Index<(usize, usize)> for Grid<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.cells[row * 3 + column]
    }
}

#[device]
impl<T> IndexMut<(usize, usize)> for Grid<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Self::Output {
        self.writes += 1;
        &mut self.cells[row * 3 + column]
    }
}

#[device]
struct Counted<T> {
    inner: T,
    changes: u64,
}

#[device]
impl<T> Deref for Counted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

#[device]
impl<T> DerefMut for Counted<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.changes += 1;
        &mut self.inner
    }
}

#[device]
fn total(values: &[u64]) -> u64 {
    values.iter().fold(0, |total, value| total ^ value)
}

#[device]
fn places(a: u64, b: u64) -> u64 {
    let at = ((a % 2) as usize, (b % 3) as usize);
    let mut grid = Counted { inner: Grid { cells: [[a, b]; 6], writes: 0 }, changes: 0 };
    grid[at][0] = 5;
    grid[(0, 0)][1] ^= grid[at][0] + grid[at].len() as u64;
    grid[(1, 2)].reverse();
    let [first, _] = &mut grid[(0, 1)];
    *first = 8;
    grid.cells[2] = [grid.writes; 2];
    let mut row = Counted { inner: grid[at], changes: 0 };
    row.swap(0, 1);
    (*row)[0] ^= row.iter().count() as u64;
    let mut hash = total(&*row) ^ row[1].rotate_left(9);
    for value in grid.cells.into_iter().flatten().chain([grid.writes, grid.changes, row.changes]) {
        mix(&mut hash, value);
    }
    hash
}

#[device]
struct Bits(u64);

#[device]
impl Iterator for Bits {
    type Item = u32;

    fn next(&mut self) -> Option<Self::Item> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(lowest)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(64))
    }
}

#[device]
fn digest(items: impl IntoIterator<Item = u32>) -> u64 {
    let mut hash = 0;
    for item in items {
        mix(&mut hash, item.into());
    }
    hash
}

#[device]
fn own_iterator(a: u64, b: u64) -> u64 {
    let mut bits = Bits(a);
    let first = bits.find(|bit| bit % 2 == 1).unwrap_or(70);
    digest(bits.by_ref().take(3)) ^ digest(bits.zip(Bits(b)).map(|(x, y)| x * y + first))
}

#[device_test]
fn users_impls_of_standard_traits_agree_with_the_host(device: &Device) {
    assert_same!(device, orders);
    assert_same!(device, places);
    assert_same!(device, own_iterator);
}

#[device_test]
fn a_captured_value_is_indexed_through_its_impl(device: &Device, queue: &Queue) -> Result<()> {
    let grid = Grid { cells: [1i32, -2, 3, -4, 5, -6], writes: 0 };
    let mut out = device.zeros::<i32>(3)?;
    queue.enqueue(3, block!(|i| out[i] = grid[(0, i)] * grid[(1, i)].abs()))?;
    assert_eq!(queue.read(&out)?, [4, -10, 18]);
    Ok(())
}

#[device]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair(u8, u8);

impl Pair {
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

#[device_test]
fn the_maximum_of_ord_never_runs_in_place_of_a_types_own(_: &Device, queue: &Queue) {
    let block = block!(|| _ = Pair::max(Pair(1, 2), Pair(2, 1)));
    assert_mentions(
        &error_message(queue.enqueue(1, block)),
        &["`max` of its own", "std_traits.rs"],
    );
}

#[device_test]
fn a_written_equality_applies_behind_references(device: &Device) {
    #[device]
    #[derive(Clone, Copy)]
    struct Remainder<T>(u64, T);

    #[device]
    impl<T: petrary::Data> PartialEq for Remainder<T> {
        fn eq(&self, other: &Self) -> bool {
            self.0 % 3 == other.0 % 3
        }
    }

    #[device]
    fn found(a: u64, b: u64) -> u64 {
        let all = [Remainder(a, 0u8), Remainder(4, 1), Remainder(a / 2, 2)];
        let wanted = Remainder(b, 3);
        let first = all.iter().position(|it| it == &wanted).unwrap_or(3);
        let others = all.iter().filter(|it| it != &&wanted).count();
        (first + 4 * others) as u64 + 16 * u64::from(all.contains(&wanted))
    }
    assert_same!(device, found);
}
