//! Images in Rust blocks.

use petrary::image::{
    AddressMode, FilterMode, ImageFormat, ImageKind, ImageLayout, Pixels, Sampler,
};
use petrary::{Device, Queue, Result, block, device, enqueue};
use test_support::{assert_mentions, device_test, error_message};

use super::{LARGE, launch, sampler};

#[device]
fn red_between(image: Pixels, sampler: Sampler, x: usize, y: usize) -> f32 {
    image.sample(sampler, x as f32, y as f32 + 0.75)[0]
}

#[device_test]
fn a_block_blends_four_pixels(device: &Device, queue: &Queue) -> Result<()> {
    // The second size gets a variant.
    for side in [3, LARGE] {
        let value = |x: usize, y: usize| ((x * 7 + y * y) % 256) as u8;
        let bytes = Vec::from_iter((0..side * side).map(|i| value(i % side, i / side)));
        let from = device.image(ImageLayout::new_2d(ImageFormat::R8, side, side), &bytes)?;
        let to = device.blank_image(ImageLayout::new_2d(ImageFormat::RGBA32F, side, side))?;
        let bordered = sampler(false, AddressMode::ClampToBorder, FilterMode::Linear);
        queue.enqueue(
            [side, side],
            block!(|x, y| {
                let blends = [Sampler::BILINEAR, bordered].map(|it| red_between(from, it, x, y));
                to.write(x, y, [blends[0], blends[1], from.read(x, y)[0], to.width() as f32]);
            }),
        )?;
        for (i, found) in queue.read(&to.buffer().cast::<[f32; 4]>()?)?.into_iter().enumerate() {
            let [x, y] = [i % side, i / side];
            let blend = |has_border: bool| {
                let pixel = |x: usize, y: usize| match has_border && (x == 0 || y == side) {
                    true => 0.0,
                    false => f32::from(value(x.saturating_sub(1), y.min(side - 1))) / 255.0,
                };
                let row = |y| 0.5 * (pixel(x, y) + pixel(x + 1, y));
                0.75 * row(y) + 0.25 * row(y + 1)
            };
            let expected = [blend(false), blend(true), f32::from(bytes[i]) / 255.0, side as f32];
            let agrees = (0..4).all(|lane| (found[lane] - expected[lane]).abs() < 1e-6);
            assert!(agrees, "pixel ({x}, {y}) is {found:?}, and not {expected:?}");
        }
    }
    Ok(())
}

#[device]
fn paint(x: usize, image: Pixels, grey: f32) {
    enqueue(image.height(), |y| image.write(x, y, [grey; 4]));
}

#[device_test]
fn children_and_kernel_functions_have_images(device: &Device, queue: &Queue) -> Result<()> {
    let image = device.blank_image(ImageLayout::new_2d(ImageFormat::R8, 2, 2))?;
    let kernel = device.build(&petrary::kernel!(paint)?)?.kernel("paint")?;
    launch(queue, 2, &kernel, &[&image, &0.2f32])?;
    queue.enqueue(1, block!(|_| enqueue(2, |x| image.write(x, x, [2.0; 4]))))?;
    assert_eq!(queue.read(image.buffer())?, [255, 51, 51, 255]);
    Ok(())
}

#[device_test]
fn a_pixel_outside_is_a_fault(device: &Device, queue: &Queue) -> Result<()> {
    let image = device.blank_image(ImageLayout::new_2d(ImageFormat::R8, 4, 3))?;
    for (choice, phrases) in
        [(0u32, ["is 4", "is 4294967296"]), (1, ["is 3", "is 5"]), (2, ["is 1", "is 2"])]
    {
        let launched = queue.enqueue(
            1,
            block!(|i| match choice {
                0 => image.write(i + (1 << 32), 0, [1.0; 4]),
                1 => image.write(0, 0, image.read(1, i + 5)),
                _ => image.write(0, 0, [image][i + 2].sample(Sampler::NEAREST, 0.0, 0.0)),
            }),
        );
        assert_mentions(&error_message(launched.and_then(|event| event.wait())), &phrases);
    }
    Ok(())
}

#[device_test(only(cpu))]
fn a_block_refuses_a_volume(device: &Device, queue: &Queue) -> Result<()> {
    let layout = ImageLayout::packed(ImageKind::Image3D, ImageFormat::R8, [2; 3]);
    let volume = device.blank_image(layout)?;
    let launched = queue.enqueue(1, block!(|i| volume.write(i, 0, [1.0; 4])));
    assert_mentions(&error_message(launched), &["`volume`", "`Pixels`", "image3d_t"]);
    Ok(())
}
