//! Petrary's speed on each device, beside the peers on the same hardware. `docs/performance.md` has
//! the method.

mod algorithms;
mod allocations;
mod children;
mod compile_times;
mod compilers;
mod contest;
mod counts;
mod library;
mod report;
mod runners;
mod table;
mod warm_start;
mod warmed;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use contest::Contest;
use petrary::{Device, DeviceKind};
use report::BenchmarkReport;
use runners::{Peer, PetraryRunner, RunnerSet};
use workloads::{CPU_WORKLOADS, Size, WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CACHES_OFF: [(&str, &str); 5] = [
    ("PETRARY_CACHE", "off"),
    ("POCL_KERNEL_CACHE", "0"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
];

/// Measures Petrary on each device, beside its peers there.
#[derive(Parser)]
struct Options {
    /// Only these devices [default: all]
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    device: Vec<String>,
    /// Only these workloads
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = Vec::from_iter(workloads::all().map(|workload| workload.name)))]
    workload: Vec<String>,
    /// Counts only the kernels whose names start with one of these, for sass and amd
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    counted: Vec<String>,
    /// Only these measurements [default: all but first-large, algorithms, lanes and checks]
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    measure: Vec<Measurement>,
    /// The size of the inputs [default: what suits each device]
    #[arg(long)]
    size: Option<Size>,
    /// The rounds that count, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 9)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Tiny sizes and one round, to check the benchmarks themselves
    #[arg(long, conflicts_with_all = ["size", "rounds"])]
    quick: bool,
    /// Leaves the peers on each device out
    #[arg(long)]
    without_peers: bool,
    /// Leaves the disk caches as users have them, Petrary's and the drivers' [default: all off]
    #[arg(long)]
    with_caches: bool,
    /// Saves the figures
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draws the ratios
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Lists Petrary's figures that are worse than in this saved run, and fails if there are any
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Only saves the peers' PTX and SPIR-V. A folder `peer-code` beside this program stands in for
    /// their compilers
    #[arg(long, value_name = "FOLDER", exclusive = true)]
    save_peer_code: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measurement {
    /// Kernel speed
    Kernels,
    /// From source to the first result
    FirstResult,
    /// The same for the smallest launch that compiles a variant too
    FirstLarge,
    /// To the first result on `cpu`, in a new process with a warm disk cache
    WarmStart,
    /// Rust blocks from a warmed cache and in sequences, beside freshly compiled ones
    Warmed,
    /// The cost of a launch
    Launches,
    /// From the host to the device
    Copies,
    /// Many small launches from the device
    Children,
    /// `petrary::algorithms`, beside rayon and a plain loop, or beside CUB
    Algorithms,
    /// From source to PTX, beside NVRTC
    Ptx,
    /// A long source, beside clang
    FrontEnd,
    /// Registers and instructions for sm_90, beside NVRTC's
    Sass,
    /// The same for AMD's RDNA 2, beside GLSL's
    Amd,
    /// What `cpu` gains from SIMD
    Lanes,
    /// What checked kernels cost, beside Oclgrind
    Checks,
}

fn main() -> ExitCode {
    warm_start::serve();
    warmed::serve();
    counts::amd::serve();
    let mut options = Options::parse();
    if !options.with_caches {
        for (name, value) in CACHES_OFF {
            // SAFETY: there is no other thread yet.
            unsafe { std::env::set_var(name, value) };
        }
    }
    if options.quick {
        options.size = Some(Size::Tiny);
        options.rounds = 1;
    }
    let outcome = options.run().inspect_err(|error| eprintln!("error: {error}"));
    ExitCode::from(u8::from(outcome.is_err()))
}

/// If the variable is set, this process is a child that another has started for one measurement.
/// It then carries out the order that the variable holds, and exits.
fn serve_order(variable: &str, carry_out: impl FnOnce(&str) -> Result<()>) {
    let Ok(order) = std::env::var(variable) else { return };
    let outcome = carry_out(&order).inspect_err(|error| eprintln!("error: {error}"));
    std::process::exit(outcome.is_err().into());
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|result| (start.elapsed().as_secs_f64(), result))
}

