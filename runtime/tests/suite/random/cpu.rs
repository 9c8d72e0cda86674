//! The CPU's back end in forms that the runtime would not choose, on the bare driver.

use std::sync::Arc;

use petrary_drivers::{Code, Command, DRIVERS, Device, Dispatch, GroupShape, Memory, Placement, Submission};
use petrary_jit::data::Data;
use petrary_jit::ir::verify;
use petrary_jit::layout::{self, Layout, Source};
use petrary_jit::passes::extract::extract;
use petrary_jit::target::{Atomics64, CpuTarget, Format, Target};
use petrary_jit::{Compiled, back, compile, lower, with_stack_for};

use super::generator::{Case, generate};
use super::{EVERYTHING, assert_same, interpret, seeds};

fn target(cpu: CpuTarget, lanes: u32) -> Target {
    let format = Format::Cpu(CpuTarget { lanes: Some(lanes), ..cpu });
    Target {
        format,
        f64: true,
        atomics64: Atomics64::ALL,
        quick_maths: true,
        local_bytes: 1 << 20,
        private_bytes: 1 << 20,
        argument_bytes: 4096,
    }
}

fn optimised(case: &Case, target: &Target) -> Compiled {
    compile(verify(&case.module).unwrap(), &[0], target).unwrap()
}

fn unoptimised(case: &Case, target: &Target) -> Compiled {
    with_stack_for(&case.module, || {
        let mut module = extract(&case.module, &[0]);
        let layouts = lower::run(&mut module, target, None).unwrap();
        Compiled { code: back::generate(module, &layouts, target).unwrap(), layouts }
    })
}

fn arguments(case: &Case, layout: &Layout, buffers: &[Arc<dyn Memory>], data: &dyn Memory) -> Vec<u8> {
    let mut block = vec![0; layout.argument_bytes as usize];
    for field in &layout.fields {
        let (number, bytes) = match field.source {
            Source::Bytes { .. } => (case.number.into(), 4),
            Source::Address(layout::Memory::Param(index)) => (buffers[index as usize].address().unwrap(), 8),
            Source::Address(_) => (data.address().unwrap(), 8),
            Source::GlobalSize(d) => (case.global[usize::from(d)], 8),
            Source::GroupCount(d) => (case.global[usize::from(d)] / case.local[usize::from(d)], 8),
            Source::EnqueuedLocalSize(d) => (case.local[usize::from(d)], 8),
            _ => continue,
        };
        block[field.offset as usize..][..bytes].copy_from_slice(&number.to_le_bytes()[..bytes]);
    }
    block
}

fn run(device: &dyn Device, case: &Case, compiled: &Compiled) -> petrary_drivers::Result<Vec<Vec<u8>>> {
    let (layout, data) = (&compiled.layouts[0], Data::of(&case.module).unwrap());
    let allocate = |bytes: usize| device.allocate(bytes as u64, Placement::Device);
    let buffers = case.buffers.iter().map(|bytes| allocate(bytes.len())).collect::<Result<Vec<_>, _>>()?;
    let (variables, mut results) = (allocate(data.size as usize)?, case.buffers.to_vec());
    let (entry, argument_bytes) = (&layout.entry[..], layout.argument_bytes);
    let code = Code { bytes: &compiled.code, entry, argument_bytes, ..Code::default() };
    // SAFETY: the code was made for this machine, the interpreter has found the kernel to stay in range, and all memory
    // has the size of what is copied and lives until the wait has ended.
    unsafe {
        variables.write(0, &data.image(variables.address().unwrap()))?;
        buffers.iter().zip(&case.buffers).try_for_each(|(buffer, bytes)| buffer.write(0, bytes))?;
        let kernel = device.load(&code)?.kernel;
        let commands = &[Command::Dispatch(Dispatch {
            kernel,
            groups: [0, 1, 2].map(|d| (case.global[d] / case.local[d]) as u32),
            shape: GroupShape { size: case.local.map(|size| size as u32), dynamic_local_bytes: 0 },
            arguments: arguments(case, layout, &buffers, &*variables).into(),
            bindings: Vec::new(),
            is_independent: false,
        })];
        device.wait(0, device.submit(&Submission { commands, ..Submission::default() })?.fence)?;
        buffers.iter().zip(&mut results).try_for_each(|(buffer, bytes)| buffer.read(0, bytes))?;
    }
    Ok(results)
}

fn open() -> Box<dyn Device> {
    let driver = DRIVERS.iter().find(|driver| driver.name == "cpu").unwrap();
    (driver.discover)().unwrap().adapters[0].open().unwrap()
}

/// Each emitter that the target has, at each of its widths.
fn forms(cpu: &CpuTarget) -> Vec<(&'static str, u32)> {
    let mut forms = [1, 4, 8, 16].map(|lanes| ("portable", lanes)).to_vec();
    if cfg!(unix) && cpu.extensions.iter().any(|name| name == "has_avx2") {
        forms.extend([8, 16, 32].map(|lanes| ("avx2", lanes)));
    }
    forms
}

fn forced(emitter: &str, cpu: &CpuTarget) -> CpuTarget {
    CpuTarget { emitter: Some(emitter.into()), ..cpu.clone() }
}

fn check(first_seed: u64, cpu: &CpuTarget, build: fn(&Case, &Target) -> Compiled) {
    let device = open();
    for case in seeds(first_seed..first_seed + 30).map(|seed| generate(seed, EVERYTHING)) {
        let expected = interpret(&case, &case.module);
        for (emitter, lanes) in forms(cpu) {
            let found = run(&*device, &case, &build(&case, &target(forced(emitter, cpu), lanes))).unwrap();
            assert_same(&case, &format!("from `{emitter}` with {lanes} lanes"), &found, &expected);
        }
    }
}

#[test]
fn every_width_gives_the_interpreters_results() {
    check(2000, &CpuTarget::host(), optimised);
}

#[test]
fn unoptimised_kernels_do_too() {
    check(3000, &CpuTarget::host(), unoptimised);
}

#[test]
fn code_without_extensions_does_too() {
    check(4000, &CpuTarget::baseline(), optimised);
}

#[test]
fn code_is_the_same_each_time_and_refused_when_cut_short() {
    let (case, target) = (generate(1, EVERYTHING), target(CpuTarget::baseline(), 8));
    let (first, mut second) = (optimised(&case, &target), optimised(&case, &target));
    assert!(first.code == second.code);
    second.code.truncate(10);
    assert!(run(&*open(), &case, &second).unwrap_err().to_string().contains("holds no kernel"));
}

#[test]
fn other_widths_emitters_and_platforms_are_refused() {
    let case = generate(1, EVERYTHING);
    let refusal = |target| compile(verify(&case.module).unwrap(), &[0], &target).err().unwrap().message;
    assert!(refusal(target(CpuTarget::host(), 3)).contains("not 3"));
    assert!(refusal(target(forced("neon", &CpuTarget::host()), 8)).contains("not `neon`"));
    assert!(refusal(target(forced("avx2", &CpuTarget::baseline()), 8)).contains("`avx2` cannot be used"));
    assert!(refusal(target(forced("avx2", &CpuTarget::host()), 4)).contains("the emitter `avx2`"));
    assert!(refusal(target(CpuTarget { platform: "vax-vms".into(), ..CpuTarget::host() }, 4)).contains("vax-vms"));
}
