//! The emitters for x86-64 with AVX2 and with AVX-512. A wide value is as many vectors as it takes.
//!
//! [`function`] selects instructions, with the help of [`scalar`], [`vector`], [`longs`], [`bits`],
//! [`mask`], [`shuffle`], [`convert`], [`memory`], [`spaced`], [`gather`], [`chunks`], [`patterns`] and
//! [`atomic`], and
//! writes them as [`code`] over virtual registers. [`allocate`] assigns physical registers, and
//! [`encode`] makes the bytes.
//!
//! Instructions are named as in AVX2. With AVX-512 each becomes its counterpart in
//! [`avx512_forms`], unless the code asks for a better instruction. A *word* has 32 bits, and a
//! *long* 64.

mod allocate;
mod atomic;
mod avx512_forms;
mod bits;
mod byte_tables;
mod chunks;
mod code;
mod convert;
mod encode;
mod form;
mod function;
mod gather;
mod live;
mod longs;
mod mask;
mod memory;
mod patterns;
mod scalar;
mod shuffle;
mod spaced;
mod vector;

use petrary_target::target::CpuTarget;

use super::failure;
use super::image::TextSection;
use super::lane::LaneFunction;
use crate::diagnostic::Diagnostic;

const AVX2: [&str; 7] =
    ["has_avx2", "has_fma", "f16c", "has_bmi1", "has_bmi2", "has_lzcnt", "has_popcnt"];
const AVX512: [&str; 5] = ["has_avx512f", "has_avx512dq", "has_avx512vl", "avx512bw", "avx512cd"];

/// The vector extension that code is written for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum SimdLevel {
    #[default]
    Avx2,
    Avx512,
}

/// The extensions that Cranelift has no name for.
pub const OWN_EXTENSIONS: [&str; 3] = ["f16c", "avx512bw", "avx512cd"];

/// Returns those of [`OWN_EXTENSIONS`] that this machine has.
pub fn host_extensions() -> impl Iterator<Item = String> {
    #[cfg(target_arch = "x86_64")]
    let found = [
        is_x86_feature_detected!("f16c"),
        is_x86_feature_detected!("avx512bw"),
        is_x86_feature_detected!("avx512cd"),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let found = [false; OWN_EXTENSIONS.len()];
    OWN_EXTENSIONS
        .into_iter()
        .zip(found)
        .filter(|&(_, is_found)| is_found)
        .map(|(name, _)| name.into())
}

/// Returns why the target cannot run code of this level, if it cannot.
pub fn unsupported_reason(level: SimdLevel, target: &CpuTarget) -> Option<String> {
    // Kernels are called in the System V convention.
    if !["x86_64-linux", "x86_64-macos"].contains(&&target.platform[..]) {
        return Some(format!("it makes no code for `{}`", target.platform));
    }
    let avx512: &[&str] = if level == SimdLevel::Avx512 { &AVX512 } else { &[] };
    let mut needed = AVX2.iter().chain(avx512);
    let missing =
        needed.find(|&name| !target.extensions.iter().any(|extension| extension == name))?;
    Some(format!("the processor lacks `{}`", missing.trim_start_matches("has_")))
}

/// Writes the code of the functions. Callees come before their callers.
pub fn emit(
    level: SimdLevel,
    functions: &[LaneFunction],
    lanes: u32,
) -> Result<TextSection, Diagnostic> {
    let mut text = TextSection::default();
    for function in functions {
        let code = function::translate(function, lanes as usize, level);
        let places = allocate::run(&code);
        encode::append(&mut text, &code, &places, function.is_kernel).map_err(failure)?;
    }
    Ok(text)
}
