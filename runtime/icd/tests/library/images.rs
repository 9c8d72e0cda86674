//! Images and samplers: creation, transfers, mapping, kernels' arguments and error codes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use opencl3::memory::{ClMem, Image, Sampler};
use test_support::device_test;

use crate::{Result, Setup, code, on_device, set};

const ORIGIN: [usize; 3] = [0; 3];
const R_U8: [u32; 2] = [CL_R, CL_UNSIGNED_INT8];
const RGBA_U8: [u32; 2] = [CL_RGBA, CL_UNSIGNED_INT8];

/// Describes an image of this size, whose last dimension may be its layers.
fn descriptor(kind: u32, [width, height, depth]: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type: kind,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

fn pointer<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}

impl Setup {
    /// Creates an image. The host's memory, if any, must hold it and outlive it.
    unsafe fn image_in(
        &self,
        flags: u64,
        [image_channel_order, image_channel_data_type]: [u32; 2],
        descriptor: cl_image_desc,
        host: *mut c_void,
    ) -> opencl3::Result<Image> {
        let format = cl_image_format { image_channel_order, image_channel_data_type };
        // SAFETY: the caller vouches for the host's memory.
        unsafe { Image::create(&self.context, flags, &format, &descriptor, host) }
    }

    fn image(&self, flags: u64, format: [u32; 2], desc: cl_image_desc) -> opencl3::Result<Image> {
        // SAFETY: there is no host memory.
        unsafe { self.image_in(flags, format, desc, null_mut()) }
    }

    /// Returns the pixels of an image of this size, with no gaps.
    fn pixels(&self, image: &Image, size: [usize; 3]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size.iter().product::<usize>() * image.element_size()?];
        let [origin, size] = [&ORIGIN, &size].map(|sizes| sizes.as_ptr());
        let to = pointer(&mut bytes);
        // SAFETY: the vector has room, and the read blocks.
        unsafe { self.queue.enqueue_read_image(image, CL_BLOCKING, origin, size, 0, 0, to, &[]) }?;
        Ok(bytes)
    }
}

/// Returns the offset of each byte of a region, in an image or a buffer with these pitches.
fn offsets(origin: [usize; 3], size: [usize; 3], pixel: usize, pitches: [usize; 2]) -> Vec<usize> {
    let in_bytes = |[x, y, z]: [usize; 3]| [x * pixel, y, z];
    crate::memory::rectangle(in_bytes(origin), in_bytes(size), pitches)
}

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8 + 1).collect()
}

/// The region goes from the host to one image, through a buffer to a second, to a third, and back.
/// Each of them holds it at another place.
#[device_test]
fn regions_go_there_and_back(id: &str) {
    on_device(id, |cl| {
        let cases = [
            (CL_MEM_OBJECT_IMAGE1D, R_U8, [9, 1, 1], [5, 1, 1]),
            (CL_MEM_OBJECT_IMAGE1D_ARRAY, RGBA_U8, [7, 24, 1], [3, 20, 1]),
            (CL_MEM_OBJECT_IMAGE2D, R_U8, [9, 6, 1], [5, 3, 1]),
            (CL_MEM_OBJECT_IMAGE2D, R_U8, [9, 24, 1], [9, 20, 1]),
            (CL_MEM_OBJECT_IMAGE2D_ARRAY, R_U8, [9, 12, 4], [5, 9, 2]),
            (CL_MEM_OBJECT_IMAGE3D, RGBA_U8, [5, 12, 4], [3, 9, 2]),
        ];
        for (kind, format, size, region) in cases {
            let new_image = || cl.image(0, format, descriptor(kind, size));
            let [mut first, mut second, mut third] = [new_image()?, new_image()?, new_image()?];
            let pixel = first.element_size()?;
            let far = [0, 1, 2].map(|axis| size[axis] - region[axis]);
            let near = far.map(|most| most / 2);
            // The host's pitches need not be whole pixels, nor whole rows.
            let row = region[0] * pixel + 3;
            let (given, host_pitches) = match kind {
                CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE2D => ([row, 0], [row, 0]),
                CL_MEM_OBJECT_IMAGE1D_ARRAY => ([row, row + 2], [row + 2, 0]),
                _ => ([row, row * region[1] + 1], [row, row * region[1] + 1]),
            };
            let mut source = counting(2000);
            let mut found = vec![0u8; 2000];
            let mut buffer = cl.buffer(&found)?;
            let [start, at_near, at_far, all] =
                [&ORIGIN, &near, &far, &region].map(|it| it.as_ptr());
            let [from, to] = [pointer(&mut source), pointer(&mut found)];
            let [row, slice] = given;
            let queue = &cl.queue;
            // SAFETY: each region lies within its memory, and the last command blocks.
            unsafe {
                queue.enqueue_write_image(
                    &mut first,
                    CL_NON_BLOCKING,
                    at_far,
                    all,
                    row,
                    slice,
                    from,
                    &[],
                )?;
                queue.enqueue_copy_image_to_buffer(&first, &mut buffer, at_far, all, 4, &[])?;
                queue.enqueue_copy_buffer_to_image(&buffer, &mut second, 4, start, all, &[])?;
                queue.enqueue_copy_image(&second, &mut third, start, at_near, all, &[])?;
                queue.enqueue_read_image(&third, CL_BLOCKING, at_near, all, row, slice, to, &[])?;
            }
            let on_host = offsets(ORIGIN, region, pixel, host_pitches);
            let spread = |len: usize, places: Vec<usize>| {
                let mut bytes = vec![0; len];
                for (to, &from) in places.into_iter().zip(&on_host) {
                    bytes[to] = source[from];
                }
                bytes
            };
            assert!(found == spread(2000, on_host.clone()), "{kind:x} {region:?}");
            assert!(cl.read(&buffer, 2000)? == spread(2000, (4..2000).collect()));
            let pitches = [size[0] * pixel, size[0] * size[1] * pixel];
            for (image, origin) in [(&first, far), (&second, ORIGIN), (&third, near)] {
                let expected =
                    spread(pitches[1] * size[2], offsets(origin, region, pixel, pitches));
                assert!(cl.pixels(image, size)? == expected, "{kind:x} {region:?} at {origin:?}");
            }
        }
        Ok(())
    });
}

