//! Images: buffers with a description, which kernels read and write by coordinates and as colours.
//!
//! An [`Image`] is the argument for OpenCL C's `image2d_t` and its kin, and a [`Sampler`] that for
//! `sampler_t`. A block sees an image as [`Pixels`]. `docs/images.md` has the formats and the rules.
//!
//! ```
//! use petrary::image::{ImageFormat, ImageLayout, Sampler};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let picture = device.image(ImageLayout::new_2d(ImageFormat::R8, 2, 1), &[0u8, 255])?;
//! let mut between = device.zeros::<f32>(1)?;
//! queue.enqueue(1, petrary::block!(|i| {
//!     between[i] = picture.sample(Sampler::BILINEAR, 1.0, 0.5)[0];
//! }))?;
//! assert_eq!(queue.read(&between)?, [0.5]);
//! # Ok::<(), petrary::Error>(())
//! ```

use std::fmt;
use std::sync::Arc;

use petrary_jit::ir::Number;
#[doc(inline)]
pub use petrary_rust_front::library::image::Pixels;
#[doc(inline)]
pub use petrary_target::image::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, ImageAccess, ImageFormat, ImageKind,
    ImageType, Sampler,
};

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::launch::{Argument, ErasedArgument, ImageDescription};
use crate::plain::Plain;

/// The most pixels from an image's first to its last, with the padding between them. Kernels index
/// pixels with 32 bits.
pub const MAX_PIXELS: usize = i32::MAX as usize;

/// The shape and the format of an image, and where its pixels lie in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    /// The shape.
    pub kind: ImageKind,
    /// The format of the pixels.
    pub format: ImageFormat,
    /// The pixels in each dimension, with 1 for those that the kind lacks. An array's layers are
    /// its last dimension, so those of a 1-D array are rows.
    pub size: [usize; 3],
    /// The bytes from the start of one row to the next, which are a whole number of pixels.
    pub row_pitch: usize,
    /// The bytes from the start of one slice to the next, which are a whole number of pixels.
    pub slice_pitch: usize,
}

impl ImageLayout {
    /// Returns the layout with no padding between rows or slices.
    pub fn packed(kind: ImageKind, format: ImageFormat, size: [usize; 3]) -> Self {
        let row_pitch = size[0].saturating_mul(format.pixel_bytes());
        Self { kind, format, size, row_pitch, slice_pitch: row_pitch.saturating_mul(size[1]) }
    }

    /// Returns the layout of a 2-D image with no padding.
    pub fn new_2d(format: ImageFormat, width: usize, height: usize) -> Self {
        Self::packed(ImageKind::Image2D, format, [width, height, 1])
    }

    /// Returns the bytes from the start of the first pixel to the end of the last.
    pub fn bytes(&self) -> usize {
        let [width, height, depth] = self.size;
        let slices = depth.saturating_sub(1).saturating_mul(self.slice_pitch);
        let rows = height.saturating_sub(1).saturating_mul(self.row_pitch);
        let last_row = width.saturating_mul(self.format.pixel_bytes());
        slices.saturating_add(rows).saturating_add(last_row)
    }

    /// Returns an error unless an image can have this layout.
    pub fn validate(&self) -> Result<()> {
        let Self { kind, format, size, row_pitch, slice_pitch } = *self;
        let pixel = format.pixel_bytes();
        let [width, height, depth] = size;
        let is_pitch = |pitch: usize, least: usize| pitch >= least && pitch.is_multiple_of(pixel);
        let problem = if !format.is_valid() {
            format!("the order {:?} cannot have the type {:?}", format.order, format.channel_type)
        } else if size.contains(&0) || size[kind.dimensions()..].iter().any(|&unused| unused != 1) {
            format!("an `{}_t` cannot have the size {size:?}", kind.name())
        } else if height > 1 && !is_pitch(row_pitch, width.saturating_mul(pixel)) {
            format!("a pitch of {row_pitch} bytes does not fit rows of {width} {pixel}-byte pixels")
        } else if depth > 1 && !is_pitch(slice_pitch, row_pitch.saturating_mul(height)) {
            format!(
                "a pitch of {slice_pitch} bytes does not fit {height} rows of {row_pitch} bytes"
            )
        } else if depth > 1 && slice_pitch / pixel < width {
            format!("a pitch of {slice_pitch} bytes does not fit a row of {width} pixels")
        } else if self.bytes() / pixel > MAX_PIXELS {
            format!("the size {size:?} spans more than {MAX_PIXELS} pixels")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("invalid image: {problem}")))
    }

    /// Returns the numbers that kernels get. The layout must be valid.
    fn description(&self) -> ImageDescription {
        let [width, height, depth] = self.size.map(|size| size as u32);
        // The pitch of a dimension with one pixel is never used, and so was not validated.
        let stride = |pitch: usize, size: u32| {
            if size > 1 { (pitch / self.format.pixel_bytes()) as u32 } else { 0 }
        };
        let row_stride = stride(self.row_pitch, height);
        let slice_stride = stride(self.slice_pitch, depth);
        let fields = [self.format.code(), width, height, depth, row_stride, slice_stride];
        ImageDescription { kind: self.kind, fields }
    }
}

