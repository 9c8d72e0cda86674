//! Accesses that are out of range or misaligned, on every device.

use petrary::{Device, Queue, Range, Result, Source};
use test_support::{assert_mentions, device_test, error_message, kernel};

use super::{assert_reports, run, source};

const OPTIONS: &str = "-check -cl-std=CL2.0";

fn one_group() -> Range {
    Range::from(8).in_groups_of(8)
}

#[track_caller]
fn assert_found(device: &Device, before: &str, body: &str, words: &[&str]) {
    let text = source(before, body);
    assert_reports(device, run(device, OPTIONS, one_group(), &text).0, &text, words);
}

#[device_test]
fn a_stray_access_is_skipped_and_the_rest_runs(device: &Device) {
    let text = source("", "out[i + 1] = 10 + i; //!\nif (i == 0) out[0] = 5;");
    let reads = source("", "out[i] = 100 + in[i - 1]; //!");
    let (outcome, out) = run(device, "-check", 8, &text);
    let words = [
        "out of range",
        "work-item [7, 0, 0]",
        "writes 4 bytes at offset 32 of global `out`, which has 32 bytes",
    ];
    assert_reports(device, outcome, &text, &words);
    assert_eq!(out, [5, 10, 11, 12, 13, 14, 15, 16]);
    let (outcome, out) = run(device, "-check", 8, &reads);
    assert_reports(
        device,
        outcome,
        &reads,
        &["work-item [0, 0, 0]", "reads 4 bytes at offset -4 of global `in`"],
    );
    assert_eq!(out, [100, 100, 101, 102, 103, 104, 105, 106]);
}

#[device_test]
fn each_space_is_checked(device: &Device) {
    assert_found(
        device,
        "",
        "tile[i + 1] = i; //!\nbarrier(CLK_LOCAL_MEM_FENCE); out[i] = tile[i];",
        &["32 of local `tile`"],
    );
    let body = "local short own[8];\nown[i] = i; barrier(CLK_LOCAL_MEM_FENCE);\n\
        out[i] = own[in[i] + 1]; //!";
    assert_found(device, "", body, &["2 bytes at offset 16 of local `own`, which has 16 bytes"]);
    assert_found(
        device,
        "constant int primes[7] = {2, 3, 5};",
        "out[i] = primes[in[i]]; //!",
        &["28 of constant `primes`"],
    );
    assert_found(
        device,
        "global atomic_half peaks[7];",
        "atomic_fetch_max(peaks + i, 1); //!",
        &["updates 2 bytes at offset 14 of global `peaks`"],
    );
    assert_found(
        device,
        "global int total[7];",
        "atomic_add(total + i, 1); //!",
        &["updates 4 bytes at offset 28 of global `total`"],
    );
    assert_found(
        device,
        "",
        "int own[7] = {1, 2};\nown[in[i]] = i; //!\nout[i] = own[in[1]];",
        &["28 of private `own`"],
    );
    assert_found(
        device,
        "",
        "int one = i;\nout[i] = (&one)[in[i] / 7]; //!",
        &["offset 4 of a private variable"],
    );
}

#[device_test]
fn an_overrun_into_a_neighbour_is_found(device: &Device) {
    let choice = "local int a[8], b[8]; a[i] = b[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        local int *from = a, *to = b;
        for (int round = 0; round < in[3]; round++) { local int *old = from; from = to; to = old; }
        out[i] = to[i + 1]; //!";
    assert_found(device, "", choice, &["offset 32 of local `a`"]);
    let called = "__attribute__((noinline)) int *next(int *p) { return p + 1; }
        __attribute__((noinline)) int get(int *p, int i) {
            return next(p)[i]; //!
        }";
    assert_found(
        device,
        called,
        "int own[9] = {i}; out[i] = get(own, i) + get(in, i);",
        &["offset 32 of global `in`"],
    );
}

#[device_test]
fn far_offsets_do_not_wrap_into_range(device: &Device) {
    assert_found(device, "", "out[((long)in[1] << 30) + i] = 1; //!", &["of global `out`"]);
    assert_found(device, "", "tile[((long)in[1] << 30) + i] = 1; //!", &["of local `tile`"]);
    assert_found(
        device,
        "",
        "out[in[1] * INT_MAX + i + 1] = 1; //!",
        &["at offset -", "of global `out`"],
    );
}

#[device_test]
fn vectors_and_structs_are_whole_accesses(device: &Device) {
    let text = source("", "if (i == 0) vstore4((int4)(1, 2, 3, 4), 0, out + in[5]); //!");
    let (outcome, out) = run(device, "-check", 8, &text);
    assert_reports(device, outcome, &text, &["writes 16 bytes at offset 20"]);
    assert_eq!(out, [-1; 8]);
    let copy = "if (i == 0) ((global Row *)out)[0] = ((global Row *)in)[in[1]]; //!";
    assert_found(
        device,
        "typedef struct { int cells[5]; } Row;",
        copy,
        &["reads 20 bytes at offset 20 of global `in`"],
    );
    let copy = "event_t copied = async_work_group_copy(tile, in + 1, 8, 0); //!\n\
        wait_group_events(1, &copied);";
    assert_found(device, "", copy, &["reads 4 bytes at offset 32 of global `in`"]);
}

