//! A program runs the same variants whether it compiles them, or starts from a cache that was
//! warmed.

use std::path::Path;

use petrary::cache::{self, Status, Warmup};
use petrary::image::{ImageFormat, ImageLayout};
use petrary::{Buffer, Device, Range, Source, block, group};
use serde_json::Value;
use test_support::{device_test, run_child_process};

/// Tells the child process what to do: `record` a large run on `cpu`, `warm`, `warm for TARGET`, or
/// run a number of work-items.
const ROLE: &str = "PETRARY_TEST_ROLE";
/// Enough work-items for a variant.
const LARGE: &str = "16384";
/// A captured value that a check depends on.
const SHIFT: usize = 76_543;

/// Launches two blocks, OpenCL C and a sequence. Nothing may be compiled if the cache is
/// `required`.
fn program(device: &Device, items: usize) -> petrary::Result<()> {
    let queue = device.queue()?;
    let x = device.buffer(&Vec::from_iter(0..(items + SHIFT) as u32))?;
    let mut y = device.zeros::<u32>(items)?;
    let shift = SHIFT;
    queue.enqueue(items, block!(|i| y[i] = x[i + shift]))?;
    let reverse = block!(|i| {
        let mut row = group::shared::<[u32; 64]>();
        let [place, ..] = group::local_id();
        row[place] = y[i];
        // Each kind of loop ends after a fault in its own way, and the proofs about each must carry
        // over to another device.
        while group::any(row[place] % 2 == 2) {
            group::barrier();
        }
        group::barrier();
        let mut value = row[63 - place];
        while value < 2 {
            value = x[value as usize];
        }
        for k in 0..value as usize / (2 * shift) {
            value += x[k];
        }
        y[i] = value;
    });
    queue.enqueue(Range::from(items).in_groups_of(64), reverse)?;
    let text = "kernel void k(global uint *y) { y[get_global_id(0)] += get_local_size(0); }";
    let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    // SAFETY: the buffer has a value for each work-item.
    unsafe { queue.launch(Range::from(items).in_groups_of(32), &kernel, &[&y]) }?;
    let mut sequence = queue.sequence();
    sequence.enqueue(items, block!(|i| y[i] += x[i]))?;
    sequence.replay()?;
    assert!(queue.read(&y)?.into_iter().eq((0..items).map(|i| ((i ^ 63) + SHIFT + 32 + i) as u32)));
    read_images(device, items)?;
    if device.limits().svm {
        copy_through_svm(device, &y)?;
    }
    assert!(
        std::env::var("PETRARY_CACHE").unwrap() != "required" || cache::statistics().compiled == 0
    );
    Ok(())
}

/// Launches a kernel with an image, in a large range and in a small one with another format.
fn read_images(device: &Device, items: usize) -> petrary::Result<()> {
    let queue = device.queue()?;
    let text = "kernel void k(image2d_t image, global float *out) {
        out[get_global_id(0)] = read_imagef(image, (int2)0).x;
    }";
    let kernel = device.build(&Source::new("image.cl", text))?.kernel("k")?;
    let out = device.zeros::<f32>(items)?;
    for (format, items, red) in [(ImageFormat::R32F, items, 0.5), (ImageFormat::RGBA8, 1, 0.0)] {
        let image = device.image(ImageLayout::new_2d(format, 1, 1), &[0.5f32])?;
        // SAFETY: the buffer has a value for each work-item.
        unsafe { queue.launch(items, &kernel, &[&image, &out]) }?;
        assert_eq!(queue.read(&out)?[0], red);
    }
    Ok(())
}

/// Launches a kernel that needs code of its own for shared virtual memory, except on `cpu`.
fn copy_through_svm(device: &Device, values: &Buffer<u32>) -> petrary::Result<()> {
    let queue = device.queue()?;
    let text = "kernel void k(global uint *from, ulong to) { *(global uint *)to = *from; }";
    let kernel = device.build(&Source::new("svm.cl", text))?.kernel("k")?;
    let copy = device.svm_buffer::<u32>(1)?;
    let address = copy.svm_pointer().unwrap().addr() as u64;
    // SAFETY: both buffers hold a value.
    unsafe { queue.reaching([&copy])?.launch(1, &kernel, &[values, &address]) }?;
    assert_eq!(queue.read(&copy)?, queue.read(&values.slice(..1)?)?);
    Ok(())
}

/// Does what [`ROLE`] asks for, and returns whether that variable is set.
fn has_played() -> bool {
    let Ok(role) = std::env::var(ROLE) else { return false };
    if role == "record" {
        program(&Device::open("cpu").unwrap(), LARGE.parse().unwrap()).unwrap();
        return true;
    }
    if let Ok(items) = role.parse() {
        program(&Device::best().unwrap(), items).unwrap();
        return true;
    }
    let warmup = Warmup::new()
        .path(Path::new(&std::env::var("PETRARY_CACHE_DIR").unwrap()).with_file_name("run.jsonl"));
    let warmup = match role.strip_prefix("warm for ") {
        Some(target) => warmup.target(target.parse().unwrap()),
        None => warmup,
    };
    for outcome in warmup.start().wait() {
        assert!(matches!(outcome.status, Status::Built | Status::Cached), "{outcome:?}");
    }
    true
}

struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Runs a child process, and returns how many launches took a variant. With the cache off, the
    /// child writes a recording.
    fn run(&self, role: &str, device: &str, mode: &str) -> u64 {
        let recording = if mode == "off" { self.path("run.jsonl") } else { String::new() };
        std::fs::write(self.path("timeline.json"), "").unwrap();
        run_child_process(&[
            (ROLE, role),
            ("PETRARY_DEVICE", device),
            ("PETRARY_CACHE", mode),
            ("PETRARY_CACHE_DIR", &self.path("cache")),
            ("PETRARY_RECORD", &recording),
            ("PETRARY_TRACE", &self.path("timeline.json")),
        ]);
        let timeline = std::fs::read_to_string(self.path("timeline.json")).unwrap();
        let events = timeline
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line.strip_suffix(',')?).ok());
        let variants = |event: Value| {
            u64::from(event["args"]["variant"] == true)
                + event["args"]["variants"].as_u64().unwrap_or(0)
        };
        events.filter(|event| event["ph"] == "X").map(variants).sum()
    }
}

#[device_test]
fn a_recording_from_cpu_warms_the_variants(id: &str) {
    if has_played() {
        return;
    }
    let project = Project::new();
    assert_eq!(project.run("record", id, "off"), 5);
    assert!(
        !std::fs::read_to_string(project.path("run.jsonl")).unwrap().contains(&SHIFT.to_string())
    );
    let is_stand_in =
        Device::all().iter().any(|device| device.id() == id && device.name().contains("stand-in"));
    let is_sm_90 = is_stand_in && std::env::var_os("CUDA_STAND_IN_SM").is_none();
    project.run(if is_sm_90 { "warm for ptx:sm_90" } else { "warm" }, id, "on");
    // Only `cpu` runs the general code for the small launch with an image.
    assert_eq!(project.run(LARGE, id, "required"), 5 + u64::from(id != "cpu"));
}

#[test]
fn a_variant_that_the_cache_lacks_is_compiled_at_once_unless_that_is_forbidden() {
    if has_played() {
        return;
    }
    let project = Project::new();
    let runs = [("64", "on"), (LARGE, "required"), (LARGE, "on"), (LARGE, "required")];
    assert_eq!(runs.map(|(items, mode)| project.run(items, "cpu", mode)), [0, 0, 5, 5]);
}
