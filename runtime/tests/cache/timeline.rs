//! `PETRARY_TRACE` in a Rust program. The other tests of timelines are in `runtime/cli/tests`.

use std::sync::Mutex;
use std::time::Duration;

use petrary::{Device, block};
use serde_json::Value;
use test_support::skip;

use crate::{Listener, alone};

#[test]
fn blocks_sequences_and_faults_are_shown_beside_the_programs_own_subscriber() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    let Some(folder) = alone(|_, _| {}) else { return };
    let path = folder.path().join("timeline.json");
    // SAFETY: the test has a process of its own, in which nothing else runs yet.
    unsafe { std::env::set_var("PETRARY_TRACE", &path) };
    let slices = |name: &str| -> Vec<Value> {
        let text = std::fs::read_to_string(&path).unwrap();
        let events = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line.strip_suffix(',')?).ok());
        events
            .filter(|event| event["ph"] == "X" && event["name"] == name)
            .map(|event| event["args"].clone())
            .collect()
    };
    let device = Device::open("cpu").unwrap();
    let queue = device.queue().unwrap();
    let mut x = device.buffer(&[1u32, 2]).unwrap();
    let mut y = device.zeros(2).unwrap();
    tracing::subscriber::set_global_default(Listener(&HEARD)).unwrap();

    let event = queue.enqueue(3, block!(|i| x[i] += 1)).unwrap();
    let line = line!() - 1;
    let name = format!("the block at {}:{line}", file!());
    // Nothing waits for the command, as in a program that is about to exit.
    for _ in 0..6000 {
        if !slices(&name).is_empty() {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(slices(&name)[0]["error"], event.wait().unwrap_err().to_string());
    assert!(queue.read(&x).is_err() && HEARD.lock().unwrap().contains("miss"));

    let mut sequence = queue.sequence();
    for _ in 0..2 {
        _ = sequence.enqueue(2, block!(|i| x[i] *= 2)).unwrap();
    }
    assert!(sequence.replay().unwrap().times().unwrap_err().to_string().contains("not timed"));
    queue.timed().copy(&x, &mut y).unwrap().times().unwrap();
    assert_eq!(queue.read(&y).unwrap(), [8, 12]);
    assert_eq!(
        [
            &slices("sequence")[0]["launches"],
            &slices("copy")[0]["bytes"],
            &slices("write")[0]["bytes"]
        ],
        [2, 8, 8]
    );

    let Ok(other) = Device::open("vulkan") else {
        return skip("there is no second device to move to");
    };
    assert_eq!(other.queue().unwrap().read(&y).unwrap(), [8, 12]);
    assert_eq!(slices("move")[0]["from"], "cpu");
}
