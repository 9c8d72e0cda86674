//! Accesses that are out of range or misaligned, on every device.

use petrary::{Device, Range, Source};

use super::{assert_reports, run, source};
use crate::support::{DEVICES, assert_mentions, kernel, on_every_device, refusal};

const OPTIONS: &str = "-check -cl-std=CL2.0";

fn one_group() -> Range {
    Range::from(8).in_groups_of(8)
}

#[track_caller]
fn assert_found(before: &str, body: &str, words: &[&str]) {
    let text = source(before, body);
    for device in DEVICES.iter() {
        assert_reports(device, run(device, OPTIONS, one_group(), &text).0, &text, words);
    }
}

#[test]
fn a_stray_access_is_skipped_and_the_rest_runs() {
    let text = source("", "out[i + 1] = 10 + i; //!\nif (i == 0) out[0] = 5;");
    let reads = source("", "out[i] = 100 + in[i - 1]; //!");
    for device in DEVICES.iter() {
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
}

#[test]
fn each_space_is_checked() {
    assert_found(
        "",
        "tile[i + 1] = i; //!\nbarrier(CLK_LOCAL_MEM_FENCE); out[i] = tile[i];",
        &["32 of local `tile`"],
    );
    let body = "local short own[8];\nown[i] = i; barrier(CLK_LOCAL_MEM_FENCE);\nout[i] = own[in[i] + 1]; \
         //!";
    assert_found("", body, &["2 bytes at offset 16 of local `own`, which has 16 bytes"]);
    assert_found(
        "constant int primes[7] = {2, 3, 5};",
        "out[i] = primes[in[i]]; //!",
        &["28 of constant `primes`"],
    );
    assert_found(
        "global int total[7];",
        "atomic_add(total + i, 1); //!",
        &["updates 4 bytes at offset 28 of global `total`"],
    );
    assert_found(
        "",
        "int own[7] = {1, 2};\nown[in[i]] = i; //!\nout[i] = own[in[1]];",
        &["28 of private `own`"],
    );
    assert_found(
        "",
        "int one = i;\nout[i] = (&one)[in[i] / 7]; //!",
        &["offset 4 of a private variable"],
    );
}

#[test]
fn an_overrun_into_a_neighbour_is_found() {
    let choice = "local int a[8], b[8]; a[i] = b[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        local int *from = a, *to = b;
        for (int round = 0; round < in[3]; round++) { local int *old = from; from = to; to = old; }
        out[i] = to[i + 1]; //!";
    assert_found("", choice, &["offset 32 of local `a`"]);
    let called = "__attribute__((noinline)) int *next(int *p) { return p + 1; }
        __attribute__((noinline)) int get(int *p, int i) {
            return next(p)[i]; //!
        }";
    assert_found(
        called,
        "int own[9] = {i}; out[i] = get(own, i) + get(in, i);",
        &["offset 32 of global `in`"],
    );
}

#[test]
fn far_offsets_do_not_wrap_into_range() {
    assert_found("", "out[((long)in[1] << 30) + i] = 1; //!", &["of global `out`"]);
    assert_found("", "tile[((long)in[1] << 30) + i] = 1; //!", &["of local `tile`"]);
    assert_found("", "out[in[1] * INT_MAX + i + 1] = 1; //!", &["at offset -", "of global `out`"]);
}

#[test]
fn vectors_and_structs_are_whole_accesses() {
    let text = source("", "if (i == 0) vstore4((int4)(1, 2, 3, 4), 0, out + in[5]); //!");
    for device in DEVICES.iter() {
        let (outcome, out) = run(device, "-check", 8, &text);
        assert_reports(device, outcome, &text, &["writes 16 bytes at offset 20"]);
        assert_eq!(out, [-1; 8]);
    }
    let copy = "if (i == 0) ((global Row *)out)[0] = ((global Row *)in)[in[1]]; //!";
    assert_found(
        "typedef struct { int cells[5]; } Row;",
        copy,
        &["reads 20 bytes at offset 20 of global `in`"],
    );
    let copy = "event_t copied = async_work_group_copy(tile, in + 1, 8, 0); //!\nwait_group_events(1, \
         &copied);";
    assert_found("", copy, &["reads 4 bytes at offset 32 of global `in`"]);
}

#[test]
fn lanes_that_nothing_uses_are_checked_too() {
    let beyond = "int4 row = vload4(0, in + in[5]); //!\nout[i] = row.x + row.y + row.z;";
    assert_found("", beyond, &["reads 16 bytes at offset 20"]);
    let askew = "int4 row = *(global int4 *)(in + in[1]); //!\nout[i] = row.y + row.w;";
    assert_found("", askew, &["misaligned", "16 bytes at offset 4", "of 16"]);
}

#[test]
fn stores_in_one_macro_are_apart() {
    let before = "#define SET(p) (p)[0] = 1; (p)[8] = 3";
    assert_found(before, "if (i == 0) { SET(out + in[1]); } //!", &["writes 4 bytes at offset 36"]);
}

#[test]
fn a_pointer_into_a_function_that_has_returned_is_found() {
    let before = "__attribute__((noinline)) int *pick(int *given, int n) { int own[4] = {n}; return n ? \
         own + n : given; }";
    let body = "int mine = 7; out[i] = *pick(&mine, in[0]);\nout[i] += *pick(&mine, in[1]); //!";
    assert_found(before, body, &["dangling pointer", "offset 4 of private `own`"]);
    let before = "__attribute__((noinline)) int *make(int n) { int own[4] = {n}; return own; }";
    assert_found(
        before,
        "out[i] = make(i)[in[2]]; //!",
        &["dangling pointer", "offset 8 of private `own`"],
    );
}

#[test]
fn the_last_member_that_fits_is_in_range() {
    let pairs = "typedef struct { int head, rest[3]; } Row;";
    for index in ["in[1]", "(uint)in[1]"] {
        let body = format!(
            "local int own[6]; own[i % 6] = 0; barrier(CLK_LOCAL_MEM_FENCE); local Row *rows = (local Row *)own;
            out[i] = rows[{index}].rest[0];
            out[i] += rows[{index}].rest[1]; //!"
        );
        assert_found(pairs, &body, &["offset 24 of local `own`"]);
    }
}

#[test]
fn misaligned_accesses_are_found() {
    assert_found(
        "",
        "out[i] = *(global int *)((global char *)in + i / 7); //!",
        &["misaligned", "offset 1 of", "of 4"],
    );
    let vector = "if (i == 0) *(global int4 *)(out + in[1]) = 7; //!";
    assert_found("", vector, &["misaligned", "16 bytes at offset 4 of global `out`", "of 16"]);
    assert_found(
        "",
        "*(local short *)((local char *)tile + i / 7) = 1; //!",
        &["misaligned", "local `tile`"],
    );
}

#[test]
fn null_and_invented_pointers_are_found() {
    assert_found(
        "",
        "global int *p = in[i] == 3 ? 0 : out;\np[i] = 1; //!",
        &["null pointer", "[3, 0, 0]", "offset 12"],
    );
    assert_found(
        "",
        "int *p = in[i] == 3 ? (int *)tile : out;\nto_global(p)[i] = 1; //!",
        &["null pointer"],
    );
    assert_found("", "*(global int *)((ulong)in[1] << 20) = 1; //!", &["none of its buffers"]);
    assert_found("", "*(global int *)(ulong)in[0] = 1; //!", &["null pointer"]);
}

#[test]
fn pointers_that_have_been_in_memory_are_checked_by_address() {
    let stored =
        "int own[8] = {i}; int *all[3] = {out + 8, tile + 8, own + 8}; int *end = all[in[WHICH]];
        end[i - 8] = i;
        if (i == 2) end[1000 * in[1]] = 0; //!";
    for which in ["0", "1", "2"] {
        assert_found("", &stored.replace("WHICH", which), &["out of range", "[2, 0, 0]"]);
    }
    assert_found(
        "",
        "*(global int *)((ulong)out + 4 * in[i] + 4) = 1; //!",
        &["offset 32 of global `out`"],
    );
}

#[test]
fn children_are_checked() {
    let child = "if (i == 0) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, \
         ndrange_1D(8), ";
    let captured = format!(
        "global int *rest = out + in[1];\n{child}^{{\nrest[get_global_id(0)] = 1; //!\n}});"
    );
    assert_found("", &captured, &["[7, 0, 0]", "offset 32 of global `out`"]);
    let local = format!(
        "{child}^(local void *own) {{\n((local int *)own)[get_global_id(0) / 7] = 1; //!\n}}, 4u);"
    );
    assert_found("", &local, &["offset 4 of local `own`, which has 4 bytes"]);
}

#[test]
fn a_search_that_runs_off_the_end_still_ends() {
    assert_found(
        "",
        "int at = i;\nwhile (in[at] != 99) //!\nat++;\nout[i] = at;",
        &["of global `in`"],
    );
    assert_found(
        "",
        "for (int at = i;; at++)\nif (in[at] == 99) { out[i] = at; return; } //!",
        &["of global `in`"],
    );
    let never =
        "int at = i;\nwhile (in[at] != 99) { //!\nif (i == 99) break; at++; }\nout[i] = at;";
    assert_found("", never, &["of global `in`"]);
    let stalled = "int step = in[8], sum = 0; //!\nfor (int at = 0; at < 9; at += step) sum += in[at & \
         7];\nout[i] = sum;";
    assert_found("", stalled, &["of global `in`"]);
}

#[test]
fn a_difference_is_in_range_only_where_its_order_is_known() {
    let start = "int own[8] = {i}, a = in[i] & 7, b = in[7 - i] & 7;";
    for rest in [
        "if (a < b) out[i] = own[a - b]; //!",
        "if (a >= b) out[i] = own[a - b];\nout[i] += own[a - b]; //!",
    ] {
        assert_found("", &format!("{start} {rest}"), &["at offset -", "private `own`"]);
    }
    let turns = "for (int k = 0, row = 0; k < in[2]; k++, row ^= 8) out[i] += own[row]; //!";
    assert_found("", &format!("{start} {turns}"), &["offset 32 of private `own`"]);
}

/// Large launches run code without the checks that their own sizes prove.
#[test]
fn a_proof_for_one_launch_does_not_serve_another() {
    let text = "kernel void k(global int *x, int n, local int *own) {
        own[get_local_id(0)] = n;
        for (int k = 0; k < n; k++) x[get_global_id(0) + k * get_global_size(0)] = own[get_local_id(0)];
    }";
    on_every_device(|device, queue| {
        let kernel = kernel(device, "-check", text)?;
        let x = device.zeros::<i32>(1 << 15)?;
        let range = Range::from(1 << 14).in_groups_of(64);
        let launch = |n: i32, room| {
            queue
                .launch_checked(range, &kernel, &[&x, &n, &petrary::Local::<i32>::new(room)])?
                .wait()
        };
        launch(2, 64)?;
        assert_eq!(queue.read(&x)?, [2; 1 << 15]);
        assert_mentions(&refusal(launch(2, 63)), &["offset 252 of local `own`"]);
        _ = queue.read(&x);
        assert_mentions(&refusal(launch(3, 64)), &["of global `x`, which has 131072 bytes"]);
        Ok(())
    });
}

