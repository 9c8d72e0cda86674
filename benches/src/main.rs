//! Petrary's compile times and kernel speeds, beside every OpenCL platform on the same hardware.
//!
//! Times are the host's, from launch to completion. Runners take turns, and every result is checked.

mod children;
mod runners;
mod table;
mod workloads;

use std::process::{Command, ExitCode};
use std::time::Instant;

use clap::Parser;
use petrary::Device;
use runners::Runner;
use table::{Rows, median};
use workloads::{Problem, Size, WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CHILDREN: &str = "children";

/// Measures compile times and kernel speeds, beside every OpenCL platform on the same hardware.
#[derive(Parser)]
struct Options {
    /// Only these devices [default: `cpu`, and every real GPU]
    #[arg(long, value_name = "ID")]
    device: Vec<String>,
    /// Only these workloads
    #[arg(long, value_name = "NAME", value_parser = workload_names())]
    workload: Vec<String>,
    /// Tiny sizes and one round, to check the benchmarks themselves
    #[arg(long)]
    quick: bool,
    /// Prints the seconds of each workload on `cpu`, for the process that compares lane widths
    #[arg(long, hide = true)]
    seconds: bool,
}

fn main() -> ExitCode {
    for (name, value) in [
        ("PETRARY_CACHE", "off"),
        ("POCL_KERNEL_CACHE", "0"),
        ("CUDA_CACHE_DISABLE", "1"),
        ("__GL_SHADER_DISK_CACHE", "0"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
    ] {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    let outcome = Options::parse().run().inspect_err(|error| eprintln!("error: {error}"));
    ExitCode::from(u8::from(outcome.is_err()))
}

fn workload_names() -> Vec<&'static str> {
    WORKLOADS.iter().map(|workload| workload.name).chain([CHILDREN]).collect()
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|result| (start.elapsed().as_secs_f64(), result))
}

impl Options {
    fn run(&self) -> Result<()> {
        if self.seconds {
            self.speeds(&[&Device::open("cpu")?])?.iter().for_each(|(_, seconds)| println!("{}", seconds[0]));
            return Ok(());
        }
        let mut devices = self.device.iter().map(|id| Device::open(id)).collect::<petrary::Result<Vec<_>>>()?;
        if devices.is_empty() {
            devices = Device::all().into_iter().filter(|device| device.id() == "cpu" || device.is_gpu()).collect();
        }
        let peers = runners::peers()?;
        if self.workload.is_empty() || self.workload.iter().any(|name| name == CHILDREN) {
            children::compare(&devices, &peers, self.quick)?;
        }
        if self.workloads().next().is_none() {
            return Ok(());
        }
        for is_gpu in [true, false] {
            let mut runners: Vec<&dyn Runner> = devices.iter().map(|device| device as _).collect();
            runners.retain(|runner| runner.is_gpu() == is_gpu);
            let own = runners.len();
            runners.extend(peers.iter().map(|peer| peer as &dyn Runner).filter(|peer| peer.is_gpu() == is_gpu));
            if own > 0 {
                self.compare(&runners, own)?;
            }
        }
        if devices.iter().any(|device| device.id() == "cpu") {
            table::print("SIMD lanes on cpu", &["SIMD".into(), "lane width 1".into()], &self.lane_widths()?);
        }
        Ok(())
    }

    fn compare(&self, runners: &[&dyn Runner], own: usize) -> Result<()> {
        println!();
        for runner in runners {
            println!("{}: {}", runner.name(), runner.description()?);
        }
        if runners.len() == own {
            println!("skipped: there is no OpenCL platform for this hardware, such as PoCL, to compare with");
        }
        let names: Vec<_> = runners.iter().map(|runner| runner.name()).collect();
        table::print("Source to first result, with no cache", &names, &self.first_results(runners)?);
        table::print("Kernel speed", &names, &self.speeds(runners)?);
        Ok(())
    }

    fn workloads(&self) -> impl Iterator<Item = &'static Workload> {
        WORKLOADS
            .iter()
            .filter(|workload| self.workload.is_empty() || self.workload.iter().any(|name| name == workload.name))
    }

    /// The medians of rounds in which each column has its turn. The first round warms up, and does not count.
    fn medians(
        &self,
        columns: usize,
        rounds: usize,
        mut turn: impl FnMut(usize, usize) -> Result<f64>,
    ) -> Result<Vec<f64>> {
        let mut times = vec![Vec::new(); columns];
        for round in 0..=if self.quick { 1 } else { rounds } {
            for (column, times) in times.iter_mut().enumerate() {
                times.extend(Some(turn(column, round)?).filter(|_| round > 0));
            }
        }
        Ok(times.into_iter().map(median).collect())
    }

    /// Building, copying tiny inputs, launching, and reading back. Each kernel has a new name, so that no cache knows it.
    fn first_results(&self, runners: &[&dyn Runner]) -> Result<Rows> {
        let row = |workload: &'static Workload| {
            let problem = Problem::new(workload, Size::Tiny);
            let medians = self.medians(runners.len(), 7, |column, round| {
                let (time, results) = seconds(|| {
                    let job = runners[column].prepare(&problem, &format!("first_{column}_{round}"))?;
                    job.run().and_then(|()| job.results())
                })?;
                Ok(problem.check(&results).map(|()| time)?)
            });
            Ok((workload.name, medians?))
        };
        self.workloads().map(row).collect()
    }

    fn speeds(&self, runners: &[&dyn Runner]) -> Result<Rows> {
        let size = if runners[0].is_gpu() { Size::Gpu } else { Size::Processor };
        let row = |workload: &'static Workload| {
            let problem = Problem::new(workload, if self.quick { Size::Tiny } else { size });
            let jobs = runners.iter().map(|runner| runner.prepare(&problem, "speed")).collect::<Result<Vec<_>>>()?;
            let medians = self.medians(jobs.len(), 9, |column, _| Ok(seconds(|| jobs[column].run())?.0))?;
            for (runner, job) in runners.iter().zip(jobs) {
                problem.check(&job.results()?).map_err(|error| format!("on {}: {error}", runner.name()))?;
            }
            Ok((workload.name, medians))
        };
        self.workloads().map(row).collect()
    }

    /// A process has one lane width, so each turn is a process.
    fn lane_widths(&self) -> Result<Rows> {
        let row = |workload: &'static Workload| {
            let mut times = [Vec::new(), Vec::new()];
            for (column, lanes) in ["", "1"].into_iter().enumerate().cycle().take(if self.quick { 2 } else { 6 }) {
                let mut command = Command::new(std::env::current_exe()?);
                command.args(["--seconds", "--workload", workload.name]).args(self.quick.then_some("--quick"));
                let output = command.env("PETRARY_CPU_LANES", lanes).output()?;
                let time = String::from_utf8(output.stdout)?.trim().parse();
                times[column].push(time.map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?);
            }
            Ok((workload.name, times.map(median).into()))
        };
        self.workloads().map(row).collect()
    }
}
