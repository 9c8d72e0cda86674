//! The cache of compiled kernels: in memory, then on disk. `docs/cache.md` is its manual.
//!
//! The cache needs no setup: its [`Settings`] come from the environment at the first build. A
//! problem with a cache folder costs a compilation, and never changes a result. A [`Warmup`] fills
//! the cache ahead of time, a [`Folder`] offers the operations of `petrary cache`, and
//! [`statistics`] counts the compilations and the hits.

pub use crate::cache_store::{
    Amount, Folder, Imported, Mode, Settings, Statistics, Usage, Verdict, statistics,
};
pub use crate::warmup::{Outcome, Status, Warming, Warmup};
