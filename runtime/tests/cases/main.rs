//! Kernels with known results, on the interpreter, on every device, and through the vendors'
//! validators. Each file gives tests with names like `barrier-scan::results::on_vulkan`.
//!
//! `case.rs` describes the files.

mod case;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use case::{Case, LaunchSizes};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use petrary::{Device, Range, Source};
use petrary_jit::front::c::{Includes, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::passes::{follow_warp_rules, inline::BarrierInlining, optimise};
use petrary_jit::{ir, lower};
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{
    DRIVERS, OPTIONAL_CONFIGURATIONS, USUAL_CONFIGURATIONS, clang_spirv, devices_of, driver_of,
    in_every_form, skip,
};

type Verdict = Result<Completion, Failed>;

fn main() -> ExitCode {
    let trials = Case::all().leak().iter().flat_map(trials_of).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trials_of(case: &'static Case) -> Vec<Trial> {
    let name = case.name();
    let mut trials = Vec::new();
    let mut add_on_device = |kind: &str, test_device: &'static str, options: &'static str| {
        let test = move || run_on_devices(case, test_device, options);
        trials.push(Trial::ignorable_test(format!("{name}::{kind}::on_{test_device}"), test));
    };
    for test_device in [DRIVERS, USUAL_CONFIGURATIONS, OPTIONAL_CONFIGURATIONS].concat() {
        add_on_device("results", test_device, "");
    }
    // The cases are correct, so no check may report anything.
    for test_device in [DRIVERS, USUAL_CONFIGURATIONS].concat() {
        add_on_device("checked", test_device, "-check");
        if driver_of(test_device) == "cpu" {
            add_on_device("race_checked", test_device, "-check=races -time-limit=1000");
        }
    }

    if let Some(sizes) = case.launch_sizes() {
        trials.push(Trial::test(format!("{name}::every_form::on_cpu"), || run_in_every_form(case)));
        let test = move || interpret_each_stage(case, &sizes);
        trials.push(Trial::test(format!("{name}::results::on_interpreter"), test));
        if !case.is_cuda() {
            let test = || run_from_spirv(case);
            trials.push(Trial::ignorable_test(format!("{name}::from_spirv"), test));
        }
    }
    if !case.expects_error() {
        trials.push(Trial::ignorable_test(format!("{name}::spirv_val"), || {
            validate(case, "spirv", "spirv-val".as_ref(), &["--target-env", "vulkan1.2"])
        }));
        trials.push(Trial::ignorable_test(format!("{name}::ptxas"), || {
            let ptxas = std::env::var_os("CUDA_STAND_IN_PTXAS").unwrap_or("ptxas".into());
            validate(case, "ptx:sm_75", &ptxas, &["-arch=sm_75"])?;
            validate(case, "ptx:sm_90", &ptxas, &["-arch=sm_90"])
        }));
    }
    trials
}

fn run_on_devices(case: &Case, test_device: &str, options: &str) -> Verdict {
    let devices = devices_of(test_device);
    if devices.is_empty() {
        return Ok(Completion::ignored_with("there is no such device"));
    }
    let mut completion = Completion::ignored_with("the case exceeds the device's limits");
    for device in devices.iter().filter(|device| case.fits(device)) {
        let outcome = launch(case, &case.source().options(options), device)
            .map_err(|error| error.to_string());
        case.check(outcome).map_err(|failure| format!("on {device}: {failure}"))?;
        completion = Completion::Completed;
    }
    Ok(completion)
}

fn run_in_every_form(case: &Case) -> Result<(), Failed> {
    for (form, device) in devices_of("cpu").iter().flat_map(in_every_form) {
        let outcome = launch(case, &case.source(), &device).map_err(|error| error.to_string());
        case.check(outcome).map_err(|failure| format!("in the form `{form}`: {failure}"))?;
    }
    Ok(())
}

/// Runs the SPIR-V that clang makes of a case on `cpu`. The levels of optimisation take turns, by
/// the length of the case's name, since clang is slow.
fn run_from_spirv(case: &Case) -> Verdict {
    let level = if case.name().len().is_multiple_of(2) { "-O0" } else { "-O2" };
    let folder = case.path.parent().unwrap().canonicalize()?;
    let options = format!("{} {level} -I {}", case.options(), folder.display());
    let code = if case.differs_in_clang() { None } else { clang_spirv(&case.text, &options) };
    let Some(Ok(code)) = code else {
        return Ok(Completion::ignored_with("clang makes no SPIR-V of it"));
    };
    for device in devices_of("cpu") {
        let outcome = launch(case, &Source::new("case.spv", &code), device);
        case.check(outcome.map_err(|error| error.to_string()))?;
    }
    Ok(Completion::Completed)
}

fn launch(case: &Case, source: &Source, device: &Device) -> petrary::Result<Vec<i32>> {
    let program = device.build(source)?;
    let Some(LaunchSizes { range, group }) = case.launch_sizes() else {
        return program.warm().map(|()| Vec::new());
    };
    let queue = device.queue()?;
    let out = device.buffer(&case.initial_words(&range))?;
    let [range, group] = [range, group].map(|sizes| match sizes[..] {
        [x, y, z] => Range::from([x, y, z]),
        [x, y] => Range::from([x, y]),
        _ => Range::from(sizes[0]),
    });
    // SAFETY: the test on the interpreter shows that the case stays in range, and that all
    // work-items reach its barriers.
    unsafe { queue.launch(range.in_groups_of(group), &program.kernel("k")?, &[&out]) }?;
    queue.read(&out)
}

struct FileSystem;

impl Includes for FileSystem {
    fn read(&mut self, path: &Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(fs::read(path).ok())
    }
}

fn interpret(case: &Case, module: &ir::Module, sizes: &LaunchSizes) -> Result<Vec<i32>, String> {
    let widen = |sizes: &[usize]| sizes.iter().map(|&size| size as u64).collect::<Vec<_>>();
    let words = case.initial_words(&sizes.range);
    let mut out =
        [InterpretedArgument::Buffer(words.into_iter().flat_map(i32::to_le_bytes).collect())];
    let launch = InterpretedLaunch::new(&widen(&sizes.range), &widen(&sizes.group));
    interp::run(ir::verify(module).unwrap(), "k", launch, &mut out)
        .map_err(|error| error.to_string())?;
    let [InterpretedArgument::Buffer(bytes)] = out else { unreachable!("it was a buffer") };
    Ok(bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect())
}

/// Interprets the case after translation, optimisation and lowering, and round-trips the IR's text.
fn interpret_each_stage(case: &Case, sizes: &LaunchSizes) -> Result<(), Failed> {
    let target = TargetSpec { argument_bytes: 1024, ..TargetSpec::modest(CodeFormat::OpenClC) };
    let path = case.path.to_str().unwrap();
    let options = format!("{} {}", if case.is_cuda() { "-x cu" } else { "" }, case.options());
    let translation = translate(path, case.text.as_bytes(), &options, &target, &mut FileSystem);
    let translated = translation.unwrap().module;
    let kernel = translated.kernels.iter().position(|kernel| kernel.signature.name == "k").unwrap();
    let mut optimised = optimise(&translated, &[kernel], BarrierInlining::MayBeCalled).unwrap();
    // The interpreter knows the IR's rules for sub-groups, and not CUDA's for warps.
    let needs_warp_rules = case.is_cuda() && follow_warp_rules(&mut optimised);
    let text = ir::text::print(&optimised);
    let mut lowered = ir::text::parse("optimised.ir", &text).unwrap();
    assert_eq!(ir::text::print(&lowered), text);
    // Lowering turns child launches into queue records, which the interpreter cannot run.
    if lowered.children.is_empty() {
        lower::memory(&mut lowered);
    }
    let stages = [("translated", &translated), ("optimised", &optimised), ("lowered", &lowered)];
    for (stage, module) in stages.into_iter().skip(needs_warp_rules.into()) {
        let outcome = interpret(case, module, sizes);
        case.check(outcome).map_err(|failure| format!("{stage}: {failure}"))?;
    }
    Ok(())
}

/// Compiles the case for a target with no device, and runs a validator on the code's file.
fn validate(case: &Case, target: &str, tool: &OsStr, arguments: &[&str]) -> Verdict {
    let compile = || case.source().compile(&target.parse().unwrap(), None).unwrap().code;
    let code = compile();
    assert!(code == compile(), "the code differs from run to run");
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("code"), code)?;
    let mut command = Command::new(tool);
    let Ok(output) = command.args(arguments).arg("code").current_dir(&folder).output() else {
        let reason = format!("{} is not installed", tool.display());
        skip(&reason);
        return Ok(Completion::ignored_with(reason));
    };
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(Completion::Completed)
}
