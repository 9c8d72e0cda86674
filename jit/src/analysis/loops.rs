//! The forms of loops.

use crate::ir::{Inst, Label, Op, Region};

/// If the instruction is an `if` that either leaves this loop or does nothing, the condition under
/// which the loop goes on.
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
