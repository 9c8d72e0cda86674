//! The kinds of values that [`super::Op::Print`] takes.

use super::{FloatFormat, Space, Type};

/// The kind of a printed value. Its discriminant is its two-bit code in a record.
#[derive(Clone, Copy)]
pub enum PrintKind {
    Integer,
    F32,
    F64,
    /// A constant pointer, which may point to a string.
    Pointer,
}

impl PrintKind {
    pub const ALL: [Self; 4] = [Self::Integer, Self::F32, Self::F64, Self::Pointer];

    /// Returns the kind of a type's values, or `None` if they cannot be printed.
    pub fn of(ty: Type) -> Option<Self> {
        match ty.float_format() {
            Some(FloatFormat::F32) => Some(Self::F32),
            Some(FloatFormat::F64) => Some(Self::F64),
            None if ty == Type::I64 => Some(Self::Integer),
            None if ty == Type::Ptr(Space::Constant) => Some(Self::Pointer),
            Some(FloatFormat::F16 | FloatFormat::BF16) | None => None,
        }
    }
}
