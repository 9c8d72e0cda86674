//! Other compilers' code, and other libraries' memory.

#[cfg(feature = "wgpu-31")]
mod wgpu;

use petrary::{Device, Local, Named, Queue, Range, Result, Source, block};
use test_support::{assert_mentions, device_test, error_message, glslang};

#[device_test]
fn ptx_launches_between_blocks(device: &Device, queue: &Queue) -> Result<()> {
    let built = device.build(&Source::new("kernels.ptx", include_str!("kernels.ptx")));
    if !device.id().starts_with("cuda") {
        assert_mentions(&error_message(built), &["PTX", "`cuda`"]);
        return Ok(());
    }
    let program = built?;
    assert_eq!(program.kernel_names().collect::<Vec<_>>(), ["saxpy", "reverse"]);
    let saxpy = program.kernel("saxpy")?;
    let reverse = program.kernel("reverse")?;
    let x = device.buffer(&[9.0f32, 1.0, 2.0, 3.0, 4.0])?.slice(1..)?;
    let mut y = device.zeros::<f32>(4)?;
    queue.enqueue(4, block!(|i| y[i] = 10.0))?;
    // SAFETY: the buffers have a value for each work-item.
    unsafe {
        queue.launch(
            Range::from(4).in_groups_of(2),
            &saxpy,
            &[&y, &2.0f32, &Named("n", &-1), &Named("x", &x)],
        )?;
        queue.launch(4, &reverse, &[&y, &Local::<u32>::new(4)])?;
        assert_mentions(
            &error_message(queue.launch(4, &saxpy, &[&y, &2, &x, &1])),
            &["`a`", ".f32", "i32"],
        );
        assert_mentions(
            &error_message(queue.launch(4, &saxpy, &[&y, &2.0f32, &x, &x])),
            &["`n`", "a buffer"],
        );
        assert_mentions(
            &error_message(queue.launch(
                Range::from(2).starting_at(2),
                &saxpy,
                &[&y, &2.0f32, &x, &1],
            )),
            &["zero"],
        );
    }
    queue.enqueue(4, block!(|i| y[i] += 0.5))?;
    assert_eq!(queue.read(&y)?, [17.5, 15.5, 13.5, 11.5]);
    Ok(())
}

#[device_test(only(cuda))]
fn the_kernels_of_a_ptx_program_share_its_variables_with_no_other_program(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let source = Source::new("variables.ptx", include_str!("variables.ptx"));
    let first = device.build(&source)?;
    let second = device.build(&source)?;
    let outs = [device.zeros::<u32>(1)?, device.zeros::<u32>(1)?];
    // SAFETY: `get` writes one value. Nothing but the variable orders the launches, and no
    // kernel is kept.
    unsafe {
        queue.launch(1, &first.kernel("put")?, &[&42u32])?;
        queue.launch(1, &first.kernel("get")?, &[&outs[0]])?;
        queue.launch(1, &second.kernel("get")?, &[&outs[1]])?;
    }
    assert_eq!([queue.read(&outs[0])?, queue.read(&outs[1])?], [[42], [7]]);
    Ok(())
}

#[device_test]
fn glslangs_spirv_launches_between_blocks(device: &Device, queue: &Queue) -> Result<()> {
    for version in ["vulkan1.0", "vulkan1.2"] {
        let Some(code) = glslang(include_str!("saxpy.comp"), version) else { continue };
        let built = device.build(&Source::new("saxpy.spv", code.clone()));
        let kernel = built?.kernel("main")?;
        let extra = device.buffer(&[0.0f32, 0.0, 0.0, 100.0])?;
        let long = device.buffer(&Vec::from_iter((0..68).map(|i| i as f32)))?;
        let mut y = device.zeros::<f32>(4)?;
        let x = long.slice(64..)?;
        let [a, n] = [Named("a", &2.0f32), Named("n", &-128)];
        queue.enqueue(4, block!(|i| y[i] = 0.5))?;
        // SAFETY: the buffers have a value for each work-item.
        unsafe {
            queue.launch(4, &kernel, &[&y, &x, &extra, &a, &n])?;
            let mut sequence = queue.sequence();
            sequence.launch(
                Range::from(4).in_groups_of(4),
                &kernel,
                &[&y, &n, &a, &Named("extra", &extra), &Named("x", &x)],
            )?;
            sequence.replay()?;
            let refused = |range, x: &dyn petrary::Argument| {
                error_message(queue.launch(range, &kernel, &[&y, x, &extra, &a, &n]))
            };
            assert_mentions(&refused(Range::from(4), &device.zeros::<u8>(16)?), &["`x`", "f32"]);
            if device.id().starts_with("vulkan") {
                assert_mentions(&refused(Range::from(4), &long.slice(1..)?), &["`x`", "256"]);
            }
            assert_mentions(
                &refused(Range::from([2, 2]).in_groups_of([2, 2]), &x),
                &["groups of 2x1x1"],
            );
            assert_mentions(&refused(Range::from(3), &x), &["does not divide"]);
        }
        assert_eq!(queue.read(&y)?, [600.5, 604.5, 608.5, 612.5]);
        // A truncated or damaged module may give an error, but never a crash. The other devices
        // share one reader.
        if !["cpu", "vulkan"].contains(&test_support::driver_of(device.id())) {
            continue;
        }
        for at in (4..code.len()).step_by(4) {
            assert!(device.build(&Source::new("cut.spv", &code[..at])).is_err());
            let mut damaged = code.clone();
            damaged[at..at + 4].fill(0xff);
            _ = device.build(&Source::new("damaged.spv", damaged));
        }
    }
    Ok(())
}

#[device_test]
fn arguments_by_name_are_checked(device: &Device, queue: &Queue) -> Result<()> {
    let kernel = test_support::kernel(
        device,
        "",
        "kernel void k(global int *out, int a, int b) { *out = a - b; }",
    )?;
    let out = device.zeros::<i32>(1)?;
    let [a, b] = [Named("a", &5), Named("b", &3)];
    // SAFETY: the kernel writes one value.
    let launch =
        |arguments: &[&dyn petrary::Argument]| unsafe { queue.launch(1, &kernel, arguments) };
    assert_mentions(&error_message(launch(&[&out, &a])), &["no argument for `b`"]);
    assert_mentions(&error_message(launch(&[&out, &1, &a, &b])), &["`a`", "two arguments"]);
    assert_mentions(
        &error_message(launch(&[&out, &a, &Named("c", &1)])),
        &["`c`", "`out`, `a`, `b`"],
    );
    assert_mentions(&error_message(launch(&[&a, &out, &b])), &["before"]);
    assert_mentions(&error_message(launch(&[&out, &a, &Named("b", &1.0f32)])), &["`b`", "f32"]);
    launch(&[&b, &Named("out", &out), &a])?;
    assert_eq!(queue.read(&out)?, [2]);
    Ok(())
}
