//! Values and places, and the operators on them.
//!
//! Each comes in two forms. The typed form carries a Rust type for rustc to infer, and is what
//! expanded code handles. The raw form carries a layout in place of the type, and does the work,
//! so that little code is instantiated in the user's crate.

pub(crate) mod aggregates;
pub(crate) mod handles;
pub(crate) mod inference;
pub(crate) mod memory;
pub(crate) mod operand;
pub(crate) mod operators;
pub(crate) mod place;
pub(crate) mod projection;
pub(crate) mod raw;
pub(crate) mod std_traits;
pub(crate) mod typed;
