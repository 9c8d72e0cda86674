//! The floating-point formats, and the facts about each.
//!
//! Code that depends on a format either computes from these facts or matches on [`FloatFormat`]
//! without a wildcard. A new format then fails to compile wherever it needs a decision.

use std::cmp::Ordering;

use petrary_target::FloatFeatures;
use petrary_target::target::SpirVTarget;

use super::Type;

/// A binary floating-point format: a sign bit, a biased exponent and a mantissa, as in IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatFormat {
    F16,
    BF16,
    F32,
    F64,
}

/// The facts that define a format. All others follow from them.
struct FloatFacts {
    ty: Type,
    int_type: Type,
    exponent_bits: u32,
    mantissa_bits: u32,
}

impl FloatFormat {
    /// Every format. Add a new one here when you give it its facts.
    pub const ALL: &[Self] = &[Self::F16, Self::BF16, Self::F32, Self::F64];

    #[inline]
    const fn facts(self) -> FloatFacts {
        match self {
            Self::F16 => FloatFacts {
                ty: Type::F16,
                int_type: Type::I16,
                exponent_bits: 5,
                mantissa_bits: 10,
            },
            Self::BF16 => FloatFacts {
                ty: Type::BF16,
                int_type: Type::I16,
                exponent_bits: 8,
                mantissa_bits: 7,
            },
            Self::F32 => FloatFacts {
                ty: Type::F32,
                int_type: Type::I32,
                exponent_bits: 8,
                mantissa_bits: 23,
            },
            Self::F64 => FloatFacts {
                ty: Type::F64,
                int_type: Type::I64,
                exponent_bits: 11,
                mantissa_bits: 52,
            },
        }
    }

    /// Returns the type of values in this format.
    pub const fn ty(self) -> Type {
        self.facts().ty
    }

    /// Returns the integer type of the same width.
    pub const fn int_type(self) -> Type {
        self.facts().int_type
    }

    /// Returns the total width.
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits() + self.mantissa_bits()
    }

    /// Returns the width of the exponent field.
    pub const fn exponent_bits(self) -> u32 {
        self.facts().exponent_bits
    }

    /// Returns the width of the mantissa field, which leaves out the implicit leading one.
    pub const fn mantissa_bits(self) -> u32 {
        self.facts().mantissa_bits
    }

    /// Returns the exponent field of 1.0, which is also the greatest exponent of a finite number.
    pub const fn exponent_bias(self) -> i32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// Returns the mask of the sign bit.
    pub const fn sign_mask(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Returns the bits of positive infinity, which are also the mask of the exponent field.
    pub const fn infinity_bits(self) -> u64 {
        ((1 << self.exponent_bits()) - 1) << self.mantissa_bits()
    }

    /// Returns whether this format holds every value of `other` exactly.
    pub const fn contains(self, other: Self) -> bool {
        self.exponent_bits() >= other.exponent_bits()
            && self.mantissa_bits() >= other.mantissa_bits()
    }

    /// Returns what a Vulkan device offers for this format.
    pub fn spirv_features(self, target: &SpirVTarget) -> FloatFeatures {
        match self {
            Self::F16 => target.f16,
            Self::BF16 => FloatFeatures::default(),
            Self::F32 => target.f32,
            Self::F64 => target.f64,
        }
    }

    /// Returns the bits of the number in this format that is nearest to `value`.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 | Self::BF16 => self.encode_in_software(value),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    /// Returns the number that `bits` stand for in this format.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 | Self::BF16 => self.decode_in_software(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// Returns the value of the last digit of numbers with this exponent field, which is at least
    /// 1.
    fn unit(self, field: i32) -> f64 {
        let exponent = field - self.exponent_bias() - self.mantissa_bits() as i32;
        f64::from_bits(((exponent + Self::F64.exponent_bias()) as u64) << Self::F64.mantissa_bits())
    }

    /// Encodes a format that Rust has no type for.
    fn encode_in_software(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_mask() } else { 0 };
        if value.is_nan() {
            return sign | self.infinity_bits() | 1 << (self.mantissa_bits() - 1);
        }
        let size = value.abs();
        let exponent =
            (size.to_bits() >> Self::F64.mantissa_bits()) as i32 - Self::F64.exponent_bias();
        if exponent > self.exponent_bias() {
            return sign | self.infinity_bits();
        }
        let field = (exponent + self.exponent_bias()).max(1);
        // The leading one, and any carry out of the mantissa, add to the exponent field.
        let units = (size / self.unit(field)).round_ties_even() as u64;
        sign | ((((field - 1) as u64) << self.mantissa_bits()) + units)
    }

    /// Decodes a format that Rust has no type for.
    fn decode_in_software(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_mask() - 1);
        let field = (magnitude >> self.mantissa_bits()).max(1);
        let units = magnitude - ((field - 1) << self.mantissa_bits());
        let size = match magnitude.cmp(&self.infinity_bits()) {
            Ordering::Less => units as f64 * self.unit(field as i32),
            Ordering::Equal => f64::INFINITY,
            Ordering::Greater => f64::NAN,
        };
        if bits & self.sign_mask() == 0 { size } else { -size }
    }
}

impl Type {
    /// Returns the format of a floating-point type, or `None` for any other type.
    #[inline]
    pub const fn float_format(self) -> Option<FloatFormat> {
        match self {
            Self::F16 => Some(FloatFormat::F16),
            Self::BF16 => Some(FloatFormat::BF16),
            Self::F32 => Some(FloatFormat::F32),
            Self::F64 => Some(FloatFormat::F64),
            Self::Bool | Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Ptr(_) => None,
        }
    }

    /// Returns the format of a floating-point type. Panics for any other type.
    #[inline]
    #[track_caller]
    pub fn expect_float(self) -> FloatFormat {
        match self.float_format() {
            Some(format) => format,
            None => panic!("expected a floating-point type, found {self}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_facts_agree_with_the_encodings() {
        for &format in FloatFormat::ALL {
            assert_eq!(format.ty().expect_float(), format);
            assert_eq!([format.ty().bits(), format.int_type().bits()], [format.bits(); 2]);
            let one = (format.exponent_bias() as u64) << format.mantissa_bits();
            assert_eq!(format.encode(1.0), one);
            assert_eq!(format.decode(one | format.sign_mask()), -1.0);
            assert_eq!(format.encode(f64::INFINITY), format.infinity_bits());
        }
        assert!(FloatFormat::F64.contains(FloatFormat::F32));
        assert!(!FloatFormat::F32.contains(FloatFormat::F64));
    }
}