/// A buffer that kernels see as pixels. Commands on it are ordered as those on its buffer are.
pub struct Image {
    buffer: Buffer<u8>,
    layout: ImageLayout,
    description: Arc<ImageDescription>,
}

impl Device {
    /// Creates an image that holds a copy of the values, which must fill the layout.
    pub fn image<T: Plain>(&self, layout: ImageLayout, values: &[T]) -> Result<Image> {
        layout.validate()?;
        let [_, height, depth] = layout.size;
        // The last row or slice may have its padding too.
        let padded = if depth > 1 {
            layout.slice_pitch.saturating_mul(depth)
        } else {
            layout.row_pitch.saturating_mul(height)
        };
        let given = size_of_val(values);
        if given != layout.bytes() && given != padded {
            let needed = layout.bytes();
            return Err(Error::invalid(format!("the image needs {needed} bytes, and got {given}")));
        }
        Image::new(&self.buffer(values)?, layout)
    }

    /// Creates an image whose bytes are all zero.
    pub fn blank_image(&self, layout: ImageLayout) -> Result<Image> {
        layout.validate()?;
        Image::new(&self.zeros::<u8>(layout.bytes())?, layout)
    }
}

impl Image {
    /// Returns an image whose pixels are the buffer's first bytes, which the two then share. A
    /// sub-buffer must start at a multiple of the size of a pixel.
    pub fn new<T: Plain>(buffer: &Buffer<T>, layout: ImageLayout) -> Result<Self> {
        layout.validate()?;
        let buffer = buffer.cast::<u8>()?;
        let needed = layout.bytes();
        if buffer.len() < needed {
            return Err(Error::invalid(format!(
                "the image needs {needed} bytes, and its buffer has {}",
                buffer.len()
            )));
        }
        let pixel = layout.format.pixel_bytes();
        if !buffer.raw.range.start.is_multiple_of(pixel as u64) {
            return Err(Error::invalid(format!(
                "the image starts at byte {} of a buffer, where its pixels need a multiple of \
                 {pixel}",
                buffer.raw.range.start
            )));
        }
        let description = Arc::new(layout.description());
        Ok(Self { buffer: buffer.slice(..needed)?, layout, description })
    }

    /// Returns the image's shape and format.
    pub fn layout(&self) -> ImageLayout {
        self.layout
    }

    /// Returns the number of pixels in a row.
    pub fn width(&self) -> usize {
        self.layout.size[0]
    }

    /// Returns the number of rows in a slice.
    pub fn height(&self) -> usize {
        self.layout.size[1]
    }

    /// Returns the image's bytes, to [read](crate::Queue::read), [copy](crate::Queue::copy) or
    /// [cast](Buffer::cast). A cast or a [slice](Buffer::slice) of them can be written.
    pub fn buffer(&self) -> &Buffer<u8> {
        &self.buffer
    }
}

impl Argument for Image {
    fn erase(&self) -> ErasedArgument<'_> {
        self.buffer.erase().described_by(self.description.clone())
    }
}

/// Lets `&x` be an argument whether `x` is an image or a reference to one.
impl Argument for &Image {
    fn erase(&self) -> ErasedArgument<'_> {
        Image::erase(self)
    }
}

impl Argument for &mut Image {
    fn erase(&self) -> ErasedArgument<'_> {
        Image::erase(self)
    }
}

impl Argument for Sampler {
    fn erase(&self) -> ErasedArgument<'_> {
        ErasedArgument::number(Number::Sampler, self.code().into(), || "Sampler")
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ImageLayout { kind, format, size, .. } = self.layout;
        let ImageFormat { order, channel_type } = format;
        write!(
            f,
            "{kind:?}({size:?} of {order:?} {channel_type:?} on {})",
            self.buffer.device().id()
        )
    }
}
