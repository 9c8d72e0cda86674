//! Times a new process from source to its first result with a warm disk cache, on `cpu` and on
//! PoCL.

use std::path::Path;
use std::process::Command;

use petrary::Device;

use crate::report::BenchmarkReport;
use crate::runners::{self, JobSpec, PetraryRunner, Runner};
use crate::table::{Figure, FigureTable};
use crate::workloads::{Size, WORKLOADS, Workload};
use crate::{Result, compilers, seconds};

/// The variable that tells a child process its runner and its workload, as `RUNNER/WORKLOAD`.
const ORDER: &str = "PETRARY_BENCH_WARM_START";
const RUNNERS: [&str; 2] = ["Petrary", "PoCL"];

pub fn compare(
    workloads: &[&Workload],
    rounds: usize,
    with_peer: bool,
    report: &mut BenchmarkReport,
) -> Result<()> {
    let caches = tempfile::tempdir()?;
    let mut tables = ["Warm cache, source to first result", "The same, with opening the device"]
        .map(|title| FigureTable::new(title, "cpu", "ms", RUNNERS));
    // PoCL has no device-side enqueue, and its versions differ in the optional features.
    for workload in workloads.iter().filter(|it| !it.enqueues && it.needs.is_none()) {
        let mut times: [[Vec<f64>; 2]; 2] = Default::default();
        // Round 0 fills the caches.
        for round in 0..=rounds {
            for (column, runner) in RUNNERS.into_iter().enumerate().take(1 + usize::from(with_peer))
            {
                let figures = in_new_process(runner, workload, caches.path(), round > 0)?;
                if round == 0 {
                    continue;
                }
                for (all, time) in times.iter_mut().zip(figures) {
                    all[column].push(time);
                }
            }
        }
        for (table, times) in tables.iter_mut().zip(times) {
            table.push(workload.name, times.map(Figure::of).into());
        }
    }
    if with_peer && tables[0].rows.iter().any(|row| row.cells[1].is_none()) {
        report.absent("PoCL: its OpenCL platform is not installed");
    }
    for table in tables {
        report.add(table);
    }
    Ok(())
}

/// Runs one measurement in a child process. Returns the milliseconds for each table, or nothing if
/// the runner is not installed.
fn in_new_process(
    runner: &str,
    workload: &Workload,
    caches: &Path,
    is_warm: bool,
) -> Result<Vec<f64>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(ORDER, format!("{runner}/{}", workload.name));
    command
        .env("PETRARY_CACHE", if is_warm { "required" } else { "on" })
        .env("POCL_KERNEL_CACHE", "1");
    command
        .env("PETRARY_CACHE_DIR", caches.join("petrary"))
        .env("POCL_CACHE_DIR", caches.join("pocl"));
    let output = compilers::output_of(&mut command)?;
    let figures = output.lines().find_map(|line| line.strip_prefix("ms ")).unwrap_or_default();
    Ok(figures.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>()?)
}

/// If this process is such a child, takes the measurement and exits.
pub fn serve() {
    crate::serve_order(ORDER, measure);
}

fn measure(order: &str) -> Result<()> {
    let (runner, name) = order.split_once('/').ok_or("there is no workload")?;
    let workload = WORKLOADS
        .iter()
        .find(|workload| workload.name == name)
        .ok_or("there is no such workload")?;
    let task = JobSpec { workload, problem: &workload.problem(Size::Tiny), kernel: "warm" };
    if runner == RUNNERS[0] {
        let (opening, own) = seconds(|| PetraryRunner::opencl_c(&Device::open("cpu")?))?;
        return print_times(&own, task, opening);
    }
    let (opening, peers) = seconds(runners::peers)?;
    let peer = peers.iter().find(|peer| peer.name() == runner && peer.is_processor());
    peer.map_or(Ok(()), |peer| print_times(&peer, task, opening))
}

fn print_times(runner: &dyn Runner, task: JobSpec<'_>, opening: f64) -> Result<()> {
    let (time, (output, _job)) = seconds(|| {
        let mut job = runner.prepare(task)?.ok_or("the workload is not one of its own")?;
        job.run(1)?;
        Ok((job.output()?, job))
    })?;
    task.problem.check(&output)?;
    println!("ms {} {}", time * 1e3, (opening + time) * 1e3);
    Ok(())
}
