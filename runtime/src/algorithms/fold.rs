//! The operator of a reduction or a scan, and how a sub-group applies it to its lanes' values.

use crate::{Addable, Block, Data, Plain, block, device, sub_group};

/// An associative operation, with its identity.
pub(super) struct Operator<'a, T> {
    pub identity: T,
    pub combine: Block<'a, fn(T, T) -> T>,
    /// Whether the operands may be swapped too, which allows a faster order.
    pub is_commutative: bool,
}

impl<T: Plain + Default + Addable> Operator<'_, T> {
    pub fn addition() -> Self {
        Self { identity: T::default(), combine: block!(|a, b| a + b), is_commutative: true }
    }
}

/// Combines the values of this lane and those before it, in a whole sub-group of `lanes`.
#[device]
#[inline(always)]
pub(super) fn scan_lanes<T: Data + Copy>(
    mut value: T,
    lane: usize,
    lanes: usize,
    combine: impl Fn(T, T) -> T,
) -> T {
    for step in 0..5 {
        let distance = 1 << step;
        if distance < lanes {
            let earlier = sub_group::shuffle_up(value, distance);
            if lane >= distance {
                value = combine(earlier, value);
            }
        }
    }
    value
}

/// Combines the values of a whole sub-group of `lanes`, in their order. Every lane gets the result.
#[device]
#[inline(always)]
pub(super) fn reduce_lanes<T: Data + Copy>(
    value: T,
    lane: usize,
    lanes: usize,
    combine: impl Fn(T, T) -> T,
) -> T {
    sub_group::shuffle(scan_lanes(value, lane, lanes, combine), lanes - 1)
}
