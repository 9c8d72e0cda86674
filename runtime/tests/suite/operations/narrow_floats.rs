//! The operations on f16 and bf16, which round once on every device.

use petrary::Device;
use petrary_jit::ir::{Binary, Compare, Conversion, Op, Type, Unary, Value, text};
use petrary_target::{CodeFormat, TargetSpec};
use test_support::device_test;

use super::arithmetic::{Table, check_table};
use super::check;

const NARROW: [Type; 2] = [Type::F16, Type::BF16];

/// Records a float. Devices may flush the subnormals of bf16, so those are recorded as zero.
fn record(table: &mut Table, name: impl ToString, mut value: Value) {
    if table.b.ty(value) == Type::BF16 {
        let size = table.b.unary(Unary::FAbs, value);
        let least_normal = table.b.float(Type::BF16, f32::MIN_POSITIVE.into());
        let is_tiny = table.b.compare(Compare::FLt, size, least_normal);
        let bits = table.b.reinterpret(value, Type::I16);
        let sign = table.b.binary_imm(Binary::And, bits, 0x8000);
        let zero = table.b.reinterpret(sign, Type::BF16);
        value = table.b.select(is_tiny, zero, value);
    }
    table.record_number(name, value);
}

/// The square of 17 lies halfway between two bf16s, and that of 47 between two f16s. The square of
/// 2^64 is just beyond f32, but an addend brings it back.
fn operands(ty: Type) -> Vec<u64> {
    let ordinary =
        [0.0, -0.0, 0.1, -0.5, 1.0, 2.5, -3.0, 17.0, 47.0, -129.0, f64::INFINITY, f64::NAN];
    let extreme = match ty {
        Type::F16 => [6e-8, -1.8e-7, 6.1e-5, 65504.0],
        _ => [1.2e-38, -1e-25, 2f64.powi(64), -3.38e38],
    };
    ordinary.iter().chain(&extreme).map(|&number| ty.expect_float().encode(number)).collect()
}

#[device_test(also(vulkan_words))]
fn arithmetic_rounds_once(device: &Device) {
    check_arithmetic(device);
}

/// Each of these architectures has other instructions for 16-bit floats.
#[device_test(only(cuda))]
fn arithmetic_rounds_once_on_older_gpus(device: &Device) {
    for older in [50, 53, 80] {
        check_arithmetic(&device.restricted(|info| {
            let CodeFormat::Ptx { sm } = info.target.format else { panic!("expected PTX") };
            info.target = TargetSpec::ptx(sm.min(older), info.target.local_bytes);
        }));
    }
}

fn check_arithmetic(device: &Device) {
    for ty in NARROW {
        check_table(device, ty, &operands(ty), |table, x, y| {
            let zero = table.b.float(ty, 0.0);
            for &op in Unary::ALL.iter().filter(|op| op.is_float()) {
                let value = table.b.unary(op, x);
                let product = table.b.binary(Binary::FMul, value, y);
                record(table, op, value);
                record(table, format!("product with {op}"), product);
            }
            for &op in Binary::ALL.iter().filter(|op| op.is_float()) {
                let mut value = table.b.binary(op, x, y);
                if matches!(op, Binary::FMin | Binary::FMax) {
                    value = table.b.binary(Binary::FAdd, value, zero);
                }
                record(table, op, value);
            }
            for &op in Compare::ALL.iter().filter(|op| op.is_float()) {
                let value = table.b.compare(op, x, y);
                table.record(op, value);
            }
            for op in [Op::Fma, Op::MulAdd] {
                let value = table.b.value(op.clone(), &[x, x, y], ty);
                record(table, op.name(), value);
            }
        });
    }
}

