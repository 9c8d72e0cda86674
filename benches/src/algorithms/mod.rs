//! Times `petrary::algorithms`: on a processor beside rayon and a plain loop, and on `cuda` beside
//! CUB. A time is the host's, from the call until the device is done.

mod host;
mod inputs;
mod problems;

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use petrary::{Device, DeviceKind};
use problems::{PROBLEMS, Solver};

use crate::Result;
use crate::report::BenchmarkReport;
use crate::table::{Figure, FigureTable};
use crate::workloads::Size;

/// The rounds before those that count on a processor, where the first launches try several forms.
const WARM_ROUNDS: usize = 8;
/// A pause in which the last solver's threads stop spinning.
const PAUSE: Duration = Duration::from_millis(3);

/// The checksum of a solver's result, and the seconds of its rounds.
struct Outcome {
    checksum: u64,
    seconds: Vec<f64>,
}

pub fn compare(
    device: &Device,
    size: Size,
    rounds: usize,
    with_peers: bool,
    report: &mut BenchmarkReport,
) -> Result<()> {
    let len = match size {
        Size::Tiny => 5000,
        Size::Small => 1 << 20,
        Size::Processor => 10_000_000,
        Size::Gpu => 1 << 26,
    };
    let times_host = with_peers && device.kind() == DeviceKind::Cpu;
    let warm_rounds = if times_host && rounds > 1 { WARM_ROUNDS } else { 1 };
    let mut cub = HashMap::new();
    if with_peers && device.id().starts_with("cuda") {
        cub = run_cub(len, rounds, report)?;
    }
    let title = format!("Algorithms on {len} values");
    let mut table =
        FigureTable::new(&title, device.id(), "ms", ["Petrary", "rayon", "loop", "CUB"]);
    let queue = device.queue()?;
    for (name, prepare) in PROBLEMS {
        let mut measure = || -> Result<Vec<Option<Figure>>> {
            let [own, mut rayon, plain] = prepare(&queue, len)?;
            let expected = rayon(true)?.1;
            let mut solvers = if times_host { vec![own, rayon, plain] } else { vec![own] };
            for _ in 0..warm_rounds {
                solvers[0](false)?;
            }
            let outcomes = take_turns(&mut solvers, rounds, times_host)?;
            let mut outcomes = Vec::from_iter(outcomes.into_iter().map(Some));
            outcomes.resize_with(3, || None);
            outcomes.push(cub.remove(name));
            let to_figure = |(outcome, solver): (Option<Outcome>, &String)| match outcome {
                Some(outcome) if outcome.checksum != expected => {
                    Err(format!("a wrong result from {solver}").into())
                }
                Some(outcome) => Ok(Figure::of(outcome.seconds.iter().map(|s| s * 1e3).collect())),
                None => Ok(None),
            };
            outcomes.into_iter().zip(&table.columns).map(to_figure).collect()
        };
        match measure() {
            Ok(figures) => table.push(name, figures),
            Err(error) => report.fail(format!("{name} on {}: {error}", device.id())),
        }
    }
    report.add(table);
    Ok(())
}

/// Runs the solvers in turn, and checksums their last round.
fn take_turns(solvers: &mut [Solver<'_>], rounds: usize, pauses: bool) -> Result<Vec<Outcome>> {
    let mut outcomes =
        Vec::from_iter(solvers.iter().map(|_| Outcome { checksum: 0, seconds: Vec::new() }));
    for round in 1..=rounds {
        for (solver, outcome) in solvers.iter_mut().zip(&mut outcomes) {
            if pauses {
                std::thread::sleep(PAUSE);
            }
            let (seconds, checksum) = solver(round == rounds)?;
            outcome.seconds.push(seconds);
            outcome.checksum = checksum;
        }
    }
    Ok(outcomes)
}

/// Runs the build of `kernels/cub.cu` beside this program, if there is one.
fn run_cub(
    len: usize,
    rounds: usize,
    report: &mut BenchmarkReport,
) -> Result<HashMap<String, Outcome>> {
    let program = std::env::current_exe()?.with_file_name("cuda-cub");
    if !program.exists() {
        report.absent(format!("CUB: build benches/kernels/cub.cu as {}", program.display()));
        return Ok(HashMap::new());
    }
    let output = Command::new(program).args([len, rounds].map(|it| it.to_string())).output()?;
    if !output.status.success() {
        report.fail(format!("CUB failed: {}", String::from_utf8_lossy(&output.stderr)));
    }
    let mut outcomes = HashMap::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        let fields = Vec::from_iter(line.split('\t'));
        let [name, checksum, seconds @ ..] = &fields[..] else { continue };
        let seconds = seconds.iter().map(|it| it.parse()).collect::<std::result::Result<_, _>>()?;
        outcomes.insert(name.to_string(), Outcome { checksum: checksum.parse()?, seconds });
    }
    Ok(outcomes)
}
