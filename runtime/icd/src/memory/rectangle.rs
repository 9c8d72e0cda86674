//! Reads, writes and copies of rectangles. A few rows are moved one by one; many are packed, by a
//! kernel on the device and by a loop on the host.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use petrary::sync::Mutex;
use petrary::{Buffer, Data, Event, Plain, Queue, block};

use super::ClMemory;
use super::transfer::overlap;
use crate::c::{ClId, HostPointer, InPointer};
use crate::command::{ClCommand, CommandSteps};
use crate::{Result, later, require};

const FEW_ROWS: usize = 16;

/// The bytes of a row, the rows of a slice, and the slices.
type RectangleSize = [usize; 3];

/// The bytes of a region within a buffer or within host memory.
#[derive(Clone, Copy)]
struct Rectangle {
    start: usize,
    row_pitch: usize,
    slice_pitch: usize,
    region: RectangleSize,
    end: usize,
}

impl Rectangle {
    fn new(
        origin: InPointer<RectangleSize>,
        region: InPointer<RectangleSize>,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        let checked = || {
            let origin = origin.first()?;
            let region = region.first().filter(|region| !region.contains(&0))?;
            let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
            let least = row_pitch.checked_mul(region[1])?;
            let slice_pitch = if slice_pitch == 0 { least } else { slice_pitch };
            let offset = |[x, y, z]: RectangleSize| {
                x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
            };
            let start = offset(origin)?;
            let end = start.checked_add(offset([region[0], region[1] - 1, region[2] - 1])?)?;
            let is_valid = row_pitch >= region[0]
                && slice_pitch >= least
                && slice_pitch.is_multiple_of(row_pitch);
            is_valid.then_some(Self { start, row_pitch, slice_pitch, region, end })
        };
        checked().ok_or(CL_INVALID_VALUE)
    }

    /// Returns the same region with no gaps, from byte 0.
    fn packed(self) -> Self {
        let [width, height, depth] = self.region;
        Self {
            start: 0,
            row_pitch: width,
            slice_pitch: width * height,
            end: width * height * depth,
            ..self
        }
    }

    fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let [width, height, depth] = self.region;
        let starts = (0..depth)
            .flat_map(move |z| (0..height).map(move |y| z * self.slice_pitch + y * self.row_pitch));
        starts.map(move |offset| self.start + offset..self.start + offset + width)
    }

    /// Returns the matching ranges of both rectangles, if they are few. A rectangle with no gaps
    /// counts as one range.
    fn few_ranges(self, other: Self) -> Option<Vec<[Range<usize>; 2]>> {
        if [self, other].iter().all(|it| it.end - it.start == it.packed().end) {
            return Some(vec![[self.start..self.end, other.start..other.end]]);
        }
        (self.region[1] * self.region[2] <= FEW_ROWS)
            .then(|| self.rows().zip(other.rows()).map(Into::into).collect())
    }

    /// Whether the two rectangles share a byte.
    fn meets(self, other: Self) -> bool {
        if !overlap(&(self.start..self.end), &(other.start..other.end)) {
            return false;
        }
        let mut others = other.rows().peekable();
        for row in self.rows() {
            while others.peek().is_some_and(|other| other.end <= row.start) {
                others.next();
            }
            if others.peek().is_some_and(|other| overlap(&row, other)) {
                return true;
            }
        }
        false
    }

    fn shifted(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes, ..self }
    }
}

/// Starts a step for each pair of ranges, one after another, as devices that bind memory need for
/// parts of one buffer.
fn in_turn(
    queue: &Queue,
    ranges: Vec<[Range<usize>; 2]>,
    mut start: impl FnMut(&Queue, [Range<usize>; 2]) -> petrary::Result<Event>,
) -> petrary::Result<CommandSteps> {
    let mut steps: Option<CommandSteps> = None;
    for pair in ranges {
        let last = start(&queue.after(steps.as_ref().map(|steps| &steps.last)), pair)?;
        steps = Some(CommandSteps {
            first: steps.map_or_else(|| last.clone(), |steps| steps.first),
            last,
        });
    }
    Ok(steps.expect("a rectangle has a row"))
}

