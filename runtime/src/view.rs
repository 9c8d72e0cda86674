//! Views, through which the host uses a buffer's values where they lie.

use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

use petrary_drivers::{DeviceMemory, MappedRange};

use crate::buffer::Buffer;
use crate::error::Result;
use crate::plain::{Plain, as_bytes, overwrite, zeroed};
use crate::queue::Queue;
use crate::scheduler::{AccessMode, DeviceAllocation};

impl Queue {
    /// Waits for the commands that write the buffer, and calls `look` with its values. Errors are
    /// those of [`Queue::read`].
    ///
    /// Nothing is copied on `cpu`, nor under `vulkan` on a GPU that shares the host's memory. Other
    /// devices show the values in mapped or pinned memory.
    ///
    /// ```
    /// # let device = petrary::Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let mut x = device.zeros::<u32>(4)?;
    /// queue.view_mut(&mut x, |values| values.fill(5))?;
    /// queue.enqueue(4, petrary::block!(|i| x[i] += i as u32))?;
    /// let sum: u32 = queue.view(&x, |values| values.iter().sum())?;
    /// assert_eq!(sum, 26);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    ///
    /// Within `look`, a command or another view is refused if it uses this buffer, or one that
    /// shares its memory through [`Buffer::slice`] or [`Buffer::cast`]. Other threads' commands on
    /// those buffers may wait until `look` returns, so `look` must not wait for them.
    pub fn view<T: Plain, R>(&self, buffer: &Buffer<T>, look: impl FnOnce(&[T]) -> R) -> Result<R> {
        // SAFETY: nothing writes the values while the closure runs.
        self.with_values(buffer, AccessMode::Read, |values| look(unsafe { &*values }))
    }

    /// Like [`Queue::view`], but waits for the commands that read the buffer too, and lets `change`
    /// write to it. What `change` has written stays, even if it panics.
    pub fn view_mut<T: Plain, R>(
        &self,
        buffer: &mut Buffer<T>,
        change: impl FnOnce(&mut [T]) -> R,
    ) -> Result<R> {
        // SAFETY: nothing else uses the values while the closure runs.
        self.with_values(buffer, AccessMode::Update, |values| change(unsafe { &mut *values }))
    }

    /// Holds a buffer, and calls `visit` with an aligned pointer to its values.
    fn with_values<T: Plain, R>(
        &self,
        buffer: &Buffer<T>,
        mode: AccessMode,
        visit: impl FnOnce(*mut [T]) -> R,
    ) -> Result<R> {
        let values_at = |start| ptr::slice_from_raw_parts_mut(start, buffer.len());
        if buffer.raw.range.is_empty() {
            self.marker()?.wait()?;
            return Ok(visit(values_at(NonNull::dangling().as_ptr())));
        }
        let hold = self.device().scheduler()?.hold(&buffer.raw, mode, &self.ordering.after)?;
        let range = MappedRange {
            offset: buffer.raw.range.start,
            bytes: buffer.raw.bytes() as usize,
            writes: mode != AccessMode::Read,
        };
        let mut visit = Some(visit);
        let mut outcome = None;
        // A panic must not keep the driver from ending its mapping.
        let mut visit_once = |start: *mut T| {
            let visit = visit.take().expect("the values are shown once");
            outcome = Some(panic::catch_unwind(AssertUnwindSafe(|| visit(values_at(start)))));
        };
        // SAFETY: the range is the buffer's, which is held, and the closure does not unwind.
        let shown = unsafe { show(&hold.access.allocation, range, &mut visit_once) };
        drop(hold);
        let result = outcome.transpose().unwrap_or_else(|payload| panic::resume_unwind(payload));
        shown.map(|()| result.expect("the values were shown"))
    }
}

/// Calls `visit` once, with an aligned pointer to the range's values, in the cheapest way that the
/// memory allows.
///
/// # Safety
/// As for [`DeviceMemory::map`]. The range holds a whole number of values.
unsafe fn show<T: Plain>(
    allocation: &DeviceAllocation,
    range: MappedRange,
    visit: &mut impl FnMut(*mut T),
) -> Result<()> {
    let memory: &dyn DeviceMemory = &*allocation.memory;
    let convert = |error| allocation.error(error);
    let mut was_shown = false;
    let mut visit_if_aligned = |start: *mut u8| {
        was_shown = start.cast::<T>().is_aligned();
        if was_shown {
            visit(start.cast());
        }
    };
    match memory.host_pointer() {
        // The memory may hold invalid values, which only a copy can be rid of.
        _ if T::NEEDS_REPAIR => {}
        Some(start) => visit_if_aligned(start.wrapping_add(range.offset as usize)),
        // SAFETY: the caller upholds the same contract.
        None => unsafe { memory.map(range, &mut visit_if_aligned) }.map_err(convert)?,
    }
    if was_shown {
        return Ok(());
    }
    let mut copy = zeroed::<T>(range.bytes / size_of::<T>())?;
    // SAFETY: the caller vouches for the range.
    overwrite(&mut copy, |bytes| unsafe { memory.read(range.offset, bytes) }).map_err(convert)?;
    visit(copy.as_mut_ptr());
    if range.writes {
        // SAFETY: the caller vouches for the range.
        unsafe { memory.write(range.offset, &as_bytes(&copy)) }.map_err(convert)?;
    }
    Ok(())
}
