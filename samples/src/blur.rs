//! An OpenCL C filter with local memory and barriers.

use image::{Rgba, RgbaImage};
use petrary::{Device, Range, Source};

use crate::Result;
use crate::timing::{Step, Times};

const WEIGHTS: [u32; 9] = [1, 8, 28, 56, 70, 56, 28, 8, 1];

pub fn on_device(device: &Device, picture: &RgbaImage) -> Result<(RgbaImage, Times)> {
    let (width, height) = picture.dimensions();
    let tile = if device.limits().group_items >= 256 { 16 } else { 8 };
    let source = Source::new("blur.cl", include_str!("blur.cl")).define("TILE", tile);
    // Groups must divide the range, and the kernel leaves out what lies beyond the picture.
    let range = Range::from([width, height].map(|size| (size as usize).next_multiple_of(tile)))
        .in_groups_of([tile, tile]);

    let queue = device.queue()?;
    let pixels = device.buffer(picture.as_raw())?;
    let blurred = device.zeros::<u8>(pixels.len())?;
    let times = Times::of(|step| {
        let kernel = device.build(&source)?.kernel("blur")?;
        if let Step::Run = step {
            // SAFETY: both buffers hold `width * height` pixels, and the kernel keeps to those.
            unsafe { queue.launch(range, &kernel, &[&pixels, &blurred, &width, &height]) }?
                .wait()?;
        }
        Ok(())
    })?;
    Ok((
        RgbaImage::from_raw(width, height, queue.read(&blurred)?)
            .ok_or("the buffer is too small")?,
        times,
    ))
}

pub fn on_host(picture: &RgbaImage) -> RgbaImage {
    let (width, height) = picture.dimensions();
    let taps = |centre: u32, size: u32| {
        (0..).map(move |k| (centre + k).saturating_sub(4).min(size - 1)).zip(WEIGHTS)
    };
    RgbaImage::from_fn(width, height, |x, y| {
        let mut sums = [1 << 15; 4];
        for (row, down) in taps(y, height) {
            for (column, across) in taps(x, width) {
                let pixel = picture.get_pixel(column, row);
                for channel in 0..4 {
                    sums[channel] += down * across * u32::from(pixel[channel]);
                }
            }
        }
        Rgba(sums.map(|sum| (sum >> 16) as u8))
    })
}
