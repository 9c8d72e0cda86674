//! Launching CUDA C: templates by name, the program's variables, dynamic shared memory, limits on
//! groups, and the types of arguments.

use petrary::{Argument, Device, Kernel, Named, Program, Queue, Range, Result, Source, f16};
use test_support::{assert_mentions, device_test, error_message};

fn build(device: &Device, text: &str) -> Result<Program> {
    device.build(&Source::new("test.cu", text))
}

/// Launches a kernel, and waits for it.
fn run(
    queue: &Queue,
    range: impl Into<Range>,
    kernel: &Kernel,
    arguments: &[&dyn Argument],
) -> Result<()> {
    // SAFETY: each test's kernel stays within its buffers, or is checked.
    unsafe { queue.launch(range, kernel, arguments) }?.wait()
}

#[device_test]
fn a_template_is_instantiated_by_its_name(device: &Device, queue: &Queue) -> Result<()> {
    let text = "namespace maths {
        template <class T, int N> __global__ void scale(T *x) { x[threadIdx.x] *= N; }
        __global__ void negate(int *x) { x[threadIdx.x] *= -1; }
    }
    template __global__ void maths::scale<int, 2>(int *);";
    let program = build(device, text)?;
    let mut names = Vec::from_iter(program.kernel_names());
    names.sort_unstable();
    assert_eq!(names, ["maths::negate", "maths::scale<int, 2>"]);
    let integers = device.buffer(&[1, 2])?;
    for name in ["maths::negate", "maths::scale<int,2>", " maths :: scale< unsigned  int ,2 + 3>"] {
        run(queue, 2, &program.kernel(name)?, &[&integers])?;
    }
    assert_eq!(queue.read(&integers)?, [-10, -20]);

    let floats = device.buffer(&[1.5f32])?;
    let kernel = program.kernel("maths::scale<float,4>")?;
    assert_eq!(kernel.name(), "maths::scale<float, 4>");
    run(queue, 1, &kernel, &[&floats])?;
    assert_eq!(queue.read(&floats)?, [6.0]);
    assert_mentions(&error_message(program.kernel("maths::scale")), &["`scale<float, 4>`"]);
    assert_mentions(&error_message(program.kernel("maths::scale<nothing, 1>")), &["nothing"]);
    Ok(())
}