#[test]
fn the_same_code_elsewhere_reports_its_own_place() {
    let device = &Device::open("cpu").unwrap();
    for before in ["", "\n\n"] {
        let text = source(before, "out[i + 1] = 0; //!");
        assert_reports(device, run(device, "-check", 8, &text).0, &text, &[]);
    }
}

#[test]
fn a_replay_reports_too() {
    on_every_device(|device, queue| {
        let kernel =
            kernel(device, "-check", "kernel void k(global int *x, int at) { x[at] = 1; }")?;
        let mut sequence = queue.sequence();
        let x = device.zeros::<i32>(4)?;
        // SAFETY: the kernel is checked.
        let steps = [0, 1].map(|at| unsafe { sequence.launch(1, &kernel, &[&x, &at]) });
        sequence.replay()?.wait()?;
        sequence.set(steps[1].clone()?, "at", &4)?;
        assert_mentions(&refusal(sequence.replay()?.wait()), &["offset 16 of global `x`"]);
        Ok(())
    });
}

#[test]
fn what_cannot_be_checked_is_refused() {
    on_every_device(|device, queue| {
        let unchecked = kernel(device, "", "kernel void k() {}")?;
        if !unchecked.info().is_checked {
            assert_mentions(
                &refusal(queue.launch_checked(1, &unchecked, &[])),
                &["not built with", "-check"],
            );
        }
        for option in ["-check=races", "-time-limit=1"].into_iter().filter(|_| device.id() != "cpu")
        {
            assert_mentions(
                &refusal(kernel(device, option, "kernel void k() {}")),
                &["only the device `cpu`"],
            );
        }
        if device.id().starts_with("cuda") {
            let ptx =
                Source::new("theirs.ptx", include_str!("../foreign/kernels.ptx")).options("-check");
            assert_mentions(&refusal(device.build(&ptx)), &["theirs.ptx", "cannot be checked"]);
        }
        assert_mentions(
            &refusal(kernel(device, "-time-limit=0", "kernel void k() {}")),
            &["above zero"],
        );
        Ok(())
    });
}
