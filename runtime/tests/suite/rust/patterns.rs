//! Patterns, `Option` and enums.

use petrary::{Device, Queue, Result, block, device};
use test_support::device_test;

use super::{assert_same, mix};

const LUCKY: u8 = 7;
const PAIR: (u8, bool) = (2, true);

#[device]
fn numbers(a: u64, b: u64) -> u64 {
    let first = match a as u8 {
        0 => 1,
        1 | 2 | b'a' => 2,
        LUCKY => 3,
        small @ 3..10 if b > 5 => u64::from(small) + 10,
        10..=0x7f => 4,
        u8::MAX => 5,
        other => u64::from(other) * 100,
    };
    let second = match (b as i8, a > b) {
        (i8::MIN, _) | (-1, true) => 1,
        (..=0, false) => 2,
        (n @ (1 | 3), _) => n as u64 + 2,
        (10.., is_above) => 6 + is_above as u64,
        _ => return first,
    };
    let third = match (a % 5) as f32 - 1.5 {
        -1.5 => 1,
        -0.5..=0.5 => 2,
        _ => 3,
    };
    let fourth =
        matches!((a as u8, b > 2), PAIR | (0, false)) as u64 + matches!(a, 1..=9 if a != b) as u64;
    first + 100_000 * second + 1_000_000 * third + 10_000_000 * fourth
}

#[device_test]
fn literals_ranges_constants_and_guards_match(device: &Device) {
    assert_same!(device, numbers);
}

#[device]
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Left = -1,
    Ahead,
    Right = 1 << 20,
}

#[device]
#[derive(Clone, Copy, PartialEq)]
struct Walker {
    turn: Turn,
    place: (i16, i16),
    goal: Option<u8>,
}

#[device]
struct Steps(u64, bool);

#[device]
fn structures(a: u64, b: u64) -> u64 {
    let turn = [Turn::Left, Turn::Ahead, Turn::Right][(a % 3) as usize];
    let mut walker =
        Walker { turn, place: (a as i16, b as i16), goal: (b & 1 == 1).then_some(a as u8) };
    let before = Walker { goal: Some(1), ..walker };
    match &mut walker {
        Walker { turn: Turn::Left, place: (x, _), .. } | Walker { place: (0, x), .. } => *x ^= 5,
        Walker { goal: goal @ Some(0..=3), .. } => *goal = None,
        Walker { turn, goal: None, .. } if *turn != Turn::Ahead => *turn = Turn::Left,
        _ => {}
    }
    let Walker { place: (ref mut x, y), .. } = walker;
    *x ^= y;
    let Steps(mut hash, is_same) = Steps(walker.turn as i32 as u64, walker == before);
    mix(&mut hash, walker.place.0 as u64);
    mix(&mut hash, walker.goal.unwrap_or(99) as u64 + 1000 * is_same as u64);
    hash
}

#[device_test]
fn structs_and_enums_match_and_bind_by_reference(device: &Device) {
    assert_same!(device, structures);
}

#[device]
fn halved(x: u64) -> Option<u64> {
    if x.is_multiple_of(2) && x > 0 { Some(x / 2) } else { None }
}

#[device]
fn quartered(x: u64) -> Option<u64> {
    halved(halved(x)?)
}

#[device]
fn options(a: u64, b: u64) -> u64 {
    let (mut rest, mut hash) = (a, 0);
    while let Some(half) = halved(rest) {
        rest = half;
        hash += 1;
    }
    if let Some(quarter) = quartered(b)
        && quarter > 2
        && let None = halved(a)
    {
        mix(&mut hash, quarter);
    } else if let Some(1 | 5) = halved(b).or(halved(a)) {
        mix(&mut hash, 77);
    }
    let Some(sum) = a.checked_add(b) else { return hash };
    mix(&mut hash, sum);
    hash ^ (halved(a) == Some(b)) as u64
}

#[device_test]
fn options_work_with_if_let_let_else_and_the_question_mark(device: &Device) {
    assert_same!(device, options);
}

#[device]
fn slices(a: u64, b: u64) -> u64 {
    let bytes = a.to_le_bytes();
    let [low, middle @ .., _, high] = bytes;
    let mut hash = low as u64 + 2 * high as u64 + 3 * middle[(b % 5) as usize] as u64;
    let mut rest = &bytes[..(b % 9) as usize];
    loop {
        match rest {
            [] => return hash,
            [only] => return hash ^ *only as u64,
            [0, .., 0] => return !hash,
            [first, inner @ .., last] => {
                mix(&mut hash, (first ^ last) as u64);
                rest = inner;
            }
        }
    }
}

#[device_test]
fn arrays_and_slices_match(device: &Device) {
    assert_same!(device, slices);
}

#[device_test]
fn enums_and_options_are_captured(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<i32>(3)?;
    let walkers = [(Turn::Left, None), (Turn::Right, Some(9)), (Turn::Ahead, Some(200))];
    for (k, (turn, goal)) in walkers.into_iter().enumerate() {
        let walker = Walker { turn, place: (-3, 4), goal };
        let block = block!(|_| {
            out[k] = match walker {
                Walker { goal: Some(goal), .. } if turn == Turn::Right => goal.into(),
                Walker { goal: Some(goal), place, .. } => i32::from(goal) * i32::from(place.0),
                _ => walker.turn as i32,
            };
        });
        queue.enqueue(1, block)?;
    }
    assert_eq!(queue.read(&out)?, [-1, 9, -600]);
    Ok(())
}
