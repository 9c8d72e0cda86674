//! Pipes, and the version of OpenCL C that they complete.

use opencl3::error_codes::*;
use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_OBJECT_PIPE, CL_MEM_READ_ONLY, ClMem, Pipe};
use opencl3::program::Program;
use test_support::{clang_spirv, device_test};

use crate::{Result, Setup, code, on_device, set};

/// Kernels that send `3 * i` with each `i` of their range, and kernels that count how often each
/// `i` arrives. A packet has an odd size, and the last counter is for refused packets.
const KERNELS: &str = "
    typedef struct { uchar i, thrice, spare; } Packet;
    #define REFUSED 255
    #define ARGS(access) access pipe Packet p, global uint *counts
    Packet own(void) { return (Packet){get_global_id(0), 3 * get_global_id(0)}; }
    void sent(int status, global uint *counts) { if (status) atomic_inc(counts + REFUSED); }
    void received(int status, Packet *packet, global uint *counts) {
        if (status) atomic_inc(counts + REFUSED);
        else if (packet->thrice == (uchar)(3 * packet->i)) atomic_inc(counts + packet->i);
    }
    int put(write_only pipe Packet p, Packet packet) { return write_pipe(p, &packet); }

    kernel void send(ARGS(write_only)) { sent(put(p, own()), counts); }
    kernel void send_by_group(ARGS(write_only)) {
        Packet packet = own();
        reserve_id_t id = work_group_reserve_write_pipe(p, get_local_size(0));
        sent(write_pipe(p, id, get_local_id(0), &packet), counts);
        work_group_commit_write_pipe(p, id);
    }
    kernel void receive_in_child(ARGS(read_only)) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{
            Packet packet;
            received(read_pipe(p, &packet), &packet, counts);
        });
    }
    kernel void receive_by_sub_group(ARGS()) {
        Packet packet;
        reserve_id_t id = sub_group_reserve_read_pipe(p, get_sub_group_size());
        received(read_pipe(p, id, get_sub_group_local_id(), &packet), &packet, counts);
        sub_group_commit_read_pipe(p, id);
    }
    kernel void receive_in_order(ARGS(read_only)) {
        counts[0] = get_pipe_num_packets(p);
        counts[1] = get_pipe_max_packets(p);
        counts[2] = is_valid_reserve_id(reserve_read_pipe(p, counts[0] + 1));
        counts[3] = is_valid_reserve_id(CLK_NULL_RESERVE_ID);
        reserve_id_t id = reserve_read_pipe(p, counts[0]);
        Packet packet;
        for (uint n = 0; read_pipe(p, id, n, &packet) == 0; n++) counts[4 + n] = packet.i;
        commit_read_pipe(p, id);
    }";

fn new_pipe(cl: &Setup, flags: u64, packet_bytes: u32, capacity: u32) -> opencl3::Result<Pipe> {
    // SAFETY: the call takes no pointer.
    unsafe { Pipe::create(&cl.context, flags, packet_bytes, capacity) }
}

/// Passes packets between the [`KERNELS`], and checks what arrives.
fn exchange_packets(cl: &Setup, program: &Program) -> Result {
    let pipe = new_pipe(cl, 0, 3, 50)?;
    let run = |name: &str, items: usize| -> Result<Vec<u32>> {
        let kernel = Kernel::create(program, name)?;
        let counts = cl.buffer(&[0u32; 256])?;
        set(&kernel, 0, &pipe.get())?;
        set(&kernel, 1, &counts)?;
        let group = items.min(8);
        // SAFETY: the kernels stay within the counters.
        unsafe {
            let no_offset = std::ptr::null();
            cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, no_offset, &items, &group, &[])?;
        }
        cl.read(&counts, 256)
    };
    let once_each = |count: usize| Vec::from_iter((0..256).map(|i| u32::from(i < count)));

    // Each round starts further on in the ring, and the later ones pass its end.
    for _ in 0..3 {
        assert_eq!(run("send", 40)?[255], 0);
        assert_eq!(run("receive_by_sub_group", 40)?, once_each(40));
    }
    assert_eq!(run("send_by_group", 64)?[255], 16, "six groups of eight fit");
    assert_eq!(run("send", 64)?[255], 62, "two more packets fit");
    let found = run("receive_in_order", 1)?;
    assert_eq!(found[..4], [50, 50, 0, 0]);
    for group in found[4..][..48].chunks(8) {
        assert_eq!(group, Vec::from_iter((0..8).map(|item| group[0] / 8 * 8 + item)));
    }
    assert_eq!(found[54..], [0; 202], "an index past the reservation is refused");

    run("send", 5)?;
    let mut expected = once_each(5);
    expected[255] = 3;
    assert_eq!(run("receive_in_child", 8)?, expected);
    Ok(())
}

