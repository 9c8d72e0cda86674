//! The emitter for x86-64 with AVX2. A wide value is as many 256-bit vectors as it takes.
//!
//! [`function`] picks instructions, with [`scalar`], [`vector`], [`convert`], [`memory`] and [`atomic`], and writes them
//! as [`code`] over virtual registers. [`allocate`] gives those their places, and [`encode`] makes the bytes.

mod allocate;
mod atomic;
mod code;
mod convert;
mod encode;
mod form;
mod function;
mod live;
mod memory;
mod scalar;
mod vector;

use super::failure;
use super::image::Text;
use super::lane::Function;
use crate::diagnostic::Diagnostic;
use crate::target::CpuTarget;

const EXTENSIONS: [&str; 6] = ["has_avx2", "has_fma", "has_bmi1", "has_bmi2", "has_lzcnt", "has_popcnt"];

/// Why the target cannot run this emitter's code, if it cannot.
pub fn obstacle(target: &CpuTarget) -> Option<String> {
    // Kernels are called in the System V convention.
    if !["x86_64-linux", "x86_64-macos"].contains(&&target.platform[..]) {
        return Some(format!("it makes no code for `{}`", target.platform));
    }
    let missing = EXTENSIONS.iter().find(|&name| !target.extensions.iter().any(|extension| extension == name))?;
    Some(format!("the processor lacks `{}`", missing.trim_start_matches("has_")))
}

/// Callees come before their callers.
pub fn emit(functions: &[Function], lanes: u32, _: &CpuTarget) -> Result<Text, Diagnostic> {
    let mut text = Text::default();
    for function in functions {
        let code = function::translate(function, lanes as usize);
        let places = allocate::run(&code).map_err(failure)?;
        encode::append(&mut text, &code, &places, function.is_kernel).map_err(failure)?;
    }
    Ok(text)
}
