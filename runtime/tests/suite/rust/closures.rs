//! Closures and functions as values.

use petrary::{Device, Queue, Result, block, device, enqueue};
use test_support::{assert_mentions, device_test, error_message};

use super::{assert_same, mix};

#[device]
fn twice<T>(f: impl Fn(T) -> T, value: T) -> T {
    f(f(value))
}

#[device]
fn repeat<F: FnMut(u64)>(count: u64, mut f: F) {
    for k in 0..count {
        f(k);
    }
}

#[device]
fn once<R>(f: impl FnOnce() -> R) -> R {
    f()
}

#[device]
fn count_where(values: &[u64], test: impl Fn(&u64) -> bool + Copy) -> u64 {
    let again = test;
    let mut count = 0;
    for value in values {
        count += u64::from(test(value) && again(value));
    }
    count
}

#[device]
fn table<const N: usize>(f: &impl Fn(usize) -> u64) -> [u64; N] {
    let mut values = [0; N];
    for (k, value) in values.iter_mut().enumerate() {
        *value = f(k);
    }
    values
}

#[device]
fn scrambled(value: u64) -> u64 {
    value.rotate_left(9) ^ 0x55
}

mod nested {
    #[petrary::device]
    pub fn halved(value: u64) -> u64 {
        value / 2
    }
}

#[device]
struct Scaled<F> {
    f: F,
    factor: u64,
}

#[device]
impl<F: Fn(u64) -> u64> Scaled<F> {
    fn at(&self, value: u64) -> u64 {
        (self.f)(value).wrapping_mul(self.factor)
    }

    fn then(&self, value: u64, next: impl Fn(&u64) -> u64) -> u64 {
        next(&self.at(value))
    }
}

#[device]
fn borrowing(a: u64, b: u64) -> u64 {
    let mut hash = 0;
    let mut values = [a, b, a ^ b];
    let offset = |value: u64| value.wrapping_add(a);
    let mut add = |value| mix(&mut hash, offset(value));
    add(b);
    repeat(b % 5, &mut add);
    repeat(3, |k| values[k as usize] ^= offset(k));
    let first_odd = |values: &[u64]| {
        for &value in values {
            if value % 2 == 1 {
                return value;
            }
        }
        0
    };
    add(first_odd(&values));
    add(count_where(&values, |value| value.count_ones() > 3));
    add(twice(|value| twice(|inner| inner ^ value.wrapping_mul(b), value + 1), a / 2));
    let squares: [u64; 40] = table(&|k| offset(k as u64 * k as u64));
    add(once(|| squares[(a % 40) as usize]));
    hash
}

#[device]
fn moving(a: u64, b: u64) -> u64 {
    let mut hash = 0;
    let mut state = a;
    let mut next = move || {
        state = scrambled(state).wrapping_add(b);
        state
    };
    state = 7;
    mix(&mut hash, next());
    let mut fork = next;
    mix(&mut hash, next() ^ next());
    mix(&mut hash, fork());
    mix(&mut hash, once(next));
    mix(&mut hash, next());
    let mut long = [a; 50];
    let mut bump = move |k: u64| -> u64 {
        long[(k % 50) as usize] ^= b;
        long[3]
    };
    mix(&mut hash, bump(3) ^ bump(a) ^ long[3]);
    hash ^ state
}

#[device]
fn functions(a: u64, b: u64) -> u64 {
    #[allow(non_upper_case_globals, reason = "its name could be a function's")]
    const step: u64 = 3;
    let scaled = Scaled { f: |value: u64| value ^ b, factor: a };
    let adding = |term: u64| move |value: u64| value.wrapping_add(term);
    let [plus_a, plus_b] = [adding(a), adding(b)];
    twice(scrambled, plus_a(1).rotate_left(3) ^ plus_b(2))
        ^ twice(nested::halved, b)
        ^ twice(u64::swap_bytes, step)
        ^ scaled.at(5)
        ^ scaled.then(b, |value| value.reverse_bits())
}

#[device_test]
fn closures_and_functions_are_values(device: &Device) {
    assert_same!(device, borrowing);
    assert_same!(device, moving);
    assert_same!(device, functions);
}

#[device_test]
fn a_closure_in_a_block_reaches_its_captures(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1u64, 2, 3])?;
    let mut out = device.zeros::<u64>(4)?;
    let weights = [10, 100];
    // The variable has the name of a module.
    let nested = 4;
    let block = block!(|i| {
        let at = |k: usize| x[k] * weights[k % 2];
        let mut set = |k, value| out[k] = value;
        set(i, at(i) + at(i + 1) + twice(scrambled, nested));
        enqueue(1, |_| {
            let doubled = |value| 2 * value;
            out[2 + i] = twice(doubled, x[i]);
        });
    });
    queue.enqueue(2, block)?;
    let rest = twice(scrambled, nested);
    assert_eq!(queue.read(&out)?, [210 + rest, 230 + rest, 4, 8]);
    Ok(())
}

#[device_test]
fn a_fault_in_a_closure_has_its_line(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.buffer(&[1u64])?;
    let line = line!() + 2;
    let block = block!(|i| {
        let at = |k: usize| x[k];
        x[i] = at(1);
    });
    let message = error_message(queue.enqueue(1, block)?.wait());
    assert_mentions(&message, &[&format!("closures.rs:{line}"), "index"]);
    Ok(())
}

#[device_test]
fn a_closures_type_is_not_used_before_the_closure(_: &Device, queue: &Queue) {
    let block = block!(|i| {
        let mut chosen = None;
        if i == 0 {
            chosen = Some(|| i);
        }
        _ = chosen;
    });
    assert_mentions(&error_message(queue.enqueue(1, block)), &["before that closure is made"]);
}

#[device_test]
fn a_closure_returns_closures_to_an_adapter(device: &Device) {
    #[device]
    fn nested_maps(a: u64, b: u64) -> u64 {
        let triples = (0..a % 5).flat_map(|i| {
            let kept = (0..4).filter(move |j| (i + j) % 3 != b % 3);
            kept.flat_map(move |j| (0..j).map(move |k| i * 16 + j * 4 + k))
        });
        let scales = [1, 2, 3].map(|factor| move |value: u64| value % 7 * factor);
        triples.fold(scales[(b % 3) as usize](a), |hash, value| hash.wrapping_mul(31) ^ value)
    }
    assert_same!(device, nested_maps);
}
