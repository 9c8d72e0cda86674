//! Creates images: with their own bytes, in the program's memory, or in another memory object.

use std::sync::Arc;

use opencl_sys::*;
use petrary::image::{ImageFormat, ImageKind, ImageLayout, MAX_PIXELS};

use super::formats::{self, FormatCodes};
use super::transfer::whole_image;
use super::{ClImage, KINDS, Pitches, has_slices, limits, value_of};
use crate::c::{ClId, HostPointer, InPointer};
use crate::context::ClContext;
use crate::memory::{self, ClMemory, rows};
use crate::{Result, require};

/// A `cl_image_desc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ImageDescriptor {
    kind: cl_mem_object_type,
    width: usize,
    height: usize,
    depth: usize,
    layers: usize,
    row_pitch: usize,
    slice_pitch: usize,
    mip_levels: cl_uint,
    samples: cl_uint,
    /// The buffer or image whose bytes the new image shares, or null.
    parent: ClId<ClMemory>,
}

impl ImageDescriptor {
    /// Returns the size in pixels. The fields that the kind does not use may hold anything.
    fn size(&self, kind: ImageKind) -> Result<[usize; 3]> {
        let Self { width, height, depth, layers, .. } = *self;
        let size = match kind {
            ImageKind::Image1DArray => [width, layers, 1],
            ImageKind::Image2D => [width, height, 1],
            ImageKind::Image2DArray => [width, height, layers],
            ImageKind::Image3D => [width, height, depth],
            _ => [width, 1, 1],
        };
        let fits =
            size.iter().zip(limits::max_size(kind)).all(|(size, most)| (1..=most).contains(size));
        require(fits, CL_INVALID_IMAGE_SIZE)?;
        Ok(size)
    }

    /// Returns the image as it lies in the memory that the program gives.
    fn image(&self, kind: ImageKind, format: ImageFormat) -> Result<ClImage> {
        let size = self.size(kind)?;
        let pixel = format.pixel_bytes();
        let pitch = |given: usize, least: usize| match given {
            0 => Ok(least),
            _ if given >= least && given.is_multiple_of(pixel) => Ok(given),
            _ => Err(CL_INVALID_IMAGE_DESCRIPTOR),
        };
        let rows_in_slice = if kind == ImageKind::Image1DArray { 1 } else { size[1] };
        let row = pitch(self.row_pitch, size[0] * pixel)?;
        let given_slice = if has_slices(kind) { self.slice_pitch } else { 0 };
        let slice = pitch(given_slice, row.saturating_mul(rows_in_slice))?;
        let layout = match kind {
            ImageKind::Image1DArray => {
                let slice_pitch = slice.saturating_mul(size[1]);
                ImageLayout { kind, format, size, row_pitch: slice, slice_pitch }
            }
            _ => ImageLayout { kind, format, size, row_pitch: row, slice_pitch: slice },
        };
        require(layout.bytes() / pixel <= MAX_PIXELS, CL_INVALID_IMAGE_SIZE)?;
        let given_pitches = Pitches { row, slice: if has_slices(kind) { slice } else { 0 } };
        Ok(ClImage { layout, given_pitches })
    }
}

/// `clCreateImage`
pub fn without_properties(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    descriptor: InPointer<ImageDescriptor>,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    make(context, Vec::new(), flags, format, descriptor.first(), host)
}

/// `clCreateImageWithProperties`
pub fn with_properties(
    context: ClId<ClContext>,
    properties: InPointer<u64>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    descriptor: InPointer<ImageDescriptor>,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    make(context, properties.properties(), flags, format, descriptor.first(), host)
}

/// `clCreateImage2D` of OpenCL 1.1.
pub fn old_2d(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let size = [width, height, 1];
    make_old(context, flags, format, CL_MEM_OBJECT_IMAGE2D, size, [row_pitch, 0], host)
}

/// `clCreateImage3D` of OpenCL 1.1.
pub fn old_3d(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let size = [width, height, depth];
    make_old(context, flags, format, CL_MEM_OBJECT_IMAGE3D, size, [row_pitch, slice_pitch], host)
}

