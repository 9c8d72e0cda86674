//! 128-bit integers, which front ends hold as two i64s.
//!
//! Each function writes the instructions for one operation, with the meaning that the IR gives it
//! for narrower integers. Constant operands give constant results, so a front end can evaluate
//! constant expressions with the same functions. Where an operand is an extended 64-bit value, the
//! passes reduce the code to 64-bit instructions.

mod division;
mod floats;
mod word;

use std::cell::RefCell;
use std::ops::{Add, Neg, Not, Shl, Shr, Sub};

pub use self::floats::{from_float, to_float};
use self::word::{SharedBuilder, Word};
use super::{Binary, Builder, Compare, Conversion, Type, Unary, Value};

/// A 128-bit integer. In memory, the low word comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int128 {
    pub low: Value,
    pub high: Value,
}

impl Int128 {
    /// Joins the values that [`Int128::words`] returns.
    pub fn from_words(words: &[Value]) -> Self {
        Self { low: words[0], high: words[1] }
    }

    /// Returns the two words, in their order in memory.
    pub fn words(self) -> [Value; 2] {
        [self.low, self.high]
    }
}

/// Splits a number into its two words, in their order in memory.
pub fn split(bits: u128) -> [u64; 2] {
    [bits as u64, (bits >> 64) as u64]
}

/// Joins the words that [`split`] returns.
pub fn join([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

pub fn constant(builder: &mut Builder, bits: u128) -> Int128 {
    Int128::from_words(&split(bits).map(|word| builder.constant(Type::I64, word)))
}

pub fn as_constant(builder: &Builder, a: Int128) -> Option<u128> {
    Some(join([builder.function.as_constant(a.low)?, builder.function.as_constant(a.high)?]))
}

/// Extends an integer or a bool.
pub fn extend(builder: &mut Builder, value: Value, is_signed: bool) -> Int128 {
    let builder = &RefCell::new(builder);
    let extension = if is_signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
    let low = Word { builder, value }.convert(extension, Type::I64);
    if is_signed { Words::signed(low) } else { Words::unsigned(low) }.finish()
}

/// Truncates to a narrower integer type.
pub fn truncate(builder: &mut Builder, a: Int128, to: Type) -> Value {
    let builder = &RefCell::new(builder);
    Words::of(builder, a).low.convert(Conversion::Truncate, to).value
}

pub fn unary(builder: &mut Builder, op: Unary, a: Int128) -> Int128 {
    let builder = &RefCell::new(builder);
    let a = Words::of(builder, a);
    let [low, high] = [a.low, a.high].map(|word| word.unary(op));
    match op {
        Unary::Not => Words { low, high },
        Unary::ReverseBits => Words { low: high, high: low },
        Unary::CountOnes => Words::unsigned(low + high),
        Unary::LeadingZeros => Words::unsigned(a.high.eq(0).select(low + 64, high)),
        Unary::TrailingZeros => Words::unsigned(a.low.eq(0).select(high + 64, low)),
        _ => unreachable!("`{op}` takes no integer"),
    }
    .finish()
}

pub fn binary(builder: &mut Builder, op: Binary, a: Int128, b: Int128) -> Int128 {
    let builder = &RefCell::new(builder);
    let [a, b] = [a, b].map(|operand| Words::of(builder, operand));
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a.product(b),
        Binary::UMulHigh => a.upper_product(b),
        Binary::SMulHigh => a.upper_product(b) - a.only_if(b.sign()) - b.only_if(a.sign()),
        Binary::UDiv => division::unsigned(a, b).quotient,
        Binary::URem => division::unsigned(a, b).remainder,
        Binary::SDiv => division::signed(a, b).quotient,
        Binary::SRem => division::signed(a, b).remainder,
        Binary::And | Binary::Or | Binary::Xor => {
            Words { low: a.low.binary(op, b.low), high: a.high.binary(op, b.high) }
        }
        Binary::Shl => a << b.low,
        Binary::UShr => a >> b.low,
        Binary::SShr => a.shift_right(op, b.low, a.high.sign_bits()),
        Binary::UMin => a.replace_if(b.compare(Compare::ULt, a), b),
        Binary::UMax => a.replace_if(a.compare(Compare::ULt, b), b),
        Binary::SMin => a.replace_if(b.compare(Compare::SLt, a), b),
        Binary::SMax => a.replace_if(a.compare(Compare::SLt, b), b),
        _ => unreachable!("`{op}` takes no 128-bit integer"),
    }
    .finish()
}

/// Gives the same result as [`Binary::Mul`], in a form that the passes reduce to one `mul` and one
/// `smul_high` if both operands are sign-extended.
pub fn signed_product(builder: &mut Builder, a: Int128, b: Int128) -> Int128 {
    let builder = &RefCell::new(builder);
    let [a, b] = [a, b].map(|operand| Words::of(builder, operand));
    if [a, b].iter().all(|operand| operand.high.as_constant() == Some(0)) {
        return a.product(b).finish();
    }
    // With its low word read as signed, an operand has this much more in its high word.
    let [a_rest, b_rest] = [a, b].map(|operand| operand.high - operand.low.sign_bits());
    let high = a.low.binary(Binary::SMulHigh, b.low) + a_rest * b.low + a.low * b_rest;
    Words { low: a.low * b.low, high }.finish()
}

pub fn compare(builder: &mut Builder, op: Compare, a: Int128, b: Int128) -> Value {
    let builder = &RefCell::new(builder);
    Words::of(builder, a).compare(op, Words::of(builder, b)).value
}

pub fn select(
    builder: &mut Builder,
    condition: Value,
    if_true: Int128,
    if_false: Int128,
) -> Int128 {
    let builder = &RefCell::new(builder);
    let condition = Word { builder, value: condition };
    Words::of(builder, if_false).replace_if(condition, Words::of(builder, if_true)).finish()
}

/// An [`Int128`] on which Rust's operators append instructions. They take it as unsigned.
#[derive(Clone, Copy)]
struct Words<'a> {
    low: Word<'a>,
    high: Word<'a>,
}

