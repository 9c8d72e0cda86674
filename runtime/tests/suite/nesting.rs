//! Deeply nested control flow gives the right result, or an error where the driver would miscompile
//! it.

use petrary::Device;
use test_support::{
    assert_mentions, device_test, error_message, is_lavapipe, kernel, skip_optional,
};

const ITEMS: usize = 128;

/// Runs a body that changes `*out`, and in which work-item `x` goes `x` levels deep.
fn run(device: &Device, functions: &str, body: &str) -> petrary::Result<Vec<u32>> {
    let head = "kernel void k(volatile global uint *out) { int x = get_global_id(0); out += x;";
    let kernel = kernel(device, "", &format!("{functions} {head} {body} }}"))?;
    let queue = device.queue()?;
    let out = device.zeros::<u32>(ITEMS)?;
    // SAFETY: each work-item accesses only its own word.
    unsafe { queue.launch(ITEMS, &kernel, &[&out]) }?;
    queue.read(&out)
}

/// Whether the device is lavapipe, whose limit these tests know. Otherwise it reports a skip.
fn has_known_limit(device: &Device) -> bool {
    if !is_lavapipe(device) {
        skip_optional("the tests of lavapipe's nesting limit, on other drivers");
    }
    is_lavapipe(device)
}

fn assert_same_as_on_cpu(device: &Device, body: &str) {
    let expected = run(&Device::open("cpu").unwrap(), "", body).unwrap();
    assert_eq!(run(device, "", body).unwrap(), expected);
}

fn assert_refused(device: &Device, functions: &str, body: &str) {
    let message = error_message(run(device, functions, body));
    assert_mentions(&message, &["control flow nests", "lavapipe", "test.cl:1"]);
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn conditions(levels: usize) -> String {
    repeated(levels, |level| format!("if (x > {level}) {{ *out += 1;"))
        + &"} else *out += 9; *out ^= 5;".repeat(levels)
}

#[device_test(only(cpu, vulkan, wgpu))]
fn conditions_may_nest_up_to_the_limit(device: &Device) {
    if device.id() == "cpu" || has_known_limit(device) {
        // One more level is the test for work-items beyond the range.
        assert_same_as_on_cpu(device, &conditions(78));
    }
}

#[device_test(only(vulkan, wgpu))]
fn deeper_conditions_are_refused(device: &Device) {
    if has_known_limit(device) {
        assert_refused(device, "", &conditions(79));
    }
}

#[device_test(only(vulkan, wgpu))]
fn loops_calls_and_early_exits_count(device: &Device) {
    if !has_known_limit(device) {
        return;
    }
    let loops = repeated(90, |level| format!("while (*out < x - {level}) {{ *out += 1;"));
    assert_refused(device, "", &(loops + &"}".repeat(90)));
    let returns = repeated(10, |value| format!("if (x == {value}) return; *out += 1;"));
    let function = |number, rest: String| {
        format!(
            "__attribute__((noinline)) void f{number}(volatile global uint *out, int x) {{ \
             {returns} {rest} }}"
        )
    };
    let callers = repeated(9, |callee| function(callee + 1, format!("f{callee}(out, x - 10);")));
    assert_refused(device, &(function(0, String::new()) + &callers), "f9(out, x);");
}

#[device_test(only(cpu, vulkan, wgpu))]
fn a_row_of_early_exits_does_not_nest_whatever_their_targets(device: &Device) {
    if device.id() != "cpu" && !has_known_limit(device) {
        return;
    }
    let jumps =
        repeated(105, |value| format!("if (x == {value}) goto end{}; *out += 3;", value / 15));
    assert_same_as_on_cpu(
        device,
        &(jumps + &repeated(7, |end| format!("end{}: *out *= 5;", 6 - end))),
    );
}
