//! Code that panics on the host ends with a fault on a device, even where skipping the step leaves
//! an endless loop.

use petrary::{Device, Error, Event, Queue, Range, Result, atomic, block, device, enqueue, group};
use test_support::{assert_mentions, device_test, kernel};

#[track_caller]
fn assert_faults(launch: Result<Event>, words: &str) {
    match launch.and_then(|event| event.wait()) {
        Err(Error::Fault { message, .. }) => assert_mentions(&message, &[words]),
        other => panic!("no fault: {other:?}"),
    }
}

#[device]
#[inline(never)]
fn at(row: &[u32], index: usize) -> u32 {
    row[index]
}

#[device]
#[inline(never)]
fn last_index(row: &[u32]) -> usize {
    assert!(!row.is_empty());
    row.len().wrapping_sub(1)
}

#[device]
fn stir(state: u32) -> u32 {
    state.wrapping_mul(state).wrapping_add(3)
}

#[device_test]
fn a_long_loop_that_goes_on_faulting_ends(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.zeros::<u32>(0)?;
    let out = || device.zeros::<u32>(300);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let mut e = out()?;
    let blocks = [
        block!(|i| for k in 0..x.len().wrapping_sub(1) {
            a[i] += x[k + 1];
        }),
        block!(|i| for k in (0..x.len().wrapping_sub(1)).rev().step_by(3) {
            for near in 0..3 {
                b[i] += x[k ^ near];
            }
        }),
        block!(|i| for k in 0..x.len().wrapping_sub(1) {
            c[i] += at(&x, k);
        }),
        block!(|i| {
            let mut k = 0;
            while k <= x.len().wrapping_sub(1) {
                d[i] += x[k];
                k += 1;
            }
        }),
        block!(|i| for row in 0..x.len().wrapping_sub(1) {
            for column in 0..x.len().wrapping_sub(2) {
                e[i] += x[row ^ column];
            }
        }),
    ];
    for block in blocks {
        assert_faults(queue.enqueue(300, block), "out of range");
    }
    Ok(())
}

#[device_test]
fn a_long_loop_without_faults_ends_after_an_earlier_fault(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let x = device.zeros::<u32>(0)?;
    let out = || device.zeros::<u32>(1);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let after_assertion = block!(|i| for _ in 0..last_index(&x) {
        a[i] = stir(a[i]);
    });
    let after_unwrap = block!(|i| {
        let step = x.len().checked_sub(1).unwrap();
        let mut k = 0;
        while k < 9 {
            b[i] = stir(b[i]);
            k += step;
        }
    });
    let after_index = block!(|i| {
        let mut n = at(&x, 0);
        while n != 1 {
            n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
        }
        c[i] = n;
    });
    let after_division = block!(|i| {
        let last = (x.len() % x.len() * x.len()).wrapping_sub(1) as u8;
        let mut k = 0u8;
        while k <= last {
            d[i] = stir(d[i]);
            k = k.wrapping_add(1);
        }
    });
    assert_faults(queue.enqueue(1, after_assertion), "assertion");
    assert_faults(queue.enqueue(1, after_unwrap), "unwrap");
    assert_faults(queue.enqueue(1, after_index), "out of range");
    assert_faults(queue.enqueue(1, after_division), "by zero");
    Ok(())
}

#[device_test]
fn loops_in_kernels_with_barriers_end(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.zeros::<u32>(0)?;
    let out = || device.zeros::<u32>(16);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let around_a_barrier = block!(|i| for k in 0..x.len().wrapping_sub(1) {
        a[i] += group::sum(if i == 5 { x[k] } else { 1 });
    });
    let before_a_barrier = block!(|i| {
        let mut sum = 0;
        for k in 0..x.len().wrapping_sub(i % 2) {
            sum += x[k];
        }
        b[i] = group::sum(sum);
    });
    let with_anothers_bound = block!(|i| {
        let last = group::broadcast(if i == 3 { last_index(&x) } else { 0 }, 3);
        for _ in 0..last {
            c[i] = stir(c[i]);
        }
        group::barrier();
    });
    let that_decides_on_a_barrier = block!(|i| {
        let mut state = 0;
        for k in 0..x.len().wrapping_sub(1) {
            state = stir(state);
            if i % 8 == 2 {
                d[i] = x[k];
            }
        }
        if state != 0 {
            d[i] = group::sum(1);
        }
    });
    let range = Range::from(16).in_groups_of(8);
    assert_faults(queue.enqueue(Range::from(8).in_groups_of(8), around_a_barrier), "out of range");
    assert_faults(queue.enqueue(range, before_a_barrier), "out of range");
    assert_faults(queue.enqueue(range, with_anothers_bound), "assertion");
    assert_faults(queue.enqueue(range, that_decides_on_a_barrier), "out of range");
    Ok(())
}

