//! Finds the floats whose bits can be seen. A GPU's negation and absolute value are free on the
//! operands of arithmetic, but may change a NaN's bits.

use crate::ir::{Conversion, Function, Op, Unary};

/// Returns, by value, whether anything but floating-point arithmetic uses it, and so could tell one
/// NaN from another.
pub fn shown(function: &Function) -> Vec<bool> {
    let mut is_shown = vec![false; function.value_count()];
    function.body.walk(&mut |inst| {
        if !only_computes_with_floats(&inst.op) {
            for arg in &inst.args {
                is_shown[arg.index()] = true;
            }
        }
    });
    is_shown
}

fn only_computes_with_floats(op: &Op) -> bool {
    match *op {
        Op::Unary(op) => op.is_float() && !matches!(op, Unary::FNeg | Unary::FAbs),
        Op::Binary { op, .. } => op.is_float(),
        Op::Compare(op) => op.is_float(),
        Op::Convert(conversion) => conversion != Conversion::Bits,
        Op::Fma | Op::MulAdd | Op::Quick(_) => true,
        _ => false,
    }
}
