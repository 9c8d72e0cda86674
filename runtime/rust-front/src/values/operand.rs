//! Numbers as operands of arithmetic. Most are one IR value, and a 128-bit integer is two, so
//! operators and methods are written once for every width.

use std::cell::RefMut;

use petrary_jit::ir::int128::{self, Int128};
use petrary_jit::ir::{Binary, Builder, Compare, Conversion, Label, Type, Unary, Value, Values};

use crate::values::raw::IntoValues;

/// A number or a `bool`.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Single(Value),
    Int128(Int128),
}

#[derive(Clone, Copy, PartialEq)]
pub enum OperandType {
    Single(Type),
    Int128,
}

impl Operand {
    /// Joins the one or two IR values of a number.
    pub(crate) fn from_values(values: &[Value]) -> Self {
        match *values {
            [value] => Self::Single(value),
            [low, high] => Self::Int128(Int128 { low, high }),
            _ => unreachable!("a number is one or two values"),
        }
    }

    /// Returns the IR value of an operand that is known to have at most 64 bits.
    pub(crate) fn single(self) -> Value {
        match self {
            Self::Single(value) => value,
            Self::Int128(_) => unreachable!("a 128-bit integer is two values"),
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Single(value)
    }
}

impl IntoValues for Operand {
    fn into_values(self) -> Values {
        match self {
            Self::Single(value) => value.into_values(),
            Self::Int128(number) => number.words().into_values(),
        }
    }
}

impl From<Type> for OperandType {
    fn from(ty: Type) -> Self {
        Self::Single(ty)
    }
}

impl OperandType {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Single(ty) => ty.bits(),
            Self::Int128 => u128::BITS,
        }
    }

    /// Returns a mask of all the type's bits.
    pub(crate) fn mask(self) -> u128 {
        u128::MAX >> (u128::BITS - self.bits())
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Single(ty) if ty.is_float())
    }
}

/// The IR builder, with its methods extended to operands.
pub(crate) struct OperandBuilder<'a>(pub RefMut<'a, Builder>);

impl OperandBuilder<'_> {
    pub fn ty(&self, a: Operand) -> OperandType {
        match a {
            Operand::Single(a) => self.0.ty(a).into(),
            Operand::Int128(_) => OperandType::Int128,
        }
    }

    /// Returns a constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: impl Into<OperandType>, bits: u128) -> Operand {
        match ty.into() {
            OperandType::Single(ty) => self.0.constant(ty, bits as u64).into(),
            OperandType::Int128 => Operand::Int128(int128::constant(&mut self.0, bits)),
        }
    }

    pub fn as_constant(&self, a: Operand) -> Option<u128> {
        match a {
            Operand::Single(a) => self.0.function.as_constant(a).map(u128::from),
            Operand::Int128(a) => int128::as_constant(&self.0, a),
        }
    }

    pub fn unary(&mut self, op: Unary, a: Operand) -> Operand {
        match a {
            Operand::Single(a) => self.0.unary(op, a).into(),
            Operand::Int128(a) => Operand::Int128(int128::unary(&mut self.0, op, a)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Operand::Int128(a), Operand::Int128(b)) => {
                Operand::Int128(int128::binary(&mut self.0, op, a, b))
            }
            _ => self.0.binary(op, a.single(), b.single()).into(),
        }
    }

    pub fn binary_imm(&mut self, op: Binary, a: Operand, bits: u128) -> Operand {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    /// Multiplies integers or floats. The sign only chooses the cheaper code for 128 bits.
    pub fn multiply(&mut self, is_signed: bool, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Operand::Int128(a), Operand::Int128(b)) if is_signed => {
                Operand::Int128(int128::signed_product(&mut self.0, a, b))
            }
            _ if self.ty(a).is_float() => self.binary(Binary::FMul, a, b),
            _ => self.binary(Binary::Mul, a, b),
        }
    }

    pub fn compare(&mut self, op: Compare, a: Operand, b: Operand) -> Value {
        match (a, b) {
            (Operand::Int128(a), Operand::Int128(b)) => int128::compare(&mut self.0, op, a, b),
            _ => self.0.compare(op, a.single(), b.single()),
        }
    }

    pub fn compare_imm(&mut self, op: Compare, a: Operand, bits: u128) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Operand, if_false: Operand) -> Operand {
        match (if_true, if_false) {
            (Operand::Int128(a), Operand::Int128(b)) => {
                Operand::Int128(int128::select(&mut self.0, condition, a, b))
            }
            _ => self.0.select(condition, if_true.single(), if_false.single()).into(),
        }
    }

    /// Truncates or extends an integer, or extends a `bool` with zeros.
    pub fn resize(&mut self, a: Operand, to: impl Into<OperandType>, is_signed: bool) -> Operand {
        match (a, to.into()) {
            (Operand::Single(a), OperandType::Single(to)) => self.0.resize(a, to, is_signed).into(),
            (Operand::Single(a), OperandType::Int128) => {
                Operand::Int128(int128::extend(&mut self.0, a, is_signed))
            }
            (Operand::Int128(a), OperandType::Single(to)) => {
                int128::truncate(&mut self.0, a, to).into()
            }
            (Operand::Int128(_), OperandType::Int128) => a,
        }
    }

    pub fn int_to_float(&mut self, a: Operand, is_signed: bool, to: Type) -> Value {
        match a {
            Operand::Int128(a) => int128::to_float(&mut self.0, a, is_signed, to),
            Operand::Single(a) => {
                let conversion =
                    if is_signed { Conversion::SignedToFloat } else { Conversion::UnsignedToFloat };
                // A `bool` becomes a byte first.
                let ty = self.0.ty(a).as_int();
                let int = self.0.resize(a, ty, false);
                self.0.convert(conversion, int, to)
            }
        }
    }

    pub fn float_to_int(&mut self, a: Value, to: OperandType, is_signed: bool) -> Operand {
        match to {
            OperandType::Int128 => Operand::Int128(int128::from_float(&mut self.0, a, is_signed)),
            OperandType::Single(to) => {
                let conversion =
                    if is_signed { Conversion::FloatToSigned } else { Conversion::FloatToUnsigned };
                self.0.convert(conversion, a, to).into()
            }
        }
    }

    /// Opens a loop, and returns its label and its parameters.
    pub fn begin_loop(&mut self, first: &[Operand]) -> (Label, Vec<Operand>) {
        let (label, params) = self.0.begin_loop(&flatten(first));
        let mut rest = &params[..];
        let take = |operand: &Operand| {
            let own = rest.split_off(..operand.into_values().len());
            Operand::from_values(own.expect("each value has its parameter"))
        };
        (label, first.iter().map(take).collect())
    }

    /// Leaves a construct with these results if the condition holds.
    pub fn break_if(&mut self, condition: Value, label: Label, results: &[Operand]) {
        self.0.begin_if(condition);
        self.0.break_to(label, &flatten(results));
        self.0.end(&[]);
    }

    /// Closes a loop with a `continue` that passes `next`, and returns its results as IR values.
    pub fn end_loop(&mut self, next: &[Operand]) -> Values {
        self.0.end_loop(&flatten(next))
    }
}

fn flatten(operands: &[Operand]) -> Values {
    operands.iter().flat_map(|operand| operand.into_values()).collect()
}
