//! Recognises the exit tests of loops.

use crate::ir::{Inst, Label, Op, Region};

/// If `inst` is an `if` that either breaks from this loop or does nothing, returns the value of its
/// condition for which the loop continues.
pub fn exit_test(inst: &Inst, of_loop: Label) -> Option<bool> {
    let (&Op::If(own), [first, second], []) = (&inst.op, &inst.regions[..], &inst.results[..])
    else {
        return None;
    };
    let is_only =
        |region: &Region, label| matches!(&region.insts[..], [only] if only.op == Op::Break(label));
    [(true, first, second), (false, second, first)].into_iter().find_map(
        |(truth, stays, leaves)| (is_only(stays, own) && is_only(leaves, of_loop)).then_some(truth),
    )
}
