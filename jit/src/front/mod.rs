//! Front ends, which translate source code to IR, and the parts that they share.

pub mod foreign;
pub mod opencl;
mod stack;
pub mod structurize;
