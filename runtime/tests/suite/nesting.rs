//! Deep control flow gives the right result, or is refused where a driver could not follow it.

use petrary::Device;

use crate::support::{DEVICES, assert_mentions, kernel};

const ITEMS: usize = 128;

/// The body changes `*out`, and work-item `x` is to get `x` levels deep.
fn run(device: &Device, functions: &str, body: &str) -> petrary::Result<Vec<u32>> {
    let head = "kernel void k(volatile global uint *out) { int x = get_global_id(0); out += x;";
    let kernel = kernel(device, "", &format!("{functions} {head} {body} }}"))?;
    let queue = device.queue()?;
    let out = device.zeros::<u32>(ITEMS)?;
    // SAFETY: each work-item keeps to its own word.
    unsafe { queue.launch(ITEMS, &kernel, &[&out]) }?;
    queue.read(&out)
}

fn lavapipes() -> impl Iterator<Item = &'static Device> {
    DEVICES.iter().filter(|device| device.name().starts_with("llvmpipe"))
}

fn assert_followed(body: &str) {
    let expected = run(&Device::open("cpu").unwrap(), "", body).unwrap();
    for device in lavapipes() {
        assert_eq!(run(device, "", body).unwrap(), expected, "on {device}");
    }
}

fn assert_refused(functions: &str, body: &str) {
    for device in lavapipes() {
        let message = run(device, functions, body).expect_err("this must be refused").to_string();
        assert_mentions(&message, &["control flow nests", "lavapipe", "test.cl:1"]);
    }
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn conditions(levels: usize) -> String {
    repeated(levels, |level| format!("if (x > {level}) {{ *out += 1;"))
        + &"} else *out += 9; *out ^= 5;".repeat(levels)
}

#[test]
fn conditions_are_followed_up_to_the_limit_and_refused_beyond() {
    // One level is the test for work-items beyond the range.
    assert_followed(&conditions(78));
    assert_refused("", &conditions(79));
}

#[test]
fn loops_calls_and_early_exits_count() {
    let loops = repeated(90, |level| format!("while (*out < x - {level}) {{ *out += 1;"));
    assert_refused("", &(loops + &"}".repeat(90)));
    let returns = repeated(10, |value| format!("if (x == {value}) return; *out += 1;"));
    let function = |number, rest: String| {
        format!(
            "__attribute__((noinline)) void f{number}(volatile global uint *out, int x) {{ \
             {returns} {rest} }}"
        )
    };
    let callers = repeated(9, |callee| function(callee + 1, format!("f{callee}(out, x - 10);")));
    assert_refused(&(function(0, String::new()) + &callers), "f9(out, x);");
}

#[test]
fn a_row_of_early_exits_does_not_nest_whatever_their_targets() {
    let jumps =
        repeated(105, |value| format!("if (x == {value}) goto end{}; *out += 3;", value / 15));
    assert_followed(&(jumps + &repeated(7, |end| format!("end{}: *out *= 5;", 6 - end))));
}
