//! Every operation on every type, with every pair of edge-case operands.

use petrary::Device;
use petrary_jit::ir::{
    Binary, Builder, Compare, Conversion, Module, Op, RangeQuery, Space, Type, Unary, Value,
};
use test_support::device_test;

use super::{add_kernel, check};

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

/// The words that each work-item has for its operands and results.
const ROW: usize = 256;

/// Collects the results that one work-item computes from two operands.
pub struct Table {
    pub b: Builder,
    row: Value,
    names: Vec<String>,
}

impl Table {
    /// Returns a pointer to a word of the work-item's own, which no result takes.
    pub fn spare_word(&mut self) -> Value {
        self.b.offset_imm(self.row, 8 * (ROW as i64 - 1))
    }

    pub fn record(&mut self, name: impl ToString, value: Value) {
        let bits = match self.b.ty(value) {
            ty if ty.is_float() => self.b.reinterpret(value, ty.as_int()),
            _ => value,
        };
        let word = self.b.resize(bits, Type::I64, false);
        let place = 8 * self.names.len() as i64;
        let place = self.b.offset_imm(self.row, place);
        self.b.store(place, word);
        self.names.push(name.to_string());
    }

    /// Records a float, with one marker in place of any NaN.
    pub fn record_number(&mut self, name: impl ToString, value: Value) {
        let is_number = self.b.compare(Compare::FEq, value, value);
        let mark = self.b.float(self.b.ty(value), 1234.5);
        let value = self.b.select(is_number, value, mark);
        self.record(name, value);
    }
}

pub fn check_table(
    device: &Device,
    ty: Type,
    values: &[u64],
    fill: impl Fn(&mut Table, Value, Value),
) {
    let mut b = Builder::new("k", &[Type::Ptr(Space::Global)], &[]);
    let item = b.value(Op::Range(RangeQuery::GlobalId, 0), &[], Type::I64);
    let bytes = b.binary_imm(Binary::Mul, item, 8 * ROW as u64);
    let row = b.offset(b.param(0), bytes);
    // Truncation leaves upper bits in a register, which a narrow load would not.
    let [x, y] = [0, 8].map(|offset| {
        let place = b.offset_imm(row, offset);
        let word = b.load(place, Type::I64);
        let bits = b.resize(word, ty.as_int(), false);
        b.reinterpret(bits, ty)
    });
    let mut table = Table { b, row, names: vec!["x".into(), "y".into()] };
    fill(&mut table, x, y);
    let mut module = Module::default();
    add_kernel(&mut module, table.b.finish());
    let pairs: Vec<_> = values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect();
    let noise = 0xa5c3_96e1_5a3c_691e & !ty.mask();
    let words = pairs
        .iter()
        .flat_map(|pair| pair.iter().map(|bits| bits & ty.mask() | noise).chain([0; ROW - 2]));
    let describe = |at: usize| {
        format!("{ty} {} of {:#x?}", table.names[at % ROW], pairs[at / ROW]).replace('\n', "")
    };
    check(device, &module, [values.len() as u32; 2], &[words.collect()], describe);
}

fn integer_operation(table: &mut Table, op: Binary, x: Value, y: Value, name: String) {
    let mut value = table.b.binary(op, x, y);
    if matches!(op, Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem) {
        let by_zero = table.b.compare_imm(Compare::Eq, y, 0);
        value = table.b.select(by_zero, y, value);
    }
    table.record(name, value);
}

