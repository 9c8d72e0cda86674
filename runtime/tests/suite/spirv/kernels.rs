//! OpenCL's flavour: what clang's cases do not show, specialisation constants, and linking.

use petrary::{Device, Queue, Result, Source};
use test_support::{assemble_spirv, assert_mentions, clang_spirv, device_test, error_message};

pub fn assembled() -> Option<Vec<u8>> {
    assemble_spirv(include_str!("kernels.spvasm"))
}

/// Runs a kernel on a buffer that holds 0 to 7, and on `more` arguments.
fn run(
    device: &Device,
    source: &Source,
    name: &str,
    more: &[&dyn petrary::Argument],
) -> Result<Vec<u32>> {
    let queue = device.queue()?;
    let out = device.buffer(&Vec::from_iter(0..8u32))?;
    let arguments = [&[&out as &dyn petrary::Argument], more].concat();
    // SAFETY: each kernel uses at most 8 words.
    unsafe { queue.launch(1, &device.build(source)?.kernel(name)?, &arguments) }?;
    queue.read(&out)
}

#[device_test]
fn aggregates_phis_and_irreducible_cycles(device: &Device) -> Result<()> {
    let Some(code) = assembled() else { return Ok(()) };
    let source = Source::new("kernels.spv", code);
    assert_eq!(run(device, &source, "aggregates", &[])?[..3], [20, 2, 0]);
    assert_eq!(run(device, &source, "irreducible", &[])?[..2], [30, 15]);
    Ok(())
}

#[device_test]
fn an_integer_parameter_takes_either_sign(device: &Device) -> Result<()> {
    let Some(code) = assembled() else { return Ok(()) };
    let source = Source::new("kernels.spv", code);
    let expected = [0xfdff_ffff, 17, 7];
    assert_eq!(run(device, &source, "values", &[&-3i32])?[..3], expected);
    assert_eq!(run(device, &source, "values", &[&0xffff_fffdu32])?[..3], expected);
    assert_mentions(&error_message(run(device, &source, "values", &[&1.0f32])), &["`1`", "f32"]);
    assert_mentions(&error_message(run(device, &source, "values", &[&1u64])), &["`1`", "8 bytes"]);
    Ok(())
}

#[device_test]
fn specialisation_constants_reach_types_and_initial_values(device: &Device) -> Result<()> {
    let Some(code) = assembled() else { return Ok(()) };
    let source = Source::new("kernels.spv", code);
    let words = |source: &Source| run(device, source, "constants", &[]);
    assert_eq!(words(&source)?, [1, 1, 2, 3, 20, 5, 6, 7]);
    let longer = source.clone().specialise(7, &3u32.to_le_bytes())?.specialise(9, &[0xfe])?;
    assert_eq!(words(&longer)?, [-2i32 as u32, 1, 2, 3, 4, 5, 20, 7]);
    assert_eq!(words(&longer.specialise(8, &[1])?)?[0], 6);
    assert_mentions(&error_message(source.clone().specialise(1, &[0])), &["no specialisation"]);
    assert_mentions(&error_message(source.specialise(7, &[0])), &["takes 4 bytes"]);
    Ok(())
}

#[device_test(only(cpu))]
fn objects_link_by_name(device: &Device) -> Result<()> {
    let object = |text: &str| {
        let source = Source::new("part.spv", clang_spirv(text, "-cl-std=CL2.0 -O1")?.unwrap());
        Some(source.object(device, &[]).unwrap().code)
    };
    let pair = "typedef struct { int a; long b; } Pair;";
    let user = format!(
        "{pair} Pair next(Pair); extern global int gain;
        kernel void k(global int *out) {{ gain += 2; *out = next((Pair){{ 1, out[5] }}).b; }}"
    );
    let library =
        format!("{pair} global int gain = 8; Pair next(Pair p) {{ p.b += gain; return p; }}");
    let Some((user, library)) = object(&user).zip(object(&library)) else { return Ok(()) };
    let link = |parts: &[&[u8]]| run(device, &Source::new("linked", parts.concat()), "k", &[]);
    assert_eq!(link(&[&user, &library])?[0], 15);
    assert_mentions(&error_message(link(&[&user])), &["`gain`", "never defined"]);
    assert_mentions(&error_message(link(&[&user, &library, &library])), &["defined twice"]);
    let in_c = Source::new("part.cl", "int f() { return 1; }").object(device, &[])?.code;
    assert_mentions(&error_message(link(&[&user, &in_c])), &["linked with OpenCL C"]);
    Ok(())
}

#[device_test(only(cpu))]
fn checks_name_the_instruction(device: &Device, queue: &Queue) -> Result<()> {
    let Some(code) = assembled() else { return Ok(()) };
    let kernel =
        device.build(&Source::new("kernels.spv", code).options("-check"))?.kernel("constants")?;
    // SAFETY: the kernel is checked.
    let event = unsafe { queue.launch(1, &kernel, &[&device.zeros::<u32>(4)?]) }?;
    assert_mentions(&error_message(event.wait()), &["kernels.spv:64"]);
    Ok(())
}
