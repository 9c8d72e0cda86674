//! Buffers: mapping, rectangular copies, null arguments and error codes.

use std::ptr::null_mut;

use opencl3::error_codes::*;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use test_support::device_test;

use crate::{code, on_device, set};

#[device_test]
fn lent_memory_is_where_a_buffer_and_its_parts_are_mapped(id: &str) {
    on_device(id, |cl| {
        let mut host = Vec::from_iter(0..64);
        let mut mapped = null_mut();
        let kernel = cl.kernel("", "kernel void k(global int *x) { x[get_global_id(0)] *= 2; }")?;
        // SAFETY: the vector outlives the buffers, and is used only while it is mapped.
        unsafe {
            let all = Buffer::<i32>::create(
                &cl.context,
                CL_MEM_USE_HOST_PTR,
                64,
                host.as_mut_ptr().cast(),
            )?;
            assert_eq!(code(all.create_sub_buffer(0, 1, 8)), CL_MISALIGNED_SUB_BUFFER_OFFSET);
            let part = all.create_sub_buffer(0, 32, 8)?;
            set(&kernel, 0, &part.get())?;
            cl.launch(&kernel, 8)?;
            cl.queue.enqueue_map_buffer(
                &part,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                4,
                8,
                &mut mapped,
                &[],
            )?;
            assert_eq!(
                (mapped.cast_const(), mapped.cast::<[i32; 2]>().read()),
                (host.as_ptr().add(33).cast(), [66, 68])
            );
            mapped.cast::<i32>().write(-1);
            cl.queue.enqueue_unmap_mem_object(part.get(), mapped, &[])?;
            assert_eq!(
                code(cl.queue.enqueue_unmap_mem_object(part.get(), mapped, &[])),
                CL_INVALID_VALUE
            );
            assert_eq!(cl.read(&all, 42)?[31..], [31, 64, -1, 68, 70, 72, 74, 76, 78, 40, 41]);
        }
        Ok(())
    });
}

/// Returns the offset of each byte of a rectangle.
pub fn rectangle(
    origin: [usize; 3],
    [width, height, depth]: [usize; 3],
    [row, slice]: [usize; 2],
) -> Vec<usize> {
    let rows = (0..depth)
        .flat_map(|z| (0..height).map(move |y| (origin[2] + z) * slice + (origin[1] + y) * row));
    rows.flat_map(|start| start + origin[0]..start + origin[0] + width).collect()
}

#[device_test]
fn rectangles_of_few_and_of_many_rows_go_there_and_back(id: &str) {
    const BYTES: usize = 6000;
    on_device(id, |cl| {
        let source = Vec::from_iter((0..BYTES).map(|index| (index % 251) as u8 + 1));
        let places = [
            ([4, 1, 0], [24, 24 * 40]),
            ([8, 2, 1], [20, 20 * 50]),
            ([0, 0, 2], [16, 16 * 45]),
            ([3, 0, 1], [17, 680]),
        ];
        for region in [[5, 3, 2], [12, 30, 3], [7, 33, 1]] {
            let mut a = cl.buffer(&[0u8; BYTES])?;
            let mut b = cl.buffer(&[0u8; BYTES])?;
            let mut found = vec![0u8; BYTES];
            let [from, first, second, to] = &places;
            let from_host = source.as_ptr().cast_mut().cast();
            let to_host = found.as_mut_ptr().cast();
            let size = region.as_ptr();
            let [p, q, r, s] = places.each_ref().map(|(origin, _)| origin.as_ptr());
            let [a_row, a_slice] = first.1;
            let [b_row, b_slice] = second.1;
            // SAFETY: each rectangle lies within its memory, and the last command blocks.
            unsafe {
                let queue = &cl.queue;
                queue.enqueue_write_buffer_rect(
                    &mut a,
                    CL_NON_BLOCKING,
                    q,
                    p,
                    size,
                    a_row,
                    a_slice,
                    from.1[0],
                    from.1[1],
                    from_host,
                    &[],
                )?;
                queue.enqueue_copy_buffer_rect(
                    &a,
                    &mut b,
                    q,
                    r,
                    size,
                    a_row,
                    a_slice,
                    b_row,
                    b_slice,
                    &[],
                )?;
                queue.enqueue_read_buffer_rect(
                    &b,
                    CL_BLOCKING,
                    r,
                    s,
                    size,
                    b_row,
                    b_slice,
                    to.1[0],
                    to.1[1],
                    to_host,
                    &[],
                )?;
            }
            let spread = |(origin, pitches)| {
                let mut bytes = vec![0; BYTES];
                let pairs = rectangle(origin, region, pitches)
                    .into_iter()
                    .zip(rectangle(from.0, region, from.1));
                for (to, from) in pairs {
                    bytes[to] = source[from];
                }
                bytes
            };
            assert!(
                [cl.read(&a, BYTES)?, cl.read(&b, BYTES)?, found]
                    == [*first, *second, *to].map(spread),
                "{region:?}"
            );
        }
        Ok(())
    });
}

