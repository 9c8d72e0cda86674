//! The OpenCL C front end and the built-in functions, run on the interpreter.

mod cases;
mod diagnostics;
mod flow;
mod large;
mod library;
mod limits;
mod maths;
mod source;
mod support;
