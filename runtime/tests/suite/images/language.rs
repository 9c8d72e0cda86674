//! Images as values of OpenCL C, and as arguments.

use petrary::image::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, Image, ImageFormat, ImageKind, ImageLayout,
};
use petrary::{Argument, Device, Queue, Result};
use test_support::{assert_mentions, device_test, error_message, kernel};

use super::{launch, sampler};

#[device_test]
fn queries_give_the_size_and_the_format(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(image3d_t a, write_only image2d_array_t b, image1d_array_t c,
            global int *out) {
        vstore4(get_image_dim(a), 0, out);
        vstore4((int4)(get_image_dim(b), get_image_array_size(b), get_image_array_size(c)), 1, out);
        vstore4((int4)(get_image_width(c), get_image_height(b), get_image_depth(a), 0), 2, out);
        out[11] = get_image_channel_order(a) == CLK_sBGRA
            && get_image_channel_data_type(b) == CLK_FLOAT && get_image_channel_order(c) == CLK_R;
    }";
    let blank = |kind, format, size| device.blank_image(ImageLayout::packed(kind, format, size));
    let srgb = ImageFormat::new(ChannelOrder::Sbgra, ChannelType::Unorm8);
    let a = blank(ImageKind::Image3D, srgb, [2, 3, 4])?;
    let b = blank(ImageKind::Image2DArray, ImageFormat::RGBA32F, [5, 6, 7])?;
    let c = blank(ImageKind::Image1DArray, ImageFormat::R8, [8, 9, 1])?;
    let out = device.zeros::<i32>(12)?;
    launch(queue, 1, &kernel(device, "", text)?, &[&a, &b, &c, &out])?;
    assert_eq!(queue.read(&out)?, [2, 3, 4, 0, 5, 6, 7, 9, 8, 6, 4, 1]);
    Ok(())
}

#[device_test]
fn a_kernel_and_its_child_update_an_image_in_a_buffer(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    void add(read_write image2d_depth_t image, int2 at, float more) {
        write_imagef(image, at, read_imagef(image, at) + more);
    }
    kernel void k(read_write image2d_depth_t image, image1d_buffer_t halves) {
        int x = get_global_id(0) - 1;
        add(image, (int2)(x, 0), read_imageh(halves, border, x).x);
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        add(image, (int2)(x, 0), 100);
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
            ^{ add(image, (int2)(x, 1), 1000); });
    }";
    // The writes at -1 and 2 are outside the image, and must not reach the buffer around it.
    let whole = device.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])?;
    let depth = ImageFormat::new(ChannelOrder::Depth, ChannelType::F32);
    let layout = ImageLayout { row_pitch: 12, ..ImageLayout::new_2d(depth, 2, 2) };
    let image = Image::new(&whole.slice(1..)?, layout)?;
    let row = ImageLayout::packed(ImageKind::Image1DBuffer, ImageFormat::R32F, [2, 1, 1]);
    let halves = device.image(row, &[10.0f32, 20.0])?;
    launch(queue, 4, &kernel(device, "-cl-std=CL3.0", text)?, &[&image, &halves])?;
    assert_eq!(queue.read(&whole)?, [1.0, 112.0, 123.0, 4.0, 1005.0, 1006.0, 7.0]);
    Ok(())
}

#[device_test(only(cpu))]
fn an_argument_of_another_kind_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let kernel =
        kernel(device, "", "kernel void k(image2d_t a, sampler_t s, global char *p, uint n) {}")?;
    let image = device.blank_image(ImageLayout::new_2d(ImageFormat::R8, 2, 2))?;
    let row =
        device.blank_image(ImageLayout::packed(ImageKind::Image1D, ImageFormat::R8, [2, 1, 1]))?;
    let buffer = device.zeros::<u8>(4)?;
    let nearest = sampler(false, AddressMode::None, FilterMode::Nearest);
    let right: [&dyn Argument; 4] = [&image, &nearest, &buffer, &1u32];
    launch(queue, 1, &kernel, &right)?;
    let wrong: [(usize, &dyn Argument, _); 6] = [
        (0, &buffer, ["`read_only image2d_t`", "a buffer"]),
        (0, &petrary::Untyped(&buffer), ["`a`", "a buffer"]),
        (0, &row, ["`a`", "image1d_t"]),
        (1, &16u32, ["`sampler_t`", "u32"]),
        (2, &image, ["`p`", "an image"]),
        (3, &nearest, ["`n`", "a sampler"]),
    ];
    for (index, argument, phrases) in wrong {
        let mut arguments = right;
        arguments[index] = argument;
        assert_mentions(&error_message(launch(queue, 1, &kernel, &arguments)), &phrases);
    }
    Ok(())
}

#[device_test(only(cpu))]
fn an_invalid_layout_is_refused(device: &Device) -> Result<()> {
    let buffer = device.zeros::<u8>(64)?;
    let valid = ImageLayout::new_2d(ImageFormat::RGBA8, 2, 2);
    let volume = ImageLayout::packed(ImageKind::Image3D, ImageFormat::RGBA8, [2, 2, 2]);
    let float_bgra = ImageFormat::new(ChannelOrder::Bgra, ChannelType::F32);
    for (layout, phrase) in [
        (ImageLayout { format: float_bgra, ..valid }, "cannot have the type F32"),
        (ImageLayout { size: [2, 0, 1], ..valid }, "cannot have the size"),
        (ImageLayout { size: [2, 2, 2], ..valid }, "cannot have the size"),
        (ImageLayout { row_pitch: 4, ..valid }, "a pitch of 4"),
        (ImageLayout { row_pitch: 10, ..valid }, "a pitch of 10"),
        (ImageLayout { slice_pitch: 12, ..volume }, "a pitch of 12"),
        (ImageLayout { row_pitch: 60, ..valid }, "needs 68 bytes"),
        (ImageLayout::new_2d(ImageFormat::R8, 1 << 16, 1 << 16), "more than 2147483647 pixels"),
        (ImageLayout::new_2d(ImageFormat::R8, usize::MAX, usize::MAX), "more than"),
    ] {
        assert_mentions(&error_message(Image::new(&buffer, layout)), &[phrase]);
    }
    assert_mentions(&error_message(Image::new(&buffer.slice(2..)?, valid)), &["multiple of 4"]);
    assert_mentions(&error_message(device.image(valid, &[0u8; 17])), &["got 17"]);
    Ok(())
}
