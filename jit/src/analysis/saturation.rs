//! Finds the minimums that NVIDIA's assembler may get wrong. It turns `max(min(a, 1), 0)` into a
//! saturation, which gives 0 for NaN, and not 1.

use super::definitions::Definitions;
use crate::ir::{Binary, Compare, Function, Inst, Op, Value};

/// Returns `a` and the 1, if the instruction is `fmin(a, 1)` or `a < 1 ? a : 1`, and `a` may be NaN.
pub fn needs_nan_test(
    function: &Function,
    definitions: &Definitions,
    inst: &Inst,
) -> Option<[Value; 2]> {
    let [a, one] = match (&inst.op, &inst.args[..]) {
        (Op::Binary { op: Binary::FMin, .. }, &[left, right]) => {
            if function.as_constant(left).is_some() { [right, left] } else { [left, right] }
        }
        (Op::Select, &[condition, a, one]) => {
            let test = definitions.get(condition)?;
            let is_less = matches!(test.op, Op::Compare(Compare::FLt | Compare::FLe));
            (is_less && test.args[..2] == [a, one]).then_some([a, one])?
        }
        _ => return None,
    };
    let format = function.ty(a).expect_float();
    let number = |value| function.as_constant(value).map(|bits| format.decode(bits));
    let is_number = |value| number(value).is_some_and(|number| !number.is_nan());
    // The usual clamp takes the maximum first. That leaves no NaN, so it may saturate.
    let is_bounded =
        definitions.binary(a, Binary::FMax).is_some_and(|args| args.into_iter().any(is_number));
    (number(one) == Some(1.0) && !is_bounded).then_some([a, one])
}
