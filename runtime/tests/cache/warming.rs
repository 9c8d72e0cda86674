//! Warming in the background.

use std::time::Duration;

use petrary::cache::{self, Status, Warmup};
use petrary::{Device, Local, Range, Source, block};
use test_support::{device_test, glslang, skip};

use crate::{alone, alone_with, kernel, stored_by, storing};

#[test]
#[cfg(unix)]
fn a_program_goes_on_while_it_is_warmed() {
    let Some(folder) = alone(|_, _| {}) else { return };
    let device = Device::open("cpu").unwrap();
    let pipe = folder.path().join("slow.cl");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let warmup = Warmup::new()
        .device(&device)
        .path(&pipe)
        .source(storing(1))
        .source(Source::new("bad.cl", "?"));
    let warming = warmup.threads(2).start();
    assert_eq!(stored_by(&device, &kernel(&device, 1)), 1);
    while warming.progress() != (2, 3) {
        assert!(!warming.wait_for(Duration::from_millis(1)));
    }
    std::fs::write(pipe, "kernel void slow() {}").unwrap();
    let statuses = Vec::from_iter(warming.wait().into_iter().map(|outcome| outcome.status));
    assert!(
        matches!(statuses[..], [Status::Built, Status::Built | Status::Cached, Status::Failed(_)]),
        "{statuses:?}"
    );
    assert_eq!([cache::statistics().compiled, cache::statistics().from_memory], [2, 1]);
}

#[test]
fn dropping_a_warm_up_ends_it() {
    let Some(_folder) = alone(|_, _| {}) else { return };
    drop(
        (0..10_000)
            .map(storing)
            .fold(Warmup::new().device(&Device::open("cpu").unwrap()), Warmup::source)
            .start(),
    );
    assert!(cache::statistics().compiled < 10_000);
}

const TILES: &str = "kernel void k(global int *a, global int *b, global int *c, local int *tile) {
    tile[get_local_id(0)] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    b[get_global_id(0)] = c[0] + tile[0];
}";

/// Makes launches whose groups, local memory, aliased buffers and children a warm-up could not
/// guess.
fn launch_all(device: &Device) -> petrary::Result<()> {
    let queue = device.queue()?;
    let mut x = device.zeros::<i32>(10)?;
    let y = device.zeros::<i32>(10)?;
    queue.enqueue([5, 2], block!(|column, row| x[5 * row + column] = 1))?;
    let tiles =
        device.build(&Source::new("tiles.cl", TILES).options("-cl-std=CL2.0"))?.kernel("k")?;
    let parent = Source::new("parent.cl", include_str!("../cases/enqueue-local-sizes.cl"))
        .options("-cl-std=CL2.0");
    // SAFETY: the buffers have a value for each work-item, and the tile one for each of a group.
    unsafe {
        queue.launch(
            Range::from(10).in_groups_of(4),
            &tiles,
            &[&x, &y, &x, &Local::<i32>::new(4)],
        )?;
        queue.launch(
            Range::from(3).in_groups_of(3),
            &device.build(&parent)?.kernel("k")?,
            &[&x],
        )?;
    }
    assert_eq!((queue.read(&y)?, &queue.read(&x)?[..3]), (vec![2; 10], &[103, 210, 321][..]));
    Ok(())
}

#[device_test]
fn after_a_warm_up_from_a_recording_neither_petrary_nor_a_driver_compiles(id: &str) {
    let Some(folder) = alone_with(&[("PETRARY_DEVICE", id)], |settings, folder| {
        settings.recording = Some(folder.path().join("run"));
    }) else {
        return;
    };
    launch_all(&Device::open("cpu").unwrap()).unwrap();
    let device = Device::open(id).unwrap();
    let outcomes = Warmup::new().path(folder.path().join("run")).device(&device).start().wait();
    assert!(
        outcomes.iter().all(|outcome| matches!(outcome.status, Status::Built | Status::Cached)),
        "{outcomes:#?}"
    );
    let counts = || {
        let statistics = cache::statistics();
        [statistics.parsed, statistics.compiled, statistics.driver_compiled]
    };
    let before = counts();
    launch_all(&device).unwrap();
    assert_eq!(counts(), before);
}

#[test]
fn another_compilers_spirv_is_loaded_as_it_was_launched() {
    let Some(folder) =
        alone(|settings, folder| settings.recording = Some(folder.path().join("run")))
    else {
        return;
    };
    let Ok(device) = Device::open("vulkan") else {
        return skip("there is no Vulkan device");
    };
    let shader = "#version 450\nlayout(local_size_x_id = 0) in; layout(binding = 0) buffer X { \
        uint x; }; void main() { x = gl_WorkGroupSize.x; }";
    let Some(code) = glslang(shader, "vulkan1.2") else { return };
    let source = Source::new("size.spv", code);
    let status =
        |warmup: Warmup, device: &Device| warmup.device(device).start().wait().remove(0).status;
    assert!(matches!(status(Warmup::new().source(source.clone()), &device), Status::Skipped(_)));
    let launch = |device: &Device| {
        let queue = device.queue().unwrap();
        let x = device.zeros::<u32>(1).unwrap();
        let kernel = device.build(&source).unwrap().kernel("main").unwrap();
        // SAFETY: the shader writes one value.
        unsafe { queue.launch(Range::from(6).in_groups_of(6), &kernel, &[&x]) }.unwrap();
        assert_eq!(queue.read(&x).unwrap(), [6]);
    };
    launch(&device);

    // Closing the device unloads its kernels.
    drop(device);
    let device = Device::open("vulkan").unwrap();
    let recording = || Warmup::new().path(folder.path().join("run"));
    let loads = || cache::statistics().driver_compiled + cache::statistics().driver_from_disk;
    assert!(matches!(status(recording(), &device), Status::Built | Status::Cached));
    assert_eq!(loads(), 2);
    launch(&device);
    assert_eq!(loads(), 2);

    // Any other device compiles the shader itself.
    let cpu = Device::open("cpu").unwrap();
    assert!(matches!(status(recording(), &cpu), Status::Built));
    let compiled = cache::statistics().compiled;
    launch(&cpu);
    assert_eq!(cache::statistics().compiled, compiled);
}