impl<'a> Words<'a> {
    fn of(builder: SharedBuilder<'a>, Int128 { low, high }: Int128) -> Self {
        Self { low: Word { builder, value: low }, high: Word { builder, value: high } }
    }

    fn finish(self) -> Int128 {
        Int128 { low: self.low.value, high: self.high.value }
    }

    fn unsigned(low: Word<'a>) -> Self {
        Self { low, high: low.like(0) }
    }

    fn signed(low: Word<'a>) -> Self {
        Self { low, high: low.sign_bits() }
    }

    fn zero(self) -> Self {
        Self::unsigned(self.low.like(0))
    }

    /// Returns whether the highest bit is set.
    fn sign(self) -> Word<'a> {
        self.high.compare(Compare::SLt, 0)
    }

    /// Returns the absolute value of a signed number.
    fn magnitude(self) -> Self {
        self.negate_if(self.sign())
    }

    fn negate_if(self, condition: Word<'a>) -> Self {
        self.replace_if(condition, -self)
    }

    fn replace_if(self, condition: Word<'a>, other: Self) -> Self {
        Self {
            low: condition.select(other.low, self.low),
            high: condition.select(other.high, self.high),
        }
    }

    /// Returns `self` where the condition holds, and zero elsewhere.
    fn only_if(self, condition: Word<'a>) -> Self {
        self.zero().replace_if(condition, self)
    }

    fn compare(self, op: Compare, other: Self) -> Word<'a> {
        let of_high_words = self.high.compare(op, other.high);
        let of_low_words = self.low.compare(
            match op {
                Compare::SLt => Compare::ULt,
                Compare::SLe => Compare::ULe,
                _ => op,
            },
            other.low,
        );
        match op {
            Compare::Eq => of_high_words & of_low_words,
            Compare::Ne => of_high_words | of_low_words,
            _ => self.high.eq(other.high).select(of_low_words, of_high_words),
        }
    }

    /// Returns the whole product of two words.
    fn full_product(a: Word<'a>, b: Word<'a>) -> Self {
        Self { low: a * b, high: a.binary(Binary::UMulHigh, b) }
    }

    /// Returns the low 128 bits of the product.
    fn product(self, other: Self) -> Self {
        let Self { low, high } = Self::full_product(self.low, other.low);
        Self { low, high: high + self.high * other.low + self.low * other.high }
    }

    /// Returns the high 128 bits of the product, by long multiplication.
    fn upper_product(self, other: Self) -> Self {
        let carry = self.low.binary(Binary::UMulHigh, other.low);
        let first = Self::full_product(self.high, other.low) + Self::unsigned(carry);
        let second = Self::full_product(self.low, other.high) + Self::unsigned(first.low);
        let top = Self::full_product(self.high, other.high);
        top + Self::unsigned(first.high) + Self::unsigned(second.high)
    }

    /// Shifts right with `op`, which moves in the bits of `fill`.
    fn shift_right(self, op: Binary, count: Word<'a>, fill: Word<'a>) -> Self {
        let high = self.high.binary(op, count);
        let low = self.low >> count | self.high.shift_by_rest(Binary::Shl, count);
        Self { low, high }.replace_if(is_past_one_word(count), Self { low: high, high: fill })
    }
}

/// Returns whether a shift by `count % 128` moves a whole word out. The test has 32 bits, as most
/// counts do, so that it folds if the source has masked the count.
fn is_past_one_word(count: Word<'_>) -> Word<'_> {
    (count.convert(Conversion::Truncate, Type::I32) & 64).ne(0)
}

impl Add for Words<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { low, high: self.high + other.high + low.lt(self.low).one_if_true() }
    }
}

impl Sub for Words<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let borrow = self.low.lt(other.low).one_if_true();
        Self { low: self.low - other.low, high: self.high - other.high - borrow }
    }
}

impl Neg for Words<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.zero() - self
    }
}

impl Not for Words<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self { low: !self.low, high: !self.high }
    }
}

impl<'a> Shl<Word<'a>> for Words<'a> {
    type Output = Self;

    fn shl(self, count: Word<'a>) -> Self {
        let low = self.low << count;
        let high = self.high << count | self.low.shift_by_rest(Binary::UShr, count);
        Self { low, high }.replace_if(is_past_one_word(count), Self { low: low.like(0), high: low })
    }
}

impl<'a> Shr<Word<'a>> for Words<'a> {
    type Output = Self;

    fn shr(self, count: Word<'a>) -> Self {
        self.shift_right(Binary::UShr, count, count.like(0))
    }
}

#[cfg(test)]
mod tests;
