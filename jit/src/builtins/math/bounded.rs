//! Division, roots and powers of two for operands of moderate size, from the quick operations.
//!
//! On GPUs, an exact division or square root is a long routine, most of which serves operands that
//! a maths function has already ruled out. Here, a divisor or a radicand must lie between 2^-120
//! and 2^120 in both formats. Any other gives an unspecified result, which the caller replaces.

use super::two_to;
use crate::builtins::{CScalar, Num};
use crate::ir::{Op, Quick, TargetFeature};

/// The largest divisor, to which callers may limit one whose reciprocal no longer matters.
pub const LARGEST_DIVISOR: f64 = (1u128 << 120) as f64;

impl<'a> Num<'a> {
    /// Writes two methods for one result, of which each target keeps one. The number only provides
    /// the writer. Back ends cannot use this, since queries are answered before the first pass.
    pub fn if_target_has(
        self,
        feature: TargetFeature,
        with: impl FnOnce() -> Self,
        without: impl FnOnce() -> Self,
    ) -> Self {
        let has = self.writer.apply(Op::TargetHas(feature), &[], CScalar::Bool);
        self.writer.builder().begin_if(has.value);
        let first = with();
        self.writer.builder().begin_else(&[first.value]);
        let second = without();
        let value = self.writer.builder().end(&[second.value])[0];
        Self { value, ..first }
    }

    pub fn if_quick(self, with: impl FnOnce() -> Self, without: impl FnOnce() -> Self) -> Self {
        self.if_target_has(TargetFeature::QuickOperations, with, without)
    }
}

/// Returns `1 / x` within 2.5 ulp, by the quick instruction.
fn quick_reciprocal(x: Num<'_>) -> Num<'_> {
    let single = x.cast(CScalar::Float);
    let estimate = single.like(1.0).quick_divide(single).cast(x.ty);
    if x.ty.has_quick_operations() {
        return estimate;
    }
    // This step triples the number of correct bits.
    let error = (-x).mad(estimate, 1.0);
    estimate.mad(error.mad(error, error), estimate)
}

/// Returns `x / y` within 2.5 ulp. A subnormal dividend or quotient may be flushed.
pub fn rough_quotient<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    if x.ty.has_quick_operations() {
        return x.quick_divide(y);
    }
    x.if_quick(|| x * quick_reciprocal(y), || x / y)
}

/// As [`rough_quotient`], for a positive divisor that may be too large. The quotient is then only
/// known to be tiny.
pub fn rough_quotient_or_tiny<'a>(x: f64, y: Num<'a>) -> Num<'a> {
    y.if_quick(|| quick_reciprocal(y.min(LARGEST_DIVISOR)) * x, || x / y)
}

/// Returns `x / y` within about half an ulp, or 1.5 if `mul_add` is not fused.
pub fn close_quotient<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    let corrected = || {
        let inverse = quick_reciprocal(y);
        let estimate = x * inverse;
        // These signs keep that of a zero.
        (-estimate.mad(y, -x)).mad(inverse, estimate)
    };
    x.if_quick(corrected, || x / y)
}

/// Returns `1 / sqrt(x)` within 2 ulp, by the quick instruction.
pub fn quick_inverse_root(x: Num<'_>) -> Num<'_> {
    let estimate = x.cast(CScalar::Float).quick(Quick::InverseSqrt).cast(x.ty);
    if x.ty.has_quick_operations() {
        return estimate;
    }
    // The square of a `float` is exact. This step triples the number of correct bits.
    let error = (-x).mad(estimate * estimate, 1.0);
    (estimate * error).mad(error.mad(0.375, 0.5), estimate)
}

/// Returns `sqrt(x)` within about half an ulp, or 1 if `mul_add` is not fused. `x` may be zero, and
/// must otherwise be at least 2^-60.
pub fn close_root(x: Num<'_>) -> Num<'_> {
    let corrected = || {
        let inverse = quick_inverse_root(x + two_to(-120));
        let estimate = x * inverse;
        (-estimate).mad(estimate, x).mad(inverse * 0.5, estimate)
    };
    x.if_quick(corrected, || x.sqrt())
}