#[device_test]
fn lanes_that_nothing_uses_are_checked_too(device: &Device) {
    let beyond = "int4 row = vload4(0, in + in[5]); //!\nout[i] = row.x + row.y + row.z;";
    assert_found(device, "", beyond, &["reads 16 bytes at offset 20"]);
    let askew = "int4 row = *(global int4 *)(in + in[1]); //!\nout[i] = row.y + row.w;";
    assert_found(device, "", askew, &["misaligned", "16 bytes at offset 4", "of 16"]);
}

#[device_test]
fn stores_in_one_macro_are_apart(device: &Device) {
    let before = "#define SET(p) (p)[0] = 1; (p)[8] = 3";
    assert_found(
        device,
        before,
        "if (i == 0) { SET(out + in[1]); } //!",
        &["writes 4 bytes at offset 36"],
    );
}

#[device_test]
fn a_pointer_into_a_function_that_has_returned_is_found(device: &Device) {
    let before = "__attribute__((noinline)) int *pick(int *given, int n) { int own[4] = {n}; \
        return n ? own + n : given; }";
    let body = "int mine = 7; out[i] = *pick(&mine, in[0]);\nout[i] += *pick(&mine, in[1]); //!";
    assert_found(device, before, body, &["dangling pointer", "offset 4 of private `own`"]);
    let before = "__attribute__((noinline)) int *make(int n) { int own[4] = {n}; return own; }";
    assert_found(
        device,
        before,
        "out[i] = make(i)[in[2]]; //!",
        &["dangling pointer", "offset 8 of private `own`"],
    );
}

#[device_test]
fn the_last_member_that_fits_is_in_range(device: &Device) {
    let pairs = "typedef struct { int head, rest[3]; } Row;";
    for index in ["in[1]", "(uint)in[1]"] {
        let body = format!(
            "local int own[6]; own[i % 6] = 0; barrier(CLK_LOCAL_MEM_FENCE); \
                local Row *rows = (local Row *)own;
            out[i] = rows[{index}].rest[0];
            out[i] += rows[{index}].rest[1]; //!"
        );
        assert_found(device, pairs, &body, &["offset 24 of local `own`"]);
    }
}

#[device_test]
fn misaligned_accesses_are_found(device: &Device) {
    assert_found(
        device,
        "",
        "out[i] = *(global int *)((global char *)in + i / 7); //!",
        &["misaligned", "offset 1 of", "of 4"],
    );
    let vector = "if (i == 0) *(global int4 *)(out + in[1]) = 7; //!";
    assert_found(
        device,
        "",
        vector,
        &["misaligned", "16 bytes at offset 4 of global `out`", "of 16"],
    );
    assert_found(
        device,
        "",
        "*(local short *)((local char *)tile + i / 7) = 1; //!",
        &["misaligned", "local `tile`"],
    );
}

#[device_test]
fn null_and_invented_pointers_are_found(device: &Device) {
    assert_found(
        device,
        "",
        "global int *p = in[i] == 3 ? 0 : out;\np[i] = 1; //!",
        &["null pointer", "[3, 0, 0]", "offset 12"],
    );
    assert_found(
        device,
        "",
        "int *p = in[i] == 3 ? (int *)tile : out;\nto_global(p)[i] = 1; //!",
        &["null pointer"],
    );
    assert_found(
        device,
        "",
        "*(global int *)((ulong)in[1] << 20) = 1; //!",
        &["none of its buffers"],
    );
    assert_found(device, "", "*(global int *)(ulong)in[0] = 1; //!", &["null pointer"]);
}

#[device_test]
fn pointers_that_have_been_in_memory_are_checked_by_address(device: &Device) {
    let stored =
        "int own[8] = {i}; int *all[3] = {out + 8, tile + 8, own + 8}; int *end = all[in[WHICH]];
        end[i - 8] = i;
        if (i == 2) end[1000 * in[1]] = 0; //!";
    for which in ["0", "1", "2"] {
        assert_found(device, "", &stored.replace("WHICH", which), &["out of range", "[2, 0, 0]"]);
    }
    assert_found(
        device,
        "",
        "*(global int *)((ulong)out + 4 * in[i] + 4) = 1; //!",
        &["offset 32 of global `out`"],
    );
}

#[device_test]
fn children_are_checked(device: &Device) {
    let child = "if (i == 0) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, \
         ndrange_1D(8), ";
    let captured = format!(
        "global int *rest = out + in[1];\n{child}^{{\nrest[get_global_id(0)] = 1; //!\n}});"
    );
    assert_found(device, "", &captured, &["[7, 0, 0]", "offset 32 of global `out`"]);
    let local = format!(
        "{child}^(local void *own) {{\n((local int *)own)[get_global_id(0) / 7] = 1; //!\n}}, 4u);"
    );
    assert_found(device, "", &local, &["offset 4 of local `own`, which has 4 bytes"]);
}

