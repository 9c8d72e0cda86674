//! Fuzzes the SPIR-V front end. Whatever it accepts must compile or give a diagnostic.

#![no_main]

use petrary_fuzz::{check_valid, target};
use petrary_jit::front::spirv::{SpirvInput, specialisation_constants, translate};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let target = target(&input[..input.len() / 4]);
    let mut code = input.to_vec();
    for constant in specialisation_constants("fuzz.spv", input).unwrap_or_default() {
        constant.set(&mut code, &3u64.to_le_bytes()[..constant.bytes()]);
    }
    match translate(&[SpirvInput { name: "fuzz.spv", code: &code, options: "" }], &target) {
        Ok(translation) => check_valid(&translation.module, &target),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});

// Most changes keep each instruction's length, or else few inputs would get past the parser.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let words = data[..size].as_chunks_mut::<4>().0;
    if words.is_empty() || rng.u32(..8) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    }
    let at = rng.usize(..words.len());
    let own = u32::from_le_bytes(words[at]);
    let other = u32::from_le_bytes(words[rng.usize(..words.len())]);
    let low_half =
        [other, own.wrapping_add(rng.i32(-4..=4) as u32), rng.u32(..400)][rng.usize(..3)];
    words[at] = (own & 0xffff_0000 | low_half & 0xffff).to_le_bytes();
    size
});
