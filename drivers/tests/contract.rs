//! Tests the contract for memory, commands and fences, on every device of every driver.
//! `PETRARY_DEVICE` keeps the tests to one driver.

use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use petrary_drivers::{
    Adapter, Command, DRIVERS, DeviceMemory, Discovery, DriverDevice, Error, MappedRange,
    Placement, StreamFence, Submission,
};

const PLACEMENTS: [Placement; 2] = [Placement::Device, Placement::Host];

/// Makes a test of each function for each driver, such as `threads_share_a_device::vulkan`.
macro_rules! for_each_driver {
    ([$($name:literal $driver:ident),*] $tests:tt) => {
        const TESTED_DRIVERS: &[&str] = &[$($name),*];
        for_each_driver!(@tests [$($name $driver),*] $tests);
    };
    (@tests $drivers:tt { $($test:ident)* }) => {
        $(mod $test {
            for_each_driver!(@drivers $test $drivers);
        })*
    };
    (@drivers $test:ident [$($name:literal $driver:ident),*]) => {
        $(#[cfg(feature = $name)]
        #[test]
        fn $driver() {
            super::on_devices_of($name, super::$test);
        })*
    };
}

for_each_driver!(["cpu" cpu, "cuda" cuda, "opencl" opencl, "vulkan" vulkan, "wgpu" wgpu] {
    descriptions_are_usable
    memory_keeps_what_is_written_at_any_offset
    mappings_show_and_change_their_range_alone
    allocations_are_aligned_and_apart
    too_much_memory_is_an_error_that_the_device_survives
    copies_touch_their_range_alone
    fills_touch_their_range_alone
    large_commands_from_several_threads_touch_their_range_alone
    commands_see_what_earlier_ones_wrote
    fences_count_submissions_and_nothing_else
    work_completes_without_a_wait
    threads_share_a_device
    memory_outlives_its_device_on_any_thread
    a_device_opened_twice_counts_twice
    a_submission_follows_the_fences_of_other_streams
    a_timer_lies_within_what_the_host_saw
});

/// Runs a test on each device of the driver, or says that it was skipped.
fn on_devices_of(name: &str, test: fn(&dyn Adapter, Box<dyn DriverDevice>)) {
    static FOUND: [OnceLock<Result<Discovery, Error>>; DRIVERS.len()] =
        [const { OnceLock::new() }; DRIVERS.len()];
    // The Vulkan validation layer loses track of objects if a device opens or closes while another
    // is in use.
    static TURN: petrary_drivers::sync::Mutex<()> = petrary_drivers::sync::Mutex::new(());

    let wanted = std::env::var("PETRARY_DEVICE").unwrap_or_default();
    if !wanted.is_empty() && !wanted.starts_with(name) {
        return report_skip(&format!("PETRARY_DEVICE leaves `{name}` out"));
    }
    let _turn = TURN.lock();
    let index = DRIVERS.iter().position(|driver| driver.name == name).unwrap();
    let reason = match FOUND[index].get_or_init(DRIVERS[index].discover) {
        Ok(found) if found.adapters.is_empty() => {
            [&found.refused[..], &found.faulty].concat().join("; ")
        }
        Ok(found) => {
            for adapter in &found.adapters {
                println!("on {}", adapter.info().name);
                test(&**adapter, adapter.open(adapter.info()).unwrap());
            }
            return;
        }
        Err(error) => error.to_string(),
    };
    assert!(!reason.is_empty(), "`{name}` has no device, and does not say why");
    let message = format!("`{name}` has no device: {reason}");
    assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "{message}");
    report_skip(&message);
}

