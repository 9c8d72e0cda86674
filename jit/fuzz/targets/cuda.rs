//! Fuzzes the whole CUDA C front end. Whatever it accepts must be valid IR.

#![no_main]

use petrary_fuzz::{check_valid, mutate, target};
use petrary_jit::front::c::{NoFiles, translate};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let target = target(source);
    match translate("fuzz.cu", source, "-x cu", &target, &mut NoFiles) {
        Ok(translation) => check_valid(&translation.module, &target),
        Err(errors) => assert!(!errors[0].to_string().is_empty()),
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(data, size, most, seed)
});
