//! File tests, whose stored outputs show what each pass and each back end does.
//!
//! Each `.ir`, `.cl` or `.cu` file in the subfolders is one test for each of its targets. Its
//! first comment says what the output must show, and these lines say how it is made:
//!
//! | Line | Meaning |
//! |---|---|
//! | `// targets: NAME...` | The targets to compile for, as [`target`] names them |
//! | `// options: ...` | The build options |
//! | `// pass: NAME` | Store the IR after each run of this pass that changes it |
//! | `// stage: optimise` | Store the IR after the first stage. With neither, the code is stored |
//! | `// variant: all` | Compile for groups of 64, with aligned buffers that do not overlap |
//! | `// proofs: BYTES` | Compile with the proofs for 100 work-items and buffers of this size |
//! | `// interpret: no` | Do not compare the interpreter's results before and after optimising |
//!
//! The output is compared with `INPUT.TARGET.out`. To write those files anew, run
//! `UPDATE_EXPECT=1 cargo test --test files`, and check the changes against the inputs' comments.

#[path = "../ir/launch.rs"]
mod launch;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use launch::HundredItems;
use libtest_mimic::{Arguments, Trial};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{KernelParamKind, Module, text, verify};
use petrary_jit::variant::{OneDispatch, Prover, Variant};
use petrary_jit::{CompileStage, CompilerPipeline, compile_variant, lower};
use petrary_target::NarrowFloatInstructions;
use petrary_target::target::{CodeFormat, CpuTarget, SpirVTarget, TargetSpec};
use rspirv::binary::Disassemble;
use tracing::field::{Field, Visit};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

