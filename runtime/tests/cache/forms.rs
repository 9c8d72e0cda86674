//! A launch on `cpu` takes the form that suits it, and the winner of a contest is remembered.

use std::path::Path;

use petrary::cache::{self, Status, Warmup};
use petrary::{Device, Range, Source};
use serde_json::{Value, json};
use test_support::run_child_process;

/// Tells the child process which of its launches to make, or to `warm` the cache.
const ROLE: &str = "PETRARY_TEST_ROLE";

const COLUMNS: &str =
    "kernel void k(global uint *m) { m[get_global_id(0) * 256 + get_global_id(1)] += 1; }";
const PARTS: &str = "kernel void k(global uint *m) {
    uint part = 500000 / get_global_size(0), first = get_global_id(0) * part, sum = 0;
    for (uint i = first; i < first + part; i++) sum += m[i];
    m[first] = sum;
}";
const BY_GROUP: &str = "kernel void k(global uint *m) {
    uint x = m[get_group_id(0)];
    for (int i = 0; i < 5000; i++) x = x * x + i;
    m[get_group_id(0)] = x;
}";
const SHORT_ROWS: &str = "kernel void k(global uint *m) {
    local uint tile[8][2];
    uint x = get_global_id(0);
    for (int i = 0; i < 100; i++) x = x * x + get_local_id(1);
    tile[get_local_id(1)][get_local_id(0)] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    m[get_global_id(0) * 8 + get_global_id(1)] = tile[7 - get_local_id(1)][0];
}";
/// Lanes leave this loop at different times, so that no form is a clear favourite.
const RAGGED: &str = "kernel void k(global uint *m) {
    uint x = get_global_id(0);
    for (uint i = 0; i < 200 + get_global_id(0) % 7; i++) x = x * x + i;
    m[get_global_id(0)] = x;
}";

fn launch(text: &str, range: Range, words: usize, times: usize) {
    let device = Device::open("cpu").unwrap();
    let kernel = device.build(&Source::new("k.cl", text)).unwrap().kernel("k").unwrap();
    let buffer = device.zeros::<u32>(words).unwrap();
    for _ in 0..times {
        // SAFETY: each caller's buffer has all the words that its kernel touches.
        unsafe { device.queue().unwrap().launch(range, &kernel, &[&buffer]) }
            .unwrap()
            .wait()
            .unwrap();
    }
}

/// Does what [`ROLE`] asks for, and returns whether that variable is set.
fn has_played() -> bool {
    let Ok(role) = std::env::var(ROLE) else { return false };
    match &role[..] {
        "shapes" => {
            launch(COLUMNS, [256, 256].into(), 1 << 16, 1);
            launch(PARTS, 2.into(), 500_000, 1);
            launch(BY_GROUP, Range::from(4096).in_groups_of(1), 4096, 1);
            launch(SHORT_ROWS, Range::from([4096, 8]).in_groups_of([2, 8]), 1 << 15, 1);
        }
        "long" => {
            let text = "kernel void k(global uint *m) {
                uint x = m[1];
                for (uint i = 0; i < m[0] + 2000000; i++) x = x * x + i;
                m[1] = x;
            }";
            launch(text, 1.into(), 2, 6);
        }
        "contest" => launch(RAGGED, (1 << 17).into(), 1 << 17, 30),
        _ => {
            let recording =
                Path::new(&std::env::var("PETRARY_CACHE_DIR").unwrap()).with_file_name("run.jsonl");
            for outcome in Warmup::new().path(recording).start().wait() {
                assert!(matches!(outcome.status, Status::Built), "{outcome:?}");
            }
        }
    }
    assert!(
        std::env::var("PETRARY_CACHE").unwrap() != "required" || cache::statistics().compiled == 0
    );
    true
}

/// Runs a child process, and returns the form of each of its launches. With the cache off, the
/// child writes a recording.
fn forms(folder: &Path, role: &str, mode: &str) -> Vec<Value> {
    let path = |name| folder.join(name).to_str().unwrap().to_owned();
    std::fs::write(path("timeline.json"), "").unwrap();
    run_child_process(&[
        (ROLE, role),
        ("PETRARY_DEVICE", "cpu"),
        ("PETRARY_CACHE", mode),
        ("PETRARY_CACHE_DIR", &path("cache")),
        ("PETRARY_RECORD", &if mode == "off" { path("run.jsonl") } else { String::new() }),
        ("PETRARY_TRACE", &path("timeline.json")),
    ]);
    let timeline = std::fs::read_to_string(path("timeline.json")).unwrap();
    let events = timeline
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_suffix(',')?).ok());
    let launches = events.filter(|event| event["ph"] == "X" && event["args"]["range"].is_array());
    launches.map(|event| event["args"]["form"].clone()).collect()
}

#[test]
fn each_shape_of_launch_gets_its_form_at_once_and_from_a_warmed_cache() {
    if has_played() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let chosen = forms(folder.path(), "shapes", "off");
    // A form's width is the cost model's business.
    let names = Vec::from_iter(
        chosen.iter().map(|form| form.as_str().unwrap().trim_start_matches("narrow-")),
    );
    assert_eq!(names, ["columns", "one-item", "across-groups", "across-rows"]);
    forms(folder.path(), "warm", "on");
    assert_eq!(forms(folder.path(), "shapes", "required"), chosen);
}

#[test]
fn a_small_launch_that_takes_long_gets_a_variant() {
    if has_played() {
        return;
    }
    let chosen = forms(tempfile::tempdir().unwrap().path(), "long", "off");
    assert_eq!([&chosen[0], &chosen[5]], [&Value::Null, &json!("one-item")]);
}

#[test]
fn the_winner_of_a_contest_is_kept_by_the_cache_and_by_a_recording() {
    if has_played() {
        return;
    }
    for (first_mode, is_warmed) in [("on", false), ("off", true)] {
        let folder = tempfile::tempdir().unwrap();
        let first = forms(folder.path(), "contest", first_mode);
        let winner = &first[first.len() - 1];
        assert!(first.iter().any(|form| form != winner), "{first:?}");
        if is_warmed {
            forms(folder.path(), "warm", "on");
        }
        assert_eq!(forms(folder.path(), "contest", "required"), vec![winner.clone(); first.len()]);
    }
}
