//! The scalar types of OpenCL C, and the choice of IR operations for each.

use crate::ir::{Binary, Compare, Conversion, FloatFormat, Number, Type};

/// A scalar type of OpenCL C. The variants are in order of rank: the usual arithmetic conversions
/// give the greater of two promoted types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CScalar {
    Bool,
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

use CScalar::*;

impl CScalar {
    pub const ALL: [Self; 12] =
        [Bool, Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong, Half, Float, Double];

    pub fn name(self) -> &'static str {
        [
            "bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half",
            "float", "double",
        ][self as usize]
    }

    /// Returns the C type for an IR type, taking integers as signed.
    pub fn from_ir(ty: Type) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.ty() == ty)
    }

    pub fn ty(self) -> Type {
        if self == Bool { Type::Bool } else { self.number().ty() }
    }

    /// Returns the type that the scalar has in memory.
    pub fn number(self) -> Number {
        use Number::*;
        [U8, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64][self as usize]
    }

    pub fn bytes(self) -> u32 {
        self.ty().bytes()
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub fn is_float(self) -> bool {
        self >= Half
    }

    /// Returns whether the IR's quick operations exist for this type.
    pub fn has_quick_operations(self) -> bool {
        match self.ty().float_format() {
            Some(FloatFormat::F32) => true,
            Some(FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F64) | None => false,
        }
    }

    /// Returns the floating-point type whose bits this integer type holds, if there is one.
    pub fn same_width_float(self) -> Option<Self> {
        match self {
            Short | Ushort => Some(Half),
            Int | Uint => Some(Float),
            Long | Ulong => Some(Double),
            Bool | Char | Uchar | Half | Float | Double => None,
        }
    }

    /// Returns the type in which most built-in functions compute on this type.
    pub fn arithmetic_type(self) -> Self {
        if self == Half { Float } else { self }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    /// Returns the integer type of 1, 2, 4 or 8 bytes.
    pub fn integer(bytes: u32, is_signed: bool) -> Self {
        Self::ALL[bytes.ilog2() as usize * 2 + if is_signed { 1 } else { 2 }]
    }

    pub fn signed(self) -> Self {
        Self::integer(self.bytes(), true)
    }

    pub fn unsigned(self) -> Self {
        Self::integer(self.bytes(), false)
    }

    /// Applies C's integer promotions.
    pub fn promoted(self) -> Self {
        self.max(Int)
    }

    /// Returns the least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let count = 1 << self.ty().bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// Returns the bits of the nearest value of this floating-point type.
    pub fn encode(self, value: f64) -> u64 {
        self.ty().expect_float().encode(value)
    }

    /// Returns the form of `op` for this type. `op` is the form for signed integers.
    pub fn binary(self, op: Binary) -> Binary {
        use Binary::*;
        let (unsigned, float) = match op {
            Add => (Add, FAdd),
            Sub => (Sub, FSub),
            Mul => (Mul, FMul),
            SDiv => (UDiv, FDiv),
            SMin => (UMin, FMin),
            SMax => (UMax, FMax),
            SRem => (URem, op),
            SShr => (UShr, op),
            SMulHigh => (UMulHigh, op),
            _ => (op, op),
        };
        self.by_class(op, unsigned, float)
    }

    /// Returns the form of the comparison `op` for this type. `op` is the form for signed integers.
    pub fn compare(self, op: Compare) -> Compare {
        use Compare::*;
        match op {
            Eq => self.by_class(Eq, Eq, FEq),
            Ne => self.by_class(Ne, Ne, FNe),
            SLt => self.by_class(SLt, ULt, FLt),
            SLe => self.by_class(SLe, ULe, FLe),
            _ => op,
        }
    }

    /// Returns the instruction that casts to `to`, or `None` if the cast takes several. Between
    /// types that share an IR type, the builder omits the instruction.
    pub fn conversion(self, to: Self) -> Option<Conversion> {
        use Conversion::*;
        Some(match (self.is_float(), to.is_float()) {
            _ if self == to => Bits,
            _ if to == Bool || self == Bool && to.is_float() => {
                return None;
            }
            (true, true) => FloatResize,
            (true, false) => to.by_class(FloatToSigned, FloatToUnsigned, FloatResize),
            (false, true) => self.by_class(SignedToFloat, UnsignedToFloat, FloatResize),
            (false, false) if to.bytes() < self.bytes() => Truncate,
            (false, false) => self.by_class(SignExtend, ZeroExtend, FloatResize),
        })
    }

    fn by_class<T>(self, signed: T, unsigned: T, float: T) -> T {
        match self {
            _ if self.is_float() => float,
            _ if self.is_signed() => signed,
            _ => unsigned,
        }
    }
}