fn make_old(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    kind: cl_mem_object_type,
    [width, height, depth]: [usize; 3],
    [row_pitch, slice_pitch]: [usize; 2],
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let descriptor = ImageDescriptor {
        kind,
        width,
        height,
        depth,
        layers: 0,
        row_pitch,
        slice_pitch,
        mip_levels: 0,
        samples: 0,
        parent: ClId::NULL,
    };
    // These calls have no descriptor, so they report a wrong pitch as a wrong size.
    let older =
        |code| if code == CL_INVALID_IMAGE_DESCRIPTOR { CL_INVALID_IMAGE_SIZE } else { code };
    make(context, Vec::new(), flags, format, Some(descriptor), host).map_err(older)
}

fn make(
    context: ClId<ClContext>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    format: InPointer<FormatCodes>,
    descriptor: Option<ImageDescriptor>,
    host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let context = context.get()?;
    require(properties.len() <= 1, CL_INVALID_PROPERTY)?;
    memory::check_image_flags(flags)?;
    require(!format.is_null(), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
    let descriptor = descriptor.ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    let kind = value_of(&KINDS, descriptor.kind).ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    require(descriptor.mip_levels == 0 && descriptor.samples == 0, CL_INVALID_IMAGE_DESCRIPTOR)?;
    let image = descriptor.image(kind, formats::parse(format, kind)?)?;

    if !descriptor.parent.is_null() {
        let parent = descriptor.parent.get().or(Err(CL_INVALID_IMAGE_DESCRIPTOR))?;
        require(parent.pipe.is_none(), CL_INVALID_IMAGE_DESCRIPTOR)?;
        context.is(&parent.context)?;
        let flags = parent.flags_for_part(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        require(host.is_null(), CL_INVALID_HOST_PTR)?;
        let image = within(&parent, image, descriptor.row_pitch)?;
        let size = image.layout.bytes();
        return Ok(memory::new_part(parent, 0..size, flags, properties, Some(image)));
    }
    require(kind != ImageKind::Image1DBuffer, CL_INVALID_IMAGE_DESCRIPTOR)?;
    memory::check_host_pointer(flags, host)?;
    let has_pitch = descriptor.row_pitch != 0 || has_slices(kind) && descriptor.slice_pitch != 0;
    require(!(has_pitch && host.is_null()), CL_INVALID_IMAGE_DESCRIPTOR)?;
    with_own_bytes(context, properties, flags, image, host)
}

/// Returns the description of an image that shares the bytes of a buffer or of another image.
fn within(parent: &ClMemory, image: ClImage, row_pitch: usize) -> Result<ClImage> {
    let ImageLayout { kind, format, size, .. } = image.layout;
    let Some(original) = parent.image else {
        let needed = match kind {
            ImageKind::Image1DBuffer => image.layout.bytes(),
            ImageKind::Image2D => image.layout.row_pitch.saturating_mul(size[1]),
            _ => return Err(CL_INVALID_IMAGE_DESCRIPTOR),
        };
        require(needed <= parent.size, CL_INVALID_IMAGE_SIZE)?;
        return Ok(image);
    };
    let is_same_shape = kind == ImageKind::Image2D
        && original.layout.kind == kind
        && original.layout.size == size
        && [0, original.given_pitches.row].contains(&row_pitch);
    require(is_same_shape, CL_INVALID_IMAGE_DESCRIPTOR)?;
    let are_compatible = formats::are_compatible(format, original.layout.format);
    require(are_compatible, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
    Ok(ClImage { layout: ImageLayout { format, ..original.layout }, ..original })
}

/// Creates an image that shares no other object's bytes. It keeps the program's pitches only if it
/// lies in the program's memory.
fn with_own_bytes(
    context: Arc<ClContext>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    mut image: ClImage,
    mut host: HostPointer,
) -> Result<ClId<ClMemory>> {
    let mut packed_pixels;
    if flags & CL_MEM_COPY_HOST_PTR != 0 {
        let given = whole_image(&image.layout)?;
        let ImageLayout { kind, format, size, .. } = image.layout;
        image.layout = ImageLayout::packed(kind, format, size);
        if given.has_gaps() {
            packed_pixels = rows::host_bytes(image.layout.bytes())?;
            let packed = HostPointer(packed_pixels.as_mut_ptr());
            // SAFETY: the program gives these rows, and the vector has room for them.
            unsafe { rows::copy_on_host((host, given), (packed, given.packed())) };
            host = packed;
        }
    }
    let size = image.layout.bytes();
    memory::allocate(context, properties, flags, size, host, Some(image)).map_err(|code| {
        if code == CL_INVALID_BUFFER_SIZE { CL_MEM_OBJECT_ALLOCATION_FAILURE } else { code }
    })
}