fn report_skip(reason: &str) {
    // `eprintln!` would be captured by the test harness.
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

/// Bytes that differ from seed to seed, and repeat at no power of two.
fn pattern(bytes: usize, seed: usize) -> Vec<u8> {
    (0..bytes).map(|i| ((i + 37 * seed) % 251) as u8).collect()
}

fn holding(device: &dyn DriverDevice, placement: Placement, data: &[u8]) -> Arc<dyn DeviceMemory> {
    let memory = device.allocate(data.len() as u64, placement).unwrap();
    write(&*memory, 0, data);
    memory
}

fn write(memory: &dyn DeviceMemory, offset: u64, data: &[u8]) {
    // SAFETY: the tests stay in bounds, and wait for the commands that use the range.
    unsafe { memory.write(offset, data) }.unwrap();
}

fn read(memory: &dyn DeviceMemory, offset: u64, bytes: usize) -> Vec<u8> {
    let mut data = vec![0xa5; bytes];
    // SAFETY: the tests stay in bounds, and wait for the commands that write the range.
    unsafe { memory.read(offset, &mut data) }.unwrap();
    data
}

fn submit_all(device: &dyn DriverDevice, submission: Submission<'_>) -> petrary_drivers::Submitted {
    // SAFETY: the tests stay in bounds, and keep their memory until they have waited.
    unsafe { device.submit(&submission) }.unwrap()
}

fn submit(device: &dyn DriverDevice, commands: &[Command]) -> StreamFence {
    submit_all(device, Submission { commands, ..Submission::default() }).fence
}

fn run(device: &dyn DriverDevice, commands: &[Command]) {
    device.wait(0, submit(device, commands)).unwrap();
}

fn copy(
    from: &Arc<dyn DeviceMemory>,
    from_offset: u64,
    to: &Arc<dyn DeviceMemory>,
    to_offset: u64,
    bytes: u64,
) -> Command {
    Command::Copy { from: from.clone(), from_offset, to: to.clone(), to_offset, bytes }
}

fn fill(memory: &Arc<dyn DeviceMemory>, offset: u64, bytes: u64, word: u32) -> Command {
    Command::Fill { memory: memory.clone(), offset, bytes, word }
}

fn descriptions_are_usable(adapter: &dyn Adapter, _: Box<dyn DriverDevice>) {
    let info = adapter.info();
    let limits = info.limits;
    assert!(!info.name.is_empty() && !info.driver_version.is_empty());
    assert!(limits.allocation_bytes >= 1 << 20 && limits.allocation_bytes <= limits.memory_bytes);
    assert!(
        info.target.local_bytes > 0 && limits.private_bytes > 0 && info.target.argument_bytes >= 64
    );
    assert!(limits.group_items > 0 && limits.compute_units > 0);
    assert!(!limits.group_size.contains(&0) && !limits.groups.contains(&0));
}

fn memory_keeps_what_is_written_at_any_offset(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    for placement in PLACEMENTS {
        for bytes in [1, 3, 130, (17 << 20) + 1] {
            let mut expected = pattern(bytes, 1);
            let memory = holding(&*device, placement, &expected);
            let start = bytes / 3;
            let part = pattern(bytes.div_ceil(2), 2);
            write(&*memory, start as u64, &part);
            expected[start..start + part.len()].copy_from_slice(&part);
            assert!(read(&*memory, 0, bytes) == expected, "{bytes} bytes in {placement:?}");
            assert_eq!(read(&*memory, bytes as u64 - 1, 1), [expected[bytes - 1]]);
        }
    }
}

fn mappings_show_and_change_their_range_alone(
    adapter: &dyn Adapter,
    device: Box<dyn DriverDevice>,
) {
    let mut expected = pattern(5000, 1);
    let memory = holding(&*device, Placement::Device, &expected);
    for (offset, bytes, writes) in
        [(3, 1001, false), (0, 5000, true), (7, 30, true), (1, 4999, false)]
    {
        let range = offset..offset + bytes;
        let fresh = pattern(bytes, offset + 2);
        let mut seen = None;
        let mut visit = |pointer: *mut u8| {
            // SAFETY: the pointer leads to the range's bytes, which may be changed if `writes`.
            unsafe {
                seen = Some(std::slice::from_raw_parts(pointer, bytes).to_vec());
                if writes {
                    pointer.copy_from(fresh.as_ptr(), bytes);
                }
            }
        };
        // SAFETY: the range is in bounds, and no command uses the memory.
        unsafe { memory.map(MappedRange { offset: offset as u64, bytes, writes }, &mut visit) }
            .unwrap();
        let Some(seen) = seen else {
            let is_wgsl =
                matches!(adapter.info().target.format, petrary_target::CodeFormat::Wgsl(_));
            assert!(memory.host_pointer().is_some() || is_wgsl && writes);
            continue;
        };
        assert_eq!(seen, expected[range.clone()]);
        if writes {
            expected[range].copy_from_slice(&fresh);
        }
        assert_eq!(read(&*memory, 0, expected.len()), expected);
    }
    if let Some(pointer) = memory.host_pointer() {
        // SAFETY: the pointer leads to the memory's bytes, and no command uses them.
        assert_eq!(unsafe { std::slice::from_raw_parts(pointer, expected.len()) }, expected);
    }
}

fn allocations_are_aligned_and_apart(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    // More than the 4,096 allocations that some Vulkan drivers allow.
    let data = |i: usize| pattern(1 + i % 200, i);
    let all: Vec<_> = (0..5000).map(|i| holding(&*device, PLACEMENTS[i % 2], &data(i))).collect();
    for (i, memory) in all.iter().enumerate() {
        assert!(memory.address().is_none_or(|address| address != 0 && address % 128 == 0));
        assert_eq!(read(&**memory, 0, data(i).len()), data(i));
    }
}

fn too_much_memory_is_an_error_that_the_device_survives(
    _: &dyn Adapter,
    device: Box<dyn DriverDevice>,
) {
    for placement in PLACEMENTS {
        let refused = device.allocate(1 << 60, placement).err();
        assert!(matches!(refused, Some(Error::OutOfMemory(_))), "{refused:?}");
        assert_eq!(read(&*holding(&*device, placement, &[7]), 0, 1), [7]);
    }
}

fn copies_touch_their_range_alone(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    for (from, to) in PLACEMENTS.into_iter().flat_map(|from| PLACEMENTS.map(|to| (from, to))) {
        let source = pattern(1000, 1);
        let mut expected = pattern(1000, 2);
        let from = holding(&*device, from, &source);
        let to = holding(&*device, to, &expected);
        run(&*device, &[copy(&from, 3, &to, 10, 301), copy(&to, 9, &to, 997, 3)]);
        expected[10..311].copy_from_slice(&source[3..304]);
        expected.copy_within(9..12, 997);
        assert_eq!(read(&*to, 0, 1000), expected);
        assert_eq!(read(&*from, 0, 1000), source);
    }
}

fn fills_touch_their_range_alone(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    for placement in PLACEMENTS {
        let mut expected = pattern(1001, 1);
        let memory = holding(&*device, placement, &expected);
        run(&*device, &[fill(&memory, 12, 400, 0x0403_0201), fill(&memory, 996, 4, 0)]);
        expected[12..412].copy_from_slice(&[1, 2, 3, 4].repeat(100));
        expected[996..1000].fill(0);
        assert_eq!(read(&*memory, 0, 1001), expected);
    }
}

fn large_commands_from_several_threads_touch_their_range_alone(
    _: &dyn Adapter,
    device: Box<dyn DriverDevice>,
) {
    const BYTES: usize = (5 << 20) + 3;
    let device = &*device;
    let rounds = |seed: usize| {
        let mut expected = pattern(BYTES, seed);
        let memory = holding(device, Placement::Device, &expected);
        for round in 1..=6 {
            let bytes = round * 400_004;
            let word = round as u32;
            run(
                device,
                &[
                    fill(&memory, 8, bytes as u64, word),
                    copy(&memory, 5, &memory, 2_600_001, bytes as u64 + 9),
                ],
            );
            expected[8..8 + bytes].copy_from_slice(&word.to_le_bytes().repeat(bytes / 4));
            expected.copy_within(5..bytes + 14, 2_600_001);
            assert!(read(&*memory, 0, BYTES) == expected, "round {round}");
        }
    };
    thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || rounds(seed)))));
}

