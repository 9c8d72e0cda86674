//! `#[device]` functions and methods, from this crate and another, give the same results as on the
//! host.

use device_library::Halve;
use device_library::horner as polynomial;
use petrary::{Device, Queue, Result, Scalar, block, device};
use test_support::{assert_mentions, device_test, error_message};

use crate::support::assert_agree;

#[device_test]
fn a_generic_function_from_another_crate_serves_two_types(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let ints = [2, -3, 5];
    let floats = [0.5f32, 4.0];
    let int_buffer = device.buffer(&ints)?;
    let float_buffer = device.buffer(&floats)?;
    let mut out = device.zeros::<f32>(8)?;
    queue.enqueue(
        8,
        block!(|i| {
            let whole =
                polynomial(&int_buffer, i as i32) + device_library::horner::<i32>(&int_buffer, -1);
            out[i] =
                whole as f32 + device_library::polynomials::horner(&float_buffer[..], i as f32);
        }),
    )?;
    let expected =
        |i| (polynomial(&ints, i) + polynomial(&ints, -1)) as f32 + polynomial(&floats, i as f32);
    assert_eq!(queue.read(&out)?, Vec::from_iter((0..8).map(expected)));
    Ok(())
}

#[device]
fn eighth<T: Halve>(x: T) -> (T, T) {
    (T::halve(x.quarter()), T::one())
}

#[device_test]
fn a_trait_from_another_crate_serves_two_types(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, [-7, 0, 9, 100], |x: i32, y| -> f32 {
        let (small, one) = eighth(y as f32);
        (x.halve() + 100 * x.quarter() + eighth(y).0 + <i32 as Halve>::one()) as f32
            + (y as f32).quarter()
            + small * one
    });
    Ok(())
}

#[device]
trait Root {
    fn sqrt(self) -> Self;
}

#[device]
impl Root for f32 {
    /// The inherent method takes precedence, so this call is not recursive.
    fn sqrt(self) -> Self {
        -self.sqrt()
    }
}

struct Shift<const BY: u32>;

#[device]
impl<const BY: u32> Shift<BY> {
    #[inline(never)]
    fn apply<T: Scalar + Root>(mut x: u32, root: T) -> (u32, T) {
        x <<= BY;
        (x, root.sqrt())
    }
}

#[device_test]
fn methods_resolve_as_on_the_host(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, [1, 4, 16], |x: u32, y| -> f32 {
        let ((a, b), (c, _)) = (Shift::<1>::apply(x, y as f32), Shift::<5>::apply(y, 1.0f32));
        (a + c) as f32 + (100.0 * b + 1000.0 * (x as f32).sqrt()).round_ties_even()
    });
    Ok(())
}

#[device]
#[inline(never)]
fn first_above(values: &[u8], limit: u8) -> usize {
    let mut k = 0;
    loop {
        if k == values.len() || values[k] > limit {
            return k;
        }
        k += 1;
    }
}

#[device]
fn mark(marks: &mut [u8], at: usize, with: u8) {
    if at >= first_above(marks, 200) {
        return;
    }
    marks[at] = with;
}

#[device_test]
fn slices_are_passed_to_real_calls(device: &Device, queue: &Queue) -> Result<()> {
    let values = device.buffer(&[1u8, 5, 3, 9])?;
    let mut marks = device.buffer(&[0u8, 0, 0, 0, 255, 0])?;
    queue.enqueue(
        6,
        block!(|i| mark(&mut marks, i, first_above(&values, 3 * i as u8) as u8 + 10)),
    )?;
    assert_eq!(queue.read(&marks)?, [10, 11, 13, 14, 255, 0]);
    Ok(())
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial_before(n) }
}

#[device]
fn factorial_before(n: u32) -> u32 {
    factorial(n - 1)
}

#[device_test]
fn recursion_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u32>(1)?;
    let message = error_message(queue.enqueue(1, block!(|i| out[i] = factorial(3))));
    assert_mentions(&message, &["`factorial`", "recursion", "device_functions.rs"]);
    Ok(())
}

type Point = (f32, f32);

const ORIGIN: Point = (1.0, -2.0);

#[device]
fn moved(from: &Point, by: Point) -> Point {
    let mut to: Point = *from;
    to.0 += by.0;
    to.1 += by.1;
    to
}

#[device]
trait Distance {
    fn abs(self) -> Self;
}

#[device]
impl Distance for u32 {
    fn abs(self) -> Self {
        self.abs_diff(10)
    }
}

#[device_test]
fn an_alias_may_name_a_tuple_and_a_trait_may_have_a_method_that_the_type_lacks(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    assert_agree!(device, queue, [1, 4, 16], |x: u32, y| -> f32 {
        let (right, down) = moved(&ORIGIN, (x.abs() as f32, y as f32));
        100.0 * right + down
    });
    Ok(())
}