#[device]
#[inline(never)]
fn stirred(rounds: usize) -> u32 {
    let mut state = 1;
    for k in 0..rounds {
        state = stir(state) ^ k as u32;
    }
    state
}

#[device]
#[inline(never)]
fn twice_stirred(rounds: usize) -> u32 {
    stirred(rounds) ^ stirred(rounds / 2)
}

#[device_test]
fn loops_in_functions_that_kernels_with_barriers_call_end(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let range = Range::from(8).in_groups_of(8);
    for rounds in [70_000, usize::MAX] {
        let x = device.zeros::<u32>(if rounds == usize::MAX { 0 } else { 8 })?;
        let mut summed = device.zeros::<u32>(8)?;
        let mut counted = device.zeros::<u32>(8)?;
        let before_a_barrier =
            block!(|i| summed[i] = group::sum(stirred(rounds - x[i] as usize) % 16));
        let that_decides_on_a_barrier = block!(|i| {
            counted[i] = x[i];
            for _ in 0..=twice_stirred(rounds) % 4 {
                counted[i] += group::sum(1);
            }
        });
        if x.is_empty() {
            assert_faults(queue.enqueue(range, before_a_barrier), "out of range");
            assert_faults(queue.enqueue(range, that_decides_on_a_barrier), "out of range");
        } else {
            queue.enqueue(range, before_a_barrier)?;
            queue.enqueue(range, that_decides_on_a_barrier)?;
            assert_eq!(queue.read(&summed)?, [stirred(rounds) % 16 * 8; 8]);
            assert_eq!(queue.read(&counted)?, [(twice_stirred(rounds) % 4 + 1) * 8; 8]);
        }
    }
    Ok(())
}

#[device_test]
fn a_reference_that_comes_out_of_such_a_loop_still_leads_somewhere(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let x = device.zeros::<u32>(0)?;
    let mut out = device.zeros::<u32>(4)?;
    let block = block!(|i| {
        let own = [7, 7];
        let mut last = &own[0];
        for k in 0..x.len().wrapping_sub(1) {
            last = if (x[k] as usize + k).is_multiple_of(3) { &own[1] } else { last };
        }
        group::barrier();
        out[i] = *last;
    });
    assert_faults(queue.enqueue(Range::from(4).in_groups_of(4), block), "out of range");
    assert!(queue.read(&out).is_err());
    assert_eq!(queue.read(&out)?, [7; 4]);
    Ok(())
}

#[device]
fn find_seven(x: &[u32]) -> &u32 {
    let mut k = 0;
    loop {
        if x[k] == 7 {
            return &x[k];
        }
        k += 1;
    }
}

#[device_test]
fn a_search_that_is_left_early_gives_no_wild_reference(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let x = device.buffer(&[1u32, 2, 3])?;
    let out = || device.zeros::<u32>(4);
    let mut a = out()?;
    let mut b = out()?;
    let mut c = out()?;
    let mut d = out()?;
    let far = usize::MAX / 64;
    let by_value = block!(|i| a[i] = group::sum(*find_seven(&x)));
    let by_option = block!(|i| {
        let mut k = far - x[3] as usize;
        let found = loop {
            let element = x.get(k);
            if element.is_some() {
                break element;
            }
            k -= 1;
        };
        group::barrier();
        b[i] = *found.unwrap();
    });
    let by_pattern = block!(|i| {
        let mut k = far - x[3] as usize;
        let found = loop {
            if let Some(element) = x.get(k) {
                break element;
            }
            k -= 1;
        };
        group::barrier();
        c[i] = *found;
    });
    let as_a_group = block!(|i| {
        d[i] = x[3];
        let mut k = far;
        let found = loop {
            group::barrier();
            if let Some(part) = x.get(..k) {
                break part;
            }
            k -= 1;
        };
        d[i] = found[far / 2];
    });
    for block in [by_value, by_option, by_pattern, as_a_group] {
        assert_faults(queue.enqueue(Range::from(4).in_groups_of(4), block), "index is 3");
    }
    Ok(())
}