#[device_test]
fn packets_arrive_once_and_in_order(id: &str) {
    on_device(id, |cl| {
        let program = Program::create_and_build_from_source(&cl.context, KERNELS, "-cl-std=CL2.0")?;
        exchange_packets(cl, &program)
    });
}

#[test]
fn spirv_has_pipes_and_checks_the_size_of_their_packets() {
    let Some(module) = clang_spirv(KERNELS, "-cl-std=CL2.0 -O0") else { return };
    on_device("cpu", |cl| {
        let mut program = Program::create_from_il(&cl.context, &module?)?;
        program.build(cl.context.devices(), "")?;
        exchange_packets(cl, &program)?;

        let kernel = Kernel::create(&program, "send")?;
        let narrow = new_pipe(cl, 0, 1, 64)?;
        let counts = cl.buffer(&[0u32; 256])?;
        set(&kernel, 0, &narrow.get())?;
        set(&kernel, 1, &counts)?;
        let outcome = cl.launch(&kernel, 64)?.wait();
        assert_eq!(code(outcome), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        Ok(())
    });
}

#[test]
fn calls_check_their_pipes() {
    on_device("cpu", |cl| {
        assert_eq!(code(new_pipe(cl, CL_MEM_READ_ONLY, 4, 4)), CL_INVALID_VALUE);
        assert_eq!(code(new_pipe(cl, 0, 0, 4)), CL_INVALID_PIPE_SIZE);
        assert_eq!(code(new_pipe(cl, 0, 4, 0)), CL_INVALID_PIPE_SIZE);
        assert_eq!(code(new_pipe(cl, 0, 4, u32::MAX)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        let pipe = new_pipe(cl, 0, 4, 9)?;
        assert_eq!([pipe.pipe_packet_size()?, pipe.pipe_max_packets()?], [4, 9]);
        assert_eq!(pipe.mem_type()?, CL_MEM_OBJECT_PIPE);

        let text = "kernel void k(pipe int a, write_only pipe long b, global int *c) {}";
        let kernel = cl.kernel("-cl-std=CL3.0", text)?;
        assert_eq!(kernel.get_arg_type_name(1)?, "long");
        assert_eq!(code(set(&kernel, 0, &pipe.get())), 0);
        assert_eq!(code(set(&kernel, 1, &pipe.get())), CL_INVALID_ARG_VALUE);
        assert_eq!(code(set(&kernel, 2, &pipe.get())), CL_INVALID_MEM_OBJECT);
        assert_eq!(code(set(&kernel, 0, &cl.buffer(&[0; 64])?)), CL_INVALID_MEM_OBJECT);
        Ok(())
    });
}

#[device_test]
fn only_a_device_with_all_of_version_2_reports_it(id: &str) {
    on_device(id, |cl| {
        let version = if id == "cpu" { "2.0" } else { "1.2" };
        assert_eq!(cl.device.opencl_c_version()?, format!("OpenCL C {version} Petrary"));
        assert!(cl.device.pipe_support()?);
        Ok(())
    });
}
