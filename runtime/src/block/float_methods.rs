//! The methods of `f32` and `f64`.

use petrary_jit::ir::{Binary, Compare, FaultKind, Op, Type, Unary, Value};

use super::context::Context;
use super::operators::{lt, negated, quotient, remainder};
use super::value::{Scalar, Val, by_kind};

/// Gives a trait the two forms in which expanded code calls a method: by its path, and with a dot on a witness. The
/// witness is taken by value here and by reference in users' traits, so these come first, as inherent methods do.
macro_rules! methods {
    ($cx:ident; $(fn $name:ident($this:ident $(, $arg:ident: $arg_type:ty)*) -> $result:ty = $value:expr;)*) => {
        pastey::paste! {$(
            fn [<$name _on_device>]($cx: &Context, $this: Val<Self> $(, $arg: Val<$arg_type>)*) -> Val<$result> {
                let ($this, $($arg,)*) = ($this.value, $($arg.value,)*);
                let value = $value;
                Val::new(value)
            }

            fn [<$name _method_on_device>](self, $cx: &Context, $this: Val<Self> $(, $arg: Val<$arg_type>)*) -> Val<$result> {
                Self::[<$name _on_device>]($cx, $this $(, $arg)*)
            }
        )*}
    };
}
pub(super) use methods;

macro_rules! builtins {
    ($($name:ident($($arg:ident: $arg_type:ty)?) = $builtin:literal,)*) => {
        methods! { cx; $(fn $name(x $(, $arg: $arg_type)?) -> Self = cx.call_builtin($builtin, &[x $(, $arg)?]);)* }
    };
}

#[allow(clippy::wrong_self_convention, reason = "the names are the standard library's")]
pub trait FloatMethods: Scalar + PartialOrd {
    type DeviceBits: Scalar;
    /// The factors of `to_degrees` and `to_radians`.
    const DEVICE_ANGLES: [Self; 2];

    builtins! {
        sin() = "sin", cos() = "cos", tan() = "tan",
        asin() = "asin", acos() = "acos", atan() = "atan", atan2(y: Self) = "atan2",
        sinh() = "sinh", cosh() = "cosh", tanh() = "tanh",
        asinh() = "asinh", acosh() = "acosh", atanh() = "atanh",
        exp() = "exp", exp2() = "exp2", exp_m1() = "expm1",
        ln() = "log", log2() = "log2", log10() = "log10", ln_1p() = "log1p",
        powf(y: Self) = "pow", cbrt() = "cbrt", hypot(y: Self) = "hypot",
        round() = "round",
    }

