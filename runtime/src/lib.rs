//! Petrary runs one kernel on whatever device a machine has: CUDA, Vulkan, OpenCL, wgpu or the CPU.
//!
//! ```
//! use petrary::{block, Device};
//!
//! let device = Device::best()?;                 // or Device::open("vulkan:0")?, Device::all()
//! let queue = device.queue()?;
//! let x = device.buffer(&[1.0f32, 2.0, 3.0])?;
//! let mut y = device.zeros::<f32>(3)?;
//! let a = 2.0f32;
//! queue.enqueue(3, block!(|i| y[i] += a * x[i]))?;   // returns an event at once
//! let result: Vec<f32> = queue.read(&y)?;            // waits for what wrote y
//! assert_eq!(result, [2.0, 4.0, 6.0]);
//! # Ok::<(), petrary::Error>(())
//! ```
//!
//! Kernels are written in Rust ([`block!`], [`#[device]`](device)), or in OpenCL C or CUDA C
//! ([`Source`], [`Queue::launch`]). Compiled code is kept in a kernel [`cache`]. Each driver is a
//! cargo feature (`cpu`, `cuda`, `opencl`, `vulkan`, `wgpu`; all by default), and loads its
//! vendor's library at run time, so one program starts on every machine.
//!
//! Everything that this reference shows stays in later releases. Hidden items serve Petrary's own
//! macros and programs, and may change, so implement Petrary's traits only through its macros.

// The modules form layers, listed here from the bottom up. Each uses only those before it, so a
// type's methods may be defined in a higher module: `Device::queue` is in `queue.rs`.
//
// - Helpers: `error`, `variables`, `plain`, `range`, `part_file`, `exit`, `formatters`, `trace`.
// - `cache_store`: the kernel cache's entries, in memory and on disk, and recordings.
// - `device`: finds and describes devices.
// - `scheduler`: device memory, the order of commands, and their submission to a driver.
// - `program`: compiles and loads kernels.
// - `launch`: turns a kernel, a range and arguments into a command.
// - The public handles: `device_handle`, `event`, `buffer`, `kernel`, `block`, `queue`,
//   `transfer`, `view`, `svm`, `scope`, `sequence`.
// - `algorithms`, `warmup`, `interop`, and `cache`, which only re-exports.

#![deny(missing_docs)]

// The macros' expansions name this crate.
extern crate self as petrary;

pub mod algorithms;
mod block;
mod buffer;
pub mod cache;
mod cache_store;
mod device;
mod device_handle;
mod error;
mod event;
#[doc(hidden)]
pub mod exit;
mod formatters;
pub mod image;
mod interop;
mod kernel;
mod launch;
mod part_file;
pub mod pipe;
mod plain;
mod program;
mod queue;
mod range;
mod scheduler;
mod scope;
mod sequence;
mod svm;
mod trace;
mod transfer;
mod variables;
mod view;
mod warmup;

