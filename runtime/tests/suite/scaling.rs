//! Long sequences, large captures and files of many kernels give the right results, and take
//! linear work.
//!
//! The scheduler's share of a sequence is tested at a far larger size in `src/sequence`, and the
//! compiler's share of a file in `src/program/unit.rs`.

use petrary::{Buffer, Device, Result, Source, block, enqueue};
use test_support::device_test;

const STEPS: usize = 2_000;
const CAPTURED: usize = 1_000;

/// Replays two runs of independent steps twice. The second run depends on the first, so each buffer
/// goes from 0 to 1, 3, 4 and 12.
fn replay_two_runs(device: &Device, buffers: &mut [Buffer<u32>]) -> Result<()> {
    let shared = device.buffer(&[1u32])?;
    let mut sequence = device.queue()?.sequence();
    for x in buffers.iter_mut() {
        sequence.enqueue(1, block!(|i| x[i] += shared[0]))?;
    }
    for x in buffers.iter_mut() {
        sequence.enqueue(1, block!(|i| x[i] *= 3))?;
    }
    sequence.replay()?;
    sequence.replay()?.wait()
}

#[device_test]
fn long_runs_of_steps_on_separate_buffers_keep_their_order(device: &Device) -> Result<()> {
    let mut buffers = (0..STEPS).map(|_| device.buffer(&[0])).collect::<Result<Vec<_>>>()?;
    replay_two_runs(device, &mut buffers)?;
    let queue = device.queue()?;
    for buffer in &buffers {
        assert_eq!(queue.read(buffer)?, [12]);
    }
    Ok(())
}

#[device_test]
fn long_runs_of_steps_on_slices_keep_their_order(device: &Device) -> Result<()> {
    let all = device.zeros::<u32>(2 * STEPS)?;
    let even_slices = (0..STEPS).rev().map(|step| all.slice(2 * step..2 * step + 1));
    replay_two_runs(device, &mut even_slices.collect::<Result<Vec<_>>>()?)?;
    assert_eq!(device.queue()?.read(&all)?, [12, 0].repeat(STEPS));
    Ok(())
}

/// Each kernel is compiled without the others' variables, and must still find its own.
#[device_test]
fn kernels_of_a_large_file_find_their_variables(device: &Device) -> Result<()> {
    const KERNELS: u32 = 200;
    let kernel = |n: u32| {
        let align = 1 << (n % 7);
        format!(
            "constant uchar c{n}[] __attribute__((aligned({align}))) = {{ 0, {n}, 0 }};
            constant uint d{n}[] = {{ 0, 1000 * {n} }};
            kernel void k{n}(global uint *x) {{
                local uint y[2];
                y[*x] = c{n}[*x] + d{n}[*x];
                total += y[1] + listed[*x][*x];
                *x = total;
            }}\n"
        )
    };
    let text = format!(
        "constant uint unused[] = {{ 9 }}, first[] = {{ 0, 1 }}, second[] = {{ 0, 500 }};
        constant uint *constant listed[] = {{ first, second }};
        global uint total = 0; {}",
        (0..KERNELS).map(kernel).collect::<String>()
    );
    let program = device.build(&Source::new("many.cl", text).options("-cl-std=CL2.0"))?;
    let queue = device.queue()?;
    let mut total = 0;
    for n in [0, 1, 6, 101, KERNELS - 1] {
        let x = device.buffer(&[1u32])?;
        // SAFETY: every index is 1, and every array is longer than that.
        unsafe { queue.launch(1, &program.kernel(&format!("k{n}"))?, &[&x]) }?;
        total += 1001 * n + 500;
        assert_eq!(queue.read(&x)?, [total]);
    }
    Ok(())
}

#[petrary::device]
fn copy_in_child(_: usize, values: [u32; CAPTURED], out: &mut [u32]) {
    enqueue(CAPTURED, |i| out[i] = values[i]);
}

/// Returns a kernel whose child captures an array. The parent changes the array after the capture.
fn opencl_parent() -> Source {
    let text = "
        typedef struct { uint v[N]; } Values;
        kernel void copy_in_child(global uint *out) {
            Values values;
            for (int i = 0; i < N; i++) values.v[i] = i + out[0];
            void (^child)(void) = ^{ out[get_global_id(0)] = values.v[get_global_id(0)]; };
            for (int i = 0; i < N; i++) values.v[i] = 0;
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(N), child);
        }";
    Source::new("parent.cl", text).options("-cl-std=CL2.0").define("N", CAPTURED)
}

#[device_test(only(cpu, cuda))]
fn a_child_gets_every_value_of_a_large_capture(device: &Device) -> Result<()> {
    let queue = device.queue()?;
    let values: [u32; CAPTURED] = std::array::from_fn(|index| index as u32);

    let mut out = device.zeros::<u32>(CAPTURED)?;
    queue.enqueue(1, block!(|| copy_in_child(0, values, &mut out)))?;
    assert_eq!(queue.read(&out)?, values);

    let out = device.zeros::<u32>(CAPTURED)?;
    let kernel = device.build(&opencl_parent())?.kernel("copy_in_child")?;
    // SAFETY: the child writes one value for each element of `out`.
    unsafe { queue.launch(1, &kernel, &[&out]) }?;
    assert_eq!(queue.read(&out)?, values);
    Ok(())
}

/// Register allocation takes quadratic time if all the captures are live at once.
#[test]
fn a_large_capture_is_copied_a_few_values_at_a_time() -> Result<()> {
    for source in [petrary::kernel!(copy_in_child)?, opencl_parent()] {
        let ptx = source.compile(&"ptx:sm_90".parse()?, None)?.code;
        let ptx = String::from_utf8(ptx).unwrap();
        let loads_between_stores = ptx.split("st.").map(|text| text.matches("ld.").count());
        assert!(ptx.matches("ld.").count() >= CAPTURED / 4, "{source:?}");
        assert!(loads_between_stores.max() < Some(32), "{source:?}");
    }
    Ok(())
}
