//! A 64-bit division is a long routine on the device, and most are of sizes and ids that fit a word.

use crate::ir::{Binary, Builder, Compare, Function, Inst, Op, Type};

/// Divides in 32 bits whenever the operands allow it.
pub fn shorten_divisions(function: &mut Function) {
    if !function.body.any(&mut |inst| short_form(function, inst).is_some()) {
        return;
    }
    Builder::rewrite(function, &mut |b, inst| {
        let op = short_form(&b.function, inst)?;
        let both = b.binary(Binary::Or, inst.args[0], inst.args[1]);
        let high = b.binary_imm(Binary::UShr, both, 32);
        let fits = b.compare_imm(Compare::Eq, high, 0);
        b.begin_if(fits);
        let [dividend, divisor] = [0, 1].map(|index| b.resize(inst.args[index], Type::I32, false));
        let short = b.binary(op, dividend, divisor);
        let short = b.resize(short, Type::I64, false);
        b.begin_else(&[short]);
        let long = b.value(inst.op.clone(), &inst.args, Type::I64);
        Some(b.end(&[long]))
    });
}

fn short_form(function: &Function, inst: &Inst) -> Option<Binary> {
    let op = match inst.op {
        Op::Binary { op: Binary::UDiv | Binary::SDiv, .. } => Binary::UDiv,
        Op::Binary { op: Binary::URem | Binary::SRem, .. } => Binary::URem,
        _ => return None,
    };
    (function.ty(inst.result()) == Type::I64 && function.as_constant(inst.args[1]).is_none()).then_some(op)
}
