//! The notation in which 128-bit arithmetic is written: values on which Rust's operators append
//! instructions. Whatever constants decide is folded at once.

use std::cell::RefCell;
use std::ops;

use smallvec::SmallVec;

use crate::ir::{Binary, Builder, Compare, Conversion, Op, Type, Unary, Value, Values, eval};

pub type SharedBuilder<'a> = &'a RefCell<&'a mut Builder>;

/// An IR value, which is mostly an i64. The operators take integers as unsigned.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub builder: SharedBuilder<'a>,
    pub value: Value,
}

/// An operand beside a [`Word`]: another word, or the bits of a constant of the same type.
pub trait WordOperand<'a> {
    fn beside(self, other: Word<'a>) -> Word<'a>;
}

impl<'a> WordOperand<'a> for Word<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> WordOperand<'a> for u64 {
    fn beside(self, other: Word<'a>) -> Word<'a> {
        other.constant(other.ty(), self)
    }
}

impl<'a> Word<'a> {
    pub fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    fn constant(self, ty: Type, bits: u64) -> Self {
        Self { value: self.builder.borrow_mut().constant(ty, bits), ..self }
    }

    /// Returns the operand as a word. A constant takes the type of `self`.
    pub fn like(self, operand: impl WordOperand<'a>) -> Self {
        operand.beside(self)
    }

    pub fn as_constant(self) -> Option<u64> {
        self.builder.borrow().function.as_constant(self.value)
    }

    /// Appends an instruction whose first operand is `self`, or evaluates it.
    fn apply(self, op: Op, others: &[Self], ty: Type) -> Self {
        let operands = || [self].into_iter().chain(others.iter().copied());
        let known: Option<SmallVec<[u64; 3]>> = operands().map(Self::as_constant).collect();
        if let Some(bits) = known.and_then(|bits| eval::evaluate(&op, self.ty(), ty, &bits)) {
            return self.constant(ty, bits);
        }
        let args: Values = operands().map(|operand| operand.value).collect();
        Self { value: self.builder.borrow_mut().value(op, &args, ty), ..self }
    }

    pub fn unary(self, op: Unary) -> Self {
        self.apply(Op::Unary(op), &[], self.ty())
    }

    pub fn binary(self, op: Binary, other: impl WordOperand<'a>) -> Self {
        use Binary::*;
        let other = self.like(other);
        match (op, self.as_constant(), other.as_constant()) {
            (Mul | UMulHigh | And | Shl | UShr | UDiv | URem, Some(0), _) => self,
            (Mul | UMulHigh | And, _, Some(0)) | (Add | Or | Xor, Some(0), _) => other,
            (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) => self,
            _ => self.apply(Op::binary(op), &[other], self.ty()),
        }
    }

    pub fn compare(self, op: Compare, other: impl WordOperand<'a>) -> Self {
        self.apply(Op::Compare(op), &[self.like(other)], Type::Bool)
    }

    pub fn eq(self, other: impl WordOperand<'a>) -> Self {
        self.compare(Compare::Eq, other)
    }

    pub fn ne(self, other: impl WordOperand<'a>) -> Self {
        self.compare(Compare::Ne, other)
    }

    pub fn lt(self, other: impl WordOperand<'a>) -> Self {
        self.compare(Compare::ULt, other)
    }

    /// Converts the value, unless it has the type `to` already.
    pub fn convert(self, conversion: Conversion, to: Type) -> Self {
        if self.ty() == to { self } else { self.apply(Op::Convert(conversion), &[], to) }
    }

    /// Converts a bool to an i64.
    pub fn one_if_true(self) -> Self {
        self.convert(Conversion::ZeroExtend, Type::I64)
    }

    /// Chooses between two words by the bool `self`.
    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        match self.as_constant() {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.apply(Op::Select, &[if_true, if_false], if_true.ty()),
        }
    }

    /// Chooses by the bool `self` between two computations, of which only one runs.
    pub fn branch<const N: usize>(
        self,
        if_true: impl FnOnce() -> [Self; N],
        if_false: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        match self.as_constant() {
            Some(0) => return if_false(),
            Some(_) => return if_true(),
            None => {}
        }
        self.builder.borrow_mut().begin_if(self.value);
        let values = if_true().map(|word| word.value);
        self.builder.borrow_mut().begin_else(&values);
        let values = if_false().map(|word| word.value);
        let results = self.builder.borrow_mut().end(&values);
        std::array::from_fn(|index| Self { value: results[index], ..self })
    }

    /// Returns all ones if the highest bit is set, and zero otherwise.
    pub fn sign_bits(self) -> Self {
        self.binary(Binary::SShr, 63)
    }

    /// Shifts by `64 - count % 64` places, which gives the bits that the opposite shift by `count`
    /// moves into the other word. One instruction cannot shift by all 64 places.
    pub fn shift_by_rest(self, op: Binary, count: Self) -> Self {
        match count.as_constant().map(|count| count % 64) {
            Some(0) => self.like(0),
            Some(count) => self.binary(op, 64 - count),
            None => self.binary(op, 1).binary(op, !count),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'a, O: WordOperand<'a>> ops::$trait<O> for Word<'a> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}
operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div UDiv, Rem rem URem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr UShr,
}

impl ops::Not for Word<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
