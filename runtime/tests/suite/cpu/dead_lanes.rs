//! On the CPU, a work-item that skips an access touches no memory, wherever its address points.

use petrary::{Device, Range};
use petrary_jit::compile;
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::ir::verify;
use test_support::{device_test, kernel};

use super::bare::{self, Edge, Launch};

const ITEMS: u64 = 128;
const UNTOUCHED: u64 = 0x5a5a_5a5a_5a5a_5a5a;

/// Whether a work-item makes its access. The first 32 all do, and none of the last 32 does.
fn is_live(item: u64) -> bool {
    item < 32 || item < 96 && item % 3 == 1
}

#[device_test(only(cpu))]
fn live_lanes_share_out_a_counter(device: &Device) -> petrary::Result<()> {
    let text = "kernel void k(global const ulong *wishes, global ulong *starts, \
        global ulong *totals, uint same) {
        local ulong shared[2];
        SPACE T *counters = (SPACE T *)PLACE;
        size_t i = get_global_id(0);
        if (i < 2) counters[i] = START;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (ALL || wishes[i]) {
            starts[i] = (T)(atom_add(counters, (T)AMOUNT) - START);
            atom_add(counters + 1, (T)AMOUNT);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i < 2) totals[i] = (T)(counters[i] - START);
    }";
    let items = ITEMS - 3;
    let wish = |item: u64| if is_live(item) { item % 5 + 1 } else { 0 };
    let wishes = device.buffer(&(0..items).map(wish).collect::<Vec<_>>())?;
    let queue = device.queue()?;
    let amounts: [(&str, &dyn Fn(u64) -> u64); 3] =
        [("1", &|_| 1), ("same", &|_| 7), ("(wishes[i]+1)", &|i| wish(i) + 1)];
    let places = ["-DSPACE=global -DPLACE=(totals+2)", "-DSPACE=local -DPLACE=shared"];
    for (place, ty) in places.into_iter().flat_map(|place| [(place, "uint"), (place, "ulong")]) {
        for ((name, amount), all) in
            amounts.into_iter().flat_map(|amount| [(amount, false), (amount, true)])
        {
            // A 32-bit counter wraps during the launch.
            let options = format!(
                "{place} -DT={ty} -DSTART=0xfffffff0u -DAMOUNT={name} -DALL={}",
                u8::from(all)
            );
            let starts = device.buffer(&vec![UNTOUCHED; items as usize])?;
            let totals = device.zeros::<u64>(4)?;
            let range = Range::from(items as usize).in_groups_of(items as usize);
            // SAFETY: each item has its own element, and the counters have two of `totals`.
            unsafe {
                queue.launch(
                    range,
                    &kernel(device, &options, text)?,
                    &[&wishes, &starts, &totals, &7u32],
                )
            }?;
            let mut turns = Vec::from_iter(queue.read(&starts)?.into_iter().zip(0..));
            let mut next = 0;
            turns.sort_unstable();
            for (start, item) in turns {
                let takes_part = all || is_live(item);
                assert_eq!(
                    start,
                    if takes_part { next } else { UNTOUCHED },
                    "item {item} with {options}"
                );
                next += if takes_part { amount(item) } else { 0 };
            }
            assert_eq!(queue.read(&totals)?[..2], [next; 2], "{options}");
        }
    }
    Ok(())
}

#[device_test(only(cpu))]
fn gathers_scatters_and_atomics_skip_wild_indices(device: &Device) -> petrary::Result<()> {
    // `SPREAD` elements make one word of 64 bits, and a dead item's index lies gigabytes away.
    let text =
        "kernel void k(global const ulong *places, global const ulong *from, global ulong *to, \
            global uint *counts) {
        ulong place = places[get_global_id(0)];
        I at = (I)place;
        if (place < 128) {
            ((global T *)to)[at * SPREAD] = ((global const T *)from)[at * SPREAD];
            atomic_inc(counts + at);
        }
    }";
    let place = |item: u64| {
        if is_live(item) { item * 37 % ITEMS } else { 0x0123_4567_0fed_cba9 + item * 0x0100_0001 }
    };
    let word = |at: u64| (at + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let is_visited = |at: u64| (0..ITEMS).any(|item| place(item) == at);
    let places = device.buffer(&(0..ITEMS).map(place).collect::<Vec<_>>())?;
    let from = device.buffer(&(0..ITEMS).map(word).collect::<Vec<_>>())?;
    let queue = device.queue()?;
    for (ty, bytes) in [("uchar", 1), ("ushort", 2), ("uint", 4), ("ulong", 8)] {
        for index in ["int", "uint", "long"] {
            let options = format!("-DT={ty} -DI={index} -DSPREAD={}", 8 / bytes);
            let to = device.buffer(&[UNTOUCHED; ITEMS as usize])?;
            let counts = device.zeros::<u32>(ITEMS as usize)?;
            let range = Range::from(ITEMS as usize).in_groups_of(64);
            // SAFETY: the live items have places of their own, all in range.
            unsafe {
                queue.launch(
                    range,
                    &kernel(device, &options, text)?,
                    &[&places, &from, &to, &counts],
                )
            }?;
            let copied = |at: u64| if is_visited(at) { u64::MAX >> (64 - 8 * bytes) } else { 0 };
            let expected: Vec<_> =
                (0..ITEMS).map(|at| word(at) & copied(at) | UNTOUCHED & !copied(at)).collect();
            assert_eq!(queue.read(&to)?, expected, "{options}");
            assert_eq!(
                queue.read(&counts)?,
                (0..ITEMS).map(|at| u32::from(is_visited(at))).collect::<Vec<_>>()
            );
        }
    }
    Ok(())
}

