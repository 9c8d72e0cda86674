//! The optional instructions of a target. The compiler replaces those that are missing with other
//! code, so they decide a kernel's speed and not its results.

use serde::{Deserialize, Serialize};

use crate::CodeFormat;

/// The optional instructions that code may use; by default none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    pub f16: NarrowFloatInstructions,
    pub bf16: NarrowFloatInstructions,
    pub global_atomics: FloatAtomics,
    pub local_atomics: FloatAtomics,
    /// The dot product of the four bytes of two words, with any signedness.
    pub dot_product: bool,
    /// The reversal of a word's bits.
    pub reverse_bits: bool,
}

/// The instructions for one 16-bit float format. Each must round to nearest even, and keep
/// subnormal numbers, signed zeros, infinities and NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NarrowFloatInstructions {
    /// Conversion from f32, and for f16 also to it.
    pub conversions: bool,
    /// Addition, subtraction, multiplication and comparison.
    pub arithmetic: bool,
    /// A multiplication and addition that rounds once.
    pub fma: bool,
    /// Negation, the absolute value, the minimum and the maximum.
    pub sign_and_order: bool,
}

/// The atomics on floats that one address space has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatAtomics {
    pub add_f16: bool,
    pub add_bf16: bool,
    pub add_f32: bool,
    pub add_f64: bool,
    pub min_max_f32: bool,
    pub min_max_f64: bool,
}

impl NarrowFloatInstructions {
    pub const ALL: Self =
        Self { conversions: true, arithmetic: true, fma: true, sign_and_order: true };
}

impl Instructions {
    /// Returns the instructions that every device has whose code has this format.
    pub fn of_format(format: &CodeFormat) -> Self {
        match *format {
            CodeFormat::Cpu(_) => {
                // The emitters write a loop of compare-and-swap for each lane in turn.
                let atomics = FloatAtomics {
                    add_f32: true,
                    add_f64: true,
                    min_max_f32: true,
                    min_max_f64: true,
                    ..FloatAtomics::default()
                };
                Self { global_atomics: atomics, local_atomics: atomics, ..Self::default() }
            }
            CodeFormat::OpenClC => Self::default(),
            CodeFormat::Ptx { sm } => Self::of_ptx(sm),
            CodeFormat::SpirV(_) | CodeFormat::Wgsl(_) => {
                Self { reverse_bits: true, ..Self::default() }
            }
        }
    }

    /// Returns the instructions of an NVIDIA architecture, as far as the first version of PTX for
    /// it has them.
    fn of_ptx(sm: u32) -> Self {
        let atomics = FloatAtomics {
            add_f16: sm >= 75,
            add_bf16: sm >= 90,
            add_f32: true,
            add_f64: sm >= 60,
            ..FloatAtomics::default()
        };
        Self {
            f16: NarrowFloatInstructions {
                conversions: true,
                arithmetic: sm >= 53,
                fma: sm >= 53,
                sign_and_order: sm >= 80,
            },
            bf16: NarrowFloatInstructions {
                conversions: sm >= 80,
                arithmetic: sm >= 90,
                fma: sm >= 80,
                sign_and_order: sm >= 80,
            },
            global_atomics: atomics,
            local_atomics: atomics,
            dot_product: sm >= 61,
            reverse_bits: true,
        }
    }
}
