//! Front ends: source text in, IR out.

pub mod foreign;
pub mod opencl;
