//! Random C++ gives the same as a CUDA C kernel as it does on the host, where g++ compiles it.

mod barriers;
mod generator;
mod judge;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::LazyLock;

use petrary::{Device, Range, Source};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::verify;
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{device_test, seeds, skip};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..16;
/// Devices take longer, and add nothing to what the front end is tested on.
const DEFAULT_DEVICE_SEEDS: std::ops::Range<u64> = 0..2;
/// The programs that g++ compiles at once.
const BATCH: usize = 32;
const THREADS: usize = 4;
const PRELUDE: &str = include_str!("prelude.cu");

/// The words that a kernel stored: each thread's digest after each statement.
type Outcome = Result<Vec<u32>, Box<dyn Error>>;

struct Case {
    seed: u64,
    text: String,
    expected: Vec<u32>,
}

/// The cases of all seeds in use, or `None` without a judge.
static CASES: LazyLock<Option<Vec<Case>>> = LazyLock::new(|| {
    let program = |seed| (seed, generator::generate(seed, statements()));
    let programs = Vec::from_iter(seeds(DEFAULT_SEEDS).map(program));
    let mut cases = Vec::new();
    for batch in programs.chunks(BATCH) {
        for ((seed, program), expected) in batch.iter().zip(judge::run(batch)?) {
            cases.push(Case { seed: *seed, text: kernel_source(*seed, program), expected });
        }
    }
    Some(cases)
});

fn statements() -> usize {
    std::env::var("PETRARY_TEST_STATEMENTS").map_or(12, |count| count.parse().unwrap())
}

fn input_of(seed: u64, thread: usize) -> u32 {
    fastrand::Rng::with_seed(seed * THREADS as u64 + thread as u64).u32(..)
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Returns a kernel that finds each thread's input in the first of its words.
fn kernel_source(seed: u64, program: &str) -> String {
    format!(
        "#define THREADS {THREADS}\n{PRELUDE}{program}\
         __global__ void k(unsigned *all) {{\n\
         unsigned *out = all + threadIdx.x * {};\n\
         digests[threadIdx.x] = 0;\n\
         seed_{seed}::run(out[0], out);\n}}\n",
        statements()
    )
}

impl Case {
    fn inputs(&self) -> Vec<u32> {
        (0..THREADS * statements()).map(|word| input_of(self.seed, word / statements())).collect()
    }

    fn interpret(&self) -> Outcome {
        let target = TargetSpec::modest(CodeFormat::Ptx { sm: 90 });
        let translation =
            translate("random.cu", self.text.as_bytes(), "-x cu -w", &target, &mut NoFiles);
        let module = translation.map_err(|errors| errors[0].to_string())?.module;
        let module = verify(&module).map_err(|invalid| invalid.to_string())?;
        let bytes = self.inputs().into_iter().flat_map(u32::to_le_bytes).collect();
        let mut arguments = [InterpretedArgument::Buffer(bytes)];
        let range = [THREADS as u64];
        let launch = InterpretedLaunch { fuel: 1 << 26, ..InterpretedLaunch::new(&range, &range) };
        interp::run(module, "k", launch, &mut arguments).map_err(|error| error.to_string())?;
        let [InterpretedArgument::Buffer(bytes)] = arguments else {
            unreachable!("the argument keeps its kind")
        };
        Ok(words_of(&bytes))
    }

    fn launch(&self, device: &Device) -> Outcome {
        let source = Source::new("random.cu", &self.text).options("-w");
        let kernel = device.build(&source)?.kernel("k")?;
        let words = device.buffer(&self.inputs())?;
        let queue = device.queue()?;
        // SAFETY: each thread stays within its own words, and there are no barriers.
        unsafe { queue.launch(Range::from(THREADS).in_groups_of(THREADS), &kernel, &[&words]) }?;
        Ok(queue.read(&words)?)
    }

    /// Fails with the first statement after which some thread's digest is not the judge's.
    fn check(&self, found: &[u32]) -> Result<(), Box<dyn Error>> {
        let differing = (0..found.len()).filter(|&word| found[word] != self.expected[word]);
        match differing.map(|word| word % statements()).min() {
            Some(statement) => Err(format!("`out[{statement}]` differs").into()),
            None => Ok(()),
        }
    }
}

/// Asserts that `run` gives the judge's results for the chosen seeds. It goes on after a failure,
/// so that a long run finds them all.
fn assert_agreement(is_chosen: impl Fn(u64) -> bool, run: impl Fn(&Case) -> Outcome) {
    let Some(cases) = &*CASES else { return skip("there is no g++ to judge random CUDA C") };
    let mut failed = Vec::new();
    for case in cases.iter().filter(|case| is_chosen(case.seed)) {
        let outcome = catch_unwind(AssertUnwindSafe(|| case.check(&run(case)?)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err("it panicked".into())) {
            let name = format!("random-{}.cu", case.seed);
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            println!("failed: seed {}: {error}", case.seed);
            match std::fs::write(&path, &case.text) {
                Ok(()) => println!("the source is in {}", path.display()),
                Err(_) => println!("{}", case.text),
            }
            failed.push(case.seed);
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn the_interpreter_gives_the_hosts_results() {
    assert_agreement(|_| true, Case::interpret);
}

#[device_test]
fn devices_give_the_hosts_results(device: &Device) {
    let chosen = seeds(DEFAULT_DEVICE_SEEDS);
    let can_run = |seed| device.limits().f64 || !generator::uses_f64(seed);
    assert_agreement(|seed| chosen.contains(&seed) && can_run(seed), |case| case.launch(device));
}