    methods! { cx;
        fn abs(x) -> Self = cx.ir().unary(Unary::FAbs, x);
        fn sqrt(x) -> Self = cx.ir().unary(Unary::Sqrt, x);
        fn floor(x) -> Self = cx.ir().unary(Unary::Floor, x);
        fn ceil(x) -> Self = cx.ir().unary(Unary::Ceil, x);
        fn trunc(x) -> Self = cx.ir().unary(Unary::RoundToZero, x);
        fn round_ties_even(x) -> Self = cx.ir().unary(Unary::RoundToEven, x);
        fn min(x, y: Self) -> Self = cx.ir().binary(Binary::FMin, x, y);
        fn max(x, y: Self) -> Self = cx.ir().binary(Binary::FMax, x, y);
        fn mul_add(x, y: Self, z: Self) -> Self = cx.ir().value(Op::Fma, &[x, y, z], Self::DEVICE_TYPE);
        fn to_bits(x) -> Self::DeviceBits = bits(cx, x);
        fn to_degrees(x) -> Self = cx.ir().binary_imm(Binary::FMul, x, Self::DEVICE_ANGLES[0].device_bits());
        fn to_radians(x) -> Self = cx.ir().binary_imm(Binary::FMul, x, Self::DEVICE_ANGLES[1].device_bits());
        fn copysign(x, sign: Self) -> Self = with_sign(cx, x, sign);
        fn is_nan(x) -> bool = cx.ir().compare(Compare::FNe, x, x);
        fn is_finite(x) -> bool = compare_with_infinity(cx, Compare::ULt, x);
        fn is_infinite(x) -> bool = compare_with_infinity(cx, Compare::Eq, x);
        fn is_sign_negative(x) -> bool = is_negative(cx, x);
        fn is_sign_positive(x) -> bool = {
            let opposite = is_negative(cx, x);
            cx.ir().unary(Unary::Not, opposite)
        };
        fn recip(x) -> Self = {
            let one = cx.ir().float(Self::DEVICE_TYPE, 1.0);
            cx.ir().binary(Binary::FDiv, one, x)
        };
        fn fract(x) -> Self = {
            let whole = cx.ir().unary(Unary::RoundToZero, x);
            cx.ir().binary(Binary::FSub, x, whole)
        };
        fn log(x, base: Self) -> Self = {
            let [x, base] = [x, base].map(|operand| cx.call_builtin("log", &[operand]));
            cx.ir().binary(Binary::FDiv, x, base)
        };
        fn signum(x) -> Self = {
            let one = cx.ir().float(Self::DEVICE_TYPE, 1.0);
            let sign = with_sign(cx, one, x);
            let is_nan = cx.ir().compare(Compare::FNe, x, x);
            cx.ir().select(is_nan, x, sign)
        };
        fn powi(x, n: i32) -> Self = {
            let known = cx.ir().function.as_constant(n);
            let size = match known {
                Some(bits) => cx.ir().int(Type::I32, (bits as i32).unsigned_abs().into()),
                None => magnitude::<i32>(cx, n),
            };
            let (power, is_negative) = (power::<Self>(cx, x, size), is_below_zero::<i32>(cx, n));
            let inverse = Self::recip_on_device(cx, Val::new(power)).value;
            cx.ir().select(is_negative, inverse, power)
        };
        fn div_euclid(x, y: Self) -> Self = euclidean_quotient::<Self>(cx, x, y);
        fn rem_euclid(x, y: Self) -> Self = euclidean_remainder::<Self>(cx, x, y);
        fn clamp(x, low: Self, high: Self) -> Self = clamped::<Self>(cx, x, low, high);
    }

    fn from_bits_on_device(cx: &Context, bits: Val<Self::DeviceBits>) -> Val<Self> {
        Val::new(cx.ir().reinterpret(bits.value, Self::DEVICE_TYPE))
    }

    fn sin_cos_on_device(cx: &Context, x: Val<Self>) -> (Val<Self>, Val<Self>) {
        (Self::sin_on_device(cx, x), Self::cos_on_device(cx, x))
    }

    fn sin_cos_method_on_device(self, cx: &Context, x: Val<Self>) -> (Val<Self>, Val<Self>) {
        Self::sin_cos_on_device(cx, x)
    }
}

impl FloatMethods for f32 {
    type DeviceBits = u32;
    const DEVICE_ANGLES: [Self; 2] = [1f32.to_degrees(), 1f32.to_radians()];
}

impl FloatMethods for f64 {
    type DeviceBits = u64;
    const DEVICE_ANGLES: [Self; 2] = [1f64.to_degrees(), 1f64.to_radians()];
}

fn bits(cx: &Context, x: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(x).as_int();
    ir.reinterpret(x, ty)
}

fn is_negative(cx: &Context, x: Value) -> Value {
    let bits = bits(cx, x);
    cx.ir().compare_imm(Compare::SLt, bits, 0)
}

fn with_sign(cx: &Context, x: Value, sign: Value) -> Value {
    let ty = cx.ir().ty(x);
    let [x, sign] = [x, sign].map(|operand| bits(cx, operand));
    let mut ir = cx.ir();
    let (size, sign) =
        (ir.binary_imm(Binary::And, x, ty.mask() >> 1), ir.binary_imm(Binary::And, sign, !(ty.mask() >> 1)));
    let both = ir.binary(Binary::Or, size, sign);
    ir.reinterpret(both, ty)
}

/// By the bits of its size, which no device can assume anything about.
fn compare_with_infinity(cx: &Context, op: Compare, x: Value) -> Value {
    let ty = cx.ir().ty(x);
    let infinity = cx.ir().float(ty, f64::INFINITY);
    let [x, infinity] = [x, infinity].map(|operand| bits(cx, operand));
    let size = cx.ir().binary_imm(Binary::And, x, ty.mask() >> 1);
    cx.ir().compare(op, size, infinity)
}

