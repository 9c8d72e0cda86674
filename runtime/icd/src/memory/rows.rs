//! Moves and fills the rows of rectangles, for buffers and images alike.
//!
//! Rows without gaps are one range, and a few rows are moved one by one. Many rows are packed for
//! their way between the host and a device, by a kernel on the device and by a loop on the host.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use petrary::sync::Mutex;
use petrary::{Buffer, Data, Event, Plain, Queue, block};

use super::ClMemory;
use super::rectangle::Rectangle;
use super::transfer::filler;
use crate::c::HostPointer;
use crate::command::{ClCommand, CommandSteps};
use crate::{Result, later, require};

const FEW_ROWS: usize = 16;

/// A rectangle of a buffer or an image.
pub type MemoryRows<'a> = (&'a Arc<ClMemory>, Rectangle);
/// A rectangle of the host's memory, which is counted from the pointer.
pub type HostRows = (HostPointer, Rectangle);
/// A rectangle of one of the runtime's buffers.
type BufferRows<'a> = (&'a Buffer<u8>, Rectangle);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToHost,
    ToDevice,
}

/// Starts the steps of one command, each after the one before. Devices that bind memory need that
/// order even for separate parts of one buffer.
struct StepChain {
    queue: Queue,
    steps: Option<CommandSteps>,
}

impl StepChain {
    fn new(queue: Queue) -> Self {
        Self { queue, steps: None }
    }

    /// Starts a step on the queue, and returns its event.
    fn add(
        &mut self,
        start: impl FnOnce(&Queue) -> petrary::Result<Event>,
    ) -> petrary::Result<Event> {
        let last = start(&self.queue.after(self.steps.as_ref().map(|steps| &steps.last)))?;
        let first = self.steps.take().map_or_else(|| last.clone(), |steps| steps.first);
        self.steps = Some(CommandSteps { first, last: last.clone() });
        Ok(last)
    }

    fn add_on_host(&mut self, step: impl FnOnce() + Send + 'static) -> petrary::Result<()> {
        let earlier = match &self.steps {
            Some(steps) => steps.last.clone(),
            None => self.add(Queue::marker)?,
        };
        let done = later::step_after(&earlier, step);
        self.add(|queue| queue.after([&done]).marker()).map(drop)
    }

    fn finish(self) -> CommandSteps {
        self.steps.expect("a command has a step")
    }
}

/// Returns the matching ranges of two rectangles, if there are at most `most`.
fn few_ranges(a: Rectangle, b: Rectangle, most: usize) -> Option<Vec<[Range<usize>; 2]>> {
    if !a.has_gaps() && !b.has_gaps() {
        return Some(vec![[a.span(), b.span()]]);
    }
    let [_, height, depth] = a.region;
    (height * depth <= most).then(|| a.rows().zip(b.rows()).map(Into::into).collect())
}

/// Copies rows within the host's memory.
///
/// # Safety
/// Both rectangles are valid, and nothing else uses their rows meanwhile.
pub unsafe fn copy_on_host((from, source): HostRows, (to, target): HostRows) {
    for (source, target) in source.rows().zip(target.rows()) {
        // SAFETY: the caller vouches for both rows. They may be the same, when a program reads a
        // buffer into the memory that it has lent to it.
        unsafe { from.at(source.start).0.copy_to(to.at(target.start).0, source.len()) };
    }
}

fn copy_by_kernel(queue: &Queue, from: BufferRows, to: BufferRows) -> petrary::Result<Event> {
    fn in_units<T: Plain + Data>(queue: &Queue, both: [BufferRows; 2]) -> petrary::Result<Event> {
        let [width, height, depth] = both[0].1.region;
        let [from, to] = both.map(|(bytes, rectangle)| bytes.slice(rectangle.span())?.cast::<T>());
        let from = from?;
        let mut to = to?;
        let [[from_row, from_slice], [to_row, to_slice]] = both.map(|(_, rectangle)| {
            [rectangle.row_pitch, rectangle.slice_pitch].map(|pitch| pitch / size_of::<T>())
        });
        queue.enqueue(
            [width / size_of::<T>(), height, depth],
            block!(|x, y, z| to[z * to_slice + y * to_row + x] =
                from[z * from_slice + y * from_row + x]),
        )
    }
    let is_words = |Rectangle { start, row_pitch, slice_pitch, region, .. }| {
        (start | row_pitch | slice_pitch | region[0]).is_multiple_of(4)
    };
    if is_words(from.1) && is_words(to.1) {
        in_units::<u32>(queue, [from, to])
    } else {
        in_units::<u8>(queue, [from, to])
    }
}

/// Returns the whole buffer, after checking that the rectangle lies within it.
fn whole(command: &ClCommand, (memory, rectangle): MemoryRows) -> Result<Buffer<u8>> {
    require(rectangle.end <= memory.size, CL_INVALID_VALUE)?;
    command.bytes(memory, 0..memory.size)
}

