//! What code is compiled for. A target is plain data: it is part of every cache key, and needs no device.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub format: Format,
    /// Whether `double` exists.
    pub f64: bool,
    /// The most local memory that one group may use, in bytes.
    pub local_bytes: u64,
    /// The most private memory that one work-item may use, in bytes.
    pub private_bytes: u64,
    /// The room for a kernel's argument block, in bytes. What overflows it moves to a buffer.
    pub argument_bytes: u32,
}

impl Target {
    /// Whether buffers reach a kernel as numbered bindings, and not as addresses.
    pub fn binds_memory(&self) -> bool {
        matches!(self.format, Format::OpenClC)
    }
}

/// The kind of code, with what only its back end needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Machine code for the CPU device.
    Cpu(CpuTarget),
    OpenClC,
    /// `sm` is the compute capability times ten: 90 for 9.0.
    Ptx {
        sm: u32,
    },
    SpirV(SpirVTarget),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuTarget {
    /// Work-items that run side by side; `None` lets the back end choose.
    pub lanes: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpirVTarget {}