fn commands_see_what_earlier_ones_wrote(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    const BYTES: u64 = 1 << 16;
    let chain: Vec<_> =
        (0..24).map(|i| device.allocate(BYTES, PLACEMENTS[i % 3 / 2]).unwrap()).collect();
    for (word, per_submission) in [(1, usize::MAX), (2, 1), (3, 5)] {
        let mut commands = vec![fill(&chain[0], 0, BYTES, word)];
        for pair in chain.windows(2) {
            commands.extend([copy(&pair[0], 0, &pair[1], 0, BYTES), fill(&pair[0], 0, BYTES, 0)]);
        }
        let fences: Vec<_> =
            commands.chunks(per_submission).map(|some| submit(&*device, some)).collect();
        device.wait(0, *fences.last().unwrap()).unwrap();
        assert!(
            read(&*chain[23], 0, BYTES as usize) == word.to_le_bytes().repeat(BYTES as usize / 4)
        );
        assert!(read(&*chain[22], 0, BYTES as usize).iter().all(|&byte| byte == 0));
    }
}

fn fences_count_submissions_and_nothing_else(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    let busy = holding(&*device, Placement::Device, &[0; 4]);
    let other = holding(&*device, Placement::Device, &[0]);
    assert_eq!(device.completed(0), Ok(0));
    for fence in 1..=100 {
        assert_eq!(submit(&*device, &[fill(&busy, 0, 4, fence as u32)]), fence);
        write(&*other, 0, &[1]);
        assert!(device.completed(0).unwrap() <= fence);
    }
    device.wait(0, 50).unwrap();
    assert!(device.completed(0).unwrap() >= 50);
    assert_eq!(submit(&*device, &[]), 101);
    device.wait(0, 101).unwrap();
    device.wait(0, 1).unwrap();
    assert_eq!(device.completed(0), Ok(101));
    assert_eq!(read(&*busy, 0, 4), [100, 0, 0, 0]);
}

