//! Kernels with known results, on the interpreter, on every device, and through the vendors'
//! checkers.
//!
//! Each file holds a kernel `k(global int *out)`, where `out[i]` starts as `i`, under a header of
//! comments:
//!
//! | Header | Meaning |
//! |---|---|
//! | `options:` | Build options |
//! | `launch: G / L` | The range and the group size; by default `1 / 1` |
//! | `needs: double` | It is left out on devices without that type, as it is where its group is too large |
//! | `words: N` | The length of `out`; by default one for each work-item |
//! | `expect: 1 2 3` | `out` after the launch |
//! | `expect: builds` | It compiles, and is not launched |
//! | `expect: error at FILE:LINE about TOPIC` | It is refused, with that place and those words |
//! | No `expect` | The kernel checks itself, and leaves the line of a check that failed in `out[0]` |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use petrary::{Device, Range, Source};
use petrary_jit::front::opencl::{Includes, translate};
use petrary_jit::interp::{self, Argument, Launch};
use petrary_jit::passes::{inline::Barriers, optimise};
use petrary_jit::target::{CodeFormat, TargetSpec};
use petrary_jit::{ir, lower};

use crate::support::{DEVICES, skip};

/// From the package's folder, where tests run.
const FOLDERS: [&str; 2] = ["tests/cases", "../jit/tests/front/cases"];

struct Case {
    path: PathBuf,
    text: String,
}

impl Case {
    fn all() -> Vec<Self> {
        let paths = FOLDERS
            .iter()
            .flat_map(|folder| fs::read_dir(folder).unwrap())
            .map(|entry| entry.unwrap().path());
        let paths =
            paths.filter(|path| path.extension().is_some_and(|extension| extension == "cl"));
        let cases: Vec<_> =
            paths.map(|path| Self { text: fs::read_to_string(&path).unwrap(), path }).collect();
        assert!(cases.len() > 40);
        cases
    }

    fn header(&self, key: &str) -> Option<&str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
    }

    fn options(&self) -> &str {
        self.header("options").unwrap_or_default()
    }

    fn source(&self) -> Source {
        Source::from_file(&self.path).unwrap().options(self.options())
    }

    fn is_refused(&self) -> bool {
        self.header("expect").is_some_and(|expect| expect.starts_with("error"))
    }

    /// The range and the group size, unless it is not to be launched.
    fn sizes(&self) -> Option<[Vec<usize>; 2]> {
        let (range, group) = self.header("launch").unwrap_or("1 / 1").split_once('/').unwrap();
        let sizes = [range, group]
            .map(|sizes| sizes.split(',').map(|size| size.trim().parse().unwrap()).collect());
        (self.header("expect") != Some("builds") && !self.is_refused()).then_some(sizes)
    }

    fn fits(&self, device: &Device) -> bool {
        let items = self.sizes().map_or(1, |[_, group]| group.iter().product());
        items <= device.limits().group_items as usize
            && (device.limits().f64 || self.header("needs") != Some("double"))
    }

    fn words(&self, range: &[usize]) -> Vec<i32> {
        let usual = if self.header("expect").is_some() { range.iter().product() } else { 8 };
        (0..self.header("words").map_or(usual, |words| words.parse().unwrap()) as i32).collect()
    }

    /// What is wrong with an outcome: the words, if it was launched, or the error.
    fn fault(&self, outcome: Result<Vec<i32>, String>) -> Option<String> {
        let fault = match (self.header("expect"), outcome) {
            (Some(expect), Err(message))
                if let Some((place, topic)) = expect.split_once(" about ") =>
            {
                let place = place.strip_prefix("error at ").unwrap_or_default();
                let explains = message.lines().any(|line| {
                    line.starts_with("error") && line.to_lowercase().contains(&topic.to_lowercase())
                });
                (!message.contains(place) || !explains).then_some(message)
            }
            (_, Err(message)) => Some(message),
            (Some("builds"), Ok(_)) => None,
            (Some(expect), Ok(words)) => {
                let found = words.iter().map(i32::to_string).collect::<Vec<_>>().join(" ");
                (found != expect).then(|| format!("got `{found}`"))
            }
            (None, Ok(words)) => {
                (words[0] != 0).then(|| format!("the check on line {} failed", words[0]))
            }
        };
        fault.map(|fault| format!("{}: {fault}", self.path.display()))
    }
}

fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn on_device(case: &Case, device: &Device, options: &str) -> petrary::Result<Vec<i32>> {
    let program = device.build(&case.source().options(options))?;
    let Some([range, group]) = case.sizes() else { return program.warm().map(|()| Vec::new()) };
    let queue = device.queue()?;
    let out = device.buffer(&case.words(&range))?;
    let [range, group] = [range, group].map(|sizes| match sizes[..] {
        [x, y, z] => Range::from([x, y, z]),
        [x, y] => Range::from([x, y]),
        _ => Range::from(sizes[0]),
    });
    // SAFETY: the interpreter's test finds each case to stay in range, and to meet at its barriers.
    unsafe { queue.launch(range.in_groups_of(group), &program.kernel("k")?, &[&out]) }?;
    queue.read(&out)
}

