//! Shared virtual memory: pointers mean the same on the host and in the kernels of every device.

use petrary::{Buffer, Device, Kernel, Queue, Result, Signal, Untyped};
use test_support::{all_devices, assert_mentions, device_test, error_message, kernel};

fn address<T>(buffer: &Buffer<T>) -> u64 {
    buffer.svm_pointer().unwrap().addr() as u64
}

fn svm_with<T: petrary::Plain>(queue: &Queue, values: &[T]) -> Result<Buffer<T>> {
    let mut buffer = queue.device().svm_buffer(values.len())?;
    queue.write(&mut buffer, values)?;
    Ok(buffer)
}

/// Walks a list, adds one to each value, and reverses the list. `ends` holds its head.
const REVERSE: &str = "typedef struct Node { global struct Node *next; ulong value; } Node;
kernel void k(global Node *global *ends) {
    global Node *before = 0;
    for (global Node *node = *ends; node; ) {
        global Node *next = node->next;
        node->next = before;
        node->value++;
        before = node;
        node = next;
    }
    *ends = before;
}";

/// A list whose nodes are spread over several allocations. A node is its successor and its value.
struct List {
    allocations: Vec<Buffer<[u64; 2]>>,
    head: Buffer<u64>,
}

impl List {
    const ALLOCATIONS: usize = 5;
    const LEN: u64 = 15;

    /// Builds the list on the host, with the values 0, 10, 20 and so on.
    fn new(queue: &Queue) -> Result<Self> {
        let allocate =
            |_| queue.device().svm_buffer::<[u64; 2]>(Self::LEN as usize / Self::ALLOCATIONS);
        let mut allocations = (0..Self::ALLOCATIONS).map(allocate).collect::<Result<Vec<_>>>()?;
        let mut next = 0;
        for index in (0..Self::LEN as usize).rev() {
            let buffer = &mut allocations[index % Self::ALLOCATIONS];
            let (start, mapped) = queue.start_map(buffer)?;
            mapped.wait()?;
            let node = start.wrapping_add(index / Self::ALLOCATIONS);
            // SAFETY: the node lies in the buffer, which is mapped.
            unsafe { node.write([next, 10 * index as u64]) };
            queue.start_unmap(buffer)?;
            next = node.expose_provenance() as u64;
        }
        Ok(Self { allocations, head: svm_with(queue, &[next])? })
    }

    fn reverse(&self, queue: &Queue, kernel: &Kernel) -> Result<petrary::Event> {
        // SAFETY: the list lies in the allocations.
        unsafe { queue.reaching(&self.allocations)?.launch(1, kernel, &[&self.head]) }
    }

    /// Follows the pointers on the host.
    fn values(&self, queue: &Queue) -> Result<Vec<u64>> {
        for buffer in &self.allocations {
            queue.start_map_to_read(buffer)?.1.wait()?;
        }
        let mut values = Vec::new();
        let mut node = queue.read(&self.head)?[0];
        while node != 0 {
            let holds = |buffer: &Buffer<_>| {
                (address(buffer)..address(buffer) + 16 * buffer.len() as u64).contains(&node)
            };
            assert!(self.allocations.iter().any(holds) && values.len() < Self::LEN as usize);
            // SAFETY: the node lies in an allocation that is mapped.
            let [next, value] = unsafe { *std::ptr::with_exposed_provenance(node as usize) };
            values.push(value);
            node = next;
        }
        Ok(values)
    }

    /// Returns the values after so many reversals.
    fn expected(reversals: u64) -> Vec<u64> {
        let mut values = Vec::from_iter((0..Self::LEN).map(|index| 10 * index + reversals));
        if reversals % 2 == 1 {
            values.reverse();
        }
        values
    }
}

#[device_test(except(opencl, wgpu))]
fn the_host_and_kernels_follow_each_others_pointers(device: &Device, queue: &Queue) -> Result<()> {
    let list = List::new(queue)?;
    for (reversals, options) in [(1, ""), (2, "-check")] {
        list.reverse(queue, &kernel(device, options, REVERSE)?)?;
        assert_eq!(list.values(queue)?, List::expected(reversals));
    }
    Ok(())
}

