//! The timelines that `PETRARY_TRACE` writes.

use std::collections::HashMap;
use std::fs;

use serde_json::{Value, json};
use test_support::device_test;

use crate::{Folder, Outcome};

const KERNEL: &str = "#include \"n.h\"
    kernel void k(global int *x) {
        queue_t queue = get_default_queue();
        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(N), ^{
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ \
                atomic_inc(x); });
        });
    }";
const RUN: &str =
    "PETRARY_TRACE=t.json petrary run k.cl --options=-cl-std=CL2.0 --global 3 --arg x=zeros:5";

fn folder() -> Folder {
    Folder::with(&[("k.cl", KERNEL), ("n.h", "#define N 2")])
}

struct Timeline(Vec<Value>);

impl Timeline {
    /// Reads the timeline, and checks what a viewer needs: the file is JSON but for its closing
    /// bracket, and the slices on a track nest or follow each other.
    fn of(folder: &Folder) -> Self {
        let text = fs::read_to_string(folder.path("t.json")).unwrap();
        let events: Vec<Value> =
            serde_json::from_str(&format!("{}]", text.strip_suffix(",\n").unwrap())).unwrap();
        let mut tracks = HashMap::new();
        for event in &events {
            let track = ["pid", "tid"].map(|key| event[key].as_u64().unwrap());
            if event["ph"] == "M" {
                assert!(
                    event["name"] != "thread_name" || tracks.insert(track, (0u32, 0.0)).is_none(),
                    "{event}"
                );
                continue;
            }
            let (depth, free_at) = tracks.get_mut(&track).expect("a track has a name");
            *depth = (*depth + u32::from(event["ph"] == "B"))
                .checked_sub((event["ph"] == "E").into())
                .unwrap();
            let [start, end] = times(event);
            assert!(start >= std::mem::replace(free_at, end), "{event}");
        }
        Self(events)
    }

    fn all(&self, name: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| event["name"] == name).collect()
    }

    #[track_caller]
    fn one(&self, name: &str) -> &Value {
        assert_eq!(self.all(name).len(), 1, "{name}: {}", json!(self.0));
        self.all(name)[0]
    }

    fn track_of(&self, event: &Value) -> &str {
        let track = self.all("thread_name").into_iter().find(|track| track["tid"] == event["tid"]);
        track.unwrap()["args"]["name"].as_str().unwrap()
    }
}

fn times(event: &Value) -> [f64; 2] {
    let start = event["ts"].as_f64().unwrap();
    [start, start + event["dur"].as_f64().unwrap_or(0.0)]
}

#[device_test]
fn commands_and_children_follow_each_other_with_the_devices_times(id: &str) {
    let folder = folder();
    folder.expect(&format!("{RUN} --device {id} --save x=x.npy"), 0, &[]);
    assert_eq!(folder.numbers::<i32>("x.npy").1[0], 6);
    let timeline = Timeline::of(&folder);
    let [fill, parent, family, read] =
        ["fill", "k", "k and its children", "read"].map(|name| timeline.one(name));
    let rounds = timeline.all("children of k");
    assert_eq!(
        json!(Vec::from_iter(rounds.iter().map(|round| &round["args"]["children"]))),
        json!([3, 6])
    );
    assert_eq!(
        json!([fill["args"]["bytes"], read["args"]["bytes"], family["args"]["range"]]),
        json!([20, 20, [3, 1, 1]])
    );
    for event in [fill, parent, rounds[0], rounds[1]] {
        assert!(event["args"]["clock"] == "device", "{id}: {event}");
        assert!(timeline.track_of(event).starts_with(&format!("{id} stream")));
    }
    let [start, end] = times(family);
    let moments = [
        &times(fill)[..],
        &[start],
        &times(parent),
        &times(rounds[0]),
        &times(rounds[1]),
        &[end],
        &times(read),
    ];
    assert!(
        moments.concat().is_sorted() && times(parent)[1] > times(parent)[0],
        "{id}: {moments:?}"
    );
}

