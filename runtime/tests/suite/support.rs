//! The devices to test on.

use std::io::Write;
use std::ops::Range;
use std::sync::LazyLock;

use petrary::{Device, Kernel, Queue, Source};
use petrary_jit::interp::{self, Argument, Launch};
use petrary_jit::ir;

/// With `PETRARY_TEST_REQUIRE`, a skip is a failure. The line goes past the test harness, which
/// would hide it.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "required, and missing: {reason}");
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

/// They stay open from test to test.
pub static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(open_devices);

pub fn open_devices() -> Vec<Device> {
    if std::env::var_os("PETRARY_DEVICE").is_some() {
        return vec![Device::best().unwrap()];
    }
    let devices = Device::all();
    for note in Device::driver_notes() {
        if !devices.iter().any(|device| device.id().starts_with(note.driver)) {
            skip(&format!("`{}` has no device: {}", note.driver, note.message));
        }
    }
    assert!(!devices.is_empty());
    // All open now: the Vulkan validation layer loses track of objects if one opens while another
    // is in use.
    devices.iter().for_each(|device| drop(device.queue().unwrap()));
    devices
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("PETRARY_TEST_SEEDS") else { return usual };
    let (from, to) = given.split_once("..").expect("PETRARY_TEST_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

pub fn on_every_device(test: impl Fn(&Device, &Queue) -> petrary::Result<()>) {
    for device in DEVICES.iter() {
        println!("on {device}");
        device
            .queue()
            .and_then(|queue| test(device, &queue))
            .unwrap_or_else(|error| panic!("on {device}: {error}"));
    }
}

/// The kernel `k` of some OpenCL C.
pub fn kernel(device: &Device, options: &str, text: &str) -> petrary::Result<Kernel> {
    device.build(&Source::new("test.cl", text).options(options))?.kernel("k")
}

pub fn optimised(source: &Source) -> ir::Module {
    let text =
        source.compile(&"ir".parse().unwrap(), None).unwrap_or_else(|error| panic!("{error}")).code;
    ir::text::parse("test.ir", str::from_utf8(&text).unwrap()).unwrap()
}

/// Runs `k(in, out)`, and returns the `length` words of `out`. [`interpret_rows`] must have passed
/// the same launch.
pub fn run_rows(
    device: &Device,
    source: &Source,
    items: usize,
    input: &[u64],
    length: usize,
) -> Vec<u64> {
    let run = || {
        let queue = device.queue()?;
        let kernel = device.build(source)?.kernel("k")?;
        let out = device.zeros(length)?;
        // SAFETY: the interpreter has found every access in range.
        unsafe { queue.launch(items, &kernel, &[&device.buffer(input)?, &out]) }?;
        queue.read(&out)
    };
    run().unwrap_or_else(|error| panic!("on {device}: {error}"))
}

pub fn interpret_rows(module: &ir::Module, items: usize, input: &[u64], length: usize) -> Vec<u64> {
    let input = input.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut arguments = [input, vec![0; 8 * length]].map(Argument::Buffer);
    let launch = Launch { fuel: u64::MAX, ..Launch::new(&[items as u64], &[1]) };
    interp::run(ir::verify(module).unwrap(), "k", launch, &mut arguments).unwrap();
    let [_, Argument::Buffer(out)] = arguments else { unreachable!("it was a buffer") };
    out.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// Runs an expression of `x` and `y` in a block and on the host, for each pair of the values, and
/// returns both results.
macro_rules! both_ways {
    ($device:expr, $queue:expr, $values:expr, |$x:ident: $ty:ty, $y:ident| -> $result:ty $body:block) => {{
        let values: &[$ty] = &$values;
        let (inputs, count) = ($device.buffer(values)?, values.len());
        let mut out = $device.zeros::<$result>(count * count)?;
        let block = petrary::block!(|column, row| {
            #[allow(unused_variables)]
            let ($x, $y) = (inputs[row], inputs[column]);
            out[row * count + column] = $body;
        });
        $queue.enqueue([count, count], block)?;
        #[allow(unused_variables)]
        let on_host = |$x: $ty, $y: $ty| -> $result { $body };
        let expected: Vec<_> =
            values.iter().flat_map(|&x| values.iter().map(move |&y| on_host(x, y))).collect();
        ($queue.read(&out)?, expected)
    }};
}
pub(crate) use both_ways;

/// As [`both_ways`], where the results must be equal. NaN equals NaN, and the zeros differ.
macro_rules! assert_agree {
    ($($arguments:tt)*) => {{
        let (on_device, on_host) = $crate::support::both_ways!($($arguments)*);
        assert_eq!(format!("{on_device:?}"), format!("{on_host:?}"), "{}", stringify!($($arguments)*));
    }};
}
pub(crate) use assert_agree;

/// The message of an error that must come.
#[track_caller]
pub fn refusal<T>(outcome: petrary::Result<T>) -> String {
    outcome.err().expect("this must be refused").to_string()
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(message.contains(word), "`{word}` is not in: {message}"));
}

/// Set in a process that runs one test alone.
const ISOLATED: &str = "PETRARY_TEST_ISOLATED";

/// Returns `true` in a process that runs the calling test alone, and otherwise runs that process.
pub fn is_isolated() -> bool {
    if std::env::var_os(ISOLATED).is_some() {
        return true;
    }
    run_isolated(&[]);
    false
}

/// Runs the calling test in a process of its own, with these variables.
pub fn run_isolated(variables: &[(&str, &str)]) {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    let output = command.envs(variables.iter().copied()).env(ISOLATED, "1").output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

/// As [`is_isolated`], if the CUDA stand-in is there. The process has these variables, and no
/// device open.
pub fn is_alone_with_stand_in(variables: &[(&str, &str)]) -> bool {
    if std::env::var_os(ISOLATED).is_some() {
        return true;
    }
    if has_stand_in() {
        run_isolated(variables);
    }
    false
}

/// The stand-in's faults and limits are harmless, which a real GPU's are not.
fn has_stand_in() -> bool {
    let is_wanted = std::env::var("PETRARY_DEVICE").ok().is_none_or(|id| id.starts_with("cuda"));
    let cuda = DEVICES.iter().find(|device| device.id().starts_with("cuda"));
    if is_wanted && cuda.is_none() {
        skip("there is no CUDA stand-in");
    }
    cuda.is_some_and(|device| device.name().contains("stand-in"))
}

/// What glslang makes of a compute shader, for this version of Vulkan.
pub fn glslang(shader: &str, version: &str) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.comp"), shader).unwrap();
    let mut command = std::process::Command::new("glslangValidator");
    let Ok(output) = command
        .current_dir(&folder)
        .args(["--target-env", version, "in.comp", "-o", "out.spv"])
        .output()
    else {
        skip("there is no glslangValidator");
        return None;
    };
    assert!(output.status.success(), "{output:?}");
    std::fs::read(folder.path().join("out.spv")).ok()
}

/// The `petrary` that was built last with this test's features, for rustc. What it depends on lies
/// beside it.
pub fn library() -> std::path::PathBuf {
    let test = std::env::current_exe().unwrap();
    let features = features_of(&test).expect("Cargo has noted the test's features");
    let is_library = |name: &str| name.starts_with("libpetrary-") && name.ends_with(".rlib");
    let files = test.parent().unwrap().read_dir().unwrap().map(Result::unwrap);
    let libraries = files.filter(|file| file.file_name().to_str().is_some_and(is_library));
    let alike = libraries.filter(|file| features_of(&file.path()).as_ref() == Some(&features));
    alike.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path()
}

/// As Cargo has noted them for a file that it built from this package.
fn features_of(built: &std::path::Path) -> Option<String> {
    let (_, hash) = built.file_stem()?.to_str()?.rsplit_once('-')?;
    let notes = built.parent()?.with_file_name(".fingerprint").join(format!("petrary-{hash}"));
    let note = notes
        .read_dir()
        .ok()?
        .flatten()
        .find(|file| file.path().extension() == Some("json".as_ref()))?;
    let note: serde_json::Value = serde_json::from_slice(&std::fs::read(note.path()).ok()?).ok()?;
    Some(note["features"].as_str()?.to_owned())
}
