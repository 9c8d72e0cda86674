//! The maths functions keep the specification's bounds, on the interpreter and on every device.
//!
//! For `double` the reference has an error of its own, of up to an ulp or so, which counts against the bound. With
//! `--nocapture` the worst errors are printed as a table; `PETRARY_TEST_SAMPLES` sets the count of random inputs.

mod fused;
mod references;

use std::f64::consts::FRAC_PI_2;

use petrary::{Device, Source};
use petrary_jit::interp::{self, Argument, Launch};
use petrary_jit::ir::{self, Binary, Builder, Op};
use references::FUNCTIONS;

use crate::support::DEVICES;

fn inputs(is_single: bool) -> Vec<[f64; 2]> {
    let (tiny, huge) = if is_single { (1e-45, f32::MAX.into()) } else { (5e-324, f64::MAX) };
    let edges =
        [0.0, 0.5, 1.0, 2.0, 3.0, tiny, huge, f64::INFINITY].into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
    let mut pairs: Vec<_> = edges.clone().flat_map(|x| edges.clone().map(move |y| [x, y])).collect();
    // Their remainders are subnormal, and their quotients are not.
    pairs.extend([
        [-61.125_995_635_986_33, -1.505_450_953_594_684e-38],
        [1.334_019_152_318_047_4, -2.329_939_099_822_834e-308],
    ]);
    let mut random = fastrand::Rng::with_seed(4);
    let mut number = || {
        let (bits, unit) = (random.u64(..), random.u64(..) as i64 as f64 / 2f64.powi(63));
        match random.usize(..8) {
            0 | 1 if is_single => f32::from_bits(bits as u32).into(),
            0 | 1 => f64::from_bits(bits),
            2 => 1.0 + unit * 2f64.powi(-(random.i32(0..30))),
            3 => (unit * 2f64.powi(random.i32(0..24))).round() * FRAC_PI_2,
            4 => unit * [90.0, 180.0, 750.0][random.usize(..3)],
            _ => unit * 2f64.powi(random.i32(-2..6)),
        }
    };
    let count = std::env::var("PETRARY_TEST_SAMPLES").map_or(400, |count| count.parse().unwrap());
    pairs.extend((0..count).map(|_| [number(), number()]));
    pairs.into_iter().map(|pair| pair.map(|x| if is_single { (x as f32).into() } else { x })).collect()
}

fn ulps(result: f64, exact: f64, is_single: bool) -> f64 {
    let (digits, least, beyond) = if is_single { (24, -149, 2f64.powi(128)) } else { (53, -1074, f64::MAX) };
    match (result, exact) {
        _ if result.is_nan() && exact.is_nan() => 0.0,
        _ if result.is_nan() || exact.is_nan() || result.is_sign_negative() != exact.is_sign_negative() => {
            f64::INFINITY
        }
        _ if (exact == 0.0 || exact.is_infinite()) && result != exact && is_single => f64::INFINITY,
        _ => {
            let [result, exact] = [result, exact].map(|x| x.clamp(-beyond, beyond));
            let exponent = if exact == 0.0 { least } else { (libm::frexp(exact).1 - digits).max(least) };
            libm::ldexp((result - exact).abs(), -exponent)
        }
    }
}

/// Leaves each function's results in a row, and after them whether the device keeps subnormal numbers.
fn source(ty: &str) -> Source {
    let least = if ty == "float" { "FLT_MIN" } else { "DBL_MIN" };
    let mut text = format!(
        "kernel void k(global {ty} *in, global {ty} *out) {{
            size_t i = get_global_id(0), count = get_global_size(0);
            {ty} a = in[2 * i], b = in[2 * i + 1], c;
            int n;\n"
    );
    for (row, (call, ..)) in FUNCTIONS.iter().enumerate() {
        text += &format!("n = b; out[{row} * count + i] = {call};\n");
    }
    Source::new("maths.cl", format!("{text} out[{} * count] = (in[0] + {least}) / (in[0] + 4); }}", FUNCTIONS.len()))
}

