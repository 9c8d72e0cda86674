//! Front ends: source text in, IR out.

pub mod opencl;
