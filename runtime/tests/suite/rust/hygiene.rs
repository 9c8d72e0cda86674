//! Device code that `macro_rules!` generates follows Rust's hygiene.

use petrary::{Device, Queue, Result, block, device, enqueue};
use test_support::{assert_mentions, device_test, error_message};

#[device_test]
fn a_macros_variables_are_apart_from_its_callers(device: &Device, queue: &Queue) -> Result<()> {
    macro_rules! scaled {
        ($queue:expr, $x:ident, |$v:ident| $body:expr) => {{
            let (k, scale) = (1000u32, 2u32);
            $queue.enqueue(
                $x.len(),
                block!(|i| {
                    let (first, $v) = (7, $x[i]);
                    enqueue(1, |_| $x[i] = k * $body + first * scale);
                }),
            )
        }};
    }
    let mut x = device.buffer(&[2u32])?;
    let scale = 10;
    let i = 1;
    scaled!(queue, x, |k| k + i)?;
    assert_eq!(queue.read(&x)?, [3014]);
    scaled!(queue, x, |first| first % 10 + scale)?;
    assert_eq!(queue.read(&x)?, [14_014]);
    Ok(())
}

macro_rules! function {
    ($label:lifetime, $total:ident, $jump:expr, $sum:expr, $negative:expr) => {
        #[device]
        fn made_by_macro(mut $total: i32) -> i32 {
            let mut total = 0;
            $label: for _ in 0..3 {
                'rows: for column in 0..3 {
                    total += 1;
                    $total += 10;
                    if column == 1 && total < 3 {
                        continue 'rows;
                    } else if column == 2 {
                        $jump;
                    }
                }
            }
            total * $sum + $negative.abs()
        }
    };
}
function!('rows, total, break 'rows, total + 1, -total);

#[device_test]
fn labels_and_operands_keep_their_meaning_on_host_and_device(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    assert_eq!(made_by_macro(5), 3 * 36 + 35);
    let mut x = device.buffer(&[5])?;
    queue.enqueue(1, block!(|i| x[i] = made_by_macro(x[i])))?;
    assert_eq!(queue.read(&x)?, [3 * 36 + 35]);
    Ok(())
}

#[device_test]
fn a_format_names_the_variables_of_where_it_was_written(device: &Device, queue: &Queue) {
    macro_rules! show {
        ($queue:expr, $format:literal) => {
            $queue.enqueue(
                1,
                block!(|i| {
                    let n = i + 1;
                    println!("own {n}");
                    println!($format);
                }),
            )
        };
    }
    let printed = super::programs::output_of(device, || {
        let n = 50;
        show!(queue, "caller's {n}")?.wait()
    });
    let Some(text) = printed else { return };
    assert_mentions(&text, &["own 1\ncaller's 50\n"]);
}

#[device]
fn twice(x: u32) -> u32 {
    2 * x
}

#[device_test]
fn what_hides_a_device_function_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(1)?;
    let by_variable = {
        let twice = |x: u32| x + 1;
        error_message(queue.enqueue(1, block!(|i| x[i] = twice(3))))
    };
    let by_function = {
        use petrary::group::*;
        fn sum(x: u32) -> u32 {
            x + 1
        }
        error_message(queue.enqueue(1, block!(|i| x[i] = sum(3))))
    };
    assert_mentions(&by_variable, &["closure", "lacks `#[device]`", "hygiene.rs"]);
    assert_mentions(&by_function, &["sum`", "lacks `#[device]`"]);
    Ok(())
}