#[device_test(also(vulkan_words))]
fn integers(device: &Device) {
    for ty in INTEGERS {
        let lowest = 1 << (ty.bits() - 1);
        let width = u64::from(ty.bits());
        let values =
            [0, 1, 7, width, width + 3, lowest - 1, lowest, !6, !0, 1 << 31, 0x1000_0010_0000_0193];
        check_table(device, ty, &values, |table, x, y| {
            for &op in Unary::ALL.iter().filter(|op| !op.is_float()) {
                let value = table.b.unary(op, x);
                table.record(op, value);
            }
            for &op in Binary::ALL.iter().filter(|op| !op.is_float()) {
                integer_operation(table, op, x, y, op.to_string());
                for bits in [5, lowest, !0] {
                    let constant = table.b.constant(ty, bits);
                    integer_operation(table, op, x, constant, format!("{op} by {bits:#x}"));
                    integer_operation(table, op, constant, y, format!("{op} from {bits:#x}"));
                }
            }
            for &op in Compare::ALL.iter().filter(|op| !op.is_float()) {
                let value = table.b.compare(op, x, y);
                let with_constant = table.b.compare_imm(op, x, !6);
                table.record(op, value);
                table.record(format!("{op} with -7"), with_constant);
            }
            for (signed, conversion) in
                [(false, Conversion::UnsignedToFloat), (true, Conversion::SignedToFloat)]
            {
                for to in INTEGERS {
                    let [x, y] = [x, y].map(|value| table.b.resize(value, to, signed));
                    let product = table.b.binary(Binary::Mul, x, y);
                    let shifted = table.b.binary_imm(Binary::Shl, x, 31);
                    table.record(format!("product as {to}, signed: {signed}"), product);
                    table.record(format!("shifted as {to}, signed: {signed}"), shifted);
                }
                for to in [Type::F32, Type::F64] {
                    let value = table.b.convert(conversion, x, to);
                    table.record(format!("{conversion} {to}"), value);
                }
            }
        });
    }
}

#[device_test]
fn divisions_by_constants(device: &Device) {
    for ty in [Type::I32, Type::I64] {
        let lowest = 1 << (ty.bits() - 1);
        let values = [0, 6, 7, 640, !6, !8, lowest - 2, lowest - 1, lowest, lowest + 1, !3, !1, !0];
        check_table(device, ty, &values, |table, x, y| {
            let dividend = table.b.binary(Binary::Add, x, y);
            for bits in
                [2, 3, 6, 7, 8, 10, 641, 1_000_000_007, lowest - 1, lowest + 1, !1, !2, !6, !7]
            {
                for op in [Binary::UDiv, Binary::SDiv, Binary::URem, Binary::SRem] {
                    let value = table.b.binary_imm(op, dividend, bits);
                    table.record(format!("{op} of the sum by {bits:#x}"), value);
                }
            }
        });
    }
}

/// A back end may divide in 32 bits when all operands fit.
#[device_test]
fn divisions_of_small_longs(device: &Device) {
    check_table(device, Type::I64, &[0, 1, 3, 640, 1 << 31, u32::MAX.into()], |table, x, y| {
        for op in [Binary::UDiv, Binary::SDiv, Binary::URem, Binary::SRem] {
            integer_operation(table, op, x, y, op.to_string());
        }
    });
}

/// The sums lie on and just beside the midpoint between two floats.
#[device_test]
fn longs_are_rounded_once_and_come_back(device: &Device) {
    let ties = [24, 53, 54, 62, 63].map(|power| 1 << power | 1 << (power - 24));
    check_table(
        device,
        Type::I64,
        &[&ties[..], &[0, 1, !0, 1 << 9, 3 << 39, 1 << 32]].concat(),
        |table, x, y| {
            for value in [table.b.binary(Binary::Add, x, y), table.b.binary(Binary::Sub, x, y)] {
                for to in [Type::F32, Type::F64] {
                    for there in [Conversion::SignedToFloat, Conversion::UnsignedToFloat] {
                        let float = table.b.convert(there, value, to);
                        table.record(format!("{there} {to}"), float);
                        for back in [Conversion::FloatToSigned, Conversion::FloatToUnsigned] {
                            let long = table.b.convert(back, float, Type::I64);
                            table.record(format!("{back} after {there} {to}"), long);
                        }
                    }
                }
            }
        },
    );
}

