//! Shared memory, barriers and atomics.

use petrary::{Device, Queue, Range, Result, atomic, block, device, group};
use test_support::{assert_mentions, device_test, error_message};

fn random_words(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..count).map(|_| random.u32(..)).collect()
}

#[device]
fn tree_sum<const N: usize>(value: u32) -> u32 {
    let (mut sums, me) = (group::shared::<[u32; N]>(), group::local_id()[0]);
    sums[me] = value;
    let mut step = N / 2;
    while step > 0 {
        group::barrier();
        if me < step {
            sums[me] = sums[me].wrapping_add(sums[me + step]);
        }
        step /= 2;
    }
    group::barrier();
    sums[0]
}

#[device_test(also(cuda_variants))]
fn shared_memory_starts_as_zeros_even_where_the_last_group_is_short(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let values = random_words(150);
    let sum = |chunk: &[u32]| chunk.iter().fold(0u32, |sum, value| sum.wrapping_add(*value));
    assert_eq!(tree_sum::<64>(7), 7);
    let x = device.buffer(&values)?;
    let mut out = device.zeros::<[u32; 2]>(3)?;
    let block = block!(|i| {
        for k in 0..2 {
            out[group::id()[0]][k] = tree_sum::<64>(if k == 0 { x[i] } else { 1 });
        }
    });
    queue.enqueue(Range::from(150).in_groups_of(64), block)?;
    assert_eq!(
        queue.read(&out)?,
        Vec::from_iter(values.chunks(64).map(|chunk| [sum(chunk), chunk.len() as u32]))
    );
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_work_item_knows_its_group(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<[[usize; 3]; 6]>(15)?;
    let block = block!(|x, y| {
        out[y * 5 + x] = [
            group::global_id(),
            group::global_size(),
            group::local_id(),
            group::size(),
            group::id(),
            group::count(),
        ];
    });
    queue.enqueue(Range::from([5, 3]).in_groups_of([2, 3]), block)?;
    let expected =
        |(x, y)| [[x, y, 0], [5, 3, 1], [x % 2, y, 0], [2 - x / 4, 3, 1], [x / 2, 0, 0], [3, 1, 1]];
    assert_eq!(queue.read(&out)?, Vec::from_iter((0..15).map(|k| (k % 5, k / 5)).map(expected)));
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_group_combines_its_values_and_decides_together(device: &Device, queue: &Queue) -> Result<()> {
    let values = random_words(50);
    let x = device.buffer(&values)?;
    let mut out = device.zeros::<[u32; 7]>(50)?;
    let block = block!(|i| {
        let (mut rest, mut rounds) = (x[i] >> 24, 0);
        while group::any(rest > 0) {
            (rest, rounds) = (rest / 2, rounds + 1);
        }
        let (third, _) = group::broadcast((x[i], i), 2);
        let least = if group::max(x[i]) > third { group::min(x[i]) } else { 0 };
        let all = group::all(x[i] > 1 << 27) as u32;
        out[i] = [
            rounds,
            third,
            least,
            all,
            group::sum(x[i]),
            group::prefix_sum(x[i]),
            group::max(i as f32) as u32,
        ];
    });
    queue.enqueue(Range::from(50).in_groups_of(20), block)?;
    let expected = |i: usize| {
        let own = &values[i / 20 * 20..(i / 20 * 20 + 20).min(50)];
        let least = *own.iter().min().unwrap();
        let greatest = *own.iter().max().unwrap();
        let [sum, before] = [own.len(), i % 20]
            .map(|count| own[..count].iter().fold(0u32, |a, b| a.wrapping_add(*b)));
        let rounds = 32 - (greatest >> 24).leading_zeros();
        let last = (i / 20 * 20 + own.len() - 1) as u32;
        [
            rounds,
            own[2],
            if greatest > own[2] { least } else { 0 },
            (least > 1 << 27).into(),
            sum,
            before,
            last,
        ]
    };
    assert_eq!(queue.read(&out)?, Vec::from_iter((0..50).map(expected)));
    Ok(())
}

#[device]
fn wait() {
    group::barrier();
}

#[device_test(also(cuda_variants))]
fn a_barrier_that_only_some_may_reach_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let counts = device.buffer(&[2, 1])?;
    let mut flags = device.zeros::<u32>(8)?;
    let n = 5;
    macro_rules! assert_refused {
        (|$i:ident| $body:expr) => {
            assert_mentions(
                &error_message(queue.enqueue(8, block!(|$i| $body))),
                &["only some work-items", "groups.rs"],
            );
        };
    }
    assert_refused!(|i| if i < n {
        wait()
    });
    assert_refused!(|i| {
        if i >= n {
            return;
        }
        flags[i] = group::sum(1);
    });
    assert_refused!(|i| for k in 0..n {
        group::barrier();
        if k == i {
            break;
        }
    });
    assert_refused!(|i| for k in 0..n {
        if k == i {
            continue;
        }
        group::barrier();
    });
    assert_refused!(|i| {
        let mut k = 0;
        while k < n {
            group::barrier();
            k += if i == 0 { 2 } else { 1 };
        }
    });
    assert_refused!(|_i| if counts[0] == 1 {
        wait()
    });
    assert_refused!(|i| petrary::enqueue(i, |j| if j > 0 {
        wait()
    }));
    assert_refused!(|_i| if atomic::fetch_add(&mut flags[0], 1) == 0 {
        wait()
    });
    assert_refused!(|_i| if group::prefix_sum(1) == 0 {
        wait()
    });

    let block = block!(|i| {
        for _ in 0..group::broadcast(counts[group::id()[0]], 0) {
            for k in 0..n {
                if k == i {
                    break;
                }
                flags[i] += 1;
            }
            wait();
        }
    });
    queue.enqueue(Range::from(8).in_groups_of(4), block)?;
    assert_eq!(queue.read(&flags)?, [0, 2, 4, 6, 4, 5, 5, 5]);

    let in_loop = block!(|i| for _ in 0..n {
        flags[i] = *group::shared::<u32>();
    });
    assert_mentions(&error_message(queue.enqueue(1, in_loop)), &["within a loop"]);
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_group_leaves_a_loop_that_goes_on_faulting_together(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let x = device.buffer(&[1, 1])?;
    let mut rounds = device.zeros::<usize>(4)?;
    let block = block!(|i| {
        let mut k = 0;
        while group::any(i == 3 && x[k] != 7) {
            k += 1;
        }
        rounds[i] = k;
    });
    queue.enqueue(Range::from(4).in_groups_of(4), block)?;
    assert_mentions(&error_message(queue.read(&rounds)), &["out of range"]);
    assert_eq!(queue.read(&rounds)?, [1024; 4]);
    Ok(())
}

#[device]
fn tally(value: u32, words: &mut [u32], ints: &mut [i32], floats: &mut [f32]) {
    atomic::fetch_add(&mut words[0], value);
    atomic::fetch_sub(&mut words[1], value);
    atomic::fetch_min(&mut words[2], value);
    atomic::fetch_max(&mut words[3], value);
    atomic::fetch_and(&mut words[4], value | 0xff00_ff00);
    atomic::fetch_or(&mut words[5], value & 0x0f0f);
    atomic::fetch_xor(&mut words[6], value);
    let mut seen = atomic::load(&words[7]);
    while let found = atomic::compare_and_swap(&mut words[7], seen, seen.wrapping_mul(value | 1))
        && found != seen
    {
        seen = found;
    }
    let before = atomic::swap(&mut words[8], 5);
    if before != 5 {
        atomic::store(&mut words[9], before + 1);
    }
    atomic::fetch_min(&mut ints[0], value as i32);
    atomic::fetch_max(&mut ints[1], value as i32);
    atomic::fetch_add(&mut floats[0], (value % 64) as f32);
    atomic::fetch_max(&mut floats[1], value as i32 as f32);
}

#[device_test(also(cuda_variants))]
fn atomics_lose_nothing(device: &Device, queue: &Queue) -> Result<()> {
    let values = random_words(300);
    let start = [1 << 31, 2, 1 << 31, 4, u32::MAX, 0, 0, 1, 40, 0];
    let mut expected = (start, [0; 2], [0.5; 2]);
    let mut counts = [0; 8];
    for &value in &values {
        tally(value, &mut expected.0, &mut expected.1, &mut expected.2);
        counts[value as usize % 8] += 1;
    }
    let x = device.buffer(&values)?;
    let mut words = device.buffer(&start)?;
    let mut ints = device.zeros::<i32>(2)?;
    let mut floats = device.buffer(&[0.5f32; 2])?;
    let mut histogram = device.zeros::<u32>(8)?;
    let block = block!(|i| {
        tally(x[i], &mut words, &mut ints, &mut floats);
        let (mut bins, me) = (group::shared::<[u32; 8]>(), group::local_id()[0]);
        atomic::fetch_add(&mut bins[x[i] as usize % 8], 1);
        group::barrier();
        if me < bins.len() {
            atomic::fetch_add(&mut histogram[me], bins[me]);
        }
    });
    queue.enqueue(Range::from(300).in_groups_of(32), block)?;
    assert_eq!((queue.read(&words)?, queue.read(&ints)?), (expected.0.into(), expected.1.into()));
    assert_eq!((queue.read(&floats)?, queue.read(&histogram)?), (expected.2.into(), counts.into()));
    Ok(())
}

#[device_test(also(cuda_variants))]
fn the_host_chooses_the_length_of_a_shared_slice(device: &Device, queue: &Queue) -> Result<()> {
    for size in [3, 8] {
        let mut out = device.zeros::<[usize; 3]>(size)?;
        let len = petrary::Constant::new(size + 1);
        let block = block!(|i| {
            let mut tile = group::shared_slice::<usize>(len);
            tile[i] = i + 10;
            group::barrier();
            out[i] = [tile.len(), tile[len - 2 - i], tile[len - 1]];
        });
        queue.enqueue(Range::from(size).in_groups_of(size), block)?;
        let expected = (0..size).map(|i| [size + 1, size + 9 - i, 0]);
        assert_eq!(queue.read(&out)?, Vec::from_iter(expected));
    }
    let len = 4;
    let refused = queue.enqueue(1, block!(|i| group::shared_slice::<u32>(len)[i] = 1));
    assert_mentions(&error_message(refused), &["shared_slice", "Constant"]);
    Ok(())
}

#[device_test]
fn bytes_are_reinterpreted_as_on_the_host(device: &Device, queue: &Queue) -> Result<()> {
    #[device]
    fn mixed(word: u32) -> [u32; 4] {
        let bytes: [u8; 3] = petrary::reinterpret(word);
        let low: u16 = petrary::reinterpret(word);
        let long: u64 = petrary::reinterpret([bytes[2], bytes[0], 1, 2, 3]);
        petrary::reinterpret([long, low as u64 + petrary::reinterpret::<f32, u64>(1.0)])
    }

    assert_eq!(mixed(0xaabb_ccdd), [0x0201_ddbb, 3, 0x3f80_ccdd, 0]);
    let values = random_words(20);
    let x = device.buffer(&values)?;
    let mut out = device.zeros::<[u32; 4]>(20)?;
    queue.enqueue(20, block!(|i| out[i] = mixed(x[i])))?;
    assert_eq!(queue.read(&out)?, Vec::from_iter(values.into_iter().map(mixed)));
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_block_may_require_the_size_of_its_groups(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<[usize; 2]>(12)?;
    let mut launch = |range: Range| {
        let block = block!(|i| {
            group::require_size(4);
            out[i] = [group::id()[0], group::sum(i)];
        });
        queue.enqueue(range, block)
    };
    launch(12.into())?;
    assert_mentions(&error_message(launch(10.into())), &["10", "4"]);
    assert_mentions(&error_message(launch(Range::from(12).in_groups_of(6))), &["6", "4"]);
    assert_eq!(queue.read(&out)?, Vec::from_iter((0..12).map(|i| [i / 4, i / 4 * 16 + 6])));
    let size = 4;
    let refused = queue.enqueue(4, block!(|| group::require_size(size)));
    assert_mentions(&error_message(refused), &["size of a group", "Constant"]);
    Ok(())
}
