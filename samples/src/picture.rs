//! Reads, writes and generates pictures.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgba, RgbaImage};

use crate::Result;

/// Draws rings over a chequerboard, in a size that no tile divides.
pub fn generate() -> RgbaImage {
    RgbaImage::from_fn(500, 333, |x, y| {
        let distance = (x as f32 - 250.0).hypot(y as f32 - 166.0) as u32;
        let ring = distance / 12 % 2 * 200;
        let square = (x / 20 + y / 20) % 2 * 255;
        Rgba([ring as u8, (x / 2) as u8, square as u8, 255])
    })
}

pub fn read(path: &Path) -> Result<RgbaImage> {
    Ok(decode(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// Decodes by the file's contents, whatever its name, and turns a photograph upright.
fn decode(path: &Path) -> ImageResult<RgbaImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture.into_rgba8())
}

pub fn write(picture: &RgbaImage, path: &Path) -> Result<()> {
    Ok(picture
        .save_with_format(path, ImageFormat::Png)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
