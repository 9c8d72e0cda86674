//! The PTX and OpenCL C that the compiler writes, loaded and launched by the drivers, against the interpreter.

mod arithmetic;
mod flow;
mod memory;

use std::sync::LazyLock;

use petrary_drivers::{Code, Command, DRIVERS, Device, DeviceInfo, Dispatch, GroupShape, Placement};
use petrary_jit::data::Data;
use petrary_jit::interp::{self, Argument, Launch};
use petrary_jit::ir::{self, Element, Function, Kernel, Module, Number, Param, ParamKind, Signature, Space};
use petrary_jit::layout::{BINDING_SHIFT, Layout, Memory, Source};
use petrary_jit::target::{Format, Target};

/// The size of every `local` argument.
const LOCAL_ARGUMENT_BYTES: u32 = 256;

static DEVICES: LazyLock<Vec<(DeviceInfo, Box<dyn Device>)>> = LazyLock::new(|| {
    let mut devices = Vec::new();
    for driver in DRIVERS.iter().filter(|driver| ["cuda", "opencl"].contains(&driver.name)) {
        let adapters = (driver.discover)().map_or_else(|_| Vec::new(), |found| found.adapters);
        if adapters.is_empty() {
            assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "`{}` has no device", driver.name);
            println!("skipped: `{}` has no device", driver.name);
        }
        devices.extend(adapters.iter().map(|adapter| (adapter.info().clone(), adapter.open().unwrap())));
    }
    devices
});

/// A CUDA device also runs the code for the oldest architecture, which has other atomics and branches.
fn targets(info: &DeviceInfo) -> impl Iterator<Item = Target> {
    let formats = match info.format {
        petrary_drivers::Format::Ptx { sm } => vec![Format::Ptx { sm }, Format::Ptx { sm: 50 }],
        _ => vec![Format::OpenClC],
    };
    let petrary_drivers::Limits { local_bytes, private_bytes, argument_bytes, .. } = info.limits;
    formats.into_iter().map(move |format| Target { format, f64: info.f64, local_bytes, private_bytes, argument_bytes })
}

/// Adds the kernel `k`, whose parameters are all global pointers.
fn add_kernel(module: &mut Module, function: Function) {
    let kind = ParamKind::Buffer(Space::Global, Element::Numbers(Number::U64, 1));
    let params = vec![Param { name: "data".into(), type_name: "global ulong *".into(), kind }; function.params().len()];
    let function = module.add_function(function);
    module.kernels.push(Kernel { signature: Signature { name: "k".into(), params, ..Signature::default() }, function });
}

/// Runs the kernel `k` everywhere. Its parameters are buffers, and then at most one
/// `local` pointer. `describe` names a word of a buffer.
fn check(module: &Module, [groups, size]: [u32; 2], buffers: &[Vec<u64>], describe: impl Fn(usize) -> String) {
    let module = ir::verify(module).unwrap();
    let given: Vec<Vec<u8>> =
        buffers.iter().map(|words| words.iter().flat_map(|it| it.to_le_bytes()).collect()).collect();
    let mut arguments: Vec<_> = given.iter().cloned().map(Argument::Buffer).collect();
    arguments.resize_with(module.kernels[0].signature.params.len(), || Argument::Local(LOCAL_ARGUMENT_BYTES as usize));
    let launch = Launch::new(&[(groups * size).into()], &[size.into()]);
    petrary_jit::with_stack_for(&module, || interp::run(module, "k", launch, &mut arguments)).unwrap();
    for (info, device) in DEVICES.iter() {
        for target in targets(info) {
            let compiled = petrary_jit::compile(module, &[0], &target).unwrap();
            let (data, text) = (Data::of(&module).unwrap(), String::from_utf8_lossy(&compiled.code));
            let results = run(&**device, &compiled.code, &compiled.layouts[0], &data, [groups, size], &given);
            let results = results.unwrap_or_else(|error| panic!("{text}\n{error}"));
            let mut wrong = Vec::new();
            for (result, argument) in results.iter().zip(&arguments) {
                let Argument::Buffer(expected) = argument else { unreachable!("buffers come first") };
                let words =
                    |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)).collect::<Vec<_>>();
                let pairs = words(result).into_iter().zip(words(expected)).enumerate();
                let differences = pairs.filter(|(_, (result, expected))| result != expected).take(20);
                wrong.extend(differences.map(|(at, (is, due))| format!("{}: {is:#x}, not {due:#x}", describe(at))));
            }
            assert!(wrong.is_empty(), "{text}\non {} as {:?}:\n{}", info.name, target.format, wrong.join("\n"));
        }
    }
}

/// Loads the kernel from the binary of a first load, launches it, and returns the buffers.
fn run(
    device: &dyn Device,
    code: &[u8],
    layout: &Layout,
    data: &Data,
    [groups, size]: [u32; 2],
    buffers: &[Vec<u8>],
) -> petrary_drivers::Result<Vec<Vec<u8>>> {
    let allocate = |bytes: u64| device.allocate(bytes.max(1), Placement::Device);
    let memories = buffers.iter().map(|bytes| allocate(bytes.len() as u64)).collect::<Result<Vec<_>, _>>()?;
    let variables = allocate(data.size)?;
    let memory = |which| if let Memory::Param(index) = which { &*memories[index as usize] } else { &*variables };
    let mut arguments = vec![0; layout.argument_bytes as usize];
    for field in &layout.fields {
        let value = match field.source {
            Source::Address(which) => memory(which).address().unwrap_or(0),
            Source::DispatchItems | Source::GlobalSize(0) => (groups * size).into(),
            Source::FirstItem(_) | Source::FirstGroup(_) | Source::LocalOffset(_) => 0,
            other => panic!("these tests do not pass {other:?}"),
        };
        arguments[field.offset as usize..][..8].copy_from_slice(&value.to_le_bytes());
    }
    let (entry, argument_bytes) = (&*layout.entry, layout.argument_bytes);
    let code = Code { bytes: code, entry, argument_bytes, shape: None, binary: None, wants_binary: true };
    let dynamic_local_bytes = if layout.dynamic_local { LOCAL_ARGUMENT_BYTES } else { 0 };
    let shape = GroupShape { size: [size, 1, 1], dynamic_local_bytes };
    let bindings: Vec<_> = layout.bindings.iter().map(|&which| memory(which)).collect();
    let mut results = buffers.to_vec();
    // SAFETY: the interpreter has run the same launch, and found every access in range.
    unsafe {
        if data.size > 0 {
            variables.write(0, &data.image(variables.address().unwrap_or(1 << BINDING_SHIFT)))?;
        }
        memories.iter().zip(buffers).try_for_each(|(memory, bytes)| memory.write(0, bytes))?;
        let binary = device.load(&code)?.binary;
        let loaded = device.load(&Code { binary: binary.as_deref(), ..code })?;
        assert!(loaded.binary.is_none(), "the driver refuses its own binary");
        let (kernel, groups) = (&*loaded.kernel, [groups, 1, 1]);
        let dispatch = Dispatch { kernel, groups, shape, arguments: &arguments, bindings: &bindings };
        device.wait(device.submit(&[Command::Dispatch(dispatch)])?)?;
        memories.iter().zip(&mut results).try_for_each(|(memory, bytes)| memory.read(0, bytes))?;
    }
    Ok(results)
}
