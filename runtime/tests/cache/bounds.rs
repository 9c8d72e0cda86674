//! The memory cache's limit, and the cost of a look-up. Both are measured by counting allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use petrary::cache::{self, Mode};
use petrary::{Constant, Device, Signal, block};

use crate::{alone, kernel, stored_by};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static ALL_BYTES: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call is forwarded to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        for bytes in [&ALL_BYTES, &LIVE_BYTES].iter() {
            _ = bytes.fetch_add(layout.size(), Relaxed);
        }
        // SAFETY: the caller's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Returns the size of the process's anonymous executable mappings.
#[cfg(target_os = "linux")]
fn mapped_code_bytes() -> usize {
    let bytes = |line: &str| {
        let [range, "r-xp", _, _, "0"] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let [start, end] =
            <[_; 2]>::from(range.split_once('-')?).map(|at| usize::from_str_radix(at, 16).unwrap());
        Some(end - start)
    };
    fs::read_to_string("/proc/self/maps").unwrap().lines().filter_map(bytes).sum()
}

#[test]
fn evicted_code_is_freed_and_code_in_use_is_not() {
    const LIMIT: u64 = 300 << 10;
    let Some(_folder) =
        alone(|settings, _| (settings.mode, settings.memory_bytes) = (Mode::Off, LIMIT))
    else {
        return;
    };
    let device = Device::open("cpu").unwrap();
    let queue = device.queue().unwrap();
    let mut out = device.zeros::<u32>(1).unwrap();
    let held = kernel(&device, 1000);
    let gated = device.queue().unwrap();
    let signal = Signal::new();
    let waiting = device.zeros::<u32>(1).unwrap();
    // SAFETY: the kernel writes one value. From here on, only the command keeps the kernel alive.
    unsafe { gated.after([signal.event()]).launch(1, &kernel(&device, 2000), &[&waiting]) }
        .unwrap();
    let mut churn = |values: std::ops::Range<u32>| {
        for value in values {
            let constant = Constant::new(value);
            queue.enqueue(1, block!(|i| out[i] = constant)).unwrap();
            assert_eq!(
                [stored_by(&device, &kernel(&device, value)), queue.read(&out).unwrap()[0]],
                [value; 2]
            );
        }
        LIVE_BYTES.load(Relaxed)
    };
    let before = churn(0..1);
    churn(1..20);
    signal.complete();
    assert_eq!([stored_by(&device, &held), gated.read(&waiting).unwrap()[0]], [1000, 2000]);

    let [full, later] = [20..60, 60..160].map(churn);
    assert!(
        later < full + (16 << 10) && later < before + LIMIT as usize,
        "{before}, {full} and {later} bytes"
    );
    #[cfg(target_os = "linux")]
    assert!(
        (1..=12 * 4096).contains(&mapped_code_bytes()),
        "{} bytes of code",
        mapped_code_bytes()
    );
}

#[test]
fn memory_drops_what_was_used_longest_ago() {
    let Some(_folder) =
        alone(|settings, _| (settings.mode, settings.memory_bytes) = (Mode::Off, 30 << 10))
    else {
        return;
    };
    let device = Device::open("cpu").unwrap();
    let is_compiled = |value| {
        let before = cache::statistics().compiled;
        kernel(&device, value);
        cache::statistics().compiled > before
    };
    assert!(is_compiled(0));
    for value in 1..20 {
        assert_eq!([value, 0].map(is_compiled), [true, false]);
    }
    assert_eq!([19, 1].map(is_compiled), [false, true]);
}

/// Listing a folder or reading an index would allocate for each entry.
#[test]
fn a_look_up_costs_the_same_at_100_000_entries_as_at_100() {
    let Some(folder) = alone(|settings, _| settings.memory_bytes = 0) else { return };
    let device = Device::open("cpu").unwrap();
    for value in [1000, 1001] {
        drop(kernel(&device, value));
    }
    let entries = folder.path().join("cache/petrary-entries");
    for shelf in 0..256 {
        fs::create_dir_all(entries.join(format!("{shelf:02x}"))).unwrap();
    }
    let cost_with = |numbers: std::ops::Range<usize>, new_value| {
        for number in numbers {
            // Links are quicker to make than files.
            let original = folder.path().join((number / 1000).to_string());
            if !original.exists() {
                fs::write(&original, "entry").unwrap();
            }
            fs::hard_link(
                original,
                entries.join(format!("{:02x}/{number:062x}.code", number % 256)),
            )
            .unwrap();
        }
        let counts = || [&ALLOCATIONS, &ALL_BYTES].map(|count| count.load(Relaxed));
        let before = cache::statistics();
        let start = counts();
        for value in [1000, new_value] {
            drop(kernel(&device, value));
        }
        let end = counts();
        let after = cache::statistics();
        assert_eq!([after.from_disk - before.from_disk, after.compiled - before.compiled], [1, 1]);
        [end[0] - start[0], end[1] - start[1]]
    };
    let few = cost_with(0..100, 1002);
    let many = cost_with(100..100_000, 1003);
    assert!(
        many[0] < few[0] + 50 && many[1] < few[1] + 5000,
        "{few:?} and {many:?} allocations and bytes"
    );
}
