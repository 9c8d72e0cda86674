//! A stand-in for NVIDIA's driver library that executes PTX text, so that CUDA code can be tested
//! without a GPU.
//!
//! It follows NVIDIA's PTX and driver manuals, poses as devices of compute capability 9.0, and
//! shares no code with the compiler. The `run` script beside this crate puts it in place as
//! `libcuda.so`. No timing of it means anything.
//!
//! Wherever the manuals leave a choice, it takes the one that exposes mistakes:
//!
//! - Unknown instructions and modifiers, operands of the wrong type, and warp or number
//!   instructions that are newer than the module's `.target` or `.version` fail the load. So does
//!   whatever `ptxas` refuses, if the variable `CUDA_STAND_IN_PTXAS` holds its path.
//! - Every access is checked against the one variable or allocation that it falls in, and for
//!   alignment. A fault is sticky: the context does nothing more until it is reset.
//! - Memory and registers start as garbage. Variables are aligned as declared and no further, and
//!   the first one of each state space has address zero.
//! - Stream work runs only when something waits for it, or asks about it a second time. Nothing
//!   waits implicitly, not even freeing memory.
//! - A launch reserves local memory for every thread that the device can hold, and the reservation
//!   stays.
//! - There is one device, unless `CUDA_STAND_IN_DEVICES` asks for more. Devices 0 and 1 can be
//!   peers, as can 2 and 3, and so on. Only `cuMemcpyPeerAsync` reaches another device's memory.
//! - Blocks run last to first. Threads run one at a time, each up to its next barrier or warp
//!   instruction, in an order that changes each time. So the lanes of a warp are never in step, and
//!   `activemask` gives the thread's own lane alone.
//! - A lane must be in its own member mask, and every other lane of the mask must arrive with the
//!   same mask and kind of instruction, or exit. For a target before `sm_70`, it must execute the
//!   very same instruction. A mask may name lanes that a partial warp lacks. A shuffle from a lane
//!   that takes no part gives garbage.
//! - `.approx` instructions err by about as much as they may, and a NaN result loses its payload.
//!
//! Each refusal is explained on standard error. It does not model the fusing of multiplications and
//! additions that carry no rounding modifier, or weak memory ordering. So a shuffle or a vote
//! orders memory here, although only a barrier promises to.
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