#[device_test]
fn all_kernels_and_the_host_share_the_variables(device: &Device, queue: &Queue) -> Result<()> {
    // Each kernel has a table of its own beside the shared variables.
    let text = "__constant__ int weights[3] = {1, 10, 100};
    namespace state { __device__ int total = 5; __device__ int *where = &total; }
    __device__ char unused[3] = {7};
    #define TABLE(n) const int table[20] = {n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, 2 * n}
    __global__ void plain(int i) { TABLE(1); state::total += table[i] * weights[0]; }
    template <int N> __global__ void add(int i) { TABLE(N); *state::where += table[i] * weights[N - 1]; }";
    let program = build(device, text)?;
    let listed = Vec::from_iter(program.variables().into_iter().map(|it| (it.name, it.len)));
    let expected = [("weights", 3), ("state::total", 1), ("state::where", 1), ("unused", 3)];
    assert_eq!(listed, expected.map(|(name, len)| (name.to_owned(), len)));

    let total = program.variable::<i32>("state::total")?;
    let mut weights = program.variable::<i32>("weights")?;
    let add_all = || {
        for name in ["add<2>", "plain", "add<3>", "add<2>"] {
            // SAFETY: the index is within the table.
            unsafe { queue.launch(1, &program.kernel(name)?, &[&18]) }?;
        }
        Ok::<_, petrary::Error>(())
    };
    add_all()?;
    queue.write(&mut weights, &[1000, 0, 0])?;
    add_all()?;
    assert_eq!(queue.read(&total)?, [5 + 40 + 2 + 600 + 40 + 2000]);
    assert_eq!(queue.read(&program.variable::<u8>("unused")?)?, [7, 0, 0]);
    assert_eq!(queue.read(&build(device, text)?.variable::<i32>("state::total")?)?, [5]);

    assert_mentions(&error_message(program.variable::<i32>("total")), &["`state::total`"]);
    assert_mentions(&error_message(program.variable::<f32>("weights")), &["`i32`", "`f32`"]);
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_variable_may_be_an_argument_too(device: &Device, queue: &Queue) -> Result<()> {
    let text = "__device__ int cell[1];
    __global__ void k(int *same, int n) { for (int i = 0; i < n; i++) { *same += 1; cell[0] *= 2; } }";
    let program = build(device, text)?;
    let cell = program.variable::<i32>("cell")?;
    let outcome = run(queue, 1, &program.kernel("k")?, &[&cell, &3]);
    if device.svm_buffer::<u8>(1).is_ok() {
        outcome?;
        assert_eq!(queue.read(&cell)?, [14]);
    } else {
        assert_mentions(&error_message(outcome), &["copy the variable to a buffer"]);
    }
    Ok(())
}

#[device_test(only(cpu))]
fn a_static_variable_never_gets_two_copies(device: &Device) -> Result<()> {
    let text = "__device__ int next() { static int count; return count++; }
    template <int N> __global__ void k(int *x) { *x = N + next(); }";
    let program = build(device, text)?;
    program.kernel("k<1>")?;
    program.kernel("k< 1 >")?;
    assert_mentions(&error_message(program.kernel("k<2>")), &["`count`", "`__device__`"]);
    Ok(())
}

#[device_test]
fn the_host_names_instances_of_variable_templates(device: &Device, queue: &Queue) -> Result<()> {
    let text = "template <class T, int N> __constant__ T weights[N];
    __constant__ const int fixed = 100;
    template <class T> __global__ void k(T *x) { *x = weights<T, 2>[1] + fixed; }
    template <int N> __global__ void times(int *x) { *x = N * weights<int, 2>[0]; }
    template __global__ void k<int>(int *);";
    let program = build(device, text)?;
    queue.write(&mut program.variable("weights<int,2>")?, &[3, 4])?;
    let x = device.buffer(&[0])?;
    for (name, expected) in [("k<int>", 104), ("times<5>", 15)] {
        run(queue, Range::from(1), &program.kernel(name)?, &[&x])?;
        assert_eq!(queue.read(&x)?, [expected]);
    }
    assert_mentions(&error_message(program.kernel("k<float>")), &["-instantiate"]);
    assert_mentions(&error_message(program.variable::<i32>("fixed")), &["`const`"]);
    Ok(())
}

const REVERSE: &str = "extern __shared__ int words[];
__device__ __noinline__ int word(int index) { extern __shared__ int same[]; return same[index]; }
__global__ void reverse(int *x) {
    __shared__ int first;
    if (threadIdx.x == 0) first = 100 * x[blockIdx.x * blockDim.x];
    words[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    x[blockIdx.x * blockDim.x + threadIdx.x] = first + word(blockDim.x - 1 - threadIdx.x);
}
__global__ void maybe(int *x, bool is_used) { *x = is_used ? word(0) : 9; }";

#[device_test]
fn the_range_gives_the_size_of_dynamic_shared_memory(device: &Device, queue: &Queue) -> Result<()> {
    let program = build(device, REVERSE)?;
    let kernel = program.kernel("reverse")?;
    assert_eq!(kernel.params().len(), 1);
    let x = device.buffer(&[1, 2, 3, 4, 5, 6])?;
    let range = Range::from(6).in_groups_of(3);
    run(queue, range.with_shared_bytes(12), &kernel, &[&Named("x", &x)])?;
    assert_eq!(queue.read(&x)?, [103, 102, 101, 406, 405, 404]);

    let mut sequence = queue.sequence();
    // SAFETY: the shared memory has a word for each work-item.
    unsafe { sequence.launch(range.with_shared_bytes(12), &kernel, &[&x.slice(..)?]) }?;
    sequence.replay()?;
    assert_eq!(queue.read(&x)?[..3], [10401, 10402, 10403]);

    run(queue, Range::from(1).with_shared_bytes(0), &program.kernel("maybe")?, &[&x, &0u8])?;
    assert_eq!(queue.read(&x)?[0], 9);
    let refusal =
        |range, arguments: &[&dyn Argument]| error_message(run(queue, range, &kernel, arguments));
    assert_mentions(&refusal(range, &[&x]), &["`extern __shared__`", "with_shared_bytes"]);
    assert_mentions(&refusal(range.with_shared_bytes(1 << 30), &[&x]), &["local memory"]);
    assert_mentions(&refusal(range.with_shared_bytes(12), &[]), &["takes 1 argument (`x`)"]);
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn faults_point_at_the_users_line(device: &Device, queue: &Queue) -> Result<()> {
    let text = "__global__ void k(int *x, int which) {
        extern __shared__ int words[];
        assert(which != 0);
        assert(which != 1);
        if (which == 2) atomicAdd(x + 1, 1);
        if (which == 3) words[which - 1] = 1;
    }";
    let kernel = device.build(&Source::new("test.cu", text).options("-check"))?.kernel("k")?;
    for which in 0..4 {
        let range = Range::from(1).with_shared_bytes(8);
        let fault = error_message(run(queue, range, &kernel, &[&device.zeros::<i32>(1)?, &which]));
        assert_mentions(&fault, &[&format!("test.cu:{}:", 3 + which)]);
    }
    Ok(())
}

#[device_test]
fn launches_keep_to_cudas_rules(device: &Device, queue: &Queue) -> Result<()> {
    let text = "__global__ void __launch_bounds__(48) k(unsigned *size) { *size = blockDim.x; }";
    let kernel = build(device, text)?.kernel("k")?;
    assert_eq!(kernel.info().group_items, 48);
    let size = device.zeros::<u32>(1)?;
    run(queue, 480, &kernel, &[&size])?;
    assert!((1..=48).contains(&queue.read(&size)?[0]));
    let refusal = |range: Range| error_message(run(queue, range, &kernel, &[&size]));
    assert_mentions(&refusal(Range::from(64).in_groups_of(64)), &["`__launch_bounds__` allow 48"]);
    assert_mentions(&refusal(Range::from(8).starting_at(8)), &["no global offset"]);
    assert_mentions(&refusal(Range::from(1 << 31).in_groups_of(1)), &["use larger groups"]);
    assert_mentions(&refusal(Range::from(10).in_groups_of(4)), &["does not divide"]);

    let other = test_support::kernel(device, "", "kernel void k() {}")?;
    let outcome = run(queue, Range::from(1).with_shared_bytes(4), &other, &[]);
    assert_mentions(&error_message(outcome), &["only CUDA C"]);
    Ok(())
}

#[device_test(also(cuda_variants))]
fn spelled_out_ids_are_those_of_the_launch(device: &Device, queue: &Queue) -> Result<()> {
    let text = "__global__ void k(int *out, int base) {
        size_t y = threadIdx.y + (size_t)blockDim.y * blockIdx.y;
        int i = base + y * blockDim.x * gridDim.x + blockIdx.x * blockDim.x + threadIdx.x;
        out[i - base] = 1000 * (blockIdx.x * blockDim.x + threadIdx.x) + gridDim.y * 7 * blockDim.y + y;
    }
    __global__ void mixed(int *out, int) {
        out[(blockIdx.y * blockDim.y + threadIdx.y) * 12 + blockIdx.x * blockDim.x + threadIdx.x] =
            blockIdx.x * blockDim.y + threadIdx.x + 100 * (blockIdx.x * blockDim.x + threadIdx.y + gridDim.x * blockDim.y);
    }";
    let program = build(device, text)?;
    let out = device.zeros::<i32>(72)?;
    let check = |name, expected: &dyn Fn(i32, i32) -> i32| {
        let range = Range::from([12, 6]).in_groups_of([4, 3]);
        run(queue, range, &program.kernel(name)?, &[&out, &-5])?;
        assert_eq!(queue.read(&out)?, Vec::from_iter((0..72).map(|i| expected(i % 12, i / 12))));
        Ok(())
    };
    check("k", &|x, y| 1000 * x + 42 + y)?;
    check("mixed", &|x, y| x / 4 * 3 + x % 4 + 100 * (x / 4 * 4 + y % 3 + 9))
}

#[device_test(only(cpu))]
fn only_a_kernel_with_warp_functions_requires_warps(device: &Device) -> Result<()> {
    let text = "__device__ int peek(int x) { return __shfl_xor_sync(~0u, x, 1); }
    __global__ void with(int *x) { *x = peek(*x); }
    __global__ void without(int *x) { *x = __syncthreads_count(*x) + warpSize; }";
    let program = build(device, text)?;
    assert_eq!(program.kernel("with")?.info().required_sub_group_size, Some(32));
    assert_eq!(program.kernel("without")?.info().required_sub_group_size, None);
    Ok(())
}

#[device_test]
fn vectors_and_halves_are_passed_as_numbers(device: &Device, queue: &Queue) -> Result<()> {
    let text =
        "__global__ void k(float4 *wide, int3 *packed, __half *halves, float4 a, int3 b, __half c,
                                  __half2 d, bool e) {
        wide[1] = make_float4(a.w, a.x, wide[0].y, e);
        packed[1] = make_int3(b.z, b.x, packed[0].z);
        halves[0] = c + d.y;
    }";
    let kernel = build(device, text)?.kernel("k")?;
    let shapes = Vec::from_iter(kernel.params().iter().map(|param| (param.lanes, param.bytes)));
    assert_eq!(shapes, [(4, 16), (3, 12), (1, 2), (4, 16), (3, 12), (1, 2), (2, 4), (1, 1)]);
    let wide = device.buffer(&[[1.0f32, 2.0, 3.0, 4.0]; 2])?;
    let packed = device.buffer(&[[1, 2, 3]; 2])?;
    let halves = device.zeros::<f16>(1)?;
    let pair = [1.0, 2.0].map(f16::from_f32);
    let launch = |packed: &dyn Argument| {
        let vector = [5.0f32, 6.0, 7.0, 8.0];
        run(
            queue,
            1,
            &kernel,
            &[&wide, packed, &halves, &vector, &[4, 5, 6], &f16::ONE, &pair, &1u8],
        )
    };
    launch(&packed)?;
    assert_eq!(queue.read(&wide)?[1], [8.0, 5.0, 2.0, 1.0]);
    assert_eq!(queue.read(&packed)?[1], [6, 4, 3]);
    assert_eq!(queue.read(&halves)?, [f16::from_f32(3.0)]);
    assert_mentions(&error_message(launch(&device.zeros::<[i32; 4]>(3)?)), &["is `int3 *`"]);
    assert_mentions(&error_message(launch(&device.zeros::<f32>(6)?)), &["a buffer of `f32`"]);
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn structs_hold_pointers_to_shared_virtual_memory(device: &Device, queue: &Queue) -> Result<()> {
    let text = "struct View {
        int *data;
        long long stride;
        __device__ int &operator[](int i) const { return data[i * stride]; }
    };
    __global__ void k(View to, const View *from) { to[threadIdx.x] = 2 * (*from)[threadIdx.x]; }";
    let mut data = device.svm_buffer::<i32>(6)?;
    queue.write(&mut data, &[1, 0, 2, 0, 3, 0])?;
    let address = data.svm_pointer().unwrap().addr() as u64;
    let from = device.buffer(&[[address, 2]])?;
    let kernel = build(device, text)?.kernel("k")?;
    run(&queue.reaching([&data])?, 3, &kernel, &[&[address + 4, 2], &from])?;
    assert_eq!(queue.read(&data)?, [1, 2, 2, 4, 3, 6]);
    Ok(())
}