#[device_test]
fn a_fill_converts_its_colour_and_keeps_to_its_region(id: &str) {
    on_device(id, |cl| {
        let floats = [0.5f32, 2.0, -1.0, 0.2].map(f32::to_bits);
        let integers = [300, -300, 7, -7].map(i32::cast_unsigned);
        let cases = [
            ([CL_BGRA, CL_UNORM_INT8], floats, vec![0, 255, 128, 51]),
            ([CL_R, CL_HALF_FLOAT], floats, vec![0, 0x38]),
            ([CL_RGBA, CL_FLOAT], floats, floats.map(u32::to_le_bytes).concat()),
            ([CL_RG, CL_SIGNED_INT8], integers, vec![127, 128]),
            (R_U8, integers, vec![255]),
        ];
        let size = [7, 24, 1];
        let regions = [(ORIGIN, size), ([1, 2, 0], [3, 2, 1]), ([3, 1, 0], [3, 20, 1])];
        for (format, mut colour, pixel) in cases {
            for (origin, region) in regions {
                let mut image = cl.image(0, format, descriptor(CL_MEM_OBJECT_IMAGE2D, size))?;
                let [at, all] = [origin.as_ptr(), region.as_ptr()];
                // SAFETY: the colour has four channels.
                unsafe {
                    cl.queue.enqueue_fill_image(&mut image, pointer(&mut colour), at, all, &[])
                }?;
                let mut expected = vec![0; 7 * 24 * pixel.len()];
                let places = offsets(origin, region, pixel.len(), [7 * pixel.len(), 0]);
                for (place, &byte) in places.into_iter().zip(pixel.iter().cycle()) {
                    expected[place] = byte;
                }
                assert!(cl.pixels(&image, size)? == expected, "{format:x?} {region:?}");
            }
        }
        Ok(())
    });
}

/// Two images lie side by side in one picture, so the padding of each is the other's pixels.
#[device_test]
fn mapping_leaves_the_padding_of_lent_memory_alone(id: &str) {
    on_device(id, |cl| {
        let size = [8, 20, 1];
        let half = cl_image_desc { image_row_pitch: 16, ..descriptor(CL_MEM_OBJECT_IMAGE2D, size) };
        let mut picture = vec![1u8; 16 * 20];
        let start = picture.as_mut_ptr();
        // SAFETY: the picture outlives the images, and is used only while they are mapped.
        unsafe {
            let mut mapped = Vec::new();
            for (x, mut colour) in [(0, [5u32; 4]), (8, [9; 4])] {
                let mut image =
                    cl.image_in(CL_MEM_USE_HOST_PTR, R_U8, half, start.add(x).cast())?;
                let [at, all] = [ORIGIN.as_ptr(), size.as_ptr()];
                cl.queue.enqueue_fill_image(&mut image, pointer(&mut colour), at, all, &[])?;
                let [mut row, mut slice] = [usize::MAX; 2];
                let mut address = null_mut();
                let flags = CL_MAP_READ | CL_MAP_WRITE;
                cl.queue.enqueue_map_image(
                    &image,
                    CL_BLOCKING,
                    flags,
                    at,
                    all,
                    &mut row,
                    &mut slice,
                    &mut address,
                    &[],
                )?;
                assert_eq!((address.cast(), row, slice), (start.add(x), 16, 0));
                mapped.push((image, address));
            }
            assert_eq!(
                std::slice::from_raw_parts(start, 320),
                [[5; 8], [9; 8]].concat().repeat(20)
            );
            for ((image, address), colour) in mapped.iter().zip([5, 9]) {
                address.cast::<u8>().add(16 + 2).write(77);
                cl.queue.enqueue_unmap_mem_object(image.get(), *address, &[])?;
                let mut expected = vec![colour; 160];
                expected[8 + 2] = 77;
                assert_eq!(cl.pixels(image, size)?, expected);
            }
        }
        Ok(())
    });
}

