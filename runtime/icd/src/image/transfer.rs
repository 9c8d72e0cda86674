//! Reads, writes, copies, fills and maps regions of images. Each region becomes a rectangle of bytes.

use std::sync::Arc;

use opencl_sys::*;
use petrary::image::{ChannelOrder, ImageFormat, ImageKind, ImageLayout};

use super::{ClImage, Pitches, described, has_slices, source_buffer};
use crate::c::{ClId, HostPointer, InPointer, OutPointer};
use crate::command::ClCommand;
use crate::event::ClEvent;
use crate::memory::rectangle::Rectangle;
use crate::memory::rows::{self, Direction, MemoryRows};
use crate::memory::{ClMemory, mapping};
use crate::queue::ClQueue;
use crate::{Result, require};

/// An origin or a size in pixels. An array's layer is the last coordinate that its kind uses.
type Pixels = [usize; 3];

/// Returns the bytes of a region, which must lie within the image.
fn rectangle(layout: &ImageLayout, origin: Pixels, size: Pixels) -> Result<Rectangle> {
    let fits = |axis: usize| {
        origin[axis].checked_add(size[axis]).is_some_and(|end| end <= layout.size[axis])
    };
    require((0..3).all(fits), CL_INVALID_VALUE)?;
    let in_bytes = |[x, y, z]: Pixels| [x * layout.format.pixel_bytes(), y, z];
    Rectangle::new(in_bytes(origin), in_bytes(size), layout.row_pitch, layout.slice_pitch)
}

pub(super) fn whole_image(layout: &ImageLayout) -> Result<Rectangle> {
    rectangle(layout, [0; 3], layout.size)
}

/// The region of an image that a call names.
struct ImageRegion {
    memory: Arc<ClMemory>,
    image: ClImage,
    bytes: Rectangle,
}

impl ImageRegion {
    fn new(
        command: &ClCommand,
        id: ClId<ClMemory>,
        origin: InPointer<Pixels>,
        size: InPointer<Pixels>,
    ) -> Result<Self> {
        let memory = command.memory(id)?;
        let image = described(&memory)?;
        let origin = origin.first().ok_or(CL_INVALID_VALUE)?;
        let size = size.first().ok_or(CL_INVALID_VALUE)?;
        Ok(Self { bytes: rectangle(&image.layout, origin, size)?, memory, image })
    }

    fn rows(&self) -> MemoryRows<'_> {
        (&self.memory, self.bytes)
    }

    /// Returns the region as it lies in the program's memory, with these pitches.
    fn on_host(&self, row_pitch: usize, slice_pitch: usize) -> Result<Rectangle> {
        let kind = self.image.layout.kind;
        let region = self.bytes.region;
        require(has_slices(kind) || slice_pitch == 0, CL_INVALID_VALUE)?;
        if kind == ImageKind::Image1DArray {
            // Each layer is a slice of one row, which the image's own rectangle counts as a row.
            let [width, layers, _] = region;
            let sliced = Rectangle::new([0; 3], [width, 1, layers], row_pitch, slice_pitch)?;
            return Rectangle::new([0; 3], region, sliced.slice_pitch, 0);
        }
        Rectangle::new([0; 3], region, row_pitch, slice_pitch)
    }

    /// Returns a buffer, and the region as it lies there without gaps from `offset` on.
    fn in_buffer(
        &self,
        command: &ClCommand,
        id: ClId<ClMemory>,
        offset: usize,
    ) -> Result<(Arc<ClMemory>, Rectangle)> {
        let buffer = command.buffer(id)?;
        let is_own_buffer = self.image.layout.kind == ImageKind::Image1DBuffer
            && source_buffer(&self.memory).is_some_and(|own| Arc::ptr_eq(own, &buffer));
        require(!is_own_buffer, CL_INVALID_MEM_OBJECT)?;
        Ok((buffer, Rectangle::new([offset, 0, 0], self.bytes.region, 0, 0)?))
    }
}

macro_rules! transfers {
    ($($name:ident = $kind:ident, $direction:ident;)*) => {$(
        pub fn $name(
            command: ClCommand,
            image: ClId<ClMemory>,
            is_blocking: cl_bool,
            origin: InPointer<Pixels>,
            size: InPointer<Pixels>,
            row_pitch: usize,
            slice_pitch: usize,
            host: HostPointer,
        ) -> Result {
            let region = ImageRegion::new(&command, image, origin, size)?;
            let on_host = (host, region.on_host(row_pitch, slice_pitch)?);
            let direction = Direction::$direction;
            rows::transfer_for_call(&command, $kind, is_blocking, direction, region.rows(), on_host)
        }
    )*};
}
transfers! {
    read = CL_COMMAND_READ_IMAGE, ToHost;
    write = CL_COMMAND_WRITE_IMAGE, ToDevice;
}

