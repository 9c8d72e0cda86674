//! The mask of a comparison with an id is computed in scalars, also where the id wraps around.

use petrary::{Device, Queue, Result};
use test_support::{device_test, kernel};

const ITEMS: u32 = 128;

/// A condition in OpenCL C, and the same on the host.
type Guard = (&'static str, fn(u32, u32) -> bool);

const GUARDS: [Guard; 9] = [
    ("x < limit", |x, limit| x < limit),
    ("x <= limit", |x, limit| x <= limit),
    ("x > limit", |x, limit| x > limit),
    ("x != limit", |x, limit| x != limit),
    ("(int)x < (int)limit", |x, limit| (x as i32) < limit as i32),
    ("(int)x >= (int)limit", |x, limit| x as i32 >= limit as i32),
    ("(int)x > (int)limit", |x, limit| x as i32 > limit as i32),
    ("x < 7", |x, _| x < 7),
    ("x < x + limit", |x, limit| x < x.wrapping_add(limit)),
];

#[device_test(only(cpu))]
fn each_lane_takes_the_right_branch(device: &Device, queue: &Queue) -> Result<()> {
    let near = |distances: &[i32]| {
        let around = |center: u32| distances.iter().map(move |&by| center.wrapping_add_signed(by));
        Vec::from_iter(around(0).chain(around(1 << 31)))
    };
    let mut out = device.zeros::<u32>(ITEMS as usize)?;
    for (condition, holds) in GUARDS {
        let text = format!(
            "kernel void k(global uint *out, uint start, uint limit) {{
                uint x = start + (uint)get_global_id(0);
                if ({condition}) out[get_global_id(0)] = 1;
            }}"
        );
        let guarded = kernel(device, "", &text)?;
        for start in near(&[-200, -64, -41, 0]) {
            for limit in near(&[-33, -10, -9, -1, 0, 1, 23, 31, 32, 500]) {
                queue.fill(&mut out, 0)?;
                // SAFETY: the buffer holds a word for each work-item.
                unsafe { queue.launch(ITEMS as usize, &guarded, &[&out, &start, &limit]) }?;
                let expected = (0..ITEMS).map(|id| holds(start.wrapping_add(id), limit).into());
                let expected: Vec<u32> = expected.collect();
                assert_eq!(queue.read(&out)?, expected, "{condition}, from {start} to {limit}");
            }
        }
    }
    Ok(())
}
