//! Barriers that only some reach, and data races, on `cpu`.

use petrary::{Device, Range};
use test_support::{assert_mentions, device_test, error_message, kernel};

use super::{assert_reports, run, source};

const RACES: &str = "-check=races -cl-std=CL2.0";

#[track_caller]
fn assert_found(
    device: &Device,
    options: &str,
    [items, group]: [usize; 2],
    body: &str,
    words: &[&str],
) {
    let text = source("", body);
    assert_reports(
        device,
        run(device, options, Range::from(items).in_groups_of(group), &text).0,
        &text,
        words,
    );
}

#[track_caller]
fn assert_clean(device: &Device, [items, group]: [usize; 2], body: &str) {
    let range = Range::from(items).in_groups_of(group);
    run(device, RACES, range, &source("", body))
        .0
        .unwrap_or_else(|error| panic!("{error}:\n{body}"));
}

#[device_test(only(cpu))]
fn barriers_that_only_some_reach_are_found(device: &Device) {
    let meet = "barrier(CLK_LOCAL_MEM_FENCE); //!\n";
    for (body, count) in [
        (format!("if (i < 3) {meet}"), "only 3 of the 64"),
        (format!("if (i >= 32) return;\n{meet}"), "only 32 of the 64"),
        (format!("if (i & 32) {meet} else {meet}"), "only 32 of the 64"),
        (format!("for (int k = 0; k < in[2] + (i == 63); k++) {meet}"), "only 1 of the 64"),
        ("if (i) out[0] = work_group_reduce_add(i); //!".into(), "only 63 of the 64"),
    ] {
        assert_found(device, "-check -cl-std=CL2.0", [64, 64], &body, &["barrier", count]);
    }
    assert_clean(device, [100, 64], &format!("for (int k = 0; k < in[3]; k++) if (in[k]) {meet}"));
}

#[device_test(only(cpu))]
fn races_are_found(device: &Device) {
    let lost_barrier = "tile[i] = i; //!\nout[i] = tile[7 - i]; //!";
    assert_found(
        device,
        RACES,
        [8, 8],
        lost_barrier,
        &["data race", "local `tile`", "writes it", "reads it"],
    );
    assert_found(
        device,
        RACES,
        [8, 8],
        "if (i < 2) out[3] = i; //!",
        &["byte 12 of global `out`", "[0, 0, 0]", "[1, 0, 0]"],
    );
    assert_found(
        device,
        RACES,
        [128, 64],
        "if (i % 100 == 3) out[0] += 1; //!",
        &["[3, 0, 0]", "[103, 0, 0]"],
    );
    let after_reads = "int sum = tile[0];\nif (i == 63) tile[0] = sum + 1; //!";
    assert_found(
        device,
        RACES,
        [64, 64],
        after_reads,
        &["reads it at test.cl:4:", "[63, 0, 0] of kernel `k` writes it"],
    );
    let across_groups = "out[i] = i; //!\nbarrier(CLK_GLOBAL_MEM_FENCE);\nin[i] = out[7 - i]; //!";
    assert_found(device, RACES, [8, 4], across_groups, &["global `out`"]);
    assert_found(
        device,
        RACES,
        [8, 8],
        &across_groups.replace("GLOBAL", "LOCAL"),
        &["global `out`"],
    );
    assert_found(
        device,
        RACES,
        [8, 8],
        "if (i == 0) out[0] = 0; //!\natomic_inc(out); //!",
        &["updates it"],
    );
    assert_found(
        device,
        RACES,
        [8, 8],
        "if (i == 0) out[0] = 0; //!\natomic_fetch_add_explicit((global atomic_float *)out, 1, \
         memory_order_relaxed); //!",
        &["updates it"],
    );
    assert_found(
        device,
        RACES,
        [8, 8],
        "if (i == 0) ((global char *)out)[6] = 1; //!\nin[i] = out[i]; //!",
        &["byte 6 of"],
    );
}

