//! Petrary's compiler: source and a target description in; code, argument layout and diagnostics
//! out.
//!
//! This crate is internal to Petrary and has no stable interface. It knows no device, cache or file
//! system.

pub mod analysis;
pub mod back;
pub mod builtins;
pub mod checks;
mod compile;
pub mod data;
pub mod diagnostic;
pub mod family;
pub mod front;
pub mod host;
pub mod interp;
pub mod ir;
pub mod lower;
pub mod observe;
pub mod passes;
pub mod print;
pub mod variant;

pub use compile::{Compiled, compile, compile_variant, lower_for, with_stack_for};
pub use petrary_target::{layout, target};

/// Changes with any of this crate's source, and with nothing else.
pub const BUILD: &str = env!("PETRARY_JIT_BUILD");

/// The version of the other compiler that writes this target's code, if there is one. [`BUILD`]
/// does not cover it.
pub fn emitter_version(target: &target::TargetSpec) -> &'static str {
    match target.format {
        #[cfg(feature = "cpu")]
        target::CodeFormat::Cpu(_) => cranelift_codegen::VERSION,
        _ => "",
    }
}
