//! Rewrites the arithmetic that Vulkan and WGSL lack, or leave undefined for some operands although
//! the IR defines it for all.

use petrary_target::target::{CodeFormat, TargetSpec};
use smallvec::smallvec;

use crate::builtins::{write_division, write_fma};
use crate::ir::{
    Binary, Builder, Compare, Conversion, FloatFormat, Function, Inst, Op, Type, Unary, Value,
};

/// The function's narrow integers must have been legalised.
pub fn avoid_undefined_results(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| rewrite(b, inst).map(|value| smallvec![value]));
}

/// Computes `fma` in integers, unless the target's is known to round once, which neither language
/// promises. It must run before [`avoid_undefined_results`].
pub fn fuse_in_software(function: &mut Function, target: &TargetSpec) {
    Builder::rewrite(function, &mut |b, inst| {
        if inst.op != Op::Fma || has_fused_fma(target, b.ty(inst.result()).expect_float()) {
            return None;
        }
        Some(smallvec![write_fma(b, &inst.args)])
    });
}

pub(super) fn has_fused_fma(target: &TargetSpec, format: FloatFormat) -> bool {
    match &target.format {
        CodeFormat::SpirV(spirv) => {
            let features = format.spirv_features(spirv);
            features.khr_fma || features.fused_fma
        }
        CodeFormat::Wgsl(wgsl) => wgsl.fused_fma,
        CodeFormat::Cpu(_) | CodeFormat::OpenClC | CodeFormat::Ptx { .. } => true,
    }
}

fn rewrite(b: &mut Builder, inst: &Inst) -> Option<Value> {
    use Binary::*;
    let &x = inst.args.first()?;
    Some(match inst.op {
        Op::Binary { op: op @ (Shl | UShr | SShr), .. } => {
            let mask = u64::from(b.ty(x).bits() - 1);
            let count = match b.function.as_constant(inst.args[1]) {
                Some(count) => b.constant(b.ty(x), count & mask),
                None => b.binary_imm(And, inst.args[1], mask),
            };
            b.binary(op, x, count)
        }
        Op::Binary { op: op @ (UDiv | URem | SDiv | SRem), .. } => divide(b, op, x, inst.args[1]),
        Op::Binary { op: FDiv, .. } => match b.ty(x).expect_float() {
            FloatFormat::F16 | FloatFormat::BF16 => unreachable!("16-bit floats have been widened"),
            FloatFormat::F32 => write_division(b, &inst.args),
            FloatFormat::F64 => return None,
        },
        Op::Binary { op: op @ (UMulHigh | SMulHigh), .. } => {
            high_product(b, op == SMulHigh, x, inst.args[1])
        }
        Op::Unary(op @ (Unary::LeadingZeros | Unary::TrailingZeros | Unary::CountOnes))
            if b.ty(x) == Type::I64 =>
        {
            count_by_halves(b, op, x)
        }
        Op::Convert(conversion @ (Conversion::FloatToSigned | Conversion::FloatToUnsigned)) => {
            saturate(b, conversion, x, b.ty(inst.result()))
        }
        _ => return None,
    })
}

/// Emits a division that divides by one instead of zero, and instead of -1 where that would
/// overflow. The signed remainder is computed from the quotient, since `OpSRem` takes no negative
/// operands.
fn divide(b: &mut Builder, op: Binary, x: Value, mut divisor: Value) -> Value {
    let ty = b.ty(x);
    if b.function.as_constant(divisor).is_none_or(|bits| bits == 0 || bits == ty.mask()) {
        let mut is_undefined = b.compare_imm(Compare::Eq, divisor, 0);
        if matches!(op, Binary::SDiv | Binary::SRem) {
            let is_lowest = b.compare_imm(Compare::Eq, x, 1 << (ty.bits() - 1));
            let is_minus_one = b.compare_imm(Compare::Eq, divisor, ty.mask());
            let overflows = b.binary(Binary::And, is_lowest, is_minus_one);
            is_undefined = b.binary(Binary::Or, is_undefined, overflows);
        }
        let one = b.int(ty, 1);
        divisor = b.select(is_undefined, one, divisor);
    }
    if op != Binary::SRem {
        return b.binary(op, x, divisor);
    }
    let quotient = b.binary(Binary::SDiv, x, divisor);
    let multiple = b.binary(Binary::Mul, quotient, divisor);
    b.binary(Binary::Sub, x, multiple)
}