fn copy_by_kernel(
    queue: &Queue,
    from: (&Buffer<u8>, Rectangle),
    to: (&Buffer<u8>, Rectangle),
) -> petrary::Result<Event> {
    fn in_units<T: Plain + Data>(
        queue: &Queue,
        both: [(&Buffer<u8>, Rectangle); 2],
    ) -> petrary::Result<Event> {
        let [width, height, depth] = both[0].1.region;
        let [from, to] =
            both.map(|(bytes, rectangle)| bytes.slice(rectangle.start..rectangle.end)?.cast::<T>());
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
    let is_words =
        [from.1, to.1].iter().all(|it| (it.start | it.row_pitch | it.region[0]).is_multiple_of(4));
    if is_words { in_units::<u32>(queue, [from, to]) } else { in_units::<u8>(queue, [from, to]) }
}

/// Returns the whole buffer, after checking that the rectangle lies within it.
fn whole(command: &ClCommand, memory: &Arc<ClMemory>, rectangle: Rectangle) -> Result<Buffer<u8>> {
    require(rectangle.end <= memory.size, CL_INVALID_VALUE)?;
    command.bytes(memory, 0..memory.size)
}

/// Packed rows on the host, which steps use one after another.
type StagingRows = Arc<Mutex<Vec<u8>>>;

struct RectangleTransfer {
    on_device: Rectangle,
    on_host: Rectangle,
    host: HostPointer,
    /// The packed rows; empty if the rows are few.
    staging: StagingRows,
}

impl RectangleTransfer {
    fn new(on_device: Rectangle, on_host: Rectangle, host: HostPointer) -> Result<Self> {
        let size = if on_device.few_ranges(on_host).is_some() { 0 } else { on_device.packed().end };
        let mut staging = Vec::new();
        require(staging.try_reserve_exact(size).is_ok(), CL_OUT_OF_HOST_MEMORY)?;
        staging.resize(size, 0);
        Ok(Self { on_device, on_host, host, staging: Arc::new(Mutex::new(staging)) })
    }

    /// # Safety
    /// The host's rectangle is valid, and the program leaves it alone until the last step is done.
    unsafe fn read(self, queue: &Queue, bytes: &Buffer<u8>) -> petrary::Result<CommandSteps> {
        let Self { on_device, on_host, host, staging } = self;
        // SAFETY: the caller vouches for the host's rectangle.
        let row = move |range: Range<usize>| unsafe { host.at(range.start).bytes_mut(range.len()) };
        if let Some(ranges) = on_device.few_ranges(on_host) {
            // SAFETY: the caller vouches for the host's rectangle.
            return in_turn(queue, ranges, |queue, [from, to]| unsafe {
                queue.start_read(&bytes.slice(from)?, row(to))
            });
        }
        let packed = on_device.packed();
        let middle = queue.device().zeros(packed.end)?;
        let address = HostPointer(staging.lock().as_mut_ptr());
        let first = copy_by_kernel(queue, (bytes, on_device), (&middle, packed))?;
        // SAFETY: the next step holds the staging memory, and follows this one.
        let read =
            unsafe { queue.after([&first]).start_read(&middle, address.bytes_mut(packed.end)) }?;
        let spread = later::step_after(&read, move || {
            for (to, from) in on_host.rows().zip(staging.lock().chunks(packed.row_pitch)) {
                row(to).copy_from_slice(from);
            }
        });
        Ok(CommandSteps { first, last: queue.after([&read, &spread]).marker()? })
    }

    /// # Safety
    /// The host's rectangle is valid, and stays as it is until the last step is done.
    unsafe fn write(self, queue: &Queue, bytes: &Buffer<u8>) -> petrary::Result<CommandSteps> {
        let Self { on_device, on_host, host, staging } = self;
        // SAFETY: the caller vouches for the host's rectangle.
        let row = move |range: Range<usize>| unsafe { host.at(range.start).bytes(range.len()) };
        if let Some(ranges) = on_device.few_ranges(on_host) {
            // SAFETY: the caller vouches for the host's rectangle.
            let write = |queue: &Queue, [to, from]: [_; 2]| unsafe {
                queue.start_write(&mut bytes.slice(to)?, row(from))
            };
            return in_turn(queue, ranges, write);
        }
        let packed = on_device.packed();
        let mut middle = queue.device().zeros(packed.end)?;
        let address = HostPointer(staging.lock().as_mut_ptr());
        let first = queue.marker()?;
        let kept = staging.clone();
        let gathered = later::step_after(&first, move || {
            for (from, to) in on_host.rows().zip(staging.lock().chunks_mut(packed.row_pitch)) {
                to.copy_from_slice(row(from));
            }
        });
        // SAFETY: the staging memory is filled first, and is kept below.
        let written = unsafe {
            queue.after([&gathered]).start_write(&mut middle, address.bytes(packed.end))
        }?;
        later::when_done(&written, || drop(kept));
        Ok(CommandSteps {
            first,
            last: copy_by_kernel(&queue.after([&written]), (&middle, packed), (bytes, on_device))?,
        })
    }
}

macro_rules! transfers {
    ($($name:ident = $kind:ident, $writes:literal;)*) => {$(
        pub fn $name(
            command: ClCommand,
            memory: ClId<ClMemory>,
            is_blocking: cl_bool,
            origin: InPointer<RectangleSize>,
            host_origin: InPointer<RectangleSize>,
            region: InPointer<RectangleSize>,
            row_pitch: usize,
            slice_pitch: usize,
            host_row_pitch: usize,
            host_slice_pitch: usize,
            host: HostPointer,
        ) -> Result {
            let memory = command.memory(memory)?;
            let on_device = Rectangle::new(origin, region, row_pitch, slice_pitch)?;
            let on_host = Rectangle::new(host_origin, region, host_row_pitch, host_slice_pitch)?;
            require(!host.is_null(), CL_INVALID_VALUE)?;
            memory.allow_host(!$writes, $writes)?;
            let transfer = RectangleTransfer::new(on_device, on_host, host)?;
            let bytes = whole(&command, &memory, on_device)?;
            // SAFETY: OpenCL demands that the program keeps the host's rectangle valid.
            let event = command.run($kind, |queue| unsafe { transfer.$name(&queue, &bytes) })?;
            command.wait_if(is_blocking, &event)?;
            memory.keep_until(&command.queue, &event);
            Ok(())
        }
    )*};
}
transfers! {
    read = CL_COMMAND_READ_BUFFER_RECT, false;
    write = CL_COMMAND_WRITE_BUFFER_RECT, true;
}

pub fn copy(
    command: ClCommand,
    from: ClId<ClMemory>,
    to: ClId<ClMemory>,
    from_origin: InPointer<RectangleSize>,
    to_origin: InPointer<RectangleSize>,
    region: InPointer<RectangleSize>,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
) -> Result {
    let from = command.memory(from)?;
    let to = command.memory(to)?;
    let source = Rectangle::new(from_origin, region, from_row_pitch, from_slice_pitch)?;
    let target = Rectangle::new(to_origin, region, to_row_pitch, to_slice_pitch)?;
    let shares_a_pitch =
        source.row_pitch == target.row_pitch || source.slice_pitch == target.slice_pitch;
    require(shares_a_pitch || !Arc::ptr_eq(&from, &to), CL_INVALID_VALUE)?;
    let (first, a) = from.root();
    let (second, b) = to.root();
    let from = whole(&command, &from, source)?;
    let to = whole(&command, &to, target)?;
    require(
        !(std::ptr::eq(first, second) && source.shifted(a).meets(target.shifted(b))),
        CL_MEM_COPY_OVERLAP,
    )?;
    let start = |queue: Queue| match source.few_ranges(target) {
        Some(ranges) => {
            in_turn(&queue, ranges, |queue, [a, b]| queue.copy(&from.slice(a)?, &mut to.slice(b)?))
        }
        None => copy_by_kernel(&queue, (&from, source), (&to, target)).map(CommandSteps::from),
    };
    command.run(CL_COMMAND_COPY_BUFFER_RECT, start).map(drop)
}
