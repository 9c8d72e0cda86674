//! Times Rust blocks from a warmed cache under `required`, and in sequences, beside the same blocks
//! freshly compiled.
//!
//! A process has one cache, so there are two worker processes: one compiles and records, and the
//! other starts from a cache that was warmed from that recording. They stay alive and take turns,
//! so that both meet the same noise.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use clap::ValueEnum;
use petrary::Device;
use petrary::cache::{Status, Warmup};

use crate::report::BenchmarkReport;
use crate::runners::{JobSpec, PetraryRunner, Runner};
use crate::table::{Figure, FigureTable};
use crate::workloads::{Size, WORKLOADS, Workload};
use crate::{Result, compilers};

/// The variable that makes a child process a worker: `DEVICE/SIZE/WORKLOAD`.
const WORK: &str = "PETRARY_BENCH_WORK";
/// The variable that makes a child process warm the cache: `DEVICE/RECORDING`.
const WARM: &str = "PETRARY_BENCH_WARM";
const COLUMNS: [&str; 4] = ["Compiled", "Sequence", "Warmed", "Warmed seq."];

pub fn compare(
    device: &Device,
    workloads: &[&Workload],
    size: Size,
    rounds: usize,
    report: &mut BenchmarkReport,
) -> Result<()> {
    let mut table = FigureTable::new(
        &format!("Blocks of {size} size by where their code is from"),
        device.id(),
        "ms",
        COLUMNS,
    );
    for workload in workloads.iter().filter(|workload| workload.block.is_some()) {
        let folder = tempfile::tempdir()?;
        let cache = folder.path().join("cache");
        let recording = folder.path().join("run.jsonl");
        let order = format!("{}/{size}/{}", device.id(), workload.name);
        let mut compiling = Worker::start(
            this_program("off", &cache)?.env(WORK, &order).env("PETRARY_RECORD", &recording),
        )?;
        compiling.round()?;
        compilers::output_of(
            this_program("on", &cache)?
                .env(WARM, format!("{}/{}", device.id(), recording.display())),
        )?;
        let mut warmed = Worker::start(this_program("required", &cache)?.env(WORK, &order))?;
        warmed.round()?;

        let mut columns: [Vec<f64>; 4] = Default::default();
        for _ in 0..rounds {
            let times = [compiling.round()?, warmed.round()?].concat();
            for (column, time) in columns.iter_mut().zip(times) {
                column.push(time);
            }
        }
        compiling.finish()?;
        warmed.finish()?;
        table.push(workload.name, columns.map(Figure::of).into());
    }
    report.add(table);
    Ok(())
}

fn this_program(cache_mode: &str, cache: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env("PETRARY_CACHE", cache_mode).env("PETRARY_CACHE_DIR", cache);
    Ok(command)
}

/// A child process that answers each line of input with the milliseconds of a launch and of a
/// replay.
struct Worker {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, answers })
    }

    fn round(&mut self) -> Result<[f64; 2]> {
        writeln!(self.process.stdin.as_mut().expect("it is piped"))?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let (launch, replay) = answer.trim().split_once(' ').ok_or("a worker has failed")?;
        Ok([launch.parse()?, replay.parse()?])
    }

    /// Waits for the worker. That closes its input, whereupon it checks its results and exits.
    fn finish(mut self) -> Result<()> {
        if self.process.wait()?.success() {
            Ok(())
        } else {
            Err("a worker's result is wrong".into())
        }
    }
}

/// If this process is a child that was started to work or to warm, does that and exits.
pub fn serve() {
    let outcome = match (std::env::var(WORK), std::env::var(WARM)) {
        (Ok(order), _) => work(&order),
        (_, Ok(order)) => warm(&order),
        _ => return,
    };
    std::process::exit(outcome.inspect_err(|error| eprintln!("error: {error}")).is_err().into());
}

fn warm(order: &str) -> Result<()> {
    let (device, recording) = order.split_once('/').ok_or("there is no recording")?;
    for outcome in Warmup::new().device(&Device::open(device)?).path(recording).start().wait() {
        if let Status::Failed(error) = outcome.status {
            return Err(error.into());
        }
    }
    Ok(())
}

fn work(order: &str) -> Result<()> {
    let [device, size, name] = Vec::from_iter(order.split('/'))[..] else {
        return Err("the order is wrong".into());
    };
    let workload = WORKLOADS
        .iter()
        .find(|workload| workload.name == name)
        .ok_or("there is no such workload")?;
    let problem = &workload.problem(Size::from_str(size, false)?);
    let device = Device::open(device)?;
    let runners = [PetraryRunner::rust(&device)?, PetraryRunner::rust_in_sequence(&device)?];
    let mut jobs = Vec::new();
    for runner in &runners {
        jobs.push(
            runner
                .prepare(JobSpec { workload, problem, kernel: "block" })?
                .ok_or("the workload has no block")?,
        );
    }
    for _ in std::io::stdin().lines() {
        let mut times = Vec::new();
        for job in &mut jobs {
            // The first launch takes the processor and its caches back from whatever ran last.
            job.run(1)?;
            if problem.reads_output {
                job.reset()?;
            }
            times.push((job.timed()? * 1e3).to_string());
        }
        println!("{}", times.join(" "));
    }
    jobs.iter_mut().try_for_each(|job| Ok(problem.check(&job.output()?)?))
}
