//! Petrary runs one kernel on whatever device a machine has.

#![deny(missing_docs)]

mod buffer;
pub mod cache;
mod device;
mod error;
mod launch;
mod plain;
mod program;
mod queue;
mod range;
mod scheduler;

pub use buffer::Buffer;
pub use device::{Device, DeviceKind, DriverNote, Limits, Target};
pub use error::{Error, Result};
pub use launch::{Argument, Local};
pub use plain::Plain;
pub use program::{Compilation, Kernel, NumberType, Param, ParamKind, Program, Source};
pub use queue::Queue;
pub use range::Range;
pub use scheduler::Event;
