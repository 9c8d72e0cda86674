//! Expresses addresses as a base pointer plus a polynomial, so that two can be subtracted.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::definitions::{Definition, Definitions};
use crate::ir::{Binary, Conversion, Function, Op, Type, Value};

/// How many definitions deep an address is expanded.
const MAX_LEVELS: u32 = 12;
const MAX_TERMS: usize = 8;

/// A constant factor times one value, or two in sorted order. An i32 stands for its sign extension.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub values: (Value, Option<Value>),
    pub factor: i64,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Polynomial {
    /// The terms, sorted by their values.
    pub terms: SmallVec<[Term; 3]>,
    pub constant: i64,
}

/// Which bits of a number a polynomial must get right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AddressPrecision {
    /// All bits, provided that no operation marked `no_wrap` wraps.
    Exact,
    /// The low 32 bits.
    LowWord,
}

impl Polynomial {
    fn of(value: Value) -> Self {
        Self { terms: smallvec![Term { values: (value, None), factor: 1 }], constant: 0 }
    }

    /// Returns `self + other * by`.
    pub fn plus(mut self, other: &Self, by: i64) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(by));
        for term in other.terms.iter() {
            self.add(term.values, term.factor.wrapping_mul(by));
        }
        self
    }

    fn add(&mut self, values: (Value, Option<Value>), factor: i64) {
        let index =
            self.terms.binary_search_by_key(&values, |term| term.values).unwrap_or_else(|index| {
                self.terms.insert(index, Term { values, factor: 0 });
                index
            });
        self.terms[index].factor = self.terms[index].factor.wrapping_add(factor);
        if self.terms[index].factor == 0 {
            self.terms.remove(index);
        }
    }

    /// Returns the product, or `None` if a term would have three values.
    fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default().plus(self, other.constant);
        for theirs in &other.terms {
            product.add(theirs.values, theirs.factor.wrapping_mul(self.constant));
            for own in &self.terms {
                let ((a, None), (b, None)) = (own.values, theirs.values) else { return None };
                product.add((a.min(b), Some(a.max(b))), own.factor.wrapping_mul(theirs.factor));
            }
        }
        Some(product)
    }

    /// Returns how many of the lowest bits are always zero.
    pub fn trailing_zeros(&self) -> u32 {
        self.terms.iter().fold(self.constant, |bits, term| bits | term.factor).trailing_zeros()
    }
}

/// Computes and caches the polynomials of one function's values.
pub struct Polynomials {
    pub definitions: Definitions,
    known: FxHashMap<(Value, AddressPrecision), Polynomial>,
}

impl Polynomials {
    pub fn of(function: &Function) -> Self {
        Self { definitions: Definitions::of(function), known: FxHashMap::default() }
    }

    /// Returns the base of a pointer, and the pointer's offset from it in bytes.
    pub fn address(
        &mut self,
        function: &Function,
        mut pointer: Value,
        precision: AddressPrecision,
    ) -> (Value, Polynomial) {
        let mut sum = Polynomial::default();
        for _ in 0..MAX_LEVELS {
            let Some(&Definition { op: Op::Offset, args: [base, bytes, _] }) =
                self.definitions.get(pointer)
            else {
                break;
            };
            pointer = base;
            sum = sum.plus(&self.polynomial(function, bytes, precision, MAX_LEVELS), 1);
        }
        (pointer, sum)
    }

    /// Returns the polynomial of an i32 or an i64, expanded to at most `levels` definitions.
    pub fn polynomial(
        &mut self,
        function: &Function,
        value: Value,
        precision: AddressPrecision,
        levels: u32,
    ) -> Polynomial {
        if let Some(bits) = function.as_constant(value) {
            return Polynomial {
                terms: SmallVec::new(),
                constant: function.ty(value).signed(bits),
            };
        } else if let Some(known) = self.known.get(&(value, precision)) {
            return known.clone();
        }
        let expanded = levels
            .checked_sub(1)
            .and_then(|levels| self.expand(function, value, precision, levels));
        let sum = expanded
            .filter(|sum| sum.terms.len() <= MAX_TERMS)
            .unwrap_or_else(|| Polynomial::of(value));
        self.known.insert((value, precision), sum.clone());
        sum
    }

    fn expand(
        &mut self,
        function: &Function,
        value: Value,
        precision: AddressPrecision,
        levels: u32,
    ) -> Option<Polynomial> {
        let Definition { op, args: [a, b, _] } = self.definitions.get(value)?.clone();
        let ty = function.ty(value);
        let may_wrap = precision == AddressPrecision::LowWord;
        let mut of = |value| self.polynomial(function, value, precision, levels);
        match op {
            Op::Convert(Conversion::SignExtend) if function.ty(a) == Type::I32 => Some(of(a)),
            Op::Convert(Conversion::ZeroExtend | Conversion::Truncate)
                if may_wrap && function.ty(a).bits() >= 32 =>
            {
                Some(of(a))
            }
            Op::Binary { op, no_wrap } if no_wrap || may_wrap || ty == Type::I64 => match op {
                Binary::Add => Some(of(a).plus(&of(b), 1)),
                Binary::Sub => Some(of(a).plus(&of(b), -1)),
                Binary::Mul => of(a).times(&of(b)),
                Binary::Shl => {
                    let count = function.as_constant(b).filter(|&count| count < 31)?;
                    Some(Polynomial::default().plus(&of(a), 1 << count))
                }
                _ => None,
            },
            _ => None,
        }
    }
}
