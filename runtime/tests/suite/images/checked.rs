//! Checked kernels report what OpenCL leaves undefined for images.

use petrary::image::{ImageFormat, ImageLayout};
use petrary::{Device, Error, Result};
use test_support::{assert_mentions, device_test, kernel};

/// Runs one of the statements, in eight work-items. The first is on line 5.
const SOURCE: &str = "kernel void k(image2d_t from, write_only image2d_t to, int choice) {
    int2 at = (int2)(get_global_id(0) % 4, get_global_id(0) / 4);
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE, unbounded = CLK_NORMALIZED_COORDS_TRUE;
    switch (choice) {
    case 0: write_imagef(to, at, read_imagef(from, edge, at - 9)); break;
    case 1: write_imagef(to, at, read_imagef(from, unbounded, (float2)(1, 0))); break;
    case 2: write_imagef(to, at + (int2)(at.x / 3 * at.y, 0), 1); break;
    case 3: write_imagef(to, at, read_imagef(from, (int2)(0, -1))); break;
    case 4: write_imagef(to, at, read_imagef(from, unbounded, (float2)(0, 1.5f))); break;
    case 5: write_imageui(to, at, 1); break;
    case 6: write_imagef(to, at / 2, at.x); break;
    }
}";

fn run(device: &Device, options: &str, choice: i32) -> Result<()> {
    let kernel = kernel(device, options, SOURCE)?;
    let layout = ImageLayout::new_2d(ImageFormat::RGBA32F, 4, 2);
    let [from, to] = [device.blank_image(layout)?, device.blank_image(layout)?];
    device.queue()?.launch_checked(8, &kernel, &[&from, &to, &choice])?.wait()
}

#[track_caller]
fn assert_reports(device: &Device, options: &str, choice: i32, phrases: &[&str]) {
    let outcome = run(device, options, choice);
    let Err(Error::Fault { message, line, .. }) = outcome else { panic!("{choice}: {outcome:?}") };
    assert_mentions(&message, phrases);
    assert_eq!(line as i32, 5 + choice, "{message}");
}

#[device_test]
fn a_pixel_outside_and_a_wrong_type_are_reported(device: &Device) -> Result<()> {
    run(device, "-check", 0)?;
    run(device, "-check", 1)?;
    assert_reports(device, "-check", 2, &["[7, 0, 0]", "pixel (4, 1) of an image of 4 by 2"]);
    assert_reports(device, "-check", 3, &["pixel (0, -1)"]);
    assert_reports(device, "-check", 4, &["pixel (0, 3)"]);
    assert_reports(device, "-check", 5, &["`write_imageui`", "F32", "need `read_imagef`"]);
    Ok(())
}

#[device_test(only(cpu))]
fn a_race_on_a_pixel_is_reported(device: &Device) {
    assert_reports(device, "-check=races", 6, &["data race", "`to`"]);
}
