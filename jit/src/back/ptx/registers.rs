//! Registers and literals.

use std::fmt;

use crate::ir::{FloatFormat, Space, Type};

/// Null as a 32-bit address. Flipping this bit of such an address gives the pointer's integer.
pub const SHORT_NULL: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegisterClass {
    Predicate,
    Bits32,
    Bits64,
    Bits16,
}

impl RegisterClass {
    pub const ALL: [Self; 4] = [Self::Predicate, Self::Bits32, Self::Bits64, Self::Bits16];

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Predicate,
            Type::F16 | Type::BF16 => Self::Bits16,
            Type::I8
            | Type::I16
            | Type::I32
            | Type::F32
            | Type::Ptr(Space::Local | Space::Private) => Self::Bits32,
            Type::I64 | Type::F64 | Type::Ptr(_) => Self::Bits64,
        }
    }

    pub fn bits(self) -> u32 {
        [1, 32, 64, 16][self as usize]
    }

    pub fn type_name(self) -> &'static str {
        ["pred", "b32", "b64", "b16"][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["%p", "%r", "%rd", "%h"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PtxRegister {
    pub class: RegisterClass,
    pub number: u32,
}

impl fmt::Display for PtxRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.class.prefix())?;
        self.number.fmt(f)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PtxOperand {
    Register(PtxRegister),
    Literal(Type, u64),
}

impl fmt::Display for PtxOperand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(register) => register.fmt(f),
            Self::Literal(Type::F16 | Type::BF16, bits) => write!(f, "{bits:#x}"),
            Self::Literal(Type::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Literal(Type::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Literal(Type::Ptr(Space::Local | Space::Private), _) => {
                write!(f, "{SHORT_NULL:#x}")
            }
            Self::Literal(Type::Bool, bits) => bits.fmt(f),
            Self::Literal(
                ty @ (Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::Ptr(_)),
                bits,
            ) => ty.signed(bits).fmt(f),
        }
    }
}

/// Returns the PTX type for an instruction that only moves a value.
pub fn moved_as(ty: Type) -> &'static str {
    match ty.float_format() {
        Some(FloatFormat::F32) => "f32",
        Some(FloatFormat::F64) => "f64",
        Some(FloatFormat::F16 | FloatFormat::BF16) | None => RegisterClass::of(ty).type_name(),
    }
}

/// Returns PTX's name for a float format.
pub fn float_name(format: FloatFormat) -> &'static str {
    match format {
        FloatFormat::F16 => "f16",
        FloatFormat::BF16 => "bf16",
        FloatFormat::F32 => "f32",
        FloatFormat::F64 => "f64",
    }
}

/// Displays registers as a vector operand, or a single register as itself.
pub struct VectorOperand<'a>(pub &'a [PtxRegister]);

impl fmt::Display for VectorOperand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0 {
            return only.fmt(f);
        }
        for (index, register) in self.0.iter().enumerate() {
            write!(f, "{}{register}", if index == 0 { "{" } else { ", " })?;
        }
        f.write_str("}")
    }
}
