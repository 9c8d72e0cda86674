//! A table of bytes is read whole where that is safe, so its length and its place must not matter.

use std::{ptr, slice};

use petrary::{Device, Queue, Result};
use test_support::{device_test, kernel};

use super::guarded::{Edge, Guarded};

const ITEMS: usize = 1000;

#[device_test(only(cpu))]
fn a_table_of_any_length_may_lie_next_to_an_unmapped_page(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    for index in ["bytes[i]", "words[i] & 255", "words[i] >> 24"] {
        let text = format!(
            "kernel void k(global uchar *out, global const uchar *table, global const uchar *bytes,
                           global const uint *words, uint len) {{
                int i = get_global_id(0);
                if (bytes[i] < len) out[i] = table[{index}];
            }}"
        );
        let look_up = kernel(device, "", &text)?;
        for (edge, len) in
            [(Edge::Start, 256), (Edge::End, 256), (Edge::Start, 40), (Edge::End, 248)]
        {
            let entries = Vec::from_iter((0..len).map(|at| (at as u8).wrapping_mul(77) ^ 5));
            let memory = Guarded::holding(&entries, edge);
            let start = ptr::with_exposed_provenance::<u8>(memory.address() as usize);
            // SAFETY: the memory holds these bytes, and nothing writes to it.
            let table = unsafe { slice::from_raw_parts(start, len) };
            let indices = Vec::from_iter((0..ITEMS).map(|i| (i * 37) as u8));
            let bytes = device.buffer(&indices)?;
            let words =
                Vec::from_iter(indices.iter().map(|&at| u32::from_le_bytes([at, 1, 2, at])));
            let words = device.buffer(&words)?;
            let out = device.zeros::<u8>(ITEMS)?;
            device.scope(|scope| {
                let table = scope.lend(table)?;
                // SAFETY: the kernel tests each index, and the other buffers hold a value for each
                // work-item.
                unsafe {
                    queue.launch(ITEMS, &look_up, &[&out, &table, &bytes, &words, &(len as u32)])
                }
            })?;
            let expected = indices.iter().map(|&at| *entries.get(usize::from(at)).unwrap_or(&0));
            assert_eq!(queue.read(&out)?, Vec::from_iter(expected), "{index}, {edge:?}, {len}");
        }
    }
    Ok(())
}
