//! Threads compile, launch, fail and drop things at random on every device, and the process must
//! not grow.
//!
//! A run has three phases, each of several rounds. Every round has a new seed. After a round, the
//! devices' pools are emptied and the process is measured. `PETRARY_TEST_SECONDS` makes the phases
//! longer.

#![cfg(target_os = "linux")]

mod failures;
mod footprint;
mod kernels;
mod worker;

use std::ops::Range;
use std::time::{Duration, Instant};

use footprint::{Footprint, Slack, growth};
use petrary::cache::{self, Mode, Settings};
use petrary::{Device, Result};
use test_support::{open_devices, seeds};
use worker::{Kernels, Worker};

const THREADS: u64 = 8;
const STEPS: u32 = 60;
/// The fewest rounds in a phase.
const MIN_ROUNDS: usize = 8;

#[test]
fn threads_that_do_all_at_random_leave_memory_and_descriptors_flat() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings::from_environment()?;
    settings.mode = Mode::On;
    settings.folder = Some(folder.path().join("cache"));
    // Both caches are so small that they soon fill, and evict kernels that other threads still use.
    settings.memory_bytes = 2 << 20;
    settings.disk_bytes = 2 << 20;
    settings.apply()?;

    let seconds = std::env::var("PETRARY_TEST_SECONDS")
        .map_or(0, |seconds| seconds.parse().expect("a whole number"));
    let duration = Duration::from_secs(seconds) / 3;
    let mut seeds = seeds(0..0).start..;
    footprint::prepare();
    let devices = open_devices();
    let compiling = phase(duration, &mut seeds, |seed| round(&devices, Kernels::AlsoNew, seed))?;
    // Vendors' libraries keep a little of each kernel. This phase gives them no new ones, so a leak
    // of a driver's objects shows. A first pass over its seeds loads each variant that they launch.
    let launch_known = |seed| round(&devices, Kernels::Known, seed);
    let first_seed = seeds.start;
    phase(duration / 2, &mut seeds, launch_known)?;
    let launching = measure_rounds(first_seed..seeds.start, launch_known)?;
    for device in &devices {
        assert_pools_are_reused(device)?;
    }
    // Closing a device frees all that belongs to it, so a far smaller leak shows.
    let ids = Vec::from_iter(devices.into_iter().map(|device| device.id().to_owned()));
    let open = || Result::<Vec<_>>::from_iter(ids.iter().map(|id| Device::open(id)));
    let reopening = phase(duration, &mut seeds, |seed| round(&open()?, Kernels::AlsoNew, seed))?;

    println!("on {}: {:?}", ids.join(", "), cache::statistics());
    let growth = [
        // The cache fills with loaded kernels, each of which takes about 1 MiB in lavapipe.
        growth(
            "compiling",
            &compiling,
            Slack { rust_kib: 2048, library_kib: 96 << 10, threads: 8 },
        ),
        growth("launching", &launching, Slack { rust_kib: 1024, library_kib: 2048, threads: 8 }),
        growth("reopening", &reopening, Slack { rust_kib: 64, library_kib: 2048, threads: 0 }),
    ];
    assert_eq!(growth.concat(), [""; 0]);
    Ok(())
}

/// Runs rounds for at least `duration`, and returns the footprint after each.
fn phase(
    duration: Duration,
    seeds: &mut impl Iterator<Item = u64>,
    run_round: impl Fn(u64) -> Result<()>,
) -> Result<Vec<Footprint>> {
    let start = Instant::now();
    // The list is allocated first, so that its own growth does not count.
    let mut footprints = Vec::with_capacity(MIN_ROUNDS + 200 * duration.as_secs() as usize);
    while footprints.len() < MIN_ROUNDS || start.elapsed() < duration {
        footprints.push(measure_round(seeds.next().unwrap(), &run_round)?);
    }
    Ok(footprints)
}

/// Runs a round for each seed, and returns the footprint after each.
fn measure_rounds(
    seeds: Range<u64>,
    run_round: impl Fn(u64) -> Result<()>,
) -> Result<Vec<Footprint>> {
    let mut footprints = Vec::with_capacity(seeds.clone().count());
    for seed in seeds {
        footprints.push(measure_round(seed, &run_round)?);
    }
    Ok(footprints)
}

fn measure_round(seed: u64, run_round: impl Fn(u64) -> Result<()>) -> Result<Footprint> {
    run_round(seed)?;
    let footprint = Footprint::now();
    println!("seed {seed}: {footprint}");
    Ok(footprint)
}

/// Emptying the pools would hide a pool that keeps memory and never hands it out again. So this
/// shows that many launches, one after another, leave about as much in the pools as one does.
fn assert_pools_are_reused(device: &Device) -> Result<()> {
    let queue = device.queue()?.with_room_for_children(4096);
    let printer = device.build(&kernels::source(kernels::KNOWN + 1))?.kernel("k")?;
    let pooled_bytes_after = |launches: u32| {
        for _ in 0..launches {
            let mut values = device.zeros::<u32>(kernels::GROUP)?;
            kernels::add_in_children(&queue, &mut values, 1)?;
            // SAFETY: there is a value for each work-item.
            unsafe { queue.launch(kernels::over(&values), &printer, &[&values]) }?.wait()?;
        }
        device.release_pools()
    };
    let after_one = pooled_bytes_after(1)?;
    let after_many = pooled_bytes_after(32)?;
    println!("on {device}: {after_one} bytes in pools after 1 launch, and {after_many} after 32");
    assert!(after_one > 0 && after_many <= 4 * after_one, "on {device}");
    Ok(())
}

/// Runs the workers on their threads, checks their shared tally, and empties the pools.
fn round(devices: &[Device], kernels: Kernels, seed: u64) -> Result<()> {
    let tally = devices[seed as usize % devices.len()].zeros::<u32>(1)?;
    let additions: u32 = std::thread::scope(|scope| {
        let start = |thread| {
            let tally = &tally;
            let name = format!("seed {seed}, worker {thread}");
            let work =
                move || Worker::new(devices, kernels, tally, seed * THREADS + thread)?.run(STEPS);
            std::thread::Builder::new()
                .name(name)
                .spawn_scoped(scope, move || work().unwrap())
                .unwrap()
        };
        Vec::from_iter((0..THREADS).map(start))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert_eq!(devices[0].queue()?.read(&tally)?, [additions], "seed {seed}");
    drop(tally);
    for device in devices {
        device.release_pools()?;
    }
    Ok(())
}
