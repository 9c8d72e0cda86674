//! Floating-point values as bits, in every width and rounding direction.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::ptx::types::FundamentalType;

pub const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];
pub const INTEGER_ROUNDINGS: [&str; 4] = ["rni", "rzi", "rmi", "rpi"];

pub fn rounding(modifier: &str) -> Round {
    match &modifier[..2] {
        "rz" => Round::TowardZero,
        "rm" => Round::TowardNegative,
        "rp" => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    }
}

/// A floating-point type, with the modifiers that govern an instruction's use of it.
#[derive(Clone, Copy)]
pub struct Format {
    pub bits: u32,
    /// Whether 16 bits are a bf16 rather than an f16.
    pub is_brain: bool,
    pub round: Round,
    /// `.ftz`: subnormal operands and results become zero.
    pub flush: bool,
    pub clamp: Clamp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// `.sat`: results are clamped to the range from 0 to 1, and a NaN becomes 0.
    Saturate,
    /// `.relu`: negative results become 0.
    Rectify,
}

/// Evaluates an expression with `$float` as the software type of a format.
macro_rules! in_software {
    ($format:expr, $float:ident => $value:expr) => {
        match $format.bits {
            16 if $format.is_brain => in_software!(@ BFloat, $float, $value),
            16 => in_software!(@ Half, $float, $value),
            32 => in_software!(@ Single, $float, $value),
            _ => in_software!(@ Double, $float, $value),
        }
    };
    (@ $type:ty, $float:ident, $value:expr) => {{
        type $float = $type;
        let result: rustc_apfloat::StatusAnd<$float> = $value;
        result.value.to_bits() as u64
    }};
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
}

impl Format {
    pub fn plain(ty: FundamentalType) -> Self {
        Self {
            bits: ty.bits,
            is_brain: ty.is_brain_float(),
            round: Round::NearestTiesToEven,
            flush: false,
            clamp: Clamp::None,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    #[inline]
    fn exponent_mask(self) -> u64 {
        match self.bits {
            16 if self.is_brain => 0x7f80,
            16 => 0x7c00,
            32 => 0x7f80_0000,
            _ => 0x7ff0 << 48,
        }
    }

    #[inline]
    pub fn flushed(self, bits: u64) -> u64 {
        if self.flush && bits & self.exponent_mask() == 0 { bits & self.sign() } else { bits }
    }

    /// The exact value of an operand. Higher bits are ignored.
    #[inline]
    pub fn read(self, bits: u64) -> f64 {
        let bits = self.flushed(bits);
        match self.bits {
            16 if self.is_brain => f32::from_bits((bits as u32) << 16).into(),
            16 => {
                let half = Half::from_bits((bits as u16).into());
                f64::from_bits(in_software!(@ Double, F, half.convert(&mut false)))
            }
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// Rounds a result.
    #[inline]
    pub fn write(self, value: f64) -> u64 {
        self.finish(match (self.bits, self.round) {
            (64, _) => value.to_bits(),
            (32, Round::NearestTiesToEven) => (value as f32).to_bits().into(),
            _ => in_software!(self, F => {
                Double::from_bits(value.to_bits().into()).convert_r(self.round, &mut false)
            }),
        })
    }

    #[inline]
    fn finish(self, bits: u64) -> u64 {
        let is_nan = bits & !self.sign() > self.exponent_mask();
        match self.clamp {
            Clamp::Saturate => {
                let value = self.read(bits);
                let clamped = if value > 0.0 { value.min(1.0) } else { 0.0 };
                Self { clamp: Clamp::None, ..self }.write(clamped)
            }
            _ if is_nan => self.sign() - 1,
            Clamp::Rectify if bits & self.sign() != 0 => 0,
            _ => self.flushed(bits),
        }
    }

    pub fn write_integer(self, value: i128) -> u64 {
        if value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            return self.write(value as i64 as f64);
        }
        self.finish(in_software!(self, F => F::from_i128_r(value, self.round)))
    }

    #[inline]
    pub fn arithmetic(self, operation: Arithmetic, operands: [u64; 3]) -> u64 {
        if self.round != Round::NearestTiesToEven || self.bits == 16 {
            return self.finish(in_software!(self, F => {
                let [a, b, c] = operands.map(|bits| F::from_bits(self.flushed(bits).into()));
                match operation {
                    Arithmetic::Add => a.add_r(b, self.round),
                    Arithmetic::Subtract => a.sub_r(b, self.round),
                    Arithmetic::Multiply => a.mul_r(b, self.round),
                    Arithmetic::Divide => a.div_r(b, self.round),
                    Arithmetic::MultiplyAdd => a.mul_add_r(b, c, self.round),
                }
            }));
        }
        // Rounding to double and then to single does no harm, except after a fused operation.
        let [a, b, c] = operands.map(|bits| self.read(bits));
        self.write(match operation {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
            Arithmetic::MultiplyAdd if self.bits == 32 => {
                (a as f32).mul_add(b as f32, c as f32).into()
            }
            Arithmetic::MultiplyAdd => a.mul_add(b, c),
        })
    }

    pub fn square_root(self, bits: u64) -> u64 {
        let value = self.read(bits);
        let nearest = Self { round: Round::NearestTiesToEven, ..self }.write(value.sqrt());
        let root = self.read(nearest);
        // Scaled, so that the excess of a tiny root does not underflow.
        let scale = if value < 1.0 { 2f64.powi(200) } else { 1.0 };
        let excess = || (root * scale).mul_add(root * scale, -value * scale * scale);
        match self.round {
            Round::TowardZero | Round::TowardNegative if excess() > 0.0 => nearest - 1,
            Round::TowardPositive if excess() < 0.0 => nearest + 1,
            _ => nearest,
        }
    }
}
