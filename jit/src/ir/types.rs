//! The types of values.

use std::fmt;

use super::named;

named! {
    /// An address space.
    pub enum Space {
        Private = "private",
        Local = "local",
        Global = "global",
        /// Memory that nothing writes while the kernel runs. It does not convert to or from
        /// generic.
        Constant = "constant",
        /// Private, local or global.
        Generic = "generic",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// A truth value, which cannot be stored in memory.
    Bool,
    I8,
    I16,
    I32,
    I64,
    /// IEEE 754's binary16, which OpenCL C calls `half`.
    F16,
    /// The upper 16 bits of an f32, known as bfloat16.
    BF16,
    F32,
    F64,
    Ptr(Space),
}

impl Type {
    pub const GENERIC: Self = Self::Ptr(Space::Generic);

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ptr(_) => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Returns the integer type of 1, 2, 4 or 8 bytes.
    pub fn int_of_bytes(bytes: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|ty| ty.bytes() == bytes)
    }

    /// Returns the integer type of the same size in memory.
    pub fn as_int(self) -> Self {
        match self {
            Self::Bool => Self::I8,
            Self::F16 | Self::BF16 => Self::I16,
            Self::F32 => Self::I32,
            Self::F64 | Self::Ptr(_) => Self::I64,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => self,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        self.float_format().is_some()
    }

    /// Returns whether this is one of the 16-bit floats.
    pub fn is_narrow_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    pub fn is_ptr(self) -> bool {
        matches!(self, Self::Ptr(_))
    }

    pub fn space(self) -> Option<Space> {
        match self {
            Self::Ptr(space) => Some(space),
            _ => None,
        }
    }

    /// Returns a mask of all the type's bits. A constant has no other bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Reads a constant's bits as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "i8" => Self::I8,
            "i16" => Self::I16,
            "i32" => Self::I32,
            "i64" => Self::I64,
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => Self::Ptr(Space::from_name(name.strip_prefix("ptr.")?)?),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::F16 => f.write_str("f16"),
            Self::BF16 => f.write_str("bf16"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Ptr(space) => write!(f, "ptr.{space}"),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => write!(f, "i{}", self.bits()),
        }
    }
}
