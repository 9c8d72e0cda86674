//! The heat equation on a plate whose rows are shared among MPI ranks, each with a device of its
//! own.

mod strip;

use std::hash::{DefaultHasher, Hasher};
use std::num::NonZero;
use std::process::ExitCode;

use clap::Parser;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, Threading};
use petrary::{Device, DeviceKind};
use strip::{AMBIENT, Strip, relax};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Lets a hot disc on a square plate cool, and checks the outcome against the host. Start it with
/// `mpirun`.
#[derive(Parser)]
struct Options {
    /// The cells along each side
    #[arg(long, default_value = "512")]
    size: NonZero<u16>,
    /// The steps of time
    #[arg(long, default_value_t = 200)]
    steps: u32,
    /// The devices that each machine's ranks take in turn [default: its GPUs, or else cpu]
    #[arg(long, value_name = "ID", value_delimiter = ',', env = "PETRARY_DEVICE")]
    device: Vec<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    // Petrary has threads of its own, which never call MPI.
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI is started once");
    let world = universe.world();
    if let Err(error) = run(&world, &options) {
        eprintln!("error: rank {}: {error}", world.rank());
        // The others would wait for this one for ever.
        world.abort(1);
    }
    ExitCode::SUCCESS
}

fn run(world: &SimpleCommunicator, options: &Options) -> Result<()> {
    let size = usize::from(options.size.get());
    let ranks = world.size() as usize;
    if ranks > size || Count::try_from(size * size).is_err() {
        return Err(format!(
            "--size must be from {ranks}, a row for each rank, to {}",
            Count::MAX.isqrt()
        )
        .into());
    }
    let cells_of = |rank: usize| size * rank / ranks * size..size * (rank + 1) / ranks * size;
    let own = cells_of(world.rank() as usize);
    let device = device_for(world.split_shared(world.rank()).rank() as usize, &options.device)?;
    println!(
        "rank {}: rows {} to {} on {device}",
        world.rank(),
        own.start / size,
        own.end / size - 1
    );

    let mut strip =
        Strip::new(&device, size, &Vec::from_iter(own.map(|cell| at_first(cell, size))))?;
    for _ in 0..options.steps {
        strip.step(world)?;
    }

    let root = world.process_at_rank(0);
    let temperatures = strip.read()?;
    let statistics = petrary::cache::statistics();
    let counts = [statistics.compiled, statistics.from_disk];
    let mut totals = [0u64; 2];
    world.all_reduce_into(&counts, &mut totals, SystemOperation::sum());
    if world.rank() != 0 {
        root.gather_varcount_into(&temperatures[..]);
        return Ok(());
    }
    let (lengths, starts): (Vec<_>, Vec<_>) =
        (0..ranks).map(cells_of).map(|cells| (cells.len() as Count, cells.start as Count)).unzip();
    let mut plate = vec![0.0f32; size * size];
    root.gather_varcount_into_root(
        &temperatures[..],
        &mut PartitionMut::new(&mut plate[..], lengths, starts),
    );

    println!("kernels: {} compiled, {} from the disk cache", totals[0], totals[1]);
    // Rust contracts nothing, so the results are equal to the last bit.
    if plate != on_host(size, options.steps) {
        return Err("the plate differs from the host's".into());
    }
    let hottest = plate.iter().copied().fold(AMBIENT, f32::max);
    let mut digest = DefaultHasher::new();
    for temperature in &plate {
        digest.write_u32(temperature.to_bits());
    }
    println!("plate: hottest {hottest}, digest {:016x}  correct", digest.finish());
    Ok(())
}

/// Chooses a rank's device. The ranks of one machine take its devices in turn. Listing devices
/// opens none.
fn device_for(local_rank: usize, ids: &[String]) -> Result<Device> {
    let ids = Vec::from_iter(ids.iter().filter(|id| !id.is_empty()));
    if !ids.is_empty() {
        return Ok(Device::open(ids[local_rank % ids.len()])?);
    }
    let mut gpus = Device::distinct();
    gpus.retain(|device| device.kind() == DeviceKind::DiscreteGpu);
    Ok(if gpus.is_empty() { Device::best()? } else { gpus.swap_remove(local_rank % gpus.len()) })
}

/// Returns a cell's initial temperature. The plate has a hot disc, off its centre.
fn at_first(cell: usize, size: usize) -> f32 {
    let x = (cell % size).abs_diff(size / 3);
    let y = (cell / size).abs_diff(size * 2 / 5);
    if x * x + y * y <= size * size / 8 { 500.0 } else { AMBIENT }
}

fn on_host(size: usize, steps: u32) -> Vec<f32> {
    let mut plate = Vec::from_iter((0..size * size).map(|cell| at_first(cell, size)));
    for _ in 0..steps {
        let at = |cell: usize| plate.get(cell).copied().unwrap_or(AMBIENT);
        let next = |cell: usize| {
            relax(
                &plate,
                size,
                cell % size,
                cell / size,
                at(cell.wrapping_sub(size)),
                at(cell + size),
            )
        };
        plate = (0..size * size).map(next).collect();
    }
    plate
}