#[device_test]
fn work_items_stop_waiting_for_one_that_has_faulted(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.zeros::<u32>(0)?;
    let mut first = device.zeros::<u32>(1)?;
    let mut second = device.zeros::<u32>(1)?;
    let endless = block!(|i| {
        if i == 0 {
            atomic::store(&mut first[0], x[0]);
        }
        group::barrier();
        while atomic::load(&first[0]) == 0 {}
    });
    let counted = block!(|i| for round in 0..u64::MAX {
        if i == 0 && round == 9 {
            atomic::store(&mut second[0], at(&x, 0));
        }
        if atomic::load(&second[0]) != 0 {
            break;
        }
    });
    for block in [endless, counted] {
        assert_faults(queue.enqueue(Range::from(4).in_groups_of(4), block), "out of range");
    }
    Ok(())
}

#[device]
fn search(x: &[u32], index: usize, found: &mut [usize]) {
    if x[index] == 7 {
        found[0] = index;
    } else {
        enqueue(1, |_| search(x, index + 1, found));
    }
}

#[device]
fn multiply(depth: u32) {
    enqueue(2, |_| multiply(depth.wrapping_add(1)));
}

#[device_test]
fn a_chain_of_children_ends(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1, 2, 3])?;
    let mut found = device.zeros::<usize>(1)?;
    assert_faults(queue.enqueue(1, block!(|| search(&x, 0, &mut found))), "index is 3");
    assert_faults(queue.with_room_for_children(256).enqueue(1, block!(|| multiply(0))), "full");
    Ok(())
}

#[device_test]
fn long_loops_of_checked_kernels_end(device: &Device, queue: &Queue) -> Result<()> {
    let bodies = [
        "for (ulong k = 0; k < n - 1; k++) sum += x[k];",
        "for (ulong k = 0; k < n - 1; k++) { sum += x[k]; barrier(CLK_LOCAL_MEM_FENCE); }",
    ];
    for body in bodies {
        let text =
            format!("kernel void k(global int *x, ulong n) {{ int sum = 0; {body} x[0] = sum; }}");
        let kernel = kernel(device, "-check", &text)?;
        let x = device.zeros::<i32>(4)?;
        assert_faults(queue.launch_checked(4, &kernel, &[&x, &0u64]), "of global `x`");
    }
    Ok(())
}

#[device_test]
fn long_loops_run_to_their_end_where_nothing_faults(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1u32, 0, 2])?;
    let mut out = device.zeros::<[u32; 3]>(4)?;
    let many = 70_000;
    let some = 5000;
    let block = block!(|i| {
        let mut sums = [0; 3];
        for k in 0..many {
            sums[0] += x[x[k % 2] as usize + 1];
        }
        while sums[1] < some {
            sums[1] += x[sums[1] as usize % 2 * 2];
        }
        for _ in 0..some / 4 {
            sums[2] += group::any(x[i % 3] == 2) as u32;
        }
        out[i] = sums;
    });
    queue.enqueue(Range::from(4).in_groups_of(4), block)?;
    assert_eq!(queue.read(&out)?, [[70_000, 5001, 1250]; 4]);
    Ok(())
}

#[device]
fn with_check(i: usize, x: &mut [u32], n: usize) {
    let table = [n as u32, 5, 6, 7];
    let mut state = if let Some(first) = x.first() { *first } else { 0 };
    for k in 0..n {
        state = stir(state) ^ table[k % 4];
    }
    while group::any(!state.is_multiple_of(7)) {
        state = stir(state) ^ table[state as usize >> 30];
    }
    if let Some(own) = x.get_mut(i) {
        *own = state;
    }
}

