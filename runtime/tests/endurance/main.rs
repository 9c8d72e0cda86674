//! Threads compile, launch, fail and drop things at random on every device, and the process must
//! not grow.
//!
//! A run has three kinds of stretches of rounds. Each round has the next seed, and the process is
//! measured at rest after it. `PETRARY_TEST_SECONDS` makes the stretches longer.

#![cfg(target_os = "linux")]

mod failures;
mod footprint;
mod kernels;
#[allow(unused, reason = "it serves the suite too")]
#[path = "../suite/support.rs"]
mod support;
mod worker;

use std::time::{Duration, Instant};

use footprint::{Footprint, Slack, growth};
use petrary::cache::{self, Mode, Settings};
use petrary::{Device, Result};
use worker::{Kernels, Worker};

const THREADS: u64 = 8;
const STEPS: u32 = 60;
/// In each stretch.
const LEAST_ROUNDS: usize = 8;
/// A pool may reach a new peak in any one stretch, by 6.5 MiB for a queue of children. A leak grows
/// in all of them.
const MOST_LAUNCHING_STRETCHES: usize = 4;

#[test]
fn threads_that_do_all_at_random_leave_memory_and_descriptors_flat() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings::from_environment()?;
    (settings.mode, settings.folder) = (Mode::On, Some(folder.path().join("cache")));
    // So small that both are soon full, and kernels are evicted while others use them.
    (settings.memory_bytes, settings.disk_bytes) = (2 << 20, 2 << 20);
    settings.apply()?;

    let seconds = std::env::var("PETRARY_TEST_SECONDS")
        .map_or(0, |seconds| seconds.parse().expect("a whole number"));
    let least = Duration::from_secs(seconds) / 3;
    let mut seeds = support::seeds(0..0).start..;
    footprint::prepare();
    let devices = support::open_devices();
    let compiling = stretch(least, &mut seeds, |seed| round(&devices, Kernels::AlsoNew, seed))?;
    // Vendors' libraries keep something of each kernel. Here they get none, so a driver's object
    // that we leak shows.
    let mut launching_growth = Vec::new();
    let first_seed = seeds.start;
    for _ in 0..MOST_LAUNCHING_STRETCHES {
        // Other seeds would load other variants of the kernels.
        seeds = first_seed..;
        let launching = stretch(least, &mut seeds, |seed| round(&devices, Kernels::Known, seed))?;
        launching_growth = growth(
            "launching",
            &launching,
            Slack { rust_kib: 1024, library_kib: 2048, threads: 8 },
        );
        if launching_growth.is_empty() {
            break;
        }
    }
    // Closing a device empties its pools, so a leak far smaller than those shows.
    let ids = Vec::from_iter(devices.into_iter().map(|device| device.id().to_owned()));
    let open = || Result::<Vec<_>>::from_iter(ids.iter().map(|id| Device::open(id)));
    let reopening = stretch(least, &mut seeds, |seed| round(&open()?, Kernels::AlsoNew, seed))?;

    println!("on {}: {:?}", ids.join(", "), cache::statistics());
    let growth = [
        growth(
            "compiling",
            &compiling,
            Slack { rust_kib: 2048, library_kib: 96 << 10, threads: 8 },
        ),
        launching_growth,
        growth("reopening", &reopening, Slack { rust_kib: 64, library_kib: 2048, threads: 0 }),
    ];
    assert_eq!(growth.concat(), [""; 0]);
    Ok(())
}

fn stretch(
    least: Duration,
    seeds: &mut impl Iterator<Item = u64>,
    run: impl Fn(u64) -> Result<()>,
) -> Result<Vec<Footprint>> {
    // Its own growth must not count.
    let start = Instant::now();
    let mut footprints = Vec::with_capacity(LEAST_ROUNDS + 200 * least.as_secs() as usize);
    while footprints.len() < LEAST_ROUNDS || start.elapsed() < least {
        let seed = seeds.next().unwrap();
        run(seed)?;
        println!("seed {seed}: {}", footprints.push_mut(Footprint::now()));
    }
    Ok(footprints)
}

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
    Ok(())
}
