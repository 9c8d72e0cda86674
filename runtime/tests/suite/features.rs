//! A feature that a device lacks gives an error that names it, or else the code has a workaround.

use petrary::{Device, Queue, Range, Result, Source};
use test_support::{assert_mentions, device_test, error_message, kernel};

fn wgsl(text: &str) -> Result<String> {
    let code =
        Source::new("test.cl", text).options("-cl-std=CL2.0").compile(&"wgsl".parse()?, None)?.code;
    Ok(String::from_utf8(code).unwrap())
}

#[device_test]
fn the_macros_tell_what_the_device_has(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *out) {
        #ifdef cl_khr_fp64
            out[0] = 1;
        #endif
        #if defined cl_khr_int64_base_atomics && defined cl_khr_int64_extended_atomics
            out[1] = 1;
        #endif
    }";
    let out = device.zeros::<i32>(2)?;
    // SAFETY: the kernel writes these two words.
    unsafe { queue.launch(1, &kernel(device, "", text)?, &[&out]) }?;
    assert_eq!(queue.read(&out)?, [device.limits().f64, device.limits().atomics64].map(i32::from));
    Ok(())
}

#[device_test]
fn long_atomics_are_refused_where_they_are_lacking(device: &Device) -> Result<()> {
    let text = "kernel void k(global long *out, local long *sum) {\n out[0] = atom_add(sum, \
        out[1]); atom_inc(out); }";
    assert_mentions(
        &error_message(wgsl(text)),
        &["64-bit atomics on local memory", "WGSL", "test.cl:2"],
    );
    let outcome = device.build(&Source::new("test.cl", text)).and_then(|program| program.warm());
    if device.limits().atomics64 {
        outcome?
    } else {
        assert_mentions(&error_message(outcome), &["no 64-bit atomics"])
    }
    Ok(())
}

#[test]
fn vulkan_refuses_atomics_of_two_sizes_in_one_local_object() {
    let text = "kernel void k(global long *out, local long *a, local int *b) { \
        out[0] = atom_inc(a) + atomic_inc(b); }";
    let outcome = Source::new("test.cl", text).compile(&"spirv".parse().unwrap(), None);
    assert_mentions(&error_message(outcome), &["32-bit and 64-bit atomics", "test.cl:1"]);
}

/// Software devices never reorder accesses, so this test inspects the code.
#[test]
fn wgsl_makes_later_accesses_wait_for_earlier_ones() {
    let code = |between: &str| {
        let text = format!(
            "kernel void k(global int *data, global atomic_int *flag) {{
                data[get_global_id(0)] = 1;
                {between};
                atomic_store_explicit(flag, 1, memory_order_relaxed);
            }}"
        );
        wgsl(&text).unwrap()
    };
    for between in [
        "mem_fence(CLK_GLOBAL_MEM_FENCE)",
        "atomic_load(flag)",
        "work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device)",
    ] {
        let code = code(between);
        let (before, after) = code.split_once("delay = results").unwrap();
        assert_mentions(before, &["noted(atomicExchange(&memory0"]);
        assert_mentions(after, &["atomicExchange(&memory1", "+ delay]"]);
    }
    assert!(!code("barrier(CLK_GLOBAL_MEM_FENCE)").contains("delay"));
}

#[test]
fn opencl_passes_by_caches_where_groups_meet() {
    let code = |fence: &str| {
        let text = format!(
            "kernel void k(global int *data) {{ data[1] = data[2]; {fence}; atomic_inc(data); }}"
        );
        String::from_utf8(
            Source::new("test.cl", text).compile(&"opencl-c".parse().unwrap(), None).unwrap().code,
        )
        .unwrap()
    };
    assert_mentions(
        &code("mem_fence(CLK_GLOBAL_MEM_FENCE)"),
        &["volatile _uint", "write_mem_fence"],
    );
    assert!(!code("barrier(CLK_GLOBAL_MEM_FENCE)").contains("volatile _uint"));
}

#[test]
fn opencl_c_keeps_the_size_that_a_kernel_requires() {
    let text = "__attribute__((reqd_work_group_size(64, 2, 1))) kernel void k(global int *out) { \
        *out = 1; }";
    let code = Source::new("k.cl", text).compile(&"opencl-c".parse().unwrap(), None).unwrap().code;
    assert!(String::from_utf8(code).unwrap().contains("reqd_work_group_size(64, 2, 1)"));
}

/// The function is too long for a vendor's compiler to inline. The launch is large on `opencl`,
/// since only groups that run at the same time can disturb each other.
#[device_test]
fn each_group_has_its_own_local_memory_in_a_function_that_is_called(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "#define WAIT barrier(CLK_LOCAL_MEM_FENCE);
        #define TURN row[get_local_id(0)] = value; WAIT value = row[63 - get_local_id(0)]; WAIT
        __attribute__((noinline)) uint reversed(local uint *row, uint value) {
            TURN TURN TURN TURN TURN TURN TURN TURN TURN
            return value;
        }
        kernel void k(global uint *out) {
            local uint row[64];
            out[get_global_id(0)] = reversed(row, reversed(row, reversed(row, get_global_id(0))));
        }";
    let items = if device.id().starts_with("opencl") { 1 << 21 } else { 256 };
    let out = device.zeros::<u32>(items)?;
    // SAFETY: the buffer has a value for each work-item.
    unsafe {
        queue.launch(Range::from(items).in_groups_of(64), &kernel(device, "", text)?, &[&out])
    }?;
    assert!(queue.read(&out)?.into_iter().eq((0..items as u32).map(|item| item ^ 63)));
    Ok(())
}

#[test]
fn every_driver_is_a_test_device() {
    for driver in petrary_drivers::DRIVERS {
        let name = driver.name;
        assert!(test_support::DRIVERS.contains(&name), "add `{name}` to support/src/names.rs");
    }
}
