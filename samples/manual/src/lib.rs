//! The manual's Rust examples, as doctests. `docs/contributing.md` says how to write one.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/examples.rs"));
