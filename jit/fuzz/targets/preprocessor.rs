//! Fuzzes the preprocessor and the build options, for OpenCL C and CUDA C. An input is the source,
//! a header and the options, separated by form feeds.

#![no_main]

use std::path::Path;

use petrary_fuzz::{mutate, target};
use petrary_jit::front::c::{Includes, preprocess};

/// Serves these bytes for every file whose name ends in `.h`.
struct Header<'a>(&'a [u8]);

impl Includes for Header<'_> {
    fn read(&mut self, path: &Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(path.extension().is_some_and(|extension| extension == "h").then(|| self.0.into()))
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == b'\x0c');
    let [source, header, options] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let options = String::from_utf8_lossy(options);
    for name in ["fuzz.cl", "fuzz.cu"] {
        if let Err(errors) = preprocess(name, source, &options, &target(input), &mut Header(header))
        {
            assert!(!errors.is_empty() && errors.iter().all(|error| !error.to_string().is_empty()));
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate(data, size, most, seed)
});
