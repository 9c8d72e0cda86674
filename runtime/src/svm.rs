//! Shared virtual memory (SVM): buffers whose pointers mean the same on the host and in kernels.

use petrary_drivers::HostMemory;

use crate::buffer::{Buffer, padded};
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::plain::Plain;
use crate::queue::Queue;
use crate::scheduler::{
    AccessMode, BufferAccess, BufferAccesses, CommandWork, DeviceAllocation, RawBuffer,
};

impl Device {
    /// Creates a buffer in shared virtual memory, like OpenCL's `clSVMAlloc`. Its values are
    /// unspecified at first. Pointers to them, from [`Buffer::svm_pointer`] or from a kernel, are
    /// valid in the kernels of every device that has [`Limits::svm`](crate::Limits::svm).
    ///
    /// As a kernel's argument, a [slice](Buffer::slice) of the buffer is a pointer from which the
    /// kernel may reach the whole buffer. In all else it is a buffer like any other.
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let mut values = device.svm_buffer::<i32>(3)?;
    /// queue.write(&mut values, &[1, 2, 3])?;
    /// let last = values.slice(2..)?.svm_pointer().unwrap();
    /// let pointers = device.buffer(&[last.addr() as u64])?;
    /// let text = "kernel void k(global ulong *pointers) { *(global int *)pointers[0] = 7; }";
    /// let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    /// // SAFETY: the pointer leads into `values`.
    /// unsafe { queue.reaching([&values])?.launch(1, &kernel, &[&pointers]) }?;
    /// assert_eq!(queue.read(&values)?, [1, 2, 7]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn svm_buffer<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let limits = self.limits();
        if !limits.svm {
            return Err(Error::invalid(format!(
                "{} has no shared virtual memory, since its kernels have no addresses",
                self.id()
            )));
        }
        let bytes = Buffer::<T>::checked_bytes(self, len)?;
        let home = if limits.fine_grained_svm {
            self.engine()?.allocate(padded(bytes))?
        } else {
            let memory = HostMemory::zeroed(padded(bytes))
                .map_err(|error| Error::from_driver(self.id(), error))?;
            DeviceAllocation::of_host(memory, bytes <= petrary_target::cpu::MAX_BUFFER_BYTES)
        };
        Ok(Buffer::from_raw(self, RawBuffer::svm(home, bytes), len))
    }
}

impl<T> Buffer<T> {
    /// Returns the address of the first value, if the buffer is in
    /// [shared virtual memory](Device::svm_buffer). It never changes. The host may use the values
    /// there after [`Queue::start_map`], or at any time if only `cpu` uses the buffer.
    pub fn svm_pointer(&self) -> Option<*mut T> {
        let start = self.raw.storage.svm_home.as_ref()?.memory.host_pointer()?;
        Some(start.wrapping_add(self.raw.range.start as usize).cast())
    }
}

fn not_svm() -> Error {
    Error::invalid("the buffer is not in shared virtual memory; create it with `svm_buffer`")
}

impl Queue {
    /// Returns a handle whose launches may also reach these buffers in
    /// [shared virtual memory](Device::svm_buffer), through pointers that are stored in memory. It
    /// corresponds to OpenCL's `CL_KERNEL_EXEC_INFO_SVM_PTRS`.
    pub fn reaching<'a, T: 'a>(
        &self,
        buffers: impl IntoIterator<Item = &'a Buffer<T>>,
    ) -> Result<Self> {
        let mut all = self.indirect.as_deref().unwrap_or_default().to_vec();
        for buffer in buffers {
            if !buffer.raw.is_svm() {
                return Err(not_svm());
            }
            all.push(buffer.raw.clone());
        }
        let mut queue = self.clone();
        queue.indirect = Some(all.into());
        Ok(queue)
    }

    /// Like [`Queue::start_map`] for shared virtual memory that the host will only read. Devices
    /// keep their copies, and no [`Queue::start_unmap`] is needed.
    pub fn start_map_to_read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<(*const T, Event)> {
        let (pointer, event) = self.start_svm_map(buffer, AccessMode::Read)?;
        Ok((pointer, event))
    }

    /// Starts a command after which devices see what the host has written to shared virtual memory
    /// through its [pointer](Buffer::svm_pointer). The host's values replace all of the buffer's.
    pub fn start_unmap<T: Plain>(&self, buffer: &mut Buffer<T>) -> Result<Event> {
        Ok(self.start_svm_map(buffer, AccessMode::Publish)?.1)
    }

    /// Starts a command that does nothing but access the host's copy of shared virtual memory.
    pub(crate) fn start_svm_map<T>(
        &self,
        buffer: &Buffer<T>,
        mode: AccessMode,
    ) -> Result<(*mut T, Event)> {
        let RawBuffer { storage, range } = buffer.raw.clone();
        let (allocation, pointer) =
            storage.svm_home.clone().zip(buffer.svm_pointer()).ok_or_else(not_svm)?;
        storage.check_process()?;
        let access = BufferAccess { storage, allocation, range, mode };
        let accesses = BufferAccesses(smallvec::smallvec![access]);
        // SAFETY: the command does no work.
        Ok((pointer, unsafe { self.start(accesses, CommandWork::nothing(), None) }?))
    }
}
