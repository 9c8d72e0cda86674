//! Values and places, and the operators on them.
//!
//! Each comes in two forms. The typed form carries a Rust type for rustc to infer, and is what
//! expanded code handles. The raw form carries a layout in place of the type, and does the work,
//! so that little code is instantiated in the user's crate.

pub(crate) mod inference;
pub(crate) mod operand;
pub(crate) mod operators;
pub(crate) mod place;
pub(crate) mod raw;
pub(crate) mod typed;
