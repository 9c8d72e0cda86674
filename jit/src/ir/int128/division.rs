//! Division of 128-bit integers, without a loop.

use super::Words;
use super::word::Word;
use crate::ir::{Binary, Compare, Unary};

/// Both results of a division. The passes delete the code for the one that is not used.
pub struct Division<'a> {
    pub quotient: Words<'a>,
    pub remainder: Words<'a>,
}

pub fn unsigned<'a>(a: Words<'a>, b: Words<'a>) -> Division<'a> {
    let in_one_word = || Division {
        quotient: Words::unsigned(a.low / b.low),
        remainder: Words::unsigned(a.low % b.low),
    };
    choose((a.high | b.high).eq(0), in_one_word, || long_division(a, b))
}

pub fn signed<'a>(a: Words<'a>, b: Words<'a>) -> Division<'a> {
    let in_one_word = || {
        let quotient = a.low.binary(Binary::SDiv, b.low);
        // The lowest word divided by -1 is positive here.
        let has_wrapped = a.low.eq(1 << 63) & b.low.eq(u64::MAX);
        Division {
            quotient: Words::signed(quotient).replace_if(has_wrapped, Words::unsigned(quotient)),
            remainder: Words::signed(a.low.binary(Binary::SRem, b.low)),
        }
    };
    let in_two_words = || {
        let Division { quotient, remainder } = long_division(a.magnitude(), b.magnitude());
        Division {
            quotient: quotient.negate_if(a.sign() ^ b.sign()),
            remainder: remainder.negate_if(a.sign()),
        }
    };
    let [a_fits, b_fits] = [a, b].map(|operand| operand.high.eq(operand.low.sign_bits()));
    choose(a_fits & b_fits, in_one_word, in_two_words)
}

fn choose<'a>(
    condition: Word<'a>,
    if_true: impl FnOnce() -> Division<'a>,
    if_false: impl FnOnce() -> Division<'a>,
) -> Division<'a> {
    let words = |Division { quotient, remainder }: Division<'a>| {
        [quotient.low, quotient.high, remainder.low, remainder.high]
    };
    let [quotient_low, quotient_high, remainder_low, remainder_high] =
        condition.branch(|| words(if_true()), || words(if_false()));
    Division {
        quotient: Words { low: quotient_low, high: quotient_high },
        remainder: Words { low: remainder_low, high: remainder_high },
    }
}

/// Divides unsigned numbers of any size.
///
/// A divisor of one word divides the high word, and then the rest. A wider divisor gives a quotient
/// of one word, which its leading 64 bits estimate. Both cases share one call of [`word_quotient`].
fn long_division<'a>(a: Words<'a>, b: Words<'a>) -> Division<'a> {
    let is_wide = b.high.ne(0);
    let is_high_word_small = is_wide | a.high.lt(b.low);
    let [quotient_high] = is_high_word_small.branch(|| [a.high.like(0)], || [a.high / b.low]);
    let rest = Words { low: a.low, high: a.high - quotient_high * b.low };

    let zeros = is_wide.select(b.high, b.low).unary(Unary::LeadingZeros) & 63;
    let scaled = b << zeros;
    // Halving the dividend keeps the estimate within one word.
    let dividend = (rest << zeros).replace_if(is_wide, a >> zeros.like(1));
    let found = word_quotient(dividend, is_wide.select(scaled.high, scaled.low));
    // The estimate is exact or one too large, so its predecessor is exact or one too small.
    let estimate = found >> (zeros ^ 63);
    let quotient_low = is_wide.select(estimate - estimate.ne(0).one_if_true(), found);

    let remainder = rest - Words::unsigned(quotient_low).product(b);
    let is_too_small = is_wide & b.compare(Compare::ULe, remainder);
    let remainder = remainder - b.only_if(is_too_small);
    Division {
        quotient: Words { low: quotient_low + is_too_small.one_if_true(), high: quotient_high },
        remainder: Words::unsigned(remainder.low).replace_if(is_wide, remainder),
    }
}

/// Divides by a word whose highest bit is set, and which is greater than the dividend's high word.
/// This is schoolbook division with two digits of 32 bits (Knuth's algorithm D).
fn word_quotient<'a>(dividend: Words<'a>, divisor: Word<'a>) -> Word<'a> {
    const DIGIT: u64 = 0xffff_ffff;
    let leading = divisor >> 32;
    let mut rest = dividend.high;
    let mut quotient = rest.like(0);
    for digit in [dividend.low >> 32, dividend.low & DIGIT] {
        // The divisor's leading digit gives a guess that is at most two too large.
        let guess = rest / leading;
        let available = (rest - guess * leading) << 32 | digit;
        let needed = guess * (divisor & DIGIT);
        let excess = divisor.lt(needed - available).one_if_true() + 1;
        let exact = available.lt(needed).select(guess - excess, guess);
        rest = (rest << 32 | digit) - exact * divisor;
        quotient = quotient << 32 | exact;
    }
    quotient
}
