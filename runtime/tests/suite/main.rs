//! One suite for every device that the machine has. `PETRARY_DEVICE` narrows it to one.

mod arguments;
mod blocks;
mod buffers;
mod builtins;
mod cases;
mod checked;
mod children;
#[cfg(all(unix, feature = "cpu"))]
mod cpu;
mod cuda;
mod device_functions;
mod faults;
mod features;
mod foreign;
#[cfg(feature = "cpu")]
mod large;
mod maths;
#[cfg(feature = "cpu")]
mod nesting;
mod operations;
mod random;
mod ranges;
mod runaway;
mod rust;
mod scheduler;
mod support;
mod variants;
