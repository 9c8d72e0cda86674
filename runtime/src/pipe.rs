//! Pipes: queues of packets, which one kernel of OpenCL C 2.0 fills and a later one empties.
//!
//! ```
//! use petrary::Source;
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let text = "
//!     kernel void send(write_only pipe int out) { int n = 7; write_pipe(out, &n); }
//!     kernel void receive(read_only pipe int in, global int *n) { read_pipe(in, n); }";
//! let program = device.build(&Source::new("pipe.cl", text).options("-cl-std=CL2.0"))?;
//! let pipe = device.pipe(size_of::<i32>(), 100)?;
//! let received = device.zeros::<i32>(1)?;
//! // SAFETY: `receive` writes one number.
//! unsafe {
//!     queue.launch(1, &program.kernel("send")?, &[&pipe])?;
//!     queue.launch(1, &program.kernel("receive")?, &[&pipe, &received])?;
//! }
//! assert_eq!(queue.read(&received)?, [7]);
//! # Ok::<(), petrary::Error>(())
//! ```

use petrary_target::pipe::{HEADER_BYTES, PipeWord};
#[doc(inline)]
pub use petrary_target::pipe::{MAX_PACKET_BYTES, MAX_PACKETS, PipeAccess, PipeType};

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::launch::{Argument, ErasedArgument};

/// The argument for a `pipe` parameter. Only kernels can reach its packets.
#[derive(Debug)]
pub struct Pipe {
    buffer: Buffer<u32>,
    packet_bytes: u32,
    capacity: u32,
}

impl Device {
    /// Creates an empty pipe with room for `capacity` packets of this size.
    pub fn pipe(&self, packet_bytes: usize, capacity: usize) -> Result<Pipe> {
        let packet_bytes = within_limit(packet_bytes, MAX_PACKET_BYTES, "bytes in a packet")?;
        let capacity = within_limit(capacity, MAX_PACKETS, "packets")?;
        let bytes = HEADER_BYTES as usize + packet_bytes as usize * capacity as usize;
        let buffer = self.zeros::<u32>(bytes.div_ceil(size_of::<u32>()))?;
        let words = PipeWord::Capacity as usize..=PipeWord::PacketBytes as usize;
        self.queue()?.write(&mut buffer.slice(words)?, &[capacity, packet_bytes])?;
        Ok(Pipe { buffer, packet_bytes, capacity })
    }
}

fn within_limit(count: usize, limit: u32, unit: &str) -> Result<u32> {
    if (1..=limit as usize).contains(&count) {
        return Ok(count as u32);
    }
    Err(Error::invalid(format!("a pipe needs 1 to {limit} {unit}, and got {count}")))
}

impl Pipe {
    /// Returns the size of a packet.
    pub fn packet_bytes(&self) -> usize {
        self.packet_bytes as usize
    }

    /// Returns the most packets that the pipe holds.
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }
}

impl Argument for Pipe {
    fn erase(&self) -> ErasedArgument<'_> {
        self.buffer.erase().holding_packets(self.packet_bytes)
    }
}

/// Lets `&x` be an argument whether `x` is a pipe or a reference to one.
impl Argument for &Pipe {
    fn erase(&self) -> ErasedArgument<'_> {
        Pipe::erase(self)
    }
}