fn on_device(device: &Device, source: &Source, inputs: &[u8], items: usize) -> petrary::Result<Vec<u8>> {
    fn run<T: petrary::Plain>(device: &Device, source: &Source, inputs: Vec<T>) -> petrary::Result<Vec<T>> {
        let (queue, kernel, items) = (device.queue()?, device.build(source)?.kernel("k")?, inputs.len() / 2);
        let out = device.zeros(items * FUNCTIONS.len() + 1)?;
        // SAFETY: the buffers have the sizes that `source` goes by.
        unsafe { queue.launch(items, &kernel, &[&device.buffer(&inputs)?, &out]) }?;
        queue.read(&out)
    }
    Ok(if inputs.len() == 8 * items {
        let inputs = inputs.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        run(device, source, inputs)?.into_iter().flat_map(f32::to_le_bytes).collect()
    } else {
        let inputs = inputs.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        run(device, source, inputs)?.into_iter().flat_map(f64::to_le_bytes).collect()
    })
}

fn optimised(source: &Source) -> ir::Module {
    let text = source.compile(&"ir".parse().unwrap(), None).unwrap().code;
    ir::text::parse("maths.ir", str::from_utf8(&text).unwrap()).unwrap()
}

/// With every multiplication and addition rounded apart, as a device without `fma` would.
fn on_interpreter(source: &Source, inputs: &[u8], items: usize) -> Vec<u8> {
    let mut module = optimised(source);
    for function in &mut module.functions {
        Builder::rewrite(function, &mut |builder, inst| {
            let product = matches!(inst.op, Op::MulAdd | Op::Fma)
                .then(|| builder.binary(Binary::FMul, inst.args[0], inst.args[1]))?;
            Some([builder.binary(Binary::FAdd, product, inst.args[2])].into_iter().collect())
        });
    }
    let out = vec![0; (items * FUNCTIONS.len() + 1) * (inputs.len() / items / 2)];
    let mut arguments = [inputs.to_vec(), out].map(Argument::Buffer);
    let launch = Launch { fuel: u64::MAX, ..Launch::new(&[items as u64], &[1]) };
    interp::run(ir::verify(&module).unwrap(), "k", launch, &mut arguments).unwrap();
    let [_, Argument::Buffer(out)] = arguments else { unreachable!("it was a buffer") };
    out
}

fn check(ty: &str) {
    let is_single = ty == "float";
    let (source, pairs) = (source(ty), inputs(is_single));
    let encode = |&x: &f64| if is_single { (x as f32).to_le_bytes().to_vec() } else { x.to_le_bytes().to_vec() };
    let decode = |bytes: &[u8]| {
        bytes.try_into().map_or_else(|_| f32::from_le_bytes(bytes.try_into().unwrap()).into(), f64::from_le_bytes)
    };
    let bytes: Vec<_> = pairs.as_flattened().iter().flat_map(encode).collect();
    let mut runs = vec![("unfused".to_owned(), on_interpreter(&source, &bytes, pairs.len()))];
    for device in DEVICES.iter().filter(|device| is_single || device.limits().f64) {
        runs.push((device.id().into(), on_device(device, &source, &bytes, pairs.len()).unwrap()));
    }
    let (mut failures, mut table) = (String::new(), vec![String::new(); FUNCTIONS.len()]);
    for (place, results) in &runs {
        let results: Vec<f64> = results.chunks(if is_single { 4 } else { 8 }).map(decode).collect();
        // Where subnormal numbers are flushed, the specification allows many results near them.
        let least = if results.last() == Some(&0.0) {
            if is_single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
        } else {
            0.0
        };
        for ((&(call, bound, reference), results), row) in
            FUNCTIONS.iter().zip(results.chunks(pairs.len())).zip(&mut table)
        {
            let cases = pairs.iter().zip(results).map(|(&[x, y], &result)| ([x, y, reference(x, y)], result));
            let counted = cases.filter(|(numbers, _)| {
                numbers.iter().all(|number| *number == 0.0 || number.is_nan() || number.abs() >= least)
            });
            let errors = counted.map(|([x, y, exact], result)| (ulps(result, exact, is_single), x, y, exact, result));
            let (error, x, y, exact, result) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            *row += &format!(" {error:.2} |");
            if error > bound {
                failures +=
                    &format!("on {place}: {call} of {x:e}, {y:e} gives {result:e}, {error} ulps from {exact:e}\n");
            }
        }
    }
    let names: Vec<_> = runs.iter().map(|run| &*run.0).collect();
    let rows: String =
        FUNCTIONS.iter().zip(table).map(|((call, bound, _), row)| format!("| `{call}` | {bound} |{row}\n")).collect();
    println!("| `{ty}` | Bound | {} |\n{rows}", names.join(" | "));
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn float_keeps_its_bounds() {
    check("float");
}

#[test]
fn double_keeps_its_bounds() {
    check("double");
}