#[test]
fn pointers_stay_valid_from_device_to_device() -> Result<()> {
    let devices = Vec::from_iter(all_devices().into_iter().filter(|device| device.limits().svm));
    for owner in &devices {
        let list = List::new(&owner.queue()?)?;
        for device in &devices {
            list.reverse(&device.queue()?, &kernel(device, "", REVERSE)?)?;
        }
        assert_eq!(list.values(&owner.queue()?)?, List::expected(devices.len() as u64));
    }
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn commands_are_ordered_by_memory_that_only_stored_pointers_reach(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let list = List::new(queue)?;
    let reverse = kernel(device, "", REVERSE)?;
    let mut copy = device.zeros(3)?;
    let gate = Signal::new();
    list.reverse(&queue.after([gate.event()]), &reverse)?;
    let copied = queue.copy(&list.allocations[0], &mut copy)?;
    assert!(!copied.is_done());
    gate.complete();
    assert_eq!(queue.read(&copy)?[0], [0, 1]);

    let mut sequence = queue.reaching(&list.allocations)?.sequence();
    // SAFETY: the list lies in the allocations.
    unsafe { sequence.launch(1, &reverse, &[&list.head]) }?;
    for reversals in 2..4 {
        sequence.replay()?;
        assert_eq!(list.values(queue)?, List::expected(reversals));
    }
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn a_pointer_into_the_middle_reaches_the_whole_allocation(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "kernel void k(global int *middle, global int *end) { middle[-2] += end[-1]; }";
    let mut values = svm_with(queue, &[1, 2, 3, 4])?;
    for options in ["", "-check"] {
        queue.write(&mut values, &[1, 2, 3, 4])?;
        let [middle, end] = [values.slice(2..3)?, values.slice(4..)?];
        // SAFETY: both accesses lie in `values`.
        unsafe { queue.launch(1, &kernel(device, options, text)?, &[&middle, &Untyped(&end)]) }?;
        assert_eq!(queue.read(&values)?, [5, 2, 3, 4]);
    }
    Ok(())
}

#[device_test(except(opencl, wgpu), also(vulkan_words))]
fn pointers_have_the_hosts_values_however_a_kernel_gets_them(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "typedef struct { global uchar *start, *end; constant uchar *table; } Span;
    global uchar own[2] = { 7, 8 };
    __attribute__((noinline)) void bump(uchar *any) { *any += 100; }
    kernel void k(global ulong *out, global uchar *inner, Span span, ulong integer) {
        out[0] = (ulong)inner;
        out[1] = inner - span.start;
        out[2] = inner == span.start + 3;
        // The pointer leaves the allocation before the loop ends.
        ulong sum = 0;
        for (global uchar *at = inner; at < span.end; at += 1000) sum += *at;
        out[3] = sum;
        out[4] = span.table[1] + (span.start - 5000)[5002 + out[2]];
        // Pointers to other memory go through the same code, and keep their meaning.
        global uchar *volatile others[3] = { own, (global uchar *)(out + 6), span.start };
        out[5] = others[out[2] - 1][1];
        *others[out[2]] = 9;
        uchar mine = 0;
        bump(out[2] ? (uchar *)others[2] : &mine);
        bump(out[2] ? &mine : (uchar *)inner);
        ((global uchar *)integer)[1] = mine;
    }";
    for options in ["-cl-std=CL2.0", "-cl-std=CL2.0 -check"] {
        let bytes = svm_with(queue, &[10u8, 11, 12, 13, 14])?;
        let table = svm_with(queue, &[20u8, 21])?;
        let out = device.zeros::<u64>(7)?;
        let start = address(&bytes);
        let span = [start, start + 5, address(&table)];
        let arguments: [&dyn petrary::Argument; 4] = [&out, &bytes.slice(3..)?, &span, &start];
        // SAFETY: all accesses lie in the three buffers.
        unsafe {
            queue.reaching([&table])?.launch(1, &kernel(device, options, text)?, &arguments)
        }?;
        assert_eq!(queue.read(&out)?, [start + 3, 3, 1, 13, 34, 8, 9]);
        assert_eq!(queue.read(&bytes)?, [110, 100, 12, 13, 14]);
    }
    Ok(())
}

/// A variant may keep an argument's values in registers, unless something else can write them.
#[device_test(except(opencl, wgpu), also(cuda_variants))]
fn a_large_launch_sees_that_its_pointers_may_alias(device: &Device, queue: &Queue) -> Result<()> {
    const ITEMS: usize = 1 << 14;
    let body = "size_t i = get_global_id(0); for (int n = 0; n < rounds; n++) to[i] = from[i] + 1;";
    let stored = format!(
        "kernel void k(global const int *from, ulong address, int rounds) {{
            global int *to = (global int *)address; {body} }}"
    );
    let passed = format!(
        "kernel void k(global const int *from, global int *after, int rounds) {{
            global int *to = after - {ITEMS}; {body} }}"
    );
    let values = svm_with(queue, &vec![0; ITEMS + 1])?;
    let from = values.slice(..ITEMS)?;
    // SAFETY: each work-item stays within `values`.
    unsafe {
        queue.launch(ITEMS, &kernel(device, "", &stored)?, &[&from, &address(&values), &3])?;
        queue.launch(
            ITEMS,
            &kernel(device, "", &passed)?,
            &[&from, &values.slice(ITEMS..)?, &2],
        )?;
    }
    assert!(queue.read(&from)?.iter().all(|&value| value == 5));
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn children_follow_pointers_too(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *inner, global ulong *stored) {
        global int *other = (global int *)stored[0];
        clk_event_t done;
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(2), 0, 0, &done, ^{
            size_t i = get_global_id(0);
            other[i] = inner[i - 1] + ((global int *)stored[0])[i];
            stored[1] = (ulong)inner;
        });
        capture_event_profiling_info(done, CLK_PROFILING_COMMAND_EXEC_TIME, other + 2);
        release_event(done);
    }";
    for options in ["-cl-std=CL2.0", "-cl-std=CL2.0 -check"] {
        let values = svm_with(queue, &[1, 2])?;
        let other = svm_with(queue, &[10, 20, 0, 0, 0, 0])?;
        let stored = device.buffer(&[address(&other), 0])?;
        let inner = values.slice(1..)?;
        // SAFETY: all accesses lie in the three buffers.
        unsafe {
            queue.reaching([&other])?.launch(1, &kernel(device, options, text)?, &[&inner, &stored])
        }?;
        let other = queue.read(&other)?;
        assert_eq!(other[..2], [11, 22]);
        assert_ne!(other[2..4], [0, 0]);
        assert_eq!(queue.read(&stored)?[1], address(&inner));
    }
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn checks_know_the_allocations_that_a_launch_lists(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *inner, ulong address, int a, int b) {
        ((global int *)address)[a] = inner[b]; }";
    let copy = kernel(device, if device.id() == "cpu" { "-check=races" } else { "-check" }, text)?;
    let run = |is_listed: bool, a: i32, b: i32| {
        let values = svm_with(queue, &[1, 2])?;
        let other = svm_with(queue, &[0; 3])?;
        let queue = queue.reaching(is_listed.then_some(&other))?;
        queue.launch_checked(1, &copy, &[&values.slice(1..)?, &address(&other), &a, &b])?.wait()?;
        queue.read(&other)
    };
    assert_eq!(run(true, 2, -1)?, [0, 0, 1]);
    assert_mentions(&error_message(run(true, 3, 0)), &["12 of an SVM allocation, which has 12"]);
    assert_mentions(&error_message(run(true, 0, -2)), &["-4 of global `inner`, which has 8"]);
    assert_mentions(&error_message(run(false, 0, 0)), &["out of range", "writes 4 bytes"]);
    Ok(())
}