#[test]
fn checks_that_are_proved_leave_no_test_in_any_loop() -> Result<()> {
    let code = petrary::kernel!(with_check)?.compile(&"ptx:sm_90".parse()?, None)?.code;
    let code = String::from_utf8(code).unwrap();
    for trace in ["atom.", "ld.relaxed", "ld.volatile", ", 1022;", ", 4095;"] {
        assert!(!code.contains(trace), "`{trace}` is in {code}");
    }
    Ok(())
}

/// With no local memory to spare, the group learns of the fault through a byte of the kernel's own,
/// which must keep its value.
#[device_test]
fn a_loop_with_barriers_ends_in_a_kernel_that_fills_local_memory(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let bytes = device.limits().local_bytes;
    let text = "kernel void k(global const uint *x, global uint *out, int index, long limit) {
        local uint all[BYTES / 4];
        all[get_local_id(0)] = 7 + x[index];
        for (long round = 0; round != limit; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            all[get_local_id(0)] += 1;
        }
        out[get_local_id(0)] = all[get_local_id(0)];
    }";
    let x = device.zeros::<u32>(1)?;
    let mut out = device.zeros::<u32>(2)?;
    let range = Range::from(2).in_groups_of(2);
    let written = out.slice(..)?;
    let mut launch = |index: i32, limit: i64| {
        if device.id() != "cpu" {
            let kernel = kernel(device, &format!("-check -DBYTES={bytes}"), text)?;
            // SAFETY: the kernel is checked.
            return unsafe { queue.launch(range, &kernel, &[&x, &out, &index, &limit]) };
        }
        // On `cpu`, the checks of OpenCL C take some local memory themselves.
        assert_eq!(bytes, 16 << 20);
        let block = block!(|i| {
            let mut all = group::shared::<[u32; 4 << 20]>();
            all[i] = 7 + x[index as usize];
            let mut round = 0;
            while round != limit {
                group::barrier();
                all[i] += 1;
                round += 1;
            }
            out[i] = all[i];
        });
        queue.enqueue(range, block)
    };
    launch(0, 2100)?;
    assert_eq!(queue.read(&written)?, [2107; 2]);
    assert_faults(launch(1, -1), "out of");
    Ok(())
}

#[device]
fn find_by_match<'a>(x: &'a [u32], own: &'a [u32; 2], first: usize) -> &'a u32 {
    let mut k = first;
    loop {
        match x.get(k).copied().unwrap_or(0) {
            7 => break &x[k],
            8 => break &x[k - 1],
            9 => break &own[k % 2],
            _ => k -= 1,
        }
    }
}

#[device]
#[inline(never)]
#[allow(clippy::needless_range_loop, reason = "an index into the array is what is tested")]
fn add_up(parts: &[&u32; 40], count: usize) -> u32 {
    let mut sum = 0;
    for k in 0..count % 40 {
        sum += *parts[k];
    }
    sum
}

