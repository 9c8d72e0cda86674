//! Facts about a module, in side tables. An analysis changes nothing.

pub mod bounds;
pub mod calls;
pub mod definitions;
pub mod loops;
pub mod pointers;
pub mod polynomials;
pub mod slots;
pub mod uniformity;
