//! Helpers for this suite alone. The `test-support` crate has those that other tests share.

use petrary::{Device, Result, Source};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir;
use test_support::{Executor, devices_of, is_child_process, isolate, skip_optional};

/// Compiles a source to optimised IR.
pub fn optimised(source: &Source) -> ir::Module {
    let compiled = source.compile(&"ir".parse().unwrap(), None);
    let text = compiled.unwrap_or_else(|error| panic!("{error}")).code;
    ir::text::parse("test.ir", str::from_utf8(&text).unwrap()).unwrap()
}

/// Returns how many random inputs each maths function gets.
pub fn sample_count() -> usize {
    std::env::var("PETRARY_TEST_SAMPLES").map_or(400, |count| count.parse().unwrap())
}

/// Runs the kernel `k(in, out)`, and returns the `length` words of `out`.
pub fn execute_rows(
    executor: Executor,
    source: &Source,
    items: usize,
    input: &[u64],
    length: usize,
) -> Vec<u64> {
    match executor {
        Executor::Interpreter => interpret_rows(&optimised(source), items, input, length),
        Executor::Device(device) => launch_rows(device, source, items, input, length),
    }
}

/// Like [`execute_rows`], on a device. Another test must run the same launch on the interpreter.
pub fn launch_rows(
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
        // SAFETY: the test on the interpreter shows that every access is in range.
        unsafe { queue.launch(items, &kernel, &[&device.buffer(input)?, &out]) }?;
        queue.read(&out)
    };
    run().unwrap_or_else(|error| panic!("{error}"))
}

/// Like [`execute_rows`], on the interpreter.
pub fn interpret_rows(module: &ir::Module, items: usize, input: &[u64], length: usize) -> Vec<u64> {
    let input = input.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut arguments = [input, vec![0; 8 * length]].map(InterpretedArgument::Buffer);
    let launch =
        InterpretedLaunch { fuel: u64::MAX, ..InterpretedLaunch::new(&[items as u64], &[1]) };
    interp::run(ir::verify(module).unwrap(), "k", launch, &mut arguments).unwrap();
    let [_, InterpretedArgument::Buffer(out)] = arguments else { unreachable!("it was a buffer") };
    out.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// Runs an expression of `x` and `y` in a block and on the host, for each pair of the values, and
/// returns both results.
macro_rules! both_ways {
    (
        $device:expr, $queue:expr, $values:expr,
        |$x:ident: $ty:ty, $y:ident| -> $result:ty $body:block
    ) => {{
        let values: &[$ty] = &$values;
        let inputs = $device.buffer(values)?;
        let count = values.len();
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
        let call = stringify!($($arguments)*);
        assert_eq!(format!("{on_device:?}"), format!("{on_host:?}"), "{call}");
    }};
}
pub(crate) use assert_agree;

/// Like [`isolate`], but only with the CUDA stand-in, whose faults and limits are harmless.
pub fn isolate_with_stand_in(
    variables: &[(&str, &str)],
    test: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // The child process must start with no device open.
    if is_child_process() {
        return test();
    }
    match devices_of("cuda").first() {
        Some(device) if device.name().contains("stand-in") => return isolate(variables, test),
        Some(_) => skip_optional("the tests that need the CUDA stand-in, on a real GPU"),
        None => {}
    }
    Ok(())
}
