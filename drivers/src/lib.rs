//! Petrary's drivers: memory, load, submit and fence for each kind of device.
//!
//! This crate is internal to Petrary and has no stable interface. Drivers neither validate nor
//! track: the runtime checks every size and range, and keeps memory and kernels alive while
//! submitted work uses them.
//!
//! # The contract of a [`DriverDevice`]
//!
//! - A device has up to [`MAX_STREAMS`] streams. A stream's commands run in the order of their
//!   submission, and each sees all that the earlier ones wrote. Streams run side by side, except
//!   where [`Submission::after`] orders them.
//! - Every submission gets its stream's next [`StreamFence`], counting up from 1. When a fence has
//!   completed, so have all lower ones, and what their commands wrote is visible to
//!   [`DeviceMemory::read`] and to later submissions.
//! - On devices that bind memory, using any part of a memory counts as using all of it.
//! - Submitted work makes progress without any further call.
//! - Every method may be called from any thread, also while another thread waits.
//! - Memory and kernels keep alive the parts of their device that they need, so objects may be
//!   dropped in any order.

#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub mod fork;
mod host_memory;
#[cfg(any(feature = "vulkan", feature = "wgpu"))]
mod lavapipe;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
mod markers;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(any(feature = "cuda", feature = "vulkan"))]
mod staging;
mod stopwatch;
pub mod sync;
#[cfg(feature = "vulkan")]
mod vulkan;
#[cfg(any(feature = "opencl", feature = "vulkan", feature = "wgpu"))]
mod watchdog;
#[cfg(feature = "wgpu")]
mod wgpu;
mod work;

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use host_memory::HostMemory;
use petrary_target::DeviceInfo;
pub use stopwatch::{Stopwatch, StopwatchReading};
#[cfg(feature = "wgpu")]
pub use wgpu::borrow_wgpu_device;
pub use work::{
    Command, Dispatch, GroupShape, MAX_STREAMS, MemoryBinding, NativeRecording, StreamFence,
    StreamFences, Submission, Submitted, Timer,
};

/// One way of reaching devices, such as `cuda`.
pub struct Driver {
    pub name: &'static str,
    /// Loads the vendor's library and lists its devices, without opening one. The error says why
    /// there are none. This never panics, whatever is missing or broken.
    pub discover: fn() -> Result<Discovery>,
    /// Returns the name of a better driver that reaches all of this one's hardware on an operating
    /// system, if there is one. The system is named as by `std::env::consts::OS`.
    pub covered_by: fn(&str) -> Option<&'static str>,
}

/// The drivers in this build, best first.
pub const DRIVERS: &[Driver] = &[
    #[cfg(feature = "cuda")]
    Driver { name: "cuda", discover: cuda::discover, covered_by: |_| None },
    #[cfg(feature = "vulkan")]
    Driver { name: "vulkan", discover: vulkan::discover, covered_by: metal_on_a_mac },
    #[cfg(feature = "opencl")]
    Driver { name: "opencl", discover: opencl::discover, covered_by: metal_on_a_mac },
    #[cfg(feature = "wgpu")]
    Driver { name: "wgpu", discover: wgpu::discover, covered_by: wgpu::covered_by },
    #[cfg(feature = "cpu")]
    Driver { name: "cpu", discover: cpu::discover, covered_by: |_| None },
];

/// On a Mac, Vulkan is a layer on Metal, and Apple has given up its OpenCL.
#[cfg(any(feature = "opencl", feature = "vulkan"))]
fn metal_on_a_mac(os: &str) -> Option<&'static str> {
    (os == "macos").then_some("wgpu")
}

/// The devices that a driver has found.
#[derive(Default)]
pub struct Discovery {
    pub adapters: Vec<Box<dyn Adapter>>,
    /// For each device that was seen but cannot be used, its name and the reason.
    pub refused: Vec<String>,
    /// The name and the reason for each device that gives wrong results. No other driver could use
    /// these either.
    pub faulty: Vec<String>,
}