/// Packed rows on the host, which steps use one after another.
#[derive(Clone)]
struct StagingRows(Arc<Mutex<Vec<u8>>>);

impl StagingRows {
    fn new(size: usize) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(host_bytes(size)?))))
    }

    fn start(&self) -> HostPointer {
        HostPointer(self.0.lock().as_mut_ptr())
    }
}

/// Allocates bytes on the host.
pub fn host_bytes(size: usize) -> Result<Vec<u8>> {
    bytemuck::allocation::try_zeroed_vec(size).or(Err(CL_OUT_OF_HOST_MEMORY))
}

/// The way that rows take between the host and a device.
enum Route {
    /// One transfer for each pair of ranges, of which the device's is the first.
    Ranges(Vec<[Range<usize>; 2]>),
    /// The host copies the rows itself, since the buffer is in its memory.
    Direct,
    /// One transfer of packed rows. The host needs staging memory if its own rows have gaps.
    Packed(Option<StagingRows>),
}

/// A transfer between a rectangle of a buffer and one of the host's memory.
struct HostTransfer {
    bytes: Buffer<u8>,
    on_device: Rectangle,
    on_host: HostRows,
    direction: Direction,
}

/// The caller of each method vouches for the host's rows, as [`transfer`] says.
impl HostTransfer {
    /// Starts a transfer of all of `part`, to or from the bytes at `host`.
    unsafe fn start_range(
        &self,
        queue: &Queue,
        mut part: Buffer<u8>,
        host: HostPointer,
    ) -> petrary::Result<Event> {
        let size = part.len();
        // SAFETY: the caller keeps so many bytes until the transfer is done.
        unsafe {
            match self.direction {
                Direction::ToHost => queue.start_read(&part, host.bytes_mut(size)),
                Direction::ToDevice => queue.start_write(&mut part, host.bytes(size)),
            }
        }
    }

    /// Adds a step that copies between the program's rows and ours, which `owner` keeps alive.
    unsafe fn add_host_copy(
        &self,
        chain: &mut StepChain,
        ours: HostRows,
        owner: impl Send + 'static,
    ) -> petrary::Result<()> {
        let (from, to) = match self.direction {
            Direction::ToHost => (ours, self.on_host),
            Direction::ToDevice => (self.on_host, ours),
        };
        chain.add_on_host(move || {
            // SAFETY: the caller vouches for the program's rows, and the chain orders all uses of
            // ours.
            unsafe { copy_on_host(from, to) };
            drop(owner);
        })
    }

    unsafe fn add_direct(&self, chain: &mut StepChain) -> petrary::Result<()> {
        let mut part = self.bytes.slice(self.on_device.span())?;
        let mut start = std::ptr::null_mut();
        chain.add(|queue| {
            let (address, event) = queue.start_map(&mut part)?;
            start = address;
            Ok(event)
        })?;
        let rows = Rectangle { start: 0, end: part.len(), ..self.on_device };
        // SAFETY: the caller vouches for the host's rows, and `part` owns the others.
        unsafe { self.add_host_copy(chain, (HostPointer(start), rows), part) }
    }

    unsafe fn add_packed(
        &self,
        chain: &mut StepChain,
        staging: Option<StagingRows>,
    ) -> petrary::Result<()> {
        let packed = self.on_device.packed();
        let middle = match self.on_device.has_gaps() {
            true => chain.queue.device().scratch(packed.end)?,
            false => self.bytes.slice(self.on_device.span())?,
        };
        let copy_on_device = |chain: &mut StepChain, from, to| match self.on_device.has_gaps() {
            true => chain.add(|queue| copy_by_kernel(queue, from, to)).map(drop),
            false => Ok(()),
        };
        let copy_on_host = |chain: &mut StepChain| match &staging {
            // SAFETY: the caller vouches for the host's rows, and `staging` owns the others.
            Some(staging) => unsafe {
                self.add_host_copy(chain, (staging.start(), packed), staging.clone())
            },
            None => Ok(()),
        };
        let cross = |chain: &mut StepChain| {
            let (host, on_host) = self.on_host;
            let host = staging.as_ref().map_or(host.at(on_host.start), StagingRows::start);
            // SAFETY: the caller vouches for the host's rows, and the staging memory is kept below.
            let crossed =
                chain.add(|queue| unsafe { self.start_range(queue, middle.slice(..)?, host) })?;
            let kept = staging.clone();
            later::when_done(&crossed, || drop(kept));
            petrary::Result::Ok(())
        };
        match self.direction {
            Direction::ToHost => {
                copy_on_device(chain, (&self.bytes, self.on_device), (&middle, packed))?;
                cross(chain)?;
                copy_on_host(chain)
            }
            Direction::ToDevice => {
                copy_on_host(chain)?;
                cross(chain)?;
                copy_on_device(chain, (&middle, packed), (&self.bytes, self.on_device))
            }
        }
    }
}