#[device_test]
fn a_kernel_samples_a_copied_image_into_one_that_lies_in_a_sub_buffer(id: &str) {
    on_device(id, |cl| {
        let text = "kernel void k(image2d_t from, const sampler_t sampler, write_only image2d_t to) {
            int2 at = (int2)(get_global_id(0) % 2, get_global_id(0) / 2);
            write_imagef(to, at, read_imagef(from, sampler, (float2)(at.x + 1.0f, at.y + 0.5f))); }";
        let kernel = cl.kernel("", text)?;
        assert_eq!(kernel.get_arg_type_name(2)?, "image2d_t");
        assert_eq!(kernel.get_arg_access_qualifier(2)?, CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
        assert_eq!(kernel.get_arg_address_qualifier(2)?, CL_KERNEL_ARG_ADDRESS_GLOBAL);
        assert_eq!(kernel.get_arg_type_name(1)?, "sampler_t");
        assert_eq!(kernel.get_arg_type_qualifier(1)?, 0);

        let padded =
            cl_image_desc { image_row_pitch: 12, ..descriptor(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1]) };
        let mut values = [2f32, 4.0, f32::NAN, 10.0, 20.0];
        let all = cl.buffer(&[-1f32; 38])?;
        // SAFETY: the values are copied, and the sub-buffer has no host memory.
        let (from, part) = unsafe {
            let from =
                cl.image_in(CL_MEM_COPY_HOST_PTR, [CL_R, CL_FLOAT], padded, pointer(&mut values))?;
            (from, all.create_sub_buffer(0, 32, 6)?)
        };
        assert_eq!(from.row_pitch()?, 12);
        let grey = cl.image(0, [CL_R, CL_FLOAT], cl_image_desc { buffer: part.get(), ..padded })?;
        assert_eq!((grey.buffer()?, grey.offset()?), (part.get(), 0));
        let to =
            cl.image(0, [CL_DEPTH, CL_FLOAT], cl_image_desc { buffer: grey.get(), ..padded })?;
        drop((part, grey));
        // The defaults are normalised coordinates and a border of zeros.
        let properties =
            [CL_SAMPLER_NORMALIZED_COORDS, 0, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0]
                .map(u64::from);
        let sampler = Sampler::create_with_properties(&cl.context, properties.as_ptr())?;
        set(&kernel, 0, &from.get())?;
        set(&kernel, 1, &sampler.get())?;
        set(&kernel, 2, &to.get())?;
        drop(sampler);
        cl.launch(&kernel, 4)?;
        assert_eq!(cl.read(&all, 38)?[31..], [-1.0, 3.0, 2.0, -1.0, 15.0, 10.0, -1.0]);
        Ok(())
    });
}

