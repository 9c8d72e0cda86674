//! Enums with fields, `Option` and `Result`, and `bool` and enums in buffers.

use petrary::{Device, Plain, Queue, Result, block, device, enqueue, group, sub_group};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
enum Shape {
    #[default]
    Point,
    Circle(u32),
    Square(u32),
    Rectangle {
        width: u16,
        height: i64,
    },
    Polygon([u8; 40], bool),
}

/// Its variants have the names of `Option`'s, and other meanings.
#[device]
#[derive(Clone, Copy, PartialEq)]
enum Maybe<T, const N: usize> {
    Some,
    None([T; N]),
}

#[device]
enum Borrowed<'a, T> {
    Nothing,
    One(&'a mut T),
    Many(&'a [T]),
}

#[device]
impl Shape {
    const UNIT: Self = Self::Circle(1);

    fn of(a: u64, b: u64) -> Self {
        match a % 6 {
            0 => Self::default(),
            1 => Self::Circle(b as u32 % 3),
            2 => Shape::Square(b as u32),
            3 => Self::Rectangle { height: b as i64, width: a as u16 },
            4 => Self::UNIT,
            _ => Self::Polygon([b as u8; 40], a > b),
        }
    }

    fn size(&self) -> u64 {
        match *self {
            Self::Point => 1,
            Self::UNIT => 2,
            Self::Circle(side) | Self::Square(side) => side as u64 + 3,
            Self::Rectangle { width: 3..=9, .. } => 4,
            Self::Rectangle { width, height } => (width as i64 ^ height) as u64,
            Self::Polygon(ref sides, is_closed) if is_closed => sides[39] as u64,
            Self::Polygon(..) => 5,
        }
    }

    fn grow(&mut self) {
        match self {
            Self::Circle(radius) => *radius += 1,
            Self::Polygon(sides, _) => sides[39] ^= 1,
            Self::Square(0) => *self = Self::Point,
            _ => {}
        }
    }
}

#[device]
fn shapes(a: u64, b: u64) -> u64 {
    let mut hash = 0;
    let mut both = [Shape::of(a, b), Shape::of(b, a)];
    both[(a % 2) as usize].grow();
    let [first, second] = both;
    for value in [first.size(), second.size(), (first == second) as u64, (first < second) as u64] {
        mix(&mut hash, value);
    }
    hash
}

#[device]
fn generic(mut a: u64, b: u64) -> u64 {
    let maybe = if a > b { Maybe::Some } else { Maybe::None([a, b]) };
    let own = match &(Some(maybe), 1) {
        (Some(Maybe::Some) | None, _) => 7,
        (Some(Maybe::None([x, y])), _) => x ^ y,
    };
    let values = [b, own];
    let borrowed = match b % 3 {
        0 => Borrowed::Nothing,
        1 => Borrowed::One(&mut a),
        _ => Borrowed::Many(&values),
    };
    let found = match borrowed {
        Borrowed::Nothing => 0,
        Borrowed::One(value) => std::mem::replace(value, 9),
        Borrowed::Many(values) => values[1],
    };
    found ^ a ^ own ^ (maybe == Maybe::Some) as u64
}

mod imported {
    use Option::{None as Nothing, Some as Just};
    use petrary::device;

    use super::Shape::{self, *};

    #[device]
    #[allow(non_snake_case, reason = "its name could be a constructor's")]
    fn Fresnel(x: u64) -> Option<u64> {
        if x > 5 { Just(x) } else { Nothing }
    }

    #[device]
    pub fn names(a: u64, b: u64) -> u64 {
        let shape: Shape = if a < b { Square(a as u32) } else { Circle(b as u32) };
        match (shape, Fresnel(a)) {
            (Circle(radius), Just(x)) => radius as u64 ^ x,
            (Square(_), Nothing) | (Point, _) => 1,
            _ => 2,
        }
    }
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
enum Problem {
    Odd(u8),
    TooLarge,
}

#[device]
impl From<std::num::TryFromIntError> for Problem {
    fn from(_: std::num::TryFromIntError) -> Self {
        Problem::TooLarge
    }
}

#[device]
fn halve(value: u64) -> Result<u16, Problem> {
    let value: u16 = value.try_into()?;
    if value % 2 == 1 { Err(Problem::Odd(value as u8)) } else { Ok(value / 2) }
}

#[device]
#[allow(
    clippy::unnecessary_lazy_evaluations,
    clippy::map_flatten,
    reason = "those methods are tested"
)]
fn results(a: u64, b: u64) -> u64 {
    let sum = || -> Result<u16, Problem> { Ok(halve(a)? + halve(b)?) };
    let mut hash = match sum() {
        Ok(sum) => sum as u64,
        Err(Problem::Odd(low)) => 1000 + low as u64,
        Err(Problem::TooLarge) => 2000,
    };
    let half = halve(a);
    mix(&mut hash, half.and_then(|half| halve(half.into())).map(|it| it + 1).unwrap_or(9) as u64);
    mix(&mut hash, half.map_err(|problem| problem == Problem::TooLarge).err().map_or(2, u64::from));
    mix(
        &mut hash,
        half.ok().filter(|&half| half > 1).or_else(|| halve(b).ok()).unwrap_or_default().into(),
    );
    mix(&mut hash, (half == halve(b)) as u64 + half.is_ok_and(|half| half > 3) as u64);
    mix(
        &mut hash,
        half.ok().map(u32::from).map(Shape::Circle).map(Some).flatten().map_or(0, |it| it.size()),
    );
    let mut cache = a.checked_sub(b);
    *cache.get_or_insert_with(|| b / 3) ^= 1;
    let slice: Option<&[u64]> = Some(&[a, b]);
    mix(&mut hash, cache.take().zip(slice).map(|(x, y)| x ^ y[1]).expect("both are there"));
    hash ^ cache.xor((a > 3).then(|| a / 2)).ok_or(b).unwrap_or_else(|b| !b)
}

