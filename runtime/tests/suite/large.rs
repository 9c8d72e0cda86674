//! Kernels so large that the CPU back end changes its strategy.

use petrary::Device;
use test_support::{device_test, kernel};

#[device_test(only(cpu))]
fn hundreds_of_values_live_across_hundreds_of_branches(device: &Device) -> petrary::Result<()> {
    const COUNT: u32 = 400;
    let each = |line: fn(u32) -> String| (0..COUNT).map(line).collect::<String>();
    let text = format!(
        "kernel void k(global uint *out) {{ uint i = get_global_id(0), x = out[i], r = 0; {}
            for (uint round = 0; round < i % 3; round++) {{ {} }}
            {} out[i] += r; }}",
        each(|n| format!(
            "{} v{n} = x * {n};",
            ["uint", "uchar", "ulong", "float"][n as usize % 4]
        )),
        each(|n| format!("if (x == {n}) out[i] += v{n};")),
        each(|n| format!("r = r * 3 + (uint)v{n};")),
    );
    let expected = |i: u32| {
        let value = |n: u32| if n % 4 == 1 { i * n % 256 } else { i * n };
        (0..COUNT)
            .fold(0u32, |r, n| r.wrapping_mul(3).wrapping_add(value(n)))
            .wrapping_add(i + i % 3 * value(i))
    };
    let out = device.buffer(&(0..50).collect::<Vec<u32>>())?;
    let queue = device.queue()?;
    // SAFETY: each work-item accesses only its own element.
    unsafe { queue.launch(50, &kernel(device, "", &text)?, &[&out]) }?;
    assert_eq!(queue.read(&out)?, (0..50).map(expected).collect::<Vec<_>>());
    Ok(())
}
