//! Steps that fail on purpose. Each uses its own buffers, and must give its own kind of error.

use fastrand::Rng;
use petrary::{Buffer, Error, Event, Queue, Result, Signal, Source, block};

use crate::kernels::{self, GROUP, KNOWN};

/// Accepts the error of a deliberate failure that nobody waited for. Any other error fails the
/// test.
pub fn assert_intended(error: &Error) {
    assert!(matches!(error, Error::Fault { .. } | Error::Cancelled { .. }), "{error}");
}

pub fn cause_one(random: &mut Rng, queue: &Queue) -> Result<()> {
    let device = queue.device();
    let number = random.u32(..);
    let mut values = device.zeros::<u32>(GROUP)?;
    let build = |text: String| device.build(&Source::new("wrong.cl", text))?.kernel("k");
    match random.u32(..8) {
        0 => assert!(matches!(
            build(format!("kernel void k() {{ unknown_{number}; }}")),
            Err(Error::Build { .. })
        )),
        1 => {
            let text = format!(
                "kernel void k(global int *x) {{ local int big[1 << 26]; big[x[0]] = {number}u; \
                 *x = big[x[1]]; }}"
            );
            assert!(matches!(build(text), Err(Error::Build { .. })));
        }
        2 => assert!(matches!(device.zeros::<u32>(usize::MAX / 8), Err(Error::OutOfMemory { .. }))),
        3 => {
            let kernel = device.build(&kernels::source(KNOWN))?.kernel("k")?;
            assert!(matches!(
                // SAFETY: the launch is rejected, since it has one argument too many.
                unsafe { queue.launch(GROUP, &kernel, &[&values, &number]) },
                Err(Error::Invalid { .. })
            ));
        }
        4 => {
            let signal = Signal::new();
            let held = kernels::add_in_children(
                &queue.with_room_for_children(4096).after([signal.event()]),
                &mut values,
                1,
            )?;
            kernels::add(queue, &mut values, 1)?;
            drop(signal);
            maybe_check_error(random, queue, &held, &values, |error| {
                matches!(error, Error::Cancelled { .. })
            });
        }
        5 => {
            let overfull =
                kernels::add_in_children(&queue.with_room_for_children(8), &mut values, 1)?;
            maybe_check_error(random, queue, &overfull, &values, |error| {
                matches!(error, Error::Fault { .. })
            });
        }
        _ => {
            let stray =
                queue.enqueue(kernels::over(&values), block!(|i| values[i + 1] = number))?;
            kernels::add(queue, &mut values, 1)?;
            maybe_check_error(random, queue, &stray, &values, |error| {
                matches!(error, Error::Fault { .. })
            });
        }
    }
    Ok(())
}

/// Picks at random whether to get the error from the event, from the buffer, or not at all.
#[track_caller]
fn maybe_check_error(
    random: &mut Rng,
    queue: &Queue,
    event: &Event,
    values: &Buffer<u32>,
    is_right: fn(&Error) -> bool,
) {
    let outcome = match random.u32(..3) {
        0 => event.wait(),
        1 => queue.read(values).map(drop),
        _ => return,
    };
    assert!(outcome.as_ref().is_err_and(is_right), "on {}: {outcome:?}", queue.device());
}
