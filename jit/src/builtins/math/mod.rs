//! The maths functions, written once for `float` and `double`, and nearly free of branches.
//!
//! The functions rely on a device for the basic operations, and for what the IR promises of the
//! quick ones. `coefficients.py` generates their polynomials and constants.

pub mod approximate;
mod bounded;
mod coefficients;
pub mod division;
pub mod exact;
pub mod exponential;
pub mod fused;
pub mod inverse;
mod pair;
pub mod power;
pub mod quick;
pub mod special;
pub mod trigonometric;

pub(super) use self::pair::FloatPair;
use super::{CScalar, Num, TypeSet};
use crate::ir::{FloatFormat, Unary};

const FLOATS: TypeSet = TypeSet::FLOATS;
const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A list of numbers for each float format: a polynomial's coefficients from the lowest power up,
/// or a constant split into parts.
struct Coefficients {
    single: &'static [f32],
    double: &'static [f64],
}

impl Coefficients {
    /// Returns the list for the format of `x`, as IR constants.
    fn constants_for<'a>(&self, x: Num<'a>) -> Vec<Num<'a>> {
        match x.format() {
            FloatFormat::F16 | FloatFormat::BF16 => {
                unreachable!("the maths functions compute in f32 or f64")
            }
            FloatFormat::F32 => {
                self.single.iter().map(|&number| x.like(f64::from(number))).collect()
            }
            FloatFormat::F64 => self.double.iter().map(|&number| x.like(number)).collect(),
        }
    }

    /// Evaluates the polynomial at `x` by Horner's rule.
    fn evaluate<'a>(&self, x: Num<'a>) -> Num<'a> {
        self.constants_for(x)
            .into_iter()
            .rev()
            .reduce(|sum, coefficient| sum.mad(x, coefficient))
            .unwrap_or(x)
    }

    /// Returns `x - count * constant`. All parts of the constant but the last are short enough for
    /// their products to be exact.
    fn subtract_multiple<'a>(&self, count: Num<'a>, x: Num<'a>) -> Num<'a> {
        let count = -count;
        self.constants_for(x).into_iter().fold(x, |rest, part| count.mad(part, rest))
    }
}

/// Adding this constant to a `float` rounds it to an integer, which is left in the low bits.
const ROUNDER: f64 = (3 << 22) as f64;

fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Operations on the parts of a float. They classify a number by its bits, since some devices
/// assume that there is no NaN.
impl<'a> Num<'a> {
    /// Returns the number's format.
    fn format(self) -> FloatFormat {
        self.ty.ty().expect_float()
    }

    pub fn fraction_bits(self) -> i32 {
        self.format().mantissa_bits() as i32
    }

    pub fn bias(self) -> i32 {
        self.format().exponent_bias()
    }

    /// Picks the value for this number's float format.
    fn by_format<T>(self, single: T, double: T) -> T {
        match self.format() {
            FloatFormat::F16 | FloatFormat::BF16 => {
                unreachable!("the maths functions compute in f32 or f64")
            }
            FloatFormat::F32 => single,
            FloatFormat::F64 => double,
        }
    }

    fn sign_mask(self) -> u64 {
        1 << (self.ty.bits() - 1)
    }

    fn magnitude_bits(self) -> Self {
        self.bits() & (self.sign_mask() - 1)
    }

    pub fn exponent_field(self) -> Self {
        (self.magnitude_bits() >> self.fraction_bits()).cast(CScalar::Int)
    }

    pub fn is_finite(self) -> Self {
        self.magnitude_bits().lt(self.ty.encode(INFINITY))
    }

    pub fn is_infinite(self) -> Self {
        self.magnitude_bits().eq(self.ty.encode(INFINITY))
    }

    pub fn is_nan(self) -> Self {
        self.magnitude_bits().gt(self.ty.encode(INFINITY))
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        (self.magnitude_bits() | (other.bits() & self.sign_mask())).reinterpret(self.ty)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    fn abs(self) -> Self {
        self.unary(Unary::FAbs)
    }

    fn rint(self) -> Self {
        self.unary(Unary::RoundToEven)
    }

    fn trunc(self) -> Self {
        self.unary(Unary::RoundToZero)
    }

    fn negated_if(self, condition: Self) -> Self {
        self.replace_if(condition, -self)
    }

    /// Clamps to the bounds. NaN stays NaN.
    fn clamp(self, least: f64, greatest: f64) -> Self {
        self.replace_if(self.lt(least), least).replace_if(self.gt(greatest), greatest)
    }

    /// Converts a whole number below 2^22 in magnitude to an `int`, and any other to an unspecified
    /// one. A cast would take more instructions on most targets, since it saturates.
    fn small_whole_to_int(self) -> Self {
        let rounder = 1.5 * two_to(self.fraction_bits());
        ((self + rounder).bits() - self.ty.encode(rounder)).cast(CScalar::Int)
    }

    /// Lowers a number to the bound. NaN stays NaN.
    fn at_most(self, greatest: f64) -> Self {
        self.replace_if(self.gt(greatest), greatest)
    }

    /// Returns `2^exponent` in the type of `self`. `exponent` is an `int`, and the result must be
    /// normal.
    fn power_of_two(self, exponent: Self) -> Self {
        ((exponent + self.bias()).cast(self.ty.signed()) << self.fraction_bits())
            .reinterpret(self.ty)
    }

    /// Returns `self * 2^exponent`, rounded once. `self` must be near 1; `exponent` is an `int` of
    /// up to nearly twice the bias.
    fn scaled(self, exponent: Self) -> Self {
        let half = exponent >> 1;
        self * self.power_of_two(half) * self.power_of_two(exponent - half)
    }

    /// Splits a positive finite number into `m` and an `int` `e`, such that it equals `m * 2^e` and
    /// `least <= m < 2 * least`.
    fn split(self, least: f64) -> [Self; 2] {
        let mantissa_bits = self.fraction_bits();
        let is_subnormal = self.lt(two_to(1 - self.bias()));
        let bits = self
            .replace_if(is_subnormal, self * two_to(mantissa_bits))
            .reinterpret(self.ty.signed());
        let steps = (bits - self.ty.encode(least)) >> mantissa_bits;
        let exponent = steps.cast(CScalar::Int);
        [
            (bits - (steps << mantissa_bits)).reinterpret(self.ty),
            exponent.replace_if(is_subnormal, exponent - mantissa_bits),
        ]
    }

    /// Returns whether the number is zero, infinite or NaN.
    fn is_special(self) -> Self {
        self.eq(0.0) | !self.is_finite()
    }
}