#[test]
fn stages_hits_and_the_reasons_of_misses_are_there() {
    let folder = folder();
    let run = || {
        _ = fs::remove_file(folder.path("t.json"));
        folder.expect(RUN, 0, &[]);
        Timeline::of(&folder)
    };
    let cold = run();
    let mut open = Vec::new();
    let mut paths = Vec::new();
    for event in &cold.0 {
        match event["ph"].as_str().unwrap() {
            "B" => open.push(event["name"].as_str().unwrap()),
            "E" => {
                paths.push(open.join("/"));
                open.pop();
            }
            _ => {}
        }
    }
    let front = ["preprocess", "check", "write IR"].map(|stage| format!("parse k.cl/{stage}"));
    let back = ["optimise", "specialise", "lower", "tune", "generate"]
        .map(|stage| format!("compile k/{stage}"));
    assert!(
        open.is_empty() && front.iter().chain(&back).all(|path| paths.contains(path)),
        "{paths:?}"
    );
    assert_eq!(cold.one("miss: code of k")["args"]["reason"], "there is no entry");

    let warm = run();
    assert!(
        warm.one("hit: code of k")["args"]["from"] == "Folder" && warm.all("optimise").is_empty()
    );
    folder.write("n.h", "#define N 3");
    assert_eq!(
        run().one("miss: code of k")["args"]["reason"],
        "the included file `n.h` has changed"
    );
}

#[test]
fn processes_share_a_file() {
    let folder = folder();
    let all: Vec<_> = (0..6).map(|_| folder.command(RUN).spawn().unwrap()).collect();
    for process in all {
        assert!(process.wait_with_output().unwrap().status.success());
    }
    let timeline = Timeline::of(&folder);
    let processes = std::collections::HashSet::<_>::from_iter(
        timeline.all("k").into_iter().map(|launch| &launch["pid"]),
    );
    assert_eq!(
        [
            processes.len(),
            timeline.all("process_name").len(),
            timeline.all("petrary_timeline").len()
        ],
        [6, 6, 1]
    );
}

#[test]
fn a_process_that_is_killed_leaves_what_it_was_doing() {
    let folder =
        Folder::with(&[("k.cl", "kernel void k(volatile global int *x) { for (;;) *x += 1; }")]);
    let mut process = folder.command(RUN).spawn().unwrap();
    let has_started = || {
        fs::read_to_string(folder.path("t.json"))
            .is_ok_and(|it| it.contains("start k") && it.contains("\"X\""))
    };
    for _ in 0..6000 {
        if has_started() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    process.kill().unwrap();
    assert!(!process.wait().unwrap().success() && has_started());
    let timeline = Timeline::of(&folder);
    assert!(
        timeline.one("start k")["ph"] == "i"
            && timeline.one("fill")["ph"] == "X"
            && timeline.all("k").is_empty()
    );
}

#[cfg(unix)]
#[test]
fn names_stay_text() {
    let name = "\"},\n{\\\u{1b}é].cl";
    let folder = Folder::with(&[(name, "kernel void k() {}")]);
    assert!(
        folder
            .command("PETRARY_TRACE=t.json petrary run --global 1")
            .arg(name)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(Timeline::of(&folder).one(&format!("parse {name}"))["ph"], "B");
}

#[test]
fn a_file_that_cannot_serve_costs_one_warning_and_is_left_alone() {
    let folder = folder();
    let warns_once = |outcome: Outcome, words: &str| {
        assert!(
            outcome.status == Some(0)
                && outcome.stderr.lines().count() == 1
                && outcome.stderr.contains(words),
            "{outcome:#?}"
        );
    };
    warns_once(
        folder.run(&RUN.replace("t.json", "no/t.json")),
        "warning: cannot write the timeline no/t.json",
    );
    warns_once(folder.run(&RUN.replace("t.json", "k.cl")), "holds something else");
    assert_eq!(fs::read_to_string(folder.path("k.cl")).unwrap(), KERNEL);
    #[cfg(unix)]
    {
        let mut command = folder.command(&format!("PETRARY_CACHE=off {RUN}"));
        warns_once(
            crate::files::limit_files(&mut command, 1500, false).output().unwrap().into(),
            "t.json",
        );
        assert_eq!(Timeline::of(&folder).one("open cpu")["ph"], "B");
    }
}