#[test]
fn wrong_images_are_not_created() {
    on_device("cpu", |cl| {
        let flat = descriptor(CL_MEM_OBJECT_IMAGE2D, [4, 4, 1]);
        let buffer = cl.buffer(&[0u8; 63])?;
        let image = cl.image(CL_MEM_READ_ONLY, RGBA_U8, flat)?;
        let in_image = cl_image_desc { buffer: image.get(), ..flat };
        let sized = |kind, size| (0, R_U8, descriptor(kind, size));
        let cases = [
            ((0, [CL_RGBA, 7], flat), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            ((0, [CL_R, CL_UNORM_SHORT_565], flat), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            ((0, [CL_Rx, CL_FLOAT], flat), CL_IMAGE_FORMAT_NOT_SUPPORTED),
            (sized(CL_MEM_OBJECT_BUFFER, [4, 4, 1]), CL_INVALID_IMAGE_DESCRIPTOR),
            (sized(CL_MEM_OBJECT_IMAGE1D_BUFFER, [4, 1, 1]), CL_INVALID_IMAGE_DESCRIPTOR),
            (sized(CL_MEM_OBJECT_IMAGE2D, [4, 0, 1]), CL_INVALID_IMAGE_SIZE),
            (sized(CL_MEM_OBJECT_IMAGE2D, [usize::MAX, 4, 1]), CL_INVALID_IMAGE_SIZE),
            (sized(CL_MEM_OBJECT_IMAGE3D, [2048; 3]), CL_INVALID_IMAGE_SIZE),
            ((0, R_U8, cl_image_desc { image_row_pitch: 8, ..flat }), CL_INVALID_IMAGE_DESCRIPTOR),
            ((0, R_U8, cl_image_desc { num_mip_levels: 2, ..flat }), CL_INVALID_IMAGE_DESCRIPTOR),
            ((CL_MEM_COPY_HOST_PTR, R_U8, flat), CL_INVALID_HOST_PTR),
            ((0, RGBA_U8, cl_image_desc { buffer: buffer.get(), ..flat }), CL_INVALID_IMAGE_SIZE),
            ((0, [CL_BGRA, CL_UNSIGNED_INT8], in_image), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (
                (0, RGBA_U8, cl_image_desc { image_width: 3, ..in_image }),
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            ((CL_MEM_WRITE_ONLY, RGBA_U8, in_image), CL_INVALID_VALUE),
        ];
        for (index, ((flags, format, descriptor), expected)) in cases.into_iter().enumerate() {
            assert_eq!(code(cl.image(flags, format, descriptor)), expected, "case {index}");
        }
        // Every format that is listed can be created.
        for kind in [CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D] {
            let formats = cl.context.get_supported_image_formats(CL_MEM_READ_WRITE, kind)?;
            assert!(formats.len() > 80);
            for format in formats {
                let format = [format.image_channel_order, format.image_channel_data_type];
                cl.image(0, format, descriptor(kind, [2; 3]))?;
            }
        }
        Ok(())
    });
}

#[test]
fn wrong_uses_of_images_get_their_codes() {
    on_device("cpu", |cl| {
        let flat = descriptor(CL_MEM_OBJECT_IMAGE2D, [4, 4, 1]);
        let image = cl.image(CL_MEM_READ_ONLY, RGBA_U8, flat)?;
        let grey = cl.image(0, R_U8, flat)?;
        let cube = cl.image(0, R_U8, descriptor(CL_MEM_OBJECT_IMAGE3D, [4; 3]))?;
        let buffer = cl.buffer(&[0u8; 64])?;
        let text = "kernel void k(write_only image2d_t a, sampler_t s, global int *x) {}";
        let kernel = cl.kernel("", text)?;
        for wrong in [buffer.get(), cube.get(), null_mut()] {
            assert_eq!(code(set(&kernel, 0, &wrong)), CL_INVALID_MEM_OBJECT);
        }
        assert_eq!(code(set(&kernel, 0, &image.get())), CL_INVALID_ARG_VALUE);
        assert_eq!(code(set(&kernel, 1, &image.get())), CL_INVALID_SAMPLER);
        assert_eq!(code(set(&kernel, 1, &0u32)), CL_INVALID_ARG_SIZE);
        assert_eq!(code(set(&kernel, 2, &image.get())), CL_INVALID_MEM_OBJECT);

        let copy = |from: cl_mem, to: cl_mem, at: [usize; 3], size: [usize; 3]| {
            let [start, at, size] = [ORIGIN.as_ptr(), at.as_ptr(), size.as_ptr()];
            // SAFETY: the library checks the regions.
            let copied = unsafe {
                cl3::command_queue::enqueue_copy_image(
                    cl.queue.get(),
                    from,
                    to,
                    start,
                    at,
                    size,
                    0,
                    null(),
                )
            };
            copied.err().unwrap_or(0)
        };
        let [image, grey] = [image.get(), grey.get()];
        assert_eq!(copy(image, image, [2, 0, 0], [2, 4, 1]), 0);
        assert_eq!(copy(image, image, [1, 1, 0], [2, 2, 1]), CL_MEM_COPY_OVERLAP);
        assert_eq!(copy(image, grey, ORIGIN, [1; 3]), CL_IMAGE_FORMAT_MISMATCH);
        assert_eq!(copy(image, buffer.get(), ORIGIN, [1; 3]), CL_INVALID_MEM_OBJECT);
        for (at, size) in
            [([3, 0, 0], [2, 1, 1]), ([usize::MAX, 0, 0], [1; 3]), (ORIGIN, [1, 1, 2])]
        {
            assert_eq!(copy(grey, cube.get(), at, size), CL_INVALID_VALUE);
        }
        // SAFETY: the library refuses an image in place of a buffer.
        let copied = unsafe {
            cl3::command_queue::enqueue_copy_buffer(
                cl.queue.get(),
                image,
                buffer.get(),
                0,
                0,
                4,
                0,
                null(),
            )
        };
        assert_eq!(copied, Err(CL_INVALID_MEM_OBJECT));
        Ok(())
    });
}