#[device_test]
fn a_search_that_runs_off_the_end_still_ends(device: &Device) {
    assert_found(
        device,
        "",
        "int at = i;\nwhile (in[at] != 99) //!\nat++;\nout[i] = at;",
        &["of global `in`"],
    );
    assert_found(
        device,
        "",
        "for (int at = i;; at++)\nif (in[at] == 99) { out[i] = at; return; } //!",
        &["of global `in`"],
    );
    let never =
        "int at = i;\nwhile (in[at] != 99) { //!\nif (i == 99) break; at++; }\nout[i] = at;";
    assert_found(device, "", never, &["of global `in`"]);
    let stalled = "int step = in[8], sum = 0; //!\nfor (int at = 0; at < 9; \
        at += step) sum += in[at & 7];\nout[i] = sum;";
    assert_found(device, "", stalled, &["of global `in`"]);
}

#[device_test]
fn a_difference_is_in_range_only_where_its_order_is_known(device: &Device) {
    let start = "int own[8] = {i}, a = in[i] & 7, b = in[7 - i] & 7;";
    for rest in [
        "if (a < b) out[i] = own[a - b]; //!",
        "if (a >= b) out[i] = own[a - b];\nout[i] += own[a - b]; //!",
    ] {
        assert_found(device, "", &format!("{start} {rest}"), &["at offset -", "private `own`"]);
    }
    let turns = "for (int k = 0, row = 0; k < in[2]; k++, row ^= 8) out[i] += own[row]; //!";
    assert_found(device, "", &format!("{start} {turns}"), &["offset 32 of private `own`"]);
}

/// Large launches run code without the checks that their own sizes prove.
#[device_test]
fn a_proof_for_one_launch_does_not_serve_another(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *x, int n, local int *own) {
        own[get_local_id(0)] = n;
        for (int k = 0; k < n; k++) x[get_global_id(0) + k * get_global_size(0)] \
            = own[get_local_id(0)];
    }";
    let kernel = kernel(device, "-check", text)?;
    let x = device.zeros::<i32>(1 << 15)?;
    let range = Range::from(1 << 14).in_groups_of(64);
    let launch = |n: i32, room| {
        queue.launch_checked(range, &kernel, &[&x, &n, &petrary::Local::<i32>::new(room)])?.wait()
    };
    launch(2, 64)?;
    assert_eq!(queue.read(&x)?, [2; 1 << 15]);
    assert_mentions(&error_message(launch(2, 63)), &["offset 252 of local `own`"]);
    _ = queue.read(&x);
    assert_mentions(&error_message(launch(3, 64)), &["of global `x`, which has 131072 bytes"]);
    Ok(())
}

#[device_test(only(cpu))]
fn the_same_code_elsewhere_reports_its_own_place(device: &Device) {
    for before in ["", "\n\n"] {
        let text = source(before, "out[i + 1] = 0; //!");
        assert_reports(device, run(device, "-check", 8, &text).0, &text, &[]);
    }
}

#[device_test]
fn a_replay_reports_too(device: &Device, queue: &Queue) -> Result<()> {
    let kernel = kernel(device, "-check", "kernel void k(global int *x, int at) { x[at] = 1; }")?;
    let mut sequence = queue.sequence();
    let x = device.zeros::<i32>(4)?;
    // SAFETY: the kernel is checked.
    let steps = [0, 1].map(|at| unsafe { sequence.launch(1, &kernel, &[&x, &at]) });
    sequence.replay()?.wait()?;
    sequence.set(steps[1].clone()?, "at", &4)?;
    assert_mentions(&error_message(sequence.replay()?.wait()), &["offset 16 of global `x`"]);
    Ok(())
}

#[device_test]
fn what_cannot_be_checked_is_refused(device: &Device, queue: &Queue) -> Result<()> {
    let unchecked = kernel(device, "", "kernel void k() {}")?;
    if !unchecked.info().is_checked {
        assert_mentions(
            &error_message(queue.launch_checked(1, &unchecked, &[])),
            &["not built with", "-check"],
        );
    }
    for option in ["-check=races", "-time-limit=1"].into_iter().filter(|_| device.id() != "cpu") {
        assert_mentions(
            &error_message(kernel(device, option, "kernel void k() {}")),
            &["only the device `cpu`"],
        );
    }
    if device.id().starts_with("cuda") {
        let ptx =
            Source::new("theirs.ptx", include_str!("../foreign/kernels.ptx")).options("-check");
        assert_mentions(&error_message(device.build(&ptx)), &["theirs.ptx", "cannot be checked"]);
    }
    assert_mentions(
        &error_message(kernel(device, "-time-limit=0", "kernel void k() {}")),
        &["above zero"],
    );
    Ok(())
}