#[device_test(except(opencl, wgpu))]
fn what_the_host_writes_while_a_launch_holds_the_memory_is_kept(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let list = List::new(queue)?;
    let mut unrelated = svm_with(queue, &[[1u64, 2]])?;
    let (values, mapped) = queue.start_map(&mut unrelated)?;
    mapped.wait()?;
    list.reverse(&queue.reaching([&unrelated])?, &kernel(device, "", REVERSE)?)?.wait()?;
    // SAFETY: the buffer is mapped, and no command runs.
    unsafe { values.write([3, 4]) };
    queue.start_unmap(&mut unrelated)?;
    assert_eq!(queue.read(&unrelated)?, [[3, 4]]);
    Ok(())
}

#[device_test(only(opencl, wgpu))]
fn a_device_without_addresses_says_so(device: &Device, queue: &Queue) -> Result<()> {
    assert!(!device.limits().svm);
    assert_mentions(&error_message(device.svm_buffer::<u8>(1)), &["no shared virtual memory"]);
    let mut ordinary = device.zeros::<u8>(1)?;
    assert_mentions(&error_message(queue.reaching([&ordinary])), &["`svm_buffer`"]);
    assert_mentions(&error_message(queue.start_unmap(&mut ordinary)), &["`svm_buffer`"]);

    let Ok(cpu) = Device::open("cpu") else { return Ok(()) };
    let values = svm_with(&cpu.queue()?, &[1u64, 2])?;
    let add = kernel(device, "", "kernel void k(global ulong *x) { x[0] += x[-1]; }")?;
    let expose = kernel(device, "", "kernel void k(global ulong *x) { *x = (ulong)x; }")?;
    // SAFETY: both kernels stay within the buffer.
    unsafe {
        queue.launch(1, &add, &[&values.slice(1..)?])?;
        let refused = queue.launch(1, &expose, &[&values]);
        assert_mentions(&error_message(refused), &["no shared virtual memory"]);
    }
    assert_eq!(queue.read(&values)?, [1, 3]);
    Ok(())
}