#[device_test]
fn halves(device: &Device) {
    let values = [
        0, 1, 0x3ff, 0x400, 0x3800, 0x3c01, 0x3e00, 0x4c00, 0x7bff, 0x7c00, 0x7e00, 0x8000, 0xc248,
    ];
    check_table(device, Type::I16, &values, |table, x, y| {
        let [x, y] = [x, y].map(|half| table.b.convert(Conversion::FromHalf, half, Type::F32));
        for op in [Binary::FAdd, Binary::FMul] {
            let exact = table.b.binary(op, x, y);
            let half = table.b.convert(Conversion::ToHalf, exact, Type::I16);
            let rounded = table.b.convert(Conversion::FromHalf, half, Type::F32);
            table.record_number(op, rounded);
        }
    });
}

#[device_test]
fn bools(device: &Device) {
    check_table(device, Type::I32, &[0, 1, 2, 3], |table, x, y| {
        let b = &mut table.b;
        let [p, q, r] = [
            b.compare_imm(Compare::Eq, x, 0),
            b.compare_imm(Compare::ULt, y, 2),
            b.compare(Compare::ULt, x, y),
        ];
        let mut values = vec![b.unary(Unary::Not, p), b.select(p, q, r)];
        for other in [q, b.bool(true), b.bool(false)] {
            values.extend([Binary::And, Binary::Or, Binary::Xor].map(|op| b.binary(op, p, other)));
            values.extend([Compare::Eq, Compare::Ne].map(|op| b.compare(op, p, other)));
        }
        for (index, value) in values.into_iter().enumerate() {
            table.record(index, value);
        }
    });
}

#[device_test]
fn floats(device: &Device) {
    let numbers = [
        0.0,
        -0.0,
        0.1,
        -0.5,
        2.5,
        -129.0,
        65536.0,
        2147483648.0,
        -3e9,
        1e19,
        f64::INFINITY,
        -f64::NAN,
    ];
    for ty in [Type::F32, Type::F64] {
        let bits = |number: f64| {
            if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
        };
        check_table(device, ty, &numbers.map(bits), |table, x, y| {
            let zero = table.b.float(ty, 0.0);
            for &op in Unary::ALL.iter().filter(|op| op.is_float()) {
                let value = table.b.unary(op, x);
                let other = table.b.unary(op, y);
                let sum = table.b.binary(Binary::FAdd, other, x);
                table.record_number(format!("sum with {op}"), sum);
                match op {
                    Unary::FNeg | Unary::FAbs => table.record(op, value),
                    _ => table.record_number(op, value),
                }
            }
            for &op in Binary::ALL.iter().filter(|op| op.is_float()) {
                let mut value = table.b.binary(op, x, y);
                if matches!(op, Binary::FMin | Binary::FMax) {
                    value = table.b.binary(Binary::FAdd, value, zero);
                }
                table.record_number(op, value);
            }
            for &op in Compare::ALL.iter().filter(|op| op.is_float()) {
                let value = table.b.compare(op, x, y);
                table.record(op, value);
            }
            multiply_and_add(table, x, y);
            for conversion in [Conversion::FloatToSigned, Conversion::FloatToUnsigned] {
                for to in INTEGERS {
                    let value = table.b.convert(conversion, x, to);
                    table.record(format!("{conversion} {to}"), value);
                }
            }
            let resized = table.b.convert(
                Conversion::FloatResize,
                x,
                if ty == Type::F32 { Type::F64 } else { Type::F32 },
            );
            table.record_number("float_resize", resized);
        });
    }
}

/// With 0.1 for both operands, one rounding and two give different results.
fn multiply_and_add(table: &mut Table, x: Value, y: Value) {
    let b = &mut table.b;
    let ty = b.ty(x);
    let addend = b.float(b.ty(x), -0.01);
    let product = b.binary(Binary::FMul, x, y);
    let twice = b.binary(Binary::FAdd, product, addend);
    let [once, either] = [Op::Fma, Op::MulAdd].map(|op| b.value(op, &[x, y, addend], ty));
    let is_twice = b.compare(Compare::FEq, either, twice);
    let either = b.select(is_twice, once, either);
    table.record_number("two roundings", twice);
    table.record_number("fma", once);
    table.record_number("mul_add", either);
}