fn assert_known_results(device: &Device, options: &str) {
    let fault = |case: Case| {
        case.fault(on_device(&case, device, options).map_err(|error| error.to_string()))
    };
    let faults = Case::all().into_iter().filter(|case| case.fits(device)).filter_map(fault);
    assert_none(faults.map(|fault| format!("on {device}: {fault}")));
}

#[test]
fn every_device_gives_the_known_results() {
    DEVICES.iter().for_each(|device| assert_known_results(device, ""));
}

#[test]
fn checks_report_none_of_them() {
    DEVICES.iter().for_each(|device| assert_known_results(device, "-check"));
}

#[test]
fn none_has_a_race_or_runs_out_of_time() {
    assert_known_results(&Device::open("cpu").unwrap(), "-check=races -time-limit=1000");
}

/// Drivers read the variable once, so this runs other tests in a process of their own.
#[test]
fn vulkan_does_without_narrow_storage() {
    let Some(device) = DEVICES.iter().find(|device| device.id().starts_with("vulkan")) else {
        return;
    };
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite.env("PETRARY_DEVICE", device.id()).env("PETRARY_TEST_VULKAN_WORDS", "1");
    let tests =
        ["cases::every_device_gives_the_known_results", "builtins::memory::vectors_are_stored"];
    let output = suite.args(tests).output().unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(report.contains("ok. 2 passed"), "{report}{errors}");
}

#[test]
fn opencl_c_keeps_the_size_that_a_kernel_requires() {
    let text = "__attribute__((reqd_work_group_size(64, 2, 1))) kernel void k(global int *out) { *out = \
         1; }";
    let code = Source::new("k.cl", text).compile(&"opencl-c".parse().unwrap(), None).unwrap().code;
    assert!(String::from_utf8(code).unwrap().contains("reqd_work_group_size(64, 2, 1)"));
}

struct Disk;

impl Includes for Disk {
    fn read(&mut self, path: &Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(fs::read(path).ok())
    }
}

fn interpret(
    case: &Case,
    module: &ir::Module,
    [range, group]: &[Vec<usize>; 2],
) -> Result<Vec<i32>, String> {
    let wide = |sizes: &[usize]| sizes.iter().map(|&size| size as u64).collect::<Vec<_>>();
    let mut out =
        [Argument::Buffer(case.words(range).into_iter().flat_map(i32::to_le_bytes).collect())];
    let launch = Launch::new(&wide(range), &wide(group));
    interp::run(ir::verify(module).unwrap(), "k", launch, &mut out)
        .map_err(|error| error.to_string())?;
    let [Argument::Buffer(bytes)] = out else { unreachable!("it was a buffer") };
    Ok(bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect())
}

#[test]
fn the_interpreter_gives_them_at_each_stage() {
    let target = TargetSpec { argument_bytes: 1024, ..TargetSpec::modest(CodeFormat::OpenClC) };
    for (sizes, case) in Case::all().into_iter().filter_map(|case| Some((case.sizes()?, case))) {
        let translation = translate(
            case.path.to_str().unwrap(),
            case.text.as_bytes(),
            case.options(),
            &target,
            &mut Disk,
        );
        let first = translation.unwrap().module;
        let kernel = first.kernels.iter().position(|kernel| kernel.signature.name == "k").unwrap();
        let optimised = optimise(&first, &[kernel], Barriers::MayBeCalled).unwrap();
        let text = ir::text::print(&optimised);
        let mut lowered = ir::text::parse("optimised.ir", &text).unwrap();
        assert_eq!(ir::text::print(&lowered), text);
        // Children's captures would first have to become records, which the interpreter does not
        // drain.
        if lowered.children.is_empty() {
            lower::memory(&mut lowered);
        }
        let fault = |(stage, module)| {
            Some(format!("{stage}: {}", case.fault(interpret(&case, module, &sizes))?))
        };
        assert_none(
            [("translated", &first), ("optimised", &optimised), ("lowered", &lowered)]
                .into_iter()
                .filter_map(fault),
        );
    }
}

/// Has a tool check the code of each case, from a file that follows its arguments.
fn check_with(target: &str, tool: &std::ffi::OsStr, arguments: &[&str]) {
    if Command::new(tool).arg("--version").output().is_err() {
        return skip(&format!("{} is not installed", tool.display()));
    }
    let folder = tempfile::tempdir().unwrap();
    let fault = |case: Case| {
        let compile = || case.source().compile(&target.parse().unwrap(), None).unwrap().code;
        assert!(
            compile() == compile(),
            "the output for {} differs from run to run",
            case.path.display()
        );
        fs::write(folder.path().join("code"), compile()).unwrap();
        let output =
            Command::new(tool).args(arguments).arg("code").current_dir(&folder).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        (!output.status.success()).then(|| format!("{}: {complaint}", case.path.display()))
    };
    assert_none(Case::all().into_iter().filter(|case| !case.is_refused()).filter_map(fault));
}

#[test]
fn spirv_for_no_device_passes_spirv_val() {
    check_with("spirv", "spirv-val".as_ref(), &["--target-env", "vulkan1.2"]);
}

#[test]
fn ptx_for_no_device_passes_ptxas() {
    check_with(
        "ptx:sm_75",
        &std::env::var_os("CUDA_STAND_IN_PTXAS").unwrap_or("ptxas".into()),
        &["-arch=sm_75"],
    );
}
