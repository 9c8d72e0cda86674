//! Petrary's compiler: source and a target description in; code, argument layout and diagnostics out.
//!
//! This crate is internal to Petrary and has no stable interface. It knows no device, cache or file system.

pub mod analysis;
pub mod back;
pub mod builtins;
pub mod diagnostic;
pub mod front;
pub mod interp;
pub mod ir;
pub mod layout;
pub mod target;
