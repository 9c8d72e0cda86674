//! Analyses, which compute facts about a module into side tables and change nothing.

pub mod aliasing;
pub mod bounds;
pub mod calls;
pub mod definitions;
pub mod float_bits;
pub mod jumps;
pub mod loops;
pub mod pointers;
pub mod polynomials;
pub mod saturation;
pub mod slots;
pub mod spins;
pub mod steps;
pub mod uniformity;
pub mod waiting;
