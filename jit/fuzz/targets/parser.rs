//! Fuzzes the whole OpenCL C front end. Whatever it accepts must be valid IR.

#![no_main]

use std::path::Path;

use petrary_fuzz::{check_valid, mutate, target};
use petrary_jit::front::c::{Includes, translate};

/// Serves the header of the front end's test cases, so that they can be the first inputs.
struct Header;

impl Includes for Header {
    fn read(&mut self, _: &Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(Some(include_bytes!("../../tests/front/cases/check.h").into()))
    }
}

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let target = target(source);
    for options in ["-cl-std=CL2.0", ""] {
        match translate("fuzz.cl", source, options, &target, &mut Header) {
            Ok(translation) => return check_valid(&translation.module, &target),
            Err(errors) => assert!(!errors[0].to_string().is_empty()),
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(data, size, most, seed)
});