fn save(path: Option<&Path>, text: String) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    Ok(std::fs::write(path, text)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

impl Options {
    fn run(&self) -> Result<()> {
        if let Some(folder) = &self.save_peer_code {
            return compilers::save(folder);
        }
        let old = self.compare.as_deref().map(BenchmarkReport::read).transpose()?;
        let mut report = BenchmarkReport::default();
        let measured = self.measure_all(&mut report);
        if measured.is_ok() || !report.tables.is_empty() {
            save(self.json.as_deref(), report.json())
                .and(save(self.svg.as_deref(), report.svg()))?;
        }
        measured?;
        if let Some((compared, regressions)) = old.map(|old| report.regressions_from(&old)) {
            println!("{} of {compared} figures are worse than before", regressions.len());
            for regression in &regressions {
                println!("  {regression}");
            }
            if compared == 0 {
                return Err("the two runs share no figure".into());
            }
            if !regressions.is_empty() {
                return Err("there are regressions".into());
            }
        }
        match report.failures.len() {
            0 => Ok(()),
            count => Err(format!("{count} of the measurements failed").into()),
        }
    }

    fn wants(&self, measure: Measurement) -> bool {
        self.measure.contains(&measure)
            || self.measure.is_empty()
                && !matches!(
                    measure,
                    Measurement::FirstLarge
                        | Measurement::Algorithms
                        | Measurement::Lanes
                        | Measurement::Checks
                )
    }

    /// Returns the workloads of this set that `--workload` asks for.
    fn chosen(&self, set: &'static [Workload]) -> Vec<&'static Workload> {
        let is_chosen = |it: &&Workload| {
            self.workload.is_empty() || self.workload.iter().any(|name| name == it.name)
        };
        set.iter().filter(is_chosen).collect()
    }

    fn measure_all(&self, report: &mut BenchmarkReport) -> Result<()> {
        let workloads = self.chosen(&WORKLOADS);
        let rounds = self.rounds.into();
        let on_devices = [
            Measurement::Kernels,
            Measurement::FirstResult,
            Measurement::FirstLarge,
            Measurement::Warmed,
            Measurement::Launches,
            Measurement::Copies,
            Measurement::Lanes,
            Measurement::Checks,
        ];
        let has_contests = on_devices.into_iter().any(|measure| self.wants(measure));
        if has_contests || self.wants(Measurement::Children) {
            // In this order, since lavapipe crashes if it is loaded after Intel's OpenCL.
            let devices = self.devices()?;
            let platforms = if self.without_peers { Vec::new() } else { runners::peers()? };
            if has_contests {
                for device in &devices {
                    if let Err(error) = self.contest(device, &platforms, &workloads, report) {
                        report.fail(format!("{device}: {error}"));
                    }
                }
            }
            if self.wants(Measurement::Children) {
                children::compare(&devices, &platforms, self.size == Some(Size::Tiny))?;
            }
        }
        if self.wants(Measurement::Algorithms) {
            for device in &self.devices()? {
                let size = self.size_for(device);
                algorithms::compare(device, size, rounds, !self.without_peers, report)?;
            }
        }
        if self.wants(Measurement::WarmStart) {
            warm_start::compare(&workloads, rounds, !self.without_peers, report)?;
        }
        if self.wants(Measurement::Ptx) {
            compile_times::to_ptx(&workloads, rounds, report)?;
        }
        if self.wants(Measurement::FrontEnd) {
            compile_times::front_end(
                if self.size == Some(Size::Tiny) { 200 } else { 40_000 },
                rounds,
                report,
            )?;
        }
        if self.wants(Measurement::Sass) {
            counts::sass::compare(&self.counted_kernels(&workloads)?, report);
        }
        if self.wants(Measurement::Amd) {
            counts::amd::compare(&self.counted_kernels(&workloads)?, report);
        }
        Ok(())
    }

    fn counted_kernels(&self, workloads: &[&Workload]) -> Result<Vec<counts::KernelSet>> {
        let mut sets = counts::kernel_sets(workloads, self.workload.is_empty());
        if self.counted.is_empty() {
            return Ok(sets);
        }
        for set in &mut sets {
            set.kernels.retain(|it| self.counted.iter().any(|start| it.name.starts_with(start)));
        }
        if sets.iter().all(|set| set.kernels.is_empty()) {
            return Err("no kernel has a name that `--counted` asks for".into());
        }
        Ok(sets)
    }

    fn devices(&self) -> Result<Vec<Device>> {
        if self.device.is_empty() {
            return Ok(Device::all());
        }
        Ok(self.device.iter().map(|id| Device::open(id)).collect::<petrary::Result<_>>()?)
    }

    fn size_for(&self, device: &Device) -> Size {
        self.size.unwrap_or(match device.kind() {
            DeviceKind::DiscreteGpu => Size::Gpu,
            DeviceKind::SoftwareGpu => Size::Small,
            _ => Size::Processor,
        })
    }

    fn contest(
        &self,
        device: &Device,
        platforms: &[Peer],
        workloads: &[&'static Workload],
        report: &mut BenchmarkReport,
    ) -> Result<()> {
        let mut field = RunnerSet::of(device, platforms)?;
        if self.without_peers {
            field.runners.truncate(PetraryRunner::NAMES.len());
            field.absent.clear();
        }
        let kind = device.kind();
        let units = device.limits().compute_units;
        report
            .note(format!("{device}: {kind}, {units} compute units, {}", device.driver_version()));
        for runner in &field.runners {
            report.note(format!("  {}: {}", runner.name(), runner.description()));
        }
        for peer in &field.absent {
            report.absent(peer);
        }
        let size = self.size_for(device);
        let mut contest = Contest {
            device,
            runners: &field.runners,
            workloads,
            title_prefix: "",
            size,
            rounds: self.rounds.into(),
            report,
        };
        self.measure_workloads(&mut contest, platforms)?;
        if self.wants(Measurement::Warmed) {
            warmed::compare(device, workloads, size, contest.rounds, contest.report)?;
        }
        if self.wants(Measurement::Launches) {
            contest.launches();
        }
        if self.wants(Measurement::Copies) {
            contest.copies();
        }
        let cpu_workloads = self.chosen(&CPU_WORKLOADS);
        if cpu_workloads.is_empty() {
            return Ok(());
        }
        if kind != DeviceKind::Cpu {
            contest
                .report
                .note(format!("{device} is not a processor, so it skips the CPU workloads"));
            return Ok(());
        }
        contest.workloads = &cpu_workloads;
        contest.title_prefix = "CPU workloads: ";
        self.measure_workloads(&mut contest, platforms)
    }

    /// Takes the measurements that suit any set of workloads.
    fn measure_workloads(&self, contest: &mut Contest<'_>, platforms: &[Peer]) -> Result<()> {
        let device = contest.device;
        if self.wants(Measurement::Kernels) {
            contest.kernels();
        }
        if self.wants(Measurement::FirstResult) {
            contest.first_results();
        }
        if self.wants(Measurement::FirstLarge) {
            contest.first_large_results();
        }
        if self.wants(Measurement::Checks) {
            let RunnerSet { runners, absent } = &RunnerSet::of_checks(device, platforms)?;
            for peer in absent {
                contest.report.absent(peer);
            }
            Contest { runners, report: &mut *contest.report, ..*contest }.checks();
        }
        if self.wants(Measurement::Lanes) && device.id() == "cpu" {
            contest.lanes()
        } else {
            Ok(())
        }
    }
}
