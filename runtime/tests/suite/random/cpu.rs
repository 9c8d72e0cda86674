//! Runs random kernels directly on the CPU driver, with emitters and widths that the runtime would
//! not choose.

use petrary_drivers::DriverDevice;
use petrary_jit::ir::verify;
use petrary_jit::variant::Variant;
use petrary_jit::{CompileStage, Compiled, CompilerPipeline, compile, with_stack_for};
use petrary_target::SubGroups;
use petrary_target::target::{CpuTarget, TargetSpec};
use test_support::seeds;

use super::generator::{Case, Features, SubGroupUse, generate};
use super::{EVERYTHING, assert_same, interpret};
use crate::cpu::bare::{Edge, Launch, open, target};

fn optimised(case: &Case, target: &TargetSpec) -> Compiled {
    compile(verify(&case.module).unwrap(), &[0], target).unwrap()
}

fn unoptimised(case: &Case, target: &TargetSpec) -> Compiled {
    with_stack_for(&case.module, || {
        let general = Variant::default();
        let mut pipeline = CompilerPipeline::new(&case.module, &[0], target, &general);
        pipeline.run(&[CompileStage::Lower, CompileStage::Generate]).unwrap();
        pipeline.finish()
    })
}

fn run(
    device: &dyn DriverDevice,
    case: &Case,
    compiled: &Compiled,
) -> petrary_drivers::Result<Vec<Vec<u8>>> {
    let Case { ref module, global, local, ref buffers, number, seed, .. } = *case;
    let edge = if seed % 2 == 0 { Edge::Start } else { Edge::End };
    // SAFETY: the code was made for this machine, and the interpreter has found the kernel to stay
    // in range.
    unsafe { Launch { module, global, local, buffers, number }.run(device, compiled, edge) }
}

fn check(
    first_seed: u64,
    features: Features,
    cpu: &CpuTarget,
    build: fn(&Case, &TargetSpec) -> Compiled,
) {
    let device = open();
    for case in seeds(first_seed..first_seed + 30).map(|seed| generate(seed, features)) {
        let expected = interpret(&case, &case.module);
        for form @ (emitter, lanes) in petrary_jit::host::emitters(cpu) {
            let found = run(&*device, &case, &build(&case, &target(cpu, form))).unwrap();
            assert_same(&case, &format!("from `{emitter}` with {lanes} lanes"), &found, &expected);
        }
    }
}

#[test]
fn every_width_gives_the_interpreters_results() {
    check(2000, EVERYTHING, &petrary_jit::host::cpu_target(), optimised);
}

fn with_sub_groups() -> Features {
    Features { sub_groups: Some(SubGroupUse::on_device(SubGroups::CPU.size, 32)), ..EVERYTHING }
}

#[test]
fn sub_groups_do_too() {
    check(6000, with_sub_groups(), &petrary_jit::host::cpu_target(), optimised);
}

/// Returns a processor with AVX-512. Compiling for it finds missing instructions on any other.
#[cfg(target_arch = "x86_64")]
fn avx512_processor() -> CpuTarget {
    let extensions = "has_avx2 has_fma f16c has_bmi1 has_bmi2 has_lzcnt has_popcnt has_avx512f \
                      has_avx512dq has_avx512vl avx512bw avx512cd";
    let extensions = extensions.split(' ').map(Into::into).collect();
    CpuTarget { extensions, ..CpuTarget::baseline() }
}

/// Panics unless the module's kernel compiles in every form for a processor with AVX-512.
#[cfg(target_arch = "x86_64")]
pub(super) fn compile_every_form_for_avx512(module: &petrary_jit::ir::Module) {
    use petrary_target::CodeFormat;
    use petrary_target::forms::CpuForm;

    let format = CodeFormat::Cpu(avx512_processor());
    let target = TargetSpec { format, ..target(&avx512_processor(), ("avx512", 16)) };
    for (name, form) in CpuForm::NAMED.into_iter().filter(|(_, form)| !form.merges_groups) {
        let variant = Variant { form: Some(form), is_apart: true, ..Variant::default() };
        if let Err(error) =
            petrary_jit::compile_variant(verify(module).unwrap(), &[0], &target, &variant)
        {
            panic!("in the form `{name}`: {error}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn sub_groups_have_code_for_avx512() {
    let cpu = avx512_processor();
    for case in seeds(7000..7030).map(|seed| generate(seed, with_sub_groups())) {
        let [narrow, wide] =
            [16, 32].map(|lanes| optimised(&case, &target(&cpu, ("avx512", lanes))));
        assert_eq!(narrow.layouts[0].sub_group_size, wide.layouts[0].sub_group_size);
    }
}

#[test]
fn unoptimised_kernels_do_too() {
    check(3000, EVERYTHING, &petrary_jit::host::cpu_target(), unoptimised);
}

#[test]
fn code_without_extensions_does_too() {
    check(4000, EVERYTHING, &CpuTarget::baseline(), optimised);
}

#[test]
fn code_is_the_same_each_time_and_refused_when_cut_short() {
    let case = generate(1, EVERYTHING);
    let target = target(&CpuTarget::baseline(), ("portable", 8));
    let first = optimised(&case, &target);
    let mut second = optimised(&case, &target);
    assert!(first.code == second.code);
    second.code.truncate(10);
    assert!(run(&*open(), &case, &second).unwrap_err().to_string().contains("holds no kernel"));
}

#[test]
fn other_widths_emitters_and_platforms_are_refused() {
    let case = generate(1, EVERYTHING);
    let refusal =
        |target| compile(verify(&case.module).unwrap(), &[0], &target).err().unwrap().message;
    assert!(refusal(target(&petrary_jit::host::cpu_target(), ("portable", 3))).contains("not 3"));
    assert!(refusal(target(&petrary_jit::host::cpu_target(), ("neon", 8))).contains("not `neon`"));
    assert!(refusal(target(&CpuTarget::baseline(), ("avx2", 8))).contains("`avx2` cannot be used"));
    assert!(
        refusal(target(&petrary_jit::host::cpu_target(), ("avx2", 4)))
            .contains("the emitter `avx2`")
    );
    let elsewhere = CpuTarget { platform: "vax-vms".into(), ..petrary_jit::host::cpu_target() };
    assert!(refusal(target(&elsewhere, ("portable", 4))).contains("vax-vms"));
}
