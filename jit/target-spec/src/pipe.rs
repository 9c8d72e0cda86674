//! Pipes: their types, and their layout in memory.
//!
//! A pipe is a buffer that holds a header of 32-bit [words](PipeWord), and then a ring of packets.

use serde::{Deserialize, Serialize};

/// The offset of the first packet. No type needs a greater alignment.
pub const HEADER_BYTES: u32 = 128;

/// The size of the largest packet.
pub const MAX_PACKET_BYTES: u32 = 1 << 16;

/// The most packets in a pipe. It leaves the header's words room to overshoot.
pub const MAX_PACKETS: u32 = 1 << 30;

/// The words of the header, in order. The host sets the first two, and the rest start as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipeWord {
    /// The most packets that the pipe holds.
    Capacity,
    /// The size of a packet.
    PacketBytes,
    /// The signed number of packets in the pipe. It may overshoot while a reservation fails.
    Count,
    /// The index of the next packet to read, modulo the capacity.
    ReadPosition,
    /// The index of the next packet to write, modulo the capacity.
    WritePosition,
}

/// What a kernel does with a pipe. It never does both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PipeAccess {
    /// The kernel takes packets out.
    ReadOnly,
    /// The kernel puts packets in.
    WriteOnly,
}

impl PipeAccess {
    /// Returns the qualifier in OpenCL C.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read_only",
            Self::WriteOnly => "write_only",
        }
    }

    /// Returns the access of this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::ReadOnly, Self::WriteOnly].into_iter().find(|access| access.name() == name)
    }
}

/// The type of a parameter that takes a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PipeType {
    /// Whether the kernel reads or writes the pipe.
    pub access: PipeAccess,
    /// The size of a packet. SPIR-V's parameters have none, so its kernels check it themselves.
    pub packet_bytes: Option<u32>,
}

impl PipeType {
    /// Returns whether the parameter takes a pipe whose packets have this size.
    pub fn takes(self, packet_bytes: u32) -> bool {
        self.packet_bytes.is_none_or(|wanted| wanted == packet_bytes)
    }
}
