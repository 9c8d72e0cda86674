//! Sub-groups in blocks.

use petrary::{Device, Queue, Range, Result, atomic, bf16, block, f16, group, sub_group};
use test_support::{assert_mentions, device_test, error_message};

#[device_test(also(cuda_variants))]
fn sub_groups_cover_their_group(device: &Device, queue: &Queue) -> Result<()> {
    let mut sums = device.zeros::<u32>(3)?;
    let block = block!(|i| {
        let (me, size, mine) = (sub_group::local_id(), sub_group::size(), i as u32 + (1 << 31));
        let (least, greatest) = (sub_group::min(mine), sub_group::max(mine));
        assert_eq!(sub_group::broadcast(mine, size - 1), greatest);
        assert_eq!((sub_group::prefix_sum(1), least + me as u32), (me, mine));
        assert!(
            sub_group::any(me == 0)
                && sub_group::all(me < size)
                && sub_group::id() < sub_group::count()
        );
        let sum = sub_group::sum(i as u32);
        if me == 0 {
            atomic::fetch_add(&mut sums[group::id()[0]], sum);
        }
    });
    queue.enqueue(Range::from(100).in_groups_of(40), block)?;
    assert_eq!(queue.read(&sums)?, [0..40, 40..80, 80..100].map(Iterator::sum::<u32>));
    Ok(())
}

#[device_test(also(cuda_variants))]
fn reductions_and_scans_follow_their_types(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<[u32; 8]>(22)?;
    let block = block!(|i| {
        sub_group::require_size(8);
        let x = i as u32;
        out[i] = [
            sub_group::inclusive_product(x | 1),
            sub_group::inclusive_max(x.wrapping_sub(3)),
            sub_group::min(x as i32 - 9) as u32,
            sub_group::clustered_or(1 << x, 4),
            sub_group::inclusive_xor(x) + sub_group::and(x),
            sub_group::sum(f16::from_f32(x as f32)).to_f32() as u32,
            sub_group::clustered_max(bf16::from_f32(x as f32), 2).to_f32() as u32,
            sub_group::ballot(i % 3 == 0) as u32 * 2 + u32::from(sub_group::all_equal(x / 4 % 4)),
        ];
    });
    queue.enqueue(Range::from(22).in_groups_of(22), block)?;
    for (x, found) in (0u32..).zip(queue.read(&out)?) {
        let cluster = |size| (x - x % size..22).take(size as usize);
        let so_far = || x - x % 8..=x;
        let votes: u32 = cluster(8).filter(|y| y % 3 == 0).map(|y| 1 << (y % 8)).sum();
        let expected = [
            so_far().map(|y| y | 1).fold(1, u32::wrapping_mul),
            so_far().map(|y| y.wrapping_sub(3)).max().unwrap(),
            (x - x % 8).wrapping_sub(9),
            cluster(4).map(|y| 1 << y).sum(),
            so_far().fold(0, |a, b| a ^ b) + cluster(8).fold(!0, |a, b| a & b),
            cluster(8).sum(),
            x | 1,
            votes * 2,
        ];
        assert_eq!(found, expected, "work-item {x}");
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
fn shuffles_move_any_data_or_keep_the_own(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<[u32; 7]>(14)?;
    let block = block!(|i| {
        sub_group::require_size(8);
        let x = i as u32;
        let (is_odd, wide) = sub_group::shuffle_xor((i % 2 == 1, (i as u128) << 90), 3);
        let mut long = [0u8; 41];
        long[40] = i as u8;
        out[i] = [
            u32::from(is_odd) + 2 * (wide >> 90) as u32,
            sub_group::shuffle(x, 15),
            sub_group::shuffle_up(x, 2),
            sub_group::shuffle_down(x, i % 4),
            sub_group::shuffle_down(x, 1 << 32),
            sub_group::rotate(long, 5)[40].into(),
            sub_group::broadcast_first(Some(x)).unwrap_or(99) * 2 + u32::from(sub_group::elect()),
        ];
    });
    queue.enqueue(Range::from(14).in_groups_of(14), block)?;
    for (x, found) in (0u32..).zip(queue.read(&out)?) {
        let lane = x % 8;
        let first = x - lane;
        let from = |lane: u32| if lane < 8 && first + lane < 14 { first + lane } else { x };
        let expected = [
            from(lane ^ 3) % 2 + 2 * from(lane ^ 3),
            from(7),
            from(lane.checked_sub(2).unwrap_or(8)),
            from(lane + x % 4),
            x,
            from((lane + 5) % 8),
            first * 2 + u32::from(lane == 0),
        ];
        assert_eq!(found, expected, "work-item {x}");
    }
    Ok(())
}

#[device_test]
fn only_the_lanes_of_a_branch_take_part(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<[u32; 2]>(100)?;
    let block = block!(|i| {
        if i % 3 != 0 {
            out[i] = [sub_group::sum(1), sub_group::shuffle_down(i as u32, 1)];
        }
    });
    queue.enqueue(Range::from(100).in_groups_of(100), block)?;
    let size = device.limits().sub_group_size;
    for (x, found) in (0u32..).zip(queue.read(&out)?).filter(|(x, _)| x % 3 != 0) {
        let members = || (x - x % size..100).take(size as usize).filter(|y| y % 3 != 0);
        let next = members().find(|&y| y == x + 1).unwrap_or(x);
        assert_eq!(found, [members().count() as u32, next], "work-item {x}");
    }
    Ok(())
}

#[device_test(only(cpu))]
fn sizes_must_be_constants_that_agree(_device: &Device, queue: &Queue) {
    let size = 8usize;
    let message = error_message(queue.enqueue(1, block!(|_| sub_group::require_size(size))));
    assert_mentions(&message, &["1, 4, 8, 16 or 32", "`const`"]);
    let both = block!(|_| {
        sub_group::require_size(4);
        sub_group::require_size(16);
    });
    assert_mentions(&error_message(queue.enqueue(1, both)), &["of 16", "requires 4"]);
    let uneven = block!(|i| _ = sub_group::clustered_sum(i, 3));
    assert_mentions(&error_message(queue.enqueue(1, uneven)), &["power of two"]);
}

#[device_test(except(cpu))]
fn sizes_beyond_the_hardwares_are_refused_in_branches(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut out = device.zeros::<usize>(64)?;
    let block = block!(|i| {
        sub_group::require_size(32);
        if i % 2 == 0 {
            out[i] = sub_group::sum(1);
        }
    });
    let outcome = queue.enqueue(Range::from(64).in_groups_of(64), block);
    if device.limits().sub_group_size < 32 {
        assert_mentions(&error_message(outcome), &["requires sub-groups of 32", "only some"]);
    } else {
        assert_eq!(queue.read(&out)?[62], 16);
    }
    Ok(())
}