#[doc(hidden)]
pub use block::expansion as __expansion;
pub use block::library::bytes::reinterpret;
pub use block::library::operators::Addable;
pub use block::library::{atomic, group, sub_group};
pub use block::{Block, Constant};
pub use buffer::Buffer;
pub use device::{DeviceKind, DriverNote, Limits, Target};
pub use device_handle::Device;
pub use error::{Error, Result};
pub use event::{Event, Signal};
/// The `half` crate's bfloat16: the upper 16 bits of an `f32`. It works in kernels as
/// [`f16`](struct@f16) does.
#[doc(no_inline)]
pub use half::bf16;
/// The `half` crate's 16-bit float, which is OpenCL C's `half`. Buffers hold it, and kernels
/// compute with it.
///
/// ```
/// use petrary::{block, f16};
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut x = device.buffer(&[f16::ONE, f16::from_f32(2.25)])?;
/// queue.enqueue(2, block!(|i| x[i] = f16::from_f32(x[i].to_f32().sqrt()) + f16::ONE))?;
/// assert_eq!(queue.read(&x)?, [2.0, 2.5].map(f16::from_f32));
/// # Ok::<(), petrary::Error>(())
/// ```
#[doc(no_inline)]
pub use half::f16;
pub use kernel::{Kernel, Program};
pub use launch::{Argument, Local, Named, Untyped};
#[doc(hidden)]
pub use part_file::part_file;
#[doc(hidden)]
pub use petrary_drivers::{fork, sync};
/// Derives [`Plain`](trait@Plain) and [`Data`] for a `#[repr(C)]` struct, or an enum with an
/// integer `repr`, whose fields are `Plain`. Buffers and device code can then hold it. A struct
/// with padding does not compile.
pub use petrary_macros::Plain;
/// Makes a [`Block`], a Rust kernel, from a closure that runs once for each work-item (a CUDA
/// thread).
///
/// The closure takes the work-item's index, one `usize` for each dimension: `|i|`, `|x, y|` or
/// `|x, y, z|`. It captures [`Data`] by copy, also through references and fields (`self.dt`). It
/// borrows buffers, and sees them as slices. A buffer that the closure assigns to, or borrows with
/// `&mut`, must be mutable. It may instead take other parameters and give a value, for another
/// block to call; see [`Block`].
///
/// ```
/// # use petrary::{block, Device};
/// # let device = Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let width = 64;
/// let limit = 100;
/// let mut steps = device.zeros::<u32>(width * 48)?;
/// queue.enqueue([width, 48], block!(|x, y| {
///     let cr = x as f32 / 24.0 - 2.0;
///     let ci = y as f32 / 24.0 - 1.0;
///     let mut r = 0.0;
///     let mut i = 0.0;
///     let mut n = 0;
///     while n < limit && r * r + i * i < 4.0 {
///         (r, i) = (r * r - i * i + cr, 2.0 * r * i + ci);
///         n += 1;
///     }
///     steps[y * width + x] = n;
/// }))?;
/// assert_eq!(queue.read(&steps)?[24 * width + 48], limit);
/// # Ok::<(), petrary::Error>(())
/// ```
///
/// The body is ordinary Rust, with the meaning that it has in a release build. Anything that a
/// device cannot do is a compile error. `docs/rust-kernels.md` lists what is supported. See also
/// [`group`], [`atomic`] and [`Constant`].
///
/// An operation that would panic on the host, such as an index out of range or a division by zero,
/// is skipped, and is reported as an [`Error::Fault`] with its line. The launch's long loops and
/// its children then end early. Work-items that race get unspecified values, but cannot reach other
/// memory.
pub use petrary_macros::block;
/// Makes a function, a trait or an impl callable from blocks, in this crate and in others. The item
/// stays callable on the host, like CUDA's `__host__ __device__`.
///
/// Parameters are [`Data`], references, slices, closures and iterators; a block passes a buffer as
/// `&x` or `&mut y`. Bodies follow the rules of [`block!`]. A trait and each of its impls need the
/// attribute. So does the impl of an operator, or of `Default`, `From`, `TryFrom`, `Index`,
/// `Deref`, `Iterator`, `PartialOrd` or `Ord`.
///
/// On a struct or an enum, the attribute lets device code hold that type. Device code also gets the
/// derives of `Clone`, `Default`, `PartialEq`, `PartialOrd` and `Ord` that follow the attribute.
///
/// ```
/// use std::ops::{Add, Mul};
///
/// #[petrary::device]
/// fn dot<T: Copy + Add<Output = T> + Mul<Output = T>>(a: &[T], b: &[T], zero: T) -> T {
///     let mut sum = zero;
///     for k in 0..a.len() {
///         sum = sum + a[k] * b[k];
///     }
///     sum
/// }
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[1, 2, 3])?;
/// let mut out = device.zeros::<i32>(1)?;
/// queue.enqueue(1, petrary::block!(|i| out[i] = dot(&x, &x, 0)))?;
/// assert_eq!(queue.read(&out)?, [dot(&[1, 2, 3], &[1, 2, 3], 0)]);
/// # Ok::<(), petrary::Error>(())
/// ```
///
/// If rustc says that a function is not a module, or that `..._on_device` is missing, the callee
/// lacks this attribute. The attribute gives a function a hidden trait of the same name, so no
/// module beside the function can have that name.
pub use petrary_macros::device;
/// Makes a [`Source`] from a [`#[device]`](device) function. The source compiles for any
/// [`Target`], with no device present.
///
/// The function's first parameter is the work-item's [`Index`]. The others are the kernel's
/// parameters: slices for buffers, and [`Data`].
///
/// ```
/// #[petrary::device]
/// fn saxpy(i: usize, a: f32, x: &[f32], y: &mut [f32]) {
///     y[i] += a * x[i];
/// }
///
/// let ptx = petrary::kernel!(saxpy)?.compile(&"ptx:sm_90".parse()?, None)?;
/// # Ok::<(), petrary::Error>(())
/// ```
pub use petrary_macros::kernel;
/// A type that device code can hold and a block can capture: a [`Scalar`]; a tuple, array,
/// `Option` or `Result` of such types; or a struct or enum that has
/// [`#[derive(Plain)]`](derive@crate::Plain) or [`#[device]`](crate::device).
///
/// `#[device]` adds this bound to the type parameters in a function's signature. Elsewhere, write
/// the bound yourself.
#[doc(inline)]
pub use petrary_rust_front::Data;
/// A float, or an integer of 32 or 64 bits. [Atomics](crate::atomic) and [group
/// reductions](crate::group) work on these types.
#[doc(inline)]
pub use petrary_rust_front::Word;
/// Launches a child kernel from device code, which runs a closure for each work-item of a range.
/// This is CUDA's dynamic parallelism, or OpenCL's device-side enqueue.
///
/// Call it within a block or a [`#[device]`](crate::device) function. The child starts some time
/// after the work-item that enqueued it has ended, and sees that work-item's writes. A child may
/// enqueue children too, to any depth, and a launch is done when all its descendants are. The
/// closure's parameter has the range's type. The closure captures values by copy, and may capture
/// references that point into buffers.
///
/// ```
/// use petrary::{block, device, enqueue};
///
/// #[device]
/// fn count_down(n: u32, out: &mut [u32]) {
///     out[n as usize] = n;
///     if n > 0 {
///         enqueue(1, |_| count_down(n - 1, out));
///     }
/// }
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut out = device.zeros::<u32>(4)?;
/// queue.enqueue(1, block!(|| count_down(3, &mut out)))?;
/// assert_eq!(queue.read(&out)?, [0, 1, 2, 3]);
/// # Ok::<(), petrary::Error>(())
/// ```
///
/// If the [queue of children](crate::Queue::with_room_for_children) is full, the child is skipped,
/// and the launch ends in an [`Error::Fault`]. On the host, this function runs
/// the closure at once, in a loop.
// Not `#[doc(inline)]`, which would also show the hidden type of this name.
pub use petrary_rust_front::library::enqueue::enqueue;
/// Like [`enqueue`], with [groups](crate::group) of the given size.
// Not `#[doc(inline)]`, which would also show the hidden type of this name.
pub use petrary_rust_front::library::enqueue::enqueue_in_groups;
#[doc(inline)]
pub use petrary_rust_front::{Index, Scalar};
pub use plain::Plain;
#[cfg(feature = "bytemuck")]
pub use plain::Pod;
pub use program::{Compilation, KernelInfo, NumberType, Param, ParamKind, Source, VariableInfo};
pub use queue::Queue;
pub use range::Range;
pub use scope::Scope;
pub use sequence::{Sequence, Step};
pub use trace::Times;
