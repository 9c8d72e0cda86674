//! Compiles sources and blocks through the cache, and loads their kernels on a device.
//!
//! A [`Source`] becomes a [`CompilationUnit`] for one target, which yields each kernel's
//! [`CompiledCode`]. A [`Loader`] hands that to the driver, which gives a [`LoadedKernel`] for
//! launches to use.

mod checks;
mod contest;
mod data;
mod decoder;
mod files;
mod loaded;
mod loader;
mod object;
mod outline;
mod params;
mod proofs;
mod resources;
mod source;
mod templates;
mod tuning;
mod unit;
mod variants;

pub(crate) use loaded::{LoadedKernel, ProgramInstance};
pub(crate) use loader::{BlockCache, BlockKey, Loader};
pub use params::{KernelInfo, NumberType, Param, ParamKind, VariableInfo};
pub use source::{Compilation, Source};
pub(crate) use tuning::{LaunchClass, MAX_CANDIDATES};
pub(crate) use unit::{CompilationUnit, CompiledCode};

#[cfg(all(test, feature = "cpu"))]
pub(crate) use object::of_built as object_of_built;
