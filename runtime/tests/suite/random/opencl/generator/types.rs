//! The types that the generator uses.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// A scalar or a vector.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub kind: Kind,
    pub bits: u32,
    pub width: u32,
}

pub const INT: Number = Number { kind: Kind::Signed, bits: 32, width: 1 };
pub const UINT: Number = INT.of_kind(Kind::Unsigned);

impl Number {
    pub const fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub const fn of_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    pub const fn of_width(self, width: u32) -> Self {
        Self { width, ..self }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// Whether C promotes the type to `int`.
    pub fn is_promoted(self) -> bool {
        self.width == 1 && self.bits < 32
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = if self.is_float() {
            ["", "", "float", "double"]
        } else {
            ["char", "short", "int", "long"]
        };
        let sign = if self.kind == Kind::Unsigned { "u" } else { "" };
        write!(f, "{sign}{}", names[self.bits.ilog2() as usize - 3])?;
        if self.width > 1 { write!(f, "{}", self.width) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["private ", "local ", "global ", "constant ", ""][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Number(Number),
    /// An array, with its element type and length.
    Array(Number, u32),
    /// `OWN` elements of the kernel's favourite type, this far apart.
    Spread(u32),
    Record(usize),
    Records(usize, u32),
    /// A pointer to the kernel's favourite type.
    Pointer(Space),
    /// An array of two such pointers.
    Pointers(Space),
}

/// A struct or a union, whose fields are `f0`, `f1` and so on.
#[derive(Clone)]
pub struct Record {
    pub name: String,
    pub fields: Vec<Shape>,
    pub is_union: bool,
    pub is_packed: bool,
}