/// Enqueues a transfer between the host and a buffer or an image, and returns its last event.
///
/// # Safety
/// The host's rows are valid, and nothing else uses them until the event is done.
pub unsafe fn transfer(
    command: &ClCommand,
    kind: cl_command_type,
    direction: Direction,
    rows: MemoryRows,
    on_host: HostRows,
) -> Result<Event> {
    let (memory, on_device) = rows;
    let transfer = HostTransfer { bytes: whole(command, rows)?, on_device, on_host, direction };
    let (host, on_host) = on_host;
    let is_direct = memory.context.lone_cpu().is_some();
    let route = match few_ranges(on_device, on_host, if is_direct { 1 } else { FEW_ROWS }) {
        Some(ranges) => Route::Ranges(ranges),
        None if is_direct => Route::Direct,
        None if on_host.has_gaps() => Route::Packed(Some(StagingRows::new(on_host.packed().end)?)),
        None => Route::Packed(None),
    };
    command.run(kind, |queue| {
        let mut chain = StepChain::new(queue);
        match route {
            Route::Ranges(ranges) => {
                for [on_device, on_host] in ranges {
                    let part = transfer.bytes.slice(on_device)?;
                    let host = host.at(on_host.start);
                    // SAFETY: the caller vouches for the host's rows.
                    chain.add(|queue| unsafe { transfer.start_range(queue, part, host) })?;
                }
            }
            // SAFETY: the caller vouches for the host's rows.
            Route::Direct => unsafe { transfer.add_direct(&mut chain) }?,
            // SAFETY: the caller vouches for the host's rows.
            Route::Packed(staging) => unsafe { transfer.add_packed(&mut chain, staging) }?,
        }
        Ok(chain.finish())
    })
}

/// Checks and enqueues a read or a write that the program has called for.
pub fn transfer_for_call(
    command: &ClCommand,
    kind: cl_command_type,
    is_blocking: cl_bool,
    direction: Direction,
    rows: MemoryRows,
    on_host: HostRows,
) -> Result {
    let (memory, _) = rows;
    require(!on_host.0.is_null(), CL_INVALID_VALUE)?;
    memory.allow_host(direction == Direction::ToHost, direction == Direction::ToDevice)?;
    // SAFETY: OpenCL demands that the program leaves its rows alone until the command is done.
    let event = unsafe { transfer(command, kind, direction, rows, on_host) }?;
    command.wait_if(is_blocking, &event)?;
    memory.clone().keep_until(&command.queue, &event);
    Ok(())
}

/// Enqueues a copy between two rectangles of the same size.
pub fn copy(
    command: &ClCommand,
    kind: cl_command_type,
    from: MemoryRows,
    to: MemoryRows,
) -> Result {
    let from_bytes = whole(command, from)?;
    let to_bytes = whole(command, to)?;
    let ((from, source), (to, target)) = (from, to);
    let (from_root, from_origin) = from.root();
    let (to_root, to_origin) = to.root();
    let overlaps = std::ptr::eq(from_root, to_root)
        && source.shifted(from_origin).meets(target.shifted(to_origin));
    require(!overlaps, CL_MEM_COPY_OVERLAP)?;
    let start = |queue: Queue| {
        let Some(ranges) = few_ranges(source, target, FEW_ROWS) else {
            return Ok(copy_by_kernel(&queue, (&from_bytes, source), (&to_bytes, target))?.into());
        };
        let mut chain = StepChain::new(queue);
        for [from, to] in ranges {
            chain.add(|queue| queue.copy(&from_bytes.slice(from)?, &mut to_bytes.slice(to)?))?;
        }
        Ok(chain.finish())
    };
    command.run(kind, start).map(drop)
}

/// Enqueues a fill of a rectangle, whose rows start at multiples of the pattern's size.
pub fn fill(
    command: &ClCommand,
    kind: cl_command_type,
    rows: MemoryRows,
    pattern: &[u8],
) -> Result {
    let bytes = whole(command, rows)?;
    let (_, target) = rows;
    let fill = filler(pattern.len(), target.start)?;
    let start = |queue: Queue| {
        let mut chain = StepChain::new(queue);
        if let Some(ranges) = few_ranges(target, target, FEW_ROWS) {
            for [range, _] in ranges {
                chain.add(|queue| fill(queue, &bytes.slice(range)?, pattern))?;
            }
            return Ok(chain.finish());
        }
        // With pitches of zero, one row is the source of all.
        let width = target.region[0];
        let row = chain.queue.device().scratch(width)?;
        let source = Rectangle { start: 0, row_pitch: 0, slice_pitch: 0, end: width, ..target };
        chain.add(|queue| fill(queue, &row, pattern))?;
        chain.add(|queue| copy_by_kernel(queue, (&row, source), (&bytes, target)))?;
        Ok(chain.finish())
    };
    command.run(kind, start).map(drop)
}