/// None of these loops has an exit that can be taken without its condition.
#[device_test]
fn a_search_with_several_exits_ends_and_otherwise_finds_its_reference(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    for (values, first) in [(&[1u32, 5, 8, 0][..], 5000), (&[1, 2, 3], usize::MAX / 64)] {
        let x = device.buffer(values)?;
        let out = || device.zeros::<u32>(4);
        let mut a = out()?;
        let mut b = out()?;
        let mut c = out()?;
        let mut d = out()?;
        let mut e = out()?;
        let by_match =
            block!(|i| a[i] = group::sum(*find_by_match(&x, &[2, 3], first + x[3] as usize)));
        let by_breaks = block!(|i| {
            let mut k = first + x[3] as usize + i;
            let found = loop {
                if k < x.len() && x[k] == 8 {
                    break &mut b[i];
                }
                if k < x.len() && x[k] == 9 {
                    break &mut b[i ^ 1];
                }
                k -= 1;
            };
            group::barrier();
            *found = 20;
        });
        let through_memory = block!(|i| {
            let own = [0; 2];
            let mut parts = [&x[0]; 40];
            parts[i] = find_by_match(&x, &own, first + x[3] as usize);
            group::barrier();
            c[i] = add_up(&parts, 11) + *parts[first % 4 * i] * *parts[i];
        });
        let in_each_round = block!(|i| {
            let start = first + x[3] as usize;
            let mut last = &x[0];
            let mut rounds = 0;
            'rounds: while group::any(rounds < 4) {
                let mut k = start;
                loop {
                    if k < x.len() && x[k] == 8 {
                        d[i] += *last;
                        last = &x[k - 1];
                        rounds += 1;
                        continue 'rounds;
                    }
                    k -= 1;
                }
            }
        });
        let for_a_child = block!(|i| {
            let own = [0; 2];
            let found = find_by_match(&x, &own, first + x[3] as usize);
            group::barrier();
            let found = *found;
            enqueue(1, |_| e[i] = 4 * found);
        });
        for block in [by_match, by_breaks, through_memory, in_each_round, for_a_child] {
            let launch = queue.enqueue(Range::from(4).in_groups_of(4), block);
            if values.len() == 3 {
                assert_faults(launch, "index is 3");
            } else {
                launch?.wait()?;
            }
        }
        if values.len() == 4 {
            let results = [&a, &b, &c, &d, &e].map(|out| queue.read(out).unwrap());
            assert_eq!(results, [[20; 4], [20; 4], [40, 20, 20, 20], [16; 4], [20; 4]]);
        }
    }
    Ok(())
}

/// These references are known to be valid, so their uses have no check. A long array of them stays
/// in memory.
#[device_test]
fn references_that_a_search_has_not_found_are_not_used(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    for (values, first) in [(&[1u32, 5, 8, 6][..], 5000), (&[1, 2, 3], usize::MAX / 64)] {
        let x = device.buffer(values)?;
        let mut a = device.zeros::<u32>(4)?;
        let mut b = device.zeros::<u32>(4)?;
        let as_a_value = block!(|i| {
            let [head, .., tail] = &x[..] else { return };
            let mut k = first + x[3] as usize;
            let found = loop {
                match x.get(k).copied().unwrap_or(0) {
                    7 => break head,
                    8 => break tail,
                    9 => k -= 2,
                    _ => k -= 1,
                }
            };
            group::barrier();
            a[i] = *found;
        });
        let in_memory = block!(|i| {
            let [.., tail] = &x[..] else { return };
            let mut k = first + x[3] as usize;
            let found = loop {
                if k < x.len() && x[k] == 8 {
                    break [tail; 40];
                }
                k -= 1;
            };
            group::barrier();
            b[i] = *found[i];
        });
        let has_fault = values.len() == 3;
        for block in [as_a_value, in_memory] {
            let launch = queue.enqueue(Range::from(4).in_groups_of(4), block);
            assert_eq!(launch?.wait().is_err(), has_fault);
        }
        for out in [&a, &b] {
            assert_eq!(queue.read(out).is_err(), has_fault);
            assert_eq!(queue.read(out)?, [if has_fault { 0 } else { 6 }; 4]);
        }
    }
    Ok(())
}

/// The bound of each loop comes from memory, so the compiler cannot tell that the whole group runs
/// it together.
#[device_test]
fn checked_loops_with_barriers_end_whatever_decides_their_rounds(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let bodies = [
        "for (ulong k = 0; k != x[at] - 1; k++) { sum++; barrier(CLK_LOCAL_MEM_FENCE); }",
        "ulong k = 0; do { barrier(CLK_GLOBAL_MEM_FENCE); sum++; } while (++k != x[at] - 1);",
        "for (ulong k = 0; k != x[at] - 1; k++) { sum++; if (k % 3 == 2) \
         barrier(CLK_LOCAL_MEM_FENCE); }",
        "for (ulong k = 0; k != x[at] - 1; k++) { sum++; if (x[at]) barrier(CLK_LOCAL_MEM_FENCE); \
         }",
        "for (ulong k = 2;; k++) { barrier(CLK_LOCAL_MEM_FENCE); sum++; if (k == x[at]) { sum += \
         out[0]; break; } }",
        "for (ulong k = 1; k != x[at]; k++) for (int j = 0; j <= x[0] / 9999; j++) { sum++; \
         barrier(0); }",
    ];
    for body in bodies {
        let text = format!(
            "kernel void k(global ulong *x, global int *out, int at) {{
                int sum = 0;
                {body}
                barrier(CLK_GLOBAL_MEM_FENCE);
                out[get_global_id(0)] = sum;
            }}"
        );
        let kernel = kernel(device, "-check", &text)?;
        let x = device.buffer(&[3501u64])?;
        let out = device.zeros::<i32>(4)?;
        let range = Range::from(4).in_groups_of(4);
        queue.launch_checked(range, &kernel, &[&x, &out, &0])?;
        assert_eq!(queue.read(&out)?, [3500; 4], "{body}");
        assert_faults(queue.launch_checked(range, &kernel, &[&x, &out, &1]), "of global `x`");
    }
    Ok(())
}