#[device_test(only(cpu))]
fn a_row_with_gaps_leaves_them_alone(device: &Device) -> petrary::Result<()> {
    let text = "kernel void k(global const uint *lives, global uint *words, global ulong *longs) {
        int i = get_global_id(0);
        if (lives[i]) {
            words[i] = i;
            longs[i] = i;
        }
    }";
    let items = ITEMS as usize;
    let lives =
        device.buffer(&(0..ITEMS).map(|item| u32::from(is_live(item))).collect::<Vec<_>>())?;
    let words = device.buffer(&vec![UNTOUCHED as u32; items])?;
    let longs = device.buffer(&vec![UNTOUCHED; items])?;
    let queue = device.queue()?;
    // SAFETY: each work-item accesses only its own elements.
    unsafe { queue.launch(items, &kernel(device, "", text)?, &[&lives, &words, &longs]) }?;
    let expected = (0..ITEMS).map(|item| if is_live(item) { item } else { UNTOUCHED });
    assert_eq!(queue.read(&words)?, expected.clone().map(|long| long as u32).collect::<Vec<_>>());
    assert_eq!(queue.read(&longs)?, expected.collect::<Vec<_>>());
    Ok(())
}

/// Copies elements of one type with each emitter and width, between buffers with no spare byte.
/// Inactive lanes point before the buffers, after them and between the active lanes.
fn copy_up_to_unmapped_pages(ty: &str, bytes: usize) {
    const COUNT: usize = 83;
    let text = "kernel void k(global const T *from, global T *to, int n) {
        int i = get_global_id(0) - 13;
        if (i >= 0 && i < n && i != 9 && i != n - 3)
            to[AT] = from[AT] + (T)1;
    }";
    let places = [
        ("i", (|i| i) as fn(usize) -> usize),
        ("get_global_id(0)-13", |i| i),
        ("min(i,1000)", |i| i),
        ("n-1-i", |i| COUNT - 1 - i),
        ("2*i", |i| 2 * i),
        ("3*i", |i| 3 * i),
        ("4*i+1", |i| 4 * i + 1),
        ("40*i", |i| 40 * i),
        ("(uint)i*5%n*2+1", |i| i * 5 % COUNT * 2 + 1),
        ("(long)(i*5%n)*4+3", |i| i * 5 % COUNT * 4 + 3),
        ("i*5%n", |i| i * 5 % COUNT),
    ];
    let device = bare::open();
    let host = petrary_jit::host::cpu_target();
    let part = bytes / ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(1);
    for (index, place) in places {
        let len = bytes * ((0..COUNT).map(place).max().unwrap() + 1);
        let buffers =
            &[(0..len).map(|at| (at % 251) as u8).collect::<Vec<_>>(), vec![UNTOUCHED as u8; len]];
        let mut expected = buffers[1].clone();
        for start in (0..COUNT).filter(|&i| i != 9 && i != COUNT - 3).map(|i| bytes * place(i)) {
            for at in start..start + bytes {
                expected[at] = buffers[0][at] + u8::from(at % part == 0);
            }
        }
        let options = format!("-DT={ty} -DAT={index}");
        let any = bare::target(&host, ("portable", 1));
        let module =
            &translate("k.cl", text.as_bytes(), &options, &any, &mut NoFiles).ok().unwrap().module;
        let launch = Launch {
            module,
            global: [ITEMS, 1, 1],
            local: [64, 1, 1],
            buffers,
            number: COUNT as u32,
        };
        for form in petrary_jit::host::emitters(&host) {
            let code = compile(verify(module).unwrap(), &[0], &bare::target(&host, form)).unwrap();
            for edge in [Edge::Start, Edge::End] {
                // SAFETY: the code is for this machine, and each live work-item has an element of
                // its own.
                let found = unsafe { launch.run(&*device, &code, edge) }.unwrap();
                assert_eq!(found[1], expected, "{options} in {form:?} at the {edge:?} of a page");
            }
        }
    }
}

#[test]
fn buffers_of_scalars_may_end_at_an_unmapped_page() {
    for (ty, bytes) in [("uchar", 1), ("ushort", 2), ("uint", 4), ("ulong", 8)] {
        copy_up_to_unmapped_pages(ty, bytes);
    }
}

#[test]
fn buffers_of_vectors_may_too() {
    for (ty, bytes) in [("uchar4", 4), ("ushort4", 8), ("uint2", 8), ("uint4", 16), ("ulong2", 16)]
    {
        copy_up_to_unmapped_pages(ty, bytes);
    }
}
