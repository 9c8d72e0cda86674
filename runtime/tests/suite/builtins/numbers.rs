//! The scalar types of OpenCL C, and numbers of them.

use std::cmp::Ordering;
use std::fmt;

use half::f16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty(usize);

#[derive(Clone, Copy)]
pub struct Number {
    pub ty: Ty,
    pub bits: u64,
}

const NAMES: [&str; 11] =
    ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"];

impl Ty {
    pub const INTEGERS: [Self; 8] = [Ty(0), Ty(1), Ty(2), Ty(3), Ty(4), Ty(5), Ty(6), Ty(7)];
    pub const FLOATS: [Self; 3] = [Self::HALF, Self::FLOAT, Self::DOUBLE];
    pub const ALL: [Self; 11] =
        [Ty(0), Ty(1), Ty(2), Ty(3), Ty(4), Ty(5), Ty(6), Ty(7), Ty(8), Ty(9), Ty(10)];
    pub const INT: Self = Ty(4);
    pub const HALF: Self = Ty(8);
    pub const FLOAT: Self = Ty(9);
    pub const DOUBLE: Self = Ty(10);

    pub fn index(self) -> usize {
        self.0
    }

    pub fn is_float(self) -> bool {
        self.0 >= 8
    }

    pub fn bits(self) -> u32 {
        [8, 8, 16, 16, 32, 32, 64, 64, 16, 32, 64][self.0]
    }

    pub fn signed(self) -> Self {
        Ty(2 * (self.bits() / 8).ilog2() as usize)
    }

    pub fn unsigned(self) -> Self {
        Ty(self.signed().0 + 1)
    }

    /// Returns the integer type of twice the size.
    pub fn doubled(self) -> Self {
        Ty(self.0 + 2)
    }

    pub fn vector(self, lanes: usize) -> String {
        format!("{self}{}", suffix(lanes))
    }

    pub fn range(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self == self.signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// Wraps an integer to this type's range.
    pub fn wrap(self, value: i128) -> i128 {
        let (least, greatest) = self.range();
        (value.wrapping_sub(least) & (greatest - least)) + least
    }

    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(self.range().0, self.range().1)
    }

    fn of_floats<T: Copy>(self, choices: [T; 3]) -> T {
        choices[self.0 - 8]
    }

    pub fn least_normal(self) -> f64 {
        self.of_floats([f16::MIN_POSITIVE.into(), f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE])
    }

    /// Returns the finite value that stands for infinity when errors are measured.
    pub fn infinity_stand_in(self) -> f64 {
        self.of_floats([65536.0, 2f64.powi(128), f64::MAX])
    }

    /// Returns an upper bound for `count` ulps of a number.
    pub fn ulps(self, count: f64, of: f64) -> f64 {
        count
            * of.abs().max(self.least_normal())
            * self.of_floats([f16::EPSILON.into(), f32::EPSILON.into(), f64::EPSILON])
    }

    pub fn may_flush(self, value: f64) -> bool {
        self != Self::HALF && value != 0.0 && value.abs() < self.least_normal()
    }

    /// Rounds by a binary search over this type's numbers. `compare` orders the midpoint of two
    /// numbers against the exact magnitude.
    pub fn round_size(
        self,
        mode: &str,
        is_negative: bool,
        compare: impl Fn(f64, f64) -> Ordering,
    ) -> f64 {
        let infinity: u64 = self.of_floats([0x7c00, 0x7f80_0000, 0x7ff << 52]);
        let decode = |bits| Number { ty: self, bits }.float();
        let below = (0..self.bits() - 1).rev().fold(0, |bits: u64, bit| {
            let larger = bits | 1 << bit;
            if larger <= infinity && compare(decode(larger), decode(larger)).is_le() {
                larger
            } else {
                bits
            }
        });
        let low = decode(below);
        let grows = compare(low, low).is_ne()
            && match mode {
                "_rtz" => false,
                "_rtp" | "_rtn" => is_negative == (mode == "_rtn"),
                _ => compare(low, decode(below + 1).min(self.infinity_stand_in()))
                    .then(0.cmp(&(below & 1)))
                    .is_lt(),
            };
        decode(below + u64::from(grows)) * if is_negative { -1.0 } else { 1.0 }
    }

    pub fn round(self, mode: &str, x: f64) -> f64 {
        let compare = |low: f64, high: f64| {
            if low == high { low } else { low / 2.0 + high / 2.0 }.total_cmp(&x.abs())
        };
        if x.is_nan() { x } else { self.round_size(mode, x.is_sign_negative(), compare) }
    }

    /// Returns random numbers, many of them special or near a power of two. None is a subnormal
    /// number that a device may flush.
    pub fn samples(self, count: usize) -> Vec<Number> {
        let mut random = fastrand::Rng::with_seed(self.0 as u64);
        let width = if self.is_float() { 63 } else { self.bits() };
        let edges = [
            0.0,
            0.5,
            1.0,
            1.5,
            2.5,
            127.5,
            65504.0,
            65519.9,
            65520.0,
            2f64.powi(-25),
            1e300,
            f64::INFINITY,
            f64::NAN,
        ];
        let mut sample = || {
            let size = match random.u8(..3) {
                0 => {
                    (1u64 << [0, width - 1, random.u32(..width)][random.usize(..3)])
                        + random.u64(..3)
                        - 1
                }
                1 => random.u64(..) >> (63 - random.u32(..width)),
                _ => random.u64(..),
            };
            let float = match random.u8(..6) {
                0 => edges[random.usize(..edges.len())],
                1 => size as f64 * 2f64.powi(-random.i32(0..70)),
                2 => {
                    2f64.powi([7, 8, 15, 16, 31, 32, 63, 64][random.usize(..8)])
                        - f64::from(random.u8(..3)) / 2.0
                }
                _ => random.f64() * 2f64.powi(random.i32(-3..5)),
            };
            let (size, float) =
                if random.bool() { (size, float) } else { (size.wrapping_neg(), -float) };
            let bits = match self {
                Self::HALF if random.u8(..4) > 0 => f16::from_f64(float).to_bits().into(),
                Self::FLOAT => (float as f32).to_bits().into(),
                Self::DOUBLE => float.to_bits(),
                _ => size & u64::MAX >> (64 - self.bits()),
            };
            Number { ty: self, bits }
        };
        (0..count).map(|_| sample()).collect()
    }
}

/// Returns the suffix in the names of vector types and their functions.
pub fn suffix(lanes: usize) -> String {
    if lanes == 1 { String::new() } else { lanes.to_string() }
}

impl Number {
    pub fn int(self) -> i128 {
        self.ty.wrap(self.bits.into())
    }

    pub fn float(self) -> f64 {
        match self.ty {
            Ty::HALF => f16::from_bits(self.bits as u16).into(),
            Ty::FLOAT => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    pub fn has_sign(self) -> bool {
        self.bits >> (self.ty.bits() - 1) == 1
    }

    /// Returns the expectation that a result is exactly this number.
    pub fn as_expected(self) -> super::Expected {
        if self.ty.is_float() {
            super::Expected::Float(self.float())
        } else {
            super::Expected::Int(self.int())
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[self.0])
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ty.is_float() { self.float().fmt(f) } else { self.int().fmt(f) }
    }
}
