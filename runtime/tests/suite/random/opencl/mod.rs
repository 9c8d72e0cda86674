//! Random OpenCL C gives the same on the interpreter, before and after optimising, on every device,
//! and on another OpenCL.

mod batch;
mod generator;
mod judge;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use batch::Batch;
use judge::Judge;
use petrary::{Device, Range, Source};
use petrary_jit::front::opencl::{NoFiles, translate};
use petrary_jit::interp::{self, Argument, Launch};
use petrary_jit::ir::{Module, verify};
use petrary_jit::passes::inline::Barriers;
use petrary_jit::passes::optimise;
use petrary_jit::target::{CodeFormat, TargetSpec};

use super::seeds;
use crate::support::{DEVICES, skip};

/// What the slabs hold afterwards.
type Outcome = Result<Vec<u8>, Box<dyn Error>>;

fn translated(batch: &Batch) -> Result<Module, Box<dyn Error>> {
    let target = TargetSpec::modest(CodeFormat::OpenClC);
    let translation =
        translate("random.cl", batch.text.as_bytes(), batch.options(), &target, &mut NoFiles);
    Ok(translation.map_err(|errors| errors[0].to_string())?.module)
}

fn interpret(batch: &Batch, module: &Module) -> Outcome {
    let [global, local] = [batch.global, batch.local].map(|sizes| sizes.map(|size| size as u64));
    let [slabs, input] = [batch.slabs.clone(), batch.input_bytes()].map(Argument::Buffer);
    let mut arguments = [slabs, input, Argument::Value(batch.number.to_le_bytes().into())];
    let launch = Launch { fuel: 1 << 26, ..Launch::new(&global, &local) };
    let module = verify(module).map_err(|invalid| invalid.to_string())?;
    interp::run(module, "k", launch, &mut arguments).map_err(|error| error.to_string())?;
    let [Argument::Buffer(slabs), ..] = arguments else {
        unreachable!("the arguments keep their kinds")
    };
    Ok(slabs)
}

fn launch(batch: &Batch, device: &Device, options: &str) -> Outcome {
    let kernel = device
        .build(&Source::new("random.cl", &batch.text).options(batch.options()).options(options))?
        .kernel("k")?;
    let slabs = device.buffer(&batch.slabs)?;
    let input = device.buffer(&batch.input)?;
    let queue = device.queue()?;
    let range = Range::from(batch.global).in_groups_of(batch.local);
    // SAFETY: the interpreter has found the kernel to stay in range, and to meet at its barriers.
    unsafe { queue.launch(range, &kernel, &[&slabs, &input, &batch.number]) }?;
    Ok(queue.read(&slabs)?)
}

/// Goes on after a failure, so that a long run finds them all.
#[derive(Default)]
struct Tally {
    /// What ran kernels, how many, and for how long.
    places: Vec<(String, usize, Duration)>,
    failures: usize,
}

impl Tally {
    fn run(
        &mut self,
        batch: &Batch,
        place: &str,
        run: impl FnOnce() -> Outcome,
    ) -> Option<Vec<u8>> {
        let start = Instant::now();
        let outcome =
            catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("it panicked".into()));
        let results = outcome
            .map_err(|error| {
                self.fail(batch, &format!("seeds {:?} on {place}: {error}", batch.seeds))
            })
            .ok()?;
        let index = self.places.iter().position(|(name, ..)| name == place).unwrap_or_else(|| {
            self.places.push((place.into(), 0, Duration::ZERO));
            self.places.len() - 1
        });
        self.places[index].1 += batch.global[2];
        self.places[index].2 += start.elapsed();
        Some(results)
    }

    fn compare(
        &mut self,
        batch: &Batch,
        expected: &[u8],
        place: &str,
        run: impl FnOnce() -> Outcome,
    ) {
        for (seed, byte) in
            self.run(batch, place, run).iter().flat_map(|found| batch.differences(found, expected))
        {
            self.fail(batch, &format!("seed {seed} on {place}: byte {byte} differs"));
        }
    }

    fn fail(&mut self, batch: &Batch, message: &str) {
        let Batch { seeds, global, local, .. } = batch;
        let path = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("random-{}-{}.cl", seeds.start, seeds.end));
        std::fs::write(&path, &batch.text).unwrap();
        println!("failed: {message} ({}, {global:?} in groups of {local:?})", path.display());
        self.failures += 1;
    }
}

#[test]
fn source_gives_the_same_everywhere() {
    let all = seeds(0..24);
    let mut tally = Tally::default();
    let f64 = DEVICES.iter().all(|device| device.limits().f64);
    let statements =
        std::env::var("PETRARY_TEST_STATEMENTS").map_or(12, |count| count.parse().unwrap());
    let judge = Judge::find();
    if judge.is_none() {
        skip("there is no OpenCL to judge random kernels");
    }
    for start in all.clone().filter(|&seed| seed == all.start || seed % batch::SIZE == 0) {
        let batch = &Batch::new(
            start..all.end.min((start + 1).next_multiple_of(batch::SIZE)),
            f64,
            statements,
        );
        let mut module = Module::default();
        let reference = || {
            module = translated(batch)?;
            interpret(batch, &module)
        };
        let Some(expected) = &tally.run(batch, "the interpreter", reference) else { continue };
        tally.compare(batch, expected, "the interpreter, optimised", || {
            interpret(
                batch,
                &optimise(&module, &[0], Barriers::MayBeCalled)
                    .map_err(|error| error.to_string())?,
            )
        });
        for device in DEVICES.iter() {
            tally.compare(batch, expected, device.id(), || launch(batch, device, ""));
            if device.id() == "cpu" {
                tally.compare(batch, expected, "cpu, checked", || launch(batch, device, "-check"));
            }
        }
        if let Some(judge) =
            judge.as_ref().filter(|judge| judge.has_version_2 || !batch.is_version_2)
        {
            tally.compare(batch, expected, &judge.name, || judge.run(batch));
        }
    }
    for (place, kernels, time) in &tally.places {
        println!("ran: {kernels} kernels in {:.1} s on {place}", time.as_secs_f64());
    }
    assert_eq!(tally.failures, 0);
}