/// The calls are nested more deeply than the compiler inlines them.
#[device_test]
fn a_loop_that_decides_on_a_barrier_ends_in_a_function_that_is_not_inlined(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut text = String::from(
        "__attribute__((noinline)) uint level70(uint state, ulong rounds) {
            for (ulong k = 0; k < rounds; k++) state = (state * state + 3) ^ k;
            return state;
        }",
    );
    for level in (0..70).rev() {
        let next = level + 1;
        text += &format!(
            "__attribute__((noinline)) uint level{level}(uint state, ulong rounds) {{
                return level{next}(state + 1, rounds);
            }}"
        );
    }
    text += "kernel void k(global uint *x, global uint *out, int at, ulong rounds) {
        local uint shared[4];
        int own = get_local_id(0);
        shared[own] = x[own == 2 ? at : 0] + own;
        if (level0(1, rounds) != 0) {
            barrier(CLK_LOCAL_MEM_FENCE);
            out[own] = shared[3 - own];
        }
    }";
    let kernel = kernel(device, "-check", &text)?;
    let x = device.buffer(&[10u32])?;
    let out = device.zeros::<u32>(4)?;
    let range = Range::from(4).in_groups_of(4);
    queue.launch_checked(range, &kernel, &[&x, &out, &0, &0u64])?;
    assert_eq!(queue.read(&out)?, [13, 12, 11, 10]);
    let none = device.zeros::<u32>(0)?;
    assert_faults(
        queue.launch_checked(range, &kernel, &[&none, &out, &0, &u64::MAX]),
        "of global `x`",
    );
    // One work-item faults, and the others must not go to the barrier without it.
    let untouched = device.zeros::<u32>(4)?;
    assert_faults(
        queue.launch_checked(range, &kernel, &[&x, &untouched, &1, &70_000u64]),
        "of global `x`",
    );
    assert!(queue.read(&untouched).is_err());
    assert_eq!(queue.read(&untouched)?, [0; 4]);
    Ok(())
}

/// As in a loop that is proved uniform, the group learns of the fault through a byte of the
/// kernel's local memory.
#[device_test]
fn a_loop_with_a_bound_from_memory_ends_in_a_kernel_that_fills_local_memory(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "kernel void k(global const ulong *x, global uint *out, int at) {
        local uint all[BYTES / 4];
        all[get_local_id(0)] = 7;
        for (ulong round = 1; round != x[at]; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            all[get_local_id(0)] += 1;
        }
        out[get_local_id(0)] = all[get_local_id(0)];
    }";
    // On `cpu`, the checks of barriers take some local memory themselves.
    let bytes = device.limits().local_bytes - if device.id() == "cpu" { 64 } else { 0 };
    let kernel = kernel(device, &format!("-check -DBYTES={bytes}"), text)?;
    let x = device.buffer(&[2101u64])?;
    let out = device.zeros::<u32>(2)?;
    let range = Range::from(2).in_groups_of(2);
    queue.launch_checked(range, &kernel, &[&x, &out, &0])?;
    assert_eq!(queue.read(&out)?, [2107; 2]);
    assert_faults(queue.launch_checked(range, &kernel, &[&x, &out, &1]), "of global `x`");
    Ok(())
}
