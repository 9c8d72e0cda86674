//! Interval arithmetic on integers that wrap.

use crate::ir::{Binary, Compare, Conversion, Type, eval};

/// The integers from `low` to `high` that are multiples of `2^zeros`, wrapped to a type. So one
/// interval can hold both -1 and 0, and another both sides of the sign bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
    pub zeros: u32,
}

impl Interval {
    /// Returns the interval from `low` to `high`, both included.
    pub fn between(low: i128, high: i128) -> Self {
        Self { low, high, zeros: if low == high { low.trailing_zeros().min(64) } else { 0 } }
    }

    pub fn exactly(bits: u64) -> Self {
        Self::between(bits.into(), bits.into())
    }

    pub fn all(ty: Type) -> Self {
        Self::between(0, ty.mask().into())
    }

    fn width(self) -> i128 {
        self.high - self.low
    }

    /// Returns the interval with its members read as unsigned or as signed numbers of the type. If
    /// it wraps in that reading, the result is the type's whole range.
    pub fn read(self, ty: Type, is_signed: bool) -> Self {
        let lowest = -i128::from(is_signed) << (ty.bits() - 1);
        let shift = (self.low - lowest) >> ty.bits() << ty.bits();
        let highest = lowest + i128::from(ty.mask());
        if self.high - shift <= highest {
            return Self { low: self.low - shift, high: self.high - shift, ..self };
        }
        Self { low: lowest, high: highest, zeros: self.zeros.min(ty.bits()) }
    }

    /// Returns the same set, with its bounds moved into or near the type's range.
    fn wrapped(self, ty: Type) -> Self {
        let zeros = self.zeros.min(ty.bits());
        let shift = self.low >> ty.bits() << ty.bits();
        if self.width() >= ty.mask().into() {
            return Self { zeros, ..Self::all(ty) };
        }
        Self { low: self.low - shift, high: self.high - shift, zeros }
    }

    /// Returns the bits of the only member, if there is exactly one.
    pub fn as_constant(self, ty: Type) -> Option<u64> {
        (self.low == self.high).then_some(self.low as u64 & ty.mask())
    }

    /// Returns whether `other` contains every member of this interval.
    pub fn is_within(self, other: Self, ty: Type) -> bool {
        let from_start = (self.low - other.low) & i128::from(ty.mask());
        let is_inside =
            other.width() >= ty.mask().into() || from_start + self.width() <= other.width();
        is_inside && self.zeros.min(ty.bits()) >= other.zeros.min(ty.bits())
    }

    /// Applies `combine` to the unsigned and to the signed reading of two intervals, and returns
    /// the narrower result.
    fn combine_readings(self, other: Self, ty: Type, combine: impl Fn(Self, Self) -> Self) -> Self {
        let [unsigned, signed] = [false, true]
            .map(|is_signed| combine(self.read(ty, is_signed), other.read(ty, is_signed)));
        if signed.width() < unsigned.width() { signed } else { unsigned }
    }

    pub fn union(self, other: Self, ty: Type) -> Self {
        self.combine_readings(other, ty, |a, b| Self {
            low: a.low.min(b.low),
            high: a.high.max(b.high),
            zeros: a.zeros.min(b.zeros),
        })
    }

    /// Returns an interval that contains all common members, and is no larger than `self`.
    pub fn intersection(self, other: Self, ty: Type) -> Self {
        let common = self.combine_readings(other, ty, |a, b| {
            let zeros = a.zeros.max(b.zeros).min(ty.bits());
            Self {
                low: -(-a.low.max(b.low) >> zeros << zeros),
                high: a.high.min(b.high) >> zeros << zeros,
                zeros,
            }
        });
        if (0..=self.width()).contains(&common.width()) { common } else { self }
    }

    pub fn convert(self, conversion: Conversion, from: Type, to: Type) -> Self {
        match conversion {
            Conversion::Truncate => self.wrapped(to),
            Conversion::ZeroExtend | Conversion::SignExtend => {
                self.read(from, conversion == Conversion::SignExtend)
            }
            _ => Self::all(to),
        }
    }

