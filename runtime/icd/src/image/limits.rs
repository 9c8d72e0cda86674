//! The limits on images and samplers. They are the same on every device, since images are buffers.

use opencl_sys::*;
use petrary::image::ImageKind;

use crate::c::InfoValue;

/// The most pixels along a side of a 1-D or 2-D image.
const MAX_SIDE: usize = 16384;
const MAX_3D_SIDE: usize = 2048;
const MAX_LAYERS: usize = 2048;
const MAX_BUFFER_PIXELS: usize = 1 << 27;

/// Returns the largest size of an image of this kind.
pub fn max_size(kind: ImageKind) -> [usize; 3] {
    match kind {
        ImageKind::Image1D => [MAX_SIDE, 1, 1],
        ImageKind::Image1DBuffer => [MAX_BUFFER_PIXELS, 1, 1],
        ImageKind::Image1DArray => [MAX_SIDE, MAX_LAYERS, 1],
        ImageKind::Image2D => [MAX_SIDE, MAX_SIDE, 1],
        ImageKind::Image2DArray => [MAX_SIDE, MAX_SIDE, MAX_LAYERS],
        _ => [MAX_3D_SIDE; 3],
    }
}

/// Answers the device queries about images.
pub fn device_info(name: cl_uint) -> Option<InfoValue> {
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => true.into(),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => MAX_SIDE.into(),
        CL_DEVICE_IMAGE3D_MAX_WIDTH
        | CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_DEPTH => MAX_3D_SIDE.into(),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => MAX_BUFFER_PIXELS.into(),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => MAX_LAYERS.into(),
        // Both alignments count pixels.
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => 1u32.into(),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => 128u32.into(),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => 64u32.into(),
        CL_DEVICE_MAX_SAMPLERS => 32u32.into(),
        _ => return None,
    })
}
