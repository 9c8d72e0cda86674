//! Random OpenCL C gives the same on the interpreter, before and after optimising, on every device,
//! and on another OpenCL.

mod batch;
mod generator;
mod judge;
mod loops;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::thread;

use batch::Batch;
use judge::Judge;
use petrary::{Device, Range, Source};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{Module, verify};
use petrary_jit::passes::inline::BarrierInlining;
use petrary_jit::passes::optimise;
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{device_test, in_every_form, seeds, skip, skip_optional};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..24;

/// The contents of the slabs after a launch.
type Outcome = Result<Vec<u8>, Box<dyn Error>>;

fn translated(batch: &Batch) -> Result<Module, Box<dyn Error>> {
    let target = TargetSpec::modest(CodeFormat::OpenClC);
    let translation =
        translate("random.cl", batch.text.as_bytes(), batch.options(), &target, &mut NoFiles);
    Ok(translation.map_err(|errors| errors[0].to_string())?.module)
}

fn interpret(batch: &Batch, module: &Module) -> Outcome {
    let [global, local] = [batch.global, batch.local].map(|sizes| sizes.map(|size| size as u64));
    let [slabs, input] =
        [batch.slabs.clone(), batch.input_bytes()].map(InterpretedArgument::Buffer);
    let mut arguments =
        [slabs, input, InterpretedArgument::Value(batch.number.to_le_bytes().into())];
    let launch = InterpretedLaunch { fuel: 1 << 26, ..InterpretedLaunch::new(&global, &local) };
    let module = verify(module).map_err(|invalid| invalid.to_string())?;
    interp::run(module, "k", launch, &mut arguments).map_err(|error| error.to_string())?;
    let [InterpretedArgument::Buffer(slabs), ..] = arguments else {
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
    // SAFETY: the interpreter has shown that the kernel stays in range, and that all work-items
    // reach its barriers.
    unsafe { queue.launch(range, &kernel, &[&slabs, &input, &batch.number]) }?;
    Ok(queue.read(&slabs)?)
}

/// Returns the batches for the seeds in use. With `allows_version_2`, three in four are OpenCL C
/// 2.0.
fn batches(has_f64: bool, allows_version_2: bool) -> impl Iterator<Item = Batch> {
    let statements =
        std::env::var("PETRARY_TEST_STATEMENTS").map_or(12, |count| count.parse().unwrap());
    let all = seeds(DEFAULT_SEEDS);
    let starts = all.clone().filter(move |&seed| seed == all.start || seed % batch::SIZE == 0);
    starts.map(move |start| {
        let end = all.end.min((start + 1).next_multiple_of(batch::SIZE));
        let is_version_2 = allows_version_2 && !(start / batch::SIZE).is_multiple_of(4);
        Batch::new(start..end, is_version_2, has_f64, statements)
    })
}

/// Fails if `run` and the unoptimised interpreter disagree. The error names the seeds.
fn compare(batch: &Batch, run: impl FnOnce(&Module) -> Outcome) -> Result<(), Box<dyn Error>> {
    let module = translated(batch)?;
    let expected =
        interpret(batch, &module).map_err(|error| format!("the interpreter: {error}"))?;
    let differences = batch.differences(&run(&module)?, &expected);
    let describe = |(seed, byte): &(u64, usize)| format!("byte {byte} of seed {seed} differs");
    if differences.is_empty() {
        return Ok(());
    }
    Err(Vec::from_iter(differences.iter().map(describe)).join(", ").into())
}

/// Asserts that `run` gives the unoptimised interpreter's results for every seed. It goes on after
/// a failure, so that a long run finds them all.
fn assert_agreement(
    batches: impl Iterator<Item = Batch>,
    run: impl Fn(&Batch, &Module) -> Outcome,
) {
    let test = thread::current().name().unwrap().to_owned();
    let mut agreed = 0;
    for batch in batches {
        let outcome = catch_unwind(AssertUnwindSafe(|| compare(&batch, |ir| run(&batch, ir))));
        let Batch { seeds, global, local, text, .. } = &batch;
        let Err(error) = outcome.unwrap_or_else(|_| Err("it panicked".into())) else {
            agreed += seeds.end - seeds.start;
            continue;
        };
        let name = format!("{}-{}-{}.cl", test.replace("::", "-"), seeds.start, seeds.end);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        println!("failed: seeds {seeds:?}: {error} ({global:?} in groups of {local:?})");
        match std::fs::write(&path, text) {
            Ok(()) => println!("the source is in {}", path.display()),
            Err(_) => println!("{text}"),
        }
    }
    let all = seeds(DEFAULT_SEEDS).count() as u64;
    println!("{test}: {agreed} of {all} kernels ran and agreed");
    assert_eq!(agreed, all);
}

#[test]
fn optimisation_keeps_the_results() {
    assert_agreement(batches(true, true), |batch, module| {
        let optimised = optimise(module, &[0], BarrierInlining::MayBeCalled);
        interpret(batch, &optimised.map_err(|error| error.to_string())?)
    });
}

#[device_test]
fn devices_give_the_interpreters_results(device: &Device) {
    assert_agreement(batches(device.limits().f64, true), |batch, _| launch(batch, device, ""));
}

#[device_test(only(cpu))]
fn every_form_gives_the_interpreters_results(device: &Device) {
    // A batch has local memory, which rules out the other forms.
    let forms = ["narrow-rows", "across-rows", "one-item"];
    for (name, device) in in_every_form(device).iter().filter(|(name, _)| forms.contains(name)) {
        println!("in the form `{name}`");
        assert_agreement(batches(true, true), |batch, _| launch(batch, device, ""));
    }
}

#[device_test(only(cpu))]
fn checked_kernels_give_the_interpreters_results(device: &Device) {
    assert_agreement(batches(true, true), |batch, _| launch(batch, device, "-check"));
}

/// A judge without OpenCL C 2.0 gets a kernel in 1.2 for each seed, so that it leaves none out.
#[test]
fn another_opencl_gives_the_interpreters_results() {
    let Some(judge) = Judge::find() else {
        return skip("there is no OpenCL to judge random kernels");
    };
    if !judge.has_version_2 {
        skip_optional(&format!(
            "{} lacks OpenCL C 2.0, so it judges no blocks, \
                generic pointers or work-group functions",
            judge.name
        ));
    }
    assert_agreement(batches(true, judge.has_version_2), |batch, _| judge.run(batch));
}
