//! The OpenCL C front end and the built-in functions, run on the interpreter.

mod cases;
mod conversions;
mod diagnostics;
mod flow;
mod integers;
mod large;
mod limits;
mod maths;
mod source;
mod support;
