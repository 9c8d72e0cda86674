//! A stand-in for NVIDIA's driver library that executes PTX text, so that CUDA code can be tested
//! without a GPU.
//!
//! It follows NVIDIA's PTX and driver manuals, poses as one device of compute capability 9.0, and
//! shares no code with the compiler. The `run` script beside this crate puts it in place as
//! `libcuda.so`. No timing of it means anything.
//!
//! Wherever the manuals leave a choice, it takes the one that exposes mistakes:
//!
//! - Unknown instructions and modifiers, and operands of the wrong type, fail the load. So does
//!   whatever `ptxas` refuses, if the variable `CUDA_STAND_IN_PTXAS` holds its path.
//! - Every access is checked against the one variable or allocation that it falls in, and for
//!   alignment. A fault is sticky: the context does nothing more until it is reset.
//! - Memory and registers start as garbage. Variables are aligned as declared and no further, and
//!   the first one of each state space has address zero.
//! - Stream work runs only when something waits for it, or asks about it a second time. Nothing
//!   waits implicitly, not even freeing memory.
//! - A launch reserves local memory for every thread that the device can hold, and the reservation
//!   stays.
//! - Blocks run last to first. Threads run from barrier to barrier in an order that changes each
//!   time.
//! - `.approx` instructions are rough, and a NaN result loses its payload.
//!
//! Each refusal is explained on standard error. It does not model warps, weak memory ordering, or
//! the fusing of multiplications and additions that carry no rounding modifier.
//!
//! `api` holds the C functions, `context` and `streams` their state, `ptx` turns text into a
//! decoded module, and `machine` runs that.

pub mod api;
mod context;
pub mod error;
mod machine;
mod options;
mod ptx;
mod ptxas;
mod streams;
