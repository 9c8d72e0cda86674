//! Checked kernels. In each source, the line that is to be reported ends in `//!`.

mod accesses;
mod groups;
mod time;

use petrary::{Argument, Device, Error, Range};
use test_support::{assert_mentions, kernel};

/// Runs `k(global int *out, global int *in, local int *tile)` on eight words each. `in[i]` is `i`.
fn run(
    device: &Device,
    options: &str,
    range: impl Into<Range>,
    text: &str,
) -> (petrary::Result<()>, Vec<i32>) {
    let queue = device.queue().unwrap();
    let whole = device.buffer(&[-1; 24]).unwrap();
    let out = whole.slice(8..16).unwrap();
    let input = device.buffer(&[0, 1, 2, 3, 4, 5, 6, 7]).unwrap();
    let kernel =
        kernel(device, options, text).unwrap_or_else(|error| panic!("on {device}: {error}"));
    let arguments: [&dyn Argument; 3] = [&out, &input, &petrary::Local::<i32>::new(8)];
    let outcome = queue.launch_checked(range, &kernel, &arguments).unwrap().wait();
    let words = queue.read(&whole).or_else(|_| queue.read(&whole)).unwrap();
    assert_eq!(
        [&words[..8], &words[16..]],
        [[-1; 8]; 2],
        "on {device}, the neighbours of `out` changed:\n{text}"
    );
    (outcome, words[8..16].into())
}

/// Wraps a body in the kernel `k`, where `i` is the global id. `before` precedes the kernel.
fn source(before: &str, body: &str) -> String {
    format!(
        "{before}\nkernel void k(global int *out, global int *in, local int *tile) {{\nint i = \
         get_global_id(0);\n{body}\n}}"
    )
}

#[track_caller]
fn assert_reports(device: &Device, outcome: petrary::Result<()>, text: &str, words: &[&str]) {
    let Err(Error::Fault { message, file, line, .. }) = outcome else {
        panic!("on {device}: {outcome:?} from\n{text}")
    };
    println!("on {device}: {message}");
    let is_marked = text.lines().nth(line as usize - 1).is_some_and(|line| line.ends_with("//!"));
    assert!(file == "test.cl" && is_marked, "on {device}: {message}, at {file}:{line} of\n{text}");
    assert_mentions(&message, &[words, &["kernel `k`"]].concat());
}