/// A device that has been found and not yet opened.
pub trait Adapter: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Opens the device. `info` is [`Adapter::info`], or a copy of it that promises less. Where the
    /// vendor's API can enforce limits and features, the driver asks for no more than `info` has.
    fn open(&self, info: &DeviceInfo) -> Result<Box<dyn DriverDevice>>;

    /// Whether a forked child gets a working device by running [`Driver::discover`] again, provided
    /// that no thread was inside the vendor's driver at the fork.
    fn restarts_after_fork(&self) -> bool {
        false
    }
}

/// An open device. The crate's documentation has its contract.
pub trait DriverDevice: Send + Sync {
    /// Returns the number of streams.
    fn streams(&self) -> usize;

    /// Allocates at least one byte of memory with unspecified contents, aligned to 128 bytes.
    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn DeviceMemory>>;

    /// Wraps another library's memory, which is not freed here. Returns `None` if the memory is not
    /// on this device.
    fn import(&self, _memory: &ForeignMemory) -> Option<Arc<dyn DeviceMemory>> {
        None
    }

    /// Makes a kernel ready to launch, so that no dispatch compiles anything.
    ///
    /// # Safety
    /// The code is valid for this device, and `binary` came from [`LoadOutput::binary`] for the
    /// same code and device.
    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput>;

    /// Starts the commands, and returns without waiting for them.
    ///
    /// # Safety
    /// All that the commands name belongs to this device, and lives until the fence completes.
    /// Ranges are in bounds, sizes are within the device's limits, and the kernels reach only
    /// memory that their dispatches name.
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted>;

    /// Returns the stream's highest completed fence, without blocking.
    fn completed(&self, stream: usize) -> Result<StreamFence>;

    /// Blocks until a fence that [`DriverDevice::submit`] returned has completed.
    fn wait(&self, stream: usize, fence: StreamFence) -> Result<()>;
}

/// Memory that belongs to another library.
pub enum ForeignMemory {
    /// An address in the device's primary context.
    CudaAddress(u64),
    #[cfg(feature = "wgpu")]
    Wgpu(::wgpu::Buffer),
}

/// Where memory is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Memory that kernels reach fastest.
    Device,
    /// Memory that the host reaches fastest, for staging and for small records. Kernels can use it
    /// too, atomics included.
    Host,
}

/// An allocation on a device. It is freed when dropped.
pub trait DeviceMemory: Any + Send + Sync {
    /// Returns the address by which kernels reach the first byte, or `None` on drivers that bind
    /// memory instead.
    fn address(&self) -> Option<u64>;

    /// Returns the host's pointer to the first byte, if the host can always use the memory in place
    /// and at full speed.
    fn host_pointer(&self) -> Option<*mut u8> {
        None
    }

    /// Copies to the host, and blocks until that is done. Not ordered with submitted commands.
    ///
    /// # Safety
    /// The range is in bounds and not empty, and nothing writes it meanwhile.
    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()>;

    /// Copies from the host, and blocks until later submissions would see it. Not ordered with
    /// submitted commands.
    ///
    /// # Safety
    /// The range is in bounds and not empty, and nothing else uses it meanwhile.
    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()>;

    /// Copies a range of another device's memory to the same range here, and blocks until later
    /// submissions would see it. Returns `None` if the driver has no way to reach that memory.
    ///
    /// # Safety
    /// As for [`DeviceMemory::read`] on `peer`, and for [`DeviceMemory::write`] on this memory.
    unsafe fn copy_from_peer(
        &self,
        _peer: &dyn DeviceMemory,
        _range: Range<u64>,
    ) -> Option<Result<()>> {
        None
    }

