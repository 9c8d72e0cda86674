//! Code that the fuzz targets share.

use petrary_jit::ir::{Module, text, verify};
use petrary_jit::{compile, with_stack_for};
use petrary_target::target::{CodeFormat, SpirVTarget, TargetSpec, WgslTarget};

/// Returns a target that depends on the input's length, so that all back ends are used.
pub fn target(input: &[u8]) -> TargetSpec {
    let format = match input.len() % 4 {
        0 => CodeFormat::Ptx { sm: 90 },
        1 => CodeFormat::SpirV(SpirVTarget::default()),
        2 => CodeFormat::Wgsl(WgslTarget::default()),
        _ => CodeFormat::OpenClC,
    };
    TargetSpec::modest(format)
}

/// Checks that a valid module's text parses back to the same module, and that compiling it does not
/// panic.
pub fn check_valid(module: &Module, target: &TargetSpec) {
    with_stack_for(module, || {
        let verified = verify(module).unwrap();
        let printed = text::print(module);
        let again = text::parse("printed.ir", &printed)
            .unwrap_or_else(|error| panic!("{error}\n{printed}"));
        assert_eq!(text::print(&again), printed);
        let kernels: Vec<_> = (0..module.kernels.len()).collect();
        if !kernels.is_empty() {
            _ = compile(verified, &kernels, target).map_err(|error| error.to_string());
        }
    });
}

/// Mutates the input. Half of the time it deletes or copies a word or a line, which damages text
/// less than changing bytes does.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%^$@".contains(byte);
    let mut pieces: Vec<&[u8]> = match rng.u32(..8) {
        0..3 => data[..size].chunk_by(|a, b| is_word(a) && is_word(b)).collect(),
        3 => data[..size].split_inclusive(|&byte| byte == b'\n').collect(),
        _ => Vec::new(),
    };
    let Some(to) = rng.choice(0..pieces.len()) else {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    };
    let kind = |piece: &[u8]| {
        if piece[0].is_ascii_alphabetic() { b'a' } else { piece[0] * u8::from(is_word(&piece[0])) }
    };
    let alike: Vec<_> =
        pieces.iter().copied().filter(|piece| kind(piece) == kind(pieces[to])).collect();
    let piece = alike[rng.usize(..alike.len())];
    match rng.u32(..6) {
        0 => {
            pieces.remove(to);
        }
        1 => pieces.insert(to, piece),
        _ => pieces[to] = piece,
    }
    let text = pieces.concat();
    let size = text.len().min(most);
    data[..size].copy_from_slice(&text[..size]);
    size
}