#[device_test]
fn enums_with_fields_agree_with_the_host(device: &Device) {
    assert_same!(device, shapes);
    assert_same!(device, generic);
    assert_same!(device, imported::names);
    assert_same!(device, results);
}

#[device_test]
fn enums_are_captured_shuffled_and_given_to_children(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u64>(3)?;
    for (a, b) in (0..6).zip(20..) {
        let shape = Shape::of(a, b);
        let outcome = halve(a);
        let block = block!(|| {
            out[0] = sub_group::broadcast_first(group::broadcast(shape, 0)).size();
            out[1] = if let Ok(half) = outcome { half.into() } else { 99 };
            enqueue(1, |_| out[2] = shape.size());
        });
        queue.enqueue(1, block)?;
        assert_eq!(queue.read(&out)?, [shape.size(), outcome.map_or(99, u64::from), shape.size()]);
    }
    Ok(())
}

#[device_test]
fn a_renamed_variant_is_never_mistaken_for_another(_: &Device, queue: &Queue) {
    use Shape::Circle as Round;
    let shape = Shape::Square(1);
    let block = block!(|| assert!(!matches!(shape, Round(_))));
    assert_mentions(&error_message(queue.enqueue(1, block)), &["`Round`", "own name", "enums.rs"]);
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(i8)]
enum Turn {
    Left = -1,
    Right = 4,
    Back,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(u8)]
enum Cell {
    Empty,
    Wall { is_thick: bool, height: f32 },
    Signs([Turn; 3], u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
struct Flagged {
    flags: [bool; 3],
    turn: Turn,
}

#[device]
fn next(cell: Cell) -> Cell {
    match cell {
        Cell::Empty => Cell::Wall { is_thick: true, height: 1.5 },
        Cell::Wall { is_thick, height } => {
            Cell::Signs([Turn::Back, Turn::Left, Turn::Right], height as u64 + is_thick as u64)
        }
        Cell::Signs([Turn::Left, ..], _) => Cell::Empty,
        Cell::Signs(turns, _) => Cell::Wall { is_thick: false, height: turns[2] as i8 as f32 },
    }
}

#[device_test]
fn buffers_hold_enums(device: &Device, queue: &Queue) -> Result<()> {
    let first = Cell::Signs([Turn::Left; 3], u64::MAX);
    let mut expected =
        Vec::from_iter(std::iter::successors(Some(first), |&it| Some(next(it))).take(5));
    let mut cells = device.buffer(&expected)?;
    queue.enqueue(
        5,
        block!(|i| cells[i] = if cells[i] == first { first } else { next(cells[i]) }),
    )?;
    expected[1..].iter_mut().for_each(|cell| *cell = next(*cell));
    assert_eq!(queue.read(&cells)?, expected);

    queue.fill(&mut cells, Cell::Wall { is_thick: false, height: 2.0 })?;
    queue.view_mut(&mut cells, |cells| cells[0] = Cell::Empty)?;
    let block = block!(|i| {
        if let Cell::Wall { is_thick, .. } = &mut cells[i] {
            *is_thick = i == 1;
        }
    });
    queue.enqueue(2, block)?;
    assert_eq!(queue.read(&cells)?[..2], [Cell::Empty, Cell::Wall { is_thick: true, height: 2.0 }]);
    // The padding is zeros.
    assert_eq!(queue.read(&cells.cast::<u8>()?)?[..size_of::<Cell>()], [0; size_of::<Cell>()]);
    Ok(())
}

#[device_test]
fn any_bytes_in_a_buffer_are_read_as_valid_values(device: &Device, queue: &Queue) -> Result<()> {
    let bytes = device.buffer(&[0u8, 2, 255, 77, 1, 0, 0, 5])?;
    let values = bytes.cast::<Flagged>()?;
    let expected = [
        Flagged { flags: [false, true, true], turn: Turn::Left },
        Flagged { flags: [true, false, false], turn: Turn::Back },
    ];
    let as_numbers = |it: &Flagged| [it.flags[1] as i8, it.flags[2] as i8, it.turn as i8];
    let numbers = expected.each_ref().map(as_numbers);
    assert_eq!(Vec::from_iter(queue.read(&values)?.iter().map(as_numbers)), numbers);
    assert_eq!(queue.view(&values, |values| as_numbers(&values[0]))?, numbers[0]);
    let mut seen = device.zeros::<[i8; 3]>(2)?;
    let block = block!(|i| {
        let it = values[i];
        seen[i] = [it.flags[1] as i8, it.flags[2] as i8, it.turn as i8];
    });
    queue.enqueue(2, block)?;
    assert_eq!(queue.read(&seen)?, numbers);
    assert_eq!(queue.read(&device.zeros::<Turn>(1)?)?, [Turn::Left]);

    let mut lent = [expected[1]; 2];
    device.scope(|scope| queue.copy(&bytes, &mut scope.lend_mut(&mut lent)?.cast()?))?;
    assert_eq!(lent.each_ref().map(as_numbers), numbers);
    Ok(())
}
