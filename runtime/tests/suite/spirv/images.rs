//! Images and samplers in OpenCL's flavour, against the same kernel as OpenCL C.

use petrary::image::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, ImageFormat, ImageKind, ImageLayout,
    Sampler,
};
use petrary::{Device, Queue, Result, Source};
use test_support::{clang_spirv, device_test};

const KERNEL: &str = "
    const sampler_t mirror =
        CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
    kernel void k(image2d_t colours, sampler_t given, read_write image1d_array_t numbers,
            global float4 *out) {
        out[0] = read_imagef(colours, mirror, (float2)(1.4f, 0.4f));
        out[1] = read_imagef(colours, given, (float2)(1.5f, 0.4f))
            + read_imagef(colours, given, (int2)(9, 0));
        write_imagei(numbers, (int2)(1, 2), (int4)(-300, -5, 7, 300));
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        out[2] = convert_float4(read_imagei(numbers, (int2)(1, 2)));
        out[3] = (float4)(get_image_height(colours), get_image_array_size(numbers),
            get_image_channel_order(numbers), get_image_channel_data_type(numbers));
    }";

#[device_test(only(cpu, wgpu))]
fn images_give_what_they_give_in_opencl_c(device: &Device, queue: &Queue) -> Result<()> {
    let run = |source: Source| {
        let layout = ImageLayout::new_2d(ImageFormat::R32F, 2, 2);
        let colours = device.image(layout, &[1.0f32, 2.0, 4.0, 8.0])?;
        let bytes = ImageFormat::new(ChannelOrder::Rgba, ChannelType::I8);
        let numbers =
            device.blank_image(ImageLayout::packed(ImageKind::Image1DArray, bytes, [2, 3, 1]))?;
        let given = Sampler {
            is_normalised: false,
            address_mode: AddressMode::ClampToBorder,
            filter_mode: FilterMode::Nearest,
        };
        let out = device.zeros::<f32>(16)?;
        let kernel = device.build(&source)?.kernel("k")?;
        // SAFETY: the kernel writes four vectors.
        unsafe { queue.launch(1, &kernel, &[&colours, &given, &numbers, &out]) }?;
        queue.read(&out)
    };
    let expected = run(Source::new("images.cl", KERNEL).options("-cl-std=CL2.0"))?;
    assert_eq!(expected[8..14], [-128.0, -5.0, 7.0, 127.0, 2.0, 3.0]);
    for options in ["-cl-std=CL2.0 -O0", "-cl-std=CL2.0 -O2"] {
        let Some(code) = clang_spirv(KERNEL, options) else { break };
        assert_eq!(run(Source::new("images.spv", code.unwrap()))?, expected);
    }
    Ok(())
}
