//! Guarantees that only the CPU device gives.

pub mod bare;
mod byte_tables;
#[cfg(target_os = "linux")]
mod code_pages;
mod dead_lanes;
mod guarded;
mod guards;
mod in_place;
#[cfg(target_os = "linux")]
mod scratch;
mod waiting;

#[test]
#[cfg(target_arch = "x86_64")]
fn the_processor_gets_every_emitter_that_it_can_run() {
    use petrary_target::target::CpuTarget;

    let has = |target: CpuTarget, name| {
        petrary_jit::host::emitters(&target).iter().any(|form| form.0 == name)
    };
    assert_eq!(has(petrary_jit::host::cpu_target(), "avx2"), is_x86_feature_detected!("avx2"));
    assert_eq!(
        has(petrary_jit::host::cpu_target(), "avx512"),
        is_x86_feature_detected!("avx512vl")
    );
    assert_eq!(
        ["portable", "avx2", "avx512"].map(|name| has(CpuTarget::baseline(), name)),
        [true, false, false]
    );
}
