//! Times many small child launches, beside one flat kernel that does the same work, and beside the
//! peers that have device-side enqueue.

use std::process::Command;
use std::ptr::null_mut;

use opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
    CommandQueue,
};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use petrary::{Device, Range, Source};

use crate::runners::{Peer, Runner};
use crate::table::median;
use crate::{Result, seconds};

const SOURCE: &str = include_str!("../kernels/children.cl");
const OPTIONS: &str = "-cl-std=CL2.0 -DWIDTH=32";
const WIDTH: usize = 32;

/// One way to run the benchmark.
struct ChildBenchmark<'a> {
    name: String,
    /// Launches the kernel and waits for it.
    run: Box<dyn Fn() -> Result<()> + 'a>,
    read_results: Box<dyn Fn() -> Result<Vec<i32>> + 'a>,
}

fn on_petrary<'a>(device: &Device, is_flat: bool, parents: usize) -> Result<ChildBenchmark<'a>> {
    let (name, range) = if is_flat {
        ("flat", Range::from(parents * WIDTH).in_groups_of(WIDTH))
    } else {
        ("parents", parents.into())
    };
    let kernel =
        device.build(&Source::new("children.cl", SOURCE).options(OPTIONS))?.kernel(name)?;
    let queue = device.queue()?;
    let out = device.zeros::<i32>(parents * WIDTH)?;
    let reader = queue.clone();
    let results = out.slice(..)?;
    // SAFETY: there is a row for each parent.
    let run = move || Ok(unsafe { queue.launch(range, &kernel, &[&out]) }?.wait()?);
    let name = format!("{}, {}", device.id(), if is_flat { "one flat kernel" } else { "children" });
    let read = move || Ok(reader.read(&results)?);
    Ok(ChildBenchmark { name, run: Box::new(run), read_results: Box::new(read) })
}

/// Returns `None` if the peer has no device-side queue.
fn on_peer(peer: &Peer, parents: usize) -> Result<Option<ChildBenchmark<'_>>> {
    let Ok(bytes @ 1..) = peer.device.queue_on_device_max_size() else { return Ok(None) };
    let flags =
        CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let on_device = CommandQueue::create_default_with_properties(
        &peer.context,
        flags,
        bytes.min(64 << 20) as u32,
    )?;
    let kernel = Kernel::create(
        &Program::create_and_build_from_source(&peer.context, SOURCE, OPTIONS)?,
        "parents",
    )?;
    // SAFETY: no host memory is lent.
    let out = std::rc::Rc::new(unsafe {
        Buffer::<i32>::create(&peer.context, CL_MEM_READ_WRITE, parents * WIDTH, null_mut())
    }?);
    let results = out.clone();
    let run = move || {
        let _kept = &on_device;
        // SAFETY: there is a row for each parent.
        unsafe {
            ExecuteKernel::new(&kernel)
                .set_arg(&*out)
                .set_global_work_size(parents)
                .enqueue_nd_range(&peer.queue)
        }?;
        Ok(peer.queue.finish()?)
    };
    let read = move || {
        let mut found = vec![0; parents * WIDTH];
        // SAFETY: the buffer is that long, and the read blocks.
        unsafe { peer.queue.enqueue_read_buffer(&results, CL_BLOCKING, 0, &mut found, &[]) }?;
        Ok(found)
    };
    let name = format!("{}, children", peer.name());
    Ok(Some(ChildBenchmark { name, run: Box::new(run), read_results: Box::new(read) }))
}

/// Times CUDA's dynamic parallelism. Returns `None` outside the GPU kit, which builds
/// `children.cu` beside this program.
fn dynamic_parallelism(parents: usize, rounds: usize) -> Result<Option<f64>> {
    let program = std::env::current_exe()?.with_file_name("cuda-children");
    if !program.exists() {
        return Ok(None);
    }
    let output = Command::new(program)
        .args([parents, rounds + 1].map(|number| number.to_string()))
        .output()?;
    if !output.status.success() {
        return Err(format!(
            "dynamic parallelism failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    let times = String::from_utf8(output.stdout)?
        .lines()
        .skip(1)
        .map(str::parse)
        .collect::<std::result::Result<_, _>>()?;
    Ok(Some(median(times)))
}

pub fn compare(devices: &[Device], peers: &[Peer], is_quick: bool) -> Result<()> {
    let (parents, rounds) = if is_quick { (10, 1) } else { (10_000, 51) };
    let mut contestants = Vec::new();
    for device in devices {
        contestants
            .extend([on_petrary(device, true, parents)?, on_petrary(device, false, parents)?]);
    }
    for peer in peers {
        match on_peer(peer, parents)? {
            Some(contestant) => contestants.push(contestant),
            None => println!("skipped: {} cannot enqueue from the device", peer.name()),
        }
    }
    let mut times = vec![Vec::new(); contestants.len()];
    for _ in 0..rounds {
        for (ChildBenchmark { run, .. }, times) in contestants.iter().zip(&mut times) {
            // The first launch takes the cores and the caches back from the last contestant.
            run()?;
            times.push(seconds(run)?.0);
        }
    }
    let mut rows = Vec::new();
    for (ChildBenchmark { name, read_results, .. }, times) in contestants.into_iter().zip(times) {
        let expected = (0..parents * WIDTH).map(|i| (i / WIDTH + i % WIDTH) as i32);
        if !read_results()?.into_iter().eq(expected) {
            return Err(format!("wrong results from {name}").into());
        }
        rows.push((name, median(times)));
    }
    if devices.iter().any(|device| device.id().starts_with("cuda")) {
        match dynamic_parallelism(parents, rounds)? {
            Some(time) => rows.push(("CUDA dynamic parallelism".into(), time)),
            None => println!(
                "skipped: CUDA's dynamic parallelism is built only by the GPU kit, with nvcc"
            ),
        }
    }
    println!("\n{parents} children of {WIDTH} work-items{:>18}{:>16}", "µs", "ns a child");
    for (name, time) in rows {
        println!("  {name:<38}{:>10.1}{:>16.1}", time * 1e6, time * 1e9 / parents as f64);
    }
    Ok(())
}