fn main() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(PassRecorder))
        .unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut trials = Vec::new();
    for folder in entries(&root).into_iter().filter(|path| path.is_dir()) {
        for path in entries(&folder) {
            if path.extension().is_some_and(|extension| extension == "out") {
                continue;
            }
            let source = fs::read_to_string(&path).unwrap();
            let input = TestInput { path, source };
            let stem = input.path.strip_prefix(&root).unwrap().with_extension("");
            let targets = input.option("targets").expect("each input names its targets");
            for target in targets.split(' ').map(str::to_owned) {
                let input = input.clone();
                trials.push(Trial::test(format!("{}::{target}", stem.display()), move || {
                    input.check(&target);
                    Ok(())
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn target(name: &str) -> TargetSpec {
    // The optional instructions that some devices with this kind of code have.
    if let Some(plain) = name.strip_suffix("_full") {
        let mut full = target(plain);
        full.instructions.global_atomics.add_f32 = true;
        if plain == "spirv" {
            full.instructions.f16 = NarrowFloatInstructions::ALL;
            full.instructions.dot_product = true;
        }
        return full;
    }
    TargetSpec::modest(match name {
        "cpu" => CodeFormat::Cpu(CpuTarget::baseline()),
        "lavapipe" => CodeFormat::SpirV(SpirVTarget { lavapipe: true, ..SpirVTarget::default() }),
        "nvidia" => CodeFormat::SpirV(SpirVTarget { nvidia: true, ..SpirVTarget::default() }),
        "opencl" => CodeFormat::OpenClC,
        "ptx" => CodeFormat::Ptx { sm: 90 },
        "spirv" => CodeFormat::SpirV(Default::default()),
        "wgsl" => CodeFormat::Wgsl(Default::default()),
        _ => panic!("there is no target `{name}`"),
    })
}

#[derive(Clone)]
struct TestInput {
    path: PathBuf,
    source: String,
}

impl TestInput {
    /// Returns the rest of the line `// NAME: ...`.
    fn option(&self, name: &str) -> Option<&str> {
        self.source.lines().find_map(|line| line.strip_prefix(&format!("// {name}: ")))
    }

    fn check(&self, target_name: &str) {
        let target = target(target_name);
        let module = self.parse(&target);
        let variant = self.variant(&module, &target);
        if self.option("interpret") != Some("no") {
            assert_same_results(&module, &target);
        }
        let output = match (self.option("stage"), self.option("pass")) {
            (None, None) => code_as_text(compile(&module, &target, &variant), &target),
            (None, Some(pass)) => ir_after(pass, &module, &target, &variant),
            (Some("optimise"), None) => {
                listing(&run_stages(&module, &target, &[CompileStage::Optimise]))
            }
            _ => panic!("an input names either the stage `optimise` or a pass"),
        };
        expect_test::expect_file![self.path.with_extension(format!("{target_name}.out"))]
            .assert_eq(&output);
    }

    fn parse(&self, target: &TargetSpec) -> Module {
        let source = self.source.as_bytes();
        if text::is_ir(source) {
            return text::parse("input.ir", &self.source).unwrap_or_else(|error| panic!("{error}"));
        }
        let options = self.option("options").unwrap_or_default();
        let translation = translate("input.cl", source, options, target, &mut NoFiles);
        translation.unwrap_or_else(|errors| panic!("{}", errors[0])).module
    }

    fn variant(&self, module: &Module, target: &TargetSpec) -> Variant {
        let mut variant = Variant::default();
        if self.option("variant") == Some("all") {
            variant.dispatch = Some(OneDispatch { group: [64, 1, 1], has_whole_groups: true });
            variant.is_apart = true;
            variant.is_aligned = true;
        }
        if let Some(bytes) = self.option("proofs") {
            let prover = Prover::new(module, 0, target).unwrap();
            let launch = HundredItems { buffer_bytes: bytes.parse().unwrap() };
            variant.proofs = prover.proofs(&prover.premises(&launch));
        }
        variant
    }
}

fn compile(module: &Module, target: &TargetSpec, variant: &Variant) -> Vec<u8> {
    let compiled = compile_variant(verify(module).unwrap(), &[0], target, variant);
    compiled.unwrap_or_else(|error| panic!("{error}")).code
}

fn run_stages(module: &Module, target: &TargetSpec, stages: &[CompileStage]) -> Module {
    let general = Variant::default();
    let mut pipeline = CompilerPipeline::new(&verify(module).unwrap(), &[0], target, &general);
    pipeline.run(stages).unwrap();
    pipeline.module
}

fn code_as_text(code: Vec<u8>, target: &TargetSpec) -> String {
    if target.has_text_code() {
        return String::from_utf8(code).unwrap();
    }
    rspirv::dr::load_bytes(code).expect("the code is SPIR-V").disassemble() + "\n"
}

fn listing(module: &Module) -> String {
    without_positions(&text::print(module))
}

/// Removes source positions, so that editing an input's comments does not change its output.
fn without_positions(ir: &str) -> String {
    let mut text = String::new();
    for line in ir.lines() {
        let (code, after) = line.split_once(" !").unwrap_or((line, ""));
        text += code;
        text += after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
        text.push('\n');
    }
    text
}

/// Returns the IR after each run of the pass that has changed it.
fn ir_after(pass: &str, module: &Module, target: &TargetSpec, variant: &Variant) -> String {
    PASS_EVENTS.take();
    compile(module, target, variant);
    let events = PASS_EVENTS.take().into_iter().filter(|event| event.pass == pass);
    let listings: Vec<_> = events.map(|event| without_positions(&event.ir)).collect();
    assert!(!listings.is_empty(), "the pass `{pass}` has changed nothing");
    listings.join("\n")
}

/// Interprets the kernel before and after the passes whose result can still be interpreted.
fn assert_same_results(module: &Module, target: &TargetSpec) {
    let mut optimised =
        run_stages(module, target, &[CompileStage::Optimise, CompileStage::Specialise]);
    // The pipeline lowers `enqueue` before memory, and the interpreter cannot run that.
    if optimised.children.is_empty() {
        lower::memory(&mut optimised);
    }
    assert!(interpret(module) == interpret(&optimised), "the passes have changed the results");
}

/// Runs one group of four work-items, and returns the buffers. They start as floats from 1 to 7,
/// and each value argument is 3.
fn interpret(module: &Module) -> Vec<Vec<u8>> {
    let signature = &module.kernels[0].signature;
    let floats = (0..1024).flat_map(|index| ((index % 7 + 1) as f32).to_le_bytes());
    let argument = |kind| match kind {
        KernelParamKind::Buffer(..) => InterpretedArgument::Buffer(floats.clone().collect()),
        KernelParamKind::Local(_) => InterpretedArgument::Local(1024),
        KernelParamKind::Value(element) => {
            let bytes = 3u64.to_le_bytes().into_iter().cycle();
            InterpretedArgument::Value(bytes.take(element.size() as usize).collect())
        }
    };
    let mut arguments: Vec<_> = signature.params.iter().map(|param| argument(param.kind)).collect();
    interp::run(
        verify(module).unwrap(),
        &signature.name,
        InterpretedLaunch::new(&[4], &[4]),
        &mut arguments,
    )
    .unwrap_or_else(|error| panic!("{error}"));
    let mut buffers = Vec::new();
    for argument in arguments {
        if let InterpretedArgument::Buffer(bytes) = argument {
            buffers.push(bytes);
        }
    }
    buffers
}

thread_local! {
    /// What the passes on this thread have logged.
    static PASS_EVENTS: RefCell<Vec<PassEvent>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
struct PassEvent {
    pass: String,
    ir: String,
}

impl Visit for PassEvent {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "pass" => self.pass = value.into(),
            "ir" => self.ir = value.into(),
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

/// Collects the events that `petrary compile --emit passes` prints.
struct PassRecorder;

impl<S: tracing::Subscriber> Layer<S> for PassRecorder {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = PassEvent::default();
        event.record(&mut fields);
        PASS_EVENTS.with_borrow_mut(|events| events.push(fields));
    }
}
