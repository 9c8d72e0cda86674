//! Work-items that wait for each other get on, in whichever form they run.

use petrary::{Device, Range, Result, Source};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::ir::verify;
use petrary_jit::variant::Variant;
use petrary_target::cpu::CodeImage;
use petrary_target::{CodeFormat, TargetSpec};
use test_support::{device_test, in_every_form};

const ITEMS: usize = 96;

/// Runs the kernel in every form and in groups of several sizes, and checks the first words of its
/// buffer, which starts as zeros.
fn check(device: &Device, text: &str, groups: &[usize], expected: &[u32]) -> Result<()> {
    let source = Source::new("k.cl", text).options("-cl-std=CL2.0");
    for (form, device) in in_every_form(device).into_iter().chain([("any", device.clone())]) {
        let kernel = device.build(&source)?.kernel("k")?;
        let queue = device.queue()?;
        for &group in groups {
            let words = device.zeros::<u32>(2 * ITEMS)?;
            // SAFETY: the kernels stay within these words, and all work-items reach their barriers.
            unsafe { queue.launch(Range::from(ITEMS).in_groups_of(group), &kernel, &[&words]) }?;
            assert_eq!(
                queue.read(&words)?[..expected.len()],
                *expected,
                "{form}, groups of {group}"
            );
        }
    }
    Ok(())
}

#[device_test(only(cpu))]
fn every_kind_of_lock_is_taken_in_turn(device: &Device) -> Result<()> {
    let locks = [
        ("while (atomic_cmpxchg(m + 1, 0, 1)) {}", "atomic_xchg(m + 1, 0);"),
        ("while (atomic_xchg(m + 1, 1)) while (m[1]) {}", "m[1] = 0;"),
        ("while (!try_lock(m + 1)) {}", "atomic_and(m + 1, 0);"),
        (
            "uint ticket = atomic_inc(m + 1); while (atomic_add(m + 2, 0) != ticket) {}",
            "atomic_inc(m + 2);",
        ),
        ("while (atomic_inc(m + 1)) atomic_dec(m + 1);", "atomic_dec(m + 1);"),
        (
            "for (bool is_held = false; !is_held;) if (!atomic_or(m + 1, 1)) is_held = true;",
            "m[1] = 0;",
        ),
        // These two look like loops that only retry.
        (
            "uint seen; do seen = m[1] & ~1; while (atomic_cmpxchg(m + 1, seen, seen | 1) != seen);",
            "m[1] = 0;",
        ),
        (
            "uint seen; do seen = m[1]; while (seen || atomic_cmpxchg(m + 1, seen, 1) != seen);",
            "m[1] = 0;",
        ),
    ];
    for (lock, unlock) in locks {
        let text = format!(
            "__attribute__((noinline)) bool try_lock(volatile global uint *lock) {{
                return !atomic_xchg(lock, 1);
            }}
            kernel void k(volatile global uint *m) {{
                {lock}
                mem_fence(CLK_GLOBAL_MEM_FENCE);
                m[0] += 3;
                mem_fence(CLK_GLOBAL_MEM_FENCE);
                {unlock}
            }}"
        );
        check(device, &text, &[2, ITEMS], &[3 * ITEMS as u32])?;
    }
    Ok(())
}

/// Each waits for the work-item after it, so neither lanes in step nor one work-item after another
/// would end.
#[device_test(only(cpu))]
fn a_work_item_may_wait_for_a_later_one_and_barriers_still_hold(device: &Device) -> Result<()> {
    let text = "kernel void k(volatile global uint *m) {
        local uint arrived;
        uint id = get_global_id(0), last = get_local_size(0) - 1;
        if (get_local_id(0) == 0) arrived = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        volatile global uint *done = m + 96;
        if (get_local_id(0) != last) while (!done[id + 1]) {}
        done[id] = 1;
        atomic_inc(&arrived);
        barrier(CLK_LOCAL_MEM_FENCE);
        m[id] = arrived - last;
    }";
    check(device, text, &[3, 48], &[1; ITEMS])
}

#[device_test(only(cpu))]
fn the_wait_may_be_in_a_function_that_asks_not_to_be_inlined(device: &Device) -> Result<()> {
    let text = "__attribute__((noinline)) void await(volatile global uint *flag) {
        while (!*flag) {}
    }
    __attribute__((noinline)) void await_next(volatile global uint *own) {
        if (get_local_id(0) + 1 < get_local_size(0)) await(own + 1);
    }
    kernel void k(volatile global uint *m) {
        await_next(m + get_global_id(0));
        m[get_global_id(0)] = 1;
    }";
    check(device, text, &[3, 48], &[1; ITEMS])
}

#[device_test(only(cpu))]
fn a_sub_group_may_wait_for_a_later_one(device: &Device) -> Result<()> {
    let text = "kernel void k(volatile global uint *m) {
        uint own = get_sub_group_id();
        if (own + 1 < get_num_sub_groups()) while (!m[own + 2]) {}
        m[own + 1] = 1;
        atomic_add(m, sub_group_any(true) != 0);
    }";
    check(device, text, &[ITEMS], &[ITEMS as u32])
}

#[device_test(only(cpu))]
fn the_work_items_of_a_group_do_not_fail_each_others_swaps(device: &Device) -> Result<()> {
    let text = "kernel void k(volatile global uint *m) {
        uint seen = m[0], expected, tries = get_local_size(0) > 0;
        do {
            expected = seen;
            seen = atomic_cmpxchg(m, expected, expected + 2);
            tries += seen != expected;
        } while (seen != expected);
        atomic_add(m + 1, tries);
    }";
    let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    let words = device.zeros::<u32>(2)?;
    let queue = device.queue()?;
    // SAFETY: the kernel stays within these two words.
    unsafe { queue.launch(Range::from(ITEMS).in_groups_of(ITEMS), &kernel, &[&words]) }?;
    assert_eq!(queue.read(&words)?, [2 * ITEMS as u32, ITEMS as u32]);
    check(device, text, &[1, 32], &[2 * ITEMS as u32])
}

/// A single-pass scan waits for the group before its own. It could hang if all cores started in
/// the middle of the range.
#[test]
fn groups_that_may_wait_for_earlier_ones_start_in_order() {
    let target = TargetSpec::modest(CodeFormat::Cpu(petrary_jit::host::cpu_target()));
    let starts_in_order = |statement: &str| {
        let text = format!(
            "kernel void k(global uint *m) {{ size_t i = get_group_id(0); {statement} m[i + 1] = 1; }}"
        );
        let module = translate("k.cl", text.as_bytes(), "", &target, &mut NoFiles).unwrap().module;
        let variant = Variant { is_apart: true, ..Variant::default() };
        let compiled =
            petrary_jit::compile_variant(verify(&module).unwrap(), &[0], &target, &variant);
        CodeImage::parse(&compiled.unwrap().code).unwrap().kernels[0].starts_in_order
    };
    assert!(!starts_in_order(""));
    assert!(starts_in_order("while (!atomic_or(m + i, 0)) {}"));
    assert!(starts_in_order("while (!((volatile global uint *)m)[i]) {}"));
    assert!(starts_in_order("while (!m[i]) mem_fence(CLK_GLOBAL_MEM_FENCE);"));
}
