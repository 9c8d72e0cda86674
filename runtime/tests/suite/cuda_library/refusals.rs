//! What the library lacks is refused by name, and a child that cannot run fails the launch.

use petrary::{Device, Queue, Result, Source};
use test_support::{assert_mentions, device_test, error_message};

#[test]
fn what_is_missing_is_refused_with_its_cause() {
    let refusals = [
        ("p[0] = *(int *)malloc(4);", "no heap"),
        ("p[0] = clock64();", "time the launch from the host"),
        ("p[0] = tex2D<float>(cudaTextureObject_t(1), 0, 0);", "textures"),
        ("__nv_fp8_e4m3 x;", "fewer than 16 bits"),
        ("nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> f;", "wmma"),
        ("cooperative_groups::this_grid().sync();", "end the kernel here"),
        ("cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());", "32"),
        ("cub::BlockLoad<int, 32, 4>::TempStorage storage;", "reductions and scans"),
        ("curandState state;", "cuRAND"),
        ("k<<<1, 1>>>(p); cudaDeviceSynchronize();", "cudaStreamTailLaunch"),
        ("k<<<1>>>(p);", "a grid and a block"),
        ("__shared__ int s; k<<<1, 1>>>(&s);", "`p` of this launch points to shared memory"),
        ("int x = 0; k<<<1, 1>>>(&x);", "points to a local variable"),
    ];
    for (body, cause) in refusals {
        let source = Source::new("test.cu", format!("__global__ void k(int *p) {{\n{body}\n}}"));
        let outcome = source.compile(&"ptx:sm_75".parse().unwrap(), None);
        assert_mentions(&error_message(outcome), &[cause, "test.cu:2:"]);
    }
}

#[device_test]
fn a_full_queue_of_children_fails_the_launch(device: &Device) -> Result<()> {
    let text = "__global__ void child(int *p, int i) { *p = i; }
        __global__ void k(int *p) { for (int i = 0; i < 100; i++) child<<<1, 1>>>(p, i); }";
    let kernel = device.build(&Source::new("full.cu", text))?.kernel("k")?;
    let launch = |queue: Queue| {
        let out = device.zeros::<i32>(1)?;
        // SAFETY: the kernels use one word.
        unsafe { queue.launch(1, &kernel, &[&out]) }?.wait()?;
        queue.read(&out)
    };
    assert_eq!(launch(device.queue()?)?, [99]);
    let outcome = launch(device.queue()?.with_room_for_children(256));
    assert_mentions(&error_message(outcome), &["the queue of children is full", "full.cu:2"]);
    Ok(())
}
