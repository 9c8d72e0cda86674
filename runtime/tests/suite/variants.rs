//! A large launch runs a variant that is specialised for it, and never one that was specialised for
//! another launch.

use petrary::{Device, Error, Queue, Range, Result, Source, block};
use test_support::device_test;

/// The side of a square range that is large enough for a variant.
const SIDE: usize = 128;

#[device_test]
fn a_check_that_one_launch_could_not_fail_still_stops_the_next(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let values = Vec::from_iter(0..(SIDE * SIDE + 1) as u32);
    let all = device.buffer(&values)?;
    let mut out = device.zeros::<u32>(SIDE * SIDE)?;
    for (len, shift, fits) in [
        (values.len(), 1, true),
        (values.len(), 2, false),
        (values.len() - 1, 1, false),
        (values.len() - 1, 0, true),
    ] {
        let from = all.slice(..len)?;
        let outcome = queue
            .enqueue([SIDE, SIDE], block!(|x, y| out[y * SIDE + x] = from[y * SIDE + x + shift]))?
            .wait();
        assert!(
            if fits { outcome.is_ok() } else { matches!(outcome, Err(Error::Fault { .. })) },
            "{outcome:?}"
        );
        // The first read reports the fault again.
        let found = queue.read(&out).or_else(|_| queue.read(&out))?;
        let expected =
            (shift..).take(SIDE * SIDE).map(|index| values[..len].get(index).copied().unwrap_or(0));
        assert!(found.into_iter().eq(expected), "{len}, {shift}");
    }
    Ok(())
}

#[device_test]
fn groups_offsets_alignment_and_overlap_may_change_between_launches(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "kernel void k(global const uint *a, global uint *out) {
        int i = get_global_id(0) - get_global_offset(0);
        out[i] = get_local_size(0) + get_global_offset(0);
        out[ITEMS + i] = a[i] + a[2 * (ITEMS + i)] + a[2 * (ITEMS + i) + 1];
    }";
    let items = SIDE * SIDE;
    let kernel = device.build(&Source::new("k.cl", text).define("ITEMS", items))?.kernel("k")?;
    for (group, offset, skipped, is_in_place) in
        [(64, 0, 0, false), (32, 0, 1, false), (64, 5, 0, false), (64, 0, 0, true)]
    {
        let [a, out] = [(); 2].map(|()| {
            device.buffer(&vec![1u32; 4 * items + skipped]).unwrap().slice(skipped..).unwrap()
        });
        let range = Range::from(items).in_groups_of(group).starting_at(offset);
        // SAFETY: each buffer has four values for each work-item.
        unsafe { queue.launch(range, &kernel, &[if is_in_place { &out } else { &a }, &out]) }?;
        let first = (group + offset) as u32;
        let expected = [first, 2 + if is_in_place { first } else { 1 }, 1, 1]
            .map(|value| vec![value; items])
            .concat();
        assert!(queue.read(&out)? == expected, "{group}, {offset}, {skipped}, {is_in_place}");
    }
    Ok(())
}

/// On `cpu`, each row length has code of its own vector width.
#[device_test]
fn short_rows_may_change_between_launches(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global uint *out) { out[get_global_id(0)] += get_global_id(0); }";
    let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    for (items, group) in
        [(7, 1), (3 * SIDE * SIDE, 3), (SIDE * SIDE, 8), (SIDE * SIDE, 1), (64, 64)]
    {
        let out = device.zeros::<u32>(items + 32)?;
        // SAFETY: there is a word for each work-item.
        unsafe { queue.launch(Range::from(items).in_groups_of(group), &kernel, &[&out]) }?;
        assert!(queue.read(&out)?.into_iter().eq((0..items as u32).chain([0; 32])), "{group}");
    }
    Ok(())
}

#[device_test]
fn a_sequence_gets_its_checks_back_when_a_new_value_breaks_their_proof(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let items = SIDE * SIDE;
    let from = device.buffer(&Vec::from_iter(0..items as u32 + 1))?;
    let mut out = device.zeros::<u32>(items)?;
    let shift = 0usize;
    let mut sequence = queue.sequence();
    let step = sequence.enqueue(items, block!(|i| out[i] = from[i + shift]))?;
    for shift in [0usize, 2, 1] {
        sequence.set(step, "shift", &shift)?;
        let outcome = sequence.replay()?.wait();
        if shift == 2 {
            assert!(
                matches!(outcome, Err(Error::Fault { .. })) && queue.read(&out).is_err(),
                "{outcome:?}"
            );
        } else {
            assert!(queue.read(&out)?.into_iter().eq((shift as u32..).take(items)), "{shift}");
        }
    }
    Ok(())
}
