//! Random kernels give the interpreter's results after each stage of the compiler, and on every
//! device.
//!
//! `PETRARY_TEST_SEEDS=FROM..TO` chooses other kernels.

#[cfg(all(unix, feature = "cpu"))]
mod cpu;
mod cuda;
mod generator;
mod opencl;

use generator::{Case, Features, KERNEL, SubGroupUse, generate};
use petrary::{Device, Limits, Source};
use petrary_jit::analysis::bounds::{self, Interval};
use petrary_jit::analysis::definitions::Definitions;
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{self, Module, Op, text, verify};
use petrary_jit::passes::inline::BarrierInlining;
use petrary_jit::variant::Variant;
use petrary_jit::{CompileStage, CompilerPipeline};
use petrary_jit::{lower, passes};
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{device_test, in_every_form, seeds};

const EVERYTHING: Features =
    Features { f64: true, atomics64: true, exact_floats: true, sub_groups: None };

/// Interprets one form of the case's kernel, and returns the buffers' contents.
fn interpret(case: &Case, module: &Module) -> Vec<Vec<u8>> {
    let mut arguments: Vec<_> =
        case.buffers.iter().cloned().map(InterpretedArgument::Buffer).collect();
    arguments.push(InterpretedArgument::Value(case.number.to_le_bytes().into()));
    let outcome = interp::run(
        verify(module).unwrap(),
        KERNEL,
        InterpretedLaunch {
            sub_group_size: case.default_sub_group_size,
            ..InterpretedLaunch::new(&case.global, &case.local)
        },
        &mut arguments,
    );
    outcome.unwrap_or_else(|error| panic!("seed {}: {error}\n{}", case.seed, text::print(module)));
    let buffer = |argument| {
        if let InterpretedArgument::Buffer(bytes) = argument { Some(bytes) } else { None }
    };
    arguments.into_iter().filter_map(buffer).collect()
}

#[track_caller]
fn assert_same(case: &Case, place: &str, found: &[Vec<u8>], expected: &[Vec<u8>]) {
    for (buffer, (found, expected)) in found.iter().zip(expected).enumerate() {
        if let Some(byte) =
            found.iter().zip(expected).position(|(found, expected)| found != expected)
        {
            let Case { seed, global, local, module, .. } = case;
            let module = text::print(module);
            panic!(
                "{module}\nseed {seed} ({global:?} in groups of {local:?}) {place}: byte {byte} \
                 of buffer {buffer} differs"
            );
        }
    }
}

#[test]
fn passes_keep_the_results() {
    let with_sub_groups =
        Features { sub_groups: Some(SubGroupUse::on_device(8, 32)), ..EVERYTHING };
    let plain = seeds(0..150).map(|seed| generate(seed, EVERYTHING));
    for case in plain.chain(seeds(150..250).map(|seed| generate(seed, with_sub_groups))) {
        let expected = interpret(&case, &case.module);
        let mut module =
            passes::optimise(&case.module, &[0], BarrierInlining::MayBeCalled).unwrap();
        assert_same(&case, "after optimising", &interpret(&case, &module), &expected);
        apply_all_facts(&case, &mut module);
        assert_same(&case, "with what its bounds prove", &interpret(&case, &module), &expected);
        let target = TargetSpec::modest(CodeFormat::Ptx { sm: 90 });
        passes::unroll::short_loops(&mut module, &target);
        for function in &mut module.functions {
            passes::align::run(function, &module.variables, &[]);
        }
        assert_same(&case, "after unrolling", &interpret(&case, &module), &expected);
        lower::memory(&mut module);
        assert_same(&case, "after lowering memory", &interpret(&case, &module), &expected);
        let general = Variant::default();
        let mut pipeline = CompilerPipeline::new(&module, &[0], &target, &general);
        pipeline.run(&[CompileStage::Tune]).unwrap();
        assert_same(&case, "after tuning", &interpret(&case, &pipeline.module), &expected);
    }
}

/// Folds in every fact that the bounds analysis proves. A real launch uses only the facts about
/// checks and indices.
fn apply_all_facts(case: &Case, module: &mut Module) {
    for function in &mut module.functions {
        let mut given = Vec::new();
        function.body.walk(&mut |inst| {
            if let Op::Range(range @ (ir::RangeQuery::GlobalId | ir::RangeQuery::LocalId), d) =
                inst.op
            {
                let sizes =
                    if range == ir::RangeQuery::GlobalId { case.global } else { case.local };
                given.push((
                    inst.result(),
                    Interval::between(0, i128::from(sizes[usize::from(d)]) - 1),
                ));
            }
        });
        passes::proved::apply(
            function,
            &bounds::facts(function, &Definitions::of(function), &given),
        );
        passes::clean_up(function, &module.variables);
    }
}

fn launch(case: &Case, device: &Device) -> petrary::Result<Vec<Vec<u8>>> {
    let kernel =
        device.build(&Source::new("random.ir", text::print(&case.module)))?.kernel(KERNEL)?;
    let buffers = case
        .buffers
        .iter()
        .map(|bytes| device.buffer(bytes))
        .collect::<petrary::Result<Vec<_>>>()?;
    let [global, local] = [case.global, case.local].map(|sizes| sizes.map(|size| size as usize));
    let queue = device.queue()?;
    let range = petrary::Range::from(global).in_groups_of(local);
    // SAFETY: the interpreter has shown that the kernel stays in range, and that all work-items
    // reach its barriers.
    unsafe {
        queue.launch(range, &kernel, &[&buffers[0], &buffers[1], &buffers[2], &case.number])
    }?;
    buffers.iter().map(|buffer| queue.read(buffer)).collect()
}

fn check_device(
    device: &Device,
    usual_seeds: std::ops::Range<u64>,
    sub_groups: Option<SubGroupUse>,
) {
    let Limits { f64, atomics64, exact_f32: exact_floats, .. } = device.limits();
    let features = Features { f64, atomics64, exact_floats, sub_groups };
    for case in seeds(usual_seeds).map(|seed| generate(seed, features)) {
        let expected = interpret(&case, &case.module);
        let found =
            launch(&case, device).unwrap_or_else(|error| panic!("seed {}: {error}", case.seed));
        assert_same(&case, &format!("on {}", device.id()), &found, &expected);
    }
}

#[device_test]
fn devices_give_the_interpreters_results(device: &Device) {
    check_device(device, 1000..1030, None);
}

#[device_test(only(cpu))]
fn every_form_gives_the_interpreters_results(device: &Device) {
    for (name, device) in in_every_form(device) {
        println!("in the form `{name}`");
        check_device(&device, 8000..8016, None);
    }
}

#[device_test(also(cuda_variants, vulkan_words))]
fn sub_groups_give_the_interpreters_results(device: &Device) {
    let size = device.limits().sub_group_size;
    let is_cpu = device.id().to_string().starts_with("cpu");
    let sub_groups = SubGroupUse::on_device(size, if is_cpu { 32 } else { size });
    check_device(device, 5000..5024, Some(sub_groups));
}
