//! Device-side enqueue from OpenCL C, for results that a header in `tests/cases` cannot express.

use petrary::{Device, Error, Queue, Range, Result};
use test_support::{assert_mentions, device_test, error_message, kernel};

/// Runs a body with `out`, a queue `q`, and `NOW` for the flags.
fn run(
    device: &Device,
    queue: &Queue,
    options: &str,
    items: usize,
    words: usize,
    body: &str,
) -> Result<Vec<i32>> {
    let text = format!(
        "#define NOW CLK_ENQUEUE_FLAGS_NO_WAIT\nkernel void k(global int *out) {{ queue_t q = \
         get_default_queue(); {body} }}"
    );
    let kernel = kernel(device, &format!("-cl-std=CL2.0 {options}"), &text)?;
    let out = device.zeros::<i32>(words)?;
    // SAFETY: each body stays within `out`.
    unsafe { queue.launch(Range::from(items), &kernel, &[&out]) }?;
    queue.read(&out)
}

#[device_test]
fn a_full_queue_refuses_the_rest_and_runs_those_that_fit(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let body = "int i = get_global_id(0); out[i] = enqueue_kernel(q, NOW, ndrange_1D(1), ^{ \
        out[i] = 1; });";
    for (options, refusal) in [("", -101), ("-g", -161)] {
        let out = run(device, &queue.with_room_for_children(800), options, 300, 300, body)?;
        let count = |wanted| out.iter().filter(|&&word| word == wanted).count();
        assert_eq!([count(1), count(refusal)], [100, 200]);
    }
    Ok(())
}

#[device_test]
fn children_of_all_sizes_each_see_their_own_range(device: &Device, queue: &Queue) -> Result<()> {
    let body = "size_t parent = get_global_id(0), \
        items = parent == 5 ? 300000 : parent * parent % 301;
        enqueue_kernel(q, NOW, ndrange_1D(parent, items, 0), ^{
            size_t index = get_global_id(0) - get_global_offset(0);
            if (get_global_size(0) == items && get_global_offset(0) == parent \
                && index % 100 < 3) atomic_add(out + parent, 1);
        });";
    let items = |parent: i32| if parent == 5 { 300_000 } else { parent * parent % 301 };
    let expected: Vec<_> = (0..200)
        .map(|parent| (0..items(parent)).filter(|index| index % 100 < 3).count() as i32)
        .collect();
    assert_eq!(run(device, queue, "", 200, 200, body)?, expected);
    Ok(())
}

#[device_test]
fn more_children_than_one_round_or_dispatch_holds(device: &Device, queue: &Queue) -> Result<()> {
    let body = "int i = get_global_id(0); enqueue_kernel(q, NOW, ndrange_1D(1), ^{
        out[i] += 1; if (i % 1000 == 0) enqueue_kernel(get_default_queue(), NOW, ndrange_1D(1), \
            ^{ out[i] += 1; }); });";
    let items = if device.id() == "cpu" { 300_000 } else { 70_000 };
    let out = run(device, queue, "", items, items, body)?;
    assert!(out.iter().enumerate().all(|(i, &word)| word == 1 + i32::from(i % 1000 == 0)));
    Ok(())
}

#[device_test]
fn children_that_can_never_run_are_an_error(device: &Device, queue: &Queue) -> Result<()> {
    let waiting = "clk_event_t gate = create_user_event(), done;
        enqueue_kernel(q, NOW, ndrange_1D(1), 1, &gate, &done, ^{ out[0] = 1; });
        enqueue_kernel(q, NOW, ndrange_1D(1), 1, &done, NULL, ^{ out[0] = 2; });";
    assert_mentions(
        &error_message(run(device, queue, "", 1, 1, waiting)),
        &["2 children", "nothing completes"],
    );
    let outcome =
        run(device, queue, "", 1, 1, &format!("{waiting} set_user_event_status(gate, -7);"));
    assert!(
        matches!(&outcome, Err(Error::Cancelled { message, .. }) if message.contains("-7")),
        "{outcome:?}"
    );
    let greedy = "enqueue_kernel(q, NOW, ndrange_1D(1), ^(local void *p) { *(local int *)p = 1; \
        out[0] = *(volatile local int *)p; }, 1u << 30);";
    assert_mentions(&error_message(run(device, queue, "", 1, 1, greedy)), &["local memory"]);
    Ok(())
}

#[device_test]
fn a_profile_has_two_times_once_its_event_is_done(device: &Device, queue: &Queue) -> Result<()> {
    let body = "clk_event_t done;
        enqueue_kernel(q, NOW, ndrange_1D(1), 0, NULL, &done, ^{
            enqueue_kernel(get_default_queue(), NOW, ndrange_1D(1), ^{ out[0] = 1; });
        });
        capture_event_profiling_info(done, CLK_PROFILING_COMMAND_EXEC_TIME, out + 2);
        enqueue_kernel(q, NOW, ndrange_1D(1), 1, &done, NULL, ^{
            global ulong *times = (global ulong *)(out + 2);
            capture_event_profiling_info(done, CLK_PROFILING_COMMAND_EXEC_TIME, times + 2);
            out[1] = out[0] && 0 < times[0] && times[0] < times[1] && times[2] == times[0] \
                && times[3] == times[1];
        });";
    assert_eq!(run(device, queue, "", 1, 10, body)?[..2], [1, 1]);
    Ok(())
}

#[device_test]
fn captured_pointers_reach_any_of_many_buffers(device: &Device, queue: &Queue) -> Result<()> {
    let params: Vec<_> = (0..10).map(|index| format!("global int *b{index}")).collect();
    let text = format!(
        "constant int steps[] = {{1, 2}}; kernel void k({}) {{
            global int *all[] = {{b0, b1, b2, b3, b4, b5, b6, b7, b8, b9}}, \
                *own = all[get_global_id(0)];
            constant int *step = steps + get_global_id(0) % 2;
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{{ *own += *step; }});
        }}",
        params.join(", ")
    );
    let shared = device.buffer(&[10, 20])?;
    let kernel = kernel(device, "-cl-std=CL2.0", &text)?;
    let mut buffers = (0..8).map(|index| device.buffer(&[index])).collect::<Result<Vec<_>>>()?;
    buffers.extend([shared.slice(1..)?, shared.slice(..1)?]);
    // SAFETY: each buffer has a value.
    unsafe {
        queue.launch(10, &kernel, &buffers.iter().map(|buffer| buffer as _).collect::<Vec<_>>())
    }?;
    let found =
        buffers.iter().map(|buffer| Ok(queue.read(buffer)?[0])).collect::<Result<Vec<_>>>()?;
    assert_eq!(found, [1, 3, 3, 5, 5, 7, 7, 9, 21, 12]);
    Ok(())
}
