//! The methods of iterators and slices, and the standard library's free functions.

use std::cmp::min;
use std::{array, iter, mem};

use petrary::{Device, Queue, Result, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[device]
fn digest(hash: &mut u64, items: impl Iterator<Item = u64>) {
    items.for_each(|item| mix(hash, item));
    mix(hash, 77);
}

#[device]
fn or_none(value: Option<u64>) -> u64 {
    value.map_or(u64::MAX, |value| value ^ 1)
}

#[device]
fn digits(a: u64) -> [u64; 9] {
    array::from_fn(|k| a >> (3 * k) & 7)
}

#[device]
#[allow(clippy::manual_repeat_n, reason = "`repeat` is tested")]
fn adapters(a: u64, b: u64) -> u64 {
    let hash = &mut 0;
    let all = digits(a);
    let values = &all[..(b % 10) as usize];
    let items = values.iter().copied();
    digest(hash, items.filter(|v| v % 2 == 1).enumerate().map(|(k, v)| k as u64 * v));
    digest(hash, values.iter().filter_map(|v| v.checked_sub(2)).rev().skip(1).step_by(2));
    digest(hash, values.iter().map(|v| v + 1).enumerate().rev().map(|(k, v)| k as u64 ^ v));
    digest(hash, (0..a % 4).chain(b % 5..=4).rev().take(5));
    digest(hash, values.iter().cloned().skip_while(|&v| v < 2).take_while(|&v| v != 7));
    digest(hash, values.iter().scan(b, |state, v| mem::replace(state, *state / 3).checked_sub(*v)));
    digest(hash, values.chunks(2).flat_map(|pair| 0..pair[0] % 3).zip(5..).map(|(x, y)| x * y));
    digest(hash, values.iter().flat_map(|v| v.checked_sub(3)).map_while(|v| 3u64.checked_sub(v)));
    digest(hash, iter::once(a).chain(iter::repeat(b).take(2)));
    digest(hash, iter::successors(Some(a), |v| (*v > 9).then(|| v / 1000)));
    let mut calls = 0;
    digest(hash, (0..9).inspect(|_| calls += 1).skip((a % 11) as usize).take(2));
    let mut state = a;
    let numbered = (0..3).map(move |k| {
        state = state / 2 + k;
        state
    });
    digest(hash, numbered);
    *hash ^ calls
}

#[device]
#[allow(clippy::double_ended_iterator_last, clippy::manual_contains, reason = "they are tested")]
fn consumers(a: u64, b: u64) -> u64 {
    let mut hash = 0;
    let all = digits(a);
    let values = &all[..(b % 10) as usize];
    let place = |found: Option<(usize, &u64)>| found.map(|(k, _)| k as u64);
    let results = [
        values.iter().min().copied(),
        values.iter().map(|v| v ^ 5).max(),
        place(values.iter().enumerate().min_by_key(|(_, v)| *v % 3)),
        place(values.iter().enumerate().max_by_key(|(_, v)| *v % 3)),
        values.iter().map(|&v| v as f32 - 3.0).max_by(f32::total_cmp).map(|v| v.to_bits().into()),
        values.iter().position(|&v| v == 1).map(|k| k as u64),
        values.iter().rposition(|&v| v == 1).map(|k| k as u64),
        values.iter().copied().reduce(|x, y| x * 3 + y),
        values.iter().find_map(|v| v.checked_sub(5)),
        values.windows(2).map(|pair| pair[0] * pair[1]).last(),
        values.iter().copied().nth(3),
        Some(values.iter().map(|v| v + 1).product()),
        Some(values.iter().copied().fold(b % 9, u64::max) + all.into_iter().fold(9, min)),
        Some(values.iter().any(|&v| v == 7) as u64 + 2 * values.iter().all(|&v| v > 0) as u64),
    ];
    for result in results {
        mix(&mut hash, or_none(result));
    }
    hash
}

/// Takes items from both ends, and then the rest.
#[device]
fn both_ends<I>(hash: &mut u64, pattern: u64, mut items: I)
where
    I: DoubleEndedIterator<Item = u64> + ExactSizeIterator,
{
    for bit in 0..pattern % 4 {
        let item = if pattern >> (2 + bit) & 1 == 1 { items.next() } else { items.next_back() };
        mix(hash, or_none(item) ^ items.len() as u64);
    }
    digest(hash, items);
}

#[device]
fn partly_used(a: u64, b: u64) -> u64 {
    let hash = &mut 0;
    let all = digits(a);
    let values = &all[..(b % 10) as usize];
    both_ends(hash, a, values.iter().copied());
    both_ends(hash, a, all.into_iter().skip(b as usize % 11).step_by(2));
    both_ends(hash, a, (254 - b as u8 % 3..=255).map(u64::from));
    both_ends(
        hash,
        a,
        values.chunks(3).zip(1..4u8).enumerate().map(|(k, (c, n))| c[0] << k ^ n as u64),
    );
    let mut rest = values.iter().peekable();
    while let Some(value) = rest.next() {
        mix(hash, value + rest.peek().map_or(100, |next| **next * 8));
    }
    let mut counted = values.iter().copied().enumerate();
    let found = counted.any(|(_, v)| v > 3);
    digest(hash, counted.map(|(k, v)| k as u64 + v));
    *hash ^ found as u64
}

#[device]
fn slices_and_functions(mut a: u64, mut b: u64) -> u64 {
    let mut hash = 0;
    let mut values = digits(a);
    values.sort_by_key(|v| v % 3);
    digest(&mut hash, values.into_iter());
    values[1..].sort_unstable();
    let sorted = &values[1..(b % 9) as usize + 1];
    let wanted = b >> 4 & 7;
    match sorted.binary_search(&wanted) {
        Ok(index) => mix(&mut hash, sorted[index]),
        Err(index) => mix(&mut hash, 100 + index as u64),
    }
    mix(&mut hash, sorted.partition_point(|&v| v < wanted) as u64 + values.is_sorted() as u64);
    mix(
        &mut hash,
        sorted.split_last().map_or(0, |(last, rest)| last + rest.ends_with(&[0]) as u64),
    );
    let pair: Result<[u64; 2], _> = sorted.try_into();
    mix(&mut hash, pair.map_or(3, |[x, y]| x * 8 + y));
    let narrowed = [
        i8::try_from(a as i64).is_ok(),
        u32::try_from(a as i32).is_ok(),
        i64::try_from(a).is_ok(),
        u128::try_from(b as i8).is_ok(),
        u8::try_from(b as i128 - 3).is_ok(),
    ];
    digest(&mut hash, narrowed.map(u64::from).into_iter());
    let long: [u64; 40] = array::from_fn(|k| a >> k);
    mem::swap(&mut a, &mut b);
    mix(&mut hash, long.map(|v| v ^ a)[(b % 40) as usize] ^ mem::take(&mut a));
    hash ^ a ^ (size_of::<(u8, u32)>() + mem::align_of::<u16>()) as u64
}

#[device_test]
fn adapters_agree_with_the_host(device: &Device) {
    assert_same!(device, adapters);
}

#[device_test]
fn consumers_agree_with_the_host(device: &Device) {
    assert_same!(device, consumers);
}

#[device_test]
fn an_iterator_keeps_what_was_not_taken(device: &Device) {
    assert_same!(device, partly_used);
}

#[device_test]
fn slices_and_free_functions_agree_with_the_host(device: &Device) {
    assert_same!(device, slices_and_functions);
}

#[device_test]
fn a_fault_in_a_built_in_method_has_the_line_of_its_call(_: &Device, queue: &Queue) -> Result<()> {
    let line = line!() + 1;
    let event = queue.enqueue(1, block!(|i| _ = u8::try_from(i + 256).expect("it is small")))?;
    assert_mentions(&error_message(event.wait()), &[&format!("iterators.rs:{line}")]);
    Ok(())
}

#[device_test]
fn a_direction_that_a_device_lacks_is_refused(_: &Device, queue: &Queue) {
    let block = block!(|i| _ = (0..i).flat_map(|k| 0..k).rev().count());
    assert_mentions(&error_message(queue.enqueue(1, block)), &["backwards", "iterators.rs"]);
}