pub fn copy(
    command: ClCommand,
    from: ClId<ClMemory>,
    to: ClId<ClMemory>,
    from_origin: InPointer<Pixels>,
    to_origin: InPointer<Pixels>,
    size: InPointer<Pixels>,
) -> Result {
    let format = |id| Ok::<_, cl_int>(described(&*command.memory(id)?)?.layout.format);
    require(format(from)? == format(to)?, CL_IMAGE_FORMAT_MISMATCH)?;
    let from = ImageRegion::new(&command, from, from_origin, size)?;
    let to = ImageRegion::new(&command, to, to_origin, size)?;
    rows::copy(&command, CL_COMMAND_COPY_IMAGE, from.rows(), to.rows())
}

pub fn copy_to_buffer(
    command: ClCommand,
    from: ClId<ClMemory>,
    to: ClId<ClMemory>,
    origin: InPointer<Pixels>,
    size: InPointer<Pixels>,
    offset: usize,
) -> Result {
    let from = ImageRegion::new(&command, from, origin, size)?;
    let (to, target) = from.in_buffer(&command, to, offset)?;
    rows::copy(&command, CL_COMMAND_COPY_IMAGE_TO_BUFFER, from.rows(), (&to, target))
}

pub fn copy_from_buffer(
    command: ClCommand,
    from: ClId<ClMemory>,
    to: ClId<ClMemory>,
    offset: usize,
    origin: InPointer<Pixels>,
    size: InPointer<Pixels>,
) -> Result {
    let to = ImageRegion::new(&command, to, origin, size)?;
    let (from, source) = to.in_buffer(&command, from, offset)?;
    rows::copy(&command, CL_COMMAND_COPY_BUFFER_TO_IMAGE, (&from, source), to.rows())
}

/// Reads the colour of a fill, whose type and length depend on the format.
fn fill_colour(format: ImageFormat, given: InPointer<u8>) -> Option<[f64; 4]> {
    let channels = format.channel_type;
    Some(if format.order == ChannelOrder::Depth {
        [given.cast::<f32>().first()?.into(), 0.0, 0.0, 0.0]
    } else if !channels.is_integer() {
        given.cast::<[f32; 4]>().first()?.map(f64::from)
    } else if channels.is_signed() {
        given.cast::<[i32; 4]>().first()?.map(f64::from)
    } else {
        given.cast::<[u32; 4]>().first()?.map(f64::from)
    })
}

pub fn fill(
    command: ClCommand,
    image: ClId<ClMemory>,
    colour: InPointer<u8>,
    origin: InPointer<Pixels>,
    size: InPointer<Pixels>,
) -> Result {
    let region = ImageRegion::new(&command, image, origin, size)?;
    let format = region.image.layout.format;
    let pixel = format.encode(fill_colour(format, colour).ok_or(CL_INVALID_VALUE)?);
    rows::fill(&command, CL_COMMAND_FILL_IMAGE, region.rows(), &pixel)
}

pub fn map(
    queue: ClId<ClQueue>,
    image: ClId<ClMemory>,
    is_blocking: cl_bool,
    flags: cl_map_flags,
    origin: InPointer<Pixels>,
    size: InPointer<Pixels>,
    row_pitch: OutPointer<usize>,
    slice_pitch: OutPointer<usize>,
    count: cl_uint,
    waits: InPointer<ClId<ClEvent>>,
    event: OutPointer<ClId<ClEvent>>,
) -> Result<HostPointer> {
    let command = ClCommand::new(queue, count, waits, event)?;
    let region = ImageRegion::new(&command, image, origin, size)?;
    let layout = region.image.layout;
    require(!row_pitch.is_null(), CL_INVALID_VALUE)?;
    require(!(has_slices(layout.kind) && slice_pitch.is_null()), CL_INVALID_VALUE)?;
    let host =
        mapping::map_rows(&command, CL_COMMAND_MAP_IMAGE, is_blocking, flags, region.rows())?;
    let pitches = Pitches::of(&layout);
    row_pitch.set(pitches.row);
    slice_pitch.set(pitches.slice);
    Ok(host)
}
