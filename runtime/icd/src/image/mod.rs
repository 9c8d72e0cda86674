//! Images and samplers. An image is a memory object whose bytes have a description.

pub mod create;
pub mod formats;
pub mod limits;
pub mod sampler;
pub mod transfer;

use std::sync::Arc;

use opencl_sys::*;
use petrary::image::{ImageAccess, ImageKind, ImageLayout, ImageType};

use crate::c::{ClId, ClObject, InfoValue};
use crate::memory::ClMemory;
use crate::{Result, require};

/// OpenCL's code for each kind of image.
const KINDS: [(cl_mem_object_type, ImageKind); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageKind::Image1D),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageKind::Image1DBuffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageKind::Image1DArray),
    (CL_MEM_OBJECT_IMAGE2D, ImageKind::Image2D),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageKind::Image2DArray),
    (CL_MEM_OBJECT_IMAGE3D, ImageKind::Image3D),
];

/// Returns the value that has this code in a table.
fn value_of<T: Copy>(table: &[(cl_uint, T)], code: cl_uint) -> Option<T> {
    table.iter().find(|(other, _)| *other == code).map(|&(_, value)| value)
}

/// Returns the code of a value that was taken from a table.
fn code_of<T: PartialEq>(table: &[(cl_uint, T)], value: T) -> cl_uint {
    table.iter().find(|(_, other)| *other == value).expect("the value is from the table").0
}

/// Whether OpenCL gives this kind a slice pitch. It counts a 1-D array's layers as slices, where a
/// layout counts them as rows.
fn has_slices(kind: ImageKind) -> bool {
    kind.is_array() || kind == ImageKind::Image3D
}

/// The pitches of an image's pixels, as OpenCL counts them. A kind without slices has a slice pitch
/// of zero.
#[derive(Clone, Copy)]
struct Pitches {
    row: usize,
    slice: usize,
}

impl Pitches {
    fn of(layout: &ImageLayout) -> Self {
        let row = layout.row_pitch;
        match layout.kind {
            ImageKind::Image1DArray => Self { row, slice: row },
            kind if has_slices(kind) => Self { row, slice: layout.slice_pitch },
            _ => Self { row, slice: 0 },
        }
    }
}

/// The description of a memory object that is an image.
#[derive(Clone, Copy)]
pub struct ClImage {
    /// Where the pixels lie in the object's bytes.
    pub layout: ImageLayout,
    /// The pitches that the program gave, which its queries get back. They differ from the layout's
    /// if the pixels were copied.
    given_pitches: Pitches,
}

impl ClImage {
    pub fn object_type(&self) -> cl_mem_object_type {
        code_of(&KINDS, self.layout.kind)
    }
}

/// Returns the description of a memory object, which must be an image.
fn described(memory: &ClMemory) -> Result<ClImage> {
    memory.image.ok_or(CL_INVALID_MEM_OBJECT)
}

/// Fails unless the memory object suits a kernel's image parameter of this type.
pub fn check_argument(memory: &ClMemory, wanted: ImageType) -> Result {
    require(described(memory)?.layout.kind == wanted.kind, CL_INVALID_MEM_OBJECT)?;
    let forbidden = match wanted.access {
        ImageAccess::ReadOnly => CL_MEM_WRITE_ONLY,
        ImageAccess::WriteOnly => CL_MEM_READ_ONLY,
        ImageAccess::ReadWrite => 0,
    };
    require(memory.flags & forbidden == 0, CL_INVALID_ARG_VALUE)
}

/// Returns the buffer that an image was created from.
fn source_buffer(image: &ClMemory) -> Option<&Arc<ClMemory>> {
    image.parent().filter(|parent| parent.image.is_none())
}

/// `clGetImageInfo`
pub fn info(memory: ClId<ClMemory>, name: cl_uint) -> Result<InfoValue> {
    let memory = memory.get()?;
    let ClImage { layout, given_pitches } = described(&memory)?;
    let ImageLayout { kind, format, size, .. } = layout;
    let axes = kind.dimensions() - usize::from(kind.is_array());
    let extent = |axis: usize| if axis < axes { size[axis] } else { 0 };
    Ok(match name {
        CL_IMAGE_FORMAT => InfoValue::list(&formats::codes(format)),
        CL_IMAGE_ELEMENT_SIZE => format.pixel_bytes().into(),
        CL_IMAGE_ROW_PITCH => given_pitches.row.into(),
        CL_IMAGE_SLICE_PITCH => given_pitches.slice.into(),
        CL_IMAGE_WIDTH => extent(0).into(),
        CL_IMAGE_HEIGHT => extent(1).into(),
        CL_IMAGE_DEPTH => extent(2).into(),
        CL_IMAGE_ARRAY_SIZE => if kind.is_array() { size[axes] } else { 0 }.into(),
        CL_IMAGE_BUFFER => source_buffer(&memory).map_or(ClId::NULL, |buffer| buffer.id()).into(),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => 0u32.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
