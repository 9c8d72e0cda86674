//! Measures one device beside its peers. Runners take turns, and a time counts only if the result
//! was right.

use std::process::Command;

use petrary::Device;

use crate::report::BenchmarkReport;
use crate::runners::{Job, JobSpec, PetraryRunner, Runner};
use crate::table::{Figure, FigureTable};
use crate::workloads::{Problem, SMALLEST, Size, WorkAmount, Workload};
use crate::{Result, allocations, compilers, seconds};

pub struct Contest<'a> {
    pub device: &'a Device,
    pub runners: &'a [Box<dyn Runner + 'a>],
    pub workloads: &'a [&'static Workload],
    /// The start of each table's title, which tells sets of workloads apart.
    pub title_prefix: &'static str,
    pub size: Size,
    pub rounds: usize,
    pub report: &'a mut BenchmarkReport,
}

/// The pause before a kernel is timed. The threads of the runner before it may spin for a
/// millisecond, which would take a core from this one.
const SETTLING_TIME: std::time::Duration = std::time::Duration::from_millis(3);

fn check(job: &mut dyn Job, problem: &Problem) -> Result<()> {
    Ok(problem.check(&job.output()?)?)
}

impl Contest<'_> {
    fn table(&self, title: &str, unit: &str) -> FigureTable {
        FigureTable::new(
            &format!("{}{title}", self.title_prefix),
            self.device.id(),
            unit,
            self.runners.iter().map(|runner| runner.name()),
        )
    }

    /// Calls `turn` with each runner's index and each round. A runner drops out when `turn` returns
    /// `None` or fails. Round 0 warms up, and is not counted.
    fn rounds(
        &mut self,
        name: &str,
        mut turn: impl FnMut(usize, usize) -> Result<Option<f64>>,
    ) -> Vec<Option<Figure>> {
        let mut columns = vec![Some(Vec::new()); self.runners.len()];
        for round in 0..=self.rounds {
            for (column, figures) in columns.iter_mut().enumerate() {
                let Some(so_far) = figures else { continue };
                match turn(column, round) {
                    Ok(Some(_)) if round == 0 => {}
                    Ok(Some(figure)) => so_far.push(figure),
                    Ok(None) => *figures = None,
                    Err(error) => {
                        let runner = self.runners[column].name();
                        let device = self.device.id();
                        self.report.fail(format!("{name} with {runner} on {device}: {error}"));
                        *figures = None;
                    }
                }
            }
        }
        columns.into_iter().map(|figures| Figure::of(figures?)).collect()
    }

    /// Prepares a job for each runner, and checks its output after the first round and the last.
    fn race(
        &mut self,
        workload: &Workload,
        problem: &Problem,
        mut measure: impl FnMut(&mut dyn Job) -> Result<f64>,
    ) -> Vec<Option<Figure>> {
        let runners = self.runners;
        let last = self.rounds;
        let mut jobs = Vec::from_iter(runners.iter().map(|_| None));
        self.rounds(workload.name, |column, round| {
            if round == 0 {
                jobs[column] =
                    runners[column].prepare(JobSpec { workload, problem, kernel: "measured" })?;
            }
            let Some(job) = jobs[column].as_deref_mut() else { return Ok(None) };
            if problem.reads_output {
                job.reset()?;
            }
            let figure = measure(job)?;
            if round == 0 || round == last {
                check(job, problem)?;
            }
            Ok(Some(figure))
        })
    }

    pub fn kernels(&mut self) {
        let mut table = self.table(&format!("Kernels of {} size", self.size), "ms");
        let mut works = Vec::new();
        for workload in self.workloads {
            let problem = workload.problem(self.size);
            let time = |job: &mut dyn Job| {
                std::thread::sleep(SETTLING_TIME);
                Ok(job.timed()? * 1e3)
            };
            table.push(workload.name, self.race(workload, &problem, time));
            works.push(problem.work);
        }
        let bytes = |work| if let WorkAmount::Bytes(amount) = work { Some(amount) } else { None };
        let operations =
            |work| if let WorkAmount::FloatOperations(amount) = work { Some(amount) } else { None };
        let peaks = [
            ("copy", "GB/s", bytes as fn(WorkAmount) -> Option<f64>),
            ("fma", "GFLOP/s", operations),
        ];
        for (_, unit, amount) in
            peaks.into_iter().filter(|peak| self.workloads.iter().any(|it| it.name == peak.0))
        {
            let bound = table
                .rows
                .iter_mut()
                .zip(&works)
                .filter_map(|(row, &work)| Some((row, amount(work)?)));
            let rates = bound.flat_map(|(row, all)| {
                row.cells.iter_mut().flatten().map(move |cell| (all / cell.median, cell))
            });
            let rates = Vec::from_iter(rates.filter(|(rate, _)| rate.is_finite()));
            let peak = rates.iter().map(|&(rate, _)| rate).fold(0.0, f64::max);
            for (rate, cell) in rates {
                cell.share_of_peak = Some(rate / peak);
            }
            self.report.note(format!(
                "{}: the peak is {:.1} {unit}",
                self.device.id(),
                peak * 1e-6
            ));
        }
        self.report.add(table);
    }

    pub fn checks(&mut self) {
        let mut table = self.table(&format!("Checked kernels of {} size", self.size), "ms");
        for workload in self.workloads {
            let problem = workload.problem(self.size);
            table.push(workload.name, self.race(workload, &problem, |job| Ok(job.timed()? * 1e3)));
        }
        self.report.add(table);
    }

    /// Times building a kernel, copying tiny inputs, launching and reading back. Each kernel gets a
    /// new name, so that it misses every cache.
    pub fn first_results(&mut self) {
        let mut table = self.table("Source to first result", "ms");
        for workload in self.workloads {
            let problem = workload.problem(Size::Tiny);
            table.push(workload.name, self.first_result(workload, &problem, "first", |_| Ok(0.0)));
        }
        self.report.add(table);
    }

    /// Times the same for a large launch. The time of a second launch is taken off, so that a faster
    /// kernel does not count as a faster compiler.
    pub fn first_large_results(&mut self) {
        let mut table = self.table("Source to first result of a large launch", "ms");
        let second_launch = |job: &mut dyn Job| Ok(seconds(|| job.run(1))?.0);
        for workload in self.workloads.iter().filter(|workload| !workload.enqueues) {
            if let Some(problem) = workload.smallest_large_problem() {
                let cells = self.first_result(workload, &problem, "large", second_launch);
                table.push(workload.name, cells);
            }
        }
        self.report.add(table);
    }

    /// Returns each runner's time to its first result, less the seconds that `excess` returns.
    fn first_result(
        &mut self,
        workload: &Workload,
        problem: &Problem,
        prefix: &str,
        excess: impl Fn(&mut dyn Job) -> Result<f64>,
    ) -> Vec<Option<Figure>> {
        let runners = self.runners;
        self.rounds(workload.name, |column, round| {
            let runner = &runners[column];
            let kernel = &format!("{prefix}_{column}_{round}");
            if !runner.compiles() {
                return Ok(None);
            }
            let (time, done) = seconds(|| {
                let Some(mut job) = runner.prepare(JobSpec { workload, problem, kernel })? else {
                    return Ok(None);
                };
                job.run(1)?;
                Ok(Some((job.output()?, job)))
            })?;
            let Some((output, mut job)) = done else { return Ok(None) };
            problem.check(&output)?;
            Ok(Some((time - excess(&mut *job)?) * 1e3))
        })
    }

    pub fn launches(&mut self) {
        let problem = SMALLEST.problem_of(1);
        let repeats = if self.size == Size::Tiny { 2usize } else { 200 };
        let mut times = self.table("Launches", "µs each");
        let mut counts = self.table("Allocations", "for each launch");
        for (name, launches, repeats) in
            [("launch and wait", 1, repeats), ("1,000 in a row", 1000, repeats.div_ceil(50))]
        {
            let all = (launches * repeats) as f64;
            let run = |job: &mut dyn Job| (0..repeats).try_for_each(|_| job.run(launches));
            // The first launches take the processor back from the last runner's threads.
            let time =
                |job: &mut dyn Job| run(job).and_then(|()| Ok(seconds(|| run(job))?.0 * 1e6 / all));
            times.push(name, self.race(&SMALLEST, &problem, time));
            let runners = self.runners;
            let own = &self.runners[..PetraryRunner::NAMES.len()];
            self.runners = own;
            let mut cells = self.race(&SMALLEST, &problem, |job| {
                let before = allocations::so_far();
                run(job).map(|()| allocations::so_far().wrapping_sub(before) as f64 / all)
            });
            self.runners = runners;
            cells.resize(runners.len(), None);
            counts.push(name, cells);
        }
        self.report.add(times);
        self.report.add(counts);
    }

    /// Times copies to the device. The smallest kernel runs after each copy, to make sure that the
    /// bytes have arrived.
    pub fn copies(&mut self) {
        let mut table = self.table("Copies to the device", "ms");
        let problem = SMALLEST.problem(self.size);
        let cells = self.race(&SMALLEST, &problem, |job| {
            Ok(seconds(|| job.reset().and_then(|()| job.run(1)))?.0 * 1e3)
        });
        table.push(&format!("{} KiB", problem.output.bytes().len() >> 10), cells);
        self.report.add(table);
    }

    /// A process has one lane width, so each width is measured by a process of its own.
    pub fn lanes(&mut self) -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let title = format!("{}SIMD lanes", self.title_prefix);
        let mut table = FigureTable::new(&title, self.device.id(), "ms", ["Petrary", "one lane"]);
        for workload in self.workloads {
            let measure = |lanes: &str| -> Result<_> {
                let mut command = Command::new(std::env::current_exe()?);
                command.args([
                    "--device",
                    self.device.id(),
                    "--measure",
                    "kernels",
                    "--without-peers",
                    "--workload",
                    workload.name,
                ]);
                command
                    .args([
                        "--size",
                        &self.size.to_string(),
                        "--rounds",
                        &self.rounds.to_string(),
                        "--json",
                    ])
                    .arg(file.path());
                compilers::output_of(command.env("PETRARY_CPU_LANES", lanes))?;
                Ok(BenchmarkReport::read(file.path())?.tables[0].rows[0].cells[0])
            };
            table.push(workload.name, vec![measure("")?, measure("1")?]);
        }
        self.report.add(table);
        Ok(())
    }
}