    /// Returns an interval that contains the result of `op` for any two members.
    pub fn binary(self, op: Binary, other: Self, ty: Type) -> Self {
        match (self.as_constant(ty), other.as_constant(ty)) {
            // Division by zero gives an unspecified value, which differs between devices.
            (Some(a), Some(b @ 1..)) => Self::exactly(eval::binary(op, ty, a, b) & ty.mask()),
            _ => self.arithmetic(op, other, ty).map_or(Self::all(ty), |result| result.wrapped(ty)),
        }
    }

    /// Returns `None` if nothing is known about the result.
    fn arithmetic(self, op: Binary, other: Self, ty: Type) -> Option<Self> {
        use Binary::*;
        let is_signed = matches!(op, SMin | SMax | SShr | SDiv | SRem);
        let a = self.read(ty, is_signed);
        let b = other.read(ty, is_signed);
        let count = other.as_constant(ty).map(|count| count % u64::from(ty.bits()));
        let zeros = self.zeros.min(other.zeros);
        let divides = a.low >= 0 && b.low > 0;
        Some(match op {
            Add => Self { low: self.low + other.low, high: self.high + other.high, zeros },
            Sub => Self { low: self.low - other.high, high: self.high - other.low, zeros },
            Mul => {
                let a = self.read_near_zero(ty);
                let b = other.read_near_zero(ty);
                let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
                let products = corners
                    .map(|(a, b)| a.checked_mul(b).filter(|product| product.abs() < 1 << 120));
                let zeros = self.zeros + other.zeros;
                match products {
                    [Some(p), Some(q), Some(r), Some(s)] => {
                        Self { low: p.min(q).min(r).min(s), high: p.max(q).max(r).max(s), zeros }
                    }
                    _ => Self { zeros, ..Self::all(ty) },
                }
            }
            Shl => self.arithmetic(Mul, Self::exactly(1 << count?), ty)?,
            UShr | SShr if let Some(count) = count => {
                Self::between(a.low >> count, a.high >> count)
            }
            UShr => Self::between(0, a.high),
            UDiv | SDiv if divides => Self::between(a.low / b.high, a.high / b.low),
            URem | SRem if divides => Self::between(0, a.high.min(b.high - 1)),
            And => {
                let zeros = self.zeros.max(other.zeros).min(ty.bits());
                Self { low: 0, high: a.high.min(b.high) >> zeros << zeros, zeros }
            }
            Or | Xor => {
                let all_ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
                Self { low: if op == Or { a.low.max(b.low) } else { 0 }, high: all_ones, zeros }
            }
            UMin | SMin => Self { low: a.low.min(b.low), high: a.high.min(b.high), zeros },
            UMax | SMax => Self { low: a.low.max(b.low), high: a.high.max(b.high), zeros },
            _ => return None,
        })
    }

    /// Returns the signed reading if that is no wider, and otherwise the interval as it is.
    fn read_near_zero(self, ty: Type) -> Self {
        let signed = self.read(ty, true);
        if signed.width() == self.width() { signed } else { self }
    }

    /// Returns the result of the comparison, if it is the same for all members.
    pub fn compare(self, op: Compare, other: Self, ty: Type) -> Option<bool> {
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let a = self.read(ty, is_signed);
        let b = other.read(ty, is_signed);
        let (always, never) = match op {
            Compare::ULt | Compare::SLt => (a.high < b.low, a.low >= b.high),
            Compare::ULe | Compare::SLe => (a.high <= b.low, a.low > b.high),
            Compare::Eq => (a.high <= b.low && b.high <= a.low, a.high < b.low || b.high < a.low),
            Compare::Ne => return self.compare(Compare::Eq, other, ty).map(|truth| !truth),
            _ => return None,
        };
        (always || never).then_some(always)
    }

