//! Facts about a module, in side tables. An analysis changes nothing.

pub mod calls;
pub mod pointers;
pub mod slots;
