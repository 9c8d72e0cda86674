//! Tests of the C front end, run on the interpreter, and of the built-in functions'
//! signatures.

mod cases;
mod cuda_constants;
mod cuda_diagnostics;
mod cuda_limits;
mod cuda_preprocessor;
mod diagnostics;
mod flow;
mod large;
mod library;
mod limits;
mod maths;
mod source;
mod support;
