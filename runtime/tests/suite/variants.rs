//! Large launches run code that counts on them, and never code that counts on another.

use petrary::{Error, Range, Source, block};

use crate::support::DEVICES;

/// Large enough for a variant.
const SIDE: usize = 128;

#[test]
fn a_check_that_one_launch_could_not_fail_still_stops_the_next() {
    for device in DEVICES.iter() {
        let queue = device.queue().unwrap();
        let values = Vec::from_iter(0..(SIDE * SIDE + 1) as u32);
        let all = device.buffer(&values).unwrap();
        let mut out = device.zeros::<u32>(SIDE * SIDE).unwrap();
        for (len, shift, fits) in [
            (values.len(), 1, true),
            (values.len(), 2, false),
            (values.len() - 1, 1, false),
            (values.len() - 1, 0, true),
        ] {
            let from = all.slice(..len).unwrap();
            let outcome = queue
                .enqueue(
                    [SIDE, SIDE],
                    block!(|x, y| out[y * SIDE + x] = from[y * SIDE + x + shift]),
                )
                .unwrap()
                .wait();
            assert!(
                if fits { outcome.is_ok() } else { matches!(outcome, Err(Error::Fault { .. })) },
                "{device}: {outcome:?}"
            );
            // The first read reports the fault again.
            let found = queue.read(&out).or_else(|_| queue.read(&out)).unwrap();
            let expected = (shift..)
                .take(SIDE * SIDE)
                .map(|index| values[..len].get(index).copied().unwrap_or(0));
            assert!(found.into_iter().eq(expected), "{device}: {len}, {shift}");
        }
    }
}

#[test]
fn groups_offsets_alignment_and_overlap_may_change_between_launches() {
    let text = "kernel void k(global const uint *a, global uint *out) {
        int i = get_global_id(0) - get_global_offset(0);
        out[i] = get_local_size(0) + get_global_offset(0);
        out[ITEMS + i] = a[i] + a[2 * (ITEMS + i)] + a[2 * (ITEMS + i) + 1];
    }";
    let items = SIDE * SIDE;
    for device in DEVICES.iter() {
        let queue = device.queue().unwrap();
        let kernel = device
            .build(&Source::new("k.cl", text).define("ITEMS", items))
            .unwrap()
            .kernel("k")
            .unwrap();
        for (group, offset, skipped, is_in_place) in
            [(64, 0, 0, false), (32, 0, 1, false), (64, 5, 0, false), (64, 0, 0, true)]
        {
            let [a, out] = [(); 2].map(|()| {
                device.buffer(&vec![1u32; 4 * items + skipped]).unwrap().slice(skipped..).unwrap()
            });
            let range = Range::from(items).in_groups_of(group).starting_at(offset);
            // SAFETY: each buffer has four values for each work-item.
            unsafe { queue.launch(range, &kernel, &[if is_in_place { &out } else { &a }, &out]) }
                .unwrap();
            let first = (group + offset) as u32;
            let expected = [first, 2 + if is_in_place { first } else { 1 }, 1, 1]
                .map(|value| vec![value; items])
                .concat();
            assert!(
                queue.read(&out).unwrap() == expected,
                "{device}: {group}, {offset}, {skipped}, {is_in_place}"
            );
        }
    }
}

/// On `cpu`, each has code of its own width.
#[test]
fn short_rows_may_change_between_launches() {
    let text = "kernel void k(global uint *out) { out[get_global_id(0)] += get_global_id(0); }";
    for device in DEVICES.iter() {
        let queue = device.queue().unwrap();
        let kernel = device.build(&Source::new("k.cl", text)).unwrap().kernel("k").unwrap();
        for (items, group) in
            [(7, 1), (3 * SIDE * SIDE, 3), (SIDE * SIDE, 8), (SIDE * SIDE, 1), (64, 64)]
        {
            let out = device.zeros::<u32>(items + 32).unwrap();
            // SAFETY: there is a word for each work-item.
            unsafe { queue.launch(Range::from(items).in_groups_of(group), &kernel, &[&out]) }
                .unwrap();
            assert!(
                queue.read(&out).unwrap().into_iter().eq((0..items as u32).chain([0; 32])),
                "{device}: {group}"
            );
        }
    }
}

#[test]
fn a_sequence_gets_its_checks_back_when_a_new_value_breaks_their_proof() {
    for device in DEVICES.iter() {
        let queue = device.queue().unwrap();
        let items = SIDE * SIDE;
        let from = device.buffer(&Vec::from_iter(0..items as u32 + 1)).unwrap();
        let mut out = device.zeros::<u32>(items).unwrap();
        let shift = 0usize;
        let mut sequence = queue.sequence();
        let step = sequence.enqueue(items, block!(|i| out[i] = from[i + shift])).unwrap();
        for shift in [0usize, 2, 1] {
            sequence.set(step, "shift", &shift).unwrap();
            let outcome = sequence.replay().unwrap().wait();
            if shift == 2 {
                assert!(
                    matches!(outcome, Err(Error::Fault { .. })) && queue.read(&out).is_err(),
                    "{device}"
                );
            } else {
                assert!(
                    queue.read(&out).unwrap().into_iter().eq((shift as u32..).take(items)),
                    "{device}: {shift}"
                );
            }
        }
    }
}
