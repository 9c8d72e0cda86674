//! Rectangles of bytes, and the calls that read, write and copy them in buffers.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::ClMemory;
use super::rows::{self, Direction};
use super::transfer::overlap;
use crate::c::{ClId, HostPointer, InPointer};
use crate::command::ClCommand;
use crate::{Result, require};

/// The bytes of a row, the rows of a slice, and the slices.
pub type RectangleSize = [usize; 3];

/// The bytes of a region within a buffer or within host memory.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub start: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub region: RectangleSize,
    pub end: usize,
}

impl Rectangle {
    /// Returns a rectangle whose rows do not overlap. A pitch of zero leaves no gap.
    pub fn new(
        origin: RectangleSize,
        region: RectangleSize,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        require(!region.contains(&0), CL_INVALID_VALUE)?;
        let [width, height, depth] = region;
        let checked = || {
            let row_pitch = if row_pitch == 0 { width } else { row_pitch };
            let least = row_pitch.checked_mul(height)?;
            let slice_pitch = if slice_pitch == 0 { least } else { slice_pitch };
            let offset = |[x, y, z]: RectangleSize| {
                x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
            };
            let start = offset(origin)?;
            let end = start.checked_add(offset([width, height - 1, depth - 1])?)?;
            let is_valid = row_pitch >= width && slice_pitch >= least;
            is_valid.then_some(Self { start, row_pitch, slice_pitch, region, end })
        };
        checked().ok_or(CL_INVALID_VALUE)
    }

    /// Returns the rectangle that a call on buffers describes.
    fn of_call(
        origin: InPointer<RectangleSize>,
        region: InPointer<RectangleSize>,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        let origin = origin.first().ok_or(CL_INVALID_VALUE)?;
        let region = region.first().ok_or(CL_INVALID_VALUE)?;
        let rectangle = Self::new(origin, region, row_pitch, slice_pitch)?;
        require(rectangle.slice_pitch.is_multiple_of(rectangle.row_pitch), CL_INVALID_VALUE)?;
        Ok(rectangle)
    }

    /// Returns the range from the first byte to the last, with the gaps between rows.
    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }

    /// Returns the same region with no gaps, from byte 0.
    pub fn packed(self) -> Self {
        let [width, height, depth] = self.region;
        Self {
            start: 0,
            row_pitch: width,
            slice_pitch: width * height,
            end: width * height * depth,
            ..self
        }
    }

    pub fn has_gaps(self) -> bool {
        self.span().len() != self.packed().end
    }

    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let [width, height, depth] = self.region;
        let starts = (0..depth)
            .flat_map(move |z| (0..height).map(move |y| z * self.slice_pitch + y * self.row_pitch));
        starts.map(move |offset| self.start + offset..self.start + offset + width)
    }

    /// Whether the two rectangles share a byte.
    pub fn meets(self, other: Self) -> bool {
        if !overlap(&self.span(), &other.span()) {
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

    pub fn shifted(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes, ..self }
    }
}

macro_rules! transfers {
    ($($name:ident = $kind:ident, $direction:ident;)*) => {$(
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
            let memory = command.buffer(memory)?;
            let on_device = Rectangle::of_call(origin, region, row_pitch, slice_pitch)?;
            let on_host =
                Rectangle::of_call(host_origin, region, host_row_pitch, host_slice_pitch)?;
            let on_device = (&memory, on_device);
            let direction = Direction::$direction;
            rows::transfer_for_call(&command, $kind, is_blocking, direction, on_device, (host, on_host))
        }
    )*};
}
transfers! {
    read = CL_COMMAND_READ_BUFFER_RECT, ToHost;
    write = CL_COMMAND_WRITE_BUFFER_RECT, ToDevice;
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
    let from = command.buffer(from)?;
    let to = command.buffer(to)?;
    let source = Rectangle::of_call(from_origin, region, from_row_pitch, from_slice_pitch)?;
    let target = Rectangle::of_call(to_origin, region, to_row_pitch, to_slice_pitch)?;
    let shares_a_pitch =
        source.row_pitch == target.row_pitch || source.slice_pitch == target.slice_pitch;
    require(shares_a_pitch || !Arc::ptr_eq(&from, &to), CL_INVALID_VALUE)?;
    rows::copy(&command, CL_COMMAND_COPY_BUFFER_RECT, (&from, source), (&to, target))
}
