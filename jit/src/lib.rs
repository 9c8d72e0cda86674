//! Petrary's compiler: source and a target description in; code, argument layout and diagnostics
//! out.
//!
//! This crate is internal to Petrary and has no stable interface. It knows no device, cache or file
//! system.
//!
//! Start with [`ir`] for the IR's rules, and with `compile.rs` for the pipeline. Each layer uses
//! only those to its right:
//!
//! ```text
//! compile -> front | back -> lower -> checks, variant, builtins -> passes -> analysis -> ir
//! ```

pub mod analysis;
pub mod back;
pub mod builtins;
pub mod checks;
mod compile;
pub mod data;
pub mod device_enqueue;
pub mod diagnostic;
pub mod front;
pub mod host;
pub mod interp;
pub mod ir;
pub mod lower;
pub mod observe;
pub mod passes;
pub mod print;
pub mod shared_module;
mod svm_table;
pub mod variant;

pub use compile::{
    CompileStage, Compiled, CompilerPipeline, compile, compile_variant, with_stack_for,
};
use petrary_target::target::TargetSpec;

/// A hash of this crate's source, for the cache's keys.
pub const BUILD: &str = env!("PETRARY_JIT_BUILD");

/// Returns the version of the third-party code generator that this target uses, or an empty string.
/// [`BUILD`] does not cover it.
pub fn emitter_version(target: &TargetSpec) -> &'static str {
    match target.format {
        #[cfg(feature = "cpu")]
        petrary_target::target::CodeFormat::Cpu(_) => cranelift_codegen::VERSION,
        _ => "",
    }
}
