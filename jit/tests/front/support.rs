//! Helpers that translate source and run it on the interpreter.

use std::path::Path;

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::c::{self, Includes, Translation};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{self, Module};
use petrary_target::target::{Atomics64, CodeFormat, TargetSpec};

/// A file system of paths and their contents.
pub struct Files<'a>(pub &'a [(&'a str, &'a str)]);

impl Includes for Files<'_> {
    fn read(&mut self, path: &Path) -> std::io::Result<Option<Vec<u8>>> {
        Ok(self
            .0
            .iter()
            .find(|(name, _)| Path::new(name) == path)
            .map(|(_, text)| text.as_bytes().to_vec()))
    }
}

pub fn target() -> TargetSpec {
    TargetSpec {
        sub_groups: petrary_target::SubGroups::none(1024),
        instructions: Default::default(),
        variant_min_items: TargetSpec::VARIANT_MIN_ITEMS,
        format: CodeFormat::Ptx { sm: 90 },
        f64: true,
        atomics64: Atomics64::ALL,
        quick_maths: true,
        exact_division: true,
        local_bytes: 1 << 15,
        private_bytes: 1 << 19,
        argument_bytes: 4096,
    }
}

pub fn render(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

/// Translates source, and panics if the resulting IR is invalid.
pub fn translate(
    source: impl AsRef<[u8]>,
    options: &str,
    files: &[(&str, &str)],
) -> Result<Translation, String> {
    let source = source.as_ref();
    let translation = c::translate("src/main.cl", source, options, &target(), &mut Files(files))
        .map_err(|errors| render(&errors))?;
    if let Err(invalid) = ir::verify(&translation.module) {
        panic!("{invalid}, at {:?} of\n{}", invalid.pos, String::from_utf8_lossy(source));
    }
    Ok(translation)
}

pub fn build(source: &str) -> Module {
    translate(source, "", &[]).unwrap_or_else(|errors| panic!("{errors}")).module
}

pub fn errors(source: impl AsRef<[u8]>, options: &str) -> String {
    let source = source.as_ref();
    translate(source, options, &[])
        .err()
        .unwrap_or_else(|| panic!("this was accepted:\n{}", String::from_utf8_lossy(source)))
}

pub fn launch(module: &Module, launch: InterpretedLaunch, arguments: &mut [InterpretedArgument]) {
    interp::run(ir::verify(module).unwrap(), "k", launch, arguments)
        .unwrap_or_else(|error| panic!("{error}"));
}

/// Makes a buffer of numbers of `size` bytes each.
pub fn buffer(numbers: impl IntoIterator<Item = u64>, size: usize) -> InterpretedArgument {
    InterpretedArgument::Buffer(
        numbers
            .into_iter()
            .flat_map(|number| number.to_le_bytes().into_iter().take(size))
            .collect(),
    )
}

pub fn numbers(argument: &InterpretedArgument, size: usize) -> Vec<u64> {
    let InterpretedArgument::Buffer(bytes) = argument else { panic!("this is no buffer") };
    bytes
        .chunks(size)
        .map(|bytes| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
        .collect()
}

/// Runs `k(global int *out)`, where `out[i]` starts as `i`.
pub fn run(module: &Module, range: InterpretedLaunch, words: u64) -> Vec<i32> {
    let mut arguments = [buffer(0..words, 4)];
    launch(module, range, &mut arguments);
    numbers(&arguments[0], 4).into_iter().map(|word| word as i32).collect()
}

/// Runs one work-item, and returns the first word of its buffer.
pub fn first_word(module: &Module) -> i32 {
    run(module, InterpretedLaunch::new(&[1], &[1]), 8)[0]
}

/// A kernel that runs a statement on the inputs `a`, `b` and `c`, and gives the bits that it leaves
/// in `r`.
pub struct Formula {
    pub module: Module,
    sizes: [usize; 2],
}

impl Formula {
    pub fn new(from: &str, to: &str, statement: &str) -> Self {
        let source = format!(
            "kernel void k(global {from} *in, global {to} *out) {{
                size_t i = get_global_id(0);
                {from} a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
                {to} r;
                {statement};
                out[i] = r;
            }}"
        );
        Self { module: build(&source), sizes: [size_of_type(from), size_of_type(to)] }
    }

    pub fn apply(&self, inputs: &[[u64; 3]]) -> Vec<u64> {
        let mut arguments =
            [buffer(inputs.concat(), self.sizes[0]), buffer(vec![0; inputs.len()], self.sizes[1])];
        launch(&self.module, InterpretedLaunch::new(&[inputs.len() as u64], &[64]), &mut arguments);
        numbers(&arguments[1], self.sizes[1])
    }
}

pub fn size_of_type(name: &str) -> usize {
    match name.trim_start_matches('u') {
        "char" => 1,
        "short" | "half" => 2,
        "int" | "float" => 4,
        _ => 8,
    }
}

/// The SplitMix64 random number generator.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.bits() as usize % count
    }
}
