//! Each operation of the IR on every device, against the interpreter.

mod arithmetic;
mod float_atomics;
mod flow;
mod memory;
mod narrow_floats;

use petrary::{Device, Local, Range, Source};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{
    self, Element, EntryPoint, Function, KernelParam, KernelParamKind, Module, Number, Signature,
    Space,
};

/// The size of every `local` argument.
const LOCAL_ARGUMENT_BYTES: usize = 256;

/// Adds the kernel `k`, whose parameters are all global pointers.
fn add_kernel(module: &mut Module, function: Function) {
    let kind = KernelParamKind::Buffer(Space::Global, Element::Numbers(Number::U64, 1));
    let params = vec![
        KernelParam { name: "data".into(), type_name: "global ulong *".into(), kind };
        function.params().len()
    ];
    let function = module.add_function(function);
    module.kernels.push(EntryPoint {
        signature: Signature { name: "k".into(), params, ..Signature::default() },
        function,
    });
}

/// Runs the kernel `k` on the interpreter and on the device, and compares the buffers. The kernel's
/// parameters are buffers, and then at most one `local` pointer. `describe` names a word of a
/// buffer. A kernel with `f64` is left out on a device without that type.
fn check(
    device: &Device,
    module: &Module,
    [groups, size]: [u32; 2],
    buffers: &[Vec<u64>],
    describe: impl Fn(usize) -> String,
) {
    let bytes = |words: &Vec<u64>| {
        InterpretedArgument::Buffer(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    };
    let mut arguments: Vec<_> = buffers.iter().map(bytes).collect();
    arguments.resize_with(module.kernels[0].signature.params.len(), || {
        InterpretedArgument::Local(LOCAL_ARGUMENT_BYTES)
    });
    let launch = InterpretedLaunch::new(&[(groups * size).into()], &[size.into()]);
    let text = petrary_jit::with_stack_for(module, || {
        interp::run(ir::verify(module).unwrap(), "k", launch, &mut arguments).unwrap();
        ir::text::print(module)
    });
    let range = Range::from((groups * size) as usize).in_groups_of(size as usize);
    if text.contains("f64") && !device.limits().f64 {
        return;
    }
    let results = run(device, &text, range, buffers).unwrap_or_else(|error| panic!("{error}"));
    let mut failures = Vec::new();
    for (result, argument) in results.into_iter().zip(&arguments) {
        let InterpretedArgument::Buffer(expected) = argument else {
            unreachable!("buffers come first")
        };
        let expected = expected.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let pairs = result.into_iter().zip(expected).enumerate();
        for (at, (found, expected)) in pairs.filter(|(_, pair)| pair.0 != pair.1).take(20) {
            failures.push(format!("{}: {found:#x}, not {expected:#x}", describe(at)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn run(
    device: &Device,
    text: &str,
    range: Range,
    buffers: &[Vec<u64>],
) -> petrary::Result<Vec<Vec<u64>>> {
    let queue = device.queue()?;
    let kernel = device.build(&Source::new("test.ir", text))?.kernel("k")?;
    let buffers =
        buffers.iter().map(|words| device.buffer(words)).collect::<petrary::Result<Vec<_>>>()?;
    let local = Local::<u8>::new(LOCAL_ARGUMENT_BYTES);
    let mut arguments: Vec<_> =
        buffers.iter().map(|buffer| buffer as &dyn petrary::Argument).collect();
    arguments.resize(kernel.params().len(), &local);
    // SAFETY: the interpreter has run the same launch, and found every access in range.
    unsafe { queue.launch(range, &kernel, &arguments) }?;
    buffers.iter().map(|buffer| queue.read(buffer)).collect()
}