#[device_test]
fn a_null_argument_is_a_null_pointer(id: &str) {
    on_device(id, |cl| {
        let text = "kernel void k(global int *out, global int *a, constant int *b) {
            out[0] = a ? *a : -1; out[1] = b == 0 ? -1 : *b; }";
        let kernel = cl.kernel("", text)?;
        let out = cl.buffer(&[0; 2])?;
        let seven = cl.buffer(&[7])?;
        for (a, b, expected) in
            [(null_mut(), seven.get(), [-1, 7]), (seven.get(), null_mut(), [7, -1])]
        {
            (0..)
                .zip([out.get(), a, b])
                .try_for_each(|(index, buffer)| set(&kernel, index, &buffer))?;
            cl.launch(&kernel, 1)?;
            assert_eq!(cl.read(&out, 2)?, expected);
        }
        Ok(())
    });
}

#[test]
fn mistakes_get_their_codes() {
    on_device("cpu", |cl| {
        let kernel = cl.kernel("", "kernel void k(global int *x) {}")?;
        let mut buffer = cl.buffer(&[0u8; 256])?;
        assert_eq!(code(cl.launch(&kernel, 1)), CL_INVALID_KERNEL_ARGS);
        assert_eq!(code(set(&kernel, 0, &0u32)), CL_INVALID_ARG_SIZE);
        assert_eq!(code(set(&kernel, 0, &cl.context.get())), CL_INVALID_MEM_OBJECT);
        let released = cl.buffer(&[0])?.get();
        assert_eq!(code(set(&kernel, 0, &released)), CL_INVALID_MEM_OBJECT);
        // SAFETY: the library rejects all of these calls.
        unsafe {
            let part = buffer.create_sub_buffer(0, 128, 128)?;
            assert_eq!(
                code(cl.queue.enqueue_copy_buffer(&part, &mut buffer, 0, 120, 16, &[])),
                CL_MEM_COPY_OVERLAP
            );
            assert_eq!(
                code(cl.queue.enqueue_write_buffer(
                    &mut buffer,
                    CL_BLOCKING,
                    usize::MAX,
                    &[1, 2],
                    &[]
                )),
                CL_INVALID_VALUE
            );
            assert_eq!(
                code(cl.queue.enqueue_fill_buffer(&mut buffer, &[1, 2, 3], 0, 6, &[])),
                CL_INVALID_VALUE
            );
            let hidden = Buffer::<u8>::create(&cl.context, CL_MEM_HOST_NO_ACCESS, 4, null_mut())?;
            assert_eq!(
                code(cl.queue.enqueue_read_buffer(&hidden, CL_BLOCKING, 0, &mut [0], &[])),
                CL_INVALID_OPERATION
            );
            assert_eq!(
                code(Buffer::<u8>::create(&cl.context, 0, usize::MAX, null_mut())),
                CL_INVALID_BUFFER_SIZE
            );
        }
        assert_eq!(cl.read(&buffer, 256)?, [0; 256]);
        Ok(())
    });
}
