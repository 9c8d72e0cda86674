//! The OpenCL C front end, run on the interpreter, and the forms of the built-in functions.

mod cases;
mod diagnostics;
mod flow;
mod large;
mod library;
mod limits;
mod maths;
mod source;
mod support;
