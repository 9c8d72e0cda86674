//! Fuzzes the IR's parser and verifier. Whatever they accept must compile or give a diagnostic.

#![no_main]

use petrary_fuzz::{check_valid, mutate, target};
use petrary_jit::ir::{text, verify};
use petrary_jit::with_stack_for;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match text::parse("fuzz.ir", &String::from_utf8_lossy(input)) {
        Ok(module) if with_stack_for(&module, || verify(&module).is_ok()) => {
            check_valid(&module, &target(input))
        }
        Ok(_) => {}
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(data, size, most, seed)
});
