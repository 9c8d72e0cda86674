//! The error and gamma functions.

use super::bounded::rough_quotient;
use super::coefficients::{
    ERF, ERFC, HALF_LOG_TWO_PI_PAIR, LOG_GAMMA, LOG_PI_PAIR, LOG2_ERFC, STIRLING,
};
use super::exponential::{exp, log, rough_exp2};
use super::pair::FloatPair;
use super::power::{exp_pair, log_pair};
use super::trigonometric::sinpi;
use super::{FLOATS, INFINITY, NAN, two_to};
use crate::builtins::Implementation::{OutOfLine, TwoResults};
use crate::builtins::TypePattern::{T, VectorOf, Writes};
use crate::builtins::{Builtin, CScalar, Num, row};

pub const BUILTINS: &[Builtin] = &[
    row("erf", FLOATS, &[T], T, OutOfLine(|a| erf(a[0]))),
    row("erfc", FLOATS, &[T], T, OutOfLine(|a| erfc(a[0]))),
    row("tgamma", FLOATS, &[T], T, OutOfLine(|a| tgamma(a[0]))),
    row("lgamma", FLOATS, &[T], T, OutOfLine(|a| lgamma(a[0])[0])),
    row("lgamma_r", FLOATS, &[T, Writes(&VectorOf(CScalar::Int))], T, TwoResults(|a| lgamma(a[0]))),
];

/// The least argument for which Stirling's series is accurate enough.
const STIRLING_FROM: f64 = 8.0;

/// Returns `erfc(|x|)`.
fn tail(x: Num<'_>) -> Num<'_> {
    let a = x.abs().at_most(30.0);
    let exponent = FloatPair::product(a, -a);
    let power = exp(exponent.high);
    let series = ERFC.evaluate(rough_quotient(a - 3.0, a + 3.0));
    power.mad(exponent.low, power) * rough_quotient(series, a.mad(2.0, 1.0))
}

fn erf(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let tail = rough_exp2(LOG2_ERFC.evaluate(a.at_most(x.by_format(4.0, 6.0)) - 1.0));
    (x * ERF.evaluate(x * x)).replace_if(a.ge(1.0), (1.0 - tail).with_sign_of(x))
}

fn erfc(x: Num<'_>) -> Num<'_> {
    let tail = tail(x);
    tail.replace_if(x.has_sign(), 2.0 - tail).replace_if(x.eq(0.0), 1.0)
}

fn log_of_pair(x: FloatPair<'_>) -> FloatPair<'_> {
    let logarithm = log_pair(x.high);
    FloatPair { low: logarithm.low + rough_quotient(x.low, x.high), ..logarithm }
}

/// Returns `log(|gamma(x)|)` and whether `gamma(x)` is negative. `x` must not be tiny, huge or a
/// pole.
fn log_gamma<'a>(x: Num<'a>) -> (FloatPair<'a>, Num<'a>) {
    let a = x.abs();
    let step_up = |[steps, high, low]: [Num<'a>; 3]| {
        let product = FloatPair { high, low } * FloatPair::sum(a, steps);
        [steps + 1.0, product.high, product.low]
    };
    let start = [0.0, 1.0, 0.0].map(|number| x.like(number));
    let [steps, high, low] =
        x.writer.while_loop(start, |[steps, ..]| (a + steps).lt(STIRLING_FROM), step_up);
    let z = FloatPair::sum(a, steps);
    let inverse = rough_quotient(x.like(1.0), z.high);
    let series = FloatPair::constant(&HALF_LOG_TWO_PI_PAIR, x)
        + (inverse * STIRLING.evaluate(inverse * inverse)).into();
    let stirling = (z + x.like(-0.5).into()) * log_of_pair(z) + -z + series;

    // For a negative `x`, the reflection formula's factor shares the logarithm of the steps.
    let sine = sinpi(x);
    let steps = FloatPair { high, low };
    let divisor = steps.replace_if(x.has_sign(), steps / FloatPair::product(sine.abs(), a));
    let of_size = stirling + -log_of_pair(divisor);
    let reflected = FloatPair::constant(&LOG_PI_PAIR, x) + -of_size;
    (of_size.replace_if(x.has_sign(), reflected), x.has_sign() & sine.has_sign())
}

/// Returns whether `gamma(x)` equals `1 / x` to the last bit.
fn is_tiny(x: Num<'_>) -> Num<'_> {
    x.abs().lt(two_to(-x.fraction_bits() - 2))
}

fn is_pole(x: Num<'_>) -> Num<'_> {
    x.le(0.0) & x.trunc().eq(x)
}

fn tgamma(x: Num<'_>) -> Num<'_> {
    let (logarithm, is_negative) = log_gamma(x);
    let usual = exp_pair(logarithm).negated_if(is_negative);
    usual
        .replace_if(x.gt(200.0), INFINITY)
        .replace_if(is_pole(x), NAN)
        .replace_if(is_tiny(x), reciprocal_of_tiny(x))
}

fn reciprocal_of_tiny(x: Num<'_>) -> Num<'_> {
    if !x.ty.has_quick_operations() {
        return 1.0 / x;
    }
    // The scale makes a subnormal number a divisor of moderate size.
    let scaled = rough_quotient(x.like(1.0), x * two_to(32)) * two_to(32);
    scaled.replace_if(x.eq(0.0), x.like(INFINITY).with_sign_of(x))
}

fn lgamma(x: Num<'_>) -> [Num<'_>; 2] {
    let (logarithm, is_negative) = log_gamma(x);
    let log_of_size = log(x.abs());
    // The zeros at 1 and 2 need a form that does not cancel.
    let near_zeros = (x - 1.0) * (x - 2.0) * LOG_GAMMA.evaluate(x - 1.5) + 0.0;
    let result = (logarithm.high.replace_if((x - 1.5).abs().lt(0.7), near_zeros))
        .replace_if(is_tiny(x), -log_of_size)
        .replace_if(x.gt(two_to(x.fraction_bits() + 8)), x * (log_of_size - 1.0))
        .replace_if(is_pole(x), INFINITY);
    [
        result,
        x.writer.constant(CScalar::Int, 1).replace_if(is_negative, -1).replace_if(is_pole(x), 0),
    ]
}
