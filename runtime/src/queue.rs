//! Where work is handed to a device.

use std::fmt;
use std::sync::Arc;

use crate::block::Block;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{self, Argument};
use crate::plain::{Plain, zeroed};
use crate::program::Kernel;
use crate::range::Range;
use crate::scheduler::{Event, QueueState};

/// Starts work on a device. A command sees what earlier ones wrote to its buffers, whichever queue they came through.
///
/// A failure reaches every command that depends on it, and every buffer that those write. Reading such a buffer returns
/// the error once; after that the buffer can be read and used as the device left it.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    state: Arc<QueueState>,
}

impl Queue {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        device.stream()?;
        Ok(Self { device: device.clone(), state: Arc::default() })
    }

    /// The device that it works on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Starts a block for each work-item of the range, and returns without waiting for it. The first launch of a block
    /// on a device compiles it, or finds it in the cache; other captured values never do.
    pub fn enqueue(&self, range: impl Into<Range>, block: Block<'_>) -> Result<Event> {
        let range = range.into();
        let kernel = block.kernel(&self.device, range)?;
        // SAFETY: a block tests every index, has no barrier, and borrows as mutable each buffer that it writes.
        unsafe { launch::start(&self.device, &self.state, &kernel, range, block.arguments()) }
    }

    /// Starts an OpenCL C kernel, and returns without waiting for it.
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let text = "kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }";
    /// let scale = device.build(&Source::new("scale.cl", text))?.kernel("scale")?;
    /// let x = device.buffer(&[1.0f32, 2.0])?;
    /// // SAFETY: each work-item stays within `x`.
    /// unsafe { queue.launch(x.len(), &scale, &[&x, &3.0f32]) }?;
    /// assert_eq!(queue.read(&x)?, [3.0, 6.0]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    ///
    /// # Safety
    /// The kernel stays within its buffers and its own arrays, and all work-items of a group reach each barrier. No other
    /// thread is reading a buffer that the kernel writes.
    pub unsafe fn launch(
        &self,
        range: impl Into<Range>,
        kernel: &Kernel,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        self.check_owns(&kernel.device, || format!("kernel `{}`", kernel.name()))?;
        let arguments: launch::Passed<'_> = arguments.iter().map(|argument| argument.pass()).collect();
        // SAFETY: the caller answers for the kernel.
        unsafe { launch::start(&self.device, &self.state, &kernel.built, range.into(), &arguments) }
    }

    /// Waits for what wrote the buffer, and returns its values.
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = zeroed(buffer.len());
        self.read_into(buffer, &mut values)?;
        Ok(values)
    }

    /// As [`Queue::read`], into a slice of the buffer's length.
    pub fn read_into<T: Plain>(&self, buffer: &Buffer<T>, values: &mut [T]) -> Result<()> {
        self.check_owns(buffer.device(), || "the buffer".into())?;
        buffer.read(values)
    }

    /// Waits for what uses the buffer, and replaces all its values.
    pub fn write<T: Plain>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        self.check_owns(buffer.device(), || "the buffer".into())?;
        buffer.write(values)
    }

    /// Waits for all of this queue's commands. Returns the first failure among them that nothing has returned yet.
    pub fn finish(&self) -> Result<()> {
        self.device.stream()?.finish(&self.state)
    }

    fn check_owns(&self, device: &Device, what: impl FnOnce() -> String) -> Result<()> {
        if *device == self.device {
            return Ok(());
        }
        Err(Error::invalid(format!("{} belongs to {}, and the queue to {}", what(), device.id(), self.device.id())))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device.id())
    }
}