#[device_test(only(cpu))]
fn the_barrier_of_a_sub_group_orders_its_own_work_items(device: &Device) {
    let text = |body: &str| source("__attribute__((intel_reqd_sub_group_size(4)))", body);
    let launch = |body: &str| run(device, RACES, Range::from(8).in_groups_of(8), &text(body)).0;
    let meet = "sub_group_barrier(CLK_LOCAL_MEM_FENCE);";
    for clean in [
        format!(
            "for (int k = 0; k < 99; k++) {{ tile[i] = k; {meet} out[i] += tile[i ^ 1]; {meet} }}"
        ),
        format!("tile[i] = i; if (i & 1) {{ {meet} out[i] = tile[i ^ 2]; }}"),
        format!("tile[i] = i; {meet} barrier(CLK_LOCAL_MEM_FENCE); out[i] = tile[7 - i];"),
        "out[i] = i; sub_group_barrier(CLK_GLOBAL_MEM_FENCE); in[i] = out[i ^ 3];".into(),
    ] {
        launch(&clean).unwrap_or_else(|error| panic!("{error}:\n{clean}"));
    }
    for racy in [
        format!("tile[i] = i; //!\n{meet} out[i] = tile[i ^ 4]; //!"),
        format!("{meet} tile[i] = i; //!\nout[i] = tile[i ^ 1]; //!"),
        format!("out[i] = i; //!\n{meet} in[i] = out[i ^ 1]; //!"),
        format!("int x = *tile; //!\n{meet} if (i == 7) *tile = x + 1; //!"),
        "tile[i] = i; //!\nout[i] = sub_group_shuffle(i, 0); out[i] += tile[i ^ 1]; //!".into(),
    ] {
        assert_reports(device, launch(&racy), &text(&racy), &["data race"]);
    }
}

#[device_test(only(cpu))]
fn a_store_races_with_any_that_stored_the_same_as_its_last(device: &Device) {
    for item in [0, 3, 7] {
        assert_found(
            device,
            RACES,
            [8, 8],
            &format!("*tile = 0; //!\nif (i == {item}) *tile = 1; //!"),
            &["local `tile`"],
        );
        let groups = format!(
            "*out = 0; //!\nbarrier(CLK_GLOBAL_MEM_FENCE);\nif (i == {item}) *out = 1; //!"
        );
        assert_found(device, RACES, [8, 4], &groups, &["global `out`"]);
    }
}

#[device_test(only(cpu))]
fn pointers_and_structs_race_only_if_they_differ(device: &Device) {
    let pointer =
        "global int *local p;\np = out + WHICH; //!\nbarrier(CLK_LOCAL_MEM_FENCE); p[0] = 1;";
    let pair = "typedef struct { int a, b; } Pair; local Pair p;
        p = ((global Pair *)in)[WHICH]; //!
        barrier(CLK_LOCAL_MEM_FENCE); out[i] = p.a + p.b;";
    for body in [pointer, pair] {
        assert_found(device, RACES, [4, 4], &body.replace("WHICH", "i"), &["local `p`"]);
        assert_clean(device, [4, 4], &body.replace("WHICH", "in[1]"));
    }
    assert_clean(device, [8, 8], "local int4 v; if (i == 0) v.x = 1; else out[i] = v.y;");
}

#[device_test(only(cpu))]
fn what_is_ordered_or_harmless_is_no_race(device: &Device) {
    assert_clean(device, [8, 8], "out[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); in[i] = out[7 - i];");
    assert_clean(
        device,
        [64, 8],
        "tile[i & 7] = i; barrier(CLK_LOCAL_MEM_FENCE); atomic_add(out, tile[0] + in[1]);",
    );
    assert_clean(device, [32, 8], "((global char *)out)[i] = i;");
    assert_clean(device, [64, 8], "out[0] = in[1];");
    assert_clean(
        device,
        [64, 8],
        "volatile global int *p = out; int old; do old = *p; while (atomic_cmpxchg(p, old, old + \
         1) != old);",
    );
}

#[device_test(only(cpu))]
fn arguments_that_overlap_race_with_each_other(device: &Device) -> petrary::Result<()> {
    let text = "kernel void k(global int *to, global int *from) { to[get_global_id(0)] = \
         from[get_global_id(0)] + 1; }";
    let queue = device.queue()?;
    let x = device.zeros::<i32>(64)?;
    let kernel = kernel(device, RACES, text)?;
    let launch =
        |to, from| queue.launch_checked(16, &kernel, &[&x.slice(to)?, &x.slice(from)?])?.wait();
    launch(5..21, 5..21)?;
    launch(5..21, 21..37)?;
    assert_mentions(
        &error_message(launch(5..21, 20..36)),
        &["data race", "[15, 0, 0]", "[0, 0, 0]"],
    );
    Ok(())
}

#[device_test(only(cpu))]
fn both_work_items_of_a_race_have_all_their_dimensions(device: &Device) {
    let body =
        "if (i == 5 && get_global_id(1) == 1 || i == 2 && get_global_id(1) == 4) out[0] = i; //!";
    let text = source("", body);
    let outcome = run(device, RACES, Range::from([7, 5]).in_groups_of([4, 3]), &text).0;
    assert_reports(device, outcome, &text, &["[5, 1, 0]", "[2, 4, 0]"]);
}