#[device_test(also(vulkan_words))]
fn they_convert_to_every_type(device: &Device) {
    let floats = [Type::F16, Type::BF16, Type::F32, Type::F64];
    for ty in NARROW {
        check_table(device, ty, &operands(ty), |table, x, _| {
            for to in floats.into_iter().filter(|&to| to != Type::F64 || device.limits().f64) {
                let value = table.b.convert(Conversion::FloatResize, x, to);
                record(table, to, value);
            }
            for conversion in [Conversion::FloatToSigned, Conversion::FloatToUnsigned] {
                for to in [Type::I8, Type::I16, Type::I32, Type::I64] {
                    let value = table.b.convert(conversion, x, to);
                    table.record(format!("{conversion} {to}"), value);
                }
            }
        });
    }
}

/// The sums lie on and just beside the midpoints between two results.
#[device_test(also(vulkan_words))]
fn wider_floats_are_rounded_once(device: &Device) {
    let ties = [2049.0, -2051.0, 257.0, 259.0, 65520.0, 2f64.powi(-25), 1.5 * 2f64.powi(-24)];
    let others = [0.0, 2f64.powi(-12), 2f64.powi(-35), -2f64.powi(-35), 3.4e38, 1e300, f64::NAN];
    for ty in [Type::F32, Type::F64] {
        let bits = ties.iter().chain(&others).map(|&number| ty.expect_float().encode(number));
        check_table(device, ty, &Vec::from_iter(bits), |table, x, y| {
            let sum = table.b.binary(Binary::FAdd, x, y);
            for to in NARROW {
                let value = table.b.convert(Conversion::FloatResize, sum, to);
                record(table, to, value);
            }
        });
    }
}

#[device_test(also(vulkan_words))]
fn integers_are_rounded_once(device: &Device) {
    let values = [0, 1, !0, 2049, 65519, 257 << 22, 259 << 23, 1 << 31, 257 << 54, 1 << 63];
    check_table(device, Type::I64, &values, |table, x, y| {
        let difference = table.b.binary(Binary::Sub, x, y);
        for from in [Type::I8, Type::I16, Type::I32, Type::I64] {
            let integer = table.b.resize(difference, from, false);
            for conversion in [Conversion::SignedToFloat, Conversion::UnsignedToFloat] {
                for to in NARROW {
                    let value = table.b.convert(conversion, integer, to);
                    table.record(format!("{conversion} from {from} to {to}"), value);
                }
            }
        }
    });
}

#[device_test(also(vulkan_words))]
fn they_pass_through_calls_loops_and_memory(device: &Device) {
    for ty in NARROW {
        let source = format!(
            r#"petrary-ir 1
            function $step(%sum: {ty}, %x: {ty}) -> ({ty}, {ty}) noinline {{
                %more: {ty} = fma(%sum, 0.75:{ty}, %x)
                return(%more, 1.5:{ty})
            }}
            function $k(%a: ptr.global, %scratch: ptr.local) {{
                %i: i64 = global_id[0]()
                %bytes: i64 = mul(%i, 2:i64)
                %own: ptr.global = offset(%a, %bytes)
                %cell: ptr.local = offset(%scratch, %bytes)
                %first: {ty} = load[2](%own)
                %last: {ty} = loop[^again](0:i64, 0.0:{ty}, %first) {{ |%n: i64, %sum: {ty}, %x: {ty}|
                    %done: bool = ult(%i, %n)
                    if[^test](%done) {{ break[^again](%sum) }} {{ break[^test]() }}
                    %more: {ty}, %y: {ty} = call[$step](%sum, %x)
                    %next: i64 = add(%n, 1:i64)
                    continue[^again](%next, %more, %y)
                }}
                store[2](%cell, %last)
                barrier[acq_rel group local]()
                %other_bytes: i64 = xor(%bytes, 2:i64)
                %other: ptr.local = offset(%scratch, %other_bytes)
                %swapped: {ty} = load[2](%other)
                store[1](%own, %swapped)
                return()
            }}
            kernel "k" $k("a" "" global u64, "scratch" "" local u64)"#
        );
        let module = text::parse("test.ir", &source).unwrap_or_else(|error| panic!("{error}"));
        let words = vec![0x4123_c456_3f89_40bc, 0xbdef_4210_3c00_4444];
        check(device, &module, [1, 8], &[words], |at| format!("{ty}, word {at}"));
    }
}