fn work_completes_without_a_wait(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    let memory = holding(&*device, Placement::Host, &[0; 4]);
    let fence = submit(&*device, &[fill(&memory, 0, 4, 9)]);
    while device.completed(0).unwrap() < fence {
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(read(&*memory, 0, 4), [9, 0, 0, 0]);
}

fn threads_share_a_device(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    const THREADS: usize = 4;
    const ROUNDS: usize = 50;
    let device = &*device;
    let round = |seed: usize| {
        let data = pattern(4096, seed);
        let from = holding(device, PLACEMENTS[seed % 2], &data);
        let to = device.allocate(4096, Placement::Device).unwrap();
        let fence = submit(device, &[copy(&from, 0, &to, 0, 4096)]);
        device.wait(0, fence).unwrap();
        assert!(device.completed(0).unwrap() >= fence);
        assert!(read(&*to, 0, 4096) == data);
        fence
    };
    let mut fences: Vec<StreamFence> = thread::scope(|scope| {
        let rounds =
            |thread: usize| (0..ROUNDS).map(|i| round(thread * ROUNDS + i)).collect::<Vec<_>>();
        let threads: Vec<_> =
            (0..THREADS).map(|thread| scope.spawn(move || rounds(thread))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    fences.sort_unstable();
    assert!(fences.into_iter().eq(1..=(THREADS * ROUNDS) as StreamFence));
}

fn memory_outlives_its_device_on_any_thread(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    let all = PLACEMENTS.map(|placement| holding(&*device, placement, &[1; 8]));
    run(&*device, &[fill(&all[0], 0, 4, 0), fill(&all[1], 0, 4, 0)]);
    drop(device);
    for memory in all {
        let elsewhere = thread::spawn(move || {
            write(&*memory, 7, &[2]);
            read(&*memory, 0, 8)
        });
        assert_eq!(elsewhere.join().unwrap(), [0, 0, 0, 0, 1, 1, 1, 2]);
    }
}

fn a_device_opened_twice_counts_twice(adapter: &dyn Adapter, first: Box<dyn DriverDevice>) {
    let second = adapter.open(adapter.info()).unwrap();
    run(&*first, &[]);
    drop(first);
    let memory = holding(&*second, Placement::Device, &[0; 4]);
    assert_eq!(submit(&*second, &[fill(&memory, 0, 4, 5)]), 1);
    second.wait(0, 1).unwrap();
    assert_eq!(read(&*memory, 0, 4), [5, 0, 0, 0]);
}

fn a_submission_follows_the_fences_of_other_streams(
    _: &dyn Adapter,
    device: Box<dyn DriverDevice>,
) {
    const BYTES: u64 = 1 << 20;
    let chain: Vec<_> =
        (0..13).map(|_| holding(&*device, Placement::Device, &[0; BYTES as usize])).collect();
    let mut last = (0, submit(&*device, &[fill(&chain[0], 0, BYTES, 0x0707_0707)]));
    for (index, pair) in chain.windows(2).enumerate() {
        let commands = &[copy(&pair[0], 0, &pair[1], 0, BYTES)];
        let mut submission = Submission {
            stream: (index + 1) % device.streams(),
            commands,
            ..Submission::default()
        };
        submission.after[last.0] = last.1;
        last = (submission.stream, submit_all(&*device, submission).fence);
    }
    device.wait(last.0, last.1).unwrap();
    assert!(read(&*chain[12], 0, BYTES as usize).iter().all(|&byte| byte == 7));
}

fn a_timer_lies_within_what_the_host_saw(_: &dyn Adapter, device: Box<dyn DriverDevice>) {
    let memory = device.allocate(4 << 20, Placement::Device).unwrap();
    let start = std::time::Instant::now();
    let commands = &[fill(&memory, 0, 4 << 20, 1)];
    let submitted =
        submit_all(&*device, Submission { commands, is_timed: true, ..Submission::default() });
    device.wait(0, submitted.fence).unwrap();
    let elapsed = submitted.timer.expect("the device has a clock").elapsed().unwrap();
    assert!(!elapsed.is_zero() && elapsed <= start.elapsed(), "{elapsed:?}");
}

#[test]
fn every_driver_is_in_the_list_above() {
    for driver in DRIVERS {
        assert!(TESTED_DRIVERS.contains(&driver.name), "no test runs on `{}`", driver.name);
    }
}
