//! `petrary::algorithms` against the standard library, on random inputs on every device.

mod filters;
mod gpu_shapes;
mod histograms;
mod launching;
mod long;
mod random;
mod reductions;
mod scans;
mod sorts;
mod support;