    /// Calls `visit` with a pointer to the range's bytes in mapped or pinned memory. Blocks until
    /// later submissions would see what `visit` wrote. Not ordered with submitted commands.
    ///
    /// The runtime calls this only for memory without a [`DeviceMemory::host_pointer`]. If the
    /// driver cannot map the range, it does not call `visit`, and the runtime copies instead.
    ///
    /// # Safety
    /// As for [`DeviceMemory::write`] if the mapping writes, and else as for
    /// [`DeviceMemory::read`]. `visit` does not unwind.
    unsafe fn map(&self, _mapping: MappedRange, _visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        Ok(())
    }
}

/// The bytes that [`DeviceMemory::map`] shows to the host.
#[derive(Clone, Copy)]
pub struct MappedRange {
    pub offset: u64,
    pub bytes: usize,
    /// Whether the host may change the bytes.
    pub writes: bool,
}

/// One kernel's code, and what a driver needs in order to load it.
#[derive(Clone, Copy, Default)]
pub struct KernelCode<'a> {
    /// The code, in the device's [`petrary_target::CodeFormat`]. Text has no trailing NUL.
    pub bytes: &'a [u8],
    /// The kernel's name in the code.
    pub entry: &'a str,
    /// The size of [`Dispatch::arguments`].
    pub argument_bytes: u32,
    /// The length of [`Dispatch::bindings`].
    pub bindings: u32,
    /// The shape of every dispatch of this kernel, if
    /// [`petrary_target::Capabilities::loads_per_shape`]. OpenCL C is given a shape only to be
    /// built for groups of any size, in place of the size that it requires.
    pub shape: Option<GroupShape>,
    /// Whether the code needs sub-groups of the size in the device's description.
    pub uses_sub_groups: bool,
    /// The binary from an earlier load of the same code. If the driver refuses it, `load` starts
    /// from `bytes` instead.
    pub binary: Option<&'a [u8]>,
    /// Whether the caller has a use for [`LoadOutput::binary`], which can be costly to get.
    pub wants_binary: bool,
    /// A kernel that this device loaded from the same bytes. On `cuda` the two share a module, with
    /// its variables.
    pub sibling: Option<&'a dyn DriverKernel>,
    /// The interface, if the code comes from another compiler.
    pub foreign: Option<&'a ForeignInterface>,
}

/// How another compiler's code takes its arguments.
#[derive(Clone, Debug, Default)]
pub struct ForeignInterface {
    /// For PTX: the offset of each parameter in the argument block.
    pub parameter_offsets: Vec<u32>,
    /// For SPIR-V: the descriptor of each binding. The argument block is the push constants.
    pub descriptors: Vec<Descriptor>,
    /// For SPIR-V: the specialisation constants that give the size of a group.
    pub group_size_ids: [Option<u32>; 3],
}

/// The place of one buffer in a Vulkan descriptor set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    pub is_uniform: bool,
}

/// The result of [`DriverDevice::load`].
pub struct LoadOutput {
    pub kernel: Arc<dyn DriverKernel>,
    /// The driver's compiled binary, if it can load one again. `None` when [`KernelCode::binary`]
    /// was used.
    pub binary: Option<Vec<u8>>,
}

/// A loaded kernel. It is unloaded when dropped.
pub trait DriverKernel: Any + Send + Sync {
    /// Returns the most work-items in a group of this kernel. A kernel that needs many registers
    /// allows fewer than the device does.
    fn max_group_items(&self) -> u32;
}

/// Why a driver's call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    OutOfMemory(String),
    /// The device can do no more work, after a fault or a reset.
    Lost(String),
    /// Anything else, in words for the user: the call that failed, and the driver's reason.
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory(reason) => write!(f, "out of memory: {reason}"),
            Self::Lost(reason) => write!(f, "the device is lost: {reason}"),
            Self::Failed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;

/// Downcasts memory or a kernel to the driver's own type.
#[cfg(any(feature = "cuda", feature = "opencl", feature = "vulkan", feature = "wgpu"))]
fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("commands name only objects of their own device")
}
