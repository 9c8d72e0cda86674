//! `enqueue` within device code.

use petrary::{Device, Queue, Result, atomic, block, device, enqueue, enqueue_in_groups, group};
use test_support::{assert_mentions, device_test, error_message};

#[device]
#[derive(Clone, Copy)]
struct Brush {
    ink: i16,
    is_wet: bool,
    bristles: [u8; 40],
}

#[device_test]
fn a_child_has_its_own_range_and_copies_of_what_it_captured(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let lens = device.buffer(&[3, 0, 5])?;
    let mut out = device.zeros::<[i32; 10]>(3)?;
    let brush = Brush { ink: -2, is_wet: true, bristles: std::array::from_fn(|k| k as u8) };
    let block = block!(|i| {
        let (mut own, row) = (brush, &mut out[i]);
        own.ink *= i as i16 + 1;
        row[9] = 7;
        enqueue((lens[i], 2), move |(x, y)| {
            if own.is_wet && x + y > 0 {
                let known = 1000 * (lens[i] == group::global_size()[0]) as i32;
                row[5 * y + x] += known + i32::from(own.ink) * i32::from(own.bristles[x + 30 * y]);
            }
        });
        own.ink = 0;
        enqueue(own.ink as usize, |_| out[0][0] = 99);
    });
    queue.enqueue(3, block)?;
    let rows = [
        [0, 998, 996, 0, 0, 940, 938, 936, 0, 7],
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 7],
        [0, 994, 988, 982, 976, 820, 814, 808, 802, 803],
    ];
    assert_eq!(queue.read(&out)?, rows);
    Ok(())
}

#[device]
fn label(part: &mut [u32], path: u32) {
    match part {
        [] => {}
        [only] => *only = path,
        _ => enqueue(2, |side| {
            let (left, right) = part.split_at_mut(part.len() / 3 + 1);
            label(if side == 0 { left } else { right }, path * 2 + side as u32);
        }),
    }
}

#[device_test]
fn a_function_enqueues_itself_to_any_depth(device: &Device, queue: &Queue) -> Result<()> {
    let mut expected = [0; 200];
    label(&mut expected, 1);
    let mut out = device.zeros::<u32>(200)?;
    queue.enqueue(1, block!(|| label(&mut out, 1)))?;
    assert_eq!(queue.read(&out)?, expected);
    Ok(())
}

#[device_test]
fn children_have_groups_and_closures_nest(device: &Device, queue: &Queue) -> Result<()> {
    let mut sums = device.zeros::<[u32; 3]>(2)?;
    let block = block!(|i| enqueue_in_groups(10 + i, 4, |j| {
        let (sum, [own, ..]) = (group::sum(j as u32), group::id());
        if group::local_id()[0] == 0 {
            enqueue(2, |_| _ = atomic::fetch_add(&mut sums[i][own], sum));
        }
    }));
    queue.enqueue(2, block)?;
    assert_eq!(queue.read(&sums)?, [[12, 44, 34], [12, 44, 54]]);
    Ok(())
}

#[device]
fn copy_later(from: &[u32], to: &mut [u32]) {
    enqueue(from.len(), |k| to[k] = from[k]);
}

#[device_test]
fn what_goes_wrong_with_a_child_reaches_the_host(device: &Device, queue: &Queue) -> Result<()> {
    let out = || device.zeros::<u32>(2);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let mut e = out()?;
    let small = queue.with_room_for_children(256);
    let blocks = [
        (block!(|i| enqueue(1, |_| a[0] = i as u32)), "full"),
        (
            block!(|i| if i == 0 {
                enqueue(3, |j| b[j] = 1)
            }),
            "index is 2",
        ),
        (block!(|i| enqueue_in_groups(1, i / 999, |j| c[j] = 1)), "groups"),
    ];
    for (block, word) in blocks {
        assert_mentions(&error_message(small.enqueue(500, block)?.wait()), &[word, "children.rs"]);
    }
    let private = block!(|i| copy_later(&[i as u32, 1], &mut d));
    assert_mentions(
        &error_message(queue.enqueue(1, private)),
        &["`from`", "private", "children.rs"],
    );
    let changed = block!(|i| {
        let mut own = [0; 2];
        enqueue(2, |j| own[j] = 1);
        e[i] = own[i];
    });
    assert_mentions(
        &error_message(queue.enqueue(1, changed)),
        &["cannot be changed", "children.rs"],
    );
    Ok(())
}