    /// Returns both operands' intervals, narrowed by the knowledge that the comparison gives
    /// `truth`.
    pub fn refine(self, op: Compare, other: Self, truth: bool, ty: Type) -> [Self; 2] {
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let a = self.read(ty, is_signed);
        let b = other.read(ty, is_signed);
        let ordered = |less: Self, more: Self, gap: i128| {
            [
                Self { high: less.high.min(more.high - gap), ..less },
                Self { low: more.low.max(less.low + gap), ..more },
            ]
        };
        let without = |all: Self, one: Self| match one.low == one.high {
            true => Self {
                low: all.low + i128::from(all.low == one.low),
                high: all.high - i128::from(all.high == one.low),
                ..all
            },
            false => all,
        };
        let is_strict = matches!(op, Compare::ULt | Compare::SLt);
        let [a, b] = match op {
            Compare::Eq | Compare::Ne if truth == (op == Compare::Eq) => [other, self],
            Compare::Eq | Compare::Ne => [without(a, b), without(b, a)],
            _ if truth => ordered(a, b, is_strict.into()),
            _ => {
                let [b, a] = ordered(b, a, (!is_strict).into());
                [a, b]
            }
        };
        [(self, a), (other, b)].map(|(before, now)| {
            if now.width() < 0 { before } else { before.intersection(now, ty) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Op;

    /// Returns some intervals, each with a few of its members as bits of the type.
    fn samples(ty: Type) -> Vec<(Interval, Vec<u64>)> {
        let half = 1i128 << (ty.bits() - 1);
        let mut samples = Vec::new();
        for (low, width, zeros) in [
            (0, 0, 0),
            (0, 5, 0),
            (1, 0, 0),
            (3, 4, 0),
            (-2, 4, 0),
            (-1, 0, 0),
            (-8, 24, 3),
            (half - 2, 4, 1),
            (0, half - 1, 0),
            (-half, 3, 0),
            (0, 2 * half - 1, 0),
            (16, 0, 4),
            (half / 2, half, 0),
        ] {
            let members = [0, 1, width / 2, width]
                .map(|step| (low + (step.min(width) >> zeros << zeros)) as u64 & ty.mask());
            samples.push((Interval { low, high: low + width, zeros }, members.into()));
        }
        samples
    }

    #[test]
    fn every_outcome_lies_within_what_is_claimed() {
        for ty in [Type::I8, Type::I32, Type::I64] {
            let holds =
                |interval: Interval, bits, ty| Interval::exactly(bits).is_within(interval, ty);
            for ((a, xs), (b, ys)) in samples(ty)
                .into_iter()
                .flat_map(|a| samples(ty).into_iter().map(move |b| (a.clone(), b)))
            {
                for (x, y) in xs.iter().flat_map(|&x| ys.iter().map(move |&y| (x, y))) {
                    let case = format!("{ty} {x} of {a:?}, {y} of {b:?}");
                    assert!(holds(a.union(b, ty), x, ty) && holds(a.union(b, ty), y, ty), "{case}");
                    assert!(!holds(b, x, ty) || holds(a.intersection(b, ty), x, ty), "{case}");
                    assert!(!a.is_within(b, ty) || holds(b, x, ty), "{case}");
                    assert!(
                        holds(
                            a.convert(Conversion::SignExtend, ty, Type::I64),
                            ty.signed(x) as u64,
                            Type::I64
                        ),
                        "{case}"
                    );
                    assert!(
                        holds(a.convert(Conversion::ZeroExtend, ty, Type::I64), x, Type::I64),
                        "{case}"
                    );
                    assert!(
                        holds(a.convert(Conversion::Truncate, ty, Type::I8), x & 255, Type::I8),
                        "{case}"
                    );
                    for &op in Binary::ALL.iter().filter(|op| !op.is_float()) {
                        assert!(
                            holds(a.binary(op, b, ty), eval::binary(op, ty, x, y) & ty.mask(), ty),
                            "{op}: {case}"
                        );
                    }
                    for &op in Compare::ALL.iter().filter(|op| !op.is_float()) {
                        let truth =
                            eval::evaluate(&Op::Compare(op), ty, Type::Bool, &[x, y]) == Some(1);
                        let [left, right] = a.refine(op, b, truth, ty);
                        assert!(
                            a.compare(op, b, ty) != Some(!truth)
                                && holds(left, x, ty)
                                && holds(right, y, ty),
                            "{op}: {case}"
                        );
                    }
                }
            }
        }
    }
}