/// Emits the upper half of a product.
fn high_product(b: &mut Builder, signed: bool, x: Value, y: Value) -> Value {
    use Binary::{Add, And, Mul, SShr, Sub, UShr};
    if b.ty(x) == Type::I32 {
        let [x, y] = [x, y].map(|value| b.resize(value, Type::I64, signed));
        let product = b.binary(Mul, x, y);
        return halves(b, product)[1];
    }
    let wide_halves = |b: &mut Builder, value| {
        [b.binary_imm(And, value, u32::MAX.into()), b.binary_imm(UShr, value, 32)]
    };
    let [x0, x1] = wide_halves(b, x);
    let [y0, y1] = wide_halves(b, y);
    let [low, first, second, high] =
        [(x0, y0), (x1, y0), (x0, y1), (x1, y1)].map(|(x, y)| b.binary(Mul, x, y));
    let carry = b.binary_imm(UShr, low, 32);
    let first = b.binary(Add, first, carry);
    let [first_low, first_high] = wide_halves(b, first);
    let second = b.binary(Add, second, first_low);
    let second_high = b.binary_imm(UShr, second, 32);
    let mut sum =
        [first_high, second_high].into_iter().fold(high, |sum, part| b.binary(Add, sum, part));
    if signed {
        for (negative, other) in [(x, y), (y, x)] {
            let sign = b.binary_imm(SShr, negative, 63);
            let excess = b.binary(And, sign, other);
            sum = b.binary(Sub, sum, excess);
        }
    }
    sum
}

/// Splits an i64 into two i32s, the low one first.
fn halves(b: &mut Builder, wide: Value) -> [Value; 2] {
    [wide, b.binary_imm(Binary::UShr, wide, 32)].map(|half| b.resize(half, Type::I32, false))
}

/// Counts the bits of an i64 in its halves, since Vulkan counts only in 32 bits.
fn count_by_halves(b: &mut Builder, op: Unary, x: Value) -> Value {
    let [low, high] = halves(b, x).map(|half| b.unary(op, half));
    let mut count = b.binary(Binary::Add, low, high);
    if op != Unary::CountOnes {
        let first = if op == Unary::LeadingZeros { high } else { low };
        let goes_on = b.compare_imm(Compare::Eq, first, 32);
        count = b.select(goes_on, count, first);
    }
    b.resize(count, Type::I64, false)
}

/// Emits a conversion to an integer that saturates, and gives zero for NaN.
fn saturate(b: &mut Builder, conversion: Conversion, x: Value, to: Type) -> Value {
    let from = b.ty(x);
    let signed = conversion == Conversion::FloatToSigned;
    let highest = to.mask() >> u32::from(signed);
    let limit = match from.expect_float() {
        FloatFormat::F16 | FloatFormat::BF16 => unreachable!("16-bit floats have been widened"),
        // These formats hold every integer type's limits exactly.
        FloatFormat::F32 | FloatFormat::F64 => 2f64.powi((to.bits() - u32::from(signed)) as i32),
    };
    let [least, limit, zero] =
        [if signed { -limit } else { 0.0 }, limit, 0.0].map(|value| b.float(from, value));
    let is_above = b.compare(Compare::FLe, limit, x);
    let is_below = b.compare(Compare::FLt, x, least);
    let from_least = b.compare(Compare::FLe, least, x);
    let to_limit = b.compare(Compare::FLt, x, limit);
    let fits = b.binary(Binary::And, from_least, to_limit);
    let safe = b.select(fits, x, zero);
    let converted = b.convert(conversion, safe, to);
    let lowest = b.constant(to, !highest);
    let highest = b.constant(to, highest);
    let raised = b.select(is_below, lowest, converted);
    b.select(is_above, highest, raised)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Quick, eval};

    /// Divides like a device that multiplies by the reciprocal, and flushes that if it is
    /// subnormal.
    fn divide_as_gpus_do(x: f32, y: f32) -> f32 {
        let mut b = Builder::new("divide", &[Type::F32; 2], &[Type::F32]);
        let quotient = b.binary(Binary::FDiv, b.param(0), b.param(1));
        b.ret(&[quotient]);
        let mut function = b.finish();
        avoid_undefined_results(&mut function);
        let mut values = vec![0; function.value_count()];
        for (param, x) in function.params().iter().zip([x, y]) {
            values[param.index()] = x.to_bits().into();
        }
        let mut last = 0;
        for inst in function.body.insts.iter().filter(|inst| inst.op != Op::Return) {
            let args: Vec<_> = inst
                .args
                .iter()
                .map(|&arg| function.as_constant(arg).unwrap_or(values[arg.index()]))
                .collect();
            last = if matches!(
                inst.op,
                Op::Quick(Quick::Divide) | Op::Binary { op: Binary::FDiv, .. }
            ) {
                let [x, y] = [args[0], args[1]].map(|bits| f32::from_bits(bits as u32));
                (x * if y.recip().is_subnormal() { 0.0 } else { y.recip() }).to_bits().into()
            } else {
                eval::evaluate(
                    &inst.op,
                    function.ty(inst.args[0]),
                    function.ty(inst.result()),
                    &args,
                )
                .unwrap()
            };
            values[inst.result().index()] = last;
        }
        f32::from_bits(last as u32)
    }

    #[test]
    fn division_keeps_its_bound_at_the_ends_of_the_range() {
        for (x, y) in [
            (f32::MAX, f32::MAX),
            (3e38, -1e38),
            (1e10, 2e38),
            (1e-40, 3e-41),
            (1e-10, 1e-44),
            (6.0, 3.0),
        ] {
            let result = divide_as_gpus_do(x, y);
            assert!(
                result.to_bits().abs_diff((x / y).to_bits()) <= 2,
                "{x:e} / {y:e} gives {result:e}"
            );
        }
    }
}