pub(super) fn is_below_zero<T: Scalar + PartialOrd>(cx: &Context, x: Value) -> Value {
    let zero = cx.ir().constant(T::DEVICE_TYPE, 0);
    lt::<T>(Val::new(x), Val::new(zero), cx).value
}

pub(super) fn magnitude<T: Scalar + PartialOrd>(cx: &Context, x: Value) -> Value {
    let (is_negative, opposite) = (is_below_zero::<T>(cx, x), negated(x, cx));
    cx.ir().select(is_negative, opposite, x)
}

pub(super) fn euclidean_remainder<T: Scalar + PartialOrd>(cx: &Context, x: Value, y: Value) -> Value {
    let rest = remainder::<T>(Val::new(x), Val::new(y), cx);
    let (is_negative, size) = (is_below_zero::<T>(cx, rest), magnitude::<T>(cx, y));
    let mut ir = cx.ir();
    let raised = ir.binary(if T::DEVICE_TYPE.is_float() { Binary::FAdd } else { Binary::Add }, rest, size);
    ir.select(is_negative, raised, rest)
}

pub(super) fn euclidean_quotient<T: Scalar + PartialOrd>(cx: &Context, x: Value, y: Value) -> Value {
    let [whole, rest] = [quotient::<T>, remainder::<T>].map(|divide| divide(Val::new(x), Val::new(y), cx));
    let [has_rest_below, is_by_negative] = [rest, y].map(|value| is_below_zero::<T>(cx, value));
    let one = one::<T>(cx);
    let minus_one = negated(one, cx);
    let mut ir = cx.ir();
    let whole = if T::DEVICE_TYPE.is_float() { ir.unary(Unary::RoundToZero, whole) } else { whole };
    let step = ir.select(is_by_negative, one, minus_one);
    let moved = ir.binary(by_kind::<T, _>(Binary::Add, Binary::Add, Binary::FAdd), whole, step);
    ir.select(has_rest_below, moved, whole)
}

fn one<T: Scalar>(cx: &Context) -> Value {
    let ty = T::DEVICE_TYPE;
    if ty.is_float() { cx.ir().float(ty, 1.0) } else { cx.ir().int(ty, 1) }
}

/// By squaring, in the order that the host takes; in a row if the exponent is a constant.
pub(super) fn power<T: Scalar>(cx: &Context, x: Value, exponent: Value) -> Value {
    let (one, times) = (one::<T>(cx), by_kind::<T, _>(Binary::Mul, Binary::Mul, Binary::FMul));
    let mut ir = cx.ir();
    if let Some(exponent) = ir.function.as_constant(exponent) {
        let (mut result, mut base) = (None, x);
        for bit in 0..u64::BITS - exponent.leading_zeros() {
            if exponent >> bit & 1 == 1 {
                result = Some(result.map_or(base, |result| ir.binary(times, result, base)));
            }
            base = ir.binary(times, base, base);
        }
        return result.unwrap_or(one);
    }
    let (label, state) = ir.begin_loop(&[one, x, exponent]);
    let (result, base, exponent) = (state[0], state[1], state[2]);
    let is_done = ir.compare_imm(Compare::Eq, exponent, 0);
    ir.begin_if(is_done);
    ir.break_to(label, &[result]);
    ir.end(&[]);
    let bit = ir.binary_imm(Binary::And, exponent, 1);
    let (is_odd, product) = (ir.compare_imm(Compare::Ne, bit, 0), ir.binary(times, result, base));
    let next =
        [ir.select(is_odd, product, result), ir.binary(times, base, base), ir.binary_imm(Binary::UShr, exponent, 1)];
    ir.end_loop(&next)[0]
}

/// NaN stays NaN.
pub(super) fn clamped<T: Scalar + PartialOrd>(cx: &Context, x: Value, low: Value, high: Value) -> Value {
    let is_ordered = super::operators::le::<T>(Val::new(low), Val::new(high), cx).value;
    let is_crossed = cx.ir().unary(Unary::Not, is_ordered);
    cx.fault_if(is_crossed, FaultKind::CrossedBounds);
    let [is_below, is_above] = [(x, low), (high, x)].map(|(a, b)| lt::<T>(Val::new(a), Val::new(b), cx).value);
    let mut ir = cx.ir();
    let raised = ir.select(is_below, low, x);
    ir.select(is_above, high, raised)
}
